//! Turns the raw halves of an event's stack into a stack of frames, and has the platform judge it.
//!
//! A stack that is not whole hangs under the `BROKEN` root. One that contradicts its event is left
//! out, and a sample then keeps only its own address.

use hashbrown::HashMap;
use stackpipe_model::{
    FrameId, FrameKind, Platform, ProcessId, StackId, StackOutline, StackState, Tables, Window,
};

use crate::blobs::BlobId;
use crate::code::Scope;
use crate::form::RawFrame;
use crate::frames::{FrameResolver, Leaf};
use crate::joined::{Half, JoinedStack};
use crate::raw::{RawDetail, RawEvent};

/// How far from its sample a walk may begin. In real traces, right ones began up to 56 bytes away,
/// and wrong ones over 4,000.
const NEAR_BYTES: u64 = 128;

/// A stack, and how far it can be trusted.
#[derive(Clone, Copy)]
pub(crate) struct JudgedStack {
    pub(crate) stack: StackId,
    pub(crate) state: StackState,
}

/// A recorded stack, before it is checked against the address of its sample.
#[derive(Clone, Copy)]
struct Walk {
    judged: JudgedStack,
    /// 0 if a text format gives none.
    leaf_address: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct HalfKey {
    half: BlobId,
    callers: StackId,
    /// Not the process: a later life of the pid takes the entry over, which bounds the cache.
    pid: Option<u32>,
}

/// A half on top of its callers. Its state means something only if it has none.
#[derive(Clone, Copy)]
struct CachedHalf {
    walk: Walk,
    process: ProcessId,
    valid: Window,
}

/// Resolves each distinct half once for as long as its code stays the same.
pub(crate) struct StackResolver {
    pub(crate) frames: FrameResolver,
    platform: &'static dyn Platform,
    keys_are_unreliable: bool,
    /// The stack that is only the `BROKEN` root.
    broken: StackId,
    halves: HashMap<HalfKey, CachedHalf>,
    /// Scratch space for the half that is being resolved.
    bytes: Vec<u8>,
    leaf_first: Vec<FrameId>,
}

impl StackResolver {
    pub(crate) fn new(
        frames: FrameResolver,
        platform: &'static dyn Platform,
        keys_are_unreliable: bool,
        tables: &mut Tables,
    ) -> Self {
        Self {
            frames,
            platform,
            keys_are_unreliable,
            broken: tables.push_marker(StackId::NONE, Tables::BROKEN),
            halves: HashMap::new(),
            bytes: Vec::new(),
            leaf_first: Vec::new(),
        }
    }

    /// The stack that `event` brought along. A sample without one still needs a root to count under.
    #[inline]
    pub(crate) fn given(&mut self, scope: &mut Scope, event: &RawEvent) -> JudgedStack {
        if event.stack != BlobId::NONE {
            return self.half(scope, event.stack, StackId::NONE).judged;
        }
        let is_sample = matches!(event.detail, RawDetail::ThreadSample { .. });
        let stack = if is_sample { self.broken } else { StackId::NONE };
        JudgedStack { stack, state: StackState::Absent }
    }

    /// The stack of an event that is no sample. It has no address to check a candidate against, so
    /// it takes the first.
    #[inline]
    pub(crate) fn of_event(
        &mut self,
        scope: &mut Scope,
        candidates: &[JoinedStack],
    ) -> JudgedStack {
        let walk = match candidates.first() {
            None => Err(StackState::Absent),
            Some(joined) if self.needs_confirming(joined) => Err(StackState::UnreliableKey),
            Some(joined) => self.walk(scope, joined),
        };
        match walk {
            Ok(walk) => walk.judged,
            Err(state @ StackState::Absent) => JudgedStack { stack: StackId::NONE, state },
            Err(state) => JudgedStack { stack: self.broken, state },
        }
    }

