//! `stack-diff` and its gate.

use std::process::Stdio;

use serde_json::json;

use crate::support::{Outcome, Scratch, fixture, peer, scratch, tool};

const BEFORE: &str =
    "app.exe (40);main;mix 5000\napp.exe (40);main;rest 300\napp.exe (40);main 4700\n";
const AFTER: &str =
    "app.exe (80);main;mix 6000\napp.exe (80);main;stir 50\napp.exe (80);main 4700\n";

fn folder() -> Scratch {
    let folder = scratch();
    folder.file("a", BEFORE);
    folder.file("b", AFTER);
    folder
}

#[track_caller]
fn run(folder: &Scratch, line: &str) -> Outcome {
    tool(line).in_folder(folder.path("")).run()
}

#[test]
fn the_table_shows_what_grew_and_shrank() {
    let expected = "\
From 10,000 to 10,750 samples: +7.5%

Self before  Self after  Change  Growth  Total change  Function
      5,000       6,000  +1,000  +20.0%        +1,000  mix
        300           0    -300    gone          -300  rest
          0          50     +50     new           +50  stir
          0           0       0                  +750  app.exe
      4,700       4,700       0    0.0%          +750  main
";
    assert_eq!(run(&folder(), "stack-diff a b").text(), expected);
    assert!(run(&folder(), "stack-diff a a").text().ends_with("Nothing changed.\n"));
    let shares = run(&folder(), "stack-diff a b --normalize --top 1").text();
    assert!(shares.contains("50.0%       55.8%    +5.8  +11.6%"), "{shares}");
}

#[test]
fn every_format_holds_the_vanished_stack() {
    let folder = folder();
    let expected = "app.exe;main 4700 4700\napp.exe;main;mix 5000 6000\n\
        app.exe;main;rest 300 0\napp.exe;main;stir 0 50\n";
    assert_eq!(run(&folder, "stack-diff a b --to folded").text(), expected);
    assert!(run(&folder, "stack-diff a b --to svg").text().contains("rest (300 → 0, gone)"));
    assert!(
        run(&folder, "stack-diff a b --to csv").text().contains("\nrest,300,0,-300,300,0,-300\n")
    );
    run(&folder, "stack-diff a b -o diff.pb.gz").exits(0);
    assert!(run(&folder, "stack-top diff.pb.gz --to csv").text().contains("\nrest,-300,-300\n"));
}

#[test]
fn one_trace_in_any_two_formats_has_not_changed() {
    let folder = scratch();
    folder.file("demo.etl", std::fs::read(fixture("demo.etl")).unwrap());
    for name in ["a.folded", "a.pb.gz", "a.stk", "a.csv", "a.speedscope.json"] {
        run(&folder, &format!("stack-fold demo.etl -o {name}")).exits(0);
        let report = run(&folder, &format!("stack-diff demo.etl {name} --fail-over 0%"));
        assert!(report.says("passed").text().ends_with("Nothing changed.\n"), "{name}");
    }
}

#[test]
fn the_gate_sets_the_status_and_still_writes() {
    let folder = folder();
    let failed = run(&folder, "stack-diff a b --fail-over 5% --to json").exits(4);
    let gate = &failed.says("mix (self): from 5,000 to 6,000 (+20.0%)").json()["gate"];
    assert_eq!((&gate["passed"], &gate["noise"]), (&json!(false), &json!("samples")));
    assert_eq!(gate["regressions"].as_array().unwrap().len(), 1);
    run(&folder, "stack-diff a b --fail-over 5% -o diff.svg").exits(4);
    assert!(folder.path("diff.svg").exists());
    run(&folder, "stack-diff a b --fail-over 20%").exits(0);
    run(&folder, "stack-diff a b --fail-over 5% --min-share 60%").exits(0);
    run(&folder, "stack-diff a b --fail-over 5% --exclude mix|stir").exits(0);
    run(&folder, "stack-diff a b --fail-over 5% --include typo").fails("`typo` matches nothing");
}

#[test]
fn each_file_of_a_side_is_a_run_and_a_bad_one_is_left_out() {
    let folder = folder();
    let report = run(&folder, "stack-diff --to json --before a a b --after b missing b").exits(3);
    let report = report.says("missing").json();
    assert_eq!((&report["runs_before"], &report["runs_after"]), (&json!(3), &json!(2)));
    assert_eq!((&report["total_before"], &report["total_after"]), (&json!(10250), &json!(10750)));
    run(&folder, "stack-diff --before a a --after b missing b --fail-over 5%").exits(4);
    run(&folder, "stack-diff a missing").fails("missing");
}

#[test]
fn wrong_requests_are_refused() {
    let folder = folder();
    folder.file("time.csv", "cpu_ns,leaf,stack\n5,a,a\n");
    run(&folder, "stack-diff a time.csv").fails("different units");
    for flags in [
        "",
        "a",
        "a b a",
        "a --after b",
        "--before a",
        "a b --fail-over 5",
        "a b --min-share 1%",
        "- -",
    ] {
        run(&folder, &format!("stack-diff {flags}")).exits(2);
    }
}

#[test]
#[ignore = "needs pprof, inferno-diff-folded and inferno-flamegraph"]
fn other_tools_agree_and_read_the_output() {
    let folder = folder();
    let other = |program: &str, arguments: &[&str]| {
        peer(program).args(arguments).in_folder(folder.path("")).run().text()
    };
    folder.file("a", BEFORE.replace(" (40)", ""));
    folder.file("b", AFTER.replace(" (80)", ""));
    let ours = run(&folder, "stack-diff a b --to folded").text();
    let theirs = other("inferno-diff-folded", &["a", "b"]);
    let mut theirs: Vec<_> = theirs.lines().collect();
    theirs.sort_unstable();
    assert_eq!(ours.lines().collect::<Vec<_>>(), theirs);
    folder.file("diff.folded", &ours);
    assert!(other("inferno-flamegraph", &["diff.folded"]).contains("mix (6,000 samples"));

    run(&folder, "stack-diff a b -o diff.pb.gz").exits(0);
    let top = other("pprof", &["-top", "-symbolize=none", "diff.pb.gz"]);
    assert!(
        top.lines().any(|line| line.trim().starts_with("-300 ") && line.ends_with(" rest")),
        "{top}"
    );
}

#[test]
fn a_closed_pipe_does_not_hide_a_regression() {
    let folder = scratch();
    let lines = |weight| {
        (0..5_000)
            .map(|n| format!("main;a_function_with_a_long_name_{n} {weight}\n"))
            .collect::<String>()
    };
    let files = [folder.file("a", lines(1)), folder.file("b", lines(2))];
    let mut command = std::process::Command::new(assert_cmd::cargo::cargo_bin("stack-diff"));
    command.args(files).args(["--fail-over", "5%", "--to", "folded"]);
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    drop(child.stdout.take());
    assert_eq!(child.wait().unwrap().code(), Some(4));
}
