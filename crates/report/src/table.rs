//! One table of typed cells, written as aligned text, as CSV or as JSON rows.

use std::borrow::Cow;
use std::io::Write;

pub use crate::json::write_json;
use crate::markdown;

use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::value::RawValue;
use stackpipe_model::{Column, Result, units};
use stackpipe_text::escape;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: &str = "  ";
/// Text is not cut below this width, even if the table then does not fit.
const NARROWEST_TEXT: usize = 16;

/// A value. People see it scaled and rounded; CSV and JSON get it as it is.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    /// No value: blank in text and CSV, `null` in JSON.
    #[default]
    Empty,
    /// Any text, untrusted too. It stands on the left, and is cut in the middle to fit.
    Text(String),
    /// A number that names something, such as a pid: no thousands separators.
    Id(u64),
    /// A number of things.
    Count(u64),
    /// A time.
    Nanoseconds(i64),
    /// A size.
    Bytes(i64),
    /// A stored value of the column given to [`Table::weighing`].
    Weight(i64),
    /// A part of a whole: `12.5%` for people, `0.125` for programs.
    Share(f64),
    /// Any other number: two decimal places for people.
    Ratio(f64),
    /// A number that is already spelled for people, such as `+5%`. Programs do not get it.
    Spelled(String),
}

impl Cell {
    /// Text.
    pub fn text(text: impl Into<String>) -> Self {
        Self::Text(text.into())
    }

    /// A pid or tid, if it is known.
    pub fn id(id: Option<u32>) -> Self {
        id.map_or(Self::Empty, |id| Self::Id(id.into()))
    }

    /// `part` as a share of `whole`; empty if there is no whole.
    pub fn share(part: f64, whole: f64) -> Self {
        if whole == 0.0 { Self::Empty } else { Self::Share(part / whole) }
    }

    fn for_people(&self, weight: &Column) -> Cow<'_, str> {
        match *self {
            Self::Text(ref text) | Self::Spelled(ref text) => escape::printable(text),
            Self::Id(id) => id.to_string().into(),
            Self::Count(count) => units::count(count).into(),
            Self::Nanoseconds(time) => units::duration(time).into(),
            Self::Bytes(size) => units::bytes(size).into(),
            Self::Weight(value) => units::weight(value, weight).into(),
            Self::Share(share) if share.is_finite() => units::percent(share, 1.0).into(),
            Self::Ratio(ratio) if ratio.is_finite() => format!("{ratio:.2}").into(),
            Self::Empty | Self::Share(_) | Self::Ratio(_) => "".into(),
        }
    }

    /// The number for programs, if it is one.
    fn number(&self, weight: &Column) -> Option<String> {
        match *self {
            Self::Empty | Self::Text(_) | Self::Spelled(_) => None,
            Self::Id(number) | Self::Count(number) => Some(number.to_string()),
            Self::Nanoseconds(number) | Self::Bytes(number) => Some(number.to_string()),
            Self::Weight(value) => Some(units::decimal(value, weight.decimals)),
            Self::Share(number) | Self::Ratio(number) => {
                number.is_finite().then(|| number.to_string())
            }
        }
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(cell: Option<T>) -> Self {
        cell.map_or(Self::Empty, Into::into)
    }
}

/// Rows of [`Cell`]s. It serializes as an array with one object per row.
#[derive(Clone, Debug)]
pub struct Table {
    keys: Vec<String>,
    headings: Vec<String>,
    weight: Column,
    rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A table whose columns each have a `snake_case` key for programs and a heading for people.
    /// A column with an empty key is only in text; one with an empty heading is never in text.
    pub fn new<K: Into<String>, H: Into<String>>(
        columns: impl IntoIterator<Item = (K, H)>,
    ) -> Self {
        let (keys, headings) =
            columns.into_iter().map(|(key, heading)| (key.into(), heading.into())).unzip();
        Self { keys, headings, weight: Column::new("", Column::COUNT), rows: Vec::new() }
    }

    /// Says what the [`Cell::Weight`]s are weights of.
    pub fn weighing(self, weight: &Column) -> Self {
        Self { weight: weight.clone(), ..self }
    }

