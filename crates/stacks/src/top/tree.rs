//! The call tree as rows.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use stackpipe_model::{CallTree, Profile, Result, StackId, Tables, Texts};

use super::{FrameCost, RankedFrame, RankedSlice, Ranking};

/// The call tree of a presented `profile`: each call before its callees, the heaviest of those
/// first. With a `limit`, the heaviest calls that hang together are kept.
pub fn tree(profile: &Profile, column: usize, limit: Option<usize>) -> Result<Ranking> {
    Ok(WeighedTree::new(profile, column, false)?.ranking(limit))
}

/// Like [`tree`], but a chain of calls shares a row while each has one callee that is shown, and
/// that has 99% of the first one's weight. Calls with no weight have no row.
pub fn folded_tree(profile: &Profile, column: usize, limit: Option<usize>) -> Result<Ranking> {
    Ok(WeighedTree::new(profile, column, true)?.ranking(limit))
}

/// The vectors are by stack id. A row is known by its first call.
struct WeighedTree<'a> {
    tables: &'a Tables,
    calls: CallTree,
    own: Vec<i64>,
    total: Vec<i64>,
    /// The call, or one below it, has self weight.
    has_weight: Vec<bool>,
    /// Ties go to the call that comes first by name, so the choice depends on content alone.
    positions: Vec<usize>,
    is_folded: bool,
}

impl<'a> WeighedTree<'a> {
    fn new(profile: &'a Profile, column: usize, is_folded: bool) -> Result<Self> {
        let stacks = &profile.tables.stacks;
        let own = profile.self_weights(column)?;
        let weighted = stacks.ids().filter(|stack| own[stack.index()] != 0);
        let has_weight = stacks.reached_from(weighted);
        let calls = CallTree::new(profile);
        let mut positions = vec![0; stacks.count()];
        for (position, stack) in calls.preorder().into_iter().enumerate() {
            positions[stack.index()] = position;
        }
        let total = profile.total_weights(column)?;
        Ok(Self { tables: &profile.tables, calls, own, total, has_weight, positions, is_folded })
    }

    fn callees(&self, caller: StackId) -> impl Iterator<Item = StackId> {
        let callees = self.calls.callees(caller).iter().copied();
        callees.filter(|callee| !self.is_folded || self.has_weight[callee.index()])
    }

    /// `first`, and the calls to which it passes all its weight. They count as one row.
    fn chain(&self, first: StackId) -> impl Iterator<Item = StackId> {
        std::iter::successors(Some(first), |&call| {
            if !self.is_folded || call.is_none() || self.own[call.index()] != 0 {
                return None;
            }
            let mut callees = self.callees(call);
            let only = callees.next()?;
            callees.next().is_none().then_some(only)
        })
    }

    /// The rows right below `row`, as keys that sort the heaviest last.
    fn rows_below(&self, row: StackId) -> impl Iterator<Item = (u64, Reverse<usize>, StackId)> {
        self.callees(self.chain(row).last().unwrap_or(row)).map(|call| {
            (self.total[call.index()].unsigned_abs(), Reverse(self.positions[call.index()]), call)
        })
    }

    fn ranking(&self, limit: Option<usize>) -> Ranking {
        let mut frontier: BinaryHeap<_> = self.rows_below(StackId::NONE).collect();
        let mut is_kept = vec![false; self.own.len()];
        for _ in 0..limit.unwrap_or(usize::MAX) {
            let Some((_, _, row)) = frontier.pop() else { break };
            is_kept[row.index()] = true;
            frontier.extend(self.rows_below(row));
        }
        let mut left_out = 0;
        let mut unkept = frontier.into_vec();
        while let Some((_, _, row)) = unkept.pop() {
            left_out += 1;
            unkept.extend(self.rows_below(row));
        }

        let mut names = Texts::default();
        let mut rows = Vec::new();
        let mut pending = vec![(StackId::NONE, 0)];
        let kept_below = |row| -> Vec<_> {
            self.rows_below(row).filter(|(_, _, row)| is_kept[row.index()]).collect()
        };
        while let Some((first, mut depth)) = pending.pop() {
            let mut below = kept_below(first);
            if !first.is_none() {
                let mut calls: Vec<_> = self.chain(first).collect();
                while let [(_, _, only)] = below[..]
                    && self.has_nearly_all(only, first)
                {
                    calls.extend(self.chain(only));
                    below = kept_below(only);
                }
                rows.push(self.row(&calls, depth, &mut names));
                depth += 1;
            }
            below.sort_unstable();
            pending.extend(below.into_iter().map(|(_, _, row)| (row, depth)));
        }
        if self.own[0] != 0 {
            rows.push(RankedFrame {
                name: names.intern(Tables::NO_STACK),
                cost: FrameCost { own: self.own[0], total: self.own[0] },
                ..RankedFrame::default()
            });
        }
        let total = self.total[0];
        let slice = RankedSlice { total, rows, left_out, ..RankedSlice::default() };
        Ranking { names, total, slices: vec![slice] }
    }

    /// Real stacks lose a sample here and there on their way down, which is no branch to look at.
    fn has_nearly_all(&self, callee: StackId, caller: StackId) -> bool {
        let whole = self.total[caller.index()];
        let lost = whole.abs_diff(self.total[callee.index()]);
        self.is_folded && lost <= whole.unsigned_abs() / 100
    }

    /// The row of a chain of `calls`, of which there is at least one.
    fn row(&self, calls: &[StackId], depth: usize, names: &mut Texts) -> RankedFrame {
        let Tables { texts, frames, stacks, .. } = self.tables;
        let mut name = |&call: &StackId| names.intern(&texts[frames[stacks.frame(call)].function]);
        let own = calls.iter().map(|call| self.own[call.index()]).fold(0, i64::saturating_add);
        RankedFrame {
            name: name(&calls[0]),
            cost: FrameCost { own, total: self.total[calls[0].index()] },
            depth,
            chain: calls[1..].iter().map(name).collect(),
            ..RankedFrame::default()
        }
    }
}
