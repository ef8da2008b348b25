//! Seeded traces whose profile is known, and seeded damage that no tool may crash or hang on.

use fastrand::Rng;
use stackpipe_testkit::{Action, Clock, Life, Stacks, Width, reason, state};

use super::*;
use crate::support::{folded, mutation_seeds, pipe};

/// A machine on which ids are reused and user halves come late, and the profile that it must give.
struct Machine {
    rng: Rng,
    script: Script,
    now: u64,
    expected: Vec<(String, i64)>,
}

impl Machine {
    fn new(seed: u64) -> Self {
        let (mut rng, mut script) = (Rng::with_seed(seed), Script::default());
        let clocks = [
            Clock::Counter(10_000_000),
            Clock::Counter(2_143_632),
            Clock::SystemTime,
            Clock::Cycles(2900),
        ];
        let (options, forms) =
            (&mut script.options, [Stacks::Halves, Stacks::Keys(3), Stacks::Keys(500)]);
        options.stacks = rng.choice(forms).unwrap();
        options.log.clock = rng.choice(clocks).unwrap();
        options.log.width = if rng.bool() { Width::Bits32 } else { Width::Bits64 };
        options.log.buffer_size = 1024 << rng.u8(..4);
        options.log.compressed = rng.bool();
        // The keys of a log that was never closed are never defined.
        options.log.closed = options.stacks != Stacks::Halves || rng.bool();
        Self { rng, script, now: 0, expected: Vec::new() }
    }

    fn event(&mut self, tid: u32) -> stackpipe_testkit::Draft<'_> {
        self.now += self.rng.u64(2..300);
        self.script.at(self.now).cpu(self.rng.u16(..4)).tid(tid)
    }

    fn play(mut self) -> (Script, Folded) {
        for round in 0..6 {
            let mut tids = [100, 104, 108];
            self.rng.shuffle(&mut tids);
            let processes = [40, 44, 48].map(|pid| (pid, format!("p{}.exe", pid + round % 2)));
            for ((pid, name), tid) in processes.iter().zip(tids) {
                self.event(0).process(Life::Start, *pid, name);
                self.event(tid).thread(Life::Start, *pid);
            }
            for _ in 0..40 {
                let pick = self.rng.usize(..3);
                let (pid, name) = &processes[pick];
                self.work(&format!("{name} ({pid})"), tids[pick]);
            }
            for ((pid, name), tid) in processes.iter().zip(tids) {
                self.event(tid).thread(Life::End, *pid);
                self.event(0).process(Life::End, *pid, name);
            }
        }
        (self.script, folded(self.expected))
    }

    fn work(&mut self, root: &str, tid: u32) {
        let calls: String =
            (0..self.rng.u8(1..6)).map(|_| format!(";app!f{}", self.rng.u8(..4))).collect();
        let (user, shown) = (format!("ntdll!start{calls}"), format!("{root};ntdll!?{calls}"));
        match self.rng.u8(..4) {
            0 => {
                self.event(tid).ip("app!alone").sample();
                self.expected.push((format!("{root};BROKEN;app!alone"), 1));
            }
            1 => self.system_call(tid, &user, &shown),
            _ => {
                self.event(tid).stack(&user).sample();
                self.expected.push((shown, 1));
            }
        }
    }

    fn system_call(&mut self, tid: u32, user: &str, shown: &str) {
        let mut times = Vec::new();
        for _ in 0..self.rng.u8(1..5) {
            let (driver, is_sample) = (self.rng.u8(..3), self.rng.bool());
            let event = self.event(tid).stack(&format!("nt!call;d{driver}.sys!work"));
            if is_sample {
                event.sample();
                self.expected.push((format!("{shown};ntoskrnl!?;d{driver}!?"), 1));
            } else {
                event.switch(0, state::RUNNING, reason::EXECUTIVE);
            }
            times.push(self.now);
        }
        let owner = self.rng.choice(times).unwrap();
        self.event(tid).stack(user).does(Action::StackOf(owner));
    }
}

