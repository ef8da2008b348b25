//! Warns when so many stacks are missing or cut that a picture can mislead.

use crate::{Ledger, NoteKind, StackState, units};

/// The share of stacks in one bad state from which a picture can mislead.
const MISLEADING_SHARE: f64 = 0.1;

/// The states of the stacks that a result is made of.
#[derive(Default)]
pub struct StackCensus([u64; StackState::ALL.len()]);

impl StackCensus {
    /// Counts one more stack.
    #[inline]
    pub fn count(&mut self, state: StackState) {
        self.0[state as usize] += 1;
    }

    /// Warns of each bad state that has a misleading share.
    pub fn warn(&self, ledger: &mut Ledger) {
        let all: u64 = self.0.iter().sum();
        for (state, count) in StackState::ALL.into_iter().zip(self.0) {
            if state != StackState::Whole && count as f64 > all as f64 * MISLEADING_SHARE {
                ledger.warn(NoteKind::BrokenStacks.note(format!(
                    "{} of {} events in this view lack a whole stack ({})",
                    units::count(count),
                    units::count(all),
                    state.describe()
                )));
            }
        }
    }
}
