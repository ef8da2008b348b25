//! No text output holds a character that a terminal obeys, or that reorders a line.

use stackpipe_testkit::{Action, Life, Script, Value, mem, reason, state};

use crate::support::{scratch, tool};

const UNSAFE: &str = "\u{1b}\u{7}\u{7f}\u{85}\u{9b}\u{200f}\u{2028}\u{202e}\u{2066}\u{ffff}";

/// A trace whose names and texts all hold `text`.
fn trace(text: &str) -> Vec<u8> {
    let mut script = Script::default();
    script.process(40, "oven\u{1b}.exe");
    script.at(0).tid(44).does(Action::Thread { life: Life::DcStart, pid: 40, name: text.into() });
    let stack = format!("ntdll!start;oven!{text}");
    script.at(100).tid(44).stack(&stack).switch(0, state::RUNNING, 0);
    script.at(150).tid(44).stack(&stack).sample();
    let flags = mem::COMMIT | mem::RESERVE;
    script.at(160).tid(44).does(Action::Virtual { owner: 40, base: 0x1_0000, size: 4096, flags });
    let fields = vec![(text.into(), Value::Text(text.into()))];
    script.at(170).tid(44).does(Action::Logged {
        provider: text.into(),
        name: text.into(),
        fields,
    });
    script.at(200).tid(0).switch(44, state::WAITING, reason::QUEUE);
    script.to_etl()
}

#[test]
fn every_writer_follows_one_rule() {
    let folder = scratch();
    let trace = folder.file("trace", trace(&format!("a{UNSAFE}z")));
    for (name, formats) in [
        ("etl-decode --stacks", "jsonl csv"),
        ("etl-decode", "xperf-csv trace-json firefox"),
        ("etl-decode --info -v", "text json"),
        ("stack-fold --group-by thread", "folded svg speedscope kc wt profiler-tab csv jsonl"),
        ("stack-fold", "firefox perfview"),
        ("stack-top", "text csv json"),
        ("stack-diff trace", "text csv json svg folded"),
        ("cswitch-stats", "text csv json svg trace-json"),
        ("vm-track", "text csv json svg"),
        ("hwc-frames --analysis states", "text csv jsonl json svg"),
        ("hwc-frames --analysis states --wide", "csv jsonl"),
    ] {
        for format in formats.split(' ') {
            let run =
                tool(name).arg(&trace).args(["--to", format]).in_folder(folder.path("")).run();
            let all = run.stderr.clone() + &run.text();
            assert!(!all.contains(|c| UNSAFE.contains(c)), "{name} --to {format}: {all:?}");
        }
    }
}

#[test]
fn json_and_our_own_csv_keep_the_name() {
    let name = format!("a{UNSAFE}%u202Ez");
    let csv = tool("stack-fold --to csv").stdin(trace(&name)).run().bytes();
    let rows = tool("stack-fold --to jsonl").stdin(csv).run().json_lines();
    assert_eq!(rows[0]["leaf"], format!("oven!{name}"));
}

#[test]
fn no_cell_is_a_formula_in_any_spreadsheet() {
    let profile = r#"{"shared":{"frames":[{"name":"\t=1+1"},{"name":"x;=2"}]},
        "profiles":[{"type":"sampled","unit":"none","samples":[[0],[1]],"weights":[2,1]}]}"#;
    let csv = tool("stack-top --from speedscope --to csv").stdin(profile).run().text();
    assert_eq!(csv, "name,self,total\n' =1+1,2,2\n\"x;=2\",1,1\n");
}
