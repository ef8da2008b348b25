//! Small scripted traces.

use serde_json::json;
use stackpipe_testkit::{Action, Fault, Life, Script, Value, reason, state};

use super::{frames, other, sum, sums, thread};
use crate::support::{scratch, tool};

/// At a time in milliseconds, on CPU 0.
fn switch(script: &mut Script, time: u64, [outgoing, incoming]: [u32; 2], counters: &[u64]) {
    let (state, reason, counters) = (state::WAITING, reason::USER_REQUEST, counters.into());
    script.at(time * 1000).tid(incoming).does(Action::Switch { outgoing, state, reason, counters });
}

fn log(script: &mut Script, time: u64, tid: u32, name: &str, address: u64) {
    let fields = vec![("Lock".into(), Value::Unsigned(address))];
    let action = Action::Logged { provider: "Oven".into(), name: name.into(), fields };
    script.at(time * 1000).tid(tid).does(action);
}

fn machine(counters: &[&str]) -> Script {
    let mut script = Script::default();
    script.options.counters = counters.iter().map(|&name| name.into()).collect();
    script.process(40, "oven.exe").thread(40, 44).thread(40, 48);
    script.process(80, "till.exe").thread(80, 84);
    script
}

/// From 100 ms to 220 ms: the till for 1 ms, thread 44 for 99, idle for 10, and thread 48 for 10.
fn bakery() -> Script {
    let mut script = machine(&["InstructionRetired", "TotalCycles", "BranchMispredictions"]);
    switch(&mut script, 100, [0, 84], &[1000, 1000, 0]);
    switch(&mut script, 101, [84, 44], &[1005, 1010, 1]);
    switch(&mut script, 200, [44, 0], &[3975, 2000, 100]);
    switch(&mut script, 210, [0, 48], &[3977, 2000, 100]);
    switch(&mut script, 220, [48, 0], &[3987, 2010, 100]);
    script
}

#[test]
fn a_run_is_credited_to_the_end_of_its_frame_and_the_last_frame_ends_with_the_window() {
    let csv = frames("--process oven --to csv", bakery().to_etl()).text();
    assert!(csv.starts_with("start_ns,end_ns,cpu,process,pid,tid,type,value,source\n"));
    let lines = |name: &str| csv.lines().filter(|it| it.contains(name)).collect::<Vec<_>>();
    assert_eq!(
        lines("running_ns"),
        [
            "100000000,150000000,0,oven.exe,40,44,running_ns,49000000,measured",
            "100000000,150000000,0,system,,,running_ns,1000000,measured",
            "150000000,200000000,0,oven.exe,40,44,running_ns,50000000,measured",
            "200000000,220000000,0,oven.exe,40,48,running_ns,10000000,measured",
            "200000000,220000000,0,idle,,,running_ns,10000000,measured",
        ]
    );
    assert_eq!(
        lines("44,BranchMispredictions"),
        [
            "100000000,150000000,0,oven.exe,40,44,BranchMispredictions,49,measured",
            "150000000,200000000,0,oven.exe,40,44,BranchMispredictions,50,measured",
        ]
    );
}

#[test]
fn ratios_come_from_sums_and_leave_out_idle_and_other_processes() {
    let mut document = frames("--process oven --to json", bakery().to_etl()).json();
    let share = document["totals"].as_object_mut().unwrap().remove("core_share").unwrap();
    assert!((share.as_f64().unwrap() - 109.0 / 120.0).abs() < 1e-12);
    let totals = json!({
        "running_ns": 109_000_000, "instructions": 2980,
        "cycles": 1000, "ipc": 2.98, "BranchMispredictions": 99,
    });
    assert_eq!(document["totals"], totals);
    assert_eq!((&document["duration_ns"], &document["slices"]), (&json!(120_000_000), &json!(3)));
    assert_eq!(document["threads"].as_array().unwrap().len(), 2);
    let series = &thread(&document, 44)["series"];
    assert_eq!(series["ipc"], json!([3.0, 3.0, null]));
    assert_eq!(series["core_share"], json!([0.98, 1.0, 0.0]));
    assert_eq!(other(&document, "system")["totals"]["instructions"], 5);
    let idle = &other(&document, "idle")["totals"];
    assert_eq!((&idle["cycles"], idle.get("ipc")), (&json!(0), None));
}

