//! PDBs with unusual names, in other forms, and with holes.

use stackpipe_testkit::bakery::BAKERY;
use stackpipe_testkit::{Guid, Pdb};

use super::{every_instruction, named, names_at, position, trace, unnamed};
use crate::support::{Outcome, fixture, scratch, tool};

fn fold_with(file_name: &str, pdb: &[u8]) -> Outcome {
    let folder = scratch();
    folder.file(file_name, pdb);
    tool("stack-fold --symbols").arg(folder.path("")).stdin(trace()).run()
}

/// What a function of the x86 `till.dll` is called if its public symbol is `decorated`.
fn public(decorated: &str) -> String {
    const AUDIT: &[u8] = b"__ZN4till5audit17h0123456789abcdefE";
    const IN_AUDIT: u32 = 0x10a4;
    let mut pdb = std::fs::read(fixture("symbols/till.pdb")).unwrap();
    let at = position(&pdb, AUDIT);
    let name = &mut pdb[at..at + AUDIT.len()];
    name.fill(0);
    name[..decorated.len()].copy_from_slice(decorated.as_bytes());

    let image = std::fs::read(fixture("symbols/till.dll")).unwrap();
    let mut guid = image[position(&image, b"RSDS") + 4..][..16].to_vec();
    for little_endian in [0..4, 4..6, 6..8] {
        guid[little_endian].reverse();
    }
    let guid = Guid(u128::from_be_bytes(guid.try_into().unwrap()));
    let identity = Pdb { name: "till.pdb".into(), guid, age: 1 };
    names_at(&scratch().file("till.pdb", pdb), &identity, [IN_AUDIT]).remove(&IN_AUDIT).unwrap()
}

#[test]
fn publics_with_deduced_types_and_those_of_mingw_are_demangled() {
    for (decorated, plain) in [
        ("??$half@N@till@@YA?A_PN@Z", "till::half<double>"),
        ("??$half@N@till@@YA?A_TN@Z", "till::half<double>"),
        ("?top@Roll@@QAEAA_PXZ", "Roll::top"),
        ("?A_Print@@YA?A_PH@Z", "A_Print"),
        ("?sum@till@@YA@XZ", "till::sum"),
        ("?sum@till@@YA?A?<auto>@@XZ", "till::sum"),
        ("?each@@YAXP6AXX_E@Z", "each"),
        ("??R<l>@?1??f@@YA?A_PXZ@QBE@XZ", "`f'::`2'::<l>::operator()"),
        ("__ZN4till4openEi", "till::open"),
        ("__ZNK4till4RollIiE5countEv", "till::Roll<int>::count"),
        ("__ZN4till4halfIdEET_S1_", "till::half<double>"),
        ("__ZN4till4openEi.cold", "till::open"),
        ("__ZN4till4openEi@4", "till::open"),
        // A string literal is no function.
        ("??_C@_02DKCKIIND@ok?$AA@", "0x10a4"),
    ] {
        assert_eq!(public(decorated), plain, "{decorated}");
    }
}

#[test]
fn a_form_that_is_not_read_is_named() {
    let compressed = b"Microsoft MSFZ Container\r\n\x1aALD\0\0";
    for (file_name, head, cause) in [
        ("bakery.pdb", &compressed[..], "a compressed PDB (MSFZ"),
        ("Bakery.pdz", compressed, "a compressed PDB (MSFZ"),
        ("bakery.pdb", b"Microsoft C/C++ program database 2.00\r\n\x1aJG\0\0", "Visual C++ 6"),
    ] {
        let file = [head, &[0; 100]].concat();
        assert_eq!(fold_with(file_name, &file).says(cause).folded(), unnamed());
    }
}

#[test]
fn a_fastlink_pdb_gives_what_it_has_and_says_what_it_lacks() {
    const VC140_FEATURE: u32 = 20_140_508;
    let mut pdb = BAKERY.pdb.to_vec();
    let identity = position(&pdb, &Guid(BAKERY.guid).to_bytes());
    let feature = identity + position(&pdb[identity..], &VC140_FEATURE.to_le_bytes());
    pdb[feature..feature + 4].copy_from_slice(b"MINI");
    assert_eq!(fold_with("bakery.pdb", &pdb).says("/DEBUG:FASTLINK").folded(), named());
}

#[test]
fn a_zeroed_stretch_changes_no_name_or_is_reported() {
    const SECTOR: usize = 512;
    let (folder, trace) = (scratch(), every_instruction());
    let fold = |pdb: &[u8]| {
        let path = folder.file("bakery.pdb", pdb);
        tool("stack-fold --lines --symbols").arg(path).stdin(&trace).run()
    };
    let clean = fold(BAKERY.pdb);
    let mut reported = 0;
    for (index, sector) in BAKERY.pdb.chunks(SECTOR).enumerate() {
        if sector.iter().all(|&byte| matches!(byte, 0 | 255)) {
            continue;
        }
        let mut pdb = BAKERY.pdb.to_vec();
        pdb[index * SECTOR..][..SECTOR].fill(0);
        let outcome = fold(&pdb);
        if outcome != clean {
            assert!(outcome.stderr.contains("with zeros"), "sector {index}: {}", outcome.stderr);
            reported += 1;
        }
    }
    assert!(reported > 10, "{reported}");
}
