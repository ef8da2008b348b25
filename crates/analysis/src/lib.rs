//! Views, stack transforms, scheduling, memory and counter analyses. It does no I/O.

mod by_id;
pub mod counters;
pub mod diff;
pub mod event_names;
pub mod inventory;
pub mod memory;
pub mod merge;
pub mod pattern;
pub mod present;
mod rewrite;
pub mod schedule;
pub mod select;
mod tally;
pub mod top;
pub mod transform;
pub mod views;
