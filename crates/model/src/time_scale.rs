//! One unit for a whole column of times, so that they can be compared at a glance.

use crate::units;

/// Each unit, and the power of ten of its nanoseconds.
const UNITS: [(&str, u32); 4] = [("s", 9), ("ms", 6), ("us", 3), ("ns", 0)];
const MOST_DECIMALS: u32 = 3;
/// A smaller unit is taken for the sake of short times only while the longest stays below this.
const LARGEST_NUMBER: u64 = 10_000;

/// A unit, and a number of decimal places.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeScale {
    unit: &'static str,
    power: u32,
    decimals: u32,
}

impl TimeScale {
    /// The scale that suits `times`: the unit of the longest, or the next smaller one if the
    /// shortest would keep fewer than three digits.
    pub fn of(times: impl Iterator<Item = i64> + Clone) -> Self {
        let lengths = times.clone().map(i64::unsigned_abs).filter(|&length| length > 0);
        let longest = lengths.clone().max().unwrap_or(0);
        let shortest = lengths.min().unwrap_or(0);
        let mut index = Self::largest_unit(longest);
        let one = 10u64.pow(UNITS[index].1);
        if shortest < one / 10 && longest / (one / 1000) < LARGEST_NUMBER {
            index += 1;
        }
        Self::with_decimals(index, MOST_DECIMALS, times)
    }

    /// A scale that tells moments apart, where each of `times` is no earlier than the one before.
    pub fn of_moments(times: impl Iterator<Item = i64> + Clone) -> Self {
        let latest = times.clone().map(i64::unsigned_abs).max().unwrap_or(0);
        let index = Self::largest_unit(latest);
        let gaps = times.clone().zip(times.clone().skip(1)).map(|(a, b)| a.abs_diff(b));
        let power_of_gap = gaps.filter_map(u64::checked_ilog10).min().unwrap_or(u32::MAX);
        let needed = UNITS[index].1.saturating_sub(power_of_gap);
        Self::with_decimals(index, needed.max(MOST_DECIMALS), times)
    }

    fn largest_unit(length: u64) -> usize {
        let found = UNITS.iter().position(|&(_, power)| length >= 10u64.pow(power));
        found.unwrap_or(UNITS.len() - 1)
    }

    /// Unit number `index`, with up to `most` decimal places, of which the last is not always 0.
    fn with_decimals(index: usize, most: u32, times: impl Iterator<Item = i64> + Clone) -> Self {
        let (unit, power) = UNITS[index];
        let finest = Self { unit, power, decimals: most.min(power) };
        let is_enough = |decimals: &u32| {
            let step = 10u64.pow(finest.decimals - decimals);
            times.clone().all(|time| time == 0 || finest.steps(time).max(1).is_multiple_of(step))
        };
        Self { decimals: (0..finest.decimals).find(is_enough).unwrap_or(finest.decimals), ..finest }
    }

    /// The length of `time`, rounded, in units of the last decimal place.
    fn steps(self, time: i64) -> u64 {
        let step = 10u64.pow(self.power - self.decimals);
        (time.unsigned_abs() + step / 2) / step
    }

    /// `time` for people, such as `1,250.50 ms`. One that is too short to show is `<0.001 s`.
    pub fn spell(self, time: i64) -> String {
        let mut steps = self.steps(time);
        let mut text = String::from(if time < 0 { "-" } else { "" });
        if steps == 0 && time != 0 {
            text.push('<');
            steps = 1;
        }
        let one = 10u64.pow(self.decimals);
        text += &units::count(steps / one);
        if self.decimals > 0 {
            text += &format!(".{:01$}", steps % one, self.decimals as usize);
        }
        format!("{text} {}", self.unit)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn column(times: &[i64]) -> String {
        let scale = TimeScale::of(times.iter().copied());
        times.iter().map(|&time| scale.spell(time)).collect::<Vec<_>>().join(" | ")
    }

    #[test]
    fn a_column_has_one_unit_and_no_needless_zeros() {
        assert_eq!(column(&[2_000_000_000, 500_000_000, 0]), "2.0 s | 0.5 s | 0.0 s");
        assert_eq!(column(&[1_250_000_000, 120_000]), "1,250.00 ms | 0.12 ms");
        assert_eq!(column(&[60_000_000_000, 120_000]), "60.000 s | <0.001 s");
        assert_eq!(column(&[-5, 0]), "-5 ns | 0 ns");
        assert_eq!(column(&[0]), "0 ns");
        assert_eq!(column(&[i64::MIN]), "-9,223,372,036.855 s");
    }

    #[test]
    fn moments_stay_apart() {
        let scale = TimeScale::of_moments([5_000_000_000, 5_000_100_000].into_iter());
        assert_eq!(scale.spell(5_000_100_000), "5.0001 s");
    }
}
