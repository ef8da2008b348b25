//! Real recordings, against TraceEvent's figures and the runtime's own counters.

use super::*;
use crate::nettrace::runtime::record;
use crate::support::sample;

fn processes(name: &str) -> Value {
    tool("clr-stats --to json --gcs").arg(sample(name)).run().json()["processes"].take()
}

#[track_caller]
fn answers(name: &str) -> Vec<Value> {
    serde_json::from_slice(&std::fs::read(sample(name)).unwrap()).unwrap()
}

#[track_caller]
fn with_pid<'a>(processes: &'a Value, pid: &Value) -> &'a Value {
    processes.as_array().unwrap().iter().find(|process| process["pid"] == *pid).unwrap()
}

/// Whether `ours`, in nanoseconds or bytes, is `theirs`, in millions of those.
#[track_caller]
fn assert_millions(ours: &Value, theirs: &Value) {
    let difference = ours.as_f64().unwrap() - theirs.as_f64().unwrap() * 1e6;
    assert!(difference.abs() <= 1000.0, "{ours} is not {theirs} million");
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn collections_of_the_framework_equal_trace_events() {
    let processes = processes("etl/net.4.5.2.x64.etl.zip");
    let answers = answers("dotnet/net.4.5.2.x64.gcstats.json");
    assert_eq!(answers.len(), 2);
    for theirs in answers {
        let gc = &with_pid(&processes, &theirs["pid"])["gc"];
        assert_eq!(gc["count"], theirs["count"]);
        assert_millions(&gc["pause_ns"], &theirs["total_pause_ms"]);
        let collections = gc["collections"].as_array().unwrap();
        for (ours, theirs) in collections.iter().zip(theirs["gcs"].as_array().unwrap()) {
            assert_eq!(
                pick(ours, "number generation reason"),
                pick(theirs, "number generation reason")
            );
            assert_millions(&ours["pause_ns"], &theirs["pause_ms"]);
            assert_millions(&ours["heap_bytes"], &theirs["after_mb"]);
            assert_millions(&ours["promoted_bytes"], &theirs["promoted_mb"]);
        }
    }
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn compilations_equal_trace_events() {
    for (trace, name) in [
        ("etl/net.4.5.2.x64.etl.zip", "net.4.5.2.x64"),
        ("etl/net.4.5.x86.etl.zip", "net.4.5.x86"),
        ("dotnet/shop.nettrace", "shop"),
    ] {
        let processes = processes(trace);
        for theirs in answers(&format!("dotnet/{name}.jitstats.json")) {
            let jit = &with_pid(&processes, &theirs["pid"])["jit"];
            assert_eq!(
                pick(jit, "count il_bytes native_bytes"),
                pick(&theirs, "count il_size native_size")
            );
            assert_millions(&jit["time_ns"], &theirs["time_ms"]);
        }
    }
}

#[track_caller]
fn assert_within_5_percent(ours: &Value, counter: &Value) {
    let ratio = ours.as_f64().unwrap() / counter.as_f64().unwrap();
    assert!((0.95..=1.05).contains(&ratio), "{ours} is far from {counter}");
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn the_shop_agrees_with_the_runtimes_counters() {
    let shop = &processes("dotnet/shop.nettrace")[0];
    assert_eq!(pick(&shop["gc"], "count by_generation"), json!([15, [6, 4, 5]]));
    assert_within_5_percent(&shop["gc"]["pause_ns"], &json!(39_100_000));
    assert_within_5_percent(&shop["gc"]["allocated_bytes"], &json!(61_449_680));
    assert_eq!([&shop["contention"]["count"], &shop["exceptions"]["count"]], [26, 10]);
    let requests = json!([["Order", 36, 0], ["Payment", 12, 0]]);
    assert_eq!(rows(&shop["requests"], "name count unfinished"), requests);
    let activities = answers("dotnet/shop.activities.json");
    let times = activities.iter().map(|activity| activity["duration_ms"].as_f64().unwrap());
    assert_millions(&shop["requests"][0]["max_ns"], &json!(times.fold(0.0, f64::max)));
}

#[test]
#[ignore = "needs the .NET SDK in DOTNET_ROOT"]
fn a_new_recording_agrees_with_the_runtimes_counters() {
    for environment in [&[][..], &[("DOTNET_gcServer", "1")]] {
        let recorded = record(environment);
        let counters = &recorded.counters;
        let report = tool("clr-stats --to json --gcs").arg(&recorded.path).run().json();
        let ferry = &report["processes"][0];
        let gc = &ferry["gc"];
        assert_eq!(gc["by_generation"], pick(counters, "gen0 gen1 gen2"));
        assert!(gc["collections"].as_array().unwrap().iter().any(|it| it["kind"] == "background"));
        // The counter and the events read the clock at different points, and a busy machine can
        // preempt the thread in between. The stored recordings hold pauses to a close figure.
        let pauses = gc["pause_ns"].as_f64().unwrap() / counters["pause_ns"].as_f64().unwrap();
        assert!((0.5..=2.0).contains(&pauses), "the pauses are {pauses} of the counter's");
        assert_within_5_percent(&gc["allocated_bytes"], &counters["allocated_bytes"]);
        assert_eq!(ferry["contention"]["count"], counters["contentions"]);
        assert_eq!(ferry["jit"]["count"], counters["jitted_methods"]);
        let requests =
            json!([["Crossing", counters["requests"], 0], ["Loading", counters["requests"], 0]]);
        assert_eq!(rows(&ferry["requests"], "name count unfinished"), requests);
    }
}
