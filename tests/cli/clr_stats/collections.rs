//! Which collection a pause belongs to, and how long it is.

use super::*;
use crate::support::{folded, pipe};

/// Collection 1 is in the background, with pauses of 100 and 50, and 2 runs inside it for 200.
fn with_background() -> Shop {
    let mut shop = Shop::new();
    shop.log(500, MAIN, dotnet::allocation_tick(W, "Loaf", 1000, false))
        .log(1000, MAIN, dotnet::suspend(W, 1))
        .log(1010, MAIN, dotnet::gc_start_of_type(W, 1, 2, INDUCED, 1))
        .log(1100, MAIN, dotnet::restarting(W))
        .log(1500, MAIN, dotnet::allocation_tick(W, "Loaf", 300, true))
        .log(2000, MAIN, dotnet::suspend(W, 1))
        .log(2010, MAIN, dotnet::gc_start_of_type(W, 2, 0, 0, 2))
        .log(2180, MAIN, dotnet::gc_end(W, 2, 0))
        .log(2190, MAIN, dotnet::heap_stats(W, &[2, 20, 200, 2000, 20_000]))
        .log(2200, MAIN, dotnet::restarting(W))
        .log(3000, COLLECTOR, dotnet::suspend(W, 6))
        .log(3050, COLLECTOR, dotnet::restarting(W))
        .log(3990, COLLECTOR, dotnet::gc_end(W, 1, 2))
        .log(4000, COLLECTOR, dotnet::heap_stats(W, &[0, 0, 800, 0, 0]))
        .log(4500, MAIN, dotnet::allocation_tick(W, "Loaf", 20, false));
    shop
}

#[test]
fn a_background_collection_has_all_of_its_pauses() {
    let gc = &with_background().stats("--gcs")["gc"];
    assert_eq!(
        pick(gc, "count by_generation pause_ns max_pause_ns allocated_bytes heap_bytes"),
        json!([2, [1, 0, 1], 350_000, 200_000, 1320, 800])
    );
    let keys = "number kind reason pause_ns duration_ns allocated_bytes heap_bytes promoted_bytes";
    assert_eq!(
        rows(&gc["collections"], keys),
        json!([
            [1, "background", "Induced", 150_000, 3_000_000, 1000, 800, 400],
            [2, "foreground", "AllocSmall", 200_000, 200_000, 300, 22_222, 11_111],
        ])
    );
}

#[test]
fn a_background_collection_that_ends_inside_its_first_pause_keeps_it() {
    let mut shop = Shop::new();
    shop.log(1000, MAIN, dotnet::suspend(W, 1))
        .log(1010, MAIN, dotnet::gc_start_of_type(W, 1, 2, INDUCED, 1))
        .log(8000, MAIN, dotnet::gc_end(W, 1, 2))
        .log(8010, MAIN, dotnet::heap_stats(W, &[0, 0, 800, 0, 0]))
        .log(9000, MAIN, dotnet::restarting(W));
    assert_eq!(pick(&shop.stats("")["gc"], "count pause_ns"), json!([1, 8_000_000]));
}

#[test]
fn two_collections_in_one_pause_count_it_once() {
    let mut shop = Shop::new();
    shop.log(1000, MAIN, dotnet::suspend(W, 1))
        .log(1010, MAIN, dotnet::gc_start_of_type(W, 1, 2, 0, 1))
        .log(1020, MAIN, dotnet::gc_start(W, 2, 1, 0))
        .log(1300, MAIN, dotnet::gc_end(W, 2, 1))
        .log(1310, MAIN, dotnet::heap_stats(W, &[0, 0, 900, 0, 0]))
        .log(1400, MAIN, dotnet::restarting(W))
        .log(2000, COLLECTOR, dotnet::suspend(W, 6))
        .log(2030, COLLECTOR, dotnet::restarting(W));
    let collections = &shop.stats("--gcs")["gc"]["collections"];
    let expected = json!([[1, 30_000, null], [2, 400_000, 900]]);
    assert_eq!(rows(collections, "number pause_ns heap_bytes"), expected);
}

#[test]
fn other_suspensions_are_no_pauses() {
    let mut shop = Shop::new();
    shop.collect(1, 0, 1000, 500, 64);
    // A sampler lets go just after the collection has asked, and later runs alone.
    for (start, end) in [(900, 1100), (2000, 2900)] {
        shop.log(start, SAMPLER, dotnet::suspend(W, 0)).log(end, SAMPLER, dotnet::restarting(W));
    }
    // A server changes its number of heaps.
    shop.log(3000, COLLECTOR, dotnet::suspend(W, 6)).log(3900, COLLECTOR, dotnet::restarting(W));
    assert_eq!(pick(&shop.stats("")["gc"], "count pause_ns"), json!([1, 500_000]));
}

#[test]
fn an_old_runtime_logs_starts_twice_and_is_paused_until_restarted() {
    let mut shop = Shop::new();
    shop.log(1000, MAIN, dotnet::suspend(W, 1))
        .log(1010, MAIN, dotnet::gc_start(W, 1, 0, 0))
        .log(1020, MAIN, dotnet::gc_start(W, 1, 0, 0))
        .log(1080, MAIN, dotnet::gc_end(W, 1, 0))
        .log(1090, MAIN, dotnet::heap_stats(W, &[2, 4, 6, 8]))
        .log(1100, MAIN, dotnet::restarting(W))
        .log(1107, MAIN, dotnet::restarted(W));
    let stats = shop.stats("");
    let figures = pick(&stats["gc"], "count pause_ns heap_bytes allocated_bytes");
    assert_eq!(figures, json!([1, 107_000, 20, null]));
    shop.run("clr-stats").says("no allocation ticks");
}

