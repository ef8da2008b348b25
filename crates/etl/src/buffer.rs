//! Buffers: their headers, and the walk from one to the next.

use std::io;

use stackpipe_data::Data;
use stackpipe_fields::Cursor;
use stackpipe_model::{Place, limits};
use stackpipe_trace::Block;

use crate::xpress;

/// Bytes in one buffer, after decompression. Windows itself allows 16 MiB.
pub const BUFFER_BYTES_LIMIT: usize = 64 << 20;
pub(crate) const HEADER_BYTES: usize = 72;
/// Windows lost events, or whole buffers, before this one.
const FOLLOWS_LOSS: u16 = 0x02 | 0x04;
const WIDE_CPU: u16 = 0x20;
const COMPRESSED: u16 = 0x40;
/// How much is searched at a time for a buffer after a damaged one.
const SEARCH_BYTES: usize = 256 << 10;

#[derive(Clone, Copy, Debug)]
pub(crate) struct BufferHeader {
    /// Bytes in the file, this header included.
    size: usize,
    /// Bytes after decompression, this header included.
    pub(crate) used: usize,
    pub(crate) cpu: u16,
    pub(crate) compressed: bool,
    /// It is one of the buffers that its CPU fills in turn, and not set aside for some records.
    pub(crate) is_ordinary: bool,
    /// When it was written: ticks, the time of day in a merged log, or 0.
    pub(crate) flush_ticks: u64,
    /// About how many buffers were written before it.
    pub(crate) sequence: u64,
    pub(crate) follows_loss: bool,
}

impl BufferHeader {
    pub(crate) fn parse(buffer: &[u8]) -> Option<Self> {
        let header = buffer.first_chunk::<HEADER_BYTES>()?;
        let size = Cursor(header).u32()? as usize;
        let cpu = Cursor(&header[40..]).u16()?;
        let used = Cursor(&header[48..]).u32()? as usize;
        let flags = Cursor(&header[52..]).u16()?;
        let compressed = flags & COMPRESSED != 0;
        let possible = HEADER_BYTES..=BUFFER_BYTES_LIMIT;
        let is_sound =
            possible.contains(&size) && possible.contains(&used) && (compressed || used <= size);
        let cpu = if flags & WIDE_CPU == 0 { cpu & 0xFF } else { cpu };
        // The used size is there twice. If one is too small, records would go missing unnoticed.
        let used_again = Cursor(&header[4..]).u32()? as usize;
        let most = if compressed { BUFFER_BYTES_LIMIT } else { size };
        let used = if used_again <= most { used.max(used_again) } else { used };
        if !is_sound || cpu >= limits::CPUS {
            return None;
        }
        Some(Self {
            size,
            used,
            cpu,
            compressed,
            is_ordinary: header[54..56] == [0, 0],
            flush_ticks: Cursor(&header[16..]).u64()?,
            sequence: Cursor(&header[24..]).u64()?,
            follows_loss: flags & FOLLOWS_LOSS != 0,
        })
    }

    /// The bytes in the file of the buffer at `offset`. A size that is too large would step over
    /// whole buffers.
    pub(crate) fn true_size(
        &self,
        data: &Data,
        offset: u64,
        nominal_size: usize,
    ) -> io::Result<usize> {
        if self.compressed || !(self.used..self.size).contains(&nominal_size) {
            return Ok(self.size);
        }
        let mut space = Vec::new();
        let next = data.read(offset + nominal_size as u64, HEADER_BYTES, &mut space)?;
        Ok(if Self::is_surely_at(next, nominal_size) { nominal_size } else { self.size })
    }

    /// The stricter test that tells a buffer from other bytes at any offset.
    fn is_surely_at(bytes: &[u8], nominal_size: usize) -> bool {
        Self::parse(bytes).is_some_and(|header| {
            let has_known_flags_and_type = bytes[53] == 0 && bytes[54] < 8 && bytes[55] == 0;
            let has_records = header.used > HEADER_BYTES && header.used <= nominal_size;
            let fits = if header.compressed {
                header.size <= 2 * header.used
            } else {
                header.size == nominal_size
            };
            has_known_flags_and_type && has_records && fits && header.size > HEADER_BYTES
        })
    }
}

