//! The rows for the starts and ends of processes and threads.

use stackpipe_model::{Events, ProcessId, ThreadId};

/// What happens at one time, in the order of its rows.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    ProcessStart,
    ThreadStart,
    ThreadEnd,
    ProcessEnd,
}

/// One such row. The fields are in the order in which they sort.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct LifeRow {
    pub(super) time: i64,
    phase: Phase,
    pub(super) name: &'static str,
    pub(super) process: ProcessId,
    /// None for a process.
    pub(super) thread: ThreadId,
}

impl LifeRow {
    /// Whether it goes before an event at `time`. At the same time, a start does and an end does
    /// not.
    pub(super) fn precedes(&self, time: i64) -> bool {
        self.time < time || (self.time == time && self.phase <= Phase::ThreadStart)
    }
}

/// The rows of the selected processes and threads, in order.
pub(super) fn life_rows(events: &Events) -> Vec<LifeRow> {
    let tables = &events.tables;
    let trace_start = events.recording.span.start;
    let mut selected = events.recording.selected();
    let mut rows = Vec::new();
    for (id, process) in tables.processes.iter() {
        if process.pid.is_none() || !selected.process(tables, id) {
            continue;
        }
        let row =
            |time, phase, name| LifeRow { time, phase, name, process: id, thread: ThreadId::NONE };
        rows.push(match process.start {
            Some(start) => row(start, Phase::ProcessStart, "P-Start"),
            None => row(trace_start, Phase::ProcessStart, "P-DCStart"),
        });
        rows.extend(process.end.map(|end| row(end, Phase::ProcessEnd, "P-End")));
    }
    for (id, thread) in tables.threads.iter() {
        if thread.tid.is_none() || !selected.thread(tables, id) {
            continue;
        }
        let row =
            |time, phase, name| LifeRow { time, phase, name, process: thread.process, thread: id };
        rows.push(match thread.start {
            Some(start) => row(start, Phase::ThreadStart, "T-Start"),
            None => row(trace_start, Phase::ThreadStart, "T-DCStart"),
        });
        rows.extend(thread.end.map(|end| row(end, Phase::ThreadEnd, "T-End")));
    }
    rows.sort_unstable();
    rows
}
