//! The flat form: each row has a whole stack, root first, joined by `/`.

use memchr::memchr_iter;
use stackpipe_model::{Decimal, Place, Result, Sample, StackId, Tables};
use stackpipe_text::{Cells, Header, Line, Splitter, Table};

use super::columns::WpaColumns;
use super::{ITSELF, NO_STACK, ROOT};
use crate::collect::ProfileCollector;
use crate::parallel;
use crate::prefixes::StackTexts;

/// Takes the place of each `/` that ends a frame. No stack cell has a line break.
const SEPARATOR: char = '\n';

pub(super) fn read(
    table: Table,
    columns: &WpaColumns,
    empty: &ProfileCollector,
) -> Result<ProfileCollector> {
    let reader = || PathReader {
        columns: columns.clone(),
        stacks: StackTexts::new(SEPARATOR as u8),
        splitter: Splitter::default(),
        path: String::new(),
        weights: Vec::new(),
    };
    // A number can teach how later ones are to be read.
    let in_order = !columns.locale.is_settled();
    parallel::read_lines(table.blocks, empty, in_order, reader, |collector, reader, line| {
        reader.read(collector, &table.header, line)
    })
}

/// What one thread keeps from row to row.
struct PathReader {
    columns: WpaColumns,
    stacks: StackTexts,
    splitter: Splitter,
    path: String,
    weights: Vec<Decimal>,
}

impl PathReader {
    fn read(
        &mut self,
        collector: &mut ProfileCollector,
        header: &Header,
        line: Line,
    ) -> Result<()> {
        let Self { columns, stacks, splitter, path, weights } = self;
        let Some(cells) = header.row(splitter, line) else { return Ok(()) };
        if cells.is_total(columns.stack) {
            return Ok(());
        }
        let time = match columns.numbers(cells, weights) {
            Ok(time) => time,
            Err(cause) => {
                collector.faults.unread(line.number, cause);
                return Ok(());
            }
        };
        let tables = &mut collector.profile.tables;
        let stack = match cells.get(columns.stack) {
            "" | NO_STACK => leaf_alone(tables, columns, cells),
            cell => {
                separate(
                    cell.strip_prefix(ROOT).map_or(cell, |it| it.trim_start_matches('/')),
                    path,
                );
                stacks.stack(tables, path, Place::Line(line.number), super::frame)?
            }
        };
        let origin = columns.origin(tables, |at| cells.get(at));
        collector.add(Sample { stack, time, ..origin }, weights)
    }
}

/// The stack of a row that has none, but may say where the sample fell.
fn leaf_alone(tables: &mut Tables, columns: &WpaColumns, cells: Cells) -> StackId {
    let module = cells.get(columns.module);
    let function = cells.get(columns.function);
    if module.is_empty() {
        return StackId::NONE;
    }
    let broken = tables.push_marker(StackId::NONE, Tables::BROKEN);
    let leaf = super::frame(
        tables,
        &format!("{module}!{}", if function.is_empty() { "?" } else { function }),
    );
    tables.stacks.push(broken, leaf)
}

/// Replaces `path` with `cell`, its frames joined by [`SEPARATOR`]. A function's name can hold a
/// `/`, so that ends it only where another frame starts.
fn separate(cell: &str, path: &mut String) {
    path.clear();
    let mut start = 0;
    let mut in_function = false;
    for end in memchr_iter(b'/', cell.as_bytes()).chain([cell.len()]) {
        let piece = &cell[start..end];
        let has_module =
            piece.bytes().find(|byte| matches!(byte, b'!' | b'<' | b'>' | b'(' | b':'))
                == Some(b'!');
        let is_new = has_module || !in_function || piece.starts_with('[') && piece.ends_with(']');
        if start > 0 {
            path.push(if is_new { SEPARATOR } else { '/' });
        }
        path.push_str(piece);
        start = end + 1;
        in_function = has_module || !is_new;
    }
    if let Some(stack) = path.strip_suffix(ITSELF) {
        let (callers, leaf) = stack.rsplit_once(SEPARATOR).unwrap_or(("", stack));
        let is_repeat = leaf.is_empty() || callers.rsplit(SEPARATOR).next() == Some(leaf);
        path.truncate(if is_repeat { callers.len() } else { stack.len() });
    }
}
