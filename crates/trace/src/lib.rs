//! Turns the records of a trace into events in time order, with their stacks joined and their
//! addresses resolved. A file format plugs in as a [`Source`], which names the
//! [`Platform`](stackpipe_model::Platform) that judges its stacks.
//!
//! A trace is read in two passes, because names, stack keys and user stacks can be logged long
//! after the events that need them. The first goes through all blocks in parallel and collects
//! those definitions. The second merges the blocks by time. Memory grows with definitions and
//! distinct stacks, by a few bytes per stack record, and not with other events.
//!
//! | Step | Modules |
//! |---|---|
//! | First pass | `scan` gives each thread a `collector`, which fills `definitions`, `stack_log` and `raw_stacks` |
//! | Between the passes | `tasks` and `code` become lookups by time; `stack_join` joins the halves; `shards` makes `walks` of them |
//! | Second pass | `merge` and `ordered` put raw events in order; `resolver` gives them `stacks` and `details` |

mod blobs;
mod clock;
mod code;
mod collector;
mod counts;
mod decoded;
mod definitions;
mod details;
mod file_operations;
mod form;
mod frames;
mod joined;
mod kept;
mod lives;
mod merge;
mod missing_tids;
mod ordered;
mod process_names;
mod progress;
mod raw;
mod raw_stacks;
mod reader;
mod resolver;
mod runtime;
mod sample_rounds;
mod scan;
mod shards;
mod source;
mod spans;
mod stack_join;
mod stack_log;
mod stacks;
mod switch_gaps;
mod tasks;
#[cfg(test)]
mod testing;
mod type_keys;
mod varint;
mod volumes;
mod walks;

pub use blobs::BlobId;
pub use clock::Clock;
pub use collector::{Collector, ThreadIds};
pub use counts::Problem;
pub use decoded::{Decoded, Decoding};
pub use definitions::{
    CodeRecords, Definitions, Identity, IdentityRecord, Interval, Presence, SpanRecord, TaskRecord,
};
pub use file_operations::{FileEnd, FileLogger, FileOperation, FileRecords, FileRequest};
pub use form::{Form, RawFrame, Width};
pub use process_names::first_argument;
pub use progress::Progress;
pub use raw::{DiskKind, FaultKind, NO_ID, RawDetail, RawEvent, StackOwner};
pub use reader::open;
pub use runtime::{CompiledMethod, GcStep, SuspendCause};
pub use sample_rounds::SampleMark;
pub use source::{Block, Review, Source};
pub use stack_log::{Piece, StackRecord};
