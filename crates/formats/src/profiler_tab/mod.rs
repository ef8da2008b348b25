//! The tab-separated call tree of a call-timing profiler: one row per path, callers first.

mod parse;
mod read;
mod write;

use crate::{Format, Reader, Writer};

pub(crate) const FORMAT: Format = Format {
    name: "profiler-tab",
    about: "a tab-separated call tree with times and calls, as PerfView opens it",
    extensions: &["offtree"],
    reader: Some(Reader { recognises: read::recognises, read: read::read }),
    writer: Some(Writer::of_stacks(write::write)),
};

const CALLS: &str = "calls";

const HEADER: [&str; 17] = [
    "Order",
    "# of Calls",
    "% Incl Time",
    "% Excl Time",
    "Depth",
    "Function",
    "Module",
    "Incl Time",
    "Excl Time",
    "% Sw. Out",
    "Incl Switched Out",
    "Type",
    "Comments",
    "Min",
    "Avg",
    "Max",
    "Excl Switched Out",
];
