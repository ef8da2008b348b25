//! Writes a virtual memory trace: `cargo run --release --example memory_trace -- --help`.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::PathBuf;

use clap::Parser;
use stackpipe_testkit::memory::Simulation;
use stackpipe_testkit::{Options, write_etl};

/// Writes a seeded trace of VirtualAlloc and VirtualFree calls, and prints its right answer: the
/// committed bytes that are live at the end
#[derive(Parser)]
struct Flags {
    /// The file to write
    output: PathBuf,
    /// The number of calls
    #[arg(long, default_value_t = 100_000)]
    calls: usize,
    /// The number of live blocks that the trace settles at
    #[arg(long, default_value_t = 10_000)]
    blocks: usize,
    /// Record a stack for each call
    #[arg(long)]
    stacks: bool,
    /// The seed
    #[arg(long, default_value_t = 1)]
    seed: u64,
}

fn main() -> io::Result<()> {
    let flags = Flags::parse();
    let mut simulation = Simulation::new(flags.seed, flags.blocks, flags.stacks);
    let calls = simulation.by_ref().take(flags.calls);
    let events = Simulation::prologue().events.into_iter().chain(calls);
    write_etl(BufWriter::new(File::create(&flags.output)?), &Options::default(), events)?;
    println!("{}", simulation.truth.iter().map(|truth| truth.live).sum::<u64>());
    Ok(())
}
