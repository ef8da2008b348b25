//! A value for every address, stored as the addresses at which the value changes.
//!
//! It is a B-tree of its own because changing a range must take one descent, where the standard
//! map needs one for each lookup, insertion and removal. Nodes also remember which operations
//! would change nothing in them, so that repeating one over many steps does not visit them again.

use std::ops::Range;

use super::node::{Node, Nodes, WIDTH};

/// A node with more items is split before it is entered, because an update can add two.
const CROWDED: usize = WIDTH - 2;
/// A node with fewer items joins a neighbour that has room.
const SPARSE: usize = WIDTH / 4 + 1;

/// The default value everywhere, until it is updated.
pub(super) struct Steps<V> {
    leaves: Nodes<V>,
    branches: Nodes<u32>,
    root: u32,
    /// The levels of branches; at least 1.
    height: usize,
    /// The branches above the node in hand, with their starts and ends.
    path: Vec<(u32, u64, u64)>,
    replacement: Vec<(u64, V)>,
}

impl<V: Copy + Default + Eq> Default for Steps<V> {
    fn default() -> Self {
        let (mut leaves, mut branches) = (Nodes::new(), Nodes::new());
        let leaf = leaves.add(Node::new(&[(0, V::default())]));
        let root = branches.add(Node::new(&[(0, leaf)]));
        Self { leaves, branches, root, height: 1, path: Vec::new(), replacement: Vec::new() }
    }
}

impl<V: Copy + Default + Eq> Steps<V> {
    /// Replaces the value of each part of `range` with `new(its length, its value)`. Parts whose
    /// value would stay may be skipped: `operation` is a number below 8 that stands for `new`,
    /// which must leave alone any value that an operation of that number gave.
    #[inline]
    pub(super) fn update(
        &mut self,
        range: Range<u64>,
        operation: u8,
        mut new: impl FnMut(u64, V) -> V,
    ) {
        let (mut from, operation) = (range.start, 1 << operation);
        while from < range.end {
            let (leaf, extent) = self.descend(from, operation);
            let mut changed = false;
            if let Some(leaf) = leaf {
                let inside = from..range.end.min(extent.end);
                let leaf = &mut self.leaves[leaf];
                changed = update_leaf(leaf, extent.end, inside, &mut self.replacement, &mut new);
            }
            for &(branch, start, end) in &self.path {
                let settled = &mut self.branches[branch].settled;
                let is_done = range.start <= start && end == extent.end && end <= range.end;
                *settled = if changed { 0 } else { *settled } | if is_done { operation } else { 0 };
            }
            // An emptied leaf may never be entered again.
            if let (Some(leaf), Some(&(parent, ..))) = (leaf, self.path.last())
                && self.leaves[leaf].len() < SPARSE
            {
                self.fit_child(parent, self.branches[parent].find(from), true, 0);
            }
            from = extent.end;
        }
    }

    /// The leaf that holds `address`, and its extent; or that of a branch with nothing to do.
    #[inline]
    fn descend(&mut self, address: u64, operation: u8) -> (Option<u32>, Range<u64>) {
        if !(2..=CROWDED).contains(&self.branches[self.root].len()) {
            self.fit_root();
        }
        self.path.clear();
        let (mut id, mut extent) = (self.root, 0..u64::MAX);
        for below in (0..self.height).rev() {
            if self.branches[id].settled & operation != 0 {
                return (None, extent);
            }
            self.path.push((id, extent.start, extent.end));
            let mut at = self.branches[id].find(address);
            let child = self.branches[id].items[at];
            let len =
                if below == 0 { self.leaves[child].len() } else { self.branches[child].len() };
            if !(SPARSE..=CROWDED).contains(&len) {
                self.fit_child(id, at, below == 0, len);
                at = self.branches[id].find(address);
            }
            let branch = &self.branches[id];
            (id, extent) = (branch.items[at], branch.starts[at]..branch.end_of(at, extent.end));
        }
        (Some(id), extent)
    }

    fn fit_root(&mut self) {
        if self.branches[self.root].len() > CROWDED {
            let upper = self.branches.split(self.root);
            self.root = self.branches.add(Node::new(&[(0, self.root), upper]));
            self.height += 1;
        } else if self.height > 1 {
            self.branches.remove(self.root);
            self.root = self.branches[self.root].items[0];
            self.height -= 1;
        }
    }

