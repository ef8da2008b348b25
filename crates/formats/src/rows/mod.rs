//! Our own tables, with one row per stack and set of labels: CSV and JSON lines.

mod read;
mod write;

use std::borrow::Cow;

use stackpipe_model::Column;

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

/// These columns are always there, so that the files of many traces make one table.
const TASK: [&str; 5] = [PROCESS, PID, THREAD, TID, CPU];
/// Opens the name of any other label's column, to tell it from a weight.
const LABEL_PREFIX: &str = "label_";
const START: &str = "start_ns";
const LEAF: &str = "leaf";
const STACK: &str = "stack";

const UNIT_SUFFIXES: [(&str, &str); 3] =
    [(Column::NANOSECONDS, "_ns"), (Column::BYTES, "_bytes"), (Column::COUNT, "_count")];

/// `name` for a cell of names joined by `;`: that sign is `%3B`, and a `%` that could be misread
/// is `%25`. A split at `;` then gives the frames, in SQL too.
fn escape(name: &str) -> Cow<'_, str> {
    if !name.contains([';', '%']) {
        return name.into();
    }
    name.replace("%25", "%2525").replace("%3B", "%253B").replace(';', "%3B").into()
}

fn unescape(name: &str) -> Cow<'_, str> {
    if name.contains('%') {
        name.replace("%3B", ";").replace("%25", "%").into()
    } else {
        name.into()
    }
}
