//! The views of scheduling, against a simulation and against small scripts.

use stackpipe_model::units;
use stackpipe_testkit::scheduling::{BEGINNING, Doing, Moment, Simulation, TICK};
use stackpipe_testkit::{Action, Context, Life, Script, reason, state};

use crate::support::{Folded, folded, pipe, sample, tool};

const TICK_NS: i64 = TICK as i64 * 1000;
const MAIN: &str = "ntdll!?;bakery!main";

/// The script in both formats.
pub fn both(script: &Script) -> [Vec<u8>; 2] {
    [script.to_etl(), script.to_xperf().into_bytes()]
}

/// Threads 44 and 48 of `oven.exe`, and 84 of `till.exe`.
pub fn shop() -> Script {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44).thread(40, 48);
    script.process(80, "till.exe").thread(80, 84);
    script
}

/// `tid` replaces the idle thread.
pub fn enter(script: &mut Script, time: u64, cpu: u16, tid: u32, stack: &str) {
    script.at(time).cpu(cpu).tid(tid).stack(stack).switch(0, state::RUNNING, reason::EXECUTIVE);
}

/// `tid` leaves its CPU idle, to wait.
pub fn wait(script: &mut Script, time: u64, cpu: u16, tid: u32) {
    script.at(time).cpu(cpu).switch(tid, state::WAITING, reason::USER_REQUEST);
}

fn view(trace: &[u8], arguments: &str) -> Folded {
    tool(&format!("stack-fold --view {arguments}")).stdin(trace).run().folded()
}

fn stack(thread: usize, moment: &Moment) -> String {
    let root = format!("Thread ({})", Simulation::tid(thread));
    match moment.function.as_str() {
        "" => root,
        function => format!("{root};{MAIN};bakery!{function}"),
    }
}

fn with_leaf(thread: usize, moment: &Moment) -> (String, i64) {
    let leaf = match moment.doing {
        Doing::Running(_) => "CPU",
        Doing::Ready => "READY",
        Doing::Waiting(_) => "BLOCKED TIME",
    };
    (format!("{};{leaf}", stack(thread, moment)), TICK_NS)
}

#[test]
fn a_simulation_is_recovered_exactly() {
    for (seed, cpus, threads) in [(1, 1, 3), (2, 3, 8), (3, 4, 6)] {
        let run = Simulation::new(seed, cpus, threads, 700);
        let moments = || (0..threads).flat_map(|t| run.truth[t].iter().map(move |m| (t, m)));
        let during = |wanted: fn(&Doing) -> bool| {
            let moments = moments().filter(|(_, moment)| wanted(&moment.doing));
            folded(moments.map(|(thread, moment)| (stack(thread, moment), TICK_NS)))
        };
        let expected = [
            ("blocked", during(|doing| matches!(doing, Doing::Waiting(_)))),
            ("ready", during(|doing| *doing == Doing::Ready)),
            ("thread-time", folded(moments().map(|(thread, moment)| with_leaf(thread, moment)))),
        ];
        for trace in both(&run.script) {
            for (name, stacks) in &expected {
                assert_eq!(&view(&trace, &format!("{name} --group-by thread")), stacks, "{name}");
            }
        }
    }
}

#[test]
fn the_critical_path_of_a_simulation_is_recovered_exactly() {
    for (seed, target) in [(4, 0), (5, 3), (6, 6)] {
        let run = Simulation::new(seed, 4, 9, 400);
        let ticks = 57..333;
        let path = || ticks.clone().map(|tick| (run.critical_thread(target, tick), tick));
        assert!(path().any(|(thread, _)| thread % 2 != target % 2), "it crosses processes");
        let expected = folded(path().map(|(t, tick)| with_leaf(t, &run.truth[t][tick])));
        let [start, end] = [ticks.start, ticks.end].map(|tick| BEGINNING + tick as u64 * TICK);
        let (tid, window) = (Simulation::tid(target), format!("--start {start}us --end {end}us"));
        for trace in both(&run.script) {
            let arguments = format!("critical-path:{tid} --group-by thread {window}");
            assert_eq!(view(&trace, &arguments), expected, "seed {seed}");
        }
    }
}

#[test]
fn the_wakers_of_a_simulation_are_recovered_exactly() {
    let run = Simulation::new(7, 3, 8, 400);
    let woken = (0..8).flat_map(|t| run.truth[t].iter().map(move |moment| (t, moment)));
    let woken = woken.filter(|(_, moment)| !moment.function.is_empty());
    let expected = folded(woken.filter_map(|(thread, moment)| {
        let (_, process) = Simulation::process(moment.waker?);
        let unlock = format!("{MAIN};bakery!un{}", moment.function);
        Some((format!("{};WOKEN BY {process};{unlock}", stack(thread, moment)), TICK_NS))
    }));
    assert!(expected.len() > 10);
    for trace in both(&run.script) {
        let mut stacks = view(&trace, "wakers --group-by thread");
        assert_eq!(stacks.values().sum::<i64>(), view(&trace, "blocked").values().sum::<i64>());
        stacks.retain(|stack, _| stack.contains("!lock_") && stack.contains(".exe"));
        assert_eq!(stacks, expected);
    }
}

