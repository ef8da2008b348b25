//! Samples, their time, and the layouts of a file.

use std::io::{Cursor, Write};

use serde_json::json;
use stackpipe_testkit::nettrace::{Layout, Row, cafe, rundown};

use super::{cafe_file, fold};
use crate::support::{folded, gzip, pipe, tool};

fn with_names(mut rows: Vec<Row>) -> Vec<Row> {
    rows.extend(rundown(1_000_000, &["A.Run", "B.Run"]));
    rows
}

#[test]
fn cpu_has_the_managed_samples_and_their_measured_time() {
    let stacks = ["cafe;cafe!Cafe.Main", "cafe;cafe!Cafe.Brew", "cafe;cafe!Cafe.Bake"];
    let counts = fold("--value samples", &cafe_file()).says("cannot be told from waiting");
    assert_eq!(counts.folded(), folded(stacks.into_iter().zip([2, 1, 1])));
    let times = fold("--value cpu", &cafe_file()).folded();
    assert_eq!(times, folded(stacks.into_iter().zip([2_000_000, 3_000_000, 3_000_000])));
}

#[test]
fn thread_time_has_all_samples_under_their_own_leaves() {
    let expected = folded([
        ("cafe;cafe!Cafe.Main", 2_000_000),
        ("cafe;cafe!Cafe.Main;cafe!Pool.Wait", 3_000_000),
        ("cafe;cafe!Cafe.Brew", 3_000_000),
        ("cafe;cafe!Cafe.Bake", 3_000_000),
        ("cafe;cafe!Pool.Wait", 4_000_000),
    ]);
    assert_eq!(fold("--view thread-time", &cafe_file()).folded(), expected);
    let counts = fold("--view thread-time --value samples --group-by state", &cafe_file()).folded();
    let external = counts.iter().filter(|(stack, _)| stack.contains("external"));
    assert_eq!(external.map(|(_, count)| count).sum::<i64>(), 5);
    assert_eq!(counts.values().sum::<i64>(), 9);
}

#[test]
fn a_window_cuts_the_time_of_a_sample_wherever_it_is_applied() {
    let window = "--start 2ms --end 3ms";
    let direct = fold(&format!("--view thread-time {window}"), &cafe_file()).folded();
    assert_eq!(direct.values().sum::<i64>(), 3_000_000);
    let early = tool(&format!("etl-decode {window}")).stdin(cafe_file());
    assert_eq!(pipe([early, tool("stack-fold --view thread-time")]).folded(), direct);
}

#[test]
fn every_layout_gives_the_same_events_and_times() {
    let read = |file: &[u8]| {
        let events = tool("etl-decode --to jsonl").stdin(file).run().text();
        (events, tool("stack-fold --view thread-time").stdin(file).run().text())
    };
    let expected = read(&Layout::default().write(&cafe()));
    assert!(expected.0.contains(r#""name":"Order/Start""#), "{}", expected.0);
    for layout in [1, 2, 11].into_iter().flat_map(Layout::all) {
        assert_eq!(read(&layout.write(&cafe())), expected, "{layout:?}");
    }
}

#[test]
fn a_thread_that_is_no_longer_sampled_is_not_charged_for_its_absence() {
    let mut rows = vec![Row::sample(true).at(0, 12).stack(&[1])];
    rows.extend((0..100).map(|round| Row::sample(false).at(1 + 1000 * round, 11).stack(&[0])));
    rows.push(Row::sample(false).at(99_002, 12).stack(&[1]));
    let file = Layout::default().write(&with_names(rows));
    assert_eq!(fold("--value cpu", &file).folded(), folded([("cafe;cafe!B.Run", 1_001_000)]));
}

#[test]
fn lost_events_are_counted_and_their_time_goes_to_no_stack() {
    let sample = |round: u64| Row::sample(true).at(1000 * round, 11).stack(&[0]);
    let lose = |round| Row { is_lost: (3..10).contains(&round) || round > 12, ..sample(round) };
    let rows = with_names((0..15).map(lose).collect());
    for layout in [5, 100].into_iter().flat_map(Layout::all) {
        let outcome = tool("stack-fold --value cpu").stdin(layout.write(&rows)).run();
        let expected = folded([("cafe;cafe!A.Run", 4_000_000)]);
        assert_eq!(outcome.says("lost 9 events").folded(), expected, "{layout:?}");
    }
}

#[test]
fn only_a_stack_at_the_depth_limit_is_broken() {
    let rows =
        [99, 100].map(|depth| Row::sample(true).at(depth, 11).stack(&vec![0; depth as usize]));
    let file = Layout::default().write(&with_names(rows.into()));
    let stacks = fold("--value samples", &file).says("cut at the depth limit").folded();
    let frames = |depth| ";cafe!A.Run".repeat(depth);
    let expected = [format!("cafe{}", frames(99)), format!("cafe;BROKEN{}", frames(100))];
    assert_eq!(stacks, folded(expected.map(|stack| (stack, 1))));
}

#[test]
fn fields_of_version_6_are_decoded_after_varints() {
    let mut row = Row::edge("Order/Start", "").at(1, 11);
    let fields = [("before", 18), ("change", 20), ("count", 21), ("hot", 26)];
    row.metadata.fields = fields.map(|(name, code)| (name.into(), code)).into();
    row.record.payload = vec![b'x', 0, 0, 0, 5, 0xAC, 0x02, 1];
    let file = Layout { version: 6, ..Layout::default() }.write(&[row]);
    let events = tool("etl-decode --to jsonl").stdin(file).run().json_lines();
    assert_eq!(
        events[0]["fields"],
        json!({"before": "x", "change": -3, "count": 300, "hot": true})
    );
}

#[test]
fn a_packed_file_gives_what_the_plain_one_does() {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in [("notes.txt", b"slow since noon".to_vec()), ("a.nettrace", cafe_file())] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(&bytes).unwrap();
    }
    let plain = fold("", &cafe_file()).text();
    for packed in [zip.finish().unwrap().into_inner(), gzip(&cafe_file())] {
        assert_eq!(fold("", &packed).text(), plain);
    }
}

#[test]
fn a_view_without_data_says_how_dotnet_records_it() {
    tool("stack-fold --view contention").stdin(cafe_file()).run().says("--clrevents contention");
    tool("stack-fold --view disk").stdin(cafe_file()).run().says("a nettrace holds no such events");
}
