//! Firefox profiles, as JSON and as Mozilla's `profiler-cli` reads them.

use std::collections::BTreeSet;
use std::io::Read;

use serde_json::{Value, json};
use stackpipe_testkit::{Action, Life, nettrace};

use crate::support::{Folded, Scratch, fixture, folded, peer, pipe, sample, scratch, tool};
use crate::timeline::baking;
use crate::wall_clock::{enter, shop, wait};

fn firefox(line: &str, input: impl AsRef<[u8]>) -> Value {
    tool(line).args(["--to", "firefox"]).stdin(input).run().json()
}

fn demo() -> Vec<u8> {
    std::fs::read(fixture("demo.etl")).unwrap()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

/// The cell of a shared table in the row that `row` refers to.
fn cell<'a>(profile: &'a Value, table: &str, column: &str, row: &Value) -> &'a Value {
    &profile["shared"][table][column][row.as_u64().unwrap() as usize]
}

fn string<'a>(profile: &'a Value, index: &Value) -> &'a str {
    profile["shared"]["stringArray"][index.as_u64().unwrap() as usize].as_str().unwrap()
}

fn frame_name(profile: &Value, frame: &Value) -> String {
    let function = cell(profile, "frameTable", "func", frame);
    let name = string(profile, cell(profile, "funcTable", "name", function));
    match cell(profile, "funcTable", "resource", function) {
        none if none == -1 => name.into(),
        row => format!("{}!{name}", string(profile, cell(profile, "resourceTable", "name", row))),
    }
}

/// The weights of all threads, with milliseconds as nanoseconds.
fn stacks(profile: &Value) -> Folded {
    let mut weighted = Vec::new();
    for samples in items(&profile["threads"]).iter().map(|thread| &thread["samples"]) {
        let scale = if samples["weightType"] == "tracing-ms" { 1e6 } else { 1.0 };
        for (mut stack, weight) in items(&samples["stack"]).iter().zip(items(&samples["weight"])) {
            let mut names = Vec::new();
            while !stack.is_null() {
                names.insert(0, frame_name(profile, cell(profile, "stackTable", "frame", stack)));
                stack = cell(profile, "stackTable", "prefix", stack);
            }
            weighted.push((names.join(";"), (weight.as_f64().unwrap() * scale).round() as i64));
        }
    }
    folded(weighted)
}

fn thread<'a>(profile: &'a Value, name: &str) -> &'a Value {
    items(&profile["threads"]).iter().find(|thread| thread["name"] == name).unwrap()
}

/// The name, start, end and fields of each marker of all threads.
fn markers(profile: &Value) -> Vec<Value> {
    let tables = items(&profile["threads"]).iter().map(|thread| &thread["markers"]);
    let rows = tables.flat_map(|table| (0..items(&table["name"]).len()).map(move |at| (table, at)));
    rows.map(|(table, at)| {
        let name = string(profile, &table["name"][at]);
        json!([name, table["startTime"][at], table["endTime"][at], table["data"][at]])
    })
    .collect()
}

#[test]
fn every_view_has_the_weights_of_its_folded_stacks() {
    let expected = |flags: &str| {
        tool(&format!("stack-fold --group-by process {flags}")).stdin(demo()).run().folded()
    };
    for flags in ["", "--value cpu", "--view thread-time", "--view gc-alloc", "--start 1s --lines"]
    {
        let profile = firefox(&format!("stack-fold --group-by process {flags}"), demo());
        assert_eq!(stacks(&profile), expected(flags), "{flags}");
    }
    assert_eq!(stacks(&firefox("etl-decode", demo())), stacks(&firefox("stack-fold", demo())));
}

#[test]
fn a_trace_has_samples_states_marks_and_memory_on_its_clock() {
    let profile = firefox("etl-decode", baking());
    let baker = thread(&profile, "Thread (44)");
    assert_eq!(json!([baker["processName"], baker["pid"]]), json!(["oven.exe (40)", "40"]));
    assert_eq!(baker["samples"]["time"], json!([1.2]));
    assert_eq!(baker["samples"]["threadCPUDelta"], json!([1_000_000]));
    let markers = markers(&profile);
    for expected in [
        json!(["Running", 1.0, 4.0, {"cpu": "CPU 0", "type": "running"}]),
        json!(["Busy", 1.0, 4.0, {"thread": "oven.exe (40) Thread (44)", "type": "busy"}]),
        json!(["Throw Burnt", 1.3, null, {"type": "exception"}]),
        json!(["Disk Read", 2.0, 2.5, {"file": "recipe.txt", "bytes": 512, "type": "disk"}]),
        json!(["Oven/Baked", 2.6, null, {"loaves": 3, "type": "event"}]),
    ] {
        assert!(markers.contains(&expected), "{expected} is not in {markers:?}");
    }
    let memory = json!({"length": 2, "time": [1.1, 3.0], "count": [0x3000, -0x1000]});
    assert_eq!(profile["counters"][0]["samples"], memory);
    assert_eq!(profile["meta"]["profilingStartTime"], 0.0);
}

