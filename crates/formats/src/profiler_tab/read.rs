//! Reads the tree. A row that cannot be read still holds its place, so that its callees keep theirs.

use std::io::Read;

use stackpipe_model::escape::from_csv_cell;
use stackpipe_model::{Column, Place, Profile, Result, Sample, StackId, units};

use crate::collect::{Collector, call, check_depth, frame, in_unit};
use crate::memo::FrameMemo;
use crate::number::{Cause, Decimal, Locale};
use crate::text::table::{Cells, Header, Table};
use crate::{Head, ReadOptions};

const NEEDED: &str = "Depth, Function and Excl Time";

pub(super) fn recognises(head: &Head) -> bool {
    Header::is_in(head, is_start)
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
    let mut table = Table::open(input, options, is_start, NEEDED)?;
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
    let mut tree = Tree {
        locale: table.locale(&numbers.collect::<Vec<_>>()),
        collector: Collector::new(columns.into(), options.grain),
        at,
        levels: Vec::new(),
        name: String::new(),
        frames: FrameMemo::default(),
        skipped_levels: 0,
        mismatches: (0, u64::MAX),
    };
    table.needed = at.all().max().map(|last| last + 1);
    let faults = table.rows(|line, cells| tree.row(line, cells))?;
    tree.collector.faults.merge(faults);
    in_unit(tree.finish(), options.unit.as_deref())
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

#[derive(Clone, Copy)]
struct Positions {
    depth: usize,
    function: usize,
    exclusive: usize,
    module: Option<usize>,
    calls: Option<usize>,
    inclusive: Option<usize>,
}

impl Positions {
    fn all(self) -> impl Iterator<Item = usize> {
        let optional = [self.module, self.calls, self.inclusive].into_iter().flatten();
        optional.chain([self.depth, self.function, self.exclusive])
    }

    fn of(header: &Header) -> Option<Self> {
        Some(Self {
            depth: header.position(&["Depth"])?,
            function: header.position(&["Function"])?,
            exclusive: header.position(&["Excl Time"])?,
            module: header.position(&["Module"]),
            calls: header.position(&["# of Calls"]),
            inclusive: header.position(&["Incl Time"]),
        })
    }
}

/// A row whose callees may still follow.
struct Level {
    stack: StackId,
    line: u64,
    /// The part of its inclusive time that no row has explained yet, and how much of that rounding
    /// could explain.
    rest: Option<(i128, i128)>,
}

impl Level {
    fn is_explained(&self) -> bool {
        self.rest.is_none_or(|(rest, slack)| rest.abs() <= slack)
    }
}

struct Tree {
    collector: Collector,
    at: Positions,
    locale: Locale,
    levels: Vec<Level>,
    name: String,
    frames: FrameMemo,
    skipped_levels: usize,
    /// How many rows do not add up, and the first one's line.
    mismatches: (u64, u64),
}

impl Tree {
    fn row(&mut self, line: u64, cells: Cells) -> Result<()> {
        let depth =
            self.locale.count(cells.get(self.at.depth)).ok().filter(|depth| depth.places == 0);
        let depth = depth.and_then(|depth| usize::try_from(depth.digits).ok());
        let weights =
            depth.ok_or("Depth is no whole number from 0 up").and_then(|_| self.weights(cells));
        // A row with no depth is the callee of the last row that still has time to explain.
        let open = || self.levels.iter().rposition(|it| !it.is_explained()).map_or(0, |at| at + 1);
        let depth = depth.unwrap_or_else(open);
        self.descend_to(depth, line)?;
        let stack = self.stack(cells);
        let inclusive = self.locale.count(cells.get(self.at.inclusive)).ok().map(Decimal::fine);
        if let Some(caller) = self.levels.last_mut() {
            caller.rest = caller.rest.zip(inclusive).map(|((rest, slack), it)| (rest - it, slack));
        }
        let rest =
            inclusive.zip(weights.ok()).map(|(all, [own, _])| (all - own.fine(), all.abs() / 1000));
        self.levels.push(Level { stack, line, rest });
        match weights {
            Ok(weights) if weights == [Decimal::default(); 2] => {}
            Ok(weights) => self.collector.add(Sample { stack, ..Sample::default() }, &weights)?,
            Err(cause) => self.collector.faults.unread(line, cause),
        }
        Ok(())
    }

    fn weights(&mut self, cells: Cells) -> std::result::Result<[Decimal; 2], Cause> {
        if cells.count() <= self.at.exclusive {
            return Err("the row is short of columns");
        }
        let time = cells.get(self.at.exclusive);
        // Times are whole as a rule, but a point may well be a decimal one.
        let time =
            if time.contains('.') { self.locale.number(time) } else { self.locale.count(time) };
        let calls = Some(cells.get(self.at.calls)).filter(|calls| !calls.is_empty());
        Ok([time?, self.locale.count(calls.unwrap_or("0"))?])
    }

    /// Leaves exactly `depth` levels open.
    fn descend_to(&mut self, depth: usize, line: u64) -> Result<()> {
        for level in
            self.levels.drain(depth.min(self.levels.len())..).filter(|it| !it.is_explained())
        {
            self.mismatches = (self.mismatches.0 + 1, self.mismatches.1.min(level.line));
        }
        if depth > self.levels.len() && self.skipped_levels == 0 {
            let warning = format!(
                "line {line}: Depth jumps by more than one; missing callers are shown as ?"
            );
            self.collector.profile.ledger.warn(warning);
        }
        self.skipped_levels = self.skipped_levels.saturating_add(depth - self.levels.len());
        check_depth(self.skipped_levels.max(depth), Place::Line(line))?;
        while self.levels.len() < depth {
            let caller = self.caller();
            let stack = call(&mut self.collector.profile.tables, caller, "?");
            self.levels.push(Level { stack, line, rest: None });
        }
        Ok(())
    }

    fn caller(&self) -> StackId {
        self.levels.last().map_or(StackId::NONE, |level| level.stack)
    }

    /// A root's module means nothing.
    fn stack(&mut self, cells: Cells) -> StackId {
        let (caller, module) = (self.caller(), from_csv_cell(cells.get(self.at.module)));
        self.name.clear();
        if !module.is_empty() && !caller.is_none() {
            self.name.extend([module, "!"]);
        }
        self.name += from_csv_cell(cells.get(self.at.function));
        let tables = &mut self.collector.profile.tables;
        let frame = self.frames.get_or(&self.name, || frame(tables, &self.name));
        tables.stacks.push(caller, frame)
    }

    fn finish(mut self) -> Profile {
        let open = self.levels.iter().filter(|level| !level.is_explained());
        let (count, first) =
            open.fold(self.mismatches, |(count, first), it| (count + 1, first.min(it.line)));
        if count > 0 {
            self.collector.profile.ledger.warn(format!(
                "line {first}: Incl Time is not Excl Time plus the callees' Incl Time ({} in all); \
                 rows may be missing, and only Excl Time is counted",
                units::count(count)
            ));
        }
        self.collector.finish("the call tree has no rows with time or calls")
    }
}
