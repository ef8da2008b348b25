//! Records: the seven kinds of header, in one shape.

use stackpipe_fields::{Cursor, Guid, Payload};
use stackpipe_model::Activity;
use stackpipe_trace::{Decoded, NO_ID, RawDetail};

use crate::providers::{Group, Provider};

/// Who logged a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A group of kernel events.
    Kernel(Group),
    /// A classic provider, whose events are told apart by opcode.
    Classic,
    /// A manifest or TraceLogging provider.
    Modern,
    /// A WPP message.
    Message,
}

/// One record, borrowed from its buffer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    pub(crate) origin: Origin,
    /// The opcode, or for a modern event its id, or a message's number.
    pub(crate) id: u16,
    pub(crate) version: u8,
    /// Its pointers take eight bytes.
    pub(crate) is_wide: bool,
    /// None for a message that has no time.
    pub(crate) ticks: Option<u64>,
    pub(crate) tid: u32,
    pub(crate) pid: u32,
    /// The whole record.
    bytes: &'a [u8],
    /// Where the extended items or counter values start, and where the payload does.
    extras_at: usize,
    payload_at: usize,
}

/// Gives the records at the start of these bytes, and keeps what is left.
pub(crate) struct Records<'a>(pub(crate) &'a [u8]);

impl<'a> Iterator for Records<'a> {
    type Item = Record<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Record<'a>> {
        let record = Record::parse(self.0)?;
        let size = record.padded_size();
        if size > LEAST_HIDDEN_BYTES
            && hides_records(&self.0[..size.min(self.0.len())], record.ticks)
        {
            return None;
        }
        self.0 = self.0.get(size..).unwrap_or_default();
        Some(record)
    }
}

/// Few records are larger than this, so looking inside those costs little.
const LEAST_HIDDEN_BYTES: usize = 256;

/// Whether a wrong bit in the size of `record` makes it take in the records after it. Its last 2^n
/// bytes are then whole records, which are no older than it.
#[inline(never)]
fn hides_records(record: &[u8], ticks: Option<u64>) -> bool {
    let powers = std::iter::successors(Some(LEAST_HIDDEN_BYTES), |size| Some(2 * size));
    powers.take_while(|&size| size < record.len()).any(|size| {
        let mut tail = &record[record.len() - size..];
        while let Some(hidden) = Record::parse(tail).filter(|hidden| hidden.ticks >= ticks) {
            tail = tail.get(hidden.padded_size()..).unwrap_or_default();
        }
        tail.is_empty()
    })
}

/// An extended item of a modern event.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Item<'a> {
    pub(crate) item_type: u16,
    pub(crate) data: &'a [u8],
}

impl Item<'_> {
    const RELATED_ACTIVITY: u16 = 1;
    pub(crate) const STACK_32: u16 = 5;
    pub(crate) const STACK_64: u16 = 6;
    pub(crate) const SCHEMA: u16 = 11;
    pub(crate) const PROVIDER_TRAITS: u16 = 12;
}

/// An item with what leads to the next.
struct StoredItem<'a> {
    item: Item<'a>,
    /// Its bytes, with its header and padding.
    size: usize,
    is_last: bool,
}

impl<'a> StoredItem<'a> {
    #[inline]
    fn parse(bytes: &'a [u8]) -> Option<Self> {
        let size = usize::from(Cursor(bytes).u16()?);
        let mut fields = Cursor(bytes.get(2..size)?);
        let item_type = fields.u16()?;
        let linkage = fields.u16()?;
        let data_size = fields.u16()?;
        let item = Item { item_type, data: fields.bytes(data_size.into())? };
        Some(Self { item, size, is_last: linkage & 1 == 0 })
    }
}

/// The options of a message, which say what its header holds.
mod option {
    pub(super) const SEQUENCE: u16 = 0x01;
    pub(super) const GUID: u16 = 0x02;
    pub(super) const COMPONENT: u16 = 0x04;
    pub(super) const TICKS: u16 = 0x08 | 0x10;
    pub(super) const THREAD: u16 = 0x20;
    pub(super) const NARROW: u16 = 0x40;
}

const MARKER: u8 = 0xC0;
const HAS_ITEMS: u8 = 0x01;
const IS_ONE_STRING: u8 = 0x04;

