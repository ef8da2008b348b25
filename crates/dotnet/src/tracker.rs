//! Gives each event of the runtime to its process.
//!
//! What takes time counts if it overlaps the selected time, and with the part inside, as in the
//! views. Memory grows with the collections, the compilations and the distinct exceptions.

use std::cmp::Reverse;

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Cost, Detail, Error, Event, EventBatch, Events, Ledger, Needs, NoteKind, ProcessId,
    Recording, Result, RuntimeWork, Selected, Stretches, Tables, TextId, Window, entry, units,
};

use crate::requests::RequestTracker;
use crate::{ClrProcess, CompiledMethod, ExceptionCount};

const NOTHING_RECORDED: &str = "the trace has no events of the .NET runtime, which `dotnet-trace \
    collect --clrevents gc+jit+exception+contention --clreventlevel verbose` and `PerfView collect` \
    record";

/// The events that [`track`] reads.
pub fn needs() -> Needs {
    ClrTracker::needs().and(RequestTracker::needs()).minding_holes()
}

/// The .NET processes of `events`, which must have been opened with [`needs`], with their requests.
pub fn track(events: &mut Events) -> Result<Vec<ClrProcess>> {
    if let Some(lack) = events.recording.lack_of_gc_pauses() {
        return Err(Error::Refused(lack.text));
    }
    let mut tracker = ClrTracker::new(&events.recording);
    let mut requests = RequestTracker::new(&events.recording, &events.tables);
    let mut batch = EventBatch::default();
    while events.read(&mut batch)? {
        for event in &batch.events {
            tracker.event(event, &events.tables);
            requests.event(event, &batch, &events.tables);
        }
    }
    // Native programs log starts and stops too, and are of interest only where nothing else is.
    let has_runtime = has_runtime_events(&events.recording);
    for (process, stats) in requests.finish() {
        let tally = entry(&mut tracker.processes, process.index());
        if tally.is_some() || !has_runtime {
            tally.get_or_insert_default().process.requests.push(stats);
        }
    }
    let why_empty =
        if has_runtime { "no selected event is of the .NET runtime" } else { NOTHING_RECORDED };
    events.ledger.explain_empty(why_empty);
    let processes = tracker.finish(&events.tables);
    warn_of_gaps(&events.recording, &processes, &mut events.ledger);
    Ok(processes)
}

fn has_runtime_events(recording: &Recording) -> bool {
    !recording.census.present().is_disjoint(ClrTracker::needs().classes)
}

/// Warns of the figures that this recording cannot give.
fn warn_of_gaps(recording: &Recording, processes: &[ClrProcess], ledger: &mut Ledger) {
    let has = |class| recording.census.count(class) > 0;
    if has(Class::GcEnd) && !has(Class::GcAlloc) {
        ledger.warn(NoteKind::NotRecorded.note(
            "the trace has no allocation ticks, which need the verbose level, so allocation is \
             not known",
        ));
    }
    // One compilation can be under way when a recording begins.
    let methods = || processes.iter().flat_map(|process| &process.jit.methods);
    let untimed = methods().filter(|method| method.il_bytes == 0).count();
    if untimed * 2 > methods().count() {
        ledger.warn(NoteKind::NotRecorded.note(format!(
            "{} compilations have no start, which needs the verbose level, so their time and IL \
             size count as 0",
            units::count(untimed as u64)
        )));
    }
}

/// Sums up the runtime's events of one recording.
pub struct ClrTracker {
    selected: Selected,
    span: Window,
    /// By process.
    processes: Vec<Option<Box<ProcessTally>>>,
}

#[derive(Default)]
struct ProcessTally {
    process: ClrProcess,
    /// By type and message.
    exceptions: HashMap<(TextId, TextId), u64>,
}

impl ClrTracker {
    /// The events that it reads.
    pub fn needs() -> Needs {
        let gc = Class::GcPause | Class::GcEnd | Class::GcAlloc;
        Needs::only(gc | Class::Jit | Class::Exception | Class::Contention).with_unselected()
    }

    /// The tracker of a recording, before its first event.
    pub fn new(recording: &Recording) -> Self {
        Self { selected: recording.selected(), span: recording.span, processes: Vec::new() }
    }

