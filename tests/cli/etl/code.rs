//! What code an address stood for.

use stackpipe_testkit::etl::{Header, Record, dotnet, jscript};
use stackpipe_testkit::{Action, Image, Life, Width};

use super::*;
use crate::support::folded;

const W: Width = Width::Bits64;
const BASE: u64 = 0x5000_0000;

fn image(script: &mut Script, time: u64, life: Life, pid: u32, name: &str) {
    let path = format!(r"\Device\HarddiskVolume3\Oven\{name}");
    let image = Image { path, base: BASE, size: 0x2000, ..Image::default() };
    script.at(time).does(Action::Image { life, pid, image });
}

fn log(script: &mut Script, time: u64, record: Record) {
    script.at(time).tid(TID).does(Action::Raw(record));
}

/// Takes a sample at `BASE + offset` at each time, and returns the frames found, in that order.
fn leaves<const N: usize>(mut script: Script, samples: [(u64, u64); N]) -> [String; N] {
    for (cpu, (time, offset)) in (0..).zip(samples) {
        script
            .at(time)
            .cpu(cpu)
            .tid(TID)
            .stack(&format!("ntdll!start;{:#x}", BASE + offset))
            .sample();
    }
    let stacks = fold(&script, "--group-by cpu");
    let leaves: Vec<_> =
        stacks.keys().map(|stack| stack.rsplit(';').next().unwrap().into()).collect();
    leaves.try_into().unwrap()
}

#[test]
fn an_address_means_the_image_of_that_time() {
    let mut script = oven();
    for (time, name) in [(1000, "Grill.DLL"), (3000, "steam.dll"), (5000, "Grill.DLL")] {
        image(&mut script, time, Life::Start, PID, name);
        image(&mut script, time + 1000, Life::End, PID, name);
    }
    let found =
        leaves(script, [(500, 0), (1500, 0), (2500, 0), (3500, 0x1FFF), (3600, 0x2000), (5500, 0)]);
    assert_eq!(found, ["?!?", "grill!?", "?!?", "steam!?", "?!?", "grill!?"]);
}

#[test]
fn an_image_belongs_to_its_process_alone() {
    let mut script = oven();
    image(script.process(80, "till.exe"), 0, Life::DcStart, 80, "drawer.dll");
    assert_eq!(leaves(script, [(1000, 0)]), ["?!?"]);
}

#[test]
fn an_image_does_not_pass_to_the_next_process_with_the_same_id() {
    let mut script = oven();
    image(&mut script, 100, Life::Start, PID, "grill.dll");
    script.at(2000).tid(TID).thread(Life::End, PID).at(2100).process(Life::End, PID, "oven.exe");
    script
        .at(2200)
        .process(Life::Start, PID, "oven.exe")
        .at(2300)
        .tid(TID)
        .thread(Life::Start, PID);
    assert_eq!(leaves(script, [(1000, 0), (3000, 0)]), ["grill!?", "?!?"]);
}

#[test]
fn a_rundown_is_neither_a_load_nor_an_unload() {
    let mut script = oven();
    image(&mut script, 2000, Life::DcEnd, PID, "grill.dll");
    assert_eq!(leaves(script, [(1000, 0), (3000, 0)]), ["grill!?", "grill!?"]);
}

#[test]
fn an_address_means_the_method_of_that_time() {
    let mut script = oven();
    log(&mut script, 9000, dotnet::module(W, Life::DcEnd, 1, r"C:\Oven.Core.dll"));
    log(&mut script, 9000, dotnet::method(W, Life::DcEnd, 1, BASE + 0x100, 0x40, "Oven.Door.Open"));
    log(&mut script, 1000, dotnet::method(W, Life::Start, 1, BASE, 0x40, "Oven.Tray.Fill"));
    log(&mut script, 2000, dotnet::method(W, Life::End, 1, BASE, 0x40, "Oven.Tray.Fill"));
    log(&mut script, 3000, dotnet::method(W, Life::Start, 1, BASE, 0x40, "Oven.Tray.Empty"));
    let found = leaves(script, [(100, 0x100), (1500, 0), (2500, 0), (3500, 0x3F), (3600, 0x40)]);
    let [open, fill, empty] =
        ["Door.Open", "Tray.Fill", "Tray.Empty"].map(|it| format!("oven.core!Oven.{it}"));
    assert_eq!(found, [&open, &fill, "?!?", &empty, "?!?"]);
}

