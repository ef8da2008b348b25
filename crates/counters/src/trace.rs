//! One pass over a trace.

use stackpipe_model::{
    Class, Detail, Error, Event, EventBatch, Events, Ledger, Recording, Result, Selected, Tables,
    ThreadId, Window, variant,
};

use crate::file::FileCounters;
use crate::frames::Frames;
use crate::locks::Locks;
use crate::measure::Reading;
use crate::switch_counters::SwitchCounters;
use crate::{Analysis, CounterFile, Counts, Kind, Measure, Options, Sink, Summary, Task};
use stackpipe_model::entry;
use stackpipe_scheduling::{self as schedule, Scheduler, Span, State};
use stackpipe_select::event_names::EventTypes;
use stackpipe_select::nothing_selected;

const NO_COUNTERS: &str = "no counters were recorded: give --counters FILE, or record them with \
                           xperf -on PROC_THREAD+LOADER+CSWITCH -pmc \
                           InstructionRetired,TotalCycles,LLCMisses CSWITCH";

/// Frames of one recording, which was opened with [`Options::needs`]. The counters of `file` take
/// the place of the trace's own.
pub fn read_trace(
    events: &mut Events,
    file: Option<CounterFile>,
    options: &Options,
    summary: &mut Summary,
    sink: Sink,
) -> Result<()> {
    let file = file.map(|file| FileCounters::new(file, &events.recording, options, summary));
    let frames = Frames::new(options, events.recording.cpus as usize, summary, &mut *sink);
    let mut pass = Pass::new(events, file.transpose()?, options, frames)?;
    let mut scheduler = Scheduler::new(&events.recording, &events.tables);
    let (mut batch, mut spans) = (EventBatch::default(), Vec::new());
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

struct Pass<'a> {
    options: &'a Options,
    selected: Selected,
    /// The window, before a counter file narrows it.
    wanted: Window,
    last_switch: Option<i64>,
    /// The marks of `--between` that have yet to come, the next one last.
    marks: Vec<EventTypes>,
    frames: Frames<'a>,
    /// The task of each thread.
    tasks: Vec<Option<usize>>,
    idle: usize,
    unknown: usize,
    file: Option<FileCounters>,
    counters: SwitchCounters,
    locks: Locks,
    /// Thread starts and ends that have yet to come, the next one last.
    lives: Vec<(i64, Measure, ThreadId)>,
}

impl<'a> Pass<'a> {
    fn new(
        Events { recording, tables, ledger, .. }: &mut Events,
        file: Option<FileCounters>,
        options: &'a Options,
        frames: Frames<'a>,
    ) -> Result<Self> {
        let mut selected = recording.selected();
        let marks = options.between.as_ref().map(|pair| pair.pick(tables)).transpose()?;
        let mut pass = Self {
            options,
            wanted: widest_window(recording, tables, &mut selected, options.analysis),
            selected,
            last_switch: recording.switch_span.map(|span| span.end),
            marks: marks.into_iter().flatten().rev().collect(),
            tasks: Vec::new(),
            idle: frames.summary.position(Task::of_kind(Kind::Idle)),
            unknown: frames.summary.position(Task::of_kind(Kind::Unknown)),
            frames,
            file,
            counters: SwitchCounters::new(options.analysis),
            locks: Locks::default(),
            lives: Vec::new(),
        };
        match options.analysis {
            Analysis::Locks => pass.locks = Locks::new(options, tables, ledger),
            Analysis::Switches => pass.lives = lives(tables, &mut pass.selected),
            _ => {}
        }
        pass.narrow();
        // Too many slices are refused before the first row.
        pass.frames.slice(pass.frames.window().end.saturating_sub(1))?;
        Ok(pass)
    }

    fn has_begun(&self) -> bool {
        self.marks.len() < 2
    }

    /// Brings the frames' window up to date with the marks and the counter file.
    fn narrow(&mut self) {
        if self.has_begun() {
            let range = self.file.as_ref().map_or(Window::ALWAYS, FileCounters::range);
            self.frames.set_window(self.wanted.overlap(range));
        }
    }

