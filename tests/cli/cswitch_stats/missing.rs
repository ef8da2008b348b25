//! Time that missing switches leave open is unknown, and never ready or waiting.

use super::*;

/// Running, ready, waiting and unknown microseconds, which a pipe must not change.
#[track_caller]
fn states(trace: &[u8], tid: u32) -> [i64; 4] {
    let direct = stats(trace, "");
    let piped = pipe([tool("etl-decode").stdin(trace), tool("cswitch-stats --to json")]);
    assert_eq!(piped.json(), direct);
    microseconds(thread(&direct, tid), STATES)
}

fn weight(trace: &[u8], view: &str, tid: u32) -> i64 {
    let run = tool(&format!("stack-fold --view {view} --thread {tid}")).stdin(trace).run();
    run.folded().values().sum::<i64>() / 1000
}

/// From 1 ms to 9 ms. The switches of CPU 1 from 2 ms to 6 ms are missing.
fn gap_on_one_cpu() -> Script {
    let mut script = shop();
    enter(&mut script, 1000, 0, 44, "");
    enter(&mut script, 2000, 1, 84, "");
    enter(&mut script, 6000, 1, 84, "");
    wait(&mut script, 9000, 1, 84);
    script
}

#[test]
fn a_thread_may_have_run_in_the_gap_of_another_cpu() {
    // It comes back before the gap shows.
    let mut script = gap_on_one_cpu();
    script.at(1500).switch(44, state::READY, reason::PREEMPTED);
    enter(&mut script, 5000, 0, 44, "");
    for trace in both(&script) {
        assert_eq!(states(&trace, 44), [4500, 500, 0, 3000]);
        assert_eq!(weight(&trace, "ready", 44), 500);
    }
}

#[test]
fn a_thread_that_no_switch_names_is_unknown_only_in_a_gap() {
    let mut script = gap_on_one_cpu();
    script.thread(40, 400);
    for trace in both(&script) {
        assert_eq!(states(&trace, 400), [0, 0, 4000, 4000]);
    }
}

#[test]
fn a_wake_up_after_a_gap_shows_that_the_thread_was_waiting() {
    let mut script = gap_on_one_cpu();
    wait(&mut script, 1500, 0, 44);
    script.at(1800).cpu(0).ready(44);
    script.at(7000).cpu(1).tid(84).ready(44);
    enter(&mut script, 7100, 0, 44, "ntdll!start;oven!rest");
    for trace in both(&script) {
        assert_eq!(states(&trace, 44), [2400, 300, 1300, 4000]);
        let blocked = tool("stack-fold --view blocked --thread 44").stdin(&trace).run().folded();
        let expected = [("oven.exe", 300_000), ("oven.exe;ntdll!?;oven!rest", 1_000_000)];
        assert_eq!(blocked, crate::support::folded(expected));
    }
}

#[test]
fn a_thread_can_move_to_another_cpu_in_the_instant_that_a_gap_ends() {
    for (from, to) in [(0, 1), (1, 0)] {
        let mut script = shop();
        enter(&mut script, 1000, from, 84, "");
        enter(&mut script, 3000, to, 44, "");
        script.at(3000).cpu(from).switch(44, state::READY, reason::PREEMPTED);
        wait(&mut script, 8000, to, 44);
        for trace in both(&script) {
            assert_eq!(states(&trace, 44), [5000, 0, 0, 2000]);
        }
    }
}

#[test]
fn a_trace_that_was_cut_down_keeps_the_figures_of_its_own_threads_only() {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44);
    script.at(1000).tid(44).switch(900, state::READY, reason::PREEMPTED);
    script.at(2000).tid(904).switch(44, state::WAITING, reason::QUEUE);
    script.at(5000).tid(44).switch(908, state::WAITING, reason::QUEUE);
    script.at(6000).tid(900).switch(44, state::READY, reason::PREEMPTED);
    script.at(6500).tid(44).switch(904, state::WAITING, reason::QUEUE);
    script.at(7000).tid(908).switch(44, state::WAITING, reason::QUEUE);
    let trace = script.to_etl();
    assert_eq!(states(&trace, 44), [2500, 500, 3000, 0]);
    for foreign in [900, 904, 908] {
        assert_eq!(states(&trace, foreign), [0, 0, 0, 6000], "{foreign}");
        assert_eq!(weight(&trace, "blocked", foreign), 0);
    }
}

