//! Joining stacks to their events. Each driver is a module of its own, so that kernel halves
//! differ even without symbols.

use stackpipe_testkit::etl::{Header, Record, dotnet, kernel};
use stackpipe_testkit::{Action, Context, Guid, Life, Stacks, Width, reason, state};

use super::*;
use crate::support::folded;

/// A sample in a driver with its kernel half. The user half is up to the caller.
fn kernel_sample(script: &mut Script, time: u64, driver: &str) {
    script.at(time).tid(TID).stack(&format!("nt!call;{driver}.sys!work")).sample();
}

fn user_half(script: &mut Script, time: u64, owner: u64, function: &str) {
    script
        .at(time)
        .tid(TID)
        .stack(&format!("ntdll!start;oven!{function}"))
        .does(Action::StackOf(owner));
}

fn whole(function: &str, driver: &str) -> (String, i64) {
    (format!("oven.exe;ntdll!?;oven!{function};ntoskrnl!?;{driver}!?"), 1)
}

fn orphan(driver: &str) -> (String, i64) {
    (format!("oven.exe;BROKEN;ntoskrnl!?;{driver}!?"), 1)
}

#[test]
fn halves_join_in_each_form() {
    for stacks in [Stacks::Halves, Stacks::Joined, Stacks::Keys(1), Stacks::Keys(64)] {
        let mut script = oven();
        script.options.stacks = stacks;
        for (time, driver) in [(1000, "disk"), (2000, "net"), (3000, "disk")] {
            script.at(time).tid(TID).stack(&format!("{BAKE};nt!call;{driver}.sys!work")).sample();
        }
        let expected = ["disk", "net", "disk"].map(|driver| whole("bake", driver));
        assert_eq!(fold(&script, ""), folded(expected), "{stacks:?}");
    }
}

#[test]
fn a_late_user_half_serves_every_waiting_kernel_half_whichever_time_it_carries() {
    for carried in [1000, 2000, 3000] {
        let mut script = oven();
        for (time, driver) in [(1000, "disk"), (2000, "net"), (3000, "usb")] {
            kernel_sample(&mut script, time, driver);
        }
        user_half(&mut script, 14_000_000, carried, "bake");
        script.events.last_mut().unwrap().cpu = 3;
        let expected = ["disk", "net", "usb"].map(|driver| whole("bake", driver));
        assert_eq!(fold(&script, ""), folded(expected), "with the time {carried}");
        assert_eq!(fold(&script, "--end 1500us"), folded([whole("bake", "disk")]));
    }
}

#[test]
fn a_user_half_may_carry_the_time_of_an_event_that_the_view_ignores() {
    let mut script = oven();
    script.at(500).tid(TID).stack("nt!call;nt!swap").switch(0, state::RUNNING, reason::EXECUTIVE);
    kernel_sample(&mut script, 1000, "disk");
    user_half(&mut script, 1800, 500, "bake");
    assert_eq!(fold(&script, ""), folded([whole("bake", "disk")]));
}

#[test]
fn a_kernel_half_does_not_take_the_stack_of_a_later_sample_in_user_mode() {
    let mut script = oven();
    kernel_sample(&mut script, 1000, "disk");
    script.at(2000).tid(TID).stack(BAKE).sample();
    kernel_sample(&mut script, 3000, "net");
    user_half(&mut script, 3100, 3000, "cool");
    let expected = [orphan("disk"), (BAKE_FOLDED.into(), 1), whole("cool", "net")];
    assert_eq!(fold(&script, ""), folded(expected));
}

#[test]
fn a_kernel_half_does_not_take_the_stack_of_another_thread() {
    let mut script = oven();
    kernel_sample(&mut script, 1000, "disk");
    script
        .thread(PID, 48)
        .at(1000)
        .cpu(1)
        .tid(48)
        .stack(&format!("{BAKE};nt!call;net.sys!work"))
        .sample();
    script.at(1500).tid(TID).thread(Life::End, PID);
    script.at(1600).tid(TID).thread(Life::Start, PID);
    kernel_sample(&mut script, 2000, "usb");
    user_half(&mut script, 2100, 2000, "cool");
    kernel_sample(&mut script, 3000, "gpu");
    let expected = [orphan("disk"), whole("bake", "net"), whole("cool", "usb"), orphan("gpu")];
    assert_eq!(fold(&script, ""), folded(expected));
}

