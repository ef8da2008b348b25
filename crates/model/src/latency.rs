//! Percentiles of any number of times, in bounded memory.

use hashbrown::HashMap;

/// Percentiles are exact up to this many distinct times.
const MOST_EXACT: usize = 512;
/// Past that, times keep this many leading bits, which puts a percentile within 1%.
const KEPT_BITS: u32 = 7;

/// How often each time occurred. The result does not depend on the order of adding or merging.
#[derive(Clone, Debug, Default)]
pub struct Latencies {
    counts: HashMap<i64, u64>,
    is_rounded: bool,
    max: i64,
}

/// The usual and the worst of some times. Percentiles are by nearest rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LatencySummary {
    /// The median.
    pub p50: i64,
    /// The 99th percentile.
    pub p99: i64,
    /// The maximum.
    pub max: i64,
}

impl Latencies {
    /// Adds one time.
    #[inline]
    pub fn add(&mut self, time: i64) {
        self.max = self.max.max(time);
        self.count(time, 1);
    }

    /// Adds all times of `other`.
    pub fn merge(&mut self, other: &Self) {
        self.max = self.max.max(other.max);
        if other.is_rounded && !self.is_rounded {
            self.round();
        }
        for (&time, &count) in &other.counts {
            self.count(time, count);
        }
    }

    #[inline]
    fn count(&mut self, time: i64, count: u64) {
        let time = if self.is_rounded { rounded(time) } else { time };
        *self.counts.entry(time).or_default() += count;
        if !self.is_rounded && self.counts.len() > MOST_EXACT {
            self.round();
        }
    }

    #[cold]
    fn round(&mut self) {
        self.is_rounded = true;
        for (time, count) in std::mem::take(&mut self.counts) {
            *self.counts.entry(rounded(time)).or_default() += count;
        }
    }

    /// The summary, if there are times.
    pub fn summary(&self) -> Option<LatencySummary> {
        let mut counts: Vec<_> = self.counts.iter().map(|(&time, &count)| (time, count)).collect();
        counts.sort_unstable();
        let all: u64 = self.counts.values().sum();
        let percentile = |percent: u64| {
            let mut seen = 0;
            for &(time, count) in &counts {
                seen += count;
                if seen * 100 >= all * percent {
                    return Some(time.min(self.max));
                }
            }
            None
        };
        Some(LatencySummary { p50: percentile(50)?, p99: percentile(99)?, max: self.max })
    }
}

/// The middle of the times that have the same leading bits.
#[inline]
fn rounded(time: i64) -> i64 {
    let dropped = (i64::BITS - time.leading_zeros()).saturating_sub(KEPT_BITS);
    (time >> dropped << dropped) | ((1 << dropped) >> 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(times: impl Iterator<Item = i64>) -> Latencies {
        let mut latencies = Latencies::default();
        times.for_each(|time| latencies.add(time));
        latencies
    }

    #[test]
    fn few_times_are_exact() {
        assert_eq!(
            of((1..=200).map(|n| n * 1001)).summary(),
            Some(LatencySummary { p50: 100_100, p99: 198_198, max: 200_200 })
        );
        assert_eq!(Latencies::default().summary(), None);
    }

    #[test]
    fn many_times_are_close_however_they_are_merged() {
        let whole = of(1..=100_000);
        let LatencySummary { p50, p99, max } = whole.summary().unwrap();
        assert!((p50 - 50_000).abs() < 500 && (p99 - 99_000).abs() < 990 && max == 100_000);
        assert!(whole.counts.len() < 1000);
        let mut parts = of(99_901..=100_000);
        parts.merge(&of(1..=99_900));
        assert_eq!(parts.summary(), whole.summary());
    }
}
