//! A value for every address, stored as the addresses at which the value changes.
//!
//! It is a B-tree of its own for two reasons. Changing a range takes one descent, where `rangemap`
//! needs one for each lookup, insertion and removal, and so takes over twice as long. And a branch
//! remembers which operations would change nothing below it, so that committing a region of many
//! intervals again and again does not take quadratic time.

mod node;

use std::ops::Range;

use self::node::{BTreeNode, BTreeNodes, Entry, WIDTH};

/// A node with more items is split before it is entered, because an update can add two.
const CROWDED: usize = WIDTH - 2;
/// A node with fewer items joins a neighbour that has room.
const SPARSE: usize = WIDTH / 4 + 1;

/// The default value everywhere, until it is updated.
pub(crate) struct IntervalMap<V> {
    leaves: BTreeNodes<V>,
    branches: BTreeNodes<u32>,
    root: u32,
    /// The levels of branches; at least 1.
    height: usize,
    /// The branches that the last descent went through, from the root down.
    path: Vec<PathStep>,
    /// A buffer for [`update_leaf`].
    replacement: Vec<Entry<V>>,
}

struct PathStep {
    branch: u32,
    extent: Range<u64>,
}

/// Where a descent ended.
struct Descent {
    /// None if it met a branch in which there is nothing to do.
    leaf: Option<u32>,
    /// The addresses of that leaf or branch.
    extent: Range<u64>,
}

/// A descent of [`IntervalMap::prefetch`].
struct Probe<'a, V> {
    map: &'a IntervalMap<V>,
    address: u64,
    node: u32,
}

impl<V: Copy + Default + Eq> Default for IntervalMap<V> {
    fn default() -> Self {
        let mut leaves = BTreeNodes::new();
        let leaf = leaves.add(BTreeNode::new(&[Entry { start: 0, item: V::default() }]));
        let mut branches = BTreeNodes::new();
        let root = branches.add(BTreeNode::new(&[Entry { start: 0, item: leaf }]));
        Self { leaves, branches, root, height: 1, path: Vec::new(), replacement: Vec::new() }
    }
}

impl<V: Copy + Default + Eq> IntervalMap<V> {
    /// Replaces the value of each part of `range` with `new(its length, its value)`.
    ///
    /// Parts whose value would stay may be skipped. To that end `operation` is a number below 8
    /// that stands for `new`, which must leave alone any value that an operation of that number
    /// gave: committing committed pages changes nothing, whoever asks.
    #[inline]
    pub(crate) fn update(
        &mut self,
        range: Range<u64>,
        operation: u8,
        mut new: impl FnMut(u64, V) -> V,
    ) {
        let operation_bit = 1 << operation;
        let mut from = range.start;
        while from < range.end {
            let Descent { leaf, extent } = self.descend(from, operation_bit);
            let mut has_changed = false;
            if let Some(leaf) = leaf {
                let inside = from..range.end.min(extent.end);
                let leaf = &mut self.leaves[leaf];
                has_changed =
                    update_leaf(leaf, extent.end, inside, &mut self.replacement, &mut new);
            }
            for step in &self.path {
                let branch = &mut self.branches[step.branch];
                if has_changed {
                    branch.settled = 0;
                }
                let is_in_range = range.start <= step.extent.start && step.extent.end <= range.end;
                if is_in_range && step.extent.end == extent.end {
                    branch.settled |= operation_bit;
                }
            }
            // An emptied leaf may never be entered again, so it joins a neighbour now.
            if let Some(leaf) = leaf
                && self.leaves[leaf].len() < SPARSE
                && let Some(&PathStep { branch, .. }) = self.path.last()
            {
                self.join_child(branch, self.branches[branch].find(from), true);
            }
            from = extent.end;
        }
    }

    /// Goes down to the leaf that holds `address`, and splits or joins the nodes on the way.
    #[inline]
    fn descend(&mut self, address: u64, operation_bit: u8) -> Descent {
        if !(2..=CROWDED).contains(&self.branches[self.root].len()) {
            self.fit_root();
        }
        self.path.clear();
        let mut id = self.root;
        let mut extent = 0..u64::MAX;
        for level in (0..self.height).rev() {
            if self.branches[id].settled & operation_bit != 0 {
                return Descent { leaf: None, extent };
            }
            self.path.push(PathStep { branch: id, extent: extent.clone() });
            let mut at = self.branches[id].find(address);
            let child = self.branches[id].items[at];
            let is_leaf = level == 0;
            let len = if is_leaf { self.leaves[child].len() } else { self.branches[child].len() };
            if len > CROWDED {
                self.split_child(id, at, is_leaf);
                at = self.branches[id].find(address);
            } else if len < SPARSE {
                self.join_child(id, at, is_leaf);
                at = self.branches[id].find(address);
            }
            let branch = &self.branches[id];
            id = branch.items[at];
            extent = branch.starts[at]..branch.end_of(at, extent.end);
        }
        Descent { leaf: Some(id), extent }
    }

    /// Splits a crowded root, or replaces one that has a single branch below it.
    fn fit_root(&mut self) {
        if self.branches[self.root].len() > CROWDED {
            let lower = Entry { start: 0, item: self.root };
            let upper = self.branches.split(self.root);
            self.root = self.branches.add(BTreeNode::new(&[lower, upper]));
            self.height += 1;
        } else if self.height > 1 {
            self.branches.remove(self.root);
            self.root = self.branches[self.root].items[0];
            self.height -= 1;
        }
    }

