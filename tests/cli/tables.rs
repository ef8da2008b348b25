//! Tables by any keys, each view's own ranking, and how text reports are laid out.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};
use stackpipe_testkit::{Action, Disk, Script, reason, state};

use crate::support::{fixture, folded, pipe, sample, tool};

/// Two processes that read, write and allocate.
fn trace() -> Vec<u8> {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44).process(80, "till.exe").thread(80, 84);
    let operations = [
        (44, Disk::Read, r"C:\rye.txt", 4096, 100),
        (44, Disk::Read, r"C:\rye.txt", 2048, 700),
        (84, Disk::Write, r"C:\rye.txt", 1024, 200),
        (84, Disk::Write, r"C:\sales.log", 512, 900),
    ];
    for (irp, (tid, kind, file, bytes, duration)) in (1..).zip(operations) {
        let stack = "ntdll!start;oven!Fetch;kernelbase!ReadFile";
        script.at(irp * 1_000).tid(tid).stack(stack).does(Action::DiskStart { kind, irp });
        let end = Action::DiskEnd { kind, irp, file: file.into(), bytes, duration };
        script.at(irp * 1_000 + duration).tid(tid).does(end);
    }
    let tick = Action::AllocationTick { type_name: "Loaf".into(), bytes: 200_000, large: true };
    script.at(6_000).tid(44).stack("ntdll!start;oven!Mix").does(tick);
    script.to_etl()
}

fn run(line: &str) -> String {
    tool(line).stdin(trace()).run().text()
}

fn rows(line: &str) -> Value {
    tool(&format!("{line} --to json")).stdin(trace()).run().json()["rows"].take()
}

/// The values of `keys` in each of `rows`.
fn pick(rows: &Value, keys: &[&str]) -> Value {
    let row = |row: &Value| keys.iter().map(|&key| row[key].clone()).collect::<Value>();
    rows.as_array().unwrap().iter().map(row).collect()
}

#[test]
fn disk_is_ranked_by_file_with_all_its_weights() {
    let expected = "Disk I/O: 7.5 KiB (bytes), 1.9 ms (time), 4 (count)\n\n\
                    Bytes  Share    Time  Longest  Count  File\n\
                    7 KiB  93.3%  1.0 ms   700 us      3  C:\\rye.txt\n\
                    512 B   6.7%  0.9 ms   900 us      1  C:\\sales.log\n";
    assert_eq!(run("stack-top --view disk"), expected);
    let piped = pipe([tool("stack-intern --view disk").stdin(trace()), tool("stack-top")]);
    assert_eq!(piped.text(), expected);
}

#[test]
fn samples_that_were_added_up_have_no_longest() {
    let sum = tool("stack-fold --view disk --to stream").stdin(trace());
    let text = pipe([sum, tool("stack-top")]).text();
    assert!(text.contains("Bytes  Share    Time  Count  File"), "{text}");
}

#[test]
fn a_row_has_a_value_for_each_key() {
    let rows = rows("stack-top --view disk --by process,file");
    assert_eq!(
        pick(&rows, &["name", "process", "file", "self", "total", "count", "longest_ns"]),
        json!([
            [r"oven.exe;C:\rye.txt", "oven.exe", r"C:\rye.txt", 6144, 6144, 2, 700_000],
            [r"till.exe;C:\rye.txt", "till.exe", r"C:\rye.txt", 1024, 1024, 1, 200_000],
            [r"till.exe;C:\sales.log", "till.exe", r"C:\sales.log", 512, 512, 1, 900_000],
        ])
    );
    let stacks = tool("stack-fold --view disk --by operation,process").stdin(trace()).run();
    assert_eq!(stacks.folded(), folded([("Read;oven.exe", 6144), ("Write;till.exe", 1536)]));
    let typo = tool("stack-top --view disk --by process,flie").stdin(trace()).run();
    typo.fails("the labels here are file, operation");
}

#[test]
fn allocations_are_ranked_by_type_and_a_function_beside_it_is_code() {
    assert_eq!(
        pick(&rows("stack-top --view gc-alloc"), &["name", "type"]),
        json!([["Loaf", "Loaf"]])
    );
    let rows = rows("stack-top --view gc-alloc --by type,module,function --top 1");
    assert_eq!(pick(&rows, &["type", "module", "function"]), json!([["Loaf", "oven", "oven!Mix"]]));
    let text = run("stack-top --view gc-alloc --by function");
    assert!(text.contains("LargeObject\nand 3 more") && !text.contains("oven!Mix"), "{text}");
    assert!(run("stack-top --view gc-alloc --by function --top 0").contains("oven!Mix"));
}

#[test]
fn a_wait_belongs_to_the_first_frame_outside_the_system() {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44).thread(40, 48);
    let stack = "ntdll.dll!start;oven.exe!main;tray.dll!take;kernelbase.dll!wait;ntdll.dll!wait";
    script.at(1_000).tid(48).switch(44, state::WAITING, reason::USER_REQUEST);
    script.at(4_000).tid(44).stack(stack).switch(48, state::READY, reason::USER_REQUEST);
    let report = tool("stack-top --view blocked --to json").stdin(script.to_etl()).run().json();
    assert_eq!(
        pick(&report["rows"], &["name", "process", "reason", "self"]),
        json!([["tray!?", "oven.exe", "UserRequest", 3_000_000]])
    );
}

