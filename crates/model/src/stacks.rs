//! Stacks as a prefix tree: a stack is one frame called from another stack.

use hashbrown::HashMap;

use crate::{FrameId, StackId};

/// Distinct stacks. A caller's id is always smaller than its callee's.
#[derive(Clone, Debug)]
pub struct Stacks {
    nodes: Vec<Node>,
    /// Most stacks have one callee, which its caller's node names; only the others are hashed.
    later_callees: HashMap<(StackId, FrameId), StackId>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    caller: StackId,
    frame: FrameId,
    first_callee: StackId,
    /// The frame of that callee, so that looking for another one need not fetch its node.
    first_frame: FrameId,
}

impl Default for Stacks {
    fn default() -> Self {
        Self { nodes: vec![Node::default()], later_callees: HashMap::new() }
    }
}

impl Stacks {
    /// The stack in which `caller` calls `frame`.
    #[inline]
    pub fn push(&mut self, caller: StackId, frame: FrameId) -> StackId {
        let new = StackId(self.nodes.len() as u32);
        let node = &mut self.nodes[caller.index()];
        let stack = if node.first_callee.is_none() {
            (node.first_callee, node.first_frame) = (new, frame);
            new
        } else if node.first_frame == frame {
            node.first_callee
        } else {
            *self.later_callees.entry((caller, frame)).or_insert(new)
        };
        if stack == new {
            self.nodes.push(Node { caller, frame, ..Node::default() });
        }
        stack
    }

    /// The stack in which `caller` calls `frames`, given root first.
    pub fn extend(
        &mut self,
        caller: StackId,
        frames: impl IntoIterator<Item = FrameId>,
    ) -> StackId {
        frames.into_iter().fold(caller, |stack, frame| self.push(stack, frame))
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
        let mut reached = vec![false; self.count()];
        for stack in stacks {
            reached[stack.index()] = true;
        }
        for stack in self.ids().rev() {
            reached[self.caller(stack).index()] |= reached[stack.index()];
        }
        reached
    }
}

/// Folds over stacks from the root, visiting a shared caller only once and without recursion.
#[derive(Clone, Debug)]
pub struct StackMemo<T> {
    /// A value counts only while its stamp is the current one, which makes a restart free.
    known: Vec<(u32, T)>,
    stamp: u32,
    of_empty: T,
    unvisited: Vec<StackId>,
}

impl<T: Copy + Default> Default for StackMemo<T> {
    fn default() -> Self {
        Self::new(T::default())
    }
}

impl<T: Copy> StackMemo<T> {
    /// A fold in which the empty stack gives `of_empty`.
    pub fn new(of_empty: T) -> Self {
        Self { known: Vec::new(), stamp: 1, of_empty, unvisited: Vec::new() }
    }

    /// Forgets all results and starts a new fold.
    pub fn restart(&mut self, of_empty: T) {
        self.stamp += 1;
        self.of_empty = of_empty;
    }

    /// The result for `stack`; `step` makes a stack's result from its caller's and its leaf.
    #[inline]
    pub fn get(
        &mut self,
        stacks: &Stacks,
        stack: StackId,
        mut step: impl FnMut(T, FrameId) -> T,
    ) -> T {
        if self.known.len() <= stack.index() {
            self.known.resize(stacks.count(), (0, self.of_empty));
        }
        let mut value = self.of_empty;
        for stack in stacks.ancestry(stack) {
            let (stamp, known) = self.known[stack.index()];
            if stamp == self.stamp {
                value = known;
                break;
            }
            self.unvisited.push(stack);
        }
        while let Some(stack) = self.unvisited.pop() {
            value = step(value, stacks.frame(stack));
            self.known[stack.index()] = (self.stamp, value);
        }
        value
    }
}
