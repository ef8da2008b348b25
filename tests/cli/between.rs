//! `--between` keeps the time from each start event to its stop event.

use serde_json::Value;
use stackpipe_testkit::{Action, Script, mem, reason, state};

use crate::support::{folded, pipe, sample, tool};

const MS: i64 = 1_000_000;
const BETWEEN: &str = "--between IterationStart,IterationStop";

fn mark(script: &mut Script, millisecond: u64, tid: u32, name: &str) {
    let logged = Action::Logged { provider: "Bench".into(), name: name.into(), fields: Vec::new() };
    script.at(millisecond * 1000).tid(tid).does(logged);
}

/// Thread 44 runs from 0 to 100 ms, and is measured from 10 to 20, 40 to 50 and 70 to 80 ms. It has
/// a sample and commits a page in the middle of each millisecond. Thread 48 waits all the while.
fn benchmark() -> Script {
    let mut script = Script::default();
    script.process(40, "bench.exe").thread(40, 44).thread(40, 48);
    script.at(0).tid(44).switch(48, state::WAITING, reason::QUEUE);
    for millisecond in 0..100 {
        match millisecond % 30 {
            10 => mark(&mut script, millisecond, 44, "IterationStart"),
            20 => mark(&mut script, millisecond, 44, "IterationStop"),
            _ => {}
        }
        let is_measured = (10..20).contains(&(millisecond % 30));
        let stack = if is_measured { "ntdll!start;bench!work" } else { "ntdll!start;bench!setup" };
        let time = millisecond * 1000 + 500;
        script.at(time).tid(44).stack(stack).sample();
        let base = 0x10_0000 * (millisecond + 1);
        let flags = mem::COMMIT | mem::RESERVE;
        script.at(time + 1).tid(44).does(Action::Virtual { owner: 40, base, size: 4096, flags });
    }
    script.at(100_000).tid(48).switch(44, state::WAITING, reason::QUEUE);
    script
}

fn report(line: &str) -> Value {
    tool(&format!("{line} {BETWEEN} --to json")).stdin(benchmark().to_etl()).run().json()
}

#[test]
fn every_iteration_is_kept_and_nothing_between_them() {
    assert_eq!(report("stack-top")["total"], 30);
    assert_eq!(report("stack-top --start 15ms --end 72ms")["total"], 17);
    assert_eq!(report("stack-top --view blocked --thread 44,48")["total"], 30 * MS);
    let schedule = report("cswitch-stats");
    assert_eq!(schedule["duration_ns"], 30 * MS, "{schedule}");
    assert_eq!(schedule["threads"][0]["running_ns"], 30 * MS, "{schedule}");
    assert_eq!(schedule["threads"][1]["waiting_ns"], 30 * MS, "{schedule}");
    assert_eq!(report("hwc-frames --analysis states")["duration_ns"], 30 * MS);

    let text = |line| tool(&format!("{line} {BETWEEN}")).stdin(benchmark().to_etl()).run().text();
    assert_eq!(text("etl-decode --to jsonl --event IterationStart").lines().count(), 3);
    assert_eq!(text("etl-decode --to jsonl --event VirtualAlloc").lines().count(), 30);
    let states = text("hwc-frames --analysis states");
    assert!(states.contains("30 ms in 3 stretches") && !states.contains("70 ms "), "{states}");
    // It holds all that it took up to the last stop, but only 30 pages count as changes.
    let memory = text("vm-track");
    assert!(memory.contains("320 KiB") && memory.contains("120 KiB"), "{memory}");
}

#[test]
fn any_stage_that_has_events_gives_the_same() {
    let trace = benchmark().to_etl();
    for last in ["stack-fold --to svg", "cswitch-stats", "vm-track", "hwc-frames --analysis states"]
    {
        let direct = tool(&format!("{last} {BETWEEN} --start 15ms")).stdin(&trace).run().text();
        for [first, second] in [[BETWEEN, "--start 15ms"], ["--start 15ms", BETWEEN]] {
            let first = tool(&format!("etl-decode {first}")).stdin(&trace);
            assert_eq!(pipe([first, tool(&format!("{last} {second}"))]).text(), direct, "{last}");
        }
    }
    for first in ["stack-intern", "etl-decode --for cpu"] {
        let last = tool(&format!("stack-top {BETWEEN}"));
        pipe([tool(first).stdin(&trace), last]).fails("give it to the tool that reads the trace");
    }
}

#[test]
fn work_that_overlaps_or_changes_threads_is_covered_whole() {
    let mut script = Script::default();
    script.process(40, "shop.exe").thread(40, 44).thread(40, 48);
    let marks = [(48, "Close"), (44, "Open"), (44, "Open"), (48, "Close"), (48, "Close")];
    for (step, (tid, name)) in (1..).zip(marks) {
        mark(&mut script, step, tid, name);
        script.at(step * 1000 + 500).tid(44).sample();
    }
    let run = tool("stack-fold --between Open,Close --by process").stdin(script.to_etl()).run();
    assert_eq!(run.folded(), folded([("shop.exe", 3)]));
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn real_marks_keep_what_their_times_keep() {
    for (name, task, view) in [
        ("etl/trimmed-win11.etl", "WorkloadActual", "cpu"),
        ("dotnet/shop.nettrace", "GC", "thread-time"),
    ] {
        let run = |line: String| tool(&line).arg(sample(name)).run();
        let times = |opcode| -> Vec<_> {
            let rows = run(format!("etl-decode --to jsonl --event {task}/{opcode}")).json_lines();
            rows.iter().map(|row| row["time_ns"].as_i64().unwrap()).collect()
        };
        let total = |flags| {
            let line = format!("stack-top --to json --view {view} {flags}");
            run(line).json()["total"].as_i64().unwrap()
        };
        let pairs = std::iter::zip(times("Start"), times("Stop"));
        let sum: i64 =
            pairs.map(|(start, end)| total(format!("--start {start}ns --end {end}ns"))).sum();
        assert!(sum > 0, "{name}");
        assert_eq!(total(format!("--between {task}/Start,{task}/Stop")), sum, "{name}");
    }
}