    #[cold]
    fn split_child(&mut self, parent: u32, at: usize, is_leaf: bool) {
        let child = self.branches[parent].items[at];
        let upper = if is_leaf { self.leaves.split(child) } else { self.branches.split(child) };
        self.branches[parent].splice(at + 1..at + 1, &[upper]);
    }

    /// Joins a child to its left neighbour or else to its right one, if either has room.
    #[cold]
    fn join_child(&mut self, parent: u32, at: usize, is_leaf: bool) {
        for right_at in [at, at + 1] {
            if right_at == 0 || right_at >= self.branches[parent].len() {
                continue;
            }
            let left = self.branches[parent].items[right_at - 1];
            let right = self.branches[parent].items[right_at];
            let is_joined = if is_leaf {
                self.leaves.join(left, right)
            } else {
                self.branches.join(left, right)
            };
            if is_joined {
                self.branches[parent].splice(right_at..right_at + 1, &[]);
                return;
            }
        }
    }

    /// Brings the leaves of some addresses into the cache. An update waits for memory once on each
    /// level; here the waits of all the addresses overlap.
    pub(crate) fn prefetch<'a>(places: impl Iterator<Item = (&'a Self, u64)>)
    where
        V: 'a,
    {
        let mut probes: Vec<_> =
            places.map(|(map, address)| Probe { map, address, node: map.root }).collect();
        let highest = probes.iter().map(|probe| probe.map.height).max().unwrap_or(0);
        let mut touched = false;
        for level in (0..highest).rev() {
            for probe in probes.iter_mut().filter(|probe| probe.map.height > level) {
                let branch = &probe.map.branches[probe.node];
                probe.node = branch.items[branch.find(probe.address)];
            }
            for probe in probes.iter().filter(|probe| probe.map.height > level) {
                touched |= match level {
                    0 => probe.map.leaves[probe.node].touch(),
                    1 => probe.map.branches[probe.node].touch(),
                    // Higher branches are few, and stay in the cache.
                    _ => break,
                };
            }
        }
        std::hint::black_box(touched);
    }

    /// The longest ranges whose values all pass `test`, in order.
    pub(crate) fn ranges(&self, test: impl Fn(V) -> bool) -> Vec<Range<u64>> {
        let mut level = vec![self.root];
        for _ in 0..self.height {
            let branches = level.iter().map(|&id| &self.branches[id]);
            level = branches.flat_map(|branch| &branch.items[..branch.len()]).copied().collect();
        }
        let mut ranges = Vec::new();
        let mut open_since = None;
        for leaf in level.into_iter().map(|id| &self.leaves[id]) {
            for (&address, &value) in leaf.starts.iter().zip(&leaf.items[..leaf.len()]) {
                if test(value) {
                    open_since.get_or_insert(address);
                } else if let Some(start) = open_since.take() {
                    ranges.push(start..address);
                }
            }
        }
        if let Some(start) = open_since {
            ranges.push(start..u64::MAX);
        }
        ranges
    }
}

/// Updates `range` within a leaf that ends at `leaf_end`, and says whether anything changed.
///
/// Equal neighbours become one interval. Setting 15..30 to `b`:
///
/// ```text
/// before  0: a    20: c    30: b
/// after   0: a    15: b
/// ```
#[inline]
fn update_leaf<V: Copy + Default + Eq>(
    leaf: &mut BTreeNode<V>,
    leaf_end: u64,
    range: Range<u64>,
    replacement: &mut Vec<Entry<V>>,
    new: &mut impl FnMut(u64, V) -> V,
) -> bool {
    let mut at = leaf.find(range.start);
    // The entries that start before the range stay.
    let kept = if leaf.starts[at] < range.start { at + 1 } else { at };
    let mut last_value = kept.checked_sub(1).map(|before| leaf.items[before]);
    replacement.clear();
    let mut push = |start, value| {
        if last_value != Some(value) {
            replacement.push(Entry { start, item: value });
            last_value = Some(value);
        }
    };
    let mut start = range.start;
    let mut has_changed = false;
    while start < range.end {
        let old = leaf.items[at];
        let end = leaf.end_of(at, leaf_end);
        let value = new(end.min(range.end) - start, old);
        push(start, value);
        has_changed |= value != old;
        at += 1;
        start = end;
    }
    // What follows the range keeps its value: the next interval, or the rest of the last one.
    if range.end < leaf_end {
        if start == range.end {
            at += 1;
        }
        push(range.end, leaf.items[at - 1]);
    }
    leaf.splice(kept..at, replacement);
    has_changed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repeating_an_operation_does_not_visit_every_interval_again() {
        let mut map = IntervalMap::default();
        let mut visits = 0;
        for top in 1..=5_000 {
            map.update(0..top, 0, |_, old| {
                visits += 1;
                if old == 0 { top } else { old }
            });
        }
        assert_eq!(map.ranges(|value| value % 2 == 1).len(), 2_500);
        assert!(visits < 5_000 * 4 * WIDTH, "{visits}");
    }

    #[test]
    fn cleared_ranges_take_no_room() {
        let mut map = IntervalMap::default();
        for at in 0..20_000 {
            map.update(2 * at + 100..2 * at + 101, 0, |_, _| 1);
            map.update(2 * at..2 * at + 1, 1, |_, _| 0);
        }
        assert_eq!(map.ranges(|value| value == 1).len(), 50);
        assert!(map.leaves.count() < 100, "{}", map.leaves.count());
    }
}
