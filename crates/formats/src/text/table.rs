//! Tables as programs and spreadsheets save them: any usual delimiter, under any title.

use std::borrow::Cow;
use std::io::{Cursor, Read};

use csv::{ByteRecord, ReaderBuilder};
use stackpipe_model::{Place, Result, limits};

use super::{Faults, decode};
use crate::number::Locale;
use crate::{Head, ReadOptions};

/// How much is looked at to find the header and to learn how numbers are written.
const HEAD_BYTES: u64 = 256 << 10;
const MOST_TITLE_LINES: usize = 50;
/// WPA copies cells with this between them, and quotes none.
const COMMA_SPACE: &str = ", ";
const DELIMITERS: [&str; 5] = ["\t", COMMA_SPACE, ",", ";", "|"];

/// The header of a table.
pub(crate) struct Header {
    /// The cells, trimmed.
    pub(crate) names: Vec<String>,
    delimiter: &'static str,
    /// Where its line starts in the text, and where the next one does.
    span: (usize, usize),
}

impl Header {
    /// The first line of `text` whose cells pass `is_header`.
    fn find(text: &[u8], is_header: fn(&Self) -> bool) -> Option<Self> {
        let mut end = 0;
        let lines = text.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')).map(|line| {
            end += line.len();
            ((end - line.len(), end), line.trim_ascii_end())
        });
        let lines = lines.filter(|(_, line)| !line.is_empty()).take(MOST_TITLE_LINES);
        lines.filter(|(_, line)| line.len() < 16 << 10).find_map(|(span, line)| {
            let headers = DELIMITERS.iter().rev().map(|&delimiter| {
                let mut names = Vec::new();
                let layout = Self { names: Vec::new(), delimiter, span };
                let _ = layout.rows(line, 0, Special::default(), |_, cells| {
                    names = cells.0.iter().map(|name| name.trim().into()).collect();
                    Ok(())
                });
                Self { names, ..layout }
            });
            headers.filter(is_header).max_by_key(|header| header.names.len())
        })
    }

    /// Whether `head` has such a header.
    pub(crate) fn is_in(head: &Head, is_header: fn(&Self) -> bool) -> bool {
        Self::find(head.text.as_bytes(), is_header).is_some()
    }

    /// The position of the first column that has one of `names`, in any letter case.
    pub(crate) fn position(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.names.iter().position(|it| it.eq_ignore_ascii_case(name)))
    }

    pub(crate) fn is_copied(&self) -> bool {
        self.delimiter == COMMA_SPACE
    }

    fn rows(
        &self,
        input: impl Read,
        lines_before: u64,
        special: Special,
        mut each: impl FnMut(u64, Cells) -> Result<()>,
    ) -> Result<Faults> {
        let mut reader = ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .buffer_capacity(128 << 10)
            .quoting(!self.is_copied())
            .delimiter(if self.is_copied() { 0 } else { self.delimiter.as_bytes()[0] })
            .from_reader(input.take(u64::MAX));
        let (mut record, mut faults) = (ByteRecord::new(), Faults::default());
        let mut line = lines_before;
        loop {
            reader.get_mut().set_limit(limits::LINE_BYTES as u64);
            if !reader.read_byte_record(&mut record).map_err(std::io::Error::from)? {
                return Ok(faults);
            }
            line = line_of(&reader, &record, lines_before).max(line + 1);
            if reader.get_ref().limit() == 0 {
                let limit = limits::LINE_BYTES >> 20;
                return Err(Place::Line(line)
                    .invalid(format!("a row is longer than {limit} MiB; is a quote not closed?")));
            }
            let spelled: Vec<Cow<str>>;
            let whole = str::from_utf8(record.as_slice()).ok();
            let cells = whole
                .and_then(|text| (0..record.len()).map(|it| text.get(record.range(it)?)).collect());
            let mut cells: Vec<&str> = match cells {
                Some(cells) => cells,
                None => {
                    spelled = record
                        .iter()
                        .enumerate()
                        .map(|(column, cell)| special.spell(column, cell, line, &mut faults))
                        .collect();
                    spelled.iter().map(|cell| &**cell).collect()
                }
            };
            if self.is_copied() {
                cells = self.split_copied(cells[0], special.free_text);
            }
            let repeats_header =
                cells.iter().map(|cell| cell.trim_start_matches('\u{FEFF}').trim()).eq(&self.names);
            if !repeats_header && cells.iter().any(|cell| !cell.trim_start().is_empty()) {
                each(line, Cells(&cells))?;
            }
        }
    }

    /// Commas beyond those of the header belong to column `free_text`.
    fn split_copied<'a>(&self, line: &'a str, free_text: Option<usize>) -> Vec<&'a str> {
        let Some(column) = free_text else { return line.split(COMMA_SPACE).collect() };
        let mut cells: Vec<_> = line.splitn(column + 1, COMMA_SPACE).collect();
        let rest = cells.pop().unwrap_or_default();
        // An editor may have taken the space from before an empty last cell.
        let (rest, trimmed) = rest.strip_suffix(',').map_or((rest, 0), |rest| (rest, 1));
        let start = cells.len();
        cells.extend(rest.rsplitn((self.names.len() - column - trimmed).max(1), COMMA_SPACE));
        cells[start..].reverse();
        cells
    }
}

