use std::collections::{BTreeMap, BTreeSet};

use stackpipe_model::{Profile, Sample, StackId};
use stackpipe_stacks::present::Presentation;
use stackpipe_stacks::top::{Focus, Ranking, RankingOptions, rank, tree};

use crate::support::{patterns, profile, random_lines};

/// `name self total` for each row, with a `>` for each level of a tree and a `|` between slices.
fn rows(ranking: &Ranking) -> String {
    let slices = ranking.slices.iter().map(|slice| {
        let rows = slice.rows.iter().map(|row| {
            let name = &ranking.names[row.name];
            format!("{}{name} {} {}", ">".repeat(row.depth), row.cost.own, row.cost.total)
        });
        rows.collect::<Vec<_>>().join(", ")
    });
    slices.collect::<Vec<_>>().join(" | ")
}

fn ranked(mut profile: Profile, query: &RankingOptions) -> String {
    rows(&rank(&mut profile, &Presentation::default(), query).unwrap())
}

#[test]
fn recursion_counts_once() {
    let input = || profile("oven;mix;stir;mix;mix 4, oven 1");
    assert_eq!(ranked(input(), &RankingOptions::default()), "mix 4 4, oven 1 5, stir 0 4");
    let query = RankingOptions { by_total: true, limit: Some(2), ..RankingOptions::default() };
    assert_eq!(ranked(input(), &query), "oven 1 5, mix 4 4");
}

#[test]
fn negative_weights_rank_by_size_and_empty_stacks_have_a_row() {
    let mut input = profile("a 3, b -5");
    input.rows.push(Sample::default(), &[4]);
    assert_eq!(ranked(input, &RankingOptions::default()), "b -5 -5, [no stack] 4 4, a 3 3");
}

#[test]
fn callers_and_callees_share_out_the_focus() {
    let input = || profile("m;a;f 1, m;a;f;f;x 2, m;b;f;y;z 4, f;f 8, m;b 16");
    let query = |focus| RankingOptions { focus, by_total: true, ..RankingOptions::default() };
    let callers = query(Focus::Callers(patterns("f")));
    assert_eq!(ranked(input(), &callers), "[no caller] 8 8, b 0 4, a 1 3");
    let callees = query(Focus::Callees(patterns("f")));
    assert_eq!(ranked(input(), &callees), "[self] 9 9, y 0 4, x 2 2");
}

#[test]
fn a_limited_tree_keeps_the_heaviest_calls() {
    let input = profile("m;a 1, m;b;c 4, m;b 1, n 3");
    assert_eq!(rows(&tree(&input, 0, None).unwrap()), "m 0 6, >b 1 5, >>c 4 4, >a 1 1, n 3 3");
    assert_eq!(rows(&tree(&input, 0, Some(4)).unwrap()), "m 0 6, >b 1 5, >>c 4 4, n 3 3");
}

#[test]
fn every_slice_agrees_with_counting_line_by_line() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = random_lines(&mut random, 1);
        let mut input = profile(&text);
        let mut expected = BTreeMap::<_, (i64, i64)>::new();
        for (line, sample) in text.split(',').zip(&mut input.rows.samples) {
            sample.time = random.i64(-1..2);
            let (stack, weight) = line.split_once(' ').unwrap();
            let weight: i64 = weight.parse().unwrap();
            expected.entry((sample.time, stack.rsplit(';').next().unwrap())).or_default().0 +=
                weight;
            for name in stack.split(';').collect::<BTreeSet<_>>() {
                expected.entry((sample.time, name)).or_default().1 += weight;
            }
        }
        let Ranking { names, slices, .. } =
            &rank(&mut input, &Presentation::default(), &RankingOptions::default()).unwrap();
        let found = slices.iter().flat_map(|slice| {
            slice
                .rows
                .iter()
                .map(|row| ((slice.start, &names[row.name]), (row.cost.own, row.cost.total)))
        });
        assert_eq!(found.collect::<BTreeMap<_, _>>(), expected, "seed {seed}");
    }
}

#[test]
fn a_sample_at_every_depth_of_a_deep_stack_is_no_quadratic_job() {
    let mut input = profile("f 0");
    let frame = input.tables.stacks.frame(input.rows.samples[0].stack);
    let mut stack = StackId::NONE;
    for _ in 0..200_000 {
        stack = input.tables.stacks.push(stack, frame);
        input.rows.push(Sample { stack, ..Sample::default() }, &[1]);
    }
    assert_eq!(ranked(input, &RankingOptions::default()), "f 200000 200000");
}
