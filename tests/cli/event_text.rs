//! Events as text, and the choice of their fields and rows.

use serde_json::json;
use stackpipe_testkit::Width;
use stackpipe_testkit::etl::{Header, Record};

use crate::file_io::{RYE, oven};
use crate::support::{Outcome, pipe, sample, tool};

fn trace() -> Vec<u8> {
    let connect = Record::new(Width::Bits64, Header::PerfInfo(6, 13), 2).u32(40).u32(0);
    let ends = [192, 0, 2, 7, 192, 0, 2, 1, 0x01, 0xBB, 0xC3, 0x50];
    oven([
        (100, RYE.create("=rye, dark\x1b")),
        (110, RYE.end(1, 0)),
        (200, RYE.read(4096)),
        (230, RYE.end(4096, 0)),
        (300, RYE.read(65_536)),
        (301, RYE.end(0, 0xC000_0011)),
        (400, connect.bytes(&ends).zeros(12)),
    ])
    .to_etl()
}

fn decode(flags: &str) -> Outcome {
    tool(&format!("etl-decode {flags}")).stdin(trace()).run()
}

/// The microseconds of the events that meet `condition`.
fn times(condition: &str) -> Vec<i64> {
    let run = tool("etl-decode --to jsonl --where").arg(condition).stdin(trace()).run();
    run.json_lines().iter().map(|event| event["time_ns"].as_i64().unwrap() / 1000).collect()
}

#[test]
fn text_names_flags_and_addresses() {
    let text = decode("--to text --event FileIO/Create --event Disconnect").text();
    for words in [
        "0.000100    0  oven.exe (40)      44  FileIO/Create     IrpPtr=0x7 ",
        "CreateOptions=Open|Synchronous|NonDirectory FileAttributes=0x0 ShareAccess=Read|Write",
        "OpenPath=\"=rye, dark\u{FFFD}\"",
        "daddr=192.0.2.7 saddr=192.0.2.1 dport=443 sport=50000",
    ] {
        assert!(text.contains(words), "{words}\n{text}");
    }
    let stream = tool("etl-decode").stdin(trace());
    let piped = pipe([stream, tool("etl-decode --to text --stacks")]).text();
    assert_eq!(piped, decode("--to text --stacks").text());
    assert!(piped.contains("\n            at oven!bake\n            at ntdll!?\n"), "{piped}");
}

#[test]
fn chosen_fields_are_columns_in_every_format() {
    let flags = "--event FileIO/Read --event OperationEnd --start 290us --fields iosize,NtStatus";
    let expected = "\
Time (s)  CPU  Process        Thread  Event                iosize  NtStatus
0.000300    0  oven.exe (40)      44  FileIO/Read           65536
0.000301    0  oven.exe (40)      44  FileIO/OperationEnd          EndOfFile
";
    assert_eq!(decode(&format!("{flags} --to text")).text(), expected);
    let expected = "\
time_ns,cpu,process,pid,tid,provider,name,iosize,NtStatus
300000,0,oven.exe,40,44,FileIO,Read,65536,
301000,0,oven.exe,40,44,FileIO,OperationEnd,,0xc0000011
";
    assert_eq!(decode(&format!("{flags} --to csv")).text(), expected);
    let rows = decode(&format!("{flags} --to jsonl")).json_lines();
    assert_eq!(rows[0]["fields"], json!({ "iosize": 65_536, "NtStatus": null }));
    let csv = decode("--event FileIO/Read --fields FileName,DurationNs --to csv").text();
    assert!(csv.contains(",Read,\"'=rye, dark\u{FFFD}\",30000\n"), "{csv}");
}

#[test]
fn conditions_compare_numbers_names_and_text() {
    assert_eq!(times("IoSize>4096"), [300]);
    assert_eq!(times(" iosize <= 0x1000 "), [200]);
    assert_eq!(times("IoSize!=4096"), [300]);
    assert_eq!(times("DurationNs>=1e4"), [100, 200]);
    assert_eq!(times("NtStatus=endoffile"), [301]);
    assert_eq!(times("NtStatus!=Success"), [301]);
    assert_eq!(times("ShareAccess~Write"), [100]);
    assert_eq!(times("FileName='*RYE, d*'"), [100, 200, 300]);
    assert_eq!(times("daddr=192.0.2.7"), [400]);
    let both = decode("--to jsonl --where FileName~rye --where IoSize<5000");
    assert_eq!(both.json_lines().len(), 1);
}

#[test]
fn what_could_never_match_is_refused() {
    decode("--to csv --fields IoSiz").fails("field called `IoSiz`; the nearest are IoSize");
    decode("--to text --event OperationEnd --where IoSize>1").fails("no chosen event has a field");
    decode("--to text --where IoSize>4KB").fails("is a number, and `4KB` is none");
    decode("--to text --where NtStatus=EndOfFil").fails("the nearest are EndOfFile");
    decode("--to text --where IoSize").exits(2).says("such as 'Size>4096'");
    decode("--to text --where IoSize=>5").exits(2);
    decode("--where IoSize>1").exits(2).says("is for --to text, jsonl, csv and parquet");
}

#[test]
fn an_absent_name_among_several_is_a_warning() {
    for format in ["jsonl", "stream"] {
        let run = decode(&format!("--to {format} --event FileIO/Read --event GC/Start"));
        run.exits(0).says("no event called `GC/Start`");
    }
    decode("--to jsonl --event GC/Start --event GC/Stop").fails("no event called `GC/Start`");
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn real_events_are_chosen_by_the_name_of_a_value() {
    let run =
        tool("etl-decode --event GC/Start --where Reason=AllocSmall --fields Reason --to text");
    let text = run.arg(sample("etl/net.4.5.2.x64.etl.zip")).run().text();
    assert!(text.lines().count() > 200);
    assert!(text.lines().skip(1).all(|line| line.ends_with("GC/Start  AllocSmall")), "{text}");
}
