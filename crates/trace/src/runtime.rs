//! Puts the work of the .NET runtime together from its records.
//!
//! A pause runs from the request to suspend the program to the restart by the same thread, and
//! belongs to the collection that was current in it, whether or not that has finished by then.
//!
//! A restart has two records. The threads run again soon after the first, and on a busy machine
//! they then keep the restarting thread from logging the second. So a pause ends at the first, as
//! it does for the runtime's own counter. Runtimes before .NET 5 have no counter to agree with, and
//! their pauses end at the second, as in PerfView.
//!
//! ```text
//! records  suspend, start 7 (background), restart, suspend, start 8, stop 8, sizes, restart
//! events                                  pause 7                            end 8  pause 8
//! records  suspend for the background, restart, stop 7, sizes
//! events                               pause 7          end 7
//! ```

use hashbrown::HashMap;
use stackpipe_model::{
    Collection, Compilation, Event, GcKind, GcReason, JitTier, ProcessId, RuntimeWork, TextId,
    ThreadId,
};

use crate::details::Begun;

/// Compiling can run a static constructor, which is compiled in turn. Past this depth, the oldest
/// start is taken to have lost its end.
const DEEPEST_COMPILATION: usize = 64;

/// A record about a collection, other than its start.
#[derive(Clone, Copy, Debug)]
pub enum GcStep {
    /// A thread asks for the program to be stopped.
    Suspend(SuspendCause),
    /// That thread begins to let the program run again.
    Restarting,
    /// It has done so.
    Restarted,
    /// A collection stops.
    Stop {
        /// Its number.
        number: u32,
    },
    /// The sizes after the collection that has just stopped.
    Sizes {
        /// Of all generations.
        heap_bytes: u64,
        /// What survived.
        promoted_bytes: u64,
    },
}

/// What the program is stopped for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SuspendCause {
    /// A collection that is about to start.
    NewCollection,
    /// A later phase of the background collection.
    Background,
}

/// The collections under way in each process.
#[derive(Default)]
pub(crate) struct Collections(HashMap<ProcessId, ProcessCollections>);

#[derive(Default)]
struct ProcessCollections {
    newest: Option<Started>,
    background: Option<Started>,
    /// It has stopped, and its sizes come next.
    stopped: Option<Collection>,
    suspension: Option<Suspension>,
}

#[derive(Clone, Copy)]
struct Started {
    collection: Collection,
    start: Begun,
}

struct Suspension {
    thread: ThreadId,
    time: i64,
    owner: Option<Started>,
}

impl Collections {
    /// Notes the start of `collection`. False if it is a repeat, which some runtimes log.
    pub(crate) fn start(
        &mut self,
        process: ProcessId,
        collection: Collection,
        event: &Event,
    ) -> bool {
        let state = self.0.entry(process).or_default();
        if state.newest.is_some_and(|it| it.collection.number == collection.number) {
            return false;
        }
        let started = Started { collection, start: Begun::at(event) };
        state.newest = Some(started);
        if collection.kind == GcKind::Background {
            state.background = Some(started);
        }
        if let Some(suspension) = &mut state.suspension {
            if suspension.owner.is_some_and(|owner| !can_share(owner.collection, collection)) {
                // A restart and a suspension were lost in between.
                suspension.time = event.time;
            }
            suspension.owner = Some(started);
        }
        true
    }

    /// The work that `step` completes, if any.
    pub(crate) fn step(
        &mut self,
        process: ProcessId,
        step: GcStep,
        event: &mut Event,
    ) -> Option<RuntimeWork> {
        let state = self.0.entry(process).or_default();
        match step {
            GcStep::Suspend(cause) => {
                let owner = match cause {
                    SuspendCause::NewCollection => None,
                    SuspendCause::Background => state.background,
                };
                state.suspension =
                    Some(Suspension { thread: event.thread, time: event.time, owner });
                None
            }
            GcStep::Restarting | GcStep::Restarted => {
                // A sampler suspends and restarts the program too, on a thread of its own.
                let suspension = state.suspension.take_if(|it| it.thread == event.thread)?;
                let owner = suspension.owner?;
                owner.start.hand_to(event);
                let duration_ns = event.time.abs_diff(suspension.time);
                Some(RuntimeWork::GcPause { collection: owner.collection, duration_ns })
            }
            GcStep::Stop { number } => {
                let has_number = |started: &Started| started.collection.number == number;
                let background = state.background.take_if(|it| has_number(it));
                let stopped = background.or(state.newest.filter(has_number));
                state.stopped = stopped.map(|started| started.collection);
                None
            }
            GcStep::Sizes { heap_bytes, promoted_bytes } => {
                let collection = state.stopped.take()?;
                Some(RuntimeWork::GcEnd { collection, heap_bytes, promoted_bytes })
            }
        }
    }
}

/// Whether the runtime starts `second` in the same pause as `first`.
fn can_share(first: Collection, second: Collection) -> bool {
    let follows = second.number == first.number.wrapping_add(1);
    follows && (first.kind == GcKind::Background || second.reason == GcReason::PROVISIONAL_FULL)
}

/// The compilations under way on each thread, the innermost last.
#[derive(Default)]
pub(crate) struct Compilations(HashMap<ThreadId, Vec<Compiling>>);

struct Compiling {
    method_id: u64,
    il_bytes: u32,
    start: Begun,
}

/// What the record of a compiled method says.
#[derive(Clone, Copy, Debug)]
pub struct CompiledMethod {
    /// The runtime's id of the method.
    pub method_id: u64,
    /// Its id of the method's assembly.
    pub module_id: u64,
    /// How well it was optimized.
    pub tier: JitTier,
    /// The size of the machine code.
    pub native_bytes: u32,
}

impl Compilations {
    pub(crate) fn start(&mut self, method_id: u64, il_bytes: u32, event: &Event) {
        let open = self.0.entry(event.thread).or_default();
        if open.len() == DEEPEST_COMPILATION {
            open.remove(0);
        }
        open.push(Compiling { method_id, il_bytes, start: Begun::at(event) });
    }

    pub(crate) fn end(
        &mut self,
        compiled: CompiledMethod,
        method: TextId,
        assembly: TextId,
        event: &mut Event,
    ) -> Compilation {
        let CompiledMethod { method_id, tier, native_bytes, .. } = compiled;
        let mut compilation =
            Compilation { method, assembly, tier, il_bytes: 0, native_bytes, duration_ns: 0 };
        let open = self.0.entry(event.thread).or_default();
        if let Some(index) = open.iter().rposition(|it| it.method_id == method_id) {
            compilation.il_bytes = open[index].il_bytes;
            compilation.duration_ns = open[index].start.hand_to(event);
            // Those that began inside it and have not ended have failed.
            open.truncate(index);
        }
        compilation
    }
}
