//! Adds up, transforms, presents, ranks and compares the stacks of profiles.

pub mod diff;
mod matching;
pub mod merge;
pub mod pattern;
mod percent;
pub mod present;
mod rewrite;
mod tally;
pub mod top;
pub mod transform;
