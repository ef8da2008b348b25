use stackpipe_model::{Column, Error, Grain, Profile, Reason};
use stackpipe_stacks::merge::Merger;

use crate::support::{lines, profile, profile_in, random_lines, set_task};

fn merger(profiles: impl IntoIterator<Item = Profile>) -> Merger {
    let mut merger = Merger::default();
    profiles.into_iter().for_each(|profile| merger.add(profile).unwrap());
    merger
}

fn column(name: &str, decimals: u32) -> Column {
    Column { decimals, ..Column::new(name, Column::COUNT) }
}

#[test]
fn columns_are_cut_to_the_shared_ones_and_widened() {
    let mut whole = profile_in(&[column("samples", 0), column("calls", 0)], "a;b 2 7, a 1 1");
    whole.ledger.drop_weight(Reason::Idle, 3);
    let fractional = profile_in(&[column("samples", 1)], "a;b 25, c 5");
    let sum = merger([whole, fractional]).finish().unwrap();
    assert_eq!(lines(&sum), "a 1, a;b 4.5, c 0.5");
    assert_eq!(sum.rows.samples.len(), 3);
    assert_eq!(sum.ledger.dropped[&Reason::Idle], 30);
    assert!(sum.ledger.warnings.first().unwrap().text.contains("calls (count) is left out"));
}

#[test]
fn a_failed_add_changes_nothing() {
    let mut merger = merger([profile("a 9000000000000000000"), profile("b 1")]);
    let other_unit = profile_in(&[Column::new("samples", Column::BYTES)], "c 1");
    assert!(merger.add(other_unit).unwrap_err().to_string().contains("samples (bytes)"));
    assert!(matches!(merger.add(profile("c 1, a 900000000000000000")), Err(Error::Overflow)));
    let wider = profile_in(&[column("samples", 1)], "c 1");
    assert!(matches!(merger.add(wider), Err(Error::Overflow)));
    assert_eq!(lines(&merger.finish().unwrap()), "a 9000000000000000000, b 1");
}

#[test]
fn an_empty_input_takes_no_column_away() {
    let empty = || profile_in(&[column("calls", 0)], "");
    let sum = merger([empty(), profile("a 1"), empty()]).finish().unwrap();
    assert_eq!((lines(&sum).as_str(), sum.ledger.warnings.len()), ("a 1", 0));
    assert_eq!(merger([empty()]).finish().unwrap().schema, empty().schema);
    assert!(Merger::default().finish().is_none());
}

#[test]
fn order_and_grouping_do_not_matter() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut input = |_| {
            let names = &["samples", "calls", "bytes"][..random.usize(2..=3)];
            let mut columns: Vec<_> = names.iter().map(|n| column(n, random.u32(..3))).collect();
            random.shuffle(&mut columns);
            let mut profile = profile_in(&columns, &random_lines(&mut random, columns.len()));
            profile.schema.default_column = random.usize(..columns.len());
            profile.schema.title = random.choice(["", "CPU", "Disk"]).unwrap().into();
            profile.schema.start_unix_ns = random.bool().then_some(1);
            profile.ledger.drop_weight(Reason::Idle, random.i64(0..3));
            profile
        };
        let mut inputs: Vec<_> = (0..5).map(&mut input).collect();
        let expected = merger(inputs.clone()).finish().unwrap();
        random.shuffle(&mut inputs);
        let mut grouped = merger(inputs.split_off(random.usize(..=5)));
        grouped.absorb(merger(inputs)).unwrap();
        let sum = grouped.finish().unwrap();
        assert_eq!(lines(&sum), lines(&expected), "seed {seed}");
        assert_eq!((sum.schema, sum.ledger), (expected.schema, expected.ledger), "seed {seed}");
    }
}

#[test]
fn rows_do_not_grow_with_the_inputs_unless_ids_are_wanted() {
    for (grain, rows) in [(Grain::COARSE, 1), (Grain::LABELLED, 20)] {
        let mut merger = Merger::new(grain);
        for pid in 1..=20 {
            let mut input = profile("a 1");
            set_task(&mut input, 0, "oven.exe", pid, 44);
            merger.add(input).unwrap();
        }
        assert_eq!(merger.finish().unwrap().rows.samples.len(), rows);
    }
}
