//! Self and total weight by name, with recursion counted once.
//!
//! Rows are visited in tree order, along one path from the root that changes little from row to
//! row. A name earns the weight that passes while it is on that path, however often it is there.
//! So a tally takes time in proportion to the stacks that its rows reach, and not to their depth.

use rayon::prelude::*;
use stackpipe_model::{Error, Profile, Result, StackId, Stacks, TextId};

/// The cost of one name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FrameCost {
    /// The weight of the stacks that end in it.
    pub own: i64,
    /// The weight of the stacks that hold it.
    pub total: i64,
}

/// A [`FrameCost`] that cannot have overflowed.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct WideCost {
    pub own: i128,
    pub total: i128,
}

impl WideCost {
    pub fn narrow(self) -> Result<FrameCost> {
        let narrow = |weight| i64::try_from(weight).map_err(|_| Error::Overflow);
        Ok(FrameCost { own: narrow(self.own)?, total: narrow(self.total)? })
    }
}

/// Tallies sets of rows over one tree of stacks.
pub(crate) struct NameTally<'a, F> {
    stacks: &'a Stacks,
    /// The name that a stack's leaf counts for, if any.
    name_of: F,
    /// By stack id.
    subtrees: Vec<Subtree>,
    names: usize,
    /// For the next set of rows. There can be as many sets as rows, so it is made only once.
    walk: TreeWalk,
}

/// The rows of a set that are worth another core.
const PART_ROWS: usize = 32_768;

/// A row, and the position of its stack in a walk of the tree.
struct PlacedRow {
    position: u32,
    stack: StackId,
    weight: i128,
}

/// The state of a walk along some rows.
#[derive(Default)]
struct TreeWalk {
    path: Vec<(StackId, TextId)>,
    accounts: Vec<Account>,
    touched: Vec<TextId>,
    passed: i128,
}

/// Where a stack and its callees lie in a walk of the tree.
#[derive(Clone, Copy)]
struct Subtree {
    /// The position of the stack.
    start: u32,
    /// The position after its last callee.
    end: u32,
}

/// The subtree of each stack, by id.
fn subtrees(stacks: &Stacks) -> Vec<Subtree> {
    let mut sizes = vec![1; stacks.count()];
    for stack in stacks.ids().rev() {
        sizes[stacks.caller(stack).index()] += sizes[stack.index()];
    }
    // A subtree starts with its root alone, and grows by each callee that is placed in it.
    let mut subtrees = vec![Subtree { start: 0, end: 1 }; stacks.count()];
    for stack in stacks.ids() {
        let caller = &mut subtrees[stacks.caller(stack).index()];
        let start = caller.end;
        caller.end += sizes[stack.index()];
        subtrees[stack.index()] = Subtree { start, end: start + 1 };
    }
    subtrees
}

#[derive(Clone, Copy, Default)]
struct Account {
    cost: WideCost,
    times_on_path: u32,
    is_touched: bool,
}

impl<'a, F: Fn(StackId) -> TextId + Sync> NameTally<'a, F> {
    /// `name_of` gives ids below `names`.
    pub fn new(stacks: &'a Stacks, names: usize, name_of: F) -> Self {
        Self { stacks, name_of, subtrees: subtrees(stacks), names, walk: TreeWalk::default() }
    }

    /// The cost of each name in `rows`. That of no name is the weight that ends in none.
    pub fn of(&mut self, rows: impl Iterator<Item = (StackId, i128)>) -> Vec<(TextId, WideCost)> {
        let place = |(stack, weight): (StackId, _)| PlacedRow {
            position: self.subtrees[stack.index()].start,
            stack,
            weight,
        };
        let mut rows: Vec<_> = rows.map(place).collect();
        rows.par_sort_unstable_by_key(|row| row.position);
        let mut walk = std::mem::take(&mut self.walk);
        walk.accounts.resize(self.names, Account::default());
        // Each part needs an account for every name.
        let part_rows =
            rows.len().div_ceil(rayon::current_num_threads()).max(PART_ROWS).max(self.names);
        if rows.len() <= part_rows {
            self.walk_along(&rows, &mut walk);
        } else {
            let of_part = |rows| {
                let accounts = vec![Account::default(); self.names];
                let mut walk = TreeWalk { accounts, ..TreeWalk::default() };
                self.walk_along(rows, &mut walk);
                walk.take_costs()
            };
            for (name, cost) in
                Vec::from_par_iter(rows.par_chunks(part_rows).flat_map_iter(of_part))
            {
                let sum = &mut walk.account(name).cost;
                sum.own += cost.own;
                sum.total += cost.total;
            }
        }
        let costs = walk.take_costs();
        self.walk = walk;
        costs
    }

    fn walk_along(&self, rows: &[PlacedRow], walk: &mut TreeWalk) {
        for row in rows {
            self.leave_until(row.position, walk);
            self.enter(row.stack, walk);
            walk.passed += row.weight;
            let leaf = walk.path.last().map_or(TextId::NONE, |&(_, name)| name);
            walk.account(leaf).cost.own += row.weight;
        }
        self.leave_until(u32::MAX, walk);
    }

    /// Shortens the path to the callers of the stack at `position`.
    fn leave_until(&self, position: u32, walk: &mut TreeWalk) {
        while let Some((_, name)) =
            walk.path.pop_if(|(at, _)| self.subtrees[at.index()].end <= position)
        {
            let account = &mut walk.accounts[name.index()];
            account.times_on_path -= 1;
            if account.times_on_path == 0 {
                account.cost.total += walk.passed;
            }
        }
    }

    /// Lengthens the path to `stack`.
    fn enter(&self, stack: StackId, walk: &mut TreeWalk) {
        let depth = walk.path.len();
        let passed = walk.passed;
        let end = walk.path.last().map(|&(end, _)| end);
        for stack in self.stacks.ancestry(stack).take_while(|&stack| Some(stack) != end) {
            let name = (self.name_of)(stack);
            walk.path.push((stack, name));
            let account = walk.account(name);
            if account.times_on_path == 0 {
                account.cost.total -= passed;
            }
            account.times_on_path += 1;
        }
        walk.path[depth..].reverse();
    }
}

impl TreeWalk {
    #[inline]
    fn account(&mut self, name: TextId) -> &mut Account {
        let account = &mut self.accounts[name.index()];
        if !account.is_touched {
            account.is_touched = true;
            self.touched.push(name);
        }
        account
    }

    /// The costs so far. The accounts are empty afterwards.
    fn take_costs(&mut self) -> Vec<(TextId, WideCost)> {
        let nameless = &mut self.accounts[0].cost;
        nameless.total = nameless.own;
        let close = |name: TextId| (name, std::mem::take(&mut self.accounts[name.index()]).cost);
        self.touched.drain(..).map(close).collect()
    }
}

/// Calls `visit` with the start and the rows of each time slice, in order.
pub(crate) fn for_each_slice(
    profile: &Profile,
    mut visit: impl FnMut(i64, &[(StackId, &[i64])]) -> Result<()>,
) -> Result<()> {
    let mut rows: Vec<_> = profile.rows.iter().collect();
    rows.sort_by_key(|(sample, _)| sample.time);
    rows.chunk_by(|a, b| a.0.time == b.0.time).try_for_each(|slice| {
        let stacks: Vec<_> = slice.iter().map(|(sample, values)| (sample.stack, *values)).collect();
        visit(slice[0].0.time, &stacks)
    })
}
