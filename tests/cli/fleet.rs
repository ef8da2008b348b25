//! Many inputs at once, and the recipes of `docs/queries.md`, which run as they are written there.

use std::collections::BTreeMap;

use serde_json::Value;
use stackpipe_testkit::Script;

use crate::support::{Outcome, Scratch, peer, scratch, tool};

const TRACES: u32 = 7;

/// A folder with traces of different machines, which `traces.txt` lists.
fn fleet() -> Scratch {
    let folder = scratch();
    let mut list = String::new();
    for number in 1..=TRACES {
        let (mut script, pid, name) =
            (Script::default(), number * 40, format!("shop {number}/cpu.etl"));
        script.process(pid, "oven.exe").thread(pid, pid + 4);
        for sample in 1..=number * 3 {
            let stack = format!(
                "ntdll!start;oven!Bake;oven!Step{};oven!Bake;oven!Mix<a,\"{}\">",
                sample % 5,
                sample % 3
            );
            script.at(u64::from(sample) * 1000).tid(pid + 4).stack(&stack).sample();
        }
        folder.file(&name, script.to_etl());
        list += &format!("{name}\n");
    }
    folder.file("traces.txt", list);
    folder
}

#[track_caller]
fn run(folder: &Scratch, line: &str) -> Outcome {
    tool(line).in_folder(folder.path("")).run()
}

#[test]
fn order_grouping_and_threads_do_not_change_a_byte() {
    let folder = fleet();
    let list = std::fs::read_to_string(folder.path("traces.txt")).unwrap();
    let mut paths: Vec<_> = list.lines().collect();
    let total =
        run(&folder, "stack-fold --files-from traces.txt").folded().into_values().sum::<i64>();
    assert_eq!(total, i64::from(3 * TRACES * (TRACES + 1) / 2));
    for (seed, format) in (1..).zip(["folded", "pprof", "stream", "jsonl"]) {
        let expected =
            run(&folder, &format!("stack-fold --files-from traces.txt --to {format}")).bytes();
        fastrand::Rng::with_seed(seed).shuffle(&mut paths);
        let fold = |to: &str| tool(&format!("stack-fold --to {to}")).in_folder(folder.path(""));
        let shuffled = fold(format).args(&paths).env("RAYON_NUM_THREADS", seed.to_string());
        assert_eq!(shuffled.run().bytes(), expected, "{format}");
        let parts = paths.chunks(3).flat_map(|part| fold("stream").args(part).run().bytes());
        assert_eq!(
            fold(format).stdin(parts.collect::<Vec<_>>()).run().bytes(),
            expected,
            "{format}"
        );
    }
}

#[test]
fn processes_of_one_name_stay_apart_where_ids_are_asked_for() {
    let folder = fleet();
    let stacks =
        |flags: &str| run(&folder, &format!("stack-fold --files-from traces.txt {flags}")).folded();
    assert_eq!(stacks("--by pid").len(), TRACES as usize);
    assert_eq!(stacks("--group-by pid --prune-at *").len(), TRACES as usize);
    assert_eq!(stacks("--label pid=80 --by process")["oven.exe"], 6);
    assert_eq!(stacks("--include (80) --by process")["oven.exe"], 6);
}

#[test]
fn a_bad_file_is_reported_and_the_rest_is_kept() {
    let folder = scratch();
    folder.file("good one", "a 1\n");
    folder.file("good", "a 2\n");
    folder.file("noise", [0x80, 0, 0xff, 1].repeat(50));
    for list in
        ["good one\r\n\r\nnoise\r\nmissing\r\ngood\r\n", "\u{feff}missing\ngood\nnoise\ngood one"]
    {
        let outcome =
            tool("stack-fold --files-from -").stdin(list).in_folder(folder.path("")).run();
        assert_eq!(outcome.exits(3).says("noise").says("missing").text(), "a 3\n");
    }
    run(&folder, "stack-top good noise").exits(3).says("noise");
    run(&folder, "stack-fold noise missing").fails("noise");
}

#[test]
fn inputs_that_measure_different_things_are_refused_in_any_order() {
    let folder = scratch();
    folder.file("count", "a 1\n");
    folder.file("time", "cpu_ns,leaf,stack\n5,a,a\n");
    for inputs in ["count time", "time count", "count count time count"] {
        run(&folder, &format!("stack-fold {inputs}")).fails("cannot be added");
    }
}

