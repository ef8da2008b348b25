//! Finds the blocks of a file, without reading their bodies.

use std::io;

use stackpipe_data::Data;
use stackpipe_fields::Cursor;

use crate::header::Version;

/// The tags of versions 4 and 5.
const END_OF_FILE: u8 = 1;
const END_OF_OBJECT: u8 = 6;
const BEGIN_OBJECT: [u8; 3] = [5, 5, 1];
/// How every block begins there: those tags, its version, and the lowest version that reads it.
const BLOCK_START: &[u8] = &[5, 5, 1, 2, 0, 0, 0, 2, 0, 0, 0];
/// No block's head is longer.
const HEAD_BYTES: usize = 64;
const SEARCHED_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum BlockKind {
    Trace,
    Events,
    Metadata,
    SequencePoint,
    Stacks,
    Threads,
    ThreadRemoval,
    Labels,
    /// One from a later minor version, which a reader is to step over.
    Unknown,
}

/// Where the body of a block lies.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FileBlock {
    pub(crate) kind: BlockKind,
    pub(crate) offset: u64,
    pub(crate) size: u32,
}

impl FileBlock {
    pub(crate) fn end(self) -> u64 {
        self.offset + u64::from(self.size)
    }

    /// Where the next block begins.
    pub(crate) fn next(self, version: Version) -> u64 {
        self.end() + u64::from(version == Version::Four)
    }
}

/// What lies where a block should begin.
pub(crate) enum Found {
    Block(FileBlock),
    /// The mark that closes a file, which ends at this offset.
    End(u64),
    /// The file ends too early, inside this block if its head is whole.
    Cut(Option<FileBlock>),
    Damage,
}

pub(crate) fn at(
    data: &Data,
    version: Version,
    offset: u64,
    space: &mut Vec<u8>,
) -> io::Result<Found> {
    let head = data.read(offset, HEAD_BYTES, space)?;
    let found = match version {
        Version::Four => object_head(head, offset),
        Version::Six => block_head(head, offset),
    };
    let Found::Block(block) = found else { return Ok(found) };
    if block.next(version) > data.size() {
        return Ok(Found::Cut(Some(block)));
    }
    if version == Version::Four && data.read(block.end(), 1, space)? != [END_OF_OBJECT] {
        return Ok(Found::Damage);
    }
    Ok(found)
}

/// The first place after `offset` where a block seems to begin. Version 6 has no sign to go by.
pub(crate) fn next_start(
    data: &Data,
    version: Version,
    offset: u64,
    space: &mut Vec<u8>,
) -> io::Result<Option<u64>> {
    if version == Version::Six {
        return Ok(None);
    }
    let finder = memchr::memmem::Finder::new(BLOCK_START);
    for start in (offset + 1..data.size()).step_by(SEARCHED_BYTES) {
        let bytes = data.read(start, SEARCHED_BYTES + BLOCK_START.len(), space)?;
        if let Some(at) = finder.find(bytes) {
            return Ok(Some(start + at as u64));
        }
    }
    Ok(None)
}

/// Takes the head of an object of version 4 or 5 from `rest`.
pub(crate) fn object_name<'a>(rest: &mut Cursor<'a>) -> Option<&'a [u8]> {
    if rest.array()? != BEGIN_OBJECT {
        return None;
    }
    let _versions = rest.u64()?;
    let size = rest.u32()?;
    let name = rest.bytes(size as usize)?;
    (rest.u8()? == END_OF_OBJECT).then_some(name)
}

fn object_head(head: &[u8], offset: u64) -> Found {
    if head == [END_OF_FILE] || head.starts_with(b"\x01Nettrace") {
        return Found::End(offset + 1);
    }
    let mut rest = Cursor(head);
    let (Some(name), Some(size)) = (object_name(&mut rest), rest.u32()) else {
        return if head.len() < HEAD_BYTES { Found::Cut(None) } else { Found::Damage };
    };
    let kind = match name {
        b"EventBlock" => BlockKind::Events,
        b"MetadataBlock" => BlockKind::Metadata,
        b"StackBlock" => BlockKind::Stacks,
        b"SPBlock" => BlockKind::SequencePoint,
        _ => return Found::Damage,
    };
    let head_end = offset + (head.len() - rest.0.len()) as u64;
    Found::Block(FileBlock { kind, offset: head_end.next_multiple_of(4), size })
}

fn block_head(head: &[u8], offset: u64) -> Found {
    let Some(word) = Cursor(head).u32() else { return Found::Cut(None) };
    let size = word & 0xFF_FFFF;
    let kind = match word >> 24 {
        0 if size == 0 => return Found::End(offset + 4),
        0 => return Found::Damage,
        1 => BlockKind::Trace,
        2 => BlockKind::Events,
        3 => BlockKind::Metadata,
        4 => BlockKind::SequencePoint,
        5 => BlockKind::Stacks,
        6 => BlockKind::Threads,
        7 => BlockKind::ThreadRemoval,
        8 => BlockKind::Labels,
        _ => BlockKind::Unknown,
    };
    Found::Block(FileBlock { kind, offset: offset + 4, size })
}