    /// Splits a crowded child of `parent`, or joins a sparse one to a neighbour.
    #[cold]
    fn fit_child(&mut self, parent: u32, at: usize, is_leaf: bool, len: usize) {
        let Self { leaves, branches, .. } = self;
        let (children, count) = (branches[parent].items, branches[parent].len());
        if len > CROWDED {
            let upper =
                if is_leaf { leaves.split(children[at]) } else { branches.split(children[at]) };
            return branches[parent].splice(at + 1..at + 1, &[upper]);
        }
        let joined =
            [at, at + 1].into_iter().filter(|right| (1..count).contains(right)).find(|&right| {
                let (left, right) = (children[right - 1], children[right]);
                if is_leaf { leaves.join(left, right) } else { branches.join(left, right) }
            });
        if let Some(right) = joined {
            branches[parent].splice(right..right + 1, &[]);
        }
    }

    /// Brings the leaves of some addresses into the cache. An update waits for memory once on each
    /// level; here the waits of all the addresses overlap.
    pub(super) fn prefetch<'a>(places: impl Iterator<Item = (&'a Self, u64)>)
    where
        V: 'a,
    {
        let mut places: Vec<_> =
            places.map(|(steps, address)| (steps, address, steps.root)).collect();
        let highest = places.iter().map(|place| place.0.height).max().unwrap_or(0);
        let mut touched = false;
        for below in (0..highest).rev() {
            for (steps, address, id) in places.iter_mut().filter(|place| place.0.height > below) {
                let branch = &steps.branches[*id];
                *id = branch.items[branch.find(*address)];
            }
            for &(steps, _, id) in places.iter().filter(|place| place.0.height > below) {
                touched |= match below {
                    0 => steps.leaves[id].touch(),
                    1 => steps.branches[id].touch(),
                    _ => break,
                };
            }
        }
        std::hint::black_box(touched);
    }

    /// The longest ranges whose values all pass `test`, in order.
    pub(super) fn ranges(&self, test: impl Fn(V) -> bool) -> Vec<Range<u64>> {
        let mut level = vec![self.root];
        for _ in 0..self.height {
            let branches = level.iter().map(|&id| &self.branches[id]);
            level = branches.flat_map(|branch| &branch.items[..branch.len()]).copied().collect();
        }
        let (mut ranges, mut open) = (Vec::new(), None);
        for leaf in level.into_iter().map(|id| &self.leaves[id]) {
            for (&address, &value) in leaf.starts.iter().zip(&leaf.items[..leaf.len()]) {
                match test(value) {
                    true => open = open.or(Some(address)),
                    false => ranges.extend(open.take().map(|start| start..address)),
                }
            }
        }
        ranges.extend(open.map(|start| start..u64::MAX));
        ranges
    }
}

/// Updates `range` within a leaf that ends at `end`, and says whether anything changed.
#[inline]
fn update_leaf<V: Copy + Default + Eq>(
    leaf: &mut Node<V>,
    end: u64,
    range: Range<u64>,
    replacement: &mut Vec<(u64, V)>,
    new: &mut impl FnMut(u64, V) -> V,
) -> bool {
    let mut at = leaf.find(range.start);
    let kept = at + usize::from(leaf.starts[at] < range.start);
    let mut last = kept.checked_sub(1).map(|before| leaf.items[before]);
    replacement.clear();
    let mut step = |start, value| {
        if last.replace(value) != Some(value) {
            replacement.push((start, value));
        }
    };
    let (mut start, mut changed) = (range.start, false);
    while start < range.end {
        let (old, step_end) = (leaf.items[at], leaf.end_of(at, end));
        let value = new(step_end.min(range.end) - start, old);
        step(start, value);
        changed |= value != old;
        (at, start) = (at + 1, step_end);
    }
    // What follows the range keeps its value, and becomes one step with it if they are equal.
    if range.end < end {
        at += usize::from(start == range.end);
        step(range.end, leaf.items[at - 1]);
    }
    leaf.splice(kept..at, replacement);
    changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeating_an_operation_does_not_visit_every_step_again() {
        let (mut steps, mut visits) = (Steps::default(), 0);
        for top in 1..=5_000 {
            steps.update(0..top, 0, |_, old| {
                visits += 1;
                if old == 0 { top } else { old }
            });
        }
        assert_eq!(steps.ranges(|value| value % 2 == 1).len(), 2_500);
        assert!(visits < 5_000 * 4 * WIDTH, "{visits}");
    }

    #[test]
    fn cleared_ranges_take_no_room() {
        let mut steps = Steps::default();
        for at in 0..20_000 {
            steps.update(2 * at + 100..2 * at + 101, 0, |_, _| 1);
            steps.update(2 * at..2 * at + 1, 1, |_, _| 0);
        }
        assert_eq!(steps.ranges(|value| value == 1).len(), 50);
        assert!(steps.leaves.count() < 100, "{}", steps.leaves.count());
    }
}
