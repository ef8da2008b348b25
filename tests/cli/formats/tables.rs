//! The call tree of `profiler-tab`, and our own CSV.

use super::{assert_saved_any_way, fold, quietly};

const TREE: &str =
    "Order\t# of Calls\t% Incl Time\t% Excl Time\tDepth\tFunction\tModule\tIncl Time\tExcl Time
1\t1\t100.00\t0.00\t0\tThread (7)\tjunk\t16,777,917\t0
2\t1\t100.00\t0.00\t1\t turn\tmill.exe\t16,777,917\t200
3\t1,200\t99.99\t99.99\t2\t  grind\tmill.exe\t16,777,317\t16,777,217
4\t2\t0.00\t0.00\t3\t   crush\tstone.dll\t100\t100
5\t3\t0.00\t0.00\t2\t  sift\tmill.exe\t400\t400
";

const TIMES: &str = "Thread (7);mill.exe!turn 200
Thread (7);mill.exe!turn;mill.exe!grind 16777217
Thread (7);mill.exe!turn;mill.exe!grind;stone.dll!crush 100
Thread (7);mill.exe!turn;mill.exe!sift 400
";

/// `table` with each row's cells changed by `change`, and joined by `delimiter`.
fn resaved(table: &str, delimiter: &str, change: impl Fn(&mut Vec<String>)) -> String {
    let row = |line: &str| {
        let mut cells = line.split('\t').map(String::from).collect();
        change(&mut cells);
        cells.join(delimiter) + "\n"
    };
    table.lines().map(row).collect()
}

#[test]
fn small_and_large_times_stay_exact_beside_the_calls() {
    assert_saved_any_way("--value time", TREE, TIMES);
    assert!(quietly("--value calls", TREE).contains("grind 1200\n"));
    fold("", TREE).says("no place for calls");
    let again = quietly("--to profiler-tab", TREE);
    assert_eq!(quietly("--to csv", again), quietly("--to csv", TREE));
}

#[test]
fn a_tree_may_be_saved_again_in_any_locale_and_order() {
    let german = |cell: &mut String| {
        *cell = cell.replace(".00", "#00").replace(".99", "#99").replace(',', ".").replace('#', ",")
    };
    for table in [
        format!("Exported tree\n\n{TREE}"),
        TREE.split_once('\n').unwrap().1.into(),
        resaved(TREE, "\t", |cells| cells.reverse()),
        resaved(TREE, ",", |cells| cells.iter_mut().for_each(|cell| *cell = format!("\"{cell}\""))),
        resaved(TREE, ";", |cells| cells[1..].iter_mut().for_each(german)),
        TREE.replace(',', "\u{A0}"),
    ] {
        assert_eq!(quietly("--value time", &table), TIMES, "{table}");
    }
    assert!(fold("", TREE.replace("\t400\t400", "\t400\t399.5")).text().ends_with("sift 399.5\n"));
}

#[test]
fn a_bad_row_is_reported_and_its_callees_keep_their_place() {
    let expected = TIMES.replace("Thread (7);mill.exe!turn;mill.exe!grind 16777217\n", "");
    let short = ("\t16,777,317\t16,777,217", "");
    for (good, bad) in [
        ("16,777,217", "lots"),
        ("\t2\t  grind", "\tx\t  grind"),
        ("\t2\t  grind", "\t-2\t  grind"),
        short,
    ] {
        let table = TREE.replace(good, bad);
        assert_eq!(fold("", &table).exits(3).says("line 4 left out").text(), expected, "{bad}");
        fold("", table.replace('\n', "\r\n\r\n")).exits(3).says("line 7 left out");
    }
}

#[test]
fn a_tree_that_does_not_hold_together_gets_a_warning() {
    let jump = fold("", TREE.replace("\t3\t   crush", "\t4\t   crush")).says("line 5: Depth jumps");
    assert_eq!(jump.text(), TIMES.replace(";stone", ";?;stone"));
    fold("", TREE.replace("Depth", "Level")).fails("needs the columns Depth");
    fold("", TREE.replace("\t400\t400", "\t900\t400")).says("line 6: Incl Time");
}

#[test]
fn only_the_signature_separator_becomes_an_at_sign() {
    let (before, after) = TREE.split_once("sift").unwrap();
    let table = [before.as_bytes(), b"caf\xE9\xA7int", after.as_bytes()].concat();
    assert!(fold("", table).says("--encoding").text().contains("!caf\\xE9@int 400"));
}

