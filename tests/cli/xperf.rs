//! xperf dumper text, read and written.

use stackpipe_testkit::Script;

use crate::support::{Folded, Tool, fixture, folded, sample, tool};

const HEADER: &str = "\
BeginHeader
   SampledProfile,  TimeStamp,     Process Name ( PID),   ThreadID,   PrgrmCtr, CPU, ThreadStartImage!Function, Image!Function, Count, SampledProfile type
            Stack,  TimeStamp,   ThreadID, No.,            Address,   Image!Function
EndHeader
";

fn sample_row(time: u32, tid: u32, symbol: &str) -> String {
    format!(
        "SampledProfile, {time}, Oven.exe (  40), {tid}, 0x0000000000401000, 0, oven.exe!main, {symbol}, 1, Unbatched\n"
    )
}

/// One piece, leaf first.
fn stack_rows(time: u32, tid: u32, symbols: &[&str]) -> String {
    let row = |(at, symbol): (usize, &&str)| {
        let base = if symbol.starts_with("ntoskrnl") { 0xfffff80000000000u64 } else { 0x401000 };
        format!("Stack, {time}, {tid}, {}, {:#018x}, {symbol}\n", at + 1, base + 16 * at as u64)
    };
    symbols.iter().enumerate().map(row).collect()
}

fn whole_sample(time: u32, tid: u32, leaf: &str) -> String {
    sample_row(time, tid, leaf)
        + &stack_rows(time, tid, &[&leaf.replace(',', ";"), "NTDLL.DLL!start"])
}

fn on(line: &str, rows: &str) -> Tool {
    tool(line).stdin(format!("{HEADER}{rows}"))
}

fn fold(rows: &str) -> Folded {
    on("stack-fold --group-by none", rows).run().folded()
}

#[test]
fn columns_are_found_by_name_and_a_sample_counts_its_count() {
    let text = "SampledProfile, TimeStamp, Count, Image!Function, ThreadID, Process Name ( PID)\n\
                SampledProfile, 10, 3, Oven.EXE!bake, 44, my (old) oven.exe (123456)";
    let stacks = tool("stack-fold --group-by pid").stdin(text).run().folded();
    assert_eq!(stacks, folded([("my (old) oven.exe (123456);BROKEN;oven!bake", 3)]));
}

#[test]
fn idle_samples_are_booked_by_their_count() {
    let idle = "SampledProfile, 5, Idle (   0), 0, 0xfffff80000001000, 0, \
                ntoskrnl.exe!KiIdleLoop, ntoskrnl.exe!KiIdleLoop, 50, Batched\n";
    let rows = idle.to_owned() + &whole_sample(10, 44, "oven.exe!bake");
    let outcome = on("stack-fold -v", &rows).run();
    assert!(outcome.stderr.contains("50 (idle)"), "{}", outcome.stderr);
}

#[test]
fn both_stack_layouts_give_the_same_stack() {
    let one_row = sample_row(10, 44, "oven.exe!Arr<int,0,1>::at")
        + "Stack, 10, 44, oven.exe!Arr<int;0;1>::at, ntdll.dll!start\n";
    let expected = folded([("ntdll!start;oven!Arr<int,0,1>::at", 1)]);
    assert_eq!(fold(&one_row), expected);
    assert_eq!(fold(&whole_sample(10, 44, "oven.exe!Arr<int,0,1>::at")), expected);
}

#[test]
fn names_keep_brackets_and_other_scripts_but_lose_inline_lists() {
    let names = [
        "Tray::operator<",
        "Tray::operator->",
        "Tray::operator []",
        "Map<int, long>::put",
        "`anonymous namespace'::größe",
    ];
    for name in names {
        let expected = folded([(format!("ntdll!start;oven!{name}"), 1)]);
        assert_eq!(fold(&whole_sample(10, 44, &format!("oven.exe!{name}"))), expected);
    }
    assert_eq!(
        fold(&whole_sample(10, 44, "oven.exe!bake [knead rest]")),
        folded([("ntdll!start;oven!bake", 1)])
    );
    assert_eq!(
        fold(&whole_sample(10, 44, "\"Unknown\"!0x0000000000401000")),
        folded([("ntdll!start;?!?", 1)])
    );
}

