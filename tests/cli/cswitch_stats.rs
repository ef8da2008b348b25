//! The figures, reports and pictures of `cswitch-stats`.

mod missing;

use serde_json::{Value, json};
use stackpipe_testkit::scheduling::{Doing, Simulation, TICK};
use stackpipe_testkit::{Action, Life, Script, reason, state};

use crate::support::{pipe, sample, scratch, tool};
use crate::wall_clock::{both, enter, shop, wait};

const STATES: [&str; 4] = ["running_ns", "ready_ns", "waiting_ns", "unknown_ns"];

fn stats(trace: &[u8], arguments: &str) -> Value {
    tool(&format!("cswitch-stats --to json {arguments}")).stdin(trace).run().json()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn thread(stats: &Value, tid: u32) -> &Value {
    list(&stats["threads"]).iter().find(|thread| thread["tid"] == tid).unwrap()
}

fn numbers<const N: usize>(object: &Value, keys: [&str; N]) -> [i64; N] {
    keys.map(|key| object[key].as_i64().unwrap())
}

fn microseconds<const N: usize>(object: &Value, keys: [&str; N]) -> [i64; N] {
    numbers(object, keys).map(|time| time / 1000)
}

fn column(rows: &Value, key: &str) -> Value {
    list(rows).iter().map(|row| row[key].clone()).collect()
}

/// From 1 ms to 2 ms on two CPUs. Thread 44 runs the middle half, and 84 the first three quarters.
fn two_threads() -> Script {
    let mut script = shop();
    enter(&mut script, 1000, 1, 84, "");
    script.at(1200).cpu(1).tid(84).ready(44);
    enter(&mut script, 1250, 0, 44, "");
    wait(&mut script, 1750, 0, 44);
    script.at(1750).cpu(1).switch(84, state::READY, reason::PREEMPTED);
    enter(&mut script, 2000, 1, 84, "");
    script
}

#[test]
fn a_simulation_is_recovered_exactly() {
    for (seed, cpus, threads) in [(1, 1, 4), (2, 3, 9), (3, 8, 30)] {
        let run = Simulation::new(seed, cpus, threads, 400);
        for trace in both(&run.script) {
            let stats = stats(&trace, "--reasons");
            for (number, truth) in run.truth.iter().enumerate() {
                let row = thread(&stats, Simulation::tid(number));
                let time = |wanted: &dyn Fn(&Doing) -> bool| {
                    truth.iter().filter(|moment| wanted(&moment.doing)).count() as i64 * TICK as i64
                };
                let running = time(&|doing| matches!(doing, Doing::Running(_)));
                let waiting = time(&|doing| matches!(doing, Doing::Waiting(_)));
                let expected = [running, time(&|doing| *doing == Doing::Ready), waiting, 0];
                assert_eq!(microseconds(row, STATES), expected, "seed {seed}: {row}");
                assert_eq!(row["switches"], run.switches[number]);
                let ran_on = (0..cpus).filter(|&cpu| time(&|d| *d == Doing::Running(cpu)) > 0);
                assert_eq!(row["cpus"], ran_on.collect::<Value>());
                let sleeps = list(&row["reasons"]).iter().find(|r| r["reason"] == "DelayExecution");
                let slept = sleeps.map_or([0], |sleeps| microseconds(sleeps, ["waiting_ns"]));
                assert_eq!(slept, [time(&|d| *d == Doing::Waiting(Some(reason::DELAY_EXECUTION)))]);
            }
        }
    }
}

#[test]
fn compact_switches_give_the_same_until_a_cpus_last() {
    let mut script = Simulation::new(5, 3, 9, 400).script;
    let plain = stats(&script.to_etl(), "--reasons --end 30ms");
    script.options.compact_switches = true;
    assert_eq!(stats(&script.to_etl(), "--reasons --end 30ms"), plain);

    let mut script = two_threads();
    script.events.retain(|event| event.time != 1750 || event.cpu != 0);
    script.options.compact_switches = true;
    assert_eq!(microseconds(thread(&stats(&script.to_etl(), ""), 44), STATES), [0, 50, 200, 750]);
}

#[test]
fn a_flag_is_never_ignored() {
    for flags in
        ["csv --reasons --delays 1ms", "svg --reasons", "trace-json --smt", "text --every 0"]
    {
        let run = tool(&format!("cswitch-stats --to {flags}")).stdin(two_threads().to_etl()).run();
        assert!(run.exits(2).bytes().is_empty());
    }
}

#[test]
fn the_report_for_people() {
    let report = tool("cswitch-stats --reasons --delays 250us --mask-slices 8 --top 2");
    let expected = "\
Window:   1 ms to 2 ms (1 ms)
CPUs:     2
Switches: 5
Time:     busy 62.5%, idle 37.5%
CPU use:  |5555555555558########################5____________| peak 100.0%
Ready:    latency p50 50 us, p99 250 us, maximum 250 us

Process   PID  TID  Running  Share   Ready  Waiting  Switches  Ready p99  Run mask  CPUs
till.exe   80   84   750 us  37.5%  250 us     0 us         1     250 us  XXXXXX__  1
oven.exe   40   44   500 us  25.0%   50 us   450 us         1      50 us  __XXXX__  0
2 of 3 threads; --top shows more

Waits of all selected threads
Reason       Waits     Time
Unknown          0  1.20 ms
UserRequest      1  0.25 ms

Process   PID  TID  Reason       Waits    Time
oven.exe   40   44  UserRequest      1  250 us
oven.exe   40   44  Unknown          0  200 us

Delays longer than 250 us
Start   End  Delay  Process   PID  TID  Ready  Reason   Waker  Start routine
 1 ms  2 ms   1 ms  oven.exe   40   48   0 ns  Unknown
Listed:   1, 1 ms in all
All gaps: 4, 1.75 ms in all
";
    assert_eq!(report.stdin(two_threads().to_etl()).run().text(), expected);
}

#[test]
fn every_format_is_the_same_piped_and_direct() {
    let trace = Simulation::new(4, 2, 6, 200).script.to_etl();
    for format in ["text --reasons --delays 1ms", "csv", "json", "svg", "trace-json"] {
        let selection = "--process oven --start 4321us";
        let direct = tool(&format!("cswitch-stats --to {format} {selection}")).stdin(&trace).run();
        let purposes = if format.contains("--delays") { ",wakers" } else { "" };
        let decode =
            tool(&format!("etl-decode {selection} --for cswitch-stats{purposes}")).stdin(&trace);
        let piped = pipe([decode, tool(&format!("cswitch-stats --to {format}"))]);
        assert_eq!(piped.text(), direct.text(), "{format}");
    }
}

#[test]
fn first_and_last_threads_run_to_the_edges() {
    let mut script = shop();
    enter(&mut script, 1000, 0, 84, "");
    script.at(1600).cpu(1).tid(48).switch(44, state::WAITING, reason::QUEUE);
    wait(&mut script, 2000, 0, 84);
    let stats = stats(&script.to_etl(), "--start 0 --end 1h");
    assert_eq!(microseconds(&stats, ["start_ns", "end_ns", "busy_ns"]), [1000, 2000, 2000]);
    assert_eq!(microseconds(thread(&stats, 44), STATES), [600, 0, 400, 0]);
    assert_eq!(microseconds(thread(&stats, 48), STATES), [400, 0, 600, 0]);
    assert!(stats["notes"][0].as_str().unwrap().contains("no ReadyThread events"));
}

#[test]
fn time_between_switches_that_disagree_is_charged_to_nobody() {
    let mut script = shop();
    enter(&mut script, 1000, 0, 44, "");
    wait(&mut script, 1700, 0, 48);
    enter(&mut script, 1900, 0, 44, "");
    wait(&mut script, 2000, 0, 44);
    let run = tool("cswitch-stats --to json").stdin(script.to_etl()).run();
    let stats = run.says("1 of 4 context switches").json();
    assert_eq!(microseconds(&stats, ["busy_ns", "idle_ns", "unknown_ns"]), [100, 200, 700]);
    assert_eq!(microseconds(thread(&stats, 44), STATES), [100, 0, 0, 900]);
    assert_eq!(microseconds(thread(&stats, 48), STATES), [0, 0, 300, 700]);
}

#[test]
fn a_dump_of_switches_alone_is_enough() {
    let dump = "BeginHeader\n\
        CSwitch, TimeStamp, New Process Name ( PID), New TID, Old Process Name ( PID), Old TID, OldState, Wait Reason, CPU\n\
        EndHeader\n\
        CSwitch, 200, till.exe (80), 84, Idle (0), 0, Running, Executive, 0\n\
        CSwitch, 800, Idle (0), 0, till.exe (80), 84, Waiting, WrQueue, 0\n";
    assert_eq!(microseconds(thread(&stats(dump.as_bytes(), ""), 84), STATES), [600, 0, 0, 0]);
}

#[test]
fn hours_do_not_overflow() {
    const HOUR: u64 = 3_600_000_000;
    let mut script = shop();
    enter(&mut script, 0, 0, 44, "");
    wait(&mut script, 30 * HOUR, 0, 44);
    enter(&mut script, 50 * HOUR, 0, 44, "");
    let stats = stats(&script.to_etl(), "--thread 44 --delays 1h");
    assert_eq!(microseconds(thread(&stats, 44), STATES), [30, 0, 20, 0].map(|n| n * HOUR as i64));
    assert_eq!(microseconds(&stats["delays"][0], ["duration_ns"]), [20 * HOUR as i64]);
}

#[test]
fn every_wait_reason_counts_but_only_for_a_wait() {
    let mut script = shop();
    for reason in 0..60 {
        let time = 1000 + 100 * u64::from(reason);
        script.at(time).switch(44, state::WAITING, reason);
        enter(&mut script, time + 10, 0, 44, "");
        script.at(time + 20).switch(44, state::READY, reason::PREEMPTED);
        enter(&mut script, time + 30, 0, 44, "");
    }
    let stats = stats(&script.to_etl(), "--reasons --thread 44");
    assert_eq!(column(&stats["reasons"], "count"), json!(vec![1; 60]));
    assert_eq!(column(&stats["reasons"], "waiting_ns"), json!(vec![10_000; 60]));
    assert_eq!(column(&stats["reasons"], "reason")[37], "WrAlertByThreadId");
}

#[test]
fn the_run_mask_shows_only_slices_with_running_time() {
    let mut script = two_threads();
    enter(&mut script, 1100, 0, 48, "");
    wait(&mut script, 1100, 0, 48);
    for arguments in ["--mask-slices 4", "--mask-slices 4 --smt"] {
        let stats = stats(&script.to_etl(), arguments);
        let masks = [44, 48, 84].map(|tid| &thread(&stats, tid)["run_mask"]);
        assert_eq!(masks, ["_XX_", "____", "XXX_"]);
    }
}

#[test]
fn nothing_to_report_says_why_and_is_no_nan() {
    let cases =
        [(shop(), "", "no context switches"), (two_threads(), "--start 5s", "the window is empty")];
    for (script, arguments, why) in cases {
        for format in ["text", "json", "trace-json"] {
            let run = tool(&format!("cswitch-stats --to {format} {arguments}"));
            assert!(!run.stdin(script.to_etl()).run().says(why).text().contains("NaN"));
        }
        let folder = scratch();
        let run = tool(&format!("cswitch-stats {arguments} -o")).arg(folder.path("lanes.svg"));
        run.stdin(script.to_etl()).run().fails(why);
        assert!(!folder.path("lanes.svg").exists());
    }
}

#[test]
fn the_top_is_taken_after_the_selection() {
    let trace = two_threads().to_etl();
    let tids = |arguments| column(&stats(&trace, arguments)["threads"], "tid");
    assert_eq!(tids("--top 1"), json!([84]));
    assert_eq!(tids("--top 1 --process oven"), json!([44]));
    assert_eq!(tids("--sort waiting"), json!([48, 44, 84]));
    assert_eq!(tids("--sort latency --top 0"), json!([84, 44, 48]));
    let processes = &stats(&trace, "--by process --sort waiting")["processes"];
    assert_eq!(numbers(&processes[0], ["pid", "threads", "waiting_ns"]), [40, 2, 1_450_000]);
}

#[test]
fn any_number_of_cpus_counts() {
    let mut script = shop();
    enter(&mut script, 1000, 0, 44, "");
    enter(&mut script, 1000, 130, 48, "");
    wait(&mut script, 2000, 130, 48);
    for (arguments, unknown) in [("", 129_000), ("--smt", 64_000)] {
        let stats = stats(&script.to_etl(), arguments);
        assert_eq!(stats["cpus"], 131);
        assert_eq!(microseconds(&stats, ["busy_ns", "unknown_ns"]), [2000, unknown]);
        assert_eq!(thread(&stats, 48)["cpus"], json!([130]));
    }
}

#[test]
fn two_cpus_can_share_a_core() {
    let trace = two_threads().to_etl();
    let stats = stats(&trace, "--smt");
    assert_eq!(microseconds(&stats, ["busy_ns", "idle_ns"]), [750, 250]);
    assert_eq!(microseconds(thread(&stats, 44), ["running_ns", "shared_ns"]), [250, 250]);
    assert_eq!(microseconds(thread(&stats, 84), ["running_ns", "shared_ns"]), [500, 250]);
    assert!(tool("cswitch-stats --smt").stdin(trace).run().text().contains("weighed as one core"));
}

#[test]
fn delays_cover_unknown_threads_and_open_gaps_but_not_idle() {
    let mut script = two_threads();
    enter(&mut script, 1800, 0, 999, "");
    let stats = stats(&script.to_etl(), "--delays 249us");
    assert_eq!(thread(&stats, 999)["running_ns"], 200_000);
    assert_eq!(column(&stats["delays"], "tid"), json!([48, 999, 44, 44, 84]));
    assert_eq!(numbers(&stats, ["gaps", "gaps_ns"]), [5, 2_550_000]);
}

#[test]
fn delays_come_longest_first_and_can_leave_out_idle_waits() {
    let mut script = shop();
    for (tid, reason, end) in [(44, reason::QUEUE, 9000), (48, reason::USER_REQUEST, 5000)] {
        let cpu = u16::from(tid == 48);
        enter(&mut script, 1000, cpu, tid, "");
        script.at(2000).cpu(cpu).switch(tid, state::WAITING, reason);
        enter(&mut script, end, cpu, tid, "");
    }
    script.at(7000).cpu(1).tid(48).ready(44);
    let delays = |flags: &str| {
        let stats = stats(&script.to_etl(), &format!("--delays 1ms {flags}"));
        let of_delay =
            |it: &Value| [it["tid"].as_i64().unwrap(), microseconds(it, ["duration_ns"])[0]];
        Vec::from_iter(list(&stats["delays"]).iter().map(of_delay))
    };
    assert_eq!(delays(""), [[84, 8000], [44, 7000], [48, 3000]]);
    // What remains of an idle wait is the time from the wake-up to running.
    assert_eq!(delays("--no-idle-waits"), [[48, 3000], [44, 2000]]);
    assert_eq!(delays("--no-idle-waits --top 1"), [[48, 3000]]);
    tool("cswitch-stats --no-idle-waits").stdin(script.to_etl()).run().exits(2);
}

#[test]
fn each_life_of_a_thread_id_is_a_row() {
    let mut script = shop();
    enter(&mut script, 1000, 0, 44, "");
    script.at(1090).tid(44).thread(Life::End, 40);
    script.at(1100).switch(44, state::TERMINATED, 0);
    script.at(1500).tid(44).stack("till!count").thread(Life::Start, 80);
    enter(&mut script, 1700, 0, 44, "");
    wait(&mut script, 2000, 0, 44);
    let rows = &stats(&script.to_etl(), "--thread 44")["threads"];
    assert_eq!(column(rows, "pid"), json!([80, 40]));
    assert_eq!(microseconds(&rows[0], STATES), [300, 0, 200, 0]);
    assert_eq!(microseconds(&rows[1], STATES), [100, 0, 0, 0]);
    assert_eq!(rows[0]["start_routine"], "till!count");
}

#[test]
fn recordings_add_up() {
    let folder = scratch();
    let path = folder.file("a.etl", two_threads().to_etl());
    let stats = tool("cswitch-stats --to json").args([&path, &path]).run().json();
    assert_eq!(numbers(&stats, ["switches", "duration_ns"]), [10, 2_000_000]);
    assert_eq!(microseconds(thread(&stats, 44), STATES), [1000, 100, 900, 0]);
}

#[test]
fn cpu_use_is_cut_at_multiples_of_every() {
    let trace = two_threads().to_etl();
    let usage = &stats(&trace, "--every 400us")["recordings"][0]["cpu_use"];
    assert_eq!(column(usage, "start_ns"), json!([1_000_000, 1_200_000, 1_600_000]));
    assert_eq!(column(usage, "busy_ns"), json!([200_000, 750_000, 300_000]));
}

#[test]
fn names_stay_text() {
    let mut script = two_threads();
    script.at(1).tid(44).does(Action::ThreadName("=<b>\"\u{1b}".into()));
    let written =
        |format| tool("cswitch-stats --to").arg(format).stdin(script.to_etl()).run().text();
    assert!(written("svg").contains("=&lt;b&gt;&quot;\u{fffd} 44"));
    assert!(written("text").contains("=<b>\"\u{fffd}"));
    assert!(written("csv").contains("\"'=<b>\"\""));
    assert!(written("trace-json").contains(r#""=<b>\"\u001b (44)""#));
}

/// The time and length of each event of a phase on a thread, after its name.
fn on_track(timeline: &Value, phase: &str, tid: &Value) -> Value {
    let events = list(&timeline["traceEvents"]).iter();
    let events = events.filter(|event| event["ph"] == phase && event["tid"] == *tid);
    events.map(|event| json!([event["name"], event["ts"], event["dur"]])).collect()
}

#[test]
fn the_timeline_has_cpus_states_and_arrows() {
    let trace = two_threads().to_etl();
    let timeline = tool("cswitch-stats --to trace-json").stdin(&trace).run().json();
    assert_eq!(tool("etl-decode --to trace-json").stdin(&trace).run().json(), timeline);
    let states = json!([
        ["Waiting", 1000, 200],
        ["Ready", 1200, 50],
        ["Running", 1250, 500],
        ["Waiting", 1750, 250]
    ]);
    assert_eq!(on_track(&timeline, "X", &json!(44)), states);
    assert_eq!(on_track(&timeline, "s", &json!(84)), json!([["wake-up", 1200, null]]));
    assert_eq!(on_track(&timeline, "f", &json!(44)), json!([["wake-up", 1250, null]]));
    let cpu = list(&timeline["traceEvents"]).iter().find(|event| event["args"]["name"] == "CPU 0");
    let runs = json!([["oven.exe (40) Thread (44)", 1250, 500]]);
    assert_eq!(on_track(&timeline, "X", &cpu.unwrap()["tid"]), runs);
}

#[test]
fn without_switches_the_timeline_shows_samples() {
    let mut script = shop();
    for (time, function) in [(1000, "knead"), (1990, "knead"), (5000, "rest")] {
        script.at(time).tid(44).stack(&format!("ntdll!start;oven!{function}")).sample();
    }
    let timeline = tool("etl-decode --to trace-json").stdin(script.to_etl()).run().json();
    let spans =
        json!([["oven!knead", 1000, 990], ["oven!knead", 1990, 1000], ["oven!rest", 5000, 1000]]);
    assert_eq!(on_track(&timeline, "X", &json!(44)), spans);
}

/// The figures are those of an independent decoder, which leaves out the edges.
#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn a_real_trace_agrees_with_another_decoder() {
    let run = tool("cswitch-stats --to json --reasons");
    let stats = run.arg(sample("etl/powerpoint-win7.etl.zip")).run().json();
    assert_eq!(numbers(&stats, ["switches", "cpus", "unknown_ns"]), [29_533, 8, 0]);
    for (tid, running) in [(3308, 8_339_450), (5984, 406_272), (8, 171_197), (2888, 85_951)] {
        let times = numbers(thread(&stats, tid), STATES);
        assert_eq!(times[0] / 1000, running);
        assert_eq!(stats["duration_ns"], times.iter().sum::<i64>());
    }
    let count =
        |name| &list(&stats["reasons"]).iter().find(|r| r["reason"] == name).unwrap()["count"];
    assert_eq!(["WrQueue", "WrLpcReply", "WrFastMutex"].map(count), [3983, 2360, 1]);
    let waits = list(&stats["reasons"]).iter().map(|reason| numbers(reason, ["count"])[0]);
    assert_eq!(waits.sum::<i64>(), 14_275);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn the_gaps_of_a_trimmed_trace_are_unknown() {
    let run = tool("cswitch-stats --to json").arg(sample("etl/trimmed-win11.etl")).run();
    let stats = run.says("of 2,975 context switches").json();
    let [busy, unknown] = microseconds(&stats, ["busy_ns", "unknown_ns"]);
    assert!(busy < 1_310_686 && unknown > 50_666_000, "{busy} {unknown}");
    assert_eq!(microseconds(thread(&stats, 41188), ["running_ns"]), [466_182]);
    // Two switches of one CPU, 427 ms apart, name this thread; but it ran elsewhere in between.
    assert_eq!(microseconds(thread(&stats, 22976), STATES)[..3], [0, 0, 0]);
    assert!(microseconds(&stats, ["ready_max_ns"])[0] < 1000);
}
