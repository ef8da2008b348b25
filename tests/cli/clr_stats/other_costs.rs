//! Compilations, exceptions, waits for locks and requests.

use stackpipe_testkit::Value as Field;
use stackpipe_testkit::etl::tracelogging;

use super::*;
use crate::support::folded;

#[test]
fn a_compilation_runs_from_its_own_start() {
    let mut shop = Shop::new();
    shop.log(1000, MAIN, dotnet::jit_start(W, 1, 10))
        .log(1100, COLLECTOR, dotnet::jit_start(W, 1, 10))
        .log(1200, MAIN, dotnet::jit_start(W, 2, 20))
        .log(1300, MAIN, dotnet::jit_end(W, 2, 3, 200, "Shop..cctor"))
        .log(1400, MAIN, dotnet::jit_start(W, 3, 999))
        .log(1900, MAIN, dotnet::jit_end(W, 1, 3, 100, "Shop.Sell"))
        .log(4100, COLLECTOR, dotnet::jit_end(W, 1, 4, 50, "Shop.Sell"));
    let jit = &shop.stats("--jit")["jit"];
    assert_eq!(pick(jit, "count time_ns il_bytes native_bytes"), json!([3, 4_000_000, 40, 350]));
    assert_eq!(rows(&jit["tiers"], "tier count"), json!([["Tier0", 2], ["Tier1", 1]]));
    let times = json!([[3_000_000, COLLECTOR], [900_000, MAIN], [100_000, MAIN]]);
    assert_eq!(rows(&jit["methods"], "time_ns tid"), times);
    assert_eq!(
        shop.run("stack-fold --view jit --start 1350us").folded(),
        folded([
            ("shop.exe;Tier0;JIT Shop.Sell", 550_000),
            ("shop.exe;Tier1;JIT Shop.Sell", 2_750_000)
        ])
    );
    assert!(shop.run("etl-decode --to trace-json").text().contains("JIT Shop.Sell"));
}

#[test]
fn compilations_without_starts_are_counted_and_warned_of() {
    let mut shop = Shop::new();
    shop.log(1000, MAIN, dotnet::jit_end(W, 1, 0, 100, "Shop.Sell"));
    assert_eq!(pick(&shop.stats("")["jit"], "count time_ns"), json!([1, 0]));
    shop.run("clr-stats").says("verbose level");
}

#[test]
fn exceptions_are_counted_by_type_and_message() {
    let mut shop = Shop::new();
    let thrown = [("Burnt", "rye"), ("Burnt", "=\x1b[2J"), ("Burnt", "rye"), ("Flat", "rye")];
    for (time, (type_name, message)) in (1000..).zip(thrown) {
        shop.log(time, MAIN, dotnet::exception(W, type_name, message));
    }
    let exceptions = &shop.stats("--exceptions")["exceptions"];
    assert_eq!(exceptions["count"], 4);
    assert_eq!(rows(&exceptions["types"], "type count"), json!([["Burnt", 3], ["Flat", 1]]));
    assert_eq!(
        rows(&exceptions["messages"], "type message count"),
        json!([["Burnt", "rye", 2], ["Burnt", "=\x1b[2J", 1], ["Flat", "rye", 1]])
    );
    for format in ["text", "csv", "markdown", "json"] {
        let text = shop.run(&format!("clr-stats --exceptions --to {format}")).text();
        assert!(text.contains("[2J") && !text.contains('\x1b'), "{text}");
    }
    shop.run("clr-stats --to svg").fails("no selected process has a garbage collection");
}

#[test]
fn other_processes_leave_no_message() {
    let mut shop = Shop::new();
    shop.0.process(80, "bank.exe").thread(80, 84);
    shop.log(1000, MAIN, dotnet::exception(W, "Burnt", "rye"))
        .log(1100, 84, dotnet::exception(W, "Secret", "Secret"))
        .log(1200, 84, dotnet::jit_end(W, 1, 0, 100, "Secret.Secret"));
    for line in ["etl-decode", "clr-stats --jit --exceptions"] {
        let shows_secret = |flags: &str| {
            String::from_utf8_lossy(&shop.run(&format!("{line} {flags}")).bytes())
                .contains("Secret")
        };
        assert!(shows_secret("") && !shows_secret("--process shop"), "{line}");
    }
}

#[test]
fn waits_for_locks_add_up_over_threads() {
    let mut shop = Shop::new();
    for (tid, start, end) in [(MAIN, 1000, 1500), (COLLECTOR, 1100, 1800)] {
        shop.log(start, tid, dotnet::contention_start(W)).log(end, tid, dotnet::contention_stop(W));
    }
    let figures = pick(&shop.stats("")["contention"], "count time_ns max_ns");
    assert_eq!(figures, json!([2, 1_200_000, 700_000]));
}

#[test]
fn a_trace_without_the_runtime_says_how_to_record_it() {
    Shop::new().run("clr-stats").says("dotnet-trace collect");
}

#[test]
fn requests_have_percentiles_and_the_slowest() {
    let mut shop = Shop::new();
    let mut log = |time: u64, name: &str, path: String| {
        let fields = [("path".into(), Field::Text(path))];
        let mut record = tracelogging::event(W, "Shop", name, &fields);
        record.opcode = if name.ends_with("Start") { 1 } else { 2 };
        shop.log(time, MAIN, record);
    };
    for number in 1..=200 {
        log(number * 1000, "OrderStart", format!("/{number}"));
        log(number * 1001, "OrderStop", format!("/{number}"));
    }
    log(300_000, "OrderStart", "/stuck".into());
    let stats = shop.stats("--requests");
    let keys = "name count unfinished p50_ns p99_ns max_ns";
    assert_eq!(
        rows(&stats["requests"], keys),
        json!([["Order", 200, 1, 100_000, 198_000, 200_000]])
    );
    assert_eq!(pick(&stats["slowest_requests"][0], "text time_ns"), json!(["/200", 200_000]));
    // The first began before the window, and the second ends after it.
    let window = shop.stats("--start 100050us --end 101050us");
    assert_eq!(rows(&window["requests"], "count unfinished max_ns"), json!([[1, 1, 100_000]]));
}
