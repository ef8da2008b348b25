//! Reads our CSV, also after a spreadsheet has saved it again.

mod layout;

use std::io::Read;

use layout::ColumnRoles;
use stackpipe_model::{Decimal, NoteKind, Place, Profile, Result, Sample};
use stackpipe_text::escape::from_csv_cell;
use stackpipe_text::{Header, Line, Splitter, Table};

use super::{LEAF, STACK, TASK};
use crate::collect::{ProfileCollector, frame};
use crate::labels::{self, Value};
use crate::prefixes::StackTexts;
use crate::{Head, ReadOptions, parallel};

pub(super) fn recognises(head: &Head) -> bool {
    Header::is_in(head.text(), is_header)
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
    let mut table = Table::open(input, options.encoding, is_header, "a `stack` column")?;
    table.set_free_text(table.header.position(&[STACK]));
    let layout = ColumnRoles::of(&table)?;
    let mut collector = ProfileCollector::new(layout.columns(&table.header), options.grain);
    collector.profile.schema.timed = layout.start.is_some();
    let reader = || RowReader {
        layout: layout.clone(),
        stacks: StackTexts::new(b';'),
        splitter: Splitter::default(),
        weights: Vec::new(),
    };
    // A number can teach how later ones are to be read.
    let in_order = !layout.locale.is_settled();
    let each = |collector: &mut _, reader: &mut _, line: Line| {
        read_row(collector, reader, &table.header, line)
    };
    let all = parallel::read_lines(table.blocks, &collector, in_order, reader, each)?;
    Ok(all.finish("the table has no rows"))
}

/// What one thread keeps from row to row.
struct RowReader {
    layout: ColumnRoles,
    stacks: StackTexts,
    splitter: Splitter,
    weights: Vec<Decimal>,
}

fn read_row(
    collector: &mut ProfileCollector,
    reader: &mut RowReader,
    header: &Header,
    line: Line,
) -> Result<()> {
    let RowReader { layout, stacks, splitter, weights } = reader;
    let Some(cells) = header.row(splitter, line) else { return Ok(()) };
    if cells.is_total(layout.stack) {
        return Ok(());
    }
    let time = match layout.numbers(cells, weights) {
        Ok(time) => time,
        Err(cause) => {
            collector.faults.unread(line.number, cause);
            return Ok(());
        }
    };
    let Profile { tables, ledger, .. } = &mut collector.profile;
    if layout.weights.iter().any(|&at| cells.get(at).contains("E+")) {
        ledger.warn(NoteKind::Assumed.note(
            "some weights are in a spreadsheet's notation, such as 1.23E+11, and have lost digits",
        ));
    }
    let text = from_csv_cell(cells.raw(layout.stack));
    let unescaped = |tables: &mut _, name: &str| frame(tables, &super::unescape(name));
    let stack = stacks.stack(tables, text, Place::Line(line.number), unescaped)?;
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
