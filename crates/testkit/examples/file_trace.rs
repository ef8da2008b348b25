//! Writes a trace of file or network I/O: `cargo run --release --example file_trace -- --help`.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::PathBuf;

use clap::Parser;
use stackpipe_testkit::etl::file::{Logger, Request};
use stackpipe_testkit::etl::{Header, Record};
use stackpipe_testkit::load::Load;
use stackpipe_testkit::{Action, Event, Log, Options, Width, write_etl};

/// Each file is opened, read and written, and closed, in this many operations.
const OPERATIONS_PER_FILE: u64 = 8;
const FILES: u64 = 10_000;
const PEERS: u64 = 1000;

/// Writes the trace that cpu_trace would, with an operation on a file in place of each sample
#[derive(Parser)]
struct Flags {
    /// The file to write
    output: PathBuf,
    #[command(flatten)]
    load: Load,
    /// Write TCP sends and receives instead
    #[arg(long)]
    network: bool,
    /// Give all operations on one file or peer the same stack. Otherwise nearly all differ
    #[arg(long)]
    same_stacks: bool,
}

fn file_of(sample: &Event, number: u64) -> u64 {
    (number / OPERATIONS_PER_FILE * 31 + u64::from(sample.cpu)) % FILES
}

/// The start and the end of the `number`th operation of a CPU.
fn file_operation(sample: &Event, number: u64) -> Vec<Record> {
    let cpu = u64::from(sample.cpu);
    let file = file_of(sample, number);
    let request = Request {
        logger: Logger::KernelV3,
        width: Width::Bits64,
        tid: sample.tid,
        irp: 0x1000 + cpu,
        object: 0x2000 + cpu,
        key: 0x10_0000 + file,
    };
    let start = match number % OPERATIONS_PER_FILE {
        0 => request.create(&format!(r"C:\orders\{file}.json")),
        1..=4 => request.read(4096),
        5 | 6 => request.write(4096),
        _ => request.close(),
    };
    vec![start, request.end(4096, 0)]
}

fn transfer(number: u64, pid: u32) -> Vec<Record> {
    let send_or_receive = Header::PerfInfo(6, 10 + (number % 2) as u8);
    let record = Record::new(Width::Bits64, send_or_receive, 2).u32(pid).u32(1460);
    let record = record.bytes(&[192, 0, 2, 7, 192, 0, 2, 1]).u16((number % PEERS) as u16);
    vec![record.u16(1).zeros(20)]
}

fn main() -> io::Result<()> {
    let flags = Flags::parse();
    let log = Log { cpus: flags.load.cpus, ..Log::default() };
    let mut counts = vec![0; log.cpus.into()];
    let mut process = 0;
    let mut stacks = HashMap::new();
    let events = flags.load.events().flat_map(|mut event| {
        if let Action::Process { pid, .. } = event.action {
            process = pid;
        }
        if !matches!(event.action, Action::Sample(_)) {
            return vec![event];
        }
        let count = &mut counts[usize::from(event.cpu)];
        let records =
            if flags.network { transfer(*count, process) } else { file_operation(&event, *count) };
        if flags.same_stacks {
            let subject = if flags.network { *count % PEERS } else { file_of(&event, *count) };
            event.stack = stacks.entry(subject).or_insert(event.stack).clone();
        }
        *count += 1;
        let logged =
            |(at, record)| Event { action: Action::Raw(record), walked: at == 0, ..event.clone() };
        records.into_iter().enumerate().map(logged).collect()
    });
    let out = BufWriter::new(File::create(&flags.output)?);
    write_etl(out, &Options { log, ..Options::default() }, events).map(drop)
}
