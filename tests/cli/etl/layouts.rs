//! Headers, clocks and the ways in which buffers lie in a file.

use stackpipe_testkit::etl::{Header, Record, kernel};
use stackpipe_testkit::{Action, Clock, Context, Guid, Width};

use super::*;
use crate::support::folded;

const PERF_INFO: Guid = Guid(0xce1dbfb4_137e_4da6_87b0_3f59aa102cbc);

#[test]
fn a_sample_is_read_under_every_header_in_both_widths() {
    let mut script = oven();
    let mut time = 0;
    for w in [Width::Bits32, Width::Bits64] {
        let sample = kernel::sample(w, 0x1234, TID, Context::Thread);
        for (header, counters) in [
            (Header::System(15, 46), 0),
            (Header::System(15, 46), 7),
            (Header::Compact(15, 46), 1),
            (Header::PerfInfo(15, 46), 2),
            (Header::Full(PERF_INFO, 46), 0),
            (Header::Instance(PERF_INFO, 46), 0),
        ] {
            // Between them lie records that only have to be stepped over.
            let others = [Header::Message(Guid(7), 10), Header::Event(Guid(7), 1)];
            let others = others.map(|header| Record::new(w, header, 0).zeros(counters));
            let sample = Record { header, counters: vec![u64::MAX; counters], ..sample.clone() };
            for record in others.into_iter().chain([sample]) {
                time += 1000;
                script.at(time).tid(TID).does(Action::Raw(record));
            }
        }
    }
    assert_eq!(fold(&script, "--addresses"), folded([("oven.exe;BROKEN;?!0x1234", 12)]));
    let records = |script: &Script| info(&script.to_etl())["records"].as_u64().unwrap();
    assert_eq!(records(&script) - records(&oven()), 36);
}

#[test]
fn a_newer_and_longer_payload_is_read_as_the_newest_known() {
    let mut script = oven();
    let sample = kernel::sample(Width::Bits64, 0x1234, TID, Context::Thread).zeros(21);
    script.at(1000).does(Action::Raw(Record { version: 9, ..sample }));
    assert_eq!(fold(&script, "--addresses"), folded([("oven.exe;BROKEN;?!0x1234", 1)]));
}

#[test]
fn every_clock_gives_the_same_times_even_after_days() {
    const WEEK: u64 = 7 * 24 * 3600 * 1_000_000;
    for clock in [Clock::Counter(1_818_300), Clock::SystemTime, Clock::Cycles(3592)] {
        let mut script = busy_oven(10);
        script.options.log.clock = clock;
        script.at(WEEK + 500).tid(TID).stack(BAKE).sample();
        assert_eq!(total(&fold(&script, "--start 2999us --end 7001us")), 5, "{clock:?}");
        let late = fold(&script, "--start 604800s --end 604800.001s");
        assert_eq!(late, folded([(BAKE_FOLDED, 1)]), "{clock:?}");
    }
}

#[test]
fn the_kernel_of_32_bit_windows_has_the_upper_half() {
    let mut script = oven();
    script.options.log.width = Width::Bits32;
    script.at(1000).tid(TID).stack(&format!("{BAKE};nt!call;disk.sys!read")).sample();
    assert_eq!(fold(&script, ""), folded([(format!("{BAKE_FOLDED};ntoskrnl!?;disk!?"), 1)]));
}

#[test]
fn buffers_of_any_size_are_read_compressed_or_not() {
    for buffer_size in [1024, 8 << 10, 1 << 20] {
        for compressed in [false, true] {
            let mut script = busy_oven(400);
            (script.options.log.buffer_size, script.options.log.compressed) =
                (buffer_size, compressed);
            assert_eq!(fold(&script, ""), folded([(BAKE_FOLDED, 400)]), "{:?}", script.options);
        }
    }
}

#[test]
fn a_cpu_number_is_16_bits_wide_only_where_the_buffer_says_so() {
    let mut script = oven();
    script.options.log.buffer_size = 2048;
    script.at(1000).cpu(0x103).tid(TID).stack(BAKE).sample();
    let mut etl = script.to_etl();
    let by_cpu = |etl: &[u8]| tool("stack-fold --group-by cpu").stdin(etl).run().folded();
    assert_eq!(by_cpu(&etl), folded([("CPU 259;ntdll!?;oven!bake", 1)]));
    etl.chunks_mut(2048).for_each(|buffer| buffer[52] = 0);
    assert_eq!(by_cpu(&etl), folded([("CPU 3;ntdll!?;oven!bake", 1)]));
}

#[test]
fn filler_ends_a_buffer_whose_used_size_covers_it() {
    let mut etl = busy_oven(100).to_etl();
    etl.chunks_mut(2048).for_each(|buffer| buffer[48..52].copy_from_slice(&2048u32.to_le_bytes()));
    assert_eq!(tool("stack-fold").stdin(etl).run().folded(), folded([(BAKE_FOLDED, 100)]));
}

#[test]
fn the_order_of_buffers_in_the_file_does_not_matter() {
    let etl = busy_oven(300).to_etl();
    let mut buffers: Vec<_> = etl.chunks(2048).collect();
    buffers[1..].reverse();
    let outcome = tool("stack-fold --start 100ms --end 200ms").stdin(buffers.concat()).run();
    assert_eq!(outcome.folded(), folded([(BAKE_FOLDED, 100)]));
}

#[test]
fn a_circular_log_gives_its_last_stretch_with_names_from_the_closing_rundown() {
    let mut script = busy_oven(1000);
    script.options.log.circular = Some(11);
    assert_eq!(fold(&script, "--start 901ms"), folded([(BAKE_FOLDED, 100)]));
    assert_eq!(total(&fold(&script, "--end 700ms")), 0);
}

#[test]
fn a_log_that_was_never_closed_is_read_in_full() {
    let mut script = busy_oven(200);
    script.options.log.closed = false;
    assert_eq!(fold(&script, ""), folded([(BAKE_FOLDED, 200)]));
}
