//! Seeded damage to every format that is not a trace or a stream.

use std::io::Read;
use std::path::Path;

use fastrand::Rng;

use crate::support::{mutation_seeds, tool};

const NUMBERS: [&str; 9] = [
    "0",
    "-1",
    "1e308",
    "0.1e-17",
    "4294967295",
    "9223372036854775807",
    "-9223372036854775808",
    "18446744073709551615",
    "",
];
const SIGNS: [&[u8]; 12] =
    [b"\n", b"\r", b"\"", b",", b";", b"\t", b" ", b"!", b"[", b"\0", b"\xE9", "é".as_bytes()];
const PROFILE_JOBS: [&str; 6] = [
    "stack-fold --to jsonl",
    "stack-fold --to pprof --invert",
    "stack-fold --to svg --timeline",
    "stack-fold --to profiler-tab",
    "stack-top --tree",
    "stack-intern",
];
const COUNTER_JOBS: [&str; 2] = ["hwc-frames", "hwc-frames --to svg"];

fn mutated(rng: &mut Rng, clean: &[u8]) -> Vec<u8> {
    let mut bytes = clean.to_vec();
    for _ in 0..1 << rng.u8(..5) {
        let at = rng.usize(..=bytes.len());
        let run_end = |from: usize, keep: fn(&u8) -> bool| {
            from + bytes[from..].iter().take_while(|byte| keep(byte)).count()
        };
        let (next, line_end) = ((at + 1).min(bytes.len()), run_end(at, |&byte| byte != b'\n'));
        let number = run_end(at, |byte| !byte.is_ascii_digit());
        let (range, new) = match rng.u8(..8) {
            0 => (at..next, vec![rng.u8(..)]),
            1 => (at..line_end, Vec::new()),
            2 => (at..at, bytes[at..line_end].to_vec()),
            3 | 4 => (at..next, rng.choice(SIGNS).unwrap().to_vec()),
            _ => (number..run_end(number, u8::is_ascii_digit), rng.choice(NUMBERS).unwrap().into()),
        };
        bytes.splice(range, new);
    }
    bytes
}

/// Gives damaged copies of `clean` to each of `jobs` in turn.
fn survives(jobs: &[&str], flags: &str, clean: &[u8]) {
    tool(&format!("{} {flags}", jobs[0])).stdin(clean).run().exits(0);
    for seed in mutation_seeds(12) {
        let line = format!("{} {flags}", jobs[seed as usize % jobs.len()]);
        println!("seed {seed}");
        tool(&line).stdin(mutated(&mut Rng::with_seed(seed), clean)).run().survives();
    }
}

#[test]
fn no_damage_to_what_we_write_crashes_a_tool() {
    let etl = stackpipe_testkit::demo::excerpt(8).to_etl();
    for format in ["folded", "pprof", "speedscope", "kc", "wt", "profiler-tab", "csv", "perfview"] {
        let mut clean = tool("stack-fold --to").arg(format).stdin(&etl).run().bytes();
        if format == "pprof" {
            let packed = std::mem::take(&mut clean);
            flate2::read::GzDecoder::new(&packed[..]).read_to_end(&mut clean).unwrap();
        }
        survives(&PROFILE_JOBS, &format!("--from {format}"), &clean);
    }
}

#[test]
fn no_damage_to_the_fuzz_seeds_crashes_a_tool() {
    let paths = |folder: &Path| folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    for folder in paths(&Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds")) {
        let (jobs, flags) = match folder.file_name().unwrap().to_str().unwrap() {
            "counters" => (&COUNTER_JOBS[..], "--counters -".into()),
            format => (&PROFILE_JOBS[..], format!("--from {format}")),
        };
        paths(&folder).for_each(|seed| survives(jobs, &flags, &std::fs::read(seed).unwrap()));
    }
}

#[test]
fn no_damage_to_xperf_text_crashes_a_tool() {
    let jobs = [
        "etl-decode --stacks --to jsonl",
        "etl-decode --to xperf-csv",
        "etl-decode --info",
        "stack-fold --view thread-time",
        "cswitch-stats",
        "vm-track",
        "hwc-frames",
    ];
    survives(&jobs, "--from xperf-csv", stackpipe_testkit::demo::excerpt(8).to_xperf().as_bytes());
}
