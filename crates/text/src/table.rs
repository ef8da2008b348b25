//! Tables as programs and spreadsheets save them: any usual delimiter, under any title.

use std::io::{self, Cursor, Read};

use encoding_rs::Encoding;
use stackpipe_model::{Place, Result};

use crate::cells::{Cells, Delimiter, Splitter};
use crate::damage::{has_hole, is_damaged_packing};
use crate::encoding::{decode, escape_invalid};
use crate::faults::Faults;
use crate::lines::{Blocks, Line, LineState, is_fence, lines_of};
use crate::number::Locale;

/// How much is looked at to find the header and to learn how numbers are written.
const HEAD_BYTES: u64 = 256 << 10;
const PEEKED_ROWS: usize = 500;
const MOST_TITLE_LINES: usize = 50;
const MOST_COLUMNS: usize = 200;
const HEADER_BYTES: usize = 4 << 10;

/// The header of a table.
pub struct Header {
    /// The cells, trimmed.
    pub names: Vec<String>,
    delimiter: Delimiter,
    /// The number of its line, after which the rows begin.
    line: u64,
}

impl Header {
    /// The first line of `text` whose cells pass `is_header`.
    fn find(text: &str, is_header: fn(&Self) -> bool) -> Option<Self> {
        let copied = Delimiter::CommaSpace { width: 0, free_text: None };
        let [bar, semicolon, comma, tab] = b"|;,\t".map(Delimiter::Byte);
        let mut splitter = Splitter::default();
        let lines = (1..).zip(lines_of(text)).filter(|(_, text)| !text.trim().is_empty());
        for (line, text) in lines.take(MOST_TITLE_LINES).filter(|(_, it)| it.len() < HEADER_BYTES) {
            let text = text.trim_end_matches('\r');
            // Of two that split a line equally well, the later wins.
            let headers = [bar, semicolon, comma, copied, tab].map(|delimiter| {
                let names = splitter.split(text, delimiter).all().take(MOST_COLUMNS);
                Self { names: names.map(plain_title).collect(), delimiter, line }
            });
            let best = headers.into_iter().filter(is_header).max_by_key(|it| it.names.len());
            if best.is_some() {
                return best;
            }
        }
        None
    }

    /// Whether the start of an input, `head`, has a line whose cells pass `is_header`.
    pub fn is_in(head: &str, is_header: fn(&Self) -> bool) -> bool {
        Self::find(head, is_header).is_some()
    }

    /// The position of the first column that has one of `names`, in any letter case.
    pub fn position(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.names.iter().position(|it| it.eq_ignore_ascii_case(name)))
    }

    /// Whether it ends like folded text, in which any word can stand between semicolons.
    pub fn ends_in_weight(&self) -> bool {
        let word = self.names.last().and_then(|name| name.split_whitespace().next_back());
        word.is_some_and(|word| Locale::default().count(word).is_ok())
    }

    /// Whether it was copied from WPA's window.
    pub fn is_copied(&self) -> bool {
        matches!(self.delimiter, Delimiter::CommaSpace { .. })
    }

    /// The cells of `line`, unless it is a title, a header or blank.
    #[inline]
    pub fn row<'a>(&self, splitter: &'a mut Splitter, line: Line<'a>) -> Option<Cells<'a>> {
        let width = splitter.needed.filter(|_| !self.is_copied()).unwrap_or(usize::MAX);
        let mut cells = splitter.split(line.text, self.delimiter);
        cells.is_unended = line.state == LineState::Unended;
        let is_blank =
            cells.all().all(|cell| cell.bytes().all(|byte| byte == b',')) || is_fence(line.text);
        let is_header = cells.all().eq(self.names.iter().take(width));
        if line.number <= self.line || is_blank || is_header {
            return None;
        }
        Some(cells)
    }
}

