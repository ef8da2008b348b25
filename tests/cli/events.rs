//! Events as data: `etl-decode --to jsonl` and `--to csv`.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};
use stackpipe_testkit::etl::{Header, Record};
use stackpipe_testkit::{Action, Script, Width};

use crate::support::{fixture, pipe, sample, tool};

fn oven(process: &str) -> Script {
    let mut script = Script::default();
    script.process(40, process).thread(40, 44);
    script.at(1000).cpu(1).tid(44).stack("ntdll!start;oven!bake").sample();
    script
}

#[test]
fn a_row_has_its_place_its_fields_and_on_request_its_stack() {
    let rows = |flags: &str| {
        tool(&format!("etl-decode --to jsonl {flags}"))
            .stdin(oven("oven.exe").to_etl())
            .run()
            .json_lines()
    };
    let [row] = &rows("--event sample --stacks")[..] else { panic!() };
    let place =
        ["time_ns", "cpu", "process", "pid", "tid", "provider", "name"].map(|key| row[key].clone());
    assert_eq!(json!(place), json!([1_000_000, 1, "oven.exe", 40, 44, "PerfInfo", "Sample"]));
    assert_eq!(row["fields"]["ThreadID"], 44);
    assert_eq!(row["stack"], json!(["ntdll!?", "oven!bake"]));
    assert!(rows("").iter().all(|row| row.get("stack").is_none()));
}

#[test]
fn an_unknown_payload_is_shown_as_hex() {
    let mut script = oven("oven.exe");
    script
        .at(5)
        .does(Action::Raw(Record::new(Width::Bits64, Header::PerfInfo(99, 7), 2).u32(0xAABB_CCDD)));
    let [row] =
        &tool("etl-decode --to jsonl --event Group99/7").stdin(script.to_etl()).run().json_lines()
            [..]
    else {
        panic!()
    };
    assert_eq!([&row["fields"], &row["data"]], [&json!({}), &json!("ddccbbaa")]);
    tool("etl-decode --to jsonl --event Smaple")
        .stdin(script.to_etl())
        .run()
        .exits(1)
        .says("Smaple");
}

