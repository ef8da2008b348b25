//! `etl-decode --info`.

use serde_json::{Value, json};
use stackpipe_testkit::{Action, Life};

use super::*;

/// One whole stack, three that are broken for different reasons, and a sample without any.
fn trace() -> Vec<u8> {
    let mut script = oven();
    (script.options.log.cpus, script.options.log.events_lost) = (6, 9);
    script.at(500).tid(48).stack("oven!baker").thread(Life::Start, PID);
    script.at(600).tid(48).does(Action::ThreadName("night shift".into()));
    for (time, stack) in [(1000, BAKE), (2000, "oven!bake"), (3000, "nt!call")] {
        script.at(time).tid(TID).stack(stack).sample();
    }
    script.at(4000).tid(48).ip("oven!bake").sample();
    script.at(4001).tid(48).does(Action::KeyOf { time: 4000, key: 7, user: true });
    script.at(5000).tid(48).ip("oven!bake").sample();
    script.to_etl()
}

#[track_caller]
fn row<'a>(summary: &'a Value, table: &str, column: &str, value: &str) -> &'a Value {
    let found = summary[table].as_array().unwrap().iter().find(|row| row[column] == value);
    found.unwrap_or_else(|| panic!("no {value} in {}", summary[table]))
}

#[test]
fn it_describes_the_machine_and_the_recording() {
    let summary = info(&trace());
    let facts = ["machine", "os_version", "cpus", "start_time", "duration_ns", "lost_events"];
    let expected = json!(["TESTBED", "10.0.22631", 6, "2024-01-01T00:00:00Z", 5_000_000, 9]);
    assert_eq!(json!(facts.map(|name| &summary[name])), expected);
    assert_eq!(row(&summary, "processes", "process", "oven.exe")["samples"], 5);
}

#[test]
fn the_counts_of_events_add_up_to_the_records() {
    for etl in [trace(), stackpipe_testkit::demo::script().to_etl()] {
        let summary = info(&etl);
        let counts = summary["events"].as_array().unwrap().iter().map(|row| row["count"].as_u64());
        assert_eq!(counts.sum::<Option<u64>>(), Some(summary["records"].as_u64().unwrap()));
    }
}

#[test]
fn it_counts_broken_stacks_by_cause() {
    let summary = info(&trace());
    let causes = [
        "whole",
        "broken, does not reach the thread start",
        "broken, user half missing",
        "broken, stack key never defined",
    ];
    for cause in causes {
        assert_eq!(row(&summary, "stacks", "state", cause)["count"], 1);
    }
    assert_eq!(row(&summary, "events", "name", "Sample")["count"], 5);
}

#[test]
fn it_says_how_to_record_the_views_that_have_no_data() {
    let summary = info(&trace());
    let [cpu, blocked] = ["cpu", "blocked"].map(|name| row(&summary, "views", "name", name));
    assert_eq!([&cpu["has_data"], &blocked["has_data"]], [true, false]);
    assert!(blocked["record_with"].as_str().unwrap().contains("CSWITCH"));
}

#[test]
fn it_says_when_the_log_was_never_closed() {
    let mut script = busy_oven(20);
    assert_eq!(info(&script.to_etl())["never_closed"], false);
    script.options.log.closed = false;
    let stream = tool("etl-decode").stdin(script.to_etl()).run().says("never closed").bytes();
    assert_eq!(info(&stream)["never_closed"], true);
    assert!(tool("etl-decode --info").stdin(stream).run().text().contains("never closed"));
}

#[test]
fn threads_and_their_start_routines_are_listed_on_request() {
    let text = |line| tool(line).stdin(trace()).run().text();
    let is_listed = |text: String| {
        text.lines().any(|line| line.contains("night shift") && line.contains("oven!baker"))
    };
    assert_eq!(
        ["etl-decode --info", "etl-decode --info -v"].map(text).map(is_listed),
        [false, true]
    );
}
