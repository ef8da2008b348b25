//! `stack-top`, and the transforms through the tools that share them.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use stackpipe_testkit::{Action, Context, Script};

use crate::support::{fixture, folded, peer, pipe, sample, scratch, tool};

const STACKS: &str =
    "app!main;app!mix;os!alloc;os!lock 4\napp!main;app!mix;app!mix 3\napp!main 1\n";

/// `name self total` for each row.
fn rows(report: &Value) -> Vec<String> {
    let row =
        |row: &Value| format!("{} {} {}", row["name"].as_str().unwrap(), row["self"], row["total"]);
    report["rows"].as_array().unwrap().iter().map(row).collect()
}

fn top(flags: &str, input: impl AsRef<[u8]>) -> Vec<String> {
    rows(&tool(&format!("stack-top --to json {flags}")).stdin(input).run().json())
}

/// Two processes, of which one runs managed code and is interrupted once.
fn trace() -> Vec<u8> {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44).process(80, "till.exe").thread(80, 84);
    script.at(1_000).tid(44).stack("ntdll!start;oven!Bake;clr.dll!jit").sample();
    script.at(2_000).tid(44).stack("ntdll!start;oven!Bake;oven!Knead").sample();
    script.at(3_000).tid(84).stack("ntdll!start;till.exe!add").sample();
    script
        .at(12_000)
        .tid(44)
        .stack("ntdll!start;oven!Bake;nt!dpc")
        .does(Action::Sample(Context::Dpc));
    script.to_etl()
}

#[test]
fn the_text_is_a_table_that_says_what_it_left_out() {
    let expected = "\
8 samples

Self  Self %  Total  Total %  Function
   4   50.0%      4    50.0%  os!lock
   3   37.5%      7    87.5%  app!mix
and 2 more; --top 0 shows all
";
    assert_eq!(tool("stack-top --top 2").stdin(STACKS).run().text(), expected);
}

#[test]
fn json_and_csv_hold_every_row_exactly() {
    let input = "a;=b 2.5\na 1\n";
    let expected = json!({
        "value": "samples", "unit": "count", "by": "function", "total": 3.5,
        "rows": [
            {"name": "=b", "self": 2.5, "total": 2.5, "function": "=b", "samples": 2.5},
            {"name": "a", "self": 1, "total": 3.5, "function": "a", "samples": 1},
        ],
        "rows_left_out": 0,
        "ledger": {"unread": [], "warnings": [], "left_out": []},
    });
    assert_eq!(tool("stack-top --to json").stdin(input).run().json(), expected);
    let folder = scratch();
    tool("stack-top -o").arg(folder.path("top.csv")).stdin(input).run().exits(0);
    let csv = std::fs::read_to_string(folder.path("top.csv")).unwrap();
    assert_eq!(csv, "name,self,total\n'=b,2.5,2.5\na,1,3.5\n");
}

#[test]
fn rows_can_be_modules_callers_callees_or_calls() {
    assert_eq!(top("--by module", STACKS), ["app 4 8", "os 4 4"]);
    assert_eq!(top("--sort total --top 1", STACKS), ["app!main 1 8"]);
    assert_eq!(top("--callers os!", STACKS), ["app!mix 4 4"]);
    assert_eq!(top("--callees mix", STACKS), ["os!alloc 0 4", "[self] 3 3"]);
    let tree = tool("stack-top --tree --prune-at os! --to csv").stdin(STACKS).run().text();
    let expected =
        "depth,name,self,total\n0,app!main,1,8\n1,app!mix,0,7\n2,os!alloc,4,4\n2,app!mix,3,3\n";
    assert_eq!(tree, expected);
}

#[test]
fn processes_rank_in_each_slice_with_interrupts_apart() {
    let csv = tool("stack-top --by process --every 10ms --to csv").stdin(trace()).run().text();
    let expected = "start_ns,name,self,total\n\
        0,oven.exe,2,2\n0,till.exe,1,1\n10000000,[DPC],1,1\n10000000,oven.exe,0,1\n";
    assert_eq!(csv, expected);
    assert_eq!(top("--by thread --top 1", trace()), ["oven.exe (40) Thread (44) 2 3"]);
    tool("stack-top --every 1s").stdin(STACKS).run().fails("no times");
    tool("stack-top --by process").stdin(STACKS).run().fails("no sample has a `process`");
}

#[test]
fn source_lines_come_from_the_pdb() {
    let run =
        tool("stack-top --by line --process bakery --to json --symbols").arg(fixture("symbols"));
    let rows = rows(&run.arg(fixture("demo.etl")).run().json());
    assert!(
        rows.iter().any(|row| row.starts_with("bakery!") && row.contains(" (bakery.c")),
        "{rows:?}"
    );
}

