//! Fits tables and sentences into the width of a terminal. No number is ever cut or left out.

use std::borrow::Cow;
use std::io::Write;

use stackpipe_model::Result;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

const GAP: &str = "  ";
/// Before text is cut below this width, a table is split into parts.
const NARROW_TEXT: usize = 16;
/// Text is not cut below this width, even if the table then does not fit.
const NARROWEST_TEXT: usize = 6;
/// What a tree is drawn with.
const INDENTATION: [char; 5] = [' ', '│', '├', '└', '┆'];

/// What a column holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ColumnKind {
    /// Names: on the left, and cut to fit.
    Text,
    /// Ids or moments that tell rows apart.
    Key,
    Number,
    Bar,
}

pub(crate) struct TextColumn<'a> {
    /// The heading, then each row's cell.
    lines: Vec<Cow<'a, str>>,
    kind: ColumnKind,
    width: usize,
}

impl<'a> TextColumn<'a> {
    pub fn new(lines: Vec<Cow<'a, str>>, kind: ColumnKind) -> Self {
        Self { width: lines.iter().map(|line| line.width()).max().unwrap_or(0), lines, kind }
    }

    /// Its width if text may be `cap` wide.
    fn width_at(&self, cap: usize) -> usize {
        if self.kind == ColumnKind::Text { self.width.min(cap) } else { self.width }
    }

    fn append(&self, row: usize, cap: usize, line: &mut String) {
        let width = self.width_at(cap);
        let text = cut(&self.lines[row], width);
        let padding = " ".repeat(width.saturating_sub(text.width()));
        match self.kind {
            ColumnKind::Text | ColumnKind::Bar => line.extend([&text, &*padding, GAP]),
            ColumnKind::Key | ColumnKind::Number => line.extend([&*padding, &text, GAP]),
        }
    }
}

/// Writes `columns` side by side. With a `width`, the widest texts are cut until the lines fit.
/// Columns that still do not fit follow in another table, beside the same names.
pub(crate) fn write_columns(
    out: &mut dyn Write,
    columns: &[TextColumn],
    width: Option<usize>,
) -> Result<()> {
    let width = width.unwrap_or(usize::MAX);
    for (number, part) in split(columns, width).iter().enumerate() {
        if number > 0 {
            writeln!(out)?;
        }
        let widest = part.iter().map(|column| column.width).max().unwrap_or(0).min(width);
        let mut caps = (NARROWEST_TEXT..=widest).rev();
        let cap = caps.find(|&cap| line_width(part, cap) <= width).unwrap_or(NARROWEST_TEXT);
        let mut line = String::new();
        for row in 0..part.first().map_or(0, |column| column.lines.len()) {
            line.clear();
            for column in part {
                column.append(row, cap, &mut line);
            }
            writeln!(out, "{}", line.trim_end())?;
        }
    }
    Ok(())
}

fn line_width(columns: &[&TextColumn], cap: usize) -> usize {
    let gaps = GAP.len() * columns.len().saturating_sub(1);
    gaps + columns.iter().map(|column| column.width_at(cap)).sum::<usize>()
}

/// The parts of a table: each has the columns that name a row, and as many of the others as fit.
fn split<'a>(columns: &'a [TextColumn], width: usize) -> Vec<Vec<&'a TextColumn<'a>>> {
    let whole: Vec<_> = columns.iter().collect();
    if line_width(&whole, NARROW_TEXT) <= width {
        return vec![whole];
    }
    // Names stand before the numbers, or else after them.
    let is_text = |column: &TextColumn| column.kind == ColumnKind::Text;
    let leading = columns.iter().take_while(|it| is_text(it) || it.kind == ColumnKind::Key).count();
    let names_lead = columns[..leading].iter().any(is_text);
    let is_name = |at: usize| at < leading || (!names_lead && is_text(&columns[at]));
    let part = |others: &[usize]| -> Vec<_> {
        let kept = (0..columns.len()).filter(|&at| is_name(at) || others.contains(&at));
        kept.map(|at| &columns[at]).collect()
    };
    let others: Vec<_> = (0..columns.len()).filter(|&at| !is_name(at)).collect();
    let mut parts = Vec::new();
    let mut first = 0;
    for next in 1..others.len() {
        let taken = others[first..=next].iter().map(|&at| GAP.len() + columns[at].width);
        if line_width(&part(&[]), NARROW_TEXT) + taken.sum::<usize>() > width {
            parts.push(part(&others[first..next]));
            first = next;
        }
    }
    parts.push(part(&others[first..]));
    parts
}

/// `text` without its middle, if it is wider than `width`. Names differ most at their two ends.
/// Its indentation stays if that leaves room.
fn cut(text: &str, width: usize) -> Cow<'_, str> {
    if text.width() <= width {
        return text.into();
    }
    let indentation = text.width() - text.trim_start_matches(INDENTATION).width();
    let head = if indentation + NARROWEST_TEXT <= width { width + indentation } else { width } / 2;
    let head = &text[..fitting_bytes(text.chars(), head)];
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

/// `text` in lines of at most `width`, broken at spaces where it has any. The lines after the first
/// are indented by `hang`.
pub(crate) fn wrap(text: &str, width: usize, hang: usize) -> String {
    let hang = hang.min(width / 2);
    let mut wrapped = String::new();
    let mut rest = text;
    let mut room = width;
    while rest.width() > room {
        let fitting = fitting_bytes(rest.chars(), room);
        let space = if rest[fitting..].starts_with(' ') {
            Some(fitting)
        } else {
            rest[..fitting].rfind(' ')
        };
        let end = space.filter(|&at| !rest[..at].trim().is_empty()).unwrap_or(fitting);
        if end == 0 {
            break;
        }
        wrapped.extend([rest[..end].trim_end(), "\n", &" ".repeat(hang)]);
        rest = rest[end..].trim_start();
        room = width - hang;
    }
    wrapped + rest
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sentences_break_at_spaces_and_long_words_anywhere() {
        assert_eq!(wrap("the oven is hot", 8, 2), "the oven\n  is hot");
        assert_eq!(wrap("窯窯窯窯窯", 5, 0), "窯窯\n窯窯\n窯");
        assert_eq!(wrap("窯", 1, 0), "窯");
    }

    #[test]
    fn a_cut_keeps_the_lines_of_a_tree() {
        assert_eq!(cut("│ │ │ └ abcdefghijklmnop", 16), "│ │ │ └ abcd…nop");
    }
}
