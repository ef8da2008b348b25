//! What a sample weighs, and which samples count.

use stackpipe_testkit::etl::{Header, Record};
use stackpipe_testkit::{Action, Context, Width, reason, state};

use super::*;
use crate::support::folded;

#[test]
fn time_comes_from_the_recorded_interval() {
    let mut script = oven();
    script.at(0).interval(1250);
    for time in [125, 250, 375, 500] {
        script.at(time).tid(TID).stack(BAKE).sample();
    }
    assert_eq!(fold(&script, ""), folded([(BAKE_FOLDED, 4)]));
    assert_eq!(fold(&script, "--value cpu"), folded([(BAKE_FOLDED, 500_000)]));
}

#[test]
fn the_interval_is_a_millisecond_until_the_timer_is_set() {
    let mut script = busy_oven(5);
    assert_eq!(total(&fold(&script, "--value cpu")), 5_000_000);
    script.at(0).does(Action::Interval { source: 6, interval: 65_536, name: "CacheMisses".into() });
    let set_interval = Record::new(Width::Bits64, Header::PerfInfo(15, 72), 2);
    script.at(2500).does(Action::Raw(set_interval.u32(0).u32(2000).u32(10_000)));
    assert_eq!(total(&fold(&script, "--value cpu")), 2 * 1_000_000 + 3 * 200_000);
}

#[test]
fn a_sample_without_a_stack_keeps_its_own_address() {
    let mut script = oven();
    script.thread(PID, 48).at(1000).tid(TID).stack(BAKE).sample();
    script.at(2000).tid(48).ip("oven!sift").sample();
    script.at(3000).tid(48).ip("oven!whisk").sample();
    script.at(4000).tid(TID).ip("disk.sys!read").sample();
    let expected = [
        (BAKE_FOLDED, 1),
        ("oven.exe;BROKEN;oven!sift", 1),
        ("oven.exe;BROKEN;oven!whisk", 1),
        ("oven.exe;BROKEN;disk!?", 1),
    ];
    assert_eq!(fold(&script, ""), folded(expected));
}

#[test]
fn idle_samples_count_only_in_an_interrupt_or_on_request() {
    let mut script = oven();
    script.at(1000).stack("nt!idle").sample();
    script.at(2000).stack("nt!idle;net.sys!dpc").does(Action::Sample(Context::Dpc));
    script.at(3000).stack("nt!idle;usb.sys!isr").does(Action::Sample(Context::Isr));
    let busy = [("Idle;ntoskrnl!?;net!?", 1), ("Idle;ntoskrnl!?;usb!?", 1)];
    assert_eq!(fold(&script, ""), folded(busy));
    assert_eq!(fold(&script, "--idle"), folded(busy.into_iter().chain([("Idle;ntoskrnl!?", 1)])));
    let labelled = [("DPC;ntoskrnl!?;net!?", 1), ("ISR;ntoskrnl!?;usb!?", 1)];
    assert_eq!(fold(&script, "--group-by context"), folded(labelled));
}

#[test]
fn idle_samples_of_two_cpus_at_one_time_keep_their_own_stacks() {
    let mut script = oven();
    script.at(1000).cpu(1).stack("nt!idle;net.sys!poll;hal.dll!halt").sample();
    script.at(1000).cpu(0).stack("nt!idle;usb.sys!poll;hal.dll!halt").sample();
    let expected = [("CPU 0;ntoskrnl!?;usb!?;hal!?", 1), ("CPU 1;ntoskrnl!?;net!?;hal!?", 1)];
    assert_eq!(fold(&script, "--idle --group-by cpu"), folded(expected));
}

#[test]
fn a_trace_of_idle_samples_says_how_to_see_them() {
    let mut script = oven();
    script.at(1000).ip("nt!idle").sample();
    assert_eq!(tool("stack-fold").stdin(script.to_etl()).run().says("--idle").text(), "");
}

#[test]
fn a_trace_without_samples_names_the_view_that_has_data() {
    let mut script = oven();
    script.at(1000).switch(TID, state::WAITING, reason::USER_REQUEST);
    script.at(4000).tid(TID).stack(BAKE).switch(0, state::RUNNING, reason::EXECUTIVE);
    assert_eq!(tool("stack-fold").stdin(script.to_etl()).run().says("blocked").text(), "");
}

#[test]
fn lost_events_get_a_warning_and_status_0() {
    let mut script = busy_oven(3);
    (script.options.log.events_lost, script.options.log.buffers_lost) = (1234, 56);
    let outcome = tool("stack-fold").stdin(script.to_etl()).run();
    assert_eq!(total(&outcome.says("1,234 events").says("56 buffers").folded()), 3);
}

#[test]
fn an_assumed_interval_is_booked() {
    let mut script = busy_oven(3);
    let run = |script: &Script| tool("stack-fold --value cpu").stdin(script.to_etl()).run();
    assert_eq!(total(&run(&script).says("each sample counts as 1 ms").folded()), 3_000_000);
    script.at(0).interval(10_000);
    assert!(!run(&script).stderr.contains("interval"));
}

#[test]
fn allocation_amounts_that_were_replaced_are_booked() {
    let mut script = oven();
    for (time, bytes) in [(1000, 500_000), (2000, -5), (3000, 100_000), (4000, 500_000_i64)] {
        let tick =
            Action::AllocationTick { type_name: "Bun".into(), bytes: bytes as u64, large: false };
        script.at(time).tid(TID).stack(BAKE).does(tick);
    }
    let run = |flags| tool(&format!("stack-fold --view {flags}")).stdin(script.to_etl()).run();
    let stacks = run("gc-alloc").says("2 allocation ticks are estimates").folded();
    assert_eq!(total(&stacks), 500_000 + (90 << 10) + 100_000 + (110 << 10));
}
