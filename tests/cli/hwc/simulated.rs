//! Seeded runs, against what the simulation knows.

use serde_json::Value;
use stackpipe_testkit::counters::{HOSTILE, Pcm, Simulation, rate};
use stackpipe_testkit::scheduling;

use super::{frames, sum, sums, thread, with_file};
use crate::support::{pipe, tool};

const TYPES: [&str; 3] = ["instructions", "cycles", "l3_misses"];
const RELEASES: [Pcm; 3] = [Pcm::Semicolons, Pcm::Commas, Pcm::Current];

fn tid(thread: usize) -> u32 {
    scheduling::Simulation::tid(thread)
}

#[test]
fn counters_are_conserved_over_threads_and_slices() {
    for seed in 0..9 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let run = Simulation::new(seed, rng.u16(1..5), rng.usize(3..9), 150);
        let process = ["", "--process till"][rng.usize(..2)];
        let flags = format!("--to jsonl --every {}ns {process}", rng.u64(4_000_000..90_000_000));

        let script = run.with_counters();
        let rows = frames(&flags, script.to_etl()).json_lines();
        for (at, name) in TYPES.into_iter().enumerate() {
            let mut readings = std::collections::BTreeMap::<_, Vec<_>>::new();
            for event in &script.events {
                if let stackpipe_testkit::Action::Switch { counters, .. } = &event.action {
                    readings.entry(event.cpu).or_default().push(counters[at]);
                }
            }
            let counted = readings.values().map(|totals| totals[totals.len() - 1] - totals[0]);
            assert_eq!(sum(&rows, name), counted.sum::<u64>(), "seed {seed}, {name}");
        }

        let file = run.to_pcm(RELEASES[seed as usize % 3], rng.usize(1..7));
        for trace in [run.script.to_etl(), Vec::new()] {
            let flags =
                if trace.is_empty() { flags.replace("--process till", "") } else { flags.clone() };
            let rows = with_file(&flags, trace, &file).json_lines();
            assert_eq!(TYPES.map(|name| sum(&rows, name)), run.total()[..3], "seed {seed}");
            assert!(rows.is_sorted_by_key(|row| (row["start_ns"].as_i64(), row["cpu"].as_u64())));
        }
    }
}

#[test]
fn rows_of_one_tick_give_each_thread_its_own_counts() {
    let run = Simulation::new(3, 3, 6, 200);
    let file = run.to_pcm(Pcm::Current, 1);
    let rows = with_file("--to jsonl --every 7ms", run.script.to_etl(), file).json_lines();
    for (number, ticks) in run.ticks_run.iter().enumerate() {
        let of = |name| sums(&rows, "tid", name)[&Some(tid(number).into())];
        let [instructions, _, l3, l2, _] = rate(Some(number)).map(|count| count * ticks);
        let found = ["instructions", "l3_misses", "l2_misses", "l1_misses", "running_ns"].map(of);
        assert_eq!(found, [instructions, l3, l2, 2 * l2, ticks * 5_000_000]);
    }
    let is_marked = |row: &Value| (row["type"] == "running_ns") == (row["source"] == "measured");
    assert!(rows.iter().all(is_marked));
}

