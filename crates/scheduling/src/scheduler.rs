//! The scheduling model: a state machine from switches and wake-ups to spans.
//!
//! A switch says who comes in, but only the CPU's next switch shows that the same thread left. And
//! a wait gets its stack from the switch that ends it. So a span is handed out once it is over and
//! confirmed, and time about which two records disagree is unknown. While a CPU's switches are
//! missing, any thread that is on no other CPU may have run there, so its time is unknown too.
//!
//! The spans of one thread come in time order and cover its life in the window without gap or
//! overlap. So do the running, idle and unknown spans of one CPU, for the whole window. Nothing is
//! promised about the order of different threads or CPUs. Memory is a few words per thread and CPU.

use hashbrown::HashSet;
use stackpipe_model::{
    Class, Classes, Detail, Event, Ledger, NoteKind, Recording, StackId, Tables, ThreadId, Window,
    limits, units,
};

use crate::gaps::Gaps;
use crate::life::{AbsenceEnd, Life, Phase, Wake};
use crate::{Span, State, Waker, threads_in_order};

/// The most switches of one instant that wait for the records which explain them.
const MOST_HELD: usize = 256;
/// A trace with this many breaks, at one in [`PATCHY_SWITCHES`] or more, was cut or lost much.
const PATCHY_BREAKS: u64 = 16;
const PATCHY_SWITCHES: u64 = 50;

/// Splits the time of threads and CPUs into [`Span`]s.
#[derive(Debug)]
pub struct Scheduler {
    window: Window,
    has_wakeups: bool,
    gaps: Gaps,
    /// If the trace was cut down, the ids of the threads that still have all their switches.
    kept_tids: HashSet<u32>,
    /// Records were lost, perhaps where the switches show no gap.
    has_losses: bool,
    now: i64,
    cpus: Vec<CpuState>,
    threads: Vec<Life>,
    /// CPUs log on their own, so within one instant an effect can come before its cause.
    held: Vec<Switch>,
    switches: u64,
    breaks: u64,
}

#[derive(Clone, Copy, Debug)]
struct Switch {
    cpu: u16,
    outgoing: ThreadId,
    incoming: ThreadId,
    state: u8,
    reason: u8,
    stack: StackId,
}

#[derive(Clone, Copy, Debug)]
struct CpuState {
    /// Time before this has been handed out.
    since: i64,
    /// Who came in then: nothing before the first switch, and none if the switch did not say.
    thread: Option<ThreadId>,
}

impl Scheduler {
    /// The events that the model reads.
    pub fn classes() -> Classes {
        Class::Switch | Class::Ready
    }

    /// The model of a recording, before its first event.
    pub fn new(recording: &Recording) -> Self {
        let window = recording.switch_span.unwrap_or_default().overlap(Window::ALWAYS);
        let cpus = recording.cpus.min(limits::CPUS.into()) as usize;
        Self {
            window,
            has_wakeups: recording.census.count(Class::Ready) > 0,
            gaps: Gaps::new(&recording.missing_switches.gaps),
            kept_tids: recording.missing_switches.kept_tids.iter().copied().collect(),
            has_losses: recording.lost_events > 0
                || recording.lost_buffers > 0
                || recording.damaged_buffers > 0,
            now: window.start,
            cpus: vec![CpuState { since: window.start, thread: None }; cpus],
            threads: Vec::new(),
            held: Vec::new(),
            switches: 0,
            breaks: 0,
        }
    }

    /// The time that spans cover: from the machine's first switch to its last.
    pub fn window(&self) -> Window {
        self.window
    }

    /// Whether wake-ups were recorded. If not, the time after one counts as waiting.
    pub fn has_wakeups(&self) -> bool {
        self.has_wakeups
    }

    /// Reads the next event, of any class, and gives `emit` the spans that it settles.
    #[inline]
    pub fn event(&mut self, event: &Event, tables: &Tables, emit: &mut impl FnMut(Span)) {
        match event.detail {
            Detail::Switch { outgoing, state, reason } => {
                let switch = Switch {
                    cpu: event.cpu.unwrap_or(0),
                    outgoing,
                    incoming: event.thread,
                    state,
                    reason,
                    stack: event.stack,
                };
                self.advance(event.time, tables, emit);
                self.admit(switch, emit);
            }
            Detail::Ready { readied, from_dpc } if event.time <= self.window.end => {
                self.advance(event.time, tables, emit);
                let waker = self.waker(event, from_dpc, tables);
                let life = &mut self.threads[readied.index()];
                life.skip_gaps(&self.gaps, self.now, emit);
                if self.has_losses {
                    life.skip_lost_run(self.now, emit);
                }
                life.wake(Wake { time: self.now, waker });
            }
            _ => {}
        }
    }

