//! `stackpipe`: every tool in one binary.

use std::process::ExitCode;

fn main() -> ExitCode {
    stackpipe::cli::main(std::env::args_os().skip(1))
}
