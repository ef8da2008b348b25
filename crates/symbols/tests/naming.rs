//! Names from the fixtures' PDBs and export tables, whole and damaged.

use std::path::{Path, PathBuf};

use stackpipe_model::{Frame, Ledger, Module, Tables};
use stackpipe_symbols::{Finder, Search};
use stackpipe_testkit::bakery::BAKERY;

type Chain = Vec<(String, String, u32)>;

/// What a trace would record of a module.
#[derive(Clone)]
struct Identity {
    file: &'static str,
    pdb: &'static str,
    build_id: String,
    timestamp: u32,
    size: u32,
}

fn bakery() -> Identity {
    Identity {
        file: r"C:\Shop\Bakery.EXE",
        pdb: BAKERY.pdb_name,
        build_id: BAKERY.build_id(),
        timestamp: BAKERY.timestamp,
        size: BAKERY.size,
    }
}

/// As an unmerged trace has it, with nothing about the PDB.
fn till() -> Identity {
    let image = std::fs::read(fixtures().join("till.dll")).unwrap();
    let word = |at: usize| u32::from_le_bytes(image[at..at + 4].try_into().unwrap());
    let header = word(0x3c) as usize;
    let (timestamp, size) = (word(header + 8), word(header + 80));
    Identity { file: "till.dll", pdb: "", build_id: String::new(), timestamp, size }
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fixtures/symbols")
}

fn name(
    path: &Path,
    module: &Identity,
    addresses: &[u32],
    is_return: bool,
) -> (Vec<Chain>, Ledger) {
    let (mut tables, mut ledger) = (Tables::default(), Ledger::default());
    let module = Module {
        path: tables.texts.intern(module.file),
        pdb_name: tables.texts.intern(module.pdb),
        build_id: tables.texts.intern(&module.build_id),
        timestamp: module.timestamp,
        size: module.size.into(),
        ..Module::default()
    };
    let module = tables.modules.intern(module);
    let frame =
        |&at: &u32| Frame { module, address: Some(at.into()), is_return, ..Frame::default() };
    let frames: Vec<_> = addresses.iter().map(|at| tables.frames.intern(frame(at))).collect();
    let finder = Finder::new(&Search { paths: vec![path.into()], ..Search::default() }).unwrap();
    finder.name(&mut tables, frames.iter().copied(), &mut ledger, &());
    let text = |id| tables.texts[id].to_owned();
    let chain = |frame| {
        let symbols = tables.symbols.get(frame).into_iter().flatten();
        symbols.map(|symbol| (text(symbol.function), text(symbol.file), symbol.line)).collect()
    };
    (frames.iter().map(chain).collect(), ledger)
}

/// The outermost function at each address, or `?`.
fn functions(path: &Path, module: &Identity, addresses: &[u32]) -> Vec<String> {
    let outermost = |chain: Chain| chain.into_iter().next().map_or("?".into(), |frame| frame.0);
    name(path, module, addresses, false).0.into_iter().map(outermost).collect()
}

fn every_instruction() -> Vec<u32> {
    BAKERY.instructions.iter().map(|code| code.address).collect()
}

#[test]
fn every_instruction_has_the_chain_and_lines_that_llvm_read() {
    let (chains, ledger) = name(&fixtures(), &bakery(), &every_instruction(), false);
    assert_eq!(ledger, Ledger::default());
    for (code, chain) in BAKERY.instructions.iter().zip(&chains) {
        let chain: Vec<_> = chain.iter().map(|(f, file, line)| (&**f, &**file, *line)).collect();
        assert_eq!(chain, code.frames, "at {:#x}", code.address);
    }
    assert!(chains.iter().any(|chain| chain.len() == 3));
}

#[test]
fn an_address_in_no_function_stays_unnamed() {
    let in_code = |at: &u32| {
        BAKERY
            .instructions
            .iter()
            .any(|code| (code.address..code.address + code.length).contains(at))
    };
    let others: Vec<_> = (0..0x2100).chain([0x3000, u32::MAX]).filter(|at| !in_code(at)).collect();
    assert_eq!(functions(&fixtures(), &bakery(), &others), vec!["?"; others.len()]);
}

