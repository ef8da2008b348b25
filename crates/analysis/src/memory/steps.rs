//! A value for every address, stored as the addresses at which the value changes.
//!
//! It is a B-tree of its own because changing a range must take one descent, where the standard
//! map needs one for each lookup, insertion and removal. Nodes also remember which operations
//! would change nothing in them, so that repeating one over many steps does not visit them again.

use std::ops::Range;

/// The most steps or children that a node keeps.
const FULL: usize = if cfg!(test) { 8 } else { 32 };
/// One update adds at most two steps or children before the node is split.
const CAPACITY: usize = FULL + 2;

/// The default value everywhere, until it is updated.
pub(super) struct Steps<V>(Node<V>);

struct Node<V> {
    /// A bit for each operation that is known to change nothing here.
    settled: u8,
    content: Content<V>,
}

/// The first step or child of a node starts where the node does.
enum Content<V> {
    Leaf(Vec<(u64, V)>),
    Branch(Branch<V>),
}

struct Branch<V> {
    starts: Vec<u64>,
    children: Vec<Node<V>>,
}

impl<V: Default> Default for Steps<V> {
    fn default() -> Self {
        Self(Node { settled: 0, content: Content::Leaf(vec![(0, V::default())]) })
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
        if range.is_empty() {
            return;
        }
        self.0.update(0..u64::MAX, &range, 1 << operation, &mut new);
        if self.0.len() > FULL {
            let (start, upper) = self.0.split();
            let children = vec![std::mem::take(self).0, upper];
            self.0.content = Content::Branch(Branch { starts: vec![0, start], children });
        } else if let Content::Branch(Branch { children, .. }) = &mut self.0.content
            && children.len() == 1
        {
            self.0 = children.remove(0);
        }
    }

    /// The longest ranges whose values all pass `test`, in order.
    pub(super) fn ranges(&self, test: impl Fn(V) -> bool) -> Vec<Range<u64>> {
        let (mut ranges, mut open) = (Vec::new(), None);
        let mut unvisited = vec![&self.0];
        while let Some(node) = unvisited.pop() {
            match &node.content {
                Content::Branch(branch) => unvisited.extend(branch.children.iter().rev()),
                Content::Leaf(steps) => {
                    for &(address, value) in steps {
                        match test(value) {
                            true => open = open.or(Some(address)),
                            false => ranges.extend(open.take().map(|start| start..address)),
                        }
                    }
                }
            }
        }
        ranges.extend(open.map(|start| start..u64::MAX));
        ranges
    }
}

impl<V: Copy + Eq> Node<V> {
    /// Returns whether anything changed. The node covers `extent`, which overlaps `range`.
    fn update(
        &mut self,
        extent: Range<u64>,
        range: &Range<u64>,
        operation: u8,
        new: &mut impl FnMut(u64, V) -> V,
    ) -> bool {
        if self.settled & operation != 0 {
            return false;
        }
        let inside = range.start.max(extent.start)..range.end.min(extent.end);
        let changed = match &mut self.content {
            Content::Leaf(steps) => update_leaf(steps, extent.end, &inside, new),
            Content::Branch(branch) => branch.update(extent.end, &inside, operation, new),
        };
        if changed {
            self.settled = 0;
        }
        if inside == extent {
            self.settled |= operation;
        }
        changed
    }

    fn len(&self) -> usize {
        match &self.content {
            Content::Leaf(steps) => steps.len(),
            Content::Branch(branch) => branch.children.len(),
        }
    }

    /// Gives away the upper half, with its start.
    fn split(&mut self) -> (u64, Self) {
        let (start, content) = match &mut self.content {
            Content::Leaf(steps) => {
                let upper = upper_half(steps);
                (upper[0].0, Content::Leaf(upper))
            }
            Content::Branch(Branch { starts, children }) => {
                let upper = Branch { starts: upper_half(starts), children: upper_half(children) };
                (upper.starts[0], Content::Branch(upper))
            }
        };
        (start, Self { settled: self.settled, content })
    }

