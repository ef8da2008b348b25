use fastrand::Rng;
use stackpipe_model::{Column, Profile};
use stackpipe_stacks::diff::{
    Comparison, CostKind, Decision, DiffOptions, Gate, Noise, Sides, Verdict,
};
use stackpipe_stacks::transform::Percent;

use crate::support::{compare, profile_in};

const GATE: Gate = Gate { budget: Percent(5.0), min_share: Percent(1.0) };
const TRIALS: u64 = 300;

fn judge(before: &[&str], after: &[&str]) -> Verdict {
    compare(before, after, &DiffOptions::default()).unwrap().judge(GATE).unwrap()
}

fn judge_profiles(runs: Sides<Vec<Profile>>) -> Verdict {
    Comparison::new(runs, &DiffOptions::default(), |_, _| None).unwrap().judge(GATE).unwrap()
}

/// A run of `main;f0`, `main;f1` and so on. If `is_sampled`, each unit is a sample of 1 ms.
fn run_of(costs: &[f64], is_sampled: bool) -> Profile {
    let columns = [Column::new("samples", Column::COUNT), Column::new("cpu", Column::NANOSECONDS)];
    let line = |(function, cost): (usize, &f64)| {
        let cost = cost.round().max(0.0);
        let time = if is_sampled { format!(" {}", cost * 1e6) } else { String::new() };
        format!("main;f{function} {cost}{time}")
    };
    let lines = costs.iter().enumerate().map(line).collect::<Vec<_>>().join(",");
    profile_in(&columns[..if is_sampled { 2 } else { 1 }], &lines)
}

fn failed(verdict: &Verdict) -> Vec<(&str, CostKind)> {
    verdict.regressions.iter().map(|it| (it.name.as_str(), it.measure)).collect()
}

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (std::f64::consts::TAU * random.f64()).cos()
}

/// How many of the seeded trials name `f0` and how many raise any alarm. `cost` gives the cost of
/// a function in one run, from its number, its true mean and the run's own normal deviate.
fn alarms(
    runs: usize,
    growth: [f64; 2],
    cost: impl Fn(&mut Rng, usize, f64, f64) -> f64,
) -> (u64, u64) {
    let (mut named, mut any) = (0, 0);
    for seed in 0..TRIALS {
        let random = &mut Rng::with_seed(seed);
        let means: Vec<_> = (0..30).map(|_| 2000.0 + 4000.0 * random.f64()).collect();
        let mut run = |[of_first, of_others]: [f64; 2]| {
            let machine = normal(random);
            let cost = |(function, mean): (usize, &f64)| {
                let mean = mean * if function == 0 { of_first } else { of_others };
                cost(random, function, mean, machine)
            };
            run_of(&means.iter().enumerate().map(cost).collect::<Vec<_>>(), false)
        };
        let sides = Sides { before: [1.0; 2], after: growth }
            .map(|growth| (0..runs).map(|_| run(growth)).collect::<Vec<Profile>>());
        let verdict = judge_profiles(sides);
        named += u64::from(failed(&verdict).contains(&("f0", CostKind::Own)));
        // Single runs are simulated as independent counts, whose total no timer would give.
        any += u64::from(failed(&verdict).iter().any(|it| runs > 1 || it.1 != CostKind::Run));
    }
    (named, any)
}

fn three_percent(random: &mut Rng, _: usize, mean: f64, _: f64) -> f64 {
    mean * (1.0 + 0.03 * normal(random))
}

#[test]
fn five_noisy_runs_raise_at_most_one_false_alarm_in_a_hundred() {
    assert!(alarms(5, [1.0, 1.0], three_percent).1 <= TRIALS / 100);
}

#[test]
fn five_noisy_runs_catch_a_fifth_more_99_times_in_a_hundred() {
    assert!(alarms(5, [1.2, 1.0], three_percent).0 >= TRIALS * 99 / 100);
}

#[test]
fn noise_that_hits_whole_runs_costs_little_power() {
    let cost = |_: &mut Rng, _, mean: f64, machine: f64| mean * (1.0 + 0.03 * machine);
    assert!(alarms(5, [1.0, 1.0], cost).1 <= TRIALS / 100);
    assert!(alarms(5, [1.2, 1.0], cost).0 >= TRIALS * 98 / 100);
}

#[test]
fn a_few_very_noisy_functions_are_not_held_to_the_others_standard() {
    let cost = |random: &mut Rng, function, mean: f64, _| {
        mean * (1.0 + if function < 3 { 0.2 } else { 0.02 } * normal(random))
    };
    assert!(alarms(5, [1.0, 1.0], cost).1 <= TRIALS / 100);
}

