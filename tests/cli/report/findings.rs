//! Each kind of finding but stalls, beside a trace that just lacks it.

use serde_json::json;
use stackpipe_testkit::etl::kernel;
use stackpipe_testkit::{Action, Context, Disk, Heap, Life, Script, Width, mem, reason, state};

use super::commands::checked_report;
use super::{MS, MS_NS, desktop, findings, milliseconds, only, pump, report, run, spin};
use crate::support::{fixture, tool};
use crate::wall_clock::{enter, shop};

const MIB: u64 = 1 << 20;

#[test]
fn a_quiet_trace_has_no_findings() {
    let mut sampled = shop();
    for second in 0..5 {
        spin(&mut sampled, 0, 44, second * 1000..second * 1000 + 300, "oven!bake");
    }
    let mut switched = desktop();
    pump(&mut switched, [100, 2000, 4000]);
    for script in [sampled, switched] {
        assert_eq!(report(&script, "")["findings"], json!([]));
        assert!(tool("trace-report").stdin(script.to_etl()).run().text().contains("No findings"));
    }
}

#[test]
fn a_pegged_core_is_traced_to_its_thread_and_code() {
    let mut script = shop();
    spin(&mut script, 0, 44, 1030..1630, "oven!main;oven!bake;clock!now;clock!divide");
    spin(&mut script, 0, 44, 3000..3600, "oven!main;oven!bake;clock!now;clock.dll!read");
    spin(&mut script, 1, 84, 0..100, "till!count");
    spin(&mut script, 1, 84, 4900..5000, "till!count");
    let report = report(&script, "");
    let words = ["in 2 bursts", "clock 50.0%", "clock!divide 50.0%", "oven!bake 100.0%, clock!now"];
    let cpu = only(&report, "cpu", &words);
    assert_eq!(
        [&cpu["process"], &cpu["pid"], &cpu["tid"]],
        [&json!("oven.exe"), &json!(40), &json!(44)]
    );
    assert_eq!(milliseconds(cpu), [1030, 3600]);
    assert_eq!(report["processes"][0]["cpu_ns"], 1200 * MS_NS);
    assert_eq!(report["processes"][1]["name"], "till.exe");
    only(&report, "recording", &["no context switches"]);
}

#[test]
fn a_load_that_only_touches_a_whole_core_is_not_pegged() {
    let mut script = shop();
    for slice in 0..30 {
        let busy = if slice % 2 == 0 { 85 } else { 50 };
        spin(&mut script, 0, 44, slice * 100..slice * 100 + busy, "oven!bake");
    }
    assert!(findings(&report(&script, ""), "cpu").is_empty());
}

#[test]
fn threads_that_take_turns_peg_a_core_together() {
    let mut script = desktop();
    for turn in 0..100 {
        let start = 1000 + turn * 10;
        run(&mut script, 0, 44 + 4 * (turn as u32 % 2), start..start + 9, reason::QUEUE);
    }
    let both = report(&script, "");
    assert!(only(&both, "cpu", &["with 2 threads: 900 ms"])["tid"].is_null());
    assert!(findings(&report(&script, "--thread 44"), "cpu").is_empty());
}

#[test]
fn a_starved_thread_is_told_who_had_the_cpus() {
    let starved_for = |length: u64| {
        let mut script = desktop();
        enter(&mut script, 1000 * MS, 0, 44, "");
        script.at(1010 * MS).tid(84).switch(44, state::READY, reason::PREEMPTED);
        script.at((1010 + length) * MS).tid(44).switch(84, state::WAITING, reason::QUEUE);
        script.at((1020 + length) * MS).switch(44, state::WAITING, reason::QUEUE);
        report(&script, "")
    };
    let report = starved_for(330);
    let starved = only(&report, "starved", &["330 ms", "till.exe (80) had 50.0%", "affinity"]);
    assert_eq!(milliseconds(starved), [1010, 1340]);
    assert!(findings(&starved_for(150), "starved").is_empty());
}

#[test]
fn long_dpcs_are_one_finding_for_each_driver() {
    let mut script = desktop();
    for (at, driver, duration) in [(100, "net", 2000), (200, "net", 7000), (300, "usb", 900)] {
        let dpc = Action::Interrupt { context: Context::Dpc, duration };
        script.at(at * MS).cpu(1).stack(&format!("{driver}.sys!poll")).does(dpc);
    }
    let report = report(&script, "");
    let dpc = only(&report, "dpc", &["net kept all threads off CPU 1 for 7 ms", "9 ms in all"]);
    assert_eq!(milliseconds(dpc), [193, 200]);
}

/// A read every 10 ms for a second.
fn reads(bytes: u32, duration: u64) -> Script {
    let mut script = desktop();
    for irp in 1..=100 {
        let file = r"\Users\ann\flour.db".into();
        let read = Action::DiskEnd { kind: Disk::Read, irp, file, bytes, duration };
        script.at((1000 + irp * 10) * MS).tid(44).does(read);
    }
    script
}

