//! The order in which writers take the rows of a profile, and their groups.

use stackpipe_model::{CallTree, FrameKind, Profile, StackId, StackMemo, Tables};

use crate::WriteOptions;

/// The rows under one root that a label became.
pub(crate) struct RootGroup {
    /// The stack of the root frames; empty for the rows that have none.
    pub(crate) root: StackId,
    /// In order of time for a timeline, else of stack.
    pub(crate) rows: Vec<u32>,
}

/// The numbers of the rows: in order of time for a timeline, else of stack.
pub(crate) fn ordered_rows(profile: &Profile, options: &WriteOptions) -> Vec<u32> {
    let samples = &profile.rows.samples;
    let mut order = if options.timeline && !profile.schema.timed {
        (0..samples.len() as u32).collect()
    } else {
        profile.sorted_rows()
    };
    if options.timeline && profile.schema.timed {
        order.sort_by_key(|&row| samples[row as usize].time);
    }
    order
}

/// What the frames of a stack so far say of its group.
#[derive(Clone, Copy)]
struct RootWalk {
    group: usize,
    /// All of them were roots.
    is_in_roots: bool,
}

/// The rows of `profile` by root, in order of name.
pub(crate) fn groups(profile: &Profile, options: &WriteOptions) -> Vec<RootGroup> {
    let Profile { tables, rows, .. } = profile;
    let is_root = |stack| {
        let frame = &tables.frames[tables.stacks.frame(stack)];
        frame.kind == FrameKind::Marker && &tables.texts[frame.function] != Tables::BROKEN
    };
    let mut groups = vec![RootGroup { root: StackId::NONE, rows: Vec::new() }];
    let mut group_of = hashbrown::HashMap::new();
    let tree = CallTree::new(profile);
    for (root, depth) in tree.walk_where(is_root) {
        if depth < options.root_frames {
            group_of.insert((tables.stacks.caller(root), tables.stacks.frame(root)), groups.len());
            groups.push(RootGroup { root, rows: Vec::new() });
        }
    }
    let mut memo = StackMemo::new(RootWalk { group: 0, is_in_roots: true });
    for row in ordered_rows(profile, options) {
        let stack = rows.samples[row as usize].stack;
        let walk = memo.get(&tables.stacks, stack, |walk, frame| {
            if walk.is_in_roots
                && let Some(&group) = group_of.get(&(groups[walk.group].root, frame))
            {
                return RootWalk { group, is_in_roots: true };
            }
            RootWalk { is_in_roots: false, ..walk }
        });
        groups[walk.group].rows.push(row);
    }
    groups.retain(|group| !group.rows.is_empty());
    groups
}
