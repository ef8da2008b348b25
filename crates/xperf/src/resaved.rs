//! Turns the rows of a dump that a spreadsheet has saved back into xperf's own.
//!
//! A spreadsheet splits at every comma, those inside a name too. It saves real CSV, in which
//! numbers have lost the space that marked a true separator, and other cells have kept it:
//!
//! ```text
//! Stack,70,44,1, 0x4010, a.exe!at<int,0>," ""main""",,,
//! Stack, 70, 44, 1, 0x4010, a.exe!at<int,0>, "main", , ,
//! ```

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::row::{has_open_bracket, lines};

/// Counting brackets at every cell is quadratic, so a field is taken to end here at the latest.
const LONGEST_FIELD: usize = 16 << 10;

/// Whether a dump that starts with `head` has been through a program that writes CSV.
pub(crate) fn is_resaved(head: &[u8], separator: u8) -> bool {
    let is_csv = |line: &[u8]| {
        let after_name = memchr::memchr(b',', line).and_then(|comma| line.get(comma + 1));
        line.starts_with(b"\"") || after_name.is_some_and(u8::is_ascii_digit)
    };
    separator != b','
        || memchr::memmem::find(head, b",\" ").is_some()
        || lines(head).any(|(_, line)| is_csv(line))
}

/// It is kept from row to row to reuse its memory.
pub(crate) struct Restorer {
    csv: Reader,
    /// The cells of the row, end to end, and where each ends.
    cells: Vec<u8>,
    ends: Vec<usize>,
    row: Vec<u8>,
}

impl Restorer {
    pub(crate) fn new(separator: u8) -> Self {
        let csv = ReaderBuilder::new().delimiter(separator).build();
        Self { csv, cells: Vec::new(), ends: Vec::new(), row: Vec::new() }
    }

    /// `line` as xperf wrote it, but for padding.
    pub(crate) fn restore(&mut self, line: &[u8]) -> &[u8] {
        self.split(line.trim_ascii_start());
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let cells = starts.zip(&self.ends).map(|(start, &end)| &self.cells[start..end]);
        let has_spaces = cells.clone().skip(1).any(|cell| cell.starts_with(b" "));
        self.row.clear();
        let mut field_start = 0;
        for (at, cell) in cells.enumerate() {
            let field = &self.row[field_start..];
            let is_number = is_number(cell);
            let is_inside = || field.len() < LONGEST_FIELD && is_unfinished(field);
            let is_bare_text = has_spaces && !is_number && !field.is_empty();
            let kept_its_space = cell.starts_with(b" ");
            // The name and the time stamp of a row hold no comma.
            let continues_field =
                !kept_its_space && at > 2 && !cell.is_empty() && (is_bare_text || is_inside());
            if continues_field {
                self.row.push(b',');
            } else if at > 0 {
                self.row.extend_from_slice(if kept_its_space { b"," } else { b", " });
                field_start = self.row.len();
            }
            self.row.extend(cell.iter().filter(|&&byte| !is_number || byte != b','));
        }
        &self.row
    }

    fn split(&mut self, mut line: &[u8]) {
        self.csv.reset();
        self.cells.resize(line.len() + 1, 0);
        self.ends.clear();
        let mut filled = 0;
        loop {
            let (result, read, written) = self.csv.read_field(line, &mut self.cells[filled..]);
            line = &line[read..];
            filled += written;
            match result {
                ReadFieldResult::InputEmpty => {}
                ReadFieldResult::Field { .. } => self.ends.push(filled),
                ReadFieldResult::OutputFull | ReadFieldResult::End => return,
            }
        }
    }
}

/// Whether a spreadsheet takes `cell` for a number, which it may have given thousands separators.
fn is_number(cell: &[u8]) -> bool {
    let mut groups = cell.strip_prefix(b"-").unwrap_or(cell).split(|&byte| byte == b',');
    let is_digits = |group: &[u8]| !group.is_empty() && group.iter().all(u8::is_ascii_digit);
    groups.next().is_some_and(is_digits) && groups.all(|it| it.len() == 3 && is_digits(it))
}

/// Whether `field` ends inside quotes, or inside the brackets of a function's name.
fn is_unfinished(field: &[u8]) -> bool {
    memchr::memchr_iter(b'"', field).count() % 2 == 1
        || field.contains(&b'!') && has_open_bracket(field)
}
