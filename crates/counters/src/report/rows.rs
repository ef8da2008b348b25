//! Rows for programs, one for each value as it comes.

use std::io::Write;

use serde_json::json;
use stackpipe_model::{Result, entry};
use stackpipe_text::escape;

use super::address;
use crate::{CounterSummary, FrameRow, Measure};

const CSV_HEADER: &str = "start_ns,end_ns,cpu,process,pid,tid,type,value,source\n";

/// Writes a line for each value of a [`FrameRow`].
pub struct FrameWriter<'a> {
    out: escape::Json<&'a mut dyn Write>,
    is_json: bool,
    /// By task.
    templates: Vec<Vec<LineTemplate>>,
    /// The times and the CPU, with which each line of a row starts.
    start: Vec<u8>,
    lines: Vec<u8>,
}

/// The text that all lines of one task and measure share.
struct LineTemplate {
    measure: Measure,
    before_value: String,
    after_value: String,
}

impl<'a> FrameWriter<'a> {
    /// Begins CSV.
    pub fn csv(out: &'a mut dyn Write) -> Result<Self> {
        out.write_all(CSV_HEADER.as_bytes())?;
        Ok(Self { is_json: false, ..Self::jsonl(out) })
    }

    /// Begins JSON lines.
    pub fn jsonl(out: &'a mut dyn Write) -> Self {
        Self {
            out: escape::Json(out),
            is_json: true,
            templates: Vec::new(),
            start: Vec::new(),
            lines: Vec::new(),
        }
    }

    /// Writes the lines of `row`.
    pub fn write(&mut self, summary: &CounterSummary, row: &FrameRow) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        let keys = if self.is_json {
            ["{\"start_ns\":", ",\"end_ns\":", ",\"cpu\":"]
        } else {
            ["", ",", ","]
        };
        let null = if self.is_json { "null" } else { "" };
        self.start.clear();
        let numbers = [Some(row.window.start), Some(row.window.end), row.cpu.map(i64::from)];
        for (key, number) in keys.iter().zip(numbers) {
            self.start.extend_from_slice(key.as_bytes());
            self.start.extend_from_slice(number.map_or(null, |it| digits.format(it)).as_bytes());
        }
        let templates = entry(&mut self.templates, row.task);
        self.lines.clear();
        for (measure, value) in row.counts.iter() {
            let known = templates.iter().position(|template| template.measure == measure);
            let template = match known {
                Some(at) => &templates[at],
                None => templates.push_mut(line_template(summary, row.task, measure, self.is_json)),
            };
            self.lines.extend_from_slice(&self.start);
            for text in [&template.before_value, digits.format(value), &template.after_value] {
                self.lines.extend_from_slice(text.as_bytes());
            }
        }
        Ok(self.out.write_all(&self.lines)?)
    }
}

fn line_template(
    summary: &CounterSummary,
    at: usize,
    measure: Measure,
    is_json: bool,
) -> LineTemplate {
    let task = summary.task(at);
    let source = summary.source(measure).name();
    let name = type_name(summary, at, measure);
    if is_json {
        let process = Some(&task.process).filter(|name| !name.is_empty());
        let fields = json!({"process": process, "pid": task.pid, "tid": task.tid, "type": name});
        let fields = fields.to_string();
        let without_braces = &fields[1..fields.len() - 1];
        return LineTemplate {
            measure,
            before_value: format!(",{without_braces},\"value\":"),
            after_value: format!(",\"source\":\"{source}\"}}\n"),
        };
    }
    let [pid, tid] = [task.pid, task.tid].map(|id| id.map(|id| id.to_string()).unwrap_or_default());
    let cells = [&task.process, &pid, &tid, &name].map(|cell| escape::csv(cell)).join(",");
    LineTemplate {
        measure,
        before_value: format!(",{cells},"),
        after_value: format!(",{source}\n"),
    }
}

/// The measure's name, with the address of the task's lock.
pub(super) fn type_name(summary: &CounterSummary, task: usize, measure: Measure) -> String {
    let lock = summary.task(task).lock.map(|lock| format!(":{}", address(lock)));
    format!("{}{}", summary.name(measure), lock.unwrap_or_default())
}
