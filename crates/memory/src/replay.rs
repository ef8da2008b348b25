//! Makes the calls of a recording on its address spaces, and passes on what they change.
//!
//! Calls at scattered addresses wait for memory, so the spaces are changed on a thread of their
//! own, in rounds, while this one reads the next calls and passes on the last changes. The order of
//! the changes is that of the calls.

use std::cmp::Reverse;
use std::sync::mpsc::channel;

use stackpipe_data::Consumer;
use stackpipe_model::{
    Class, Event, EventBatch, Events, NoteKind, ProcessId, Result, Selected, StackCensus, Tables,
    units,
};
use stackpipe_select::nothing_selected;

use crate::RECORD_WITH;
use crate::space::{Call, Change, Holder, Spaces, has_exited};

const ROUND_CALLS: usize = 4096;
const ROUNDS_AHEAD: usize = 4;
/// Few enough that their leaves stay in the first cache.
const PREFETCHED_CALLS: usize = 32;

/// Keeps figures on the changes.
pub(crate) trait ChangeObserver {
    /// Who is charged for `call`, which a selected thread made. It runs ahead of the changes.
    fn holder(&mut self, tables: &mut Tables, call: &Call, event: &Event) -> Holder;

    /// Takes a change.
    fn change(&mut self, effect: &Effect);

    /// Takes the exit of a process, which has no more changes.
    fn exit(&mut self, _process: ProcessId, _time: i64) {}
}

/// One change that a call made.
pub(crate) struct Effect {
    /// The call's number, from 1.
    pub(crate) call: u64,
    pub(crate) time: i64,
    pub(crate) process: ProcessId,
    pub(crate) change: Change,
    pub(crate) holder: usize,
    pub(crate) bytes: i64,
}

/// Which calls to make, and how.
pub(crate) struct Replay {
    /// The first moment left out.
    pub(crate) end: i64,
    /// Broken stacks could mislead.
    pub(crate) uses_stacks: bool,
    /// The pages of processes that have exited are still needed.
    pub(crate) keeps_exited: bool,
}

impl Replay {
    /// Makes the calls on the memory of the selected processes, each up to its exit.
    pub(crate) fn run(
        &self,
        events: &mut Events,
        spaces: &mut Spaces,
        observer: &mut impl ChangeObserver,
    ) -> Result<()> {
        let mut reader = CallReader::new(self, events);
        std::thread::scope(|scope| {
            let (send_back, finished) = channel::<Round>();
            let worker = Consumer::<Round, _>::spawn(scope, ROUNDS_AHEAD, move |rounds| {
                for mut round in rounds {
                    round.make_calls(spaces, self.keeps_exited);
                    if send_back.send(round).is_err() {
                        break;
                    }
                }
            })?;
            // A few rounds go back and forth, so their buffers are allocated once.
            let new_rounds = std::iter::repeat_with(Round::default).take(ROUNDS_AHEAD);
            for mut round in new_rounds.chain(&finished) {
                round.pass_on(observer);
                reader.fill(&mut round, events, observer)?;
                worker.send(round)?;
                if !reader.has_more {
                    break;
                }
            }
            worker.finish();
            for mut round in finished {
                round.pass_on(observer);
            }
            Result::Ok(())
        })?;
        reader.explain(events);
        Ok(())
    }
}

/// Calls on their way to the spaces, and their effects on the way back.
#[derive(Default)]
struct Round {
    /// The number of calls in earlier rounds.
    earlier_calls: u64,
    calls: Vec<QueuedCall>,
    effects: Vec<Effect>,
    /// The exits up to the last call, in order.
    exits: Vec<ProcessExit>,
}

struct QueuedCall {
    time: i64,
    call: Call,
    caller: Holder,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct ProcessExit {
    time: i64,
    process: ProcessId,
}

impl Round {
    fn make_calls(&mut self, spaces: &mut Spaces, keeps_exited: bool) {
        let mut number = self.earlier_calls;
        for calls in self.calls.chunks(PREFETCHED_CALLS) {
            spaces.prefetch(calls.iter().map(|queued| &queued.call));
            for &QueuedCall { time, ref call, caller } in calls {
                number += 1;
                let process = call.process;
                spaces.apply(call, caller, |change, holder, bytes| {
                    let effect = Effect { call: number, time, process, change, holder, bytes };
                    self.effects.push(effect);
                });
            }
        }
        self.calls.clear();
        if !keeps_exited {
            self.exits.iter().for_each(|exit| spaces.forget(exit.process));
        }
    }