impl<'a> Record<'a> {
    /// The record at the start of `buffer`, or none if that is no sound record.
    #[inline(always)]
    pub(crate) fn parse(buffer: &'a [u8]) -> Option<Self> {
        let &[.., kind, marker] = buffer.first_chunk::<4>()?;
        if marker & MARKER != MARKER {
            let is_message = marker & 0xD0 == 0x90;
            return if is_message { Self::message(buffer) } else { None };
        }
        match kind {
            0x10 | 0x11 => Self::kernel::<16>(buffer, kind == 0x11),
            0x01 | 0x02 => Self::kernel::<32>(buffer, kind == 0x02),
            0x03 | 0x04 => Self::kernel::<24>(buffer, kind == 0x04),
            0x12 | 0x13 => Self::modern(buffer, kind == 0x13),
            0x0A | 0x14 => Self::classic::<48>(buffer, kind == 0x14),
            0x0B | 0x15 => Self::classic::<72>(buffer, kind == 0x15),
            _ => None,
        }
    }

    #[inline(always)]
    fn kernel<const N: usize>(buffer: &'a [u8], is_wide: bool) -> Option<Self> {
        let header = buffer.first_chunk::<N>()?;
        let mut fields = Cursor(&header[4..]);
        let size = usize::from(fields.u16()?);
        let [opcode, group] = fields.array()?;
        let has_ids = N > 16;
        let tid = if has_ids { fields.u32()? } else { NO_ID };
        let pid = if has_ids { fields.u32()? } else { NO_ID };
        // The version's high byte counts hardware counter values, and its top bit adds a PEBS
        // index.
        let payload_at = N + 8 * usize::from((header[1] & 7) + (header[1] >> 7));
        let bytes = buffer.get(..size).filter(|_| size >= payload_at)?;
        Some(Self {
            origin: Origin::Kernel(Group(group)),
            id: opcode.into(),
            version: header[0],
            is_wide,
            ticks: fields.u64(),
            tid,
            pid,
            bytes,
            extras_at: N,
            payload_at,
        })
    }

    #[inline(always)]
    fn with_guid<const N: usize>(buffer: &'a [u8], is_wide: bool) -> Option<Self> {
        let header = buffer.first_chunk::<N>()?;
        let bytes = buffer.get(..Cursor(header).u16()?.into()).filter(|bytes| bytes.len() >= N)?;
        let mut fields = Cursor(&header[8..]);
        Some(Self {
            origin: Origin::Classic,
            id: header[4].into(),
            version: header[6],
            is_wide,
            tid: fields.u32()?,
            pid: fields.u32()?,
            ticks: fields.u64(),
            bytes,
            extras_at: N,
            payload_at: N,
        })
    }

    #[inline(always)]
    fn classic<const N: usize>(buffer: &'a [u8], is_wide: bool) -> Option<Self> {
        let record = Self::with_guid::<N>(buffer, is_wide)?;
        Some(Self {
            origin: Group::with_guid(record.guid()).map_or(Origin::Classic, Origin::Kernel),
            ..record
        })
    }

    #[inline(always)]
    fn modern(buffer: &'a [u8], is_wide: bool) -> Option<Self> {
        let mut record = Self::with_guid::<80>(buffer, is_wide)?;
        let mut has_item = record.bytes[4] & HAS_ITEMS != 0;
        while has_item {
            let stored = StoredItem::parse(record.bytes.get(record.payload_at..)?)?;
            record.payload_at += stored.size;
            has_item = !stored.is_last;
        }
        let mut descriptor = Cursor(&record.bytes[40..]);
        Some(Self {
            origin: Origin::Modern,
            id: descriptor.u16()?,
            version: descriptor.u8()?,
            ..record
        })
    }

    // Out of line, it makes every record go through memory, which slows a whole run by a tenth.
    #[inline(always)]
    fn message(buffer: &'a [u8]) -> Option<Self> {
        let bytes = buffer.get(..Cursor(buffer).u16()?.into())?;
        let mut fields = Cursor(bytes.get(4..)?);
        let id = fields.u16()?;
        let options = fields.u16()?;
        let has = |option| options & option != 0;
        if has(option::SEQUENCE) {
            fields.u32()?;
        }
        let mut guid_at = 0;
        if has(option::COMPONENT) {
            fields.u32()?;
        } else if has(option::GUID) {
            guid_at = bytes.len() - fields.0.len();
            fields.bytes(16)?;
        }
        let ticks = if has(option::TICKS) { Some(fields.u64()?) } else { None };
        let tid = if has(option::THREAD) { fields.u32()? } else { NO_ID };
        let pid = if has(option::THREAD) { fields.u32()? } else { NO_ID };
        Some(Self {
            origin: Origin::Message,
            id,
            version: 0,
            is_wide: !has(option::NARROW),
            ticks,
            tid,
            pid,
            bytes,
            extras_at: guid_at,
            payload_at: bytes.len() - fields.0.len(),
        })
    }

