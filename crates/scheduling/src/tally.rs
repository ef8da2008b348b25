//! Adds the spans of one recording up into [`Stats`].

use hashbrown::HashMap;
use stackpipe_model::{
    Detail, Event, EventBatch, Events, FrameId, NameStyle, Result, Selected, Tables, ThreadId,
    Window, entry,
};

use crate::cores::{CoreTimes, Cores};
use crate::slices::SliceEdges;
use crate::stats::{
    Activity, CountAndTime, Delay, Machine, Stats, StatsOptions, Stripe, Task, Usage,
};
use crate::{Scheduler, Span, State, Waker, threads_in_order, why_empty};

const USAGE_SLICES: usize = 50;

/// The figures of one recording, before they have names. Memory grows with threads and listed
/// delays, never with events.
pub struct StatsBuilder {
    options: StatsOptions,
    selected: Selected,
    machine: Machine,
    usage_slices: SliceEdges,
    mask_slices: SliceEdges,
    lane_slices: Option<SliceEdges>,
    cores: Option<Cores>,
    /// By thread; none if it is not selected.
    rows: Vec<Option<ThreadTally>>,
    long_gaps: Vec<(ThreadId, Gap)>,
    start_routines: HashMap<ThreadId, FrameId>,
}

#[derive(Default)]
struct ThreadTally {
    activity: Activity,
    gap: Option<Gap>,
}

#[derive(Clone, Copy)]
struct Gap {
    window: Window,
    ready: i64,
    has_waited: bool,
    reason: Option<u8>,
    waker: Option<Waker>,
}

impl StatsBuilder {
    /// Reads all of `events`, which must have been opened with [`Stats::needs`].
    pub fn read(events: &mut Events, options: &StatsOptions) -> Result<Self> {
        let mut scheduler = Scheduler::new(&events.recording);
        let mut tally = Self::new(events, &scheduler, options)?;
        let mut batch = EventBatch::default();
        while events.read(&mut batch)? {
            tally.select_new_threads(&events.tables);
            for event in &batch.events {
                tally.count_switch(event);
                scheduler.event(event, &events.tables, &mut |span| tally.add(span));
            }
        }
        tally.select_new_threads(&events.tables);
        scheduler.finish(&events.tables, &mut events.ledger, &mut |span| tally.add(span));
        tally.finish();
        let why = why_empty(events);
        events.ledger.explain_empty(why);
        Ok(tally)
    }

    fn new(events: &Events, scheduler: &Scheduler, options: &StatsOptions) -> Result<Self> {
        let selected = events.recording.selected();
        let window = scheduler.window().overlap(selected.window());
        let usage_slices = match options.every {
            Some(every) => SliceEdges::every(window, every)?,
            None => SliceEdges::equal(window, options.lane_columns.unwrap_or(USAGE_SLICES)),
        };
        let usage = (0..usage_slices.count())
            .map(|slice| Usage { window: usage_slices.window(slice), ..Usage::default() });
        Ok(Self {
            options: options.clone(),
            machine: Machine {
                window,
                duration: selected.time().duration_in(window),
                cpus: events.recording.cpus,
                has_wakeups: scheduler.has_wakeups(),
                usage: usage.collect(),
                ..Machine::default()
            },
            selected,
            usage_slices,
            mask_slices: SliceEdges::equal(window, options.mask_slices),
            lane_slices: options.lane_columns.map(|columns| SliceEdges::equal(window, columns)),
            cores: options.smt.then(Cores::default),
            rows: Vec::new(),
            long_gaps: Vec::new(),
            start_routines: events.recording.start_routines.iter().copied().collect(),
        })
    }

    fn select_new_threads(&mut self, tables: &Tables) {
        for thread in (self.rows.len()..tables.threads.values().len()).map(|id| ThreadId(id as u32))
        {
            let is_thread = tables.threads[thread].tid.is_some_and(|tid| tid != 0);
            self.rows.push(
                (is_thread && self.selected.thread(tables, thread)).then(ThreadTally::default),
            );
        }
    }

