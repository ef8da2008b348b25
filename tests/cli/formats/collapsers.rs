//! The formats that inferno's library collapses.

use super::{assert_saved_any_way, fold, seed};

#[test]
fn dtrace_keeps_empty_stacks_and_any_name() {
    let text = seed("dtrace/profile.txt");
    let expected =
        "0x104d08831;mill!main;libsieve!größe_der_mühlen_öl 3\n[no stack] 2\nmill!main 5\n";
    assert_saved_any_way("", &text, expected);
    let without_header = &text[text.find("              libsieve").unwrap()..];
    assert_eq!(fold("", without_header).text(), expected);
    assert_eq!(fold("", without_header.replace("  ", "")).text(), expected);
    assert_eq!(
        fold("", "mill`main;mill`grind 3\n2\n").text(),
        "[no stack] 2\nmill`main;mill`grind 3\n"
    );
    fold("", text.trim_end().trim_end_matches('5')).fails("middle of a stack");
}

#[test]
fn sample_says_how_much_its_collapser_leaves_out() {
    let outcome =
        fold("--to jsonl", seed("sample/report.txt")).says("keeps 7 of the file's 12 samples");
    let row = outcome.json();
    let thread = "Thread_44   DispatchQueue_1: com.apple.main-thread";
    assert_eq!(row["stack"], serde_json::json!([thread, "mill!main", "libsieve!grind<[u8; 2]>"]));
    assert_eq!(row["samples"], 7);
}

#[test]
fn xctrace_counts_rows() {
    assert_saved_any_way("", &seed("xctrace/export.xml"), "main 1\nmain;mühle::grind(int&) 2\n");
}

#[test]
fn vtune_gives_cpu_time() {
    let text = seed("vtune/top-down.csv");
    let expected = "Total;mill!main 2000000\nTotal;mill!main;sieve!grind<a,b> 10000000\n";
    assert_saved_any_way("--value cpu", &text, expected);
    let resaved = "Module;Function Stack;CPU Time:Self\n[Unknown];Total;0\nmill.exe; main;0,002\n\
                   sieve.dll;\"  grind<a,b>\";0,01\n";
    assert_eq!(fold("", resaved).text(), expected);
    assert_eq!(fold("", format!("{text}Total,0.012,\n")).text(), expected);
    fold("", text + " main,0.003,mill.exe\n").says("keeps 13 of the file's 15 ms");
}

#[test]
fn vsprof_gives_calls_and_refuses_what_would_crash_its_collapser() {
    let text = seed("vsprof/call-tree.csv");
    let expected = "Mill.Main();Mill.Grind(int32,bool) 1200\nMill.Main();Mill.Sieve() 30\n";
    assert_eq!(fold("", format!("Call tree\n{text}")).says("calls, not time").text(), expected);
    let unquoted = text.replace("\"1,200\"", "1200").replace("\"Mill.Sieve()\"", "Mill.Sieve()");
    assert_eq!(fold("", unquoted).text(), expected);
    fold("", text.replace("2,\"Mill.Sieve", "4,\"Mill.Sieve"))
        .fails("line 5: this is no valid Visual");
    fold("", text.replace("1,200", &format!("1{}", ",000".repeat(7)))).fails("64 bits");
}

#[test]
fn a_tree_that_is_too_large_once_spelled_out_is_refused() {
    let root = "x".repeat(100_000);
    let text =
        format!("Function Stack,CPU Time:Self,Module\n{root},0,m\n{}", " f,1,m\n".repeat(11_000));
    fold("", text).fails("limit of 1 GiB");
}
