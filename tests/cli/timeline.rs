//! Timelines with samples, marks and counters.

use serde_json::{Value, json};
use stackpipe_testkit::{Action, Disk, Script};

use crate::support::{fixture, pipe, tool};
use crate::wall_clock::{enter, shop, wait};

const COMMIT: u32 = 0x3000;
const DECOMMIT: u32 = 0x4000;

/// Thread 44 of `oven.exe` runs from 1 ms to 4 ms, and does one thing of each kind.
pub fn baking() -> Vec<u8> {
    let mut script: Script = shop();
    let memory = |size, flags| Action::Virtual { owner: 40, base: 0x10000, size, flags };
    enter(&mut script, 1000, 0, 44, "");
    script.at(1100).tid(44).does(memory(0x3000, COMMIT));
    script.at(1200).tid(44).stack("ntdll!start;oven!knead").sample();
    script
        .at(1300)
        .tid(44)
        .does(Action::Exception { type_name: "Burnt".into(), message: String::new() });
    script.at(2000).tid(44).does(Action::DiskStart { kind: Disk::Read, irp: 8 });
    let file = "recipe.txt".into();
    script.at(2500).tid(44).does(Action::DiskEnd {
        kind: Disk::Read,
        irp: 8,
        file,
        bytes: 512,
        duration: 500,
    });
    let fields = vec![("loaves".into(), stackpipe_testkit::Value::Unsigned(3))];
    script.at(2600).tid(44).does(Action::Logged {
        provider: "Oven".into(),
        name: "Baked".into(),
        fields,
    });
    script.at(3000).tid(44).does(memory(0x1000, DECOMMIT));
    wait(&mut script, 4000, 0, 44);
    script.to_etl()
}

fn timeline(trace: &[u8], arguments: &str) -> Value {
    tool(&format!("etl-decode --to trace-json {arguments}")).stdin(trace).run().json()
}

/// The name, time and arguments of each event of `phase`.
fn events(timeline: &Value, phase: &str) -> Vec<Value> {
    let all = timeline["traceEvents"].as_array().unwrap().iter();
    let chosen = all.filter(|event| event["ph"] == phase);
    chosen.map(|event| json!([event["name"], event["ts"], event["args"]])).collect()
}

fn committed(time: u32, bytes: u32) -> Value {
    json!(["Committed memory", time, {"bytes": bytes}])
}

fn has_slice(timeline: &Value, name: &str) -> bool {
    events(timeline, "X").iter().any(|slice| slice[0] == name)
}

#[test]
fn one_file_has_states_samples_marks_and_memory() {
    let timeline = timeline(&baking(), "");
    let slices = events(&timeline, "X");
    assert!(slices.contains(&json!(["Running", 1000, {"cpu": 0}])));
    assert!(
        slices.contains(&json!(["oven!knead", 1200, {"cpu": 0, "stack": "ntdll!?\noven!knead"}]))
    );
    assert_eq!(
        events(&timeline, "i"),
        [json!(["Throw Burnt", 1300, {}]), json!(["Oven/Baked", 2600, {"loaves": 3}])]
    );
    assert_eq!(
        events(&timeline, "b"),
        [json!(["Disk Read", 2000, {"file": "recipe.txt", "bytes": 512}])]
    );
    assert_eq!(events(&timeline, "e"), [json!(["Disk Read", 2500, null])]);
    assert_eq!(events(&timeline, "C"), [committed(1100, 0x3000), committed(3000, 0x2000)]);
}

#[test]
fn a_selection_cuts_every_part_and_keeps_what_was_committed_before() {
    let late = timeline(&baking(), "--start 2200us");
    assert_eq!(events(&late, "C"), [committed(2200, 0x3000), committed(3000, 0x2000)]);
    assert_eq!(events(&late, "i").len(), 1);
    assert_eq!(events(&late, "b")[0][1], 2200);
    assert!(has_slice(&late, "Running") && !has_slice(&late, "oven!knead"));

    let other = timeline(&baking(), "--thread 84");
    assert!(!other.to_string().contains("oven"), "{other}");
}

#[test]
fn a_cut_stream_gives_what_it_carries_and_says_what_it_lacks() {
    let from_stream = |purpose: &str, line: &str| {
        pipe([tool("etl-decode --for").arg(purpose).stdin(baking()), tool(line)])
    };
    let samples =
        from_stream("cpu", "etl-decode --to trace-json").says("lacks thread states").json();
    assert!(has_slice(&samples, "oven!knead") && !has_slice(&samples, "Running"));
    let states =
        from_stream("cswitch-stats", "etl-decode --to trace-json").says("lacks samples").json();
    assert!(has_slice(&states, "Running") && !has_slice(&states, "oven!knead"));
    from_stream("cpu", "cswitch-stats --to trace-json").fails("--for");
}

#[test]
fn cswitch_stats_gives_the_schedule_only() {
    let schedule = tool("cswitch-stats --to trace-json").stdin(baking()).run().json();
    assert!(has_slice(&schedule, "Running") && !has_slice(&schedule, "oven!knead"));
    assert!(["i", "b", "C"].iter().all(|phase| events(&schedule, phase).is_empty()));
}

#[test]
fn no_two_slices_of_a_track_overlap_and_every_sample_is_there() {
    let on_demo = |line| tool(line).arg(fixture("demo.etl")).run();
    let timeline = on_demo("etl-decode --to trace-json").json();
    let mut ends = std::collections::HashMap::new();
    let mut samples = 0;
    let nanoseconds = |time: &Value| (time.as_f64().unwrap() * 1000.0).round() as i64;
    for slice in timeline["traceEvents"].as_array().unwrap().iter().filter(|it| it["ph"] == "X") {
        let start = nanoseconds(&slice["ts"]);
        let previous_end = ends.insert(slice["tid"].as_u64(), start + nanoseconds(&slice["dur"]));
        assert!(previous_end.is_none_or(|end| end <= start), "{slice}");
        samples += i64::from(slice["args"]["stack"].is_string());
    }
    assert_eq!(samples, on_demo("stack-fold").folded().values().sum::<i64>());
}

#[test]
fn frames_follow_the_flags_for_names() {
    let has = |arguments, words| timeline(&baking(), arguments).to_string().contains(words);
    assert!(has("--addresses", "ntdll!0x") && !has("", "ntdll!0x"));
    assert!(has("--module-paths", r"\\ntdll") && !has("", r"\\ntdll"));
}