    /// Reads the next event, whether or not it is selected.
    #[inline]
    pub fn event(&mut self, event: &Event, tables: &Tables) {
        if !matches!(event.detail, Detail::Cost(_) | Detail::Runtime(_)) {
            return;
        }
        let time = self.selected.time();
        let is_in_time = time.contains(event.time) || time.parts(event.window()).next().is_some();
        if !is_in_time || !self.selected.thread(tables, event.thread) {
            return;
        }
        let time = self.selected.time();
        let process = tables.threads[event.thread].process;
        let tally = entry(&mut self.processes, process.index()).get_or_insert_default();
        match event.detail {
            Detail::Cost(cost) => tally.cost(cost, event, time),
            Detail::Runtime(work) => tally.work(work, event, time, tables),
            _ => {}
        }
    }

    /// The processes that had events, the longest paused first.
    pub fn finish(self, tables: &Tables) -> Vec<ClrProcess> {
        let traced = self.span.overlap(self.selected.window());
        let mut processes = Vec::new();
        for (index, tally) in self.processes.into_iter().enumerate() {
            if let Some(tally) = tally {
                processes.push(tally.finish(
                    ProcessId(index as u32),
                    traced,
                    self.selected.time(),
                    tables,
                ));
            }
        }
        processes.sort_by_cached_key(|process| {
            let cost = (process.gc.totals().pause_ns, process.jit.totals().time_ns);
            (Reverse(cost), process.pid, process.window.start)
        });
        processes
    }
}

impl ProcessTally {
    #[inline]
    fn cost(&mut self, cost: Cost, event: &Event, time: &Stretches) {
        match cost.class {
            Class::GcAlloc => self.process.gc.allocate(size(cost.bytes)),
            Class::Exception => {
                *self.exceptions.entry((cost.subject, cost.variant)).or_default() += 1
            }
            Class::Contention => self.process.contention.add(time.duration_in(event.window())),
            _ => {}
        }
    }

    fn work(&mut self, work: RuntimeWork, event: &Event, time: &Stretches, tables: &Tables) {
        let ClrProcess { gc, jit, .. } = &mut self.process;
        let window = event.window();
        match work {
            RuntimeWork::GcPause { collection, .. } => {
                for part in time.parts(window) {
                    gc.pause(collection, part);
                }
            }
            RuntimeWork::GcEnd { collection, heap_bytes, promoted_bytes } => {
                gc.end(collection, window.end, size(heap_bytes), size(promoted_bytes));
            }
            RuntimeWork::Jit(compilation) => jit.methods.push(CompiledMethod {
                name: tables.texts[compilation.method].into(),
                tier: compilation.tier,
                tid: tables.threads[event.thread].tid,
                start: time.parts(window).next().unwrap_or(window).start,
                time_ns: time.duration_in(window),
                il_bytes: compilation.il_bytes.into(),
                native_bytes: compilation.native_bytes.into(),
            }),
        }
    }

    fn finish(
        self,
        id: ProcessId,
        traced: Window,
        time: &Stretches,
        tables: &Tables,
    ) -> ClrProcess {
        let Self { mut process, exceptions } = self;
        process.gc.finish();
        process.jit.methods.sort_by_key(|method| Reverse(method.time_ns));
        for ((type_name, message), count) in exceptions {
            let type_name = tables.texts[type_name].into();
            let message = tables.texts[message].into();
            process.exceptions.push(ExceptionCount { type_name, message, count });
        }
        process.exceptions.sort_by(|a, b| {
            (b.count, &a.type_name, &a.message).cmp(&(a.count, &b.type_name, &b.message))
        });
        let known = &tables.processes[id];
        let life =
            Window { start: known.start.unwrap_or(i64::MIN), end: known.end.unwrap_or(i64::MAX) };
        ClrProcess {
            id,
            name: tables.process_name(id),
            title: tables.process_title(id),
            pid: known.pid,
            window: life.overlap(traced),
            traced_ns: time.duration_in(life.overlap(traced)),
            ..process
        }
    }
}

fn size(bytes: u64) -> i64 {
    i64::try_from(bytes).unwrap_or(i64::MAX)
}
