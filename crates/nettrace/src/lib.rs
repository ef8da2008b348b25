//! Reads .NET EventPipe trace files (`.nettrace`), versions 4 to 6.
//!
//! A file is a row of blocks. Stack ids, label lists and times never reach across a sequence point,
//! so the blocks up to each one, a segment, are read apart from the others and in parallel. Only
//! the event types and threads, which are few, are read beforehand.
//!
//! | Step | Modules |
//! |---|---|
//! | Beforehand | `header` and `blocks` find the parts; `index` holds `metadata` and `threads` |
//! | Each segment | `segment` reads its `rows` and `tables`, and gives each row to `events` |
//! | Afterwards | `losses` adds up the gaps in the sequence numbers |

mod blocks;
mod events;
mod field_list;
mod header;
mod index;
mod losses;
mod machine;
mod metadata;
mod platform;
mod recording;
mod rows;
mod segment;
mod tables;
mod threads;
mod wire;

pub use header::is_nettrace;
pub use recording::Nettrace;