#[test]
fn stack_fold_takes_the_transforms() {
    let fold = |flags: &str| tool(&format!("stack-fold {flags}")).stdin(trace()).run().folded();
    let managed = [("oven.exe;oven!Bake", 2), ("oven.exe;oven!Bake;oven!Knead", 1)];
    assert_eq!(fold("--managed-only"), folded(managed));
    assert_eq!(fold("--include till.exe --by module"), folded([("till.exe;ntdll;till", 1)]));
    assert_eq!(
        fold("--by pid"),
        folded([("oven.exe (40)", 2), ("oven.exe (40);[DPC]", 1), ("till.exe (80)", 1)])
    );
    assert_eq!(
        fold("--label context=dpc --root-at bake --invert --group-by none")
            .into_values()
            .sum::<i64>(),
        1
    );
    let grouped = tool("stack-fold --group {%}!=>$1").stdin(STACKS).run().folded();
    assert_eq!(grouped, folded([("app <<app!main>>", 4), ("app <<app!main>>;os <<os!alloc>>", 4)]));
}

#[test]
fn a_transformed_stream_can_still_be_named() {
    let transforms = "--exclude storefront --fold ntdll! --group kernel32!->K --merge-recursion";
    let first = || {
        tool(&format!("stack-fold {transforms} --to stream"))
            .stdin(std::fs::read(fixture("demo.etl")).unwrap())
    };
    let named = pipe([first(), tool("stack-fold --symbols").arg(fixture("symbols"))]).text();
    let unnamed = pipe([first(), tool("stack-fold")]).text();
    assert!(
        unnamed.contains("bakery!?") && named.contains(";K;bakery!") && !named.contains("bakery!?")
    );
}

#[test]
fn a_mistake_is_named() {
    let run = |flags: &str| tool(&format!("stack-top {flags}")).stdin(STACKS).run();
    run("--include mix.*lock").fails("give --include `@mix.*lock` since a regex needs a leading @");
    run("--callers typo").fails("--callers `typo` matches no frame");
    run("--fold {a").exits(2).says("unclosed group");
    run("--fold-below 1").exits(2).says("such as 5%");
    run("--tree --every 1s").exits(2);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES and pprof"]
fn every_function_of_a_real_trace_agrees_with_pprof() {
    for name in ["etl/net.4.5.2.x64.etl.zip", "etl/net.4.5.x86.etl.zip"] {
        let folder = scratch();
        let profile = folder.path("cpu.pb.gz");
        tool("stack-fold -o").arg(&profile).arg(sample(name)).run().exits(0);
        let flags = ["-top", "-nodefraction=0", "-sample_index=samples", "-symbolize=none"];
        let table = peer("pprof").args(flags).arg(&profile).run().text();
        let theirs = table.lines().skip_while(|line| !line.contains("flat%")).skip(1).map(|line| {
            let (numbers, name) = line.rsplit_once("%  ").unwrap();
            let numbers: Vec<_> = numbers.split_whitespace().collect();
            (
                name.trim_end_matches(" (inline)").to_owned(),
                format!("{} {}", numbers[0], numbers[3]),
            )
        });
        let theirs: BTreeMap<_, _> = theirs.collect();
        assert!(theirs.len() > 100, "{table}");
        for input in [profile, sample(name)] {
            let report = tool("stack-top --to json").arg(input).run().json();
            let ours = report["rows"].as_array().unwrap().iter().map(|row| {
                (
                    row["name"].as_str().unwrap().to_owned(),
                    format!("{} {}", row["self"], row["total"]),
                )
            });
            assert_eq!(ours.collect::<BTreeMap<_, _>>(), theirs);
        }
    }
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn a_real_trace_has_its_known_figures() {
    let run = |flags: &str| {
        let trace = sample("etl/net.4.5.2.x64.etl.zip");
        tool(&format!("stack-top --to json {flags}")).arg(trace).run().json()
    };
    let hottest = &run("--process Test.x64")["rows"][0];
    assert!(hottest["name"].as_str().unwrap().contains("System.DateTime.GetDatePart"));
    assert_eq!(hottest["self"], 1856);
    let by_process = run("--by process");
    assert_eq!(
        (&by_process["total"], &by_process["rows"][0]["total"]),
        (&json!(6320), &json!(5129))
    );
    let managed = rows(&run("--managed-only --by module"));
    assert!(managed.iter().any(|row| row.starts_with("mscorlib")), "{managed:?}");
    assert!(
        !managed
            .iter()
            .any(|row| ["clr ", "clrjit ", "ntdll ", "? "].iter().any(|it| row.starts_with(it)))
    );
}

#[test]
fn broken_stacks_are_warned_of_only_where_stacks_are_shown() {
    let mut script = crate::wall_clock::shop();
    script.at(1000).tid(44).ip("oven!knead").sample();
    let warnings = |by: &str| {
        let report = tool("stack-top --to json --by").arg(by).stdin(script.to_etl()).run().json();
        report["ledger"]["warnings"].to_string()
    };
    let of_functions = warnings("function");
    assert!(of_functions.contains("lack a whole stack"), "{of_functions}");
    for by in ["process", "thread", "cpu"] {
        assert!(!warnings(by).contains("lack a whole stack"), "{by}");
    }
}
