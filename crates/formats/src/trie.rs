//! Finds the stack for a text of joined frames without splitting all of it.
//!
//! Stacks share long prefixes. A trie of the texts seen so far, in steps of a fixed number of
//! bytes, compares those prefixes as plain memory, so that only the rest is split into frames.
//! Memory grows with the new suffixes, not with the input.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use memchr::{memchr_iter, memrchr};
use stackpipe_model::{FrameId, Place, Result, StackId, Tables, limits};

use crate::collect::check_depth;
use crate::memo::FrameMemo;

/// A longer step means fewer steps, and more frames to split after the last one.
const STEP: usize = 64;

/// The texts seen so far, for one set of tables.
pub(crate) struct StackTrie {
    separator: u8,
    /// The root comes first.
    nodes: Vec<Node>,
    /// The nodes that do not directly follow their parent, each with its hash.
    branches: HashTable<(u64, usize)>,
    hasher: DefaultHashBuilder,
    frames: FrameMemo,
}

struct Node {
    parent: u32,
    /// The frames whose separator lies in this step or an earlier one.
    stack: StackId,
    step: [u8; STEP],
}

impl StackTrie {
    /// A trie of texts whose frames are joined by `separator`, which is ASCII, root first.
    pub(crate) fn new(separator: u8) -> Self {
        Self {
            separator,
            nodes: vec![Node { parent: 0, stack: StackId::NONE, step: [0; STEP] }],
            branches: HashTable::new(),
            hasher: DefaultHashBuilder::default(),
            frames: FrameMemo::default(),
        }
    }

    /// The stack of `text`, which stands at `place`. `frame` gives the frame of one piece.
    pub(crate) fn stack(
        &mut self,
        tables: &mut Tables,
        text: &str,
        place: Place,
        mut frame: impl FnMut(&mut Tables, &str) -> FrameId,
    ) -> Result<StackId> {
        let (separator, bytes) = (self.separator, text.as_bytes());
        if bytes.len() >= limits::STACK_DEPTH {
            check_depth(memchr_iter(separator, bytes).count() + 1, place)?;
        }
        let steps = bytes.as_chunks::<STEP>().0;
        let (mut node, mut taken) = (0, 0);
        while let Some(child) = steps.get(taken).and_then(|step| self.child(node, step)) {
            (node, taken) = (child, taken + 1);
        }
        let (known, rest) = bytes.split_at(taken * STEP);
        let mut stack = self.nodes[node].stack;
        let mut start = memrchr(separator, known).map_or(0, |at| at + 1);
        for end in memchr_iter(separator, rest).chain([rest.len()]).map(|at| known.len() + at) {
            while taken < end / STEP {
                (node, taken) = (self.add_child(node, &steps[taken], stack), taken + 1);
            }
            // Some tools end every frame with a separator, the leaf too.
            if end < bytes.len() || !text[start..].trim_start().is_empty() {
                let name = &text[start..end];
                let frame = self.frames.get_or(name, || frame(tables, name));
                (stack, start) = (tables.stacks.push(stack, frame), end + 1);
            }
        }
        Ok(stack)
    }

    #[inline]
    fn child(&self, parent: usize, step: &[u8; STEP]) -> Option<usize> {
        let is_it = |node: &Node| node.parent as usize == parent && node.step == *step;
        if self.nodes.get(parent + 1).is_some_and(is_it) {
            return Some(parent + 1);
        }
        let hash = self.hasher.hash_one((parent, step));
        self.branches.find(hash, |&(_, node)| is_it(&self.nodes[node])).map(|&(_, node)| node)
    }

    fn add_child(&mut self, parent: usize, step: &[u8; STEP], stack: StackId) -> usize {
        let new = self.nodes.len();
        self.nodes.push(Node { parent: parent as u32, stack, step: *step });
        if new != parent + 1 {
            let hash = self.hasher.hash_one((parent, step));
            self.branches.insert_unique(hash, (hash, new), |&(hash, _)| hash);
        }
        new
    }
}
