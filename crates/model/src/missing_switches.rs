//! Which context switches a recording lacks.

use crate::Window;

/// The context switches that a recording is known to lack.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct MissingSwitches {
    /// Where switches of any thread can be missing, in no particular order.
    pub gaps: Vec<SwitchGap>,
    /// If a tool cut the trace down to some threads, their ids; else empty. Of the others, and of
    /// the idle thread, it has only the switches to and from these.
    pub kept_tids: Vec<u32>,
}

/// A stretch for which the switches of a CPU are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SwitchGap {
    /// The CPU.
    pub cpu: u16,
    /// From the switch before the gap to the one after, or to an edge of the recording's switches.
    pub window: Window,
}
