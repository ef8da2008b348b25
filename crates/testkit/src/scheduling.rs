//! A seeded simulation of threads that compute, sleep and contend for locks.
//!
//! Time moves in ticks. The truth is simply what each thread did in each tick, so it shares no
//! reasoning with the code that recovers it from switches. CPUs take their turn in a random order,
//! which gives many events of one instant that depend on each other.

use std::collections::VecDeque;

use fastrand::Rng;

use crate::{Action, Event, Script, reason, state};

/// Microseconds in a tick.
pub const TICK: u64 = 100;
/// The time of tick 0, in microseconds.
pub const BEGINNING: u64 = 1000;

const PROCESSES: [(u32, &str); 2] = [(40, "oven.exe"), (80, "till.exe")];
const LOCKS: usize = 3;
const QUANTUM_TICKS: u32 = 6;

/// What a thread did during one tick.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Doing {
    /// It ran on this CPU.
    Running(u16),
    /// It lacked only a CPU.
    Ready,
    /// It waited for this reason, which no switch records for its first wait.
    Waiting(Option<u8>),
}

/// One tick of one thread.
#[derive(Clone, Debug)]
pub struct Moment {
    /// Its state.
    pub doing: Doing,
    /// The innermost function that the trace shows; empty if the thread never ran again.
    pub function: String,
    /// The number of the thread that ended this wait, if one did.
    pub waker: Option<usize>,
}

/// A finished run.
#[derive(Debug)]
pub struct Simulation {
    /// The trace. A running thread is sampled once in each tick.
    pub script: Script,
    /// For each thread, its ticks from the first switch to the last.
    pub truth: Vec<Vec<Moment>>,
    /// For each thread, how often it left a CPU.
    pub switches: Vec<u64>,
}

impl Simulation {
    /// Simulates at least `ticks` ticks.
    pub fn new(seed: u64, cpus: u16, threads: usize, ticks: u64) -> Self {
        let mut machine = Machine::new(seed, cpus, threads);
        loop {
            let has_switched = machine.take_turns();
            if has_switched && machine.tick >= ticks {
                return machine.run;
            }
            machine.spend_tick();
        }
    }

    /// The events of a run without end. No truth is kept, so that memory does not grow.
    pub fn events(seed: u64, cpus: u16, threads: usize) -> impl Iterator<Item = Event> {
        let mut machine = Machine::new(seed, cpus, threads);
        let tick = move || {
            machine.take_turns();
            machine.spend_tick();
            machine.run.truth.iter_mut().for_each(Vec::clear);
            std::mem::take(&mut machine.run.script.events)
        };
        std::iter::repeat_with(tick).flatten()
    }

    /// The id of thread number `thread`.
    pub fn tid(thread: usize) -> u32 {
        100 + 4 * thread as u32
    }

    /// The id and name of its process.
    pub fn process(thread: usize) -> (u32, &'static str) {
        PROCESSES[thread % PROCESSES.len()]
    }

    /// The thread on which `thread` depended during `tick`.
    pub fn critical_thread(&self, mut thread: usize, tick: usize) -> usize {
        while let Some(waker) = self.truth[thread][tick].waker {
            thread = waker;
        }
        thread
    }
}

struct Machine {
    rng: Rng,
    tick: u64,
    run: Simulation,
    threads: Vec<Thread>,
    cpus: Vec<Option<usize>>,
    ready: VecDeque<usize>,
    /// For each lock, its owner and then those who wait for it.
    locks: [VecDeque<usize>; LOCKS],
}

struct Thread {
    doing: Doing,
    /// Where it computes or, off a CPU, where it stopped.
    function: String,
    work_left: u32,
    quantum_left: u32,
    lock: Option<usize>,
    alarm: Option<u64>,
    off_since: usize,
}

impl Machine {
    fn new(seed: u64, cpus: u16, count: usize) -> Self {
        let (mut rng, mut script) = (Rng::with_seed(seed), Script::default());
        script.options.log.cpus = cpus;
        for (pid, name) in PROCESSES {
            script.process(pid, name);
        }
        let mut threads: Vec<_> = (0..count)
            .map(|thread| {
                script.thread(Simulation::process(thread).0, Simulation::tid(thread));
                Thread {
                    doing: Doing::Waiting(None),
                    function: "begin".into(),
                    work_left: 0,
                    quantum_left: 0,
                    lock: None,
                    alarm: Some(rng.u64(1..10)),
                    off_since: 0,
                }
            })
            .collect();
        (threads[0].doing, threads[0].alarm) = (Doing::Ready, None);
        Self {
            rng,
            tick: 0,
            run: Simulation { script, truth: vec![Vec::new(); count], switches: vec![0; count] },
            threads,
            cpus: vec![None; cpus.into()],
            ready: [0].into(),
            locks: Default::default(),
        }
    }

    fn now(&self) -> u64 {
        BEGINNING + self.tick * TICK
    }

    /// Lets each CPU log at most one event, and tells whether any was a switch.
    fn take_turns(&mut self) -> bool {
        let mut order: Vec<_> = (0..self.cpus.len() as u16).collect();
        self.rng.shuffle(&mut order);
        let first_event = self.run.script.events.len();
        order.into_iter().for_each(|cpu| self.take_turn(cpu));
        let mut logged = self.run.script.events[first_event..].iter();
        logged.any(|event| matches!(event.action, Action::Switch { .. }))
    }