#[test]
fn a_late_piece_joins_its_own_event_and_no_other() {
    let kernel = |time| {
        sample_row(time, 44, "ntoskrnl.exe!copy")
            .replace("0x0000000000401000", "0xFFFFF80000000000")
            + &stack_rows(time, 44, &["ntoskrnl.exe!copy"])
    };
    let others: String =
        (100..20_000).map(|time| whole_sample(time, 48, "oven.exe!sift")).collect();
    let rows = kernel(10)
        + &kernel(20)
        + &others
        + &stack_rows(20, 44, &["oven.exe!bake", "ntdll.dll!start"]);
    let expected = [
        ("BROKEN;ntoskrnl!copy", 1),
        ("ntdll!start;oven!bake;ntoskrnl!copy", 1),
        ("ntdll!start;oven!sift", 19_900),
    ];
    assert_eq!(fold(&rows), folded(expected));
}

#[test]
fn a_kernel_only_thread_is_whole_and_a_deep_stack_is_not_repaired() {
    let system = "SampledProfile, 5, System (   4), 8, 0xfffff80000000000, 199, ntoskrnl.exe!a, ntoskrnl.exe!work, 1, Unbatched\n";
    let deep = ["oven.exe!fold"; 30];
    let rows = format!(
        "{system}{}",
        stack_rows(5, 8, &["ntoskrnl.exe!work", "ntoskrnl.exe!KiStartSystemThread"])
    ) + &sample_row(10, 44, deep[0])
        + &stack_rows(10, 44, &[&deep[..], &["ntdll.dll!start"]].concat())
        + &sample_row(20, 44, deep[0])
        + &stack_rows(20, 44, &deep);
    let deep = ["oven!fold"; 30].join(";");
    let expected = [
        format!("BROKEN;{deep}"),
        format!("ntdll!start;{deep}"),
        "ntoskrnl!KiStartSystemThread;ntoskrnl!work".into(),
    ];
    assert_eq!(fold(&rows), folded(expected.map(|stack| (stack, 1))));
}

#[test]
fn each_process_has_its_own_module_paths() {
    let image = |pid, path| {
        format!(
            "I-Start, 1, a.exe ({pid}), 0x0000000000400000, 0x0000000000500000, 0x0, 0x0, 0x0, \"{path}\"\n"
        )
    };
    let sample = |pid| {
        format!(
            "SampledProfile, 9, a.exe ({pid}), {pid}4, 0x0000000000401000, 0, a.exe!main, lib.dll!f, 1, Unbatched\n"
        )
    };
    let rows =
        image(1, r"C:\one, two\lib.dll") + &image(2, r"C:\three\lib.dll") + &sample(1) + &sample(2);
    let stacks = on("stack-fold --module-paths --group-by none", &rows).run().folded();
    assert_eq!(stacks, folded([(r"BROKEN;C:\one, two\lib!f", 1), (r"BROKEN;C:\three\lib!f", 1)]));
}

#[test]
fn the_header_gives_losses_start_routines_and_command_lines() {
    let command = r#""a b.exe" --emit=dep,meta, x"#;
    let text = format!(
        "BeginHeader\nT-Start, TimeStamp, Process Name ( PID), ThreadID, BasePri, Image!Function\nEndHeader\n\
         Error: Description for thread state (9) could not be found.\n\
         OS Version: 10.0.1, Trace Size: 1KB, Events Lost: 7, Buffers lost: 2, Trace Start: 132675686690347142, PointerSize: 8\n\
         P-Start, 1, a.exe (40), 4, 1, 0x1, 0x2, 0x0, S-1-5, {command}, <none>, <none>\n\
         T-Start, 2, a.exe (40), 44, 8, a.exe!worker, \"mixer\""
    );
    let info = tool("etl-decode --info -v --to json")
        .stdin(text)
        .run()
        .says("lost 7 events and 2 buffers")
        .json();
    let find = |list: &str, key: &str, id: u32| {
        info[list].as_array().unwrap().iter().find(|it| it[key] == id).unwrap().clone()
    };
    assert_eq!(find("processes", "pid", 40)["command_line"], command);
    assert_eq!(find("threads", "tid", 44)["start_routine"], "a!worker");
    assert_eq!(find("threads", "tid", 44)["name"], "mixer");
    assert_eq!(info["start_time"], "2021-06-07T19:44:29.0347142Z");
}