    /// A switch counts against the thread that leaves.
    #[inline]
    fn count_switch(&mut self, event: &Event) {
        let Detail::Switch { outgoing, state, reason } = event.detail else { return };
        if !self.selected.time().contains(event.time) {
            return;
        }
        self.machine.switches += 1;
        if let Some(ThreadTally { activity, .. }) = &mut self.rows[outgoing.index()] {
            activity.threads = 1;
            activity.switches += 1;
            if State::after_leaving(state) == Some(State::Waiting) {
                activity.reason(Some(reason)).count += 1;
            }
        }
    }

    // Each caller gives one state, so inlining drops most of the branches.
    #[inline(always)]
    fn add(&mut self, span: Span) {
        if self.selected.time().has_holes() {
            self.add_parts(span);
        } else {
            self.add_part(span);
        }
    }

    /// Adds what lies outside the holes of the selected time. A delay ends at each hole.
    #[inline(never)]
    fn add_parts(&mut self, span: Span) {
        if span.window.duration() == 0 && self.selected.time().contains(span.window.start) {
            return self.add_part(span);
        }
        let parts: Vec<_> = self.selected.time().parts(span.window).collect();
        for window in parts {
            self.add_part(Span { window, ..span });
            if !self.selected.time().contains(window.end) {
                self.end_gap(span.thread);
            }
        }
    }

    #[inline(always)]
    fn add_part(&mut self, span: Span) {
        let window = span.window.overlap(self.machine.window);
        let is_empty = window.duration() == 0;
        if is_empty && !self.selected.window().contains(span.window.start) {
            return;
        }
        let span = Span { window, ..span };
        if !is_empty {
            if let (State::Running | State::CpuIdle | State::CpuUnknown, Some(cpu)) =
                (span.state, span.cpu)
            {
                self.add_to_cpu(cpu, &span);
            }
            self.add_to_thread(&span);
        }
        let Some(row) = &mut self.rows[span.thread.index()] else { return };
        if span.state.is_ready() {
            row.activity.latencies.add(window.duration());
        }
        if self.options.delays.is_some() {
            self.follow_gap(&span);
        }
    }

    #[inline(always)]
    fn add_to_cpu(&mut self, cpu: u16, span: &Span) {
        self.machine.cpus = self.machine.cpus.max(u32::from(cpu) + 1);
        self.machine.time.add(span.state, span.window.duration());
        let is_selected = self.rows[span.thread.index()].is_some();
        for usage in &mut self.machine.usage[self.usage_slices.touched(span.window)] {
            let time = usage.window.overlap(span.window).duration();
            usage.time.add(span.state, time);
            if is_selected {
                usage.selected = usage.selected.saturating_add(time);
            }
        }
        if let Some(cores) = &mut self.cores {
            cores.add(cpu, span);
        }
    }

    #[inline(always)]
    fn add_to_thread(&mut self, span: &Span) {
        let Some(ThreadTally { activity, .. }) = &mut self.rows[span.thread.index()] else {
            return;
        };
        let time = span.window.duration();
        activity.threads = 1;
        let (sum, band) = match span.state {
            State::Running => {
                for slice in self.mask_slices.touched(span.window) {
                    activity.mask.insert(slice);
                }
                activity.cpus.insert(span.cpu.unwrap_or(0).into());
                (&mut activity.running, 0)
            }
            State::Ready | State::Standby => (&mut activity.ready, 1),
            State::Waiting => {
                activity.reason(span.reason).time += time;
                (&mut activity.waiting, 2)
            }
            _ => (&mut activity.unknown, 3),
        };
        *sum += time;
        if let Some(slices) = &mut self.lane_slices {
            paint(&mut activity.lane, slices, span.window, band);
        }
    }

    fn follow_gap(&mut self, span: &Span) {
        let Some(row) = &mut self.rows[span.thread.index()] else { return };
        let is_idle = span.state == State::Waiting && Span::is_idle(span.reason);
        if matches!(span.state, State::Running | State::Unknown)
            || (is_idle && self.options.skips_idle_waits)
        {
            self.end_gap(span.thread);
            return;
        }
        let gap = row.gap.get_or_insert(Gap {
            window: span.window,
            ready: 0,
            has_waited: false,
            reason: None,
            waker: None,
        });
        gap.window.end = span.window.end;
        gap.waker = span.waker;
        if span.state == State::Waiting {
            gap.has_waited = true;
            gap.reason = span.reason;
        } else {
            gap.ready += span.window.duration();
        }
    }

