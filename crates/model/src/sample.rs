//! Weighted stacks, and the columns that their weights are in.

use std::hash::{Hash, Hasher};

use crate::{Error, LabelsId, Origin, ProcessId, Result, Setting, StackId, TextId, ThreadId};

/// Everything about a weighted stack but its weights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// The stack.
    pub stack: StackId,
    /// The process charged.
    pub process: ProcessId,
    /// The thread charged.
    pub thread: ThreadId,
    /// The CPU.
    pub cpu: Option<u16>,
    /// Any other labels.
    pub labels: LabelsId,
    /// When it began, if [`Schema::timed`].
    pub time: i64,
    /// The time over which its weights are evenly spread; 0 for an instant. A window or slice that
    /// cuts it gets that share of each weight.
    pub duration: i64,
}

/// Without the duration, which rows are not told apart by. The rest fills two words of the hasher.
impl Hash for Sample {
    #[inline]
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        let Self { stack, process, thread, cpu, labels, time, duration: _ } = *self;
        (stack, process, thread, labels, time, cpu.unwrap_or(0)).hash(hasher);
    }
}

/// A key and a value. Process, thread and CPU are no labels here; writers make labels of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    /// The key.
    pub key: TextId,
    /// The value.
    pub value: LabelValue,
}

/// The value of a [`Label`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LabelValue {
    /// Text.
    Text(TextId),
    /// A number and its unit, which may be none.
    Number(i64, TextId),
}

/// One kind of weight.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Column {
    /// Such as `samples` or `cpu`.
    pub name: String,
    /// [`Self::COUNT`], [`Self::NANOSECONDS`], [`Self::BYTES`], or what an input called it.
    pub unit: String,
    /// A stored value is the weight times ten to this power, so that fractions stay exact.
    pub decimals: u32,
}

impl Column {
    /// The unit of plain numbers.
    pub const COUNT: &str = "count";
    /// The unit of time.
    pub const NANOSECONDS: &str = "nanoseconds";
    /// The unit of size.
    pub const BYTES: &str = "bytes";

    /// A column of whole numbers.
    pub fn new(name: &str, unit: &str) -> Self {
        Self { name: name.into(), unit: unit.into(), decimals: 0 }
    }
}

/// What a run of samples measures.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Schema {
    /// The columns; there is at least one.
    pub columns: Vec<Column>,
    /// The index of the column that one-column formats get unless the user picks another.
    pub default_column: usize,
    /// What is measured, for titles: `CPU`, `Blocked time`. Empty if the input does not say.
    pub title: String,
    /// Samples have times. Without, only their order can mean anything.
    pub timed: bool,
    /// Time 0 in nanoseconds since the Unix epoch, if known.
    pub start_unix_ns: Option<i64>,
    /// The length of the recording, 0 if unknown.
    pub duration_ns: i64,
    /// The inputs and the selection.
    pub origin: Origin,
}

impl Schema {
    /// The title of the samples of a trace's profiling timer.
    pub const CPU: &str = "CPU";
    /// How the title of the samples of a hardware counter begins.
    pub const COUNTER: &str = "Counter";
    /// The title of .NET allocation ticks, which are samples too.
    pub const GC_ALLOC: &str = ".NET allocations";

    /// Untimed samples with `columns`, of which the first is the default.
    pub fn new(columns: Vec<Column>) -> Self {
        Self { columns, ..Self::default() }
    }

    /// The index of the column called `name`, or of the default one.
    pub fn column(&self, name: Option<&str>) -> Result<usize> {
        let Some(name) = name else { return Ok(self.default_column) };
        let found = self.columns.iter().position(|column| column.name.eq_ignore_ascii_case(name));
        found.ok_or_else(|| Error::Setting {
            setting: Setting::Value,
            cause: format!("takes {}; there is no value `{name}`", self.describe()),
        })
    }

    /// The columns in words: `samples (count), cpu (nanoseconds)`.
    pub fn describe(&self) -> String {
        let columns =
            self.columns.iter().map(|column| format!("{} ({})", column.name, column.unit));
        columns.collect::<Vec<_>>().join(", ")
    }
}

/// Samples with their weights.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    /// The samples.
    pub samples: Vec<Sample>,
    /// One weight per column for the first sample, then for the second, and so on.
    pub values: Vec<i64>,
}

impl Rows {
    /// Adds a sample with one weight per column.
    #[inline]
    pub fn push(&mut self, sample: Sample, values: &[i64]) {
        self.samples.push(sample);
        self.values.extend_from_slice(values);
    }

    /// Moves all rows of `other` to the end of these.
    pub fn append(&mut self, other: &mut Self) {
        if self.is_empty() && self.samples.capacity() < other.samples.len() {
            std::mem::swap(self, other);
        }
        self.samples.append(&mut other.samples);
        self.values.append(&mut other.values);
    }

    /// The number of columns, once there is a row.
    #[inline]
    pub fn width(&self) -> usize {
        self.values.len().checked_div(self.samples.len()).unwrap_or(1).max(1)
    }

    /// The weights of row number `row`.
    #[inline]
    pub fn values(&self, row: usize) -> &[i64] {
        let width = self.width();
        &self.values[row * width..][..width]
    }

    /// Each sample and its weights.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&Sample, &[i64])> {
        self.samples.iter().zip(self.values.chunks_exact(self.width()))
    }

    /// The sum of a column.
    pub fn total(&self, column: usize) -> Result<i64> {
        self.iter()
            .try_fold(0i64, |sum, (_, values)| sum.checked_add(values[column]))
            .ok_or(Error::Overflow)
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.samples.is_empty()
    }

    /// Removes all rows.
    pub fn clear(&mut self) {
        self.samples.clear();
        self.values.clear();
    }
}
