//! The first pass: all blocks, in parallel.

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use hashbrown::HashSet;
use rayon::prelude::*;
use stackpipe_model::Needs;

use crate::blobs::{BlobId, Blobs};
use crate::collector::{Collector, Pass};
use crate::counts::RecordCounts;
use crate::definitions::Definitions;
use crate::kept::KeptEvents;
use crate::progress::Progress;
use crate::raw_stacks::RawStacks;
use crate::source::{Block, Review, Source};
use crate::stack_log::StackLog;

/// Events up to this size are kept for the second pass, which then need not read their blocks
/// again.
const KEPT_BYTES: usize = 64 << 20;
/// An event that cannot be packed counts this many times. It takes about as long to keep as to
/// read again.
const UNPACKED_WEIGHT: usize = 4;

/// A block that has wanted events.
pub(crate) struct WantedBlock {
    pub(crate) block: Block,
    /// Its position in the recording.
    pub(crate) number: u32,
    pub(crate) first_time: i64,
    pub(crate) kept: Option<KeptEvents>,
}

/// What the first pass found.
#[derive(Default)]
pub(crate) struct Scan {
    /// In order of their first events.
    pub(crate) blocks: Vec<WantedBlock>,
    pub(crate) definitions: Definitions,
    pub(crate) stack_logs: Vec<StackLog>,
    pub(crate) raw_stacks: RawStacks,
    pub(crate) type_keys: HashSet<BlobId>,
    pub(crate) counts: RecordCounts,
}

/// What one thread found.
struct ThreadScan {
    collector: Collector,
    blocks: Vec<WantedBlock>,
}

/// Reads all blocks of `source`, a second time if its review asks for that.
pub(crate) fn scan(
    source: &mut dyn Source,
    needs: Needs,
    blobs: &Arc<Blobs>,
    progress: &Progress,
) -> io::Result<Scan> {
    let mut scan = read_blocks(source, needs, blobs, progress)?;
    match source.review()? {
        Review::Stands => {}
        Review::EventsChanged => {
            for block in &mut scan.blocks {
                block.kept = None;
            }
        }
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
    let stack_index = Arc::default();
    let scan_on_thread = |_| {
        let mut collector =
            Collector::new(needs, Arc::clone(blobs), Arc::clone(&stack_index), Pass::First);
        let mut blocks = Vec::new();
        let mut space = Default::default();
        while let Some((number, block)) = next_block() {
            let block = block?;
            let keep_events = kept_bytes.load(Relaxed) < KEPT_BYTES;
            collector.begin_block(number, keep_events);
            source.read(block, &mut space, &mut collector)?;
            if let Some(first_time) = collector.end_block() {
                let kept = keep_events.then(|| KeptEvents::new(collector.events()));
                let weight = match &kept {
                    Some(kept @ KeptEvents::Plain(_)) => UNPACKED_WEIGHT * kept.size(),
                    Some(kept) => kept.size(),
                    None => 0,
                };
                kept_bytes.fetch_add(weight, Relaxed);
                blocks.push(WantedBlock { block, number, first_time, kept });
            }
            progress.advance(block.size);
        }
        Ok(ThreadScan { collector, blocks })
    };
    let threads = (0..rayon::current_num_threads()).into_par_iter();
    let thread_scans: Vec<_> = threads.map(scan_on_thread).collect::<io::Result<_>>()?;
    let mut scan = Scan::default();
    for ThreadScan { collector, blocks } in thread_scans {
        scan.blocks.extend(blocks);
        scan.definitions.merge(collector.definitions);
        scan.stack_logs.push(collector.stack_log);
        scan.raw_stacks.add(collector.raw_stacks);
        scan.type_keys.extend(collector.type_keys.into_ids());
        scan.counts.merge(collector.counts);
    }
    scan.blocks.sort_unstable_by_key(|block| (block.first_time, block.number));
    Ok(scan)
}
