//! Published logs, and inputs on which other tools have failed.

use crate::support::{Outcome, sample, tool};

fn fold(flags: &str, file: &str) -> Outcome {
    tool(&format!("stack-fold {flags}")).arg(sample(file)).run()
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn debugger_logs_give_their_stacks() {
    let logs: [(&str, &[usize]); 16] = [
        ("msdocs-deadlock", &[12, 15]),
        ("msdocs-critsec-timeouts", &[8, 9, 4]),
        ("msdocs-resource-timeouts", &[4, 14]),
        ("msdocs-stuck-rpc", &[16]),
        ("msdocs-verifying-symbols", &[5, 4, 15]),
        ("msdocs-running", &[3, 1, 1, 1]),
        ("msdocs-process", &[2]),
        ("msdocs-thread", &[3]),
        ("msdocs-sysvad-lab", &[18, 18, 18, 19]),
        ("msdocs-echo-lab", &[6, 3, 4]),
        ("msdocs-inline", &[5]),
        ("msdocs-getting-started-user", &[9]),
        ("msdocs-kframes", &[2, 3]),
        ("winui-input-kc", &[9, 18, 17, 49, 18, 36, 29, 18, 15, 22, 41, 34]),
        ("perfview-kc-comment", &[11]),
        ("dotnet-clrstack-hung-app", &[7, 7, 7, 7, 7, 7, 7, 7, 7, 10, 9]),
    ];
    for (name, expected) in logs {
        let rows =
            fold("--to jsonl --timeline --group-by none", &format!("text/debugger/{name}.txt"))
                .json_lines();
        let depths: Vec<_> =
            rows.iter().map(|row| row["stack"].as_array().unwrap().len()).collect();
        assert_eq!(depths, expected, "{name}");
    }
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn wt_logs_give_their_instructions() {
    let stacks = fold("", "text/wt/cmd-makehardlink-x64.wt").folded();
    let in_memset = stacks.iter().filter(|(stack, _)| stack.ends_with(";msvcrt!memset"));
    let functions: std::collections::BTreeSet<_> =
        stacks.keys().flat_map(|it| it.split(';')).collect();
    assert_eq!((stacks.values().sum::<i64>(), functions.len()), (56_783, 95));
    assert_eq!(in_memset.map(|(_, cost)| cost).sum::<i64>(), 11_672);
    assert_eq!(fold("", "text/wt/rstrtmgr-x64-cut.wt").folded().values().sum::<i64>(), 348);
    fold("", "text/wt/msdocs-x86-elided.wt").says("112,379").exits(0);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn reported_inputs_give_their_right_results() {
    let reported = |flags, name| fold(flags, &format!("reported/{name}"));
    for (flags, name, expected) in [
        ("", "crlf.folded", "bake;knead 4\nbake;rest 6\n"),
        ("", "utf16.folded", "bake;knead 4\nbake;rest 6\n"),
        ("", "fraction-space.folded", "bake;cool 1\nbake;knead 2.5\nbake;rest 4\n"),
        ("", "name-ends-in-number.folded", "tray_12 3\ntray_12;bake 5\n"),
        ("", "semicolon-name.speedscope.json", "bake;mix<[i16: 3]> 5\n"),
        ("", "no-profiles.speedscope.json", ""),
        ("", "escapes.pb.gz", "D:\\oven\\new!bake;say \"hot\" now 3\n"),
        ("--group-by cpu", "zero-label.pb.gz", "CPU 0;bake 2\nCPU 1;bake 5\n"),
        ("", "last-stack.kc.txt", "oven!bake;oven!cool 1\noven!bake;oven!knead 1\n"),
        (
            "",
            "suffix-and-warning.wt.txt",
            "oven!bake 6\noven!bake;dough!knead 8\noven!bake;dough!knead;dough!pinch 2\n",
        ),
        ("", "small-times.tab.txt", "bake 400000\nbake;dough!knead 600000\n"),
        ("--value calls", "small-times.tab.txt", "bake 1\nbake;dough!knead 3\n"),
    ] {
        assert_eq!(reported(flags, name).text(), expected, "{name}");
    }
    for (name, cause) in [
        ("crossed-close.speedscope.json", "`oven`, event 2"),
        ("time-backwards.speedscope.json", "`oven`, event 2"),
        ("negative.pb.gz", "pprof"),
        ("concatenated.pb.gz", "several profiles"),
        ("string-zero.pb.gz", "string 0"),
    ] {
        reported("", name).fails(cause);
    }
    assert_eq!(
        reported("--to speedscope", "no-thread.folded").json()["profiles"][0]["endValue"],
        3
    );
    assert_eq!(reported("--to jsonl", "escapes.pb.gz").json()["leaf"], "say \"hot\"\nnow");
}
