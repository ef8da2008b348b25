//! The state in which a thread leaves a CPU, in a compact context switch.
//!
//! One code gives the state in which a thread leaves. Below the kernel's count of wait reasons it
//! is a reason, and from there on it is that count plus a state. The file does not give the count:
//! code 44 is Ready where it is 43, and Terminated where it is 40.

use std::ops::RangeInclusive;

use hashbrown::HashMap;
use stackpipe_model::thread_state;

/// The counts of wait reasons that a kernel can have: from that of Windows 7, with room to grow.
const REASON_COUNTS: RangeInclusive<u8> = 37..=54;
/// The states in which a thread leaves a CPU, besides Waiting.
const LEAVING_STATES: [u8; 7] = [1, 2, 3, 4, 6, 7, 9];

/// A switch whose code can be a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct LastSwitch {
    time: i64,
    code: u8,
}

#[derive(Debug)]
struct ThreadEnd {
    tid: u32,
    time: i64,
}

/// What a file shows of its kernel's count of wait reasons.
#[derive(Debug, Default)]
pub(crate) struct StateEvidence {
    /// A bit for each code that occurs.
    codes: u64,
    /// By tid.
    last_switches: HashMap<u32, LastSwitch>,
    thread_ends: Vec<ThreadEnd>,
}

impl StateEvidence {
    pub(crate) fn thread_ends(&mut self, tid: u32, time: i64) {
        self.thread_ends.push(ThreadEnd { tid, time });
    }

    pub(crate) fn switch(&mut self, tid: u32, time: i64, code: u8) {
        self.codes |= 1 << code;
        if code >= *REASON_COUNTS.start() {
            let switch = LastSwitch { time, code };
            let last = self.last_switches.entry(tid).or_insert(switch);
            *last = switch.max(*last);
        }
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.codes |= other.codes;
        self.thread_ends.extend(other.thread_ends);
        for (tid, LastSwitch { time, code }) in other.last_switches {
            self.switch(tid, time, code);
        }
    }

    /// Whether every code is a reason, or a state in which a thread can leave.
    fn allows(&self, count: u8) -> bool {
        let mut states = (count..64).filter(|code| self.codes >> code & 1 != 0);
        states.all(|code| LEAVING_STATES.contains(&(code - count)))
    }

    /// A thread leaves as Terminated just after the record of its end. Most such switches decide.
    fn count_by_last_switches(&self) -> Option<u8> {
        const LAST_MOMENTS_NS: i64 = 1_000_000_000;
        let mut votes = [0u64; 64];
        for end in &self.thread_ends {
            if let Some(&LastSwitch { time, code }) = self.last_switches.get(&end.tid)
                && (0..LAST_MOMENTS_NS).contains(&(time - end.time))
            {
                votes[usize::from(code - thread_state::TERMINATED)] += 1;
            }
        }
        let votes = |count: &u8| votes[usize::from(*count)];
        REASON_COUNTS.filter(|count| votes(count) > 0 && self.allows(*count)).max_by_key(votes)
    }
}

/// The state that each code stands for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct StateCodes([u8; 64]);

impl StateCodes {
    /// A code on which the possible counts disagree stands for an unknown state.
    pub(crate) fn new(build: u32, evidence: &StateEvidence) -> Self {
        let of_build = match build {
            ..9200 => 37..=39,
            9200..=14_393 => 39..=39,
            14_394..26_100 => 39..=43,
            26_100.. => 43..=43,
        };
        let allowed = |counts: RangeInclusive<u8>| -> Vec<u8> {
            counts.filter(|&count| evidence.allows(count)).collect()
        };
        let mut counts = match evidence.count_by_last_switches() {
            Some(count) => vec![count],
            None => allowed(of_build),
        };
        if counts.is_empty() {
            counts = allowed(REASON_COUNTS);
        }
        Self(std::array::from_fn(|code| {
            let state = |&count| (code as u8).checked_sub(count).unwrap_or(thread_state::WAITING);
            let first = counts.first().map_or(thread_state::UNKNOWN, state);
            let all_agree = counts.iter().all(|count| state(count) == first);
            if all_agree { first } else { thread_state::UNKNOWN }
        }))
    }

    /// The state of `code`, which has six bits.
    #[inline]
    pub(crate) fn state(&self, code: u8) -> u8 {
        self.0[usize::from(code)]
    }
}