#[test]
fn a_stack_with_no_code_of_the_program_has_the_next_best_site() {
    for (stack, site) in [
        ("app!main;app!Get;corelib!System.Threading.Monitor.Wait;coreclr!?;ntdll!?", "app!Get"),
        ("ntdll!Start;app!Grow;app!operator new;ucrtbase!malloc;ntdll!RtlAllocateHeap", "app!Grow"),
        ("ntdll!Start;clr!Finalize;KERNELBASE!WaitForSingleObjectEx", "clr!Finalize"),
        (
            "ntdll!Start;ntdll!TppWorkerThread;ntdll!NtWaitForWork;nt!KiSwapThread",
            "ntdll!TppWorkerThread",
        ),
        ("ntdll!?;ntoskrnl!?", "ntdll!?"),
        ("app!Take;ntdll!?;WOKEN BY till.exe;till!Give", "app!Take"),
    ] {
        let sites = tool("stack-fold --by site").stdin(format!("{stack} 1\n")).run().folded();
        assert_eq!(sites, folded([(site, 1)]), "{stack}");
    }
}

#[test]
fn cpu_over_time_is_a_share_of_one_core() {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44).thread(40, 48);
    for ms in 0..30 {
        script.at(ms * 1_000 + 1).tid(44).stack("ntdll!start;oven!Bake").sample();
        if (10..20).contains(&ms) {
            script.at(ms * 1_000 + 2).cpu(1).tid(48).stack("ntdll!start;oven!Bake").sample();
        }
    }
    let text = tool("stack-top --by process --every 10ms --start 5ms --end 20ms");
    let expected = "CPU: 25 samples\n\n\
                    Start  Samples    CPU  Of a core              Process\n \
                    5 ms        5   5 ms     100.0%  █████       oven.exe\n\
                    10 ms       20  20 ms     200.0%  ██████████  oven.exe\n";
    assert_eq!(text.stdin(script.to_etl()).run().text(), expected);
}

#[test]
fn a_tree_folds_chains_without_branches() {
    let stacks = "a;b;c;d;e 4\na;b;c;d;f;g 2\na;b;x 1\n";
    let expected = "7 samples\n\n\
                    Self  Self %  Total  Total %  Depth  Function\n   \
                    0    0.0%      7   100.0%      0  a > b\n   \
                    0    0.0%      6    85.7%      1  ├ c > d\n   \
                    4   57.1%      4    57.1%      2  │ ├ e\n   \
                    2   28.6%      2    28.6%      2  │ └ f > g\n   \
                    1   14.3%      1    14.3%      1  └ x\n";
    assert_eq!(tool("stack-top --tree").stdin(stacks).run().text(), expected);
    let leaky = tool("stack-top --tree").stdin("a 1\na;b 1\na;b;c 198\n").run().text();
    assert!(leaky.ends_with(" 200  100.0%    200   100.0%      0  a > b > c\n"), "{leaky}");
    let cut = tool("stack-top --tree --top 2").stdin(stacks).run().text();
    assert!(cut.ends_with("└ c > d\nand 3 more; --top 0 shows all\n"), "{cut}");
}

#[test]
fn every_text_report_fits_the_terminal() {
    for line in [
        "stack-top",
        "stack-top --tree",
        "stack-top --every 500ms",
        "stack-top --view disk --by process,operation,file",
        "stack-top --view blocked",
        "cswitch-stats",
        "cswitch-stats --delays 1us",
        "vm-track",
        "hwc-frames --to text",
        "etl-decode --info",
        "trace-report",
    ] {
        let has_plot = !line.starts_with("stack-top");
        for width in if has_plot { [80, 100] } else { [60, 80] } {
            let command = tool(line).arg(fixture("demo.etl")).env("COLUMNS", width.to_string());
            let text = command.run().text();
            let lines = text.lines().filter(|line| !line.contains("xperf -on"));
            let widest = lines.map(|line| line.chars().count()).max().unwrap();
            assert!(widest <= width, "{line} in {width} columns:\n{text}");
        }
    }
}

/// The self weights of each list of keys add up to the total, and for each process to its own.
fn check_sums(input: &Path, view: &str, lists: &[&str]) {
    let report = |flags: String| {
        tool(&format!("stack-top --view {view} --to json {flags}")).arg(input).run().json()
    };
    let by_process = |report: &Value| {
        let mut sums = BTreeMap::<_, i64>::new();
        for row in report["rows"].as_array().unwrap() {
            *sums.entry(row["process"].to_string()).or_default() += row["self"].as_i64().unwrap();
        }
        sums.retain(|_, sum| *sum != 0);
        sums
    };
    let total = report("--by function".into())["total"].as_i64().unwrap();
    assert!(total > 0, "{view}");
    assert_eq!(by_process(&report(String::new())).values().sum::<i64>(), total, "{view}");
    for list in lists {
        let sums = by_process(&report(format!("--by {list}")));
        assert_eq!(sums.values().sum::<i64>(), total, "{view} by {list}");
        if list.contains("process") {
            assert_eq!(sums, by_process(&report("--by process".into())), "{view} by {list}");
        }
    }
}

#[test]
fn any_list_adds_up_to_the_total() {
    let demo = fixture("demo.etl");
    check_sums(&demo, "cpu", &["process,module", "function,thread,cpu"]);
    check_sums(&demo, "thread-time", &["state,process,site"]);
    check_sums(&demo, "wakers", &["waker,reason,module"]);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn any_list_adds_up_to_the_total_of_a_real_trace() {
    let dot_net = sample("etl/net.4.5.2.x64.etl.zip");
    check_sums(&dot_net, "cpu", &["process,thread,module,function"]);
    check_sums(&dot_net, "disk", &["process,file", "operation,site"]);
    check_sums(&dot_net, "gc", &["generation,reason,function"]);
    check_sums(&dot_net, "gc-alloc", &["type,module"]);
    check_sums(&dot_net, "page-faults", &["file,thread"]);
    let system = sample("etl/powerpoint-win7.etl.zip");
    check_sums(&system, "blocked", &["reason,thread"]);
    check_sums(&system, "interrupts", &["cpu,context,module"]);
}