/// `title` with the spaces and brackets of a web page or an East Asian keyboard made plain.
fn plain_title(title: &str) -> String {
    let plain = |c| match c {
        '\u{A0}' => ' ',
        '（' => '(',
        '）' => ')',
        c => c,
    };
    if title.is_ascii() { title.into() } else { title.chars().map(plain).collect() }
}

/// Gives the error that ended an earlier read, if there was one, in its place among the bytes.
struct Failure(Option<io::Error>);

impl Read for Failure {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        self.0.take().map_or(Ok(0), Err)
    }
}

/// A table whose header has been found.
pub struct Table<'a> {
    /// The header.
    pub header: Header,
    head: String,
    /// How many cells of a row are of use, if not all.
    pub needed: Option<usize>,
    /// All of its lines, those up to the header included.
    pub blocks: Blocks<Box<dyn Read + Send + 'a>>,
}

impl<'a> Table<'a> {
    /// Finds the header; `expected` describes it for the error if there is none.
    pub fn open(
        input: &'a mut (dyn Read + Send),
        encoding: Option<&'static Encoding>,
        is_header: fn(&Header) -> bool,
        expected: &str,
    ) -> Result<Self> {
        let mut rest = decode(input, encoding);
        let mut bytes = Vec::new();
        let damage = match rest.by_ref().take(HEAD_BYTES).read_to_end(&mut bytes) {
            Err(error) if !is_damaged_packing(&error) => return Err(error.into()),
            read => read.err(),
        };
        let is_cut = damage.is_some() || bytes.len() as u64 == HEAD_BYTES;
        let end = memchr::memrchr2(b'\n', b'\r', &bytes).filter(|_| is_cut).unwrap_or(bytes.len());
        let head = escape_invalid(&bytes[..end]).into_owned();
        let missing = || Place::Whole.invalid(format!("there is no header row with {expected}"));
        let header = Header::find(&head, is_header).ok_or_else(missing)?;
        Ok(Self {
            header,
            head,
            needed: None,
            blocks: Blocks::new(Box::new(Cursor::new(bytes).chain(Failure(damage)).chain(rest))),
        })
    }

    /// Takes the line that was found for the first row, under a header of `names`.
    pub fn supply_header(&mut self, names: &[&str]) {
        self.header.names = names.iter().map(|&name| name.into()).collect();
        self.header.line -= 1;
    }

    /// Names the column that may hold the delimiter where nothing is quoted.
    pub fn set_free_text(&mut self, free_text: Option<usize>) {
        if self.header.is_copied() {
            self.header.delimiter =
                Delimiter::CommaSpace { width: self.header.names.len(), free_text };
        }
    }

    /// Shows `each` the first rows.
    pub fn peek(&self, mut each: impl FnMut(Cells)) {
        let mut splitter = Splitter::default();
        for (number, text) in (1..).zip(lines_of(&self.head)).take(PEEKED_ROWS) {
            let line = Line { number, text: text.trim_end_matches('\r'), state: LineState::Whole };
            if !has_hole(text.as_bytes())
                && let Some(cells) = self.header.row(&mut splitter, line)
            {
                each(cells);
            }
        }
    }

    /// How the first rows write the numbers in `columns`.
    pub fn locale(&self, columns: &[usize]) -> Locale {
        let mut locale = Locale::default();
        self.peek(|cells| {
            for &column in columns {
                locale.observe(cells.get(column).trim_end_matches(['%', ' ']));
            }
        });
        if self.header.delimiter == Delimiter::Byte(b',') {
            locale.presume_point();
        }
        locale
    }

    /// Calls `each` with every row and its line number, and with no cells where rows are lost.
    /// Returns the lines that are damaged or undecodable.
    pub fn rows(self, mut each: impl FnMut(u64, Option<Cells>) -> Result<()>) -> Result<Faults> {
        let mut splitter = Splitter::default();
        splitter.needed = self.needed;
        self.blocks.each_line(|line| match self.header.row(&mut splitter, line) {
            None if line.state != LineState::Lost => Ok(()),
            cells => each(line.number, cells),
        })
    }
}