    /// Reads the counter file up to `time`, which also shows whether it has ended by then.
    #[inline]
    fn reach(&mut self, time: i64) -> Result<()> {
        let window = self.frames.window();
        if let Some(file) = self.file.as_mut().filter(|_| window.duration() > 0) {
            file.read_through(Window { end: time.min(window.end), ..window })?;
            self.narrow();
        }
        Ok(())
    }

    #[inline]
    fn task(&mut self, thread: ThreadId, tables: &Tables) -> usize {
        *entry(&mut self.tasks, thread.index()).get_or_insert_with(|| {
            let it = &tables.threads[thread];
            self.frames.summary.position(match () {
                () if thread.is_none() => Task::of_kind(Kind::Unknown),
                () if it.is_idle() => Task::of_kind(Kind::Idle),
                () if !self.selected.thread(tables, thread) => Task::of_kind(Kind::System),
                () => Task {
                    pid: tables.processes[it.process].pid,
                    tid: it.tid,
                    start: it.start,
                    process: tables.process_name(it.process),
                    name: tables.texts[it.name].into(),
                    ..Task::default()
                },
            })
        })
    }

    #[inline]
    fn event(&mut self, event: &Event, batch: &EventBatch, tables: &Tables) -> Result<()> {
        self.lives_before(event.time, tables)?;
        if self.marks.last().is_some_and(|mark| mark.contains(event.event_type)) {
            self.mark(event, tables);
        }
        let cpu = event.cpu.unwrap_or(0);
        match (self.options.analysis, event.detail) {
            (Analysis::Locks, _) => self.lock(event, batch.payload(event), tables)?,
            (Analysis::Switches, Detail::Switch { .. })
                if self.frames.window().contains(event.time) =>
            {
                let task = self.task(event.thread, tables);
                self.frames.event(event.time, event.cpu, task, Measure::SWITCHES)?;
            }
            (_, Detail::Counter { counter, total }) if self.file.is_none() => {
                self.counters.counter(cpu, (counter, total), tables, self.frames.summary);
            }
            (_, Detail::Switch { outgoing, .. }) => {
                self.counters.switch(cpu, event.time, outgoing, tables);
            }
            (Analysis::Locality, Detail::Cost(cost)) if cost.class == Class::Fault => match &tables
                .texts[cost.variant]
            {
                variant::DEMAND_ZERO => self.fault(event, Measure::DEMAND_ZERO_FAULTS, tables)?,
                variant::HARD => self.fault(event, Measure::HARD_FAULTS, tables)?,
                _ => {}
            },
            _ => {}
        }
        Ok(())
    }

    fn mark(&mut self, event: &Event, tables: &Tables) {
        if self.selected.window().contains(event.time) && self.selected.thread(tables, event.thread)
        {
            self.wanted = self.wanted.overlap(match self.has_begun() {
                false => Window { start: event.time, ..Window::ALWAYS },
                true => Window { end: event.time, ..Window::ALWAYS },
            });
            self.marks.pop();
            self.narrow();
        }
    }

    #[inline]
    fn lives_before(&mut self, time: i64, tables: &Tables) -> Result<()> {
        while let Some((time, measure, thread)) = self.lives.pop_if(|life| life.0 < time) {
            if self.frames.window().contains(time) {
                let task = self.task(thread, tables);
                self.frames.event(time, None, task, measure)?;
            }
        }
        Ok(())
    }

    /// The slice and task of an event of a selected thread in the window.
    fn place(&mut self, event: &Event, tables: &Tables) -> Result<Option<(usize, usize)>> {
        self.reach(event.time.saturating_add(1))?;
        if !self.frames.window().contains(event.time) || !self.selected.thread(tables, event.thread)
        {
            return Ok(None);
        }
        Ok(Some((self.frames.slice(event.time)?, self.task(event.thread, tables))))
    }

    fn fault(&mut self, event: &Event, measure: Measure, tables: &Tables) -> Result<()> {
        let Some((slice, task)) = self.place(event, tables)? else { return Ok(()) };
        // A CPU's frames wait for its spans, but here nothing else would close those without a CPU.
        self.frames.close_before(None, task, slice)?;
        self.frames.counts(event.cpu, task, slice).add(measure, 1);
        Ok(())
    }