#[test]
fn a_completion_finds_its_start_by_irp_whatever_its_thread() {
    let rows = format!(
        "DiskReadInit, 10, Oven.exe (40), 44, 0xA0\n{}DiskReadInit, 11, Oven.exe (40), 44, 0xB0\n\
         DiskRead, 300, Idle (   0), 0, 1, 0xa0, 0x0, 0x00001000, 290, 0, 0x0, 290, 3, Original, 0x1, \"C:\\a, b.txt\"\n",
        stack_rows(10, 44, &["oven.exe!load", "ntdll.dll!start"])
    );
    let stacks = on("stack-fold --view disk", &rows).run().folded();
    assert_eq!(stacks, folded([(r"Oven.exe;ntdll!start;oven!load;Read;C:\a, b.txt", 4096)]));
}

#[test]
fn any_other_row_is_a_named_event_with_its_fields_and_stack() {
    let many: String = (0..150).map(|field| format!(", {field}")).collect();
    let text = format!(
        "BeginHeader\nShop/Order/win:Start, TimeStamp, Process Name ( PID), ThreadID, CPU, Item\nEndHeader\n\
         Shop/Order/win:Start, 7, a.exe (40), 44, 1, \"bun, iced\"{many}\n{}",
        stack_rows(7, 44, &["a.exe!order", "ntdll.dll!start"])
    );
    let [event] = &tool("etl-decode --to jsonl --stacks").stdin(text).run().json_lines()[..] else {
        panic!()
    };
    assert_eq!(
        [&event["provider"], &event["name"], &event["fields"]["Item"]],
        ["Shop", "Order/win:Start", "bun, iced"]
    );
    assert_eq!(event["fields"].as_object().unwrap().len(), 154);
    assert_eq!(event["stack"], serde_json::json!(["ntdll!start", "a!order"]));
}

#[test]
fn an_unreadable_row_is_reported_by_line_and_the_rest_is_used() {
    let rows = whole_sample(10, 44, "oven.exe!bake")
        + "SampledProfile, 20, Oven.exe (40), 4x4, 0x1, 0, a!b, a!b, 1, Unbatched\nSampledProfile, 30, Ov";
    let run = on("stack-fold", &rows).run().exits(3).says("line 8, 9");
    assert_eq!(run.folded(), folded([("Oven.exe;ntdll!start;oven!bake", 1)]));
    assert_eq!(
        on("stack-fold --start 1h", &whole_sample(10, 44, "a!b"))
            .run()
            .says("no data from")
            .folded(),
        Folded::new()
    );
}

#[test]
fn a_dump_reads_the_same_however_it_was_saved() {
    let clean = format!("{HEADER}{}", whole_sample(10, 44, "oven.exe!größe<a,b>"));
    let expected = folded([("Oven.exe;ntdll!start;oven!größe<a,b>", 1)]);
    let utf16: Vec<u8> =
        format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        clean.replace('\n', "\r\n\r\n\t"),
        format!("\u{feff}My dump\n{}", clean.trim_end()),
        clean.replace('\n', ",,,\n"),
        clean.replace('\n', ",,,a note\n"),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        assert_eq!(tool("stack-fold").stdin(bytes).run().folded(), expected);
    }
    let ansi: Vec<u8> = clean.chars().map(|character| character as u8).collect();
    assert_eq!(tool("stack-fold --encoding windows-1252").stdin(&ansi).run().folded(), expected);
    tool("stack-fold").stdin(ansi).run().says("line 5: bytes that are not UTF-8");
}

