//! The view of operations on files.

use stackpipe_testkit::etl::Record;
use stackpipe_testkit::etl::file::{Logger, Request};
use stackpipe_testkit::{Action, Script, Width};

use crate::support::{Folded, folded, pipe, sample, tool};

const END_OF_FILE: u32 = 0xC000_0011;
const NOT_FOUND: u32 = 0xC000_0034;
pub const RYE: Request =
    Request { logger: Logger::KernelV3, width: Width::Bits64, tid: 44, irp: 7, object: 8, key: 9 };

/// A trace in which the oven logs `records`, each at its microsecond.
pub fn oven(records: impl IntoIterator<Item = (u64, Record)>) -> Script {
    let mut script = Script::default();
    script.process(40, "oven.exe").thread(40, 44);
    for (time, record) in records {
        script.at(time).tid(44).stack("ntdll!start;oven!bake").does(Action::Raw(record));
    }
    script
}

/// The leaves under the oven's stack, which a pipe must give too.
fn fold(script: &Script, value: &str) -> Folded {
    let fold = || tool(&format!("stack-fold --view file-io --value {value}"));
    let direct = fold().stdin(script.to_etl()).run().folded();
    let decode = tool("etl-decode --for file-io").stdin(script.to_etl());
    assert_eq!(pipe([decode, fold()]).folded(), direct);
    let leaves = |stack: &str| stack.split_once("oven!bake;").unwrap().1.to_owned();
    folded(direct.iter().map(|(stack, &weight)| (leaves(stack), weight)))
}

#[test]
fn every_logger_gives_count_bytes_and_time() {
    for logger in [Logger::KernelV2, Logger::KernelV3, Logger::ProviderV0, Logger::ProviderV1] {
        for width in [Width::Bits32, Width::Bits64] {
            let rye = Request { logger, width, ..RYE };
            let other = Request { irp: 70, ..rye };
            let script = oven([
                (100, rye.create("rye")),
                (110, rye.end(1, 0)),
                (200, rye.read(4096)),
                (210, other.write(500)),
                (230, rye.end(58, 0)),
                (290, other.end(500, 0)),
                (300, rye.read(4096)),
                (301, rye.end(0, END_OF_FILE)),
            ]);
            let count = [("Create;rye", 1), ("Read;rye", 2), ("Write;rye", 1)];
            let time = [("Create;rye", 10_000), ("Read;rye", 31_000), ("Write;rye", 80_000)];
            assert_eq!(fold(&script, "count"), folded(count), "{logger:?} {width:?}");
            assert_eq!(fold(&script, "time"), folded(time));
            assert_eq!(fold(&script, "bytes"), folded([("Read;rye", 58), ("Write;rye", 500)]));
        }
    }
}

#[test]
fn a_reused_object_or_key_has_the_name_of_its_time() {
    let oats = Request { key: 90, ..RYE };
    let script = oven([
        (50, oats.name("oats")),
        (100, RYE.create("rye")),
        (110, RYE.read(1)),
        (120, RYE.close()),
        (130, RYE.read(2)),
        (200, RYE.create("spelt")),
        (210, RYE.read(4)),
        // The close was not logged, but the key tells.
        (220, oats.read(8)),
        (300, oats.name("barley")),
        (310, RYE.create("missing")),
        (315, RYE.end(0, NOT_FOUND)),
        (320, oats.read(16)),
        (400, RYE.create("RYE")),
        (410, RYE.read(32)),
    ]);
    let expected = [
        ("Read;rye", 33),
        ("Read;Unknown file", 2),
        ("Read;spelt", 4),
        ("Read;oats", 8),
        ("Read;barley", 16),
    ];
    assert_eq!(fold(&script, "bytes"), folded(expected));
}

#[test]
fn an_end_serves_only_the_last_start_of_its_irp() {
    let mut script = oven([
        (50, RYE.name("rye")),
        (60, RYE.end(9, 0)),
        (100, RYE.write(100)),
        (200, RYE.read(10)),
        (205, RYE.read(20)),
        (212, RYE.end(20, 0)),
        (300, RYE.watch()),
        (900, RYE.end(0, 0)),
    ]);
    // It shares its tick with the next start.
    script.at(205).cpu(1).tid(48).does(Action::Raw(RYE.end(10, 0)));
    assert_eq!(fold(&script, "time"), folded([("Read;rye", 12_000)]));
    assert_eq!(fold(&script, "bytes"), folded([("Read;rye", 30), ("Write;rye", 100)]));
}

#[test]
fn an_operation_that_both_loggers_log_counts_once() {
    let again = Request { logger: Logger::ProviderV1, ..RYE };
    let script = oven([
        (100, RYE.create("rye")),
        (101, again.create("rye")),
        (200, again.read(10)),
        (201, RYE.read(10)),
        (210, again.end(10, 0)),
        (211, RYE.end(10, 0)),
        (300, again.read(5)),
    ]);
    assert_eq!(fold(&script, "count"), folded([("Create;rye", 1), ("Read;rye", 2)]));
    assert_eq!(fold(&script, "bytes"), folded([("Read;rye", 15)]));
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn every_open_of_a_real_trace_has_its_file() {
    let trace = sample("etl/net.4.5.2.x64.etl.zip");
    let stacks = tool("stack-fold --view file-io").arg(trace).run().folded();
    assert_eq!(stacks.values().sum::<i64>(), 562);
    assert!(stacks.keys().all(|it| it.contains("!?;Create;") && !it.ends_with("Unknown file")));
}
