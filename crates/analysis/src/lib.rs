//! Views, stack transforms, scheduling, memory and counter analyses. It does no I/O.

pub mod event_names;
pub mod memory;
pub mod merge;
pub mod present;
pub mod schedule;
pub mod select;
pub mod views;
