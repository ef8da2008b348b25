//! The `main` of a binary that is named after one tool.

#[cfg(feature = "launchers")]
mod launcher;

use std::ffi::OsString;
use std::process::ExitCode;

#[cfg(feature = "launchers")]
use launcher::main as stackpipe;
#[cfg(not(feature = "launchers"))]
use stackpipe::cli::main as stackpipe;

pub fn main() -> ExitCode {
    let tool = OsString::from(env!("CARGO_BIN_NAME"));
    stackpipe(std::iter::once(tool).chain(std::env::args_os().skip(1)))
}
