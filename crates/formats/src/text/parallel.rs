//! Reads lines that do not depend on each other on several threads, each with its own tables, and
//! merges those at the end.

use std::io::Read;
use std::sync::{Mutex, PoisonError};

use rayon::prelude::*;
use stackpipe_model::{Result, TimeGrain};

use super::{Blocks, Line};
use crate::collect::Collector;

/// Each worker holds most of the stacks, so more would cost memory and gain little.
const MOST_WORKERS: usize = 4;

impl<R: Read + Send> Blocks<R> {
    /// Calls `each` with a copy of `empty`, a worker's state, and each line.
    /// Returns all that was collected. Lines stay in order if `in_order`, or if rows must.
    pub(crate) fn collect<S>(
        self,
        empty: &Collector,
        in_order: bool,
        state: impl Fn() -> S + Sync,
        each: impl Fn(&mut Collector, &mut S, Line) -> Result<()> + Sync,
    ) -> Result<Collector> {
        let workers = match in_order || empty.grain.time == TimeGrain::Exact {
            true => 1,
            false => rayon::current_num_threads().min(MOST_WORKERS),
        };
        let blocks = Mutex::new(self);
        let work = |_| {
            let (mut collector, mut state) = (empty.clone(), state());
            let (mut block, mut faults) = Default::default();
            while blocks.lock().unwrap_or_else(PoisonError::into_inner).next(&mut block)? {
                block.each_line(&mut faults, |line| each(&mut collector, &mut state, line))?;
            }
            collector.faults.merge(faults);
            Ok(collector)
        };
        let mut parts: Vec<_> = (0..workers).into_par_iter().map(work).collect::<Result<_>>()?;
        parts.sort_by_key(|part| part.profile.tables.stacks.count());
        let mut all = parts.pop().unwrap_or_else(|| empty.clone());
        parts.into_iter().try_for_each(|part| all.merge(part))?;
        Ok(all)
    }
}
