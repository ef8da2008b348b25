//! The fields of kernel records, and what they mean.

use serde_json::{Map, Value};
use stackpipe_testkit::etl::{Header, Record, dotnet, kernel};
use stackpipe_testkit::{Action, Life, Width, mem};

use super::*;
use crate::support::{folded, sample};

const W: Width = Width::Bits64;

#[test]
fn network_events_belong_to_the_process_that_their_payload_names() {
    let mut script = oven();
    script.process(80, "till.exe");
    let hooks = [(6, 10), (6, 14), (6, 26), (6, 31), (8, 11), (8, 27)];
    for (time, (group, opcode)) in (1000..).zip(hooks) {
        let record = Record::new(W, Header::PerfInfo(group, opcode), 2).u32(80).u32(1500).zeros(24);
        // The thread that happens to run belongs to another process.
        script.at(time).tid(TID).stack(BAKE).does(Action::Raw(record));
    }
    let events = tool("etl-decode --process till --to jsonl").stdin(script.to_etl()).run();
    let events = events.json_lines();
    let traffic: Vec<_> = events.iter().filter(|event| event["fields"]["size"] == 1500).collect();
    assert_eq!(traffic.len(), hooks.len());
    assert!(traffic.iter().all(|event| event["pid"] == 80), "{traffic:?}");
}

#[test]
fn an_allocation_that_replaces_a_placeholder_commits() {
    const REPLACE_PLACEHOLDER: u32 = 0x4000;
    let mut script = oven();
    let mut allocation = kernel::virtual_memory(W, PID, 1 << 28, 1 << 20, 0);
    allocation.payload.truncate(20);
    for (time, flags) in [(1000, 0x4_0000), (2000, mem::COMMIT | REPLACE_PLACEHOLDER)] {
        let record = allocation.clone().u32(mem::RESERVE | flags);
        script.at(time).tid(TID).stack(BAKE).does(Action::Raw(record));
    }
    let stream = tool("vm-track --to stream").stdin(script.to_etl()).run().bytes();
    let stacks = tool("stack-fold").stdin(stream).run().folded();
    assert_eq!(total(&stacks), 1 << 20);
}

#[test]
fn a_stub_of_the_runtime_has_no_type() {
    let mut script = oven();
    let stub = dotnet::method(W, Life::Start, 0, 0x5000, 0x40, "NULL.@NewObject");
    script.at(500).tid(TID).does(Action::Raw(stub));
    script.at(1000).tid(TID).stack("ntdll!start;0x5010").sample();
    assert_eq!(fold(&script, ""), folded([("oven.exe;ntdll!?;?!@NewObject", 1)]));
}

/// Pairs of what the published payloads call a field, and what we do.
#[rustfmt::skip]
const OTHER_NAMES: &[(&str, &str)] = &[
    ("BaseAddress", "ImageBase"), ("BaseAddress", "BaseAddr"), ("ModuleSize", "ImageSize"), ("RegionSize", "Length"),
    ("TThreadId", "ThreadID"), ("TThreadId", "AwakenedThreadID"), ("Flag", "Flags"), ("Source", "SampleSource"),
    ("PID", "ProcessID"), ("SpareByte", "NewThreadPriorityDecrement"),
    ("LoggerName", "LoggerNamePointer"), ("LogFileName", "LogFileNamePointer"),
];

fn our_field<'a>(fields: &'a Map<String, Value>, name: &str) -> Option<&'a Value> {
    let others = OTHER_NAMES.iter().filter(|names| names.0 == name).map(|names| names.1);
    let find = |name: &str| fields.iter().find(|field| field.0.eq_ignore_ascii_case(name));
    // In the records that name files, what is published as the object is the key.
    let key = (name == "FileObject").then_some("FileKey");
    others.chain([name]).chain(key).find_map(find).map(|field| field.1)
}

/// Whether our spelling of a value means the published one.
fn agrees(ours: &Value, published: &Value) -> bool {
    let (Some(text), Some(number)) = (ours.as_str(), published.as_u64()) else {
        return ours == published;
    };
    if let Some(hex) = text.strip_prefix("0x") {
        return u64::from_str_radix(hex, 16) == Ok(number);
    }
    // An address is published as its four bytes, read as a little-endian number.
    if let Ok(address) = text.parse::<std::net::Ipv4Addr>() {
        return u64::from(u32::from_le_bytes(address.octets())) == number;
    }
    let time = stackpipe_model::units::filetime_to_unix_ns(number);
    text == number.to_string()
        || time.map(stackpipe_model::units::timestamp).as_deref() == Some(text)
}

/// The fields that `etl-decode` gives for a published payload; none if it is not decoded.
fn decoded(case: &Value) -> Option<Map<String, Value>> {
    let number = |name| case[name].as_u64().unwrap() as u8;
    let hex = case["payload"].as_str().unwrap();
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    let payload: Vec<_> = (0..hex.len()).step_by(2).map(byte).collect();
    let width = if case["bits"] == 32 { Width::Bits32 } else { Width::Bits64 };
    let header = Header::System(number("group"), number("opcode"));
    let record = Record::new(width, header, number("version")).bytes(&payload);
    // A payload that begins with a time is logged just after that time.
    let mut script = Script::default();
    let mut etl = script.at(1000).does(Action::Raw(record)).to_etl();
    let start = case["expected"]["InitialTime"].as_u64().filter(|&start| start != 0);
    let shift = start.map_or(0, |start| start.wrapping_sub(script.options.log.ticks_at(990)));
    for buffer in buffer_offsets(&etl) {
        for RecordPlace { time, .. } in records_in(&etl, buffer) {
            let ticks = number_at(&etl, time, 8).wrapping_add(shift);
            etl[time..time + 8].copy_from_slice(&ticks.to_le_bytes());
        }
    }
    let events = tool("etl-decode --start 1ms --to jsonl").stdin(etl).run().json_lines();
    let event = events.iter().find(|event| event["provider"] != "SystemConfig")?;
    event["fields"].as_object().filter(|fields| !fields.is_empty()).cloned()
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn published_payloads_decode_to_their_published_values() {
    let cases = std::fs::read_to_string(sample("payloads/kernel-payloads.jsonl")).unwrap();
    let mut faults = Vec::new();
    let (mut payloads, mut values) = (0, 0);
    for line in cases.lines() {
        let case: Value = serde_json::from_str(line).unwrap();
        let Some(fields) = decoded(&case) else {
            // File, TCP, UDP and registry events must all be decoded.
            if [4, 6, 8, 9].iter().any(|&group| case["group"] == group) {
                faults.push(format!("{} is not decoded", case["test"]));
            }
            continue;
        };
        payloads += 1;
        for (name, published) in case["expected"].as_object().unwrap() {
            // Reserved bytes are divided up differently.
            let is_filler =
                name.starts_with("Reserved") && name != "ReservedFlags" || name == "Padding";
            if is_filler {
                continue;
            }
            // A port is published without its bytes put in order.
            let published = match published.as_u64() {
                Some(port) if ["dport", "sport"].contains(&name.as_str()) => {
                    &Value::from((port as u16).swap_bytes())
                }
                _ => published,
            };
            values += 1;
            let ours = our_field(&fields, name);
            if !ours.is_some_and(|ours| agrees(ours, published)) {
                faults.push(format!("{} {name}: {ours:?} for {published}", case["test"]));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!((payloads, values), (149, 864));
}
