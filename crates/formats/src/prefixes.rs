//! Finds a stack without walking down to it from the root, since stacks share long prefixes.

use memchr::{memchr_iter, memrchr};
use stackpipe_model::{
    Fingerprint, FingerprintMap, Fingerprinter, FrameId, Place, Result, StackId, Stacks, Tables,
    limits,
};

use crate::collect::check_depth;
use crate::memo::FrameMemo;

/// A longer step means fewer prefixes to keep, and more frames to split after the last one.
const STEP: usize = 64;

/// The texts of joined frames seen so far, for one set of tables. Each prefix of whole steps is
/// known by its fingerprint, so only what follows the longest known one is split into frames.
/// Memory grows with the new suffixes, not with the input.
pub(crate) struct StackTexts {
    separator: u8,
    prints: Fingerprinter,
    /// For each prefix, the frames whose separator lies in it.
    known: FingerprintMap<StackId>,
    prefixes: Vec<Fingerprint>,
    frames: FrameMemo,
}

impl StackTexts {
    /// For texts whose frames are joined by `separator`, which is ASCII, root first.
    pub(crate) fn new(separator: u8) -> Self {
        Self {
            separator,
            prints: Fingerprinter::default(),
            known: FingerprintMap::new(usize::MAX),
            prefixes: Vec::new(),
            frames: FrameMemo::default(),
        }
    }

    /// The stack of `text`, which stands at `place`. `frame` gives the frame of one piece.
    pub(crate) fn stack(
        &mut self,
        tables: &mut Tables,
        text: &str,
        place: Place,
        mut frame: impl FnMut(&mut Tables, &str) -> FrameId,
    ) -> Result<StackId> {
        let separator = self.separator;
        let bytes = text.as_bytes();
        if bytes.len() >= limits::STACK_DEPTH {
            check_depth(memchr_iter(separator, bytes).count() + 1, place)?;
        }
        self.prefixes.clear();
        self.prefixes.extend(self.prints.of_prefixes::<STEP>(bytes.as_chunks().0));
        let mut longest_first = self.prefixes.iter().enumerate().rev();
        let found = longest_first.find_map(|(at, &prefix)| Some((at + 1, self.known.get(prefix)?)));
        let (mut taken, mut stack) = found.unwrap_or_default();
        let (known, rest) = bytes.split_at(taken * STEP);
        let mut start = memrchr(separator, known).map_or(0, |at| at + 1);
        for end in memchr_iter(separator, rest).chain([rest.len()]).map(|at| known.len() + at) {
            while taken < end / STEP {
                self.known.add(self.prefixes[taken], stack);
                taken += 1;
            }
            // Some tools end every frame with a separator, the leaf too.
            if end < bytes.len() || !text[start..].trim_start().is_empty() {
                let name = &text[start..end];
                let frame = self.frames.get_or(name, || frame(tables, name));
                stack = tables.stacks.push(stack, frame);
                start = end + 1;
            }
        }
        Ok(stack)
    }
}

/// The stack before this one, which in most files starts the same way.
#[derive(Default)]
pub(crate) struct LastStack(Vec<StackStep>);

struct StackStep {
    frame: FrameId,
    /// The stack that ends in `frame`.
    stack: StackId,
}

impl LastStack {
    /// The stack of `frames`, given root first.
    #[inline]
    pub(crate) fn next(
        &mut self,
        stacks: &mut Stacks,
        frames: impl Iterator<Item = FrameId>,
    ) -> StackId {
        let mut stack = StackId::NONE;
        for (depth, frame) in frames.enumerate() {
            if self.0.get(depth).is_none_or(|last| last.frame != frame) {
                self.0.truncate(depth);
                self.0.push(StackStep { frame, stack: stacks.push(stack, frame) });
            }
            stack = self.0[depth].stack;
        }
        stack
    }
}
