//! Writes a CPU trace of any size: `cargo run --release --example cpu_trace -- --help`.

use std::fs::File;
use std::io::{self, BufWriter};
use std::path::PathBuf;

use clap::Parser;
use stackpipe_testkit::load::Load;
use stackpipe_testkit::{Log, Options, Stacks, write_etl, write_xperf};

/// Writes a seeded CPU trace
#[derive(Parser)]
struct Flags {
    /// The file to write
    output: PathBuf,
    #[command(flatten)]
    load: Load,
    /// Record stacks through this many stack keys
    #[arg(long)]
    keys: Option<usize>,
    /// Compress the buffers
    #[arg(long)]
    compress: bool,
    /// Record switches in compact batches
    #[arg(long)]
    compact: bool,
    /// Write xperf dumper text instead of ETL
    #[arg(long, conflicts_with_all = ["keys", "compress", "compact"])]
    xperf: bool,
}

fn main() -> io::Result<()> {
    let flags = Flags::parse();
    let options = Options {
        log: Log { cpus: flags.load.cpus, compressed: flags.compress, ..Log::default() },
        stacks: flags.keys.map_or(Stacks::Halves, Stacks::Keys),
        compact_switches: flags.compact,
        xperf_symbols: true,
        ..Options::default()
    };
    let out = BufWriter::new(File::create(&flags.output)?);
    match flags.xperf {
        true => write_xperf(out, &options, &[], flags.load.events()),
        false => write_etl(out, &options, flags.load.events()).map(drop),
    }
}
