//! Reads and writes the text that `xperf -a dumper` makes of a trace.
//!
//! It has a header with one row of column names per type of event, and then one row per event or
//! stack frame. Column sets differ between versions, so columns are found by name.

mod bounds;
mod cut;
mod definitions;
mod events;
mod file;
mod header;
mod resaved;
mod row;
mod stacks;
mod write;

pub use file::{Dump, is_dump};
pub use write::write;
