//! Turns the raw halves of a stack into a stack of frames, and has the platform judge it. One that
//! is not whole hangs under the `BROKEN` root.

use std::sync::Arc;

use hashbrown::HashMap;
use stackpipe_model::{
    FrameId, Platform, ProcessId, StackId, StackOutline, StackState, Tables, Window,
};

use crate::blobs::BlobId;
use crate::code::{Code, Scope};
use crate::form::RawFrame;
use crate::frames::FrameResolver;
use crate::joined::{Half, Halves};
use crate::raw_stacks::{RawStack, RawStackId, RawStacks};

/// A stack, and how far it can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct JudgedStack {
    pub(crate) stack: StackId,
    pub(crate) state: StackState,
}

/// A recorded stack, before it is checked against its event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Walk {
    pub(crate) stack: StackId,
    pub(crate) state: StackState,
    /// Its leaf comes from a key, in a trace whose keys lead to wrong stacks.
    pub(crate) needs_confirming: bool,
    /// 0 if a text format gives none.
    pub(crate) leaf_address: u64,
}

impl Walk {
    #[inline]
    pub(crate) fn judged(self) -> JudgedStack {
        JudgedStack { stack: self.stack, state: self.state }
    }
}

/// What all threads that resolve the stacks of a trace share.
#[derive(Clone)]
pub(crate) struct WalkRules {
    pub(crate) code: Arc<Code>,
    pub(crate) raw_stacks: Arc<RawStacks>,
    pub(crate) platform: &'static dyn Platform,
    pub(crate) keys_are_unreliable: bool,
}

/// Where the frames of a half are kept.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum HalfId {
    Logged(RawStackId),
    Given(BlobId),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct HalfKey {
    half: HalfId,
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
pub(crate) struct WalkResolver {
    pub(crate) frames: FrameResolver,
    rules: WalkRules,
    /// The stack that is only the `BROKEN` root.
    pub(crate) broken: StackId,
    halves: HashMap<HalfKey, CachedHalf>,
    /// Scratch space for the half that is being resolved.
    bytes: Vec<u8>,
    leaf_first: Vec<FrameId>,
}

impl WalkResolver {
    pub(crate) fn new(rules: &WalkRules, tables: &mut Tables) -> Self {
        Self {
            frames: FrameResolver::new(Arc::clone(&rules.code)),
            rules: rules.clone(),
            broken: tables.push_marker(StackId::NONE, Tables::BROKEN),
            halves: HashMap::new(),
            bytes: Vec::new(),
            leaf_first: Vec::new(),
        }
    }

    /// Forgets what it has resolved, to go on with other `tables` in the same memory.
    pub(crate) fn restart(&mut self, tables: &mut Tables) {
        self.frames.clear();
        self.halves.clear();
        self.broken = tables.push_marker(StackId::NONE, Tables::BROKEN);
    }

    /// See [`RawStacks::fetch`].
    #[inline]
    pub(crate) fn fetch(&self, halves: Halves) {
        halves.frames().for_each(|frames| self.rules.raw_stacks.fetch(frames));
    }

    /// The part of `halves` that can be believed, or why none of it can.
    #[inline]
    pub(crate) fn walk(&mut self, scope: &mut Scope, halves: Halves) -> Result<Walk, StackState> {
        let inner = match halves.inner() {
            Half::Absent | Half::Plain(RawStackId::NONE) | Half::Keyed(RawStackId::NONE) => {
                return Err(StackState::Absent);
            }
            Half::Undefined => return Err(StackState::UndefinedKey),
            Half::Mismatched => return Err(StackState::Untrusted),
            Half::Plain(half) | Half::Keyed(half) => HalfId::Logged(half),
        };
        let needs_confirming =
            self.rules.keys_are_unreliable && matches!(halves.inner(), Half::Keyed(_));
        let broken = |state| JudgedStack { stack: self.broken, state };
        let outer = match halves.outer() {
            Half::Absent => {
                return Ok(Walk { needs_confirming, ..self.half(scope, inner, StackId::NONE) });
            }
            Half::Undefined => broken(StackState::UndefinedKey),
            Half::Mismatched => broken(StackState::UnreliableKey),
            Half::Keyed(_) if self.rules.keys_are_unreliable => broken(StackState::UnreliableKey),
            Half::Plain(half) | Half::Keyed(half) => {
                self.half(scope, HalfId::Logged(half), StackId::NONE).judged()
            }
        };
        Ok(Walk { state: outer.state, needs_confirming, ..self.half(scope, inner, outer.stack) })
    }

    /// The stack that an event brought along.
    #[inline]
    pub(crate) fn given(&mut self, scope: &mut Scope, stack: BlobId) -> JudgedStack {
        self.half(scope, HalfId::Given(stack), StackId::NONE).judged()
    }

    /// The frames of `half`, called from `callers`.
    #[inline]
    fn half(&mut self, scope: &mut Scope, half: HalfId, callers: StackId) -> Walk {
        let key = HalfKey { half, callers, pid: scope.process.pid };
        if let Some(cached) = self.halves.get(&key)
            && cached.process == scope.process.id
            && cached.valid.contains(scope.time)
        {
            return cached.walk;
        }
        let resolved = self.resolve(scope, half, callers);
        self.halves.insert(key, resolved);
        resolved.walk
    }

    fn resolve(&mut self, scope: &mut Scope, half: HalfId, callers: StackId) -> CachedHalf {
        let RawStack { form, frames } = match half {
            HalfId::Logged(id) => self.rules.raw_stacks.get(id),
            HalfId::Given(id) => {
                let form = scope.lookups.blobs.copy_into(id, &mut self.bytes);
                RawStack { form, frames: &self.bytes }
            }
        };
        self.leaf_first.clear();
        let mut valid = Window::ALWAYS;
        let mut last_in_kernel = None;
        for raw in RawFrame::parse(form, frames) {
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
        let leaf_address = RawFrame::parse(form, frames).next().map_or(0, |leaf| leaf.address);
        let walk = Walk { stack, state, needs_confirming: false, leaf_address };
        CachedHalf { walk, process: scope.process.id, valid }
    }

    /// The state of a stack whose outer half is the one in `leaf_first`.
    fn judge(&self, scope: &Scope, root_in_kernel: bool) -> StackState {
        let tables = &*scope.tables;
        let process = scope.process;
        let root = &tables.frames[self.leaf_first.last().copied().unwrap_or_default()];
        self.rules.platform.judge(&StackOutline {
            pid: process.pid,
            process_name: &tables.texts[process.name],
            root_module: &tables.texts[tables.modules[root.module].name],
            root_in_kernel,
            depth: self.leaf_first.len(),
        })
    }
}