/// The code block of the page that holds `words`.
fn recipe(words: &str) -> &'static str {
    let mut blocks = include_str!("../../docs/queries.md").split("```").skip(1).step_by(2);
    blocks.find(|block| block.contains(words)).unwrap().split_once('\n').unwrap().1
}

fn shell(folder: &Scratch, script: &str) -> Outcome {
    let ours = assert_cmd::cargo::cargo_bin("stack-fold").with_file_name("");
    let others = std::env::var_os("PATH").unwrap();
    let path =
        std::env::join_paths([ours].into_iter().chain(std::env::split_paths(&others))).unwrap();
    let bash = peer("bash").args(["-ec", script]).env("PATH", path).env("HOME", folder.path(""));
    bash.in_folder(folder.path("")).run()
}

#[test]
#[ignore = "needs GNU parallel"]
fn gnu_parallel_gives_the_bytes_of_one_run() {
    for words in ["--joblog", "--sshloginfile"] {
        let folder = fleet();
        folder.file("hosts.txt", ":\n");
        shell(&folder, recipe(words)).exits(0);
        let expected = run(&folder, "stack-fold --files-from traces.txt --to stream").bytes();
        assert_eq!(std::fs::read(folder.path("fleet.stk")).unwrap(), expected, "{words}");
    }
}

/// The `cost` of each function that has one, as `stack-top` gives it for the whole fleet.
fn costs(folder: &Scratch, cost: &str) -> BTreeMap<String, Value> {
    let report = run(folder, "stack-top --files-from traces.txt --value cpu --to json").json();
    let rows = report["rows"].as_array().unwrap().iter().filter(|row| row[cost] != 0);
    rows.map(|row| (row["name"].as_str().unwrap().to_owned(), row[cost].clone())).collect()
}

#[test]
#[ignore = "needs GNU parallel, and python3 with duckdb"]
fn duckdb_agrees_with_stack_top() {
    const QUERY: &str = "import duckdb, json, sys; \
        print(json.dumps({row[0]: row[1] for row in duckdb.sql(sys.argv[1]).fetchall()}))";
    let folder = fleet();
    for (extension, reader, cost) in [
        ("parquet", "read_parquet", "self"),
        ("parquet", "read_parquet", "total"),
        ("csv", "read_csv", "self"),
        ("jsonl", "read_json", "total"),
    ] {
        let adapted = |words: &str| {
            let text = recipe(words).replace("read_parquet", reader);
            text.replace(".parquet", &format!(".{extension}"))
        };
        shell(&folder, &adapted("mkdir -p tables")).exits(0);
        let query = adapted(&format!("AS {cost}"));
        let python = peer("python3").args(["-c", QUERY, &query]).in_folder(folder.path(""));
        let theirs: BTreeMap<String, Value> = serde_json::from_value(python.run().json()).unwrap();
        assert_eq!(costs(&folder, cost), theirs);
        assert!(theirs.len() >= 3);
    }
}

#[test]
#[ignore = "needs spark-submit"]
fn spark_maps_the_traces_and_agrees_with_stack_top() {
    let folder = fleet();
    let expected = costs(&folder, "self");
    let list = std::fs::read_to_string(folder.path("traces.txt")).unwrap();
    folder.file("traces.txt", list + "missing.etl\n");
    folder.file("examples/spark_fleet.py", include_str!("../../examples/spark_fleet.py"));
    folder.file("spark-defaults.conf", "spark.ui.enabled false\nspark.sql.shuffle.partitions 2\n");
    let settings = "export SPARK_CONF_DIR=$PWD SPARK_LOCAL_IP=127.0.0.1";
    let job = shell(&folder, &format!("{settings}; {}", recipe("spark-submit")));
    let ranking = job.exits(3).text();
    // spark-submit passes the job's messages on as output.
    let (message, ranking) = ranking.split_once('\n').unwrap();
    assert!(message.contains("missing.etl"), "{message}");
    let rows: Vec<Vec<_>> = ranking.lines().map(|line| line.split('\t').collect()).collect();
    let weights: Vec<i64> = rows.iter().map(|row| row[0].parse().unwrap()).collect();
    let theirs = rows.iter().zip(&weights).map(|(row, &weight)| (row[2].into(), weight.into()));
    assert_eq!(BTreeMap::from_iter(theirs), expected);
    assert!(weights.is_sorted_by(|a, b| a >= b) && rows[0][1] == TRACES.to_string());
}