    /// Takes in the sibling that follows.
    fn absorb(&mut self, next: Self) {
        self.settled &= next.settled;
        match (&mut self.content, next.content) {
            (Content::Leaf(steps), Content::Leaf(more)) => {
                steps.extend(more);
                steps.dedup_by_key(|step| step.1);
            }
            (Content::Branch(branch), Content::Branch(more)) => {
                branch.starts.extend(more.starts);
                branch.children.extend(more.children);
            }
            _ => unreachable!("siblings have the same height"),
        }
    }
}

impl<V: Copy + Eq> Branch<V> {
    #[inline]
    fn update(
        &mut self,
        end: u64,
        range: &Range<u64>,
        operation: u8,
        new: &mut impl FnMut(u64, V) -> V,
    ) -> bool {
        let first = self.starts.partition_point(|&start| start <= range.start) - 1;
        let (mut next, mut start, mut changed) = (first, self.starts[first], false);
        while start < range.end {
            let end = self.starts.get(next + 1).copied().unwrap_or(end);
            changed |= self.children[next].update(start..end, range, operation, new);
            (next, start) = (next + 1, end);
        }
        for child in (first..next).rev() {
            if !(FULL / 4..=FULL).contains(&self.children[child].len()) {
                self.rebalance(child);
            }
        }
        changed
    }

    /// Splits a child that is too large, or joins a small one to a neighbour with room.
    #[cold]
    fn rebalance(&mut self, child: usize) {
        if self.children[child].len() > FULL {
            let (start, upper) = self.children[child].split();
            self.starts.insert(child + 1, start);
            self.children.insert(child + 1, upper);
            return;
        }
        let has_room = |&left: &usize| {
            let pair = self.children.get(left..left + 2);
            pair.is_some_and(|pair| pair[0].len() + pair[1].len() <= FULL * 3 / 4)
        };
        if let Some(left) = [child, child.saturating_sub(1)].into_iter().find(has_room) {
            self.starts.remove(left + 1);
            let right = self.children.remove(left + 1);
            self.children[left].absorb(right);
        }
    }
}

#[inline]
fn update_leaf<V: Copy + Eq>(
    steps: &mut Vec<(u64, V)>,
    end: u64,
    range: &Range<u64>,
    new: &mut impl FnMut(u64, V) -> V,
) -> bool {
    // A leaf is rarely in the cache. Counting fetches its lines together; a search would wait for each.
    let mut at = steps.iter().filter(|step| step.0 <= range.start).count() - 1;
    let (mut start, mut changed) = (range.start, false);
    while start < range.end {
        let (step_start, old) = steps[at];
        let step_end = steps.get(at + 1).map_or(end, |step| step.0);
        let value = new(step_end.min(range.end) - start, old);
        if value != old {
            changed = true;
            if range.end < step_end {
                steps.insert(at + 1, (range.end, old));
            }
            if step_start < start {
                at += 1;
                steps.insert(at, (start, value));
            } else {
                steps[at].1 = value;
            }
        }
        (at, start) = (at + 1, step_end);
    }
    steps.dedup_by_key(|step| step.1);
    changed
}

fn upper_half<T>(items: &mut Vec<T>) -> Vec<T> {
    let mut upper = Vec::with_capacity(CAPACITY);
    upper.extend(items.drain(items.len() / 2..));
    upper
}

#[cfg(test)]
mod tests {
    use super::*;

    fn nodes(node: &Node<u64>) -> usize {
        match &node.content {
            Content::Leaf(_) => 1,
            Content::Branch(branch) => 1 + branch.children.iter().map(nodes).sum::<usize>(),
        }
    }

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
        assert!(visits < 5_000 * 4 * FULL, "{visits}");
    }

    #[test]
    fn cleared_ranges_take_no_room() {
        let mut steps = Steps::default();
        for at in 0..20_000 {
            steps.update(2 * at + 100..2 * at + 101, 0, |_, _| 1);
            steps.update(2 * at..2 * at + 1, 1, |_, _| 0);
        }
        assert_eq!(steps.ranges(|value| value == 1).len(), 50);
        assert!(nodes(&steps.0) < 100, "{}", nodes(&steps.0));
    }
}