#[test]
fn text_is_a_summary_by_thread() {
    let expected = "\
Locality from 100 ms to 220 ms
Counters are measured: read at each context switch

Process   PID  TID  Running  Of a core  Instructions  Cycles   IPC  BranchMispredictions
oven.exe   40   44    99 ms      82.5%         2,970     990  3.00                    99
oven.exe   40   48    10 ms       8.3%            10      10  1.00                     0
Total                109 ms      90.8%         2,980   1,000  2.98                    99
system                 1 ms       0.8%             5      10  0.50                     1
idle                  10 ms       8.3%             2       0                           0
";
    assert_eq!(frames("--process oven", bakery().to_etl()).text(), expected);
}

#[test]
fn wide_has_a_column_for_each_thread_and_type() {
    let expected = "\
start_ns,end_ns,running_ns@44,waiting_ns@44,cycles@44,running_ns@system,cycles@system,running_ns@idle,cycles@idle
100000000,120000000,19000000,1000000,190,1000000,10,0,
120000000,180000000,60000000,0,600,0,,0,
180000000,220000000,20000000,20000000,200,10000000,10,10000000,0
";
    let flags = "--thread 44 --analysis states --every 60ms --wide --to";
    assert_eq!(frames(&format!("{flags} csv"), bakery().to_etl()).text(), expected);
    let lines = frames(&format!("{flags} jsonl"), bakery().to_etl()).json_lines();
    assert_eq!((&lines[0]["cycles@44"], &lines[0]["cycles@idle"]), (&json!(190), &json!(null)));
    frames("--wide", bakery().to_etl()).exits(2).says("--wide needs");
}

#[test]
fn a_fault_counts_once_on_an_edge_and_with_two_records() {
    let mut script = bakery();
    script.at(150_000).tid(44).does(Action::Fault(Fault::DemandZero, 0x1000));
    script.at(160_000).tid(44).does(Action::Fault(Fault::Hard, 0x2000));
    let read = Action::HardFault { file: r"C:\pagefile.sys".into(), bytes: 4096, duration: 500 };
    script.at(160_500).tid(44).does(read);
    for trace in [script.to_etl(), script.to_xperf().into_bytes()] {
        let document = frames("--to json --cost demand-zero=99,hard=495", trace).json();
        let series = &thread(&document, 44)["series"];
        assert_eq!(series["demand_zero_faults"], json!([0, 1, 0]));
        assert_eq!(series["hard_faults"], json!([0, 1, 0]));
        let totals = &thread(&document, 44)["totals"];
        assert_eq!([&totals["demand_zero_lost_share"], &totals["hard_lost_share"]], [0.1, 0.5]);
        assert_eq!(other(&document, "idle")["totals"].get("hard_lost_share"), None);
    }
}

#[test]
fn a_long_wait_fills_every_slice_and_ends_at_the_wake_up() {
    let mut script = bakery();
    script.at(180_000).tid(44).ready(48);
    let document = frames("--process oven --analysis states --to json", script.to_etl()).json();
    let series = &thread(&document, 48)["series"];
    assert_eq!(series["waiting_ns"], json!([50_000_000, 30_000_000, 0]));
    assert_eq!(series["ready_ns"], json!([0, 20_000_000, 10_000_000]));
    assert_eq!(document["load_balance"], 54.5 / 99.0);
}

