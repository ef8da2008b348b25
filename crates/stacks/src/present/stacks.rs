//! Builds the presented tree of stacks on all cores: each shard of the rows gets a tree of its
//! own, and those are grafted together.

use rayon::prelude::*;
use stackpipe_data::map_in_order;
use stackpipe_model::{Profile, Result, StackId, StackMemo, Stacks};

use super::frames::ShownFrames;

/// The rows of one shard. Each visits the callers that it shares with others anew.
const SHARD_ROWS: usize = 16_384;
/// The rows whose stacks are fetched from memory together.
const FETCHED_ROWS: usize = 32;

/// The fields are in the order in which they sort. Under one root, a stack is mapped only once,
/// and stacks with near ids share the most callers.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct RootedRow {
    root: StackId,
    stack: StackId,
    row: u32,
}

/// The presented stack of each row of `profile`, below its stack in `roots`. Both are of `into`.
pub(super) fn show_stacks(
    profile: &Profile,
    shown: &ShownFrames,
    roots: Vec<StackId>,
    into: &mut Stacks,
) -> Result<Vec<StackId>> {
    let samples = (0..).zip(&profile.rows.samples).zip(&roots);
    let mut rows: Vec<_> = samples
        .map(|((row, sample), &root)| RootedRow { root, stack: sample.stack, row })
        .collect();
    rows.par_sort_unstable();
    let from = &profile.tables.stacks;
    let root_stacks = into.clone();
    let show_shard = |memo: &mut StackMemo<StackId>, rows: &[RootedRow]| {
        let mut stacks = Stacks::default();
        let mut root_frames = Vec::new();
        let mut shown_rows = Vec::with_capacity(rows.len());
        for rows in rows.chunk_by(|a, b| a.root == b.root) {
            root_stacks.root_first(rows[0].root, &mut root_frames);
            memo.restart(stacks.extend(StackId::NONE, root_frames.iter().copied()));
            for rows in rows.chunks(FETCHED_ROWS) {
                fetch(from, rows);
                for row in rows {
                    let step = |caller, frame| shown.push(&mut stacks, caller, frame);
                    shown_rows.push((row.row, memo.get(from, row.stack, step)));
                }
            }
        }
        (stacks, shown_rows)
    };
    let mut presented = roots;
    map_in_order(rows.chunks(SHARD_ROWS).collect(), show_shard, |(stacks, rows)| {
        let grafted = into.graft(&stacks);
        for (row, stack) in rows {
            presented[row as usize] = grafted[stack.index()];
        }
        Result::Ok(())
    })?;
    Ok(presented)
}

/// A view's leaf lies far from the stack that it was put on, so that is fetched too.
fn fetch(stacks: &Stacks, rows: &[RootedRow]) {
    for row in rows {
        stacks.fetch(row.stack);
    }
    for row in rows {
        stacks.fetch(stacks.caller(row.stack));
    }
}
