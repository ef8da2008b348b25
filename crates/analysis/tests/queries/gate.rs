use fastrand::Rng;
use stackpipe_analysis::diff::{Comparison, Gate, Measure, Noise, Options, Sides, Verdict};
use stackpipe_analysis::transform::Percent;
use stackpipe_model::{Column, Profile};

use crate::support::{compare, profile, profile_in};

const GATE: Gate = Gate { budget: Percent(5.0), min_share: Percent(1.0) };
const TRIALS: u64 = 300;

fn judge(before: &[&str], after: &[&str]) -> Verdict {
    compare(before, after, &Options::default()).unwrap().judge(GATE).unwrap()
}

fn failed(verdict: &Verdict) -> Vec<(&str, Measure)> {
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
            let line = |(function, mean): (usize, &f64)| {
                let mean = mean * if function == 0 { of_first } else { of_others };
                format!("main;f{function} {:.0}", cost(random, function, mean, machine))
            };
            profile(&means.iter().enumerate().map(line).collect::<Vec<_>>().join(","))
        };
        let runs = Sides { before: [1.0; 2], after: growth }
            .map(|growth| (0..runs).map(|_| run(growth)).collect::<Vec<Profile>>());
        let verdict =
            Comparison::new(runs, &Options::default(), |_, _| None).unwrap().judge(GATE).unwrap();
        named += u64::from(failed(&verdict).contains(&("f0", Measure::Own)));
        any += u64::from(!verdict.regressions.is_empty());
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
fn with_one_run_a_side_the_counts_are_the_noise() {
    let few = judge(&["a 50, b 50"], &["a 60, b 50"]);
    assert_eq!((few.noise, failed(&few), few.within_noise), (Noise::Samples, vec![], 2));
    let many = judge(&["a 5000, b 95000"], &["a 6000, b 95000"]);
    assert_eq!(failed(&many), [("a", Measure::Own)]);
}

#[test]
fn time_is_as_noisy_as_the_samples_behind_it() {
    let columns = [Column::new("cpu", Column::NANOSECONDS), Column::new("samples", Column::COUNT)];
    let judge = |width, before, after| {
        let runs = Sides { before, after }.map(|lines| vec![profile_in(&columns[..width], lines)]);
        Comparison::new(runs, &Options::default(), |_, _| None).unwrap().judge(GATE).unwrap()
    };
    assert!(judge(2, "a 50000000 50", "a 60000000 60").regressions.is_empty());
    assert!(!judge(2, "a 50000000 5000", "a 60000000 6000").regressions.is_empty());
    let uncounted = judge(1, "a 100", "a 106");
    assert_eq!((uncounted.noise, uncounted.regressions.len()), (Noise::Unknown, 2));
    assert!(judge(1, "a 100", "a 105").regressions.is_empty());
}

#[test]
fn the_total_callers_and_new_functions_are_tested_but_small_ones_are_not() {
    let twice = |before, after| judge(&[before, before], &[after, after]);
    assert_eq!(failed(&twice("a 1000, b 1", "a 1000, b 9")), []);
    assert_eq!(failed(&twice("a 1000", "a 1000, new 20")), [("new", Measure::Own)]);
    let spread_out = twice("a 1000, p;x 6, p;y 6", "a 1000, p;x 9, p;y 9");
    assert_eq!(failed(&spread_out), [("p", Measure::Total)]);
    assert_eq!(failed(&twice("a 100", "a 110")), [("", Measure::Run), ("a", Measure::Own)]);
}

#[test]
fn shares_ignore_a_longer_recording() {
    let options = Options { normalize: true, ..Options::default() };
    let mut longer = compare(&["a 3000, b 7000"], &["a 9000, b 21000"], &options).unwrap();
    assert_eq!(failed(&longer.judge(GATE).unwrap()), []);
}

#[test]
fn an_empty_run_does_not_pass() {
    let mut comparison = compare(&["a 5"], &[""], &Options::default()).unwrap();
    assert!(comparison.judge(GATE).unwrap_err().to_string().contains("nothing to judge"));
}
