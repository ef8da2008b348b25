//! The report's tables of loads, files and peers.

use serde_json::json;
use stackpipe_testkit::etl::file::Request;
use stackpipe_testkit::etl::{Header, Record};
use stackpipe_testkit::{Action, Width};

use crate::file_io::{RYE, oven};
use crate::support::{fixture, pipe, sample, tool};

#[test]
fn files_are_ranked_by_time_and_named_without_their_folder() {
    let oats = Request { object: 80, key: 90, ..RYE };
    let script = oven([
        (100, RYE.create(r"C:\secret\rye")),
        (110, RYE.end(1, 0)),
        (200, oats.create(r"C:\secret\oats")),
        (210, oats.end(1, 0)),
        (300, oats.read(100)),
        (350, oats.end(100, 0)),
        (400, oats.write(7)),
        (401, oats.end(7, 0)),
    ]);
    let report = tool("trace-report --to json").stdin(script.to_etl()).run().json();
    let first = json!({
        "file": "oats", "process": "oven.exe", "pid": 40, "count": 3, "read_bytes": 100,
        "written_bytes": 7, "time_ns": 61_000, "recording": 0,
    });
    assert_eq!(report["files"][0], first);
    assert_eq!(report["files"][1]["file"], "rye");
    assert!(report.get("loads").is_none());
}

#[test]
fn each_image_has_the_time_of_its_own_file() {
    let mut script = oven([]);
    let images = [r"\System32\rye.dll", r"\SysWOW64\rye.dll", r"\oven\Oats.ni.dll"];
    for (at, path) in (1..).zip(images) {
        let load = Record::new(Width::Bits64, Header::System(3, 10), 1).pointer(at << 24);
        script.at(1000 * at).tid(44).does(Action::Raw(load.pointer(4096).u32(40).wide(path)));
    }
    let files = [r"C:\SYSWOW64\rye.dll", r"C:\oven\oats.dll", r"C:\oven\recipes.txt"];
    for (at, path) in (1..).zip(files) {
        script.at(100 * at).tid(44).does(Action::Raw(RYE.create(path)));
        script.at(101 * at).tid(44).does(Action::Raw(RYE.end(1, 0)));
    }
    let report = tool("trace-report --process oven --to json").stdin(script.to_etl()).run().json();
    let loads = report["loads"].as_array().unwrap().iter();
    let loads = loads.map(|load| json!([load["image"], load["file_ns"], load["disk_ns"]]));
    let expected = json!([
        ["rye.dll", 0, null],
        ["rye.dll", 1000, null],
        ["Oats.ni.dll", 2000, null],
        ["(all else)", 3000, null],
    ]);
    assert_eq!(serde_json::Value::from_iter(loads), expected);
}

#[test]
fn a_cut_stream_gives_the_same_loads() {
    let report = || tool("trace-report --process bakery --to json");
    let direct = report().arg(fixture("demo.etl")).run().json();
    let decode = tool("etl-decode --for trace-report").arg(fixture("demo.etl"));
    assert!(direct["loads"][0]["image"].is_string(), "{direct}");
    assert_eq!(pipe([decode, report()]).json()["loads"], direct["loads"]);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn the_tables_of_a_real_trace_add_up_to_the_views() {
    let run = |line: &str| tool(line).arg(sample("etl/net.4.5.2.x64.etl.zip")).run();
    let total = |flags: &str| run(&format!("stack-fold {flags}")).folded().values().sum::<i64>();
    let report = run("trace-report --process Test.x64 --process System --to json").json();
    let sum = |table: &str, key: &str| -> i64 {
        report[table].as_array().unwrap().iter().map(|row| row[key].as_i64().unwrap()).sum()
    };
    let traffic = sum("network", "received_bytes") + sum("network", "sent_bytes");
    assert_eq!(traffic, total("--process Test.x64 --process System --view network"));

    let loads = report["loads"].as_array().unwrap();
    assert_eq!([&loads[0]["image"], &loads[1]["image"]], ["Test.x64.exe", "ntdll.dll"]);
    let faults = total("--process Test.x64 --view page-faults --value time");
    let runtime = loads.iter().find(|load| load["image"] == "clr.dll").unwrap();
    let stacks = run("stack-fold --process Test.x64 --view page-faults --value time").folded();
    let in_runtime = stacks.iter().filter(|(stack, _)| stack.ends_with(r"\clr.dll"));
    assert_eq!(runtime["hard_fault_ns"], in_runtime.map(|(_, time)| time).sum::<i64>());
    assert!(runtime["hard_fault_ns"].as_i64() > Some(0));
    assert_eq!(sum("loads", "hard_fault_ns"), faults);
    assert_eq!(sum("loads", "jit_ns"), total("--process Test.x64 --view jit --value time"));
    assert!(loads[0]["jit_ns"].as_i64() > Some(0), "{}", loads[0]);
    assert_eq!(sum("loads", "disk_ns"), total("--process Test.x64 --view disk --value time"));
}
