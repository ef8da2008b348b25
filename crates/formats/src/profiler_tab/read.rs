//! Reads the tree. A row that cannot be read still holds its place, so that its callees keep
//! theirs.

use std::io::Read;
use std::{mem, thread};

use stackpipe_data::Consumer;
use stackpipe_model::{Column, Decimal, NoteKind, Place, Profile, Result, Sample, StackId, units};
use stackpipe_text::{Header, Locale, Table};

use super::parse::{Positions, TabBatch, TabParser, TabRow};
use crate::collect::{ProfileCollector, call, check_depth, frame, in_unit};
use crate::memo::FrameMemo;
use crate::{Head, ReadOptions};

const NEEDED: &str = "Depth, Function and Excl Time";
const WAITING_BATCHES: usize = 8;

pub(super) fn recognises(head: &Head) -> bool {
    Header::is_in(head.text(), is_start)
}

fn is_start(header: &Header) -> bool {
    header.position(&["Excl Time", "Incl Time"]).is_some() || is_root_row(&header.names)
}

/// The first row of a file that has lost its header.
fn is_root_row(cells: &[String]) -> bool {
    let is_number =
        |&column: &usize| Locale::default().count(cells[column].trim_end_matches('%')).is_ok();
    cells.len() >= 9
        && cells[4] == "0"
        && [0, 1, 2, 3, 7, 8].iter().all(is_number)
        && !is_number(&5)
}

pub(super) fn read(input: &mut (dyn Read + Send), options: &ReadOptions) -> Result<Profile> {
    let mut table = Table::open(input, options.encoding, is_start, NEEDED)?;
    if is_root_row(&table.header.names) {
        table.supply_header(&super::HEADER);
    }
    let at = Positions::of(&table.header)
        .ok_or_else(|| Place::Whole.invalid(format!("a call tree needs the columns {NEEDED}")))?;
    table.set_free_text(Some(at.function));
    table.blocks.mend = Some(show_separator);
    let shares = ["% Incl Time", "% Excl Time"].map(|name| table.header.position(&[name]));
    let numbers = shares.into_iter().chain([at.calls, at.inclusive, Some(at.exclusive)]).flatten();
    let columns = ["time", super::CALLS].map(|name| Column::new(name, Column::COUNT));
    let parser =
        TabParser { at, follows_loss: false, locale: table.locale(&numbers.collect::<Vec<_>>()) };
    let tree = TabTree {
        collector: ProfileCollector::new(columns.into(), options.grain),
        levels: Vec::new(),
        frames: FrameMemo::default(),
        skipped_levels: 0,
        mismatches: 0,
        first_mismatch: u64::MAX,
    };
    table.needed = at.all().max().map(|last| last + 1);
    in_unit(grow(tree, table, parser)?.finish(), options.unit.as_deref())
}

/// Parses rows on this thread while another adds them to `tree`.
fn grow(tree: TabTree, table: Table, mut parser: TabParser) -> Result<TabTree> {
    thread::scope(|scope| {
        let adder = Consumer::spawn(scope, WAITING_BATCHES, move |batches| {
            let mut tree = tree;
            for TabBatch { rows, names } in batches {
                rows.iter().try_for_each(|row| tree.add(row, &names))?;
            }
            Result::Ok(tree)
        })?;
        let mut batch = TabBatch::new();
        let faults = table.rows(|line, cells| {
            match cells {
                Some(cells) => parser.parse(line, cells, &mut batch),
                None => parser.follows_loss = true,
            }
            if batch.rows.len() == TabBatch::ROWS {
                adder.send(mem::replace(&mut batch, TabBatch::new()))?;
            }
            Ok(())
        });
        let sent = adder.send(batch);
        let mut tree = adder.finish()?;
        sent?;
        tree.collector.faults.merge(faults?);
        Ok(tree)
    })
}

/// Puts `@` for the byte between a name and its signature. Which one that is, is not known: only
/// that it is no UTF-8, so it is taken to be a sign (below 0xC0) or to come before the `(`.
fn show_separator(line: &mut [u8]) {
    let mut end = 0;
    let separator = line.utf8_chunks().find_map(|chunk| {
        end += chunk.valid().len() + chunk.invalid().len();
        let next = line.get(end).copied().unwrap_or_default();
        let is_sign = matches!(chunk.invalid(), [.., 0x80..0xC0]) && !next.is_ascii_digit();
        (is_sign || chunk.invalid().len() == 1 && next == b'(').then(|| end - 1)
    });
    if let Some(at) = separator {
        line[at] = b'@';
    }
}

