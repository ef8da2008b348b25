use stackpipe_model::{Column, Profile, Result};
use stackpipe_stacks::diff::{Comparison, DiffOptions, Sides};
use stackpipe_stacks::present::{Presentation, Root};
use stackpipe_stacks::transform::{Percent, Transforms};

use crate::support::{compare, lines, profile, profile_in, set_task};

fn stacks(before: &[&str], after: &[&str], options: &DiffOptions) -> String {
    lines(&compare(before, after, options).unwrap().into_stacks().unwrap())
}

fn compare_one(before: Profile, after: Profile, options: &DiffOptions) -> Result<String> {
    let runs = Sides { before: vec![before], after: vec![after] };
    Ok(lines(&Comparison::new(runs, options, |_, _| None)?.into_stacks()?))
}

#[test]
fn new_and_vanished_stacks_are_both_there() {
    let (before, after) = (["m;gone 3, m;same 1"], ["m;new 5, m;same 1"]);
    let options = DiffOptions::default();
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
    assert_eq!(stacks(&before, &after, &DiffOptions::default()), expected);

    let mut labelled = profile("f 5");
    set_task(&mut labelled, 0, "app.exe", 40, 44);
    let presentation =
        Presentation { roots: vec![Root::Pid, Root::Thread], ..Presentation::default() };
    let options = DiffOptions { presentation, ..DiffOptions::default() };
    let folded = profile("app.exe (80);Thread (84);f 7");
    assert_eq!(compare_one(labelled, folded, &options).unwrap(), "app.exe;Thread;f 5 7 2");
}

#[test]
fn ids_come_out_of_processes_and_threads_only() {
    let stacks = |before, after| stacks(&[before], &[after], &DiffOptions::default());
    assert_eq!(stacks("m;try (1) 2", "m;try (2) 3"), "m;try (1) 2 0 -2, m;try (2) 0 3 3");
    let steps = stacks("a.exe (4);step (1) 2, a.exe (4);step (2) 1", "a.exe (8);step (2) 3");
    assert_eq!(steps, "a.exe;step (1) 2 0 -2, a.exe;step (2) 1 3 2");
    let threads = stacks("nginx (7);io (8);f 1, nginx (7);io (9);f 1", "nginx (31);io (32);f 2");
    assert_eq!(threads, "nginx;io;f 2 2 0");
}

#[test]
fn classes_that_a_jvm_generates_line_up() {
    for (before, after, name) in [
        (
            "A$$Lambda$4.0x00007f0011223344.run",
            "A$$Lambda$9.0x00007e5566778899.run",
            "A$$Lambda.run",
        ),
        ("A$$Lambda/0x000000080012a000.get", "A$$Lambda/0x000000080012b400.get", "A$$Lambda.get"),
        ("A$$Lambda$3/18319.get", "A$$Lambda$5/455.get", "A$$Lambda.get"),
        ("LambdaForm$DMH/12.invoke", "LambdaForm$DMH/345.invoke", "LambdaForm$DMH.invoke"),
        ("$Proxy12.save", "$Proxy7.save", "$Proxy.save"),
    ] {
        let [before, after] = [before, after].map(|name| format!("{name} 1"));
        assert_eq!(stacks(&[&before], &[&after], &DiffOptions::default()), format!("{name} 1 1 0"));
    }
}

#[test]
fn a_module_that_has_names_on_one_side_only_is_compared_whole() {
    let named = "os!start;app!main;app!mix 6, os!start;app!main;os!read 2, os!start;os!? 1";
    let bare = "os!start;app!? 7, os!start;app!?;os!read 2, os!start;os!? 1";
    let profile =
        compare(&[named], &[bare], &DiffOptions::default()).unwrap().into_stacks().unwrap();
    let expected = "os!start;app!? 6 7 1, os!start;app!?;os!read 2 2 0, os!start;os!? 1 1 0";
    assert_eq!(lines(&profile), expected);
    assert!(profile.ledger.warnings.first().unwrap().text.ends_with("as a whole: app"));
}

#[test]
fn sides_with_different_numbers_of_runs_compare_their_means() {
    let (before, after) = (["a 10", "a 11", "a 11"], ["a 12"]);
    let comparison = compare(&before, &after, &DiffOptions::default()).unwrap();
    let changes = comparison.changes(true).unwrap();
    assert_eq!((changes.total, changes.column.decimals), (Sides { before: 1067, after: 1200 }, 2));
    assert_eq!(lines(&comparison.into_stacks().unwrap()), "a 11 12 1");
}

#[test]
fn normalizing_compares_shares_and_rounding_keeps_the_total() {
    let options = DiffOptions { normalize: true, ..DiffOptions::default() };
    assert_eq!(stacks(&["a 10, b 30"], &["a 2, b 6"], &options), "a 2 2 0, b 6 6 0");
    assert_eq!(stacks(&["a 1, b 1, c 1"], &["a 1"], &options), "a 0 1 1, b 1 0 -1, c 0 0 0");
    let error = compare(&["a 1"], &[""], &options).unwrap_err().to_string();
    assert!(error.starts_with("run 1 after the change has no weight"), "{error}");
}

#[test]
fn folding_treats_both_sides_alike() {
    let transforms = Transforms { fold_below: Some(Percent(2.0)), ..Transforms::default() };
    let options = DiffOptions { transforms, ..DiffOptions::default() };
    assert_eq!(stacks(&["m 99, m;a 1"], &["m 96, m;a 4"], &options), "m 99 96 -3, m;a 1 4 3");
}

#[test]
fn the_weight_is_one_that_both_sides_have_in_one_unit() {
    let options = DiffOptions::default();
    let time = |name, lines| profile_in(&[Column::new(name, Column::NANOSECONDS)], lines);
    let columns = [Column::new("cpu", Column::NANOSECONDS), Column::new("samples", Column::COUNT)];
    let both = || profile_in(&columns, "a 2000 2");
    assert_eq!(compare_one(both(), profile("a 3"), &options).unwrap(), "a 2 3 1");
    assert_eq!(compare_one(both(), time("wall", "a 2500"), &options).unwrap(), "a 2000 2500 500");
    let error = compare_one(time("cpu", "a 1"), profile("a 1"), &options).unwrap_err().to_string();
    assert!(error.contains("cpu (nanoseconds) and samples (count) are different units"), "{error}");
}
