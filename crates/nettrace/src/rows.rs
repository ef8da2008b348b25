//! The rows of an event block.

use std::ops::RangeInclusive;

use stackpipe_fields::Cursor;
use stackpipe_model::Activity;

use crate::header::Version;
use crate::wire::Wire;

/// The flag of a block whose rows are compressed.
const COMPRESSED: u16 = 1;

/// The parts that a compressed row has. It takes the others from the row before.
mod part {
    pub(super) const METADATA: u8 = 0x01;
    pub(super) const WRITER: u8 = 0x02;
    pub(super) const THREAD: u8 = 0x04;
    pub(super) const STACK: u8 = 0x08;
    /// The label list, in version 6.
    pub(super) const ACTIVITY: u8 = 0x10;
    pub(super) const RELATED_ACTIVITY: u8 = 0x20;
    pub(super) const PAYLOAD_SIZE: u8 = 0x80;
}

/// All that a row has besides its payload. Threads are ids, or from version 6 on indexes.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RowHeader {
    pub(crate) metadata_id: u32,
    /// Its number among the events of `writer`, lost ones included.
    pub(crate) sequence: u32,
    /// The thread that wrote it.
    pub(crate) writer: u64,
    /// The thread that it is about.
    pub(crate) thread: u64,
    pub(crate) cpu: u32,
    pub(crate) stack_id: u32,
    pub(crate) ticks: u64,
    /// Before version 6.
    pub(crate) activity: Activity,
    /// From version 6 on.
    pub(crate) label_list: u32,
    payload_size: u32,
}

/// Reads the rows of one block in turn.
pub(crate) struct RowReader<'a> {
    /// That of the row just read.
    pub(crate) header: RowHeader,
    /// The times of the rows, as the block states them.
    pub(crate) ticks: RangeInclusive<u64>,
    version: Version,
    is_compressed: bool,
    rest: Cursor<'a>,
}

impl<'a> RowReader<'a> {
    pub(crate) fn new(body: &'a [u8], version: Version) -> Option<Self> {
        let (head, rows) = body.split_at_checked(Cursor(body).u16()?.into())?;
        let mut head = Cursor(head.get(2..)?);
        Some(Self {
            is_compressed: head.u16()? & COMPRESSED != 0,
            ticks: head.u64()?..=head.u64()?,
            header: RowHeader::default(),
            version,
            rest: Cursor(rows),
        })
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.rest.0.is_empty()
    }

    /// Reads the next header, and returns its payload. None if the row is cut or damaged.
    #[inline(always)]
    pub(crate) fn read(&mut self) -> Option<&'a [u8]> {
        if self.is_compressed { self.read_compressed() } else { self.read_plain() }
    }

    #[inline(always)]
    fn read_compressed(&mut self) -> Option<&'a [u8]> {
        let Self { header, rest, .. } = self;
        let parts = rest.u8()?;
        if parts & part::METADATA != 0 {
            header.metadata_id = rest.varint32()?;
        }
        if parts & part::WRITER != 0 {
            header.sequence = header.sequence.wrapping_add(rest.varint()? as u32);
            header.writer = rest.varint()?;
            header.cpu = rest.varint()? as u32;
        }
        header.sequence = header.sequence.wrapping_add(1);
        if parts & part::THREAD != 0 {
            header.thread = rest.varint()?;
        }
        if parts & part::STACK != 0 {
            header.stack_id = rest.varint32()?;
        }
        header.ticks = header.ticks.wrapping_add(rest.varint()?);
        if parts & part::ACTIVITY != 0 {
            match self.version {
                Version::Four => header.activity.id = rest.guid()?,
                Version::Six => header.label_list = rest.varint32()?,
            }
        }
        if parts & part::RELATED_ACTIVITY != 0 && self.version == Version::Four {
            header.activity.related = rest.guid()?;
        }
        if parts & part::PAYLOAD_SIZE != 0 {
            header.payload_size = rest.varint32()?;
        }
        rest.bytes(header.payload_size as usize)
    }

    fn read_plain(&mut self) -> Option<&'a [u8]> {
        const SORTED_MARK: u32 = 1 << 31;
        let size = self.rest.u32()? as usize;
        let mut row = Cursor(self.rest.bytes(size)?);
        let header = &mut self.header;
        header.metadata_id = row.u32()? & !SORTED_MARK;
        header.sequence = row.u32()?;
        header.thread = row.u64()?;
        header.writer = row.u64()?;
        header.cpu = row.u32()?;
        header.stack_id = row.u32()?;
        header.ticks = row.u64()?;
        match self.version {
            Version::Four => {
                header.activity = Activity { id: row.guid()?, related: row.guid()? };
                // Where the size leaves the padding out, the last row may lack it.
                let padding = size.next_multiple_of(4) - size;
                self.rest.0 = self.rest.0.get(padding..).unwrap_or_default();
            }
            Version::Six => header.label_list = row.u32()?,
        }
        let payload_size = row.u32()?;
        row.bytes(payload_size as usize)
    }
}
