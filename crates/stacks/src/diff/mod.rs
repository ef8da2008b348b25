//! Compares the runs before a change with the runs after it.
//!
//! All runs go into one profile, each as a time slice of its own. So the transforms treat both
//! sides alike, and stacks that have the same names are one stack.

mod align;
mod costs;
mod gate;
mod names;
mod noise;
pub mod report;
mod roots;
mod sides;
mod statistics;

use std::cmp::Reverse;

use stackpipe_model::{
    Column, Error, Grain, Ledger, Note, NoteKind, Profile, Result, Rows, Sample, Schema, Tables,
    TextId, TimeGrain,
};

use crate::merge::Merger;
use crate::present::{Presentation, Root, present};
use crate::tally::{FrameCost, NameTally, WideCost, for_each_slice};
use crate::transform::Transforms;

pub use gate::{Decision, Gate, Growth, Verdict};
pub use noise::{CostKind, Noise};
pub use sides::Sides;

/// How runs are compared.
#[derive(Clone, Debug, Default)]
pub struct DiffOptions {
    /// The name of the weight; none for the default one.
    pub value: Option<String>,
    /// Compare shares: scale every run to the mean total of the runs after.
    pub normalize: bool,
    /// What to do to all runs first.
    pub transforms: Transforms,
    /// How frames are named.
    pub presentation: Presentation,
}

impl DiffOptions {
    /// The grain at which each run is to be read.
    pub fn grain(&self) -> Grain {
        self.transforms.refine(self.root_grain())
    }

    fn root_grain(&self) -> Grain {
        Root::refine(&self.presentation.roots, Grain::COARSE)
    }
}

/// The runs of both sides, lined up.
#[derive(Debug)]
pub struct Comparison {
    /// Presented. A row's time is the number of its run; those before come first.
    profile: Profile,
    column: usize,
    runs: Sides<usize>,
    /// The total of each run.
    totals: Vec<i64>,
    /// What each run's weights are multiplied by.
    scales: Vec<f64>,
    normalize: bool,
}

/// What grew and shrank, in means per run.
#[derive(Clone, Debug)]
pub struct Changes {
    /// What the weights are. A count that is a mean has more decimal places than its input.
    pub column: Column,
    /// The number of runs.
    pub runs: Sides<usize>,
    /// Whether every run was scaled to one total.
    pub normalized: bool,
    /// The weight of a whole run.
    pub total: Sides<i64>,
    /// Every function, by the size of the change in its self weight, the largest first.
    pub rows: Vec<FunctionChange>,
}

/// One function on both sides.
#[derive(Clone, Debug)]
pub struct FunctionChange {
    /// Its name.
    pub name: String,
    /// Its self weight.
    pub own: Sides<i64>,
    /// Its total weight.
    pub total: Sides<i64>,
}

impl Comparison {
    /// Lines up `runs`, which were added up at [`DiffOptions::grain`]. Each side needs at least one.
    /// `review` sees the transformed runs and their column before they are presented, and may warn.
    pub fn new(
        mut runs: Sides<Vec<Profile>>,
        options: &DiffOptions,
        review: impl Fn(&Profile, usize) -> Option<Note>,
    ) -> Result<Self> {
        let counts = Sides { before: runs.before.len(), after: runs.after.len() };
        let lacks_a_side = || Error::Refused("each side needs at least one run".into());
        if counts.before == 0 || counts.after == 0 {
            return Err(lacks_a_side());
        }
        runs.before.append(&mut runs.after);
        let mut runs = runs.before;
        let value = align::agree_on_column(&mut runs, options.value.as_deref())?;
        let whole_modules = names::modules_named_in_some(&runs, options.presentation.style);

        let by_run = |grain| Grain { time: TimeGrain::Slices(1), ..grain };
        let mut merger = Merger::new(by_run(options.grain()));
        for (number, mut run) in (0..).zip(runs) {
            for sample in &mut run.rows.samples {
                sample.time = number;
            }
            merger.add(run)?;
        }
        let intervals_differ = merger.intervals_differ();
        let mut profile = merger.finish().ok_or_else(lacks_a_side)?;
        let mut column = profile.schema.column(value.as_deref())?;
        if options.value.is_none() && intervals_differ {
            column = align::amount_of_samples(&profile.schema)?;
        }
        let roots = roots::RootNames::of(&profile, counts.before);
        let how = &options.presentation;
        options.transforms.apply(&mut profile, how, column, by_run(options.root_grain()))?;
        profile.ledger.warnings.extend(review(&profile, column));
        let mut profile = present(profile, how, by_run(Grain::COARSE))?;
        names::line_up(&mut profile, &roots, &whole_modules);

        let mut totals = vec![0i64; counts.before + counts.after];
        for (sample, values) in profile.rows.iter() {
            let total = &mut totals[sample.time as usize];
            *total = total.checked_add(values[column]).ok_or(Error::Overflow)?;
        }
        let after: f64 = totals[counts.before..].iter().map(|&total| total as f64).sum();
        let target = after / counts.after as f64;
        let normalize = options.normalize;
        let scale = |&total: &i64| if normalize { target / total as f64 } else { 1.0 };
        let scales = totals.iter().map(scale).collect();
        let mut comparison = Self { profile, column, runs: counts, totals, scales, normalize };
        if let Some(why) = comparison.empty_run() {
            if options.normalize {
                return Err(comparison.refuse(&why, "so it has no shares to compare"));
            }
            comparison.profile.ledger.warn(NoteKind::Empty.note(why));
        }
        Ok(comparison)
    }

