//! What one sample stands for. Counts of samples add up only while that is the same for all.

use stackpipe_model::{Column, Profile, Schema};

/// A table of another tool has measured weights, which jitter. They differ by more than this share
/// only if the interval does.
const JITTER: f64 = 0.05;

/// The columns of a profile that was sampled at some interval.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sampled {
    /// The number of samples.
    pub count: usize,
    /// What they stand for: CPU time, or the events of a hardware counter.
    pub amount: usize,
}

impl Sampled {
    pub fn of(columns: &[Column]) -> Option<Self> {
        let find = |name, unit| columns.iter().position(|it| it.name == name && it.unit == unit);
        let amount = find("cpu", Column::NANOSECONDS).or_else(|| find("events", Column::COUNT))?;
        Some(Self { count: find("samples", Column::COUNT)?, amount })
    }
}

/// The amount that one sample of a profile stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Interval {
    /// The profile does not say.
    Unknown,
    /// The same for every sample.
    Exactly(i64),
    /// This on average, give or take the jitter.
    About(i64),
    /// It changed during the recording.
    Mixed,
}

impl Interval {
    pub fn of(profile: &Profile) -> Self {
        let Profile { schema, rows, .. } = profile;
        let Some(Sampled { count, amount }) = Sampled::of(&schema.columns) else {
            return Self::Unknown;
        };
        let sum = |column: usize| rows.iter().map(|(_, it)| i128::from(it[column])).sum::<i128>();
        let samples = sum(count);
        let total = sum(amount);
        let has_fractions = schema.columns[count].decimals + schema.columns[amount].decimals > 0;
        if samples <= 0 || total <= 0 || has_fractions {
            return Self::Unknown;
        }
        let exact_mean = total as f64 / samples as f64;
        let mean = exact_mean.round() as i64;
        let error = |it: &[i64]| (it[amount] as f64 - it[count] as f64 * exact_mean).abs();
        let misplaced: f64 = rows.iter().map(|(_, values)| error(values)).sum();
        if rows.iter().all(|(_, it)| it[count].checked_mul(mean) == Some(it[amount])) {
            Self::Exactly(mean)
        } else if misplaced <= JITTER * total as f64 && !is_from_a_trace(schema) {
            Self::About(mean)
        } else {
            Self::Mixed
        }
    }

    /// Whether a sample of the one cannot be added to a sample of the other.
    pub fn differs_from(self, other: Self) -> bool {
        match (self, other) {
            (Self::Mixed, _) | (_, Self::Mixed) => true,
            (Self::Unknown, _) | (_, Self::Unknown) => false,
            (Self::Exactly(a), Self::Exactly(b)) => a != b,
            (Self::Exactly(a) | Self::About(a), Self::Exactly(b) | Self::About(b)) => {
                a.abs_diff(b) as f64 > JITTER * a.min(b) as f64
            }
        }
    }
}

fn is_from_a_trace(schema: &Schema) -> bool {
    schema.title.starts_with(Schema::CPU) || schema.title.starts_with(Schema::COUNTER)
}
