//! What all sections can draw on once the events are read.

use std::cmp::Reverse;

use stackpipe_model::{
    Class, FrameId, Ledger, NoteKind, ProcessId, Recording, Tables, ThreadId, Window, entry, units,
};
use stackpipe_scheduling::State;

use crate::bursts::Usage;
use crate::history::History;
use crate::samples::CpuSamples;

/// The most findings that one section explains.
const MOST_FINDINGS: usize = 100;

/// Looks up the symbols of frames.
pub type NameFrames<'a> = &'a dyn Fn(&mut Tables, &[FrameId], &mut Ledger);

pub(crate) struct Evidence<'a> {
    pub(crate) recording: &'a Recording,
    pub(crate) tables: &'a mut Tables,
    pub(crate) ledger: &'a mut Ledger,
    /// The selected part of the recording.
    pub(crate) window: Window,
    /// The selected processes, in an order that does not depend on ids.
    pub(crate) processes: Vec<SelectedProcess>,
    pub(crate) samples: CpuSamples,
    /// Of all threads and all time, whatever was selected.
    pub(crate) history: History,
    /// The rows that a table may have, if the user or the format settles that.
    pub(crate) rows: Option<usize>,
    pub(crate) name_frames: NameFrames<'a>,
}

/// A selected process, and its selected threads.
pub(crate) struct SelectedProcess {
    pub(crate) id: ProcessId,
    pub(crate) threads: Vec<ThreadId>,
}

impl SelectedProcess {
    pub(crate) fn all(recording: &Recording, tables: &Tables) -> Vec<Self> {
        let mut selected = recording.selected();
        let mut threads_of: Vec<Vec<ThreadId>> = Vec::new();
        for (id, thread) in tables.threads.iter() {
            if selected.thread(tables, id) {
                entry(&mut threads_of, thread.process.index()).push(id);
            }
        }
        let limits_threads = recording.selections.iter().any(|it| !it.threads.is_empty());
        let mut processes = Vec::new();
        for (id, _) in tables.processes.iter() {
            let mut threads = std::mem::take(entry(&mut threads_of, id.index()));
            threads.sort_by_key(|&id| (tables.threads[id].tid, tables.threads[id].start));
            if !threads.is_empty() || (!limits_threads && selected.process(tables, id)) {
                processes.push(Self { id, threads });
            }
        }
        processes.sort_by_key(|it| (tables.processes[it.id].pid, tables.processes[it.id].start));
        processes
    }
}

impl Evidence<'_> {
    /// Whether the recording has events of `class`.
    pub(crate) fn has(&self, class: Class) -> bool {
        self.recording.census.count(class) > 0
    }

    /// The selected processes that a command can name, and that do work of their own.
    pub(crate) fn programs(&self) -> impl Iterator<Item = &SelectedProcess> {
        let has_pid = |id| self.tables.processes[id].pid.is_some_and(|pid| pid != 0);
        self.processes.iter().filter(move |process| has_pid(process.id))
    }

    /// The selected time in which the id of `process` means no other.
    pub(crate) fn life_of_process(&self, process: ProcessId) -> Window {
        let process = &self.tables.processes[process];
        life_in(self.window, process.start, process.end)
    }

    /// The selected time in which the id of `thread` means no other.
    pub(crate) fn life_of_thread(&self, thread: ThreadId) -> Window {
        let thread = &self.tables.threads[thread];
        life_in(self.life_of_process(thread.process), thread.start, thread.end)
    }

    /// When `thread` used a CPU in `window`: by its samples, or by switches in a trace with none.
    pub(crate) fn cpu_usage(
        &self,
        thread: ThreadId,
        window: Window,
    ) -> impl Iterator<Item = Usage> {
        let ticks = self.samples.of(thread, window).iter();
        let unsampled = if self.has(Class::Sample) { Window::default() } else { window };
        let runs = self.time_in(thread, unsampled, |state| state == State::Running);
        ticks.map(|tick| Usage::at(tick.time, tick.cpu_ns)).chain(runs)
    }

    /// The sum of [`Self::cpu_usage`].
    pub(crate) fn cpu_time(&self, thread: ThreadId, window: Window) -> i64 {
        total(self.cpu_usage(thread, window))
    }

    /// When in `window` the state of `thread` passed `test`.
    pub(crate) fn time_in(
        &self,
        thread: ThreadId,
        window: Window,
        test: fn(State) -> bool,
    ) -> impl Iterator<Item = Usage> {
        let spans = self.history.spans(thread, window).filter(move |span| test(span.state));
        spans.map(|span| Usage::throughout(span.window))
    }

    /// Looks up the symbols of `frames`. Each call opens the symbol files again.
    pub(crate) fn name(&mut self, frames: &[FrameId]) {
        if !frames.is_empty() {
            (self.name_frames)(self.tables, frames, self.ledger);
        }
    }

    /// Keeps the `candidates` of the highest `cost`, so that a trace full of them stays quick.
    pub(crate) fn keep_worst<T>(
        &mut self,
        noun: &str,
        candidates: &mut Vec<T>,
        cost: fn(&T) -> i64,
    ) {
        candidates.sort_by_key(|candidate| Reverse(cost(candidate)));
        if candidates.len() > MOST_FINDINGS {
            let all = units::count(candidates.len() as u64);
            let note = format!("only the worst {MOST_FINDINGS} of {all} {noun} are findings");
            self.ledger.warn(NoteKind::FormatLoss.note(note));
            candidates.truncate(MOST_FINDINGS);
        }
    }
}

/// The part of `window` between a start and an end, either of which may lie outside the trace.
pub(crate) fn life_in(window: Window, start: Option<i64>, end: Option<i64>) -> Window {
    Window { start: start.unwrap_or(i64::MIN), end: end.unwrap_or(i64::MAX) }.overlap(window)
}

/// The sum of the amounts.
pub(crate) fn total(usage: impl Iterator<Item = Usage>) -> i64 {
    usage.map(|usage| usage.amount).fold(0, i64::saturating_add)
}

/// The item with the highest amount above zero; of equals, the first.
pub(crate) fn heaviest<T>(items: impl IntoIterator<Item = (T, i64)>) -> Option<(T, i64)> {
    items.into_iter().filter(|&(_, amount)| amount > 0).min_by_key(|&(_, amount)| Reverse(amount))
}
