//! Cut and damaged files.

use stackpipe_testkit::nettrace::{Layout, cafe};

use super::cafe_file;
use crate::support::{mutation_seeds, tool};

fn events(file: &[u8], status: i32, words: &str) -> Vec<i64> {
    let outcome = tool("etl-decode --to jsonl").stdin(file).run().exits(status).says(words);
    outcome.json_lines().iter().map(|event| event["time_ns"].as_i64().unwrap()).collect()
}

#[test]
fn a_cut_file_gives_its_intact_part() {
    for version in [5, 6] {
        let file = Layout { version, segment_rows: 8, ..Layout::default() }.write(&cafe());
        let whole = events(&file, 0, "");
        let mut last_count = 0;
        for size in (file.len() / 3..file.len()).step_by(file.len() / 12).chain([file.len() - 1]) {
            let part = events(&file[..size], 3, "the file is cut");
            assert!(part.len() >= last_count && part.iter().all(|time| whole.contains(time)));
            last_count = part.len();
        }
        assert_eq!(last_count, whole.len());
    }
}

#[test]
fn reading_goes_on_after_a_damaged_block() {
    let mut file = cafe_file();
    let whole = events(&file, 0, "");
    let name = file.windows(10).position(|bytes| bytes == b"EventBlock").unwrap();
    // Its size now reaches past the end of the file.
    file[name + 13] = 0x70;
    assert_eq!(events(&file, 3, "a block is damaged"), whole[8..]);
}

#[test]
fn a_second_trace_in_the_file_is_reported() {
    let twice = [cafe_file(), cafe_file()].concat();
    assert_eq!(events(&twice, 3, "more data follows"), events(&cafe_file(), 0, ""));
}

#[test]
fn a_later_version_and_a_bad_header_are_refused() {
    let mut file = Layout { version: 6, ..Layout::default() }.write(&cafe());
    tool("stack-fold").stdin(&file[..40]).run().fails("its header is cut or damaged");
    file[12] = 7;
    tool("stack-fold").stdin(file).run().fails("version 7");
}

#[test]
fn changed_bytes_give_a_result_or_a_message() {
    let jobs = ["etl-decode --to csv", "stack-fold --view thread-time --request */Start,*/Stop"];
    for seed in mutation_seeds(60) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut file = rng.choice(Layout::all(8)).unwrap().write(&cafe());
        for _ in 0..rng.usize(1..12) {
            let at = rng.usize(..file.len());
            file[at] = rng.u8(..);
        }
        tool(jobs[seed as usize % 2]).stdin(file).run().survives();
    }
}
