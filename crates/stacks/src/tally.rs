//! Self and total weight by name, with recursion counted once.
//!
//! Rows are visited in tree order, along one path from the root that changes little from row to
//! row. A name earns the weight that passes while it is on that path, however often it is there.
//! So a tally takes time in proportion to the stacks that its rows reach, and not to their depth.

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

impl<'a, F: Fn(StackId) -> TextId> NameTally<'a, F> {
    /// `name_of` gives ids below `names`.
    pub fn new(stacks: &'a Stacks, names: usize, name_of: F) -> Self {
        let subtrees = subtrees(stacks);
        let accounts = vec![Account::default(); names];
        Self {
            stacks,
            name_of,
            subtrees,
            path: Vec::new(),
            accounts,
            touched: Vec::new(),
            passed: 0,
        }
    }

    /// The cost of each name in `rows`. That of no name is the weight that ends in none.
    pub fn of(&mut self, rows: impl Iterator<Item = (StackId, i128)>) -> Vec<(TextId, WideCost)> {
        let mut rows: Vec<_> = rows
            .map(|(stack, weight)| (self.subtrees[stack.index()].start, stack, weight))
            .collect();
        rows.sort_unstable_by_key(|&(position, ..)| position);
        for (position, stack, weight) in rows {
            self.leave_until(position);
            self.enter(stack);
            self.passed += weight;
            let leaf = self.path.last().map_or(TextId::NONE, |&(_, name)| name);
            self.account(leaf).cost.own += weight;
        }
        self.leave_until(u32::MAX);
        let nameless = &mut self.accounts[0].cost;
        nameless.total = nameless.own;
        let close = |name: TextId| (name, std::mem::take(&mut self.accounts[name.index()]).cost);
        self.touched.drain(..).map(close).collect()
    }

    /// Shortens the path to the callers of the stack at `position`.
    fn leave_until(&mut self, position: u32) {
        while let Some((_, name)) =
            self.path.pop_if(|(at, _)| self.subtrees[at.index()].end <= position)
        {
            let account = &mut self.accounts[name.index()];
            account.times_on_path -= 1;
            if account.times_on_path == 0 {
                account.cost.total += self.passed;
            }
        }
    }

    /// Lengthens the path to `stack`.
    fn enter(&mut self, stack: StackId) {
        let depth = self.path.len();
        let passed = self.passed;
        let end = self.path.last().map(|&(end, _)| end);
        for stack in self.stacks.ancestry(stack).take_while(|&stack| Some(stack) != end) {
            let name = (self.name_of)(stack);
            self.path.push((stack, name));
            let account = self.account(name);
            if account.times_on_path == 0 {
                account.cost.total -= passed;
            }
            account.times_on_path += 1;
        }
        self.path[depth..].reverse();
    }

    fn account(&mut self, name: TextId) -> &mut Account {
        let account = &mut self.accounts[name.index()];
        if !account.is_touched {
            account.is_touched = true;
            self.touched.push(name);
        }
        account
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