#[test]
fn csv_keeps_names_as_text() {
    let text = tool("etl-decode --to csv --stacks --event Sample")
        .stdin(oven("=a,\"b\".exe").to_etl())
        .run()
        .text();
    let [header, row] = text.lines().collect::<Vec<_>>()[..] else { panic!() };
    assert_eq!(header, "time_ns,cpu,process,pid,tid,provider,name,fields,data,stack");
    assert!(
        row.starts_with(
            r#"1000000,1,"'=a,""b"".exe",40,44,PerfInfo,Sample,"{""InstructionPointer"":"#
        ),
        "{row}"
    );
    assert!(row.ends_with(r#",,"ntdll!?;oven!bake""#), "{row}");
}

#[test]
fn a_saved_stream_gives_the_same_rows() {
    for format in ["jsonl --stacks", "csv", "xperf-csv"] {
        let line = format!("etl-decode --end 100ms --to {format}");
        let direct = tool(&line).arg(fixture("demo.etl")).run().bytes();
        assert!(direct.len() > 10_000);
        assert!(
            direct == pipe([tool("etl-decode").arg(fixture("demo.etl")), tool(&line)]).bytes(),
            "{format}"
        );
    }
}

/// Whether Microsoft's spelling `theirs` is our value; none if it is a spelling that we cannot
/// compare, such as the name of an enumeration's member.
fn agrees(ours: &Value, theirs: &str) -> Option<bool> {
    let number = |text: &str| match text.strip_prefix("0x") {
        Some(hex) => i128::from_str_radix(hex, 16).ok(),
        None => text.replace(',', "").parse().ok(),
    };
    // They print some unsigned numbers with a sign.
    let same_bits = |ours: i128, theirs: i128| [0, 1 << 32, 1 << 64].contains(&(ours - theirs));
    match ours {
        Value::Bool(ours) => Some(ours.to_string() == theirs.to_lowercase()),
        Value::Number(ours) => Some(same_bits(ours.as_i128()?, number(theirs)?)),
        Value::String(ours) if ours.starts_with("0x") => {
            Some(same_bits(number(ours)?, number(theirs)?))
        }
        Value::String(ours) if ours.get(10..11) == Some("T") && theirs.get(2..3) == Some("/") => {
            let ours = ours[2..].replace('-', "/").replace('T', " ");
            Some(ours.starts_with(
                theirs.trim_end_matches('.').trim_end_matches('0').trim_end_matches('.'),
            ))
        }
        // They turn device paths into drive letters, and cut long text.
        Value::String(ours) if ours.starts_with('\\') || !ours.is_ascii() => None,
        Value::String(ours) => Some(
            theirs
                .strip_suffix("...")
                .map_or(ours.trim() == theirs.trim(), |start| ours.starts_with(start)),
        ),
        _ => None,
    }
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn decoded_fields_equal_those_of_microsofts_decoder() {
    for (trace, at_least) in [
        ("primitive-types", 55),
        ("gcevents", 150),
        ("gcrundownevents", 100),
        ("net.4.5.2.x64", 1000),
        ("net.4.5.x86", 1000),
    ] {
        let mut ours = HashMap::<_, Vec<_>>::new();
        let text =
            tool("etl-decode --to jsonl").arg(sample(&format!("etl/{trace}.etl.zip"))).run().text();
        for row in text.lines() {
            let time: i64 = row["{\"time_ns\":".len()..row.find(',').unwrap()].parse().unwrap();
            ours.entry((time + 500) / 1000).or_default().push(row);
        }
        let baseline = std::fs::read(sample(&format!("etl/{trace}.baseline.txt"))).unwrap();
        let (mut compared, mut wrong) = (0, BTreeMap::new());
        for line in String::from_utf8_lossy(&baseline)
            .lines()
            .filter_map(|line| line.strip_prefix("EVENT "))
        {
            let (time, rest) = line.split_once(": ").unwrap();
            let (name, theirs) =
                (rest.split(" PID=").next().unwrap(), rest.split_once("DataLen=").unwrap().1);
            let time: i64 = time.replace([',', '.'], "").parse().unwrap();
            let near = (time - 1..=time + 1).filter_map(|time| ours.get(&time)).flatten();
            let rows = near.map(|row| serde_json::from_str::<Value>(row).unwrap());
            let verdicts = rows
                .filter(|row| name.ends_with(&format!("/{}", row["name"].as_str().unwrap())))
                .map(|row| {
                    let fields = theirs.split("; ").filter_map(|field| field.split_once('='));
                    let known = fields.filter(|field| {
                        !THEIR_OWN.contains(&(name.rsplit('/').next().unwrap(), field.0))
                    });
                    Vec::from_iter(known.filter_map(|(key, value)| {
                        Some((agrees(row["fields"].get(key)?, value)?, key, value))
                    }))
                });
            // Several events can share a time and name; one of them must be this one.
            for (agrees, key, value) in
                verdicts.min_by_key(|it| it.iter().filter(|it| !it.0).count()).unwrap_or_default()
            {
                compared += 1;
                if !agrees {
                    wrong.insert(format!("{name} {key}"), format!("{time}: {value}"));
                }
            }
        }
        assert_eq!(wrong, BTreeMap::new(), "{trace}");
        assert!(compared >= at_least, "{trace}: {compared}");
    }
}

/// Fields that the baselines do not give as the record has them.
const THEIR_OWN: &[(&str, &str)] = &[
    // Its milliseconds repeat its seconds.
    ("PrimitiveTypesTest", "system_time_type"),
    // Always 0, though the image record beside it has the pid that we decode.
    ("ImageID", "ProcessID"),
    // Its top byte is shown as another field.
    ("Create", "CreateOptions"),
    // Bytes that are shown as an IP address.
    ("DnsServerForInterface", "Address"),
];
