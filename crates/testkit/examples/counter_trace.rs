//! Writes a long run with hardware counters: `cargo run --release --example counter_trace -- --help`.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use clap::Parser;
use fastrand::Rng;
use stackpipe_testkit::counters::{Pcm, SWITCH_COUNTERS, rate};
use stackpipe_testkit::{Action, Event, Script, reason, state, write_etl};

const STEP: u64 = 50_000;
const THREADS_PER_CPU: usize = 4;

/// Writes a seeded trace in which each CPU switches once in every 50 ms, with counters
#[derive(Parser)]
struct Flags {
    /// The file to write
    output: PathBuf,
    /// The length of the run
    #[arg(long, default_value_t = 60)]
    seconds: u64,
    /// The number of CPUs
    #[arg(long, default_value_t = 64)]
    cpus: u16,
    /// Write the CSV of Intel PCM for such a run instead, with a row every 50 ms
    #[arg(long)]
    pcm: bool,
}

fn main() -> io::Result<()> {
    let flags = Flags::parse();
    let (mut out, mut rng) = (BufWriter::new(File::create(&flags.output)?), Rng::with_seed(1));
    let (cpus, steps) = (usize::from(flags.cpus), flags.seconds * 1_000_000 / STEP);
    if flags.pcm {
        out.write_all(Pcm::Current.header(cpus).as_bytes())?;
        for step in 1..=steps {
            let counts: Vec<_> =
                (0..cpus).map(|_| rate(Some(rng.usize(..THREADS_PER_CPU)))).collect();
            out.write_all(Pcm::Current.row(step * STEP, &counts).as_bytes())?;
        }
        return out.flush();
    }
    let tid = |cpu: usize, turn: usize| (100 + 4 * (cpu * THREADS_PER_CPU + turn)) as u32;
    let mut script = Script::default();
    (script.options.log.cpus, script.options.counters) =
        (flags.cpus, SWITCH_COUNTERS.map(String::from).into());
    script.process(40, "oven.exe");
    for thread in 0..cpus * THREADS_PER_CPU {
        script.thread(40, tid(0, thread));
    }
    let mut totals = vec![vec![0; SWITCH_COUNTERS.len()]; cpus];
    let switches = (0..steps).flat_map(|step| {
        let turn = step as usize % THREADS_PER_CPU;
        let switch = |(cpu, totals): (usize, &mut Vec<u64>)| {
            totals.iter_mut().zip(rate(Some(turn))).for_each(|(total, count)| *total += count);
            let (outgoing, counters) = (tid(cpu, turn), totals.clone());
            let (state, reason) = (state::READY, reason::QUANTUM_END);
            Event {
                time: step * STEP + rng.u64(1..STEP),
                cpu: cpu as u16,
                tid: tid(cpu, (turn + 1) % THREADS_PER_CPU),
                stack: String::new(),
                walked: false,
                action: Action::Switch { outgoing, state, reason, counters },
            }
        };
        let mut events: Vec<_> = totals.iter_mut().enumerate().map(switch).collect();
        events.sort_by_key(|event| event.time);
        events
    });
    write_etl(out, &script.options, script.events.into_iter().chain(switches))?.flush()
}
