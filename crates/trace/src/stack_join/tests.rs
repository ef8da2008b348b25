//! A simulated kernel knows each event's true stack, and logs it in pieces as Windows does.

use fastrand::Rng;
use stackpipe_model::Tables;

use super::*;
use crate::blobs::Blobs;
use crate::definitions::{Definitions, Presence, TaskRecord};
use crate::raw::{NO_ID, RawDetail};
use crate::testing::{Runtime, for_each_seed};

const TIDS: [u32; 2] = [44, 48];

#[derive(Default)]
struct Simulation {
    time: i64,
    stack_count: u32,
    records: Vec<ThreadRecord>,
    keys: Vec<KeyDefinition>,
    definitions: Definitions,
    truth: Vec<ThreadStack>,
}

struct ThreadRecord {
    tid: u32,
    record: StackRecord,
    stack: RawStackId,
}

struct ThreadStack {
    tid: u32,
    time: i64,
    halves: Halves,
}

impl Simulation {
    fn tick(&mut self) -> i64 {
        self.time += 1;
        self.time
    }

    /// Logs a new half, as frames or as one of a few keys that is defined a moment later.
    fn log(&mut self, tid: u32, owner_time: i64, piece: Piece, random: &mut Rng) -> Half {
        self.stack_count += 1;
        let stack = RawStackId(self.stack_count);
        let record = StackRecord { order: self.tick(), owner_time, piece, key: 0 };
        if random.bool() {
            self.records.push(ThreadRecord { tid, record, stack });
            return Half::Plain(stack);
        }
        let key = random.u64(1..4);
        let time = self.tick();
        self.keys.push(KeyDefinition { key, time, stack, piece });
        let piece = if piece == Piece::User { Piece::UserKey } else { Piece::KernelKey };
        let record = StackRecord { piece, key, ..record };
        self.records.push(ThreadRecord { tid, record, stack: RawStackId::NONE });
        Half::Keyed(stack)
    }

    /// An event whose stack is one piece.
    fn single_piece(&mut self, tid: u32, piece: Piece, random: &mut Rng) {
        let time = self.tick();
        let user = self.log(tid, time, piece, random);
        self.truth.push(ThreadStack { tid, time, halves: Halves { kernel: Half::Absent, user } });
    }

    /// Some events in the kernel. If the thread leaves it, they get one user half.
    fn kernel_visit(&mut self, tid: u32, leaves_kernel: bool, random: &mut Rng) {
        let mut stacks = Vec::new();
        for _ in 0..random.u32(1..4) {
            let time = self.tick();
            let kernel = self.log(tid, time, Piece::Kernel, random);
            stacks.push((time, kernel));
        }
        let owner_time = stacks[random.usize(..stacks.len())].0;
        let user = if leaves_kernel {
            self.log(tid, owner_time, Piece::User, random)
        } else {
            Half::Absent
        };
        for (time, kernel) in stacks {
            self.truth.push(ThreadStack { tid, time, halves: Halves { kernel, user } });
        }
    }

    fn start_thread(&mut self, tid: u32) {
        let time = self.tick();
        self.definitions.threads.push(TaskRecord::new(time, tid, 40, Presence::Begins));
    }

    fn step(&mut self, random: &mut Rng) {
        let tid = TIDS[random.usize(..TIDS.len())];
        match random.u32(0..5) {
            0 => self.single_piece(tid, Piece::User, random),
            1 => self.single_piece(tid, Piece::Whole, random),
            2 => self.kernel_visit(tid, true, random),
            // The user half is lost, which the thread's next event in user mode shows.
            3 => {
                self.kernel_visit(tid, false, random);
                self.single_piece(tid, Piece::User, random);
            }
            // The thread ends in the kernel, and its id is reused.
            _ => {
                self.kernel_visit(tid, false, random);
                self.start_thread(tid);
            }
        }
    }

    /// The records as three reading threads meet them: in blocks that lie in any order.
    fn logs(&self, random: &mut Rng) -> Vec<StackLog> {
        let mut blocks: Vec<Vec<&ThreadRecord>> = vec![Vec::new(); 6];
        for record in &self.records {
            blocks[random.usize(..6)].push(record);
        }
        let mut logs: Vec<_> = (0..3).map(|_| StackLog::default()).collect();
        for (block, records) in (0..).zip(blocks) {
            let log = &mut logs[random.usize(..3)];
            for &ThreadRecord { tid, record, stack } in records {
                let thread = ThreadKey::new(tid, 0, StackOwner::Walked);
                log.push(thread, LoggedRecord { record, stack, block, is_wanted: true });
            }
        }
        logs
    }

    fn join(&mut self, random: &mut Rng) -> Joined {
        let tasks =
            Tasks::new(&mut self.definitions, &Runtime, &Blobs::new(), &mut Tables::default());
        random.shuffle(&mut self.keys);
        Joined::new(self.logs(random), self.keys.clone(), &tasks)
    }
}

fn simulate(random: &mut Rng) -> Simulation {
    let mut simulation = Simulation::default();
    for tid in TIDS {
        simulation.start_thread(tid);
    }
    for _ in 0..30 {
        simulation.step(random);
    }
    simulation
}

#[test]
fn every_event_gets_its_true_stack_and_no_other_moment_gets_any() {
    for_each_seed(|random| {
        let mut simulation = simulate(random);
        let joined = simulation.join(random);
        assert!(!joined.keys_are_unreliable);
        let mut joined = StackCursors::new(joined);
        for time in 0..=simulation.time {
            for tid in TIDS {
                let own = simulation.truth.iter().filter(|it| it.tid == tid && it.time == time);
                let expected: Vec<_> = own.map(|it| Candidate::Raw(it.halves)).collect();
                let event = RawEvent::new(time, 0, tid, NO_ID, RawDetail::Other);
                assert_eq!(joined.candidates(&event, tid), expected, "tid {tid} at {time}");
            }
        }
    });
}

#[test]
fn keys_are_unreliable_in_a_trace_that_lacks_half_of_their_definitions() {
    let random = &mut Rng::with_seed(1);
    let mut simulation = simulate(random);
    simulation.keys = simulation.keys.iter().copied().step_by(2).collect();
    assert!(simulation.join(random).keys_are_unreliable);
}
