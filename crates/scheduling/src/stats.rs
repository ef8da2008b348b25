//! The figures of `cswitch-stats`. They hold names, not ids, so those of recordings add up.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use stackpipe_model::{Latencies, Needs, Window};

use crate::{Scheduler, State};

/// What to gather.
#[derive(Clone, Debug)]
pub struct StatsOptions {
    /// One row per process, not per thread.
    pub by_process: bool,
    /// Share each pair of CPUs as one core.
    pub smt: bool,
    /// List the gaps off a CPU that are longer than this.
    pub delays: Option<i64>,
    /// Idle waits are no part of any gap; see [`Span::is_idle`](crate::Span::is_idle).
    pub skips_idle_waits: bool,
    /// The length of a slice of [`Machine::usage`]; by default it has 50, or one per lane column.
    pub every: Option<i64>,
    /// The slices of a run mask.
    pub mask_slices: usize,
    /// Gather lanes of this many columns.
    pub lane_columns: Option<usize>,
}

impl Default for StatsOptions {
    fn default() -> Self {
        Self {
            by_process: false,
            smt: false,
            delays: None,
            skips_idle_waits: false,
            every: None,
            mask_slices: 32,
            lane_columns: None,
        }
    }
}

/// The figures of one or more recordings.
#[derive(Clone, Debug, Default)]
pub struct Stats {
    /// One per recording.
    pub machines: Vec<Machine>,
    /// The selected threads or processes that lived in the window.
    pub rows: BTreeMap<Task, Activity>,
    /// The long gaps of the selected threads, the longest first.
    pub delays: Vec<Delay>,
}

/// All CPUs of one recording, whatever threads were selected.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    /// The time covered.
    pub window: Window,
    /// How much of it is selected: less than all where the selected time has holes.
    pub duration: i64,
    /// Logical CPUs.
    pub cpus: u32,
    /// Switches in the window.
    pub switches: u64,
    /// Whether wake-ups were recorded.
    pub has_wakeups: bool,
    /// The time of all CPUs, or under [`StatsOptions::smt`] of all cores.
    pub time: CpuTime,
    /// The time of all CPUs, slice by slice.
    pub usage: Vec<Usage>,
}

/// The time of some CPUs, in nanoseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CpuTime {
    /// A thread ran.
    pub busy: i64,
    /// None did.
    pub idle: i64,
    /// Records are missing.
    pub unknown: i64,
}

/// One slice of a machine's time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// When.
    pub window: Window,
    /// What the CPUs did.
    pub time: CpuTime,
    /// The part of the busy time that went to the selected threads.
    pub selected: i64,
}

/// One life of a thread or process.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    /// The process's name.
    pub process: String,
    /// The process's id.
    pub pid: Option<u32>,
    /// The thread's id; none for a process.
    pub tid: Option<u32>,
    /// When it started, which tells apart the lives of one id.
    pub start: Option<i64>,
    /// The thread's name, or nothing.
    pub name: String,
    /// Where the thread began, or nothing.
    pub start_routine: String,
}

/// What some threads did. Times are in nanoseconds.
#[derive(Clone, Debug, Default)]
pub struct Activity {
    /// How many threads.
    pub threads: u64,
    /// How often they left a CPU.
    pub switches: u64,
    /// On a CPU, less `shared`.
    pub running: i64,
    /// Under [`StatsOptions::smt`], the running time that went to the other half of a core.
    pub shared: i64,
    /// Ready or on standby.
    pub ready: i64,
    /// Waiting.
    pub waiting: i64,
    /// Records are missing.
    pub unknown: i64,
    /// The lengths of the ready spans.
    pub latencies: Latencies,
    /// The waits by reason.
    pub reasons: Vec<(Option<u8>, CountAndTime)>,
    /// Every gap off a CPU, long or short, if [`StatsOptions::delays`] asked.
    pub gaps: CountAndTime,
    /// The slices of the window in which they ran.
    pub mask: Bits,
    /// The CPUs on which they ran.
    pub cpus: Bits,
    /// Their states over time, if [`StatsOptions::lane_columns`] asked. Stripes add up.
    pub lane: Vec<Stripe>,
}

/// A count and a time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CountAndTime {
    /// How many.
    pub count: u64,
    /// Nanoseconds in all.
    pub time: i64,
}

/// Neighbouring columns of a lane that look alike.
#[derive(Clone, Debug)]
pub struct Stripe {
    /// The columns.
    pub columns: Range<u32>,
    /// The part of each column spent running, ready, waiting and unknown.
    pub shares: [f32; 4],
}

/// A gap between two runs of a thread, or between a run and an edge of the window or of its life.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delay {
    /// The thread.
    pub task: Task,
    /// When.
    pub window: Window,
    /// The part in which it lacked only a CPU.
    pub ready: i64,
    /// The wait reason, or `Ready` if it never waited.
    pub reason: String,
    /// Who ended the wait, or nothing.
    pub waker: String,
}

