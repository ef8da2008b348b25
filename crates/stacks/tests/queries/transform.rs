use stackpipe_model::FrameKind::{Kernel, Managed, Native};
use stackpipe_model::{Grain, Profile, Reason, Sample, Setting, Symbol};
use stackpipe_stacks::pattern::GroupRule;
use stackpipe_stacks::present::Presentation;
use stackpipe_stacks::transform::{By, Percent, Transforms};

use crate::support::{lines, patterns, profile, random_lines, set_label, set_task, traced_stack};

/// The transforms of flags that `&` separates, such as `fold=a & invert`.
fn transforms(flags: &str) -> Transforms {
    let mut all = Transforms::default();
    for flag in flags.split(" & ") {
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        match name {
            "label" => all.labels.push(value.parse().unwrap()),
            "group" => all.group = GroupRule::list(value).unwrap(),
            "exclude" => all.exclude = patterns(value),
            "include" => all.include = patterns(value),
            "fold" => all.fold = patterns(value),
            "root-at" => all.root_at = patterns(value),
            "prune-at" => all.prune_at = patterns(value),
            "by" => all.by = vec![value.parse().unwrap()],
            "fold-below" => all.fold_below = Some(value.parse().unwrap()),
            "managed-only" => all.managed_only = true,
            "merge-recursion" => all.merge_recursion = true,
            "invert" => all.invert = true,
            _ => panic!("{flag}"),
        }
    }
    all
}

fn apply(flags: &str, mut profile: Profile) -> Profile {
    transforms(flags).apply(&mut profile, &Presentation::default(), 0, Grain::COARSE).unwrap();
    profile
}

fn refusal(flags: &str, mut profile: Profile) -> String {
    let result = transforms(flags).apply(&mut profile, &Presentation::default(), 0, Grain::COARSE);
    result.unwrap_err().to_string()
}

#[track_caller]
fn check(flags: &str, input: &str, expected: &str) {
    assert_eq!(lines(&apply(flags, profile(input))), expected);
}

#[test]
fn a_group_replaces_the_name_and_later_rules_see_the_new_one() {
    check("group={%}!->module $1", "a!x;a!y;b!x;a!z 1", "module a;module b;module a 1");
    check("group=a!->first;first->second;a!->never", "a!x;b!x 1", "second;b!x 1");
    check("group=[my groups] a!->A", "a!x 1", "A 1");
    check("group=[unknown]->U", "[unknown];u 1", "U;u 1");
    check("group={%}!{%}->$2x $& $$ $ $9", "a!b 1", "bx a!b $ $  1");
    check("group=^%!", "a!x;a!y 1", "a! 1");
}

#[test]
fn perfviews_preset_for_classes_works_without_parameter_lists() {
    let preset = "group=[group classes] {%!*}.%(->class $1;{%!*}::->class $1";
    let input = "a!Shop.Till.Add;a!Shop.Till.Sum(int);b!Oven::bake;c!main 1";
    check(preset, input, "class a!Shop.Till;class b!Oven;c!main 1");
}

#[test]
fn an_entry_group_shows_where_it_was_entered() {
    let input = "app!main;os!open;os!lock;app!callback;os!close;os!free 1";
    let expected = "app!main;OS <<os!open>>;app!callback;OS <<os!close>> 1";
    check("group=os!=>OS;OS->never", input, expected);
    check("group=os!=>OS & fold=callback", input, "app!main;OS <<os!open>> 1");
}

#[test]
fn an_empty_name_is_an_exception() {
    check("group=app!->;!=>OTHER", "app!main;os!open;io!read 1", "app!main;OTHER <<os!open>> 1");
}

#[test]
fn grouping_merges_direct_recursion_and_nothing_else_does_by_default() {
    check("group=z->Z", "a;a;b;a;z 1", "a;b;a;Z 1");
    check("include=a", "a;a;b 1", "a;a;b 1");
    check("merge-recursion", "a;a;b;a;a;a 1", "a;b;a 1");
}

#[test]
fn include_needs_every_entry_and_exclude_any() {
    let input = "m;a 1, m;a;b 2, m;b 4, m;c 8";
    check("include=a;b", input, "m;a;b 2");
    check("include=a|b", input, "m;a 1, m;a;b 2, m;b 4");
    check("exclude=a;b", input, "m;c 8");
    check("group=a->G & include=G", input, "m;G 1, m;G;b 2");
    assert!(refusal("group=a->G & include=a", profile(input)).contains("matches no frame"));
}