    /// Gives `observer` the effects and exits, in order of time.
    fn pass_on(&mut self, observer: &mut impl ChangeObserver) {
        let mut effects = self.effects.drain(..).peekable();
        for exit in self.exits.drain(..) {
            while let Some(effect) = effects.next_if(|effect| effect.time < exit.time) {
                observer.change(&effect);
            }
            observer.exit(exit.process, exit.time);
        }
        effects.for_each(|effect| observer.change(&effect));
    }
}

/// Picks the calls to make from the events.
struct CallReader<'a> {
    replay: &'a Replay,
    selected: Selected,
    batch: EventBatch,
    has_more: bool,
    /// Those still to come, the latest first.
    exits: Vec<ProcessExit>,
    calls: u64,
    stacks: StackCensus,
    /// Whether a selected thread has made any call.
    any_task: bool,
    allocations_after_exit: u64,
}

impl<'a> CallReader<'a> {
    fn new(replay: &'a Replay, events: &Events) -> Self {
        let mut exits = Vec::new();
        for (id, process) in events.tables.processes.iter() {
            if let Some(time) = process.end
                && time < replay.end
            {
                exits.push(ProcessExit { time, process: id });
            }
        }
        exits.sort_by_key(|&exit| Reverse(exit));
        Self {
            replay,
            selected: events.recording.selected(),
            batch: EventBatch::default(),
            has_more: true,
            exits,
            calls: 0,
            stacks: StackCensus::default(),
            any_task: false,
            allocations_after_exit: 0,
        }
    }

    /// Puts the next calls and exits into `round`.
    fn fill(
        &mut self,
        round: &mut Round,
        events: &mut Events,
        observer: &mut impl ChangeObserver,
    ) -> Result<()> {
        let mut batch = std::mem::take(&mut self.batch);
        while self.has_more && round.calls.len() < ROUND_CALLS {
            self.has_more = events.read(&mut batch)?;
            for event in &batch.events {
                if let Some(call) = Call::of(event, &mut events.ledger)
                    && let Some(caller) = self.caller(&call, event, &mut events.tables, observer)
                {
                    round.calls.push(QueuedCall { time: event.time, call, caller });
                }
            }
        }
        self.batch = batch;
        let reached = match round.calls.last() {
            Some(last) if self.has_more => last.time,
            _ => i64::MAX,
        };
        while let Some(exit) = self.exits.pop_if(|exit| exit.time <= reached) {
            round.exits.push(exit);
        }
        round.earlier_calls = self.calls;
        self.calls += round.calls.len() as u64;
        Ok(())
    }

    /// Who is charged for `call`; none if it is not to be made.
    #[inline]
    fn caller(
        &mut self,
        call: &Call,
        event: &Event,
        tables: &mut Tables,
        observer: &mut impl ChangeObserver,
    ) -> Option<Holder> {
        let is_selected = self.selected.task(tables, call.process, event.thread);
        self.any_task |= is_selected;
        if event.time >= self.replay.end {
            return None;
        }
        if has_exited(tables, call.process, event.time) {
            if is_selected && !call.frees() {
                self.allocations_after_exit += 1;
            }
            return None;
        }
        if !is_selected {
            // Other threads of a selected process change its pages too.
            return self.selected.process(tables, call.process).then_some(Holder::UNSELECTED);
        }
        if self.replay.uses_stacks && call.commits() {
            self.stacks.count(event.stack_state);
        }
        Some(observer.holder(tables, call, event))
    }

    /// Says what could mislead, and why the result is empty, should it be.
    fn explain(&self, Events { recording, ledger, .. }: &mut Events) {
        self.stacks.warn(ledger);
        if self.allocations_after_exit > 0 {
            let count = units::count(self.allocations_after_exit);
            let text = format!("{count} allocations after the exit of their process were left out");
            ledger.warn(NoteKind::Inconsistent.note(text));
        }
        ledger.explain_empty(match recording.census.count(Class::Virtual) {
            0 => format!(
                "the trace has no VirtualAlloc or VirtualFree events, \
                 which `{RECORD_WITH}` records"
            ),
            _ if !self.any_task && self.selected.limits_tasks() => {
                nothing_selected(&self.selected, false)
            }
            _ => "no memory was held at the selected time and addresses".into(),
        });
    }
}
