//! How far above its budget a cost can get by chance.
//!
//! Each cost is tested for `after - (1 + budget) * before > 0`, one-sided. The chance of a false
//! alarm is shared out among all the tests (Bonferroni).

use super::sides::Sides;
use super::statistics::{NORMAL, Prior, critical_t};
use crate::percent::Percent;

/// The chance of any alarm, if every cost grew by exactly the budget.
const FALSE_ALARMS: f64 = 0.01;
/// The degrees of freedom of five runs a side. With far fewer, Student's t is in the hundreds, so a
/// third run would excuse growth that two runs fail.
const ENOUGH_FREEDOM: u32 = 8;
/// Fewer runs are therefore also judged as if they were enough, and had at least this spread.
const CAUTIOUS_SPREAD: f64 = 0.05;

/// Where the estimate of noise came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noise {
    /// The spread between the runs of a side.
    Runs,
    /// The number of samples.
    Samples,
    /// Nowhere: there is one run a side, and its weights are not known to be samples.
    Unknown,
}

/// Which cost was tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum CostKind {
    /// That of the whole run.
    Run,
    /// A function's self weight.
    Own,
    /// A function's total weight.
    Total,
}

/// One cost in every run.
pub(super) struct RunCosts {
    pub measure: CostKind,
    pub values: Sides<Vec<f64>>,
    /// The variance of one run's value that would come from sampling.
    pub sampling: Sides<f64>,
}

impl RunCosts {
    pub fn means(&self) -> Sides<f64> {
        Sides { before: mean(&self.values.before), after: mean(&self.values.after) }
    }

    /// The variance of a run's cost as a share of its side's mean, pooled over both sides.
    fn spread(&self) -> f64 {
        let squares = |values: &[f64]| {
            let mean = mean(values);
            let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
            if squares == 0.0 { 0.0 } else { squares / mean.powi(2).max(f64::EPSILON) }
        };
        let Sides { before, after } = &self.values;
        (squares(before) + squares(after)) / (before.len() + after.len() - 2) as f64
    }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The levels that a cost's mean after the change is held against.
#[derive(Clone, Copy)]
pub(super) struct Levels {
    /// What the budget alone allows.
    pub budget: f64,
    /// Above this, the growth is beyond noise.
    pub allowed: f64,
    /// What one run a side would allow, at the noise that these runs show.
    pub allowed_to_one_run: f64,
    /// How far over budget one run a side can get by sampling that is known to be there.
    pub sampling_margin: f64,
}

/// The critical values that all costs of one comparison share.
pub(super) struct Standard {
    budget: Percent,
    noise: Noise,
    runs: Sides<f64>,
    freedom: u32,
    critical_normal: f64,
    critical_of_enough_runs: f64,
    /// By measure: sums of many functions are steadier than single ones.
    priors: [(Prior, f64); 3],
    is_sampled: bool,
}

impl Standard {
    /// `is_sampled` says that the sampling variances are known to be real.
    pub fn new(all: &[&RunCosts], runs: Sides<usize>, budget: Percent, is_sampled: bool) -> Self {
        let freedom = (runs.before + runs.after - 2) as u32;
        let noise = match (freedom, is_sampled) {
            (1.., _) => Noise::Runs,
            (0, true) => Noise::Samples,
            (0, false) => Noise::Unknown,
        };
        let chance = FALSE_ALARMS / all.len().max(1) as f64;
        let priors = [CostKind::Run, CostKind::Own, CostKind::Total].map(|measure| {
            let alike = all.iter().filter(|series| freedom > 0 && series.measure == measure);
            let prior = Prior::fit(alike.map(|series| series.spread()), freedom);
            (prior, critical_t(chance, freedom + prior.freedom))
        });
        Self {
            budget,
            noise,
            runs: runs.map(|runs| runs as f64),
            freedom,
            critical_normal: critical_t(chance, NORMAL),
            critical_of_enough_runs: critical_t(chance, ENOUGH_FREEDOM),
            priors,
            is_sampled,
        }
    }

    pub fn noise(&self) -> Noise {
        self.noise
    }

    pub fn levels(&self, series: &RunCosts) -> Levels {
        self.levels_at(series, series.means().after)
    }

    /// The lowest mean after the change that would be a regression. Noise grows with the cost, so
    /// this is the level that just allows itself; with very noisy runs there is none.
    pub fn lowest_regression(&self, series: &RunCosts) -> Option<f64> {
        const MOST_STEPS: usize = 300;
        let mut level = self.levels(series).budget;
        for _ in 0..MOST_STEPS {
            let allowed = self.levels_at(series, level).allowed;
            if allowed - level <= level.abs() * 1e-6 {
                return Some(allowed);
            }
            level = allowed;
        }
        None
    }

    /// The levels, had the runs after the change been scaled to the mean `after`.
    fn levels_at(&self, series: &RunCosts, after: f64) -> Levels {
        let cost = series.means();
        let scale = if cost.after == 0.0 { 1.0 } else { (after / cost.after).abs() };
        let budget = cost.before + self.budget.of(cost.before.abs());
        // Scaling leaves errors in the last digits, which must not count as growth.
        let budget = budget + budget.abs() * 1e-12;
        let sampling = Sides {
            before: series.sampling.before * (1.0 + self.budget.of(1.0)).powi(2),
            after: series.sampling.after * scale,
        };
        let error_of_one_run = |variance: Sides<f64>| (variance.before + variance.after).sqrt();
        let error_of_means = |variance: Sides<f64>| {
            (variance.before / self.runs.before + variance.after / self.runs.after).sqrt()
        };
        let possible_margin = self.critical_normal * error_of_one_run(sampling);
        let sampling_margin = if self.is_sampled { possible_margin } else { 0.0 };
        if self.noise != Noise::Runs {
            let allowed = budget + possible_margin;
            return Levels { budget, allowed, allowed_to_one_run: allowed, sampling_margin };
        }

        let (prior, critical) = self.priors[series.measure as usize];
        let spread = prior.moderate(series.spread(), self.freedom);
        let variance_at =
            |spread: f64| Sides { before: budget, after }.map(|mean| spread * mean.powi(2));
        let cautious = variance_at(spread.max(CAUTIOUS_SPREAD.powi(2)));
        let mut margin = f64::min(
            critical * error_of_means(variance_at(spread)),
            self.critical_of_enough_runs * error_of_means(cautious),
        );
        if self.is_sampled {
            // A few small counts can agree by chance.
            margin = margin.max(self.critical_normal * error_of_means(sampling));
        }
        let margin_of_one_run = self.critical_normal * error_of_one_run(variance_at(spread));
        Levels {
            budget,
            allowed: budget + margin,
            allowed_to_one_run: budget + margin_of_one_run.max(possible_margin),
            sampling_margin,
        }
    }
}
