//! From ETL files to CPU profiles: `etl-decode`, `stack-intern` and `stack-fold`.

mod code;
mod compact;
mod containers;
mod contradictions;
mod damage;
mod diagsession;
mod flips;
mod info;
mod layouts;
mod payloads;
mod pipes;
mod random;
mod real;
mod samples;
mod shards;
mod stacks;
mod tasks;

use stackpipe_testkit::Script;

use crate::support::{Folded, tool};

const PID: u32 = 40;
const TID: u32 = 44;
/// A whole stack, and what `stack-fold` makes of it in [`oven`].
const BAKE: &str = "ntdll!start;oven!bake";
const BAKE_FOLDED: &str = "oven.exe;ntdll!?;oven!bake";

/// A machine with one process that has one thread.
fn oven() -> Script {
    let mut script = Script::default();
    script.process(PID, "oven.exe").thread(PID, TID);
    script
}

/// [`oven`] with a sample each millisecond, on two CPUs in turn, in many small buffers.
fn busy_oven(samples: u64) -> Script {
    let mut script = oven();
    script.options.log.buffer_size = 2048;
    for ms in 1..=samples {
        script.at(1000 * ms).cpu(ms as u16 % 2).tid(TID).stack(BAKE).sample();
    }
    script
}

/// What `stack-fold` with these flags makes of the script as ETL.
#[track_caller]
fn fold(script: &Script, flags: &str) -> Folded {
    tool(&format!("stack-fold {flags}")).stdin(script.to_etl()).run().folded()
}

fn total(stacks: &Folded) -> i64 {
    stacks.values().sum()
}

/// The number in `size` bytes at `at`.
fn number_at(etl: &[u8], at: usize, size: usize) -> u64 {
    etl[at..at + size].iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

fn buffer_offsets(etl: &[u8]) -> Vec<usize> {
    let next = |&at: &usize| Some(at + u32::from_le_bytes(*etl[at..].first_chunk()?) as usize);
    std::iter::successors(Some(0), next).take_while(|&at| at < etl.len()).collect()
}

/// Where the fields of a record lie in a file.
#[derive(Clone, Copy, Debug)]
struct RecordPlace {
    /// The group and opcode of a kernel record.
    hook: (u8, u8),
    size: usize,
    time: usize,
    payload: usize,
}

/// The records of the buffer at `buffer`, which is not compressed.
fn records_in(etl: &[u8], buffer: usize) -> Vec<RecordPlace> {
    let mut records = Vec::new();
    let mut at = buffer + 72;
    while at < buffer + number_at(etl, buffer + 48, 4) as usize {
        let hook = (etl[at + 7], etl[at + 6]);
        let record = match etl[at + 2] {
            0x10 | 0x11 => RecordPlace { hook, size: at + 4, time: at + 8, payload: at + 16 },
            0x01 | 0x02 => RecordPlace { hook, size: at + 4, time: at + 16, payload: at + 32 },
            _ => RecordPlace { hook: (0xFF, 0), size: at, time: at + 16, payload: at + 80 },
        };
        let size = number_at(etl, record.size, 2) as usize;
        assert!(size >= 16, "no record at {at}");
        at += size.next_multiple_of(8);
        records.push(record);
    }
    records
}

#[track_caller]
fn info(etl: &[u8]) -> serde_json::Value {
    tool("etl-decode --info --to json").stdin(etl).run().json()
}
