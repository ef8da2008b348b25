//! Traces that Windows recorded.

use super::commands::checked_report;
use super::{findings, milliseconds, only};
use crate::support::{sample, tool};

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn powerpoint_stalls_twice_while_another_thread_decodes_images() {
    let report = checked_report(&sample("etl/powerpoint-win7.etl.zip"), "");
    let stalls = findings(&report, "stall");
    let times: Vec<_> = stalls.iter().map(|stall| milliseconds(stall)).collect();
    assert_eq!(times, [[4850, 6173], [3502, 4631]]);
    for stall in stalls {
        assert_eq!(stall["tid"], 5984);
        assert!(stall["summary"].as_str().unwrap().contains("thread 3308"));
    }
    only(&report, "recording", &["no wake-ups"]);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn the_dotnet_program_spins_on_the_clock() {
    let trace = sample("etl/net.4.5.2.x64.etl.zip");
    let report = checked_report(&trace, "");
    let cpu = only(&report, "cpu", &["Test.x64.exe", "DateTime.get_Now"]);
    assert_eq!(report["processes"][0]["cpu_ns"], 5_129_000_000_i64);

    let ranking = crate::support::paste(cpu["command"].as_str().unwrap(), &sample("etl")).text();
    let row = ranking.lines().find(|row| row.ends_with("DateTime.get_Now")).unwrap();
    let total_share = row.split_whitespace().nth(3).unwrap();
    only(&report, "cpu", &[&format!("DateTime.get_Now {total_share}")]);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn the_commands_for_the_other_traces_give_their_figures() {
    for name in ["net.4.5.x86.etl.zip", "trimmed-win11.etl", "diaghub-four-files.zip"] {
        let report = checked_report(&sample(&format!("etl/{name}")), "");
        let ranking = tool("stack-top --value cpu --to json").arg(sample(&format!("etl/{name}")));
        assert_eq!(report["recordings"][0]["cpu_ns"], ranking.run().json()["total"], "{name}");
    }
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn a_nettrace_is_not_asked_for_events_of_the_kernel() {
    let trace = sample("dotnet/shop-lost.nettrace");
    only(&checked_report(&trace, ""), "recording", &["events lost: 3,165"]);
    let text = tool("trace-report").arg(sample("dotnet/shop.nettrace")).run();
    let text = text.says("only samples in managed code").text();
    assert!(!text.contains("of the machine") && !text.contains("xperf"), "{text}");
}
