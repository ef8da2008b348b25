//! The one fuzz target. `STACKPIPE_PARSER` names its parser; `scripts/fuzz.sh` builds and runs it.
//!
//! What is parsed goes on to one job that a tool could do with it. The input's checksum picks that
//! job and its options, so inputs stay plain files that the tools read too.

#![no_main]

mod counters;
mod events;
mod profiles;

use std::sync::LazyLock;

use fastrand::Rng;
use stackpipe_etl::EtlFiles;
use stackpipe_formats::ReadOptions;
use stackpipe_model::{Events, Grain, Needs, Result};
use stackpipe_stream::{Segment, StreamReader};
use stackpipe_trace::Progress;
use stackpipe_xperf::Dump;

const DEMO: &[u8] = include_bytes!("../fixtures/demo.etl");

static PARSER: LazyLock<String> = LazyLock::new(|| {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("there is no pool yet");
    std::env::var("STACKPIPE_PARSER").expect("STACKPIPE_PARSER is set")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // An error is a right answer to bad input. A panic, a hang or a huge allocation is not.
    let _ = run(&PARSER, input, &mut Rng::with_seed(crc32fast::hash(input).into()));
});

fn run(parser: &str, input: &[u8], rng: &mut Rng) -> Result<()> {
    let job = events::Job::pick(rng);
    match parser {
        "etl" => job.run(open_etl(input.to_vec(), job.needs()?)?, rng),
        "xpress" => job.run(open_etl(as_compressed_buffer(input), job.needs()?)?, rng),
        "xperf-csv" => {
            let dump = Dump::new(input.to_vec().into())?;
            job.run(stackpipe_trace::open(dump, job.needs()?, &Progress::default())?, rng)
        }
        "stream" => {
            let bytes = with_right_checksums(input);
            let mut stream = StreamReader::new(&bytes[..]);
            while let Some(segment) = stream.next_segment(job.needs()?)? {
                match segment {
                    Segment::Events(events) => job.run(events, rng)?,
                    Segment::Samples(samples) => profiles::run(samples, rng)?,
                }
            }
            Ok(())
        }
        "counters" => counters::of_file(input, rng),
        name => {
            let format = stackpipe_formats::by_name(name).and_then(|format| format.reader);
            let grain = pick(rng, &[Grain::COARSE, Grain::LABELLED, Grain::EXACT]);
            let options = ReadOptions { grain, ..ReadOptions::default() };
            stackpipe_formats::detect(input, &options).ok();
            let profile = (format.expect("a parser's name").read)(&mut &input[..], &options)?;
            profiles::run(profile.into(), rng)
        }
    }
}

fn open_etl(etl: Vec<u8>, needs: Needs) -> Result<Events<'static>> {
    let files = EtlFiles::new(vec![(String::new(), etl.into())])?;
    stackpipe_trace::open(files, needs, &Progress::default())
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

/// A trace whose second buffer has `body` as its compressed records.
fn as_compressed_buffer(body: &[u8]) -> Vec<u8> {
    const EXPANDED_BYTES: u32 = 4096;
    const COMPRESSED: u8 = 0x40;
    let mut header = [0; 72];
    header[..4].copy_from_slice(&(72 + body.len() as u32).to_le_bytes());
    header[48..52].copy_from_slice(&EXPANDED_BYTES.to_le_bytes());
    header[52] = COMPRESSED;
    [&DEMO[..size_at(DEMO, 0).unwrap_or(0)], &header, body].concat()
}

/// Few mutations would get past the checksums otherwise.
fn with_right_checksums(stream: &[u8]) -> Vec<u8> {
    const MAGIC_AND_VERSION: usize = 12;
    let (mut mended, mut at) = (stream.to_vec(), MAGIC_AND_VERSION);
    while let Some(chunk) = size_at(stream, at).and_then(|size| stream.get(at + 8..at + 8 + size)) {
        mended[at + 4..at + 8].copy_from_slice(&crc32fast::hash(chunk).to_le_bytes());
        at += 8 + chunk.len();
    }
    mended
}

fn size_at(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}
