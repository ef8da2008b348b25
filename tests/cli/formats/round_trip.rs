use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::fold;

const FORMATS: [&str; 9] =
    ["folded", "pprof", "speedscope", "kc", "wt", "profiler-tab", "csv", "perfview", "stream"];

/// Names that look like the syntax of one format or another.
const NAMES: [&str; 24] = [
    "main",
    "app!run",
    "app.exe (40)",
    "nt!operator()",
    "m!operator!=",
    "m! ?? ::`string'",
    "lib+0x10",
    "m!f+0x1c",
    "m!f(int n = 3)",
    "m!f rax = 1f",
    "m!f [a.c @ 3]",
    "0x1234",
    "_!x",
    "Call Site",
    "...",
    "=SUM(A1)",
    "'=x",
    "\"quoted\" m!f",
    "a,b<c, d>",
    "50%3B",
    "m!-[A b]",
    "<svg>&amp",
    "größe!計算",
    "?!?",
];

type Stacks = BTreeMap<Vec<String>, i64>;

fn random_stacks(seed: u64) -> Stacks {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut stacks: Vec<Vec<String>> = vec![Vec::new()];
    for _ in 0..random.usize(1..60) {
        let mut stack = stacks[random.usize(..stacks.len())].clone();
        stack.truncate(random.usize(..=stack.len()));
        stack.extend((0..random.usize(1..5)).map(|_| NAMES[random.usize(..NAMES.len())].into()));
        stacks.push(stack);
    }
    stacks.into_iter().skip(1).map(|stack| (stack, random.i64(1..20))).collect()
}

fn folded_text(stacks: &Stacks) -> String {
    stacks.iter().map(|(stack, weight)| format!("{} {weight}\n", stack.join(";"))).collect()
}

/// The stacks of `input` and their default weights.
#[track_caller]
fn stacks_in(input: &[u8]) -> Stacks {
    let mut stacks = Stacks::new();
    for row in fold("--to jsonl", input).json_lines() {
        let weight = row.as_object().unwrap().values().find_map(Value::as_i64).unwrap();
        *stacks.entry(serde_json::from_value(row["stack"].clone()).unwrap()).or_default() += weight;
    }
    stacks
}

#[track_caller]
fn convert(format: &str, input: impl AsRef<[u8]>) -> Vec<u8> {
    fold(&format!("--to {format}"), input).bytes()
}

#[test]
fn random_profiles_survive_every_ordered_pair_of_formats() {
    for (seed, first) in (0..).zip(FORMATS) {
        let stacks = random_stacks(seed);
        let once = convert(first, folded_text(&stacks));
        for second in FORMATS {
            assert_eq!(
                stacks_in(&convert(second, &once)),
                stacks,
                "{first}, {second}, seed {seed}"
            );
        }
    }
}

#[test]
fn a_stack_of_ten_thousand_frames_goes_through_every_format() {
    let stacks =
        Stacks::from([((0..10_000).map(|depth| format!("m!f{}", depth % 97)).collect(), 2)]);
    let text = folded_text(&stacks);
    for format in FORMATS {
        assert!(stacks_in(&convert(format, &text)) == stacks, "{format}");
    }
    for flags in ["--to svg", "--to svg --timeline"] {
        assert_eq!(fold(flags, &text).text().matches("<title>m!f").count(), 10_000);
    }
}

#[test]
fn empty_profiles_and_empty_stacks_go_through_every_format() {
    let empty_stack = "samples,stack\n3,\n2,a\n";
    for format in FORMATS {
        let back = fold(&format!("--from {format}"), convert(format, "samples,stack\n"));
        assert_ne!(back.stderr, "", "{format} says why the result is empty");
        assert_eq!(back.text(), "", "{format}");
        assert_eq!(
            fold("", convert(format, empty_stack)).text(),
            "[no stack] 3\na 2\n",
            "{format}"
        );
    }
    assert!(fold("--to svg", "samples,stack\n").text().contains("0 samples"));
    assert!(fold("--to svg", empty_stack).text().contains("[no stack] (3 samples"));
}

#[test]
fn fractions_are_kept_or_refused() {
    let text = "a;b 2.25\na;c 4\n";
    for format in FORMATS {
        match format {
            "kc" | "wt" => drop(fold(&format!("--to {format}"), text).fails("fractional")),
            _ => assert_eq!(fold("", convert(format, text)).text(), text, "{format}"),
        }
    }
}

#[test]
fn labels_and_columns_survive_where_the_format_has_them() {
    let table = "process,pid,thread,tid,cpu,label_phase,wait_ns,size_bytes,stack\n\
                 mill.exe,40,grinder,44,0,warm,1500,64,a%3Bb;c\n";
    let expected = json!({
        "process": "mill.exe", "pid": 40, "thread": "grinder", "tid": 44, "cpu": 0,
        "label_phase": "warm", "wait_ns": 1500, "size_bytes": 64, "leaf": "c", "stack": ["a;b", "c"],
    });
    for format in ["pprof", "csv", "stream"] {
        assert_eq!(fold("--to jsonl", convert(format, table)).json(), expected, "{format}");
    }
    let lossy = fold("--group-by pid,thread,cpu", table).says("the unit and size").says("`a:b`");
    assert_eq!(lossy.text(), "mill.exe (40);grinder (44);CPU 0;a:b;c 1500\n");
    assert!(!fold("--value size", table).stderr.contains("no place"));
}

#[test]
fn what_other_profilers_write_is_recognised_and_goes_to_every_writer() {
    use stackpipe::jobs::Fold;
    use stackpipe::{Input, Job, Query};

    let seeds = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/seeds");
    let formats =
        ["perf-script", "cpuprofile", "perfview", "dtrace", "sample", "xctrace", "vtune", "vsprof"];
    for format in formats {
        for entry in seeds.join(format).read_dir().unwrap() {
            let path = entry.unwrap().path();
            let bytes = std::fs::read(&path).unwrap();
            assert_eq!(fold("", &bytes), fold(&format!("--from {format}"), &bytes), "{path:?}");
            let mut query = Query::new([Input::new(&path)]);
            // kc would repeat a stack for each nanosecond.
            let is_time = format == "vtune";
            query.value = (!is_time && format != "vsprof").then(|| "samples".into());
            let written = |to| {
                let mut out = Vec::new();
                query
                    .run(&Fold::default(), to, &mut out)
                    .unwrap_or_else(|error| panic!("{path:?} to {to}: {error}"));
                out
            };
            let total = |bytes: &[u8]| fold("", bytes).folded().values().sum::<i64>();
            let expected = total(&written(stackpipe::Format::FOLDED));
            assert!(expected > 0);
            for to in Fold::default().formats().into_iter().filter(|to| !(is_time && to.0 == "kc"))
            {
                let out = written(to);
                assert!(!out.is_empty(), "{path:?} to {to}");
                if FORMATS.contains(&to.0) {
                    let milliseconds = is_time && to.0 == "perfview";
                    let factor = if milliseconds { 1_000_000 } else { 1 };
                    assert_eq!(total(&out) * factor, expected, "{path:?} to {to}");
                }
            }
        }
    }
}
