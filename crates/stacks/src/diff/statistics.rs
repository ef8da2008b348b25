//! Student's t distribution, and variances that borrow strength from each other.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2};

/// With this many degrees of freedom the t distribution is as good as normal.
pub(super) const NORMAL: u32 = 1000;

/// The value that Student's t exceeds with `probability`, which is below a half.
pub(super) fn critical_t(probability: f64, freedom: u32) -> f64 {
    // Bisect on the angle atan(t / sqrt(freedom)), whose range is finite.
    let freedom = freedom.clamp(1, NORMAL);
    let mut low = 0.0;
    let mut high = FRAC_PI_2;
    for _ in 0..60 {
        let angle = (low + high) / 2.0;
        let is_beyond = (1.0 - probability_within(angle, freedom)) / 2.0 < probability;
        if is_beyond {
            high = angle;
        } else {
            low = angle;
        }
    }
    high.tan() * f64::from(freedom).sqrt()
}

/// The probability that t lies within the bounds of ±`angle`. For whole degrees of freedom it is a
/// finite series in the cosine.
fn probability_within(angle: f64, freedom: u32) -> f64 {
    let (sine, cosine) = angle.sin_cos();
    let is_odd = freedom % 2 == 1;
    let mut term = if is_odd { cosine } else { 1.0 };
    let mut sum = 0.0;
    for power in (freedom % 2..freedom - 1).step_by(2).map(f64::from) {
        sum += term;
        term *= cosine * cosine * (power + 1.0) / (power + 2.0);
    }
    if is_odd { FRAC_2_PI * (angle + sine * sum) } else { sine * sum }
}

/// What many variances, each estimated from few runs, say about any one of them.
///
/// If they differ no more than chance explains, they estimate one variance, and each can lean on
/// the rest. The more they really differ, the less they lean (an empirical Bayes estimate).
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Prior {
    variance: f64,
    /// How many degrees of freedom it is worth.
    pub freedom: u32,
}

impl Prior {
    /// Fewer variances than this say too little about how much they differ.
    const FEWEST: usize = 10;
    /// A slow machine slows all functions at once, so that their variances agree without being
    /// more evidence. The prior therefore never outweighs a function's own runs by more than this.
    const MOST_WEIGHT: f64 = 4.0;

    /// Fits the prior to `variances`, each with `freedom` degrees of freedom, by the mean and the
    /// variance of their logarithms.
    pub fn fit(variances: impl Iterator<Item = f64>, freedom: u32) -> Self {
        let logs: Vec<_> = variances.filter(|&variance| variance > 0.0).map(f64::ln).collect();
        if logs.len() < Self::FEWEST {
            return Self::default();
        }
        let own = f64::from(freedom);
        let count = logs.len() as f64;
        let mean = logs.iter().sum::<f64>() / count;
        let spread = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let excess = (spread - log_variance(own)).max(f64::MIN_POSITIVE);
        // The inverse of `log_variance`, which is close to 2 / (freedom - 1).
        let prior = (2.0 / excess + 1.0).min(Self::MOST_WEIGHT * own).floor();
        Self { variance: (mean - log_bias(own) + log_bias(prior)).exp(), freedom: prior as u32 }
    }

    /// `variance`, which has `freedom` degrees of freedom, moved towards the prior.
    pub fn moderate(self, variance: f64, freedom: u32) -> f64 {
        let own = f64::from(freedom);
        let prior = f64::from(self.freedom);
        (own * variance + prior * self.variance) / (own + prior)
    }
}

/// How far the logarithm of an estimated variance falls short on average: digamma(x) - ln(x) at
/// half the degrees of freedom, by one step of the recurrence and then the asymptotic series.
fn log_bias(freedom: f64) -> f64 {
    let x = freedom / 2.0;
    let next = x + 1.0;
    (next / x).ln() - 1.0 / x - 0.5 / next - 1.0 / (12.0 * next * next)
}

/// The variance of that logarithm: trigamma(x), in the same way.
fn log_variance(freedom: f64) -> f64 {
    let x = freedom / 2.0;
    let next = x + 1.0;
    1.0 / (x * x) + 1.0 / next + 0.5 / (next * next) + 1.0 / (6.0 * next.powi(3))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn critical_values_are_those_of_the_tables() {
        let known = [
            (0.05, 1, 6.314),
            (0.025, 2, 4.303),
            (0.01, 5, 3.365),
            (0.001, 8, 4.501),
            (0.005, 1000, 2.581),
        ];
        for (probability, freedom, t) in known {
            assert!((critical_t(probability, freedom) - t).abs() < 0.001, "{freedom}");
        }
    }

    #[test]
    fn log_moments_are_those_of_the_gamma_functions() {
        // digamma(1) is minus Euler's constant, and trigamma(1) is pi squared over six.
        assert!((log_bias(2.0) + 0.5772).abs() < 0.002);
        assert!((log_variance(2.0) - 1.6449).abs() < 0.002);
    }
}
