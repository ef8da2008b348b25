//! The states in compact switches, whose codes differ between builds of Windows.

use stackpipe_testkit::etl::{Header, Record};
use stackpipe_testkit::{Action, Life, Width};

use super::*;

const READY: u64 = 1;
const TERMINATED: u64 = 4;
const WAITING: u64 = 5;
const UNKNOWN: u64 = 255;

/// The state of each switch of a batch in which one thread leaves with these codes, 10 us apart.
fn states(build: u32, codes: &[u32], thread_ends: bool) -> Vec<u64> {
    let mut script = oven();
    script.options.log.build = build;
    let first = script.options.log.ticks_at(1000);
    let batch =
        Record::new(Width::Bits64, Header::PerfInfo(5, 37), 2).u64(first).u32(TID).zeros(76);
    let batch = codes.iter().fold(batch, |batch, code| batch.u32(100 << 15 | code << 9 | 2));
    if thread_ends {
        script.at(995 + 10 * codes.len() as u64).tid(TID).thread(Life::End, PID);
    }
    let etl = script.at(2000).does(Action::Raw(batch)).to_etl();
    let events = tool("etl-decode --event CompactCSwitch --to jsonl").stdin(etl).run().json_lines();
    events.iter().map(|event| event["fields"]["OldThreadState"].as_u64().unwrap()).collect()
}

#[test]
fn the_build_settles_the_codes_where_its_count_of_reasons_is_known() {
    assert_eq!(states(26_100, &[6, 40, 44], false), [WAITING, WAITING, READY]);
    assert_eq!(states(10_240, &[6, 40], false), [WAITING, READY]);
}

#[test]
fn the_last_switch_of_a_thread_settles_them_in_any_build() {
    assert_eq!(states(19_045, &[41, 44], true), [READY, TERMINATED]);
    assert_eq!(states(30_000, &[46, 49], true), [READY, TERMINATED]);
}

#[test]
fn a_code_that_nothing_settles_is_an_unknown_state() {
    assert_eq!(states(19_045, &[6, 41], false), [WAITING, UNKNOWN]);
}
