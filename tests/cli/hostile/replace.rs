//! What `-o` may replace, and which names it takes.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use assert_cmd::cargo::cargo_bin;

use crate::support::{Outcome, Scratch, fixture, gzip, peer, scratch, tool};

const PROFILE: &str = "bake;knead 4\n";

/// Runs `script` in `folder`, with `$0` for `stack-fold`.
fn shell(folder: &Scratch, script: &str) -> Outcome {
    peer("sh").args(["-c", script]).arg(cargo_bin("stack-fold")).in_folder(folder.path("")).run()
}

#[test]
fn a_trace_or_a_foreign_file_is_never_replaced() {
    let (folder, demo) = (scratch(), fixture("demo.etl"));
    let trace = fs::read(&demo).unwrap();
    let decoded = |line| tool(line).arg(&demo).run().bytes();
    for bytes in [
        gzip(&trace),
        trace,
        decoded("etl-decode"),
        decoded("etl-decode --to xperf-csv"),
        fs::read(fixture("symbols/bakery.pdb")).unwrap(),
        fs::read(fixture("symbols/bakery.exe")).unwrap(),
        [&b"PK\x05\x06"[..], &[0; 18]].concat(),
    ] {
        let file = folder.file("first", &bytes);
        for line in ["stack-fold -o", "stack-fold --to stream -o", "etl-decode --to csv -o"] {
            tool(line).arg(&file).arg(&demo).run().exits(2).says("would replace");
        }
        assert!(fs::read(&file).unwrap() == bytes);
    }
}

#[test]
fn a_run_can_be_repeated() {
    let folder = scratch();
    for (line, name) in [
        ("etl-decode", "a.stk"),
        ("etl-decode", "a.xperf.csv"),
        ("stack-intern", "b.stk"),
        ("stack-fold", "a.pb.gz"),
        ("stack-fold", "a.svg"),
        ("stack-top", "a.json"),
    ] {
        for _ in 0..2 {
            tool(line).arg(fixture("demo.etl")).arg("-o").arg(folder.path(name)).run().exits(0);
        }
    }
}

#[test]
fn nothing_that_the_run_reads_is_replaced() {
    let folder = scratch();
    folder.file("in", PROFILE);
    folder.file("list", "in\n");
    for script in [
        r#""$0" in -o ./in"#,
        r#"ln in hard && "$0" in -o hard"#,
        r#"ln -s in soft && "$0" in -o soft"#,
        r#""$0" -o in < in"#,
        r#""$0" --files-from list -o list"#,
        r#""$0" --files-from - -o list < list"#,
        r#"cp list fixed && chmod a-w fixed && "$0" in -o fixed"#,
    ] {
        shell(&folder, script).exits(2).says("would replace");
    }
    assert_eq!(fs::read_to_string(folder.path("in")).unwrap(), PROFILE);
    assert_eq!(fs::read_to_string(folder.path("list")).unwrap(), "in\n");
}

#[test]
fn an_open_descriptor_is_written_to() {
    let folder = scratch();
    folder.file("in", PROFILE);
    let log = folder.file("log", "earlier\n");
    shell(&folder, r#""$0" in -o /dev/stdout >> log && "$0" in -o /dev/fd/3 3>> log"#).exits(0);
    assert_eq!(fs::read_to_string(log).unwrap(), format!("earlier\n{PROFILE}{PROFILE}"));
}

#[test]
fn the_extension_of_another_format_is_wrong_usage() {
    let folder = scratch();
    for (line, name) in [
        ("stack-fold", "x.png"),
        ("stack-fold", "x.PDF"),
        ("stack-fold", "x.folded.gz"),
        ("stack-top", "x.xlsx"),
        ("stack-top", "x.svg"),
        ("etl-decode", "cut.etl"),
        ("stack-intern", "x.txt"),
    ] {
        let run = tool(line).arg(fixture("demo.etl")).arg("-o").arg(folder.path(name)).run();
        run.exits(2).says("does not write");
    }
    assert_eq!(folder.path("").read_dir().unwrap().count(), 0);
    tool("stack-fold -o").arg(folder.path("run.2024")).stdin(PROFILE).run().exits(0);
}

/// Starts `command`, which writes `out` in `folder`, and waits until its temporary file is there.
fn begin(mut command: Command, folder: &Scratch) -> (Child, fs::Metadata) {
    command.args(["-o", "out"]).current_dir(folder.path(""));
    let child = command.stdin(Stdio::piped()).spawn().unwrap();
    (child, wait_for_temporary_file(folder))
}

fn wait_for_temporary_file(folder: &Scratch) -> fs::Metadata {
    let start = Instant::now();
    loop {
        let mut files = folder.path("").read_dir().unwrap().map(Result::unwrap);
        if let Some(file) = files.find(|file| file.file_name().to_string_lossy().starts_with('.')) {
            return file.metadata().unwrap();
        }
        assert!(start.elapsed() < Duration::from_secs(60), "no output was begun");
        std::thread::sleep(Duration::from_millis(2));
    }
}

fn finish(mut child: Child) {
    child.stdin.take().unwrap().write_all(PROFILE.as_bytes()).unwrap();
    assert!(child.wait().unwrap().success());
}

#[test]
fn the_temporary_file_is_no_more_open_than_its_target() {
    let folder = scratch();
    let out = folder.file("out", "private");
    fs::set_permissions(&out, fs::Permissions::from_mode(0o640)).unwrap();
    let (child, temporary) = begin(Command::new(cargo_bin("stack-intern")), &folder);
    assert_eq!(temporary.permissions().mode() & 0o777 & !0o640, 0);
    finish(child);
    assert_eq!(out.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_run_under_nohup_goes_on() {
    let (folder, mut nohup) = (scratch(), Command::new("nohup"));
    nohup.arg(cargo_bin("stack-intern")).stdout(Stdio::null());
    let (child, _) = begin(nohup, &folder);
    peer("sh").args(["-c", &format!("kill -HUP {}", child.id())]).run().exits(0);
    finish(child);
    assert_eq!(tool("stack-fold").arg(folder.path("out")).run().text(), PROFILE);
}

#[test]
#[cfg(target_os = "linux")]
fn a_descriptor_of_an_input_is_refused() {
    let folder = scratch();
    let input = folder.file("a.folded", "main;work 1\n");
    let script = r#""$0" "$1" -o /dev/fd/3 3<"$1""#;
    let shell = crate::support::peer("sh").args(["-c", script, env!("CARGO_BIN_EXE_stack-top")]);
    assert_ne!(shell.arg(&input).run().code, 0);
    assert_eq!(std::fs::read_to_string(input).unwrap(), "main;work 1\n");
}
