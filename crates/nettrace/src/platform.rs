//! Who walked the stacks of a file.

use stackpipe_model::{Platform, StackOutline, StackState};

/// The runtime keeps this many frames, from the leaf on.
const MOST_FRAMES: usize = 100;

/// The .NET runtime. It records only managed frames, so any method can be a root.
pub(crate) struct Runtime;

impl Platform for Runtime {
    fn name(&self) -> &'static str {
        ".NET"
    }

    fn judge(&self, stack: &StackOutline) -> StackState {
        // A deeper stack is from a writer that has no such limit.
        if stack.depth == MOST_FRAMES { StackState::TooDeep } else { StackState::Whole }
    }
}

/// A recorder of a whole machine, which does not say whether a walk ended early.
pub(crate) struct Machine;

impl Platform for Machine {
    fn name(&self) -> &'static str {
        "the recorder"
    }

    fn judge(&self, _: &StackOutline) -> StackState {
        StackState::Whole
    }

    fn idle_process(&self) -> Option<&'static str> {
        Some("Idle")
    }
}