    /// Adds a row. Cells that are missing at its end are empty.
    pub fn push(&mut self, cells: impl IntoIterator<Item = Cell>) {
        let padded = cells.into_iter().chain(std::iter::repeat(Cell::Empty));
        self.rows.push(padded.take(self.keys.len()).collect());
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Writes the headings and rows in aligned columns. With a `width`, the widest texts are cut
    /// until the lines fit; numbers never are.
    pub fn write_text(&self, out: &mut dyn Write, width: Option<usize>) -> Result<()> {
        let mut columns: Vec<_> =
            named(&self.headings).map(|(index, heading)| self.lay_out(index, heading)).collect();
        if let Some(width) = width {
            fit(&mut columns, width);
        }
        let mut line = String::new();
        for row in 0..=self.rows.len() {
            line.clear();
            for column in &columns {
                column.append(row, &mut line);
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        Ok(())
    }

    fn lay_out<'a>(&'a self, index: usize, heading: &'a str) -> TextColumn<'a> {
        let cells = || self.rows.iter().map(move |row| &row[index]);
        let mut lines = vec![escape::printable(heading)];
        lines.extend(cells().map(|cell| cell.for_people(&self.weight)));
        TextColumn {
            is_text: cells().any(|cell| matches!(cell, Cell::Text(_))),
            width: lines.iter().map(|line| line.width()).max().unwrap_or(0),
            lines,
        }
    }

    /// Writes the headings and rows as a table of Markdown.
    pub(crate) fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        let mut line = |cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
        let columns = || named(&self.headings);
        let is_text =
            |index: usize| self.rows.iter().any(|row| matches!(row[index], Cell::Text(_)));
        line(columns().map(|(_, heading)| markdown::prose(heading)).collect())?;
        line(
            columns().map(|(index, _)| if is_text(index) { ":--" } else { "--:" }.into()).collect(),
        )?;
        for row in &self.rows {
            let cells = columns().map(|(index, _)| match &row[index] {
                Cell::Text(text) => markdown::code_cell(text),
                number => number.for_people(&self.weight).replace('|', "\\|"),
            });
            line(cells.collect())?;
        }
        Ok(())
    }

    /// Writes the keys and rows as CSV.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        let keys: Vec<_> = named(&self.keys).map(|(_, key)| escape::csv(key)).collect();
        writeln!(out, "{}", keys.join(","))?;
        for row in &self.rows {
            let cells = named(&self.keys).map(|(index, _)| match &row[index] {
                Cell::Text(text) => escape::csv(text),
                cell => cell.number(&self.weight).unwrap_or_default(),
            });
            writeln!(out, "{}", cells.collect::<Vec<_>>().join(","))?;
        }
        Ok(())
    }
}

/// How the key of a weight of `column` ends.
pub fn unit_suffix(column: &Column) -> &'static str {
    match column.unit.as_str() {
        Column::NANOSECONDS => "_ns",
        Column::BYTES => "_bytes",
        _ => "",
    }
}

/// `word` as a heading.
pub fn capitalized(word: &str) -> String {
    let mut chars = word.chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect()
}

/// The position and name of each column that has a name.
fn named(names: &[String]) -> impl Iterator<Item = (usize, &str)> {
    names.iter().map(String::as_str).enumerate().filter(|(_, name)| !name.is_empty())
}

impl Serialize for Table {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        serializer.collect_seq(self.rows.iter().map(|row| JsonRow(self, row)))
    }
}

struct JsonRow<'a>(&'a Table, &'a [Cell]);

impl Serialize for JsonRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        let Self(table, row) = self;
        let cells = named(&table.keys).map(|(at, key)| (key, JsonCell(&row[at], &table.weight)));
        serializer.collect_map(cells)
    }
}

/// A cell for JSON, with the column that a [`Cell::Weight`] is a weight of.
pub struct JsonCell<'a>(pub &'a Cell, pub &'a Column);

impl Serialize for JsonCell<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
        match (self.0, self.0.number(self.1)) {
            (Cell::Text(text), _) => serializer.serialize_str(text),
            (_, None) => serializer.serialize_none(),
            // As digits, because a float would round a weight that has decimal places.
            (_, Some(digits)) => {
                RawValue::from_string(digits).map_err(S::Error::custom)?.serialize(serializer)
            }
        }
    }
}