    /// The stack of a sample at `leaf`, whose address tells its stack from that of another event at
    /// the same time. The first candidate that begins there wins, or else the first that nearly
    /// does.
    #[inline]
    pub(crate) fn of_sample(
        &mut self,
        scope: &mut Scope,
        candidates: &[JoinedStack],
        leaf: Leaf,
    ) -> JudgedStack {
        let mut first_fault = None;
        let mut near_match = None;
        for joined in candidates {
            match self.walk(scope, joined) {
                Ok(walk) if walk.leaf_address == leaf.address || walk.leaf_address == 0 => {
                    return walk.judged;
                }
                Ok(walk) => {
                    first_fault.get_or_insert(StackState::Untrusted);
                    if near_match.is_none() {
                        near_match = self.reconcile(scope, joined, walk, leaf);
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
        let frame = self.frames.leaf(scope, leaf);
        JudgedStack {
            stack: scope.tables.stacks.push(self.broken, frame),
            state: first_fault.unwrap_or(StackState::Absent),
        }
    }

    /// Whether the leaf of `joined` comes from a key, in a trace whose keys lead to wrong stacks.
    #[inline]
    fn needs_confirming(&self, joined: &JoinedStack) -> bool {
        self.keys_are_unreliable && matches!(joined.inner(), Half::Keyed(_))
    }

    /// The stack of a sample whose walk began at another address, if the two agree all the same.
    #[cold]
    fn reconcile(
        &mut self,
        scope: &mut Scope,
        joined: &JoinedStack,
        walk: Walk,
        leaf: Leaf,
    ) -> Option<JudgedStack> {
        let sampled_id = self.frames.leaf(scope, leaf);
        let tables = &mut *scope.tables;
        let sampled = tables.frames[sampled_id];
        let walked = tables.frames[tables.stacks.frame(walk.judged.stack)];
        // Text gives names, and a script that rewrote it may have kept only those.
        let is_named = leaf.named != BlobId::NONE && !sampled.function.is_none();
        if is_named && sampled.function == walked.function {
            return Some(walk.judged);
        }
        if self.needs_confirming(joined) {
            return None;
        }
        // A thread on its way into or out of the kernel has no kernel frames to walk.
        if sampled.kind == FrameKind::Kernel && walked.kind != FrameKind::Kernel {
            let stack = tables.stacks.push(walk.judged.stack, sampled_id);
            return Some(JudgedStack { stack, ..walk.judged });
        }
        let is_near = leaf.address.abs_diff(walk.leaf_address) < NEAR_BYTES;
        let is_same_code = sampled.module == walked.module && sampled.function == walked.function;
        (is_near && is_same_code).then_some(walk.judged)
    }

    /// The part of `joined` that can be believed, or why none of it can.
    #[inline]
    fn walk(&mut self, scope: &mut Scope, joined: &JoinedStack) -> Result<Walk, StackState> {
        let inner = match joined.inner() {
            Half::Absent | Half::Plain(BlobId::NONE) | Half::Keyed(BlobId::NONE) => {
                return Err(StackState::Absent);
            }
            Half::Undefined => return Err(StackState::UndefinedKey),
            Half::Mismatched => return Err(StackState::Untrusted),
            Half::Plain(half) | Half::Keyed(half) => half,
        };
        let broken = |state| JudgedStack { stack: self.broken, state };
        let outer = match joined.outer() {
            Half::Absent => return Ok(self.half(scope, inner, StackId::NONE)),
            Half::Undefined => broken(StackState::UndefinedKey),
            Half::Mismatched => broken(StackState::UnreliableKey),
            Half::Keyed(_) if self.keys_are_unreliable => broken(StackState::UnreliableKey),
            Half::Plain(half) | Half::Keyed(half) => self.half(scope, half, StackId::NONE).judged,
        };
        let mut walk = self.half(scope, inner, outer.stack);
        walk.judged.state = outer.state;
        Ok(walk)
    }

    #[inline]
    fn half(&mut self, scope: &mut Scope, half: BlobId, callers: StackId) -> Walk {
        let key = HalfKey { half, callers, pid: scope.tables.processes[scope.process].pid };
        if let Some(cached) = self.halves.get(&key)
            && cached.process == scope.process
            && cached.valid.contains(scope.time)
        {
            return cached.walk;
        }
        let resolved = self.resolve(scope, half, callers);
        self.halves.insert(key, resolved);
        resolved.walk
    }

    fn resolve(&mut self, scope: &mut Scope, half: BlobId, callers: StackId) -> CachedHalf {
        let form = scope.lookups.blobs.copy_into(half, &mut self.bytes);
        self.leaf_first.clear();
        let mut valid = Window::ALWAYS;
        let mut last_in_kernel = None;
        for raw in RawFrame::parse(form, &self.bytes) {
            // The kernel was entered at an exact address. After a system call that is a return
            // address too, but one that still lies in the function that made the call.
            let is_return = last_in_kernel == Some(raw.in_kernel);
            let found = self.frames.frame(scope, raw, is_return);
            self.leaf_first.push(found.frame);
            valid = valid.overlap(found.valid);
            last_in_kernel = Some(raw.in_kernel);
        }
        let state = self.judge(scope, last_in_kernel == Some(true));
        let is_broken = callers.is_none() && state != StackState::Whole;
        let callers = if is_broken { self.broken } else { callers };
        let stack = scope.tables.stacks.extend(callers, self.leaf_first.iter().rev().copied());
        let leaf_address = RawFrame::parse(form, &self.bytes).next().map_or(0, |leaf| leaf.address);
        let walk = Walk { judged: JudgedStack { stack, state }, leaf_address };
        CachedHalf { walk, process: scope.process, valid }
    }

    /// The state of a stack whose outer half is the one in `leaf_first`.
    fn judge(&self, scope: &Scope, root_in_kernel: bool) -> StackState {
        let tables = &*scope.tables;
        let process = &tables.processes[scope.process];
        let root = &tables.frames[self.leaf_first.last().copied().unwrap_or_default()];
        self.platform.judge(&StackOutline {
            pid: process.pid,
            process_name: &tables.texts[process.name],
            root_module: &tables.texts[tables.modules[root.module].name],
            root_in_kernel,
            depth: self.leaf_first.len(),
        })
    }
}
