//! The time that a sample stands for, where a runtime samples all of its threads in rounds.
//!
//! Rounds slip, so the time is measured: a sample lasts until the next round. That has come as soon
//! as any thread is sampled again, and so a thread that drops out is not charged for its absence.
//!
//! ```text
//! A at 0, B at 1, A at 10, B at 11, A at 30, A at 40, B at 41
//! B at 1 lasts until 11, and B at 11 until 40
//! ```
//!
//! Each block measures its own samples. The last round of a block ends in the next one, so the
//! first pass keeps the first and last rounds of all blocks.

use hashbrown::HashMap;

use crate::Collector;

/// A sample, or a place where samples were lost. The fields are in the order in which they sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SampleMark {
    time: i64,
    tid: Option<u32>,
}

impl SampleMark {
    /// A sample of thread `tid`.
    #[inline]
    pub fn of(time: i64, tid: u32) -> Self {
        Self { time, tid: Some(tid) }
    }

    /// Samples are missing before `time`, so the length of the last round is not known.
    pub fn loss(time: i64) -> Self {
        Self { time, tid: None }
    }
}

/// The nanoseconds that each of `marks` lasts, where they show it.
fn durations(marks: &[SampleMark]) -> Vec<Option<u64>> {
    let mut durations = vec![None; marks.len()];
    let mut next_of_thread = HashMap::new();
    let mut next_round: Option<i64> = None;
    for (mark, duration) in marks.iter().zip(&mut durations).rev() {
        let Some(tid) = mark.tid else {
            next_of_thread = HashMap::new();
            next_round = None;
            continue;
        };
        if let Some(next) = next_of_thread.insert(tid, mark.time) {
            next_round = Some(next_round.map_or(next, |round| round.min(next)));
        }
        *duration = next_round.map(|end| (end - mark.time).max(0) as u64);
    }
    durations
}

impl Collector {
    /// The nanoseconds that each of the block's `marks` lasts. They must be in time order. Where it
    /// is none, it is found in the second pass.
    pub fn measure_samples(&mut self, marks: &[SampleMark]) -> Vec<Option<u64>> {
        let durations = durations(marks);
        if let Some(first) = marks.first() {
            let first_round_end = first.time + durations[0].unwrap_or(0) as i64;
            let edges = marks.iter().zip(&durations);
            let edges =
                edges.filter(|(mark, lasts)| lasts.is_none() || mark.time <= first_round_end);
            self.define(|definitions| {
                definitions.edge_samples.extend(edges.map(|(mark, _)| *mark))
            });
        }
        durations
    }
}

/// The samples at the edges of blocks, measured together.
pub(crate) struct EdgeSamples {
    marks: Vec<SampleMark>,
    durations: Vec<Option<u64>>,
}

impl EdgeSamples {
    pub(crate) fn new(mut marks: Vec<SampleMark>) -> Self {
        marks.sort_unstable();
        Self { durations: durations(&marks), marks }
    }

    /// 0 if no round follows.
    pub(crate) fn duration(&self, sample: SampleMark) -> u64 {
        self.marks.binary_search(&sample).ok().and_then(|at| self.durations[at]).unwrap_or(0)
    }
}
