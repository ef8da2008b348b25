//! Reads and writes the text that `xperf -a dumper` makes of a trace.
//!
//! It has a header with one row of column names per type of event, and then one row per event or
//! stack frame. Column sets differ between versions, so columns are found by name.

mod block;
mod bounds;
mod cut;
mod definitions;
mod events;
mod file;
mod header;
mod names;
mod resaved;
mod row;
mod stacks;
mod words;
mod write;

pub use block::EVENT_ROW_BYTES;
pub use file::{Dump, is_dump};
pub use write::write;
