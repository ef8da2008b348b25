//! `-h`, `--help`, `--generate` and `stackpipe` alone.

use super::check;
use super::folder::readers_folder;
use super::pages::{Example, TOOLS};
use crate::support::{fixture, tool};

/// The smallest window that a terminal opens with.
const COLUMNS: usize = 80;
const LINES: usize = 24;

#[test]
fn brief_help_fits_one_screen_and_starts_with_examples_that_work() {
    let folder = readers_folder();
    for name in TOOLS {
        let help = tool(name).arg("-h").env("COLUMNS", COLUMNS.to_string()).run().text();
        assert!(help.lines().count() < LINES, "{help}");
        assert!(help.lines().all(|line| line.len() <= COLUMNS), "{help}");
        let examples = help.strip_prefix("Examples:\n").expect(&help).split("\n\n").next().unwrap();
        assert!(examples.contains(name), "{help}");
        check(examples.lines().map(Example::new), &folder);

        let whole = tool(name).arg("--help").run().text();
        assert!(
            whole.contains(examples) && whole.contains("--files-from") != (name == "stack-diff")
        );
    }
}

#[test]
fn every_tool_has_a_man_page_and_completions() {
    for name in TOOLS {
        let generated = |kind| tool(name).args(["--generate", kind]).run().text();
        assert!(generated("man").contains(&format!(".TH {name} 1")));
        for shell in ["bash", "zsh", "fish", "powershell"] {
            assert!(generated(shell).contains("process"), "{name} {shell}");
        }
    }
}

#[test]
fn stackpipe_lists_the_tools_by_their_questions_and_runs_each() {
    let list = tool("stackpipe").run().text();
    for name in TOOLS {
        let line = list.lines().find(|line| line.trim_start().starts_with(name)).expect(name);
        assert!(line.ends_with('?'), "{line}");
        assert_eq!(tool("stackpipe").args([name, "-h"]).run(), tool(name).arg("-h").run());
    }
    let run = |line| tool(line).arg(fixture("demo.etl")).run();
    assert_eq!(run("stackpipe stack-fold"), run("stack-fold"));
    run("stackpipe stack-flod").exits(2).says("stack-fold");
}
