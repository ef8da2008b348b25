//! Turns raw events, given in time order, into events.

use std::sync::Arc;

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Classes, Event, EventBatch, EventTypeId, FrameId, Needs, StackId, Tables, ThreadId,
};

use crate::blobs::{BlobId, Blobs};
use crate::code::{Lookups, Scope};
use crate::collector::BlockEvents;
use crate::details::Details;
use crate::frames::Leaf;
use crate::missing_tids::MissingTids;
use crate::raw::{NO_ID, RawDetail, RawEvent, StackOwner};
use crate::stack_join::JoinedStacks;
use crate::stacks::StackResolver;
use crate::tasks::Tasks;
use crate::volumes::Volumes;

/// All that the first pass found, ready for lookups.
pub(crate) struct EventResolver {
    pub(crate) needs: Needs,
    pub(crate) blobs: Arc<Blobs>,
    pub(crate) tasks: Tasks,
    pub(crate) volumes: Volumes,
    pub(crate) missing_tids: MissingTids,
    pub(crate) joined_stacks: JoinedStacks,
    pub(crate) stacks: StackResolver,
    pub(crate) details: Details,
    /// By the blob of the type's key.
    pub(crate) event_types: HashMap<BlobId, EventTypeId>,
}

impl EventResolver {
    /// Adds the event for `raw` to `batch`, if it is wanted.
    #[inline]
    pub(crate) fn add(
        &mut self,
        tables: &mut Tables,
        raw: &RawEvent,
        block: &BlockEvents,
        batch: &mut EventBatch,
    ) {
        let tid = if raw.tid == NO_ID { self.missing_tids.of(raw) } else { raw.tid };
        // It is filled in where it will stay: copying what was just stored field by field stalls
        // the CPU.
        let event = batch.events.push_mut(Event {
            time: raw.time,
            cpu: (raw.cpu != RawEvent::NO_CPU).then_some(raw.cpu),
            thread: self.tasks.thread(tables, tid, raw.pid, raw.time),
            ..Event::default()
        });
        if self.may_want_stack(&raw.detail) {
            self.add_stack(tables, raw, tid, event);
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
            let start = batch.payloads.len() as u32;
            batch.payloads.extend_from_slice(
                &block.payloads[raw.payload.start as usize..raw.payload.end as usize],
            );
            event.payload = start..batch.payloads.len() as u32;
            event.activity = batch.activities.add_from(&block.activities, raw.activity);
        }
    }

    /// Resolving a stack costs more than all else, so it is skipped for frequent events whose class
    /// was asked for without stacks.
    #[inline]
    fn may_want_stack(&self, detail: &RawDetail) -> bool {
        let classes: Classes = match detail {
            RawDetail::Switch { .. } => Class::Switch.into(),
            RawDetail::Ready { .. } => Class::Ready.into(),
            RawDetail::Virtual { .. } => Class::Virtual.into(),
            RawDetail::Heap { .. } => Class::Heap.into(),
            // One record of a pair ends as `Other`.
            RawDetail::DiskStart { .. } | RawDetail::Disk { .. } => Class::Disk | Class::Other,
            RawDetail::Fault { .. } | RawDetail::HardFault { .. } => Class::Fault | Class::Other,
            _ => Classes::all(),
        };
        !self.needs.stacks.is_disjoint(classes)
    }

    #[inline]
    fn add_stack(&mut self, tables: &mut Tables, raw: &RawEvent, tid: u32, event: &mut Event) {
        let lookups = Lookups { blobs: &self.blobs, tasks: &self.tasks, volumes: &self.volumes };
        let process = tables.threads[event.thread].process;
        let scope = &mut Scope { lookups, tables, process, time: raw.time };
        if let RawDetail::Interrupt { routine, leaf, .. } = raw.detail {
            let routine = self.stacks.frames.leaf(scope, Leaf { address: routine, named: leaf });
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
        let candidates = self.joined_stacks.candidates(raw, tid);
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
            let process = tables.threads[thread].process;
            let scope = &mut Scope { lookups, tables, process, time: record.time };
            let mut routine = self.stacks.frames.leaf(scope, leaf);
            // A process's first thread starts before the load of its executable is logged.
            if scope.tables.frames[routine].module.is_none() {
                scope.time = scope.tables.threads[thread].end.unwrap_or(i64::MAX - 1);
                routine = self.stacks.frames.leaf(scope, leaf);
            }
            routines.push((thread, routine));
        }
        routines
    }
}
