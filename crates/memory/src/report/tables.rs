//! The rows and columns of the memory reports.

use crate::Change::{Committed, Decommitted, Released, Reserved, Unmatched};
use crate::{Change, Figures, OwnerMemory, ProcessMemory};
use serde_json::{Value, json};

use stackpipe_report::table::{Cell, Table};

/// The figures of a process or of one of its owners, in all or in one interval.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub(super) process: &'a ProcessMemory,
    owner: Option<&'a OwnerMemory>,
    pub(super) figures: &'a Figures,
    is_interval: bool,
}

impl<'a> Row<'a> {
    pub(super) fn of(process: &'a ProcessMemory) -> Self {
        Self { process, owner: None, figures: &process.account.total, is_interval: false }
    }

    pub(super) fn owners(self) -> impl Iterator<Item = Self> {
        let owners = self.process.owners.iter();
        owners.map(move |owner| Self { owner: Some(owner), figures: &owner.account.total, ..self })
    }

    pub(super) fn intervals(self) -> impl Iterator<Item = Self> {
        let account = self.owner.map_or(&self.process.account, |owner| &owner.account);
        account.intervals.iter().map(move |figures| Self { figures, is_interval: true, ..self })
    }

    fn bytes(self, change: Change) -> Cell {
        Cell::Bytes(self.figures.tally(change).bytes)
    }

    fn count(self, change: Change) -> Cell {
        Cell::Count(self.figures.tally(change).count)
    }

    fn peak_time(self) -> Cell {
        let committed = self.figures.committed;
        (committed.peak > 0).then_some(Cell::Nanoseconds(committed.peak_time)).into()
    }

    fn at_process_peak(self) -> Cell {
        let owner = self.owner.filter(|_| !self.is_interval);
        owner.map(|owner| Cell::Bytes(owner.at_process_peak)).into()
    }
}

/// A key for programs, a heading for people, and how to fill it.
type Column = (&'static str, &'static str, fn(Row) -> Cell);

const PROCESS: [Column; 2] = [
    ("process", "Process", |row| Cell::text(&row.process.name)),
    ("pid", "PID", |row| Cell::id(row.process.pid)),
];
const OWNER: [Column; 1] =
    [("owner", "Owner", |row| row.owner.map(|owner| Cell::text(&owner.name)).into())];
const WINDOW: [Column; 2] = [
    ("start_ns", "From", |row| Cell::Nanoseconds(row.figures.window.start)),
    ("end_ns", "", |row| Cell::Nanoseconds(row.figures.window.end)),
];
const BYTES: [Column; 5] = [
    ("reserved_bytes", "Reserved", |row| row.bytes(Reserved)),
    ("committed_bytes", "Committed", |row| row.bytes(Committed)),
    ("decommitted_bytes", "Decommitted", |row| row.bytes(Decommitted)),
    ("released_bytes", "Released", |row| row.bytes(Released)),
    ("unmatched_free_bytes", "Unmatched frees", |row| row.bytes(Unmatched)),
];
const COUNTS: [Column; 5] = [
    ("reserved_count", "Calls", |row| row.count(Reserved)),
    ("committed_count", "Calls", |row| row.count(Committed)),
    ("decommitted_count", "Calls", |row| row.count(Decommitted)),
    ("released_count", "Calls", |row| row.count(Released)),
    ("unmatched_free_count", "Calls", |row| row.count(Unmatched)),
];
const LIVE: [Column; 2] = [
    ("live_reserved_bytes", "Live reserved", |row| Cell::Bytes(row.figures.reserved.live)),
    ("live_committed_bytes", "Live committed", |row| Cell::Bytes(row.figures.committed.live)),
];
const PEAK: [Column; 3] = [
    ("peak_reserved_bytes", "", |row| Cell::Bytes(row.figures.reserved.peak)),
    ("peak_committed_bytes", "Peak committed", |row| Cell::Bytes(row.figures.committed.peak)),
    ("peak_time_ns", "Peak at", |row| row.peak_time()),
];
const EXIT: [Column; 1] =
    [("exit_ns", "Exit at", |row| row.process.exit.map(Cell::Nanoseconds).into())];
const AT_PROCESS_PEAK: [Column; 1] =
    [("at_process_peak_bytes", "At process peak", |row| row.at_process_peak())];

