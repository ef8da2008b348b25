//! One pass over a trace.

mod locks;
mod switch_counters;
mod window;

use stackpipe_model::{
    Class, Detail, Event, EventBatch, Events, Note, NoteKind, Recording, Result, Selected, Setting,
    Tables, ThreadId, Window, entry, variant,
};
use stackpipe_scheduling::{self as scheduling, Scheduler, Span, State};
use stackpipe_select::nothing_selected;

use self::locks::Locks;
use self::switch_counters::SwitchCounters;
use self::window::wanted_window;
use crate::file::AlignedFile;
use crate::frames::FrameCutter;
use crate::measure::CoreReading;
use crate::{
    Analysis, CountSource, CounterFile, CounterOptions, CounterSummary, CounterTask, Counts,
    FrameSink, Measure, TaskKind,
};

const RECORD_WITH: &str =
    "xperf -on PROC_THREAD+LOADER+CSWITCH -pmc InstructionRetired,TotalCycles,LLCMisses CSWITCH";

/// Cuts the frames of one recording, which was opened with [`CounterOptions::needs`]. The counters
/// of `file` take the place of the trace's own.
pub fn read_trace(
    events: &mut Events,
    file: Option<CounterFile>,
    options: &CounterOptions,
    summary: &mut CounterSummary,
    sink: FrameSink,
) -> Result<()> {
    let file = file.map(|file| AlignedFile::new(file, &events.recording, options)).transpose()?;
    if file.is_some() {
        summary.counter_source = CountSource::Apportioned;
    }
    let frames = FrameCutter::new(options, events.recording.cpus as usize, summary, &mut *sink);
    let mut pass = TracePass::new(events, file, options, frames)?;
    let mut scheduler = Scheduler::new(&events.recording);
    let mut batch = EventBatch::default();
    let mut spans = Vec::new();
    let has_spans = options.analysis.has_counters();
    while events.read(&mut batch)? {
        for event in &batch.events {
            pass.event(event, &batch, &events.tables)?;
            if has_spans {
                scheduler.event(event, &events.tables, &mut |span| spans.push(span));
                spans.drain(..).try_for_each(|span| pass.span(&span, &events.tables))?;
            }
        }
    }
    if has_spans {
        scheduler.finish(&events.tables, &mut events.ledger, &mut |span| spans.push(span));
        spans.iter().try_for_each(|span| pass.span(span, &events.tables))?;
    }
    pass.finish(events)
}

struct TracePass<'a> {
    analysis: Analysis,
    selected: Selected,
    /// The window, before a counter file narrows it.
    wanted: Window,
    last_switch: Option<i64>,
    frames: FrameCutter<'a>,
    /// The task of each thread.
    tasks: Vec<Option<usize>>,
    idle_task: usize,
    unknown_task: usize,
    file: Option<AlignedFile>,
    counters: SwitchCounters,
    locks: Locks,
    /// Those that have yet to come, the next one last.
    life_events: Vec<LifeEvent>,
}

/// The start or the end of a thread.
struct LifeEvent {
    time: i64,
    measure: Measure,
    thread: ThreadId,
}

impl<'a> TracePass<'a> {
    fn new(
        Events { recording, tables, ledger, .. }: &mut Events,
        file: Option<AlignedFile>,
        options: &'a CounterOptions,
        mut frames: FrameCutter<'a>,
    ) -> Result<Self> {
        let mut selected = recording.selected();
        frames.selected_time = selected.time().clone();
        let mut pass = Self {
            analysis: options.analysis,
            wanted: wanted_window(recording, tables, &mut selected, options.analysis),
            selected,
            last_switch: recording.switch_span.map(|span| span.end),
            tasks: Vec::new(),
            idle_task: frames.summary.position(CounterTask::of_kind(TaskKind::Idle)),
            unknown_task: frames.summary.position(CounterTask::of_kind(TaskKind::Unknown)),
            frames,
            file,
            counters: SwitchCounters::new(options.analysis),
            locks: Locks::default(),
            life_events: Vec::new(),
        };
        match options.analysis {
            Analysis::Locks => pass.locks = Locks::new(options, tables, ledger),
            Analysis::Switches => pass.life_events = life_events(tables, &mut pass.selected),
            _ => {}
        }
        pass.update_window();
        // Too many slices are refused before the first row.
        pass.frames.slice(pass.frames.window().end)?;
        Ok(pass)
    }

    /// Brings the frames' window up to date with the counter file.
    fn update_window(&mut self) {
        let range = self.file.as_ref().map_or(Window::ALWAYS, AlignedFile::range);
        self.frames.set_window(self.wanted.overlap(range));
    }

    /// Reads the counter file up to `time`, which also shows whether it has ended by then.
    #[inline]
    fn read_file_up_to(&mut self, time: i64) -> Result<()> {
        let window = self.frames.window();
        if let Some(file) = &mut self.file
            && window.duration() > 0
        {
            file.read_through(Window { end: time.min(window.end), ..window })?;
            self.update_window();
        }
        Ok(())
    }

