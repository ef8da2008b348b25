//! Totals, and a series for each thread and figure.

use std::io::Write;

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use stackpipe_model::{Ledger, Result};
use stackpipe_report::table::write_json;

use super::figure::{Basis, Figure};
use super::{CounterReport, address};
use crate::{Analysis, CountSeries, CountSource, Measure, TaskKind};

#[derive(Serialize)]
struct CounterDocument<'a> {
    #[serde(flatten)]
    head: Value,
    threads: TaskList<'a>,
    cores: TaskList<'a>,
    others: TaskList<'a>,
}

/// The series of one task are built only when its turn comes.
struct TaskList<'a> {
    report: &'a CounterReport<'a>,
    series: &'a CountSeries,
    figures: &'a [Figure],
    is_listed: fn(TaskKind) -> bool,
}

impl Serialize for TaskList<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let Self { report, series, figures, is_listed } = *self;
        let tasks = report.summary.ranked().into_iter();
        let listed = tasks.filter(|&task| is_listed(report.summary.task(task).kind));
        serializer.collect_seq(listed.map(|task| report.task(task, series, figures)))
    }
}

impl CounterReport<'_> {
    /// One document.
    pub fn write_json(
        &self,
        out: &mut dyn Write,
        series: &CountSeries,
        ledger: &Ledger,
    ) -> Result<()> {
        let figures = self.figures();
        let window = self.summary.windows.first();
        let sources = figures.iter().map(|&it| (self.key(it), self.source(it).name().into()));
        let costs = figures.iter().filter_map(|figure| match figure {
            Figure::Lost(loss) => Some((loss.name.into(), self.costs.cycles(loss).into())),
            _ => None,
        });
        let mut head = json!({
            "analysis": self.analysis.name(),
            "start_ns": window.map(|window| window.start),
            "end_ns": window.map(|window| window.end),
            "duration_ns": self.summary.duration(),
            "every_ns": series.step_length(),
            "slices": series.windows().count(),
            "slice_starts_ns": series.windows().map(|window| window.start).collect::<Value>(),
            "sources": sources.collect::<Map<_, _>>(),
            "cost_cycles": costs.collect::<Map<_, _>>(),
            "totals": self.totals(&figures, self.sum(&self.summary.total())),
        });
        if self.analysis == Analysis::States {
            head["load_balance"] = self.summary.load_balance().map(|balance| balance.ratio).into();
        }
        let tasks = |is_listed| TaskList { report: self, series, figures: &figures, is_listed };
        let document = CounterDocument {
            head,
            threads: tasks(|kind| kind == TaskKind::Thread),
            cores: tasks(|kind| matches!(kind, TaskKind::Core(_))),
            others: tasks(|kind| !matches!(kind, TaskKind::Thread | TaskKind::Core(_))),
        };
        write_json(out, &document, ledger)
    }

    fn source(&self, figure: Figure) -> CountSource {
        self.summary.source(match figure {
            Figure::Count(measure) => measure,
            Figure::CoreShare => Measure::RUNNING,
            Figure::Ipc | Figure::Lost(_) => Measure::CYCLES,
        })
    }

    fn totals(&self, figures: &[Figure], basis: Basis) -> Map<String, Value> {
        let values = figures.iter().map(|&figure| (self.key(figure), self.value(figure, basis)));
        values.filter(|(_, value)| !value.is_null()).collect()
    }

    fn task(&self, at: usize, series: &CountSeries, figures: &[Figure]) -> Value {
        let task = self.summary.task(at);
        let steps = self.steps(series, at);
        let mut object = match task.kind {
            TaskKind::Thread => {
                json!({
                    "process": task.process,
                    "pid": task.pid,
                    "tid": task.tid,
                    "name": task.name,
                })
            }
            TaskKind::Core(cpu) => json!({"cpu": cpu}),
            _ => json!({"process": task.process}),
        };
        if self.analysis == Analysis::Locks {
            object["lock"] = task.lock.map(address).into();
        }
        let known = figures.iter().filter(|&&it| self.number(it, self.whole(at)).is_some());
        let runs = known.map(|&figure| {
            (self.key(figure), steps.iter().map(|&step| self.value(figure, step)).collect())
        });
        object["totals"] = self.totals(figures, self.whole(at)).into();
        object["series"] = Value::Object(runs.collect());
        object
    }
}