#[test]
fn later_script_code_replaces_what_it_overlaps() {
    let mut script = oven();
    log(&mut script, 0, jscript::source(W, Life::Start, 5, "file:///C:/site/menu.js"));
    log(&mut script, 1000, jscript::method(W, Life::Start, 5, BASE + 0x40, 0x40, "draw"));
    log(&mut script, 2000, jscript::method(W, Life::Start, 5, BASE, 0x100, "sort"));
    assert_eq!(leaves(script, [(1500, 0x50), (2500, 0x50)]), ["menu!draw", "menu!sort"]);
}

#[test]
fn a_return_address_belongs_to_the_code_before_it() {
    let mut script = oven();
    log(&mut script, 0, dotnet::module(W, Life::Start, 1, r"C:\oven.dll"));
    log(&mut script, 0, dotnet::method(W, Life::Start, 1, BASE, 0x40, "first"));
    log(&mut script, 0, dotnet::method(W, Life::Start, 1, BASE + 0x40, 0x40, "second"));
    let stack = format!("ntdll!start;{0:#x};{0:#x}", BASE + 0x40);
    script.at(1000).tid(TID).stack(&stack).sample();
    script.at(2000).tid(TID).stack(&format!("{stack};nt!interrupt")).sample();
    let user = "oven.exe;ntdll!?;oven!first;oven!second";
    assert_eq!(
        fold(&script, ""),
        folded([(user.to_owned(), 1), (format!("{user};ntoskrnl!?"), 1)])
    );
}

#[test]
fn a_run_of_unnamed_frames_is_one_unless_addresses_are_asked_for() {
    let mut script = oven();
    script.at(1000).tid(TID).stack("ntdll!0x10;Grill.dll!0x1a2b;Grill.dll!0x2000").sample();
    assert_eq!(fold(&script, ""), folded([("oven.exe;ntdll!?;grill!?", 1)]));
    let addresses = "oven.exe;ntdll!0x10;grill!0x1a2b;grill!0x2000";
    assert_eq!(fold(&script, "--addresses"), folded([(addresses, 1)]));
}

#[test]
fn only_a_real_extension_is_cut_from_a_module() {
    let mut script = oven();
    let names = ["mill.core.text", "mill.core.json", "Mill.Core.DLL"];
    for (time, name) in [1000, 2000, 3000].into_iter().zip(names) {
        image(&mut script, time, Life::Start, PID, name);
    }
    let found = leaves(script, [(1500, 0), (2500, 0), (3500, 0)]);
    assert_eq!(found, ["mill.core.text!?", "mill.core.json!?", "mill.core!?"]);
}

#[test]
fn a_new_process_has_its_executable_and_ntdll_before_they_are_logged() {
    let mut script = Script::default();
    script.at(1000).process(Life::Start, PID, "oven.exe");
    script.at(1001).tid(TID).thread(Life::Start, PID);
    let files =
        [(2000, 0x10000, "oven.exe"), (2010, 0x20000, "ntdll.dll"), (2020, 0x30000, "grill.dll")];
    for (time, base, name) in files {
        let image = Image { path: format!(r"C:\{name}"), base, size: 0x1000, ..Image::default() };
        script.at(time).does(Action::Image { life: Life::Start, pid: PID, image });
    }
    script.at(1990).tid(TID).stack("0x20010;0x10010;0x30010").sample();
    assert_eq!(fold(&script, ""), folded([("oven.exe;ntdll!?;oven!?;?!?", 1)]));
}

#[test]
fn the_hypercall_page_has_a_name() {
    const PAGE: u64 = 0xFFFF_FFFF_FFD0_3000;
    let mut script = oven();
    log(&mut script, 5000, Record::new(W, Header::PerfInfo(20, 34), 2).pointer(PAGE));
    for (time, address) in [(1000, PAGE + 3), (2000, PAGE + 0x1000)] {
        script.at(time).tid(TID).stack(&format!("{BAKE};{address:#x}")).sample();
    }
    let expected =
        ["hypercall!HypercallPage", "?!?"].map(|leaf| (format!("{BAKE_FOLDED};{leaf}"), 1));
    assert_eq!(fold(&script, ""), folded(expected));
}
