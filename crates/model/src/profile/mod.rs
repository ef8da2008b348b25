//! A profile: samples in memory, with equal ones added up.

mod slicer;

use std::hash::BuildHasher;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::{
    Column, Error, Importer, LabelsId, Ledger, Result, Rows, Sample, Samples, Schema, Setting,
    Tables, ThreadId, TimeGrid, Window,
};
use slicer::Slicer;

/// Samples in memory. The ids and the order of the rows depend on how the profile was made, so a
/// writer takes its order from [`Profile::sorted_rows`] or a [`CallTree`](crate::CallTree).
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// What the samples measure.
    pub schema: Schema,
    /// What the ids stand for.
    pub tables: Tables,
    /// The samples.
    pub rows: Rows,
    /// What was lost on the way.
    pub ledger: Ledger,
}

impl Profile {
    /// The longest of samples that had been added up before they were read.
    pub const UNKNOWN_LONGEST: i64 = i64::MAX;
}

impl Schema {
    /// The index of the first column of whole nanoseconds.
    pub fn time_column(&self) -> Option<usize> {
        self.columns.iter().position(|it| it.unit == Column::NANOSECONDS && it.decimals == 0)
    }
}

/// What tells the rows of a profile apart, besides stack and process. The rest is merged away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Grain {
    /// The thread.
    pub threads: bool,
    /// The CPU.
    pub cpus: bool,
    /// Other labels.
    pub labels: bool,
    /// Time.
    pub time: TimeGrain,
    /// Where time is merged away, a row's `duration` is the longest of its samples: the greatest
    /// weight in [`Schema::time_column`], or [`Profile::UNKNOWN_LONGEST`].
    pub longest: bool,
}

/// How much of time a profile keeps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeGrain {
    /// None.
    Merged,
    /// Slices of this many nanoseconds, counted from time 0. A row has its slice's start as time.
    Slices(i64),
    /// All: each sample stays a row, in the order of arrival.
    Exact,
}

impl Grain {
    /// Stack and process only.
    pub const COARSE: Self = Self {
        threads: false,
        cpus: false,
        labels: false,
        time: TimeGrain::Merged,
        longest: false,
    };
    /// Everything but time.
    pub const LABELLED: Self = Self { threads: true, cpus: true, labels: true, ..Self::COARSE };
    /// Everything.
    pub const EXACT: Self = Self { time: TimeGrain::Exact, ..Self::LABELLED };
}

/// Adds samples up into [`Rows`].
#[derive(Clone, Debug)]
pub struct ProfileBuilder {
    grain: Grain,
    rows: Rows,
    /// By stack, the number of its first row plus one. Most stacks have one row, which needs no
    /// hash.
    first_rows: Vec<u32>,
    lookup: HashTable<u32>,
    hasher: RandomState,
}

impl ProfileBuilder {
    /// A builder with no rows.
    pub fn new(grain: Grain) -> Self {
        Self {
            grain,
            rows: Rows::default(),
            first_rows: Vec::new(),
            lookup: HashTable::new(),
            hasher: RandomState::default(),
        }
    }

    /// Adds a sample with one weight per column. All of it goes to the slice in which it begins;
    /// [`Samples::into_profile`] cuts samples that last.
    #[inline]
    pub fn add(&mut self, mut sample: Sample, values: &[i64]) -> Result<()> {
        let Grain { threads, cpus, labels, time, longest } = self.grain;
        sample.thread = if threads { sample.thread } else { ThreadId::NONE };
        sample.cpu = sample.cpu.filter(|_| cpus);
        sample.labels = if labels { sample.labels } else { LabelsId::NONE };
        match time {
            TimeGrain::Merged => {
                let row = self.merge(Sample { time: 0, duration: 0, ..sample }, values)?;
                if longest {
                    let row = &mut self.rows.samples[row];
                    row.duration = row.duration.max(sample.duration);
                }
            }
            TimeGrain::Slices(every) => {
                let time = TimeGrid::round_down(sample.time, every);
                self.merge(Sample { time, duration: 0, ..sample }, values)?;
            }
            TimeGrain::Exact => self.rows.push(sample, values),
        }
        Ok(())
    }

    /// Adds `sample`, which has no duration, to its row, and gives the number of that.
    #[inline]
    fn merge(&mut self, sample: Sample, values: &[i64]) -> Result<usize> {
        let new = self.rows.samples.len() as u32;
        let (row, rows) = (self.row_of(&sample, new), &mut self.rows);
        if row == new {
            rows.push(sample, values);
            return Ok(row as usize);
        }
        for (sum, &value) in rows.values[row as usize * values.len()..].iter_mut().zip(values) {
            *sum = sum.checked_add(value).ok_or(Error::Overflow)?;
        }
        Ok(row as usize)
    }

