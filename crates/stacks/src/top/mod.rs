//! Rankings by self and total weight: of all frames, of one frame's neighbours, or as a tree.

pub mod report;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use stackpipe_model::{CallTree, Error, Profile, Result, Setting, StackId, Tables, TextId, Texts};

use crate::matching::required_frames;
use crate::pattern::Pattern;
use crate::present::Presentation;
use crate::rewrite::{FrameNames, apply_symbols, descend};
pub use crate::tally::FrameCost;
use crate::tally::{NameTally, WideCost, for_each_slice};

/// Which frames are ranked.
#[derive(Clone, Debug, Default)]
pub enum Focus {
    /// All.
    #[default]
    All,
    /// The direct callers of the matching frames, each with the cost of the calls that it makes.
    Callers(Vec<Pattern>),
    /// The direct callees of the matching frames, each with the cost of those calls.
    Callees(Vec<Pattern>),
}

/// What to rank, and how.
#[derive(Clone, Debug, Default)]
pub struct RankingOptions {
    /// The index of the weight.
    pub column: usize,
    /// Which frames.
    pub focus: Focus,
    /// Order by total weight, and not by self weight.
    pub by_total: bool,
    /// The most rows in a slice.
    pub limit: Option<usize>,
}

/// The answer to a [`RankingOptions`].
#[derive(Clone, Debug, Default)]
pub struct Ranking {
    /// The names of the rows.
    pub names: Texts,
    /// The weight of all samples.
    pub total: i64,
    /// The time slices that have samples, in order; only one if time was merged away.
    pub slices: Vec<RankedSlice>,
}

/// The ranking within one slice of time.
#[derive(Clone, Debug, Default)]
pub struct RankedSlice {
    /// When it starts.
    pub start: i64,
    /// The weight of all its samples.
    pub total: i64,
    /// The heaviest rows, by absolute weight.
    pub rows: Vec<RankedFrame>,
    /// How many more rows there are.
    pub left_out: usize,
}

/// One line of a ranking.
#[derive(Clone, Copy, Debug)]
pub struct RankedFrame {
    /// Its name in [`Ranking::names`].
    pub name: TextId,
    /// Its weights.
    pub cost: FrameCost,
    /// In a tree, the number of its callers.
    pub depth: usize,
}

/// Ranks the frames of `profile`, which is not yet presented, in each of its time slices.
pub fn rank(profile: &mut Profile, how: &Presentation, query: &RankingOptions) -> Result<Ranking> {
    apply_symbols(profile, how.no_inlines);
    let in_focus = match &query.focus {
        Focus::All => Vec::new(),
        Focus::Callers(patterns) => {
            required_frames(profile, Setting::Callers, patterns, how.style)?
        }
        Focus::Callees(patterns) => {
            required_frames(profile, Setting::Callees, patterns, how.style)?
        }
    };
    let mut names = FrameNames::shown(profile, how.style);
    let [no_stack, no_caller, own] =
        [Tables::NO_STACK, "[no caller]", "[self]"].map(|n| names.texts.intern(n));
    let stacks = &profile.tables.stacks;
    let name = |stack| names.id(stacks.frame(stack));
    let is_focus = |stack| in_focus[stacks.frame(stack).index()];
    // Calls from one frame in focus to another are inside the focus, and get no row.
    let row_names = descend(profile, |of_caller, stack, _| {
        let caller = stacks.caller(stack);
        match &query.focus {
            Focus::All => name(stack),
            Focus::Callers(_) if !is_focus(stack) => TextId::NONE,
            Focus::Callers(_) if caller.is_none() => no_caller,
            Focus::Callers(_) if is_focus(caller) => of_caller,
            Focus::Callers(_) => name(caller),
            Focus::Callees(_) if is_focus(stack) => own,
            Focus::Callees(_) if is_focus(caller) => name(stack),
            Focus::Callees(_) => TextId::NONE,
        }
    });
    let mut tally = NameTally::new(stacks, names.texts.count(), |stack| row_names[stack.index()]);

    let mut slices = Vec::new();
    for_each_slice(profile, |start, rows| {
        let weights = || rows.iter().map(|(stack, values)| (*stack, values[query.column].into()));
        let mut found = Vec::new();
        for (name, cost) in tally.of(weights()) {
            let (name, cost) = match &query.focus {
                Focus::All if name.is_none() => (no_stack, cost),
                Focus::Callees(_) if name == own => (own, WideCost { total: cost.own, ..cost }),
                _ => (name, cost),
            };
            found.push(RankedFrame { name, cost: cost.narrow()?, depth: 0 });
        }
        found.retain(|row| !row.name.is_none() && row.cost != FrameCost::default());
        let total: i128 = weights().map(|(_, weight): (_, i128)| weight).sum();
        let total = i64::try_from(total).map_err(|_| Error::Overflow)?;
        slices.push(heaviest(found, &names.texts, query, start, total));
        Ok(())
    })?;
    Ok(Ranking { names: names.texts, total: profile.rows.total(query.column)?, slices })
}