#[test]
fn a_stack_goes_to_the_event_that_names_no_thread() {
    let mut script = Script::default();
    script.options.xperf_symbols = true;
    script
        .process(40, "oven.exe")
        .thread(40, 44)
        .at(5)
        .tid(44)
        .stack("ntdll!start;oven.exe!bake")
        .sample();
    let text = String::from_utf8(script.to_xperf().into()).unwrap()
        + "VirtualAlloc, 9, oven.exe (40), 0x10000, 0x12000, COMMIT RESERVE\n"
        + &stack_rows(9, 44, &["oven.exe!grow", "ntdll.dll!start"]);
    let stacks =
        tool("stack-fold --view virtual-alloc --group-by thread").stdin(text).run().folded();
    assert_eq!(stacks, folded([("Thread (44);ntdll!start;oven!grow", 8192)]));
}

/// The CPU profile of a trace, directly and through a dump. A dump cannot tell idle from DPC time.
fn both_ways(trace: &std::path::Path) -> [Folded; 2] {
    let dump = tool("etl-decode --to xperf-csv").arg(trace).run().bytes();
    [tool("stack-fold").arg(trace), tool("stack-fold").stdin(dump)].map(|fold| {
        let mut stacks = fold.args(["--value", "cpu", "--group-by", "pid,thread"]).run().folded();
        stacks.retain(|stack, _| !stack.starts_with("Idle (0)"));
        stacks
    })
}

