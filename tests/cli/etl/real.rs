//! Traces that Windows wrote, against Microsoft's baselines and an independent decoder.

use std::path::Path;

use serde_json::Value;

use super::*;
use crate::support::{fixture, folded, peer, pipe, sample};

const X64: &str = "etl/net.4.5.2.x64.etl.zip";
const X86: &str = "etl/net.4.5.x86.etl.zip";
const POWERPOINT: &str = "etl/powerpoint-win7.etl.zip";
const TRIMMED: &str = "etl/trimmed-win11.etl";

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn every_record_of_every_file_is_read() {
    for (name, records) in [
        ("net.4.5.2.x64.etl.zip", 179_474),
        ("net.4.5.x86.etl.zip", 185_961),
        ("powerpoint-win7.etl.zip", 505_715),
        ("trimmed-win11.etl", 23_249),
        ("diaghub-four-files.zip", 62_379 + 16_335 + 4 + 22_035),
        ("gcevents.etl.zip", 71),
        ("gcrundownevents.etl.zip", 112),
        ("primitive-types.etl.zip", 7),
        ("SelfDescribingSingleEvent.etl", 23),
        ("lxcore_kernel.etl", 4),
        ("HTTP_Server.etl", 2042),
        ("wppstr-sample.etl", 8),
        ("image_data_32_v0.etl", 27),
        ("image_data_32_v1.etl", 27),
        ("image_data_32_v2.etl", 27),
        ("process_data_32_v1.etl", 3),
        ("process_data_32_v2.etl", 9),
        ("process_data_32_v3.etl", 9),
    ] {
        let summary = tool("etl-decode --info --to json").arg(sample(&format!("etl/{name}"))).run();
        assert_eq!(summary.json()["records"], records, "{name}");
    }
}

fn oracle(trace: &Path) -> Value {
    let script = sample("../tools/etl_oracle.py");
    peer("python3").arg("-B").arg(script).args(["cpu", "--top", "10000"]).arg(trace).run().json()
}

/// The oracle's word for a leaf, without any extension: its image, `(jit)` or `?`.
fn leaf_module(stack: &str) -> &str {
    let (module, function) = stack.rsplit(';').next().unwrap().split_once('!').unwrap();
    // The oracle does not know the hypercall page.
    if module == "hypercall" {
        return "?";
    }
    if function.starts_with("0x") || module.ends_with(".ni") { module } else { "(jit)" }
}

/// Checks the samples of each leaf module in each process, and returns their total.
#[track_caller]
fn agrees_with_the_oracle(trace: &Path) -> i64 {
    // Through stdin, so that no PDB beside the trace names its frames.
    let bytes = std::fs::read(trace).unwrap();
    let stacks = tool("stack-fold --group-by pid --addresses").stdin(bytes).run().folded();
    let key = |stack: &str| format!("{};{}", stack.split(';').next().unwrap(), leaf_module(stack));
    let ours = folded(stacks.iter().map(|(stack, &samples)| (key(stack), samples)));
    let mut theirs = Vec::new();
    for (process, facts) in oracle(trace)["processes"].as_object().unwrap() {
        let process = process.replace("? (", "Process (");
        for (file, samples) in facts["leaf_modules"].as_object().unwrap() {
            let module = file.rsplit_once('.').map_or(file.as_str(), |(stem, _)| stem);
            theirs.push((format!("{process};{module}"), samples.as_i64().unwrap()));
        }
    }
    assert_eq!(ours, folded(theirs));
    total(&ours)
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES and python3"]
fn windows_8_with_stack_keys() {
    assert_eq!(agrees_with_the_oracle(&sample(X64)), 6320);
    let stacks = tool("stack-fold --process test.x64").arg(sample(X64)).run().folded();
    let hottest =
        stacks.iter().filter(|(stack, _)| stack.ends_with("!System.DateTime.GetDatePart"));
    assert_eq!((total(&stacks), hottest.map(|(_, samples)| samples).sum()), (5129, 1856));
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES and python3"]
fn windows_7_with_a_32_bit_process() {
    assert_eq!(agrees_with_the_oracle(&sample(X86)), 4854);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES and python3"]
fn windows_7_with_the_whole_system() {
    assert_eq!(agrees_with_the_oracle(&sample(POWERPOINT)), 11_004);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES and python3"]
fn the_wrong_stacks_of_a_trimmed_trace_are_reported_and_not_drawn() {
    agrees_with_the_oracle(&sample(TRIMMED));
    let stacks =
        tool("stack-fold --group-by none").arg(sample(TRIMMED)).run().says("untrusted").folded();
    let leaf_only = |stack: &str| stack.starts_with("BROKEN;") && stack.matches(';').count() == 1;
    assert!(
        stacks.iter().filter(|(stack, _)| leaf_only(stack)).map(|(_, n)| n).sum::<i64>() >= 406
    );
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES and python3"]
fn the_oracle_reads_our_own_writer_as_we_do() {
    assert!(agrees_with_the_oracle(&fixture("demo.etl")) > 1000);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn piped_and_direct_runs_give_the_same_bytes() {
    for name in [X64, X86, TRIMMED] {
        let last = || tool("stack-fold --to pprof");
        let piped = pipe([tool("etl-decode").arg(sample(name)), tool("stack-intern"), last()]);
        assert!(piped.bytes() == last().arg(sample(name)).run().bytes(), "{name}");
    }
}
