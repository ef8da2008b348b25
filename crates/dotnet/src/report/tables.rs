//! The tables that text, CSV and JSON share.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use stackpipe_report::table::{Cell, Table};

use crate::{ClrProcess, GcTotals, JitTotals};

/// A key for programs and a heading for people.
type TableColumn = (&'static str, &'static str);

/// Whose rows a list has.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    One(&'a ClrProcess),
    /// Each row then begins with its process.
    All(&'a [ClrProcess]),
}

const PROCESS: [TableColumn; 2] = [("name", "Process"), ("pid", "PID")];
const PAUSES: [TableColumn; 5] = [
    ("count", "Count"),
    ("pause_ns", "Paused"),
    ("mean_pause_ns", "Mean"),
    ("p99_pause_ns", "p99"),
    ("max_pause_ns", "Longest"),
];

fn list<const N: usize>(
    scope: Scope,
    columns: [TableColumn; N],
    rows_of: impl Fn(&ClrProcess) -> Vec<[Cell; N]>,
) -> Table {
    match scope {
        Scope::One(process) => {
            let mut table = Table::new(columns);
            for row in rows_of(process) {
                table.push(row);
            }
            table
        }
        Scope::All(processes) => {
            let mut table =
                Table::new([("process", "Process"), PROCESS[1]].into_iter().chain(columns));
            for process in processes {
                for row in rows_of(process) {
                    table.push(process_cells(process).into_iter().chain(row));
                }
            }
            table
        }
    }
}

fn process_cells(process: &ClrProcess) -> [Cell; 2] {
    [Cell::text(&process.name), Cell::id(process.pid)]
}

fn time(nanoseconds: Option<i64>) -> Cell {
    nanoseconds.map(Cell::Nanoseconds).into()
}

fn size(bytes: Option<i64>) -> Cell {
    bytes.map(Cell::Bytes).into()
}

fn pause_cells(totals: GcTotals) -> [Cell; 5] {
    [
        Cell::Count(totals.count),
        Cell::Nanoseconds(totals.pause_ns),
        time(totals.mean_pause_ns()),
        time(totals.pauses.map(|pauses| pauses.p99)),
        time(totals.pauses.map(|pauses| pauses.max)),
    ]
}

/// A row for each process, with its main figures.
pub fn overview(processes: &[ClrProcess]) -> Table {
    let figures = [
        ("traced_ns", ""),
        ("gc_count", "GCs"),
        ("gc_pause_ns", "Paused"),
        ("gc_mean_pause_ns", ""),
        ("gc_p99_pause_ns", ""),
        ("gc_max_pause_ns", "Longest"),
        ("gc_pause_share", "Share"),
        ("gen0_count", ""),
        ("gen1_count", ""),
        ("gen2_count", ""),
        ("allocated_bytes", "Allocated"),
        ("allocated_bytes_per_second", ""),
        ("heap_bytes", "Heap"),
        ("jit_count", ""),
        ("jit_time_ns", "JIT"),
        ("exception_count", "Thrown"),
        ("contention_count", ""),
        ("contention_time_ns", "Lock waits"),
    ];
    let mut table = Table::new(PROCESS.into_iter().chain(figures));
    for process in processes {
        let gc = process.gc.totals();
        let jit = process.jit.totals();
        let mut row = Vec::from(process_cells(process));
        row.push(Cell::Nanoseconds(process.traced_ns));
        row.extend(pause_cells(gc));
        row.push(Cell::share(gc.pause_ns as f64, process.traced_ns as f64));
        row.extend(process.gc.by_generation().iter().map(|totals| Cell::Count(totals.count)));
        row.extend([
            size(process.gc.allocated_bytes),
            size(process.allocation_rate()),
            size(process.gc.heap_sizes().last().map(|size| size.bytes)),
            Cell::Count(jit.count),
            Cell::Nanoseconds(jit.time_ns),
            Cell::Count(process.exception_count()),
            Cell::Count(process.contention.count),
            Cell::Nanoseconds(process.contention.time_ns),
        ]);
        table.push(row);
    }
    table
}

pub(super) fn generations(process: &ClrProcess) -> Table {
    let mut table = Table::new([("generation", "Generation")].into_iter().chain(PAUSES));
    for (generation, totals) in (0..).zip(process.gc.by_generation()) {
        table.push([Cell::Id(generation)].into_iter().chain(pause_cells(totals)));
    }
    table
}

pub(super) fn reasons(process: &ClrProcess) -> Table {
    let mut table = Table::new([("reason", "Reason")].into_iter().chain(PAUSES));
    for (reason, totals) in process.gc.by_reason() {
        table.push([Cell::text(reason)].into_iter().chain(pause_cells(totals)));
    }
    table
}