#[test]
fn fold_gives_self_cost_to_the_caller_and_spares_the_outermost_frame() {
    check("fold=a", "m;a 1, m;a;b 2, a;b 4, a;a 8", "a 8, a;b 4, m 1, m;b 2");
    check("fold=a & exclude=a", "m;a 1, m;b 2", "m;b 2");
    check("fold=a & include=a", "m;a 1, a;b 2", "a;b 2");
}

#[test]
fn under_a_process_the_first_frame_folds_unless_it_is_the_only_one() {
    let mut input = profile("a;b 1, a;a 2");
    (0..2).for_each(|row| set_task(&mut input, row, "app.exe", 40, 44));
    assert_eq!(lines(&apply("fold=^a", input)), "a 2, b 1");
}

#[test]
fn fold_below_needs_both_the_call_and_its_name_to_be_light() {
    let input = "m;big 84, m;rare;big 2, m;x;wide 4, m;y;wide 3, m;x 3, m;y 4";
    check("fold-below=7%", input, "m 2, m;big 84, m;x 3, m;x;wide 4, m;y 4, m;y;wide 3");
    check("fold-below=5%", "m 98, m;BROKEN;a 1, z;b 1", "m 98, m;BROKEN 1, z 1");
    check("fold-below=5%", "m 100, m;x 50, m;y;x -50", "m 100, m;x 50, m;y;x -50");
    check("exclude=big & fold-below=5%", "m;big 990, m;a 10", "m;a 10");
}

#[test]
fn stacks_are_cut_at_the_outermost_match_and_turned() {
    let input = "m;a;b;a;c 1, m;d 2";
    check("root-at=a", input, "a;b;a;c 1");
    check("prune-at=a", input, "m;a 1, m;d 2");
    check("invert", input, "c;a;b;a;m 1, d;m 2");
}

#[test]
fn by_module_comes_after_the_patterns() {
    let input = "BROKEN;a!x;a!y;b!x;operator!= 1, a!z 2";
    check("by=module & include=a!y", input, "BROKEN;a;b;? 1");
    check("by=module & group=b!=>B", input, "BROKEN;a;B;? 1, a 2");
}

fn tasks() -> Profile {
    let mut input = profile("a 1, b 2, c 4");
    set_task(&mut input, 0, "oven.exe", 40, 44);
    set_task(&mut input, 1, "oven.exe", 40, 48);
    set_task(&mut input, 2, "till.exe", 80, 84);
    set_label(&mut input, 1, "context", "DPC");
    input.rows.samples[2].cpu = Some(0);
    input
}

#[test]
fn filters_see_processes_threads_and_labels() {
    for (flags, expected) in [
        ("include=oven.exe", "a 1, b 2"),
        ("include=^Process% oven (40)", "a 1, b 2"),
        ("exclude=Thread (48)", "a 1, c 4"),
        ("label=context=dpc", "b 2"),
        ("label=cpu=0", "c 4"),
        ("label=tid=44 & label=tid=84", "a 1, c 4"),
        ("label=tid=44 & label=pid=80", ""),
        ("by=process", "oven.exe 1, oven.exe;[DPC] 2, till.exe 4"),
        ("by=cpu", "CPU 0 4, [no cpu] 3"),
    ] {
        assert_eq!(lines(&apply(flags, tasks())), expected, "{flags}");
    }
    let by_typo = Transforms { by: vec!["modul".parse::<By>().unwrap()], ..Transforms::default() };
    let error = by_typo.apply(&mut tasks(), &Presentation::default(), 0, Grain::COARSE);
    assert!(error.unwrap_err().to_string().contains("no sample has a `modul`"));
}

#[test]
fn a_pattern_that_matches_nothing_says_so() {
    for flag in ["exclude", "group", "fold", "root-at", "prune-at"] {
        let ledger = apply(&format!("{flag}=a;typo"), profile("a 1")).ledger;
        assert_eq!(
            Vec::from_iter(ledger.warnings.iter().map(ToString::to_string)),
            [format!("`{}` `typo` matches nothing", flag.replace('-', "_"))]
        );
    }
    for flags in ["include=a;typo", "include=process", "root-at=typo", "label=cpu=9"] {
        assert!(refusal(flags, tasks()).contains("` matches no"), "{flags}");
    }
}

