//! Where each frame lies. Those that are not drawn are left out here, where it costs nothing, and
//! the others keep their places.

use std::cmp::Reverse;

use rayon::prelude::*;
use stackpipe_model::{CallTree, Profile, StackId, Tables};

use super::leaf_name;
use crate::path::StackPath;

/// A frame is drawn if it has at least one part in this many of the width.
const NARROWEST: i128 = 10_000;
/// With these three limits, a browser opens any picture.
const MOST_LEVELS: usize = 10_000;
const MOST_BARS: usize = 100_000;
const MOST_NAME_BYTES: usize = 32 << 20;

/// The rectangle of one frame. Its edges are weights.
pub(super) struct Bar {
    pub(super) stack: StackId,
    /// 0 for a root.
    pub(super) depth: usize,
    pub(super) start: i64,
    pub(super) end: i64,
}

impl Bar {
    pub(super) fn weight(&self) -> i64 {
        self.end - self.start
    }

    fn is_visible(&self, total: i64) -> bool {
        is_visible(self.weight(), total)
    }
}

#[inline]
fn is_visible(weight: i64, total: i64) -> bool {
    weight > 0 && i128::from(weight) * NARROWEST >= total.into()
}

/// The bars of one picture.
#[derive(Default)]
pub(super) struct Bars {
    /// Sorted by start, callers first.
    pub(super) list: Vec<Bar>,
    /// How many more are wide enough to draw, but past a limit.
    pub(super) omitted: u64,
}

impl Bars {
    /// A flame graph: each frame's own weight, then its callees by name. `totals` is by stack id.
    pub(super) fn by_name(profile: &Profile, totals: &[i64]) -> Self {
        // Only the callees of a frame that is drawn need their places.
        let stacks = &profile.tables.stacks;
        let has_place = |id| is_visible(totals[stacks.caller(StackId(id)).index()], totals[0]);
        let has_places: Vec<_> =
            (0..stacks.count() as u32).into_par_iter().map(has_place).collect();
        let tree = CallTree::of_members(&profile.tables, &has_places);
        let mut bars = Self::default();
        let mut unvisited = vec![Bar { stack: StackId::NONE, depth: 0, start: 0, end: totals[0] }];
        while let Some(caller) = unvisited.pop() {
            let depth = if caller.stack.is_none() { 0 } else { caller.depth + 1 };
            let mut end = caller.end;
            for &stack in tree.callees(caller.stack).iter().rev() {
                let callee = Bar { stack, depth, start: end - totals[stack.index()], end };
                end = callee.start;
                if callee.is_visible(totals[0]) {
                    unvisited.push(callee);
                }
            }
            if !caller.stack.is_none() {
                bars.push(caller);
            }
        }
        bars.finish(&profile.tables)
    }

    /// A flame chart: `rows` end to end, each as wide as its weight in `column`.
    pub(super) fn by_time(profile: &Profile, column: usize, rows: &[u32], total: i64) -> Self {
        let mut bars = Self::default();
        let mut path = StackPath::default();
        // Where each frame of `path` began.
        let mut starts = Vec::new();
        let mut move_to = |stack, position| {
            path.move_to(&profile.tables, stack, |left| {
                let start = starts.pop().unwrap_or(position);
                let bar = Bar { stack: left, depth: starts.len(), start, end: position };
                if bar.is_visible(total) {
                    bars.push(bar);
                }
            });
            starts.resize(path.stacks.len(), position);
        };
        let mut position = 0;
        for &row in rows {
            let weight = profile.rows.values(row as usize)[column];
            if weight > 0 {
                move_to(profile.rows.samples[row as usize].stack, position);
                position += weight;
            }
        }
        move_to(StackId::NONE, position);
        bars.finish(&profile.tables)
    }

    fn push(&mut self, bar: Bar) {
        if bar.depth < MOST_LEVELS {
            self.list.push(bar);
        } else {
            self.omitted += 1;
        }
    }

    /// Keeps the widest bars that fit the limits. A caller is never narrower than its callee, so no
    /// bar loses its caller.
    fn finish(mut self, tables: &Tables) -> Self {
        let fitting = |bars: &[Bar]| {
            let mut name_bytes = 0;
            let fits = |bar: &&Bar| {
                name_bytes += leaf_name(tables, bar.stack).len();
                name_bytes <= MOST_NAME_BYTES
            };
            bars.iter().take(MOST_BARS).take_while(fits).count()
        };
        if fitting(&self.list) < self.list.len() {
            self.list.sort_unstable_by_key(|bar| (Reverse(bar.weight()), bar.depth, bar.start));
            let kept = fitting(&self.list);
            self.omitted += (self.list.len() - kept) as u64;
            self.list.truncate(kept);
        }
        self.list.sort_unstable_by_key(|bar| (bar.start, bar.depth));
        self
    }
}