#[test]
fn the_demo_gives_the_same_profile_through_a_dump() {
    let [direct, dumped] = both_ways(&fixture("demo.etl"));
    assert!(direct.len() > 20);
    assert_eq!(direct, dumped);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn real_traces_give_the_same_profile_through_a_dump() {
    for name in ["net.4.5.2.x64.etl.zip", "trimmed-win11.etl"] {
        let [direct, dumped] = both_ways(&sample(&format!("etl/{name}")));
        assert!(direct.len() > 20);
        assert_eq!(
            Vec::from_iter(direct.iter().filter(|it| dumped.get(it.0) != Some(it.1)).take(3)),
            [],
            "{name}"
        );
        assert_eq!(direct.len(), dumped.len());
    }
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn real_fragments_give_their_right_answers() {
    let run =
        |line: &str, name: &str| tool(line).arg(sample(&format!("text/xperf/{name}.csv"))).run();
    let stacks =
        run("stack-fold --idle --addresses --group-by thread", "samples-x86-2013-fragment")
            .folded();
    let deep: Vec<_> = stacks.keys().filter(|stack| stack.matches('!').count() == 5).collect();
    assert_eq!((stacks.values().sum::<i64>(), deep.len()), (3, 1));
    assert!(deep[0].starts_with("Thread (1668);"));

    let total = |line| run(line, "io-faults-syscalls-fragment").folded().values().sum::<i64>();
    assert_eq!(
        [total("stack-fold --view disk"), total("stack-fold --view disk --value time")],
        [4096, 283_000]
    );
    let faults = [
        "stack-fold --view page-faults --value bytes",
        "stack-fold --view page-faults --value time",
    ];
    assert_eq!(faults.map(total), [4096, 425_000]);

    assert_eq!(run("cswitch-stats --to json", "pmc-cswitch-fragment").json()["switches"], 9);
    assert_eq!(
        run("vm-track --to json", "virtualfree-fragment").json()["processes"][0]["unmatched_free_bytes"],
        262_144
    );
    let processes =
        run("etl-decode --info --to json --process rustc", "rustc-process-thread-fragment").json();
    let command = processes["processes"][0]["command_line"].as_str().unwrap();
    assert!(
        command.contains("--emit=dep-info,metadata") && !command.ends_with("<none>"),
        "{command}"
    );
    assert_eq!(
        run("etl-decode --info --to json", "rustc-header-trimmed").json()["os_version"],
        "10.0.19043"
    );
}

/// The first rows of the demo as a dump.
fn demo_dump() -> String {
    tool("etl-decode --to xperf-csv --end 30ms").arg(fixture("demo.etl")).run().text()
}

#[test]
fn a_dump_may_come_back_from_a_spreadsheet() {
    let dump = demo_dump()
        + "SampledProfile, 31000, \"Unknown\" (40), 44, 0x1, 0, a.exe!f<1,2>, a.exe!at<int,0,1>, 3, Unbatched\n";
    let as_spreadsheet = |cell: &str| match cell.trim().parse::<i64>() {
        Ok(number) => number.to_string(),
        Err(_) if cell.contains(['"', ';']) => format!("\"{}\"", cell.replace('"', "\"\"")),
        Err(_) => cell.to_owned(),
    };
    let quoted = |cell: &str| format!("\"{}\"", cell.replace('"', "\"\""));
    let saved = |separator: &str, cell: &dyn Fn(&str) -> String, padding: &str| -> String {
        let row = |line: &str| line.split(',').map(cell).collect::<Vec<_>>().join(separator);
        dump.lines().map(|line| row(line) + padding + "\r\n").collect()
    };
    let profile = |text: &str| tool("stack-fold --group-by pid,thread").stdin(text).run().folded();
    let expected = profile(&dump);
    assert!(expected.len() > 10);
    for text in [
        saved(",", &as_spreadsheet, ",,,"),
        saved(";", &as_spreadsheet, ";;"),
        saved(",", &quoted, ""),
        saved(",", &|cell| quoted(cell.trim()), ""),
    ] {
        assert_eq!(profile(&text), expected, "{}", &text[..60]);
    }
}

#[test]
fn a_cut_row_invents_no_frame() {
    let start = "ntdll.dll!RtlUserThreadStart";
    let stack = |time, leaf| {
        sample_row(time, 44, leaf) + &stack_rows(time, 44, &[leaf, "oven.exe!open_shop", start])
    };
    let first = stack(10, "oven.exe!bake");
    let names = ["BROKEN", "ntdll!RtlUserThreadStart", "oven!bake", "oven!open_shop", "oven!rest"];
    for (before, last) in [(first.as_str(), stack(20, "oven.exe!rest")), ("", first.clone())] {
        for end in (0..last.len()).step_by(3) {
            let run = on("stack-fold --group-by none", &format!("{before}{}", &last[..end])).run();
            let code = run.code;
            for stack in run.exits(if code == 0 { 0 } else { 3 }).folded().keys() {
                assert!(stack.split(';').all(|name| names.contains(&name)), "{stack} at {end}");
            }
        }
    }
    let cut = first.split_once("_shop").unwrap().0;
    on("stack-fold", cut).run().exits(3).says("line 7 left out: the file is cut");
    assert_eq!(fold(first.trim_end()), fold(&first));
}

#[test]
fn a_hole_joins_neither_rows_nor_frames() {
    let frames = ["oven.exe!bake", "oven.exe!lost", "oven.exe!gone", "ntdll.dll!start"];
    let rows = sample_row(10, 44, frames[0])
        + &stack_rows(10, 44, &frames)
        + &whole_sample(20, 44, "oven.exe!rest");
    let (before, after) = (rows.split_once("ost").unwrap().0, rows.split_once("gon").unwrap().1);
    for zeros in [70, 600_000] {
        let run =
            on("stack-fold --group-by none", &format!("{before}{}{after}", "\0".repeat(zeros)))
                .run();
        let stacks = run.exits(3).says("line 7 left out: a run of zero bytes").folded();
        assert_eq!(stacks, folded([("BROKEN;oven!bake", 1), ("ntdll!start;oven!rest", 1)]));
    }
}

#[test]
fn rows_that_contradict_the_header_are_left_out() {
    let dump = demo_dump();
    let run = |text: String| tool("stack-fold").stdin(text).run();
    let clean = run(dump.clone()).folded();
    for (row, cause) in [
        (sample_row(440_000_000, 44, "a!b"), "outside the Trace Length"),
        (sample_row(7, 44, "a!b").replace(", 7,", ", -9000000,"), "outside the Trace Length"),
        (
            sample_row(7, 44, "a!b").replace(", 0, ", ", 65, "),
            "a CPU that the header does not have",
        ),
        ("DPC, 7, 429000000, 0, 0x1, a.sys!b\n".into(), "longer than the Trace Length"),
    ] {
        assert_eq!(run(dump.clone() + &row).exits(3).says(cause).folded(), clean);
    }
    let later: String = (5..15).map(|second| sample_row(second * 1_000_000, 44, "a!b")).collect();
    assert_eq!(
        run(dump + &later).folded()["Oven.exe;BROKEN;a!b"],
        10,
        "the length is what is wrong"
    );
}