/// A row whose callees may still follow.
struct OpenTabRow {
    stack: StackId,
    line: u64,
    /// None if a time of it or of a callee could not be read.
    rest: Option<Remainder>,
}

/// In billionths, the part of an inclusive time that no row has explained yet.
#[derive(Clone, Copy)]
struct Remainder {
    time: i128,
    /// How much of it rounding could explain.
    slack: i128,
}

impl OpenTabRow {
    fn is_explained(&self) -> bool {
        self.rest.is_none_or(|rest| rest.time.abs() <= rest.slack)
    }
}

struct TabTree {
    collector: ProfileCollector,
    levels: Vec<OpenTabRow>,
    frames: FrameMemo,
    skipped_levels: usize,
    /// How many rows do not add up.
    mismatches: u64,
    /// The line of the first of those.
    first_mismatch: u64,
}

impl TabTree {
    fn add(&mut self, row: &TabRow, names: &str) -> Result<()> {
        let TabRow { line, depth, weights, inclusive, .. } = *row;
        if row.follows_loss {
            // The lost rows may have left any of the open ones.
            self.levels.clear();
        }
        // A row with no depth is the callee of the last row that still has time to explain.
        let open = || self.levels.iter().rposition(|it| !it.is_explained()).map_or(0, |at| at + 1);
        let depth = depth.unwrap_or_else(open);
        self.descend_to(depth, line)?;
        let caller = self.caller();
        let tables = &mut self.collector.profile.tables;
        let name = row.name(names, caller.is_none());
        let frame = self.frames.get_or(name, || frame(tables, name));
        let stack = tables.stacks.push(caller, frame);
        let inclusive = inclusive.map(Decimal::billionths);
        if let Some(caller) = self.levels.last_mut() {
            caller.rest = caller
                .rest
                .zip(inclusive)
                .map(|(rest, callee)| Remainder { time: rest.time - callee, ..rest });
        }
        let rest = inclusive.zip(weights.ok()).map(|(all, [own, _])| Remainder {
            time: all - own.billionths(),
            slack: all.abs() / 1000,
        });
        self.levels.push(OpenTabRow { stack, line, rest });
        match weights {
            Ok(weights) if weights == [Decimal::default(); 2] => {}
            Ok(weights) => self.collector.add(Sample { stack, ..Sample::default() }, &weights)?,
            Err(cause) => self.collector.faults.unread(line, cause),
        }
        Ok(())
    }

    /// Leaves exactly `depth` levels open.
    fn descend_to(&mut self, depth: usize, line: u64) -> Result<()> {
        self.close_from(depth.min(self.levels.len()));
        if depth > self.levels.len() && self.skipped_levels == 0 {
            let warning = format!(
                "line {line}: Depth jumps by more than one; missing callers are shown as ?"
            );
            self.collector.profile.ledger.warn(NoteKind::BrokenStacks.note(warning));
        }
        self.skipped_levels = self.skipped_levels.saturating_add(depth - self.levels.len());
        check_depth(self.skipped_levels.max(depth), Place::Line(line))?;
        while self.levels.len() < depth {
            let caller = self.caller();
            let stack = call(&mut self.collector.profile.tables, caller, "?");
            self.levels.push(OpenTabRow { stack, line, rest: None });
        }
        Ok(())
    }

    fn close_from(&mut self, depth: usize) {
        for level in self.levels.drain(depth..).filter(|level| !level.is_explained()) {
            self.mismatches += 1;
            self.first_mismatch = self.first_mismatch.min(level.line);
        }
    }

    fn caller(&self) -> StackId {
        self.levels.last().map_or(StackId::NONE, |level| level.stack)
    }

    fn finish(mut self) -> Profile {
        self.close_from(0);
        if self.mismatches > 0 {
            let first = self.first_mismatch;
            self.collector.profile.ledger.warn(NoteKind::Inconsistent.note(format!(
                "line {first}: Incl Time is not Excl Time plus the callees' Incl Time ({} in all); \
                 rows may be missing, and only Excl Time is counted",
                units::count(self.mismatches)
            )));
        }
        self.collector.finish("the call tree has no rows with time or calls")
    }
}
