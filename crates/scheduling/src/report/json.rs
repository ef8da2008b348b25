//! The scheduling report for programs.

use std::io::Write;

use stackpipe_model::{Ledger, Result};
use stackpipe_report::table::{Table, write_json};

use crate::stats::{Activity, Machine};
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::{ScheduleReport, TaskRow, tables};

#[derive(Serialize)]
struct Document<'a> {
    #[serde(flatten)]
    head: Value,
    #[serde(flatten)]
    rows: JsonRows<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reasons: Option<Table>,
    #[serde(flatten)]
    delays: Option<Delays>,
    recordings: Vec<Value>,
}

#[derive(Serialize)]
struct Delays {
    gaps: u64,
    gaps_ns: i64,
    delays: Table,
}

/// The threads or processes under their key. Each becomes an object only when its turn comes.
struct JsonRows<'a>(&'a ScheduleReport<'a>);

impl Serialize for JsonRows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let objects: Vec<_> = self.0.rows().into_iter().map(|row| Object(self.0, row)).collect();
        serializer.collect_map([(self.0.row_noun(), objects)])
    }
}

struct Object<'a>(&'a ScheduleReport<'a>, TaskRow<'a>);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let Self(report, row @ (_, activity)) = *self;
        let mut object = json!(report.task_table(&[row]))[0].take();
        object["cpus"] = activity.cpus.numbers().into_iter().collect();
        if report.reasons {
            object["reasons"] = json!(tables::reasons_of(activity));
        }
        object.serialize(serializer)
    }
}

impl ScheduleReport<'_> {
    /// Writes everything as one JSON object.
    pub fn write_json(&self, out: &mut dyn Write, ledger: &Ledger) -> Result<()> {
        let total = self.stats.total();
        let delays = |_| Delays {
            gaps: total.gaps.count,
            gaps_ns: total.gaps.time,
            delays: self.delay_table(),
        };
        let document = Document {
            head: self.head(&total),
            rows: JsonRows(self),
            reasons: self.reasons.then(|| tables::reasons_of(&total)),
            delays: self.options.delays.map(delays),
            recordings: self.stats.machines.iter().map(machine).collect(),
        };
        write_json(out, &document, ledger)
    }

    fn head(&self, total: &Activity) -> Value {
        let machines = &self.stats.machines;
        let time = self.stats.time();
        let latency = total.latencies.summary();
        let durations = machines.iter().map(|machine| machine.duration);
        json!({
            "start_ns": machines.iter().map(|machine| machine.window.start).min(),
            "end_ns": machines.iter().map(|machine| machine.window.end).max(),
            "duration_ns": durations.fold(0, i64::saturating_add),
            "cpus": machines.iter().map(|machine| machine.cpus).max(),
            "switches": self.stats.switches(),
            "busy_ns": time.busy,
            "idle_ns": time.idle,
            "unknown_ns": time.unknown,
            "ready_p50_ns": latency.map(|it| it.p50),
            "ready_p99_ns": latency.map(|it| it.p99),
            "ready_max_ns": latency.map(|it| it.max),
            "smt": self.options.smt,
            "notes": self.notes(),
        })
    }
}

fn machine(machine: &Machine) -> Value {
    json!({
        "start_ns": machine.window.start,
        "end_ns": machine.window.end,
        "cpus": machine.cpus,
        "switches": machine.switches,
        "has_wakeups": machine.has_wakeups,
        "cpu_use": tables::usage_of(std::slice::from_ref(machine)),
    })
}
