use stackpipe_analysis::diff::{Comparison, Options, Sides};
use stackpipe_analysis::present::{Presentation, Root};
use stackpipe_analysis::transform::{Percent, Transforms};
use stackpipe_model::{Column, Profile, Result};

use crate::support::{compare, lines, profile, profile_in, set_task};

fn stacks(before: &[&str], after: &[&str], options: &Options) -> String {
    lines(&compare(before, after, options).unwrap().into_stacks().unwrap())
}

fn compare_one(before: Profile, after: Profile, options: &Options) -> Result<String> {
    let runs = Sides { before: vec![before], after: vec![after] };
    Ok(lines(&Comparison::new(runs, options, |_, _| None)?.into_stacks()?))
}

#[test]
fn new_and_vanished_stacks_are_both_there() {
    let (before, after) = (["m;gone 3, m;same 1"], ["m;new 5, m;same 1"]);
    let options = Options::default();
    assert_eq!(stacks(&before, &after, &options), "m;gone 3 0 -3, m;new 0 5 5, m;same 1 1 0");
    let changes = compare(&before, &after, &options).unwrap().changes(true).unwrap();
    let rows: Vec<_> =
        changes.rows.iter().map(|it| (&*it.name, it.own.change(), it.total.change())).collect();
    assert_eq!(rows, [("new", 5, 5), ("gone", -3, -3), ("m", 0, 2), ("same", 0, 0)]);
}

#[test]
fn ids_and_absolute_addresses_do_not_keep_stacks_apart() {
    let before = ["app.exe (40);Thread (44) CPU=3ms;0x7ff01000;0x7ff02000;a!f (1);a!0x10 2"];
    let after = ["app.exe (80);Thread (84) CPU=5ms;?!0x1b400000;a!f (1);a!0x10 3"];
    let expected = "app.exe;Thread;?!?;a!f (1);a!0x10 2 3 1";
    assert_eq!(stacks(&before, &after, &Options::default()), expected);

    let mut labelled = profile("f 5");
    set_task(&mut labelled, 0, "app.exe", 40, 44);
    let presentation =
        Presentation { roots: vec![Root::Pid, Root::Thread], ..Presentation::default() };
    let options = Options { presentation, ..Options::default() };
    let folded = profile("app.exe (80);Thread (84);f 7");
    assert_eq!(compare_one(labelled, folded, &options).unwrap(), "app.exe;Thread;f 5 7 2");
}

#[test]
fn sides_with_different_numbers_of_runs_compare_their_means() {
    let (before, after) = (["a 10", "a 11", "a 11"], ["a 12"]);
    let comparison = compare(&before, &after, &Options::default()).unwrap();
    let changes = comparison.changes(true).unwrap();
    assert_eq!((changes.total, changes.column.decimals), (Sides { before: 1067, after: 1200 }, 2));
    assert_eq!(lines(&comparison.into_stacks().unwrap()), "a 11 12 1");
}

#[test]
fn normalizing_compares_shares_and_rounding_keeps_the_total() {
    let options = Options { normalize: true, ..Options::default() };
    assert_eq!(stacks(&["a 10, b 30"], &["a 2, b 6"], &options), "a 2 2 0, b 6 6 0");
    assert_eq!(stacks(&["a 1, b 1, c 1"], &["a 1"], &options), "a 0 1 1, b 1 0 -1, c 0 0 0");
    let error = compare(&["a 1"], &[""], &options).unwrap_err().to_string();
    assert!(error.starts_with("run 1 after the change has no weight"), "{error}");
}

#[test]
fn folding_treats_both_sides_alike() {
    let transforms = Transforms { fold_below: Some(Percent(2.0)), ..Transforms::default() };
    let options = Options { transforms, ..Options::default() };
    assert_eq!(stacks(&["m 99, m;a 1"], &["m 96, m;a 4"], &options), "m 99 96 -3, m;a 1 4 3");
}

#[test]
fn the_weight_is_one_that_both_sides_have_in_one_unit() {
    let options = Options::default();
    let time = |name, lines| profile_in(&[Column::new(name, Column::NANOSECONDS)], lines);
    let columns = [Column::new("cpu", Column::NANOSECONDS), Column::new("samples", Column::COUNT)];
    let both = || profile_in(&columns, "a 2000 2");
    assert_eq!(compare_one(both(), profile("a 3"), &options).unwrap(), "a 2 3 1");
    assert_eq!(compare_one(both(), time("wall", "a 2500"), &options).unwrap(), "a 2000 2500 500");
    let error = compare_one(time("cpu", "a 1"), profile("a 1"), &options).unwrap_err().to_string();
    assert!(error.contains("cpu (nanoseconds) and samples (count) are different units"), "{error}");
}
