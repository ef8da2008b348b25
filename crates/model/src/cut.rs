//! What an event stream lacks of the recording that it was made from.

use crate::{Class, Classes, EventTypeId, Needs, Reason};

/// What earlier tools cut from a recording. A trace itself lacks nothing, which is the default.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Cut {
    /// The events that are not carried. [`Class::Other`] stands for names and payloads too.
    pub classes: Classes,
    /// The events that are carried without their stacks.
    pub stacks: Classes,
    /// The names and stacks of other processes were withheld where they woke a selected thread.
    pub wakers: bool,
    /// What the events that a filter dropped would have weighed.
    pub weights: Vec<CutWeight>,
}

/// The weight that one view lacks because a filter dropped events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CutWeight {
    /// The view's name, without an argument.
    pub view: String,
    /// If not none, it counts only where the view's argument picks this type.
    pub event_type: EventTypeId,
    /// It counts only where the idle thread is kept.
    pub idle: bool,
    /// The reason for the ledger.
    pub reason: Reason,
    /// In the view's default column.
    pub weight: i64,
}

impl Cut {
    /// Adds all that `needs` does not ask for.
    pub fn keep_only(&mut self, needs: Needs) {
        self.classes |= !needs.classes;
        self.stacks |= !needs.stacks;
        if !needs.named {
            self.classes |= Class::Other;
        }
    }

    /// Whether a consumer cannot do without something that was cut from the `recorded` classes.
    pub fn lacks(&self, needs: Needs, recorded: Classes) -> bool {
        let required = needs.required & (recorded | Class::Other);
        !required.is_disjoint(self.classes) || !(required & needs.stacks).is_disjoint(self.stacks)
    }
}
