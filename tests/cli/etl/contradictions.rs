//! What contradicts the rest of its file is left out and reported. What is only unusual is not.

use stackpipe_testkit::etl::{Header, Record, dotnet, kernel};
use stackpipe_testkit::{Action, Context, Disk, Guid, Width};

use super::*;
use crate::support::Outcome;

const BUFFER: usize = 2048;
const SAMPLE: (u8, u8) = (15, 46);
/// Offsets in the file of two fields of the logfile header.
const HEADER_CPUS: usize = 116;
const HEADER_END: usize = 120;
const TICKS_PER_MS: i64 = 10_000;

fn add(etl: &mut [u8], at: usize, amount: i64) {
    let sum = number_at(etl, at, 8).wrapping_add_signed(amount);
    etl[at..at + 8].copy_from_slice(&sum.to_le_bytes());
}

fn samples_in(etl: &[u8], buffer: usize) -> Vec<RecordPlace> {
    records_in(etl, buffer * BUFFER).into_iter().filter(|record| record.hook == SAMPLE).collect()
}

fn run(line: &str, etl: &[u8]) -> Outcome {
    tool(line).stdin(etl).run()
}

/// 400 ms of samples without stacks on two CPUs, so that buffers begin and end with a sample.
fn bare_samples() -> Script {
    let mut script = oven();
    script.options.log.buffer_size = BUFFER;
    for ms in 1..=400 {
        script.at(1000 * ms).cpu(ms as u16 % 2).tid(TID).ip("0x1234").sample();
    }
    script
}

#[test]
fn a_wrong_time_costs_its_own_record_only() {
    let clean = bare_samples().to_etl();
    let samples = samples_in(&clean, 3);
    let [first, middle, last] = [samples[0], samples[20], samples[samples.len() - 1]];
    // Outside the header's span, out of order in the buffer, and inside the next or last buffer.
    let cases = [(middle, 429_000), (middle, -429_000), (middle, 30), (middle, -30)];
    for (record, ms) in cases.into_iter().chain([(first, -30), (last, 30), (last, 429_000)]) {
        let mut etl = clean.clone();
        add(&mut etl, record.time, ms * TICKS_PER_MS);
        let outcome = run("stack-fold", &etl).exits(3).says("6144").says("left out: 1");
        assert_eq!(total(&outcome.folded()), 399, "{record:?} moved by {ms} ms");
        let summary = run("etl-decode --info --to json", &etl).exits(3).json();
        assert_eq!(summary["duration_ns"], 400_000_000);
    }
}

#[test]
fn the_last_time_of_a_log_that_was_never_closed_is_checked_too() {
    let mut script = bare_samples();
    script.options.log.closed = false;
    let mut etl = script.to_etl();
    let last = *samples_in(&etl, etl.len() / BUFFER - 3).last().unwrap();
    add(&mut etl, last.time, 1 << 32);
    assert_eq!(total(&run("stack-fold", &etl).exits(3).folded()), 399);
}

#[test]
fn a_record_about_the_log_may_be_days_older_than_the_log() {
    let mut script = bare_samples();
    for opcode in [64, 66] {
        let record = Record::new(Width::Bits64, Header::System(0, opcode), 2).zeros(40);
        script.at(0).does(Action::Raw(record));
    }
    let mut etl = script.to_etl();
    for buffer in buffer_offsets(&etl) {
        for record in records_in(&etl, buffer) {
            if matches!(record.hook, (0, 64 | 66)) {
                etl[record.time..][..8].copy_from_slice(&77u64.to_le_bytes());
            }
        }
    }
    assert_eq!(info(&etl), info(&script.to_etl()));
}

#[test]
fn rundown_may_go_on_after_the_headers_end() {
    let mut script = bare_samples();
    let marker = Record::new(Width::Bits64, Header::Event(Guid(7), 1), 0);
    script.at(2_400_000).tid(TID).does(Action::Raw(marker));
    let mut etl = script.to_etl();
    add(&mut etl, HEADER_END, -2000 * TICKS_PER_MS);
    assert_eq!(info(&etl), info(&script.to_etl()));
}

