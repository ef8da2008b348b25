//! Gives running time its stacks, by spreading it over the thread's samples.
//!
//! A thread's runs are gathered in groups. The samples of a group share its time evenly and are
//! laid along its runs in order, so sums are exact and every piece has a real time. A thread holds
//! one group, and the samples of the run that it is in.
//!
//! ```text
//! runs     0..4, 10..12
//! samples  A at 1, B at 3
//! pieces   A 0..3, B 3..4, B 10..12
//! ```

use std::collections::VecDeque;

use stackpipe_model::{
    Context, Detail, Event, Ledger, Recording, StackId, Tables, ThreadId, Window, entry,
};

use crate::{Scheduler, Span, State, threads_in_order};

/// A group with this many samples ends before the next run that has one.
const GROUP_SAMPLES: usize = 256;
/// A group ends at this many runs, even without a sample.
const GROUP_RUNS: usize = 2048;

/// The spans of threads, with the running ones cut into pieces that have stacks. Pieces come late.
pub struct Spreader {
    scheduler: Scheduler,
    groups: Vec<Group>,
    /// After the last event, the threads whose groups are still to be spread.
    unfinished: std::vec::IntoIter<ThreadId>,
}

#[derive(Default)]
struct Group {
    thread: ThreadId,
    runs: Vec<Run>,
    ticks: Vec<Tick>,
    /// Samples whose run has not ended yet.
    unplaced: VecDeque<Tick>,
}

/// What a running [`Span`] has besides its thread. Most runs of a trace wait in a group.
#[derive(Clone, Copy)]
struct Run {
    window: Window,
    cpu: Option<u16>,
}

impl Run {
    fn span(self, thread: ThreadId) -> Span {
        Span {
            cpu: self.cpu,
            ..Span::new(thread, State::Running, self.window.start, self.window.end)
        }
    }
}

#[derive(Clone, Copy)]
struct Tick {
    time: i64,
    stack: StackId,
    count: u32,
    context: Context,
}

impl Spreader {
    /// The spreader of a recording, before its first event.
    pub fn new(recording: &Recording) -> Self {
        Self {
            scheduler: Scheduler::new(recording),
            groups: Vec::new(),
            unfinished: Vec::new().into_iter(),
        }
    }

    /// Reads the next event, and gives `emit` the pieces that it settles.
    pub fn event(&mut self, event: &Event, tables: &Tables, emit: &mut impl FnMut(Span, Context)) {
        let Self { scheduler, groups, .. } = self;
        let Detail::Sample { count, context, .. } = event.detail else {
            scheduler.event(event, tables, &mut |span| place(groups, span, emit));
            return;
        };
        let Window { start, end } = scheduler.window();
        let is_thread = tables.threads[event.thread].tid.is_some_and(|tid| tid != 0);
        if is_thread && count > 0 && (start..=end).contains(&event.time) {
            let tick = Tick { time: event.time, stack: event.stack, count, context };
            entry(groups, event.thread.index()).unplaced.push_back(tick);
        }
    }

    /// Ends the events, and warns of missing records. [`Self::finish_thread`] gives the last runs.
    pub fn finish(
        &mut self,
        tables: &Tables,
        ledger: &mut Ledger,
        emit: &mut impl FnMut(Span, Context),
    ) {
        self.scheduler.finish(tables, ledger, &mut |span| place(&mut self.groups, span, emit));
        self.unfinished = Vec::from_iter(threads_in_order(tables)).into_iter();
    }

    /// Gives the pieces that one more thread still holds, or returns false if none is left. All at
    /// once, they can be most of the trace.
    pub fn finish_thread(&mut self, emit: &mut impl FnMut(Span, Context)) -> bool {
        let Some(thread) = self.unfinished.next() else { return false };
        std::mem::take(entry(&mut self.groups, thread.index())).spread(emit);
        true
    }
}

fn place(groups: &mut Vec<Group>, span: Span, emit: &mut impl FnMut(Span, Context)) {
    match span.state {
        State::CpuIdle | State::CpuUnknown => {}
        State::Running => entry(groups, span.thread.index()).add(span, emit),
        _ => emit(span, Context::Thread),
    }
}

impl Group {
    fn add(&mut self, run: Span, emit: &mut impl FnMut(Span, Context)) {
        // Earlier samples fell in unknown time.
        let earlier = self.unplaced.partition_point(|tick| tick.time < run.window.start);
        self.unplaced.drain(..earlier);
        if run.window.duration() == 0 {
            return;
        }
        let inside = self.unplaced.partition_point(|tick| tick.time < run.window.end);
        let is_full = self.ticks.len() >= GROUP_SAMPLES
            || (!self.ticks.is_empty() && self.runs.len() >= GROUP_RUNS / 2);
        if (is_full && inside > 0) || self.runs.len() == GROUP_RUNS {
            self.spread(emit);
        }
        self.thread = run.thread;
        self.runs.push(Run { window: run.window, cpu: run.cpu });
        self.ticks.extend(self.unplaced.drain(..inside));
    }

    fn spread(&mut self, emit: &mut impl FnMut(Span, Context)) {
        if self.ticks.is_empty() {
            for run in self.runs.drain(..) {
                emit(run.span(self.thread), Context::Thread);
            }
            return;
        }
        let time: i128 = self.runs.iter().map(|run| i128::from(run.window.duration())).sum();
        let count: i128 = self.ticks.iter().map(|tick| i128::from(tick.count)).sum();
        let mut runs = self.runs.iter_mut().peekable();
        let mut counted = 0;
        let mut laid = 0;
        for tick in self.ticks.drain(..) {
            counted += i128::from(tick.count);
            let reach = (time * counted / count) as i64;
            while laid < reach
                && let Some(run) = runs.peek_mut()
            {
                let start = run.window.start;
                let window = Window { start, end: start + run.window.duration().min(reach - laid) };
                emit(Span { window, stack: tick.stack, ..run.span(self.thread) }, tick.context);
                laid += window.duration();
                run.window.start = window.end;
                runs.next_if(|run| run.window.duration() == 0);
            }
        }
        self.runs.clear();
    }
}