#[test]
fn our_csv_has_labels_weights_and_no_formulas() {
    let expected = "process,pid,thread,tid,cpu,samples,leaf,stack\n,,,,,2,\"'@b,\"\"c\"\"\",\"'=a();@b,\"\"c\"\"\"\n";
    assert_eq!(quietly("--to csv", "=a();@b,\"c\" 2\n"), expected);
}

#[test]
fn our_csv_may_come_back_from_a_spreadsheet() {
    let table = "process\tpid\tsamples\tleaf\tstack\nmill.exe\t40\t1234\tb\t\"a;b\"\nmill.exe\t40\t2\ta\ta\n";
    let expected = "mill.exe;a 2\nmill.exe;a;b 1234\n";
    assert_saved_any_way("", &table.replace('\t', ","), expected);
    for table in [
        format!("sep=;\n{};;;;\n", table.replace('\t', ";")),
        table.replace("1234", "\"1,234\"").replace('\t', ",").replace(",40,", ",40.0,"),
        resaved(table, ",", |cells| cells.reverse()),
        table.replace('\t', ", "),
        format!("{table}Total\t\t1236\t\t\n"),
        resaved(table, ",", |cells| cells.push("note".into())),
    ] {
        assert_eq!(quietly("", &table), expected, "{table}");
    }
    fold("", table.replace("1234", "1.234").replace('\t', ";"))
        .exits(3)
        .says("line 2")
        .says("thousands");
    fold("", table.replace("1234", "1.23E+11")).says("lost digits");
}

#[test]
fn large_tables_give_the_same_on_any_number_of_threads() {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut frame = |_| format!("mill.exe!stone{}", rng.u8(..4));
    let stacks: Vec<Vec<_>> = (0..20_000).map(|_| (0..7).map(&mut frame).collect()).collect();
    let table = |header: &str, row: fn(&[String]) -> String| {
        let rows = stacks.iter().map(|stack| row(stack));
        format!("{header}\n{}", rows.collect::<String>())
    };
    let expected = fold("", table("", |stack| format!("{} 1.5\n", stack.join(";")))).text();
    for input in [
        table("samples,stack", |stack| format!("1.5,{}\n", stack.join(";"))),
        table("Stack,Count", |stack| format!("[Root]/{},1.5\n", stack.join("/"))),
    ] {
        for threads in ["1", "4"] {
            let run = crate::support::tool("stack-fold").env("RAYON_NUM_THREADS", threads);
            assert!(run.stdin(&input).run().text() == expected, "{threads} threads");
        }
    }
}

#[test]
fn only_amounts_are_weights() {
    for (name, value) in [("index", 0), ("Unnamed: 0", 1), ("ticket", 77), ("end_ns", 9), ("%", 5)]
    {
        let table = format!("{name},hits,stack\n{value},900,mill;grind\n");
        assert_eq!(quietly("", table), "mill;grind 900\n", "{name}");
        fold("", format!("{name},stack\n{value},mill;grind\n")).fails("no column holds weights");
    }
    let ours = "index,process,pid,thread,tid,cpu,sacks,leaf,stack\n0,,,,,,3,a,a\n";
    assert_eq!(quietly("", ours), "a 3\n");
}

#[test]
fn the_default_weight_does_not_depend_on_the_order_of_columns() {
    for (default, other) in
        [("allocated_bytes", "live_bytes"), ("samples", "cpu_ns"), ("wait_ns", "count")]
    {
        let table = format!("{default}\t{other}\tstack\n900\t1800\ttemp\n");
        for table in [resaved(&table, ",", |cells| cells.swap(0, 1)), table] {
            assert_eq!(fold("", &table).text(), "temp 900\n", "{table}");
        }
    }
}

#[test]
fn each_row_of_a_table_of_events_weighs_one() {
    let demo = || crate::support::fixture("demo.etl");
    let decode = crate::support::tool("etl-decode --stacks --to csv --event VirtualAlloc");
    let table = decode.arg(demo()).run().text();
    let events = table.lines().count() as i64 - 1;
    assert!(events > 5);
    assert_eq!(fold("", table).folded().values().sum::<i64>(), events);
}