#[test]
fn late_cores_endless_runs_and_unlisted_threads_are_accounted_for() {
    let mut script = bakery();
    script.options.log.cpus = 3;
    script.at(190_000).cpu(1).tid(999).switch(0, state::RUNNING, reason::EXECUTIVE);
    let rows = frames("--to jsonl", script.to_etl()).json_lines();
    assert_eq!(
        sums(&rows, "cpu", "running_ns").into_values().collect::<Vec<_>>(),
        [120_000_000; 3]
    );
    assert_eq!(sums(&rows, "tid", "running_ns")[&Some(999)], 30_000_000);
    assert!(rows.iter().filter(|row| row["cpu"] == 2).all(|row| row["process"] == "unknown"));
}

#[test]
fn counts_that_cannot_be_tied_to_one_thread_are_not() {
    let mut script = machine(&["TotalCycles", "UnhaltedCoreCycles"]);
    switch(&mut script, 1, [0, 44], &[100, 100]);
    switch(&mut script, 2, [44, 48], &[]);
    switch(&mut script, 3, [48, 44], &[130, 130]);
    switch(&mut script, 4, [44, 48], &[5, 5]);
    switch(&mut script, 5, [48, 84], &[12, 12]);
    switch(&mut script, 5, [84, 0], &[15, 15]);
    let document = frames("--to json", script.to_etl()).says("below the one before").json();
    assert_eq!(other(&document, "unknown")["totals"]["cycles"], 30);
    assert_eq!(thread(&document, 44)["totals"].get("cycles"), None);
    let totals = |tid| &thread(&document, tid)["totals"];
    assert_eq!([&totals(48)["cycles"], &totals(48)["UnhaltedCoreCycles"]], [7, 7]);
    assert_eq!(totals(84)["cycles"], 3);
}

#[test]
fn the_window_follows_marks_times_and_the_life_of_the_process() {
    let mut script = bakery();
    for (time, tid, name) in
        [(100, 84, "Begin"), (110, 44, "End"), (120, 44, "Begin"), (190, 44, "End")]
    {
        log(&mut script, time, tid, &format!("Benchmark{name}"), 0);
    }
    script
        .at(105_000)
        .process(Life::Start, 90, "mixer.exe")
        .at(105_000)
        .tid(94)
        .thread(Life::Start, 90);
    script.at(170_000).process(Life::End, 90, "mixer.exe");
    let window = |flags: &str| {
        let document = frames(&format!("--to json {flags}"), script.to_etl()).json();
        ["start_ns", "end_ns"].map(|key| document[key].as_i64().unwrap() / 1_000_000)
    };
    let between = "--process oven --between BenchmarkBegin,BenchmarkEnd";
    assert_eq!(window(between), [120, 190]);
    assert_eq!(window("--start 130ms --end 1s"), [130, 220]);
    assert_eq!(window("--process mixer --analysis states"), [105, 170]);
    let rows = frames(&format!("{between} --to jsonl -v"), script.to_xperf());
    assert_eq!(sum(&rows.says("887 (instructions outside").json_lines(), "instructions"), 2100);
    frames("--between Nonesuch,BenchmarkEnd --to csv", script.to_etl()).fails("no event called");
    assert_eq!(window(&format!("{between} --start 121ms")), [121, 190]);
    frames(&format!("{between} --end 119ms --to csv"), script.to_etl()).fails("has no start");
    frames(&format!("{between} --end 180ms"), script.to_etl()).says("runs to the end");
}

#[test]
fn switches_lists_every_switch_start_and_end() {
    let mut script = bakery();
    script.at(150_000).tid(52).thread(Life::Start, 40).at(205_000).tid(52).thread(Life::End, 40);
    let rows =
        frames("--analysis switches --process oven --to jsonl", script.to_etl()).json_lines();
    let line = |row: &serde_json::Value| {
        let time = row["start_ns"].as_i64().unwrap() / 1_000_000;
        format!("{time} {} {} {}", row["type"], row["process"], row["tid"]).replace('"', "")
    };
    let expected = [
        "100 switches system null",
        "101 switches oven.exe 44",
        "150 thread_starts oven.exe 52",
        "200 switches idle null",
        "205 thread_ends oven.exe 52",
        "210 switches oven.exe 48",
        "220 switches idle null",
    ];
    assert_eq!(rows.iter().map(line).collect::<Vec<_>>(), expected);
    let document = frames("--analysis switches --to json", script.to_etl()).json();
    assert_eq!(document["totals"]["switches"], 3);
}

