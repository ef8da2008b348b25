//! Tests through the real binaries, with a module per topic.

pub mod support;
