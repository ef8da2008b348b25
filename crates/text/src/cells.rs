//! Splits one line of a table. No cell goes past its line, so a stray quote spoils only one row.

use memchr::{memchr, memchr_iter};

use crate::faults::Cause;
use crate::lines::trim;

/// No row is nearly as wide. The rest of a line that is stays in one piece, which bounds the
/// memory.
const MOST_CELLS: usize = 1 << 20;

/// Why a last row is left out that shows itself to be incomplete.
pub const CUT_ROW: &str = "the file is cut in the middle of this row";

/// What stands between cells.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delimiter {
    /// This byte; a cell may be in quotes.
    Byte(u8),
    /// As WPA copies rows. Nothing is quoted, so spare delimiters can be part of the column of free
    /// text.
    CommaSpace {
        /// The number of columns.
        width: usize,
        /// The column of free text.
        free_text: Option<usize>,
    },
}

/// The cells of the last line. It is kept to reuse its memory.
#[derive(Default)]
pub struct Splitter {
    spans: Vec<Span>,
    /// The cells that had doubled quotes.
    unescaped: String,
    has_open_quote: bool,
    /// How many cells of a line are of use, if not all.
    pub(crate) needed: Option<usize>,
}

#[derive(Clone, Copy)]
enum Span {
    Line(usize, usize),
    Unescaped(usize, usize),
}

/// One row.
#[derive(Clone, Copy)]
pub struct Cells<'a> {
    line: &'a str,
    split: &'a Splitter,
    /// It is the input's last line and has no line end, so it may be cut.
    pub is_unended: bool,
}

impl Splitter {
    /// The cells of `line`.
    #[inline]
    pub fn split<'a>(&'a mut self, line: &'a str, delimiter: Delimiter) -> Cells<'a> {
        self.spans.clear();
        self.unescaped.clear();
        self.has_open_quote = false;
        match delimiter {
            Delimiter::Byte(byte) => self.split_at_byte(line, byte),
            _ if line.starts_with('"') || line.contains(", \"") => self.split_at_byte(line, b','),
            Delimiter::CommaSpace { width, free_text } => self.split_copied(line, width, free_text),
        }
        Cells { line, split: self, is_unended: false }
    }

    fn split_at_byte(&mut self, line: &str, delimiter: u8) {
        let bytes = line.as_bytes();
        let mut start = 0;
        while start <= bytes.len() && Some(self.spans.len()) != self.needed {
            if self.spans.len() == MOST_CELLS {
                self.spans.push(Span::Line(start, bytes.len()));
                return;
            }
            let rest = &bytes[start..];
            // Spaces after a tab are indentation, and no quote opens after them.
            let spaces =
                rest.iter().take_while(|&&byte| delimiter != b'\t' && byte == b' ').count();
            let is_quoted = rest.get(spaces) == Some(&b'"');
            if is_quoted && let Some(end) = self.quoted(line, start + spaces, delimiter) {
                start = end + 1;
                continue;
            }
            // Most cells are too short for a vector search to pay.
            let near = rest.iter().take(8).position(|&byte| byte == delimiter);
            let end = start + near.or_else(|| memchr(delimiter, rest)).unwrap_or(rest.len());
            self.spans.push(Span::Line(start, end));
            start = end + 1;
        }
    }

    /// Takes the cell whose opening quote is at `start` and returns its end, if quotes enclose it.
    fn quoted(&mut self, line: &str, start: usize, delimiter: u8) -> Option<usize> {
        let bytes = line.as_bytes();
        let mut next = start + 1;
        let mut has_doubled = false;
        let close = loop {
            let Some(quote) = memchr(b'"', &bytes[next..]).map(|at| next + at) else {
                self.has_open_quote = true;
                return None;
            };
            if bytes.get(quote + 1) != Some(&b'"') {
                break quote;
            }
            has_doubled = true;
            next = quote + 2;
        };
        let end = close + 1 + bytes[close + 1..].iter().take_while(|&&byte| byte == b' ').count();
        if bytes.get(end).is_some_and(|&byte| byte != delimiter) {
            return None;
        }
        if has_doubled {
            let from = self.unescaped.len();
            self.unescaped += &line[start + 1..close].replace("\"\"", "\"");
            self.spans.push(Span::Unescaped(from, self.unescaped.len()));
        } else {
            self.spans.push(Span::Line(start + 1, close));
        }
        Some(end)
    }

    fn split_copied(&mut self, line: &str, width: usize, free_text: Option<usize>) {
        let mut start = 0;
        for comma in memchr_iter(b',', line.as_bytes()).take(MOST_CELLS) {
            // An editor may have taken the space from before an empty last cell.
            let next = line[comma + 1..].chars().next();
            if matches!(next, None | Some(' ' | '\u{A0}')) {
                self.spans.push(Span::Line(start, comma));
                start = comma + 1 + next.map_or(0, char::len_utf8);
            }
        }
        self.spans.push(Span::Line(start, line.len()));
        let spare = self.spans.len().saturating_sub(width);
        if let Some(at) = free_text.filter(|_| spare > 0)
            && let (Span::Line(start, _), Span::Line(_, end)) =
                (self.spans[at], self.spans[at + spare])
            && is_one_name(&line[start..end])
        {
            self.spans.splice(at..=at + spare, [Span::Line(start, end)]);
        }
    }
}

/// A function's name has commas only between brackets. Any other comes from another column.
fn is_one_name(text: &str) -> bool {
    let depth_after = |depth: usize, byte| match byte {
        b'<' | b'(' | b'[' => Some(depth + 1),
        b'>' | b')' | b']' => Some(depth.saturating_sub(1)),
        b',' if depth == 0 => None,
        _ => Some(depth),
    };
    text.bytes().try_fold(0, depth_after).is_some()
}

impl<'a> Cells<'a> {
    /// The trimmed cell; empty if there is no such column, or the row is short.
    #[inline(always)]
    pub fn get(self, column: impl Into<Option<usize>>) -> &'a str {
        trim(self.raw(column))
    }

    /// Like [`Self::get`], not trimmed.
    #[inline(always)]
    pub fn raw(self, column: impl Into<Option<usize>>) -> &'a str {
        match column.into().and_then(|column| self.split.spans.get(column)) {
            Some(&Span::Line(start, end)) => &self.line[start..end],
            Some(&Span::Unescaped(start, end)) => &self.split.unescaped[start..end],
            None => "",
        }
    }

    /// The number of cells.
    #[inline]
    pub fn count(self) -> usize {
        self.split.spans.len()
    }

    /// Every cell, trimmed.
    #[inline]
    pub fn all(self) -> impl Iterator<Item = &'a str> {
        (0..self.count()).map(move |column| self.get(column))
    }

    /// Whether this is the sum that a spreadsheet puts under a table, with nothing in `key`.
    #[inline]
    pub fn is_total(self, key: usize) -> bool {
        let is_first = |word| self.get(0).eq_ignore_ascii_case(word);
        self.get(key).is_empty() && ["Total", "Grand Total", "Sum"].into_iter().any(is_first)
    }

    /// Checks that the row reaches column `needed`, and has no text beyond `width` columns.
    #[inline]
    pub fn check(self, needed: usize, width: usize) -> Result<(), Cause> {
        if self.is_unended && self.count() < width {
            return Err(CUT_ROW);
        }
        let overflows = (width..self.count()).any(|column| !self.get(column).is_empty());
        if self.split.has_open_quote || self.count() <= needed || overflows {
            return Err("the row has other columns than the header, or a quote that is not closed");
        }
        Ok(())
    }
}
