//! Makes the calls of a recording on its address spaces, and passes on what they change.
//!
//! The spaces are changed on a thread of their own, in rounds, while this one reads the next calls
//! and books the last changes. The order of the changes is that of the calls.

use std::cmp::Reverse;
use std::sync::mpsc::channel;

use stackpipe_model::{
    Class, Event, EventBatch, Events, Ledger, ProcessId, Result, Selected, Tables, Window, units,
};

use crate::space::{Call, Holder, Spaces, has_exited};
use crate::{Change, RECORD_WITH};
use stackpipe_model::StackCensus;
use stackpipe_select::nothing_selected;

const ROUND_CALLS: usize = 4096;
const ROUNDS_AHEAD: usize = 4;
/// Few enough that their leaves stay in the first cache.
const PREFETCHED_CALLS: usize = 32;

/// Keeps figures on the changes.
pub(crate) trait Books {
    /// Who is charged for `call`, which a selected thread made. It runs ahead of the changes.
    fn holder(&mut self, tables: &mut Tables, call: &Call, event: &Event) -> Holder;

    /// Books a change.
    fn change(&mut self, effect: &Effect);

    /// Books the exit of a process, which has no more changes.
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

/// The time that the selections of `events` ask for.
pub(crate) fn selected_window(events: &Events) -> Window {
    events.recording.selected().window()
}

impl Replay {
    /// Makes the calls on the memory of the selected processes, each up to its exit.
    pub(crate) fn run(
        &self,
        events: &mut Events,
        spaces: &mut Spaces,
        books: &mut impl Books,
    ) -> Result<()> {
        let mut reader = Reader::new(self, events);
        std::thread::scope(|scope| {
            let ((to_do, waiting), (finished, done)) = (channel::<Round>(), channel());
            std::thread::Builder::new().spawn_scoped(scope, move || {
                waiting.into_iter().try_for_each(|mut round| {
                    round.make_calls(spaces, self.keeps_exited);
                    finished.send(round).ok()
                })
            })?;
            let mut idle = std::iter::repeat_with(Round::default).take(ROUNDS_AHEAD);
            let mut has_more = true;
            while has_more && let Some(mut round) = idle.next().or_else(|| done.recv().ok()) {
                round.book(books);
                has_more = reader.fill(&mut round, events, books)?;
                has_more &= to_do.send(round).is_ok();
            }
            drop(to_do);
            done.into_iter().for_each(|mut round| round.book(books));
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
    earlier: u64,
    calls: Vec<(i64, Call, Holder)>,
    effects: Vec<Effect>,
    /// The exits up to the last call, in order.
    exits: Vec<(i64, ProcessId)>,
}

impl Round {
    fn make_calls(&mut self, spaces: &mut Spaces, keeps_exited: bool) {
        let mut number = self.earlier;
        for calls in self.calls.chunks(PREFETCHED_CALLS) {
            spaces.prefetch(calls.iter().map(|(_, call, _)| call));
            for &(time, ref call, caller) in calls {
                number += 1;
                spaces.apply(call, caller, |change, holder, bytes| {
                    let process = call.process;
                    self.effects.push(Effect {
                        call: number,
                        time,
                        process,
                        change,
                        holder,
                        bytes,
                    });
                });
            }
        }
        self.calls.clear();
        self.exits.iter().filter(|_| !keeps_exited).for_each(|exit| spaces.forget(exit.1));
    }

    fn book(&mut self, books: &mut impl Books) {
        let mut effects = self.effects.drain(..).peekable();
        for (time, process) in self.exits.drain(..) {
            while let Some(effect) = effects.next_if(|effect| effect.time < time) {
                books.change(&effect);
            }
            books.exit(process, time);
        }
        effects.for_each(|effect| books.change(&effect));
    }
}

struct Reader<'a> {
    replay: &'a Replay,
    selected: Selected,
    batch: EventBatch,
    /// Those still to come, the latest first.
    exits: Vec<(i64, ProcessId)>,
    calls: u64,
    stacks: StackCensus,
    any_task: bool,
    after_exit: u64,
}

impl<'a> Reader<'a> {
    fn new(replay: &'a Replay, events: &Events) -> Self {
        let exits = events.tables.processes.iter().filter_map(|(id, it)| Some((it.end?, id)));
        let mut exits: Vec<_> = exits.filter(|exit| exit.0 < replay.end).collect();
        exits.sort_by_key(|&exit| Reverse(exit));
        Self {
            replay,
            selected: events.recording.selected(),
            batch: EventBatch::default(),
            exits,
            calls: 0,
            stacks: StackCensus::default(),
            any_task: false,
            after_exit: 0,
        }
    }

    /// Puts the next calls into `round`, and says whether more may follow.
    fn fill(
        &mut self,
        round: &mut Round,
        events: &mut Events,
        books: &mut impl Books,
    ) -> Result<bool> {
        let (mut batch, mut has_more) = (std::mem::take(&mut self.batch), true);
        while has_more && round.calls.len() < ROUND_CALLS {
            has_more = events.read(&mut batch)?;
            for event in &batch.events {
                let Events { tables, ledger, .. } = events;
                if let Some((call, caller)) = self.call(event, tables, ledger, books) {
                    round.calls.push((event.time, call, caller));
                }
            }
        }
        let reached = round.calls.last().filter(|_| has_more).map_or(i64::MAX, |call| call.0);
        round.exits.extend(std::iter::from_fn(|| self.exits.pop_if(|exit| exit.0 <= reached)));
        round.earlier = self.calls;
        self.calls += round.calls.len() as u64;
        self.batch = batch;
        Ok(has_more)
    }

    #[inline]
    fn call(
        &mut self,
        event: &Event,
        tables: &mut Tables,
        ledger: &mut Ledger,
        books: &mut impl Books,
    ) -> Option<(Call, Holder)> {
        let call = Call::of(event, ledger)?;
        let is_selected = self.selected.task(tables, call.process, event.thread);
        self.any_task |= is_selected;
        if event.time >= self.replay.end {
            return None;
        }
        if has_exited(tables, call.process, event.time) {
            self.after_exit += u64::from(is_selected && !call.frees());
            return None;
        }
        if !is_selected {
            // Other threads of a selected process change its pages too.
            let is_followed = self.selected.process(tables, call.process);
            return is_followed.then_some((call, Holder::UNSELECTED));
        }
        if self.replay.uses_stacks && call.commits() {
            self.stacks.count(event.stack_state);
        }
        let holder = books.holder(tables, &call, event);
        Some((call, holder))
    }

    /// Says what could mislead, and why the result is empty, should it be.
    fn explain(&self, Events { recording, ledger, .. }: &mut Events) {
        self.stacks.warn(ledger);
        if self.after_exit > 0 {
            let count = units::count(self.after_exit);
            ledger
                .warn(format!("{count} allocations after the exit of their process were left out"));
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
