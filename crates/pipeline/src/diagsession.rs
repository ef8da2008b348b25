//! The files in a Visual Studio `.diagsession` of the older form, which is an OLE compound file.
//!
//! Each stream is a packed file: chunks of blocks, each block with its sizes and checksums.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read};

use cfb::CompoundFile;
use rayon::prelude::*;
use stackpipe_data::Data;
use stackpipe_model::{Error, Place, Result};

use crate::xpress_huffman;

pub(crate) const MAGIC: &[u8] = b"\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1";
const INDEX: &str = "metadata.xml";
/// How the names begin of the streams that OLE itself keeps.
const PROPERTY_SET: char = '\u{5}';
/// Finding a stream can take time in proportion to their number.
const MOST_FILES: usize = 1000;
const BLOCK_BYTES: u32 = 64 << 10;
/// A block that does not shrink is stored as it is, so none is much larger.
const MOST_STORED_BYTES: u32 = 2 * BLOCK_BYTES;
const BLOCK_HEADER_BYTES: u64 = 16;
/// So many are expanded in parallel.
const BLOCKS_PER_ROUND: usize = 64;

/// Calls `each` with the name and the content of every file in the session, but for its folders.
pub(crate) fn each_file(
    data: &Data,
    mut each: impl FnMut(String, &mut dyn Read) -> Result<()>,
) -> Result<()> {
    let damaged =
        |error| Place::Whole.invalid(format!("the OLE compound file is cut or damaged ({error})"));
    let mut file = CompoundFile::open(BufReader::new(data.reader())).map_err(damaged)?;
    if !file.is_stream(INDEX) {
        return Err(Error::Refused(
            "this is an OLE compound file, such as an older Office document, but no Visual Studio \
             .diagsession; give a trace or a profile"
                .into(),
        ));
    }
    let is_file = |name: &str| name != INDEX && !name.starts_with(PROPERTY_SET);
    let streams =
        file.read_root_storage().filter(|entry| entry.is_stream() && is_file(entry.name()));
    let streams: Vec<_> =
        streams.map(|entry| (entry.name().to_owned(), entry.path().to_owned())).collect();
    if streams.len() > MOST_FILES {
        return Err(Error::PastLimit(format!("the .diagsession has more than {MOST_FILES} files")));
    }
    for (name, path) in streams {
        let stream = file.open_stream(path).map_err(damaged)?;
        each(
            name,
            &mut Expanded { stream, left_in_chunk: 0, ready: VecDeque::new(), damage: None },
        )?;
    }
    Ok(())
}

/// The content of a stream. It fails at the first damaged block.
struct Expanded<R> {
    stream: R,
    left_in_chunk: u64,
    ready: VecDeque<io::Cursor<Vec<u8>>>,
    /// What follows the blocks that are ready.
    damage: Option<String>,
}

struct Block {
    crc: u32,
    size: u32,
    stored_crc: u32,
    stored: Vec<u8>,
}

impl<R: Read> Read for Expanded<R> {
    fn read(&mut self, space: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() && self.damage.is_none() {
            self.expand_round();
        }
        let Some(block) = self.ready.front_mut() else {
            let damage = self.damage.clone();
            return damage
                .map_or(Ok(0), |cause| Err(io::Error::new(io::ErrorKind::InvalidData, cause)));
        };
        let size = block.read(space)?;
        if block.position() == block.get_ref().len() as u64 {
            self.ready.pop_front();
        }
        Ok(size)
    }
}

impl<R: Read> Expanded<R> {
    fn expand_round(&mut self) {
        let mut blocks = Vec::new();
        while blocks.len() < BLOCKS_PER_ROUND && self.damage.is_none() {
            match self.next_block() {
                Ok(Some(block)) => blocks.push(block),
                Ok(None) => break,
                Err(error) => self.damage = Some(error.to_string()),
            }
        }
        let expanded: Vec<_> = blocks.into_par_iter().map(Block::expand).collect();
        for bytes in expanded {
            let Some(bytes) = bytes else {
                self.damage = Some("a block does not match its checksum".into());
                return;
            };
            self.ready.push_back(io::Cursor::new(bytes));
        }
    }

    fn next_block(&mut self) -> io::Result<Option<Block>> {
        while self.left_in_chunk == 0 {
            let mut expanded_size = Vec::new();
            if self.stream.by_ref().take(4).read_to_end(&mut expanded_size)? == 0 {
                return Ok(None);
            }
            self.left_in_chunk = self.number()?.into();
        }
        let crc = self.number()?;
        let size = self.number()?;
        let stored_crc = self.number()?;
        let stored_size = self.number()?;
        let left = self.left_in_chunk.checked_sub(BLOCK_HEADER_BYTES + u64::from(stored_size));
        let is_possible = (1..=BLOCK_BYTES).contains(&size) && stored_size <= MOST_STORED_BYTES;
        self.left_in_chunk = left
            .filter(|_| is_possible)
            .ok_or_else(|| io::Error::other("a block has an impossible size"))?;
        let mut stored = vec![0; stored_size as usize];
        self.stream.read_exact(&mut stored)?;
        Ok(Some(Block { crc, size, stored_crc, stored }))
    }

    fn number(&mut self) -> io::Result<u32> {
        let mut bytes = [0; 4];
        self.stream.read_exact(&mut bytes)?;
        Ok(u32::from_le_bytes(bytes))
    }
}

impl Block {
    fn expand(self) -> Option<Vec<u8>> {
        let size = self.size as usize;
        let is_plain = self.stored.len() == size && self.stored_crc == self.crc;
        let bytes =
            if is_plain { self.stored } else { xpress_huffman::expand(&self.stored, size)? };
        let mut crc = flate2::Crc::new();
        crc.update(&bytes);
        (crc.sum() == self.crc).then_some(bytes)
    }
}
