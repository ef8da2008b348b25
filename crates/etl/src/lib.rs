//! Reads Windows ETW trace files (`.etl`) on any OS.
//!
//! A file is a run of buffers, perhaps compressed, each holding the records of one CPU. This crate
//! decodes them for `stackpipe-trace`, which puts them in order and joins their stacks.
//!
//! Each event is one row of a table beside its decoder: in `kernel/`, `kernel_file.rs`,
//! `merged.rs` or `jscript.rs`, or for .NET in `stackpipe-clr`.

mod buffer;
mod copies;
mod damage;
mod dispatch;
mod file;
mod file_requests;
mod jscript;
mod kernel;
mod kernel_file;
mod logfile;
mod merged;
mod providers;
mod reader;
mod record;
mod recording;
mod schemas;
mod state_codes;
mod type_key;
mod types;
mod xpress;

pub use buffer::BUFFER_BYTES_LIMIT;
pub use file::is_etl;
pub use recording::EtlFiles;