/// The `limit` collections with the longest pauses, in order.
pub(super) fn collections(scope: Scope, limit: usize) -> Table {
    let columns = [
        ("number", "GC"),
        ("start_ns", "Start"),
        ("generation", "Gen"),
        ("kind", "Kind"),
        ("reason", "Reason"),
        ("pause_ns", "Pause"),
        ("duration_ns", "Duration"),
        ("allocated_bytes", "Allocated"),
        ("promoted_bytes", "Promoted"),
        ("heap_bytes", "Heap after"),
    ];
    list(scope, columns, |process| {
        let mut shown: Vec<_> = process.gc.collections.iter().collect();
        shown.sort_by_key(|stats| Reverse(stats.pause_ns));
        shown.truncate(limit);
        shown.sort_by_key(|stats| stats.collection.number);
        let rows = shown.into_iter().map(|stats| {
            [
                Cell::Id(stats.collection.number.into()),
                Cell::Nanoseconds(stats.window.start),
                Cell::Id(stats.collection.generation.into()),
                Cell::text(stats.collection.kind.name()),
                Cell::text(stats.collection.reason.name()),
                Cell::Nanoseconds(stats.pause_ns),
                Cell::Nanoseconds(stats.window.duration()),
                size(process.gc.allocated_bytes.and(Some(stats.allocated_bytes))),
                size(stats.promoted_bytes),
                size(stats.heap_bytes),
            ]
        });
        rows.collect()
    })
}

pub(super) fn tiers(process: &ClrProcess) -> Table {
    let mut table = Table::new([
        ("tier", "Tier"),
        ("count", "Count"),
        ("time_ns", "Time"),
        ("il_bytes", "IL"),
        ("native_bytes", "Native"),
    ]);
    for (tier, JitTotals { count, time_ns, il_bytes, native_bytes }) in process.jit.by_tier() {
        table.push([
            Cell::text(tier),
            Cell::Count(count),
            Cell::Nanoseconds(time_ns),
            Cell::Bytes(il_bytes),
            Cell::Bytes(native_bytes),
        ]);
    }
    table
}

pub(super) fn methods(scope: Scope, limit: usize) -> Table {
    let columns = [
        ("time_ns", "Time"),
        ("start_ns", "Start"),
        ("tid", ""),
        ("il_bytes", "IL"),
        ("native_bytes", "Native"),
        ("tier", "Tier"),
        ("method", "Method"),
    ];
    list(scope, columns, |process| {
        let rows = process.jit.methods.iter().take(limit).map(|method| {
            [
                Cell::Nanoseconds(method.time_ns),
                Cell::Nanoseconds(method.start),
                Cell::id(method.tid),
                Cell::Bytes(method.il_bytes),
                Cell::Bytes(method.native_bytes),
                method.tier.name().map(Cell::text).into(),
                Cell::text(&method.name),
            ]
        });
        rows.collect()
    })
}

/// How often each type was thrown, the most frequent first.
pub(super) fn counts_by_type(process: &ClrProcess) -> Vec<(&str, u64)> {
    let mut counts = BTreeMap::<&str, u64>::new();
    for thrown in &process.exceptions {
        *counts.entry(&thrown.type_name).or_default() += thrown.count;
    }
    let mut counts = Vec::from_iter(counts);
    counts.sort_by_key(|&(_, count)| Reverse(count));
    counts
}

pub(super) fn exception_types(process: &ClrProcess, limit: usize) -> Table {
    let mut table = Table::new([("count", "Count"), ("type", "Type")]);
    for (type_name, count) in counts_by_type(process).into_iter().take(limit) {
        table.push([Cell::Count(count), Cell::text(type_name)]);
    }
    table
}

pub(super) fn exceptions(scope: Scope, limit: usize) -> Table {
    list(scope, [("count", "Count"), ("type", "Type"), ("message", "Message")], |process| {
        let rows = process.exceptions.iter().take(limit).map(|thrown| {
            [Cell::Count(thrown.count), Cell::text(&thrown.type_name), Cell::text(&thrown.message)]
        });
        rows.collect()
    })
}

pub(super) fn requests(scope: Scope, limit: usize) -> Table {
    let columns = [
        ("name", "Request"),
        ("provider", "Provider"),
        ("count", "Count"),
        ("unfinished", "Unfinished"),
        ("time_ns", ""),
        ("p50_ns", "p50"),
        ("p99_ns", "p99"),
        ("max_ns", "Slowest"),
    ];
    list(scope, columns, |process| {
        let rows = process.requests.iter().take(limit).map(|stats| {
            let latency = stats.latencies.summary();
            [
                Cell::text(&stats.name),
                Cell::text(&stats.provider),
                Cell::Count(stats.count),
                Cell::Count(stats.unfinished),
                Cell::Nanoseconds(stats.time_ns),
                time(latency.map(|latency| latency.p50)),
                time(latency.map(|latency| latency.p99)),
                time(latency.map(|latency| latency.max)),
            ]
        });
        rows.collect()
    })
}

/// The slowest requests of each of the first `limit` kinds.
pub(super) fn slowest_requests(process: &ClrProcess, limit: usize) -> Table {
    let mut table = Table::new([
        ("name", "Request"),
        ("time_ns", "Time"),
        ("start_ns", "Start"),
        ("end_ns", "End"),
        ("tid", "Thread"),
        ("text", "Text"),
    ]);
    for stats in process.requests.iter().take(limit) {
        for request in &stats.slowest {
            table.push([
                Cell::text(&stats.name),
                Cell::Nanoseconds(request.window.duration()),
                Cell::Nanoseconds(request.window.start),
                Cell::Nanoseconds(request.window.end),
                Cell::id(request.tid),
                Cell::text(&request.text),
            ]);
        }
    }
    table
}
