//! One thread in the scheduling model, and what its absences from the CPUs were.

use stackpipe_model::{StackId, ThreadId, Window};

use crate::gaps::Gaps;
use crate::{Span, State, Waker};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Life {
    pub(crate) thread: ThreadId,
    /// Time before this has been handed out.
    pub(crate) since: i64,
    pub(crate) phase: Phase,
    pub(crate) wake: Option<Wake>,
    /// It was cut out of the trace, so it can have come and gone between any two records.
    pub(crate) is_cut_out: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Phase {
    /// The idle thread, which is on many CPUs at once, or no thread at all.
    Untracked,
    /// No switch has named it yet.
    Unseen,
    On(u16),
    Off(State, Option<u8>),
    /// On no CPU, after a gap in which it may have run. A wake-up shows that it was waiting.
    AfterGap {
        was_waiting: bool,
    },
    Exited,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Wake {
    pub(crate) time: i64,
    pub(crate) waker: Waker,
}

/// A thread gets a CPU, or what is known of its absence ends.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AbsenceEnd {
    pub(crate) time: i64,
    pub(crate) cpu: Option<u16>,
    /// The stack of the switch that brings it in.
    pub(crate) stack: StackId,
}

impl AbsenceEnd {
    /// An end without a switch.
    pub(crate) fn at(time: i64) -> Self {
        Self { time, cpu: None, stack: StackId::NONE }
    }
}

impl Life {
    /// When it became ready, if by its records it now lacks only a CPU.
    pub(crate) fn ready_since(&self) -> Option<i64> {
        match self.phase {
            Phase::Untracked | Phase::On(_) | Phase::Exited => None,
            Phase::Off(state, _) if state.is_ready() => Some(self.since),
            _ => self.wake.map(|wake| wake.time.max(self.since)),
        }
    }

    /// The first wake-up of a wait counts: a second comes from the thread that swaps a stack in.
    /// One that finds its thread still on the way off a CPU counts unless another follows.
    #[inline]
    pub(crate) fn wake(&mut self, wake: Wake) {
        let is_woken = self.wake.is_some_and(|earlier| earlier.time >= self.since);
        if !is_woken || matches!(self.phase, Phase::On(_)) {
            self.wake = Some(wake);
        }
    }

    /// If it may have run unrecorded before `end`, hands out its time until the last such moment.
    #[inline]
    pub(crate) fn skip_gaps(&mut self, gaps: &Gaps, end: i64, emit: &mut impl FnMut(Span)) {
        if gaps.is_empty() && !self.is_cut_out {
            return;
        }
        let absence = Window { start: self.since, end };
        let unknown = match self.phase {
            Phase::Untracked | Phase::On(_) | Phase::Exited => None,
            _ if self.is_cut_out => Some(absence).filter(|absence| absence.duration() > 0),
            _ => gaps.within(absence),
        };
        if let Some(unknown) = unknown {
            self.skip(unknown, emit);
        }
    }

    /// A thread that is woken while it seems ready has run and begun to wait in lost records.
    pub(crate) fn skip_lost_run(&mut self, woken: i64, emit: &mut impl FnMut(Span)) {
        // A wake-up from before it left its CPU can have ended an earlier wait.
        let is_stale = self.wake.is_some_and(|wake| wake.time < self.since);
        if let Some(start) = self.ready_since().filter(|&start| start < woken && !is_stale) {
            self.skip(Window { start, end: woken }, emit);
        }
    }

    #[cold]
    fn skip(&mut self, unknown: Window, emit: &mut impl FnMut(Span)) {
        let left_to_wait = matches!(
            self.phase,
            Phase::Unseen | Phase::Off(State::Waiting, _) | Phase::AfterGap { was_waiting: true }
        );
        let was_waiting = left_to_wait && self.wake.is_none();
        if self.since < unknown.start {
            // That part gets no stack: the next switch can end a later wait.
            self.end_absence(AbsenceEnd::at(unknown.start), false, emit);
        }
        emit(Span::new(self.thread, State::Unknown, unknown.start, unknown.end));
        self.since = unknown.end;
        self.phase = Phase::AfterGap { was_waiting };
        self.wake = None;
    }

    /// Hands out its time up to `end`, as its records give it. `expects_wakeup` says that a wait
    /// which ends there should have one.
    #[inline]
    pub(crate) fn end_absence(
        &mut self,
        end: AbsenceEnd,
        expects_wakeup: bool,
        emit: &mut impl FnMut(Span),
    ) {
        let AbsenceEnd { time: end, cpu, stack } = end;
        let thread = self.thread;
        let wake = self.wake.take_if(|wake| wake.time <= end);
        let (state, reason) = match self.phase {
            Phase::Untracked => return,
            Phase::Unseen => (State::Waiting, None),
            Phase::Off(state, reason) => (state, reason),
            Phase::AfterGap { was_waiting } => {
                // If its wake-up is missing, it was ready from some time in the gap.
                let waits = wake.is_some() || (was_waiting && !expects_wakeup);
                (if waits && !self.is_cut_out { State::Waiting } else { State::Unknown }, None)
            }
            Phase::On(_) | Phase::Exited => (State::Unknown, None),
        };
        let start = self.since.min(end);
        let span = Span { stack, reason, ..Span::new(thread, state, start, end) };
        match (state, wake) {
            (State::Waiting, Some(Wake { time, waker })) => {
                let woken = time.max(start);
                let waker = Some(waker);
                emit(Span { window: Window { start, end: woken }, waker, ..span });
                emit(Span { cpu, stack, waker, ..Span::new(thread, State::Ready, woken, end) });
            }
            (State::Waiting, None) => emit(span),
            (State::Unknown, _) => emit(Span::new(thread, state, start, end)),
            _ => emit(Span { cpu, ..span }),
        }
        self.since = end;
        self.phase = cpu.map_or(Phase::Exited, Phase::On);
    }
}
