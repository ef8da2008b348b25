//! Stalls, and what is none.

use stackpipe_model::thread_state::WR_USER_REQUEST;
use stackpipe_testkit::{Life, Script, reason, state};

use super::{MS, MS_NS, desktop, findings, milliseconds, only, pump, report, run, spin};

/// Thread 44 is away from its messages from 1 s to 2 s, waiting for `reason` but for 2 ms.
fn blocked(reason: u8) -> Script {
    let mut script = desktop();
    pump(&mut script, [100, 200, 300, 3000]);
    run(&mut script, 0, 44, 1000..1001, reason);
    run(&mut script, 0, 44, 1999..2000, WR_USER_REQUEST);
    script
}

/// Thread 44 waits for 48, which soon waits for 84 of another process, which does the work.
pub fn chain() -> Script {
    let mut script = blocked(reason::USER_REQUEST);
    run(&mut script, 1, 48, 1002..1010, reason::USER_REQUEST);
    run(&mut script, 1, 84, 1011..1990, reason::QUEUE);
    run(&mut script, 1, 48, 1991..1999, reason::QUEUE);
    spin(&mut script, 1, 84, 1011..1989, "till!count");
    script.at(1000 * MS + 500).tid(44).ready(48);
    script.at(1009 * MS).cpu(1).tid(48).ready(84);
    script.at(1989 * MS).cpu(1).tid(84).ready(48);
    script.at(1998 * MS).cpu(1).tid(48).ready(44);
    script
}

#[test]
fn a_thread_that_runs_through_a_stall_has_its_code_named() {
    let mut script = desktop();
    pump(&mut script, [100]);
    run(&mut script, 0, 44, 1000..1300, WR_USER_REQUEST);
    spin(&mut script, 0, 44, 1000..1300, "oven!paint");
    let report = report(&script, "");
    let stall = only(&report, "stall", &["for 300 ms", "oven!paint 100.0%"]);
    assert_eq!(milliseconds(stall), [1000, 1300]);
    assert_eq!(stall["link"], "view=cpu&start=1s&end=1.3s&thread=44");
}

#[test]
fn wake_ups_lead_along_the_critical_path() {
    let report = report(&chain(), "");
    let stall = only(&report, "stall", &["went to thread 84 of till.exe (80)", "till!count"]);
    assert_eq!(stall["figures"]["cause_ns"], 979 * MS_NS);
    assert_eq!(report["findings"][0], *stall);
}

#[test]
fn without_wake_ups_a_thread_of_the_same_process_is_the_first_guess() {
    let mut script = blocked(reason::USER_REQUEST);
    run(&mut script, 2, 84, 500..2500, reason::QUEUE);
    only(&report(&script, ""), "stall", &["Meanwhile thread 84 of till.exe (80) ran for 1 s"]);
    run(&mut script, 1, 48, 1100..1900, reason::QUEUE);
    let report = report(&script, "");
    only(&report, "stall", &["Meanwhile thread 48 of oven.exe (40) ran for 800 ms"]);
    only(&report, "recording", &["no CPU samples"]);
}

#[test]
fn nobody_is_blamed_for_a_sleep() {
    let mut script = blocked(reason::DELAY_EXECUTION);
    run(&mut script, 1, 48, 1100..1900, reason::QUEUE);
    let report = report(&script, "");
    let stall = only(&report, "stall", &["998 ms (DelayExecution: a sleep)"]);
    assert!(!stall["summary"].to_string().contains("48"));
}

#[test]
fn idle_waits_and_short_work_are_no_stalls() {
    let mut script = blocked(reason::QUEUE);
    run(&mut script, 0, 44, 3500..3700, WR_USER_REQUEST);
    // It never takes messages.
    run(&mut script, 1, 48, 100..101, reason::USER_REQUEST);
    run(&mut script, 1, 48, 4000..4001, reason::USER_REQUEST);
    assert_eq!(report(&script, "")["findings"].to_string(), "[]");
}

#[test]
fn a_hang_to_the_end_is_a_stall_only_of_a_thread_that_lives_on_messages() {
    let hang = |messages: &[u64]| {
        let mut script = desktop();
        pump(&mut script, messages.iter().copied());
        run(&mut script, 0, 44, 1000..1001, reason::USER_REQUEST);
        script
    };
    let hung = report(&hang(&[100, 200, 300]), "");
    assert_eq!(milliseconds(only(&hung, "stall", &["had not come back"])), [1000, 5000]);
    assert!(findings(&report(&hang(&[100]), ""), "stall").is_empty());

    let mut exits = hang(&[100, 200, 300]);
    crate::wall_clock::enter(&mut exits, 4000 * MS, 0, 44, "");
    exits.at(4001 * MS).tid(44).thread(Life::End, 40);
    exits.at(4002 * MS).switch(44, state::TERMINATED, 0);
    assert!(findings(&report(&exits, ""), "stall").is_empty());
}

#[test]
fn a_selection_trims_a_stall_and_keeps_other_processes_nameless() {
    let trimmed = report(&chain(), "--start 1500ms --thread 44");
    assert_eq!(milliseconds(only(&trimmed, "stall", &["thread 84"])), [1500, 2000]);
    assert!(findings(&report(&chain(), "--start 1900ms"), "stall").is_empty());

    let own = report(&chain(), "--process oven");
    only(&own, "stall", &["thread 84 of Process (80)"]);
    assert!(!own.to_string().contains("till"), "{own:#}");
}
