//! Holes of zero bytes and cuts, in every format that is read line by line.

use super::fold;
use crate::support::{Folded, folded, gzip};

/// `text` with zeros from the start of `from` up to the start of `to`.
fn with_hole(text: &str, from: &str, to: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    bytes[text.find(from).unwrap()..text.find(to).unwrap()].fill(0);
    bytes
}

#[track_caller]
fn intact_part(input: Vec<u8>) -> Folded {
    fold("", input).exits(3).says("a run of zero bytes").folded()
}

#[test]
fn the_lines_around_a_hole_are_not_joined() {
    let expected = folded([("mill;a", 1), ("mill;d", 4)]);
    let text = "mill;a 1\nmill;bolt 2\nmill;crush 3\nmill;d 4\n";
    let table = "samples,stack\n1,mill;a\n2,mill;bolt\n3,mill;crush\n4,mill;d\n";
    let wpa =
        "Count,Stack\n1,[Root]/mill/a\n2,[Root]/mill/bolt\n3,[Root]/mill/crush\n4,[Root]/mill/d\n";
    for text in [text, table, wpa] {
        assert_eq!(intact_part(with_hole(text, "olt", "ush")), expected, "{text}");
    }
    let longer_than_a_line = [b"mill;a 1\nmill;b", &vec![0; 65 << 20][..], b"c 3\nmill;d 4\n"];
    assert_eq!(intact_part(longer_than_a_line.concat()), expected);
}

#[test]
fn one_zero_byte_is_part_of_a_name() {
    let rows = fold("--to jsonl", "index;class@anonymous\0/a.php:1 5\n").json();
    assert_eq!(rows["samples"], 5);
    assert!(rows["leaf"].as_str().unwrap().ends_with("/a.php:1"));
}

#[test]
fn no_stack_is_made_of_the_frames_on_both_sides_of_a_hole() {
    let stack =
        |name| format!(" # Call Site\n00 m!{name}0\n01 m!{name}1\n02 m!{name}2\n03 m!{name}3\n\n");
    let log = ["a", "b", "c", "d"].map(stack).concat();
    let expected = folded([("m!a3;m!a2;m!a1;m!a0", 1), ("m!d3;m!d2;m!d1;m!d0", 1)]);
    assert_eq!(intact_part(with_hole(&log, "!b1", "!c1")), expected);
}

#[test]
fn callers_that_a_hole_may_have_changed_are_unknown() {
    let wt = "1 0 [0] m!top\n2 0 [1] m!old\n4 0 [2] m!lost\n8 0 [1] m!new\n16 0 [2] m!leaf\n";
    let expected = folded([("m!top", 1), ("m!top;m!old", 2), ("m!top;?;m!leaf", 16)]);
    assert_eq!(intact_part(with_hole(wt, "lost", "new")), expected);

    let tab =
        "Depth\tFunction\tExcl Time\n0\ttop\t1\n1\told\t2\n2\tlost\t4\n1\tnew\t8\n2\tleaf\t16\n";
    let expected = folded([("top", 1), ("top;old", 2), ("?;?;leaf", 16)]);
    assert_eq!(intact_part(with_hole(tab, "lost", "new")), expected);

    let tree = "Line #, Stack, Count\n1, [Root], 31\n2, |- m!done, 1\n3, |- m!old, 6\n\
                4, |    |- m!lost, 4\n5, |- m!new, 24\n6, |    |- m!leaf, 16\n";
    let expected = folded([("m!done", 1), ("?;m!leaf", 16)]);
    assert_eq!(intact_part(with_hole(tree, "lost", "new")), expected);
}

#[test]
fn cut_gzip_gives_its_whole_lines_and_no_other() {
    for lines in [300, 90_000] {
        let rows = |row: fn(u32) -> String| (0..lines).map(row).collect::<String>();
        let text = rows(|at| format!("mill;stone{at}x 1000\n"));
        let table = "stack,samples\n".to_owned() + &rows(|at| format!("mill;stone{at}x,1000\n"));
        for packed in [text, table].map(|text| gzip(text.as_bytes())) {
            let run = fold("", &packed[..packed.len() * 9 / 10]).exits(3).says("is cut or damaged");
            let stacks = run.folded();
            let count = stacks.len() as u32;
            assert!((lines / 2..lines).contains(&count), "{count} of {lines}");
            assert!(stacks == folded((0..count).map(|at| (format!("mill;stone{at}x"), 1000))));
        }
    }
}

#[test]
fn a_last_row_that_shows_its_cut_is_left_out() {
    for table in [
        "samples,leaf,stack\n1,a,mill;a\n20,bolt,mill;bo",
        "Stack,Count,Module\n[Root]/mill/a,1,m\n[Root]/mill/bolt,2",
    ] {
        let run = fold("", table).exits(3).says("line 3 left out: the file is cut");
        assert_eq!(run.text(), "mill;a 1\n");
    }
}
