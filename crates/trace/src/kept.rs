//! Events that the first pass keeps, so that the second need not read their block again.

use stackpipe_model::Context;

use crate::collector::BlockEvents;
use crate::stack_log::{put, take};
use crate::{BlobId, RawDetail, RawEvent, StackOwner};

const CONTEXTS: [Context; 3] = [Context::Thread, Context::Dpc, Context::Isr];
const SWITCH: u8 = 3;
const READY: u8 = 4;

pub(crate) enum Kept {
    Plain(BlockEvents),
    /// The commonest events, in about a fifth of the space.
    Packed(Vec<u8>),
}

impl Kept {
    pub(crate) fn new(block: &BlockEvents) -> Self {
        let (mut bytes, mut last) = (Vec::with_capacity(24 * block.events.len()), 0);
        match block
            .events
            .iter()
            .try_for_each(|event| pack(event, std::mem::replace(&mut last, event.time), &mut bytes))
        {
            Some(()) => Self::Packed(bytes.as_slice().into()),
            None => Self::Plain(block.clone()),
        }
    }

    pub(crate) fn size(&self) -> usize {
        match self {
            Self::Plain(block) => size_of_val(block.events.as_slice()) + block.payloads.len(),
            Self::Packed(bytes) => bytes.len(),
        }
    }

    pub(crate) fn into_events(self) -> BlockEvents {
        match self {
            Self::Plain(block) => block,
            Self::Packed(bytes) => {
                let (mut events, mut rest, mut last) =
                    (Vec::with_capacity(bytes.len() / 8), bytes.as_slice(), 0);
                events.extend(std::iter::from_fn(|| {
                    unpack(last, &mut rest).inspect(|event| last = event.time)
                }));
                BlockEvents { events, payloads: Vec::new() }
            }
        }
    }
}

#[inline]
fn pack(event: &RawEvent, last_time: i64, bytes: &mut Vec<u8>) -> Option<()> {
    (event.event_type == BlobId::NONE && event.owner == StackOwner::Walked).then_some(())?;
    let (tag, number) = match event.detail {
        RawDetail::Sample { ip, leaf: BlobId::NONE, count: 1, context } => {
            (context as u8, ip as i64)
        }
        RawDetail::Switch { outgoing, state, reason } => {
            (SWITCH, i64::from(outgoing) << 16 | i64::from(state) << 8 | i64::from(reason))
        }
        RawDetail::Ready { readied, from_dpc } => {
            (READY, i64::from(readied) << 1 | i64::from(from_dpc))
        }
        _ => return None,
    };
    put(bytes, u32::from(event.cpu) << 3 | u32::from(tag));
    put(bytes, event.time - last_time);
    // Adding 1 makes an absent id the shortest.
    put(bytes, event.tid.wrapping_add(1));
    put(bytes, event.pid.wrapping_add(1));
    put(bytes, number);
    Some(())
}

#[inline]
fn unpack(last_time: i64, bytes: &mut &[u8]) -> Option<RawEvent> {
    let (head, delta, tid, pid, number): (u32, i64, u32, u32, i64) =
        (take(bytes)?, take(bytes)?, take(bytes)?, take(bytes)?, take(bytes)?);
    let detail = match head as u8 & 7 {
        SWITCH => RawDetail::Switch {
            outgoing: (number >> 16) as u32,
            state: (number >> 8) as u8,
            reason: number as u8,
        },
        READY => RawDetail::Ready { readied: (number >> 1) as u32, from_dpc: number & 1 == 1 },
        context => RawDetail::Sample {
            ip: number as u64,
            leaf: BlobId::NONE,
            count: 1,
            context: *CONTEXTS.get(usize::from(context))?,
        },
    };
    Some(RawEvent::new(
        last_time + delta,
        (head >> 3) as u16,
        tid.wrapping_sub(1),
        pid.wrapping_sub(1),
        detail,
    ))
}
