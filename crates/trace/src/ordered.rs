//! The part of the second pass that needs no tables, and so runs on a thread of its own: it puts
//! the raw events in order, and finds the thread and the recorded stacks of each.

use std::io;
use std::ops::Range;

use stackpipe_model::{Class, Classes};

use crate::collector::BlockEvents;
use crate::joined::Candidate;
use crate::merge::Merge;
use crate::missing_tids::MissingTids;
use crate::raw::{NO_ID, RawDetail, StackOwner};
use crate::stack_join::StackCursors;

/// A batch ends at this many events or candidates, or bytes of payload, so that it stays in the CPU's cache.
const BATCH_EVENTS: usize = 2048;
const BATCH_PAYLOAD_BYTES: usize = 128 << 10;

/// Raw events in time order.
#[derive(Clone, Default)]
pub(crate) struct RawBatch {
    pub(crate) raw: BlockEvents,
    /// For each event.
    pub(crate) found: Vec<Found>,
    pub(crate) candidates: Vec<Candidate>,
}

impl RawBatch {
    #[inline]
    fn is_full(&self) -> bool {
        self.found.len().max(self.candidates.len()) >= BATCH_EVENTS
            || self.raw.payloads.len() >= BATCH_PAYLOAD_BYTES
    }
}

/// What was found for an event.
#[derive(Clone)]
pub(crate) struct Found {
    /// Its thread, even where its record names none.
    pub(crate) tid: u32,
    /// Its part of [`RawBatch::candidates`]; none if its stack is not wanted.
    pub(crate) candidates: Option<Range<u32>>,
}

/// The events of a trace, batch by batch.
pub(crate) struct OrderedEvents {
    pub(crate) merge: Merge,
    pub(crate) missing_tids: MissingTids,
    pub(crate) stack_cursors: StackCursors,
    /// The classes whose stacks are wanted.
    pub(crate) stacks: Classes,
    /// A batch is made here and then copied. Fresh memory was last in the reader's cache, and
    /// filling it event by event takes twice as long.
    pub(crate) scratch: RawBatch,
}

impl Iterator for OrderedEvents {
    type Item = io::Result<RawBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        let mut batch = std::mem::take(&mut self.scratch);
        batch.raw.clear();
        batch.found.clear();
        batch.candidates.clear();
        while !batch.is_full() {
            match self.merge.next(|event, block| batch.raw.add_from(block, event)) {
                Ok(true) => self.find_for_last(&mut batch),
                Ok(false) if batch.found.is_empty() => return None,
                Ok(false) => break,
                Err(error) => return Some(Err(error)),
            }
        }
        self.scratch = batch;
        Some(Ok(self.scratch.clone()))
    }
}

impl OrderedEvents {
    #[inline]
    fn find_for_last(&mut self, batch: &mut RawBatch) {
        let Some(event) = batch.raw.events.last() else { return };
        let tid = if event.tid == NO_ID { self.missing_tids.of(event) } else { event.tid };
        let mut candidates = None;
        if self.may_want_stack(&event.detail) {
            let first = batch.candidates.len() as u32;
            if matches!(event.owner, StackOwner::Walked | StackOwner::Own)
                && !matches!(event.detail, RawDetail::Interrupt { .. })
            {
                let all = self.stack_cursors.candidates(event, tid);
                // Only a sample has an address by which to choose.
                let is_sample = matches!(
                    event.detail,
                    RawDetail::Sample { .. } | RawDetail::CounterSample { .. }
                );
                batch.candidates.extend(all.iter().take(if is_sample { all.len() } else { 1 }));
            }
            candidates = Some(first..batch.candidates.len() as u32);
        }
        batch.found.push(Found { tid, candidates });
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
        !self.stacks.is_disjoint(classes)
    }
}
