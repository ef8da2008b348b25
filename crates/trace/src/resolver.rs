//! Turns raw events, given in time order, into events.

use std::sync::Arc;

use hashbrown::HashMap;
use stackpipe_model::{Event, EventBatch, EventTypeId, FrameId, Needs, StackId, Tables, ThreadId};

use crate::blobs::{BlobId, Blobs};
use crate::code::{Lookups, Scope, ScopeProcess};
use crate::details::Details;
use crate::frames::Leaf;
use crate::joined::Candidate;
use crate::ordered::RawBatch;
use crate::raw::{RawDetail, RawEvent, StackOwner};
use crate::stacks::StackResolver;
use crate::tasks::Tasks;
use crate::volumes::Volumes;

/// All that the first pass found, ready for lookups.
pub(crate) struct EventResolver {
    pub(crate) needs: Needs,
    pub(crate) blobs: Arc<Blobs>,
    pub(crate) tasks: Tasks,
    pub(crate) volumes: Volumes,
    pub(crate) stacks: StackResolver,
    pub(crate) details: Details,
    /// By the blob of the type's key.
    pub(crate) event_types: HashMap<BlobId, EventTypeId>,
}

impl EventResolver {
    /// Fills the empty `batch` with the wanted events of `ordered`.
    pub(crate) fn fill(&mut self, tables: &mut Tables, ordered: RawBatch, batch: &mut EventBatch) {
        for (raw, found) in ordered.raw.events.iter().zip(&ordered.found) {
            let candidates = found.candidates.as_ref();
            let candidates =
                candidates.map(|it| &ordered.candidates[it.start as usize..it.end as usize]);
            self.add(tables, raw, found.tid, candidates, batch);
        }
        batch.payloads = ordered.raw.payloads;
        batch.activities = ordered.raw.activities;
    }

    #[inline]
    fn add(
        &mut self,
        tables: &mut Tables,
        raw: &RawEvent,
        tid: u32,
        candidates: Option<&[Candidate]>,
        batch: &mut EventBatch,
    ) {
        // It is filled in where it will stay: copying what was just stored field by field stalls
        // the CPU.
        let event = batch.events.push_mut(Event {
            time: raw.time,
            cpu: (raw.cpu != RawEvent::NO_CPU).then_some(raw.cpu),
            thread: self.tasks.thread(tables, tid, raw.pid, raw.time),
            ..Event::default()
        });
        if let Some(candidates) = candidates {
            self.add_stack(tables, raw, candidates, event);
        }
        let lookups = Lookups { blobs: &self.blobs, tasks: &self.tasks, volumes: &self.volumes };
        self.details.fill(lookups, tables, raw, event);
        let class = event.detail.class(tables.threads[event.thread].is_idle());
        if !self.needs.classes.contains(class) {
            batch.events.pop();
            return;
        }
        if self.needs.named {
            event.event_type = self.event_types.get(&raw.event_type).copied().unwrap_or_default();
            event.payload = raw.payload.clone();
            event.activity = raw.activity;
        }
    }

    #[inline]
    fn add_stack(
        &mut self,
        tables: &mut Tables,
        raw: &RawEvent,
        candidates: &[Candidate],
        event: &mut Event,
    ) {
        let lookups = Lookups { blobs: &self.blobs, tasks: &self.tasks, volumes: &self.volumes };
        let process = ScopeProcess::new(tables, tables.threads[event.thread].process);
        let scope = &mut Scope { lookups, tables, process, time: raw.time };
        if let RawDetail::Interrupt { routine, leaf, .. } = raw.detail {
            let routine =
                self.stacks.walks.frames.leaf(scope, Leaf { address: routine, named: leaf });
            event.stack = scope.tables.stacks.push(StackId::NONE, routine);
            return;
        }
        if raw.owner == StackOwner::Never {
            return;
        }
        if raw.owner == StackOwner::Given {
            let judged = self.stacks.given(scope, raw);
            event.stack = judged.stack;
            event.stack_state = judged.state;
            return;
        }
        let judged = match raw.detail {
            RawDetail::Sample { ip, leaf, .. } | RawDetail::CounterSample { ip, leaf, .. } => {
                self.stacks.of_sample(scope, candidates, Leaf { address: ip, named: leaf })
            }
            _ => self.stacks.of_event(scope, candidates),
        };
        event.stack = judged.stack;
        event.stack_state = judged.state;
    }

    /// The frame in which each thread began, where its record tells.
    pub(crate) fn start_routines(&mut self, tables: &mut Tables) -> Vec<(ThreadId, FrameId)> {
        let lookups = Lookups { blobs: &self.blobs, tasks: &self.tasks, volumes: &self.volumes };
        let mut routines = Vec::new();
        for (thread, record) in self.tasks.threads() {
            let leaf = Leaf { address: record.start_address, named: record.text };
            if leaf.address == 0 && leaf.named == BlobId::NONE {
                continue;
            }
            let process = ScopeProcess::new(tables, tables.threads[thread].process);
            let scope = &mut Scope { lookups, tables, process, time: record.time };
            let mut routine = self.stacks.walks.frames.leaf(scope, leaf);
            // A process's first thread starts before the load of its executable is logged.
            if scope.tables.frames[routine].module.is_none() {
                scope.time = scope.tables.threads[thread].end.unwrap_or(i64::MAX - 1);
                routine = self.stacks.walks.frames.leaf(scope, leaf);
            }
            routines.push((thread, routine));
        }
        routines
    }
}
