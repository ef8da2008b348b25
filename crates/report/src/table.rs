//! One table of typed cells, written as aligned text, as CSV or as JSON rows.

use std::borrow::Cow;
use std::io::Write;

use crate::fit::{self, ColumnKind, TextColumn};
pub use crate::json::write_json;
use crate::markdown;

use serde::ser::{Error as _, Serialize, Serializer};
use serde_json::value::RawValue;
use stackpipe_model::{Column, Result, TimeScale, units};
use stackpipe_text::escape;

/// The length of a full bar, in characters.
const BAR_LENGTH: usize = 10;
/// Bars of 1 to 7 eighths of a character.
const BAR_ENDS: [char; 7] = ['▏', '▎', '▍', '▌', '▋', '▊', '▉'];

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
    /// A time. All those of a column have one unit.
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
    /// The start of a slice of time: people see enough digits to tell it from the others.
    Moment(i64),
    /// A number with this many decimal places, stored as a whole one.
    Decimal(i64, u32),
    /// A bar of this share of the full length. Programs do not get it.
    Bar(f64),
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

    /// A stored value of `column`, in a table that has several weights.
    pub fn weight(value: i64, column: &Column) -> Self {
        match (column.unit.as_str(), column.decimals) {
            (Column::NANOSECONDS, 0) => Self::Nanoseconds(value),
            (Column::BYTES, 0) => Self::Bytes(value),
            (_, decimals) => Self::Decimal(value, decimals),
        }
    }

    /// The nanoseconds, if it is a time.
    fn time(&self, weight: &Column) -> Option<i64> {
        match *self {
            Self::Nanoseconds(time) | Self::Moment(time) => Some(time),
            Self::Weight(value) => Self::weight(value, weight).time(weight),
            _ => None,
        }
    }

    fn for_people(&self, weight: &Column, times: TimeScale) -> Cow<'_, str> {
        match *self {
            Self::Weight(time) if self.time(weight).is_some() => times.spell(time).into(),
            Self::Decimal(value, decimals) => {
                units::weight(value, &Column { decimals, ..Column::new("", Column::COUNT) }).into()
            }
            Self::Bar(share) => bar(share).into(),
            Self::Text(ref text) | Self::Spelled(ref text) => escape::printable(text),
            Self::Id(id) => id.to_string().into(),
            Self::Count(count) => units::count(count).into(),
            Self::Nanoseconds(time) | Self::Moment(time) => times.spell(time).into(),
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
            Self::Empty | Self::Text(_) | Self::Spelled(_) | Self::Bar(_) => None,
            Self::Decimal(value, decimals) => Some(units::decimal(value, decimals)),
            Self::Id(number) | Self::Count(number) => Some(number.to_string()),
            Self::Nanoseconds(number) | Self::Moment(number) | Self::Bytes(number) => {
                Some(number.to_string())
            }
            Self::Weight(value) => Some(units::decimal(value, weight.decimals)),
            Self::Share(number) | Self::Ratio(number) => {
                number.is_finite().then(|| number.to_string())
            }
        }
    }
}

/// A bar that shows even the smallest `share`.
fn bar(share: f64) -> String {
    let eighths = (share.clamp(0.0, 1.0) * (8 * BAR_LENGTH) as f64).ceil() as usize;
    let mut bar = "█".repeat(eighths / 8);
    if !eighths.is_multiple_of(8) {
        bar.push(BAR_ENDS[eighths % 8 - 1]);
    }
    bar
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

    /// Writes the headings and rows in aligned columns, and in lines of at most `width`.
    pub fn write_text(&self, out: &mut dyn Write, width: Option<usize>) -> Result<()> {
        let columns: Vec<_> =
            named(&self.headings).map(|(index, heading)| self.lay_out(index, heading)).collect();
        fit::write_columns(out, &columns, width)
    }

    fn lay_out<'a>(&'a self, index: usize, heading: &'a str) -> TextColumn<'a> {
        let times = self.time_scale(index);
        let mut lines = vec![escape::printable(heading)];
        lines.extend(self.rows.iter().map(|row| row[index].for_people(&self.weight, times)));
        TextColumn::new(lines, self.kind(index))
    }

    fn kind(&self, index: usize) -> ColumnKind {
        let has = |is: fn(&Cell) -> bool| self.rows.iter().any(|row| is(&row[index]));
        if has(|cell| matches!(cell, Cell::Text(_))) {
            ColumnKind::Text
        } else if has(|cell| matches!(cell, Cell::Id(_) | Cell::Moment(_))) {
            ColumnKind::Key
        } else if has(|cell| matches!(cell, Cell::Bar(_))) {
            ColumnKind::Bar
        } else {
            ColumnKind::Number
        }
    }

    fn time_scale(&self, index: usize) -> TimeScale {
        let times = self.rows.iter().filter_map(|row| row[index].time(&self.weight));
        if self.rows.iter().any(|row| matches!(row[index], Cell::Moment(_))) {
            return TimeScale::of_moments(times);
        }
        TimeScale::of(times)
    }

    /// Writes the headings and rows as a table of Markdown.
    pub(crate) fn write_markdown(&self, out: &mut dyn Write) -> Result<()> {
        let mut line = |cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
        let columns = || named(&self.headings);
        let is_text = |index| matches!(self.kind(index), ColumnKind::Text | ColumnKind::Bar);
        let times: Vec<_> = (0..self.keys.len()).map(|index| self.time_scale(index)).collect();
        line(columns().map(|(_, heading)| markdown::prose(heading)).collect())?;
        line(
            columns().map(|(index, _)| if is_text(index) { ":--" } else { "--:" }.into()).collect(),
        )?;
        for row in &self.rows {
            let cells = columns().map(|(index, _)| match &row[index] {
                Cell::Text(text) => markdown::code_cell(text),
                number => number.for_people(&self.weight, times[index]).replace('|', "\\|"),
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

#[cfg(test)]
mod tests {
    use unicode_width::UnicodeWidthStr;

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
