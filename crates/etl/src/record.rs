//! Records: the seven kinds of header, in one shape.

use stackpipe_fields::{Cursor, Guid};
use stackpipe_trace::NO_ID;

use crate::providers;

/// Who logged a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A group of kernel events.
    Kernel(u8),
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

/// Types of extended items.
pub(crate) mod item {
    pub(crate) const STACK_32: u16 = 5;
    pub(crate) const STACK_64: u16 = 6;
    pub(crate) const SCHEMA: u16 = 11;
    pub(crate) const PROVIDER_TRAITS: u16 = 12;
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
            return (marker & 0xD0 == 0x90).then(|| Self::message(buffer))?;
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
        let (size, [opcode, group]) = (usize::from(fields.u16()?), fields.array()?);
        let (tid, pid) = if N == 16 { (NO_ID, NO_ID) } else { (fields.u32()?, fields.u32()?) };
        // The version's high byte counts hardware counter values, and its top bit adds a PEBS
        // index.
        let payload_at = N + 8 * usize::from((header[1] & 7) + (header[1] >> 7));
        let bytes = buffer.get(..size).filter(|_| size >= payload_at)?;
        let (origin, ticks) = (Origin::Kernel(group), fields.u64());
        Some(Self {
            origin,
            id: opcode.into(),
            version: header[0],
            is_wide,
            ticks,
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
        let (tid, pid, ticks) = (fields.u32()?, fields.u32()?, fields.u64());
        let (origin, id, version) = (Origin::Classic, header[4].into(), header[6]);
        Some(Self {
            origin,
            id,
            version,
            is_wide,
            ticks,
            tid,
            pid,
            bytes,
            extras_at: N,
            payload_at: N,
        })
    }

    #[inline(always)]
    fn classic<const N: usize>(buffer: &'a [u8], is_wide: bool) -> Option<Self> {
        let record = Self::with_guid::<N>(buffer, is_wide)?;
        Some(Self {
            origin: providers::group_of(record.guid()).map_or(Origin::Classic, Origin::Kernel),
            ..record
        })
    }

    #[inline(always)]
    fn modern(buffer: &'a [u8], is_wide: bool) -> Option<Self> {
        let mut record = Self::with_guid::<80>(buffer, is_wide)?;
        let mut has_item = record.bytes[4] & HAS_ITEMS != 0;
        while has_item {
            let (size, more, ..) = item_at(record.bytes.get(record.payload_at..)?)?;
            (record.payload_at, has_item) = (record.payload_at + size, more);
        }
        let mut descriptor = Cursor(&record.bytes[40..]);
        Some(Self {
            origin: Origin::Modern,
            id: descriptor.u16()?,
            version: descriptor.u8()?,
            ..record
        })
    }

    fn message(buffer: &'a [u8]) -> Option<Self> {
        let bytes = buffer.get(..Cursor(buffer).u16()?.into())?;
        let mut fields = Cursor(bytes.get(4..)?);
        let (id, options) = (fields.u16()?, fields.u16()?);
        fields.bytes(if options & 0x01 != 0 { 4 } else { 0 })?;
        let has_guid = options & 0x06 == 0x02;
        let extras_at = if has_guid { bytes.len() - fields.0.len() } else { 0 };
        fields.bytes(if has_guid { 16 } else { usize::from(options & 0x04) })?;
        let ticks = if options & 0x18 != 0 { Some(fields.u64()?) } else { None };
        let (tid, pid) =
            if options & 0x20 != 0 { (fields.u32()?, fields.u32()?) } else { (NO_ID, NO_ID) };
        let (is_wide, payload_at) = (options & 0x40 == 0, bytes.len() - fields.0.len());
        Some(Self {
            origin: Origin::Message,
            id,
            version: 0,
            is_wide,
            ticks,
            tid,
            pid,
            bytes,
            extras_at,
            payload_at,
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
    pub(crate) fn payload(&self) -> Cursor<'a> {
        Cursor(&self.bytes[self.payload_at..])
    }

    /// The payload with the counter values and PEBS index that lie before it in a kernel record.
    #[inline]
    pub(crate) fn extras_and_payload(&self) -> &'a [u8] {
        &self.bytes[if matches!(self.origin, Origin::Kernel(_)) {
            self.extras_at
        } else {
            self.payload_at
        }..]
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

    /// The type and data of each extended item of a modern event.
    #[inline]
    pub(crate) fn items(&self) -> impl Iterator<Item = (u16, &'a [u8])> + use<'a> {
        let mut rest = if self.origin == Origin::Modern {
            &self.bytes[self.extras_at..self.payload_at]
        } else {
            &[]
        };
        std::iter::from_fn(move || {
            let (size, _, item_type, data) = item_at(rest)?;
            rest = &rest[size..];
            Some((item_type, data))
        })
    }
}

/// An item's size, whether another follows, its type and its data.
#[inline]
fn item_at(bytes: &[u8]) -> Option<(usize, bool, u16, &[u8])> {
    let size = usize::from(Cursor(bytes).u16()?);
    let mut item = Cursor(bytes.get(2..size)?);
    let (item_type, linkage, data_size) = (item.u16()?, item.u16()?, item.u16()?);
    Some((size, linkage & 1 != 0, item_type, item.bytes(data_size.into())?))
}
