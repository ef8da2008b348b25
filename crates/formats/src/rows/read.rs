//! Reads our CSV, also after a spreadsheet has saved it again.

use std::io::Read;

use stackpipe_model::escape::from_csv_cell;
use stackpipe_model::{Column, Place, Profile, Result, Sample, limits};

use super::{LABEL_PREFIX, LEAF, STACK, START, TASK, UNIT_SUFFIXES, snake_case};
use crate::collect::{Collector, frame};
use crate::labels::{self, Value};
use crate::number::{Cause, Decimal, Locale};
use crate::prefixes::StackTexts;
use crate::text::table::{Cells, Header, Table};
use crate::{Head, ReadOptions};

pub(super) fn recognises(head: &Head) -> bool {
    Header::is_in(head, is_header)
}

/// WPA's tables have a `Stack` too, but no `leaf`.
fn is_header(header: &Header) -> bool {
    let is_ours =
        header.names.iter().any(|name| name == STACK) || header.position(&[LEAF]).is_some();
    is_ours
        && header.names.len() > 1
        && !header.ends_in_weight()
        && header.position(&[STACK]).is_some()
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let mut table = Table::open(input, options, is_header, "a `stack` column")?;
    table.set_free_text(table.header.position(&[STACK]));
    let layout = Layout::of(&table)?;
    let columns = layout.weights.iter().map(|&at| column(&snake_case(&table.header.names[at])));
    let mut collector = Collector::new(columns.collect(), options.grain);
    collector.profile.schema.timed = layout.start.is_some();
    let state = || (layout.clone(), StackTexts::new(b';'), Vec::new());
    Ok(table.collect(&collector, layout.locale, state, read_row)?.finish("the table has no rows"))
}

fn read_row(
    collector: &mut Collector,
    (layout, texts, weights): &mut (Layout, StackTexts, Vec<Decimal>),
    line: u64,
    cells: Cells,
) -> Result<()> {
    if cells.is_total(layout.stack) {
        return Ok(());
    }
    let time = match layout.numbers(cells, weights) {
        Ok(time) => time,
        Err(cause) => {
            collector.faults.unread(line, cause);
            return Ok(());
        }
    };
    let Profile { tables, ledger, .. } = &mut collector.profile;
    if layout.weights.iter().any(|&at| cells.get(at).contains("E+")) {
        ledger.warn(
            "some weights are in a spreadsheet's notation, such as 1.23E+11, and have lost digits",
        );
    }
    let text = from_csv_cell(cells.raw(layout.stack));
    let unescaped = |tables: &mut _, name: &str| frame(tables, &super::unescape(name));
    let stack = texts.stack(tables, text, Place::Line(line), unescaped)?;
    let labels = layout.labels.iter().map(|(at, key)| (key.as_str(), label(key, cells.get(*at))));
    let sample = Sample { stack, time, ..labels::sample(tables, labels) };
    collector.add(sample, weights)
}

fn label<'a>(key: &str, cell: &'a str) -> Value<'a> {
    let number = match key {
        labels::PROCESS | labels::THREAD => None,
        // pandas writes a column of ids with gaps as `40.0`.
        _ if TASK.contains(&key) => {
            Decimal::parse(cell).ok().filter(|id| id.places == 0).map(Decimal::whole)
        }
        _ => cell.parse().ok().filter(|_| cell == "0" || !cell.starts_with(['0', '+'])),
    };
    number.map_or(Value::Text(from_csv_cell(cell)), |number| Value::Number(number, ""))
}

fn column(name: &str) -> Column {
    let mut units = UNIT_SUFFIXES.iter();
    let named =
        units.find_map(|(unit, suffix)| Some(Column::new(name.strip_suffix(suffix)?, unit)));
    named.unwrap_or_else(|| {
        Column::new(name, if name == "bytes" { Column::BYTES } else { Column::COUNT })
    })
}

/// The positions of the columns.
#[derive(Clone)]
struct Layout {
    width: usize,
    stack: usize,
    start: Option<usize>,
    labels: Vec<(usize, String)>,
    weights: Vec<usize>,
    locale: Locale,
}

impl Layout {
    /// A column that somebody added is a weight if it holds numbers, and else a label.
    fn of(table: &Table) -> Result<Self> {
        let header = &table.header;
        let (mut has_rows, mut has_digits) = (false, vec![false; header.names.len()]);
        table.peek(|cells| {
            has_rows = true;
            for (at, has_digits) in has_digits.iter_mut().enumerate() {
                *has_digits |= Locale::default().count(cells.get(at)).is_ok();
            }
        });
        let (mut labels, mut weights) = (Vec::new(), Vec::new());
        for (at, name) in header.names.iter().map(|name| snake_case(name)).enumerate() {
            match name.strip_prefix(LABEL_PREFIX) {
                Some(key) => labels.push((at, key.into())),
                None if [STACK, LEAF, START, ""].contains(&name.as_str()) => {}
                None if TASK.contains(&name.as_str()) || has_rows && !has_digits[at] => {
                    labels.push((at, name))
                }
                None => weights.push(at),
            }
        }
        if weights.is_empty() {
            return Err(Place::Whole.invalid("no column holds weights; add one such as `samples`"));
        }
        Ok(Self {
            width: header.names.len(),
            stack: header.position(&[STACK]).unwrap_or_default(),
            start: header.position(&[START]),
            locale: table.locale(&weights),
            labels,
            weights,
        })
    }

    /// Replaces `weights` with those of the row, and returns its time.
    fn numbers(
        &mut self,
        cells: Cells,
        weights: &mut Vec<Decimal>,
    ) -> std::result::Result<i64, Cause> {
        cells.check(self.stack, self.width)?;
        weights.clear();
        for &at in &self.weights {
            weights.push(self.locale.number(cells.get(at))?);
        }
        let time = self.start.map_or(Ok(0.into()), |at| self.locale.count(cells.get(at)))?;
        Ok(time.whole().clamp(-limits::TIME_NS, limits::TIME_NS))
    }
}
