//! Decides whether anything grew by more than a budget, beyond noise.
//!
//! Each cost is tested for `after - (1 + budget) * before > 0`, one-sided. The chance of a false
//! alarm is shared out among all the tests (Bonferroni).

use stackpipe_model::{Column, Result};

use super::statistics::{NORMAL, Prior, critical_t};
use super::{Comparison, Sides};
use crate::tally::WideCost;
use crate::transform::Percent;

/// The chance of any alarm, if every cost grew by exactly the budget.
const FALSE_ALARMS: f64 = 0.01;

/// What counts as a regression.
#[derive(Clone, Copy, Debug)]
pub struct Gate {
    /// How much a cost may grow, as a share of what it was.
    pub budget: Percent,
    /// A function's cost is tested if it is above this share of the total, on either side.
    pub min_share: Percent,
}

/// Where the estimate of noise came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Noise {
    /// The spread between the runs of a side.
    Runs,
    /// The number of samples.
    Samples,
    /// Nowhere: there is one run a side, and no count.
    Unknown,
}

/// Which cost was tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Measure {
    /// That of the whole run.
    Run,
    /// A function's self weight.
    Own,
    /// A function's total weight.
    Total,
}

/// The outcome of a [`Gate`].
#[derive(Clone, Debug)]
pub struct Verdict {
    /// What was asked.
    pub gate: Gate,
    /// How noise was estimated.
    pub noise: Noise,
    /// The number of costs tested.
    pub tested: usize,
    /// How many of them are over budget, but by no more than noise.
    pub within_noise: usize,
    /// The costs over budget beyond noise: the run's first, then self, then total weights.
    pub regressions: Vec<Regression>,
}

/// A cost that grew by more than the budget, beyond noise.
#[derive(Clone, Debug)]
pub struct Regression {
    /// The function; empty for the whole run.
    pub name: String,
    /// Which of its costs.
    pub measure: Measure,
    /// Its mean, in the column of the [`Changes`](super::Changes).
    pub cost: Sides<i64>,
    /// The most that budget and noise together allow it to be.
    pub allowed: i64,
}

/// One cost in every run.
struct Series<'a> {
    name: &'a str,
    measure: Measure,
    values: Vec<f64>,
    /// The variance of each value that comes from sampling; empty unless that is the noise.
    sampling: Vec<f64>,
}

impl Comparison {
    /// Tests the total, and the self and total weight of each function that is large enough.
    pub fn judge(&mut self, gate: Gate) -> Result<Verdict> {
        // A recording that failed must not pass for a fast one.
        if let Some(why) = self.empty_run() {
            return Err(self.refuse(&why, "so --fail-over has nothing to judge"));
        }
        let freedom = self.totals.len() as u32 - 2;
        let counts = self.count_column().filter(|_| freedom == 0);
        let noise = match (freedom, counts) {
            (1.., _) => Noise::Runs,
            (0, Some(_)) => Noise::Samples,
            (0, None) => Noise::Unknown,
        };
        if noise == Noise::Unknown {
            self.profile.ledger.warn(
                "one run a side without sample counts shows no noise, so any growth over budget \
                 fails; give several runs with --before and --after",
            );
        }
        let series = self.series(gate.min_share, counts)?;
        // Sums of many functions are steadier than single ones, so each measure has its own prior.
        let standards = [Measure::Run, Measure::Own, Measure::Total].map(|measure| {
            let chance = FALSE_ALARMS / series.len().max(1) as f64;
            if noise != Noise::Runs {
                return (Prior::default(), critical_t(chance, NORMAL));
            }
            let alike = series.iter().filter(|series| series.measure == measure);
            let prior = Prior::fit(alike.map(|series| self.spread(series)), freedom);
            (prior, critical_t(chance, freedom + prior.freedom))
        });

        let (tested, factor) = (series.len(), self.mean_factor());
        let mut verdict = Verdict { gate, noise, tested, within_noise: 0, regressions: Vec::new() };
        for series in &series {
            let (prior, critical) = standards[series.measure as usize];
            let cost = self.sides(&series.values).map(mean);
            let budget = cost.before + gate.budget.of(cost.before.abs());
            let variance = match noise {
                Noise::Runs => {
                    let of_means = budget.powi(2) / self.runs.before as f64
                        + cost.after.powi(2) / self.runs.after as f64;
                    prior.moderate(self.spread(series), freedom) * of_means
                }
                Noise::Samples => {
                    series.sampling[0] * (1.0 + gate.budget.of(1.0)).powi(2) + series.sampling[1]
                }
                Noise::Unknown => 0.0,
            };
            // Scaling leaves errors in the last digits, which must not count as growth.
            let budget = budget + budget.abs() * 1e-12;
            let allowed = budget + critical * variance.sqrt();
            if cost.after > allowed {
                let stored = |weight: f64| (weight * factor).round() as i64;
                let (name, measure) = (series.name.into(), series.measure);
                let (cost, allowed) = (cost.map(stored), stored(allowed));
                verdict.regressions.push(Regression { name, measure, cost, allowed });
            } else if cost.after > budget {
                verdict.within_noise += 1;
            }
        }
        verdict.regressions.sort_by_key(|it| (it.measure, std::cmp::Reverse(it.cost.change())));
        Ok(verdict)
    }