fn heaviest(
    mut rows: Vec<RankedFrame>,
    names: &Texts,
    query: &RankingOptions,
    start: i64,
    total: i64,
) -> RankedSlice {
    rows.sort_unstable_by_key(|row| {
        let own = row.cost.own.unsigned_abs();
        let total = row.cost.total.unsigned_abs();
        (Reverse(if query.by_total { (total, own) } else { (own, total) }), &names[row.name])
    });
    let left_out = rows.len().saturating_sub(query.limit.unwrap_or(usize::MAX));
    rows.truncate(rows.len() - left_out);
    rows.shrink_to_fit();
    RankedSlice { start, total, rows, left_out }
}

/// The call tree of a presented `profile`: each call before its callees, the heaviest of those
/// first. With a `limit`, the heaviest calls that hang together are kept.
pub fn tree(profile: &Profile, column: usize, limit: Option<usize>) -> Result<Ranking> {
    let own = profile.self_weights(column)?;
    let total = profile.total_weights(column)?;
    let tables = &profile.tables;
    let calls = CallTree::new(profile);
    let weight = |stack: StackId| total[stack.index()].unsigned_abs();

    // Ties go to the call that comes first by name, so the choice depends on content alone.
    let mut position = vec![0; tables.stacks.count()];
    let mut count = 0;
    for (stack, _) in calls.walk() {
        count += 1;
        position[stack.index()] = count;
    }
    let candidates = |caller| {
        let callees = calls.callees(caller).iter();
        callees.map(|&stack| (weight(stack), Reverse(position[stack.index()]), stack))
    };
    let mut frontier: BinaryHeap<_> = candidates(StackId::NONE).collect();
    let mut is_kept = vec![false; tables.stacks.count()];
    for _ in 0..limit.unwrap_or(count) {
        let Some((_, _, stack)) = frontier.pop() else { break };
        is_kept[stack.index()] = true;
        frontier.extend(candidates(stack));
    }

    let mut names = Texts::default();
    let mut rows = Vec::new();
    let mut pending = vec![(StackId::NONE, 0)];
    while let Some((stack, depth)) = pending.pop() {
        if !stack.is_none() {
            let name =
                names.intern(&tables.texts[tables.frames[tables.stacks.frame(stack)].function]);
            let cost = FrameCost { own: own[stack.index()], total: total[stack.index()] };
            rows.push(RankedFrame { name, cost, depth: depth - 1 });
        }
        let mut callees: Vec<_> =
            candidates(stack).filter(|(_, _, callee)| is_kept[callee.index()]).collect();
        callees.sort_unstable();
        pending.extend(callees.into_iter().map(|(_, _, callee)| (callee, depth + 1)));
    }
    let left_out = count - rows.len();
    if own[0] != 0 {
        rows.push(RankedFrame {
            name: names.intern(Tables::NO_STACK),
            cost: FrameCost { own: own[0], total: own[0] },
            depth: 0,
        });
    }
    Ok(Ranking {
        names,
        total: total[0],
        slices: vec![RankedSlice { start: 0, total: total[0], rows, left_out }],
    })
}
