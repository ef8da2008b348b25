//! Files that Windows and PCM wrote.

use serde_json::Value;

use super::{sum, sums, thread};
use crate::support::{Outcome, sample, tool};

fn run(line: &str, name: &str) -> Outcome {
    tool(line).arg(sample(name)).run()
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn the_cores_of_a_pcm_file_add_up_to_its_system_columns() {
    let line = "hwc-frames --to jsonl --every 333ms --counters";
    let rows = run(line, "text/pcm/comma-windows-2threads.csv").json_lines();
    // Each of 30 rows has 8 cores and the system, each rounded to 10,000.
    let rounding = 30 * 9 * 5_000;
    for (name, total) in
        [("instructions", 5_966_370_000), ("cycles", 4_626_000_000), ("l3_misses", 138_610_000)]
    {
        assert!(sum(&rows, name).abs_diff(total) <= rounding, "{name}: {}", sum(&rows, name));
    }
    assert_eq!(sums(&rows, "cpu", "cycles").len(), 8);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn old_pcm_files_without_cores_give_the_machine() {
    for (year, ipc) in [(2016, 1.13), (2017, 0.589)] {
        let outcome =
            run("hwc-frames --to json --counters", &format!("text/pcm/semicolon-{year}.csv"));
        let document = outcome.says("1 s is assumed").json();
        assert!((document["totals"]["ipc"].as_f64().unwrap() - ipc).abs() < 0.005);
    }
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn xperf_counters_go_to_the_thread_that_leaves() {
    let document =
        run("hwc-frames --to json --process conhost", "text/xperf/pmc-cswitch-fragment.csv").json();
    let totals = &document["totals"];
    assert_eq!([&totals["BranchInstructions"], &totals["BranchMispredictions"]], [1539, 239]);
    let outcome = run("hwc-frames --to json", "reported/missing-header.xperf.csv");
    assert_eq!(
        thread(&outcome.says("no counters were recorded").json(), 44)["totals"]["running_ns"],
        600_000
    );
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn states_add_up_to_what_cswitch_stats_reports() {
    let trace = "etl/powerpoint-win7.etl.zip";
    let ours = run("hwc-frames --analysis states --every 1s --to jsonl", trace).json_lines();
    let theirs = run("cswitch-stats --to json", trace).json();
    let threads = theirs["threads"].as_array().unwrap();
    assert!(threads.len() > 100);
    for (key, types) in [
        ("running_ns", &["running_ns"][..]),
        ("ready_ns", &["ready_ns", "standby_ns"]),
        ("waiting_ns", &["waiting_ns"]),
        ("unknown_ns", &["unknown_ns"]),
    ] {
        let mut rest = std::collections::BTreeMap::<_, i64>::new();
        let mut add = |row: &Value, key: &str, sign: i64| {
            *rest.entry(row["tid"].as_u64()).or_default() += sign * row[key].as_i64().unwrap();
        };
        threads.iter().for_each(|row| add(row, key, 1));
        let is_wanted =
            |row: &&Value| row["tid"].is_u64() && types.iter().any(|&it| row["type"] == it);
        ours.iter().filter(is_wanted).for_each(|row| add(row, "value", -1));
        assert!(rest.values().all(|&time| time == 0), "{key}: {rest:?}");
    }
}
