//! Adds up the profiles of many inputs, to the same result in any order and grouping.
//!
//! Weights are added as they come. What depends on all inputs at once (the order of the columns,
//! the default one, the unit of the ledger) is settled at the end, from the distinct layouts seen.

mod sampling;

use std::collections::{BTreeMap, BTreeSet};

use stackpipe_model::{
    Column, Error, Grain, Ledger, Process, Profile, ProfileBuilder, Reason, Result, Rows, Schema,
    Tables, TimeGrain,
};

use sampling::Interval;
pub(crate) use sampling::Sampled;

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
            None if intervals_differ => ledger.warn(
                "sampling intervals differ, and some inputs do not say what a sample stands for; \
                 leave those out, so that time can take the place of samples",
            ),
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
                ledger.warn(format!("the value {name} ({unit}) is left out: some inputs lack it"));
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
                None => ledger.warn(format!(
                    "some inputs left out weight ({}) that they counted in {} ({})",
                    reason.name(),
                    own.name,
                    own.unit
                )),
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
        ..a
    }
}

/// The positions in `a` and in `b` of each column that both have, by name and unit.
fn shared(a: &[Column], b: &[Column]) -> Vec<(usize, usize)> {
    let mut unpaired: Vec<_> = b.iter().enumerate().collect();
    let pair = |(index, column): (usize, &Column)| {
        let is_same = |other: &Column| other.name == column.name && other.unit == column.unit;
        let at = unpaired.iter().position(|(_, other)| is_same(other))?;
        Some((index, unpaired.remove(at).0))
    };
    a.iter().enumerate().filter_map(pair).collect()
}

#[derive(Debug)]
struct Sum {
    columns: Vec<Column>,
    /// Each column's sum of absolute weights. While that fits, no order of adding overflows.
    magnitudes: Vec<u128>,
    tables: Tables,
    rows: SumRows,
}

/// Rows are indexed only once something is added to them, so a lone input costs nothing.
#[derive(Debug)]
enum SumRows {
    Plain(Rows),
    Indexed(ProfileBuilder),
}

impl SumRows {
    fn get(&mut self) -> &mut Rows {
        match self {
            Self::Plain(rows) => rows,
            Self::Indexed(builder) => builder.rows_mut(),
        }
    }

    fn finish(mut self) -> Rows {
        std::mem::take(self.get())
    }

    fn indexed(self, grain: Grain) -> Result<ProfileBuilder> {
        match self {
            Self::Indexed(builder) => Ok(builder),
            Self::Plain(rows) => {
                let mut builder = ProfileBuilder::new(grain);
                rows.iter().try_for_each(|(&sample, values)| builder.add(sample, values))?;
                Ok(builder)
            }
        }
    }
}

impl Sum {
    fn new(columns: Vec<Column>, tables: Tables, rows: Rows) -> Self {
        let mut magnitudes = vec![0; columns.len()];
        for (_, values) in rows.iter() {
            for (magnitude, value) in magnitudes.iter_mut().zip(values) {
                *magnitude += u128::from(value.unsigned_abs());
            }
        }
        Self { columns, magnitudes, tables, rows: SumRows::Plain(rows) }
    }

    fn add(&mut self, mut other: Self, grain: Grain) -> Result<()> {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for (a, b) in shared(&self.columns, &other.columns) {
            let decimals = self.columns[a].decimals.max(other.columns[b].decimals);
            let both = self.magnitude(a, decimals).saturating_add(other.magnitude(b, decimals));
            i64::try_from(both).map_err(|_| Error::Overflow)?;
            let column = Column { decimals, ..self.columns[a].clone() };
            ours.push((a, column.clone()));
            theirs.push((b, column));
        }
        if ours.is_empty() {
            let [ours, theirs] =
                [&*self, &other].map(|sum| Schema::new(sum.columns.clone()).describe());
            return Err(Error::Refused(format!(
                "{theirs} cannot be added to {ours}; give inputs that measure the same thing"
            )));
        }
        self.project(&ours);
        other.project(&theirs);
        if !grain.threads {
            self.merge_processes();
            other.merge_processes();
        }

        // Copy the smaller into the larger, unless the order of the rows means something.
        let is_smaller = self.tables.stacks.count() * 2 < other.tables.stacks.count();
        if is_smaller && grain.time != TimeGrain::Exact {
            std::mem::swap(self, &mut other);
        }
        for (magnitude, more) in self.magnitudes.iter_mut().zip(&other.magnitudes) {
            *magnitude += more;
        }
        let rows = std::mem::replace(&mut self.rows, SumRows::Plain(Rows::default()));
        let mut builder = rows.indexed(grain)?;
        builder.import(other.rows.get(), &other.tables, &mut self.tables)?;
        self.rows = SumRows::Indexed(builder);
        Ok(())
    }

    /// Makes one process of those with one name. Rows that have been indexed are like that already.
    fn merge_processes(&mut self) {
        let SumRows::Plain(rows) = &mut self.rows else { return };
        let processes = &mut self.tables.processes;
        for sample in rows.samples.iter_mut().filter(|sample| !sample.process.is_none()) {
            let Process { name, pid, .. } = processes[sample.process];
            let pid = pid.filter(|_| name.is_none());
            sample.process = processes.intern(Process { name, pid, ..Process::default() });
        }
    }

    /// The magnitude of column number `index`, if it had `decimals` places.
    fn magnitude(&self, index: usize, decimals: u32) -> u128 {
        let factor = 10u128.saturating_pow(decimals - self.columns[index].decimals);
        self.magnitudes[index].saturating_mul(factor)
    }

    /// Replaces the columns with `wanted`: each is an old one's position, and what it becomes.
    fn project(&mut self, wanted: &[(usize, Column)]) {
        if wanted.iter().map(|(at, column)| (*at, column)).eq(self.columns.iter().enumerate()) {
            return;
        }
        let factor =
            |at: usize, to: &Column| 10i64.saturating_pow(to.decimals - self.columns[at].decimals);
        let sources: Vec<_> = wanted.iter().map(|(at, to)| (*at, factor(*at, to))).collect();
        let rows = self.rows.get();
        let values = rows
            .iter()
            .flat_map(|(_, values)| sources.iter().map(|&(at, factor)| values[at] * factor));
        rows.values = values.collect();
        self.magnitudes = wanted.iter().map(|(at, to)| self.magnitude(*at, to.decimals)).collect();
        self.columns = wanted.iter().map(|(_, column)| column.clone()).collect();
    }
}
