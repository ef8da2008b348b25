//! The clock of a recording.

use stackpipe_model::limits;

const NANOSECONDS_PER_SECOND: u128 = 1_000_000_000;

/// Turns ticks into nanoseconds without a division.
#[derive(Clone, Copy, Debug)]
pub struct Clock {
    origin: u64,
    /// Nanoseconds per tick: the whole part, and the fraction in 64 bits, rounded up.
    whole: u64,
    fraction: u64,
}

impl Clock {
    /// A clock whose time 0 is at `origin`; none if it does not run.
    pub fn new(origin: u64, ticks_per_second: u64) -> Option<Self> {
        if ticks_per_second == 0 {
            return None;
        }
        let per_tick = (NANOSECONDS_PER_SECOND << 64).div_ceil(ticks_per_second.into());
        Some(Self { origin, whole: (per_tick >> 64) as u64, fraction: per_tick as u64 })
    }

    /// The length of `ticks`.
    #[inline]
    pub fn duration(&self, ticks: u64) -> u64 {
        let part = (u128::from(ticks) * u128::from(self.fraction)) >> 64;
        ticks.saturating_mul(self.whole).saturating_add(part as u64).min(limits::TIME_NS as u64)
    }

    /// The time at which the clock read `ticks`.
    #[inline]
    pub fn time(&self, ticks: u64) -> i64 {
        let distance = self.duration(ticks.abs_diff(self.origin)) as i64;
        if ticks < self.origin { -distance } else { distance }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clock_agrees_with_exact_division() {
        for frequency in [1, 1_818_300, 2_143_632, 10_000_000, 3_592_000_000] {
            let clock = Clock::new(7, frequency).unwrap();
            for ticks in [0, 1, 999, frequency - 1, frequency, 3 * frequency + 1] {
                let exact =
                    (u128::from(ticks) * NANOSECONDS_PER_SECOND / u128::from(frequency)) as i64;
                assert_eq!(clock.time(7 + ticks), exact, "{ticks} ticks at {frequency} Hz");
            }
        }
        assert_eq!(Clock::new(7, 10_000_000).unwrap().time(5), -200);
    }
}