/// The bytes of the records in `buffer`: fewer than it says if it is cut or damaged.
pub(crate) fn records_of<'a>(buffer: &'a [u8], space: &'a mut Vec<u8>) -> &'a [u8] {
    match BufferHeader::parse(buffer) {
        Some(header) if header.compressed => {
            xpress::expand(&buffer[HEADER_BYTES..], header.used - HEADER_BYTES, space)
        }
        Some(_) => &buffer[HEADER_BYTES..],
        None => &[],
    }
}

/// Gives the offset and the bytes worth reading of each buffer. A damaged stretch is given as one
/// buffer, whose header does not parse.
pub(crate) struct BufferWalk<'a> {
    /// The index of the file in its recording.
    file: usize,
    data: &'a Data,
    nominal_size: usize,
    next: u64,
    /// The body of the last buffer, where the search begins if its size turns out to be wrong.
    last_body: u64,
    /// The bytes in the buffers so far, after decompression.
    expanded: u64,
    space: Vec<u8>,
}

impl<'a> BufferWalk<'a> {
    pub(crate) fn new(file: usize, data: &'a Data, nominal_size: usize) -> Self {
        Self { file, data, nominal_size, next: 0, last_body: 0, expanded: 0, space: Vec::new() }
    }

    pub(crate) fn next(&mut self) -> io::Result<Option<Block>> {
        let offset = self.next;
        if offset == self.data.size() {
            return Ok(None);
        }
        if let Some(header) =
            BufferHeader::parse(self.data.read(offset, HEADER_BYTES, &mut self.space)?)
        {
            self.count(offset, header)?;
            self.last_body = offset + HEADER_BYTES as u64;
            self.next = offset + header.true_size(self.data, offset, self.nominal_size)? as u64;
            let size = if header.compressed { header.size } else { header.used };
            return Ok(Some(Block { file: self.file, offset, size: size as u64 }));
        }
        // A log that was never closed ends in zeros.
        if offset < self.data.size() && self.is_zero_from(offset)? {
            return Ok(None);
        }
        let found = self.search(self.last_body)?;
        self.next = found.unwrap_or(self.data.size());
        // A cut one ends inside its last buffer.
        if found.is_none() && offset > self.data.size() {
            return Ok(None);
        }
        Ok(Some(Block { file: self.file, offset, size: HEADER_BYTES as u64 }))
    }

    /// A compressed buffer of a hundred bytes can stand for 64 MiB of records.
    fn count(&mut self, offset: u64, header: BufferHeader) -> io::Result<()> {
        let limit = limits::expanded_bytes(self.data.size());
        self.expanded += header.used as u64;
        if self.expanded > limit {
            return Err(io::Error::other(format!(
                "{}the buffers expand to more than the limit of {limit} bytes",
                Place::Offset(offset)
            )));
        }
        Ok(())
    }

    fn search(&mut self, from: u64) -> io::Result<Option<u64>> {
        for start in (from..self.data.size()).step_by(SEARCH_BYTES) {
            let bytes = self.data.read(start, SEARCH_BYTES + HEADER_BYTES - 1, &mut self.space)?;
            let is_buffer = |header| BufferHeader::is_surely_at(header, self.nominal_size);
            if !is_zero(bytes)
                && let Some(at) = bytes.windows(HEADER_BYTES).position(is_buffer)
            {
                return Ok(Some(start + at as u64));
            }
        }
        Ok(None)
    }

    fn is_zero_from(&mut self, from: u64) -> io::Result<bool> {
        for start in (from..self.data.size()).step_by(SEARCH_BYTES) {
            if !is_zero(self.data.read(start, SEARCH_BYTES, &mut self.space)?) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().fold(0, |all, byte| all | byte) == 0
}
