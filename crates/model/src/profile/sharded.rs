//! Adds samples up on several cores.
//!
//! A stack belongs to one shard, and a shard to one thread, which keeps its rows in its own cache.
//! So no row is in two shards, and the order of the rows does not depend on the number of threads.

use std::sync::Arc;

use rayon::prelude::*;
use stackpipe_data::Consumer;

use super::{Grain, Listing, ProfileBuilder, TimeGrain};
use crate::{PARALLEL_ITEMS, Result, Rows, Sample, entry};

const SHARD_BITS: u32 = 3;
const SHARDS: usize = 1 << SHARD_BITS;
/// The samples that are handed over at a time. Fewer in all are added up without a thread.
const ROUND_SAMPLES: usize = 8192;
const WAITING_ROUNDS: usize = 4;
/// The rows that are fetched from memory together.
const FETCHED_ROWS: usize = 32;
/// The stacks that are listed however few rows there are; see [`Listing`].
const LISTED_STACKS: usize = 1 << 20;
/// More are listed for each row that is known to come.
const LISTED_PER_ROW: usize = 8;

/// The sum at `grain` of what `read` adds to some rows, up to the call in which it returns false.
pub(super) fn add_up(
    grain: Grain,
    mut read: impl FnMut(&mut Rows) -> Result<bool>,
) -> Result<Rows> {
    let mut round = Rows::default();
    let mut fill = |round: &mut Rows| -> Result<bool> {
        while round.samples.len() < ROUND_SAMPLES || grain.time == TimeGrain::Exact {
            if !read(round)? {
                return Ok(false);
            }
        }
        Ok(true)
    };
    // A profile that was read whole is one round of any size.
    let mut first = Rows::default();
    if !fill(&mut first)? || !fill(&mut round)? {
        first.append(&mut round);
        first.add_up(grain)?;
        return Ok(first);
    }
    first.append(&mut round);
    let mut round = first;
    // Reading keeps the other half of the cores busy.
    let teams = Shards::for_threads(rayon::current_num_threads() / 2, grain, LISTED_STACKS);
    std::thread::scope(|scope| {
        let spawn = |mut shards: Shards| {
            Consumer::spawn(scope, WAITING_ROUNDS, |mut rounds| {
                rounds.try_for_each(|round: Arc<Rows>| shards.add(&round)).map(|()| shards)
            })
        };
        let threads: Vec<_> = teams.into_iter().map(spawn).collect::<std::io::Result<_>>()?;
        let mut has_more = true;
        loop {
            let full = Arc::new(round.take());
            // A thread that has ended early gives its error below.
            if threads.iter().any(|thread| thread.send(Arc::clone(&full)).is_err()) || !has_more {
                break;
            }
            has_more = fill(&mut round)?;
        }
        Ok(joined(threads.into_iter().map(Consumer::finish).collect::<Result<_>>()?))
    })
}

impl Rows {
    /// Merges the rows that are equal at `grain`.
    pub fn add_up(&mut self, grain: Grain) -> Result<()> {
        if grain.time == TimeGrain::Exact || self.has_distinct_stacks() {
            for sample in &mut self.samples {
                *sample = grain.coarsened(*sample);
            }
            return Ok(());
        }
        let threads = rayon::current_num_threads().min(self.samples.len() / ROUND_SAMPLES);
        let listed = LISTED_STACKS + LISTED_PER_ROW * self.samples.len();
        let mut teams = Shards::for_threads(threads, grain, listed);
        teams.par_iter_mut().try_for_each(|shards| shards.add(self))?;
        *self = Self::default();
        *self = joined(teams);
        Ok(())
    }

    fn has_distinct_stacks(&self) -> bool {
        let mut seen = Vec::<u64>::new();
        self.samples.iter().all(|sample| {
            let word = entry(&mut seen, sample.stack.index() / 64);
            let bit = 1 << (sample.stack.0 % 64);
            let is_new = *word & bit == 0;
            *word |= bit;
            is_new
        })
    }

    /// Takes the rows out, and leaves room for a few more.
    fn take(&mut self) -> Self {
        let room = self.samples.len() * 5 / 4;
        let values = Vec::with_capacity(room * self.width());
        std::mem::replace(self, Self { samples: Vec::with_capacity(room), values })
    }
}

/// The shards of one thread, whose numbers follow each other.
struct Shards {
    first: usize,
    builders: Vec<ProfileBuilder>,
}

impl Shards {
    /// All shards, shared out among about so many `threads`.
    fn for_threads(threads: usize, grain: Grain, listed_stacks: usize) -> Vec<Self> {
        let listing = Listing { end: listed_stacks, shared_bits: SHARD_BITS };
        let each = SHARDS >> threads.clamp(1, SHARDS).ilog2();
        let team = |first| Self {
            first,
            builders: vec![ProfileBuilder::with_listing(grain, listing); each],
        };
        (0..SHARDS).step_by(each).map(team).collect()
    }

    #[inline]
    fn builder_of(&mut self, sample: &Sample) -> Option<&mut ProfileBuilder> {
        self.builders.get_mut((sample.stack.index() % SHARDS).wrapping_sub(self.first))
    }

    fn add(&mut self, rows: &Rows) -> Result<()> {
        let width = rows.width();
        let at_a_time = FETCHED_ROWS * SHARDS / self.builders.len();
        let values = rows.values.chunks(at_a_time * width);
        for (samples, values) in rows.samples.chunks(at_a_time).zip(values) {
            for sample in samples {
                if let Some(builder) = self.builder_of(sample) {
                    builder.fetch(*sample, width);
                }
            }
            for (sample, values) in samples.iter().zip(values.chunks_exact(width)) {
                if let Some(builder) = self.builder_of(sample) {
                    builder.add(*sample, values)?;
                }
            }
        }
        Ok(())
    }
}

/// The rows of all shards, in the order of their numbers.
fn joined(teams: Vec<Shards>) -> Rows {
    let builders = teams.into_iter().flat_map(|shards| shards.builders);
    let parts: Vec<_> = builders.map(ProfileBuilder::finish).collect();
    let mut all = Rows {
        samples: Vec::with_capacity(parts.iter().map(|part| part.samples.len()).sum()),
        values: Vec::with_capacity(parts.iter().map(|part| part.values.len()).sum()),
    };
    for part in parts {
        all.samples.par_extend(part.samples.into_par_iter().with_min_len(PARALLEL_ITEMS));
        all.values.par_extend(part.values.into_par_iter().with_min_len(PARALLEL_ITEMS));
    }
    all
}
