//! Finds the stack for a text of joined frames without splitting it.
//!
//! Stacks share long prefixes. A path-compressed trie of the bytes seen so far compares those
//! prefixes as plain memory, so that only a new suffix is split into names and hashed. Memory
//! grows with the new suffixes, not with the input.

use memchr::{memchr_iter, memrchr};
use stackpipe_model::{FrameId, Place, Result, StackId, Tables, limits};

use crate::collect::check_depth;
use crate::memo::FrameMemo;

/// The root is nobody's child or sibling.
const NO_NODE: u32 = 0;

/// The texts seen so far, for one set of tables.
pub(crate) struct StackTrie {
    separator: u8,
    nodes: Vec<Node>,
    labels: Vec<u8>,
    frames: FrameMemo,
}

#[derive(Clone, Copy, Default)]
struct Node {
    /// Where the bytes that lead to this node lie in `labels`.
    start: usize,
    length: u32,
    first_byte: u8,
    child: u32,
    sibling: u32,
    /// The frames whose separator lies at or before the end of the label.
    stack: StackId,
}

impl StackTrie {
    /// A trie of texts whose frames are joined by `separator`, which is ASCII, root first.
    pub(crate) fn new(separator: u8) -> Self {
        Self {
            separator,
            nodes: vec![Node::default()],
            labels: Vec::new(),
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
        let separator = self.separator;
        if text.len() >= limits::STACK_DEPTH {
            check_depth(memchr_iter(separator, text.as_bytes()).count() + 1, place)?;
        }
        let frame_start = |end| memrchr(separator, &text.as_bytes()[..end]).map_or(0, |at| at + 1);
        let callers = &text.as_bytes()[..frame_start(text.len())];
        let (node, known) = self.descend(tables, callers);
        let (mut stack, mut start) = (self.nodes[node].stack, frame_start(known));
        for end in memchr_iter(separator, &callers[known..]).map(|at| known + at) {
            let frame = self.frames.get_or(&text[start..end], || frame(tables, &text[start..end]));
            (stack, start) = (tables.stacks.push(stack, frame), end + 1);
        }
        if known < callers.len() {
            self.add_child(node, &callers[known..], stack);
        }
        // Some tools end every frame with a separator, the leaf too.
        if !text[start..].trim_start().is_empty() {
            let leaf = self.frames.get_or(&text[start..], || frame(tables, &text[start..]));
            stack = tables.stacks.push(stack, leaf);
        }
        Ok(stack)
    }

    /// The node for the longest known prefix of `key`, and that prefix's length.
    fn descend(&mut self, tables: &Tables, key: &[u8]) -> (usize, usize) {
        let (mut node, mut known) = (0, 0);
        while let Some(child) = key.get(known).and_then(|&byte| self.child(node, byte)) {
            let Node { start, length, .. } = self.nodes[child];
            let (label, rest) = (&self.labels[start..][..length as usize], &key[known..]);
            if !rest.starts_with(label) {
                let shared = shared_length(label, rest);
                self.split(tables, child, shared);
                return (child, known + shared);
            }
            (node, known) = (child, known + label.len());
        }
        (node, known)
    }

    fn child(&self, node: usize, byte: u8) -> Option<usize> {
        let mut child = self.nodes[node].child;
        while child != NO_NODE && self.nodes[child as usize].first_byte != byte {
            child = self.nodes[child as usize].sibling;
        }
        (child != NO_NODE).then_some(child as usize)
    }

    /// Ends the label of `node` after `length` bytes; the rest moves to a new child.
    fn split(&mut self, tables: &Tables, node: usize, length: usize) {
        let whole = self.nodes[node];
        let tail = &self.labels[whole.start..][length..whole.length as usize];
        let stack = memchr_iter(self.separator, tail)
            .fold(whole.stack, |stack, _| tables.stacks.caller(stack));
        let child = self.nodes.len() as u32;
        self.nodes[node] = Node { length: length as u32, child, stack, ..whole };
        self.nodes.push(Node {
            start: whole.start + length,
            length: tail.len() as u32,
            first_byte: tail[0],
            sibling: NO_NODE,
            ..whole
        });
    }

    /// The new child goes last, since the texts seen first tend to be the frequent ones.
    fn add_child(&mut self, node: usize, label: &[u8], stack: StackId) {
        let new = self.nodes.len() as u32;
        let mut link = (node, self.nodes[node].child);
        while link.1 != NO_NODE {
            link = (link.1 as usize, self.nodes[link.1 as usize].sibling);
        }
        let last = &mut self.nodes[link.0];
        *(if link.0 == node { &mut last.child } else { &mut last.sibling }) = new;
        let (start, length) = (self.labels.len(), label.len() as u32);
        self.nodes.push(Node { start, length, first_byte: label[0], stack, ..Node::default() });
        self.labels.extend_from_slice(label);
    }
}

fn shared_length(a: &[u8], b: &[u8]) -> usize {
    let words = a.as_chunks::<16>().0.iter().zip(b.as_chunks::<16>().0);
    let start = 16 * words.take_while(|(a, b)| a == b).count();
    start + a[start..].iter().zip(&b[start..]).take_while(|(a, b)| a == b).count()
}