#[test]
fn a_disk_is_heavily_used_if_it_is_busy_or_moves_much() {
    let slow = report(&reads(4096, 9 * MS), "");
    only(&slow, "disk", &["read 400 KiB in 100 operations", "busy for 900 ms", "is flour.db"]);
    assert!(!slow.to_string().contains("Users"));
    only(&report(&reads(2 << 20, MS), ""), "disk", &["read 200 MiB"]);
    assert!(findings(&report(&reads(4096, MS), ""), "disk").is_empty());
}

#[test]
fn hard_faults_count_once_they_take_long() {
    let faults = |count: u64| {
        let mut script = desktop();
        for at in 1..=count {
            let file = r"\pagefile.sys".into();
            let fault = Action::HardFault { file, bytes: 4096, duration: 8 * MS };
            script.at((1000 + at * 10) * MS).tid(44).does(fault);
        }
        report(&script, "")
    };
    only(&faults(50), "disk", &["waited 400 ms for 50 hard faults", "memory had been short"]);
    assert!(findings(&faults(5), "disk").is_empty());
}

/// Commits 1 MiB every 100 ms until `until` ms, and frees each `kept` steps later.
fn commits(until: u64, kept: u64) -> Script {
    let mut script = desktop();
    let call =
        |step: u64, flags| Action::Virtual { owner: 40, base: (16 + step) * MIB, size: MIB, flags };
    for step in 0..until / 100 {
        script.at((step * 100 + 50) * MS).tid(44).does(call(step, mem::RESERVE | mem::COMMIT));
        if let Some(old) = step.checked_sub(kept) {
            script.at((step * 100 + 60) * MS).tid(44).does(call(old, mem::RELEASE));
        }
    }
    script
}

#[test]
fn memory_must_grow_steadily_and_to_the_end() {
    only(&report(&commits(5000, 99), ""), "memory", &["committed memory", "50 MiB"]);
    only(&report(&commits(5000, 99), "--end 3s"), "memory", &["30 MiB"]);
    for (shape, script) in [("start-up", commits(2000, 99)), ("cache", commits(5000, 12))] {
        assert!(findings(&report(&script, ""), "memory").is_empty(), "{shape}");
    }

    let mut heap = desktop();
    for step in 0..50 {
        let block = Heap::Alloc { address: (16 + step) * MIB, size: MIB };
        heap.at((step * 100 + 50) * MS).tid(44).does(Action::Heap(0x1000, block));
    }
    only(&report(&heap, ""), "memory", &["native heap of oven.exe", "50 MiB"]);
}

#[test]
fn losses_and_a_trace_of_nothing_are_findings() {
    let mut script = desktop();
    script.options.log.events_lost = 1234;
    only(&report(&script, ""), "recording", &["events lost: 1,234"]);

    let mut bare = shop();
    bare.at(MS).process(Life::Start, 90, "late.exe");
    only(&report(&bare, ""), "recording", &["no CPU samples and no context switches"]);
}

#[test]
fn the_tree_has_the_processes_that_started_or_ended() {
    /// After the key, the two ids and the session.
    const EXIT_STATUS: std::ops::Range<usize> = 20..24;
    let mut script = desktop();
    let mut log = |at: u64, life, pid, parent, name: &str, code: u32| {
        let mut record = kernel::process(Width::default(), life, pid, parent, name, name);
        record.payload[EXIT_STATUS].copy_from_slice(&code.to_le_bytes());
        script.at(at * MS).does(Action::Raw(record));
    };
    log(100, Life::Start, 100, 40, "make.exe", 259);
    log(200, Life::Start, 104, 80, "other.exe", 259);
    log(300, Life::Start, 108, 100, "cl.exe", 259);
    log(700, Life::End, 108, 100, "cl.exe", 0xC000_0005);
    log(900, Life::End, 100, 40, "make.exe", 2);
    script.at(300 * MS).tid(112).thread(Life::Start, 108);
    spin(&mut script, 2, 112, 400..450, "cl!parse");

    let stream = tool("etl-decode --for trace-report").stdin(script.to_etl()).run().bytes();
    let expected = "\
Process    PID   Start     End  Lifetime    CPU   Exit code  Started by
make.exe   100  100 ms  900 ms    800 ms   0 ms           2  oven.exe (40)
  cl.exe   108  300 ms  700 ms    400 ms  50 ms  0xC0000005
other.exe  104  200 ms                     0 ms              till.exe (80)
";
    let text = tool("trace-report").stdin(stream).run().text();
    assert!(text.ends_with(expected), "{text}");
    let tree = &report(&script, "")["process_tree"];
    assert_eq!([&tree[1]["exit_code"], &tree[1]["parent_pid"]], [0xC000_0005_u32, 100]);
    assert!(tree[2]["exit_code"].is_null() && tree[2]["lifetime_ns"].is_null());
}

#[test]
fn the_commands_for_the_demo_give_its_figures() {
    assert_eq!(findings(&checked_report(&fixture("demo.etl"), ""), "cpu").len(), 2);
}
