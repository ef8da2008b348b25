//! Published files, against what other readers make of them.

use std::fs;

use serde_json::Value;

use super::by_request;
use crate::support::{Folded, folded, sample, tool};

const SHOP: &str = "dotnet/shop.nettrace";

fn text(name: &str) -> String {
    fs::read_to_string(sample(name)).unwrap()
}

fn fold(flags: &str, name: &str) -> Folded {
    tool(&format!("stack-fold {flags}")).arg(sample(name)).run().folded()
}

fn info(name: &str) -> Value {
    tool("etl-decode --info --to json").arg(sample(name)).run().json()
}

fn event_counts(name: &str) -> Folded {
    let count = |event: &Value| {
        let [provider, name] = ["provider", "name"].map(|key| event[key].as_str().unwrap());
        (format!("{provider}/{name}"), event["count"].as_i64().unwrap())
    };
    folded(info(name)["events"].as_array().unwrap().iter().map(count))
}

fn weights(text: &str) -> impl Iterator<Item = (&str, i64)> {
    let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
    lines.map(|(name, weight)| (name, weight.parse().unwrap()))
}

/// The methods of another reader's stack as we name them: without arguments, modules in lower case.
fn methods(stack: &str) -> String {
    let method = |frame: &str| {
        let (module, method) = frame.split_once('!')?;
        Some(format!("{}!{}", module.to_lowercase(), method.split('(').next()?))
    };
    stack.split(';').filter_map(method).collect::<Vec<_>>().join(";")
}

fn by_methods<S: AsRef<str>>(stacks: impl IntoIterator<Item = (S, i64)>) -> Folded {
    folded(stacks.into_iter().map(|(stack, weight)| (methods(stack.as_ref()), weight)))
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn event_counts_equal_those_of_traceevent() {
    let theirs = text("dotnet/shop.counts.txt")
        .replace("EventID(200)", "GC/IncreaseMemoryPressure")
        .replace("GC/CommittedUsage", "GC/DynamicEvent");
    assert_eq!(event_counts(SHOP), folded(weights(&theirs).filter(|(name, _)| *name != "(lost)")));

    let old = "dotnet/eventpipe-dotnetcore3.0-win-x64-objver4.nettrace";
    let ours = event_counts(&format!("{old}.zip"));
    for line in text(&format!("{old}.baseline.txt")).trim_start_matches('\u{feff}').lines() {
        let cells: Vec<_> = line.split(", ").collect();
        // The baseline has one name for both events of memory pressure.
        let name = cells[0].replace("DotNETRuntime/GC", "DotNETRuntime/GC/");
        let count = match name.strip_suffix("GC/") {
            Some(_) => {
                ours.iter().filter(|(it, _)| it.ends_with("MemoryPressure")).map(|it| it.1).sum()
            }
            None => ours[cells[0]],
        };
        assert_eq!(count.to_string(), cells[1], "{}", cells[0]);
    }
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn stacks_equal_those_of_traceevent() {
    let samples = text("dotnet/shop.samples.folded");
    assert_eq!(
        by_methods(fold("--view thread-time --value samples", SHOP)),
        by_methods(weights(&samples))
    );
    let managed = weights(&samples).filter(|(stack, _)| stack.ends_with(";Managed"));
    assert_eq!(by_methods(fold("--value samples", SHOP)), by_methods(managed));
    assert_eq!((fold("--value cpu", SHOP).values().sum::<i64>() + 500_000) / 1_000_000, 411);
    let allocations = text("dotnet/shop.gcalloc.folded");
    assert_eq!(by_methods(fold("--view gc-alloc", SHOP)), by_methods(weights(&allocations)));
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn each_activity_has_its_allocation() {
    let mut activities: Vec<Value> =
        serde_json::from_str(&text("dotnet/shop.activities.json")).unwrap();
    // TraceEvent makes an activity of each catch block too.
    activities.retain(|activity| activity["task"] != "ExceptionHandling");
    assert_eq!(activities.len(), 48);
    let mut theirs = folded(activities.iter().map(|activity| {
        let start_ns = (activity["start_ms"].as_f64().unwrap() * 1e6).round();
        (format!("request_start {start_ns}"), activity["alloc_bytes"].as_i64().unwrap())
    }));
    theirs.retain(|_, bytes| *bytes > 0);
    let flags = "--view gc-alloc --request Shop/*/Start,Shop/*/Stop --group-by request_start";
    assert_eq!(by_request(fold(flags, SHOP)), theirs);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn lost_events_and_version_6_are_read() {
    assert_eq!(info("dotnet/shop-lost.nettrace")["lost_events"], 3165);
    let made_up = "dotnet/v6-made-up.nettrace";
    assert_eq!(info(made_up)["records"], 7);
    assert_eq!(info(made_up)["lost_events"], 2);
    assert_eq!(fold("--value cpu", made_up), folded([("shop;shop!main;shop!price", 1_000_000)]));
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn the_time_of_one_thread_agrees_with_another_reader() {
    let name = "dotnet/dotnet-5.0-SampleProfiler-single-thread";
    let ours = by_methods(fold("--view thread-time", &format!("{name}.golden.nettrace")));
    let theirs = by_methods(weights(&text(&format!("{name}.txt"))));
    assert_eq!(ours.values().sum::<i64>(), theirs.values().sum::<i64>());
    // That reader gives the time between two samples to the later one.
    for (stack, time) in theirs {
        assert!((ours[&stack] - time).abs() < time / 20, "{stack}");
    }
}
