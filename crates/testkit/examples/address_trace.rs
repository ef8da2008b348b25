//! Writes a trace of a given executable: `cargo run --release --example address_trace -- --help`.

use std::path::PathBuf;
use std::{fs, io};

use clap::Parser;
use stackpipe_testkit::{Action, Guid, Image, Life, Pdb, Script};

/// Writes a trace of large.exe with one sample at each of some addresses
#[derive(Parser)]
struct Flags {
    /// The file to write
    output: PathBuf,
    /// A file with one offset in the executable a line, such as 0x1a2b
    #[arg(long)]
    addresses: PathBuf,
    /// The GUID of large.pdb as a decimal number; its age is 1
    #[arg(long)]
    guid: u128,
}

fn main() -> io::Result<()> {
    let flags = Flags::parse();
    let image = Image {
        path: r"\Device\HarddiskVolume3\large.exe".into(),
        base: 0x1_4000_0000,
        size: 1 << 30,
        timestamp: 1,
        pdb: Some(Pdb { name: "large.pdb".into(), guid: Guid(flags.guid), age: 1 }),
    };
    let mut script = Script::default();
    script.process(40, "large.exe").thread(40, 44);
    script.at(0).does(Action::Image { life: Life::Start, pid: 40, image });
    for (number, address) in (1..).zip(fs::read_to_string(&flags.addresses)?.lines()) {
        script
            .at(number * 1000)
            .tid(44)
            .stack(&format!("ntdll!0x1000;large.exe!{address}"))
            .sample();
    }
    fs::write(&flags.output, script.to_etl())
}