    #[inline]
    fn task(&mut self, thread: ThreadId, tables: &Tables) -> usize {
        *entry(&mut self.tasks, thread.index()).get_or_insert_with(|| {
            self.frames.summary.position(task_of(thread, tables, &mut self.selected))
        })
    }

    #[inline]
    fn event(&mut self, event: &Event, batch: &EventBatch, tables: &Tables) -> Result<()> {
        self.life_events_before(event.time, tables)?;
        let cpu = event.cpu.unwrap_or(0);
        match (self.analysis, event.detail) {
            (Analysis::Locks, _) => self.lock(event, batch.payload(event), tables)?,
            (Analysis::Switches, Detail::Switch { .. }) if self.frames.contains(event.time) => {
                let task = self.task(event.thread, tables);
                self.frames.event(event.time, event.cpu, task, Measure::SWITCHES)?;
            }
            (_, Detail::Counter { counter, total }) if self.file.is_none() => {
                self.counters.counter(cpu, counter, total, tables, self.frames.summary);
            }
            (_, Detail::Switch { outgoing, .. }) => {
                self.counters.switch(cpu, event.time, outgoing, tables);
            }
            (Analysis::Locality, Detail::Cost(cost)) if cost.class == Class::Fault => {
                self.fault(event, &tables.texts[cost.variant], tables)?;
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn life_events_before(&mut self, time: i64, tables: &Tables) -> Result<()> {
        while let Some(event) = self.life_events.pop_if(|event| event.time < time) {
            if self.frames.contains(event.time) {
                let task = self.task(event.thread, tables);
                self.frames.event(event.time, None, task, event.measure)?;
            }
        }
        Ok(())
    }

    /// The slice of an event, if it is of a selected thread and in the window.
    fn slice_of(&mut self, event: &Event, tables: &Tables) -> Result<Option<usize>> {
        self.read_file_up_to(event.time.saturating_add(1))?;
        if !self.frames.contains(event.time) || !self.selected.thread(tables, event.thread) {
            return Ok(None);
        }
        self.frames.slice(event.time).map(Some)
    }

    fn fault(&mut self, event: &Event, kind: &str, tables: &Tables) -> Result<()> {
        let measure = match kind {
            variant::DEMAND_ZERO => Measure::DEMAND_ZERO_FAULTS,
            variant::HARD => Measure::HARD_FAULTS,
            _ => return Ok(()),
        };
        let Some(slice) = self.slice_of(event, tables)? else { return Ok(()) };
        let task = self.task(event.thread, tables);
        // A CPU's frames wait for its spans, but here nothing else would close those without a CPU.
        self.frames.close_before(None, task, slice)?;
        self.frames.counts(event.cpu, task, slice).add(measure, 1);
        Ok(())
    }

    fn lock(&mut self, event: &Event, payload: &[u8], tables: &Tables) -> Result<()> {
        let Some(measure) = self.locks.measure(event) else { return Ok(()) };
        let Some(slice) = self.slice_of(event, tables)? else { return Ok(()) };
        let thread = self.task(event.thread, tables);
        let thread = self.frames.summary.task(thread).clone();
        let lock = Locks::address(event, payload, tables);
        let task = self.frames.summary.position(CounterTask { lock, ..thread });
        self.frames.close_before(event.cpu, task, slice)?;
        self.frames.counts(event.cpu, task, slice).add(measure, 1);
        Ok(())
    }

    /// With a counter file, a CPU's span waits until its share of the file's rows is known.
    #[inline]
    fn span(&mut self, span: &Span, tables: &Tables) -> Result<()> {
        let cpu = match cpu_of(span) {
            Some(cpu) if self.file.is_some() => cpu,
            _ => return self.charge(span, tables),
        };
        self.read_file_up_to(span.window.end)?;
        if let Some(file) = &mut self.file {
            file.hold(cpu, *span);
        }
        while let Some(span) = self.file.as_mut().and_then(|file| file.release(cpu)) {
            self.charge(&span, tables)?;
        }
        Ok(())
    }

    /// Adds the time of `span`, and what was counted in it, to its frames.
    #[inline]
    fn charge(&mut self, span: &Span, tables: &Tables) -> Result<()> {
        let measure = match span.state {
            State::Running | State::CpuIdle | State::CpuUnknown => Measure::RUNNING,
            _ if self.analysis != Analysis::States => return Ok(()),
            _ if !self.selected.thread(tables, span.thread) => return Ok(()),
            State::Ready => Measure::READY,
            State::Standby => Measure::STANDBY,
            State::Waiting => Measure::WAITING,
            State::Unknown => Measure::UNKNOWN,
        };
        let task = match span.state {
            State::CpuIdle => self.idle_task,
            State::CpuUnknown => self.unknown_task,
            _ => self.task(span.thread, tables),
        };
        self.read_file_up_to(span.window.end)?;
        let cpu = cpu_of(span);
        let run = cpu.and_then(|cpu| self.counters.take(cpu, span));
        if let Some(run) = &run {
            if !run.mixed.counts.is_empty() {
                self.add_at_start(cpu, self.unknown_task, &run.mixed)?;
            }
            if span.window.duration() == 0 {
                return self.add_at_start(cpu, task, &run.own);
            }
        }
        self.frames.spread(cpu, task, span.window, |part, sum| {
            sum.add(measure, part.duration() as u64);
            if let Some(run) = &run {
                run.own.share(part, sum);
            }
            if let (Some(file), Some(cpu)) = (&mut self.file, cpu) {
                file.share(cpu, part, sum);
            }
        })
    }

    /// Adds all of a reading to the slice in which it starts.
    fn add_at_start(&mut self, cpu: Option<u16>, task: usize, reading: &CoreReading) -> Result<()> {
        // The trace's last switch lies on the edge of the window, but the run before it is inside.
        let time = reading.window.start;
        let time = if Some(time) == self.last_switch { time.saturating_sub(1) } else { time };
        if self.frames.contains(time) {
            let slice = self.frames.slice(time)?;
            self.frames.counts(cpu, task, slice).merge(&reading.counts);
        }
        Ok(())
    }

    fn finish(mut self, events: &mut Events) -> Result<()> {
        while let Some(span) = self.file.as_mut().and_then(AlignedFile::release_rest) {
            self.charge(&span, &events.tables)?;
        }
        self.life_events_before(i64::MAX, &events.tables)?;
        let mut ledger = std::mem::take(&mut events.ledger);
        let read = match &mut self.file {
            Some(file) => {
                let read = file.finish(self.wanted, &mut ledger)?;
                self.frames.set_window(self.wanted.overlap(file.range()));
                read
            }
            None => self.counters.finish(&mut ledger),
        };
        let has_file = self.file.is_some();
        ledger.warnings.extend(missing_figures(&events.recording, self.analysis, has_file, &read));
        if self.analysis != Analysis::Locks {
            ledger.explain_empty(scheduling::why_empty(events));
        } else if ledger.if_empty.is_empty() {
            ledger.explain_empty(nothing_selected(&self.selected, false));
        }
        self.frames.summary.ledger.merge(ledger);
        self.frames.finish(&read)
    }
}

/// The CPU whose time `span` is; none for time off the CPUs.
#[inline]
fn cpu_of(span: &Span) -> Option<u16> {
    match span.state {
        State::Running | State::CpuIdle | State::CpuUnknown => span.cpu,
        State::Ready | State::Standby | State::Waiting | State::Unknown => None,
    }
}

/// What the time and the events of a thread are charged to.
fn task_of(id: ThreadId, tables: &Tables, selected: &mut Selected) -> CounterTask {
    let thread = &tables.threads[id];
    if id.is_none() {
        CounterTask::of_kind(TaskKind::Unknown)
    } else if thread.is_idle() {
        CounterTask::of_kind(TaskKind::Idle)
    } else if !selected.thread(tables, id) {
        CounterTask::of_kind(TaskKind::System)
    } else {
        CounterTask {
            pid: tables.processes[thread.process].pid,
            tid: thread.tid,
            start: thread.start,
            process: tables.process_name(thread.process),
            name: tables.texts[thread.name].into(),
            ..CounterTask::default()
        }
    }
}

/// The starts and ends of the selected threads, the earliest last.
fn life_events(tables: &Tables, selected: &mut Selected) -> Vec<LifeEvent> {
    let mut events = Vec::new();
    for (id, thread) in tables.threads.iter().filter(|&(id, _)| selected.thread(tables, id)) {
        if let Some(time) = thread.start {
            events.push(LifeEvent { time, measure: Measure::THREAD_STARTS, thread: id });
        }
        if let Some(time) = thread.end {
            events.push(LifeEvent { time, measure: Measure::THREAD_ENDS, thread: id });
        }
    }
    events.sort_by_key(|event| (event.time, event.measure, tables.threads[event.thread].tid));
    events.reverse();
    events
}

/// What a reader must know about the figures that are not there.
fn missing_figures(
    recording: &Recording,
    analysis: Analysis,
    has_file: bool,
    read: &Counts,
) -> Option<Note> {
    let has = |class| recording.census.count(class) > 0;
    let note = match analysis {
        Analysis::States if has(Class::Switch) && !has(Class::Ready) => {
            NoteKind::NotRecorded.note(scheduling::NO_WAKEUPS)
        }
        Analysis::Locality if !has_file && !has(Class::Counter) => NoteKind::NotRecorded
            .note(format!("no counters were recorded; `{RECORD_WITH}` records them"))
            .advise(Setting::Counters.to("FILE").so("to take them from a file")),
        Analysis::Coherency if read.get(Measure::L1_INVALIDATIONS).is_none() => {
            NoteKind::NotRecorded.note(
                "no counters were recorded for invalidations; only Harvester's later files have \
                 them",
            )
        }
        _ if has_file && has(Class::Counter) => NoteKind::Mismatch
            .note("replaces exact counts: the trace has counters of its own")
            .about(Setting::Counters),
        _ => return None,
    };
    Some(note)
}
