//! A run that does not end well leaves the earlier output whole, and no temporary file.

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use assert_cmd::cargo::cargo_bin;

use crate::support::{Scratch, fixture, peer, scratch, tool};

const EARLIER: &str = "the earlier output";

fn with_earlier_output() -> Scratch {
    let folder = scratch();
    folder.file("out", EARLIER);
    folder
}

fn files_in(folder: &Scratch) -> usize {
    folder.path("").read_dir().unwrap().count()
}

#[track_caller]
fn assert_untouched(folder: &Scratch) {
    assert_eq!(fs::read_to_string(folder.path("out")).unwrap(), EARLIER);
    assert_eq!(files_in(folder), 1);
}

/// An event stream without its end.
fn cut_stream() -> Vec<u8> {
    let mut stream = tool("etl-decode").arg(fixture("demo.etl")).run().bytes();
    stream.pop();
    stream
}

#[test]
fn a_failed_run_changes_nothing() {
    let (folder, stream) = (with_earlier_output(), cut_stream());
    for line in ["etl-decode", "stack-intern", "stack-fold"] {
        tool(line).arg("-o").arg(folder.path("out")).stdin(&stream).run().fails("ends early");
        assert_untouched(&folder);
    }
}

#[test]
fn a_file_that_cannot_grow_changes_nothing() {
    let folder = with_earlier_output();
    for name in ["etl-decode", "stack-fold", "cswitch-stats"] {
        let limited = peer("sh").args(["-c", r#"ulimit -f 1 && exec "$0" "$1" -o out"#]);
        let limited = limited.args([cargo_bin(name), fixture("demo.etl")]);
        limited.in_folder(folder.path("")).run().fails("cannot write");
        assert_untouched(&folder);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_is_an_error() {
    for name in
        ["etl-decode", "stack-intern", "stack-fold", "stack-top", "vm-track", "cswitch-stats"]
    {
        let full = peer("sh").args(["-c", r#"exec "$0" "$1" > /dev/full"#]);
        full.args([cargo_bin(name), fixture("demo.etl")]).run().fails("No space left");
    }
}

#[test]
fn an_interrupted_run_changes_nothing() {
    let (folder, stream) = (with_earlier_output(), cut_stream());
    for signal in ["-INT", "-TERM"] {
        let mut command = Command::new(cargo_bin("stack-intern"));
        command.arg("-o").arg(folder.path("out")).stdin(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // The pipe stays open, so the tool waits for the rest with its output begun.
        let mut input = child.stdin.take().unwrap();
        input.write_all(&stream).unwrap();
        let start = Instant::now();
        while files_in(&folder) == 1 {
            assert!(start.elapsed() < Duration::from_secs(60), "no output was begun");
            std::thread::sleep(Duration::from_millis(2));
        }
        peer("sh").args(["-c", &format!("kill {signal} {}", child.id())]).run().exits(0);
        assert_eq!(child.wait().unwrap().code(), Some(130));
        assert_untouched(&folder);
    }
}
