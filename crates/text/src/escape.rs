//! Keeps users' text from acting as anything but text.
//!
//! One rule serves every writer: [`is_unsafe`] characters never reach the output as they are.

use std::borrow::Cow;
use std::io::{self, Write};

/// Whether a terminal would obey `c`, XML forbids it, or it breaks or reorders a line.
pub fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{61C}' | '\u{200E}' | '\u{200F}' | '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}'
                | '\u{FFFE}' | '\u{FFFF}'
        )
}

/// `text` with U+FFFD for each unsafe character. Line breaks and tabs become spaces.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let harmless = |c| match c {
        '\n' | '\r' | '\t' => ' ',
        c if is_unsafe(c) => char::REPLACEMENT_CHARACTER,
        c => c,
    };
    text.chars().map(harmless).collect()
}

/// `text` as one cell of CSV: printable, no formula, and in quotes if it needs them.
pub fn csv(text: &str) -> String {
    let mut cell = Vec::new();
    append_csv(csv_cell(&printable(text)).as_bytes(), &mut cell);
    String::from_utf8_lossy(&cell).into_owned()
}

/// Appends `cell`, which is already printable and no formula, in quotes if it needs them.
#[inline]
pub fn append_csv(cell: &[u8], out: &mut Vec<u8>) {
    // Some spreadsheets split at semicolons.
    if memchr::memchr3(b',', b'"', b';', cell).is_none() {
        out.extend_from_slice(cell);
        return;
    }
    // Filling the room with quotes supplies the first and the last.
    let start = out.len() + 1;
    out.resize(start + 2 * cell.len() + 1, b'"');
    let (_, _, written) = csv_core::quote(cell, &mut out[start..], b'"', b'"', true);
    out.truncate(start + written + 1);
}

/// `text` with a `'` before anything that a spreadsheet would run as a formula.
pub fn csv_cell(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`csv_cell`].
pub fn from_csv_cell(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}

/// Apostrophes are skipped so that text which already looks escaped survives a round trip, and
/// spaces because some spreadsheets trim them.
fn is_formula(text: &str) -> bool {
    text.trim_start_matches(['\'', ' ']).starts_with(['=', '+', '-', '@', '\t', '\r'])
}

/// Passes JSON on, with `\uXXXX` for the unsafe characters that JSON itself allows in a string.
/// No write may end inside a character.
pub struct Json<W>(pub W);

impl<W: Write> Write for Json<W> {
    fn write(&mut self, json: &[u8]) -> io::Result<usize> {
        self.write_all(json).map(|()| json.len())
    }

    #[inline]
    fn write_all(&mut self, json: &[u8]) -> io::Result<()> {
        const DELETE: u8 = 0x7F;
        if json.iter().copied().max().is_none_or(|highest| highest < DELETE) {
            return self.0.write_all(json);
        }
        let text = String::from_utf8_lossy(json);
        let mut written = 0;
        for (at, c) in text.char_indices().filter(|&(_, c)| c >= DELETE.into() && is_unsafe(c)) {
            write!(self.0, "{}\\u{:04x}", &text[written..at], u32::from(c))?;
            written = at + c.len_utf8();
        }
        self.0.write_all(&text.as_bytes()[written..])
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
