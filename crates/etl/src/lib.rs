//! Reads Windows ETW trace files (`.etl`) on any OS.
//!
//! A file is a run of buffers, perhaps compressed, each holding the records of one CPU. This crate
//! decodes them for `stackpipe-trace`, which puts them in order and joins their stacks.

mod buffer;
mod compact;
mod damage;
mod dispatch;
mod file;
mod kernel;
mod layouts;
mod logfile;
mod managed;
mod merged;
mod providers;
mod record;
mod recording;
mod schemas;
mod types;
mod xpress;

pub use file::is_etl;
pub use recording::EtlFiles;
