//! The rows and columns of the memory reports.

use serde_json::{Value, json};
use stackpipe_report::table::{Cell, Table};

use crate::Change::{Committed, Decommitted, Released, Reserved, Unmatched};
use crate::{Change, Figures, OwnerMemory, ProcessMemory};

/// The figures of a process or of one of its owners, in all or in one interval.
#[derive(Clone, Copy)]
pub(super) struct MemoryRow<'a> {
    pub(super) process: &'a ProcessMemory,
    owner: Option<&'a OwnerMemory>,
    pub(super) figures: &'a Figures,
    is_interval: bool,
}

impl<'a> MemoryRow<'a> {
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
        Cell::Bytes(self.figures.changed(change).bytes)
    }

    fn count(self, change: Change) -> Cell {
        Cell::Count(self.figures.changed(change).count)
    }

    fn peak_time(self) -> Cell {
        let committed = self.figures.committed;
        if committed.peak > 0 { Cell::Nanoseconds(committed.peak_time) } else { Cell::Empty }
    }

    fn at_process_peak(self) -> Cell {
        match self.owner {
            Some(owner) if !self.is_interval => Cell::Bytes(owner.at_process_peak),
            _ => Cell::Empty,
        }
    }
}

#[derive(Clone, Copy)]
struct MemoryColumn {
    /// For programs.
    key: &'static str,
    /// For people; empty if the text report leaves it out.
    heading: &'static str,
    cell: fn(MemoryRow) -> Cell,
}

const fn column(
    key: &'static str,
    heading: &'static str,
    cell: fn(MemoryRow) -> Cell,
) -> MemoryColumn {
    MemoryColumn { key, heading, cell }
}

const PROCESS: [MemoryColumn; 2] = [
    column("process", "Process", |row| Cell::text(&row.process.name)),
    column("pid", "PID", |row| Cell::id(row.process.pid)),
];
const OWNER: [MemoryColumn; 1] =
    [column("owner", "Owner", |row| row.owner.map(|owner| Cell::text(&owner.name)).into())];
const WINDOW: [MemoryColumn; 2] = [
    column("start_ns", "From", |row| Cell::Nanoseconds(row.figures.window.start)),
    column("end_ns", "", |row| Cell::Nanoseconds(row.figures.window.end)),
];
const BYTES: [MemoryColumn; 5] = [
    column("reserved_bytes", "Reserved", |row| row.bytes(Reserved)),
    column("committed_bytes", "Committed", |row| row.bytes(Committed)),
    column("decommitted_bytes", "Decommitted", |row| row.bytes(Decommitted)),
    column("released_bytes", "Released", |row| row.bytes(Released)),
    column("unmatched_free_bytes", "Unmatched frees", |row| row.bytes(Unmatched)),
];
const COUNTS: [MemoryColumn; 5] = [
    column("reserved_count", "Calls", |row| row.count(Reserved)),
    column("committed_count", "Calls", |row| row.count(Committed)),
    column("decommitted_count", "Calls", |row| row.count(Decommitted)),
    column("released_count", "Calls", |row| row.count(Released)),
    column("unmatched_free_count", "Calls", |row| row.count(Unmatched)),
];
const LIVE: [MemoryColumn; 2] = [
    column("live_reserved_bytes", "Live reserved", |row| Cell::Bytes(row.figures.reserved.live)),
    column("live_committed_bytes", "Live committed", |row| Cell::Bytes(row.figures.committed.live)),
];
const PEAK: [MemoryColumn; 3] = [
    column("peak_reserved_bytes", "", |row| Cell::Bytes(row.figures.reserved.peak)),
    column("peak_committed_bytes", "Peak committed", |row| Cell::Bytes(row.figures.committed.peak)),
    column("peak_time_ns", "Peak at", |row| row.peak_time()),
];
const EXIT: [MemoryColumn; 1] =
    [column("exit_ns", "Exit at", |row| row.process.exit.map(Cell::Nanoseconds).into())];
const AT_PROCESS_PEAK: [MemoryColumn; 1] =
    [column("at_process_peak_bytes", "At process peak", |row| row.at_process_peak())];

/// One table of the text report.
pub(super) enum MemorySection {
    Held,
    Changed,
    Owners,
    Intervals,
}

