//! How values are spelled in a row. The format has no escapes.

use std::fmt::{Display, Write};
use std::ops::Range;

use stackpipe_fields::Value;
use stackpipe_model::{ProcessId, Tables, ThreadId};
use stackpipe_text::escape;

/// What some columns hold in one row. It is kept to reuse its memory.
#[derive(Default)]
pub(super) struct Cells {
    text: String,
    columns: Vec<(&'static str, Range<usize>)>,
    /// Each process as it is spelled, by id.
    processes: Vec<String>,
}

impl Cells {
    fn add_with(&mut self, column: &'static str, write: impl FnOnce(&mut String)) {
        let start = self.text.len();
        write(&mut self.text);
        self.columns.push((column, start..self.text.len()));
    }

    pub(super) fn text(&mut self, column: &'static str, text: &str) {
        self.add_with(column, |all| all.push_str(text));
    }

    pub(super) fn number(&mut self, column: &'static str, number: impl itoa::Integer) {
        self.text(column, itoa::Buffer::new().format(number));
    }

    pub(super) fn formatted(&mut self, column: &'static str, value: impl Display) {
        // A string takes every write.
        self.add_with(column, |all| _ = write!(all, "{value}"));
    }

    pub(super) fn address(&mut self, column: &'static str, address: u64) {
        self.formatted(column, format_args!("{address:#018x}"));
    }

    /// A field of the payload; without one, the column stays 0.
    pub(super) fn field(&mut self, column: &'static str, value: Option<&Value>) {
        match value {
            Some(&Value::Unsigned(number)) => self.number(column, number),
            Some(&Value::Signed(number)) => self.number(column, number),
            Some(value) => self.text(column, &value_cell(value)),
            None => {}
        }
    }

    pub(super) fn process(&mut self, column: &'static str, tables: &Tables, process: ProcessId) {
        let mut known = std::mem::take(&mut self.processes);
        known.extend(
            (known.len()..=process.index()).map(|id| process_cell(tables, ProcessId(id as u32))),
        );
        self.text(column, &known[process.index()]);
        self.processes = known;
    }

    /// A thread's process and its id.
    pub(super) fn task(
        &mut self,
        [process, tid]: [&'static str; 2],
        tables: &Tables,
        thread: ThreadId,
    ) {
        self.process(process, tables, tables.threads[thread].process);
        self.number(tid, tid_cell(tables, thread));
    }

    /// What was first added for `column`.
    pub(super) fn get(&self, column: &str) -> &str {
        let found = self.columns.iter().find(|cell| cell.0 == column);
        found.map_or("0", |cell| &self.text[cell.1.clone()])
    }

    /// Every cell, in the order of adding.
    pub(super) fn all(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|cell| &self.text[cell.1.clone()])
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.columns.clear();
    }
}

/// Appends `text`, aligned to the right of `width` characters.
pub(super) fn push_aligned(line: &mut String, text: &str, width: usize) {
    const SPACES: &str = "                       ";
    line.extend([&SPACES[..width.saturating_sub(text.chars().count())], text]);
}

/// Text for a field that has no quotes.
pub(super) fn bare(text: &str) -> String {
    escape::csv_cell(&escape::printable(text)).replace(',', ";")
}

pub(super) fn quoted(text: &str) -> String {
    format!("\"{}\"", escape::printable(text).replace('"', "'"))
}

fn process_cell(tables: &Tables, process: ProcessId) -> String {
    let process = &tables.processes[process];
    let name = Some(bare(&tables.texts[process.name])).filter(|name| !name.is_empty());
    format!(
        "{:>16} ({:4})",
        name.unwrap_or_else(|| quoted("Unknown")),
        process.pid.map_or(-1, i64::from)
    )
}

pub(super) fn tid_cell(tables: &Tables, thread: ThreadId) -> i64 {
    tables.threads[thread].tid.map_or(-1, i64::from)
}

fn value_cell(value: &Value) -> String {
    let json = || {
        let mut json = Vec::new();
        stackpipe_formats::events::write_value(value, &mut json);
        String::from_utf8_lossy(&json).into_owned()
    };
    match value {
        Value::Text(text) if !text.starts_with("0x") && text.parse::<i64>().is_err() => {
            quoted(text)
        }
        Value::Array(_) => quoted(&json()),
        _ => json().trim_matches('"').into(),
    }
}
