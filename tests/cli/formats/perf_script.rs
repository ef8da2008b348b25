//! The text of `perf script`.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{assert_saved_any_way, fold, quietly, seed};
use crate::support::{folded, gzip, peer, scratch, tool};

const CHAINS: &str = "dd;?!?;jit!Oven::bake;jit!Oven::heat 1\n\
    my mill;my mill!main;libsieve!Sieve::operator()(int);kernel.kallsyms!copy_page 1\n\
    my mill;my mill!main;my mill!grind;my mill!crush 1\n";

fn chains() -> String {
    seed("perf-script/chains.txt")
}

#[test]
fn call_chains_are_read_however_they_were_saved() {
    assert_saved_any_way("", &chains(), CHAINS);
    assert_eq!(quietly("", chains().replace('\t', "        ")), CHAINS);
    let trimmed: Vec<_> = chains().lines().map(|line| line.trim().to_owned()).collect();
    assert_eq!(quietly("", trimmed.join("\n")), CHAINS);
}

#[test]
fn a_sample_has_its_task_cpu_time_and_period() {
    let rows = fold("--to jsonl --timeline --thread 44", chains()).json_lines();
    let keys = ["process", "pid", "thread", "tid", "cpu", "start_ns", "samples", "cpu_ns"];
    assert_eq!(rows.len(), 1);
    let expected = json!(["my mill", 40, "Web 12 Co: 3", 44, 0, 1_000_000_000, 1, 250_000]);
    assert_eq!(Value::from_iter(keys.map(|key| rows[0][key].clone())), expected);
    assert_eq!(quietly("--start 2s", chains()), "dd;?!?;jit!Oven::bake;jit!Oven::heat 1\n");
}

#[test]
fn inlined_kernel_and_jitted_frames_are_told_apart() {
    let without = quietly("--no-inlines", chains());
    assert!(without.contains("my mill!grind 1") && without.contains("Oven::bake 1"), "{without}");
    let options = Default::default();
    let reader = stackpipe_formats::by_name("perf-script").unwrap().reader.unwrap();
    let tables = (reader.read)(&mut chains().as_bytes(), &options).unwrap().tables;
    let kinds =
        tables.frames.iter().map(|(_, it)| (&tables.texts[it.function], format!("{:?}", it.kind)));
    let kinds: BTreeMap<_, _> = kinds.collect();
    assert_eq!(
        ["copy_page", "main", "Oven::heat"].map(|name| &kinds[name]),
        ["Kernel", "Native", "Managed"]
    );
    let expected = "mill;libc.so.6!start;mill!grind (mill.c:8);mill!crush (mill.c:6) 1\n";
    assert_eq!(quietly("--lines", seed("perf-script/lines.txt")), expected);
}

#[test]
fn each_event_is_a_weight() {
    let events = seed("perf-script/events.txt");
    let cycles = fold("", &events).says("3 events, and the default weight is cycles alone");
    assert_eq!(cycles.text(), "mill;kernel.kallsyms!copy_page 3000\nmill;mill!grind 1000\n");
    assert_eq!(fold("--value page-faults", &events).text(), "mill;mill!load 10\n");
    assert_eq!(fold("--value sched:sched_wakeup", &events).text(), "mill;kernel.kallsyms!wake 1\n");
    let samples = fold("--value samples --label event=cycles:ppp", &events).folded();
    assert_eq!(samples.values().sum::<i64>(), 2);
    // Samples whose periods differ do not weigh the same.
    let only_cycles: Vec<_> = events.lines().filter(|line| line.contains("cycles")).collect();
    assert_eq!(fold("", only_cycles.join("\n")).folded().values().sum::<i64>(), 4000);
    let many: String = (0..300).map(|event| format!("mill 40 1.5: 1 e{event}:\n")).collect();
    fold("", many).fails("more than 256 events");
}

#[test]
fn damage_costs_only_its_own_sample() {
    let others = CHAINS.lines().filter(|line| !line.contains("libsieve"));
    let others: String = others.map(|line| format!("{line}\n")).collect();
    for (damaged, cause) in [
        (
            chains().replace("891f4", "oops"),
            "line 11 left out: a frame must start with its address",
        ),
        (chains().replace("Sieve::", "\0\0\0\0"), "line 11 left out: a run of zero bytes"),
        (chains().replace("101.500000:", "oops"), "line 10 left out: a frame follows no header"),
    ] {
        assert_eq!(fold("", damaged).exits(3).says(cause).text(), others);
    }
    let cut = chains().trim_end().trim_end_matches("known])").to_owned();
    assert!(!fold("", cut).exits(3).says("ends inside a frame").text().contains("dd;"));
    let packed = gzip(chains().repeat(2000).as_bytes());
    let intact = fold("", &packed[..packed.len() / 2]).exits(3).says("cut or damaged").folded();
    assert_eq!(intact.len(), 3);
    let lost = chains() + "mill 40 103.0: PERF_RECORD_LOST lost 7\n";
    assert_eq!(fold("", lost).says("perf lost samples").text(), CHAINS);
}

