//! Chooses an event's stack among those that were recorded at its time.
//!
//! One that contradicts its event is left out, and a sample then keeps only its own address.

use stackpipe_model::{FrameKind, StackId, StackState};

use crate::blobs::BlobId;
use crate::code::Scope;
use crate::frames::Leaf;
use crate::joined::Candidate;
use crate::raw::{RawDetail, RawEvent};
use crate::walks::{JudgedStack, Walk, WalkResolver};

/// How far from its sample a walk may begin. In real traces, right ones began up to 56 bytes away,
/// and wrong ones over 4,000.
const NEAR_BYTES: u64 = 128;

/// Gives events their stacks.
pub(crate) struct StackResolver {
    /// For the stacks that were not resolved in advance.
    pub(crate) walks: WalkResolver,
}

impl StackResolver {
    /// The stack that `event` brought along. A sample without one still needs a root to count under.
    #[inline]
    pub(crate) fn given(&mut self, scope: &mut Scope, event: &RawEvent) -> JudgedStack {
        if event.stack != BlobId::NONE {
            return self.walks.given(scope, event.stack);
        }
        let is_sample = matches!(event.detail, RawDetail::ThreadSample { .. });
        let stack = if is_sample { self.walks.broken } else { StackId::NONE };
        JudgedStack { stack, state: StackState::Absent }
    }

    /// The stack of an event that is no sample. It has no address to check a candidate against, so
    /// it takes the first.
    #[inline]
    pub(crate) fn of_event(&mut self, scope: &mut Scope, candidates: &[Candidate]) -> JudgedStack {
        let walk = match candidates.first() {
            None => Err(StackState::Absent),
            Some(&candidate) => self.walk(scope, candidate),
        };
        match walk {
            Ok(walk) if walk.needs_confirming => {
                JudgedStack { stack: self.walks.broken, state: StackState::UnreliableKey }
            }
            Ok(walk) => walk.judged(),
            Err(state @ StackState::Absent) => JudgedStack { stack: StackId::NONE, state },
            Err(state) => JudgedStack { stack: self.walks.broken, state },
        }
    }

    /// The stack of a sample at `leaf`, whose address tells its stack from that of another event at
    /// the same time. The first candidate that begins there wins, or else the first that nearly
    /// does.
    #[inline]
    pub(crate) fn of_sample(
        &mut self,
        scope: &mut Scope,
        candidates: &[Candidate],
        leaf: Leaf,
    ) -> JudgedStack {
        let mut first_fault = None;
        let mut near_match = None;
        for &candidate in candidates {
            match self.walk(scope, candidate) {
                Ok(walk) if walk.leaf_address == leaf.address || walk.leaf_address == 0 => {
                    return walk.judged();
                }
                Ok(walk) => {
                    first_fault.get_or_insert(StackState::Untrusted);
                    if near_match.is_none() {
                        near_match = self.reconcile(scope, walk, leaf);
                    }
                }
                Err(fault) => {
                    first_fault.get_or_insert(fault);
                }
            }
        }
        if let Some(judged) = near_match {
            return judged;
        }
        let frame = self.walks.frames.leaf(scope, leaf);
        JudgedStack {
            stack: scope.tables.stacks.push(self.walks.broken, frame),
            state: first_fault.unwrap_or(StackState::Absent),
        }
    }

    /// The stack of a sample whose walk began at another address, if the two agree all the same.
    #[cold]
    fn reconcile(&mut self, scope: &mut Scope, walk: Walk, leaf: Leaf) -> Option<JudgedStack> {
        let sampled_id = self.walks.frames.leaf(scope, leaf);
        let tables = &mut *scope.tables;
        let sampled = tables.frames[sampled_id];
        let walked = tables.frames[tables.stacks.frame(walk.stack)];
        // Text gives names, and a script that rewrote it may have kept only those.
        let is_named = leaf.named != BlobId::NONE && !sampled.function.is_none();
        if is_named && sampled.function == walked.function {
            return Some(walk.judged());
        }
        if walk.needs_confirming {
            return None;
        }
        // A thread on its way into or out of the kernel has no kernel frames to walk.
        if sampled.kind == FrameKind::Kernel && walked.kind != FrameKind::Kernel {
            let stack = tables.stacks.push(walk.stack, sampled_id);
            return Some(JudgedStack { stack, state: walk.state });
        }
        let is_near = leaf.address.abs_diff(walk.leaf_address) < NEAR_BYTES;
        let is_same_code = sampled.module == walked.module && sampled.function == walked.function;
        (is_near && is_same_code).then_some(walk.judged())
    }

    #[inline]
    fn walk(&mut self, scope: &mut Scope, candidate: Candidate) -> Result<Walk, StackState> {
        match candidate {
            Candidate::Resolved(walk) => Ok(walk),
            Candidate::Raw(halves) => self.walks.walk(scope, halves),
        }
    }
}
