//! Stacks as a prefix tree: a stack is one frame called from another stack.

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::{FrameId, PARALLEL_ITEMS, StackId};

/// Stacks with dense ids. A caller's id is always smaller than its callee's.
///
/// The new frames of a stack get consecutive ids, so most stacks directly follow their caller.
/// Such a run is searched and grown without a hash; only the first stack of each run has one.
///
/// [`Self::push`] keeps each stack once. The readers of traces and streams add copies instead,
/// which is quicker, so equal stacks can have several ids until a profile is presented.
#[derive(Clone, Debug)]
pub struct Stacks {
    nodes: Vec<Node>,
    run_starts: HashMap<Node, StackId>,
    has_copies: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Node {
    caller: StackId,
    frame: FrameId,
}

impl Default for Stacks {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], run_starts: HashMap::new(), has_copies: false }
    }
}

impl Stacks {
    /// The stack in which `caller` calls `frame`.
    #[inline(always)]
    pub fn push(&mut self, caller: StackId, frame: FrameId) -> StackId {
        let node = Node { caller, frame };
        let next = StackId(caller.0 + 1);
        match self.nodes.get(next.index()) {
            None => self.nodes.push(node),
            Some(&follower) if follower == node => {}
            Some(_) => return self.push_run_start(node),
        }
        next
    }

    fn push_run_start(&mut self, node: Node) -> StackId {
        *self.run_starts.entry(node).or_insert_with(|| {
            self.nodes.push(node);
            StackId(self.nodes.len() as u32 - 1)
        })
    }

    /// A new stack in which `caller` calls `frame`, even if there is an equal one.
    #[inline]
    pub fn push_copy(&mut self, caller: StackId, frame: FrameId) -> StackId {
        self.has_copies = true;
        self.nodes.push(Node { caller, frame });
        StackId(self.nodes.len() as u32 - 1)
    }

    /// Adds a copy of every stack of `other`, on all cores. `frames` has the id here of each of its
    /// frames. Returns what is added to the id of a stack to give that of its copy.
    pub fn append(&mut self, other: &Self, frames: &[FrameId]) -> u32 {
        self.has_copies = true;
        let shift = self.nodes.len() as u32 - 1;
        let copy = |node: &Node| Node {
            caller: if node.caller.is_none() {
                node.caller
            } else {
                StackId(node.caller.0 + shift)
            },
            frame: frames[node.frame.index()],
        };
        self.nodes.par_extend(other.nodes[1..].par_iter().with_min_len(PARALLEL_ITEMS).map(copy));
        shift
    }

    /// Sets aside addresses for `more` stacks, if it can, so that growing need not move them.
    pub fn reserve(&mut self, more: usize) {
        self.nodes.try_reserve(more).ok();
    }

    /// Whether equal stacks may have several ids.
    pub fn has_copies(&self) -> bool {
        self.has_copies
    }

    /// Pushes every stack of `other`, which has the same frames. Returns their ids here.
    pub fn graft(&mut self, other: &Self) -> Vec<StackId> {
        let mut copies = Vec::with_capacity(other.count());
        copies.push(StackId::NONE);
        for node in &other.nodes[1..] {
            copies.push(self.push(copies[node.caller.index()], node.frame));
        }
        copies
    }

    /// The stack in which `caller` calls `frames`, given root first.
    pub fn extend(
        &mut self,
        caller: StackId,
        frames: impl IntoIterator<Item = FrameId>,
    ) -> StackId {
        frames.into_iter().fold(caller, |stack, frame| self.push(stack, frame))
    }

    /// Brings the inner frames of `stack` into the CPU's cache. Several such calls in a row wait for
    /// memory only once, where walking the stacks would wait for each.
    #[inline]
    pub fn fetch(&self, stack: StackId) {
        const PER_CACHE_LINE: usize = 8;
        const LINES: usize = 4;
        for node in self.nodes[..=stack.index()].iter().rev().step_by(PER_CACHE_LINE).take(LINES) {
            std::hint::black_box(node.caller);
        }
    }

    /// The leaf frame.
    #[inline]
    pub fn frame(&self, stack: StackId) -> FrameId {
        self.nodes[stack.index()].frame
    }

    /// The stack without its leaf.
    #[inline]
    pub fn caller(&self, stack: StackId) -> StackId {
        self.nodes[stack.index()].caller
    }

    /// `stack`, its caller, and so on to the root.
    #[inline]
    pub fn ancestry(&self, stack: StackId) -> impl Iterator<Item = StackId> {
        std::iter::successors(Some(stack), |&stack| Some(self.caller(stack)))
            .take_while(|stack| !stack.is_none())
    }

    /// The frames from the leaf to the root.
    #[inline]
    pub fn leaf_first(&self, stack: StackId) -> impl Iterator<Item = FrameId> {
        self.ancestry(stack).map(|stack| self.frame(stack))
    }

    /// Replaces the content of `frames` with the frames from the root to the leaf.
    pub fn root_first(&self, stack: StackId, frames: &mut Vec<FrameId>) {
        frames.clear();
        frames.extend(self.leaf_first(stack));
        frames.reverse();
    }

    /// The number of ids, the empty stack's included.
    pub fn count(&self) -> usize {
        self.nodes.len()
    }

    /// Every stack but the empty one, callers before callees.
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = StackId> + use<> {
        (1..self.nodes.len() as u32).map(StackId)
    }

    /// Whether each stack, by id, is one of `stacks` or a caller of one.
    pub fn reached_from(&self, stacks: impl IntoIterator<Item = StackId>) -> Vec<bool> {
        self.visit_reached(stacks, |_| {})
    }

    /// Like [`Self::reached_from`], and calls `visit` with the leaf of each of those.
    #[inline]
    pub(crate) fn visit_reached(
        &self,
        stacks: impl IntoIterator<Item = StackId>,
        mut visit: impl FnMut(FrameId),
    ) -> Vec<bool> {
        let mut reached = vec![false; self.count()];
        for stack in stacks {
            reached[stack.index()] = true;
        }
        // Within a run, the mark passes from callee to caller without waiting for memory.
        let mut calls_reached = false;
        for (index, node) in self.nodes.iter().enumerate().rev() {
            let is_reached = calls_reached || reached[index];
            reached[index] = is_reached;
            calls_reached = is_reached && node.caller.index() + 1 == index;
            if is_reached && index > 0 {
                visit(node.frame);
                if !calls_reached {
                    reached[node.caller.index()] = true;
                }
            }
        }
        reached
    }
}