#[test]
fn a_selection_gives_the_same_wherever_in_a_pipe_it_is_made() {
    let trace = Simulation::new(8, 2, 5, 300).script.to_etl();
    let selection = "--process till --start 3333us --end 22222us";
    for name in ["blocked", "ready", "thread-time", "wakers", "critical-path:104"] {
        let direct = view(&trace, &format!("{name} {selection}"));
        assert!(!direct.is_empty());
        for [first, last] in [[selection, ""], ["", selection]] {
            let piped = pipe([
                tool(&format!("etl-decode {first} --for {name}")).stdin(&trace),
                tool(&format!("stack-intern --view {name}")),
                tool(&format!("stack-fold {last}")),
            ]);
            assert_eq!(piped.folded(), direct, "{name}");
        }
    }
}

#[test]
fn a_trace_of_waits_only_has_a_blocked_view() {
    let mut script = shop();
    wait(&mut script, 1000, 0, 44);
    enter(&mut script, 4000, 0, 44, "ntdll!start;oven!Queue<int,long>::pop");
    wait(&mut script, 4100, 0, 44);
    for trace in both(&script) {
        let blocked = tool("stack-fold --view blocked --thread 44").stdin(&trace).run();
        let expected = folded([("oven.exe;ntdll!?;oven!Queue<int,long>::pop", 3_000_000)]);
        assert_eq!(blocked.says("no ReadyThread events").folded(), expected);
        let cpu = tool("stack-fold").stdin(&trace).run();
        assert!(cpu.says("no samples").says("blocked").folded().is_empty());
        let wakers = tool("stack-fold --view wakers").stdin(&trace).run();
        assert!(wakers.says("DISPATCHER").folded().is_empty());
    }
}

#[test]
fn a_wait_without_a_stack_borrows_none() {
    let mut script = shop();
    wait(&mut script, 1000, 0, 44);
    enter(&mut script, 51_000, 0, 44, "");
    script.at(52_000).tid(44).stack("ntdll!start;oven!knead").sample();
    wait(&mut script, 53_000, 0, 44);
    for trace in both(&script) {
        assert_eq!(view(&trace, "blocked --thread 44"), folded([("oven.exe", 50_000_000)]));
        let expected =
            [("oven.exe;BLOCKED TIME", 50_000_000), ("oven.exe;ntdll!?;oven!knead;CPU", 2_000_000)];
        assert_eq!(view(&trace, "thread-time --thread 44"), folded(expected));
    }
}

#[test]
fn running_time_is_spread_evenly_over_samples() {
    let mut script = shop();
    enter(&mut script, 1000, 0, 44, "");
    for (time, function) in [(1001, "knead"), (1002, "knead"), (1003, "rest")] {
        script.at(time).tid(44).stack(&format!("ntdll!start;oven!{function}")).sample();
    }
    script.at(1100).tid(48).switch(44, state::READY, reason::PREEMPTED);
    script.at(1500).tid(44).switch(48, state::TERMINATED, 0);
    wait(&mut script, 1700, 0, 44);
    let expected = [
        ("Thread (44);ntdll!?;oven!knead;CPU", 200_000),
        ("Thread (44);ntdll!?;oven!rest;CPU", 100_000),
        ("Thread (44);READY", 400_000),
        ("Thread (48);BLOCKED TIME", 100_000),
        ("Thread (48);CPU", 400_000),
    ];
    let stacks = view(&script.to_etl(), "thread-time --process oven --group-by thread");
    assert_eq!(stacks, folded(expected));
}

#[test]
fn a_thread_under_a_dpc_is_no_waker() {
    let mut script = shop();
    wait(&mut script, 1000, 0, 44);
    enter(&mut script, 1100, 0, 84, "");
    let timer = Action::Ready { readied: 44, from_dpc: true };
    script.at(2000).tid(84).stack("ntdll!start;till!count;disk.sys!done").does(timer);
    enter(&mut script, 2010, 1, 44, "ntdll!start;oven!read");
    for trace in both(&script) {
        let woken = folded([("oven.exe;ntdll!?;oven!read;WOKEN BY DPC;disk!?", 1_000_000)]);
        assert_eq!(view(&trace, "wakers --thread 44"), woken);
        let path = folded([("oven.exe;ntdll!?;oven!read;BLOCKED TIME", 1_000_000)]);
        assert_eq!(view(&trace, "critical-path:44 --end 2ms"), path);
        let reasons = view(&trace, "blocked --thread 44 --group-by reason,waker");
        assert_eq!(reasons, folded([("UserRequest;DPC;ntdll!?;oven!read", 1_000_000)]));
    }
}