#[test]
fn generated_traces_give_their_known_profile() {
    for seed in 0..16 {
        let (script, expected) = Machine::new(seed).play();
        let decode = tool("etl-decode").stdin(script.to_etl());
        let piped = pipe([decode, tool("stack-intern"), tool("stack-fold --group-by pid")]);
        assert_eq!(fold(&script, "--group-by pid"), expected, "seed {seed}");
        assert_eq!(piped.folded(), expected, "seed {seed}, piped");
    }
}

fn varied_trace(rng: &mut Rng, demo: &Script) -> Vec<u8> {
    let mut script = demo.clone();
    (script.options.log.compressed, script.options.compact_switches) =
        (rng.u8(..4) == 0, rng.bool());
    script.to_etl()
}

fn mutate(rng: &mut Rng, bytes: &mut [u8]) {
    for _ in 0..1 << rng.u8(..9) {
        let (at, length) = (rng.usize(..bytes.len() - 8), 1 << rng.u8(..4));
        let value = [0, u64::MAX, i64::MAX as u64, 1 << 63, rng.u64(..)][rng.usize(..5)];
        bytes[at / length * length..][..length].copy_from_slice(&value.to_be_bytes()[..length]);
    }
}

/// Running a tool fails the test if it panics or hangs.
#[track_caller]
fn survives(line: &str, input: &[u8], seed: u64) {
    println!("seed {seed}");
    tool(line).stdin(input).run().survives();
}

const READERS: [&str; 4] =
    ["stack-fold --idle --to pprof", "etl-decode --info -v", "etl-decode", "stack-fold --to svg"];

#[test]
fn no_damage_to_a_trace_crashes_a_tool() {
    let demo = stackpipe_testkit::demo::excerpt(8);
    for seed in mutation_seeds(40) {
        let mut rng = Rng::with_seed(seed);
        let mut etl = varied_trace(&mut rng, &demo);
        mutate(&mut rng, &mut etl[80..]);
        survives(READERS[seed as usize % READERS.len()], &etl, seed);
    }
}

/// Damages one chunk of a stream and mends its checksum, as a faulty producer would write it.
fn with_faulty_chunk(rng: &mut Rng, mut stream: Vec<u8>) -> Vec<u8> {
    const MAGIC_AND_VERSION: usize = 12;
    let size = |at: usize| u32::from_le_bytes(*stream[at..].first_chunk().unwrap()) as usize;
    let next = |&at: &usize| Some(at + 8 + size(at)).filter(|&next| next < stream.len());
    let starts: Vec<_> = std::iter::successors(Some(MAGIC_AND_VERSION), next).collect();
    let start = rng.choice(starts).unwrap();
    let length = size(start);
    let (head, chunk) = stream[start..][..8 + length].split_at_mut(8);
    for _ in 0..rng.u8(1..4) {
        // Keeping the top bit keeps the lengths of numbers, so that the chunk often still parses.
        let byte = &mut chunk[rng.usize(..length)];
        *byte = *byte & 0x80 | rng.u8(..0x80);
    }
    head[4..].copy_from_slice(&crc32fast::hash(chunk).to_le_bytes());
    stream
}

#[test]
fn no_fault_in_a_stream_crashes_a_tool() {
    let etl = varied_trace(&mut Rng::with_seed(1), &stackpipe_testkit::demo::excerpt(8));
    let [events, samples] =
        ["etl-decode", "stack-intern"].map(|name| tool(name).stdin(&etl).run().bytes());
    for seed in mutation_seeds(40) {
        let mut rng = Rng::with_seed(seed);
        let reader = READERS[seed as usize % READERS.len()];
        let stream =
            if reader.starts_with("stack-fold") && rng.bool() { &samples } else { &events };
        survives(reader, &with_faulty_chunk(&mut rng, stream.clone()), seed);
    }
}
