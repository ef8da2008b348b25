//! The second pass: blocks are read ahead on other threads and merged by time.
//!
//! A block joins the merge when time reaches its first event, so only about one block per CPU is
//! open at once, wherever the blocks lie in the file. File order breaks ties.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;
use std::sync::Arc;

use stackpipe_data::Producer;
use stackpipe_model::{Needs, entry};

use crate::blobs::Blobs;
use crate::collector::{BlockEvents, Collector, Pass};
use crate::progress::Progress;
use crate::raw::RawEvent;
use crate::scan::WantedBlock;
use crate::source::{Block, Source};

/// Bytes of the file that a thread reads before it hands the events over.
const GROUP_BYTES: u64 = 1 << 20;
const MOST_GROUP_BLOCKS: u64 = 16;
/// Merging and what follows take one core, and more readers than this outrun them.
const MOST_READERS: usize = 4;

type Group = io::Result<Vec<BlockEvents>>;

/// The next event of an open block. The fields are in the order in which they sort.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct NextEvent {
    time: i64,
    block_number: u32,
    slot: u32,
}

#[derive(Default)]
struct OpenBlock {
    events: BlockEvents,
    /// The index of its next event.
    next: usize,
}

/// The events of all blocks, in time order.
pub(crate) struct Merge {
    unopened: std::iter::Peekable<std::vec::IntoIter<WantedBlock>>,
    read_ahead: ReadAhead,
    next_events: BinaryHeap<Reverse<NextEvent>>,
    /// The open blocks lie outside the heap, so that sorting it moves few bytes.
    slots: Vec<OpenBlock>,
    free_slots: Vec<u32>,
    progress: Progress,
}

impl Merge {
    /// `blocks` are in order of their first events.
    pub(crate) fn new(
        source: Arc<dyn Source>,
        blocks: Vec<WantedBlock>,
        needs: Needs,
        blobs: &Arc<Blobs>,
        progress: &Progress,
    ) -> io::Result<Self> {
        let unread: Vec<_> =
            blocks.iter().filter(|block| block.kept.is_none()).map(|block| block.block).collect();
        progress.expect(unread.iter().map(|block| block.size).sum());
        Ok(Self {
            unopened: blocks.into_iter().peekable(),
            read_ahead: ReadAhead::start(&source, &unread, needs, blobs)?,
            next_events: BinaryHeap::new(),
            slots: Vec::new(),
            free_slots: Vec::new(),
            progress: progress.clone(),
        })
    }

    /// Gives the next event and its block to `take`, or returns false at the end.
    #[inline]
    pub(crate) fn next(&mut self, take: impl FnOnce(&RawEvent, &BlockEvents)) -> io::Result<bool> {
        self.open_due_blocks()?;
        let Some(mut earliest) = self.next_events.peek_mut() else { return Ok(false) };
        let Reverse(NextEvent { slot, .. }) = *earliest;
        let block = &mut self.slots[slot as usize];
        let events = &block.events.events;
        take(&events[block.next], &block.events);
        block.next += 1;
        if let Some(next) = events.get(block.next) {
            earliest.0.time = next.time;
        } else {
            PeekMut::pop(earliest);
            *block = OpenBlock::default();
            self.free_slots.push(slot);
        }
        Ok(true)
    }

    /// Opens the blocks that begin no later than the next event.
    #[inline]
    fn open_due_blocks(&mut self) -> io::Result<()> {
        loop {
            let now = self.next_events.peek().map_or(i64::MAX, |Reverse(next)| next.time);
            let Some(block) = self.unopened.next_if(|block| block.first_time <= now) else {
                return Ok(());
            };
            self.open(block)?;
        }
    }

    fn open(&mut self, block: WantedBlock) -> io::Result<()> {
        let events = match block.kept {
            Some(kept) => kept.into_events(),
            None => {
                self.progress.advance(block.block.size);
                self.read_ahead.next()?
            }
        };
        let time = block.first_time;
        if events.events.first().map(|event| event.time) != Some(time) {
            return Err(io::Error::other("the file changed while it was read"));
        }
        let slot = self.free_slots.pop().unwrap_or(self.slots.len() as u32);
        *entry(&mut self.slots, slot as usize) = OpenBlock { events, next: 0 };
        self.next_events.push(Reverse(NextEvent { time, block_number: block.number, slot }));
        Ok(())
    }
}

/// Threads that take groups of blocks in turn.
struct ReadAhead {
    readers: Vec<Producer<Group>>,
    groups_taken: usize,
    group: std::vec::IntoIter<BlockEvents>,
}

impl ReadAhead {
    fn start(
        source: &Arc<dyn Source>,
        blocks: &[Block],
        needs: Needs,
        blobs: &Arc<Blobs>,
    ) -> io::Result<Self> {
        let bytes: u64 = blocks.iter().map(|block| block.size).sum();
        let per_group =
            (blocks.len() as u64 * GROUP_BYTES / bytes.max(1)).clamp(1, MOST_GROUP_BLOCKS);
        let groups: Vec<_> = blocks.chunks(per_group as usize).collect();
        let count = rayon::current_num_threads().min(MOST_READERS).min(groups.len());
        let mut readers = Vec::new();
        for reader in 0..count {
            let own_groups = groups.iter().skip(reader).step_by(count);
            let own_groups = own_groups.map(|group| group.to_vec()).collect();
            let source = Arc::clone(source);
            let collector = Collector::new(needs, Arc::clone(blobs), Arc::default(), Pass::Second);
            readers.push(Producer::spawn(1, read_groups(source, own_groups, collector))?);
        }
        Ok(Self { readers, groups_taken: 0, group: Vec::new().into_iter() })
    }

    fn next(&mut self) -> io::Result<BlockEvents> {
        if self.group.len() == 0 {
            let turn = self.groups_taken % self.readers.len();
            self.group = self.readers[turn].next().transpose()?.unwrap_or_default().into_iter();
            self.groups_taken += 1;
        }
        Ok(self.group.next().unwrap_or_default())
    }
}

fn read_groups(
    source: Arc<dyn Source>,
    groups: Vec<Vec<Block>>,
    mut collector: Collector,
) -> impl Iterator<Item = Group> {
    let mut space = Default::default();
    groups.into_iter().map(move |group| {
        let read = |block| {
            collector.begin_block(0, true);
            source.read(block, &mut space, &mut collector)?;
            collector.end_block();
            Ok(collector.take_events())
        };
        group.into_iter().map(read).collect()
    })
}
