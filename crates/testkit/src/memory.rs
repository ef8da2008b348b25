//! A seeded simulation of processes that reserve, commit and free memory in no order.
//!
//! The truth is a bit for each page of each block, so it shares no reasoning with ranges.

use fastrand::Rng;

use crate::{Action, Event, Script, mem};

/// The processes. Each has one thread, whose id is 4 more than its own.
pub const PROCESSES: [(u32, &str); 2] = [(40, "oven.exe"), (80, "till.exe")];
/// The modules that ask for memory.
pub const CALLERS: [&str; 4] = ["coreclr", "d3d11", "chakra", "dough"];

const PAGE: u64 = 4096;
const BLOCK_PAGES: u64 = 16;
/// Blocks never touch, so that each is a range of its own.
const BLOCK_DISTANCE: u64 = 2 * BLOCK_PAGES * PAGE;

/// The committed bytes of one process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Truth {
    /// After the events so far.
    pub live: u64,
    /// The most so far.
    pub peak: u64,
}

/// An endless run of `VirtualAlloc` and `VirtualFree` calls, one every microsecond.
pub struct Simulation {
    /// For each of [`PROCESSES`].
    pub truth: [Truth; PROCESSES.len()],
    random: Rng,
    with_stacks: bool,
    time: u64,
    /// For each place, a bit for each committed page of the block that is reserved there.
    places: Vec<Option<u16>>,
}

impl Simulation {
    /// A run that soon holds a little more than `blocks` blocks, and goes on changing them.
    pub fn new(seed: u64, blocks: usize, with_stacks: bool) -> Self {
        let (random, places) = (Rng::with_seed(seed), vec![None; blocks * 3 / 2 + 1]);
        Self { truth: Default::default(), random, with_stacks, time: 0, places }
    }

    /// The events that go before the calls.
    pub fn prologue() -> Script {
        let mut script = Script::default();
        for (pid, name) in PROCESSES {
            script.process(pid, name).thread(pid, pid + 4);
        }
        script
    }

    /// The flags and pages of the next call at `place`, and the block after it.
    fn choose(&mut self, place: usize) -> (u32, std::ops::Range<u64>, Option<u16>) {
        let first = self.random.u64(..BLOCK_PAGES);
        let some = first..self.random.u64(first + 1..=BLOCK_PAGES);
        let bits = ((1u32 << some.end) - (1 << some.start)) as u16;
        match (self.places[place], self.random.u8(..10)) {
            (None, 0..2) => (mem::RESERVE, 0..BLOCK_PAGES, Some(0)),
            (None, _) => (mem::RESERVE | mem::COMMIT, 0..BLOCK_PAGES, Some(u16::MAX)),
            (Some(_), 0..4) => (mem::RELEASE, 0..BLOCK_PAGES, None),
            (Some(old), 4..7) => (mem::COMMIT, some, Some(old | bits)),
            (Some(old), _) => (mem::DECOMMIT, some, Some(old & !bits)),
        }
    }
}

impl Iterator for Simulation {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let place = self.random.usize(..self.places.len());
        let (flags, pages, block) = self.choose(place);
        let bytes = |block: Option<u16>| u64::from(block.unwrap_or(0).count_ones()) * PAGE;
        let truth = &mut self.truth[place % PROCESSES.len()];
        truth.live = truth.live + bytes(block) - bytes(self.places[place]);
        truth.peak = truth.peak.max(truth.live);
        self.places[place] = block;

        let (owner, name) = PROCESSES[place % PROCESSES.len()];
        let caller = CALLERS[self.random.usize(..CALLERS.len())];
        let stack = match self.with_stacks {
            true => format!("ntdll!start;{name}!main;{caller}.dll!grow;ntdll!allocate;nt!commit"),
            false => String::new(),
        };
        let base = (1 + place as u64) * BLOCK_DISTANCE + pages.start * PAGE;
        let action = Action::Virtual { owner, base, size: (pages.end - pages.start) * PAGE, flags };
        self.time += 1;
        Some(Event { time: self.time, cpu: 0, tid: owner + 4, stack, walked: true, action })
    }
}
