//! The ids in a trace-event file.

use hashbrown::HashSet;

/// Where the ids begin that stand for CPUs, and for ids that are unknown, 0 or used before.
const FIRST_MADE_UP_ID: u32 = 1_000_000_000;

/// Hands out ids that are unique in the file, whatever the number of recordings.
#[derive(Default)]
pub(super) struct Ids {
    pids: HashSet<u32>,
    tids: HashSet<u32>,
    made_up: u32,
    pairs: u64,
}

impl Ids {
    pub(super) fn pid(&mut self, wanted: Option<u32>) -> u32 {
        claim(wanted, &mut self.pids).unwrap_or_else(|| self.make_up())
    }

    pub(super) fn tid(&mut self, wanted: Option<u32>) -> u32 {
        claim(wanted, &mut self.tids).unwrap_or_else(|| self.make_up())
    }

    fn make_up(&mut self) -> u32 {
        self.made_up += 1;
        FIRST_MADE_UP_ID + self.made_up
    }

    /// The id that joins the two events of an arrow or of a mark.
    pub(super) fn next_pair(&mut self) -> u64 {
        self.pairs += 1;
        self.pairs
    }
}

/// `wanted`, if it can be used and nothing has it yet.
fn claim(wanted: Option<u32>, taken: &mut HashSet<u32>) -> Option<u32> {
    let id = wanted?;
    if !(1..FIRST_MADE_UP_ID).contains(&id) || !taken.insert(id) {
        return None;
    }
    Some(id)
}
