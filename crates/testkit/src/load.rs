//! A busy server, for CPU traces of any size.
//!
//! Its stacks form one call tree. A stack is computed from its number, whose digits choose the
//! callee at each fork, so that no table of stacks is needed and no two numbers give the same one.

use fastrand::Rng;

use crate::{Action, Context, Event, Life, Script, reason, state};

/// The shape of the trace.
#[derive(Clone, Debug, clap::Args)]
pub struct Load {
    /// Decides everything that looks random
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    /// CPU samples, none of them idle
    #[arg(long, default_value_t = 100_000)]
    pub samples: u64,
    /// Distinct stacks; all are used if there are as many samples
    #[arg(long, default_value_t = 10_000, value_parser = clap::value_parser!(u64).range(1..1 << 31))]
    pub stacks: u64,
    /// Frames in a typical stack
    #[arg(long, default_value_t = 30)]
    pub depth: u32,
    /// CPUs
    #[arg(long, default_value_t = 8, value_parser = clap::value_parser!(u16).range(1..))]
    pub cpus: u16,
    /// Threads; at least two for each CPU are made
    #[arg(long, default_value_t = 32)]
    pub threads: u32,
    /// Context switches for each sample, each with a wake-up and with stacks
    #[arg(long, default_value_t = 0, value_parser = clap::value_parser!(u64).range(..500))]
    pub switches: u64,
    /// All of the server's code is jitted, so that the trace names it
    #[arg(long)]
    pub jitted: bool,
}

const PID: u32 = 4000;
const FUNCTIONS: u64 = 20_000;
const MODULES: [&str; 5] = ["server", "router", "store", "codec", "runtime"];
const CALLEES: u64 = 4;
const THREAD_START: &str = "ntdll!RtlUserThreadStart;kernel32.dll!BaseThreadInitThunk";
const SYSTEM_CALL: &str = "ntdll!NtWriteFile;nt!KiSystemService;nt!NtWriteFile;ntfs.sys!Write";
const WAIT: &str =
    "ntdll!NtWaitForSingleObject;nt!KiSystemService;nt!KiCommitThreadWait;nt!SwapContext";
const WAKE: &str = "ntdll!NtSetEvent;nt!KiSystemService;nt!KeSetEvent;nt!KiReadyThread";

impl Load {
    /// The events, in time order.
    pub fn events(&self) -> impl Iterator<Item = Event> {
        let extension = if self.jitted { "" } else { ".dll" };
        let name =
            |n| format!("{}{extension}!Part{}.step{}", MODULES[n % MODULES.len()], n / 50, n % 50);
        let mut server = Server {
            load: self,
            rng: Rng::with_seed(self.seed),
            frames: (0..FUNCTIONS as usize).map(name).collect(),
            threads_per_cpu: (self.threads / u32::from(self.cpus)).max(2),
            running: vec![0; self.cpus.into()],
            samples: 0,
        };
        let milliseconds = self.samples.div_ceil(self.cpus.into());
        server
            .start()
            .into_iter()
            .chain((0..milliseconds).flat_map(move |ms| server.millisecond(ms)))
    }
}

struct Server<'a> {
    load: &'a Load,
    rng: Rng,
    frames: Vec<String>,
    threads_per_cpu: u32,
    /// Which of its own threads each CPU runs.
    running: Vec<u32>,
    samples: u64,
}