#[test]
fn before_a_waker_was_born_the_path_goes_through_its_creator() {
    let mut script = shop();
    script.at(1000).tid(84).switch(44, state::WAITING, reason::USER_REQUEST);
    script.at(1300).tid(88).thread(Life::Start, 80);
    script.at(1310).tid(84).ready(88);
    script.at(1400).tid(88).switch(84, state::WAITING, reason::QUEUE);
    script.at(2000).tid(88).ready(44);
    script.at(2005).tid(44).switch(88, state::TERMINATED, 0);
    let expected = [
        ("Thread (84);CPU", 310_000),
        ("Thread (88);READY", 90_000),
        ("Thread (88);CPU", 600_000),
        ("Thread (44);READY", 5_000),
    ];
    let trace = script.to_etl();
    assert_eq!(view(&trace, "critical-path:44 --group-by thread"), folded(expected));
    tool("stack-fold --view critical-path:main").stdin(&trace).run().fails("is no thread id");
    tool("stack-fold --view critical-path:7").stdin(&trace).run().says("`7` matches no thread");
}

#[test]
fn interrupts_are_summed_by_driver() {
    let mut script = shop();
    for (time, routine, context, duration) in [
        (1050, "net.sys!isr", Context::Isr, 10),
        (1100, "disk.sys!done", Context::Dpc, 100),
        (1300, "disk.sys!done", Context::Dpc, 50),
    ] {
        script.at(time).tid(44).stack(routine).does(Action::Interrupt { context, duration });
    }
    for trace in both(&script) {
        for (value, dpc, isr) in
            [("time", 150_000, 10_000), ("exclusive", 140_000, 10_000), ("count", 2, 1)]
        {
            let expected = folded([("DPC;disk;disk!?", dpc), ("ISR;net;net!?", isr)]);
            assert_eq!(view(&trace, &format!("interrupts --value {value}")), expected);
        }
    }
}

#[test]
fn the_profilers_own_timer_is_left_out_of_interrupts_and_booked() {
    for ticks in [3, 100] {
        let mut script = shop();
        let isr = |duration| Action::Interrupt { context: Context::Isr, duration };
        for time in (1..=ticks).map(|tick| 1000 * tick) {
            script.at(time + 2).ip("nt!idle").sample();
            script.at(time + 30).stack("hal.dll!profile").does(isr(30));
            script.at(time + 500).stack("hal.dll!clock").does(isr(5));
            // Where the timer is not logged, a slow ISR has a sample inside it every time.
            script.at(time + 200).cpu(1).ip("net.sys!isr").does(Action::Sample(Context::Isr));
            script.at(time + 400).cpu(1).stack("net.sys!isr").does(isr(400));
        }
        let ticks = ticks as i64;
        let expected =
            folded([("ISR;hal;hal!?", 5000 * ticks), ("ISR;net;net!?", 400_000 * ticks)]);
        let booked = format!("{} (the profiler's own timer)", units::count(30_000 * ticks));
        for trace in both(&script) {
            let run = tool("stack-fold --view interrupts -v").stdin(&trace).run();
            assert_eq!(run.says(&booked).folded(), expected);
            let piped =
                pipe([tool("etl-decode").stdin(&trace), tool("stack-fold --view interrupts")]);
            assert_eq!(piped.folded(), expected);
        }
    }
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn a_real_profiler_timer_is_told_from_other_interrupts() {
    let run = tool("stack-fold --view interrupts --value count");
    let mut stacks = run.arg(sample("etl/powerpoint-win7.etl.zip")).run().folded();
    stacks.retain(|stack, _| stack.starts_with("ISR;"));
    // The trace has 139,717 ISRs, and 136,370 of them have the timer's vector.
    assert_eq!(stacks.values().sum::<i64>(), 139_717 - 136_370);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn the_samples_of_a_real_thread_share_its_running_time() {
    let run = tool("stack-fold --view thread-time --thread 3308");
    let mut stacks = run.arg(sample("etl/powerpoint-win7.etl.zip")).run().folded();
    stacks.retain(|stack, _| stack.ends_with(";CPU"));
    assert_eq!(stacks.values().sum::<i64>() / 1_000_000, 8339);
    assert!(stacks.len() > 5 && !stacks.contains_key("POWERPNT.EXE;CPU"));
}

#[test]
fn idle_is_refused_where_it_would_change_nothing() {
    let run = tool("stack-fold --view blocked --idle").stdin(shop().to_etl()).run();
    run.fails("it has no effect on blocked");
}