#[test]
fn locks_are_counted_by_lock_and_thread_within_the_selection() {
    let mut script = machine(&[]);
    for (time, tid, name, lock) in [
        (5, 44, "SpinLockSuccess", 0xa0),
        (20, 44, "SpinLockSuccess", 0xa0),
        (21, 48, "SpinLockFailure", 0xa0),
        (22, 48, "SpinLockFailure", 0xa0),
        (23, 84, "SpinLockFailure", 0xa0),
        (24, 48, "MutexLockSuccess", 0xb0),
        (25, 48, "Busy", 0xb0),
    ] {
        log(&mut script, time, tid, name, lock);
    }
    let flags = "--analysis locks --process oven --start 10ms";
    for trace in [script.to_etl(), script.to_xperf().into_bytes()] {
        let rows = frames(&format!("{flags} --to jsonl"), &trace).json_lines();
        let found = rows.iter().map(|row| json!([row["tid"], row["type"], row["value"]]));
        let expected = json!([
            [44, "lock_successes:0xa0", 1],
            [48, "lock_failures:0xa0", 2],
            [48, "lock_successes:0xb0", 1]
        ]);
        assert_eq!(found.collect::<serde_json::Value>(), expected);
    }
    let text = frames(&format!("{flags} --lock-failure busy"), script.to_etl()).text();
    assert!(text.contains("By lock\nProcess   PID  Lock  Successes  Failures\noven.exe   40  0xb0          1         1\n"), "{text}");
    assert_eq!(frames("--analysis locks", bakery().to_etl()).says("--lock-success").text(), "");
}

#[test]
fn what_is_missing_is_said_and_is_not_zero() {
    let mut script = machine(&[]);
    switch(&mut script, 1, [0, 44], &[]);
    switch(&mut script, 2, [44, 0], &[]);
    let document = frames("--to json", script.to_etl()).says("no counters were recorded").json();
    assert_eq!(document["totals"], json!({"running_ns": 1_000_000, "core_share": 1.0}));
    frames("--process mixer", script.to_etl()).fails("matches no process");
    frames("", machine(&[]).to_etl()).says("no context switches");
    frames("--every 1ns --to csv", bakery().to_etl()).fails("slices on all CPUs").says("--every");
    frames("--cost l4=1", script.to_etl()).exits(2).says("the names are l1");
}

#[test]
fn every_analysis_has_every_format_and_names_stay_text() {
    let mut script = bakery();
    script.process(90, "=<b>,\"x").thread(90, 94);
    switch(&mut script, 230, [0, 94], &[4000, 2020, 100]);
    switch(&mut script, 240, [94, 0], &[4100, 2120, 100]);
    log(&mut script, 235, 94, "LockSuccess", 1);
    for analysis in ["locality", "states", "coherency", "switches", "locks"] {
        let run = |format| frames(&format!("--analysis {analysis} --to {format}"), script.to_etl());
        assert!(run("csv").text().contains(",\"'=<b>,\"\"x\",90,94,"), "{analysis}");
        assert_eq!(thread(&run("json").json(), 94)["process"], "=<b>,\"x");
        let svg = run("svg").text();
        assert!(svg.contains("=&lt;b&gt;") && !svg.contains("NaN"), "{analysis}");
    }
}

#[test]
fn several_traces_add_up_but_share_no_series() {
    let folder = scratch();
    let trace = folder.file("a.etl", bakery().to_etl());
    let run = |flags: &str| tool(&format!("hwc-frames {flags}")).args([&trace, &trace]).run();
    assert!(run("--process oven").text().contains("5,960"));
    run("--to json").fails("one recording");
}