    /// Gives the spans that reach the end of the window, and warns of missing records.
    pub fn finish(&mut self, tables: &Tables, ledger: &mut Ledger, emit: &mut impl FnMut(Span)) {
        self.advance(self.window.end, tables, emit);
        self.release(emit);
        // A thread that no switch names was waiting, but for the gaps. A CPU that recorded nothing
        // could have run it all the time.
        let has_silent_cpu = self.cpus.iter().any(|cpu| cpu.thread.is_none());
        let unnamed = self.cpus.iter().filter(|cpu| cpu.thread == Some(ThreadId::NONE));
        let mut unnamed_arrivals: Vec<_> = unnamed.map(|cpu| cpu.since).collect();
        unnamed_arrivals.sort_unstable();
        for cpu in 0..self.cpus.len() {
            self.finish_cpu(cpu as u16, tables, emit);
        }
        for thread in threads_in_order(tables) {
            let life = self.threads[thread.index()];
            let end = self.lifetime(thread, tables).end.max(life.since);
            let is_unheard_of = life.phase == Phase::Unseen && life.wake.is_none();
            match life.phase {
                Phase::Untracked | Phase::Exited => {}
                _ if end == life.since => {}
                _ if is_unheard_of && tables.threads[thread].is_undeclared => {}
                _ if self.is_patchy() || (is_unheard_of && has_silent_cpu) => {
                    emit(Span::new(thread, State::Unknown, life.since, end));
                }
                _ => self.finish_absence(thread, end, &unnamed_arrivals, emit),
            }
        }
        if self.breaks > 0 {
            ledger.warn(NoteKind::LostRecords.note(format!(
                "{} of {} context switches do not follow from the one before on their CPU: \
                 records are missing, and the time between is unknown",
                units::count(self.breaks),
                units::count(self.switches)
            )));
        }
    }

    #[inline]
    fn advance(&mut self, time: i64, tables: &Tables, emit: &mut impl FnMut(Span)) {
        if self.threads.len() < tables.threads.values().len() {
            self.add_threads(tables);
        }
        if time > self.now {
            if !self.held.is_empty() {
                self.release(emit);
            }
            self.now = time.min(self.window.end);
        }
    }

    #[cold]
    fn add_threads(&mut self, tables: &Tables) {
        for thread in (self.threads.len()..tables.threads.values().len()).map(|id| id as u32) {
            let tid = tables.threads[ThreadId(thread)].tid;
            let is_tracked = tid.is_some_and(|tid| tid != 0);
            let is_kept = tid.is_some_and(|tid| self.kept_tids.contains(&tid));
            self.threads.push(Life {
                thread: ThreadId(thread),
                since: self.lifetime(ThreadId(thread), tables).start,
                phase: if is_tracked { Phase::Unseen } else { Phase::Untracked },
                wake: None,
                is_cut_out: !self.kept_tids.is_empty() && !is_kept,
            });
        }
    }

    /// A thread's life in the window by its start and end records. Its switches can widen that: it
    /// logs its own end, and leaves the CPU a little later.
    fn lifetime(&self, thread: ThreadId, tables: &Tables) -> Window {
        let thread = &tables.threads[thread];
        let process = &tables.processes[thread.process];
        let start = thread.start.or(process.start).unwrap_or(i64::MIN);
        let end = thread.end.or(process.end).unwrap_or(i64::MAX);
        self.window.overlap(Window { start, end })
    }

    /// In such a trace the lack of a switch proves nothing, so no state is carried to an edge.
    fn is_patchy(&self) -> bool {
        !self.kept_tids.is_empty()
            || (self.breaks >= PATCHY_BREAKS && self.breaks * PATCHY_SWITCHES >= self.switches)
    }