    /// The number of the row that equals `sample`; if there is none, that will be `new`.
    #[inline]
    fn row_of(&mut self, sample: &Sample, new: u32) -> u32 {
        let Self { rows, first_rows, lookup, hasher, .. } = self;
        let key = |row: u32| Sample { duration: 0, ..rows.samples[row as usize] };
        let stack = sample.stack.index();
        if first_rows.len() <= stack {
            first_rows.resize(stack + stack / 8 + 64, 0);
        }
        match first_rows[stack].checked_sub(1) {
            None => {
                first_rows[stack] = new + 1;
                new
            }
            Some(first) if key(first) == *sample => first,
            Some(_) => {
                let is_equal = |&row: &u32| key(row) == *sample;
                let rehash = |&row: &u32| hasher.hash_one(key(row));
                *lookup.entry(hasher.hash_one(sample), is_equal, rehash).or_insert(new).get()
            }
        }
    }

    /// Adds all rows of `other`, copying what they refer to from `from` into `into`.
    pub fn import(&mut self, other: &Rows, from: &Tables, into: &mut Tables) -> Result<()> {
        let mut importer = Importer::default();
        let stacks = importer.stacks_of(from, into, &other.samples);
        for ((sample, values), stack) in other.iter().zip(stacks) {
            self.add(Sample { stack, ..importer.origin(from, into, sample) }, values)?;
        }
        importer.symbols(from, into);
        Ok(())
    }

    /// The rows so far. A caller may change their weights, but not the samples.
    pub fn rows_mut(&mut self) -> &mut Rows {
        &mut self.rows
    }

    /// The rows.
    pub fn finish(self) -> Rows {
        self.rows
    }
}

impl Rows {
    /// Gives column number `index` at least `decimals` places, scaling its weights.
    pub fn widen(&mut self, columns: &mut [Column], index: usize, decimals: u32) -> Result<()> {
        if decimals > columns[index].decimals {
            let factor =
                10i64.checked_pow(decimals - columns[index].decimals).ok_or(Error::Overflow)?;
            for value in self.values.iter_mut().skip(index).step_by(columns.len()) {
                *value = value.checked_mul(factor).ok_or(Error::Overflow)?;
            }
            columns[index].decimals = decimals;
        }
        Ok(())
    }
}

impl Sample {
    /// The time that it covers.
    #[inline]
    pub fn window(&self) -> Window {
        Window { start: self.time, end: self.time.saturating_add(self.duration) }
    }

    /// The part of `weight` that falls in `window`. The parts in adjoining windows add up exactly.
    #[inline]
    pub fn share(&self, weight: i64, window: Window) -> i64 {
        if self.duration <= 0 {
            return if window.contains(self.time) { weight } else { 0 };
        }
        let up_to = |time: i64| {
            let elapsed = time.saturating_sub(self.time).clamp(0, self.duration);
            (i128::from(weight) * i128::from(elapsed) / i128::from(self.duration)) as i64
        };
        up_to(window.end.max(window.start)) - up_to(window.start)
    }
}

impl Samples<'_> {
    /// Reads all samples and adds them up at `grain`.
    pub fn into_profile(mut self, grain: Grain) -> Result<Profile> {
        if matches!(grain.time, TimeGrain::Slices(_)) && !self.schema.timed {
            return Err(Error::Setting {
                setting: Setting::Every,
                cause: "cannot slice this input: it has no times".into(),
            });
        }
        let rows = if let TimeGrain::Slices(every) = grain.time {
            let mut slicer = Slicer::new(grain, every);
            self.for_each(|sample, values| slicer.add(sample, values))?;
            slicer.finish()?
        } else if let Some(column) = self.schema.time_column().filter(|_| grain.longest) {
            let is_timed = self.schema.timed;
            let mut builder = ProfileBuilder::new(grain);
            self.for_each(|sample, values| {
                let duration = if is_timed { values[column] } else { Profile::UNKNOWN_LONGEST };
                builder.add(Sample { duration, ..sample }, values)
            })?;
            builder.finish()
        } else {
            let mut builder = ProfileBuilder::new(grain);
            self.for_each(|sample, values| builder.add(sample, values))?;
            builder.finish()
        };
        let schema =
            Schema { timed: self.schema.timed && grain.time != TimeGrain::Merged, ..self.schema };
        Ok(Profile { schema, tables: self.tables, rows, ledger: self.ledger })
    }

    fn for_each(&mut self, mut add: impl FnMut(Sample, &[i64]) -> Result<()>) -> Result<()> {
        let mut rows = Rows::default();
        while self.read(&mut rows)? {
            for (&sample, values) in rows.iter() {
                add(sample, values)?;
            }
        }
        Ok(())
    }
}
