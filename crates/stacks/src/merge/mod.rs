//! Adds up the profiles of many inputs, to the same result in any order and grouping.
//!
//! Weights are added as they come. What depends on all inputs at once (the order of the columns,
//! the default one, the unit of the ledger) is settled at the end, from the distinct layouts seen.

mod sampling;
mod sum;

use std::collections::{BTreeMap, BTreeSet};

use stackpipe_model::{
    Column, Grain, Ledger, NoteKind, Profile, Reason, Result, Rows, Schema, Tables,
};

use sampling::Interval;
pub(crate) use sampling::Sampled;
use sum::{Sum, shared};

/// The sum of some profiles. Its memory grows with that sum, and not with their number: at a grain
/// without threads, the processes of several profiles are told apart by name alone.
#[derive(Debug)]
pub struct Merger {
    grain: Grain,
    /// None until a profile has rows: an empty one takes no column away from the others.
    sum: Option<Sum>,
    /// The title and times so far; its columns are unused.
    about: Option<Schema>,
    ledgers: BTreeMap<Layout, Ledger>,
}

/// The columns of an input. Those of inputs with rows sort first.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Layout {
    is_empty: bool,
    columns: Vec<Column>,
    default_column: usize,
    interval: Interval,
}

impl Default for Merger {
    /// A merger that keeps everything but time.
    fn default() -> Self {
        Self::new(Grain::LABELLED)
    }
}

impl Merger {
    /// A merger for profiles that were added up at `grain`.
    pub fn new(grain: Grain) -> Self {
        Self { grain, sum: None, about: None, ledgers: BTreeMap::new() }
    }

    /// Adds `profile`. After an error the merger is as it was.
    pub fn add(&mut self, profile: Profile) -> Result<()> {
        let interval = Interval::of(&profile);
        let Profile { schema, tables, rows, ledger } = profile;
        let layout = Layout {
            is_empty: rows.is_empty(),
            columns: schema.columns.clone(),
            default_column: schema.default_column,
            interval,
        };
        self.absorb(Self {
            grain: self.grain,
            sum: (!rows.is_empty()).then(|| Sum::new(schema.columns.clone(), tables, rows)),
            about: Some(schema),
            ledgers: [(layout, ledger)].into(),
        })
    }

    /// Adds all that `other` holds. After an error the merger is as it was.
    pub fn absorb(&mut self, other: Self) -> Result<()> {
        match (&mut self.sum, other.sum) {
            (Some(sum), Some(other)) => sum.add(other, self.grain)?,
            (sum @ None, other) => *sum = other,
            (Some(_), None) => {}
        }
        self.about = self.about.take().into_iter().chain(other.about).reduce(about_both);
        for (layout, ledger) in other.ledgers {
            self.ledgers.entry(layout).or_default().merge(ledger);
        }
        Ok(())
    }

    /// Whether the samples so far are known not all to stand for the same amount.
    pub(crate) fn intervals_differ(&self) -> bool {
        let intervals: BTreeSet<_> = self.ledgers.keys().map(|layout| layout.interval).collect();
        intervals.iter().any(|a| intervals.iter().any(|&b| a.differs_from(b)))
    }

