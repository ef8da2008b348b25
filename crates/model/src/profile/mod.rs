//! A profile: samples in memory, with equal ones added up.

mod sharded;
mod slicer;

use std::hash::BuildHasher;
use std::hint::black_box;

use foldhash::fast::RandomState;
use hashbrown::HashTable;

use crate::intern::Slot;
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

    /// `sample` without what is merged away.
    #[inline]
    fn coarsened(self, sample: Sample) -> Sample {
        let (time, duration) = match self.time {
            TimeGrain::Merged if self.longest => (0, sample.duration.max(0)),
            TimeGrain::Merged => (0, 0),
            TimeGrain::Slices(every) => (TimeGrid::round_down(sample.time, every), 0),
            TimeGrain::Exact => (sample.time, sample.duration),
        };
        Sample {
            thread: if self.threads { sample.thread } else { ThreadId::NONE },
            cpu: sample.cpu.filter(|_| self.cpus),
            labels: if self.labels { sample.labels } else { LabelsId::NONE },
            time,
            duration,
            ..sample
        }
    }
}

/// Adds samples up into [`Rows`].
#[derive(Clone, Debug)]
pub struct ProfileBuilder {
    grain: Grain,
    rows: Rows,
    /// By stack, the number of its first row plus one. Most stacks have one row, which then needs
    /// no hash.
    first_rows: Vec<u32>,
    listing: Listing,
    lookup: HashTable<Slot>,
    hasher: RandomState,
}

/// Which stacks have a place in [`ProfileBuilder::first_rows`].
#[derive(Clone, Copy, Debug)]
struct Listing {
    /// Those with lower ids than this. In a large tree with few rows, most places would be empty.
    end: usize,
    /// The low bits that all ids have in common.
    shared_bits: u32,
}

impl ProfileBuilder {
    /// A builder with no rows.
    pub fn new(grain: Grain) -> Self {
        Self::with_listing(grain, Listing { end: usize::MAX, shared_bits: 0 })
    }

    fn with_listing(grain: Grain, listing: Listing) -> Self {
        Self {
            first_rows: Vec::new(),
            listing,
            grain,
            rows: Rows::default(),
            lookup: HashTable::new(),
            hasher: RandomState::default(),
        }
    }

    /// Adds a sample with one weight per column. All of it goes to the slice in which it begins;
    /// [`Samples::into_profile`] cuts samples that last.
    #[inline]
    pub fn add(&mut self, sample: Sample, values: &[i64]) -> Result<()> {
        let sample = self.grain.coarsened(sample);
        let new = self.rows.samples.len() as u32;
        let row = if self.grain.time == TimeGrain::Exact { new } else { self.row_of(&sample, new) };
        if row == new {
            self.rows.push(sample, values);
            return Ok(());
        }
        let sums = &mut self.rows.values[row as usize * values.len()..];
        for (sum, &value) in sums.iter_mut().zip(values) {
            *sum = sum.checked_add(value).ok_or(Error::Overflow)?;
        }
        if self.grain.longest {
            let longest = &mut self.rows.samples[row as usize].duration;
            *longest = sample.duration.max(*longest);
        }
        Ok(())
    }

    /// The number of the row that equals `sample` but for its duration; if there is none, that will be `new`.
    #[inline]
    fn row_of(&mut self, sample: &Sample, new: u32) -> u32 {
        let Self { rows, first_rows, listing, lookup, hasher, .. } = self;
        let is_equal =
            |row| Sample { duration: sample.duration, ..rows.samples[row as usize] } == *sample;
        if sample.stack.index() < listing.end {
            let place = sample.stack.index() >> listing.shared_bits;
            if first_rows.len() <= place {
                first_rows.resize(place + place / 8 + 64, 0);
            }
            match first_rows[place].checked_sub(1) {
                None => {
                    first_rows[place] = new + 1;
                    return new;
                }
                Some(first) if is_equal(first) => return first,
                Some(_) => {}
            }
        }
        Slot::new(hasher.hash_one(sample), new).find_or_add(lookup, is_equal)
    }

    /// Brings the row of `sample` into the CPU's cache. Several such calls in a row wait for memory
    /// only once.
    #[inline]
    fn fetch(&self, sample: Sample, width: usize) {
        let row = if sample.stack.index() < self.listing.end {
            let first = self.first_rows.get(sample.stack.index() >> self.listing.shared_bits);
            first.and_then(|first| first.checked_sub(1))
        } else {
            Slot::new(self.hasher.hash_one(self.grain.coarsened(sample)), 0).likely_id(&self.lookup)
        };
        if let Some(row) = row {
            let Rows { samples, values } = &self.rows;
            black_box((samples[row as usize].stack, values.get(row as usize * width).copied()));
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
    /// Makes the weight in `column` the duration of each sample, as [`Grain::longest`] has it.
    fn set_longest(&mut self, column: usize, is_timed: bool) {
        let weights = self.values.iter().skip(column).step_by(self.width());
        for (sample, &weight) in self.samples.iter_mut().zip(weights) {
            sample.duration = if is_timed { weight } else { Profile::UNKNOWN_LONGEST };
        }
    }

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
        } else {
            let longest_of = self.schema.time_column().filter(|_| grain.longest);
            let mut batch = Rows::default();
            sharded::add_up(grain, |round| {
                if !self.read(&mut batch)? {
                    return Ok(false);
                }
                if let Some(column) = longest_of {
                    batch.set_longest(column, self.schema.timed);
                }
                round.append(&mut batch);
                Ok(true)
            })?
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
