//! Tests through the real binaries, with a module per topic.

mod memory;
pub mod support;
mod views;
