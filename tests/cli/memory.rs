//! `vm-track`.

use serde_json::{Value, json};
use stackpipe_testkit::memory::{PROCESSES, Simulation};
use stackpipe_testkit::{Action, Life, Script, mem};

use crate::support::{Outcome, folded, peer, pipe, sample, scratch, tool};

const MIB: u64 = 1 << 20;

fn call(owner: u32, flags: u32, mib: std::ops::Range<u64>) -> Action {
    Action::Virtual { owner, base: mib.start * MIB, size: (mib.end - mib.start) * MIB, flags }
}

/// The oven peaks at 2 ms, leaks 3 MiB and exits at 6 ms. The till then gets its process id.
fn bakery() -> Script {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44);
    for (time, caller, flags, mib) in [
        (500, "oven!plan", mem::RESERVE, 16..80),
        (1000, "oven!knead;coreclr!grow", mem::COMMIT, 16..19),
        (2000, "oven!glaze;d3d11!map", mem::COMMIT, 18..27),
        (3000, "oven!wipe", mem::DECOMMIT, 19..27),
        (4000, "oven!wipe", mem::RELEASE, 200..202),
    ] {
        let stack = format!("ntdll!start;{caller};ntdll!allocate");
        script.at(time).tid(44).stack(&stack).does(call(40, flags, mib));
    }
    script.at(6000).process(Life::End, 40, "oven.exe");
    script.at(6001).tid(44).does(call(40, mem::RELEASE, 16..80));
    script.at(7000).process(Life::Start, 40, "till.exe").at(7000).tid(48).thread(Life::Start, 40);
    script.at(8000).tid(48).stack("ntdll!start;till!ring").does(call(40, mem::COMMIT, 16..17));
    script
}

fn track(flags: &str) -> Outcome {
    tool(&format!("vm-track {flags}")).stdin(bakery().to_etl()).run()
}

