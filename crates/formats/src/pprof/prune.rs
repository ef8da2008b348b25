//! Removes the frames that a profile asks not to be shown, such as those of its allocator.

use hashbrown::HashMap;
use regex::Regex;
use stackpipe_model::{FrameId, StackId, StackMemo, Tables};

/// Cuts stacks at the outermost frame that matches `drop_frames` and not `keep_frames`. As in
/// pprof, matches at the root stay, so that no stack is left empty.
pub(super) struct Pruner {
    drop: Regex,
    keep: Option<Regex>,
    is_dropped: HashMap<FrameId, bool>,
    cuts: StackMemo<PruneState>,
}

/// What the frames from the root down to one stack have shown.
#[derive(Clone, Copy, Default)]
struct PruneState {
    has_shown_frame: bool,
    dropped_frames: u32,
}

impl Pruner {
    /// None if nothing is to be dropped.
    pub(super) fn new(drop: &str, keep: &str) -> Result<Option<Self>, regex::Error> {
        if drop.is_empty() {
            return Ok(None);
        }
        let whole = |pattern| Regex::new(&format!("^({pattern})$"));
        Ok(Some(Self {
            drop: whole(drop)?,
            keep: if keep.is_empty() { None } else { Some(whole(keep)?) },
            is_dropped: HashMap::new(),
            cuts: StackMemo::default(),
        }))
    }

    pub(super) fn prune(&mut self, tables: &Tables, stack: StackId) -> StackId {
        let cut = self.cuts.get(&tables.stacks, stack, |cut, frame| {
            let is_dropped = *self.is_dropped.entry(frame).or_insert_with(|| {
                let name = without_parameters(&tables.texts[tables.frames[frame].function]);
                let is_kept = self.keep.as_ref().is_some_and(|keep| keep.is_match(name));
                !name.is_empty() && self.drop.is_match(name) && !is_kept
            });
            let is_cut = cut.dropped_frames > 0 || is_dropped && cut.has_shown_frame;
            PruneState {
                has_shown_frame: cut.has_shown_frame || !is_dropped,
                dropped_frames: cut.dropped_frames + u32::from(is_cut),
            }
        });
        (0..cut.dropped_frames).fold(stack, |stack, _| tables.stacks.caller(stack))
    }
}

/// The patterns are written for names without their parameter lists.
fn without_parameters(name: &str) -> &str {
    let opens_list = |&(at, _): &(usize, &str)| {
        !name[at..].starts_with("(anonymous namespace)") && !name[..at].ends_with("operator")
    };
    name.match_indices('(').find(opens_list).map_or(name, |(at, _)| &name[..at])
}
