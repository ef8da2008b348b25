//! Runs a job, a query and a format that are picked at random on one input.

use fastrand::Rng;
use stackpipe::counters::{Analysis, CounterOptions, LossCosts};
use stackpipe::jobs::{
    ClrStats, Counters, Decode, Diff, Findings, Fold, Info, Intern, Memory, Schedule, Top,
};
use stackpipe::model::NameStyle;
use stackpipe::stacks::diff::Gate;
use stackpipe::stacks::present::Root;
use stackpipe::views::VIEWS;
use stackpipe::{Format, Input, Job, Query, Result};

pub const DEMO: &[u8] = include_bytes!("../fixtures/demo.etl");
/// So long that the slices between any two times are few.
const EVERY: i64 = 1 << 53;
/// The formats that hold events.
const TRACES: [&str; 4] = ["etl", "nettrace", "xperf-csv", "stream"];

/// Reads `bytes` as the input format `format`, or as a file of counters for `counters`.
pub fn run(format: &str, bytes: Vec<u8>, rng: &mut Rng) -> Result<()> {
    let input = Input::from_bytes("input", bytes);
    if format == "counters" {
        let trace = (rng.u8(..64) == 0).then(|| Input::from_bytes("demo", DEMO.to_vec()));
        let analysis = pick(rng, &[Analysis::Locality, Analysis::Coherency]);
        let job = Counters { file: Some(input), ..counters(analysis, rng) };
        return write(&Query::new(trace), &job, rng);
    }
    let mut query = Query::new([input]);
    // Now and then the content decides, so that detection is tried too.
    if !seldom(rng) {
        query.read.from = Some(format.parse().expect("the name of a format"));
    }
    query.names = NameStyle { module_paths: rng.bool(), addresses: rng.bool(), lines: rng.bool() };
    let is_trace = TRACES.contains(&format);
    if is_trace && rng.bool() {
        return write(&query, &*job_on_events(rng), rng);
    }
    if is_trace {
        pick_view(&mut query, rng);
    }
    let job = job_on_stacks(&mut query, rng);
    write(&query, &*job, rng)
}

fn write(query: &Query, job: &dyn Job, rng: &mut Rng) -> Result<()> {
    // kc repeats a stack once per unit of weight, so that a nanosecond would be a line.
    let is_slow = |format: &Format| format.0 == "kc" && query.view.view.is_some();
    let formats: Vec<_> = job.formats().into_iter().filter(|format| !is_slow(format)).collect();
    query.run(job, pick(rng, &formats), &mut std::io::sink()).map(drop)
}

fn job_on_events(rng: &mut Rng) -> Box<dyn Job> {
    use Analysis::{Coherency, Locality, Locks, States, Switches};
    match rng.u8(..7) {
        0 => Box::new(Decode { stacks: rng.bool(), ..Decode::default() }),
        1 => Box::new(Info { threads: true }),
        2 => {
            let mut job = Schedule { reasons: true, ..Schedule::default() };
            job.options.smt = rng.bool();
            job.options.delays = rng.bool().then_some(1000);
            Box::new(job)
        }
        3 => Box::new(Memory { ranges: rng.bool(), ..Memory::default() }),
        4 => Box::new(counters(pick(rng, &[Locality, States, Coherency, Switches, Locks]), rng)),
        5 => Box::new(ClrStats::default()),
        _ => Box::new(Findings::default()),
    }
}

fn pick_view(query: &mut Query, rng: &mut Rng) {
    let entry = &VIEWS[rng.usize(..VIEWS.len())];
    let argument = entry.argument.map(|_| pick(rng, &[":*", ":CacheMisses", ":44"]));
    query.view.view = Some(format!("{}{}", entry.name, argument.unwrap_or_default()));
    query.view.request = "ReadyThread,CSwitch".parse().ok().filter(|_| seldom(rng));
}

fn job_on_stacks(query: &mut Query, rng: &mut Rng) -> Box<dyn Job> {
    query.group_by = seldom(rng).then(|| vec![Root::Pid, Root::Thread]);
    query.transforms.merge_recursion = seldom(rng);
    query.transforms.invert = seldom(rng);
    query.transforms.fold_below = "10%".parse().ok().filter(|_| seldom(rng));
    match rng.u8(..8) {
        0 => Box::new(Intern),
        1 => Box::new(Top { tree: rng.bool(), ..Top::default() }),
        2 => {
            query.inputs.push(query.inputs[0].clone());
            let share = "5%".parse().expect("a share");
            let gate = rng.bool().then_some(Gate { budget: share, min_share: share });
            Box::new(Diff { runs_before: 1, normalize: rng.bool(), gate, ..Diff::default() })
        }
        _ => Box::new(Fold { timeline: seldom(rng), ..Fold::default() }),
    }
}

fn counters(analysis: Analysis, rng: &mut Rng) -> Counters {
    let options = CounterOptions {
        analysis,
        every: None,
        most_steps: None,
        clock_offset: None,
        lock_success: "*".into(),
        lock_failure: "CSwitch".into(),
    };
    let costs = LossCosts(Vec::new());
    Counters { options, every: EVERY, file: None, costs, wide: rng.bool(), rows: 64 }
}

fn seldom(rng: &mut Rng) -> bool {
    rng.u8(..6) == 0
}

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}
