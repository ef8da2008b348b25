//! `--every` cuts at the same times in every tool, so that their tables join.

use std::collections::BTreeSet;

use stackpipe_testkit::{Action, Script, mem, reason, state};

use crate::support::tool;

/// Every 10 ms up to 400 ms, a switch between two threads, a sample and an allocation.
fn trace() -> Vec<u8> {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44).thread(40, 48);
    for turn in 1..=40 {
        let [outgoing, incoming] = if turn % 2 == 0 { [44, 48] } else { [48, 44] };
        let time = turn * 10_000;
        script.at(time).tid(incoming).switch(outgoing, state::WAITING, reason::USER_REQUEST);
        script.at(time + 1).tid(incoming).stack("ntdll!start;oven!bake").sample();
        let commit =
            Action::Virtual { owner: 40, base: turn << 20, size: 4096, flags: mem::COMMIT };
        script.at(time + 2).tid(incoming).does(commit);
    }
    script.to_etl()
}

/// The values of the column `start_ns`, in milliseconds.
fn starts(csv: &str) -> BTreeSet<i64> {
    let mut rows = csv.lines().map(|line| line.split(',').collect::<Vec<_>>());
    let column = rows.next().unwrap().iter().position(|&name| name == "start_ns").unwrap();
    rows.map(|row| row[column].parse::<i64>().unwrap() / 1_000_000).collect()
}

const FLAGS: &str = "--start 130ms --end 350ms --every 100ms";

#[test]
fn slices_are_counted_from_time_0_wherever_the_window_starts() {
    for command in [
        "stack-top",
        "stack-top --view thread-time",
        "cswitch-stats",
        "vm-track",
        "hwc-frames --analysis states",
        "hwc-frames --analysis states --wide",
    ] {
        let csv = tool(&format!("{command} {FLAGS} --to csv")).stdin(trace()).run().text();
        assert_eq!(Vec::from_iter(starts(&csv)), [130, 200, 300], "{command}");
    }
}

#[test]
fn a_series_says_where_its_slices_start() {
    let run = tool(&format!("hwc-frames --analysis states {FLAGS} --to json")).stdin(trace()).run();
    let document = run.json();
    let ms = |times: [i64; 3]| serde_json::json!(times.map(|time| time * 1_000_000));
    assert_eq!(document["slice_starts_ns"], ms([130, 200, 300]));
    let mut threads = document["threads"].as_array().unwrap().iter();
    let thread = threads.find(|thread| thread["tid"] == 44).unwrap();
    assert_eq!(thread["series"]["running_ns"], ms([40, 50, 20]));
}
