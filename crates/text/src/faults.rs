//! The account of the lines that could not be read.

use std::borrow::Cow;
use std::collections::BTreeMap;

use stackpipe_model::{Ledger, NoteKind, units};

use crate::encoding::{code_page_advice, escape_invalid};

/// Why a line, or a number in it, could not be read.
pub type Cause = &'static str;

/// The lines of one input that had something wrong. Its size does not grow with the input.
#[derive(Clone, Debug, Default)]
pub struct Faults {
    unread: BTreeMap<Cause, LineNumbers>,
    undecodable: LineNumbers,
}

impl Faults {
    /// Notes that line number `line` was left out, and why.
    pub fn unread(&mut self, line: u64, cause: Cause) {
        self.unread.entry(cause).or_default().add(line);
    }

    /// `bytes` of line number `line` as text. A byte that is no UTF-8 is noted and shown as `\xE9`.
    pub fn text<'a>(&mut self, line: u64, bytes: &'a [u8]) -> Cow<'a, str> {
        let text = escape_invalid(bytes);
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
    pub fn only_unread(self) -> Self {
        Self { unread: self.unread, ..Self::default() }
    }

    /// Adds the faults of another part of the same input.
    pub fn merge(&mut self, other: Self) {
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
            let text = format!("{}: bytes that are not UTF-8 are shown as \\xNN", self.undecodable);
            ledger.warn(NoteKind::Assumed.note(text).advise(code_page_advice()));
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
