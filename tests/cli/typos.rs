//! A question that matches nothing is an error, and a warning speaks only of what is shown.

use crate::support::{Tool, fixture, pipe, tool};

fn on_demo(line: &str) -> Tool {
    tool(line).arg(fixture("demo.etl"))
}

#[test]
fn a_mistyped_process_gets_the_nearest_names_in_every_tool() {
    for name in [
        "etl-decode",
        "etl-decode --info",
        "etl-decode --to csv",
        "stack-intern",
        "stack-fold",
        "stack-top",
        "cswitch-stats",
        "vm-track",
        "hwc-frames",
    ] {
        for flags in ["--process bakrey", "--process storefront --process bakrey"] {
            on_demo(&format!("{name} {flags}")).run().fails("nearest are bakery.exe (5200)");
        }
    }
    let diff = on_demo("stack-diff --process bakrey").arg(fixture("demo.etl"));
    diff.run().fails("nearest are bakery.exe");
    for first in ["etl-decode", "stack-intern"] {
        pipe([on_demo(first), tool("stack-top --process bakrey")]).fails("nearest are bakery.exe");
    }
}

#[test]
fn any_question_that_matches_nothing_is_an_error() {
    for (line, message) in [
        ("stack-top --process 5201", "nearest are bakery.exe (5200)"),
        ("stack-top --thread 99999", "matches no thread"),
        ("stack-top --command-line=--prot", "by its command line"),
        ("stack-fold --group-by proces", "nearest are process"),
        ("stack-top --tree --group-by process,thraed", "nearest are thread"),
        ("stack-top --label contxt=DPC", "nearest are context"),
        ("stack-top --label process=bakrey.exe", "nearest are bakery.exe"),
        ("stack-top --include bakrey!", "nearest are bakery!"),
        ("stack-top --root-at ntdl!", "nearest are ntdll!?"),
        ("stack-top --callers ntdl!", "nearest are ntdll!?"),
        ("stack-top --view critical-path:5209", "nearest are 520"),
        ("stack-top --callees ntdl!", "nearest are ntdll!?"),
    ] {
        on_demo(line).run().fails(message);
    }
    tool("stack-top --process oven").stdin("a;b 1\n").run().fails("the input names no process");
}

#[test]
fn of_several_inputs_only_one_needs_to_match() {
    let other = on_demo("stack-intern --process storefront").run().bytes();
    let both = on_demo("stack-fold --process bakery -").stdin(other).run().folded();
    assert_eq!(both, on_demo("stack-fold --process bakery").run().folded());
}

#[test]
fn a_process_without_data_is_an_empty_result() {
    let outcome = on_demo("stack-fold --process bakery --view gc").run();
    assert_eq!(outcome.says("the selected processes and threads have no data").text(), "");
}

#[test]
fn unnamed_weight_is_mentioned_only_where_the_reader_meets_it() {
    const UNNAMED: &str = "no name";
    for line in ["stack-top", "stack-fold --invert", "stack-top --view thread-time"] {
        on_demo(line).run().says(UNNAMED).says("--symbols DIR");
    }
    for line in [
        "stack-top --view gc",
        "stack-top --view disk",
        "stack-top --by process",
        "stack-top --by module",
        "stack-top --view interrupts --exclude !",
    ] {
        let stderr = on_demo(line).run().exits(0).stderr;
        assert!(!stderr.contains(UNNAMED), "{line}: {stderr}");
    }
    let outcome = on_demo("stack-top -v").arg("--symbols").arg(fixture("streams"));
    let stderr = outcome.run().says(UNNAMED).stderr;
    assert!(!stderr.contains("--symbols DIR") && !stderr.contains("-v to see"), "{stderr}");
}
