//! The protobuf stream that the stackpipe tools pass through pipes and save as `.stk`.
//!
//! `proto/stackpipe.proto` is its specification. Each module here holds both directions of one
//! part.

mod activities;
mod checked;
mod columns;
mod dictionary;
mod events;
mod fields;
mod framing;
#[rustfmt::skip]
#[allow(clippy::all, reason = "generated")]
mod generated;
mod header;
mod ids;
mod ledger;
mod reader;
mod runtime;
mod samples;
mod spool;
mod symbols;
mod writer;

pub use framing::{is_reencoded_stream, is_stream};
pub use reader::{Segment, Segments, StreamReader};
pub use spool::Spool;
pub use writer::{StreamWriter, Written};