    /// The sum, unless nothing was added.
    pub fn finish(self) -> Option<Profile> {
        let intervals_differ = self.intervals_differ();
        let first = self.ledgers.keys().next()?;
        let no_rows = || Sum::new(first.columns.clone(), Tables::default(), Rows::default());
        let mut sum = self.sum.unwrap_or_else(no_rows);
        let order = shared(&first.columns, &sum.columns).into_iter();
        sum.project(&order.map(|(_, at)| (at, sum.columns[at].clone())).collect::<Vec<_>>());
        let Sum { columns, tables, rows, .. } = sum;

        let default_column = self.ledgers.keys().find_map(|layout| layout.default_in(&columns));
        let mut default_column = default_column.unwrap_or(0);
        let mut ledger = Ledger::default();
        match Sampled::of(&columns) {
            Some(Sampled { count, amount }) if default_column == count => {
                // A partial sum has the amount as its default, and may no longer show why.
                let mut layouts = self.ledgers.keys().filter(|layout| !layout.is_empty);
                let is_chosen = layouts.any(|it| it.default_in(&columns) == Some(amount));
                if is_chosen || intervals_differ {
                    default_column = amount;
                }
            }
            None if intervals_differ => ledger.warn(NoteKind::Mismatch.note(
                "sampling intervals differ, and some inputs do not say what a sample stands for; \
                 leave those out, so that time can take the place of samples",
            )),
            _ => {}
        }
        let schema = Schema { columns, default_column, ..self.about? };
        for (layout, part) in self.ledgers {
            ledger.merge(layout.restate(part, &schema));
        }
        Some(Profile { schema, tables, rows: rows.finish(), ledger })
    }
}

impl Layout {
    /// Whether its default column counts the samples of what `merged` has as its default.
    fn counts_samples_of(&self, merged: &Schema) -> bool {
        Sampled::of(&self.columns).is_some_and(|own| own.count == self.default_column)
            && Sampled::of(&merged.columns).is_some_and(|it| it.amount == merged.default_column)
    }

    /// Where its default column is among `columns`.
    fn default_in(&self, columns: &[Column]) -> Option<usize> {
        let mut pairs = shared(&self.columns, columns).into_iter();
        pairs.find(|&(own, _)| own == self.default_column).map(|(_, at)| at)
    }

    /// The ledger of inputs with this layout, as it reads once they are part of `merged`.
    fn restate(&self, mut ledger: Ledger, merged: &Schema) -> Ledger {
        let kept = shared(&self.columns, &merged.columns);
        for (index, Column { name, unit, .. }) in self.columns.iter().enumerate() {
            if !self.is_empty && !kept.iter().any(|&(own, _)| own == index) {
                let text = format!("the value {name} ({unit}) is left out: some inputs lack it");
                ledger.warn(NoteKind::Mismatch.note(text));
            }
        }
        let Some(own) = self.columns.get(self.default_column) else { return ledger };
        let is_default = self.default_in(&merged.columns) == Some(merged.default_column);
        for (reason, weight) in std::mem::take(&mut ledger.dropped) {
            if self.counts_samples_of(merged) {
                match self.interval {
                    Interval::Exactly(each) => {
                        ledger.drop_weight(reason, weight.saturating_mul(each))
                    }
                    _ => ledger.drop_weight(
                        Reason::Other(format!("{}, in samples", reason.name())),
                        weight,
                    ),
                }
                continue;
            }
            let places = merged.columns[merged.default_column].decimals.checked_sub(own.decimals);
            match places.filter(|_| is_default) {
                Some(places) => {
                    ledger.drop_weight(reason, weight.saturating_mul(10i64.saturating_pow(places)))
                }
                None => ledger.warn(NoteKind::Mismatch.note(format!(
                    "some inputs left out weight ({}) that they counted in {} ({})",
                    reason.name(),
                    own.name,
                    own.unit
                ))),
            }
        }
        ledger
    }
}

/// Each input's times count from its own start, so the sum has a start only if they all agree.
fn about_both(a: Schema, b: Schema) -> Schema {
    const AND: &str = " + ";
    let titles = a.title.split(AND).chain(b.title.split(AND)).filter(|title| !title.is_empty());
    Schema {
        title: Vec::from_iter(titles.collect::<BTreeSet<_>>()).join(AND),
        timed: a.timed && b.timed,
        start_unix_ns: a.start_unix_ns.filter(|_| a.start_unix_ns == b.start_unix_ns),
        duration_ns: a.duration_ns.saturating_add(b.duration_ns),
        origin: a.origin.and(b.origin),
        ..a
    }
}
