//! How values are written in a row. The format has no escapes.

use std::fmt::{Display, Write};
use std::ops::Range;

use stackpipe_fields::Value;
use stackpipe_model::{ProcessId, Tables, ThreadId};
use stackpipe_text::escape;

use crate::header::PROCESS;

/// The two columns that name a thread.
#[derive(Clone, Copy)]
pub(super) struct ThreadColumns {
    pub(super) process: &'static str,
    pub(super) tid: &'static str,
}

/// Those of the thread that a row is about.
pub(super) const OWN_THREAD: ThreadColumns = ThreadColumns { process: PROCESS, tid: "ThreadID" };

struct Cell {
    column: &'static str,
    /// Where it lies in the text of all cells.
    range: Range<usize>,
}

/// What some columns hold in one row. It is kept to reuse its memory.
#[derive(Default)]
pub(super) struct Cells {
    text: String,
    cells: Vec<Cell>,
    /// The cell of each process, by id.
    processes: Vec<String>,
}

impl Cells {
    fn add_with(&mut self, column: &'static str, write: impl FnOnce(&mut String)) {
        let start = self.text.len();
        write(&mut self.text);
        self.cells.push(Cell { column, range: start..self.text.len() });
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
        for id in self.processes.len()..=process.index() {
            self.processes.push(process_cell(tables, ProcessId(id as u32)));
        }
        let start = self.text.len();
        self.text += &self.processes[process.index()];
        self.cells.push(Cell { column, range: start..self.text.len() });
    }

    /// A thread's process and its id.
    pub(super) fn thread(&mut self, columns: ThreadColumns, tables: &Tables, thread: ThreadId) {
        self.process(columns.process, tables, tables.threads[thread].process);
        self.number(columns.tid, tid_cell(tables, thread));
    }

    /// What was first added for `column`.
    pub(super) fn get(&self, column: &str) -> &str {
        let found = self.cells.iter().find(|cell| cell.column == column);
        found.map_or("0", |cell| &self.text[cell.range.clone()])
    }

    /// Every cell, in the order of adding.
    pub(super) fn all(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(|cell| &self.text[cell.range.clone()])
    }

    pub(super) fn clear(&mut self) {
        self.text.clear();
        self.cells.clear();
    }
}

/// Appends the row for something that happened at `time`.
pub(super) fn push_row<'a>(
    text: &mut String,
    name: &str,
    time: i64,
    cells: impl Iterator<Item = &'a str>,
) {
    push_line(text, name, itoa::Buffer::new().format(time.div_euclid(1000)), cells);
}

pub(super) fn push_line(
    text: &mut String,
    name: &str,
    time: &str,
    cells: impl IntoIterator<Item = impl AsRef<str>>,
) {
    push_start(text, name, time);
    for cell in cells {
        text.extend([", ", cell.as_ref()]);
    }
    text.push('\n');
}

pub(super) fn push_start(text: &mut String, name: &str, time: &str) {
    push_aligned(text, name, 23);
    text.push_str(", ");
    push_aligned(text, time, 10);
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
    let name = match &tables.texts[process.name] {
        "" => quoted("Unknown"),
        name => bare(name),
    };
    format!("{name:>16} ({:4})", process.pid.map_or(-1, i64::from))
}

pub(super) fn tid_cell(tables: &Tables, thread: ThreadId) -> i64 {
    tables.threads[thread].tid.map_or(-1, i64::from)
}

fn value_cell(value: &Value) -> String {
    let json = || {
        let mut json = Vec::new();
        stackpipe_text::json::append_field(value, &mut json);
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
