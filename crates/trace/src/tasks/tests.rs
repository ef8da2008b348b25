use std::sync::Arc;

use super::*;
use crate::testing::{Runtime, for_each_seed, name};

const IDS: std::ops::Range<u32> = 1..4;

/// A process or thread as it really was.
struct Task {
    id: u32,
    start: i64,
    end: i64,
    name: String,
}

/// Several lives of each id, some of which begin in the tick in which the last one ends.
fn random_lives(random: &mut fastrand::Rng) -> Vec<Task> {
    let mut lives = Vec::new();
    for id in IDS {
        let mut end = 0;
        for _ in 0..random.u32(1..5) {
            let start = end + random.i64(0..3);
            end = start + random.i64(1..10);
            lives.push(Task { id, start, end, name: format!("task{}", lives.len()) });
        }
    }
    lives
}

/// The last life of `id` that has begun, or else its first.
fn life_at(lives: &[Task], id: u32, time: i64) -> &Task {
    let of_id = || lives.iter().filter(|life| life.id == id);
    of_id().rfind(|life| life.start <= time).or(of_id().next()).unwrap()
}

/// The records of `lives` in any order. Some ends are lost, and some lives are listed as well.
fn records(
    lives: &[Task],
    owner: u32,
    blobs: &Arc<Blobs>,
    random: &mut fastrand::Rng,
) -> Vec<TaskRecord> {
    let mut records = Vec::new();
    for life in lives {
        let name = name(blobs, &life.name);
        let record =
            |time, presence| TaskRecord { name, ..TaskRecord::new(time, life.id, owner, presence) };
        records.push(record(life.start, Presence::Begins));
        if random.bool() {
            records.push(record(life.end, Presence::Ends));
        }
        if random.bool() {
            records.push(record(random.i64(life.start..life.end), Presence::Remains));
        }
    }
    random.shuffle(&mut records);
    records
}

#[test]
fn an_id_means_the_last_life_that_has_begun() {
    for_each_seed(|random| {
        let blobs = Arc::new(Blobs::new());
        let processes = random_lives(random);
        let threads = random_lives(random);
        let pid_of_threads = random.u32(IDS);
        let mut definitions = Definitions::default();
        definitions.processes = records(&processes, NO_ID, &blobs, random);
        definitions.threads = records(&threads, pid_of_threads, &blobs, random);
        let mut tables = Tables::default();
        let tasks = Tasks::new(&mut definitions, &Runtime, &blobs, &mut tables);
        for id in IDS {
            for time in -1..50 {
                let process = tasks.process(&mut tables, id, time);
                let process_name = &tables.texts[tables.processes[process].name];
                assert_eq!(process_name, life_at(&processes, id, time).name);

                let thread = tasks.thread(&mut tables, id, NO_ID, time);
                let thread = tables.threads[thread];
                let expected = life_at(&threads, id, time);
                assert_eq!(&tables.texts[thread.name], expected.name);
                assert_eq!(thread.start, Some(expected.start));
                let owner_name = &tables.texts[tables.processes[thread.process].name];
                assert_eq!(owner_name, life_at(&processes, pid_of_threads, expected.start).name);
            }
        }
    });
}

#[test]
fn processes_that_name_each_other_as_parents_form_no_circle() {
    let mut definitions = Definitions::default();
    definitions.processes.push(TaskRecord::new(0, 1, 2, Presence::Present));
    definitions.processes.push(TaskRecord::new(0, 2, 1, Presence::Present));
    let mut tables = Tables::default();
    let tasks = Tasks::new(&mut definitions, &Runtime, &Blobs::new(), &mut tables);
    for pid in [1, 2] {
        let process = tasks.recorded_process(pid, 0).unwrap();
        assert!(tables.processes[process].parent < process);
    }
}
