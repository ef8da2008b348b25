//! Where each frame lies. Those too narrow to draw are left out here, where it costs nothing, and
//! the others keep their places.

use stackpipe_model::{CallTree, Profile, StackId};

use crate::WriteOptions;
use crate::output::{self, Path};

/// A frame is drawn if it has at least one part in this many of the width, as in inferno.
const NARROWEST: i128 = 10_000;

/// One rectangle. Lists of them are sorted by start, callers first.
pub(super) struct Span {
    pub(super) stack: StackId,
    pub(super) depth: usize,
    pub(super) start: i64,
    pub(super) end: i64,
}

fn is_visible(width: i64, total: i64) -> bool {
    width > 0 && i128::from(width) * NARROWEST >= total.into()
}

/// A flame graph: each frame's own weight, then its callees by name. `totals` is by stack id.
pub(super) fn by_name(profile: &Profile, totals: &[i64]) -> Vec<Span> {
    let tree = CallTree::new(profile);
    let mut spans = Vec::new();
    let mut unvisited = vec![Span { stack: StackId::NONE, depth: 0, start: 0, end: totals[0] }];
    while let Some(span) = unvisited.pop() {
        let depth = if span.stack.is_none() { 0 } else { span.depth + 1 };
        let mut end = span.end;
        for &stack in tree.callees(span.stack).iter().rev() {
            let start = end - totals[stack.index()];
            if is_visible(end - start, totals[0]) {
                unvisited.push(Span { stack, depth, start, end });
            }
            end = start;
        }
        spans.extend((!span.stack.is_none()).then_some(span));
    }
    spans
}

/// A flame chart: under each root, the samples end to end in order of time.
pub(super) fn by_time(profile: &Profile, options: &WriteOptions, total: i64) -> Vec<Span> {
    let rows = output::groups(profile, options).into_iter().flat_map(|group| group.rows);
    let samples = rows
        .map(|row| row as usize)
        .map(|row| (profile.rows.samples[row].stack, profile.rows.values(row)[options.column]))
        .filter(|&(_, weight)| weight > 0);
    let (mut spans, mut path, mut starts) = (Vec::new(), Path::default(), Vec::new());
    let mut now = 0;
    for (stack, weight) in samples.chain([(StackId::NONE, 0)]) {
        path.move_to(&profile.tables, stack, |stack| {
            if let Some(start) = starts.pop().filter(|start| is_visible(now - start, total)) {
                spans.push(Span { stack, depth: starts.len(), start, end: now });
            }
        });
        starts.resize(path.stacks.len(), now);
        now += weight;
    }
    spans.sort_unstable_by_key(|span| (span.start, span.depth));
    spans
}