    fn end_gap(&mut self, thread: ThreadId) {
        let Some(row) = &mut self.rows[thread.index()] else { return };
        let Some(gap) = row.gap.take().filter(|gap| gap.window.duration() > 0) else { return };
        row.activity.gaps.add(CountAndTime { count: 1, time: gap.window.duration() });
        if self.options.delays.is_some_and(|threshold| gap.window.duration() > threshold) {
            self.long_gaps.push((thread, gap));
        }
    }

    fn finish(&mut self) {
        for thread in 0..self.rows.len() as u32 {
            self.end_gap(ThreadId(thread));
        }
        let Some(cores) = self.cores.take() else { return };
        let CoreTimes { time, mut shared } = cores.finish();
        self.machine.time = time;
        for (thread, row) in self.rows.iter_mut().enumerate() {
            if let Some(ThreadTally { activity, .. }) = row {
                activity.shared = *entry(&mut shared, thread);
                activity.running -= activity.shared;
            }
        }
    }

    /// The start routines, which [`Self::into_stats`] names if the tables have their symbols.
    pub fn frames(&self) -> Vec<FrameId> {
        let mut frames: Vec<_> = self.start_routines.values().copied().collect();
        frames.sort_unstable();
        frames.dedup();
        frames
    }

    /// Gives everything its name.
    pub fn into_stats(mut self, tables: &Tables, style: NameStyle) -> Stats {
        let named = |&(thread, gap): &(ThreadId, Gap)| Delay {
            task: self.thread_task(thread, tables, style),
            window: gap.window,
            ready: gap.ready,
            reason: if gap.has_waited {
                Span::reason_name(gap.reason).into()
            } else {
                "Ready".into()
            },
            waker: gap.waker.map(|waker| waker.title(tables)).unwrap_or_default(),
        };
        let mut delays: Vec<_> = self.long_gaps.iter().map(named).collect();
        delays.sort_by(|a, b| {
            let by_length = b.window.duration().cmp(&a.window.duration());
            by_length.then_with(|| (a.window.end, &a.task).cmp(&(b.window.end, &b.task)))
        });
        let mut stats = Stats { delays, ..Stats::default() };
        for thread in threads_in_order(tables) {
            let row = self.rows.get_mut(thread.index()).and_then(Option::take);
            if let Some(ThreadTally { activity, .. }) = row.filter(|row| row.activity.threads > 0) {
                let task = if self.options.by_process {
                    process_task(thread, tables)
                } else {
                    self.thread_task(thread, tables, style)
                };
                stats.add_row(task, activity);
            }
        }
        stats.machines.push(self.machine);
        stats
    }

    fn thread_task(&self, id: ThreadId, tables: &Tables, style: NameStyle) -> Task {
        let thread = &tables.threads[id];
        let routine = self.start_routines.get(&id).and_then(|&frame| tables.expand(frame).next());
        Task {
            tid: thread.tid,
            start: thread.start,
            name: tables.texts[thread.name].into(),
            start_routine: routine
                .map(|frame| tables.frame_name(&frame, style))
                .unwrap_or_default(),
            ..process_task(id, tables)
        }
    }
}

fn process_task(thread: ThreadId, tables: &Tables) -> Task {
    let id = tables.threads[thread].process;
    let process = &tables.processes[id];
    Task {
        process: tables.process_name(id),
        pid: process.pid,
        start: process.start,
        ..Task::default()
    }
}

/// Adds `part` to a lane as its first column, the whole ones between, and its last.
fn paint(lane: &mut Vec<Stripe>, slices: &mut SliceEdges, part: Window, band: usize) {
    let touched = slices.touched(part);
    let first = touched.start;
    let last = touched.end - 1;
    for columns in [first..first + 1, first + 1..last, last.max(first + 1)..last + 1] {
        if columns.is_empty() {
            continue;
        }
        let start = slices.window(columns.start).start;
        let all = Window { start, end: slices.window(columns.end - 1).end };
        let share = all.overlap(part).duration() as f32 / all.duration().max(1) as f32;
        let columns = columns.start as u32..columns.end as u32;
        match lane.last_mut() {
            Some(stripe) if stripe.columns == columns => stripe.shares[band] += share,
            _ => {
                let mut shares = [0.0; 4];
                shares[band] = share;
                lane.push(Stripe { columns, shares });
            }
        }
    }
}