struct TextColumn<'a> {
    /// The heading, then each row's cell.
    lines: Vec<Cow<'a, str>>,
    is_text: bool,
    width: usize,
}

impl TextColumn<'_> {
    fn append(&self, row: usize, line: &mut String) {
        let text = cut(&self.lines[row], self.width);
        let padding = " ".repeat(self.width.saturating_sub(text.width()));
        line.extend(if self.is_text { [&text, &*padding, GAP] } else { [&*padding, &text, GAP] });
    }
}

/// Narrows the widest columns of text to a common width, so that all columns fit in `width`.
fn fit(columns: &mut [TextColumn], width: usize) {
    let gaps = GAP.len() * columns.len().saturating_sub(1);
    let capped = |column: &TextColumn, cap: usize| match column.is_text {
        true => column.width.min(cap),
        false => column.width,
    };
    let fits = |&cap: &usize| gaps + columns.iter().map(|c| capped(c, cap)).sum::<usize>() <= width;
    let widest = columns.iter().map(|column| column.width).max().unwrap_or(0).min(width);
    let cap = (NARROWEST_TEXT..=widest).rev().find(fits).unwrap_or(NARROWEST_TEXT);
    for column in columns {
        column.width = capped(column, cap);
    }
}

/// `text` without its middle, if it is wider than `width`. Names differ most at their two ends.
fn cut(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let head = &text[..fitting_bytes(text.chars(), width / 2)];
    let tail = fitting_bytes(text.chars().rev(), width.saturating_sub(head.width() + 1));
    format!("{head}…{}", &text[text.len() - tail..]).into()
}

/// The length in bytes of as many of `chars` as fit in `width`.
fn fitting_bytes(chars: impl Iterator<Item = char>, width: usize) -> usize {
    let mut used = 0;
    let fitting = chars.take_while(|c| {
        used += c.width().unwrap_or(0);
        used <= width
    });
    fitting.map(char::len_utf8).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn written(write: impl FnOnce(&mut dyn Write) -> Result<()>) -> String {
        let mut bytes = Vec::new();
        write(&mut bytes).unwrap();
        String::from_utf8(bytes).unwrap()
    }

    fn example() -> Table {
        let columns = [("name", "Name"), ("self", "Self"), ("", "Share"), ("time_ns", "")];
        let mut table = Table::new(columns)
            .weighing(&Column { decimals: 2, ..Column::new("samples", Column::COUNT) });
        let weight = Cell::Weight(123_456_789_012_345_678);
        table.push([Cell::text("=a,\x1b"), weight, Cell::share(1.0, 8.0), Cell::Nanoseconds(-5)]);
        table.push([Cell::text("窯"), Cell::Weight(250)]);
        table
    }

    #[test]
    fn text_is_aligned_and_harmless() {
        let expected = "Name                      Self  Share\n\
                        =a,\u{FFFD}  1,234,567,890,123,456.78  12.5%\n\
                        窯                         2.5\n";
        assert_eq!(written(|out| example().write_text(out, None)), expected);
    }

    #[test]
    fn csv_and_json_are_exact() {
        let csv = "name,self,time_ns\n\"'=a,\u{FFFD}\",1234567890123456.78,-5\n窯,2.5,\n";
        assert_eq!(written(|out| example().write_csv(out)), csv);
        let json = r#"[{"name":"=a,\u001b","self":1234567890123456.78,"time_ns":-5},{"name":"窯","self":2.5,"time_ns":null}]"#;
        assert_eq!(serde_json::to_string(&example()).unwrap(), json);
    }

    #[test]
    fn long_texts_are_cut_to_fit() {
        let mut table = Table::new([("a", "A"), ("n", "N"), ("b", "B")]);
        table.push([Cell::text("窯".repeat(60)), Cell::Count(1000), Cell::text("x".repeat(70))]);
        for width in 41..150 {
            let text = written(|out| table.write_text(out, Some(width)));
            let widest = text.lines().map(|line| line.width()).max().unwrap();
            assert!((width - 1..=width).contains(&widest), "{width}: {text}");
            assert!(text.contains("  1,000  x") && text.contains("窯…"), "{text}");
        }
    }
}
