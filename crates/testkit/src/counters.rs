//! Hardware counters for a [simulated run](crate::scheduling) in which one thread misses the
//! caches.
//!
//! Each thread counts at a fixed rate, so the truth is its ticks times that rate. The run can be
//! written with counters on its switches, or as the files of Intel PCM and Harvester.

use crate::scheduling::{self, BEGINNING, Doing, TICK};
use crate::{Action, Script};

/// The number of the thread that misses the caches.
pub const HOSTILE: usize = 2;
/// Counter files have whole milliseconds, so the run is slowed down this many times.
const SLOWER: u64 = 50;
/// The counters that switches carry: the first three of [`Counts`].
pub const SWITCH_COUNTERS: [&str; 3] = ["InstructionRetired", "TotalCycles", "LLCMisses"];

/// Instructions, cycles, and L3, L2 and TLB misses. Half of the L1 misses hit in L2.
pub type Counts = [u64; 5];

/// The releases of PCM that write differently.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pcm {
    /// Up to 201902: semicolons, and a core's counts only per tick.
    Semicolons,
    /// Up to 202009: commas, and a group named once.
    Commas,
    /// A group named in every cell.
    Current,
}

/// A finished run.
#[derive(Debug)]
pub struct Simulation {
    /// The trace, without counters.
    pub script: Script,
    /// For each thread, the ticks that it ran.
    pub ticks_run: Vec<u64>,
    /// For each tick and CPU, the number of the thread that ran.
    ran: Vec<Vec<Option<usize>>>,
}

/// What a CPU counts in one tick of a thread, or of idling. PCM's two decimals hold it exactly.
pub fn rate(thread: Option<usize>) -> Counts {
    match thread {
        Some(HOSTILE) => [3_000_000, 15_000_000, 60_000, 100_000, 40_000],
        Some(_) => [30_000_000, 15_000_000, 10_000, 20_000, 1_000],
        None => [10_000, 20_000, 0, 0, 0],
    }
}

impl Simulation {
    /// Simulates at least `ticks` ticks of 5 ms.
    pub fn new(seed: u64, cpus: u16, threads: usize, ticks: u64) -> Self {
        let scheduling::Simulation { mut script, truth, .. } =
            scheduling::Simulation::new(seed, cpus, threads, ticks);
        script.events.retain(|event| !matches!(event.action, Action::Sample(_)));
        for event in &mut script.events {
            (event.time, event.stack) = (event.time * SLOWER, String::new());
        }
        let mut ran = vec![vec![None; cpus.into()]; truth[0].len()];
        let mut ticks_run = vec![0; threads];
        for (thread, moments) in truth.iter().enumerate() {
            for (tick, moment) in moments.iter().enumerate() {
                if let Doing::Running(cpu) = moment.doing {
                    ran[tick][usize::from(cpu)] = Some(thread);
                    ticks_run[thread] += 1;
                }
            }
        }
        Self { script, ticks_run, ran }
    }

    /// The trace with [`SWITCH_COUNTERS`] on its switches.
    pub fn with_counters(&self) -> Script {
        let mut script = self.script.clone();
        script.options.counters = SWITCH_COUNTERS.map(String::from).into();
        for event in &mut script.events {
            if let Action::Switch { counters, .. } = &mut event.action {
                let ticks = (event.time / SLOWER - BEGINNING) / TICK;
                *counters = self.counted(event.cpu.into(), 0..ticks as usize)[..3].into();
            }
        }
        script
    }

    /// What all CPUs counted.
    pub fn total(&self) -> Counts {
        sum(self.ran.iter().flatten().map(|&thread| rate(thread)))
    }

    fn counted(&self, cpu: usize, ticks: std::ops::Range<usize>) -> Counts {
        sum(self.ran[ticks].iter().map(|cpus| rate(cpus[cpu])))
    }

    /// For each run of `ticks` ticks, its end and length in microseconds and what each CPU counted.
    fn rows(&self, ticks: usize) -> impl Iterator<Item = (u64, u64, Vec<Counts>)> {
        (0..self.ran.len()).step_by(ticks).map(move |first| {
            let end = (first + ticks).min(self.ran.len());
            let cpus = (0..self.ran[0].len()).map(|cpu| self.counted(cpu, first..end)).collect();
            ((BEGINNING + end as u64 * TICK) * SLOWER, (end - first) as u64 * TICK * SLOWER, cpus)
        })
    }

