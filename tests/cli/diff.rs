//! `stack-diff` and its gate.

use std::process::Stdio;

use serde_json::json;
use stackpipe_testkit::bakery::BAKERY;
use stackpipe_testkit::{Action, Guid, Image, Life, Pdb, Script};

use crate::support::{Outcome, Scratch, fixture, peer, sample, scratch, tool};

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
    assert_eq!((&gate["passed"], &gate["verdict"]), (&json!(false), &json!("regression")));
    assert_eq!(gate["noise"], "unknown");
    let names: Vec<_> =
        gate["regressions"].as_array().unwrap().iter().map(|it| &it["name"]).collect();
    assert_eq!(names, [&json!(null), &json!("mix")]);
    run(&folder, "stack-diff a b --fail-over 5% -o diff.svg").exits(4);
    assert!(folder.path("diff.svg").exists());
    run(&folder, "stack-diff a b --fail-over 20%").exits(0);
    run(&folder, "stack-diff a b --fail-over 10% --min-share 60%").exits(0);
    run(&folder, "stack-diff a b --fail-over 5% --exclude mix|stir").exits(0);
    run(&folder, "stack-diff a b --fail-over 5% --include typo").fails("`typo` matches no frame");
}

#[test]
fn growth_within_noise_exits_with_5_and_says_what_would_show() {
    let folder = scratch();
    for (name, weight) in [("b1", 900), ("b2", 1100), ("a1", 1100), ("a2", 1300)] {
        folder.file(name, format!("main;mix {weight}\n"));
    }
    let line = "stack-diff --fail-over 5% --to json --before b1 b2 --after a1 a2";
    let outcome = run(&folder, line).exits(5).says("cannot tell");
    let gate = &outcome.clone().json()["gate"];
    assert_eq!((&gate["verdict"], &gate["passed"]), (&json!("cannot_tell"), &json!(false)));
    assert_eq!(gate["undecided"][1]["name"], "mix");
    let smallest = gate["smallest_growth_shown"].as_f64().unwrap();
    outcome
        .says(&format!("the smallest growth that these runs can show is {:.1}%", smallest * 100.0));
    run(&folder, &format!("{line} missing")).exits(5);

    // With the same noise, a little more growth than that is shown, and a little less is not.
    for (factor, status) in [(0.99, 5), (1.01, 4)] {
        let mean = 1000.0 * (1.0 + smallest * factor);
        folder.file("a1", format!("main;mix {:.0}\n", mean * 11.0 / 12.0));
        folder.file("a2", format!("main;mix {:.0}\n", mean * 13.0 / 12.0));
        run(&folder, line).exits(status);
    }
}

/// A trace in which each module in turn runs for 40 ms, sampled every so many microseconds.
fn sampled(phases: &[(&str, u32)]) -> Vec<u8> {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44);
    for (start, &(module, interval)) in (0..).step_by(50_000).zip(phases) {
        script.at(start).interval(interval * 10);
        for time in (1..=40_000).step_by(interval as usize) {
            script.at(start + time).tid(44).stack(&format!("ntdll!start;{module}.dll!f")).sample();
        }
    }
    script.to_etl()
}

#[test]
fn time_takes_the_place_of_samples_where_intervals_differ() {
    let folder = scratch();
    folder.file("slow", sampled(&[("mix", 1000)]));
    folder.file("fast", sampled(&[("mix", 250)]));
    folder.file("twice", sampled(&[("mix", 1000), ("mix", 1000)]));
    folder.file("both", sampled(&[("mix", 1000), ("rest", 250)]));
    let same = run(&folder, "stack-diff slow fast --fail-over 0%").text();
    assert!(same.starts_with("From 40 ms to 40 ms (cpu)"), "{same}");
    run(&folder, "stack-diff fast twice --fail-over 5%").exits(4).says("+100.0%");
    assert!(run(&folder, "stack-diff slow fast --value samples").text().contains("40 to 160"));
    folder.file("ticks", "main 40\n");
    run(&folder, "stack-diff both ticks").fails("sampling intervals differ");

    let weights = |line: &str| {
        Vec::from_iter(run(&folder, &format!("stack-fold {line}")).folded().into_values())
    };
    assert_eq!(weights("slow twice"), [120]);
    assert_eq!(weights("slow fast"), [80_000_000]);
    assert_eq!(weights("both"), [40_000_000, 40_000_000]);
    for name in ["both.stk", "both.pb.gz", "both.csv"] {
        run(&folder, &format!("stack-fold both -o {name}")).exits(0);
        assert_eq!(weights(name), [40_000_000, 40_000_000], "{name}");
    }
    // The samples of this sum average 1 ms each, as those of `slow` are.
    folder.file("slower", sampled(&[("mix", 2000), ("mix", 2000)]));
    folder.file("faster", sampled(&[("mix", 500)]));
    run(&folder, "stack-fold slower faster -o sum.stk").exits(0);
    assert_eq!(weights("sum.stk slow"), [160_000_000]);
}

#[test]
fn a_run_with_symbols_equals_the_same_run_without() {
    let folder = scratch();
    let mut script = Script::default();
    script.process(40, "bakery.exe").thread(40, 44);
    let pdb = Some(Pdb { name: BAKERY.pdb_name.into(), guid: Guid(BAKERY.guid), age: BAKERY.age });
    let (path, size) = (r"C:\shop\bakery.exe".into(), BAKERY.size.into());
    let image = Image { path, base: 0x40_0000, size, timestamp: BAKERY.timestamp, pdb };
    script.at(0).does(Action::Image { life: Life::Start, pid: 40, image });
    let stack = format!("ntdll!start;bakery.exe!{:#x}", BAKERY.addresses("bakery::open_shop")[0]);
    for time in 1..100 {
        script.at(time * 1000).tid(44).stack(&stack).sample();
    }
    folder.file("bare.etl", script.to_etl());
    let named = tool("stack-fold bare.etl -o named.stk --symbols").arg(fixture("symbols"));
    named.in_folder(folder.path("")).run().exits(0);
    for pair in ["named.stk bare.etl", "bare.etl named.stk"] {
        let report = run(&folder, &format!("stack-diff {pair} --fail-over 0%"));
        assert!(report.says("as a whole: bakery").text().ends_with("Nothing changed.\n"));
    }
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

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn equal_seconds_of_a_real_trace_pass_and_a_fifth_more_does_not() {
    let folder = scratch();
    for (name, start, end) in [("a", "4s", "5s"), ("b", "5s", "6s"), ("longer", "6s", "7.22s")] {
        let line =
            format!("stack-fold --process Test.x64 --start {start} --end {end} -o {name}.stk");
        let trace = sample("etl/net.4.5.2.x64.etl.zip");
        tool(&line).arg(trace).in_folder(folder.path("")).run().exits(0);
    }
    run(&folder, "stack-diff a.stk b.stk --fail-over 5%").exits(0);
    run(&folder, "stack-diff b.stk longer.stk --fail-over 5%").exits(4).says("the whole run");
}