/// The rate is 1 in 100 by design; the bound leaves room for the luck of the seeds.
#[test]
fn growth_of_exactly_the_budget_everywhere_seldom_fails() {
    assert!(alarms(5, [1.05, 1.05], three_percent).1 <= TRIALS * 2 / 100);
    let counted = |random: &mut Rng, _, mean: f64, _| mean + mean.sqrt() * normal(random);
    assert!(alarms(1, [1.05, 1.05], counted).1 <= TRIALS * 2 / 100);
}

#[test]
fn equal_pairs_of_five_runs_pass_99_times_in_a_hundred() {
    const PAIRS: u64 = 500;
    // Five large functions with 3% noise, and forty just above the least share with 25%.
    for has_small_functions in [false, true] {
        let passes = |seed: &u64| {
            let random = &mut Rng::with_seed(*seed);
            let mut run = || {
                let mut costs = Vec::new();
                costs.extend((0..5).map(|_| 10_000.0 * (1.0 + 0.03 * normal(random))));
                let spread = if has_small_functions { 0.25 } else { 0.03 };
                costs.extend((0..40).map(|_| 1_250.0 * (1.0 + spread * normal(random))));
                run_of(&costs, false)
            };
            let runs = Sides::<()>::default().map(|()| (0..5).map(|_| run()).collect());
            judge_profiles(runs).decision() == Decision::Pass
        };
        assert!((0..PAIRS).filter(passes).count() as u64 >= PAIRS * 99 / 100);
    }
}

/// Seeded costs of a few functions on both sides, of which one grows, and the rest may make room.
fn grown(random: &mut Rng) -> Sides<Vec<f64>> {
    let scale = 10f64.powi(random.i32(1..5));
    let before: Vec<_> =
        (0..random.usize(1..25)).map(|_| (scale * (0.2 + random.f64())).round()).collect();
    let rest = if random.bool() { 1.0 } else { 0.8 };
    let mut after: Vec<_> = before.iter().map(|cost| (cost * rest).round()).collect();
    after[0] = (before[0] * (1.0 + 2.0 * random.f64().powi(2))).round();
    Sides { before, after }
}

#[test]
fn more_runs_that_agree_never_give_a_milder_verdict() {
    let mut seen = std::collections::BTreeSet::new();
    for seed in 0..TRIALS {
        let random = &mut Rng::with_seed(seed);
        let (costs, is_sampled) = (grown(random), random.bool());
        let mut runs = costs.clone().map(|costs| vec![run_of(&costs, is_sampled)]);
        let mut worst = Decision::Pass;
        for _ in 0..8 {
            let decision = judge_profiles(runs.clone()).decision();
            assert!(decision >= worst, "seed {seed}");
            worst = decision;
            seen.insert(decision);
            let side = if random.bool() { &mut runs.before } else { &mut runs.after };
            side.push(side[0].clone());
        }
    }
    assert_eq!(seen.len(), 3);
}

#[test]
fn no_number_of_runs_and_no_noise_turns_growth_that_matters_into_a_pass() {
    let mut tried = 0;
    for seed in 0..TRIALS {
        let random = &mut Rng::with_seed(seed);
        let (costs, is_sampled) = (grown(random), random.bool());
        let totals = costs.clone().map(|costs| costs.iter().sum::<f64>());
        let share = (costs.after[0] - 1.05 * costs.before[0]) / totals.before;
        let least_share = if is_sampled { 0.0501 } else { 0.0101 };
        if share < least_share && totals.after < 1.0501 * totals.before {
            continue;
        }
        tried += 1;
        let mut runs = costs.clone().map(|costs| vec![run_of(&costs, is_sampled)]);
        for _ in 0..5 {
            assert_ne!(judge_profiles(runs.clone()).decision(), Decision::Pass, "seed {seed}");
            // Two more runs, as far above the means as below them.
            let (side, costs) = match random.bool() {
                true => (&mut runs.before, &costs.before),
                false => (&mut runs.after, &costs.after),
            };
            let noise = random.f64().powi(2);
            let errors: Vec<_> =
                costs.iter().map(|it| (it * noise * random.f64()).floor()).collect();
            for sign in [1.0, -1.0] {
                let costs = costs.iter().zip(&errors).map(|(cost, error)| cost + sign * error);
                side.push(run_of(&costs.collect::<Vec<_>>(), is_sampled));
            }
        }
    }
    assert!(tried > TRIALS / 3);
}

#[test]
fn a_third_run_with_ordinary_noise_hides_nothing() {
    assert_eq!(failed(&judge(&["a 2000", "a 2060"], &["a 3400"]))[0], ("", CostKind::Run));
    let small = judge(&["a 2000, b 98000", "a 2040, b 98000"], &["a 2600, b 98000"]);
    assert_eq!(small.decision(), Decision::CannotTell);
}