    fn lock(&mut self, event: &Event, payload: &[u8], tables: &Tables) -> Result<()> {
        let Some(measure) = self.locks.measure(event) else { return Ok(()) };
        let Some((slice, task)) = self.place(event, tables)? else { return Ok(()) };
        let thread = self.frames.summary.task(task).clone();
        let lock = Locks::address(event, payload, tables);
        let task = self.frames.summary.position(Task { lock, ..thread });
        self.frames.close_before(event.cpu, task, slice)?;
        self.frames.counts(event.cpu, task, slice).add(measure, 1);
        Ok(())
    }

    /// With a counter file, a CPU's span waits until its share of the file's rows is known.
    #[inline]
    fn span(&mut self, span: &Span, tables: &Tables) -> Result<()> {
        let is_on_cpu = matches!(span.state, State::Running | State::CpuIdle | State::CpuUnknown);
        let Some(cpu) = span.cpu.filter(|_| is_on_cpu && self.file.is_some()) else {
            return self.charge(span, tables);
        };
        self.reach(span.window.end)?;
        if let Some(file) = &mut self.file {
            file.hold(cpu, *span);
        }
        while let Some(span) = self.file.as_mut().and_then(|file| file.release(cpu)) {
            self.charge(&span, tables)?;
        }
        Ok(())
    }

    #[inline]
    fn charge(&mut self, span: &Span, tables: &Tables) -> Result<()> {
        let (task, measure) = match span.state {
            State::Running => (self.task(span.thread, tables), Measure::RUNNING),
            State::CpuIdle => (self.idle, Measure::RUNNING),
            State::CpuUnknown => (self.unknown, Measure::RUNNING),
            _ if self.options.analysis != Analysis::States => return Ok(()),
            _ if !self.selected.thread(tables, span.thread) => return Ok(()),
            State::Ready => (self.task(span.thread, tables), Measure::READY),
            State::Standby => (self.task(span.thread, tables), Measure::STANDBY),
            State::Waiting => (self.task(span.thread, tables), Measure::WAITING),
            State::Unknown => (self.task(span.thread, tables), Measure::UNKNOWN),
        };
        self.reach(span.window.end)?;
        let cpu = span.cpu.filter(|_| measure == Measure::RUNNING);
        let readings = cpu.and_then(|cpu| self.counters.take(cpu, span));
        match readings {
            Some([own, mixed]) if span.window.duration() == 0 => {
                self.instant(cpu, task, &own)?;
                self.instant(cpu, self.unknown, &mixed)
            }
            _ => self.run(cpu, (task, measure), span.window, readings),
        }
    }

    #[inline]
    fn run(
        &mut self,
        cpu: Option<u16>,
        (task, measure): (usize, Measure),
        window: Window,
        readings: Option<[Reading; 2]>,
    ) -> Result<()> {
        if let Some([_, mixed]) = readings.as_ref().filter(|[_, mixed]| !mixed.counts.is_empty()) {
            self.instant(cpu, self.unknown, mixed)?;
        }
        self.frames.spread(cpu, task, window, |part, sum| {
            sum.add(measure, part.duration() as u64);
            if let Some([own, _]) = &readings {
                own.share(part, sum);
            }
            if let Some((file, cpu)) = self.file.as_mut().zip(cpu) {
                file.share(cpu, part, sum);
            }
        })
    }

    /// Adds all of a reading to the slice in which it starts.
    fn instant(&mut self, cpu: Option<u16>, task: usize, reading: &Reading) -> Result<()> {
        // The trace's last switch lies on the edge of the window, but the run before it is inside.
        let time = reading.window.start;
        let time = if Some(time) == self.last_switch { time.saturating_sub(1) } else { time };
        if self.frames.window().contains(time) {
            let slice = self.frames.slice(time)?;
            self.frames.counts(cpu, task, slice).merge(&reading.counts);
        }
        Ok(())
    }

