//! Bytes to text, text to numbered lines, and the account of lines that could not be read.

pub(crate) mod cells;
mod damage;
mod lines;
mod parallel;
pub(crate) mod table;

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Read;

pub(crate) use damage::why_no_text;
pub use damage::{HOLE, has_hole, is_damaged_packing};
use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
pub(crate) use lines::{Block, Blocks, Line, LineState, each_line};
use memchr::{memchr, memchr_iter};
use stackpipe_model::{Ledger, units};

/// `input` as UTF-8. A byte-order mark wins over `encoding`; with neither, bytes pass untouched.
pub fn decode<R: Read>(input: R, encoding: Option<&'static Encoding>) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new()
        .encoding(encoding.filter(|&encoding| encoding != encoding_rs::UTF_8))
        .bom_override(true)
        .utf8_passthru(encoding.is_none())
        .strip_bom(true)
        .build(input)
}

/// `bytes` with each one that is no UTF-8 spelled `\xE9`, so that names which differ in it stay
/// apart.
#[inline]
pub fn spelled(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|byte| format!("\\x{byte:02X}")));
    }
    text.into()
}

/// Like [`str::trim`], and quicker on ASCII and on indentation.
#[inline]
pub(crate) fn trim(mut text: &str) -> &str {
    while let Some(rest) = text.strip_prefix("        ") {
        text = rest;
    }
    let text = text.trim_ascii();
    match text.as_bytes() {
        [0x80..=0xFF, ..] | [.., 0x80..=0xFF] => text.trim(),
        _ => text,
    }
}

/// Whether `line` opens or closes a block of Markdown, from which the text was copied.
#[inline]
pub(crate) fn is_fence(line: &str) -> bool {
    line.starts_with("```")
}

/// The lines of the start of an input, as [`Blocks`] would cut them.
pub(crate) fn lines_of(head: &str) -> impl Iterator<Item = &str> {
    let line_end = if memchr(b'\n', head.as_bytes()).is_some() { b'\n' } else { b'\r' };
    let ends = memchr_iter(line_end, head.as_bytes()).chain([head.len()]);
    ends.scan(0, |start, end| Some(&head[std::mem::replace(start, end + 1)..end]))
}

/// The lines of one input that had something wrong. Its size does not grow with the input.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    unread: BTreeMap<&'static str, LineNumbers>,
    undecodable: LineNumbers,
}

impl Faults {
    /// Notes that line number `line` was left out, and why.
    pub fn unread(&mut self, line: u64, cause: &'static str) {
        self.unread.entry(cause).or_default().add(line);
    }

    /// `bytes` of line number `line` as text. A byte that is no UTF-8 is noted and spelled `\xE9`.
    pub fn text<'a>(&mut self, line: u64, bytes: &'a [u8]) -> Cow<'a, str> {
        let text = spelled(bytes);
        if matches!(text, Cow::Owned(_)) {
            self.undecodable(line);
        }
        text
    }

    /// Notes that line number `line` has a name that is no UTF-8.
    pub fn undecodable(&mut self, line: u64) {
        self.undecodable.add(line);
    }

    /// These faults without the lines that were only not UTF-8.
    pub(crate) fn only_unread(self) -> Self {
        Self { unread: self.unread, ..Self::default() }
    }

    /// Adds the faults of another part of the same input.
    pub(crate) fn merge(&mut self, other: Self) {
        for (cause, lines) in other.unread {
            self.unread.entry(cause).or_default().merge(lines);
        }
        self.undecodable.merge(other.undecodable);
    }

    /// Writes one entry per cause into `ledger`.
    pub fn report(self, ledger: &mut Ledger) {
        for (cause, lines) in self.unread {
            ledger.unread(format!("{lines} left out: {cause}"));
        }
        if self.undecodable.count > 0 {
            ledger.warn(format!(
                "{}: bytes that are not UTF-8 are shown as \\xNN; name the code page, as in \
                 --encoding windows-1252",
                self.undecodable
            ));
        }
    }
}

/// A count of lines, and the first few of their numbers.
#[derive(Clone, Debug, Default)]
struct LineNumbers {
    count: u64,
    first: Vec<u64>,
}

impl LineNumbers {
    const LISTED: usize = 5;

    fn add(&mut self, line: u64) {
        self.count += 1;
        if self.first.len() < Self::LISTED {
            self.first.push(line);
        }
    }

    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.first.extend(other.first);
        self.first.sort_unstable();
        self.first.truncate(Self::LISTED);
    }
}

impl std::fmt::Display for LineNumbers {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let list = self.first.iter().map(u64::to_string).collect::<Vec<_>>().join(", ");
        let more = if self.count > self.first.len() as u64 { ", ..." } else { "" };
        match self.count {
            1 => write!(f, "line {list}"),
            count => write!(f, "{} lines (line {list}{more})", units::count(count)),
        }
    }
}
