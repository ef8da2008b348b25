//! `trace-report`. Every report that a test makes has the commands of its findings run.

mod commands;
mod findings;
mod output;
mod real;
mod stalls;

use std::ops::Range;

use serde_json::Value;
use stackpipe_model::thread_state::WR_USER_REQUEST;
use stackpipe_testkit::{Script, state};

use crate::support::scratch;
use crate::wall_clock::{enter, shop};

/// Microseconds, which scripts count in.
const MS: u64 = 1000;
const MS_NS: i64 = 1_000_000;

/// The report on `script`, once each command has been seen to give its finding's figures.
fn report(script: &Script, flags: &str) -> Value {
    let folder = scratch();
    commands::checked_report(&folder.file("app.etl", script.to_etl()), flags)
}

fn findings<'a>(report: &'a Value, kind: &str) -> Vec<&'a Value> {
    report["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == kind).collect()
}

/// The one finding of `kind`, whose summary must hold each of `words`.
#[track_caller]
fn only<'a>(report: &'a Value, kind: &str, words: &[&str]) -> &'a Value {
    let [finding] = findings(report, kind)[..] else { panic!("not one {kind}: {report:#}") };
    let summary = finding["summary"].as_str().unwrap();
    for words in words {
        assert!(summary.contains(words), "{words}: {summary}");
    }
    finding
}

fn milliseconds(finding: &Value) -> [i64; 2] {
    ["start_ns", "end_ns"].map(|key| finding[key].as_i64().unwrap() / MS_NS)
}

/// A sample in each millisecond of `time`.
fn spin(script: &mut Script, cpu: u16, tid: u32, time: Range<u64>, stack: &str) {
    for at in time {
        script.at(at * MS + 500).cpu(cpu).tid(tid).stack(&format!("ntdll!start;{stack}")).sample();
    }
}

/// `tid` runs for the milliseconds of `time`, and then waits for `reason`.
fn run(script: &mut Script, cpu: u16, tid: u32, time: Range<u64>, reason: u8) {
    enter(script, time.start * MS, cpu, tid, "");
    script.at(time.end * MS).cpu(cpu).switch(tid, state::WAITING, reason);
}

/// Thread 44 handles one short message at each of `times`.
fn pump(script: &mut Script, times: impl IntoIterator<Item = u64>) {
    for at in times {
        run(script, 0, 44, at..at + 1, WR_USER_REQUEST);
    }
}

/// [`shop`], with switches of an idle thread 88 on both CPUs at 1 ms and at 5 s.
fn desktop() -> Script {
    let mut script = shop();
    script.thread(80, 88);
    for (cpu, at) in [(0, 1), (1, 3), (0, 4997), (1, 4999)] {
        run(&mut script, cpu, 88, at..at + 1, stackpipe_testkit::reason::QUEUE);
    }
    script
}
