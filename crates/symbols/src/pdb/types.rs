//! The names of inlined functions, which are spread over the streams of ids and of types.

use std::ops::Range;
use std::sync::OnceLock;

use super::bytes::{Bytes, Result, ZEROED, last_from, once};
use super::msf::Msf;

const TYPE_STREAM: u16 = 2;
const ID_STREAM: u16 = 4;

const LF_FUNC_ID: u16 = 0x1601;
const LF_MFUNC_ID: u16 = 0x1602;
const LF_SUBSTR_LIST: u16 = 0x1604;
const LF_STRING_ID: u16 = 0x1605;

pub(super) struct Types {
    ids: RecordTable,
    types: RecordTable,
}

impl Types {
    pub fn read(msf: &Msf) -> Result<Self> {
        Ok(Self {
            ids: RecordTable::read(msf, ID_STREAM)?,
            types: RecordTable::read(msf, TYPE_STREAM)?,
        })
    }

    /// The name of the function with `id`, after its class or namespace.
    pub fn function(&self, msf: &Msf, id: u32) -> Result<Option<String>> {
        let Some((kind @ (LF_FUNC_ID | LF_MFUNC_ID), mut record)) = self.ids.get(msf, id)? else {
            return Ok(None);
        };
        let scope = record.u32()?;
        let _signature = record.u32()?;
        let name = record.text()?;
        let scope =
            if kind == LF_FUNC_ID { self.namespace(msf, scope) } else { self.class(msf, scope) }?;
        Ok(Some(if scope.is_empty() { name } else { scope + "::" + &name }))
    }

    /// A long string names a list of the parts that go before its own text.
    fn namespace(&self, msf: &Msf, id: u32) -> Result<String> {
        let mut name = String::new();
        if let Some((LF_STRING_ID, mut record)) = self.ids.get(msf, id)? {
            if let Some((LF_SUBSTR_LIST, mut list)) = self.ids.get(msf, record.u32()?)? {
                for _ in 0..list.u32()? {
                    if let Some((LF_STRING_ID, part)) = self.ids.get(msf, list.u32()?)? {
                        name += &part.at(4)?.text()?;
                    }
                }
            }
            name += &record.text()?;
        }
        Ok(name)
    }

    fn class(&self, msf: &Msf, index: u32) -> Result<String> {
        let (mut rest, numbers) = match self.types.get(msf, index)? {
            // A class, struct or interface; its newer form; a union; an enum.
            Some((0x1504 | 0x1505 | 0x1519, record)) => (record.at(16)?, 1),
            Some((0x1608 | 0x1609 | 0x160b, record)) => (record.at(16)?, 2),
            Some((0x1506, record)) => (record.at(8)?, 1),
            Some((0x1507, record)) => (record.at(12)?, 0),
            _ => return Ok(String::new()),
        };
        for _ in 0..numbers {
            // A small number stands for itself; a large one tells the type of what follows.
            let width = match rest.u16()? {
                ..0x8000 => 0,
                0x8000 => 1,
                0x8001 | 0x8002 => 2,
                0x8003 | 0x8004 => 4,
                _ => 8,
            };
            rest.take(width)?;
        }
        rest.text()
    }
}

/// Numbered records. They can fill a gigabyte, so only the chunks that are asked for are read.
struct RecordTable {
    stream: u16,
    chunks: Vec<Chunk>,
}

struct Chunk {
    first_index: u32,
    range: Range<u32>,
    loaded: OnceLock<Result<LoadedChunk>>,
}

struct LoadedChunk {
    bytes: Vec<u8>,
    /// Where each record starts.
    starts: Vec<u32>,
}

/// Where the record with some index starts.
struct Hint {
    index: u32,
    offset: u32,
}

impl RecordTable {
    fn read(msf: &Msf, stream: u16) -> Result<Self> {
        if msf.size(stream) == 0 {
            return Ok(Self { stream, chunks: Vec::new() });
        }
        let header = msf.part(stream, 0..56)?;
        let field = |at| Bytes(&header).at(at)?.u32();
        let header_size = field(4)?;
        let first_index = field(8)?;
        let size = field(16)?;
        if header_size == 0 {
            return Err(ZEROED);
        }
        let hints = field(40)?..field(40)?.saturating_add(field(44)?);
        // Without its hints, the table is one chunk.
        let hints = msf.part(field(20)? as u16, hints).unwrap_or_default();
        let mut starts = vec![Hint { index: first_index, offset: 0 }];
        for (index, offset) in Bytes(&hints).pairs() {
            if starts.last().is_some_and(|last| last.index < index && last.offset < offset) {
                starts.push(Hint { index, offset });
            }
        }
        let ends = starts.iter().skip(1).map(|hint| hint.offset).chain([size]);
        let chunks = starts.iter().zip(ends).map(|(start, end)| Chunk {
            first_index: start.index,
            range: start.offset.saturating_add(header_size)..end.saturating_add(header_size),
            loaded: OnceLock::new(),
        });
        Ok(Self { stream, chunks: chunks.collect() })
    }

    fn get(&self, msf: &Msf, index: u32) -> Result<Option<(u16, Bytes<'_>)>> {
        let Some(chunk) = last_from(&self.chunks, index.into(), |chunk| chunk.first_index.into())
        else {
            return Ok(None);
        };
        let LoadedChunk { bytes, starts } = once(&chunk.loaded, || {
            let bytes = msf.part(self.stream, chunk.range.clone())?;
            let mut rest = Bytes(&bytes);
            let mut starts = Vec::new();
            while !rest.is_empty() {
                starts.push((bytes.len() - rest.0.len()) as u32);
                rest.record()?;
            }
            Ok(LoadedChunk { bytes, starts })
        })?;
        let start = starts.get((index - chunk.first_index) as usize);
        start.map(|&start| Bytes(bytes).at(start)?.record()).transpose()
    }
}
