//! What the first pass counts.

use stackpipe_model::{Census, Classes, Recording, Window};

/// How many problems are described one by one.
const PROBLEMS_LISTED: usize = 5;

/// Something in a file that could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    /// Which of the recording's files.
    pub file: usize,
    /// Where.
    pub offset: u64,
    /// What is wrong.
    pub cause: &'static str,
}

/// The earliest and latest of some times.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub(crate) first: i64,
    last: i64,
}

impl Default for Extent {
    fn default() -> Self {
        Self { first: i64::MAX, last: i64::MIN }
    }
}

impl Extent {
    #[inline]
    pub(crate) fn include(&mut self, time: i64) {
        self.merge(Self { first: time, last: time });
    }

    #[inline]
    pub(crate) fn merge(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
    }

    /// None if there were no times.
    pub(crate) fn window(self) -> Option<Window> {
        (self.first <= self.last).then_some(Window { start: self.first, end: self.last })
    }
}

/// How many records of one name only served other events.
#[derive(Debug)]
struct ConsumedCount {
    name: &'static str,
    count: u64,
}

/// The counts of some blocks.
#[derive(Debug, Default)]
pub(crate) struct RecordCounts {
    pub(crate) records: u64,
    pub(crate) span: Extent,
    pub(crate) switch_span: Extent,
    pub(crate) census: Census,
    pub(crate) cpus: u32,
    consumed: Vec<ConsumedCount>,
    /// The earliest of the `problem_count` problems.
    pub(crate) first_problems: Vec<Problem>,
    pub(crate) problem_count: u64,
}

impl RecordCounts {
    /// Names are compared by address, which is quick; one name may so get several entries.
    #[inline]
    pub(crate) fn add_consumed(&mut self, name: &'static str) {
        match self.consumed.iter_mut().find(|entry| std::ptr::eq(entry.name, name)) {
            Some(entry) => entry.count += 1,
            None => self.consumed.push(ConsumedCount { name, count: 1 }),
        }
    }

    pub(crate) fn add_problem(&mut self, problem: Problem) {
        self.problem_count += 1;
        if self.first_problems.len() < PROBLEMS_LISTED {
            self.first_problems.push(problem);
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.records += other.records;
        self.span.merge(other.span);
        self.switch_span.merge(other.switch_span);
        self.cpus = self.cpus.max(other.cpus);
        for class in Classes::all() {
            self.census.add(class, other.census.count(class));
        }
        self.consumed.extend(other.consumed);
        self.problem_count += other.problem_count;
        self.first_problems.extend(other.first_problems);
        self.first_problems.sort_unstable();
        self.first_problems.truncate(PROBLEMS_LISTED);
    }

    /// What the counts tell of the recording.
    pub(crate) fn to_recording(&self) -> Recording {
        let mut consumed = std::collections::BTreeMap::<String, u64>::new();
        for entry in &self.consumed {
            *consumed.entry(entry.name.into()).or_default() += entry.count;
        }
        Recording {
            cpus: self.cpus,
            span: self.span.window().unwrap_or_default(),
            switch_span: self.switch_span.window(),
            records: self.records,
            consumed_records: consumed.into_iter().collect(),
            census: self.census.clone(),
            ..Recording::default()
        }
    }
}
