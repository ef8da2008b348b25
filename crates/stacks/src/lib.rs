//! Adds up, transforms, presents, ranks and compares the stacks of profiles.

pub mod diff;
pub mod merge;
pub mod pattern;
pub mod present;
mod rewrite;
mod tally;
pub mod top;
pub mod transform;
