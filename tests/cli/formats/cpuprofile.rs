//! V8's profiles. Those of Chromium are tested in `tests/browser`.

use serde_json::Value;

use super::{assert_saved_any_way, fold, seed};
use crate::support::{peer, sample, scratch, tool};

#[test]
fn samples_are_put_in_order_and_last_until_the_next() {
    let flat = seed("cpuprofile/flat.json");
    let expected = "(garbage collector) 1\n\
        mill!(anonymous:1:5);index!run (oven/index.js) 2\n\
        mill!(anonymous:1:5);index!run (sieve/index.js) 1\n";
    assert_saved_any_way("--value samples", &flat, expected);
    let times: Vec<_> = fold("--value time", &flat).folded().into_values().collect();
    assert_eq!(times, [3_000_000, 3_000_000, 2_000_000]);
    let last = fold("--lines --start 5ms", &flat).text();
    assert_eq!(
        last,
        "mill!(anonymous:1:5) (mill.js:1);index!run (sieve/index.js) (index.js:20) 1\n"
    );
    assert_eq!(fold("", format!("{{\"profile\": {flat}}}")).text(), expected);
}

#[test]
fn the_nested_form_is_read_at_any_depth_and_without_samples() {
    let nested = seed("cpuprofile/nested.json");
    let expected = "mill!main (mill.js:3) 1\nmill!main (mill.js:3);mill!grind {x} (mill.js:7) 2\n";
    assert_eq!(fold("--lines", &nested).text(), expected);
    let (tree, _) = nested.split_once(",\n\"startTime").unwrap();
    assert_eq!(fold("--lines", format!("{tree}}}")).text(), expected);
    let open = |id| {
        format!(r#"{{"functionName": "f", "id": {id}, "hitCount": {}, "children": ["#, id / 20_000)
    };
    let deep = format!(
        "{{\"head\": {}{}}}",
        (1..=20_000).map(open).collect::<String>(),
        "]}".repeat(20_000)
    );
    assert_eq!(fold("", deep).text(), format!("{} 1\n", ["f"; 20_000].join(";")));
}

#[test]
fn a_recording_gives_each_thread_on_one_clock() {
    let recording = seed("cpuprofile/recording.json");
    let main = "Renderer (40);CrRendererMain (44);mill!main 1\n\
        Renderer (40);CrRendererMain (44);mill!main;mill!grind 2\n";
    let idle = "Process (50);Thread (54);(idle) 1\n";
    let flags = "--value samples --group-by pid,thread";
    assert_saved_any_way(flags, &recording, &format!("{idle}{main}"));
    assert_eq!(fold(&format!("{flags} --start 1ms"), &recording).text(), idle);
    let list =
        recording.trim().strip_prefix("{\"traceEvents\":").unwrap().strip_suffix('}').unwrap();
    assert_eq!(fold(&format!("{flags} --process 40"), list).text(), main);
    // A second profiler on the same thread would count its time twice.
    let twice =
        recording.replace("50, \"tid\": 54, \"id\": \"0x1\"", "40, \"tid\": 44, \"id\": \"0x2\"");
    let twice =
        twice.replace("50, \"tid\": 58, \"id\": \"0x1\"", "40, \"tid\": 58, \"id\": \"0x2\"");
    assert_eq!(fold(flags, twice).text(), main);
}

#[test]
fn a_damaged_profile_says_what_is_wrong() {
    let flat = seed("cpuprofile/flat.json");
    fold("", &flat[..flat.len() / 2]).fails("no valid V8 profile");
    fold("", flat.replace("[1000, ", "[")).fails("4 samples but 3 times");
    fold("", flat.replace("[3, 4]}", "[3, 4, 1]}")).fails("its own caller");
    let lacking =
        fold("", flat.replace("[3, 5, 3, 4]", "[3, 9, 3, 4]")).exits(3).says("lacks some nodes");
    assert_eq!(lacking.folded()["?"], 1);
}

#[test]
#[ignore = "needs node"]
fn what_node_records_agrees_with_its_own_samples() {
    let folder = scratch();
    let script = "function grind() {\n  let flour = 0;\n  for (let i = 0; i < 2e8; i++) flour ^= i;\n  \
                  return flour;\n}\nfunction main() { return grind() + 1; }\nmain();\n";
    folder.file("mill.js", script);
    let node = peer("node").args(["--cpu-prof", "--cpu-prof-name=out.cpuprofile", "mill.js"]);
    node.in_folder(folder.path("")).run().exits(0);
    let bytes = std::fs::read(folder.path("out.cpuprofile")).unwrap();
    let profile: Value = serde_json::from_slice(&bytes).unwrap();
    let list = |key: &str| profile[key].as_array().unwrap();
    let is_grind = |node: &&Value| node["callFrame"]["functionName"] == "grind";
    let ids: Vec<_> = list("nodes").iter().filter(is_grind).map(|node| &node["id"]).collect();
    let in_grind = list("samples").iter().filter(|id| ids.contains(id)).count() as i64;
    let stacks = fold("--lines", &bytes).folded();
    assert_eq!(stacks.values().sum::<i64>(), list("samples").len() as i64);
    let is_ours = |stack: &str| stack.ends_with("mill!main (mill.js:6);mill!grind (mill.js:1)");
    assert!(in_grind > 0);
    assert_eq!(stacks.iter().filter(|it| is_ours(it.0)).map(|it| it.1).sum::<i64>(), in_grind);
}

#[test]
#[ignore = "needs the real samples"]
fn the_files_of_other_profilers_are_read_or_named() {
    let run = |name: &str| tool("stack-fold").arg(sample(&format!("neighbours/{name}"))).run();
    assert_eq!(run("example.cpuprofile").folded().values().sum::<i64>(), 29);
    assert_eq!(run("simple.linux-perf.txt").folded().values().sum::<i64>(), 1);
    run("simple-firefox.json").fails("a Firefox profile");
}
