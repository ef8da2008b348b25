//! Names from PDBs: where they are found, and what the output makes of them.

mod names;
mod places;
mod server;
mod servers;

use std::io::{Cursor, Write};

use stackpipe_testkit::bakery::BAKERY;
use stackpipe_testkit::{Action, Guid, Image, Life, Pdb, Script};

use crate::support::{Folded, folded};

/// A trace of `bakery.exe` that calls its PDB `pdb_name`. Its one sample is in `open_shop`.
fn script(pdb_name: &str) -> Script {
    let mut script = Script::default();
    script.process(40, "bakery.exe").thread(40, 44).at(0).interval(10_000);
    let pdb = Pdb { name: pdb_name.into(), guid: Guid(BAKERY.guid), age: BAKERY.age };
    let image = Image {
        path: r"\Device\HarddiskVolume3\shop\bakery.exe".into(),
        base: 0x1_4000_0000,
        size: BAKERY.size.into(),
        timestamp: BAKERY.timestamp,
        pdb: Some(pdb),
    };
    script.at(0).does(Action::Image { life: Life::Start, pid: 40, image });
    let (caller, leaf) = (
        BAKERY.return_address("main", "bakery::open_shop"),
        BAKERY.addresses("bakery::open_shop")[0],
    );
    let stack = format!("ntdll!start;bakery.exe!{caller:#x};bakery.exe!{leaf:#x}");
    script.at(1000).tid(44).stack(&stack).sample();
    script
}

fn trace() -> Vec<u8> {
    script(BAKERY.pdb_name).to_etl()
}

fn named() -> Folded {
    folded([("bakery.exe;ntdll!?;bakery!main;bakery!bakery::open_shop", 1)])
}

fn unnamed() -> Folded {
    folded([("bakery.exe;ntdll!?;bakery!?", 1)])
}

/// The path of the PDB in a symbol store.
fn in_store() -> String {
    format!("bakery.pdb/{}/bakery.pdb", BAKERY.build_id())
}

/// The PDB as a `.pd_` file holds it.
fn cabinet() -> Vec<u8> {
    let mut builder = cab::CabinetBuilder::new();
    builder.add_folder(cab::CompressionType::MsZip).add_file("bakery.pdb");
    let mut writer = builder.build(Cursor::new(Vec::new())).unwrap();
    writer.next_file().unwrap().unwrap().write_all(BAKERY.pdb).unwrap();
    writer.finish().unwrap().into_inner()
}

/// The PDB of another build.
fn stale_pdb() -> Vec<u8> {
    let (mut pdb, guid) = (BAKERY.pdb.to_vec(), Guid(BAKERY.guid).to_bytes());
    let at = pdb.windows(16).position(|bytes| bytes == guid).unwrap();
    pdb[at] ^= 1;
    pdb
}
