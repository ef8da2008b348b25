//! Keeps users' text from acting as anything but text.

use std::borrow::Cow;

/// `text` with U+FFFD for each character that a terminal would obey or XML forbids. Line breaks
/// and tabs become spaces.
pub fn printable(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c.is_control() || matches!(c, '\u{FFFE}' | '\u{FFFF}');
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

/// `text` for a CSV cell, with a `'` before anything that a spreadsheet would run as a formula.
/// Quoting is left to the CSV writer.
pub fn csv_cell(text: &str) -> Cow<'_, str> {
    if is_formula(text) { format!("'{text}").into() } else { text.into() }
}

/// Undoes [`csv_cell`].
pub fn from_csv_cell(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|text| is_formula(text)).unwrap_or(cell)
}

/// Apostrophes are skipped so that text which already looks escaped survives a round trip.
fn is_formula(text: &str) -> bool {
    text.trim_start_matches('\'').starts_with(['=', '+', '-', '@', '\t', '\r'])
}