#[test]
fn a_large_file_gives_the_same_on_any_number_of_threads() {
    let mut random = fastrand::Rng::with_seed(1);
    for (header, root) in [
        ("mill 40 1.5: 9 cycles:", "mill;"),
        ("mill 40 cycles:", "mill;"),
        ("mill 40", "mill;"),
        ("", ""),
    ] {
        let mut text = String::new();
        let mut stacks = Vec::new();
        for _ in 0..2000 {
            let ids: Vec<_> = (0..random.usize(1..20)).map(|_| random.u8(..4)).collect();
            text += &format!("{header}\n");
            text.extend(ids.iter().rev().map(|id| format!("\t{id:16x} f{id}+0x4 (/opt/m)\n")));
            text += "\n";
            let names: Vec<_> = ids.iter().map(|id| format!("m!f{id}")).collect();
            stacks.push((format!("{root}{}", names.join(";")), 1));
        }
        for threads in ["1", "4"] {
            let run = tool("stack-fold").env("RAYON_NUM_THREADS", threads).stdin(&text).run();
            assert!(run.folded() == folded(stacks.clone()), "`{header}` on {threads} threads");
        }
    }
}

const MILL: &str = r#"
#include <pthread.h>
#include <sys/prctl.h>
volatile unsigned long flour;
static inline __attribute__((always_inline)) void crush(int grain) {
    for (int i = 0; i < 100; i++) flour += grain * i;
}
__attribute__((noinline)) void grind(void) { for (int i = 0; i < 2000000; i++) crush(i); }
void *help(void *none) { prctl(PR_SET_NAME, "Web 12 Co: 3"); grind(); return none; }
int main(void) { pthread_t helper; pthread_create(&helper, 0, help, 0); grind(); pthread_join(helper, 0); }
"#;

#[test]
#[ignore = "needs cc, and perf with the right to record"]
fn what_perf_records_agrees_with_perf_report() {
    let folder = scratch();
    folder.file("mill.c", MILL);
    let in_folder =
        |program: &str, line: &str| peer(program).args(line.split(' ')).in_folder(folder.path(""));
    in_folder("cc", "-O1 -g -fno-omit-frame-pointer mill.c -pthread -o")
        .arg("my mill")
        .run()
        .exits(0);
    // With no address, perf asks no server for debug information.
    let perf = |line: &str| in_folder("perf", line).env("DEBUGINFOD_URLS", "");
    let record = |flags: &str| {
        perf(&format!("record -q -N -o perf.data --sample-cpu {flags}"))
            .arg("./my mill")
            .run()
            .exits(0)
    };
    let script = |flags: &str| perf(&format!("script -i perf.data {flags}")).run().bytes();
    // The samples and the period of `grind` in each thread.
    let reported = || {
        let report = perf(
            "report -i perf.data --stdio -q --no-children -g none -t | -F sample,period,comm,sym",
        );
        let report = report.run().text();
        let rows = report.lines().filter(|line| line.trim_end().ends_with("] grind"));
        let rows = rows.map(|line| line.split('|').map(str::trim).collect::<Vec<_>>());
        let rows =
            rows.map(|it| (it[2].to_owned(), [it[0], it[1]].map(|it| it.parse::<i64>().unwrap())));
        let rows: BTreeMap<_, _> = rows.collect();
        assert_eq!(rows.keys().collect::<Vec<_>>(), ["Web 12 Co: 3", "my mill"], "{report}");
        rows
    };
    let read = |text: &[u8]| {
        let mut threads = BTreeMap::<String, [i64; 2]>::new();
        for row in fold("--to jsonl --no-inlines", text).json_lines() {
            if row["leaf"].as_str().unwrap().ends_with("grind") {
                let name = row["thread"].as_str().or(row["process"].as_str()).unwrap_or("");
                let sums = threads.entry(name.into()).or_default();
                sums[0] += row["samples"].as_i64().unwrap();
                sums[1] += row["cpu_ns"].as_i64().unwrap_or(0);
            }
        }
        threads
    };
    for flags in ["-e cpu-clock -F 999 -g", "-e cpu-clock -F 999"] {
        record(flags);
        let expected = reported();
        for layout in [
            "--header",
            "-F +pid --ns",
            "-F +misc --show-task-events",
            "-F comm,tid,period,event,ip,sym",
        ] {
            assert_eq!(read(&script(layout)), expected, "{flags}, {layout}");
        }
        let samples = |threads: &BTreeMap<String, [i64; 2]>| {
            threads.values().map(|it| it[0]).collect::<Vec<_>>()
        };
        for layout in
            ["comm,pid,tid,cpu,time,ip,sym", "comm,tid,event,ip,sym,dso", "comm,tid,ip,sym,dso"]
        {
            let threads = read(&script(&format!("-F {layout}")));
            assert!(threads.keys().eq(expected.keys()), "{flags}, {layout}: {threads:?}");
            assert_eq!(samples(&threads), samples(&expected), "{flags}, {layout}");
        }
        let unnamed = read(&script("-F ip,sym,dso"));
        assert_eq!(samples(&unnamed), [samples(&expected).iter().sum::<i64>()], "{flags}");
    }
    fold("", std::fs::read(folder.path("perf.data")).unwrap()).fails("with `perf script");

    record("-e cpu-clock -F 99 --call-graph dwarf");
    let inlined = fold("--lines", script("-F +pid,+srcline")).text();
    let expected = "my mill!help (mill.c:9);my mill!grind (mill.c:8);my mill!crush (mill.c:6)";
    assert!(
        inlined.contains(expected) && inlined.lines().all(|line| line.starts_with("my mill;")),
        "{inlined}"
    );

    record("-e cpu-clock,page-faults/period=1/ -g");
    let text = script("-F +pid");
    let faults = String::from_utf8_lossy(&text).matches("page-faults").count() as i64;
    let total = |flags: &str| fold(flags, &text).folded().values().sum::<i64>();
    assert!(faults > 0);
    assert_eq!(total("--value page-faults/period=1/"), faults);
}
