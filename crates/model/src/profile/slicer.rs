//! Cuts samples into slices of time, at a cost that follows the rows that come of it.
//!
//! A thread that waits for a minute is one sample and, in slices of 1 ms, 60,000 equal shares. Only
//! the two edges of such a run of shares are noted. Once all samples are in, the edges say how many
//! rows there will be, so too many are refused before any is made.

use super::{Grain, ProfileBuilder};
use crate::{Error, Result, Rows, Sample, Setting, TimeGrid, Window, limits, units};

/// Rows that a profile may reach by cutting samples into slices.
const SLICED_ROWS: u64 = 10_000_000;
/// A sample of fewer slices than this is cut at once, which is cheaper than keeping its edges.
const SHORTEST_RUN: i64 = 4;

/// Adds up samples that last, in slices of `every` nanoseconds.
pub(super) struct Slicer {
    every: i64,
    rows: ProfileBuilder,
    /// By slice: how the share of each column changes there, and then the number of open runs.
    edges: ProfileBuilder,
    /// The shares that were worked out one by one.
    cuts: u64,
    shares: Vec<i64>,
}

/// Neighbouring slices in which one row has the same weights.
struct Run {
    /// The row in the first slice.
    sample: Sample,
    end: i64,
    shares: Vec<i64>,
}

impl Slicer {
    pub fn new(grain: Grain, every: i64) -> Self {
        Self {
            every: every.max(1),
            rows: ProfileBuilder::new(grain),
            edges: ProfileBuilder::new(grain),
            cuts: 0,
            shares: Vec::new(),
        }
    }

    #[inline]
    pub fn add(&mut self, sample: Sample, values: &[i64]) -> Result<()> {
        if sample.duration <= 0 {
            return self.rows.add(sample, values);
        }
        let Window { start, end } = sample.window();
        if sample.duration / self.every < SHORTEST_RUN || !self.has_equal_shares(sample, values) {
            return self.cut(sample, values, sample.window());
        }
        let inner = Window {
            start: TimeGrid::round_down(start, self.every).saturating_add(self.every),
            end: TimeGrid::round_down(end, self.every),
        };
        self.cut(sample, values, Window { start, end: inner.start })?;
        self.cut(sample, values, Window { start: inner.end, end })?;

        self.set_shares(sample, values, TimeGrid::every(self.every, inner).slice(0));
        self.shares.push(1);
        self.edges.add(Sample { time: inner.start, ..sample }, &self.shares)?;
        self.shares.iter_mut().for_each(|share| *share = share.saturating_neg());
        self.edges.add(Sample { time: inner.end, ..sample }, &self.shares)
    }

    /// Whether every whole slice gets the same share, with no rounding.
    fn has_equal_shares(&self, sample: Sample, values: &[i64]) -> bool {
        let every = i128::from(self.every);
        let duration = i128::from(sample.duration);
        values.iter().all(|&value| i128::from(value) * every % duration == 0)
    }

    fn set_shares(&mut self, sample: Sample, values: &[i64], slice: Window) {
        self.shares.clear();
        self.shares.extend(values.iter().map(|&value| sample.share(value, slice)));
    }

    /// Adds the share of each slice that `part` of the sample reaches into.
    fn cut(&mut self, sample: Sample, values: &[i64], part: Window) -> Result<()> {
        let slices = (part.duration() / self.every) as u64;
        self.check_rows(slices)?;
        if slices >= SHORTEST_RUN as u64 {
            self.cuts += slices;
        }
        if self.cuts > limits::TIME_SLICES {
            return Err(too_many(limits::TIME_SLICES, "pieces"));
        }
        for slice in TimeGrid::every(self.every, part).slices() {
            self.set_shares(sample, values, slice);
            self.rows.add(Sample { time: slice.start, ..sample }, &self.shares)?;
        }
        self.check_rows(0)
    }

