//! The reports and pictures of `cswitch-stats`.

mod json;
mod lanes;
mod tables;
mod text;

use std::io::Write;

use stackpipe_model::Result;

use crate::NO_WAKEUPS;
use crate::stats::{Activity, Machine, Order, Stats, StatsOptions, Task};

pub use lanes::LANE_COLUMNS;

/// Scheduling figures, and how to show them.
pub struct ScheduleReport<'a> {
    /// The figures.
    pub stats: &'a Stats,
    /// How they were gathered.
    pub options: &'a StatsOptions,
    /// The order of the rows.
    pub order: Order,
    /// The most rows to show.
    pub top: usize,
    /// Show waits by reason.
    pub reasons: bool,
}

type TaskRow<'a> = (&'a Task, &'a Activity);

impl ScheduleReport<'_> {
    /// Writes one table: the delays, CPU use or reasons if they were asked for, else the threads.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        match self.options {
            StatsOptions { delays: Some(_), .. } => self.delay_table(),
            StatsOptions { every: Some(_), .. } => tables::usage_of(&self.stats.machines),
            _ if self.reasons => self.reason_table(&self.rows()),
            _ => self.task_table(&self.rows()),
        }
        .write_csv(out)
    }

    fn rows(&self) -> Vec<TaskRow<'_>> {
        let mut rows = self.stats.ranked(self.order);
        rows.truncate(self.top);
        rows
    }

    fn row_noun(&self) -> &'static str {
        if self.options.by_process { "processes" } else { "threads" }
    }

    /// What a reader must know so as not to be misled. Every format but CSV holds these.
    pub fn notes(&self) -> Vec<&'static str> {
        const SMT: &str = "each pair of CPUs is weighed as one core: threads that ran side by \
                           side share its time; CPU use over time still counts logical CPUs";
        const UNKNOWN: &str = "unknown time is charged to nobody: a CPU recorded no switch, or \
                               records are missing";
        let lacks_wakeups = |machine: &Machine| machine.switches > 0 && !machine.has_wakeups;
        let mut notes = Vec::new();
        if self.stats.machines.iter().any(lacks_wakeups) {
            notes.push(NO_WAKEUPS);
        }
        if self.stats.time().unknown > 0 {
            notes.push(UNKNOWN);
        }
        if self.options.smt {
            notes.push(SMT);
        }
        notes
    }
}
