use super::{assert_saved_any_way, fold, quietly};

const TRACE: &str = "0:000> wt -or -oa
Tracing mill!turn to return address 00401a40
    5     0 [  0] mill!turn
                      call at 00007ff6`00001000
    1     0 [  1]   mill!ILT+5(_grind)
   12     0 [  1]   stone!grind
   40     0 [  2]     stone!operator new rax = 00000000`0000002a
>> No match on ret
   40     0 [  2]     stone!operator new unsigned long = 0x2a
ModLoad: 00400000 00410000   sieve.dll
   16    40 [  1]   stone!grind eax = 0
5000000021    57 [  0] mill!turn

5000000078 instructions were executed in 76 events (0 from other threads)

Function Name                               Invocations MinInst MaxInst AvgInst
stone!grind                                           1      16      16      16
stone!operator new                                    2      10      30      20

1 system call was executed

Calls  System Call
    1  ntdll!NtClose
";

fn costs(times: i64) -> String {
    let costs = [
        ("", 5_000_000_021),
        (";mill!ILT+5(_grind)", 1),
        (";stone!grind", 16),
        (";stone!grind;stone!operator new", 40),
    ];
    costs.map(|(path, cost)| format!("mill!turn{path} {}\n", cost * times)).concat()
}

#[test]
fn running_totals_jumps_and_return_values_give_exact_costs() {
    assert_saved_any_way("", TRACE, &costs(1));
}

#[test]
fn each_trace_starts_afresh() {
    assert_eq!(quietly("", TRACE.repeat(2)), costs(2));
}

#[test]
fn the_total_is_checked() {
    fold("", TRACE.replace("5000000078", "99")).says("total is 99").exits(0);
    fold("", TRACE.replace("   12     0", "   1x     0")).exits(3).says("line 6");
}

#[test]
fn an_excerpt_learns_its_callers_on_the_way_back() {
    let outcome = fold("", " 3 0 [ 2] m!c\n 4 3 [ 1] m!b\n 2 0 [ 3] m!e\n");
    assert_eq!(outcome.says("starts deep").text(), "?;m!b 4\n?;m!b;?;m!e 2\n?;m!b;m!c 3\n");
}

#[test]
fn a_summary_alone_is_a_flat_profile() {
    let summary = &TRACE[TRACE.find("5000000078").unwrap()..];
    assert_eq!(
        fold("", summary).says("no callers").text(),
        "stone!grind 16\nstone!operator new 40\n"
    );
}

#[test]
fn the_writer_returns_to_the_caller_after_each_call() {
    let expected = "Tracing a to return address 00000000
    1     0 [  0] a
    2     0 [  1]   b
    1     2 [  0] a
    4     0 [  1]   c
    1     6 [  0] a

7 instructions were executed in 7 events (0 from other threads)
";
    assert_eq!(quietly("--to wt", "a 1\na;b 2\na;c 4\n"), expected);
}
