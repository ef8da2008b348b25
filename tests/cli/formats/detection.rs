//! What is no profile is refused, and by its name if it has one.

use super::{fold, quietly};
use crate::support::{scratch, tool};

/// Random bytes, among which many lines end in a number.
fn noise(seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut line = |_| [(0..60).map(|_| random.u8(1..)).collect(), b";x 7\n".to_vec()].concat();
    (0..40).flat_map(&mut line).collect()
}

#[test]
fn binary_data_is_no_profile_whatever_format_is_named() {
    for seed in 0..8 {
        fold("", noise(seed)).fails("binary data");
    }
    for format in ["folded", "kc", "wt"] {
        fold(&format!("--from {format}"), noise(0)).fails("binary data");
    }
    fold("", [0; 5000]).fails("only zero bytes");
    let unmarked: Vec<u8> = "mill;grind 4\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    fold("", &unmarked).fails("--encoding utf-16le");
    assert_eq!(quietly("--encoding utf-16le", unmarked), "mill;grind 4\n");
}

#[test]
fn known_formats_are_refused_by_name() {
    let magics: [(&[u8], &str); 7] = [
        (b"\x28\xB5\x2F\xFD", "zstd"),
        (b"\xFD7zXZ\0", "xz"),
        (b"BZh91AY&SY", "bzip2"),
        (b"PERFILE2", "with `perf script"),
        (b"Microsoft C/C++ MSF 7.00\r\n\x1ADS", "a PDB"),
        (b"MZ\x90\0", "(PE)"),
        (b"MDMP", "minidump"),
    ];
    for (magic, name) in magics {
        fold("", [magic, &noise(1)].concat()).fails(name);
    }
    for (text, name) in [
        (r#"{"meta": {"version": 27}, "shared": {"frames": []}, "threads": []}"#, "Firefox"),
        (r#"{"head": {"callFrame": {"functionName": "(root)"}, "selfSize": 0}}"#, "heap profile"),
        ("[\n{\"ph\": \"X\", \"pid\": 1,\n\"ts\": 5\n}]", "trace-event"),
        ("{\n\"a;b\": 1\n}", "JSON, but no profile"),
        ("<?xml version=\"1.0\"?>\n<doc>", "this is XML"),
        ("<!DOCTYPE html>\n<html lang=en><svg>", "HTML"),
        ("# Samples: 4K of event 'cycles'\n# Overhead  Command\n  50.00%  mill 3\n", "perf report"),
        ("Mon Jan 1 Time and Allocation Profiling Report\nMAIN MAIN 1 0\nCAF Main 2 0\n", "GHC"),
        ("events: Ir\nfn=main\n16 20\n17 4\n", "Callgrind"),
    ] {
        fold("", text).fails(name);
    }
    fold("", fold("--to svg", "a;b 1\n").bytes()).fails("an SVG picture");
}

#[test]
fn other_text_with_numbers_is_no_folded_text() {
    for text in [
        "1\n2\n3\n",
        "1,5\n2,25\n",
        "mill,7,Stack\noven,8,Heap\n",
        "10 20\n30 40\n",
        "mill\tgrind\t3\noven\tbake\t4\n",
        "name, size\nmill, 3\noven, 4\nsieve, 5\n",
        "Notes\nIt was slow; see run 2\nand then it was not.\nWe went home.\nThe end.\n",
    ] {
        fold("", text).fails("not recognised");
    }
}

#[test]
fn folded_text_may_start_like_another_format() {
    for root in ["MZ", "BZh", "Nettrace", "{main}", "[unknown]", "<module>", "<svg>"] {
        let text = format!("{root};grind 4\n");
        assert_eq!(quietly("", &text), text);
    }
}

#[test]
fn a_list_of_inputs_may_be_in_a_code_page() {
    let folder = scratch();
    folder.file("печь.folded", "oven;bake 2\n");
    let run = |flags: &str| {
        let list = b"\xEF\xE5\xF7\xFC.folded\r\n";
        tool(&format!("stack-fold --files-from - {flags}"))
            .in_folder(folder.path(""))
            .stdin(list)
            .run()
    };
    assert_eq!(run("--encoding windows-1251").text(), "oven;bake 2\n");
    run("").fails("--encoding");
}