#[test]
fn a_return_address_is_named_after_its_call() {
    let back = BAKERY.return_address("bakery::Dough::knead", "bakery::Dough::fold");
    let call = BAKERY.instructions.iter().rfind(|code| code.address < back).unwrap();
    let chain = |is_return| name(&fixtures(), &bakery(), &[back, 0], is_return).0.remove(0);
    let innermost = chain(true).pop().unwrap();
    assert_eq!((&*innermost.0, innermost.2), ("bakery::Dough::work", call.frames[1].2));
    assert_ne!(chain(false), chain(true));
}

/// In `till.dll`: a byte of each function, with padding second and a static function third.
const TILL: [u32; 9] = [0x1004, 0x1018, 0x1025, 0x1044, 0x1060, 0x1074, 0x1094, 0x10a4, 0x10b4];

#[test]
fn public_symbols_are_demangled_and_end_with_their_code() {
    let expected = [
        "till_open",
        "?",
        "?",
        "TillAdd",
        "TillTake",
        "till::total",
        "till::Roll<int>::count",
        "till::audit",
        "till::balance",
    ];
    assert_eq!(functions(&fixtures(), &till(), &TILL), expected);
}

#[test]
fn an_export_names_its_own_code_and_no_other() {
    let named = functions(&fixtures().join("bakery.exe"), &bakery(), &every_instruction());
    let exported = ["bakery::pantry::weigh", "bakery::receipts::checksum", "bakery::baker_thread"];
    for (code, name) in BAKERY.instructions.iter().zip(named) {
        let function = code.frames[0].0;
        assert_eq!(name, if exported.contains(&function) { function } else { "?" });
    }
    let expected = ["?", "TillAdd", "?", "till::total", "?", "?", "?"];
    assert_eq!(functions(&fixtures().join("till.dll"), &till(), &TILL[2..]), expected);
}

#[test]
fn another_build_gives_no_names_and_is_called_stale() {
    let build_id = |guid: u128, age: u32| format!("{guid:032X}{age:X}");
    for (file, other) in [
        ("bakery.pdb", Identity { build_id: build_id(BAKERY.guid, BAKERY.age + 1), ..bakery() }),
        ("bakery.pdb", Identity { build_id: build_id(BAKERY.guid ^ 1, BAKERY.age), ..bakery() }),
        ("bakery.exe", Identity { timestamp: BAKERY.timestamp + 1, ..bakery() }),
        ("bakery.exe", Identity { size: BAKERY.size + 0x1000, ..bakery() }),
    ] {
        let (chains, ledger) = name(&fixtures().join(file), &other, &every_instruction(), false);
        assert!(chains.iter().all(Vec::is_empty));
        assert!(ledger.warnings.first().unwrap().text.contains(&format!("{file} is stale")));
    }
}

#[test]
fn a_damaged_file_costs_only_names_and_no_answer_depends_on_another() {
    let folder = tempfile::tempdir().unwrap();
    let addresses: Vec<_> = every_instruction().into_iter().step_by(11).collect();
    let mut random = fastrand::Rng::with_seed(7);
    for file in ["bakery.pdb", "bakery.exe"] {
        let (whole, path) =
            (std::fs::read(fixtures().join(file)).unwrap(), folder.path().join(file));
        // Most of a small PDB is empty.
        let used: Vec<_> =
            (0..whole.len() - 4).filter(|&at| !matches!(whole[at], 0 | 255)).collect();
        let mut warned = 0;
        for _ in 0..300 {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..60) {
                let at = used[random.usize(..used.len())];
                let value = [0, u32::MAX, 1 << 31, random.u32(..300), random.u32(..)];
                bytes[at..at + 4].copy_from_slice(&value[random.usize(..5)].to_le_bytes());
            }
            std::fs::write(&path, bytes).unwrap();
            let (chains, ledger) = name(&path, &bakery(), &addresses, false);
            assert!(!ledger.warnings.iter().any(|warning| warning.text.contains("reader failed")));
            warned += ledger.warnings.len();
            let one = random.usize(..addresses.len());
            assert_eq!(name(&path, &bakery(), &[addresses[one]], false).0[0], chains[one]);
        }
        assert!(warned > 30, "{file}: {warned}");
    }
}
