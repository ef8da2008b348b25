//! Adds the rows of profiles, in the columns that all of them have.

use stackpipe_model::{
    Column, Error, Grain, Process, ProfileBuilder, Result, Rows, Schema, Tables, TimeGrain,
};

/// The positions in `a` and in `b` of each column that both have, by name and unit.
pub(super) fn shared(a: &[Column], b: &[Column]) -> Vec<(usize, usize)> {
    let mut unpaired: Vec<_> = b.iter().enumerate().collect();
    let pair = |(index, column): (usize, &Column)| {
        let is_same = |other: &Column| other.name == column.name && other.unit == column.unit;
        let at = unpaired.iter().position(|(_, other)| is_same(other))?;
        Some((index, unpaired.remove(at).0))
    };
    a.iter().enumerate().filter_map(pair).collect()
}

#[derive(Debug)]
pub(super) struct Sum {
    pub(super) columns: Vec<Column>,
    /// Each column's sum of absolute weights. While that fits, no order of adding overflows.
    magnitudes: Vec<u128>,
    pub(super) tables: Tables,
    pub(super) rows: SumRows,
}

/// Rows are indexed only once something is added to them, so a lone input costs nothing.
#[derive(Debug)]
pub(super) enum SumRows {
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

    pub(super) fn finish(mut self) -> Rows {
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
    pub(super) fn new(columns: Vec<Column>, tables: Tables, rows: Rows) -> Self {
        let mut magnitudes = vec![0; columns.len()];
        for (_, values) in rows.iter() {
            for (magnitude, value) in magnitudes.iter_mut().zip(values) {
                *magnitude += u128::from(value.unsigned_abs());
            }
        }
        Self { columns, magnitudes, tables, rows: SumRows::Plain(rows) }
    }

    pub(super) fn add(&mut self, mut other: Self, grain: Grain) -> Result<()> {
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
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
    pub(super) fn project(&mut self, wanted: &[(usize, Column)]) {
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
