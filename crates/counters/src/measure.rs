//! What can be counted, and counts of it.

use stackpipe_model::Window;

/// Something that adds up: a time, a hardware counter or a sort of event. A counter that is not
/// among the constants gets its name from the [`CounterSummary`](super::CounterSummary).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Measure(pub(crate) usize);

pub(crate) struct MeasureNames {
    /// For programs.
    pub(crate) key: &'static str,
    /// For people.
    pub(crate) heading: &'static str,
}

macro_rules! measures {
    ($($index:literal $constant:ident $name:literal $heading:literal,)*) => {
        impl Measure {
            $(#[doc = concat!("`", $name, "`.")] pub const $constant: Self = Self($index);)*
        }
        /// The names of each constant.
        pub(crate) const BUILT_IN: &[MeasureNames] =
            &[$(MeasureNames { key: $name, heading: $heading }),*];
    };
}

measures! {
    0 RUNNING "running_ns" "Running",
    1 READY "ready_ns" "Ready",
    2 STANDBY "standby_ns" "Standby",
    3 WAITING "waiting_ns" "Waiting",
    4 UNKNOWN "unknown_ns" "Unknown",
    5 INSTRUCTIONS "instructions" "Instructions",
    6 CYCLES "cycles" "Cycles",
    7 L1_MISSES "l1_misses" "L1 misses",
    8 L2_MISSES "l2_misses" "L2 misses",
    9 L3_MISSES "l3_misses" "L3 misses",
    10 TLB_MISSES "tlb_misses" "TLB misses",
    11 L1_INVALIDATIONS "l1_invalidations" "L1 invalidations",
    12 L2_INVALIDATIONS "l2_invalidations" "L2 invalidations",
    13 DEMAND_ZERO_FAULTS "demand_zero_faults" "Demand-zero faults",
    14 HARD_FAULTS "hard_faults" "Hard faults",
    15 SWITCHES "switches" "Switches",
    16 THREAD_STARTS "thread_starts" "Starts",
    17 THREAD_ENDS "thread_ends" "Ends",
    18 LOCK_SUCCESSES "lock_successes" "Successes",
    19 LOCK_FAILURES "lock_failures" "Failures",
}

impl Measure {
    /// Whether it is nanoseconds.
    pub fn is_time(self) -> bool {
        self <= Self::UNKNOWN
    }

    /// Whether hardware counts it. Where such a count is missing it is unknown; any other is 0.
    pub fn is_counter(self) -> bool {
        (Self::INSTRUCTIONS..=Self::L2_INVALIDATIONS).contains(&self) || self.0 >= BUILT_IN.len()
    }

    /// What a counter of Windows or of a counter file stands for.
    pub(crate) fn of_counter(name: &str) -> Option<Self> {
        let name = name.to_lowercase();
        let measure = match name.strip_suffix("fixed").unwrap_or(&name) {
            "instructionretired" | "instructionsretired" => Self::INSTRUCTIONS,
            "totalcycles" | "unhaltedcorecycles" => Self::CYCLES,
            "dcachemisses" => Self::L1_MISSES,
            "cachemisses" | "llcmisses" => Self::L3_MISSES,
            ours => Self(BUILT_IN.iter().position(|names| names.key == ours)?),
        };
        measure.is_counter().then_some(measure)
    }
}

/// A count of each of some measures, in their order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counts(Vec<(Measure, u64)>);

impl Counts {
    pub(crate) fn with_room_for(measures: usize) -> Self {
        Self(Vec::with_capacity(measures))
    }

    /// The count of `measure`, if there is one.
    pub fn get(&self, measure: Measure) -> Option<u64> {
        self.iter().find(|&(known, _)| known == measure).map(|(_, count)| count)
    }

    /// Every count.
    pub fn iter(&self) -> impl Iterator<Item = (Measure, u64)> {
        self.0.iter().copied()
    }

    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Adds to the count of `measure`.
    #[inline]
    pub fn add(&mut self, measure: Measure, count: u64) {
        let at = self.0.iter().position(|&(known, _)| known >= measure).unwrap_or(self.0.len());
        match self.0.get_mut(at) {
            Some((known, sum)) if *known == measure => *sum = sum.saturating_add(count),
            _ => self.0.insert(at, (measure, count)),
        }
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(measure, count)| self.add(measure, count));
    }

    /// Instructions per cycle.
    pub fn ipc(&self) -> Option<f64> {
        self.per_cycle(self.get(Measure::INSTRUCTIONS)? as f64)
    }

    pub(crate) fn per_cycle(&self, amount: f64) -> Option<f64> {
        self.get(Measure::CYCLES).filter(|&cycles| cycles > 0).map(|cycles| amount / cycles as f64)
    }
}

/// What one core counted in a stretch of time.
#[derive(Clone, Debug)]
pub(crate) struct CoreReading {
    pub(crate) window: Window,
    pub(crate) counts: Counts,
}

impl CoreReading {
    /// Adds what falls in `part` to `sum`. A share is the difference of two rounded running totals,
    /// so parts that cover the window add up exactly.
    pub(crate) fn share(&self, part: Window, sum: &mut Counts) {
        let part = part.overlap(self.window);
        if part == self.window {
            sum.merge(&self.counts);
            return;
        }
        if part.duration() == 0 {
            return;
        }
        let length = self.window.duration() as u128;
        for (measure, count) in self.counts.iter() {
            let until = |time: i64| {
                u128::from(count) * u128::from(time.abs_diff(self.window.start)) / length
            };
            sum.add(measure, (until(part.end) - until(part.start)) as u64);
        }
    }
}
