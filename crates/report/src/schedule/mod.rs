//! The reports and pictures of `cswitch-stats`.

mod lanes;
mod tables;
mod text;

use std::io::{self, Write};

use serde_json::{Value, json};
use stackpipe_analysis::schedule::NO_WAKEUPS;
use stackpipe_analysis::schedule::stats::{Activity, Machine, Options, Order, Stats, Task};
use stackpipe_model::Result;

pub use lanes::LANE_COLUMNS;

use crate::table::{Table, write_json};

/// Scheduling figures, and how to show them.
pub struct Report<'a> {
    /// The figures.
    pub stats: &'a Stats,
    /// How they were gathered.
    pub options: &'a Options,
    /// The order of the rows.
    pub order: Order,
    /// The most rows to show.
    pub top: usize,
    /// Show waits by reason.
    pub reasons: bool,
}

type Row<'a> = (&'a Task, &'a Activity);

impl Report<'_> {
    /// Writes one table: the delays, CPU use or reasons if they were asked for, else the threads.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        match self.options {
            Options { delays: Some(_), .. } => self.delay_table(),
            Options { every: Some(_), .. } => tables::usage_of(&self.stats.machines),
            _ if self.reasons => self.reason_table(&self.rows()),
            _ => self.task_table(&self.rows()),
        }
        .write_csv(out)
    }

    /// Writes everything as one JSON object.
    pub fn write_json(&self, out: &mut dyn Write) -> Result<()> {
        let (Stats { machines, .. }, total) = (self.stats, self.stats.total());
        let (time, latency) = (self.stats.time(), total.latencies.summary());
        let durations = machines.iter().map(|machine| machine.window.duration());
        let mut document = json!({
            "start_ns": machines.iter().map(|machine| machine.window.start).min(),
            "end_ns": machines.iter().map(|machine| machine.window.end).max(),
            "duration_ns": durations.fold(0, i64::saturating_add),
            "cpus": machines.iter().map(|machine| machine.cpus).max(),
            "switches": self.stats.switches(),
            "busy_ns": time.busy,
            "idle_ns": time.idle,
            "unknown_ns": time.unknown,
            "ready_p50_ns": latency.map(|[p50, ..]| p50),
            "ready_p99_ns": latency.map(|[_, p99, _]| p99),
            "ready_max_ns": latency.map(|[.., max]| max),
            "smt": self.options.smt,
            "notes": self.notes(),
        });
        document[self.row_noun()] = self.json_rows()?;
        if self.reasons {
            document["reasons"] = value(&tables::reasons_of(&total))?;
        }
        if self.options.delays.is_some() {
            document["gaps"] = total.gaps.count.into();
            document["gaps_ns"] = total.gaps.time.into();
            document["delays"] = value(&self.delay_table())?;
        }
        document["recordings"] = machines.iter().map(json_machine).collect::<Result<_>>()?;
        write_json(out, &document)
    }

    fn json_rows(&self) -> Result<Value> {
        let rows = self.rows();
        let mut objects = value(&self.task_table(&rows))?;
        for (index, (_, activity)) in rows.iter().enumerate() {
            objects[index]["cpus"] = activity.cpus.numbers().into_iter().collect();
            if self.reasons {
                objects[index]["reasons"] = value(&tables::reasons_of(activity))?;
            }
        }
        Ok(objects)
    }

    fn rows(&self) -> Vec<Row<'_>> {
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
        let notes = [
            (self.stats.machines.iter().any(lacks_wakeups), NO_WAKEUPS),
            (self.stats.time().unknown > 0, UNKNOWN),
            (self.options.smt, SMT),
        ];
        notes.into_iter().filter_map(|(applies, note)| applies.then_some(note)).collect()
    }
}

fn json_machine(machine: &Machine) -> Result<Value> {
    Ok(json!({
        "start_ns": machine.window.start,
        "end_ns": machine.window.end,
        "cpus": machine.cpus,
        "switches": machine.switches,
        "has_wakeups": machine.has_wakeups,
        "cpu_use": value(&tables::usage_of(std::slice::from_ref(machine)))?,
    }))
}

fn value(table: &Table) -> Result<Value> {
    Ok(serde_json::to_value(table).map_err(io::Error::from)?)
}
