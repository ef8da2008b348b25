//! Plays the plans of threads on a few CPUs, and logs what Windows would.
//!
//! Time moves in ticks. Within one, timers fire, CPUs switch, threads act and the profiler samples,
//! each at a microsecond of its own, so that every stack has one possible owner.

use std::collections::{BTreeMap, VecDeque};

use crate::{Action, Context, Disk, Life, Script, reason, state};

pub(super) const CPUS: u16 = 4;
pub(super) const COUNTERS: [&str; 2] = ["InstructionRetired", "TotalCycles"];
const TICK: u64 = 10;
const QUANTUM: u64 = 15_000;
const CYCLES_PER_TICK: u64 = 3000 * TICK;
const SWAP: &str = "nt!KiSwapThread;nt!SwapContext";

/// One thing that a thread does. Durations are microseconds.
pub(super) enum Step {
    /// Computes for some time, at so many instructions a cycle.
    Run(u64, f64),
    /// Waits for some time, with a wait reason.
    Sleep(u64, u8),
    /// Takes one count of a semaphore, and waits if there is none.
    Take(&'static str),
    /// Gives one count to a semaphore.
    Give(&'static str),
    Log(Action),
    /// Logs up to three things in one tick. The last has the stack.
    LogAll(Vec<Action>),
}

/// A thread, and the steps that it still has to take, each with its stack.
pub(super) struct Plan {
    pid: u32,
    tid: u32,
    steps: VecDeque<(Step, String)>,
    /// Where it goes on when it next gets a CPU.
    resumes_in: String,
}

impl Plan {
    pub fn new(script: &mut Script, pid: u32, tid: u32, name: &str, start: &str) -> Self {
        let action = Action::Thread { life: Life::Start, pid, name: name.to_owned() };
        script.at(0).tid(tid).stack(start).does(action);
        Self { pid, tid, steps: VecDeque::new(), resumes_in: String::new() }
    }

    pub fn push(&mut self, step: Step, stack: impl Into<String>) {
        self.steps.push_back((step, stack.into()));
    }

    pub fn log(&mut self, action: Action, stack: impl Into<String>) {
        self.push(Step::Log(action), stack);
    }

    /// Issues a disk operation and waits for it.
    pub fn disk(&mut self, kind: Disk, file: &str, bytes: u32, duration: u64, stack: &str) {
        let irp = 0xFFFF_E000_0000_0000 | u64::from(self.tid) << 12;
        let file = format!(r"\Device\HarddiskVolume3\{file}");
        self.log(Action::DiskStart { kind, irp }, format!("{stack};storport.sys!StartIo"));
        self.push(Step::Sleep(duration, reason::EXECUTIVE), format!("{stack};nt!KeWait"));
        self.log(Action::DiskEnd { kind, irp, file, bytes, duration }, "");
    }
}

#[derive(Default)]
struct Cpu {
    running: Option<Plan>,
    /// The thread that has just stopped running, with its state and wait reason.
    leaving: Option<(u32, u8, u8)>,
    since: u64,
    instructions: u64,
    cycles: u64,
}

/// A count, and the waiters with the time that each came.
type Semaphore = (u32, VecDeque<(u64, Plan)>);

struct Scheduler<'a> {
    script: &'a mut Script,
    now: u64,
    ready: VecDeque<Plan>,
    sleeping: Vec<(u64, Plan)>,
    semaphores: BTreeMap<&'static str, Semaphore>,
}

/// Plays until no thread can go on.
pub(super) fn run(script: &mut Script, plans: Vec<Plan>) {
    let (ready, sleeping, semaphores) = (plans.into(), Vec::new(), BTreeMap::new());
    let mut scheduler = Scheduler { script, now: 0, ready, sleeping, semaphores };
    let mut cpus: [Cpu; CPUS as usize] = Default::default();
    while !(scheduler.ready.is_empty() && scheduler.sleeping.is_empty())
        || cpus.iter().any(|cpu| cpu.running.is_some() || cpu.leaving.is_some())
    {
        scheduler.now += TICK;
        scheduler.fire_timer(cpus[0].running.as_ref().map_or(0, |plan| plan.tid));
        for (number, cpu) in (0..).zip(&mut cpus) {
            scheduler.dispatch(number, cpu);
        }
        for (number, cpu) in (0..).zip(&mut cpus) {
            scheduler.step(number, cpu);
        }
    }
}

impl Scheduler<'_> {
    fn fire_timer(&mut self, bystander: u32) {
        if let Some(due) = self.sleeping.iter().position(|(until, _)| *until <= self.now) {
            let (_, plan) = self.sleeping.remove(due);
            let ready = Action::Ready { readied: plan.tid, from_dpc: true };
            let dpc = Action::Interrupt { context: Context::Dpc, duration: 2 };
            self.script.at(self.now).tid(bystander).does(ready);
            self.script.at(self.now + 1).stack("nt!KiTimerExpiration").does(dpc);
            self.ready.push_back(plan);
        }
    }