    /// The distance to the next record.
    #[inline]
    fn padded_size(&self) -> usize {
        self.bytes.len().next_multiple_of(8)
    }

    /// The provider's GUID; all zeros where there is none.
    #[inline]
    pub(crate) fn guid(&self) -> Guid {
        let bytes = match self.origin {
            Origin::Classic | Origin::Modern => self.bytes.get(24..),
            Origin::Message if self.extras_at > 0 => self.bytes.get(self.extras_at..),
            _ => None,
        };
        Guid(bytes.and_then(<[u8]>::first_chunk).copied().unwrap_or_default())
    }

    #[inline]
    pub(crate) fn provider(&self) -> Option<Provider> {
        Provider::with_guid(self.guid())
    }

    #[inline]
    pub(crate) fn clr_provider(&self) -> Option<stackpipe_clr::Provider> {
        stackpipe_clr::Provider::with_guid(self.guid())
    }

    /// An event of the header's thread.
    #[inline(always)]
    pub(crate) fn event(&self, detail: RawDetail) -> Decoded {
        Decoded::Event { tid: self.tid, pid: self.pid, detail }
    }

    /// An event of a thread that the payload names. The header's pid is only that of its own.
    #[inline(always)]
    pub(crate) fn event_of(&self, tid: u32, detail: RawDetail) -> Decoded {
        Decoded::Event { tid, pid: if tid == self.tid { self.pid } else { NO_ID }, detail }
    }

    #[inline(always)]
    pub(crate) fn payload(&self) -> Payload<'a> {
        let bytes = &self.bytes[self.payload_at..];
        Payload { bytes, version: self.version, is_wide: self.is_wide }
    }

    /// The payload with the counter values and PEBS index that lie before it in a kernel record.
    #[inline]
    pub(crate) fn extras_and_payload(&self) -> &'a [u8] {
        let is_kernel = matches!(self.origin, Origin::Kernel(_));
        let start = if is_kernel { self.extras_at } else { self.payload_at };
        &self.bytes[start..]
    }

    /// The values of the hardware counters that were read with a kernel record.
    #[inline]
    pub(crate) fn counters(&self) -> impl Iterator<Item = u64> {
        let values = self.bytes[self.extras_at..self.payload_at].as_chunks().0;
        values.iter().take((self.bytes[1] & 7).into()).map(|&value| u64::from_le_bytes(value))
    }

    /// Whether a modern event's payload is one string, whatever its type.
    pub(crate) fn is_one_string(&self) -> bool {
        self.origin == Origin::Modern && self.bytes[4] & IS_ONE_STRING != 0
    }

    /// What a program's own event is if its opcode says that it starts or stops some work.
    #[inline]
    pub(crate) fn start_or_stop(&self) -> Option<RawDetail> {
        const START: u8 = 1;
        const STOP: u8 = 2;
        if self.origin != Origin::Modern || self.clr_provider().is_some() {
            return None;
        }
        let opcode = self.bytes[45];
        matches!(opcode, START | STOP).then_some(RawDetail::Activity { is_start: opcode == START })
    }

    /// The activity ids, which only a modern event has.
    #[inline]
    pub(crate) fn activity(&self) -> Option<Activity> {
        if self.origin != Origin::Modern {
            return None;
        }
        let related = self.items().find(|item| item.item_type == Item::RELATED_ACTIVITY);
        let related = related.and_then(|item| Cursor(item.data).array());
        let id = Cursor(&self.bytes[64..]).array()?;
        Some(Activity { id: Guid(id), related: Guid(related.unwrap_or_default()) })
    }

    /// The extended items of a modern event.
    #[inline]
    pub(crate) fn items(&self) -> impl Iterator<Item = Item<'a>> + use<'a> {
        let mut rest = if self.origin == Origin::Modern {
            &self.bytes[self.extras_at..self.payload_at]
        } else {
            &[]
        };
        std::iter::from_fn(move || {
            let stored = StoredItem::parse(rest)?;
            rest = &rest[stored.size..];
            Some(stored.item)
        })
    }

    /// The extended item that holds the event's stack.
    #[inline]
    pub(crate) fn stack_item(&self) -> Option<Item<'a>> {
        self.items().find(|item| matches!(item.item_type, Item::STACK_32 | Item::STACK_64))
    }
}
