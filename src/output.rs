//! Every format that can be written.

use std::fmt;
use std::io::Write;

use stackpipe_formats::{FORMATS, Writer};
use stackpipe_timeline::{TimelineSink, firefox, trace_json};

/// The name of an output format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format(pub &'static str);

#[expect(missing_docs, reason = "each row of `outputs` says what it is")]
impl Format {
    pub const CSV: Self = Self("csv");
    pub const FIREFOX: Self = Self("firefox");
    pub const FOLDED: Self = Self("folded");
    pub const HTML: Self = Self("html");
    pub const JSON: Self = Self("json");
    pub const JSONL: Self = Self("jsonl");
    pub const MARKDOWN: Self = Self("markdown");
    pub const PARQUET: Self = Self("parquet");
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
    /// How to write a timeline in it, if it can hold one.
    pub timeline: Option<NewSink>,
}

/// Makes the sink that writes a timeline in one format.
pub type NewSink = fn(&mut dyn Write) -> Box<dyn TimelineSink + '_>;

const fn text(format: Format, extensions: &'static [&'static str], about: &'static str) -> Output {
    Output { format, about, extensions, binary: false, profile: None, timeline: None }
}

/// The outputs that are no profile formats.
const OTHERS: &[Output] = &[
    Output {
        binary: true,
        ..text(Format::STREAM, &["stk"], "our own format; valid as input again")
    },
    text(Format::TEXT, &["txt"], "a report for people"),
    text(Format::MARKDOWN, &["md"], "a report to post or to hand on"),
    text(Format::HTML, &["html", "htm"], "one page to explore in a browser, and to attach"),
    text(Format::JSON, &["json"], "a report for programs"),
    text(
        Format::XPERF_CSV,
        &["xperf.csv", "etl.csv"],
        "the text of `xperf -a dumper`, with symbols",
    ),
    Output {
        timeline: Some(trace_json),
        ..text(Format::TRACE_JSON, &["trace.json", "json"], "a timeline for Perfetto")
    },
];

/// Every output: the profile formats, and then the others.
pub fn outputs() -> impl Iterator<Item = Output> {
    let profiles = FORMATS.iter().filter_map(|format| {
        Some(Output {
            binary: format.writer?.binary,
            profile: format.writer,
            timeline: (format.name == Format::FIREFOX.0).then_some(firefox as NewSink),
            ..text(Format(format.name), format.extensions, format.about)
        })
    });
    profiles.chain(OTHERS.iter().copied())
}

/// The formats that can hold a timeline.
pub(crate) fn timeline_formats() -> impl Iterator<Item = Format> {
    outputs().filter(|output| output.timeline.is_some()).map(|output| output.format)
}

impl Format {
    /// Whether it is a report for people, as text or as Markdown.
    pub fn is_document(self) -> bool {
        matches!(self, Self::TEXT | Self::MARKDOWN)
    }

    /// How to write a timeline in it, if it can hold one.
    pub fn timeline(self) -> Option<NewSink> {
        self.output()?.timeline
    }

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
