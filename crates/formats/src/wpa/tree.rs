//! The tree form: a row is one frame, or one group of the columns left of the stack.
//!
//! Weights are inclusive, so a row keeps what its children leave over; that is also where the
//! weight of collapsed rows ends up. `|- ` opens one of several children, one bar deeper. A frame
//! with no dash is the only child of the row above.

use stackpipe_model::{Error, Place, Result, Sample, StackId};

use super::columns::Columns;
use super::{NO_STACK, ROOT};
use crate::collect::{Collector, check_depth};
use crate::number::Decimal;
use crate::text::table::{Cells, Table};

pub(super) fn read(table: Table, columns: Columns, collector: Collector) -> Result<Collector> {
    let mut tree = Tree {
        groups: vec![String::new(); columns.stack],
        origin: Sample::default(),
        columns,
        collector,
        open: Vec::new(),
        rests: Vec::new(),
        weights: Vec::new(),
    };
    let faults = table.rows(|line, cells| tree.row(line, cells))?;
    tree.close_from(0)?;
    tree.collector.faults.merge(faults);
    Ok(tree.collector)
}

/// A row whose children may still follow.
struct Open {
    /// A group's column; for a frame, the stack's column plus its bars.
    rank: usize,
    sample: Sample,
    /// Its numbers could be read.
    has_weights: bool,
}

struct Tree {
    columns: Columns,
    collector: Collector,
    /// The cells left of the stack that apply to this row, each printed only where it changes.
    groups: Vec<String>,
    origin: Sample,
    open: Vec<Open>,
    /// For each open row, one weight per column: what its children so far leave over.
    rests: Vec<Decimal>,
    weights: Vec<Decimal>,
}

impl Tree {
    fn row(&mut self, line: u64, cells: Cells) -> Result<()> {
        let numbers = self.columns.numbers(cells, &mut self.weights);
        if let Err(cause) = numbers {
            self.collector.faults.unread(line, cause);
        }
        let cell = cells.get(self.columns.stack);
        for at in 0..self.groups.len() {
            let group = cells.get(at);
            if Some(at) != self.columns.line && !group.is_empty() && group != self.groups[at] {
                self.close_from(at)?;
                self.groups[at..].fill(String::new());
                self.groups[at] = group.into();
                let group = |at| self.groups.get(at).map_or("", String::as_str);
                self.origin = self.columns.origin(&mut self.collector.profile.tables, group);
                self.push(at, StackId::NONE, numbers.is_ok())?;
            }
        }
        // A row with neither group nor frame is one of the samples that the row above adds up.
        if cell.is_empty() {
            return Ok(());
        }
        let name = cell.trim_start_matches(['|', ' ', '\u{A0}']);
        let art = &cell[..cell.len() - name.len()];
        let rank = self.columns.stack + art.bytes().filter(|&byte| byte == b'|').count();
        let branch = name.strip_prefix('-').filter(|_| art.ends_with('|')).map(str::trim_start);
        let is_top = matches!(name, ROOT | NO_STACK);
        self.close_from(if branch.is_some() || is_top { rank } else { rank + 1 })?;
        let mut stack = self.open.last().map_or(StackId::NONE, |open| open.sample.stack);
        if !is_top {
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
        self.open.push(Open { rank, sample: Sample { stack, ..self.origin }, has_weights });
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
                    self.collector.profile.ledger.warn(
                        "some rows of the tree weigh less than their \
                         children; copy the rows without gaps",
                    );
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
