//! The nodes of an [`IntervalMap`](super::IntervalMap): short sorted arrays, kept side by side.

use std::ops::{Index, IndexMut, Range};

/// The most items in a node.
pub(super) const WIDTH: usize = if cfg!(test) { 8 } else { 32 };
const PER_CACHE_LINE: usize = 8;
/// The items among which the second round of a search chooses.
const GROUP: usize = if cfg!(test) { 4 } else { 8 };

/// An item of a node, and the address at which it starts.
#[derive(Clone, Copy)]
pub(super) struct Entry<T> {
    pub(super) start: u64,
    pub(super) item: T,
}

/// Items that each reach from their start to the next one. The first starts where the node does.
#[derive(Clone)]
#[repr(C)]
pub(super) struct BTreeNode<T> {
    len: u8,
    /// A bit for each operation that is known to change nothing here.
    pub(super) settled: u8,
    /// Unused ones are `u64::MAX`, so that a search need not know the length.
    pub(super) starts: [u64; WIDTH],
    pub(super) items: [T; WIDTH],
}

impl<T: Copy + Default + Eq> BTreeNode<T> {
    pub(super) fn new(entries: &[Entry<T>]) -> Self {
        let mut node =
            Self { len: 0, settled: 0, starts: [u64::MAX; WIDTH], items: [T::default(); WIDTH] };
        node.splice(0..0, entries);
        node
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.len.into()
    }

    /// The position of the item that holds `address`.
    #[inline]
    pub(super) fn find(&self, address: u64) -> usize {
        // Two rounds of independent comparisons are quicker than a binary search's chain of five.
        let is_reached = |at: &usize| self.starts[*at] <= address;
        let group =
            GROUP * (1..WIDTH / GROUP).map(|group| group * GROUP).filter(is_reached).count();
        group + (1..GROUP).map(|at| group + at).filter(is_reached).count()
    }

    /// Where the item at `at` ends, in a node that ends at `end`.
    #[inline]
    pub(super) fn end_of(&self, at: usize, end: u64) -> u64 {
        self.starts.get(at + 1).map_or(end, |&next| next.min(end))
    }

    /// Replaces the items at `old` with `new`, which must fit.
    #[inline]
    pub(super) fn splice(&mut self, old: Range<usize>, new: &[Entry<T>]) {
        let old_len = self.len();
        // Where the items after `old` go.
        let rest = old.start + new.len();
        if rest != old.end {
            let len = rest + old_len - old.end;
            self.starts.copy_within(old.end..old_len, rest);
            self.items.copy_within(old.end..old_len, rest);
            self.starts[len.min(old_len)..old_len].fill(u64::MAX);
            self.len = len as u8;
        }
        for (at, entry) in (old.start..).zip(new) {
            self.starts[at] = entry.start;
            self.items[at] = entry.item;
        }
    }

    fn entries(&self) -> [Entry<T>; WIDTH] {
        std::array::from_fn(|at| Entry { start: self.starts[at], item: self.items[at] })
    }

    /// Reads a little of each cache line. The result only keeps the reads from being optimised
    /// away.
    #[inline]
    pub(super) fn touch(&self) -> bool {
        let mut result = (self.len == 0) | (self.items[WIDTH - 1] == T::default());
        for at in (0..WIDTH).step_by(PER_CACHE_LINE) {
            result |= (self.starts[at] == 1) | (self.items[at] == T::default());
        }
        result
    }
}

/// Nodes by number. The numbers of removed ones are used again.
pub(super) struct BTreeNodes<T> {
    nodes: Vec<BTreeNode<T>>,
    vacant: Vec<u32>,
}

impl<T: Copy + Default + Eq> BTreeNodes<T> {
    pub(super) fn new() -> Self {
        Self { nodes: Vec::new(), vacant: Vec::new() }
    }

    pub(super) fn add(&mut self, node: BTreeNode<T>) -> u32 {
        let Some(id) = self.vacant.pop() else {
            self.nodes.push(node);
            return self.nodes.len() as u32 - 1;
        };
        self[id] = node;
        id
    }

    pub(super) fn remove(&mut self, id: u32) {
        self.vacant.push(id);
    }

    /// Moves the upper half of a node to a new one, and gives that one's entry for its parent.
    pub(super) fn split(&mut self, id: u32) -> Entry<u32> {
        let node = &mut self[id];
        let half = node.len() / 2..node.len();
        let upper =
            BTreeNode { settled: node.settled, ..BTreeNode::new(&node.entries()[half.clone()]) };
        node.splice(half, &[]);
        Entry { start: upper.starts[0], item: self.add(upper) }
    }

    /// Moves all of `right` into `left`, unless that would soon have to be split again.
    pub(super) fn join(&mut self, left: u32, right: u32) -> bool {
        let left_len = self[left].len();
        let right_len = self[right].len();
        if left_len + right_len > WIDTH * 3 / 4 {
            return false;
        }
        let entries = self[right].entries();
        let continues_left = self[left].items[left_len - 1] == entries[0].item;
        let first = if continues_left { 1 } else { 0 };
        self[left].splice(left_len..left_len, &entries[first..right_len]);
        self[left].settled &= self[right].settled;
        self.remove(right);
        true
    }

    #[cfg(test)]
    pub(super) fn count(&self) -> usize {
        self.nodes.len() - self.vacant.len()
    }
}

impl<T> Index<u32> for BTreeNodes<T> {
    type Output = BTreeNode<T>;

    #[inline]
    fn index(&self, id: u32) -> &BTreeNode<T> {
        &self.nodes[id as usize]
    }
}

impl<T> IndexMut<u32> for BTreeNodes<T> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut BTreeNode<T> {
        &mut self.nodes[id as usize]
    }
}
