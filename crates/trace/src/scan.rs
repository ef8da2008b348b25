//! The first pass: all blocks, in parallel.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::HashSet;
use rayon::prelude::*;
use stackpipe_model::{Classes, Needs};

use crate::blobs::Blobs;
use crate::collector::{PROBLEMS_LISTED, Tally};
use crate::kept::Kept;
use crate::stack_log::StackLog;
use crate::{BlobId, Block, Collector, Definitions, Progress, Review, Source};

/// Events up to this size are kept for the second pass, which then need not read their blocks
/// again.
const KEPT_BYTES: usize = 20 << 20;

/// A block that has wanted events.
pub(crate) struct WantedBlock {
    pub(crate) block: Block,
    /// Its position in the recording.
    pub(crate) number: u32,
    pub(crate) first_time: i64,
    pub(crate) kept: Option<Kept>,
}

/// What the first pass found.
#[derive(Default)]
pub(crate) struct Scan {
    pub(crate) blocks: Vec<WantedBlock>,
    pub(crate) definitions: Definitions,
    pub(crate) stacks: Vec<StackLog>,
    pub(crate) event_types: HashSet<BlobId>,
    pub(crate) tally: Tally,
}

pub(crate) fn scan(
    source: &mut dyn Source,
    needs: Needs,
    blobs: &Arc<Blobs>,
    progress: &Progress,
) -> io::Result<Scan> {
    let mut scan = read_blocks(source, needs, blobs, progress)?;
    match source.review()? {
        Review::Stands => {}
        Review::EventsChanged => scan.blocks.iter_mut().for_each(|block| block.kept = None),
        Review::Repeat => {
            drop(scan);
            scan = read_blocks(source, needs, blobs, progress)?;
        }
    }
    Ok(scan)
}

fn read_blocks(
    source: &dyn Source,
    needs: Needs,
    blobs: &Arc<Blobs>,
    progress: &Progress,
) -> io::Result<Scan> {
    progress.expect(source.size());
    let blocks = Mutex::new((0u32..).zip(source.blocks()));
    let next_block = || blocks.lock().unwrap_or_else(PoisonError::into_inner).next();
    let kept_bytes = AtomicUsize::new(0);
    let work = |_| {
        let mut collector = Collector::new(needs, Arc::clone(blobs), true);
        let (mut wanted, mut space) = (Vec::new(), Default::default());
        while let Some((number, block)) = next_block() {
            let (block, keep) = (block?, kept_bytes.load(Relaxed) < KEPT_BYTES);
            collector.begin_block(number, keep);
            source.read(block, &mut space, &mut collector)?;
            if let Some((first_time, events)) = collector.end_block() {
                let kept = keep.then(|| Kept::new(events));
                kept_bytes.fetch_add(kept.as_ref().map_or(0, Kept::size), Relaxed);
                wanted.push(WantedBlock { block, number, first_time, kept });
            }
            progress.advance(block.size);
        }
        Ok((collector, wanted))
    };
    let parts: Vec<_> =
        (0..rayon::current_num_threads()).into_par_iter().map(work).collect::<io::Result<_>>()?;
    let mut scan = Scan::default();
    for (collector, wanted) in parts {
        scan.blocks.extend(wanted);
        scan.add(collector);
    }
    scan.blocks.sort_unstable_by_key(|block| (block.first_time, block.number));
    scan.tally.consumed_records.sort_unstable();
    scan.tally.problems.sort_unstable();
    scan.tally.problems.truncate(PROBLEMS_LISTED);
    Ok(scan)
}

impl Scan {
    fn add(&mut self, collector: Collector) {
        self.definitions.merge(collector.definitions);
        self.stacks.push(collector.stacks);
        self.event_types.extend(collector.event_types.into_ids());
        let (all, part) = (&mut self.tally, collector.tally);
        all.records += part.records;
        all.span.merge(part.span);
        all.switch_span.merge(part.switch_span);
        all.cpus = all.cpus.max(part.cpus);
        all.problems.extend(part.problems);
        all.problem_count += part.problem_count;
        for class in Classes::all() {
            all.census.add(class, part.census.count(class));
        }
        all.consumed_records.extend(part.consumed_records);
    }
}