    /// Refuses if there are too many rows, or if `at_least` that many will come.
    fn check_rows(&self, at_least: u64) -> Result<()> {
        if at_least.max(self.rows.rows.samples.len() as u64) > SLICED_ROWS {
            return Err(too_many(SLICED_ROWS, "rows, one for each stack in each slice"));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Rows> {
        let runs = runs_between(&self.edges.rows)?;
        let slices = |run: &Run| run.end.abs_diff(run.sample.time) / self.every as u64;
        if !runs.is_empty() {
            self.check_rows(runs.iter().map(slices).fold(0, u64::saturating_add))?;
        }
        for Run { mut sample, end, shares } in runs {
            while sample.time < end {
                self.rows.add(sample, &shares)?;
                sample.time = sample.time.saturating_add(self.every);
            }
            self.check_rows(0)?;
        }
        Ok(self.rows.finish())
    }
}

/// The runs between neighbouring edges of one row. No two of them share a row in a slice.
fn runs_between(edges: &Rows) -> Result<Vec<Run>> {
    let mut sorted: Vec<_> = edges.iter().collect();
    sorted.sort_unstable_by_key(|(it, _)| {
        (it.stack, it.process, it.thread, it.cpu, it.labels, it.time)
    });
    // Each run that opens also closes, so the sums are back at zero before the next row begins.
    let mut sums = vec![0i64; edges.width()];
    let mut runs = Vec::new();
    for ((sample, changes), (next, _)) in sorted.iter().zip(sorted.iter().skip(1)) {
        for (sum, &change) in sums.iter_mut().zip(*changes) {
            *sum = sum.checked_add(change).ok_or(Error::Overflow)?;
        }
        if let [shares @ .., open_runs] = &sums[..]
            && *open_runs > 0
        {
            runs.push(Run { sample: **sample, end: next.time, shares: shares.into() });
        }
    }
    Ok(runs)
}

fn too_many(limit: u64, what: &str) -> Error {
    Error::PastLimit(format!(
        "slicing cuts the samples into more than {} {what}",
        units::count(limit)
    ))
    .advise(Setting::Every.advice().so("a longer time"))
    .advise(Setting::Process.advice())
    .advise(Setting::Start.advice())
    .advise(Setting::End.advice())
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::{StackId, TimeGrain};

    fn slicer(every: i64) -> Slicer {
        Slicer::new(Grain { time: TimeGrain::Slices(every), ..Grain::COARSE }, every)
    }

    #[test]
    fn each_slice_gets_its_share_of_every_sample() {
        for every in [1, 3, 10, 64] {
            let mut slicer = slicer(every);
            let mut expected = BTreeMap::new();
            for n in 0..300i64 {
                let (time, duration) = (n * 37 % 500 - 100, 1 + n * 53 % 290);
                let stack = StackId(n as u32 % 7);
                let sample = Sample { stack, time, duration, ..Sample::default() };
                let weight = if n % 5 == 0 { 1000 } else { duration };
                slicer.add(sample, &[weight]).unwrap();
                for start in
                    (TimeGrid::round_down(time, every)..time + duration).step_by(every as usize)
                {
                    let share = sample.share(weight, Window { start, end: start + every });
                    *expected.entry((stack, start)).or_default() += share;
                }
            }
            let rows = slicer.finish().unwrap();
            let found =
                rows.iter().map(|(sample, values)| ((sample.stack, sample.time), values[0]));
            assert_eq!(found.collect::<BTreeMap<_, i64>>(), expected, "{every}");
        }
    }

    #[test]
    fn the_limit_is_on_rows_however_many_samples_share_them() {
        let slice = |stacks: u32| {
            let mut slicer = slicer(1);
            for n in 0..3_000 {
                let stack = StackId(n % stacks);
                slicer.add(Sample { stack, duration: 50_000, ..Sample::default() }, &[50_000])?;
            }
            slicer.finish()
        };
        let rows = slice(1).unwrap();
        assert_eq!((rows.samples.len(), rows.total(0).unwrap()), (50_000, 150_000_000));
        assert!(slice(201).unwrap_err().to_string().contains("10,000,000 rows"));
    }
}