#[test]
fn a_header_that_many_records_contradict_costs_none_of_them() {
    let mut etl = bare_samples().to_etl();
    add(&mut etl, HEADER_END, -300 * TICKS_PER_MS);
    let outcome = run("stack-fold", &etl).exits(3).says("the times in the header");
    assert_eq!(total(&outcome.folded()), 400);
    for cpus in [1, 66] {
        let mut etl = bare_samples().to_etl();
        etl[HEADER_CPUS] = cpus;
        let summary = run("etl-decode --info --to json", &etl).exits(3).says("CPUs").json();
        assert_eq!(summary["cpus"], 2);
        assert_eq!(summary["records"], info(&bare_samples().to_etl())["records"]);
    }
}

#[test]
fn a_buffer_with_a_wrong_cpu_is_left_out() {
    let clean = bare_samples().to_etl();
    let intact = 400 - samples_in(&clean, 3).len() as i64;
    for (bit, cause) in [(0x40, "a CPU that the machine does not have"), (1, "the same time")] {
        let mut etl = clean.clone();
        etl[3 * BUFFER + 40] ^= bit;
        assert_eq!(total(&run("stack-fold", &etl).exits(3).says(cause).folded()), intact);
        assert_eq!(run("etl-decode --info --to json", &etl).exits(3).json()["cpus"], 2);
    }
}

#[test]
fn a_repeated_buffer_counts_once() {
    for compressed in [false, true] {
        let mut script = busy_oven(400);
        script.options.log.compressed = compressed;
        let etl = script.to_etl();
        let buffers = buffer_offsets(&etl);
        let etl = [&etl, &etl[buffers[4]..buffers[5]]].concat();
        assert_eq!(total(&run("stack-fold", &etl).exits(3).says("repeats").folded()), 400);
    }
}

#[test]
fn a_wrong_size_that_ends_at_a_record_or_buffer_hides_nothing() {
    let mut script = bare_samples();
    script.options.log.circular = Some(100);
    let clean = script.to_etl();
    // The buffer's size, and its used size.
    for (at, amount) in [(0, 2 * BUFFER as i64), (48, -1024)] {
        let mut etl = clean.clone();
        add(&mut etl, 3 * BUFFER + at, amount);
        assert_eq!(total(&run("stack-fold", &etl).folded()), 400);
    }
    let mut etl = clean.clone();
    add(&mut etl, samples_in(&clean, 3)[2].size, 1024);
    run("stack-fold", &etl).exits(3).says("damaged record");
}

#[test]
fn a_payload_that_cannot_be_true_is_left_out() {
    let (w, log) = (Width::Bits64, Script::default().options.log);
    let dpc = |start| kernel::interrupt(w, Context::Dpc, log.ticks_at(start), 0x1234);
    let mut tick = dotnet::allocation_tick(w, "Loaf", 100_000, false);
    tick.payload[13] ^= 1;
    let hour = log.ticks_in(3_600_000_000);
    for (record, is_damaged) in [
        (dpc(200_100), false),
        (dpc(150_000), true),
        (dpc(250_000), true),
        (kernel::hard_fault(w, 0, 1, TID, 4096), false),
        (kernel::hard_fault(w, log.ticks_at(0) - 10_000, 1, TID, 4096), false),
        (kernel::hard_fault(w, log.ticks_at(0) - hour, 1, TID, 4096), true),
        (kernel::disk_end(w, Disk::Read, 1, TID, 1, 4096, log.ticks_in(900_000)), false),
        (kernel::disk_end(w, Disk::Read, 1, TID, 1, 4096, hour), true),
        (tick, true),
    ] {
        let mut script = bare_samples();
        script.at(200_500).tid(TID).does(Action::Raw(record.clone()));
        let outcome = run("stack-fold", &script.to_etl());
        assert_eq!(outcome.code, if is_damaged { 3 } else { 0 }, "{record:?}");
    }
}
