//! Groups and folds frames. They are renamed first, and merged or removed only after filtering.

use hashbrown::HashMap;
use stackpipe_model::{FrameId, FrameKind, NameStyle, Profile, Setting, StackId, TextId};

use super::reshape::{function_names, push_merging};
use crate::matching::{matching_frames, warn_unmatched};
use crate::pattern::{GroupRule, Pattern};
use crate::rewrite::{FrameNames, descend, replace_frames, rewrite};

/// The group that each renamed frame is in.
pub(super) type Groups = HashMap<FrameId, TextId>;

#[derive(Clone)]
struct Membership {
    group: String,
    is_entry: bool,
}

pub(super) fn rename(profile: &mut Profile, rules: &[GroupRule], style: NameStyle) -> Groups {
    let mut groups = Groups::new();
    if rules.is_empty() {
        return groups;
    }
    let mut matched = vec![false; rules.len()];
    let names = FrameNames::for_patterns(profile, style);
    let memberships = names.judge(|name| membership(name, rules, &mut matched));
    for (rule, _) in rules.iter().zip(matched).filter(|(_, matched)| !matched) {
        warn_unmatched(&mut profile.ledger, Setting::Group, &rule.pattern, &names);
    }
    let tables = &mut profile.tables;
    let mut rename = |(id, membership): (FrameId, Option<Membership>)| {
        let Some(Membership { group, is_entry }) = membership else { return id };
        let frame = tables.frames[id];
        let entry = is_entry.then(|| format!("{group} <<{}>>", tables.frame_name(&frame, style)));
        let renamed = tables.named_frame(frame.kind, entry.as_ref().unwrap_or(&group));
        groups.insert(renamed, tables.texts.intern(&group));
        renamed
    };
    let renamed: Vec<_> = (0..).map(FrameId).zip(memberships).map(&mut rename).collect();
    replace_frames(profile, |frame| [renamed[frame.index()]]);
    groups
}

fn membership(name: &str, rules: &[GroupRule], matched: &mut [bool]) -> Option<Membership> {
    let mut found: Option<Membership> = None;
    for (rule, matched) in rules.iter().zip(matched) {
        let name = found.as_ref().map_or(name, |found| &found.group);
        let Some(group) = rule.group_of(name) else { continue };
        *matched = true;
        if group.is_empty() {
            return None;
        }
        found = Some(Membership { group, is_entry: rule.is_entry });
        if rule.is_entry {
            break;
        }
    }
    found
}

/// The frames that folding removes.
pub(super) struct Folded {
    /// By frame id; empty if there is no pattern.
    frames: Vec<bool>,
    /// The outermost frame is never removed. Where processes are known, they count as that frame.
    spares_outermost: bool,
}

impl Folded {
    pub fn new(profile: &mut Profile, patterns: &[Pattern], style: NameStyle) -> Self {
        let frames = match patterns {
            [] => Vec::new(),
            _ => matching_frames(profile, Setting::Fold, patterns, style),
        };
        let spares_outermost = profile.rows.samples.iter().any(|sample| sample.process.is_none());
        Self { frames, spares_outermost }
    }

    /// Whether the leaf of `stack` goes.
    pub fn removes(&self, profile: &Profile, stack: StackId) -> bool {
        let stacks = &profile.tables.stacks;
        self.frames.get(stacks.frame(stack).index()) == Some(&true)
            && !(self.spares_outermost && stacks.caller(stack).is_none())
    }
}

/// The frames that go.
pub(super) struct Removal<'a> {
    pub folded: &'a Folded,
    pub managed_only: bool,
}

/// Removes frames and, in the same pass, merges each frame into a caller of its own group. So a
/// group is entered once even if removed frames lay in between:
///
/// ```text
/// main;os!a;helper;os!b      with `os!->OS` grouped and `helper` folded
/// main;OS
/// ```
pub(super) fn merge_and_fold(
    profile: &mut Profile,
    groups: &Groups,
    removal: &Removal,
    merges_recursion: bool,
    style: NameStyle,
) {
    let frames = &profile.tables.frames;
    let is_managed = |frame| matches!(frames[frame].kind, FrameKind::Managed | FrameKind::Marker);
    let removed = descend(profile, |_, stack, frame| {
        removal.folded.removes(profile, stack) || (removal.managed_only && !is_managed(frame))
    });
    let names = merges_recursion.then(|| function_names(profile, style));
    // A stack that loses all its frames shows its outermost, which counts as no caller.
    rewrite(profile, |stacks, (caller, has_frames): (StackId, bool), old, frame| {
        if removed[old.index()] {
            let stack = if caller.is_none() { stacks.push(caller, frame) } else { caller };
            return (stack, has_frames);
        }
        let caller = if has_frames { caller } else { StackId::NONE };
        let group = groups.get(&frame);
        let stack = match &names {
            Some(_) if group.is_some() && group == groups.get(&stacks.frame(caller)) => caller,
            Some(names) => push_merging(stacks, caller, frame, names),
            None => stacks.push(caller, frame),
        };
        (stack, true)
    });
}