#[test]
fn known_samples_are_noisy_in_functions_but_not_in_the_total() {
    let judge = |before: &[f64], after: &[f64]| {
        judge_profiles(Sides { before, after }.map(|costs| vec![run_of(costs, true)]))
    };
    let moved = judge(&[100.0, 900.0], &[125.0, 875.0]);
    assert_eq!((moved.noise, moved.decision()), (Noise::Samples, Decision::Pass));
    assert_eq!(judge(&[400.0, 600.0], &[480.0, 520.0]).decision(), Decision::CannotTell);
    assert_eq!(failed(&judge(&[4000.0, 6000.0], &[4800.0, 5200.0])), [("f0", CostKind::Own)]);
    assert_eq!(failed(&judge(&[500.0, 500.0], &[550.0, 550.0])), [("", CostKind::Run)]);
}

#[test]
fn other_weights_have_no_sampling_noise_to_hide_in() {
    let judge = |columns: &[Column], before, after| {
        judge_profiles(Sides { before, after }.map(|lines| vec![profile_in(columns, lines)]))
    };
    let fractions = Column { decimals: 1, ..Column::new("samples", Column::COUNT) };
    let exact = [fractions, Column::new("count", Column::COUNT), Column::new("cpu", Column::BYTES)];
    for column in exact {
        let verdict = judge(&[column], "a 100, b 100", "a 106, b 94");
        assert_eq!((verdict.noise, failed(&verdict)), (Noise::Unknown, vec![("a", CostKind::Own)]));
    }
    let waits = [Column::new("wait", Column::NANOSECONDS), Column::new("samples", Column::COUNT)];
    assert_eq!(failed(&judge(&waits, "a 10 1, b 90 1", "a 20 1, b 80 1")), [("a", CostKind::Own)]);
    // Whole numbers with no unit may be samples or not, so neither other verdict is safe.
    let bare = judge(&[Column::new("samples", Column::COUNT)], "a 10, b 90", "a 13, b 87");
    assert_eq!((bare.noise, bare.decision()), (Noise::Unknown, Decision::CannotTell));
}

#[test]
fn the_deepest_frames_that_explain_a_growth_are_named() {
    let named = |before, after| {
        let verdict = judge(&[before, before], &[after, after]);
        let functions = failed(&verdict).into_iter().filter(|it| it.1 != CostKind::Run);
        functions.map(|(name, measure)| format!("{name} {measure:?}")).collect::<Vec<_>>()
    };
    assert_eq!(named("m;p;q;x 100, m;p 50", "m;p;q;x 200, m;p 50"), ["x Own"]);
    assert_eq!(named("m;p;x 100, m;p 50", "m;p;x 200, m;p 90"), ["x Own", "p Own"]);
    // Most calls of `x` are as before, so its one caller that changed is the cause.
    assert_eq!(named("m;p;q;x 30, m;x 1000", "m;p;q;x 60, m;x 1000"), ["q Total"]);
    let both = named("m;p;y 100, m;p;x 30, m;x 1000", "m;p;y 200, m;p;x 60, m;x 1000");
    assert_eq!(both, ["y Own", "p Total"]);
    assert_eq!(named("r;r;r;x 100", "r;r;r;x 200"), ["x Own"]);
}

#[test]
fn the_total_callers_and_new_functions_are_tested_but_small_ones_are_not() {
    let twice = |before, after| judge(&[before, before], &[after, after]);
    assert_eq!(failed(&twice("a 1000, b 1", "a 1000, b 9")), []);
    assert_eq!(failed(&twice("a 1000", "a 1000, new 20")), [("new", CostKind::Own)]);
    let spread_out = twice("a 1000, p;x 6, p;y 6", "a 1000, p;x 9, p;y 9");
    assert_eq!(failed(&spread_out), [("p", CostKind::Total)]);
    assert_eq!(failed(&twice("a 100", "a 110")), [("", CostKind::Run), ("a", CostKind::Own)]);
}

#[test]
fn shares_ignore_a_longer_recording() {
    let options = DiffOptions { normalize: true, ..DiffOptions::default() };
    let mut longer = compare(&["a 3000, b 7000"], &["a 9000, b 21000"], &options).unwrap();
    assert_eq!(failed(&longer.judge(GATE).unwrap()), []);
}

#[test]
fn an_empty_run_does_not_pass() {
    let mut comparison = compare(&["a 5"], &[""], &DiffOptions::default()).unwrap();
    assert!(comparison.judge(GATE).unwrap_err().to_string().contains("nothing to judge"));
}
