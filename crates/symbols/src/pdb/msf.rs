//! The container of a PDB: numbered streams, each scattered over blocks of the file.

use std::ops::Range;

use positioned_io::ReadAt;
use stackpipe_data::Data;

use super::bytes::{Bytes, Damage, Result, ZEROED};

const MAGIC: &[u8; 32] = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0";
/// The size of a stream that was deleted.
const DELETED: u32 = u32::MAX;

pub(super) struct Msf {
    content: Data,
    block_size: u32,
    streams: Vec<MsfStream>,
}

struct MsfStream {
    size: u32,
    /// The numbers of its blocks.
    blocks: Vec<u32>,
}

impl Msf {
    pub fn open(content: Data) -> Result<Self> {
        let header = content.head(4096);
        let mut header = Bytes(header.strip_prefix(MAGIC).ok_or_else(|| other_format(&header))?);
        let block_size = header.u32()?;
        let _free_map = header.u32()?;
        let blocks = header.u32()?;
        let directory_size = header.u32()?;
        let _reserved = header.u32()?;
        if !block_size.is_power_of_two() || block_size < 512 {
            return Err(Damage("its block size is impossible"));
        }
        if u64::from(blocks) * u64::from(block_size) > content.size() {
            return Err(Damage("it is cut short"));
        }
        let mut msf = Self { content, block_size, streams: Vec::new() };
        let map_size = directory_size.div_ceil(block_size) * 4;
        let map = msf.gather(&msf.block_list(&mut header, map_size)?, 0..map_size)?;
        let directory = msf.block_list(&mut Bytes(&map), directory_size)?;
        let directory = msf.gather(&directory, 0..directory_size)?;
        let mut directory = Bytes(&directory);
        let count = directory.u32()?;
        if count == 0 {
            return Err(ZEROED);
        }
        for size in directory.take(count.saturating_mul(4))?.words() {
            let size = if size == DELETED { 0 } else { size };
            let blocks = msf.block_list(&mut directory, size)?;
            msf.streams.push(MsfStream { size, blocks });
        }
        Ok(msf)
    }

    fn block_list(&self, from: &mut Bytes, size: u32) -> Result<Vec<u32>> {
        if u64::from(size) > self.content.size() {
            return Err(Damage("a stream is larger than the file"));
        }
        let blocks: Vec<_> = from.take(size.div_ceil(self.block_size) * 4)?.words().collect();
        // Block 0 is the header.
        if blocks.contains(&0) {
            return Err(ZEROED);
        }
        Ok(blocks)
    }

    /// The bytes in `stream`. One that does not exist is empty.
    pub fn size(&self, stream: u16) -> u32 {
        self.streams.get(usize::from(stream)).map_or(0, |stream| stream.size)
    }

    pub fn stream(&self, stream: u16) -> Result<Vec<u8>> {
        self.part(stream, 0..self.size(stream))
    }

    pub fn part(&self, stream: u16, range: Range<u32>) -> Result<Vec<u8>> {
        if range.is_empty() {
            return Ok(Vec::new());
        }
        match self.streams.get(usize::from(stream)) {
            Some(stream) if range.end <= stream.size => self.gather(&stream.blocks, range),
            _ => Err(Damage("a table lies outside its stream")),
        }
    }

    /// `range` of the bytes in `blocks`, with one read for each run of adjoining blocks.
    fn gather(&self, blocks: &[u32], range: Range<u32>) -> Result<Vec<u8>> {
        let size = self.block_size;
        let blocks = &blocks[(range.start / size) as usize..range.end.div_ceil(size) as usize];
        let mut bytes = vec![0; range.len()];
        let mut rest = &mut bytes[..];
        let mut skip = u64::from(range.start % size);
        for run in blocks.chunk_by(|&a, &b| a.checked_add(1) == Some(b)) {
            let length = (run.len() as u64 * u64::from(size) - skip).min(rest.len() as u64);
            let part;
            (part, rest) = rest.split_at_mut(length as usize);
            let read = self.content.read_exact_at(u64::from(run[0]) * u64::from(size) + skip, part);
            read.map_err(|_| Damage("one of its blocks cannot be read"))?;
            skip = 0;
        }
        Ok(bytes)
    }
}

/// Why a file that starts with `head` cannot be read.
fn other_format(head: &[u8]) -> Damage {
    if head.starts_with(b"Microsoft MSFZ Container") {
        Damage("it is a compressed PDB (MSFZ, or .pdz), and only the plain form is read")
    } else if head.starts_with(b"Microsoft C/C++ program database 2.00") {
        Damage("it has the format of Visual C++ 6 and earlier, which is not read")
    } else if head.starts_with(&[0; MAGIC.len()]) {
        ZEROED
    } else {
        Damage("it is not a Windows PDB")
    }
}
