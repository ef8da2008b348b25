//! Rows for programs, one for each slice.

use std::io::Write;

use hashbrown::HashMap;
use serde_json::json;
use stackpipe_model::Result;
use stackpipe_text::escape;

use super::figure::Basis;
use super::rows::type_name;
use super::{CounterReport, core_name};
use crate::{CountSeries, Measure, TaskKind};

struct WideColumn {
    task: usize,
    measure: Measure,
    /// Such as `cycles@44`.
    name: String,
}

impl CounterReport<'_> {
    /// A row for each slice and a column for each task and measure, as CSV or as JSON lines.
    pub fn write_wide(
        &self,
        out: &mut dyn Write,
        series: &CountSeries,
        is_json: bool,
    ) -> Result<()> {
        let columns = self.wide_columns();
        let mut names = vec!["start_ns", "end_ns"];
        names.extend(columns.iter().map(|column| column.name.as_str()));
        if !is_json {
            let cells: Vec<_> = names.iter().map(|name| escape::csv(name)).collect();
            writeln!(out, "{}", cells.join(","))?;
        }
        let key = |name| if is_json { format!("{}:", json!(name)) } else { String::new() };
        let keys: Vec<_> = names.iter().map(key).collect();
        let null = if is_json { "null" } else { "" };
        let mut line = String::new();
        let mut digits = itoa::Buffer::new();
        for (step, window) in series.windows().enumerate() {
            let times = [window.start, window.end].map(|time| Some(i128::from(time)));
            let counts = columns.iter().map(|&WideColumn { task, measure, .. }| {
                let basis = Basis { counts: series.counts(task, step), ..self.whole(task) };
                basis.count(measure).map(i128::from)
            });
            line.clear();
            for (key, value) in keys.iter().zip(times.into_iter().chain(counts)) {
                line.extend([key.as_str(), value.map_or(null, |value| digits.format(value)), ","]);
            }
            line.pop();
            if is_json {
                writeln!(escape::Json(&mut *out), "{{{line}}}")?;
            } else {
                writeln!(out, "{line}")?;
            }
        }
        Ok(())
    }

    fn wide_columns(&self) -> Vec<WideColumn> {
        let mut tasks = self.summary.ranked();
        tasks.sort_by_key(|&task| self.summary.task(task));
        let mut columns = Vec::new();
        let mut lives = HashMap::new();
        for at in tasks {
            let task = self.summary.task(at);
            let who = match (task.kind, task.tid) {
                (TaskKind::Core(cpu), _) => core_name(cpu),
                (_, Some(tid)) => tid.to_string(),
                _ => task.process.clone(),
            };
            // Windows gives the id of a thread that has ended to another.
            let life = lives.entry((who.clone(), task.lock)).or_insert(0);
            *life += 1;
            let who = if *life == 1 { who } else { format!("{who}#{life}") };
            for (measure, _) in self.summary.counts(at).iter() {
                let name = format!("{}@{who}", type_name(self.summary, at, measure));
                columns.push(WideColumn { task: at, measure, name });
            }
        }
        columns
    }
}