#[test]
fn a_stack_is_whole_only_if_it_reaches_the_start_of_its_thread() {
    let mut script = oven();
    script
        .process(4, "System")
        .thread(4, 8)
        .at(1000)
        .tid(8)
        .stack("nt!start;disk.sys!work")
        .sample();
    script.at(2000).tid(8).stack("net.sys!work").sample();
    script.at(3000).tid(TID).stack("oven!main;oven!bake").sample();
    let expected =
        ["System;ntoskrnl!?;disk!?", "System;BROKEN;net!?", "oven.exe;BROKEN;oven!main;oven!bake"];
    assert_eq!(fold(&script, ""), folded(expected.map(|stack| (stack, 1))));
}

#[test]
fn the_depth_limit_is_for_each_half_and_proves_no_cut() {
    let mut script = oven();
    let calls = ";oven!fold".repeat(191);
    script.at(1000).tid(TID).stack(&format!("ntdll!start{calls};nt!call;disk.sys!work")).sample();
    script.at(2000).tid(TID).stack(&format!("oven!fold{calls}")).sample();
    let expected = [
        format!("oven.exe;ntdll!?{calls};ntoskrnl!?;disk!?"),
        format!("oven.exe;BROKEN;oven!fold{calls}"),
    ];
    assert_eq!(fold(&script, ""), folded(expected.map(|stack| (stack, 1))));
}

#[test]
fn an_interrupt_at_the_time_of_a_sample_does_not_take_its_stack() {
    let mut script = oven();
    let dpc = Action::Interrupt { context: Context::Dpc, duration: 5 };
    script.at(1000).tid(TID).stack("net.sys!dpc").does(dpc);
    script.at(1000).tid(TID).stack(BAKE).sample();
    assert_eq!(fold(&script, ""), folded([(BAKE_FOLDED, 1)]));
}

fn keyed_sample(script: &mut Script, time: u64, leaf: &str, key: u64) {
    script.at(time).tid(TID).ip(leaf).sample();
    script.at(time + 1).tid(TID).does(Action::KeyOf { time, key, user: true });
}

#[test]
fn a_key_means_its_next_definition() {
    let mut script = oven();
    for (time, caller) in [(1000, "main"), (11_000_000, "retry")] {
        keyed_sample(&mut script, time, "oven!bake", 7);
        keyed_sample(&mut script, time + 1000, "oven!bake", 7);
        let stack = format!("ntdll!start;oven!{caller};oven!bake");
        script.at(time + 10_000_000).cpu(1).tid(TID).stack(&stack).does(Action::KeyDeleted(7));
    }
    keyed_sample(&mut script, 30_000_000, "oven!bake", 7);
    let expected = [
        ("oven.exe;ntdll!?;oven!main;oven!bake", 2),
        ("oven.exe;ntdll!?;oven!retry;oven!bake", 2),
        ("oven.exe;BROKEN;oven!bake", 1),
    ];
    assert_eq!(fold(&script, ""), folded(expected));
}

#[test]
fn a_key_and_a_plain_half_make_one_stack() {
    let mut script = oven();
    kernel_sample(&mut script, 1000, "disk");
    script.at(1100).tid(TID).does(Action::KeyOf { time: 1000, key: 7, user: true });
    script.at(2000).tid(TID).ip("net.sys!work").sample();
    script.at(2001).tid(TID).does(Action::KeyOf { time: 2000, key: 8, user: false });
    user_half(&mut script, 2100, 2000, "cool");
    script.at(3000).tid(TID).stack(BAKE).does(Action::KeyDeleted(7));
    script.at(3000).tid(TID).stack("nt!call;net.sys!work").does(Action::KeyDeleted(8));
    assert_eq!(fold(&script, ""), folded([whole("bake", "disk"), whole("cool", "net")]));
}

