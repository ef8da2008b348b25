//! Reads or writes lines that do not depend on each other on several threads.

use std::io::{Read, Write};
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use stackpipe_data::map_in_order;
use stackpipe_model::{Result, TimeGrain};
use stackpipe_text::{Block, Blocks, Faults, Line};

use crate::collect::ProfileCollector;

/// Each worker holds most of the stacks, so more would cost memory and gain little.
const MOST_WORKERS: usize = 4;
const ITEMS_PER_PART: usize = 1024;

/// Calls `each` with a worker's copy of `empty`, its `state` and each line, and merges what the
/// workers collected. Lines stay in order if `in_order`, or if rows must.
pub(crate) fn read_lines<S>(
    blocks: Blocks<impl Read + Send>,
    empty: &ProfileCollector,
    in_order: bool,
    state: impl Fn() -> S + Sync,
    each: impl Fn(&mut ProfileCollector, &mut S, Line) -> Result<()> + Sync,
) -> Result<ProfileCollector> {
    let each_block = |collector: &mut ProfileCollector, state: &mut S, block: &Block| {
        let mut faults = Faults::default();
        block.each_line(&mut faults, |line| each(collector, state, line))?;
        collector.faults.merge(faults);
        Ok(())
    };
    Ok(read_blocks(blocks, empty, in_order, state, each_block, drop)?.0)
}

/// Like [`read_lines`], for whole blocks. It also gives what `finish` makes of each worker's state.
pub(crate) fn read_blocks<S, T: Send>(
    blocks: Blocks<impl Read + Send>,
    empty: &ProfileCollector,
    in_order: bool,
    state: impl Fn() -> S + Sync,
    each: impl Fn(&mut ProfileCollector, &mut S, &Block) -> Result<()> + Sync,
    finish: impl Fn(S) -> T + Sync,
) -> Result<(ProfileCollector, Vec<T>)> {
    let workers = if in_order || empty.grain.time == TimeGrain::Exact {
        1
    } else {
        rayon::current_num_threads().min(MOST_WORKERS)
    };
    let blocks = Mutex::new(blocks);
    let work = |_| {
        let mut collector = empty.clone();
        let mut state = state();
        let mut block = Block::default();
        while blocks.lock().unwrap_or_else(PoisonError::into_inner).read(&mut block)? {
            each(&mut collector, &mut state, &block)?;
        }
        Ok((collector, finish(state)))
    };
    let (mut parts, results): (Vec<_>, Vec<_>) =
        (0..workers).into_par_iter().map(work).collect::<Result<_>>()?;
    parts.sort_by_key(|part| part.profile.tables.stacks.count());
    let mut largest = parts.pop().unwrap_or_else(|| empty.clone());
    for part in parts {
        largest.merge(part)?;
    }
    Ok((largest, results))
}

/// Writes what `write` makes of each of `items`, in order.
pub(crate) fn write_items<T: Sync, S: Default + Send>(
    out: &mut dyn Write,
    items: &[T],
    write: impl Fn(&mut S, &T, &mut Vec<u8>) -> Result<()> + Sync,
) -> Result<()> {
    let make_part = |state: &mut S, items: &[T]| {
        let mut text = Vec::new();
        items.iter().try_for_each(|item| write(state, item, &mut text)).map(|()| text)
    };
    let parts = items.chunks(ITEMS_PER_PART).collect();
    map_in_order(parts, make_part, |text| Result::Ok(out.write_all(&text?)?))?;
    Ok(out.flush()?)
}