#[test]
fn lost_records_make_no_long_pause() {
    let mut shop = Shop::new();
    shop.log(1000, MAIN, dotnet::suspend(W, 1))
        .log(1010, MAIN, dotnet::gc_start(W, 1, 0, 0))
        .log(900_000, MAIN, dotnet::gc_start(W, 7, 0, 0))
        .log(900_080, MAIN, dotnet::gc_end(W, 7, 0))
        .log(900_090, MAIN, dotnet::heap_stats(W, &[0, 0, 8, 0, 0]))
        .log(900_100, MAIN, dotnet::restarting(W));
    assert_eq!(shop.stats("")["gc"]["max_pause_ns"], 100_000);
}

#[test]
fn a_window_has_the_part_of_a_pause_that_lies_in_it() {
    let mut shop = Shop::new();
    for number in 1..=3 {
        shop.collect(number, 1, u64::from(number) * 1000, 400, 64);
    }
    let window = "--start 1300us --end 2100us";
    let figures = pick(&shop.stats(window)["gc"], "count pause_ns pause_share");
    assert_eq!(figures, json!([2, 200_000, 0.25]));
    let pauses = shop.run(&format!("stack-fold --view gc --value pause {window}")).folded();
    let stack = "shop.exe;ntdll!?;shop!sell;Gen 1;Reason AllocSmall";
    assert_eq!(pauses, folded([(stack, 200_000)]));
    assert_eq!(shop.run("stack-fold --view gc").folded(), folded([(stack, 3)]));
}

#[test]
fn a_stream_gives_the_same_bytes_in_every_format() {
    let mut shop = with_background();
    shop.log(100, MAIN, dotnet::jit_start(W, 7, 30))
        .log(3100, MAIN, dotnet::jit_end(W, 7, 3, 90, "Shop.Sell"))
        .log(3200, MAIN, dotnet::exception(W, "Burnt", "too hot"));
    let lists = "--gcs --jit --exceptions --requests";
    for selection in ["", "--process shop --start 1050us --end 3020us"] {
        for flags in [lists, &format!("{lists} --to json"), "--to markdown", "--to csv", "--to svg"]
        {
            let report = format!("clr-stats {flags}");
            let direct = shop.run(&format!("{report} {selection}")).text();
            for purpose in ["", "--for clr-stats"] {
                let decode = tool(&format!("etl-decode {purpose} {selection}"));
                let piped = pipe([decode.stdin(shop.0.to_etl()), tool(&report)]).text();
                assert_eq!(piped, direct, "{flags} {purpose} {selection}");
            }
        }
    }
    let for_cpu = tool("etl-decode --for cpu").stdin(shop.0.to_etl());
    pipe([for_cpu, tool("clr-stats")]).fails("--for clr-stats");
}

#[test]
fn top_keeps_the_longest_pauses_in_order() {
    let mut shop = Shop::new();
    for (number, pause) in [(1, 300), (2, 100), (3, 400)] {
        shop.collect(number, 0, u64::from(number) * 1000, pause, 64);
    }
    let csv = shop.run("clr-stats --gcs --top 2 --to csv").text();
    let numbers: Vec<_> = csv.lines().map(|line| line.split(',').nth(2).unwrap()).collect();
    assert_eq!(numbers, ["number", "1", "3"]);
}

#[test]
fn starts_without_pauses_are_not_taken_for_no_pause() {
    let mut shop = Shop::new();
    shop.log(1000, MAIN, dotnet::gc_start(W, 1, 0, 0));
    shop.run("clr-stats").fails("not their pauses");
    shop.run("stack-top --view gc").says("not their pauses");
}

#[test]
fn pauses_are_marks_of_the_timeline() {
    let timeline = with_background().run("etl-decode --to trace-json").json();
    let events = timeline["traceEvents"].as_array().unwrap().iter();
    let marks: Value =
        events.filter(|it| it["cat"] == "gc").map(|it| pick(it, "ph name ts")).collect();
    let times: Vec<_> =
        marks.as_array().unwrap().iter().map(|it| it[2].as_f64().unwrap()).collect();
    assert_eq!(times, [1000.0, 1100.0, 2000.0, 2200.0, 3000.0, 3050.0]);
    assert_eq!(marks[2][1], "GC Gen 0");
}

#[test]
fn the_time_between_events_has_its_parts_of_pauses() {
    let mut shop = Shop::new();
    shop.collect(1, 0, 1000, 1000, 64);
    shop.collect(2, 0, 2200, 100, 64);
    for (time, name) in [(900, "Open"), (1100, "Close"), (1800, "Open"), (2100, "Close")] {
        let event = Action::Logged { provider: "Door".into(), name: name.into(), fields: vec![] };
        shop.0.at(time).tid(SAMPLER).does(event);
    }
    let figures = pick(&shop.stats("--between Open,Close")["gc"], "count pause_ns pause_share");
    assert_eq!(figures, json!([1, 300_000, 0.6]));
}
