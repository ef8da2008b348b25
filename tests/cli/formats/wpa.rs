use super::{assert_saved_any_way, fold, quietly};

const FLAT: &str = r#"Process,Thread ID,Stack,Count,Weight (in view) (ms),TimeStamp (s)
mill.exe (40),44,[Root]/ntdll.dll!Start/mill.exe!operator//mill.exe!operator/=,"1,200","1,234.5",1.5
mill.exe (40),48,"[Root]/ntdll.dll!Start/mill.exe!f<a,b>/stone.dll!<PDB_not_found>",2,0.000001,2.5
mill.exe (40),48,n/a,1,1,3
"#;

const TREE: &str = "Line #, Process, Stack, Count, Weight (in view) (ms), TimeStamp (s), % Weight
1, mill.exe (40), , 2000, 2.000,500000, , 80,00
2, , [Root], 1990, 1.990,500000, , 79,60
3, ,   |- ntdll.dll!Start, 1900, 1.900,500000, , 76,00
4, ,   |    mill.exe!main, 1900, 1.900,500000, , 76,00
5, ,   |    |- mill.exe!f<a, b>, 1000, 1.000,500000, , 40,00
6, ,   |    |    mill.exe!g, 600, 600,000000, , 24,00
7, ,   |    |- mill.exe!h, 2, 2,000000, , 0,08
8, , , 1, 1,000000, 3,500000000, 0,04
9, ,   |- nt!Dpc, 90, 90,000000, , 3,60
10, , n/a, 10, 10,000000, , 0,40
11, oven.exe (80), , 500, 500,000000, , 20,00
";

#[test]
fn a_flat_table_gives_stacks_labels_and_times() {
    let expected = "mill.exe 1
mill.exe;ntdll.dll!Start;mill.exe!f<a,b>;stone.dll!? 2
mill.exe;ntdll.dll!Start;mill.exe!operator/;mill.exe!operator/= 1200
";
    assert_saved_any_way("", FLAT, expected);
    assert_eq!(quietly("", format!("CPU Usage (Sampled), by Stack\n{FLAT}")), expected);
    assert!(quietly("--value cpu --thread 44", FLAT).ends_with("operator/= 1234500000\n"));
    assert_eq!(
        quietly("--start 2.6s --group-by pid,thread", FLAT),
        "mill.exe (40);Thread (48) 1\n"
    );
}

#[test]
fn a_row_is_one_sample_where_there_is_no_count() {
    let table = "Stack,Module,Function\n[Root]/m!a,m,a\n[Root]/m!a,m,a\nn/a,m,b\n";
    assert_eq!(quietly("", table), "BROKEN;m!b 1\nm!a 2\n");
}

#[test]
fn a_copied_tree_gives_each_frame_what_its_children_leave() {
    let expected = "mill.exe 10
mill.exe;nt!Dpc 90
mill.exe;ntdll.dll!Start;mill.exe!main 898
mill.exe;ntdll.dll!Start;mill.exe!main;mill.exe!f<a, b> 400
mill.exe;ntdll.dll!Start;mill.exe!main;mill.exe!f<a, b>;mill.exe!g 600
mill.exe;ntdll.dll!Start;mill.exe!main;mill.exe!h 2
oven.exe 500
";
    assert_saved_any_way("", TREE, expected);
    assert_eq!(quietly("", TREE.replace(", ", "\t").replace("a\tb", "a, b")), expected);
    assert_eq!(quietly("", TREE.replace(", ", ",\u{A0}").replace("a,\u{A0}b", "a, b")), expected);
    assert!(quietly("--value cpu", TREE).contains("f<a, b> 400500000\n"));
}

#[test]
fn a_comma_in_another_column_does_not_become_part_of_a_frame() {
    let table = "Thread Name, Stack, Count
Main, [Root]/m!operator->/m!f<g<a>, b>(int, int), 3
Pool, second, [Root]/m!h, 5
Pool, second, [Root]/m!h<a, b>, 7
";
    let run = fold("", table).exits(3).says("2 lines (line 3, 4) left out");
    assert_eq!(run.text(), "m!operator->;m!f<g<a>, b>(int, int) 3\n");
}

#[test]
fn doubtful_numbers_are_reported() {
    fold("", FLAT.replace(",2,0.0", ",two,0.0")).exits(3).says("line 3");
    fold("", "Stack;Weight (ms)\n[Root]/m!a;1,234\n").says("thousands");
    fold("", TREE.replace("g, 600,", "g, 1600,")).says("less than their children");
}

#[test]
fn a_row_for_a_function_itself_is_its_self_weight() {
    let expected = "m!main 30\nm!main;m!grind 70\n";
    let tree = "Line #, Stack, Count\n1, [Root], 100\n2, m!main, 100\n\
                3, |- m!main<itself>, 30\n4, |- m!grind, 70\n";
    assert_eq!(quietly("", tree), expected);
    let flat = "Stack,Count\n[Root]/m!main/m!main<itself>,30\n[Root]/m!main/m!grind,70\n";
    assert_eq!(quietly("", flat), expected);
}

#[test]
fn the_columns_of_a_tree_may_have_been_moved() {
    let reversed =
        |line: &str| line.replace("a, b", "a,b").rsplit(", ").collect::<Vec<_>>().join("\t") + "\n";
    let table: String = TREE.lines().map(reversed).collect();
    assert_eq!(quietly("", table), quietly("", TREE).replace("a, b", "a,b"));
    assert_eq!(quietly("", format!("{TREE},,,,,,\n")), quietly("", TREE));
}