impl Server<'_> {
    fn start(&self) -> Vec<Event> {
        let mut script = Script::default();
        script.process(PID, "server.exe").at(0).interval(10_000);
        for cpu in 0..self.load.cpus {
            for thread in 0..self.threads_per_cpu {
                script.at(0).tid(self.tid(cpu, thread)).thread(Life::DcStart, PID);
            }
        }
        script.events
    }

    fn tid(&self, cpu: u16, thread: u32) -> u32 {
        PID + 4 * (1 + u32::from(cpu) * self.threads_per_cpu + thread)
    }

    fn millisecond(&mut self, ms: u64) -> Vec<Event> {
        let (mut events, switches) = (Vec::new(), self.load.switches);
        for turn in 0..switches {
            for cpu in 0..self.load.cpus {
                events.extend(self.switch(1000 * ms + 1 + turn * (998 / switches), cpu));
            }
        }
        for cpu in 0..self.load.cpus {
            if switches == 0 {
                self.running[usize::from(cpu)] = self.rng.u32(..self.threads_per_cpu);
            }
            if self.samples < self.load.samples {
                events.push(self.sample(1000 * (ms + 1), cpu));
            }
        }
        events.sort_by_key(|event| event.time);
        events
    }

    /// The running thread wakes another, and then waits.
    fn switch(&mut self, time: u64, cpu: u16) -> [Event; 2] {
        let running = &mut self.running[usize::from(cpu)];
        let next = (*running + self.rng.u32(1..self.threads_per_cpu)) % self.threads_per_cpu;
        let [outgoing, incoming] =
            [std::mem::replace(running, next), next].map(|n| self.tid(cpu, n));
        let (state, reason) = (state::WAITING, reason::USER_REQUEST);
        let ready = Action::Ready { readied: incoming, from_dpc: false };
        let switch = Action::Switch { outgoing, state, reason, counters: Vec::new() };
        [(time, outgoing, WAKE, ready), (time + 1, incoming, WAIT, switch)].map(
            |(time, tid, call, action)| {
                let number = self.popular_stack();
                Event { time, cpu, tid, stack: self.stack(number, call), walked: true, action }
            },
        )
    }

    /// The first samples visit every stack once, in scattered order.
    fn sample(&mut self, time: u64, cpu: u16) -> Event {
        const PRIME: u64 = 4_294_967_291;
        let number = match self.samples < self.load.stacks {
            true => self.samples * PRIME % self.load.stacks,
            false => self.popular_stack(),
        };
        self.samples += 1;
        let stack = self.stack(number, if number % 7 == 0 { SYSTEM_CALL } else { "" });
        let tid = self.tid(cpu, self.running[usize::from(cpu)]);
        Event { time, cpu, tid, stack, walked: true, action: Action::Sample(Context::Thread) }
    }

    fn popular_stack(&mut self) -> u64 {
        let limit = self.rng.u64(..self.load.stacks);
        self.rng.u64(..=limit)
    }

    fn stack(&self, number: u64, call: &str) -> String {
        let forks = self.load.stacks.ilog(CALLEES) + 1;
        let frames_per_fork = (self.load.depth.saturating_sub(2) / forks).max(1);
        let mut stack = String::with_capacity(32 * self.load.depth as usize) + THREAD_START;
        let mut path = self.load.seed;
        for fork in (0..forks).rev() {
            let mut rng = Rng::with_seed(path);
            let digit = number / CALLEES.pow(fork) % CALLEES;
            let mut function = (rng.u64(..FUNCTIONS) + digit) % FUNCTIONS;
            path = rng.u64(..).wrapping_add(digit);
            rng.seed(path ^ function);
            for _ in 0..rng.u32(1..2 * frames_per_fork) {
                stack.extend([";", &self.frames[function as usize]]);
                function = rng.u64(..FUNCTIONS);
            }
        }
        if !call.is_empty() {
            stack.extend([";", call]);
        }
        stack
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    #[test]
    fn has_the_samples_and_stacks_asked_for() {
        let (samples, stacks) = (7001, 5000);
        let load = Load {
            seed: 3,
            samples,
            stacks,
            depth: 12,
            cpus: 4,
            threads: 9,
            switches: 1,
            jitted: true,
        };
        let events: Vec<_> = load.events().collect();
        assert!(events.is_sorted_by_key(|event| event.time));
        let sampled = events.iter().filter(|event| matches!(event.action, Action::Sample(_)));
        assert_eq!(sampled.clone().count() as u64, samples);
        assert_eq!(sampled.map(|event| &event.stack).collect::<HashSet<_>>().len() as u64, stacks);
    }
}