    fn take_turn(&mut self, cpu: u16) {
        let on_cpu = self.cpus[usize::from(cpu)];
        let is_due = |thread: &Thread| thread.alarm.is_some_and(|alarm| alarm <= self.tick);
        if let Some(sleeper) = self.threads.iter().position(is_due).filter(|_| self.rng.bool()) {
            let (now, tid) = (self.now(), on_cpu.map_or(0, Simulation::tid));
            let action = Action::Ready { readied: Simulation::tid(sleeper), from_dpc: true };
            self.run.script.at(now).cpu(cpu).tid(tid).does(action);
            return self.wake(sleeper, None);
        }
        match on_cpu {
            Some(thread) if self.threads[thread].work_left == 0 => self.next_step(cpu, thread),
            _ if self.ready.is_empty() => {}
            Some(thread) if self.threads[thread].quantum_left > 0 => {}
            _ => self.switch(cpu, Doing::Ready),
        }
    }

    fn next_step(&mut self, cpu: u16, thread: usize) {
        if let Some(lock) = self.threads[thread].lock.take() {
            self.unlock(cpu, thread, lock);
            return self.start_work(thread);
        }
        match self.rng.usize(..LOCKS + 2) {
            LOCKS => self.start_work(thread),
            lock @ 0..LOCKS => {
                self.threads[thread].lock = Some(lock);
                self.locks[lock].push_back(thread);
                if self.locks[lock].len() == 1 {
                    return self.start_work(thread);
                }
                self.threads[thread].function = format!("lock_{lock}");
                self.switch(cpu, Doing::Waiting(Some(reason::ALERT_BY_THREAD_ID)));
            }
            _ => {
                self.threads[thread].alarm = Some(self.tick + self.rng.u64(1..20));
                self.threads[thread].function = "sleep".into();
                self.switch(cpu, Doing::Waiting(Some(reason::DELAY_EXECUTION)));
            }
        }
    }

    fn start_work(&mut self, thread: usize) {
        let thread = &mut self.threads[thread];
        thread.work_left = self.rng.u32(1..10);
        thread.function = match thread.lock {
            Some(lock) => format!("hold_{lock}"),
            None => format!("work_{}", self.rng.u32(..4)),
        };
    }

    fn unlock(&mut self, cpu: u16, thread: usize, lock: usize) {
        self.locks[lock].pop_front();
        if let Some(&next) = self.locks[lock].front() {
            let (now, stack) = (self.now(), stack(&format!("unlock_{lock}")));
            let event = self.run.script.at(now).cpu(cpu).tid(Simulation::tid(thread));
            event.stack(&stack).ready(Simulation::tid(next));
            self.wake(next, Some(thread));
        }
    }

    fn wake(&mut self, thread: usize, waker: Option<usize>) {
        for moment in self.run.truth[thread].iter_mut().skip(self.threads[thread].off_since) {
            moment.waker = waker;
        }
        (self.threads[thread].doing, self.threads[thread].alarm) = (Doing::Ready, None);
        self.ready.push_back(thread);
    }

    /// Gives `cpu` to the first ready thread, or to none. The thread on it goes on to be `doing`.
    fn switch(&mut self, cpu: u16, doing: Doing) {
        let incoming = self.ready.pop_front();
        let outgoing = std::mem::replace(&mut self.cpus[usize::from(cpu)], incoming);
        let (state, reason) = match (outgoing, &doing) {
            (None, _) => (state::RUNNING, reason::EXECUTIVE),
            (_, &Doing::Waiting(Some(reason))) => (state::WAITING, reason),
            _ => (state::READY, reason::QUANTUM_END),
        };
        if let Some(thread) = outgoing {
            self.ready.extend((doing == Doing::Ready).then_some(thread));
            self.run.switches[thread] += 1;
            (self.threads[thread].doing, self.threads[thread].off_since) =
                (doing, self.tick as usize);
        }
        let frames = incoming.map(|thread| self.resume(thread, cpu)).unwrap_or_default();
        let (now, [incoming, outgoing]) =
            (self.now(), [incoming, outgoing].map(|thread| thread.map_or(0, Simulation::tid)));
        self.run
            .script
            .at(now)
            .cpu(cpu)
            .tid(incoming)
            .stack(&frames)
            .switch(outgoing, state, reason);
    }

    /// Returns the stack in which the thread had stopped.
    fn resume(&mut self, number: usize, cpu: u16) -> String {
        let thread = &mut self.threads[number];
        for moment in self.run.truth[number].iter_mut().skip(thread.off_since) {
            moment.function.clone_from(&thread.function);
        }
        (thread.doing, thread.quantum_left) = (Doing::Running(cpu), QUANTUM_TICKS);
        let frames = stack(&thread.function);
        if thread.work_left == 0 {
            self.start_work(number);
        }
        frames
    }

    fn spend_tick(&mut self) {
        let middle = self.now() + TICK / 2;
        for (number, thread) in self.threads.iter_mut().enumerate() {
            let mut moment =
                Moment { doing: thread.doing.clone(), function: String::new(), waker: None };
            if let Doing::Running(cpu) = thread.doing {
                thread.work_left = thread.work_left.saturating_sub(1);
                thread.quantum_left = thread.quantum_left.saturating_sub(1);
                moment.function.clone_from(&thread.function);
                let sample = self.run.script.at(middle).cpu(cpu).tid(Simulation::tid(number));
                sample.stack(&stack(&thread.function)).sample();
            }
            self.run.truth[number].push(moment);
        }
        self.tick += 1;
    }
}

/// Its frames read back as `ntdll!?`, `bakery!main` and `bakery!` with `function`.
fn stack(function: &str) -> String {
    format!("ntdll!start;bakery!main;bakery!{function}")
}