#[test]
fn a_stack_that_does_not_begin_at_its_sample_is_not_drawn() {
    let mut script = oven();
    keyed_sample(&mut script, 1000, "oven!cool", 7);
    script.at(2000).tid(TID).stack(BAKE).does(Action::KeyDeleted(7));
    script.at(3000).tid(TID).ip("oven!sift").sample();
    user_half(&mut script, 3001, 3000, "bake");
    let outcome = tool("stack-fold").stdin(script.to_etl()).run().says("untrusted");
    let expected = [("oven.exe;BROKEN;oven!cool", 1), ("oven.exe;BROKEN;oven!sift", 1)];
    assert_eq!(outcome.folded(), folded(expected));
}

/// Loads `ntdll` and two methods, whose addresses it returns leaf first.
fn code_at_known_addresses(script: &mut Script, w: Width) -> [u64; 3] {
    let path = r"\Device\HarddiskVolume3\Windows\SysWOW64\ntdll.dll".into();
    let image = kernel::Image { path, base: 0x7700_0000, size: 0x1_0000, ..Default::default() };
    script.at(0).does(Action::Image { life: Life::DcStart, pid: PID, image });
    for record in [
        dotnet::module(w, Life::Start, 1, r"C:\oven.dll"),
        dotnet::method(w, Life::Start, 1, 0x9000_0000, 0x100, "Oven.Main"),
        dotnet::method(w, Life::Start, 1, 0x9000_0100, 0x100, "Oven.Bake"),
    ] {
        script.at(0).tid(TID).does(Action::Raw(record));
    }
    [0x9000_0110, 0x9000_0010, 0x7700_0010]
}

const KNOWN: &str = "oven.exe;ntdll!?;oven!Oven.Main;oven!Oven.Bake";

#[test]
fn a_32_bit_process_on_64_bit_windows_has_two_ntdll_and_all_4_gigabytes() {
    let mut script = oven();
    let path = r"\Device\HarddiskVolume3\Windows\System32\ntdll.dll".into();
    let image =
        kernel::Image { path, base: 0x7FFA_0000_0000, size: 0x1_0000, ..Default::default() };
    script.at(0).does(Action::Image { life: Life::DcStart, pid: PID, image });
    let [bake, main, start] = code_at_known_addresses(&mut script, Width::Bits32);
    let stack = format!("{start:#x};{main:#x};{bake:#x};wow64cpu.dll!call;0x7ffa00000010;nt!call");
    script.at(1000).tid(TID).stack(&stack).sample();
    assert_eq!(fold(&script, ""), folded([(format!("{KNOWN};wow64cpu!?;ntdll!?;ntoskrnl!?"), 1)]));
}

#[test]
fn a_dotnet_stack_belongs_to_the_previous_dotnet_event_of_its_thread() {
    for w in [Width::Bits32, Width::Bits64] {
        let mut script = oven();
        let frames = code_at_known_addresses(&mut script, w);
        script.thread(PID, 48);
        script.at(1000).tid(TID).does(Action::Raw(dotnet::exception(w, "Burnt", "")));
        script.at(1001).tid(48).does(Action::Raw(dotnet::contention_start(w)));
        script.at(1002).cpu(1).tid(TID).does(Action::Raw(dotnet::stack(w, &frames)));
        let stacks = fold(&script, "--view exceptions");
        assert!(total(&stacks) == 1 && stacks.keys().all(|it| it.starts_with(KNOWN)), "{stacks:?}");
    }
}

