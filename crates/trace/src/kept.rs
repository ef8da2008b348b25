//! Events that the first pass keeps, so that the second need not read their block again.

use stackpipe_model::Context;

use crate::blobs::BlobId;
use crate::collector::BlockEvents;
use crate::raw::{RawDetail, RawEvent, StackOwner};
use crate::varint::{put, take};

/// The tags of packed events. That of a sample is the index of its context.
const SAMPLE_CONTEXTS: [Context; 3] = [Context::Thread, Context::Dpc, Context::Isr];
const SWITCH: u8 = 3;
const READY: u8 = 4;
const TAG_BITS: u32 = 3;

/// The events of one block.
pub(crate) enum KeptEvents {
    Plain(BlockEvents),
    /// A block that has only the commonest events, in about a fifth of the space.
    Packed(Vec<u8>),
}

impl KeptEvents {
    pub(crate) fn new(block: &BlockEvents) -> Self {
        let mut bytes = Vec::with_capacity(24 * block.events.len());
        let mut last_time = 0;
        for event in &block.events {
            let Some(detail) = PackedDetail::of(event) else { return Self::Plain(block.clone()) };
            pack(event, detail, last_time, &mut bytes);
            last_time = event.time;
        }
        // The copy has no spare capacity.
        Self::Packed(bytes.as_slice().into())
    }

    /// Its bytes in memory.
    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Plain(block) => {
                size_of_val(block.events.as_slice())
                    + block.payloads.len()
                    + size_of_val(block.activities.0.as_slice())
            }
            Self::Packed(bytes) => bytes.len(),
        }
    }

    pub(crate) fn into_events(self) -> BlockEvents {
        let bytes = match self {
            Self::Plain(block) => return block,
            Self::Packed(bytes) => bytes,
        };
        let mut events = Vec::with_capacity(bytes.len() / 8);
        let mut rest = bytes.as_slice();
        let mut last_time = 0;
        while let Some(event) = unpack(last_time, &mut rest) {
            last_time = event.time;
            events.push(event);
        }
        BlockEvents { events, ..BlockEvents::default() }
    }
}

/// A detail as its kind and one number that holds all its fields.
#[derive(Clone, Copy)]
struct PackedDetail {
    tag: u8,
    fields: i64,
}

impl PackedDetail {
    /// None if `event` cannot be packed.
    #[inline]
    fn of(event: &RawEvent) -> Option<Self> {
        if event.event_type != BlobId::NONE || event.owner != StackOwner::Walked {
            return None;
        }
        match event.detail {
            RawDetail::Sample { ip, leaf: BlobId::NONE, count: 1, context } => {
                Some(Self { tag: context as u8, fields: ip as i64 })
            }
            RawDetail::Switch { outgoing, state, reason } => {
                let fields = i64::from(outgoing) << 16 | i64::from(state) << 8 | i64::from(reason);
                Some(Self { tag: SWITCH, fields })
            }
            RawDetail::Ready { readied, from_dpc } => {
                Some(Self { tag: READY, fields: i64::from(readied) << 1 | i64::from(from_dpc) })
            }
            _ => None,
        }
    }

    #[inline]
    fn unpack(self) -> Option<RawDetail> {
        let Self { tag, fields } = self;
        Some(match tag {
            SWITCH => RawDetail::Switch {
                outgoing: (fields >> 16) as u32,
                state: (fields >> 8) as u8,
                reason: fields as u8,
            },
            READY => RawDetail::Ready { readied: (fields >> 1) as u32, from_dpc: fields & 1 == 1 },
            _ => RawDetail::Sample {
                ip: fields as u64,
                leaf: BlobId::NONE,
                count: 1,
                context: *SAMPLE_CONTEXTS.get(usize::from(tag))?,
            },
        })
    }
}

#[inline]
fn pack(event: &RawEvent, detail: PackedDetail, last_time: i64, bytes: &mut Vec<u8>) {
    put(bytes, u32::from(event.cpu) << TAG_BITS | u32::from(detail.tag));
    put(bytes, event.time - last_time);
    // Adding 1 makes an absent id the shortest.
    put(bytes, event.tid.wrapping_add(1));
    put(bytes, event.pid.wrapping_add(1));
    put(bytes, detail.fields);
}

#[inline]
fn unpack(last_time: i64, bytes: &mut &[u8]) -> Option<RawEvent> {
    let cpu_and_tag: u32 = take(bytes)?;
    let cpu = (cpu_and_tag >> TAG_BITS) as u16;
    let tag = (cpu_and_tag % (1 << TAG_BITS)) as u8;
    let time = last_time + take::<i64>(bytes)?;
    let tid = take::<u32>(bytes)?.wrapping_sub(1);
    let pid = take::<u32>(bytes)?.wrapping_sub(1);
    let detail = PackedDetail { tag, fields: take(bytes)? }.unpack()?;
    Some(RawEvent::new(time, cpu, tid, pid, detail))
}
