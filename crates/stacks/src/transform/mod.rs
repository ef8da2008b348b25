//! Filters, groups and folds the stacks of a profile, after naming and before presenting.
//!
//! Only filters change the total, and they book what they drop. A frame that is not regrouped keeps
//! its module and address. [`Transforms::apply`] gives the order of the steps.

pub(crate) mod by;
mod filter;
mod group;
mod reshape;
mod site;

use stackpipe_model::{Grain, Profile, Result};

use crate::pattern::{GroupRule, Pattern};
use crate::present::Presentation;
use crate::rewrite::{FrameNames, apply_symbols};

pub use crate::percent::Percent;
pub use by::By;
pub use filter::LabelFilter;

/// The transforms of one run. The default changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Transforms {
    /// A sample must have one of the values given for each key.
    pub labels: Vec<LabelFilter>,
    /// Rules that rename frames; the later steps see the new names.
    pub group: Vec<GroupRule>,
    /// A sample is dropped if any of these matches a frame, its process or its thread.
    pub exclude: Vec<Pattern>,
    /// A sample is dropped unless each of these matches a frame, its process or its thread.
    pub include: Vec<Pattern>,
    /// Frames that are removed, so that their own weight goes to their callers.
    pub fold: Vec<Pattern>,
    /// Native and kernel frames are removed, and samples without a managed frame dropped.
    pub managed_only: bool,
    /// A stack starts at its outermost matching frame, and is dropped if it has none.
    pub root_at: Vec<Pattern>,
    /// A stack ends at its outermost matching frame.
    pub prune_at: Vec<Pattern>,
    /// What a frame stands for; none for a function. Of several keys, each is a level of the stack.
    pub by: Vec<By>,
    /// The keys that are no part of a frame add no level, since a ranking makes columns of them.
    pub keys_are_columns: bool,
    /// A function that calls itself is one frame.
    pub merge_recursion: bool,
    /// Calls lighter than this share of the total go to their callers.
    pub fold_below: Option<Percent>,
    /// Leaves become roots.
    pub invert: bool,
}

impl Transforms {
    /// `grain`, refined so that it keeps what the transforms look at.
    pub fn refine(&self, grain: Grain) -> Grain {
        let threads = grain.threads || self.filters_by_name();
        let grain = self.by.iter().fold(Grain { threads, ..grain }, |grain, key| key.refine(grain));
        self.labels.iter().fold(grain, |grain, label| label.refine(grain))
    }

    /// Transforms `profile`, which was added up at [`Self::refine`] of `grain`, and adds it up at
    /// `grain`. `how` says how frames will be named, and `column` which weight is being looked at.
    pub fn apply(
        &self,
        profile: &mut Profile,
        how: &Presentation,
        column: usize,
        grain: Grain,
    ) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        let style = how.style;
        filter::by_labels(profile, &self.labels)?;
        apply_symbols(profile, how.no_inlines);
        let groups = group::rename(profile, &self.group, style);
        let folded = group::Folded::new(profile, &self.fold, style);
        if self.filters_by_name() {
            let names = FrameNames::for_patterns(profile, style);
            let is_folded = |profile: &Profile, stack| folded.removes(profile, stack);
            filter::exclude(profile, &self.exclude, &names);
            filter::include(profile, &self.include, is_folded, &names, style)?;
        }
        if self.managed_only {
            filter::managed(profile);
        }
        if !self.group.is_empty() || !self.fold.is_empty() || self.managed_only {
            let merges_recursion = !self.group.is_empty();
            let removal = group::Removal { folded: &folded, managed_only: self.managed_only };
            group::merge_and_fold(profile, &groups, &removal, merges_recursion, style);
        }
        reshape::root_at(profile, &self.root_at, style)?;
        reshape::prune_at(profile, &self.prune_at, style);
        if !self.by.is_empty() {
            by::reshape_frames(profile, &self.by, &groups, style);
        }
        if !self.keys_are_columns {
            by::add_origins(profile, &self.by)?;
        }
        if self.merge_recursion {
            reshape::merge_recursion(profile, style);
        }
        if let Some(share) = self.fold_below {
            reshape::fold_below(profile, share, column, style)?;
        }
        if self.invert {
            reshape::invert(profile);
        }
        if self.changes_stacks() {
            reshape::detach_inlined(profile);
        }
        profile.rows.add_up(grain)
    }

    /// Whether they leave every profile as it is.
    pub fn is_empty(&self) -> bool {
        !self.filters_by_name() && self.labels.is_empty() && !self.changes_stacks()
    }

    fn filters_by_name(&self) -> bool {
        !self.include.is_empty() || !self.exclude.is_empty()
    }

    /// Whether they do more than drop samples.
    pub fn changes_stacks(&self) -> bool {
        let has_patterns =
            [&self.fold, &self.root_at, &self.prune_at].iter().any(|p| !p.is_empty());
        has_patterns
            || !self.group.is_empty()
            || self.by.iter().any(|key| !matches!(key, By::Function | By::Line))
            || self.managed_only
            || self.merge_recursion
            || self.fold_below.is_some()
            || self.invert
    }
}