#[test]
fn a_stack_in_a_header_has_the_width_of_its_item_and_can_come_in_halves() {
    let mut script = oven();
    let frames = code_at_known_addresses(&mut script, Width::Bits32);
    let event = |w, id| Record::new(w, Header::Event(Guid(0xABCD), id), 0);
    for (time, record) in [
        (1000, event(Width::Bits32, 1).with_stack(Width::Bits64, 0, &frames)),
        (2000, event(Width::Bits64, 1).with_stack(Width::Bits32, 0, &frames)),
        (3000, event(Width::Bits64, 1).with_stack(Width::Bits64, 9, &[0xFFFF_F900_0000_0000])),
        (3500, event(Width::Bits64, 2).with_stack(Width::Bits64, 9, &frames)),
    ] {
        script.at(time).tid(TID).does(Action::Raw(record));
    }
    let stacks = fold(&script, "--view event:00000000-0000-0000-0000-00000000abcd/1");
    assert_eq!(stacks, folded([(KNOWN.to_owned(), 2), (format!("{KNOWN};?!?"), 1)]));
}

#[test]
fn a_sample_in_the_kernel_with_only_a_user_half_is_the_leaf_of_that_half() {
    let mut script = oven();
    script.at(1000).tid(TID).ip("nt!leave").sample();
    user_half(&mut script, 1010, 1000, "bake");
    assert_eq!(fold(&script, ""), folded([(format!("{BAKE_FOLDED};ntoskrnl!?"), 1)]));
}

/// A sample at an offset in `ntdll`, and a walk that begins at another.
fn sample_beside_its_walk(script: &mut Script, time: u64, offset: u64, walk: &str) {
    script.at(time).tid(TID).ip(&format!("ntdll!{offset:#x}")).sample();
    script.at(time + 1).tid(TID).stack(walk).does(Action::StackOf(time));
}

#[test]
fn a_walk_may_begin_a_few_bytes_from_its_sample() {
    let mut script = oven();
    let walk = format!("{BAKE};ntdll!0x5000");
    sample_beside_its_walk(&mut script, 1000, 0x5023, &walk);
    sample_beside_its_walk(&mut script, 2000, 0x4FF0, &walk);
    sample_beside_its_walk(&mut script, 3000, 0x5038, "ntdll!0x5000");
    sample_beside_its_walk(&mut script, 4000, 0x6000, &walk);
    let expected = [
        (format!("{BAKE_FOLDED};ntdll!?"), 2),
        ("oven.exe;ntdll!?".into(), 1),
        ("oven.exe;BROKEN;ntdll!?".into(), 1),
    ];
    assert_eq!(fold(&script, ""), folded(expected));
}

#[test]
fn where_keys_lead_to_wrong_stacks_only_the_exact_address_confirms_one() {
    let mut script = oven();
    keyed_sample(&mut script, 1000, "ntdll!0x5010", 7);
    keyed_sample(&mut script, 2000, "nt!leave", 7);
    keyed_sample(&mut script, 3000, "oven!cool", 8);
    script.at(4000).tid(TID).stack(&format!("{BAKE};ntdll!0x5000")).does(Action::KeyDeleted(7));
    script.at(4000).tid(TID).stack("nt!call").does(Action::KeyDeleted(8));
    let expected =
        ["ntdll!?", "ntoskrnl!?", "oven!cool"].map(|leaf| format!("oven.exe;BROKEN;{leaf}"));
    assert_eq!(fold(&script, ""), folded(expected.map(|stack| (stack, 1))));
}

#[test]
fn a_process_without_user_mode_needs_no_user_half() {
    for (name, root) in [
        ("MemCompression", ""),
        ("Registry", ""),
        ("Secure System", ""),
        ("vmmem", ""),
        ("vmmemWSL", ""),
        ("Registry.exe", "BROKEN;"),
        ("vmmemory.exe", "BROKEN;"),
    ] {
        let mut script = Script::default();
        script.process(PID, name).thread(PID, TID);
        kernel_sample(&mut script, 1000, "disk");
        assert_eq!(fold(&script, ""), folded([(format!("{name};{root}ntoskrnl!?;disk!?"), 1)]));
    }
}
