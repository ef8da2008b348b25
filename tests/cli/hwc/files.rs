//! The files of Intel PCM and Harvester.

use serde_json::{Value, json};
use stackpipe_testkit::counters::{Pcm, Simulation};
use stackpipe_testkit::{Script, reason, state};

use super::{frames, sum, thread, with_file};
use crate::support::{scratch, tool};

const HEADER: &str = "System,System,System,Core0 (Socket 0),Core0 (Socket 0),Core0 (Socket 0),Core0 (Socket 0),\n\
                      Date,Time,IPC,L2MISS,L2HIT,INST,ACYC,\n";

/// Thread 44 runs from 1 s to 3 s after midnight, UTC, on 1 January 2024.
fn trace() -> Script {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44);
    script.at(1_000_000).tid(44).switch(0, state::RUNNING, reason::EXECUTIVE);
    script.at(3_000_000).tid(0).switch(44, state::WAITING, reason::USER_REQUEST);
    script
}

/// Rows with 1 and 2 million instructions.
fn pcm([first, second]: [&str; 2]) -> String {
    format!("{HEADER}{first},1,0.5,0.75,1.00,2.00,\n{second},1,0.5,0.75,2.00,2.00,\n")
}

fn alone(flags: &str, file: impl AsRef<[u8]>) -> Value {
    with_file(&format!("--to json {flags}"), "", file).json()
}

#[test]
fn rows_are_split_by_overlap_and_end_at_their_stamp() {
    let file = pcm(["2024-01-01,00:00:02.000", "2024-01-01,00:00:03.000"]);
    let document = with_file("--to json --every 800ms", trace().to_etl(), &file).json();
    let series = &thread(&document, 44)["series"];
    assert_eq!(series["instructions"], json!([600_000, 1_200_000, 1_200_000]));
    assert_eq!(document["totals"]["l1_misses"], 4_000_000);
    assert_eq!(document["totals"]["l1_lost_share"], 7.5);
    assert_eq!(document["sources"]["instructions"], "apportioned");
    let cut = alone("--start 500ms --end 1250ms --every 500ms", &file);
    assert_eq!(cut["cores"][0]["series"]["instructions"], json!([500_000, 500_000]));
}

#[test]
fn clocks_that_differ_are_an_error_until_corrected() {
    let file = pcm(["2024-01-01,02:00:02.000", "2024-01-01,02:00:03.000"]);
    with_file("--to csv", trace().to_etl(), &file)
        .fails("from 2024-01-01 02:00:01 to 2024-01-01 02:00:03")
        .says("from 2024-01-01 00:00:01 to 2024-01-01 00:00:03")
        .says("--clock-offset -7200s");
    with_file("--to csv --clock-offset -3h", trace().to_etl(), &file)
        .fails("--clock-offset -7200s");
    let document = with_file("--to json --clock-offset -2h", trace().to_etl(), &file).json();
    assert_eq!(document["totals"]["instructions"], 3_000_000);
    let part = with_file("--to json --clock-offset -7201.5s", trace().to_etl(), &file);
    let part = part.says("covers only 500 ms").json();
    assert_eq!(
        [&part["totals"]["instructions"], &part["totals"]["running_ns"]],
        [1_000_000, 500_000_000]
    );
}

#[test]
fn the_time_zone_of_the_trace_aligns_the_file() {
    let mut etl = trace().to_etl();
    // The bias, in minutes behind UTC, follows the buffer's header, the record's, and 72 bytes.
    etl[72 + 32 + 72..][..4].copy_from_slice(&300i32.to_le_bytes());
    let file = pcm(["2023-12-31,19:00:02.000", "2023-12-31,19:00:03.000"]);
    assert_eq!(with_file("--to json", etl, file).json()["totals"]["instructions"], 3_000_000);
}

#[test]
fn midnight_keeps_the_order_of_rows_without_dates() {
    let file = "BEGIN\n\
                23:59:59:0;1000000;TLB;2;100;7;0\n\
                23:59:59:1000;1000000;TLB;2;200;7;0\n\
                0:0:1:0;1000000;TLB;2;300;7;0\n\
                0:0:2:0;1000000;TLB;2;400;7;0\n\
                0:0:3:0;1000000;TLB;2;500;7;0\n";
    assert_eq!(
        alone("--every 1s", file)["cores"][0]["series"]["cycles"],
        json!([100, 200, 300, 400, 500])
    );
    assert_eq!(with_file("--to json", trace().to_etl(), file).json()["totals"]["cycles"], 900);
}

