//! What a dump says of itself that no row may contradict.

use std::ops::RangeInclusive;

use stackpipe_model::limits;

use crate::header::{Role, RowKind};
use crate::row::{DumpRow, Pieces, lines, number};

const SECOND_NS: i64 = 1_000_000_000;
/// So many different times at each end of the file are checked against the header.
const CHECKED_TIMES: usize = 8;

/// The times and CPUs that rows can have.
pub(crate) struct Bounds {
    times: RangeInclusive<i64>,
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
    pub(crate) fn limit_times(&mut self, length: &str, head: &[u8], tail: &[u8], separator: u8) {
        let Some(Ok(seconds)) = length.strip_suffix(" sec").map(str::parse::<u32>) else { return };
        let end = (i64::from(seconds) + 1) * SECOND_NS;
        let stated = -SECOND_NS..=end.min(limits::TIME_NS);
        let is_refuted_by = |times: &[i64]| {
            let outside = times.iter().filter(|time| !stated.contains(time)).count();
            outside >= 2 && outside * 2 >= times.len()
        };
        let first = distinct_times(head, separator);
        let last = distinct_times(tail, separator);
        if !is_refuted_by(&first[..first.len().min(CHECKED_TIMES)])
            && !is_refuted_by(&last[last.len().saturating_sub(CHECKED_TIMES)..])
        {
            self.times = stated;
        }
    }

    /// The time of a row with this time stamp, or why it can have none.
    #[inline]
    pub(crate) fn time_ns(&self, microseconds: i64) -> Result<i64, &'static str> {
        let time = microseconds.saturating_mul(1000);
        if self.times.contains(&time) {
            Ok(time)
        } else if time.saturating_abs() > limits::TIME_NS {
            Err("its time stamp is out of range")
        } else {
            Err("its time stamp lies outside the Trace Length of the header")
        }
    }

    /// Fails with the cause if the CPU or the duration in `row` is impossible.
    pub(crate) fn check(&self, row: &DumpRow) -> Result<(), &'static str> {
        let absent_cpus = u64::from(self.cpus)..u64::from(limits::CPUS);
        if row.number(Role::Cpu).is_some_and(|cpu| absent_cpus.contains(&cpu)) {
            return Err("it names a CPU that the header does not have");
        }
        // Only interrupts are checked: I/O can begin before the trace does, and so outlast it.
        let longest_micros = self.times.end().abs_diff(*self.times.start()) / 1000;
        if row.layout.kind == RowKind::Interrupt
            && row.number(Role::Elapsed).is_some_and(|micros| micros > longest_micros)
        {
            return Err("it lasts longer than the Trace Length of the header");
        }
        Ok(())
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
