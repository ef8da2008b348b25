//! The costs that the gate tests, in every run.

use stackpipe_model::{Column, Result, Schema, TextId};

use super::Comparison;
use super::noise::{CostKind, RunCosts, mean};
use super::sides::Sides;
use crate::merge::Sampled;
use crate::percent::Percent;
use crate::tally::WideCost;

/// One cost to test.
pub(super) struct Tested {
    /// The function; none for the whole run, and for samples without a stack.
    pub name: TextId,
    pub series: RunCosts,
}

/// The column that says how many samples are behind the compared weight.
#[derive(Clone, Copy)]
pub(super) struct SampleCounts {
    column: usize,
    /// The input says so. If not, it has whole numbers with no unit, which could be anything.
    pub is_known: bool,
}

impl Comparison {
    pub(super) fn counts(&self) -> Option<SampleCounts> {
        let schema = &self.profile.schema;
        let whole_count = |name: &str| {
            schema.columns.iter().position(|column| *column == Column::new(name, Column::COUNT))
        };
        if schema.title == Schema::GC_ALLOC {
            return whole_count("count").map(|column| SampleCounts { column, is_known: true });
        }
        let column = whole_count("samples")?;
        match Sampled::of(&schema.columns) {
            Some(Sampled { count, amount }) if [count, amount].contains(&self.column) => {
                Some(SampleCounts { column, is_known: true })
            }
            _ if column == self.column => Some(SampleCounts { column, is_known: false }),
            _ => None,
        }
    }

    /// The mean weight of a whole run.
    pub(super) fn mean_totals(&self) -> Sides<f64> {
        self.scaled(self.totals.iter().map(|&total| total as f64), 1).map(|totals| mean(&totals))
    }

    /// The whole run, and the self and total weight of each function that is large enough.
    pub(super) fn costs(&self, min_share: Percent) -> Result<Vec<Tested>> {
        let counts = self.counts();
        let costs = self.per_function(|values| values[self.column].into(), Ok)?;
        let variances = match counts {
            Some(counts) => self.per_function(|it| self.sampling_variance(it, counts), Ok)?,
            None => Vec::new(),
        };
        let floor = self.mean_totals().map(|total| min_share.of(total.abs()));

        let mut all = Vec::new();
        for (at, (name, costs)) in costs.iter().enumerate() {
            let is_leaf = costs.iter().all(|cost| cost.own == cost.total);
            let measures: &[_] =
                if is_leaf { &[CostKind::Own] } else { &[CostKind::Own, CostKind::Total] };
            for &measure in measures {
                let pick =
                    |it: &WideCost| if measure == CostKind::Own { it.own } else { it.total } as f64;
                let values = self.scaled(costs.iter().map(pick), 1);
                if mean(&values.before).abs() <= floor.before
                    && mean(&values.after).abs() <= floor.after
                {
                    continue;
                }
                let sampling = variances.get(at).map_or_else(Sides::default, |(_, variances)| {
                    self.scaled(variances.iter().map(pick), 2).map(|it| mean(&it))
                });
                all.push(Tested { name: *name, series: RunCosts { measure, values, sampling } });
            }
        }
        if !self.normalize {
            let series = RunCosts {
                measure: CostKind::Run,
                values: self.scaled(self.totals.iter().map(|&total| total as f64), 1),
                sampling: counts.map(|it| self.variance_of_totals(it)).unwrap_or_default(),
            };
            all.push(Tested { name: TextId::NONE, series });
        }
        Ok(all)
    }

    /// A value of each run, times that run's scale to the `power`.
    pub(super) fn scaled(&self, values: impl Iterator<Item = f64>, power: i32) -> Sides<Vec<f64>> {
        let scale = |(value, scale): (f64, &f64)| value * scale.powi(power);
        let mut before: Vec<_> = values.zip(&self.scales).map(scale).collect();
        let after = before.split_off(self.runs.before);
        Sides { before, after }
    }

    /// A row of n samples that weigh w together has the variance w² / n, as n is a Poisson count.
    fn sampling_variance(&self, values: &[i64], counts: SampleCounts) -> i128 {
        let samples = (values[counts.column].unsigned_abs() as f64).max(1.0);
        // The cap keeps the sum of all rows in range, and is far above any real variance.
        ((values[self.column] as f64).powi(2) / samples).min(1e28).round() as i128
    }

    /// Chance decides which function a tick finds, but not how many ticks there are. So a total is
    /// in doubt by one sample only.
    fn variance_of_totals(&self, counts: SampleCounts) -> Sides<f64> {
        let mut samples = vec![0.0; self.totals.len()];
        for (sample, values) in self.profile.rows.iter() {
            samples[sample.time as usize] += values[counts.column].unsigned_abs() as f64;
        }
        let variance = |(&total, samples): (&i64, f64)| (total as f64 / samples.max(1.0)).powi(2);
        self.scaled(self.totals.iter().zip(samples).map(variance), 2).map(|it| mean(&it))
    }
}