#[test]
fn a_request_is_a_marker_from_its_start_to_its_stop() {
    let edge = |name, text, time| nettrace::Row::edge(name, text).at(time, 11);
    let rows = [
        edge("Order/Start", "tea", 1000),
        edge("Order/Stop", "tea", 3000),
        edge("Order/Start", "pie", 4000),
        edge("Other/Stop", "", 6000),
    ];
    let file = nettrace::Layout::default().write(&rows);
    let pie = json!({"text": "pie", "state": "unfinished", "type": "request-2"});
    assert_eq!(
        markers(&firefox("etl-decode", &file)),
        [
            json!(["Cafe/Order", 1.0, 3.0, {"text": "tea", "type": "request"}]),
            json!(["Cafe/Order", 4.0, 6.0, pie])
        ]
    );
    assert_eq!(markers(&firefox("etl-decode --start 2ms --end 3500us", &file))[0][1], 2.0);
}

#[test]
fn a_long_wait_is_spread_over_its_time() {
    let mut script = shop();
    enter(&mut script, 1000, 0, 44, "");
    wait(&mut script, 2000, 0, 44);
    enter(&mut script, 4500, 0, 44, "ntdll!start;oven!rest");
    let profile = firefox("stack-fold --view blocked --thread 44 --start 2ms", script.to_etl());
    let samples = &thread(&profile, "Thread (44)")["samples"];
    assert_eq!(samples["time"], json!([2.0, 3.0, 4.0]));
    assert_eq!(samples["weight"], json!([1.0, 1.0, 0.5]));
}

#[test]
fn samples_of_different_intervals_weigh_their_time() {
    let mut script = shop();
    script.at(0).interval(10_000);
    script.at(1000).tid(44).stack("ntdll!start;oven!slow").sample();
    script.at(2000).interval(1250);
    script.at(3000).tid(44).stack("ntdll!start;oven!fast").sample();
    let expected = folded([("ntdll!?;oven!slow", 1_000_000), ("ntdll!?;oven!fast", 125_000)]);
    for line in ["etl-decode", "stack-fold"] {
        assert_eq!(stacks(&firefox(line, script.to_etl())), expected, "{line}");
    }
}

#[test]
fn two_lives_with_one_id_stay_apart() {
    let mut script = shop();
    script.at(1000).tid(44).stack("ntdll!start;oven!bake").sample();
    script.at(2000).tid(44).thread(Life::End, 40);
    script.at(3000).tid(44).thread(Life::Start, 80);
    script.at(4000).tid(44).stack("ntdll!start;till!sell").sample();
    let profile = firefox("stack-fold", script.to_etl());
    let ids = items(&profile["threads"]).iter().map(|it| json!([it["pid"], it["tid"]]));
    assert_eq!(Vec::from_iter(ids), [json!(["40", "44"]), json!(["80", "44.1"])]);
}

#[test]
fn the_names_of_fields_mean_nothing_to_the_viewer() {
    let mut script = shop();
    let value = stackpipe_testkit::Value::Unsigned;
    let fields = ["type", "a}{b", "n", "n"].map(|name| (name.into(), value(u64::MAX))).into();
    script.at(10).tid(44).does(Action::Logged {
        provider: "Oven".into(),
        name: "X".into(),
        fields,
    });
    let profile = firefox("etl-decode", script.to_etl());
    let big = u64::MAX.to_string();
    let data = json!({"_0": big, "_1": big, "n": big, "_3": big, "type": "event"});
    assert_eq!(markers(&profile)[0][3], data);
    assert_eq!(profile["meta"]["markerSchema"][0]["fields"][1]["label"], "a}{b");
}

#[test]
fn a_profile_without_times_says_so() {
    let profile = firefox("stack-fold", "a;b 2.5\na -1\n");
    assert!(profile["meta"]["product"].as_str().unwrap().contains("no times"));
    assert_eq!(profile["threads"][0]["samples"]["weight"], json!([2.5, -1.0]));
}

#[test]
fn a_pipe_gives_the_same_file_which_is_packed_and_can_be_replaced() {
    let folder = scratch();
    let path = folder.path("app.firefox.json.gz");
    for last in ["stack-fold", "etl-decode"] {
        let mut tools = match last {
            "stack-fold" => vec![tool("etl-decode --for cpu").stdin(demo()), tool("stack-intern")],
            _ => vec![tool("etl-decode").stdin(demo())],
        };
        tools.push(tool(last).arg("-o").arg(&path));
        pipe(tools).exits(0);
        let mut json = Vec::new();
        let file = std::fs::File::open(&path).unwrap();
        flate2::read::GzDecoder::new(file).read_to_end(&mut json).unwrap();
        assert!(json == tool(last).args(["--to", "firefox"]).stdin(demo()).run().bytes(), "{last}");
    }
}

