//! `hwc-frames`.

mod files;
mod real;
mod replace;
mod simulated;
mod traces;

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Outcome, scratch, tool};

/// Runs on a trace; if that is empty, there is none.
fn frames(flags: &str, trace: impl AsRef<[u8]>) -> Outcome {
    tool(&format!("hwc-frames {flags}")).stdin(trace).run()
}

fn with_file(flags: &str, trace: impl AsRef<[u8]>, counters: impl AsRef<[u8]>) -> Outcome {
    let folder = scratch();
    let file = folder.file("counters.csv", counters);
    tool(&format!("hwc-frames {flags} --counters")).arg(file).stdin(trace).run()
}

/// The sum of the rows of one type, for each value of `key`.
fn sums(rows: &[Value], key: &str, type_name: &str) -> BTreeMap<Option<u64>, u64> {
    let mut sums = BTreeMap::new();
    for row in rows.iter().filter(|row| row["type"] == type_name) {
        *sums.entry(row[key].as_u64()).or_default() += row["value"].as_u64().unwrap();
    }
    sums
}

fn sum(rows: &[Value], type_name: &str) -> u64 {
    sums(rows, "cpu", type_name).values().sum()
}

#[track_caller]
fn thread(document: &Value, tid: u32) -> &Value {
    document["threads"].as_array().unwrap().iter().find(|it| it["tid"] == tid).expect("the thread")
}

#[track_caller]
fn other<'a>(document: &'a Value, name: &str) -> &'a Value {
    document["others"].as_array().unwrap().iter().find(|it| it["process"] == name).expect("the row")
}
