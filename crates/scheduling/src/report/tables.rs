//! The tables that text, CSV and JSON share.

use std::cmp::Reverse;

use stackpipe_report::table::{Cell, Table};

use crate::Span;
use crate::stats::{Activity, Machine, Task};

use super::{ScheduleReport, TaskRow};

/// A column's key for programs, and its heading for people.
type Column = (&'static str, &'static str);

const TASK: [Column; 3] = [("process", "Process"), ("pid", "PID"), ("tid", "TID")];
const REASON: [Column; 3] = [("reason", "Reason"), ("count", "Waits"), ("waiting_ns", "Time")];

impl ScheduleReport<'_> {
    pub(super) fn task_table(&self, rows: &[TaskRow]) -> Table {
        let (smt, by_process) = (self.options.smt, self.options.by_process);
        let any =
            |test: fn(&TaskRow) -> bool, heading| if rows.iter().any(test) { heading } else { "" };
        let only = |applies: bool, column: Column| if applies { column } else { ("", "") };
        let mut table = Table::new([
            TASK[0],
            TASK[1],
            only(!by_process, TASK[2]),
            only(by_process, ("threads", "Threads")),
            ("running_ns", "Running"),
            ("", "Share"),
            only(smt, ("shared_ns", "Shared")),
            ("ready_ns", "Ready"),
            ("waiting_ns", "Waiting"),
            ("unknown_ns", any(|(_, row)| row.unknown > 0, "Unknown")),
            ("switches", "Switches"),
            ("ready_p50_ns", ""),
            ("ready_p99_ns", "Ready p99"),
            ("ready_max_ns", ""),
            ("run_mask", "Run mask"),
            ("cpus", "CPUs"),
            only(!by_process, ("name", any(|(task, _)| !task.name.is_empty(), "Name"))),
            only(
                !by_process,
                ("start_routine", any(|(task, _)| !task.start_routine.is_empty(), "Start routine")),
            ),
        ]);
        let all_time = self.stats.time().all() as f64;
        for (task, row) in rows {
            let latency = row.latencies.summary();
            let p50 = latency.map(|it| Cell::Nanoseconds(it.p50)).into();
            let p99 = latency.map(|it| Cell::Nanoseconds(it.p99)).into();
            let max = latency.map(|it| Cell::Nanoseconds(it.max)).into();
            table.push(task_cells(task).into_iter().chain([
                Cell::Count(row.threads),
                Cell::Nanoseconds(row.running),
                Cell::share(row.running as f64, all_time),
                Cell::Nanoseconds(row.shared),
                Cell::Nanoseconds(row.ready),
                Cell::Nanoseconds(row.waiting),
                Cell::Nanoseconds(row.unknown),
                Cell::Count(row.switches),
                p50,
                p99,
                max,
                Cell::Text(run_mask(row, self.options.mask_slices)),
                Cell::Text(cpu_list(row)),
                Cell::text(&task.name),
                Cell::text(&task.start_routine),
            ]));
        }
        table
    }

    pub(super) fn reason_table(&self, rows: &[TaskRow]) -> Table {
        let tid = if self.options.by_process { ("", "") } else { TASK[2] };
        let mut table = Table::new([TASK[0], TASK[1], tid].into_iter().chain(REASON));
        for (task, activity) in rows {
            for reason in reason_cells(activity) {
                table.push(task_cells(task).into_iter().chain(reason));
            }
        }
        table
    }

    pub(super) fn delay_table(&self) -> Table {
        let times = [("start_ns", "Start"), ("end_ns", "End"), ("duration_ns", "Delay")];
        let causes = [
            ("ready_ns", "Ready"),
            ("reason", "Reason"),
            ("waker", "Waker"),
            ("start_routine", "Start routine"),
        ];
        let mut table = Table::new(times.into_iter().chain(TASK).chain(causes));
        for delay in self.stats.delays.iter().take(self.top) {
            let times = [delay.window.start, delay.window.end, delay.window.duration()];
            let cells = times.map(Cell::Nanoseconds).into_iter().chain(task_cells(&delay.task));
            table.push(cells.chain([
                Cell::Nanoseconds(delay.ready),
                Cell::text(&delay.reason),
                Cell::text(&delay.waker),
                Cell::text(&delay.task.start_routine),
            ]));
        }
        table
    }
}

pub(super) fn reasons_of(activity: &Activity) -> Table {
    let mut table = Table::new(REASON);
    reason_cells(activity).for_each(|cells| table.push(cells));
    table
}

pub(super) fn usage_of(machines: &[Machine]) -> Table {
    let slices = machines.iter().flat_map(|machine| &machine.usage);
    let is_unknown = slices.clone().any(|usage| usage.time.unknown > 0);
    let mut table = Table::new([
        ("start_ns", "Start"),
        ("end_ns", ""),
        ("busy_ns", ""),
        ("idle_ns", ""),
        ("unknown_ns", ""),
        ("", "Busy"),
        ("", if is_unknown { "Unknown" } else { "" }),
    ]);
    for usage in slices.filter(|usage| usage.window.duration() > 0) {
        let (window, time) = (usage.window, usage.time);
        let times = [window.end, time.busy, time.idle, time.unknown];
        let shares =
            [time.busy, time.unknown].map(|part| Cell::share(part as f64, time.all() as f64));
        let start = [Cell::Moment(window.start)].into_iter();
        table.push(start.chain(times.map(Cell::Nanoseconds)).chain(shares));
    }
    table
}

fn task_cells(task: &Task) -> [Cell; 3] {
    [Cell::text(&task.process), Cell::id(task.pid), Cell::id(task.tid)]
}

/// The longest first.
fn reason_cells(activity: &Activity) -> impl Iterator<Item = [Cell; 3]> {
    let mut reasons = activity.reasons.clone();
    reasons.sort_by_key(|&(reason, total)| (Reverse((total.time, total.count)), reason));
    reasons.into_iter().map(|(reason, total)| {
        let name = Cell::text(Span::reason_name(reason));
        [name, Cell::Count(total.count), Cell::Nanoseconds(total.time)]
    })
}

fn run_mask(activity: &Activity, slices: usize) -> String {
    let ran = activity.mask.numbers();
    (0..slices).map(|slice| if ran.contains(&slice) { 'X' } else { '_' }).collect()
}

/// Such as `0-3,6`.
fn cpu_list(activity: &Activity) -> String {
    let cpus: Vec<_> = activity.cpus.numbers().into_iter().collect();
    let runs = cpus.chunk_by(|a, b| a + 1 == *b).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}