/// A set of small numbers.
#[derive(Clone, Debug, Default)]
pub struct Bits(Vec<u64>);

/// What rows are ordered by, the largest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// Running time.
    Running,
    /// Ready time.
    Ready,
    /// Waiting time.
    Waiting,
    /// Unknown time.
    Unknown,
    /// Switches.
    Switches,
    /// The longest ready span.
    Latency,
}

impl Stats {
    /// The events that a [`StatsBuilder`](crate::StatsBuilder) reads.
    pub fn needs() -> Needs {
        Needs { start_routines: true, ..Needs::only(Scheduler::classes()) }
            .with_unselected()
            .minding_holes()
    }

    /// Adds the figures of another recording.
    pub fn merge(&mut self, other: Self) {
        self.machines.extend(other.machines);
        self.delays.extend(other.delays);
        self.delays.sort_by_key(|delay| std::cmp::Reverse(delay.window.duration()));
        for (task, activity) in other.rows {
            self.add_row(task, activity);
        }
    }

    pub(crate) fn add_row(&mut self, task: Task, activity: Activity) {
        match self.rows.get_mut(&task) {
            Some(row) => row.merge(&activity),
            None => {
                self.rows.insert(task, activity);
            }
        }
    }

    /// The rows in `order`. Ties go by name.
    pub fn ranked(&self, order: Order) -> Vec<(&Task, &Activity)> {
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_by_cached_key(|(_, row)| {
            Reverse(match order {
                Order::Running => row.running,
                Order::Ready => row.ready,
                Order::Waiting => row.waiting,
                Order::Unknown => row.unknown,
                Order::Switches => row.switches as i64,
                Order::Latency => row.latencies.summary().map_or(-1, |summary| summary.max),
            })
        });
        rows
    }

    /// All rows as one.
    pub fn total(&self) -> Activity {
        let mut total = Activity::default();
        for row in self.rows.values() {
            total.merge(row);
        }
        total
    }

    /// The time of all machines.
    pub fn time(&self) -> CpuTime {
        let mut total = CpuTime::default();
        for Machine { time, .. } in &self.machines {
            total.add(State::Running, time.busy);
            total.add(State::CpuIdle, time.idle);
            total.add(State::CpuUnknown, time.unknown);
        }
        total
    }

    /// The switches of all machines.
    pub fn switches(&self) -> u64 {
        self.machines.iter().map(|machine| machine.switches).sum()
    }
}

impl CpuTime {
    #[inline]
    pub(crate) fn add(&mut self, state: State, time: i64) {
        let sum = match state {
            State::Running => &mut self.busy,
            State::CpuIdle => &mut self.idle,
            _ => &mut self.unknown,
        };
        *sum = sum.saturating_add(time);
    }

    /// All of it.
    pub fn all(self) -> i64 {
        self.busy.saturating_add(self.idle).saturating_add(self.unknown)
    }
}

impl Activity {
    fn merge(&mut self, other: &Self) {
        self.threads += other.threads;
        self.switches += other.switches;
        self.running = self.running.saturating_add(other.running);
        self.shared = self.shared.saturating_add(other.shared);
        self.ready = self.ready.saturating_add(other.ready);
        self.waiting = self.waiting.saturating_add(other.waiting);
        self.unknown = self.unknown.saturating_add(other.unknown);
        self.latencies.merge(&other.latencies);
        for &(reason, total) in &other.reasons {
            self.reason(reason).add(total);
        }
        self.gaps.add(other.gaps);
        self.mask.merge(&other.mask);
        self.cpus.merge(&other.cpus);
        self.lane.extend_from_slice(&other.lane);
    }

    #[inline]
    pub(crate) fn reason(&mut self, reason: Option<u8>) -> &mut CountAndTime {
        let reason = reason.filter(|&reason| reason != stackpipe_model::thread_state::UNKNOWN);
        let place = self.reasons.iter().position(|&(other, _)| other == reason);
        let place = place.unwrap_or(self.reasons.len());
        if place == self.reasons.len() {
            self.reasons.push((reason, CountAndTime::default()));
        }
        let (_, total) = &mut self.reasons[place];
        total
    }
}

impl CountAndTime {
    pub(crate) fn add(&mut self, other: Self) {
        self.count += other.count;
        self.time = self.time.saturating_add(other.time);
    }
}

impl Bits {
    #[inline]
    pub(crate) fn insert(&mut self, number: usize) {
        *stackpipe_model::entry(&mut self.0, number / 64) |= 1 << (number % 64);
    }

    fn merge(&mut self, other: &Self) {
        for number in other.numbers() {
            self.insert(number);
        }
    }

    /// The numbers.
    pub fn numbers(&self) -> BTreeSet<usize> {
        let words = self.0.iter().enumerate().filter(|(_, word)| **word != 0);
        let bits_of = |(at, &word): (usize, &u64)| {
            (0..64).filter(move |bit| word >> bit & 1 == 1).map(move |bit| at * 64 + bit)
        };
        words.flat_map(bits_of).collect()
    }
}
