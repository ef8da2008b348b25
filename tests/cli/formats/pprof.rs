use serde_json::json;

use super::fold;
use crate::support::{fixture, peer, scratch, tool};

/// A message field of number fields, each under 128 and none packed.
fn message(tag: u8, numbers: &[(u8, u8)], inner: &[Vec<u8>]) -> Vec<u8> {
    let numbers = numbers.iter().flat_map(|&(tag, value)| [tag << 3, value]);
    bytes(tag, &numbers.chain(inner.concat()).collect::<Vec<_>>())
}

fn bytes(tag: u8, content: &[u8]) -> Vec<u8> {
    [&[tag << 3 | 2, content.len() as u8], content].concat()
}

/// Sparse ids, an inlined function, a location with no line, and a label of 0 with no unit.
fn profile() -> Vec<Vec<u8>> {
    let line = |function, line| message(4, &[(1, function), (2, line)], &[]);
    let strings = ["", "samples", "count", "wait", "ms", "outer", "inner", "cpu", "/lib/mill.so"];
    vec![
        message(1, &[(1, 1), (2, 2)], &[]),
        message(1, &[(1, 3), (2, 4)], &[]),
        message(2, &[(1, 9), (1, 70), (2, 2), (2, 3)], &[message(3, &[(1, 7)], &[])]),
        message(2, &[(1, 70), (2, 5), (2, 1)], &[message(3, &[(1, 7), (3, 1)], &[])]),
        message(3, &[(1, 4), (2, 16), (3, 127), (5, 8)], &[]),
        message(4, &[(1, 70)], &[line(31, 12), line(30, 40)]),
        message(4, &[(1, 9), (2, 4), (3, 48)], &[]),
        message(5, &[(1, 30), (2, 5)], &[]),
        message(5, &[(1, 31), (2, 6)], &[]),
        strings.map(|text| bytes(6, text.as_bytes())).concat(),
    ]
}

#[test]
fn reads_inlines_labels_units_and_unnamed_locations() {
    let file = profile().concat();
    let expected = "CPU 0;outer;inner;mill!0x20 2\nCPU 1;outer;inner 5\n";
    assert_eq!(fold("--value samples --group-by cpu --addresses", &file).text(), expected);
    assert_eq!(fold("", &file).text(), "outer;inner 1000000\nouter;inner;mill!? 3000000\n");
    let again = fold("--to pprof", &file).bytes();
    assert_eq!(fold("--value samples --no-inlines", &again).text(), "outer 5\nouter;mill!? 2\n");
    assert_eq!(fold("--to jsonl", again).json_lines(), fold("--to jsonl", &file).json_lines());
    assert_eq!(fold("--to jsonl", &file).json_lines()[1]["cpu"], json!(0));
}

#[test]
fn broken_rules_are_named() {
    let with = |index: usize, field: Vec<u8>| {
        let mut fields = profile();
        fields[index] = field;
        fold("", fields.concat())
    };
    with(9, [bytes(6, b"x"), profile().remove(9)].concat()).fails("string 0");
    with(0, message(1, &[(1, 99)], &[])).fails("string 99");
    with(3, message(2, &[(1, 70), (2, 5)], &[])).fails("sample 2 has 1 values for 2 types");
    with(6, Vec::new()).fails("location 9");
    with(8, Vec::new()).fails("function 31");
    with(4, message(3, &[(2, 16)], &[])).fails("id 0");
    let file = profile().concat();
    fold("", file.repeat(2)).fails("several profiles");
    fold("", &file[..file.len() - 3]).fails("cut short");
}

#[test]
#[ignore = "needs pprof"]
fn real_pprof_reads_our_totals_labels_and_names() {
    let folder = scratch();
    let pprof = |flags: &str, file: Vec<u8>| {
        let path = folder.file("profile.pb.gz", file);
        peer("pprof").args(flags.split(' ')).arg(path).run().text()
    };
    let demo = |flags| tool(flags).arg(fixture("demo.etl")).run();
    let total: i64 = demo("stack-fold").folded().values().sum();
    let top = pprof("-top", demo("stack-fold --to pprof").bytes());
    assert!(top.contains(&format!("of {total} total")) && top.contains("Type: samples"), "{top}");

    let raw = pprof("-raw", demo("stack-fold --to pprof").bytes());
    assert!(raw.contains("PeriodType: cpu nanoseconds\nPeriod: 1000000\n"), "{raw}");

    let ours = fold("--to pprof --value samples", profile().concat()).bytes();
    assert!(pprof("-top -tagfocus=cpu=0", ours.clone()).contains("accounting for 2,"));
    assert!(pprof("-top", ours).contains("inner (inline)"));
    assert!(
        pprof("-top", fold("--to pprof", "m!f<int>(char) 3\n").bytes()).contains("m!f<int>(char)")
    );
}

#[test]
fn the_frames_that_a_profile_drops_go_with_their_callees() {
    let with =
        |fields: &[u8]| fold("--value samples", [&profile().concat(), fields].concat()).text();
    let [drop, keep] = [7 << 3, 8 << 3];
    let [outer, inner] = [5, 6];
    assert_eq!(with(&[drop, inner]), "outer 7\n");
    assert_eq!(with(&[drop, inner, keep, inner]), with(&[]));
    assert_eq!(with(&[drop, outer]), with(&[]));
}