/// The line on which `record`, the last one read, starts.
fn line_of<R: Read>(reader: &csv::Reader<R>, record: &ByteRecord, lines_before: u64) -> u64 {
    let inner = memchr::memchr_iter(b'\n', record.as_slice()).count() as u64;
    let start = record.position().map_or(1, csv::Position::line);
    // The reader counts the blank lines before a record as part of it.
    lines_before + start.max(reader.position().line().saturating_sub(inner + 1))
}

/// Columns that need care.
#[derive(Clone, Copy, Default)]
pub(crate) struct Special {
    /// The column that may hold the delimiter where nothing is quoted.
    pub(crate) free_text: Option<usize>,
    /// The column in which one byte that is no UTF-8 stands between a name and its signature.
    pub(crate) signature: Option<usize>,
}

impl Special {
    fn spell<'a>(
        self,
        column: usize,
        cell: &'a [u8],
        line: u64,
        faults: &mut Faults,
    ) -> Cow<'a, str> {
        let mut at = 0;
        // In the Windows code pages, bytes from 0xC0 are letters.
        let separator = cell.utf8_chunks().find_map(|chunk| {
            at += chunk.valid().len() + chunk.invalid().len();
            let is_sign = matches!(chunk.invalid(), [..0xC0]);
            (is_sign || chunk.invalid().len() == 1 && cell.get(at) == Some(&b'(')).then(|| at - 1)
        });
        match separator.filter(|_| self.signature == Some(column)) {
            Some(at) => faults
                .text(line, &[&cell[..at], b"@", &cell[at + 1..]].concat())
                .into_owned()
                .into(),
            None => faults.text(line, cell),
        }
    }
}

/// One row.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a>(&'a [&'a str]);

impl<'a> Cells<'a> {
    /// The trimmed cell; empty if there is no such column, or the row is short.
    pub(crate) fn get(self, column: impl Into<Option<usize>>) -> &'a str {
        self.raw(column).trim()
    }

    /// Like [`Self::get`], not trimmed.
    pub(crate) fn raw(self, column: impl Into<Option<usize>>) -> &'a str {
        column.into().and_then(|column| self.0.get(column)).copied().unwrap_or_default()
    }

    pub(crate) fn count(self) -> usize {
        self.0.len()
    }

    /// Whether there is text beyond the last of `width` columns, so that cells must have shifted.
    pub(crate) fn overflows(self, width: usize) -> bool {
        self.0.iter().skip(width).any(|cell| !cell.trim().is_empty())
    }
}

/// A table whose header has been found.
pub(crate) struct Table<'a> {
    pub(crate) header: Header,
    pub(crate) special: Special,
    head: Vec<u8>,
    rest: Box<dyn Read + 'a>,
}

impl<'a> Table<'a> {
    /// Finds the header; `expected` describes it for the error if there is none.
    pub(crate) fn open(
        input: &'a mut (dyn Read + Send),
        options: &ReadOptions,
        is_header: fn(&Header) -> bool,
        expected: &str,
    ) -> Result<Self> {
        let (mut rest, mut head) = (Box::new(decode(input, options.encoding)), Vec::new());
        rest.by_ref().take(HEAD_BYTES).read_to_end(&mut head)?;
        let missing = || Place::Whole.invalid(format!("there is no header row with {expected}"));
        let header = Header::find(&head, is_header).ok_or_else(missing)?;
        Ok(Self { header, special: Special::default(), head, rest })
    }

    /// Takes the line that was found for the first row, under a header of `names`.
    pub(crate) fn supply_header(&mut self, names: &[&str]) {
        self.header.names = names.iter().map(|&name| name.into()).collect();
        self.header.span.1 = self.header.span.0;
    }

    /// Shows `each` the first rows, of which the last may be cut short.
    pub(crate) fn peek(&self, mut each: impl FnMut(Cells)) -> Result<()> {
        let rows = &self.head[self.header.span.1..];
        let is_cut = self.head.len() as u64 == HEAD_BYTES;
        let end = memchr::memrchr(b'\n', rows).filter(|_| is_cut).unwrap_or(rows.len());
        let peek = |_, cells: Cells| {
            each(cells);
            Ok(())
        };
        self.header.rows(&rows[..end], 0, self.special, peek).map(drop)
    }

    /// How the first rows write the numbers in `columns`.
    pub(crate) fn locale(&self, columns: &[usize]) -> Result<Locale> {
        let mut locale = Locale::default();
        self.peek(|cells| {
            columns
                .iter()
                .for_each(|&it| locale.observe(cells.get(it).trim_end_matches(['%', ' '])))
        })?;
        if self.header.delimiter == "," {
            locale.presume_point();
        }
        Ok(locale)
    }

    /// Calls `each` with every row that is not blank and its line number. Returns the
    /// undecodable lines.
    pub(crate) fn rows(self, each: impl FnMut(u64, Cells) -> Result<()>) -> Result<Faults> {
        let mut start = self.header.span.1;
        start += usize::from(start > 0 && self.head[start - 1..].starts_with(b"\r\n"));
        let lines_before = memchr::memchr_iter(b'\n', &self.head[..start]).count() as u64;
        let input = Cursor::new(&self.head[start..]).chain(self.rest);
        self.header.rows(input, lines_before, self.special, each)
    }
}