#[test]
fn each_of_harvesters_counters_is_scaled_by_its_own_time() {
    for (later, invalidations) in [("", None), (";6;3;0.5", Some(json!([9, 18])))] {
        let cache = format!("CACHE;2;1000;10;30;20;70;0.1;0.1{later};1;0;0;0;0;0;0;0{later}");
        let file =
            format!("BEGIN\n9:0:0:25;25000;{cache}\n9:0:0:75;50000;TLB;1;500;8;0.1;-1;0;0;0\n");
        let document = alone("--every 25ms", &file);
        let series = &document["cores"][0]["series"];
        assert_eq!(series["instructions"], json!([2000, 250, 250]));
        assert_eq!(series["l3_misses"], json!([10, 10, 10]));
        assert_eq!(series["l1_misses"], json!([100, 100, 100]));
        assert_eq!(series["tlb_misses"], json!([4, 4, 4]));
        assert_eq!(document["cores"][1]["series"].get("ipc"), None);
        let totals = &alone("--analysis coherency", &file)["cores"][0]["totals"];
        let found =
            totals.get("l1_invalidations").map(|l1| json!([l1, totals["l2_invalidations"]]));
        assert_eq!(found, invalidations);
    }
}

#[test]
fn late_stamps_lose_no_counts() {
    let rows = [25, 75, 70, 100, 125].map(|time| format!("9:0:0:{time};25000;TLB;1;100;1;0\n"));
    assert_eq!(alone("--every 7ms", rows.concat())["totals"]["cycles"], 500);
}

#[test]
fn harvesters_early_files_have_plain_counts() {
    let ten = "EXEC;IPC;FREQ;AFREQ;L3MISS;L2MISS;L3HIT;L2HIT;L3CLK;L2CLK";
    let values = "0.5;2;0.25;1;10;30;20;70;0;0";
    let row = |time| format!("{time};{values};0;0;50;25;100;2;1;4;{values};\n");
    let header = format!(
        "SYSTEM{}C0@S0;\nTIME;{ten};READ;WRITE;INST;ACYC;TICKS;IPC;INST;MAXIPC;{ten};\n",
        ";".repeat(19)
    );
    let document = alone("", header + &row("9:0:0:5") + &row("9:0:0:55"));
    let totals =
        ["instructions", "cycles", "l1_misses", "l3_misses"].map(|it| &document["totals"][it]);
    assert_eq!(totals, [100_000_000, 50_000_000, 200, 20]);
    assert_eq!(document["duration_ns"], 100_000_000);
}

#[test]
fn what_pcm_could_not_count_is_absent() {
    for missing in ["N/A", "inf", "-nan(ind)", "nan", "-1.00", "-0.00", "1.#INF", " "] {
        let row = |time| format!("2024-01-01,{time},1,0.00,1.00,{missing}, 2.8e+03 ,\n");
        let file = format!("Intel PCM\n\n{HEADER}{}{}", row("00:00:01.000"), row("00:00:02.000"));
        let expected = json!({"cycles": 5_600_000_000u64, "l2_misses": 0, "l2_lost_share": 0.0});
        assert_eq!(alone("", file)["totals"], expected, "{missing}");
    }
}

#[test]
fn a_file_saved_another_way_gives_the_same_rows() {
    let file = Simulation::new(1, 2, 3, 20).to_pcm(Pcm::Commas, 2);
    let rows = |file: &[u8]| with_file("--to csv", "", file).text();
    let quoted: String =
        file.lines().map(|it| format!("\"{}\"\r\n", it.replace(',', "\",\""))).collect();
    let utf16 = format!("\u{feff}{file}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for saved in [
        file.replace(',', ";").replace('.', ",").into_bytes(),
        file.replace(",\n", "\n,,,\n").replace(',', "\t").into_bytes(),
        file.replace("2024-01-01", "1/1/2024").into_bytes(),
        file.replace("2024-01-01", "01-01-24").into_bytes(),
        file.replace(" (Socket", "（Socket").into_bytes(),
        quoted.into_bytes(),
        utf16,
    ] {
        assert_eq!(rows(&saved), rows(file.as_bytes()));
    }
}

#[test]
fn a_second_run_does_not_stretch_over_the_pause() {
    let file = pcm(["2024-01-01,00:00:01", "2024-01-01,00:00:02"])
        + &pcm(["2024-01-01,00:00:04", "2024-01-01,00:00:05"]);
    let series = json!([1_000_000, 2_000_000, null, 1_000_000, 2_000_000]);
    assert_eq!(alone("--every 1s", file)["cores"][0]["series"]["instructions"], series);
}

