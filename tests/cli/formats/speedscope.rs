use serde_json::{Value, json};

use super::{assert_saved_any_way, fold};
use crate::support::{fixture, peer, scratch, tool};

fn file(profiles: Value) -> String {
    let frames = json!([{"name": "mill"}, {"name": "grind"}, {"name": "sift<[u8; 2]>"}]);
    serde_json::to_string_pretty(&json!({"shared": {"frames": frames}, "profiles": profiles}))
        .unwrap()
}

fn evented(events: &[(&str, u32, f64)]) -> String {
    let events: Vec<_> = events
        .iter()
        .map(|(kind, frame, at)| json!({"type": kind, "frame": frame, "at": at}))
        .collect();
    file(json!([{"type": "evented", "name": "wheel", "unit": "milliseconds", "events": events}]))
}

const TIMED: &str = "process,start_ns,wall_ns,stack\n\
                     b.exe,0,5,z\na.exe,30,10,y;x\na.exe,10,20,y;w\na.exe,90,10,y;w\n,0,1,v\n";

#[test]
fn reads_sampled_profiles_in_any_unit_of_time() {
    let text = file(json!([
        {"type": "sampled", "name": "a", "unit": "seconds", "samples": [[0, 1], [0]], "weights": [0.1, 1e-7]},
        {"type": "sampled", "name": "b", "unit": "microseconds", "samples": [[0, 1]], "weights": [2]},
    ]));
    assert_saved_any_way("--value time", &text, "mill 100\nmill;grind 100002000\n");
    assert_eq!(
        fold("--group-by thread", text).text(),
        "a;mill 100\na;mill;grind 100000000\nb;mill;grind 2000\n"
    );
}

#[test]
fn a_sample_takes_from_the_last_only_the_frames_that_they_share() {
    let samples = json!([[0, 1, 0], [0, 1], [0, 0, 0], [], [1, 0, 0], [1.0, 0, 0]]);
    let text =
        file(json!([{"type": "sampled", "samples": samples, "weights": [1, 2, 3, 4, 5, 6]}]));
    assert_eq!(
        fold("", text).text(),
        "[no stack] 4\ngrind;mill;mill 11\nmill;grind 2\nmill;grind;mill 1\nmill;mill;mill 3\n"
    );
}

#[test]
fn reads_events_with_their_times() {
    let text = evented(&[
        ("O", 0, 1.0),
        ("O", 2, 1.1),
        ("C", 2, 1.4),
        ("C", 0, 2.0),
        ("O", 1, 5.0),
        ("C", 1, 6.0),
    ]);
    assert_eq!(fold("", &text).text(), "grind 1000000\nmill 700000\nmill;sift<[u8: 2]> 300000\n");
    let rows = fold("--to jsonl --start 1.2ms --end 1.3ms", &text).json();
    assert_eq!(
        (&rows["time_ns"], &rows["stack"]),
        (&json!(100_000), &json!(["mill", "sift<[u8; 2]>"]))
    );
}

#[test]
fn broken_profiles_are_named_with_the_place() {
    fold("", evented(&[("O", 0, 0.0), ("O", 1, 1.0), ("C", 0, 2.0)])).fails("`wheel`, event 2");
    fold("", evented(&[("O", 0, 3.0), ("C", 0, 2.0)])).fails("event 1").says("earlier");
    fold("", evented(&[("O", 0, 3.0)])).fails("never closed");
    fold("", evented(&[("O", 7, 3.0)])).fails("shared.frames");
    let sampled = |samples, weights| {
        file(json!([{"type": "sampled", "samples": samples, "weights": weights}]))
    };
    fold("", sampled(json!([[0], [0, 3]]), json!([1, 1]))).fails("sample 1");
    for index in [json!(-1), json!(0.5), json!(1u64 << 32)] {
        fold("", sampled(json!([[0], [index]]), json!([1, 1]))).fails("sample 1");
    }
    fold("", sampled(json!([0]), json!([1]))).fails("a list of frames");
    fold("", sampled(json!([[0]]), json!([1, 1]))).fails("differ in length");
    assert_eq!(fold("", file(json!([]))).says("no profiles").text(), "");
}

#[test]
fn writes_one_profile_per_root_and_one_for_the_rest() {
    let file = fold("--to speedscope", TIMED).json();
    let profiles = file["profiles"].as_array().unwrap();
    let totals: Vec<_> = profiles.iter().map(|it| json!([it["name"], it["endValue"]])).collect();
    assert_eq!(totals, [json!(["wall", 1]), json!(["a.exe", 40]), json!(["b.exe", 5])]);
    assert_eq!(file["activeProfileIndex"], 1);
}

#[test]
fn a_timeline_keeps_times_and_pauses() {
    let timeline = fold("--to speedscope --timeline --group-by process", TIMED).bytes();
    let rows = fold("--to jsonl --timeline", timeline).json_lines();
    let rows = rows.iter().filter(|row| row["thread"] == "a.exe");
    let spans: Vec<_> =
        rows.map(|row| json!([row["leaf"], row["start_ns"], row["time_ns"]])).collect();
    assert_eq!(spans, [json!(["w", 10, 20]), json!(["x", 30, 10]), json!(["w", 90, 10])]);
}

#[test]
fn a_timeline_of_untimed_input_keeps_its_order() {
    let file = fold("--to speedscope --timeline", "b 1\na 2\na 3\nb 4\n").json();
    assert_eq!(file["profiles"][0]["weights"], json!([1, 5, 4]));
}

#[test]
#[ignore = "needs jsonschema, and SPEEDSCOPE_SCHEMA set to the schema in npm's speedscope"]
fn our_files_pass_the_schema() {
    let schema = std::env::var_os("SPEEDSCOPE_SCHEMA").expect("SPEEDSCOPE_SCHEMA is set");
    let (folder, mut check) = (scratch(), peer("jsonschema"));
    let files = [
        tool("stack-fold --to speedscope").arg(fixture("demo.etl")).run(),
        fold("--to speedscope --timeline", TIMED),
        fold("--to speedscope", "samples,stack\n"),
    ];
    for (index, file) in files.into_iter().enumerate() {
        check = check.arg("-i").arg(folder.file(&format!("{index}.json"), file.bytes()));
    }
    check.arg(schema).run().exits(0);
}

#[test]
fn half_a_surrogate_pair_does_not_spoil_the_file() {
    let text = file(json!([{"type": "sampled", "name": "mill", "samples": [[0]], "weights": [3]}]));
    let text = text.replace("mill", r"m\u00fchle\ud83d");
    assert_eq!(fold("--group-by thread", text).text(), "mühle\u{FFFD};mühle\u{FFFD} 3\n");
}

#[test]
fn functions_of_one_name_are_told_apart_by_their_files() {
    let places = [("/x/mill.py", 1), ("/x/mill.py", 2), ("/x/a/init.py", 1), (r"C:\b\init.py", 1)];
    let mut frames =
        places.map(|(file, line)| json!({"name": "run", "file": file, "line": line})).to_vec();
    frames.push(json!({"name": "main", "file": "/x/mill.py"}));
    let profile = json!({"type": "sampled", "samples": [[0], [1], [2], [3], [4]], "weights": [1, 2, 4, 8, 16]});
    let text = json!({"shared": {"frames": frames}, "profiles": [profile]}).to_string();
    assert_eq!(
        fold("", text).text(),
        "main 16\nrun (a/init.py) 4\nrun (b/init.py) 8\nrun (mill.py) 3\n"
    );
}
