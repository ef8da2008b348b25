//! Lines, cells and numbers: what the readers and writers of text share.

pub mod escape;
