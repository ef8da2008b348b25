//! What the transforms and rankings share: frames' names, and passes over the tree of stacks.
//! Their cost follows the number of distinct frames and stacks, never that of the samples.

use hashbrown::HashMap;
use stackpipe_model::{FrameId, NameStyle, Profile, StackId, Stacks, TextId, Texts};

use crate::pattern::Pattern;

/// The name of each frame that a profile uses. Frames with one name share its id.
pub(crate) struct FrameNames {
    pub texts: Texts,
    ids: Vec<TextId>,
}

impl FrameNames {
    /// The names as they will be shown.
    pub fn shown(profile: &Profile, style: NameStyle) -> Self {
        let tables = &profile.tables;
        let mut texts = Texts::default();
        let mut ids = vec![TextId::NONE; tables.frames.values().len()];
        let mut unnamed = HashMap::new();
        for id in profile.used_frames() {
            let frame = style.without_hidden_address(tables.frames[id]);
            let mut name = || texts.intern(&tables.frame_name(&frame, style));
            ids[id.index()] = if frame.is_unnamed() {
                *unnamed.entry(frame).or_insert_with(name)
            } else {
                name()
            };
        }
        Self { texts, ids }
    }

    /// The names as patterns see them.
    pub fn for_patterns(profile: &Profile, style: NameStyle) -> Self {
        Self::shown(profile, NameStyle { module_paths: true, ..style })
    }

    /// Each name once.
    pub fn all(&self) -> impl Iterator<Item = &str> {
        (1..self.texts.count() as u32).map(|id| &self.texts[TextId(id)])
    }

    pub fn id(&self, frame: FrameId) -> TextId {
        self.ids[frame.index()]
    }

    /// What `judge` says of each frame, by id. It is asked once per name.
    pub fn judge<T: Clone + Default>(&self, judge: impl FnMut(&str) -> T) -> Vec<T> {
        let mut verdicts = vec![T::default()];
        verdicts.extend(self.all().map(judge));
        self.ids.iter().map(|id| verdicts[id.index()].clone()).collect()
    }

    /// Whether each frame, by id, matches one of `patterns`. `unmatched` hears of each pattern
    /// that matches none.
    pub fn matching(&self, patterns: &[Pattern], mut unmatched: impl FnMut(&Pattern)) -> Vec<bool> {
        let mut any = vec![false; self.ids.len()];
        for pattern in patterns {
            let matches = self.judge(|name| pattern.matches(name));
            if !matches.contains(&true) {
                unmatched(pattern);
            }
            for (any, matches) in any.iter_mut().zip(matches) {
                *any |= matches;
            }
        }
        any
    }
}

/// A value for each stack of the rows and its callers, by id, which `step` makes from its caller's.
pub(crate) fn descend<T: Copy + Default>(
    profile: &Profile,
    mut step: impl FnMut(T, StackId, FrameId) -> T,
) -> Vec<T> {
    let stacks = &profile.tables.stacks;
    let reached = stacks.reached_from(profile.rows.samples.iter().map(|sample| sample.stack));
    let mut values = vec![T::default(); stacks.count()];
    for stack in stacks.ids().filter(|stack| reached[stack.index()]) {
        let of_caller = values[stacks.caller(stack).index()];
        values[stack.index()] = step(of_caller, stack, stacks.frame(stack));
    }
    values
}

/// Replaces every stack. `step` gets the new stacks, what an old stack's caller became, and its
/// leaf. `T` is any state that it wants to hand from caller to callee.
pub(crate) fn rewrite<T: Copy + Default>(
    profile: &mut Profile,
    mut step: impl FnMut(&mut Stacks, (StackId, T), StackId, FrameId) -> (StackId, T),
) {
    let mut stacks = Stacks::default();
    let new = descend(profile, |caller, old, frame| step(&mut stacks, caller, old, frame));
    for sample in &mut profile.rows.samples {
        sample.stack = new[sample.stack.index()].0;
    }
    profile.tables.stacks = stacks;
}

/// Replaces each frame with the ones that `new` gives for it.
pub(crate) fn replace_frames<I: IntoIterator<Item = FrameId>>(
    profile: &mut Profile,
    new: impl Fn(FrameId) -> I,
) {
    rewrite(profile, |stacks, (caller, ()), _, frame| (stacks.extend(caller, new(frame)), ()));
}

/// Gives each function at an address a frame of its own, so that a frame has exactly one name.
/// Frames without symbols stay as they are, and can still be named later.
pub(crate) fn apply_symbols(profile: &mut Profile, no_inlines: bool) {
    if profile.tables.symbols.is_empty() && !no_inlines {
        return;
    }
    let mut chains = vec![Vec::new(); profile.tables.frames.values().len()];
    for id in profile.used_frames() {
        let tables = &mut profile.tables;
        let frames: Vec<_> = tables.expand(id).filter(|f| !(f.inlined && no_inlines)).collect();
        chains[id.index()] = frames.into_iter().map(|frame| tables.frames.intern(frame)).collect();
    }
    profile.tables.symbols.clear();
    replace_frames(profile, |frame| chains[frame.index()].iter().copied());
}
