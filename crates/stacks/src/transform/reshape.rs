//! The transforms that cut, shorten or turn stacks.

use stackpipe_model::{
    Frame, FrameId, NameStyle, Profile, Result, Setting, StackId, Stacks, Tables, TextId,
};

use super::filter::retain;
use crate::matching::{matching_frames, required_frames};
use crate::pattern::Pattern;
use crate::percent::Percent;
use crate::rewrite::{FrameNames, descend, rewrite};
use crate::tally::NameTally;

pub(super) fn root_at(profile: &mut Profile, patterns: &[Pattern], style: NameStyle) -> Result<()> {
    if patterns.is_empty() {
        return Ok(());
    }
    let is_root = required_frames(profile, Setting::RootAt, patterns, style)?;
    rewrite(profile, |stacks, (caller, ()), _, frame| {
        let is_kept = !caller.is_none() || is_root[frame.index()];
        (if is_kept { stacks.push(caller, frame) } else { caller }, ())
    });
    retain(profile, Setting::RootAt, |_, sample| !sample.stack.is_none());
    Ok(())
}

pub(super) fn prune_at(profile: &mut Profile, patterns: &[Pattern], style: NameStyle) {
    if patterns.is_empty() {
        return;
    }
    let is_leaf = matching_frames(profile, Setting::PruneAt, patterns, style);
    rewrite(profile, |stacks, (caller, is_pruned), _, frame| {
        if is_pruned {
            return (caller, true);
        }
        (stacks.push(caller, frame), is_leaf[frame.index()])
    });
}

/// An id of the name of each frame, by id. Unnamed frames have none: two of them may well be two
/// functions, and their addresses are needed to name them later.
pub(super) fn function_names(profile: &Profile, style: NameStyle) -> Vec<TextId> {
    let names = FrameNames::shown(profile, NameStyle { lines: false, ..style });
    let frames = (0..).map(FrameId).zip(profile.tables.frames.values());
    frames.map(|(id, frame)| if frame.is_unnamed() { TextId::NONE } else { names.id(id) }).collect()
}

/// Like [`Stacks::push`], but `frame` replaces a caller of the same name. The inner frame is the
/// one to keep, since its address and line are where the weight was spent.
pub(super) fn push_merging(
    stacks: &mut Stacks,
    caller: StackId,
    frame: FrameId,
    names: &[TextId],
) -> StackId {
    let name = names[frame.index()];
    let is_recursive = !name.is_none() && name == names[stacks.frame(caller).index()];
    stacks.push(if is_recursive { stacks.caller(caller) } else { caller }, frame)
}

pub(super) fn merge_recursion(profile: &mut Profile, style: NameStyle) {
    let names = function_names(profile, style);
    rewrite(profile, |stacks, (caller, ()), _, frame| {
        (push_merging(stacks, caller, frame, &names), ())
    });
}

/// Cuts off each call that is below `share` both here and in all places of its name together.
pub(super) fn fold_below(
    profile: &mut Profile,
    share: Percent,
    column: usize,
    style: NameStyle,
) -> Result<()> {
    let limit = share.of(profile.rows.total(column)?.unsigned_abs() as f64);
    let is_light = |weight: i128| (weight.unsigned_abs() as f64) < limit;
    let names = FrameNames::shown(profile, style);

    // A call is judged as it will be shown: all its addresses are one node of this tree of names.
    let mut calls = Stacks::default();
    let call_of =
        descend(profile, |caller, _, frame| calls.push(caller, FrameId(names.id(frame).0)));
    let name_of = |call| TextId(calls.frame(call).0);
    let rows = || {
        let rows = profile.rows.iter();
        rows.map(|(sample, values)| (call_of[sample.stack.index()], i128::from(values[column])))
    };
    let mut weights = vec![0; calls.count()];
    for (call, weight) in rows() {
        weights[call.index()] += weight;
    }
    for call in calls.ids().rev() {
        weights[calls.caller(call).index()] += weights[call.index()];
    }
    let mut is_light_name = vec![false; names.texts.count()];
    for (name, cost) in NameTally::new(&calls, names.texts.count(), name_of).of(rows()) {
        is_light_name[name.index()] = is_light(cost.total) && &names.texts[name] != Tables::BROKEN;
    }

    rewrite(profile, |stacks, (caller, is_cut), old, frame| {
        let call = call_of[old.index()];
        let is_small = is_light(weights[call.index()]) && is_light_name[name_of(call).index()];
        if is_cut || (is_small && !caller.is_none()) {
            return (caller, true);
        }
        (stacks.push(caller, frame), false)
    });
    Ok(())
}

pub(super) fn invert(profile: &mut Profile) {
    let old = std::mem::take(&mut profile.tables.stacks);
    let mut inverted = vec![None; old.count()];
    for sample in &mut profile.rows.samples {
        sample.stack = *inverted[sample.stack.index()].get_or_insert_with(|| {
            profile.tables.stacks.extend(StackId::NONE, old.leaf_first(sample.stack))
        });
    }
}

/// Makes plain frames of inlined ones that lost the frame they were inlined into. Writers would
/// otherwise put them at the address of whatever calls them now.
pub(super) fn detach_inlined(profile: &mut Profile) {
    if !profile.tables.frames.values().iter().any(|frame| frame.inlined) {
        return;
    }
    let mut frames = std::mem::take(&mut profile.tables.frames);
    rewrite(profile, |stacks, (caller, ()), _, id| {
        let (frame, host) = (frames[id], frames[stacks.frame(caller)]);
        let is_hosted =
            !caller.is_none() && (host.module, host.address) == (frame.module, frame.address);
        let id = match frame.inlined && !is_hosted {
            true => frames.intern(Frame { inlined: false, ..frame }),
            false => id,
        };
        (stacks.push(caller, id), ())
    });
    profile.tables.frames = frames;
}