#[test]
fn one_wrong_thread_id_does_not_make_a_trace_cut_down() {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44).thread(40, 48);
    script.at(1000).tid(44).switch(48, state::WAITING, reason::QUEUE);
    script.at(2000).tid(0).switch(44, state::WAITING, reason::QUEUE);
    script.at(2100).tid(44).switch(1 << 20, state::RUNNING, 0);
    script.at(7000).tid(0).switch(44, state::WAITING, reason::QUEUE);
    assert_eq!(states(&script.to_etl(), 48), [0, 0, 5900, 100]);
}

#[test]
fn where_events_were_lost_a_second_wake_up_shows_a_lost_run() {
    let mut script = shop();
    script.options.log.events_lost = 2;
    script.at(1000).tid(84).switch(44, state::WAITING, reason::QUEUE);
    script.at(2000).tid(84).ready(44);
    script.at(7000).tid(84).ready(44);
    script.at(7100).tid(44).switch(84, state::WAITING, reason::QUEUE);
    assert_eq!(states(&script.to_etl(), 44), [0, 100, 1000, 5000]);
}

#[test]
fn no_state_grows_when_a_stretch_of_one_cpu_is_lost() {
    let mut with_gap = 0;
    for seed in 0..16 {
        let mut script = Simulation::new(seed, 3, 9, 300).script;
        let whole = stats(&script.to_etl(), "");
        let lost = 5000 + 700 * seed..12_000 + 900 * seed;
        // Nothing shows a loss that begins and ends with the same thread on the CPU.
        let on_cpu_before = |time| {
            let switches = script.events.iter().filter(|event| {
                matches!(event.action, Action::Switch { .. }) && event.cpu == 1 && event.time < time
            });
            switches.max_by_key(|event| event.time).map(|event| event.tid)
        };
        if on_cpu_before(lost.start) == on_cpu_before(lost.end) {
            continue;
        }
        script.events.retain(|event| {
            let is_scheduling =
                matches!(event.action, Action::Switch { .. } | Action::Ready { .. });
            !(is_scheduling && event.cpu == 1 && lost.contains(&event.time))
        });
        script.options.log.buffer_size = 2048;
        let run = tool("cswitch-stats --to json").stdin(script.to_etl()).run();
        with_gap += 1;
        let damaged = run.says("records are missing").json();
        for tid in (0..9).map(Simulation::tid) {
            let [before, after] = [&whole, &damaged].map(|it| numbers(thread(it, tid), STATES));
            assert!(
                (0..3).all(|state| after[state] <= before[state]),
                "{seed}: {before:?} {after:?}"
            );
            assert_eq!(after.iter().sum::<i64>(), before.iter().sum::<i64>());
        }
    }
    assert!(with_gap >= 8, "{with_gap}");
}

#[test]
fn no_state_grows_when_a_buffer_is_damaged_or_the_file_is_cut() {
    const BUFFER: usize = 2048;
    // Thread 44 runs a tenth of each millisecond, so a loss can begin and end with an idle CPU.
    let mut script = shop();
    script.options.log.buffer_size = BUFFER;
    for time in (1..=300).map(|ms| 1000 * ms) {
        enter(&mut script, time, 1, 44, "");
        wait(&mut script, time + 100, 1, 44);
    }
    enter(&mut script, 1000, 0, 84, "");
    wait(&mut script, 300_100, 0, 84);
    let whole = script.to_etl();
    let [_, _, waiting, _] = states(&whole, 44);

    let mut damaged: Vec<_> = (3..8).map(|_| whole.clone()).collect();
    for (buffer, trace) in (3..).zip(&mut damaged) {
        trace[buffer * BUFFER + 72..][..128].fill(0xEE);
    }
    // The cut takes the last switches of CPU 1, but not those of CPU 0.
    let of_cpu = |cpu| whole.chunks(BUFFER).skip(1).filter(move |buffer| buffer[40] == cpu);
    let kept = [&whole[..BUFFER]].into_iter().chain(of_cpu(0)).chain(of_cpu(1).take(5));
    damaged.push(kept.flatten().copied().collect());
    for trace in damaged {
        let stats = tool("cswitch-stats --to json").stdin(trace).run().exits(3).json();
        let after = microseconds(thread(&stats, 44), STATES);
        assert!(after[2] < waiting && after[3] > 20_000, "{after:?}");
    }
}
