//! PerfView's XML and JSON.

use std::io::{Cursor, Write};

use super::{assert_saved_any_way, fold, quietly, seed};
use crate::support::{fixture, scratch, tool};

const STACKS: &str = "mill!main 1\nmill!main;mill!Sieve<int>.Shake() 2\n";

#[test]
fn every_form_gives_the_same_stacks_zipped_or_not() {
    for name in ["indexed.xml", "simple.xml", "stacks.json"] {
        let text = seed(&format!("perfview/{name}"));
        assert_saved_any_way("--group-by none", &text, STACKS);
        assert_eq!(
            quietly("--group-by none", text.replace(">\n ", ">").replace(",\n", ",")),
            STACKS
        );
        assert_eq!(quietly("--group-by none --start 2ms", &text), "mill!main 1\n");
        let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
        assert_eq!(quietly("--group-by none", zip.finish().unwrap().into_inner()), STACKS);
    }
}

#[test]
fn roots_become_tasks_and_folders_are_shown_on_request() {
    let text = seed("perfview/indexed.xml");
    let flags = "--start 2ms --process 40 --group-by pid,thread";
    assert_eq!(quietly(flags, &text), "my mill (40);grinder (44);mill!main 1\n");
    assert_eq!(
        quietly("--start 2ms --module-paths", &text),
        "my mill;c:\\users\\ann\\mill!main 1\n"
    );
    assert_eq!(fold("--start 2ms --unit ms", &text).text(), "my mill;mill!main 1000000\n");
    let written = quietly("--to perfview", &text);
    assert!(!written.contains("secret") && !written.contains("ann"), "{written}");
}

#[test]
fn a_trace_keeps_its_tasks_times_and_weights() {
    let folder = scratch();
    let path = folder.path("demo.perfView.xml");
    tool("stack-fold --timeline --value cpu -o").arg(&path).arg(fixture("demo.etl")).run().exits(0);
    let written = std::fs::read_to_string(&path).unwrap();
    assert!(written.contains(">Process bakery.exe (") && written.contains(">Thread ("));
    let flags = "stack-fold --group-by pid,thread --start 100ms --end 600ms";
    let direct = tool(flags).args(["--value", "cpu"]).arg(fixture("demo.etl")).run().folded();
    assert!(direct.len() > 5);
    assert_eq!(tool(flags).args(["--unit", "ms"]).arg(path).run().folded(), direct);
}

#[test]
fn a_damaged_file_says_what_is_wrong() {
    let text = seed("perfview/indexed.xml");
    for (damaged, cause) in [
        (text[..text.find("</Samples>").unwrap()].into(), "cut short"),
        (
            text.replace("Metric=\"2\"", "Metric=\"2,5\""),
            "line 17: this is no valid PerfView file: a number",
        ),
        (text.replace("&lt;int&gt;", "<int>"), "write `<` as `&lt;`"),
        (text.replace("StackID=\"3\"", "StackID=\"9\""), "node 9 of the call tree is used but not"),
        (text.replace("CallerID=\"-1\"", "CallerID=\"0\""), "its own caller"),
    ] {
        fold("", damaged).fails(cause);
    }
}
