//! What a dump says of itself that no row may contradict.

use std::ops::RangeInclusive;

use stackpipe_model::limits;

use crate::row::{Pieces, lines, number};

const SECOND_NS: i64 = 1_000_000_000;
/// So many different times at each end of the file can vouch against the header.
const WITNESSES: usize = 8;

/// The times and CPUs that rows can have.
pub(crate) struct Bounds {
    pub(crate) times: RangeInclusive<i64>,
    /// One more than the highest number.
    pub(crate) cpus: u16,
}

impl Default for Bounds {
    fn default() -> Self {
        Self { times: -limits::TIME_NS..=limits::TIME_NS, cpus: limits::CPUS }
    }
}

impl Bounds {
    /// Narrows the times to a `Trace Length` such as `2 sec`, which has lost its fraction.
    ///
    /// If most of the first times in `head` or of the last in `tail` lie outside it, it is the
    /// length that is wrong, and it bounds nothing.
    pub(crate) fn limit_times(&mut self, length: &str, [head, tail]: [&[u8]; 2], separator: u8) {
        let Some(Ok(seconds)) = length.strip_suffix(" sec").map(str::parse::<u32>) else { return };
        let end = (i64::from(seconds) + 1) * SECOND_NS;
        let stated = -SECOND_NS..=end.min(limits::TIME_NS);
        let is_refuted_by = |times: &[i64]| {
            let outside = times.iter().filter(|time| !stated.contains(time)).count();
            outside >= 2 && outside * 2 >= times.len()
        };
        let first = distinct_times(head, separator);
        let last = distinct_times(tail, separator);
        if !is_refuted_by(&first[..first.len().min(WITNESSES)])
            && !is_refuted_by(&last[last.len().saturating_sub(WITNESSES)..])
        {
            self.times = stated;
        }
    }

    /// The longest that anything can have lasted.
    pub(crate) fn duration_ns(&self) -> u64 {
        self.times.end().abs_diff(*self.times.start())
    }
}

/// The time of each row of `text` that differs from the one before.
fn distinct_times(text: &[u8], separator: u8) -> Vec<i64> {
    let time = |(_, line)| number(Pieces::new(line, separator).nth(1)?);
    let mut times: Vec<_> =
        lines(text).filter_map(time).map(|micros| (micros as i64).saturating_mul(1000)).collect();
    times.dedup();
    times
}
