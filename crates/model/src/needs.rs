//! What a consumer asks of a recording.

use crate::{Class, Classes};

/// What a consumer will look at. A reader gives exactly the classes asked for, and may give
/// stacks and names that were not. What it gives never depends on what else was asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The events wanted.
    pub classes: Classes,
    /// Those whose stacks are wanted.
    pub stacks: Classes,
    /// Types and payloads are wanted.
    pub named: bool,
    /// The classes that can do without them even so, which saves time.
    pub nameless: Classes,
    /// [`Recording::start_routines`](crate::Recording::start_routines) is wanted.
    pub start_routines: bool,
    /// The .NET rundown's list of methods is wanted as events too. It only serves to name frames,
    /// and can be half of a trace.
    pub method_rundown: bool,
    /// Where processes are selected, the names and stacks of others that wake them are wanted.
    pub wakers: bool,
    /// Events outside the selection are wanted too, because state builds from them. The consumer
    /// then applies the selection to its results.
    pub unselected: bool,
    /// A consumer of unselected events also leaves out the holes in the selected time. Any other
    /// is refused such a selection. It does not pass through [`Self::and`].
    pub minds_holes: bool,
    /// The classes without which the result would be wrong, so that a stream from which they were
    /// cut is refused. [`Class::Other`] stands for names and payloads.
    pub required: Classes,
}

impl Needs {
    /// Every event that the input has, with all that is known of it, but for the method rundown.
    pub fn everything() -> Self {
        let all = Self::with_stacks(Classes::all());
        Self { named: true, start_routines: true, required: Classes::empty(), ..all }
    }

    /// These needs with types and payloads, for a consumer that picks among the events by name.
    pub fn by_name(self) -> Self {
        Self { named: true, required: Class::Other.into(), ..self }
    }

    /// Events of `classes`, without stacks.
    pub fn only(classes: impl Into<Classes>) -> Self {
        let classes = classes.into();
        Self { classes, required: classes, ..Self::default() }
    }

    /// Events of `classes`, with their stacks.
    pub fn with_stacks(classes: impl Into<Classes>) -> Self {
        let classes = classes.into();
        Self { stacks: classes, ..Self::only(classes) }
    }

    /// These needs with the events outside the selection.
    pub fn with_unselected(self) -> Self {
        Self { unselected: true, ..self }
    }

    /// These needs, of a consumer that applies [`Selected::time`](crate::Selected::time) itself.
    pub fn minding_holes(self) -> Self {
        Self { minds_holes: true, ..self }
    }

    /// What either needs.
    pub fn and(self, other: Self) -> Self {
        Self {
            classes: self.classes | other.classes,
            stacks: self.stacks | other.stacks,
            named: self.named || other.named,
            nameless: self.nameless & other.nameless,
            start_routines: self.start_routines || other.start_routines,
            method_rundown: self.method_rundown || other.method_rundown,
            wakers: self.wakers || other.wakers,
            unselected: self.unselected || other.unselected,
            minds_holes: false,
            required: self.required | other.required,
        }
    }
}
