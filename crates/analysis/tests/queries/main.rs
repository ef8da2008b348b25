//! Merging, transforming, ranking and comparing profiles.

mod merge;
mod support;