/// The values of `keys` in each of `rows`.
fn columns(rows: &Value, keys: &str) -> Value {
    let row = |row: &Value| keys.split(' ').map(|key| row[key].clone()).collect::<Value>();
    rows.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn json_has_each_life_of_a_process() {
    let keys = "process pid reserved_bytes committed_bytes decommitted_bytes released_bytes \
        unmatched_free_bytes live_committed_bytes peak_committed_bytes peak_time_ns exit_ns";
    let expected = json!([
        [
            "oven.exe",
            40,
            64 * MIB,
            11 * MIB,
            8 * MIB,
            0,
            2 * MIB,
            3 * MIB,
            11 * MIB,
            2_000_000,
            6_000_000
        ],
        ["till.exe", 40, 0, MIB, 0, 0, 0, MIB, MIB, 8_000_000, null],
    ]);
    assert_eq!(columns(&track("--to json").json()["processes"], keys), expected);
}

#[test]
fn owners_intervals_and_ranges_lie_inside_their_process() {
    let report = track("--to json --by class --class Glaze=d3d* --every 2ms --ranges").json();
    let oven = &report["processes"][0];
    let owners = json!([["CLR", 3 * MIB, 3 * MIB], ["Glaze", 0, 8 * MIB], ["Managed", 0, 0]]);
    assert_eq!(
        columns(&oven["owners"], "owner live_committed_bytes at_process_peak_bytes"),
        owners
    );
    let intervals = json!([[0, 3 * MIB], [2_000_000, 11 * MIB], [4_000_000, 3 * MIB]]);
    assert_eq!(columns(&oven["intervals"], "start_ns peak_committed_bytes"), intervals);
    let ranges =
        json!([["reserved", "0x1000000", "0x5000000"], ["committed", "0x1000000", "0x1300000"]]);
    assert_eq!(columns(&oven["ranges"], "state low high"), ranges);
}

#[test]
fn csv_is_one_table() {
    let csv = track("--to csv --ranges --process till --address 0x1000000-0x1002000").text();
    assert_eq!(
        csv,
        "process,pid,state,low,high,size_bytes\ntill.exe,40,committed,0x1000000,0x1002000,8192\n"
    );
    let csv = track("--to csv --by module --every 2ms --process till").text();
    assert!(csv.lines().nth(1).unwrap().starts_with("till.exe,40,till,"), "{csv}");
    track("--to csv --ranges --every 1s").exits(2).says("one table");
}

#[test]
fn plots_draw_falls_and_level_stretches_of_a_process_that_went_quiet() {
    let text = track("--every 1ms --end 6400us").text();
    let plot: Vec<_> =
        text.lines().skip_while(|line| !line.starts_with("Committed bytes of oven")).collect();
    let marks = |row: usize| plot[row].split_once('|').unwrap().1;
    let stars = |at: usize, count: usize| " ".repeat(at) + &"*".repeat(count);
    assert_eq!(marks(1), stars(20, 11), "{text}");
    assert_eq!(marks(3), stars(20, 1) + &stars(9, 1), "{text}");
    assert_eq!(marks(6), stars(10, 11) + &stars(9, 30), "{text}");
}

#[test]
fn the_chart_is_stacked_by_class_unless_told_otherwise() {
    let svg = track("--to svg").text();
    assert!(svg.contains("\nGraphics\n") && svg.contains("\nCLR\n") && svg.contains("<polygon"));
    assert!(track("--to svg --by process").text().contains("\ntill.exe (40)\n"));
}

#[test]
fn the_stream_has_the_stacks_that_hold_memory() {
    let held = |flags: &str| {
        let track = tool(&format!("vm-track --to stream {flags}")).stdin(bakery().to_etl());
        pipe([track, tool("stack-fold")]).folded()
    };
    let mib = MIB as i64;
    let knead = ("oven.exe;ntdll!?;oven!knead;coreclr!grow;ntdll!?", 3 * mib);
    let glaze = ("oven.exe;ntdll!?;oven!glaze;d3d11!map;ntdll!?", 8 * mib);
    let ring = ("till.exe;ntdll!?;till!ring", mib);
    assert_eq!(held(""), folded([knead, ring]));
    assert_eq!(held("--at peak"), folded([knead, glaze, ring]));
    assert_eq!(held("--at 2.5ms"), folded([knead, glaze]));
    assert_eq!(held("--at 8ms"), folded([ring]));
    track("--at peak").exits(2).says("--to stream");
}

#[test]
fn a_filtered_stream_gives_what_the_trace_gives() {
    for selection in ["", "--start 2500us --end 5ms", "--process oven", "--thread 48"] {
        let flags = "--by module --every 1ms --ranges";
        let decode = tool(&format!("etl-decode {selection}")).stdin(bakery().to_etl());
        let piped = pipe([decode, tool(&format!("vm-track {flags}"))]).text();
        assert_eq!(piped, track(&format!("{flags} {selection}")).text(), "{selection}");
    }
}

#[test]
fn a_simulation_gives_its_live_and_peak_bytes_in_both_formats() {
    for seed in 0..2 {
        let (mut simulation, mut script) =
            (Simulation::new(seed, 500, true), Simulation::prologue());
        script.events.extend(simulation.by_ref().take(4_000));
        for input in [script.to_etl(), script.to_xperf().into_bytes()] {
            let report = tool("vm-track --to json --by class").stdin(&input).run().json();
            let found =
                columns(&report["processes"], "pid live_committed_bytes peak_committed_bytes");
            for ((pid, _), truth) in PROCESSES.into_iter().zip(simulation.truth) {
                let expected = json!([pid, truth.live, truth.peak]);
                assert!(found.as_array().unwrap().contains(&expected), "{expected} in {found}");
            }
            let view = tool("stack-fold --view virtual-alloc --value live").stdin(&input).run();
            let live: u64 = simulation.truth.iter().map(|truth| truth.live).sum();
            assert_eq!(view.folded().values().sum::<i64>(), live as i64);
        }
    }
}

#[test]
fn a_process_with_no_records_of_its_own_still_counts() {
    let mut script = Script::default();
    script.at(5).does(call(96, mem::COMMIT | mem::RESERVE, 1..2));
    let report = tool("vm-track --to json").stdin(script.to_etl()).run().json();
    assert_eq!(columns(&report["processes"], "pid live_committed_bytes"), json!([[96, MIB]]));
}

#[test]
fn an_empty_result_says_why() {
    track("--process mixer").fails("matches no process");
    track("--start 1h").exits(0).says("after the end");
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44).at(9).tid(44).stack("oven!bake").sample();
    tool("vm-track").stdin(script.to_etl()).run().exits(0).says("VIRT_ALLOC").says("cpu");
    tool("vm-track --to svg").stdin(script.to_etl()).run().fails("VIRT_ALLOC");
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn a_real_free_of_memory_from_before_the_trace() {
    let path = sample("text/xperf/virtualfree-fragment.csv");
    let report = tool("vm-track --to json").arg(path).run().json();
    let found = columns(&report["processes"], "process decommitted_bytes unmatched_free_bytes");
    assert_eq!(found, json!([["chrome.exe", 0, 262_144]]));
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn live_and_peak_bytes_agree_with_the_oracle() {
    let (folder, mut script) = (scratch(), Simulation::prologue());
    script.events.extend(Simulation::new(5, 200, false).take(3000));
    let trace = folder.file("calls.etl", script.to_etl());
    let oracle = peer("python3").arg(sample("../tools/etl_oracle.py")).arg("vm").arg(&trace);
    let (theirs, ours) = (oracle.run().json(), tool("vm-track --to json").arg(&trace).run().json());
    let processes = ours["processes"].as_array().unwrap();
    assert_eq!(processes.len(), PROCESSES.len());
    for process in processes {
        let title = format!("{} ({})", process["process"].as_str().unwrap(), process["pid"]);
        for key in ["live_committed_bytes", "peak_committed_bytes"] {
            assert_eq!(process[key], theirs["processes"][&title][key], "{title}: {key}");
        }
    }
}
