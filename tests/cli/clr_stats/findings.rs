//! What `trace-report` says of the garbage collector.

use super::*;
use crate::support::scratch;

const MIB: u64 = 1 << 20;

/// Forty collections, 100 ms apart. Every fifth is a full one.
fn collecting(pause: impl Fn(u64) -> u64, heap: impl Fn(u64) -> u64) -> Shop {
    let mut shop = Shop::new();
    for step in 0..40 {
        let generation = if step % 5 == 0 { 2 } else { 0 };
        shop.collect(step as u32 + 1, generation, 1000 + step * 100_000, pause(step), heap(step));
    }
    shop
}

/// The summaries of the findings of the kind `gc`, whose commands must run.
#[track_caller]
fn findings(shop: &Shop) -> Vec<String> {
    let folder = scratch();
    folder.file("shop.etl", shop.0.to_etl());
    let run = |line: &str| tool(line).in_folder(folder.path("")).run();
    let report = run("trace-report shop.etl --to json").json();
    assert_eq!(report["dotnet"][0]["gc_count"], shop.stats("")["gc"]["count"]);
    let mut summaries = Vec::new();
    for finding in report["findings"].as_array().unwrap().iter().filter(|it| it["kind"] == "gc") {
        assert_eq!(finding["pid"], PID);
        assert!(run(finding["command"].as_str().unwrap()).text().contains("Collections: "));
        summaries.push(finding["summary"].as_str().unwrap().to_owned());
    }
    summaries
}

#[track_caller]
fn has_one_finding(shop: &Shop, words: &str) {
    let findings = findings(shop);
    assert!(findings.len() == 1 && findings[0].contains(words), "{findings:?}");
}

#[test]
fn a_healthy_heap_has_no_finding() {
    let heaps: [fn(u64) -> u64; 4] = [
        |_| 500 * MIB,
        // Garbage gathers between full collections.
        |step| (100 + step % 5 * 50) * MIB,
        // It grows while the program starts.
        |step| (10 + step.min(12) * 40) * MIB,
        |step| MIB + step * 1000,
    ];
    for heap in heaps {
        assert_eq!(findings(&collecting(|_| 2000, heap)), [""; 0]);
    }
}

#[test]
fn a_long_pause_is_a_finding() {
    let mut shop = collecting(|_| 2000, |_| MIB);
    shop.collect(41, 2, 5_000_000, 450_000, MIB);
    has_one_finding(&shop, "stood still for 450 ms");
}

#[test]
fn a_high_share_is_a_finding_even_in_part_of_a_trace() {
    let shop = collecting(|step| if step >= 30 { 40_000 } else { 100 }, |_| MIB);
    has_one_finding(&shop, "paused for garbage collection");
}

#[test]
fn a_heap_that_only_grows_is_a_finding() {
    has_one_finding(
        &collecting(|_| 2000, |step| (100 + 3 * step + step % 5 * 20) * MIB),
        "only grew",
    );
}