#[test]
fn the_hostile_thread_shows_through_every_source() {
    let run = Simulation::new(1, 2, 5, 600);
    let (counted, trace) = (run.with_counters(), run.script.to_etl());
    let mut documents = vec![
        frames("--to json", counted.to_etl()).json(),
        frames("--to json", counted.to_xperf()).json(),
    ];
    assert_eq!(documents[0], documents[1]);
    let totals = &thread(&documents[0], tid(HOSTILE))["totals"];
    assert_eq!((&totals["ipc"], &totals["l3_lost_share"]), (&0.2.into(), &0.72.into()));
    assert_eq!(documents[0]["sources"]["l3_misses"], "measured");

    let harvester = [false, true].map(|invalidations| run.to_harvester(invalidations));
    for file in RELEASES.map(|release| run.to_pcm(release, 2)).iter().chain(&harvester) {
        documents.push(with_file("--to json", &trace, file).json());
    }
    let text_trace = with_file("--to json", run.script.to_xperf(), &harvester[0]);
    documents.push(text_trace.says("no time zone").json());
    for document in &documents {
        let figure =
            |number, name: &str| thread(document, tid(number))["totals"][name].as_f64().unwrap();
        for friendly in (0..5).filter(|&number| number != HOSTILE) {
            assert!(figure(HOSTILE, "ipc") * 3.0 < figure(friendly, "ipc"));
            assert!(figure(HOSTILE, "l3_lost_share") > 3.0 * figure(friendly, "l3_lost_share"));
        }
    }
}

#[test]
fn states_add_up_to_those_of_the_simulation() {
    let run = scheduling::Simulation::new(5, 3, 7, 300);
    let rows =
        frames("--analysis states --every 730us --to jsonl", run.script.to_etl()).json_lines();
    for (number, moments) in run.truth.iter().enumerate() {
        let mut truth = [0; 3];
        for moment in moments {
            truth[match moment.doing {
                scheduling::Doing::Running(_) => 0,
                scheduling::Doing::Ready => 1,
                scheduling::Doing::Waiting(_) => 2,
            }] += scheduling::TICK * 1000;
        }
        let of =
            |name| sums(&rows, "tid", name).get(&Some(tid(number).into())).copied().unwrap_or(0);
        assert_eq!(["running_ns", "ready_ns", "waiting_ns"].map(of), truth);
    }
}

#[test]
fn many_rows_are_unique_and_none_is_lost() {
    let run = Simulation::new(2, 4, 6, 200);
    let csv = frames("--every 50us --to csv", run.script.to_etl()).text();
    let (mut keys, mut time) = (std::collections::HashSet::new(), 0);
    for line in csv.lines().skip(1) {
        let (key, value) = line.strip_suffix(",measured").unwrap().rsplit_once(',').unwrap();
        assert!(keys.insert(key), "{key}");
        time += value.parse::<u64>().unwrap();
    }
    let duration = frames("--to json", run.script.to_etl()).json()["duration_ns"].as_u64().unwrap();
    assert!(keys.len() > 70_000, "too few to overflow the sorting buffer");
    assert_eq!(time, 4 * duration);
}

#[test]
fn piped_and_direct_runs_give_the_same_bytes() {
    let trace = Simulation::new(4, 2, 6, 100).with_counters().to_etl();
    for flags in
        ["", "--to csv", "--to json --analysis states", "--to svg", "--to csv --analysis switches"]
    {
        let direct = frames(&format!("--process oven {flags}"), &trace).text();
        let decode = tool("etl-decode --process oven").stdin(&trace);
        assert_eq!(pipe([decode, tool(&format!("hwc-frames {flags}"))]).text(), direct, "{flags}");
    }
}

#[test]
fn a_picture_costs_its_steps_and_not_its_slices() {
    let run = Simulation::new(3, 4, 6, 150);
    let file = run.to_pcm(Pcm::Current, 3);
    for (trace, counters) in [
        (run.script.to_etl(), Some(&file)),
        (Vec::new(), Some(&file)),
        (run.with_counters().to_etl(), None),
    ] {
        let draw = |every: u64| {
            // Steps are counted from the first slice, so both start on an edge of the longer slices.
            let flags = format!("--to svg --every {every}ns --start {}ns", 1 << 26);
            match counters {
                Some(file) => with_file(&flags, &trace, file).text(),
                None => frames(&flags, &trace).text(),
            }
        };
        // Billions of slices, which end in the same steps as a few thousand do.
        let fine = draw(1);
        assert!(fine.contains("in steps of"));
        assert_eq!(fine, draw(1 << 20));
    }
}
