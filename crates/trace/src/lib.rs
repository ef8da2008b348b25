//! Turns the records of a trace into events in time order, with their stacks joined and their
//! addresses resolved. A file format plugs in as a [`Source`].
//!
//! A trace is read in two passes, because names, stack keys and user stacks can be logged long
//! after the events that need them. The first goes through all blocks in parallel and collects
//! those definitions. The second merges the blocks by time. Memory grows with definitions and
//! distinct stacks, by a few bytes per stack record, and not with other events.

mod blobs;
mod code;
mod collector;
mod definitions;
mod details;
mod frames;
mod kept;
mod merge;
mod process_names;
mod progress;
mod raw;
mod reader;
mod scan;
mod source;
mod spans;
mod stack_join;
mod stack_log;
mod switch_gaps;
mod tasks;
mod type_keys;

pub use blobs::{BlobId, Form, RawFrame, Width};
pub use collector::Collector;
pub use definitions::{
    Definitions, Identity, IdentityRecord, Interval, Presence, SpanRecord, TaskRecord,
};
pub use progress::Progress;
pub use raw::{DiskKind, FaultKind, NO_ID, RawDetail, RawEvent, StackOwner};
pub use reader::open;
pub use source::{Block, Problem, Review, Source};
pub use stack_log::{Piece, StackRecord};
