//! Packs an ETL file as an OLE `.diagsession`: `cargo run --example diagsession -- OUT TRACE`.

use std::path::PathBuf;
use std::{fs, io};

use clap::Parser;

#[derive(Parser)]
struct Flags {
    output: PathBuf,
    trace: PathBuf,
}

fn main() -> io::Result<()> {
    let Flags { output, trace } = Flags::parse();
    fs::write(output, stackpipe_testkit::diagsession::write(&[&fs::read(trace)?])?)
}
