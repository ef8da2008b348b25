//! Goes from one stack to the next, at the cost of only the frames that differ.

use stackpipe_model::{StackId, Tables};

/// The frames of one stack after another. Moving to a stack costs only the frames that differ.
#[derive(Default)]
pub(crate) struct StackPath {
    /// The current stack and its callers, root first.
    pub(crate) stacks: Vec<StackId>,
    entered: Vec<StackId>,
}

impl StackPath {
    /// Moves to `stack`, and returns how many frames it shares with the last one. `leave` is
    /// called for each of the others, innermost first.
    pub(crate) fn move_to(
        &mut self,
        tables: &Tables,
        mut stack: StackId,
        mut leave: impl FnMut(StackId),
    ) -> usize {
        // A caller's id is smaller than its callee's, so the larger id cannot be shared.
        loop {
            let last = self.stacks.last().copied().unwrap_or_default();
            if last == stack {
                break;
            } else if last > stack {
                leave(last);
                self.stacks.pop();
            } else {
                self.entered.push(stack);
                stack = tables.stacks.caller(stack);
            }
        }
        let shared = self.stacks.len();
        self.stacks.extend(self.entered.drain(..).rev());
        shared
    }
}

/// The text of one stack after another: each frame's piece, root first.
#[derive(Default)]
pub(crate) struct JoinedFrames {
    path: StackPath,
    text: String,
    ends: Vec<usize>,
}

impl JoinedFrames {
    /// The `pieces` of the frames of `stack`, with `separator` between them.
    pub(crate) fn of(
        &mut self,
        tables: &Tables,
        stack: StackId,
        pieces: &[impl AsRef<str>],
        separator: char,
    ) -> &str {
        let shared = self.path.move_to(tables, stack, |_| {});
        self.ends.truncate(shared);
        self.text.truncate(self.ends.last().copied().unwrap_or(0));
        for &stack in &self.path.stacks[shared..] {
            if !self.ends.is_empty() {
                self.text.push(separator);
            }
            self.text += pieces[tables.stacks.frame(stack).index()].as_ref();
            self.ends.push(self.text.len());
        }
        &self.text
    }
}
