//! Our own tables, with one row per stack and set of labels: CSV, JSON lines and Parquet.

mod parquet;
mod read;
mod weights;
mod write;

use stackpipe_model::Column;
use stackpipe_text::escape::is_unsafe;

use crate::labels::{CPU, PID, PROCESS, THREAD, TID};
use crate::{Format, Reader, Writer};

pub(crate) const CSV: Format = Format {
    name: "csv",
    about: "one row per stack, with labels and every column",
    extensions: &["csv"],
    reader: Some(Reader { recognises: read::recognises, read: read::read }),
    writer: Some(Writer { timeline: true, ..Writer::of_stacks(write::csv).with_labels() }),
};

pub(crate) const JSONL: Format = Format {
    name: "jsonl",
    about: "one JSON object per stack, with labels and every column",
    extensions: &["jsonl", "ndjson"],
    reader: None,
    writer: Some(Writer { timeline: true, ..Writer::of_stacks(write::jsonl).with_labels() }),
};

pub(crate) const PARQUET: Format = Format {
    name: "parquet",
    about: "the same rows with typed columns, for DuckDB, Spark and pandas",
    extensions: &["parquet"],
    reader: None,
    writer: Some(Writer {
        binary: true,
        timeline: true,
        ..Writer::of_stacks(parquet::write).with_labels()
    }),
};

/// These columns are always there, so that the files of many traces make one table.
const TASK: [&str; 5] = [PROCESS, PID, THREAD, TID, CPU];
/// Opens the name of any other label's column, to tell it from a weight.
const LABEL_PREFIX: &str = "label_";
const START: &str = "start_ns";
/// Names the default weight in a CSV whose columns alone would give another.
const DEFAULT_WEIGHT: &str = "default_weight";
const LEAF: &str = "leaf";
const STACK: &str = "stack";

const UNIT_SUFFIXES: [(&str, &str); 3] =
    [(Column::NANOSECONDS, "_ns"), (Column::BYTES, "_bytes"), (Column::COUNT, "_count")];

/// `name` for a cell of names joined by `;`. That sign, unsafe characters and a `%` that could be
/// misread are written as in a URL. A split at `;` then gives the frames, in SQL too.
fn escape(name: &str) -> String {
    let mut escaped = String::with_capacity(name.len());
    for (at, c) in name.char_indices() {
        let is_escaped = c == ';' || is_unsafe(c) || escaped_at(&name[at..]).is_some();
        match u32::from(c) {
            code @ ..=0xFF if is_escaped => escaped += &format!("%{code:02X}"),
            code if is_escaped => escaped += &format!("%u{code:04X}"),
            _ => escaped.push(c),
        }
    }
    escaped
}

fn unescape(mut name: &str) -> String {
    let mut plain = String::with_capacity(name.len());
    while let Some(first) = name.chars().next() {
        let (c, length) = escaped_at(name).unwrap_or((first, first.len_utf8()));
        plain.push(c);
        name = &name[length..];
    }
    plain
}

/// The character whose escape, `%3B` or `%u202E`, opens `text`, and the length of that escape.
fn escaped_at(text: &str) -> Option<(char, usize)> {
    let digits = if text.strip_prefix('%')?.starts_with('u') { 2..6 } else { 1..3 };
    let hex = text.get(digits.clone()).filter(|hex| !hex.starts_with('+'))?;
    let c = char::from_u32(u32::from_str_radix(hex, 16).ok()?)?;
    (matches!(c, ';' | '%') || is_unsafe(c)).then_some((c, digits.end))
}

fn snake_case(name: &str) -> String {
    name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "_")
}
