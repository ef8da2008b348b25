//! Rankings by self and total weight: of all frames, of one frame's neighbours, or as a tree.

mod keys;
pub mod report;
mod text;
mod tree;

use std::cmp::Reverse;

use hashbrown::HashMap;
use stackpipe_model::{Error, FrameKind, Profile, Result, Setting, Tables, TextId, Texts};

use crate::matching::required_frames;
use crate::pattern::Pattern;
use crate::present::{Presentation, Root};
use crate::rewrite::{FrameNames, apply_symbols, descend};
pub use crate::tally::FrameCost;
use crate::tally::{NameTally, WideCost};
use crate::transform::by::{By, label_keys};
use keys::RowKeys;
pub use tree::{folded_tree, tree};

/// The row of a function's own weight, among those of its callees.
const OWN: &str = "[self]";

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
    /// The keys of a row, if it has several. The profile has been transformed with them as columns.
    pub keys: Vec<By>,
    /// Leave out the rows that have no self weight of any kind.
    pub needs_self_weight: bool,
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
    /// That of each column.
    pub weights: Vec<i64>,
    /// The heaviest rows, by absolute weight.
    pub rows: Vec<RankedFrame>,
    /// How many more rows there are.
    pub left_out: usize,
}

/// One line of a ranking.
#[derive(Clone, Debug, Default)]
pub struct RankedFrame {
    /// Its name in [`Ranking::names`].
    pub name: TextId,
    /// Its weights.
    pub cost: FrameCost,
    /// In a tree, the number of its callers.
    pub depth: usize,
    /// The value of each key, if there are several.
    pub keys: Vec<TextId>,
    /// Its self weight in each column; none in a tree.
    pub weights: Vec<i64>,
    /// The longest sample of its self weight, if the profile's grain kept that.
    pub longest: i64,
    /// In a folded tree, the chain of only callees that follows it. `cost.own` is that of them all.
    pub chain: Vec<TextId>,
}

/// Those of a view's `keys` that tell the samples of `profile` apart. If it has none of the labels
/// among them, as a stream of an earlier release may not, its leaves say the same.
pub fn keys_with_values(keys: &[&str], profile: &Profile) -> Vec<By> {
    let labels = label_keys(profile);
    let is_label = |key: &By| matches!(key.root(), Some(Root::Label(_)));
    let has_values = |key: &By| match key {
        By::Site => has_code(profile),
        By::Origin(Root::Label(key)) => labels.contains(key.as_str()),
        By::Origin(root) => {
            profile.rows.samples.iter().any(|sample| root.name(&profile.tables, sample).is_some())
        }
        _ => true,
    };
    let wanted: Vec<By> = keys.iter().flat_map(|key| key.parse()).collect();
    let found: Vec<By> = wanted.iter().filter(|key| has_values(key)).cloned().collect();
    if found.is_empty() || (wanted.iter().any(is_label) && !found.iter().any(is_label)) {
        return vec![By::Function];
    }
    found
}

fn has_code(profile: &Profile) -> bool {
    let frames = &profile.tables.frames;
    profile.used_frames().into_iter().any(|frame| frames[frame].kind != FrameKind::Marker)
}

/// Ranks the frames of `profile`, which is not yet presented, in each of its time slices.
pub fn rank(profile: &mut Profile, how: &Presentation, query: &RankingOptions) -> Result<Ranking> {
    apply_symbols(profile, how.no_inlines);
    let mut names = FrameNames::shown(profile, how.style);
    let row_names = row_names(profile, how, &query.focus, &mut names)?;
    let keys = RowKeys::new(&query.keys, profile, &mut names, how.style)?;
    let mut names = names.texts;
    let no_stack = names.intern(Tables::NO_STACK);
    let own = names.intern(OWN);
    let samples = &profile.rows.samples;
    let mut tally =
        NameTally::new(&profile.tables.stacks, names.count(), |stack| row_names[stack.index()]);

    let mut order: Vec<_> = (0..samples.len()).collect();
    order.sort_by_key(|&row| (samples[row].time, keys.group(row)));
    let mut slices = Vec::new();
    for slice in order.chunk_by(|&a, &b| samples[a].time == samples[b].time) {
        let mut found = Vec::new();
        for rows in slice.chunk_by(|&a, &b| keys.group(a) == keys.group(b)) {
            let mut leaves = HashMap::<_, Sums>::new();
            for &row in rows {
                leaves.entry(row_names[samples[row].stack.index()]).or_default().add(profile, row);
            }
            let weight = |row| profile.rows.values(row)[query.column].into();
            for (name, cost) in tally.of(rows.iter().map(|&row| (samples[row].stack, weight(row))))
            {
                let sums = leaves.remove(&name).unwrap_or_default();
                let (name, cost) = match &query.focus {
                    Focus::All if name.is_none() => (no_stack, cost),
                    Focus::Callees(_) if name == own => (own, WideCost { total: cost.own, ..cost }),
                    _ => (name, cost),
                };
                let cost = cost.narrow()?;
                if name.is_none() || (cost == FrameCost::default() && sums.is_zero()) {
                    continue;
                }
                let values = keys.values(keys.group(rows[0]), name);
                found.push(RankedFrame {
                    name: keys.joined_name(&values, &mut names).unwrap_or(name),
                    cost,
                    keys: values,
                    weights: sums.narrow()?,
                    longest: sums.longest,
                    ..RankedFrame::default()
                });
            }
        }
        let mut sums = Sums::default();
        for &row in slice {
            sums.add(profile, row);
        }
        let weights = sums.narrow()?;
        let left_out = keep_heaviest(&mut found, &names, query);
        for row in &mut found {
            row.weights.resize(weights.len(), 0);
        }
        let start = samples[slice[0]].time;
        let total = weights[query.column];
        slices.push(RankedSlice { start, total, weights, rows: found, left_out });
    }
    Ok(Ranking { names, total: profile.rows.total(query.column)?, slices })
}

