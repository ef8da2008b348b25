//! The second pass: blocks are read ahead on other threads and merged by time.
//!
//! A block joins the merge when time reaches its first event, so only about one block per CPU is
//! open at once, wherever the blocks lie in the file. File order breaks ties.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

use stackpipe_model::Needs;

use crate::blobs::Blobs;
use crate::collector::BlockEvents;
use crate::scan::WantedBlock;
use crate::{Block, Collector, Progress, RawEvent, Source};

/// Bytes of the file that a thread reads before it hands the events over.
const GROUP_BYTES: u64 = 1 << 20;
/// Merging and what follows take one core, and more readers than this outrun them.
const MOST_READERS: usize = 4;

type Group = io::Result<Vec<BlockEvents>>;

pub(crate) struct Merge {
    unopened: std::iter::Peekable<std::vec::IntoIter<WantedBlock>>,
    read_ahead: ReadAhead,
    /// The time and block number of each open block's next event, and the block's slot.
    order: BinaryHeap<Reverse<(i64, u32, u32)>>,
    /// The open blocks, and the index of the next event in each.
    slots: Vec<(BlockEvents, usize)>,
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
            order: BinaryHeap::new(),
            slots: Vec::new(),
            free_slots: Vec::new(),
            progress: progress.clone(),
        })
    }

    /// Gives the next event and its payload to `take`, or returns false at the end.
    #[inline]
    pub(crate) fn next(&mut self, take: impl FnOnce(&RawEvent, &[u8])) -> io::Result<bool> {
        let order = |merge: &Self| merge.order.peek().map_or(i64::MAX, |next| next.0.0);
        loop {
            let now = order(self);
            match self.unopened.next_if(|block| block.first_time <= now) {
                Some(block) => self.open(block)?,
                None => break,
            }
        }
        let Some(mut first) = self.order.peek_mut() else { return Ok(false) };
        let slot = first.0.2;
        let (block, at) = &mut self.slots[slot as usize];
        let event = &block.events[*at];
        take(event, &block.payloads[event.payload.start as usize..event.payload.end as usize]);
        *at += 1;
        if let Some(next) = block.events.get(*at) {
            first.0.0 = next.time;
        } else {
            *block = BlockEvents::default();
            self.free_slots.push(PeekMut::pop(first).0.2);
        }
        Ok(true)
    }

    fn open(&mut self, block: WantedBlock) -> io::Result<()> {
        let events = match block.kept {
            Some(kept) => kept.into_events(),
            None => {
                self.progress.advance(block.block.size);
                self.read_ahead.next()?
            }
        };
        let time =
            events.events.first().map(|event| event.time).filter(|&time| time == block.first_time);
        let time = time.ok_or_else(|| io::Error::other("the file changed while it was read"))?;
        let slot = self.free_slots.pop().unwrap_or_else(|| {
            self.slots.push(Default::default());
            self.slots.len() as u32 - 1
        });
        self.slots[slot as usize] = (events, 0);
        self.order.push(Reverse((time, block.number, slot)));
        Ok(())
    }
}

/// Threads that take groups of blocks in turn. Each ends when its channel is dropped.
struct ReadAhead {
    readers: Vec<Receiver<Group>>,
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
        let per_group = (blocks.len() as u64 * GROUP_BYTES / bytes.max(1)).clamp(1, 16);
        let groups: Vec<_> = blocks.chunks(per_group as usize).collect();
        let count = rayon::current_num_threads().min(MOST_READERS).min(groups.len());
        let start = |reader: usize| {
            let groups =
                groups.iter().skip(reader).step_by(count).map(|group| group.to_vec()).collect();
            let (source, collector) =
                (Arc::clone(source), Collector::new(needs, Arc::clone(blobs), false));
            let (sender, receiver) = sync_channel(1);
            std::thread::Builder::new()
                .spawn(move || read_groups(&*source, groups, collector, &sender))?;
            Ok(receiver)
        };
        let readers = (0..count).map(start).collect::<io::Result<_>>()?;
        Ok(Self { readers, groups_taken: 0, group: Vec::new().into_iter() })
    }

    fn next(&mut self) -> io::Result<BlockEvents> {
        if self.group.len() == 0 {
            let reader = &self.readers[self.groups_taken % self.readers.len()];
            self.group = reader.recv().map_err(io::Error::other)??.into_iter();
            self.groups_taken += 1;
        }
        Ok(self.group.next().unwrap_or_default())
    }
}

fn read_groups(
    source: &dyn Source,
    groups: Vec<Vec<Block>>,
    mut collector: Collector,
    sender: &SyncSender<Group>,
) {
    let mut space = Default::default();
    for group in groups {
        let read = |block| {
            collector.begin_block(0, true);
            source.read(block, &mut space, &mut collector)?;
            collector.end_block();
            Ok(collector.take_events())
        };
        if sender.send(group.into_iter().map(read).collect()).is_err() {
            return;
        }
    }
}