/// One table of the text report.
pub(super) enum Section {
    Held,
    Changed,
    Owners,
    Intervals,
}

pub(super) fn text<'a>(section: Section, rows: impl Iterator<Item = Row<'a>>) -> Table {
    let rows: Vec<_> = rows.collect();
    let owner: &[_] = if rows.iter().any(|row| row.owner.is_some()) { &OWNER } else { &[] };
    let changes: Vec<_> = BYTES.into_iter().zip(COUNTS).flat_map(<[_; 2]>::from).collect();
    let columns = match section {
        Section::Held => [&PROCESS[..], &LIVE, &PEAK, &EXIT].concat(),
        Section::Changed => [&PROCESS[..], &changes].concat(),
        Section::Owners => [&PROCESS[..], owner, &LIVE, &AT_PROCESS_PEAK, &PEAK].concat(),
        Section::Intervals => [&WINDOW[..], &PROCESS, owner, &BYTES, &LIVE].concat(),
    };
    let mut table = table(&columns, rows.iter().copied());
    if rows.len() > 1 && matches!(section, Section::Held | Section::Changed) {
        let totals = columns[1..].iter().map(|column| total(column, &rows));
        table.push([Cell::text("Total")].into_iter().chain(totals));
    }
    table
}

/// The sum of a column. Peaks come at different times, so they have none.
fn total(column: &Column, rows: &[Row]) -> Cell {
    let add = |sum, cell| match (sum, cell) {
        (Cell::Bytes(sum), Cell::Bytes(bytes)) => Cell::Bytes(sum.saturating_add(bytes)),
        (Cell::Count(sum), Cell::Count(count)) => Cell::Count(sum + count),
        _ => Cell::Empty,
    };
    let is_peak = PEAK.iter().any(|peak| peak.0 == column.0);
    rows.iter().filter(|_| !is_peak).map(|&row| column.2(row)).reduce(add).into()
}

/// Every column, for CSV.
pub(super) fn data<'a>(has_owners: bool, rows: impl Iterator<Item = Row<'a>>) -> Table {
    let [owner, at_peak]: [&[_]; 2] =
        if has_owners { [&OWNER, &AT_PROCESS_PEAK] } else { [&[], &[]] };
    table(&[&PROCESS[..], owner, &figures(), at_peak, &EXIT].concat(), rows)
}

/// A row for JSON, without what the object around it already says.
pub(super) fn object(row: Row) -> Value {
    let columns = match (row.is_interval, row.owner) {
        (true, _) => figures(),
        (false, Some(_)) => [&OWNER[..], &figures(), &AT_PROCESS_PEAK].concat(),
        (false, None) => [&PROCESS[..], &figures(), &EXIT].concat(),
    };
    json!(table(&columns, [row].into_iter()))[0].take()
}

fn figures() -> Vec<Column> {
    [&WINDOW[..], &BYTES, &COUNTS, &LIVE, &PEAK].concat()
}

fn table<'a>(columns: &[Column], rows: impl Iterator<Item = Row<'a>>) -> Table {
    let mut table = Table::new(columns.iter().map(|column| (column.0, column.1)));
    rows.for_each(|row| table.push(columns.iter().map(|column| column.2(row))));
    table
}

/// The live ranges of `processes`, which `--address` takes back as `low-high`.
pub(super) fn ranges<'a>(processes: impl Iterator<Item = Row<'a>>) -> Table {
    let own = [("state", "State"), ("low", "Low"), ("high", "High"), ("size_bytes", "Size")];
    let mut table = Table::new(PROCESS.iter().map(|column| (column.0, column.1)).chain(own));
    for row in processes {
        let ProcessMemory { reserved_ranges, committed_ranges, .. } = row.process;
        for (state, ranges) in [("reserved", reserved_ranges), ("committed", committed_ranges)] {
            for range in ranges {
                let [low, high] = [range.start, range.end].map(|at| Cell::Text(format!("{at:#x}")));
                let size = Cell::Bytes(i64::try_from(range.end - range.start).unwrap_or(i64::MAX));
                let process = PROCESS.iter().map(|column| column.2(row));
                table.push(process.chain([Cell::text(state), low, high, size]));
            }
        }
    }
    table
}