pub(super) fn text<'a>(section: MemorySection, rows: impl Iterator<Item = MemoryRow<'a>>) -> Table {
    let rows: Vec<_> = rows.collect();
    let owner: &[_] = if rows.iter().any(|row| row.owner.is_some()) { &OWNER } else { &[] };
    let changes: Vec<_> =
        BYTES.into_iter().zip(COUNTS).flat_map(|(bytes, count)| [bytes, count]).collect();
    let columns = match section {
        MemorySection::Held => [&PROCESS[..], &LIVE, &PEAK, &EXIT].concat(),
        MemorySection::Changed => [&PROCESS[..], &changes].concat(),
        MemorySection::Owners => [&PROCESS[..], owner, &LIVE, &AT_PROCESS_PEAK, &PEAK].concat(),
        MemorySection::Intervals => [&WINDOW[..], &PROCESS, owner, &BYTES, &LIVE].concat(),
    };
    let mut table = table(&columns, rows.iter().copied());
    if rows.len() > 1 && matches!(section, MemorySection::Held | MemorySection::Changed) {
        let totals = columns[1..].iter().map(|column| total(column, &rows));
        table.push([Cell::text("Total")].into_iter().chain(totals));
    }
    table
}

/// The sum of a column. Peaks come at different times, so they have none.
fn total(column: &MemoryColumn, rows: &[MemoryRow]) -> Cell {
    if PEAK.iter().any(|peak| peak.key == column.key) {
        return Cell::Empty;
    }
    let add = |sum, cell| match (sum, cell) {
        (Cell::Bytes(sum), Cell::Bytes(bytes)) => Cell::Bytes(sum.saturating_add(bytes)),
        (Cell::Count(sum), Cell::Count(count)) => Cell::Count(sum + count),
        _ => Cell::Empty,
    };
    rows.iter().map(|&row| (column.cell)(row)).reduce(add).into()
}

/// Every column, for CSV.
pub(super) fn data<'a>(has_owners: bool, rows: impl Iterator<Item = MemoryRow<'a>>) -> Table {
    let columns = if has_owners {
        [&PROCESS[..], &OWNER, &figures(), &AT_PROCESS_PEAK, &EXIT].concat()
    } else {
        [&PROCESS[..], &figures(), &EXIT].concat()
    };
    table(&columns, rows)
}

/// A row for JSON, without what the object around it already says.
pub(super) fn object(row: MemoryRow) -> Value {
    let columns = match (row.is_interval, row.owner) {
        (true, _) => figures(),
        (false, Some(_)) => [&OWNER[..], &figures(), &AT_PROCESS_PEAK].concat(),
        (false, None) => [&PROCESS[..], &figures(), &EXIT].concat(),
    };
    json!(table(&columns, [row].into_iter()))[0].take()
}

fn figures() -> Vec<MemoryColumn> {
    [&WINDOW[..], &BYTES, &COUNTS, &LIVE, &PEAK].concat()
}

fn table<'a>(columns: &[MemoryColumn], rows: impl Iterator<Item = MemoryRow<'a>>) -> Table {
    let mut table = Table::new(columns.iter().map(|column| (column.key, column.heading)));
    rows.for_each(|row| table.push(columns.iter().map(|column| (column.cell)(row))));
    table
}

/// The live ranges of `processes`, whose `low-high` is an [`AddressRange`](crate::AddressRange).
pub(super) fn ranges<'a>(processes: impl Iterator<Item = MemoryRow<'a>>) -> Table {
    let own = [("state", "State"), ("low", "Low"), ("high", "High"), ("size_bytes", "Size")];
    let mut table =
        Table::new(PROCESS.iter().map(|column| (column.key, column.heading)).chain(own));
    for row in processes {
        let ProcessMemory { reserved_ranges, committed_ranges, .. } = row.process;
        for (state, ranges) in [("reserved", reserved_ranges), ("committed", committed_ranges)] {
            for range in ranges {
                let [low, high] = [range.start, range.end].map(|at| Cell::Text(format!("{at:#x}")));
                let size = Cell::Bytes(i64::try_from(range.end - range.start).unwrap_or(i64::MAX));
                let process = PROCESS.iter().map(|column| (column.cell)(row));
                table.push(process.chain([Cell::text(state), low, high, size]));
            }
        }
    }
    table
}