    /// The column that says how many samples are behind a weight.
    fn count_column(&self) -> Option<usize> {
        let columns = &self.profile.schema.columns;
        let samples = columns.iter().position(|column| column.name == "samples");
        let mut candidates = samples.into_iter().chain([self.column]).chain(0..columns.len());
        candidates.find(|&index| columns[index].unit == Column::COUNT)
    }

    /// The costs to test, in order of name.
    fn series(&self, min_share: Percent, counts: Option<usize>) -> Result<Vec<Series<'_>>> {
        let as_floats = |cost: WideCost| Ok([cost.own as f64, cost.total as f64]);
        let costs = self.per_function(|values| values[self.column].into(), as_floats)?;
        let variance = |values: &[i64]| counts.map_or(0, |it| self.sampling_variance(values, it));
        let variances = match counts {
            Some(_) => self.per_function(variance, as_floats)?,
            None => Vec::new(),
        };
        let scales = self.scales();
        let scaled = |per_run: &[[f64; 2]], index: usize, power: i32| -> Vec<f64> {
            per_run.iter().zip(&scales).map(|(it, scale)| it[index] * scale.powi(power)).collect()
        };
        let totals: Vec<_> =
            self.totals.iter().zip(&scales).map(|(&it, s)| it as f64 * s).collect();
        let floor = self.sides(&totals).map(|totals| min_share.of(mean(totals).abs()));

        let mut all = Vec::new();
        for (at, (name, costs)) in costs.iter().enumerate() {
            let is_leaf = costs.iter().all(|[own, total]| own == total);
            let measures = &[Measure::Own, Measure::Total][..if is_leaf { 1 } else { 2 }];
            for (index, &measure) in measures.iter().enumerate() {
                let values = scaled(costs, index, 1);
                let cost = self.sides(&values).map(mean);
                if cost.before.abs() > floor.before || cost.after.abs() > floor.after {
                    let sampling = variances.get(at).map(|(_, it)| scaled(it, index, 2));
                    all.push(Series {
                        name,
                        measure,
                        values,
                        sampling: sampling.unwrap_or_default(),
                    });
                }
            }
        }
        if !self.normalize {
            let mut sampling = vec![0i128; totals.len()];
            for (sample, values) in self.profile.rows.iter() {
                sampling[sample.time as usize] += variance(values);
            }
            let sampling = sampling.into_iter().map(|variance| variance as f64).collect();
            all.push(Series { name: "", measure: Measure::Run, values: totals, sampling });
        }
        all.sort_by_key(|series| (series.name, series.measure));
        Ok(all)
    }

    /// A row of n samples that weigh w together has the variance w² / n, as n is a Poisson count.
    fn sampling_variance(&self, values: &[i64], counts: usize) -> i128 {
        let one = 10f64.powi(self.profile.schema.columns[counts].decimals as i32);
        let samples = (values[counts].unsigned_abs() as f64 / one).max(1.0);
        ((values[self.column] as f64).powi(2) / samples).round() as i128
    }

    /// The variance of a run's cost as a share of its side's mean, pooled over both sides.
    fn spread(&self, series: &Series) -> f64 {
        let squares = self.sides(&series.values).map(|values| {
            let mean = mean(values);
            let squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
            if squares == 0.0 { 0.0 } else { squares / mean.powi(2).max(f64::EPSILON) }
        });
        (squares.before + squares.after) / (series.values.len() - 2) as f64
    }
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}