    /// The file that PCM would write with a row every `ticks` ticks.
    pub fn to_pcm(&self, release: Pcm, ticks: usize) -> String {
        let rows = self.rows(ticks).map(|(end, _, cpus)| release.row(end, &cpus));
        release.header(self.ran[0].len()) + &rows.collect::<String>()
    }

    /// The file that Harvester would write; its later releases count `invalidations` too.
    pub fn to_harvester(&self, invalidations: bool) -> String {
        let mut text = String::from("BEGIN\r\n");
        for (number, (end, length, cpus)) in self.rows(1).enumerate() {
            let ([hour, minute, second, milli], is_cache) = (clock(end), number % 2 == 0);
            let kind = if is_cache { "CACHE" } else { "TLB" };
            text += &format!("{hour}:{minute}:{second}:{milli};{length};{kind}");
            for [instructions, cycles, l3, l2, tlb] in cpus {
                text += &format!(";{};{cycles};", instructions as f64 / cycles as f64);
                text += &match (is_cache, invalidations) {
                    (false, _) => format!("{tlb};0.01"),
                    (true, false) => format!("{l3};{l2};{};{l2};0.1;0.1", l2 - l3),
                    (true, true) => {
                        format!("{l3};{l2};{};{l2};0.1;0.1;{};{l3};0.5", l2 - l3, l3 / 2)
                    }
                };
            }
            text += "\r\n";
        }
        text
    }
}

impl Pcm {
    /// Millions of nominal ticks in a row. Only its products with EXEC and FREQ matter.
    const TICKS: f64 = 100.0;

    fn line(self, cells: &[String]) -> String {
        let delimiter = if self == Self::Semicolons { ";" } else { "," };
        format!("{}{delimiter}\n", cells.join(delimiter))
    }

    fn core_metrics(self) -> &'static [&'static str] {
        let all = &["EXEC", "IPC", "FREQ", "L3MISS", "L2MISS", "L2HIT", "TEMP", "INST", "ACYC"];
        if self == Self::Semicolons { &all[..7] } else { all }
    }

    /// The two header rows.
    pub fn header(self, cpus: usize) -> String {
        let system = ("System".to_owned(), &["Date", "Time", "IPC", "TIME(ticks)"][..]);
        let cores = (0..cpus).map(|cpu| (format!("Core{cpu} (Socket 0)"), self.core_metrics()));
        let (mut groups, mut metrics) = (Vec::new(), Vec::new());
        for (group, names) in [system].into_iter().chain(cores) {
            for (at, name) in names.iter().enumerate() {
                groups.push(if at == 0 || self == Self::Current {
                    group.clone()
                } else {
                    "".into()
                });
                metrics.push(name.to_string());
            }
        }
        self.line(&groups) + &self.line(&metrics)
    }

    /// The row that ends `end` microseconds into a trace, on a clock in UTC.
    pub fn row(self, end: u64, cpus: &[Counts]) -> String {
        let [hour, minute, second, milli] = clock(end);
        let time = format!("{hour:02}:{minute:02}:{second:02}.{milli:03}");
        let mut cells = vec!["2024-01-01".into(), time, "1.00".into(), Self::TICKS.to_string()];
        for counts in cpus {
            let [instructions, cycles, l3, l2, _] = counts.map(|count| count as f64 / 1e6);
            let [exec, freq] = [instructions, cycles].map(|it| format!("{:.4}", it / Self::TICKS));
            let [ipc, l3, l2, instructions, cycles] =
                [instructions / cycles, l3, l2, instructions, cycles].map(|it| format!("{it:.2}"));
            let all = [exec, ipc, freq, l3, l2, "0.50".into(), "N/A".into(), instructions, cycles];
            cells.extend(all.into_iter().take(self.core_metrics().len()));
        }
        self.line(&cells)
    }
}

fn sum(all: impl Iterator<Item = Counts>) -> Counts {
    all.fold(Counts::default(), |sum, counts| std::array::from_fn(|at| sum[at] + counts[at]))
}

/// The hour, minute, second and millisecond. Scripted traces begin at midnight.
fn clock(micros: u64) -> [u64; 4] {
    let millis = micros / 1000;
    [millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60, millis % 1000]
}
