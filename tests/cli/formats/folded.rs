use super::{assert_saved_any_way, fold, quietly};
use crate::support::{self, tool};

#[test]
fn reads_text_however_it_was_saved() {
    let text = "# a note 7\nmill;grind 4\n  mill;sift\t6 \nmill;grind 1\n";
    assert_saved_any_way("", text, "mill;grind 5\nmill;sift 6\n");
}

#[test]
fn weights_stay_exact() {
    let text = "a 2.5\nb 1e3\nc 0,25\nd 1,234,567\ne 9007199254740993\n";
    assert_eq!(quietly("", text), "a 2.5\nb 1000\nc 0.25\nd 1234567\ne 9007199254740993\n");
    fold("", "a 9223372036854775807\na 1\n").fails("64-bit");
}

#[test]
fn the_user_may_name_the_unit() {
    assert_eq!(fold("--unit ms --to jsonl", "a 2.5\n").json()["time_ns"], 2_500_000);
    assert_eq!(fold("--unit KB --to jsonl", "a 2.5\n").json()["size_bytes"], 2_560);
}

#[test]
fn a_frame_called_stack_is_no_header() {
    for text in ["a;stack;leaf;b 3\n", "a;Stack;Count;b 2.5\n", "Call Site 1\n"] {
        assert_eq!(quietly("", text), text);
    }
}

#[test]
fn unreadable_lines_are_reported_by_number() {
    let outcome = fold("", "a;b 1\na;c\na;d 2\na;e 1,234\n").exits(3).says("line 2").says("line 4");
    assert_eq!(outcome.says("thousands").text(), "a;b 1\na;d 2\n");
    let many = "a;b 1\n".repeat(100_000) + &"a;b\n".repeat(9);
    fold("", many).exits(3).says("9 lines (line 100001, 100002,");
}

#[test]
fn a_name_that_ends_in_a_number_is_never_a_diff() {
    let text = "bin 12 3\nbin 12;fill 5\n";
    assert_eq!(fold("", text).says("`bin_12`").text(), "bin_12 3\nbin_12;fill 5\n");
    assert!(quietly("--to svg", text).contains("<title>bin 12 (8 samples, 100.00%)"));
    let diff = "a;b 1 2\na;c 3 4\n";
    fold("", diff).fails("as in a diff");
    assert_eq!(fold("--from folded", diff).text(), "a;b_1 2\na;c_3 4\n");
    assert_eq!(fold("", "a 7;b 1 2\na 7;c 3 4\n").text(), "a 7;b_1 2\na 7;c_3 4\n");
}

#[test]
fn undecodable_names_stay_apart_until_the_code_page_is_named() {
    let text = b"caf\xE9 1\ncaf\xE8 2\n";
    assert_eq!(fold("", text).says("--encoding").text(), "caf\\xE8 2\ncaf\\xE9 1\n");
    assert_eq!(quietly("--encoding windows-1252", text), "cafè 2\ncafé 1\n");
}

#[test]
fn negative_weights_go_only_where_they_fit() {
    let text = "a;b 96\na -32\n";
    for format in ["folded", "svg", "speedscope", "kc", "wt", "profiler-tab"] {
        fold(&format!("--to {format}"), text).fails("pprof");
    }
    let rows = fold("--to jsonl", fold("--to pprof", text).bytes()).json_lines();
    assert_eq!([&rows[0]["samples"], &rows[1]["samples"]], [-32, 96]);
}

/// Short names of few letters share prefixes that end inside names, and inside characters.
#[test]
fn shared_prefixes_give_the_same_sums_on_any_number_of_threads() {
    let mut random = fastrand::Rng::with_seed(4);
    let mut name =
        || (0..random.usize(1..4)).map(|_| ['a', 'é', 'è'][random.usize(..3)]).collect::<String>();
    let stacks: Vec<_> = (0..60_000)
        .map(|line| ((0..=line % 5).map(|_| name()).collect::<Vec<_>>().join(";"), line % 7 + 1))
        .collect();
    let text: String = stacks.iter().map(|(stack, weight)| format!("{stack} {weight}\n")).collect();
    let [one, four] = ["1", "4"]
        .map(|threads| tool("stack-fold").env("RAYON_NUM_THREADS", threads).stdin(&text).run());
    assert_eq!(one, four);
    assert_eq!(one.folded(), support::folded(stacks));
}

#[test]
fn a_frame_may_end_at_any_byte_of_a_shared_prefix() {
    let (mut text, mut expected) = (String::new(), Vec::new());
    for length in 1..140 {
        let root = "é".repeat(length / 2) + &"x".repeat(length % 2);
        for stack in [format!("{root};a;{root}"), root.clone(), format!("{root};{root}")] {
            text += &format!("{stack} 1\n{stack}; 2\n");
            expected.push((stack, 3));
        }
    }
    assert_eq!(fold("", text).folded(), support::folded(expected));
}
