//! What a caller asks for, and the events that it takes.

use stackpipe_model::{Class, Classes, Needs};
use stackpipe_scheduling::Scheduler;

use crate::Measure;

/// Which figures are wanted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Analysis {
    /// Instructions, cycles, misses, faults, and any counter without a name of ours.
    Locality,
    /// Running, ready, standby and waiting time, and cycles.
    States,
    /// Invalidations of cache lines.
    Coherency,
    /// Every switch, thread start and thread end.
    Switches,
    /// Attempts to take locks, from events that the program logs.
    Locks,
}

impl Analysis {
    /// Its name in lower case.
    pub fn name(self) -> &'static str {
        match self {
            Self::Locality => "locality",
            Self::States => "states",
            Self::Coherency => "coherency",
            Self::Switches => "switches",
            Self::Locks => "locks",
        }
    }

    /// Whether it shares out time and counters. The others count events.
    pub fn has_counters(self) -> bool {
        !matches!(self, Self::Switches | Self::Locks)
    }

    pub(crate) fn wants_counter(self, counter: Measure) -> bool {
        let is_invalidation =
            matches!(counter, Measure::L1_INVALIDATIONS | Measure::L2_INVALIDATIONS);
        match self {
            Self::Locality => !is_invalidation,
            Self::States => counter == Measure::CYCLES,
            Self::Coherency => {
                is_invalidation || matches!(counter, Measure::L1_MISSES | Measure::L2_MISSES)
            }
            Self::Switches | Self::Locks => false,
        }
    }
}

/// What to find, and where.
#[derive(Clone, Debug)]
pub struct CounterOptions {
    /// The figures.
    pub analysis: Analysis,
    /// Nanoseconds in a slice; none if only totals are wanted.
    pub every: Option<i64>,
    /// The [`CountSeries`](crate::CountSeries) that gets the rows keeps this many steps, so finer
    /// rows need not be made.
    pub most_steps: Option<usize>,
    /// Nanoseconds to add to the times of a counter file.
    pub clock_offset: Option<i64>,
    /// The events that tell of a lock that was taken.
    pub lock_success: String,
    /// The events that tell of a lock that was not.
    pub lock_failure: String,
}

impl CounterOptions {
    /// What [`read_trace`](crate::read_trace) reads.
    pub fn needs(&self) -> Needs {
        let classes = match self.analysis {
            Analysis::Locality => Scheduler::classes() | Class::Counter | Class::Fault,
            Analysis::States | Analysis::Coherency => Scheduler::classes() | Class::Counter,
            Analysis::Switches => Class::Switch.into(),
            Analysis::Locks => Classes::empty(),
        };
        let needs = Needs::only(classes).with_unselected();
        if self.analysis == Analysis::Locks {
            return needs.and(Needs::only(Classes::all()).by_name()).minding_holes();
        }
        needs.minding_holes()
    }
}
