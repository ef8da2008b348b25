//! Writes a table again in the one spelling that its collapser takes, however it was saved.

use stackpipe_model::{Decimal, Place, Result, units};
use stackpipe_text::{Cells, Header, Line, Splitter, Table, escape};

use super::ascii;
use super::survey::{FoldedSize, Survey};

const VTUNE_COLUMNS: [&str; 2] = ["Function Stack", "CPU Time:Self"];
const VSPROF_COLUMNS: [&str; 3] = ["Level", "Function Name", "Number of Calls"];
const VSPROF_HEADER: &str = "Level,Function Name,Number of Calls,Elapsed Inclusive Time %,Elapsed \
    Exclusive Time %,Avg Elapsed Inclusive Time,Avg Elapsed Exclusive Time,Module Name,\n";

pub(super) fn is_vtune(header: &Header) -> bool {
    VTUNE_COLUMNS.iter().all(|name| header.position(&[name]).is_some())
}

pub(super) fn is_vsprof(header: &Header) -> bool {
    VSPROF_COLUMNS.iter().all(|name| header.position(&[name]).is_some())
}

/// A function's name has a space before it for each caller. Its own time is in seconds.
pub(super) fn vtune(text: &str) -> Result<Survey> {
    let mut bytes = text.as_bytes();
    let table = Table::open(&mut bytes, None, is_vtune, &VTUNE_COLUMNS.join(" and "))?;
    let [function, seconds] = positions(&table.header, VTUNE_COLUMNS);
    let module = table.header.position(&["Module"]);
    let mut locale = table.locale(&[seconds]);
    let mut rows = format!("{},Module\n", VTUNE_COLUMNS.join(","));
    let mut size = FoldedSize::default();
    let mut total = 0u64;
    each_row(table, function, seconds, |place, indent, cells| {
        let depth = spaces(cells.raw(function)) + if function == 0 { indent } else { 0 };
        // The root is called `Total`. A second one is the sum that a spreadsheet puts below.
        if depth == 0 && total > 0 && cells.get(function).eq_ignore_ascii_case("Total") {
            return Ok(());
        }
        let seconds = locale.number(cells.get(seconds)).map_err(|cause| place.invalid(cause))?;
        let milliseconds = u64::try_from((seconds.billionths() + 500_000) / 1_000_000);
        let milliseconds = milliseconds.map_err(|_| place.invalid("its time is out of range"))?;
        total = total.saturating_add(milliseconds);
        let name = quoted(cells.get(function));
        let module = ascii::hide(cells.get(module));
        let row = format!("{name},{}.{:03},{module}\n", milliseconds / 1000, milliseconds % 1000);
        rows += &" ".repeat(depth);
        rows += &row;
        size.add_row(depth, &row)
    })?;
    Ok(Survey { text: rows, total: Some(total) })
}

/// The row of level 0 is the program, and those of level 1 take its place as roots.
pub(super) fn vsprof(text: &str) -> Result<Survey> {
    let mut bytes = text.as_bytes();
    let table = Table::open(&mut bytes, None, is_vsprof, &VSPROF_COLUMNS.join(", "))?;
    let [level, function, calls] = positions(&table.header, VSPROF_COLUMNS);
    let mut locale = table.locale(&[calls]);
    let mut rows = String::from(VSPROF_HEADER);
    let mut size = FoldedSize::default();
    let mut deepest_next = 1;
    each_row(table, function, level.max(calls), |place, _, cells| {
        let mut whole = |column| match locale.count(cells.get(column)) {
            Ok(Decimal { digits: digits @ 0.., places: 0 }) => Ok(digits.unsigned_abs()),
            Ok(_) => Err(place.invalid("a level or a number of calls is no whole number")),
            Err(cause) => Err(place.invalid(cause)),
        };
        let level = whole(level)?;
        if level > deepest_next {
            return Err(place.invalid("it skips a level"));
        }
        deepest_next = level.max(1) + 1;
        let name = quoted(cells.get(function));
        rows +=
            &format!("\"{}\",{name},\"{}\",\n", units::count(level), units::count(whole(calls)?));
        size.add_row(level as usize, &name)
    })?;
    Ok(Survey { text: rows, total: None })
}

fn positions<const N: usize>(header: &Header, names: [&str; N]) -> [usize; N] {
    names.map(|name| header.position(&[name]).unwrap_or(0))
}

/// Calls `each` with the place, the indentation and the cells of every row. A row must have the
/// columns `function` and `needed`.
fn each_row(
    table: Table,
    function: usize,
    needed: usize,
    mut each: impl FnMut(Place, usize, Cells) -> Result<()>,
) -> Result<()> {
    let Table { header, blocks, .. } = table;
    let mut splitter = Splitter::default();
    let each_line = |line: Line| {
        // Indentation can stand before the quotes of the first cell.
        let indent = spaces(line.text);
        let cells = header.row(&mut splitter, Line { text: &line.text[indent..], ..line });
        let Some(cells) = cells.filter(|cells| !cells.is_total(function)) else { return Ok(()) };
        let place = Place::Line(line.number);
        cells
            .check(needed.max(function), header.names.len())
            .map_err(|cause| place.invalid(cause))?;
        each(place, indent, cells)
    };
    blocks.each_line(each_line).map(drop)
}

fn spaces(text: &str) -> usize {
    text.bytes().take_while(|&byte| byte == b' ').count()
}

/// The collapsers end a name at its first quote.
fn quoted(name: &str) -> String {
    let name = ascii::hide(escape::from_csv_cell(name));
    format!("\"{}\"", name.replace('"', &ascii::hidden('"'.into())))
}
