//! Who and what the rows are about, and their totals.

use std::cmp::Reverse;

use hashbrown::HashMap;
use stackpipe_model::{Ledger, Window};

use crate::measure::BUILT_IN;
use crate::{Counts, Measure};

/// What sort of thing a row is charged to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TaskKind {
    /// A selected thread.
    #[default]
    Thread,
    /// A core, where there is no trace; none stands for the whole machine.
    Core(Option<u16>),
    /// All threads that are not selected.
    System,
    /// The idle thread.
    Idle,
    /// Whatever ran where records are missing.
    Unknown,
}

/// What a row is charged to. Only a thread has more than its kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct CounterTask {
    /// Its sort.
    pub kind: TaskKind,
    /// The id of its process.
    pub pid: Option<u32>,
    /// Its id.
    pub tid: Option<u32>,
    /// When it started, which tells apart threads with one id.
    pub start: Option<i64>,
    /// The name of its process, or of its kind.
    pub process: String,
    /// Its name.
    pub name: String,
    /// The address of the lock that the row is about.
    pub lock: Option<u64>,
}

impl CounterTask {
    pub(crate) fn of_kind(kind: TaskKind) -> Self {
        let process = match kind {
            TaskKind::Thread | TaskKind::Core(_) => "",
            TaskKind::System => "system",
            TaskKind::Idle => "idle",
            TaskKind::Unknown => "unknown",
        };
        Self { kind, process: process.into(), ..Self::default() }
    }

    /// Whether it counts in the total.
    pub fn is_target(&self) -> bool {
        matches!(self.kind, TaskKind::Thread | TaskKind::Core(_))
    }
}

/// How a value is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CountSource {
    /// The trace ties it to its thread.
    #[default]
    Measured,
    /// It is a share, by time, of what a core counted.
    Apportioned,
}

impl CountSource {
    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Measured => "measured",
            Self::Apportioned => "apportioned",
        }
    }
}

/// The totals of some recordings. Rows name a task by its position here.
#[derive(Debug, Default)]
pub struct CounterSummary {
    /// The window of each recording.
    pub windows: Vec<Window>,
    /// The selected time in them: the same, unless that has holes.
    pub stretches: Vec<Window>,
    /// Where the hardware counters come from.
    pub counter_source: CountSource,
    /// What was lost or is in doubt.
    pub ledger: Ledger,
    tasks: Vec<TaskTotals>,
    positions: HashMap<CounterTask, usize>,
    other_counters: Vec<String>,
}

#[derive(Debug)]
struct TaskTotals {
    task: CounterTask,
    counts: Counts,
}

/// How evenly the work is spread over the targets that ran.
pub(crate) struct LoadBalance {
    pub(crate) threads: usize,
    /// Their mean running time over the longest: 1 if even.
    pub(crate) ratio: f64,
}

impl CounterSummary {
    /// The task at a position.
    pub fn task(&self, task: usize) -> &CounterTask {
        &self.tasks[task].task
    }

    /// The totals of the task at a position.
    pub fn counts(&self, task: usize) -> &Counts {
        &self.tasks[task].counts
    }

    /// The positions of the tasks that have counts: targets first, the busiest first.
    pub fn ranked(&self) -> Vec<usize> {
        let by =
            [Measure::RUNNING, Measure::SWITCHES, Measure::LOCK_FAILURES, Measure::LOCK_SUCCESSES];
        let mut ranked: Vec<_> =
            (0..self.tasks.len()).filter(|&task| !self.counts(task).is_empty()).collect();
        ranked.sort_by_cached_key(|&at| {
            let TaskTotals { task, counts } = &self.tasks[at];
            (task.kind, Reverse(by.map(|measure| counts.get(measure))), task)
        });
        ranked
    }

    /// The sum over the targets.
    pub fn total(&self) -> Counts {
        let mut total = Counts::default();
        self.targets().for_each(|counts| total.merge(counts));
        total
    }

    /// Whether no target has any count.
    pub fn is_empty(&self) -> bool {
        self.targets().all(Counts::is_empty)
    }

    /// The length of all stretches.
    pub fn duration(&self) -> i64 {
        self.stretches.iter().map(|stretch| stretch.duration()).fold(0, i64::saturating_add)
    }

    /// None if no target ran.
    pub(crate) fn load_balance(&self) -> Option<LoadBalance> {
        let running = self.targets().filter_map(|counts| counts.get(Measure::RUNNING));
        let times: Vec<_> = running.filter(|&time| time > 0).map(u128::from).collect();
        let longest = *times.iter().max()?;
        let mean = times.iter().sum::<u128>() as f64 / times.len() as f64;
        Some(LoadBalance { threads: times.len(), ratio: mean / longest as f64 })
    }

    /// The name of `measure` for programs.
    pub fn name(&self, measure: Measure) -> &str {
        match BUILT_IN.get(measure.0) {
            Some(names) => names.key,
            None => &self.other_counters[measure.0 - BUILT_IN.len()],
        }
    }

    /// The name of `measure` for people.
    pub fn heading(&self, measure: Measure) -> &str {
        BUILT_IN.get(measure.0).map_or_else(|| self.name(measure), |names| names.heading)
    }

    /// How the values of `measure` are known.
    pub fn source(&self, measure: Measure) -> CountSource {
        if measure.is_counter() { self.counter_source } else { CountSource::Measured }
    }

    fn targets(&self) -> impl Iterator<Item = &Counts> {
        self.tasks.iter().filter(|totals| totals.task.is_target()).map(|totals| &totals.counts)
    }

    pub(crate) fn add(&mut self, task: usize, counts: &Counts) {
        self.tasks[task].counts.merge(counts);
    }

    /// The position of `task`, which is added if it is new.
    pub(crate) fn position(&mut self, task: CounterTask) -> usize {
        *self.positions.entry(task).or_insert_with_key(|task| {
            self.tasks.push(TaskTotals { task: task.clone(), counts: Counts::default() });
            self.tasks.len() - 1
        })
    }

    /// The measure of a counter that goes by its own name.
    pub(crate) fn other_counter(&mut self, name: &str) -> Measure {
        let known = self.other_counters.iter().position(|other| other == name);
        let at = known.unwrap_or_else(|| {
            self.other_counters.push(name.into());
            self.other_counters.len() - 1
        });
        Measure(BUILT_IN.len() + at)
    }
}