    /// Names the first run that has no weight, if any.
    fn empty_run(&self) -> Option<String> {
        let run = self.totals.iter().position(|&total| total == 0)?;
        Some(match run.checked_sub(self.runs.before) {
            None => format!("run {} before the change has no weight", run + 1),
            Some(run) => format!("run {} after the change has no weight", run + 1),
        })
    }

    fn refuse(&self, cause: &str, consequence: &str) -> Error {
        let Ledger { if_empty, warnings, .. } = &self.profile.ledger;
        let notes = || if_empty.iter().chain(warnings);
        let mut text = format!("{cause}, {consequence}");
        for note in notes().filter(|note| note.setting.is_none()) {
            text += &format!("; {}", note.text);
        }
        // An error is about one setting at most, and begins with it.
        let error = match notes().find(|note| note.setting.is_some()) {
            Some(Note { setting: Some(setting), text: effect, .. }) => {
                Error::Setting { setting: *setting, cause: format!("{effect}; {text}") }
            }
            _ => Error::Refused(text),
        };
        notes().flat_map(|note| note.advice.clone()).fold(error, Error::advise)
    }

    fn sides<'a, T>(&self, per_run: &'a [T]) -> Sides<&'a [T]> {
        let (before, after) = per_run.split_at(self.runs.before);
        Sides { before, after }
    }

    fn name(&self, name: TextId) -> &str {
        if name.is_none() { Tables::NO_STACK } else { &self.profile.tables.texts[name] }
    }

    /// For each function that has any, its name and its sum of `weight` in each run.
    fn per_function<C: Clone + Default>(
        &self,
        weight: impl Fn(&[i64]) -> i128,
        convert: impl Fn(WideCost) -> Result<C>,
    ) -> Result<Vec<(TextId, Vec<C>)>> {
        let tables = &self.profile.tables;
        let name_of = |stack| tables.frames[tables.stacks.frame(stack)].function;
        let mut tally = NameTally::new(&tables.stacks, tables.texts.count(), name_of);
        let mut costs = vec![Vec::new(); tables.texts.count()];
        for_each_slice(&self.profile, |run, rows| {
            for (name, cost) in tally.of(rows.iter().map(|(stack, it)| (*stack, weight(it)))) {
                costs[name.index()].resize(self.totals.len(), C::default());
                costs[name.index()][run as usize] = convert(cost)?;
            }
            Ok(())
        })?;
        let found = (0..).zip(costs).filter(|(_, costs)| !costs.is_empty());
        Ok(found.map(|(id, costs)| (TextId(id), costs)).collect())
    }

    /// The column that means are given in.
    fn mean_column(&self) -> Column {
        let column = self.profile.schema.columns[self.column].clone();
        let is_exact = !self.normalize && self.totals.len() == 2;
        let is_fine = [Column::NANOSECONDS, Column::BYTES].contains(&column.unit.as_str());
        let is_huge = self.totals.iter().any(|total| total.unsigned_abs() > 1 << 50);
        let places = if is_exact || is_fine || is_huge { 0 } else { 2 };
        Column { decimals: column.decimals.max(places), ..column }
    }

    /// What a stored weight is multiplied by to be one of [`Self::mean_column`].
    fn mean_factor(&self) -> f64 {
        let decimals = self.profile.schema.columns[self.column].decimals;
        10f64.powi((self.mean_column().decimals - decimals) as i32)
    }

    /// The mean totals of both sides and, if `with_rows`, each function's mean weights.
    pub fn changes(&self, with_rows: bool) -> Result<Changes> {
        let factor = self.mean_factor();
        let mean = |per_run: Vec<i64>| {
            let scaled: Vec<_> = per_run.into_iter().zip(&self.scales).collect();
            self.sides(&scaled).map(|runs| match runs {
                [(weight, scale)] if **scale * factor == 1.0 => *weight,
                _ => {
                    let sum: f64 = runs.iter().map(|&(weight, scale)| weight as f64 * scale).sum();
                    (sum * factor / runs.len() as f64).round() as i64
                }
            })
        };
        let mut costs = Vec::new();
        if with_rows {
            costs = self.per_function(|values| values[self.column].into(), WideCost::narrow)?;
        }
        let change = |(name, costs): (TextId, Vec<FrameCost>)| FunctionChange {
            name: self.name(name).into(),
            own: mean(costs.iter().map(|cost| cost.own).collect()),
            total: mean(costs.iter().map(|cost| cost.total).collect()),
        };
        let mut rows: Vec<_> = costs.into_iter().map(change).collect();
        rows.retain(|row| row.own != Sides::default() || row.total != Sides::default());
        let size = |row: &FunctionChange| {
            Reverse([row.own, row.total].map(|it| it.change().unsigned_abs()))
        };
        rows.sort_unstable_by(|a, b| (size(a), &a.name).cmp(&(size(b), &b.name)));
        let total = mean(self.totals.clone());
        Ok(Changes {
            column: self.mean_column(),
            runs: self.runs,
            normalized: self.normalize,
            total,
            rows,
        })
    }

    /// A presented profile with the columns `before`, `after` and `change`, the last by default.
    /// Each side is the sum of its runs, with `before` scaled to as many runs as `after` has.
    pub fn into_stacks(self) -> Result<Profile> {
        let Self { runs, column, .. } = self;
        let mut scales = self.scales;
        let more_runs = runs.after as f64 / runs.before as f64;
        for scale in &mut scales[..runs.before] {
            *scale *= more_runs;
        }
        let is_exact = scales.iter().all(|&scale| scale == 1.0);
        let profile = self.profile;

        // What rounding leaves over goes to the next row in tree order, so that every subtree,
        // and the total, is right to within one unit.
        let order = if is_exact {
            (0..profile.rows.samples.len() as u32).collect()
        } else {
            profile.sorted_rows()
        };
        let mut rows = Rows::default();
        let mut left_over = Sides { before: 0.0, after: 0.0 };
        for row in order {
            let Sample { stack, time: run, .. } = profile.rows.samples[row as usize];
            let is_before = (run as usize) < runs.before;
            let scale = scales[run as usize];
            let mut weight = profile.rows.values(row as usize)[column];
            if scale != 1.0 {
                let left_over =
                    if is_before { &mut left_over.before } else { &mut left_over.after };
                let exact = weight as f64 * scale + *left_over;
                weight = (exact + 0.5).floor() as i64;
                *left_over = exact - weight as f64;
            }
            let values =
                if is_before { [weight, 0, weight.saturating_neg()] } else { [0, weight, weight] };
            rows.push(Sample { stack, ..Sample::default() }, &values);
        }
        let named =
            |name: &str| Column { name: name.into(), ..profile.schema.columns[column].clone() };
        let columns = ["before", "after", "change"].map(named).into();
        let schema = Schema { default_column: 2, ..Schema::new(columns) };
        let mut profile = Profile { schema, rows, ..profile };
        profile.rows.add_up(Grain::COARSE)?;
        Ok(profile)
    }
}