    fn waker(&self, event: &Event, from_dpc: bool, tables: &Tables) -> Waker {
        let mut thread = event.thread;
        if thread.is_none() {
            let cpu = event.cpu.and_then(|cpu| self.cpus.get(usize::from(cpu)));
            thread = cpu.and_then(|cpu| cpu.thread).unwrap_or_default();
        }
        // The idle thread has no work of its own.
        let from_dpc = from_dpc || tables.threads[thread].is_idle();
        let thread = if from_dpc { ThreadId::NONE } else { thread };
        Waker { thread, stack: event.stack, from_dpc }
    }

    /// Applies a switch, or holds it until the end of this instant if its thread cannot come in
    /// yet.
    #[inline]
    fn admit(&mut self, switch: Switch, emit: &mut impl FnMut(Span)) {
        let life = &self.threads[switch.incoming.index()];
        let is_early = match life.phase {
            Phase::On(cpu) => cpu != switch.cpu,
            Phase::Unseen | Phase::Off(State::Waiting, _) | Phase::AfterGap { .. } => {
                self.has_wakeups && life.wake.is_none()
            }
            _ => false,
        };
        if !is_early && self.held.iter().all(|held| held.cpu != switch.cpu) {
            self.switch(switch, emit);
            return;
        }
        self.held.push(switch);
        if self.held.len() == MOST_HELD {
            self.release(emit);
        }
    }

    /// Applies the held switches: each CPU's in order, and a departure before the arrival
    /// elsewhere.
    #[cold]
    fn release(&mut self, emit: &mut impl FnMut(Span)) {
        while !self.held.is_empty() {
            let can_go = |&at: &usize| {
                let Switch { cpu, incoming, .. } = self.held[at];
                !matches!(self.threads[incoming.index()].phase, Phase::On(other) if other != cpu)
                    && self.held[..at].iter().all(|earlier| earlier.cpu != cpu)
            };
            let next = (0..self.held.len()).find(can_go).unwrap_or(0);
            let switch = self.held.remove(next);
            self.switch(switch, emit);
        }
    }

    #[inline]
    fn switch(&mut self, switch: Switch, emit: &mut impl FnMut(Span)) {
        let Switch { cpu, outgoing, incoming, .. } = switch;
        if self.cpus.len() <= cpu.into() {
            self.cpus
                .resize(usize::from(cpu) + 1, CpuState { since: self.window.start, thread: None });
        }
        self.switches += 1;
        self.end_run(cpu, outgoing, emit);
        let life = &mut self.threads[outgoing.index()];
        // After a gap, nothing has held back its arrival on another CPU in the same instant.
        let has_moved_on =
            life.since == self.now && matches!(life.phase, Phase::On(on) if on != cpu);
        if life.phase != Phase::Untracked && !has_moved_on {
            life.since = self.now;
            life.phase = match State::after_leaving(switch.state) {
                None => Phase::Exited,
                Some(State::Waiting) => Phase::Off(State::Waiting, Some(switch.reason)),
                Some(state) => Phase::Off(state, None),
            };
        }
        let arrival = AbsenceEnd { time: self.now, cpu: Some(cpu), stack: switch.stack };
        self.end_absence(incoming, arrival, emit);
        self.cpus[usize::from(cpu)] = CpuState { since: self.now, thread: Some(incoming) };
    }

    /// Hands out the time of `cpu` and of `outgoing`, which leaves it now.
    #[inline]
    fn end_run(&mut self, cpu: u16, outgoing: ThreadId, emit: &mut impl FnMut(Span)) {
        let CpuState { since, thread: came_in } = self.cpus[usize::from(cpu)];
        let life = self.threads[outgoing.index()];
        let is_idle = life.phase == Phase::Untracked && !outgoing.is_none();
        let began = match (came_in, life.phase) {
            _ if self.gaps.is_gap(cpu, Window { start: since, end: self.now }) => None,
            _ if life.is_cut_out => None,
            (None, _) if self.is_patchy() => None,
            (None, Phase::Unseen) => Some(life.since.min(self.now)),
            (None | Some(ThreadId::NONE), _) if is_idle => Some(since),
            (Some(thread), _) if is_idle && self.is_untracked(thread) => Some(since),
            (Some(thread), Phase::On(on)) if thread == outgoing && on == cpu => Some(since),
            (Some(ThreadId::NONE), Phase::Unseen | Phase::Off(..) | Phase::AfterGap { .. })
                if life.since <= since =>
            {
                let arrival = AbsenceEnd { cpu: Some(cpu), ..AbsenceEnd::at(since) };
                self.end_absence(outgoing, arrival, emit);
                Some(since)
            }
            _ => None,
        };
        let Some(began) = began else {
            self.end_unknown_run(cpu, outgoing, emit);
            return;
        };
        if began > since {
            emit(Span::new(ThreadId::NONE, State::CpuUnknown, since, began).on(cpu));
        }
        if is_idle {
            emit(Span::new(ThreadId::NONE, State::CpuIdle, began, self.now).on(cpu));
        } else {
            emit(Span::new(outgoing, State::Running, began, self.now).on(cpu));
        }
    }

