//! Every format that can be written.

use std::fmt;

use stackpipe_formats::{FORMATS, Writer};

/// The name of an output format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format(pub &'static str);

#[expect(missing_docs, reason = "each row of `outputs` says what it is")]
impl Format {
    pub const CSV: Self = Self("csv");
    pub const FOLDED: Self = Self("folded");
    pub const JSON: Self = Self("json");
    pub const JSONL: Self = Self("jsonl");
    pub const PPROF: Self = Self("pprof");
    pub const SPEEDSCOPE: Self = Self("speedscope");
    pub const STREAM: Self = Self("stream");
    pub const SVG: Self = Self("svg");
    pub const TEXT: Self = Self("text");
    pub const TRACE_JSON: Self = Self("trace-json");
    pub const XPERF_CSV: Self = Self("xperf-csv");
}

/// One format that can be written.
#[derive(Clone, Copy, Debug)]
pub struct Output {
    /// Its name.
    pub format: Format,
    /// One line for `--help`.
    pub about: &'static str,
    /// How the names of its files end, without the first dot.
    pub extensions: &'static [&'static str],
    /// It must not go to a terminal.
    pub binary: bool,
    /// How to write a profile in it, if it can hold one.
    pub profile: Option<Writer>,
}

const fn text(format: Format, extensions: &'static [&'static str], about: &'static str) -> Output {
    Output { format, about, extensions, binary: false, profile: None }
}

/// The outputs that are no profile formats.
const OTHERS: &[Output] = &[
    Output {
        binary: true,
        ..text(Format::STREAM, &["stk"], "our own format; valid as input again")
    },
    text(Format::TEXT, &["txt"], "a report for people"),
    text(Format::JSON, &["json"], "a report for programs"),
    text(
        Format::XPERF_CSV,
        &["xperf.csv", "etl.csv"],
        "the text of `xperf -a dumper`, with symbols",
    ),
    text(Format::TRACE_JSON, &["trace.json", "json"], "a timeline for Perfetto"),
];

/// Every output: the profile formats, and then the others.
pub fn outputs() -> impl Iterator<Item = Output> {
    let profiles = FORMATS.iter().filter_map(|format| {
        Some(Output {
            binary: format.writer?.binary,
            profile: format.writer,
            ..text(Format(format.name), format.extensions, format.about)
        })
    });
    profiles.chain(OTHERS.iter().copied())
}

impl Format {
    /// Its row of [`outputs`].
    pub fn output(self) -> Option<Output> {
        outputs().find(|output| output.format == self)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.0)
    }
}
