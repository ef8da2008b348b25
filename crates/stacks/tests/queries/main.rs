//! Merging, transforming, ranking and comparing profiles.

mod diff;
mod gate;
mod merge;
mod pattern;
mod support;
mod top;
mod transform;