#[test]
fn bad_files_name_the_place_and_the_cause() {
    let file = pcm(["2024-01-01,00:00:02.000", "2024-01-01,00:00:03.000"]);
    let cut = with_file("--to jsonl", "", format!("{file}2024-01-01,00:00:04.000,1,0.5"));
    let rows = cut.exits(3).says("line 5 left out: the row is cut short").json_lines();
    assert_eq!(sum(&rows, "instructions"), 3_000_000);
    with_file("", "", file.replace("03.000", "01.000")).fails("line 4: its time is not after");
    with_file("", "", file.replace("00:00:", "00:")).fails("the time lacks its hour");
    with_file("", "", HEADER).fails("no rows");
    with_file("", "", "a;b 1\n").fails("no counter file");
    with_file("", "", format!("9:0:0:1;1000;CACHE{}\n", ";1".repeat(88))).fails("number of cores");
    let machine = file.replace("Core0 (Socket 0)", "System");
    with_file("", trace().to_etl(), &machine).fails("no columns for cores");
    assert_eq!(alone("", &machine)["cores"][0]["cpu"], Value::Null);
    with_file("--process oven", "", &file).exits(2).says("needs a trace");
    frames("--analysis locks --counters x", trace().to_etl()).exits(2);
    let folder = scratch();
    let path = folder.file("pcm.csv", &file);
    tool("hwc-frames").arg(&path).run().fails("give --counters FILE");
    tool("hwc-frames --counters").arg(&path).arg("-o").arg(&path).run().exits(2).says("replace");
}

/// Twenty rows of Harvester for two cores, of 100 cycles a core and 25 ms each.
fn harvester_rows() -> Vec<String> {
    let row = |at: usize| {
        let (kind, block) = [("CACHE", ";2;100;1;3;2;7;0;0"), ("TLB", ";2;100;8;0")][at % 2];
        format!("14:0:0:{};25000;{kind}{}\n", 25 * (at + 1), block.repeat(2))
    };
    (0..20).map(row).collect()
}

#[test]
fn one_bad_row_of_harvester_costs_only_itself() {
    let wider = (";2;100;", ";2;100;0;0;0;0;0;0;2;100;");
    let changes = [
        ("14:", "1:"),
        ("14:0:0", "14:0:9"),
        ("14:0", "13:59"),
        (";25000;", ";250000;"),
        (";25000;", ";25000;x"),
        wider,
    ];
    for at in [0, 1, 10, 18, 19] {
        for (good, bad) in changes {
            let mut rows = harvester_rows();
            rows[at] = rows[at].replacen(good, bad, 1);
            let run = with_file("--to json", "", format!("BEGIN\n{}", rows.concat()));
            let document = run.exits(3).says(&format!("line {} left out", at + 2)).json();
            assert_eq!(document["totals"]["cycles"], 19 * 200, "{bad} in row {at}");
            let lasts = if matches!(at, 0 | 19) { 475_000_000 } else { 500_000_000 };
            assert_eq!(document["duration_ns"], lasts, "{bad} in row {at}");
        }
    }
}

#[test]
fn a_row_of_pcm_does_not_stretch_over_a_lost_one() {
    let row = |second| format!("2024-01-01,00:00:0{second}.000,1,0.5,0.75,1.00,2.00,\n");
    let file = HEADER.to_owned() + &(1..=6).map(row).collect::<String>();
    for bad in ["2024-01-01,07:00:03", "2023-01-01,00:00:03", "2024-01-01,00:", "2024\0\0\0"] {
        let run = with_file("--to json --every 1s", "", file.replace("2024-01-01,00:00:03", bad));
        let document = run.exits(3).says("line 5 left out").json();
        let series = json!([1_000_000, 1_000_000, null, 1_000_000, 1_000_000, 1_000_000]);
        assert_eq!(document["cores"][0]["series"]["instructions"], series, "{bad}");
    }
}

#[test]
fn an_idle_core_gets_none_of_a_row_in_which_a_thread_ran() {
    let mut script = trace();
    script.at(8_000_000).tid(44).switch(0, state::RUNNING, reason::EXECUTIVE);
    script.at(9_000_000).tid(0).switch(44, state::WAITING, reason::USER_REQUEST);
    let file = pcm(["2024-01-01,00:00:05.000", "2024-01-01,00:00:09.000"]);
    let document = with_file("--to json --every 1s", script.to_etl(), file).json();
    let series = json!([500_000, 500_000, null, null, null, null, null, 2_000_000]);
    assert_eq!(thread(&document, 44)["series"]["instructions"], series);
    assert_eq!(document["totals"]["instructions"], 3_000_000);
}