    fn dispatch(&mut self, number: u16, cpu: &mut Cpu) {
        let expired = self.now - cpu.since >= QUANTUM && !self.ready.is_empty();
        if let Some(mut plan) = cpu.running.take_if(|_| expired) {
            cpu.leaving = Some((plan.tid, state::READY, reason::QUANTUM_END));
            plan.resumes_in += ";nt!KiQuantumEnd";
            self.ready.push_back(plan);
        }
        if cpu.running.is_some() || (cpu.leaving.is_none() && self.ready.is_empty()) {
            return;
        }
        let (outgoing, state, reason) = cpu.leaving.take().unwrap_or((0, state::RUNNING, 0));
        (cpu.running, cpu.since) = (self.ready.pop_front(), self.now);
        let mut switch = self.script.at(self.now + 2).cpu(number);
        if let Some(plan) = &cpu.running {
            switch = switch.tid(plan.tid);
            if !plan.resumes_in.is_empty() {
                switch = switch.stack(&format!("{};{SWAP}", plan.resumes_in));
            }
        }
        let counters = vec![cpu.instructions, cpu.cycles];
        switch.does(Action::Switch { outgoing, state, reason, counters });
    }

    fn step(&mut self, number: u16, cpu: &mut Cpu) {
        let Some(mut plan) = cpu.running.take() else { return };
        let event = self.script.at(self.now + 5).cpu(number).tid(plan.tid);
        let Some((step, stack)) = plan.steps.pop_front() else {
            event.thread(Life::End, plan.pid);
            cpu.leaving = Some((plan.tid, state::TERMINATED, 0));
            return;
        };
        let event = event.stack(&stack);
        if !stack.is_empty() {
            plan.resumes_in.clone_from(&stack);
        }
        cpu.cycles += CYCLES_PER_TICK;
        match step {
            Step::Run(duration, speed) => {
                cpu.instructions += (CYCLES_PER_TICK as f64 * speed) as u64;
                if self.now.is_multiple_of(1000) {
                    event.sample();
                }
                if duration > TICK {
                    plan.steps.push_front((Step::Run(duration - TICK, speed), stack));
                }
            }
            Step::Log(action) => drop(event.does(action)),
            Step::LogAll(actions) => {
                for (before_last, action) in (0..3).zip(actions.into_iter().rev()) {
                    let event = self.script.at(self.now + 5 - before_last).cpu(number);
                    let stack = if before_last == 0 { &stack } else { "" };
                    event.tid(plan.tid).stack(stack).does(action);
                }
            }
            Step::Sleep(duration, reason) => {
                cpu.leaving = Some((plan.tid, state::WAITING, reason));
                return self.sleeping.push((self.now + duration, plan));
            }
            Step::Take(name) => match self.semaphores.entry(name).or_default() {
                (0, waiters) => {
                    cpu.leaving = Some((plan.tid, state::WAITING, reason::USER_REQUEST));
                    return waiters.push_back((self.now, plan));
                }
                (count, _) => *count -= 1,
            },
            Step::Give(name) => {
                let (count, waiters) = self.semaphores.entry(name).or_default();
                match waiters.pop_front() {
                    // One that began to wait in this tick has not left its CPU yet.
                    Some(waiter) if waiter.0 == self.now => {
                        waiters.push_front(waiter);
                        plan.steps.push_front((step, stack));
                    }
                    Some((_, waiter)) => {
                        event.ready(waiter.tid);
                        self.ready.push_back(waiter);
                    }
                    None => *count += 1,
                }
            }
        }
        cpu.running = Some(plan);
    }
}
