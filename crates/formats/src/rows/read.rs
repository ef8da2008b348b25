//! Reads our CSV, also after a spreadsheet has saved it again.

mod layout;

use std::io::Read;

use layout::Layout;
use stackpipe_model::{Place, Profile, Result, Sample};
use stackpipe_text::escape::from_csv_cell;

use super::{LEAF, STACK, TASK};
use crate::collect::{Collector, frame};
use crate::labels::{self, Value};
use crate::number::Decimal;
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
    let mut collector = Collector::new(layout.columns(&table.header), options.grain);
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
