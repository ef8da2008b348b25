//! Writes a scheduling trace: `cargo run --release --example switch_trace -- --help`.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::PathBuf;

use clap::Parser;
use stackpipe_testkit::scheduling::Simulation;
use stackpipe_testkit::{Action, Event, Options, write_etl};

/// Writes a seeded trace of threads that compute, sleep and contend for locks
#[derive(Parser)]
struct Flags {
    /// The file to write
    output: PathBuf,
    /// The number of context switches
    #[arg(long, default_value_t = 100_000)]
    switches: u64,
    /// The number of CPUs
    #[arg(long, default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..))]
    cpus: u16,
    /// The number of threads
    #[arg(long, default_value_t = 12, value_parser = clap::value_parser!(u16).range(1..))]
    threads: u16,
    /// Record stacks and CPU samples too
    #[arg(long)]
    stacks: bool,
    /// The seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> io::Result<()> {
    let flags = Flags::parse();
    let mut switches = 0;
    let events = Simulation::events(flags.seed, flags.cpus, flags.threads.into())
        .filter(|event| flags.stacks || !matches!(event.action, Action::Sample(_)))
        .map(|event| if flags.stacks { event } else { Event { stack: String::new(), ..event } })
        .take_while(|event| {
            switches += u64::from(matches!(event.action, Action::Switch { .. }));
            switches <= flags.switches
        });
    let mut options = Options::default();
    options.log.cpus = flags.cpus;
    write_etl(BufWriter::new(File::create(&flags.output)?), &options, events).map(drop)
}
