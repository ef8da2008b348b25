//! A flame graph names its inputs and its selection.

use crate::support::{fixture, pipe, scratch, tool};

#[test]
fn the_title_is_the_same_whichever_tool_selects() {
    let trace = fixture("demo.etl");
    let direct = tool("stack-fold --to svg --process bakery --start 1s --end 1.5s").arg(&trace);
    let direct = direct.run().text();
    assert!(direct.contains(">demo.etl · process bakery · from 1 s to 1.5 s<"), "{direct}");
    assert!(!direct.contains("fixtures"));
    let piped = pipe([
        tool("etl-decode --end 1.5s").arg(&trace),
        tool("stack-intern --process bakery --start 0.5s"),
        tool("stack-fold --to svg --start 1s"),
    ]);
    assert_eq!(piped.text(), direct);
}

#[test]
fn many_inputs_take_a_few_words_in_any_order() {
    let folder = scratch();
    let mut inputs = ["b", "a&b", "c"].map(|name| folder.file(name, "main;work 1\n"));
    let picture = tool("stack-fold --to svg").args(&inputs).run().text();
    assert!(picture.contains(">a&amp;b and 2 more<"), "{picture}");
    inputs.reverse();
    let piped = pipe([tool("stack-intern").args(&inputs), tool("stack-fold --to svg")]);
    assert_eq!(piped.text(), picture);
}