    #[inline]
    fn is_untracked(&self, thread: ThreadId) -> bool {
        self.threads[thread.index()].phase == Phase::Untracked
    }

    #[cold]
    fn end_unknown_run(&mut self, cpu: u16, outgoing: ThreadId, emit: &mut impl FnMut(Span)) {
        let CpuState { since, thread: came_in } = self.cpus[usize::from(cpu)];
        let is_cut_out = self.threads[outgoing.index()].is_cut_out;
        let is_break = match came_in {
            Some(thread) => thread != outgoing || !is_cut_out,
            None => !self.is_patchy(),
        };
        if is_break {
            self.breaks += 1;
        }
        emit(Span::new(ThreadId::NONE, State::CpuUnknown, since, self.now).on(cpu));
        let vanished = &mut self.threads[came_in.unwrap_or_default().index()];
        if vanished.phase == Phase::On(cpu) {
            vanished.phase = Phase::Off(State::Unknown, None);
        }
        let life = &mut self.threads[outgoing.index()];
        if life.phase != Phase::Untracked {
            life.wake = None;
            emit(Span::new(outgoing, State::Unknown, life.since.min(self.now), self.now));
        }
    }

    /// Hands out the time of `thread` up to `end`.
    #[inline]
    fn end_absence(&mut self, thread: ThreadId, end: AbsenceEnd, emit: &mut impl FnMut(Span)) {
        let life = &mut self.threads[thread.index()];
        life.skip_gaps(&self.gaps, end.time, emit);
        life.end_absence(end, self.has_wakeups && end.cpu.is_some(), emit);
    }

    /// A CPU's last compact switch does not say who came in, so any thread that was ready may have.
    fn finish_absence(
        &mut self,
        thread: ThreadId,
        end: i64,
        unnamed_arrivals: &[i64],
        emit: &mut impl FnMut(Span),
    ) {
        let ready_since = self.threads[thread.index()].ready_since().unwrap_or(end);
        let arrival =
            unnamed_arrivals.get(unnamed_arrivals.partition_point(|&at| at < ready_since));
        let known_until = arrival.map_or(end, |&at| at.min(end));
        self.end_absence(thread, AbsenceEnd::at(known_until), emit);
        if known_until < end {
            emit(Span::new(thread, State::Unknown, known_until, end));
        }
    }

    /// The last thread of a CPU runs to the end of the window, or of its own life.
    fn finish_cpu(&mut self, cpu: u16, tables: &Tables, emit: &mut impl FnMut(Span)) {
        let CpuState { mut since, thread } = self.cpus[usize::from(cpu)];
        let is_gap = self.gaps.is_gap(cpu, Window { start: since, end: self.now });
        let thread =
            if self.is_patchy() || is_gap { ThreadId::NONE } else { thread.unwrap_or_default() };
        if tables.threads[thread].is_idle() {
            emit(Span::new(ThreadId::NONE, State::CpuIdle, since, self.now).on(cpu));
            return;
        }
        if self.threads[thread.index()].phase == Phase::On(cpu) {
            let end = self.lifetime(thread, tables).end.clamp(since, self.now);
            emit(Span::new(thread, State::Running, since, end).on(cpu));
            self.threads[thread.index()].phase = Phase::Exited;
            since = end;
        }
        if since < self.now {
            emit(Span::new(ThreadId::NONE, State::CpuUnknown, since, self.now).on(cpu));
        }
    }
}