fn traced() -> Profile {
    let (clr, app) = (r"C:\Windows\clr.dll", r"C:\oven\app.exe");
    let start = [(Native, clr, "", 1), (Native, clr, "", 2), (Managed, app, "Main", 3)];
    let jit = [(Native, clr, "Jit", 4), (Kernel, "nt.exe", "Fault", 5)];
    let callback = [(Native, clr, "Stub", 6), (Managed, app, "Bake", 7)];
    let mut input = profile("");
    let stacks = [[&start[..], &jit].concat(), [&start[..], &callback].concat(), jit.into()];
    for (frames, weight) in stacks.iter().zip([1, 2, 4]) {
        let stack = traced_stack(&mut input.tables, frames);
        input.rows.push(Sample { stack, ..Sample::default() }, &[weight]);
    }
    input
}

#[test]
fn managed_only_charges_the_runtime_to_its_managed_caller() {
    let output = apply("managed-only", traced());
    assert_eq!(lines(&output), "app!Main 1, app!Main;app!Bake 2");
    assert_eq!(output.ledger.dropped[&Reason::Filtered(Setting::ManagedOnly)], 4);
    assert_eq!(lines(&apply("managed-only & include=jit", traced())), "app!Main 1");
    assert_eq!(apply("managed-only", profile("a 1")).ledger.if_empty.len(), 2);
}

#[test]
fn patterns_see_the_path_and_unnamed_frames_keep_their_addresses() {
    let output = apply(r"group=\oven\%!=>MINE & include=^C:\Windows\clr!stub", traced());
    assert_eq!(lines(&output), "clr!?;clr!?;MINE <<app!Main>>;clr!Stub;MINE <<app!Bake>> 2");
    let frames = output.tables.stacks.leaf_first(output.rows.samples[0].stack);
    let addresses: Vec<_> = frames.map(|frame| output.tables.frames[frame].address).collect();
    assert_eq!(addresses, [None, Some(6), None, Some(2), Some(1)]);
}

#[test]
fn an_inlined_function_is_a_frame_of_its_own() {
    let mut input = profile("");
    let frames = [(Native, "app.exe", "main", 1), (Native, "app.exe", "", 2)];
    let stack = traced_stack(&mut input.tables, &frames);
    let symbol = |name| Symbol { function: input.tables.texts.intern(name), ..Symbol::default() };
    let symbols = ["bake", "knead"].map(symbol).into();
    input.tables.symbols.insert(input.tables.stacks.frame(stack), symbols);
    input.rows.push(Sample { stack, ..Sample::default() }, &[1]);

    assert_eq!(lines(&apply("fold=knead", input.clone())), "app!main;app!bake 1");
    let output = apply("fold=bake", input);
    assert_eq!(lines(&output), "app!main;app!knead 1");
    assert!(output.used_frames().iter().all(|&frame| !output.tables.frames[frame].inlined));
}

#[test]
fn weight_in_is_weight_out_plus_weight_dropped() {
    let keeping = [
        "group=a!=>A;!y->Y",
        "fold=b!",
        "prune-at=c!z",
        "by=module",
        "fold-below=20%",
        "merge-recursion",
        "invert",
    ];
    let dropping = ["include=!x", "exclude=a!z", "root-at=b!|c!"];
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        let input = profile(&random_lines(&mut random, 1));
        let may_drop = &dropping[..random.usize(..2) * dropping.len()];
        let mut flags: Vec<_> = keeping.iter().chain(may_drop).copied().collect();
        random.shuffle(&mut flags);
        let output = apply(&flags[..random.usize(1..=flags.len())].join(" & "), input.clone());
        let dropped: i64 = output.ledger.dropped.values().sum();
        assert_eq!(output.rows.total(0).unwrap() + dropped, input.rows.total(0).unwrap());
        assert!(dropped == 0 || !may_drop.is_empty(), "seed {seed}");
    }
}

#[test]
fn a_share_needs_its_sign() {
    assert_eq!(" 2.5 %".parse::<Percent>().unwrap(), Percent(2.5));
    for wrong in ["5", "0.05", "-1%", "%", "1,5%", "NaN%"] {
        assert!(wrong.parse::<Percent>().is_err(), "{wrong}");
    }
}
