//! One wrong bit in a time, a CPU number or a size is reported, or else hardly matters.

use stackpipe_testkit::{Action, Context, Disk, reason, state};

use super::*;
use crate::support::mutation_seeds;

const CPUS: u16 = 2;
const TOTALS: [&str; 6] = [
    "stack-fold --view cpu",
    "stack-fold --view thread-time",
    "stack-fold --view blocked",
    "stack-fold --view ready",
    "stack-fold --view interrupts",
    "stack-fold --view disk --value time",
];

/// For 400 ms, two threads on each CPU wake each other in turn, among samples, DPCs and reads.
fn trace() -> Vec<u8> {
    let mut script = Script::default();
    script.options.log.buffer_size = 4096;
    script.process(PID, "oven.exe").at(0).interval(10_000);
    for cpu in 0..CPUS {
        let threads = [100, 104].map(|tid| tid + 8 * u32::from(cpu));
        script.thread(PID, threads[0]).thread(PID, threads[1]);
        for turn in 0..100 {
            let time = 4000 * turn + 7 * u64::from(cpu);
            let (old, new) = (threads[turn as usize % 2], threads[1 - turn as usize % 2]);
            let irp = 0x1000 + u64::from(cpu);
            let file = r"C:\flour".to_owned();
            let read = Action::DiskEnd { kind: Disk::Read, irp, file, bytes: 4096, duration: 2000 };
            let dpc = Action::Interrupt { context: Context::Dpc, duration: 300 };
            script
                .at(time + 200)
                .cpu(cpu)
                .tid(old)
                .does(Action::DiskStart { kind: Disk::Read, irp });
            script.at(time + 1000).cpu(cpu).tid(old).stack(BAKE).sample();
            script.at(time + 2200).cpu(cpu).tid(old).does(read);
            script.at(time + 2300).cpu(cpu).ip("disk.sys!done").does(dpc);
            script.at(time + 3000).cpu(cpu).tid(old).ready(new);
            script.at(time + 3900).cpu(cpu).tid(new).switch(old, state::WAITING, reason::QUEUE);
        }
    }
    script.to_etl()
}

/// The offset and size of the fields to flip, by kind, so that the rare kinds get their turn.
fn fields(etl: &[u8]) -> Vec<Vec<(usize, usize)>> {
    let buffers = buffer_offsets(etl);
    let records: Vec<_> = buffers.iter().map(|&buffer| records_in(etl, buffer)).collect();
    let header = records[0][0];
    let all = || records.iter().flatten();
    let of_hook = |hook| all().filter(move |record| record.hook == hook);
    let edges = records.iter().flat_map(|records| [records[0], records[records.len() - 1]]);
    // The header's CPUs, end, frequency and start.
    let in_header = [(12, 1), (16, 5), (256, 4), (264, 5)];
    vec![
        in_header.map(|(at, size)| (header.payload + at, size)).into(),
        vec![(header.time, 5)],
        buffers.iter().flat_map(|buffer| [(*buffer, 3), (buffer + 48, 2)]).collect(),
        buffers.iter().map(|buffer| (buffer + 40, 1)).collect(),
        all().map(|record| (record.size, 2)).collect(),
        all().map(|record| (record.time, 8)).collect(),
        edges.map(|record| (record.time, 5)).collect(),
        of_hook((15, 68)).map(|dpc| (dpc.payload, 5)).collect(),
        of_hook((1, 10)).map(|read| (read.payload + 40, 5)).collect(),
    ]
}

/// The duration, the CPUs and each total; none for a run that does not exit with 0.
fn measure(etl: &[u8]) -> Vec<Option<i64>> {
    let summary = tool("etl-decode --info --to json").stdin(etl).run();
    if summary.code != 0 {
        summary.survives();
        return Vec::new();
    }
    let summary = summary.json();
    let totals = TOTALS.map(|line| {
        let outcome = tool(line).stdin(etl).run();
        (outcome.code == 0).then(|| total(&outcome.folded()))
    });
    [summary["duration_ns"].as_i64(), summary["cpus"].as_i64()].into_iter().chain(totals).collect()
}

#[test]
fn a_buffer_size_that_reaches_past_the_file_changes_nothing() {
    let mut etl = trace();
    let expected = measure(&etl);
    etl[3 * 4096 + 2] ^= 0x10;
    assert_eq!(measure(&etl), expected);
}

#[test]
fn no_flipped_bit_moves_a_total_by_a_tenth_unreported() {
    let clean = trace();
    let expected: Vec<i64> = measure(&clean).into_iter().map(Option::unwrap).collect();
    assert!(expected.len() == 8 && expected.iter().all(|&total| total > 0), "{expected:?}");
    let kinds = fields(&clean);
    for seed in mutation_seeds(135) {
        let mut random = fastrand::Rng::with_seed(seed);
        let &(at, size) = random.choice(&kinds[seed as usize % kinds.len()]).unwrap();
        let bit = random.usize(..8 * size);
        let mut etl = clean.clone();
        etl[at + bit / 8] ^= 1 << (bit % 8);
        let found = measure(&etl);
        for (total, expected_total) in found.iter().zip(&expected) {
            assert!(
                total.is_none_or(|total| (total - expected_total).abs() <= expected_total / 10),
                "seed {seed}, bit {bit} of the field at {at}: {found:?} for {expected:?}"
            );
        }
    }
}
