//! Profile formats, read and written by `stack-fold`. All inputs here are made up.

mod collapsers;
mod cpuprofile;
mod damage;
mod debugger;
mod detection;
mod folded;
mod perf_script;
mod perfview;
mod pprof;
mod real_files;
mod round_trip;
mod speedscope;
mod svg;
mod tables;
mod wpa;
mod wt;

use crate::support::{Outcome, tool};

/// Runs `stack-fold` with `flags` on `input`.
#[track_caller]
fn fold(flags: &str, input: impl AsRef<[u8]>) -> Outcome {
    tool(&format!("stack-fold {flags}")).stdin(input).run()
}

/// A file under `fuzz/seeds`, where each folder is named after its format.
fn seed(name: &str) -> String {
    std::fs::read_to_string(format!("{}/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// The output of a run that has nothing to say.
#[track_caller]
fn quietly(flags: &str, input: impl AsRef<[u8]>) -> String {
    let outcome = fold(flags, input);
    assert_eq!(outcome.stderr, "");
    outcome.text()
}

/// Checks that `text` gives `expected` however an editor or a shell has saved it.
#[track_caller]
fn assert_saved_any_way(flags: &str, text: &str, expected: &str) {
    let crlf = text.replace('\n', "\r\n");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{FEFF}{crlf}").encode_utf16().flat_map(bytes).collect()
    };
    let variants: [Vec<u8>; 8] = [
        text.into(),
        crlf.clone().into(),
        text.replace('\n', "\r").into(),
        format!("\u{FEFF}{text}").into(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
        text.trim_end().into(),
        format!("\n{}", text.replace('\n', "\n\n")).into(),
    ];
    for (index, variant) in variants.iter().enumerate() {
        assert_eq!(quietly(flags, variant), expected, "variant {index}");
    }
}
