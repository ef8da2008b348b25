//! The one fuzz target. `STACKPIPE_PARSER` names its parser; `scripts/fuzz.sh` builds and runs it.
//!
//! What is parsed goes on to one job that a tool could do with it. The input's checksum picks that
//! job and its options, so inputs stay plain files that the tools read too.

#![no_main]

mod jobs;

use std::sync::LazyLock;

use fastrand::Rng;

use jobs::DEMO;

static PARSER: LazyLock<String> = LazyLock::new(|| {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("there is no pool yet");
    std::env::var("STACKPIPE_PARSER").expect("STACKPIPE_PARSER is set")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let (format, bytes) = match PARSER.as_str() {
        "xpress" => ("etl", as_compressed_buffer(input)),
        "diagsession" => ("etl", input.to_vec()),
        "stream" => ("stream", with_right_checksums(input)),
        format => (format, input.to_vec()),
    };
    // An error is a right answer to bad input. A panic, a hang or a huge allocation is not.
    let _ = jobs::run(format, bytes, &mut Rng::with_seed(crc32fast::hash(input).into()));
});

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
