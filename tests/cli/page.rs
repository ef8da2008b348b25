//! The HTML page. What it does in a browser is tested by the scripts in `tests/browser`.

use std::path::Path;
use std::process::Command;

use crate::support::{fixture, pipe, tool};

/// Runs one file of browser tests. They need `npm ci`, and `chromium` on `PATH`.
fn in_browser(script: &str) {
    let binary = assert_cmd::cargo::cargo_bin("stack-top");
    let status = Command::new("node")
        .arg(Path::new("tests/browser").join(script))
        .env("STACKPIPE_BIN", binary.parent().unwrap())
        .status()
        .expect("node must be on PATH");
    assert!(status.success());
}

#[test]
#[ignore = "needs node, playwright-core and chromium"]
fn a_reader_can_explore_it() {
    in_browser("explore.test.js");
}

#[test]
#[ignore = "needs node, playwright-core, chromium and the real samples"]
fn it_shows_real_traces() {
    in_browser("samples.test.js");
}

#[test]
#[ignore = "needs node, playwright-core and chromium"]
fn the_profiles_that_chromium_records_are_read() {
    in_browser("recording.test.js");
}

/// The lines with the samples and marks. The others name the input.
fn packed_lines(page: &str) -> Vec<&str> {
    page.lines().filter(|line| line.starts_with(r#"<script type="text/plain""#)).collect()
}

#[test]
fn piped_and_direct_runs_give_the_same_data() {
    for line in ["trace-report --to html", "stack-fold --view thread-time --to html"] {
        let direct = tool(line).arg(fixture("demo.etl")).run().text();
        let piped = pipe([tool("etl-decode").arg(fixture("demo.etl")), tool(line)]).text();
        assert!(packed_lines(&direct).len() >= 4);
        assert!(packed_lines(&direct) == packed_lines(&piped), "{line}");
    }
}

#[test]
fn it_shows_no_folder() {
    let page = tool("trace-report --to html").arg(fixture("demo.etl")).run().text();
    assert!(page.contains(r#""inputs":["demo.etl"]"#) && !page.contains("fixtures"));
}

#[test]
fn what_it_cannot_show_is_refused() {
    let demo = fixture("demo.etl");
    tool("trace-report --to html").args([&demo, &demo]).run().fails("one recording");
    tool("stack-fold --to html --timeline").arg(demo).run().exits(2).says("always has one");
}