#[test]
fn of_too_many_states_the_shortest_are_left_out_with_a_warning() {
    let mut script = shop();
    for turn in 1..170_000 {
        enter(&mut script, turn * 100, 0, 44, "");
        wait(&mut script, turn * 100 + if turn == 7 { 50 } else { 3 }, 0, 44);
    }
    let run = tool("cswitch-stats --to firefox").stdin(script.to_etl()).run();
    let text = run.says("shorter than 4").text();
    assert_eq!(text.matches(r#""type":"running""#).count(), 1);
    assert!(text.matches(r#""type":"waiting"#).count() >= 169_998);
}

/// A profile that is loaded in `profiler-cli`.
struct Viewer(Scratch);

impl Viewer {
    fn load(line: &str, input: &[u8]) -> Self {
        let viewer = Self(scratch());
        let path = viewer.0.path("profile.firefox.json.gz");
        tool(line).arg("-o").arg(&path).stdin(input).run().exits(0);
        viewer.command().arg("load").arg(&path).run().exits(0);
        viewer
    }

    fn threads(&self) -> Vec<String> {
        let list = self.ask("thread list --limit 0");
        items(&list["threads"])
            .iter()
            .map(|it| it["threadHandle"].as_str().unwrap().into())
            .collect()
    }

    /// The self weight of each function. Threads are asked one by one, since the viewer drops the
    /// weights of those that it merges.
    fn self_weights(&self) -> Folded {
        let mut weights = Vec::new();
        for thread in self.threads() {
            let list = self.ask(&format!("thread functions --limit 0 --thread {thread}"));
            let scale = if list["weightType"] == "tracing-ms" { 1e6 } else { 1.0 };
            for function in items(&list["functions"]) {
                let weight = (function["selfSamples"].as_f64().unwrap() * scale).round() as i64;
                weights.push((function["nameWithLibrary"].as_str().unwrap().to_owned(), weight));
            }
        }
        folded(weights.into_iter().filter(|&(_, weight)| weight != 0))
    }

    #[track_caller]
    fn ask(&self, line: &str) -> Value {
        self.command().args(line.split(' ')).arg("--json").run().json()
    }

    fn command(&self) -> crate::support::Tool {
        peer("profiler-cli").env("PROFILER_CLI_SESSION_DIR", self.0.path(""))
    }
}

impl Drop for Viewer {
    fn drop(&mut self) {
        self.command().arg("stop").run();
    }
}

#[test]
#[ignore = "needs profiler-cli and STACKPIPE_SAMPLES"]
fn profiler_cli_finds_the_total_and_the_self_weights_of_stack_top() {
    let real = |name| std::fs::read(sample(name)).unwrap();
    for (line, flags, input) in [
        ("etl-decode", "", demo()),
        ("etl-decode", "--process Test.x64", real("etl/net.4.5.2.x64.etl.zip")),
        ("etl-decode", "", real("dotnet/shop.nettrace")),
        ("stack-fold", "--view gc-alloc", demo()),
        ("stack-fold", "--view blocked", demo()),
        ("stack-fold", "", b"main;mix 3\nmain;bake 5\nmain 1\n".into()),
    ] {
        let top = tool(&format!("stack-top --by function --to json {flags}"));
        let top = top.stdin(&input).run().json();
        let rows = items(&top["rows"]).iter().filter(|row| row["self"] != 0);
        let expected =
            folded(rows.map(|it| (it["name"].as_str().unwrap(), it["self"].as_i64().unwrap())));
        let theirs = Viewer::load(&format!("{line} {flags}"), &input).self_weights();
        assert_eq!(theirs, expected, "{line} {flags}");
        assert!(!theirs.is_empty() && top["total"] == theirs.values().sum::<i64>());
    }
}

#[test]
#[ignore = "needs profiler-cli"]
fn profiler_cli_shows_inlines_markers_and_memory() {
    let viewer = Viewer::load("etl-decode --symbols fixtures/symbols", &demo());
    viewer.ask(&format!("thread select {}", viewer.threads().join(",")));
    let tree = viewer.command().args(["thread", "samples-top-down"]).run().text();
    assert!(tree.contains("bakery!bakery::Dough::work (inl)"), "{tree}");
    let markers = viewer.ask("thread markers");
    let names = items(&markers["byType"]).iter().filter_map(|it| it["markerName"].as_str());
    let names: BTreeSet<_> = names.collect();
    for name in ["Waiting", "Ready", "Disk Read", "GC Gen 0", "Bakery/OrderDone"] {
        assert!(names.contains(name), "{name} is not in {names:?}");
    }
    let counters = viewer.ask("counter list");
    assert_eq!(counters["counters"][0]["processName"], "bakery.exe (5200)");
    assert_eq!(counters["counters"][0]["unit"], "bytes");
}
