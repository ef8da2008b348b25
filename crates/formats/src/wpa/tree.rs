//! The tree form: a row is one frame, or one group of the columns left of the stack.
//!
//! Weights are inclusive, so a row keeps what its children leave over; that is also where the
//! weight of collapsed rows ends up. `|- ` opens one of several children, one bar deeper. A frame
//! with no dash is the only child of the row above.

use stackpipe_model::{Decimal, Error, NoteKind, Place, Result, Sample, StackId};
use stackpipe_text::{Cells, Table};

use super::columns::WpaColumns;
use super::{ITSELF, NO_STACK, ROOT};
use crate::collect::{ProfileCollector, call, check_depth};

pub(super) fn read(
    table: Table,
    columns: WpaColumns,
    collector: ProfileCollector,
) -> Result<ProfileCollector> {
    let mut tree = WpaTree {
        group_columns: group_columns(&table, &columns),
        groups: vec![String::new(); table.header.names.len()],
        origin: Sample::default(),
        columns,
        collector,
        open: Vec::new(),
        lost_callers: StackId::NONE,
        rests: Vec::new(),
        weights: Vec::new(),
    };
    let faults = table.rows(|line, cells| match cells {
        Some(cells) => tree.row(line, cells),
        None => tree.lose_rows(),
    })?;
    tree.close_from(0)?;
    tree.collector.faults.merge(faults);
    Ok(tree.collector)
}

/// The columns that group the rows, outermost first. WPA puts them left of the stack. One that has
/// been moved shows in that it is filled in the first row, and never beside a frame.
fn group_columns(table: &Table, columns: &WpaColumns) -> Vec<usize> {
    let mut moved = None::<Vec<usize>>;
    table.peek(|cells| {
        let is_filled = |at: usize| !cells.get(at).is_empty();
        let right = columns.stack + 1..table.header.names.len();
        let moved = moved.get_or_insert_with(|| right.filter(|&at| is_filled(at)).collect());
        moved.retain(|&at| !is_filled(at) || !is_filled(columns.stack));
    });
    let all = (0..columns.stack).chain(moved.unwrap_or_default());
    all.filter(|at| !columns.numeric.contains(at)).collect()
}

/// A row whose children may still follow.
struct OpenWpaRow {
    /// A group's place among the groups; for a frame, the number of groups plus its bars.
    rank: usize,
    sample: Sample,
    /// Its numbers could be read.
    has_weights: bool,
}

struct WpaTree {
    columns: WpaColumns,
    collector: ProfileCollector,
    group_columns: Vec<usize>,
    /// By column, the groups that apply to this row. Each is printed only where it changes.
    groups: Vec<String>,
    origin: Sample,
    open: Vec<OpenWpaRow>,
    /// What stands for the callers of a frame that has no open row above it.
    lost_callers: StackId,
    /// For each open row, one weight per column: what its children so far leave over.
    rests: Vec<Decimal>,
    weights: Vec<Decimal>,
}

impl WpaTree {
    /// The open rows may have had children among the lost ones, so their own weights are unknown.
    /// So are the callers of the rows that follow, up to the next root.
    fn lose_rows(&mut self) -> Result<()> {
        self.rests.fill(Decimal::default());
        self.close_from(0)?;
        self.groups.fill(String::new());
        self.origin = Sample::default();
        self.lost_callers = call(&mut self.collector.profile.tables, StackId::NONE, "?");
        Ok(())
    }

    fn row(&mut self, line: u64, cells: Cells) -> Result<()> {
        let numbers = self.columns.numbers(cells, &mut self.weights);
        if let Err(cause) = numbers {
            self.collector.faults.unread(line, cause);
        }
        let cell = cells.get(self.columns.stack);
        for rank in 0..self.group_columns.len() {
            let at = self.group_columns[rank];
            let group = cells.get(at);
            if !group.is_empty() && group != self.groups[at] {
                self.close_from(rank)?;
                self.group_columns[rank..].iter().for_each(|&inner| self.groups[inner].clear());
                self.groups[at] = group.into();
                let group = |at| self.groups.get(at).map_or("", String::as_str);
                self.origin = self.columns.origin(&mut self.collector.profile.tables, group);
                self.push(rank, StackId::NONE, numbers.is_ok())?;
            }
        }
        // A row with neither group nor frame is one of the samples that the row above adds up.
        if cell.is_empty() {
            return Ok(());
        }
        let name = cell.trim_start_matches(['|', ' ', '\u{A0}']);
        let art = &cell[..cell.len() - name.len()];
        let rank = self.group_columns.len() + art.bytes().filter(|&byte| byte == b'|').count();
        let branch = name.strip_prefix('-').filter(|_| art.ends_with('|')).map(str::trim_start);
        let is_top = matches!(name, ROOT | NO_STACK);
        self.close_from(if branch.is_some() || is_top { rank } else { rank + 1 })?;
        let mut stack = self.open.last().map_or(self.lost_callers, |open| open.sample.stack);
        if is_top {
            stack = StackId::NONE;
        } else if !name.ends_with(ITSELF) {
            let tables = &mut self.collector.profile.tables;
            let frame = super::frame(tables, branch.unwrap_or(name));
            stack = tables.stacks.push(stack, frame);
        }
        check_depth(self.open.len(), Place::Line(line))?;
        self.push(rank, stack, numbers.is_ok())
    }

    /// Opens a row, and takes its weights from the nearest ancestor that has any.
    fn push(&mut self, rank: usize, stack: StackId, has_weights: bool) -> Result<()> {
        if has_weights {
            let parent = self.rests.len().saturating_sub(self.weights.len());
            for (rest, &weight) in self.rests[parent..].iter_mut().zip(&self.weights) {
                *rest = rest.minus(weight).ok_or(Error::Overflow)?;
            }
            self.rests.extend_from_slice(&self.weights);
        }
        self.open.push(OpenWpaRow { rank, sample: Sample { stack, ..self.origin }, has_weights });
        Ok(())
    }

    fn close_from(&mut self, rank: usize) -> Result<()> {
        let width = self.collector.profile.schema.columns.len();
        while let Some(open) = self.open.pop_if(|open| open.rank >= rank) {
            let start = self.rests.len() - if open.has_weights { width } else { 0 };
            let rests = &mut self.rests[start..];
            for (column, rest) in rests.iter_mut().enumerate().filter(|(_, rest)| rest.digits < 0) {
                // WPA rounds times and sizes for display; only the first column need be exact.
                if column == 0 {
                    self.collector.profile.ledger.warn(NoteKind::Inconsistent.note(
                        "some rows of the tree weigh less than their \
                         children; copy the rows without gaps",
                    ));
                }
                *rest = Decimal::default();
            }
            if rests.iter().any(|rest| rest.digits != 0) {
                self.collector.add(open.sample, rests)?;
            }
            self.rests.truncate(start);
        }
        Ok(())
    }
}
