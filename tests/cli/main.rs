//! Tests through the real binaries, with a module per topic.

mod diff;
mod etl;
mod fleet;
mod formats;
mod memory;
pub mod support;
mod symbols;
mod top;
mod views;
