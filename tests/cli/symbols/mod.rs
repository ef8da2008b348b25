//! Names from PDBs: where they are found, and what the output makes of them.

mod access;
mod msvc;
mod names;
mod pdbs;
mod places;
mod recording;
mod server;
mod servers;

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::path::Path;

use stackpipe_testkit::bakery::BAKERY;
use stackpipe_testkit::{Action, Guid, Image, Life, Pdb, Script};

use crate::support::{Folded, folded, tool};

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

/// A trace with a sample at each instruction, and nothing else.
fn every_instruction() -> Vec<u8> {
    let mut script = script(BAKERY.pdb_name);
    script.events.pop();
    for code in &BAKERY.instructions {
        let stack = format!("ntdll!start;bakery.exe!{:#x}", code.address);
        script.at(code.address.into()).tid(44).stack(&stack).sample();
    }
    script.to_etl()
}

/// The outermost frame at each of `addresses`, with its line, from the PDB at `path`.
fn names_at(
    path: &Path,
    pdb: &Pdb,
    addresses: impl IntoIterator<Item = u32>,
) -> BTreeMap<u32, String> {
    let mut script = Script::default();
    script.process(40, "app.exe").thread(40, 44).at(0).interval(10_000);
    let pdb = Some(pdb.clone());
    let image = Image { path: "app.exe".into(), base: 1 << 32, size: 1 << 24, timestamp: 1, pdb };
    script.at(0).does(Action::Image { life: Life::Start, pid: 40, image });
    // The caller has no symbols, so its frame tells the address of each sample.
    for address in addresses {
        let stack = format!("ntdll!start;caller.dll!{address:#x};app.exe!{address:#x}");
        script.at(1000 + u64::from(address)).tid(44).stack(&stack).sample();
    }
    let fold = tool("stack-fold --lines --no-inlines --addresses --symbols").arg(path);
    let outcome = fold.stdin(script.to_etl()).run();
    assert!(!outcome.stderr.contains("cannot read"), "{}", outcome.stderr);
    let address_and_name = |stack: String| {
        let (address, name) =
            stack.split_once(";caller!0x").unwrap().1.split_once(";app!").unwrap();
        (u32::from_str_radix(address, 16).unwrap(), name.to_owned())
    };
    outcome.folded().into_keys().map(address_and_name).collect()
}

/// Where `part` first is in `bytes`.
fn position(bytes: &[u8], part: &[u8]) -> usize {
    bytes.windows(part.len()).position(|window| window == part).unwrap()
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
    let at = position(&pdb, &guid);
    pdb[at] ^= 1;
    pdb
}