    fn finish(mut self, events: &mut Events) -> Result<()> {
        while let Some(span) = self.file.as_mut().and_then(FileCounters::release_rest) {
            self.charge(&span, &events.tables)?;
        }
        self.lives_before(i64::MAX, &events.tables)?;
        let mut ledger = std::mem::take(&mut events.ledger);
        self.check_marks(&mut ledger)?;
        self.counters.warn(&mut ledger);
        let (has_file, mut read) = (self.file.is_some(), std::mem::take(&mut self.counters.read));
        if let Some(file) = self.file.take() {
            let range;
            (range, read) = file.finish(self.wanted, &mut ledger)?;
            self.frames.set_window(self.wanted.overlap(range));
        }
        if let Some(warning) = lack(&events.recording, self.options.analysis, has_file, &read) {
            ledger.warn(warning);
        }
        if self.options.analysis != Analysis::Locks {
            ledger.explain_empty(schedule::why_empty(events));
        } else if ledger.if_empty.is_empty() {
            ledger.explain_empty(nothing_selected(&self.selected, false));
        }
        self.frames.summary.ledger.merge(ledger);
        self.frames.finish(&read)
    }

    fn check_marks(&self, ledger: &mut Ledger) -> Result<()> {
        let Some(pair) = &self.options.between else { return Ok(()) };
        if !self.has_begun() {
            return Err(Error::Refused(format!(
                "no selected thread logs `{}` in the selected time, so --between has no start",
                pair.start
            )));
        }
        if !self.marks.is_empty() {
            let (start, stop) = (&pair.start, &pair.stop);
            ledger.warn(format!("no `{stop}` follows `{start}`, so the window runs to the end"));
        }
        Ok(())
    }
}

/// The recorded time that is selected, and in which a selected process lives.
fn widest_window(
    recording: &Recording,
    tables: &Tables,
    selected: &mut Selected,
    analysis: Analysis,
) -> Window {
    let recorded = match analysis.has_counters() {
        true => recording.switch_span.unwrap_or_default(),
        false => Window { end: recording.span.end.saturating_add(1), ..recording.span },
    };
    let limits_processes = recording.selections.iter().any(|it| it.limits_processes());
    let targets =
        tables.processes.iter().filter(|it| limits_processes && selected.process(tables, it.0));
    let lives = targets.map(|(_, process)| Window {
        start: process.start.unwrap_or(i64::MIN),
        // A process's last events can share the instant of its end.
        end: process
            .end
            .map_or(i64::MAX, |end| end.saturating_add((!analysis.has_counters()).into())),
    });
    let life = lives.reduce(|a, b| Window { start: a.start.min(b.start), end: a.end.max(b.end) });
    recorded.overlap(life.unwrap_or(Window::ALWAYS)).overlap(selected.window())
}

/// The starts and ends of the selected threads, the earliest last.
fn lives(tables: &Tables, selected: &mut Selected) -> Vec<(i64, Measure, ThreadId)> {
    let mut lives = Vec::new();
    for (id, thread) in tables.threads.iter().filter(|it| selected.thread(tables, it.0)) {
        lives.extend(thread.start.map(|time| (time, Measure::THREAD_STARTS, id)));
        lives.extend(thread.end.map(|time| (time, Measure::THREAD_ENDS, id)));
    }
    lives.sort_by_key(|&(time, measure, id)| (time, measure, tables.threads[id].tid));
    lives.reverse();
    lives
}

/// What a reader must know about the figures that are not there.
fn lack(
    recording: &Recording,
    analysis: Analysis,
    has_file: bool,
    read: &Counts,
) -> Option<&'static str> {
    let has = |class| recording.census.count(class) > 0;
    match analysis {
        Analysis::States if has(Class::Switch) && !has(Class::Ready) => Some(schedule::NO_WAKEUPS),
        Analysis::Locality if !has_file && !has(Class::Counter) => Some(NO_COUNTERS),
        Analysis::Coherency if read.get(Measure::L1_INVALIDATIONS).is_none() => Some(
            "no counters were recorded for invalidations; only Harvester's later files have them",
        ),
        _ if has_file && has(Class::Counter) => {
            Some("the trace has counters of its own, which are exact; --counters replaces them")
        }
        _ => None,
    }
}
