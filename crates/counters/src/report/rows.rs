//! Rows for programs: one for each value as it comes, or one for each slice.

use std::collections::HashMap;
use std::io::Write;

use crate::{Kind, Measure, Row, Series, Summary};
use serde_json::json;
use stackpipe_model::Result;
use stackpipe_text::escape;

use super::{Report, address, core_name};

const CSV_HEADER: &str = "start_ns,end_ns,cpu,process,pid,tid,type,value,source\n";

/// Writes a line for each value of a [`Row`].
pub struct RowWriter<'a> {
    out: escape::Json<&'a mut dyn Write>,
    is_json: bool,
    /// For each task and measure, the text between the CPU and the value, and after the value.
    phrases: Vec<Vec<(Measure, [String; 2])>>,
    start: Vec<u8>,
    lines: Vec<u8>,
}

impl<'a> RowWriter<'a> {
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
            phrases: Vec::new(),
            start: Vec::new(),
            lines: Vec::new(),
        }
    }

    /// Writes the lines of `row`.
    pub fn write(&mut self, summary: &Summary, row: &Row) -> Result<()> {
        let mut digits = itoa::Buffer::new();
        let (keys, null) = match self.is_json {
            true => (["{\"start_ns\":", ",\"end_ns\":", ",\"cpu\":"], "null"),
            false => (["", ",", ","], ""),
        };
        self.start.clear();
        let numbers = [Some(row.window.start), Some(row.window.end), row.cpu.map(i64::from)];
        for (key, number) in keys.iter().zip(numbers) {
            self.start.extend_from_slice(key.as_bytes());
            self.start.extend_from_slice(number.map_or(null, |it| digits.format(it)).as_bytes());
        }
        self.phrases.resize_with(self.phrases.len().max(row.task + 1), Vec::new);
        let phrases = &mut self.phrases[row.task];
        self.lines.clear();
        for (measure, value) in row.counts.iter() {
            let at = phrases.iter().position(|it| it.0 == measure).unwrap_or(phrases.len());
            if at == phrases.len() {
                phrases.push((measure, phrase(summary, row.task, measure, self.is_json)));
            }
            let [middle, end] = &phrases[at].1;
            self.lines.extend_from_slice(&self.start);
            for text in [middle, digits.format(value), end] {
                self.lines.extend_from_slice(text.as_bytes());
            }
        }
        Ok(self.out.write_all(&self.lines)?)
    }
}

fn phrase(summary: &Summary, at: usize, measure: Measure, is_json: bool) -> [String; 2] {
    let (task, source) = (summary.task(at), summary.source(measure).name());
    let name = type_name(summary, at, measure);
    if is_json {
        let process = Some(&task.process).filter(|name| !name.is_empty());
        let fields = json!({"process": process, "pid": task.pid, "tid": task.tid, "type": name});
        let fields = fields.to_string();
        let middle = format!(",{},\"value\":", &fields[1..fields.len() - 1]);
        return [middle, format!(",\"source\":\"{source}\"}}\n")];
    }
    let [pid, tid] = [task.pid, task.tid].map(|id| id.map(|id| id.to_string()).unwrap_or_default());
    let cells = csv_line([task.process.clone(), pid, tid, name]);
    [format!(",{},", cells.trim_end_matches('\n')), format!(",{source}\n")]
}

/// The measure's name, with the address of the task's lock.
fn type_name(summary: &Summary, task: usize, measure: Measure) -> String {
    let lock = summary.task(task).lock.map(|lock| format!(":{}", address(lock)));
    format!("{}{}", summary.name(measure), lock.unwrap_or_default())
}

fn csv_line(cells: impl IntoIterator<Item = String>) -> String {
    let cells: Vec<_> = cells.into_iter().map(|cell| escape::csv(&cell)).collect();
    cells.join(",") + "\n"
}

impl Report<'_> {
    /// A row for each slice and a column for each task and measure, as CSV or as JSON lines.
    pub fn write_wide(&self, out: &mut dyn Write, series: &Series, is_json: bool) -> Result<()> {
        let (columns, names) = self.wide_columns();
        let names: Vec<_> = ["start_ns".into(), "end_ns".into()].into_iter().chain(names).collect();
        let keys: Vec<_> = names.iter().map(|name| format!("{}:", json!(name))).collect();
        if !is_json {
            out.write_all(csv_line(names).as_bytes())?;
        }
        let (mut line, mut digits) = (String::new(), itoa::Buffer::new());
        for (step, window) in series.windows().enumerate() {
            let counts = columns.iter().map(|&(task, measure)| {
                let basis = super::Basis { counts: series.counts(task, step), ..self.whole(task) };
                basis.count(measure).map(i128::from)
            });
            let values = [window.start, window.end].map(|time| Some(time.into()));
            line.clear();
            for (key, value) in keys.iter().zip(values.into_iter().chain(counts)) {
                let (key, null) = if is_json { (key.as_str(), "null") } else { ("", "") };
                line.extend([key, value.map_or(null, |value| digits.format(value)), ","]);
            }
            line.pop();
            if is_json {
                writeln!(escape::Json(&mut *out), "{{{line}}}")
            } else {
                writeln!(out, "{line}")
            }?;
        }
        Ok(())
    }

    /// Each column's task and measure, and its name, such as `cycles@44`.
    fn wide_columns(&self) -> (Vec<(usize, Measure)>, Vec<String>) {
        let mut tasks = self.summary.ranked();
        tasks.sort_by_key(|&task| self.summary.task(task));
        let (mut columns, mut names, mut uses) = (Vec::new(), Vec::new(), HashMap::new());
        for at in tasks {
            let task = self.summary.task(at);
            let who = match (task.kind, task.tid) {
                (Kind::Core(cpu), _) => core_name(cpu),
                (_, Some(tid)) => tid.to_string(),
                _ => task.process.clone(),
            };
            // Windows gives the id of a thread that has ended to another.
            let life = uses.entry((who.clone(), task.lock)).and_modify(|it| *it += 1).or_insert(1);
            let who = if *life == 1 { who } else { format!("{who}#{life}") };
            for (measure, _) in self.summary.counts(at).iter() {
                columns.push((at, measure));
                names.push(format!("{}@{who}", type_name(self.summary, at, measure)));
            }
        }
        (columns, names)
    }
}
