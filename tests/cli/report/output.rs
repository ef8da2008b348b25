//! Inputs, formats, and how commands name a file.

use std::fs;

use serde_json::Value;

use super::commands::checked_report;
use super::stalls::chain;
use super::{findings, spin};
use crate::support::paste;
use crate::support::{scratch, tool};
use crate::wall_clock::shop;

fn hot_trace(length: u64) -> Vec<u8> {
    let mut script = shop();
    spin(&mut script, 0, 44, 0..length, "oven!bake");
    script.to_etl()
}

fn command_in(text: &str) -> &str {
    text.lines().map(str::trim).find(|line| line.starts_with("stack-top")).unwrap()
}

#[test]
fn a_stream_gives_the_same_report_and_serves_its_commands() {
    let trace = chain().to_etl();
    for selection in ["", " --process oven", " --start 1200ms"] {
        let decode = tool(&format!("etl-decode --for trace-report{selection}"));
        let stream = decode.stdin(&trace).run().bytes();
        let direct = tool(&format!("trace-report{selection}")).stdin(&trace).run().text();
        assert_eq!(tool("trace-report").stdin(&stream).run().text(), direct);
    }
    let folder = scratch();
    let stream = tool("etl-decode --for trace-report").stdin(&trace).run().bytes();
    assert_eq!(findings(&checked_report(&folder.file("a.stk", stream), ""), "stall").len(), 1);
    let xperf = folder.file("a.csv", chain().to_xperf());
    assert_eq!(findings(&checked_report(&xperf, ""), "stall").len(), 1);

    let cut = tool("etl-decode --for cpu").stdin(&trace).run().bytes();
    tool("trace-report").stdin(cut).run().fails("--for trace-report");
}

#[test]
fn any_file_name_survives_the_shell() {
    let folder = scratch();
    let hardest = if cfg!(windows) { "it's 9% (a)!^;&b.etl" } else { "it's $(touch x) `a`;&*.etl" };
    for name in [hardest, "-o.etl", "窯 1.etl"] {
        folder.file(name, hot_trace(600));
        let run = tool("trace-report --").arg(name).in_folder(folder.path("")).run();
        assert!(paste(command_in(&run.text()), &folder.path("")).text().contains("600 samples"));
    }
    assert!(!folder.path("x").exists());
}

#[test]
fn what_is_handed_on_shows_no_folder() {
    let folder = scratch();
    let trace = folder.file("secret/app.etl", hot_trace(600));
    let report = |flags: &str, within: &str| {
        let line = format!("trace-report {flags}");
        let run = tool(&line).arg(&trace).arg("--symbols").arg(folder.path("secret"));
        run.in_folder(folder.path(within)).run().text()
    };
    let on_screen = report("--to text", "");
    assert!(command_in(&on_screen).contains("secret/app.etl --symbols"));

    report("-o report.txt", "");
    for text in
        [fs::read_to_string(folder.path("report.txt")).unwrap(), report("--to markdown", "")]
    {
        assert!(!text.contains("secret"), "{text}");
        assert!(paste(command_in(&text), &folder.path("secret")).text().contains("600 samples"));
    }
    assert!(!report("--to json", "secret").contains("secret"));
}

#[test]
fn each_of_several_inputs_has_its_own_commands() {
    let folder = scratch();
    let short = folder.file("short.etl", hot_trace(600));
    let long = folder.file("long.etl", hot_trace(900));
    let report = checked_report(&long, short.to_str().unwrap());
    let of_findings = findings(&report, "cpu").into_iter().map(|it| it["recording"].clone());
    assert_eq!(Value::from_iter(of_findings).to_string(), "[1,0]");
    assert_eq!(report["recordings"][1]["input"], "long.etl");
}

#[test]
fn the_text_fits_a_terminal_and_top_cuts_every_list() {
    let run = |flags: &str| tool(flags).env("COLUMNS", "80").stdin(chain().to_etl()).run();
    let text = run("trace-report").text();
    assert!(text.lines().all(|line| line.len() <= 80), "{text}");
    let text = run("trace-report --top 1").text();
    assert!(text.contains("1. stall") && !text.contains("2. cpu"), "{text}");
    assert!(text.contains("and 1 more; --top 0 shows all"), "{text}");
    run("trace-report --start 1h").exits(0).says("empty result");
}
