//! Runs the command of each finding in a shell, and compares the figures.

use std::path::Path;

use serde_json::Value;

use crate::support::{paste, tool};

pub fn checked_report(trace: &Path, flags: &str) -> Value {
    let report = tool(format!("trace-report --to json {flags}").trim()).arg(trace).run().json();
    for finding in report["findings"].as_array().unwrap() {
        let command = format!("{} --to json", finding["command"].as_str().unwrap());
        let run = |more: &str| paste(&format!("{command}{more}"), trace.parent().unwrap()).json();
        let shown = run("");
        let figures = finding["figures"].as_object().unwrap();
        assert!(!figures.is_empty() || finding["kind"] == "recording", "{finding}");
        for (key, figure) in figures {
            let is_top = command.starts_with("stack-top");
            let actual = match key.as_str() {
                "samples" | "path_ns" | "live_bytes" => shown["total"].clone(),
                "bytes" if finding["headline"].to_string().contains("hard fault") => {
                    let command = command.replace("--value time", "--value bytes");
                    paste(&command, trace.parent().unwrap()).json()["total"].clone()
                }
                "bytes" => shown["total"].clone(),
                "time_ns" if shown["value"] == "time" => shown["total"].clone(),
                "time_ns" => run(" --value time")["total"].clone(),
                "cpu_ns" if is_top => run(" --value cpu")["total"].clone(),
                "cpu_ns" => sum(&shown, "running_ns", |_| true),
                "cause_ns" if is_top => heaviest_other(&shown, finding),
                "cause_ns" => sum(&shown, "running_ns", |tid| *tid != finding["tid"]),
                "running_ns" | "ready_ns" | "waiting_ns" => {
                    sum(&shown, key, |tid| *tid == finding["tid"])
                }
                _ => shown[key].clone(),
            };
            assert_eq!(&actual, figure, "{key} of {finding:#}");
        }
    }
    report
}

/// The sum of a column of `cswitch-stats`, over the threads whose ids pass `test`.
fn sum(stats: &Value, key: &str, test: impl Fn(&Value) -> bool) -> Value {
    let threads = stats["threads"].as_array().unwrap().iter().filter(|row| test(&row["tid"]));
    threads.map(|row| row[key].as_i64().unwrap()).sum::<i64>().into()
}

/// The weight of the first thread in a ranking that is not that of `finding`.
fn heaviest_other(ranking: &Value, finding: &Value) -> Value {
    let own = format!("({})", finding["tid"]);
    let mut rows = ranking["rows"].as_array().unwrap().iter();
    rows.find(|row| !row["name"].as_str().unwrap().ends_with(&own)).unwrap()["total"].clone()
}
