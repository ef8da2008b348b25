//! What is read before any event: where the segments lie, and the types and threads.

use std::io;

use hashbrown::HashMap;
use stackpipe_data::Data;
use stackpipe_model::{Error, Result};
use stackpipe_trace::{Block, Problem};

use crate::blocks::{self, BlockKind, FileBlock, Found};
use crate::header::Header;
use crate::metadata::Metadata;
use crate::threads::ListedThread;

/// Bytes between two sequence points, which are read as one. Real files have about 2 MB.
const MOST_SEGMENT_BYTES: u64 = 1 << 30;
/// Event types that a file declares, and threads that it lists.
const MOST_DEFINITIONS: usize = 4_000_000;

/// Definitions by id. A file may define an id again, so each goes by its place in the file.
pub(crate) struct Defined<T> {
    /// In file order.
    pub(crate) all: Vec<T>,
    places: HashMap<u64, Vec<DefinitionPlace>>,
}

struct DefinitionPlace {
    offset: u64,
    index: usize,
}

impl<T> Default for Defined<T> {
    fn default() -> Self {
        Self { all: Vec::new(), places: HashMap::new() }
    }
}

impl<T> Defined<T> {
    fn add(&mut self, id: u64, offset: u64, definition: T) {
        // One over the limit shows that it was passed.
        if self.all.len() <= MOST_DEFINITIONS {
            self.places
                .entry(id)
                .or_default()
                .push(DefinitionPlace { offset, index: self.all.len() });
            self.all.push(definition);
        }
    }

    /// The index in `all` of what `id` means in the block at `offset`.
    #[inline]
    pub(crate) fn find(&self, id: u64, offset: u64) -> Option<usize> {
        let places = self.places.get(&id)?;
        let earlier = &places[..places.partition_point(|place| place.offset < offset)];
        earlier.last().map(|place| place.index)
    }
}

#[derive(Default)]
pub(crate) struct Index {
    /// The blocks that hold events or what they refer to, in file order.
    blocks: Vec<FileBlock>,
    pub(crate) segments: Vec<Block>,
    pub(crate) types: Defined<Metadata>,
    pub(crate) threads: Defined<ListedThread>,
    pub(crate) problems: Vec<Problem>,
    /// The file ends without its closing mark.
    pub(crate) is_cut: bool,
    /// The last of `segments` is still to be added to.
    is_segment_open: bool,
}

impl Index {
    pub(crate) fn read(data: &Data, header: &Header) -> Result<Self> {
        let mut index = Self::default();
        let mut space = Vec::new();
        let mut next = Some(header.end);
        while let Some(offset) = next {
            next = index.step(data, header, offset, &mut space)?;
            index.check_limits()?;
        }
        Ok(index)
    }

    /// The blocks of `segment`.
    pub(crate) fn blocks_of(&self, segment: Block) -> &[FileBlock] {
        let before = |offset| self.blocks.partition_point(|block| block.offset < offset);
        &self.blocks[before(segment.offset)..before(segment.offset + segment.size + 1)]
    }

    /// Takes what lies at `offset`, and returns where to go on.
    fn step(
        &mut self,
        data: &Data,
        header: &Header,
        offset: u64,
        space: &mut Vec<u8>,
    ) -> io::Result<Option<u64>> {
        let found = blocks::at(data, header.version, offset, space)?;
        match found {
            Found::Block(block) => {
                self.add(data, header, block, space)?;
                return Ok(Some(block.next(header.version)));
            }
            Found::End(end) => {
                if end < data.size() {
                    self.problem(end, "more data follows the end of the trace, and was left out");
                }
                return Ok(None);
            }
            Found::Cut(_) | Found::Damage => {}
        }
        let next = blocks::next_start(data, header.version, offset, space)?;
        if let (Found::Cut(last), None) = (found, next) {
            self.is_cut = true;
            // The rows before the cut are whole.
            if let Some(block) = last
                && block.kind == BlockKind::Events
                && block.offset < data.size()
            {
                self.add_to_segment(FileBlock {
                    size: (data.size() - block.offset) as u32,
                    ..block
                });
            }
            return Ok(None);
        }
        self.problem(
            offset,
            "a block is damaged, and what lies before the next whole one was left out",
        );
        // A sequence point may have been lost, after which stack ids mean other stacks.
        self.is_segment_open = false;
        Ok(next)
    }

    fn add(
        &mut self,
        data: &Data,
        header: &Header,
        block: FileBlock,
        space: &mut Vec<u8>,
    ) -> io::Result<()> {
        let FileBlock { kind, offset, size } = block;
        let read = match kind {
            BlockKind::Metadata | BlockKind::Threads if u64::from(size) > MOST_SEGMENT_BYTES => {
                None
            }
            BlockKind::Metadata => {
                let body = data.read(offset, size as usize, space)?;
                let add = |metadata: Metadata| self.types.add(metadata.id.into(), offset, metadata);
                Metadata::read_block(body, header.version, add)
            }
            BlockKind::Threads => {
                let body = data.read(offset, size as usize, space)?;
                let add = |thread: ListedThread| self.threads.add(thread.index, offset, thread);
                ListedThread::read_block(body, header.pid, add)
            }
            BlockKind::Trace | BlockKind::Unknown => Some(()),
            _ => {
                self.add_to_segment(block);
                Some(())
            }
        };
        if read.is_none() {
            self.problem(offset, "a list of event types or threads is damaged");
        }
        Ok(())
    }

    fn add_to_segment(&mut self, block: FileBlock) {
        self.blocks.push(block);
        match self.segments.last_mut() {
            Some(segment) if self.is_segment_open => segment.size = block.end() - segment.offset,
            _ => {
                self.segments.push(Block { file: 0, offset: block.offset, size: block.size.into() })
            }
        }
        self.is_segment_open = block.kind != BlockKind::SequencePoint;
    }

    fn problem(&mut self, offset: u64, cause: &'static str) {
        self.problems.push(Problem { file: 0, offset, cause });
    }

    fn check_limits(&self) -> Result<()> {
        if self.types.all.len().max(self.threads.all.len()) > MOST_DEFINITIONS {
            return Err(Error::Refused(format!(
                "it declares more event types or threads than the limit of {MOST_DEFINITIONS}"
            )));
        }
        if self.segments.last().is_some_and(|last| last.size > MOST_SEGMENT_BYTES) {
            return Err(Error::Refused(format!(
                "it has more than the limit of {MOST_SEGMENT_BYTES} bytes without a sequence point"
            )));
        }
        Ok(())
    }
}