/// For each stack, by id, the name of the row that its leaf counts for, if any.
fn row_names(
    profile: &mut Profile,
    how: &Presentation,
    focus: &Focus,
    names: &mut FrameNames,
) -> Result<Vec<TextId>> {
    let in_focus = match focus {
        Focus::All => Vec::new(),
        Focus::Callers(patterns) => {
            required_frames(profile, Setting::Callers, patterns, how.style)?
        }
        Focus::Callees(patterns) => {
            required_frames(profile, Setting::Callees, patterns, how.style)?
        }
    };
    let no_caller = names.texts.intern("[no caller]");
    let own = names.texts.intern(OWN);
    let stacks = &profile.tables.stacks;
    let name = |stack| names.id(stacks.frame(stack));
    let is_focus = |stack| in_focus[stacks.frame(stack).index()];
    // Calls from one frame in focus to another are inside the focus, and get no row.
    Ok(descend(profile, |of_caller, stack, _| {
        let caller = stacks.caller(stack);
        match focus {
            Focus::All => name(stack),
            Focus::Callers(_) if !is_focus(stack) => TextId::NONE,
            Focus::Callers(_) if caller.is_none() => no_caller,
            Focus::Callers(_) if is_focus(caller) => of_caller,
            Focus::Callers(_) => name(caller),
            Focus::Callees(_) if is_focus(stack) => own,
            Focus::Callees(_) if is_focus(caller) => name(stack),
            Focus::Callees(_) => TextId::NONE,
        }
    }))
}

/// All weights of some samples, and the longest of them.
#[derive(Default)]
struct Sums {
    weights: Vec<i128>,
    longest: i64,
}

impl Sums {
    fn add(&mut self, profile: &Profile, row: usize) {
        let values = profile.rows.values(row);
        self.weights.resize(values.len(), 0);
        for (sum, &value) in self.weights.iter_mut().zip(values) {
            *sum += i128::from(value);
        }
        self.longest = self.longest.max(profile.rows.samples[row].duration);
    }

    fn is_zero(&self) -> bool {
        self.weights.iter().all(|&weight| weight == 0)
    }

    fn narrow(&self) -> Result<Vec<i64>> {
        self.weights.iter().map(|&sum| i64::try_from(sum).map_err(|_| Error::Overflow)).collect()
    }
}

/// Sorts `rows`, keeps those that `query` asks for, and gives the number of the others.
fn keep_heaviest(rows: &mut Vec<RankedFrame>, names: &Texts, query: &RankingOptions) -> usize {
    let count = rows.len();
    if query.needs_self_weight {
        rows.retain(|row| row.weights.iter().any(|&weight| weight != 0));
    }
    let weight = |row: &RankedFrame| {
        let own = row.cost.own.unsigned_abs();
        let total = row.cost.total.unsigned_abs();
        Reverse(if query.by_total { (total, own) } else { (own, total) })
    };
    rows.sort_unstable_by(|a, b| {
        let name = |&name: &TextId| &names[name];
        let by_name = || name(&a.name).cmp(name(&b.name));
        let by_keys = || a.keys.iter().map(name).cmp(b.keys.iter().map(name));
        weight(a).cmp(&weight(b)).then_with(by_name).then_with(by_keys)
    });
    rows.truncate(query.limit.unwrap_or(usize::MAX));
    rows.shrink_to_fit();
    count - rows.len()
}
