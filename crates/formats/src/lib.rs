//! Readers and writers of text and profile formats.
//!
//! Each format is a module and a row of [`FORMATS`]. Readers make a [`Profile`]. Writers take one
//! that has been presented, so that every frame's `function` is its whole name.

mod call_nodes;
mod collapsers;
mod collect;
pub mod counters;
mod cpuprofile;
pub mod events;
pub mod firefox;
mod folded;
mod foreign;
mod json;
mod kc;
mod labels;
mod limits;
mod memo;
mod namesakes;
mod order;
mod output;
mod parallel;
mod parquet_table;
mod path;
mod perf_script;
mod perfview;
mod period;
mod pprof;
mod prefixes;
mod profiler_tab;
mod rows;
mod speedscope;
mod svg;
mod wpa;
mod wt;

use std::borrow::Cow;
use std::cell::OnceCell;
use std::io::{Read, Write};

pub use folded::write_diff as write_folded_diff;
pub use pprof::write_diff as write_pprof_diff;
use stackpipe_model::{Grain, Locations, Profile, Result};
pub use stackpipe_text::Encoding;
use stackpipe_text::{has_hole, lines_of, trim};
pub use svg::write_diff as write_svg_diff;

/// Every profile format. Detection asks them in this order, the least distinctive last.
pub const FORMATS: &[Format] = &[
    pprof::FORMAT,
    cpuprofile::FORMAT,
    perfview::FORMAT,
    speedscope::FORMAT,
    collapsers::XCTRACE,
    collapsers::SAMPLE,
    collapsers::VTUNE,
    collapsers::VSPROF,
    perf_script::FORMAT,
    profiler_tab::FORMAT,
    rows::CSV,
    rows::JSONL,
    wpa::FORMAT,
    wt::FORMAT,
    kc::FORMAT,
    collapsers::DTRACE,
    folded::FORMAT,
    svg::FORMAT,
    firefox::FORMAT,
    rows::PARQUET,
];

/// One file format.
#[derive(Debug)]
pub struct Format {
    /// What the user calls it.
    pub name: &'static str,
    /// One line of help.
    pub about: &'static str,
    /// How its files' names end, without the first dot.
    pub extensions: &'static [&'static str],
    /// How to read it, if it can be read.
    pub reader: Option<Reader>,
    /// How to write it, if it can be written.
    pub writer: Option<Writer>,
}

/// How to recognise and read a format.
#[derive(Clone, Copy, Debug)]
pub struct Reader {
    recognises: fn(&Head) -> bool,
    /// Reads a whole input, which is not compressed.
    pub read: fn(&mut (dyn Read + Send), &ReadOptions) -> Result<Profile>,
}

/// What the user and the consumer ask of a reader.
#[derive(Clone, Debug)]
pub struct ReadOptions {
    /// The encoding of text that has no byte-order mark; UTF-8 if none.
    pub encoding: Option<&'static Encoding>,
    /// The unit of the weights of `folded`, `profiler-tab` and `perfview`, which name none.
    pub unit: Option<String>,
    /// What keeps rows apart.
    pub grain: Grain,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self { encoding: None, unit: None, grain: Grain::LABELLED }
    }
}

/// How to write a format, and how the profile must be presented for it.
#[derive(Clone, Copy, Debug)]
pub struct Writer {
    /// The output is no text.
    pub binary: bool,
    /// What the format tells apart.
    pub grain: Grain,
    /// What frames should keep besides their names.
    pub locations: Locations,
    /// The format has no labels, so the process should become a root unless the user says
    /// otherwise.
    pub roots_by_default: bool,
    /// It can show samples in order of time, given a profile at [`Grain::EXACT`].
    pub timeline: bool,
    /// Writes the profile and notes in its ledger what was lost, or refuses before the first byte.
    pub write: fn(&mut Profile, &WriteOptions, &mut dyn Write) -> Result<()>,
}

/// What the user asks of a writer.
#[derive(Clone, Debug, Default)]
pub struct WriteOptions {
    /// The column for a format that holds one, and the default column of the others.
    pub column: usize,
    /// The user picked `column`, and so needs no word about the others.
    pub column_chosen: bool,
    /// Keep the samples in order of time.
    pub timeline: bool,
    /// How many roots were asked for. A sample that lacks a label has fewer.
    pub root_frames: usize,
    /// A title in place of the profile's own.
    pub title: Option<String>,
}

/// The start of an input.
struct Head<'a> {
    bytes: &'a [u8],
    encoding: Option<&'static Encoding>,
    text: OnceCell<Cow<'a, str>>,
}

/// The format called `name`.
pub fn by_name(name: &str) -> Option<&'static Format> {
    FORMATS.iter().find(|format| format.name.eq_ignore_ascii_case(name))
}

/// The readable format of an input that starts with `head`. The error names a format that is known
/// and not read, or says why the input is no text.
pub fn detect(head: &[u8], options: &ReadOptions) -> Result<Option<&'static Format>> {
    let head = Head { bytes: head, encoding: options.encoding, text: OnceCell::new() };
    if !pprof::FORMAT.recognises(&head) {
        foreign::refuse(&head)?;
        stackpipe_text::check_is_text(head.text().as_bytes())?;
    }
    Ok(FORMATS.iter().find(|format| format.recognises(&head)))
}

impl Format {
    fn recognises(&self, head: &Head) -> bool {
        self.reader.is_some_and(|reader| (reader.recognises)(head))
    }
}

/// Whether `head`, once unpacked, starts a file of a kind that is written here but not read, and
/// that need not be text.
pub fn is_only_written(head: &[u8]) -> bool {
    head.starts_with(parquet_table::MAGIC) || head.starts_with(firefox::SIGNATURE)
}

impl Head<'_> {
    fn text(&self) -> &str {
        self.text.get_or_init(|| self.encoding.unwrap_or(encoding_rs::UTF_8).decode(self.bytes).0)
    }

    /// Folded text can open with a bracket too, as in `[unknown]` and `{main}`.
    fn is_json(&self) -> bool {
        let mut signs = self.text().chars().filter(|c| !c.is_whitespace());
        matches!(
            [signs.next(), signs.next()],
            [Some('{'), Some('"')] | [Some('['), Some('{' | '"')]
        )
    }

    /// Whether it is JSON that has all of `keys`, at any depth.
    fn has_keys(&self, keys: &[&str]) -> bool {
        let has_key = |key| {
            let quoted = format!("\"{key}\"");
            self.text().split(&quoted).skip(1).any(|after| after.trim_start().starts_with(':'))
        };
        self.is_json() && keys.iter().all(has_key)
    }

    /// Whether it is XML or HTML that has `tag` near its start.
    fn has_markup(&self, tag: &str) -> bool {
        // Folded text can open with `<module>`, but its lines end in weights.
        let first = self.lines().next().unwrap_or_default();
        let opens = ["<?xml", "<!DOCTYPE", "<!doctype", "<svg ", "<html ", "<StackWindow>"];
        let is_markup = opens.iter().any(|open| first.starts_with(open))
            || first.starts_with('<') && first.ends_with('>');
        is_markup && self.lines().take(20).any(|line| line.contains(tag))
    }

    /// The lines that are neither blank nor damaged, trimmed.
    fn lines(&self) -> impl Iterator<Item = &str> {
        lines_of(self.text())
            .map(trim)
            .filter(|line| !line.is_empty() && !has_hole(line.as_bytes()))
    }
}
