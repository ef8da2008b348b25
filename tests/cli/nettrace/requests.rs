//! Requests that follow their work, in nettrace and ETL alike.

use stackpipe_testkit::etl::{Guid, dotnet};
use stackpipe_testkit::nettrace::{Layout, Row, WIDTH, activity, cafe, to_etl};

use super::{by_request, cafe_file, fold};
use crate::support::{folded, pipe, tool};

const ORDERS: &str = "--request Order/Start,Order/Stop --group-by request";
const TEA: &str = "Request Order/Start tea";
const PIE: &str = "Request Order/Start pie";

fn tick(bytes: u64) -> Row {
    Row::runtime(dotnet::allocation_tick(WIDTH, "Cup", bytes, false))
}

#[track_caller]
fn check_bytes(flags: &str, rows: &[Row], expected: &[(&str, i64)]) {
    for file in [Layout::default().write(rows), to_etl(rows)] {
        let stacks = fold(&format!("--view gc-alloc {flags}"), &file).folded();
        assert_eq!(by_request(stacks), folded(expected.iter().copied()));
    }
}

#[test]
fn an_event_belongs_to_the_request_whose_id_it_has() {
    check_bytes(ORDERS, &cafe(), &[(TEA, 1 + 4), (PIE, 8)]);
}

#[test]
fn the_innermost_of_nested_requests_gives_the_label() {
    let both = "--request Cafe/*/Start,Cafe/*/Stop --group-by request";
    check_bytes(both, &cafe(), &[(TEA, 1), (PIE, 8), ("Request Grind/Start fine", 4)]);
}

#[test]
fn samples_follow_tasks_and_continuations() {
    let stacks = fold(&format!("--view thread-time --value samples {ORDERS}"), &cafe_file());
    let mut stacks = stacks.folded();
    stacks.retain(|stack, _| stack.starts_with("Request"));
    let expected = folded([
        (format!("{TEA};cafe!Cafe.Brew"), 1),
        (format!("{PIE};cafe!Cafe.Bake"), 1),
        (format!("{PIE};cafe!Cafe.Main;cafe!Pool.Wait"), 1),
        (format!("{PIE};cafe!Cafe.Main"), 1),
    ]);
    assert_eq!(stacks, expected);
}

#[test]
fn an_event_without_an_id_follows_tasks_in_etl_too() {
    let without_id = |row: Row| {
        if row.metadata.id == 0 && row.metadata.name.is_empty() {
            tick(100).at(row.time, row.record.tid)
        } else {
            row
        }
    };
    let rows: Vec<_> = cafe().into_iter().take(12).map(without_id).collect();
    let rows = [rows, vec![Row::edge("Order/Stop", "").at(2000, 11)]].concat();
    check_bytes(ORDERS, &rows, &[(TEA, 101), (PIE, 100)]);
}

#[test]
fn a_stream_cut_to_one_thread_or_window_still_shows_the_requests() {
    for cut in ["--thread 13", "--start 1ms"] {
        let flags = format!("--value samples {ORDERS}");
        let direct = fold(&format!("{flags} {cut}"), &cafe_file()).folded();
        assert_eq!(by_request(direct.clone())[TEA], 1);
        let early = tool(&format!("etl-decode {cut}")).stdin(cafe_file());
        assert_eq!(pipe([early, tool(&format!("stack-fold {flags}"))]).folded(), direct);
    }
}

#[test]
fn without_ids_a_request_is_what_its_own_thread_does() {
    let rows = [
        Row::edge("Order/Start", "tea").at(1, 11),
        tick(1).at(2, 11),
        tick(2).at(3, 12),
        Row::edge("Order/Stop", "tea").at(4, 12),
        tick(4).at(5, 11),
    ];
    check_bytes(ORDERS, &rows, &[(TEA, 1)]);
}

#[test]
fn a_native_request_stays_on_its_thread_and_is_joined_by_others() {
    let id = Guid(0x1234);
    let rows = [
        Row::edge("Order/Start", "tea").at(1, 11).within(id),
        tick(1).at(2, 11),
        tick(2).at(3, 12).within(id),
        tick(4).at(4, 12),
        Row::edge("Order/Stop", "").at(5, 12).within(id),
        tick(8).at(6, 11),
    ];
    check_bytes(ORDERS, &rows, &[(TEA, 3)]);
}

#[test]
fn a_stop_that_borrows_the_id_does_not_end_the_request() {
    let id = activity(1);
    let rows = [
        Row::edge("Order/Start", "tea").at(1, 11).within(id),
        Row::edge("Grind/Start", "").at(2, 11).within(id),
        Row::edge("Grind/Stop", "").at(3, 11).within(id),
        tick(1).at(4, 12).within(id),
        Row::edge("Order/Stop", "").at(5, 12).within(id),
        tick(2).at(6, 12).within(id),
    ];
    check_bytes(ORDERS, &rows, &[(TEA, 1)]);
}
