//! The protobuf stream that the stackpipe tools pass through pipes and save as `.stk`.
//!
//! `proto/stackpipe.proto` is its specification. Each module here holds both directions of one
//! part.

mod columns;
mod dictionary;
mod events;
mod fields;
mod framing;
#[rustfmt::skip]
#[allow(clippy::all, reason = "generated")]
mod generated;
mod header;
mod ledger;
mod reader;
mod samples;
mod spool;
mod symbols;
mod writer;

pub use framing::{is_reencoded_stream, is_stream};
pub use reader::{Segment, Segments, StreamReader};
pub use spool::Spool;
pub use writer::{StreamWriter, Written};

/// What is wrong with a chunk. The reader adds its offset.
type Checked<T> = Result<T, &'static str>;

/// A time that is near enough to 0 for sums and differences to fit.
fn checked_time(time: i64) -> Checked<i64> {
    let is_near = time.unsigned_abs() <= stackpipe_model::limits::TIME_NS as u64;
    is_near.then_some(time).ok_or("a time is out of range")
}

fn encode_cpu(cpu: Option<u16>) -> u32 {
    cpu.map_or(0, |cpu| u32::from(cpu) + 1)
}

fn decode_cpu(cpu: u32, highest: u16) -> Checked<Option<u16>> {
    let in_range = |cpu| u16::try_from(cpu).ok().filter(|&cpu| cpu <= highest);
    cpu.checked_sub(1).map(|cpu| in_range(cpu).ok_or("a CPU is out of range")).transpose()
}
