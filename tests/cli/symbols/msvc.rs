//! Real PDBs from Microsoft's compiler, against what other tools read in them.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

use stackpipe_testkit::{Guid, Pdb};

use super::names_at;
use crate::support::{peer, sample, scratch};

/// A symbol file of Breakpad, which was made with Microsoft's own PDB reader or with Mozilla's.
struct SymFile {
    pdb: Pdb,
    /// The first and the last byte of each function and of each line.
    code: BTreeMap<u32, Code>,
}

struct Code {
    /// With its parameters.
    function: String,
    /// Such as `main.cpp:12`.
    line: Option<String>,
}

fn hex(digits: &str) -> u32 {
    u32::from_str_radix(digits, 16).unwrap()
}

impl SymFile {
    fn parse(text: &str) -> Self {
        let module: Vec<_> = text.lines().next().unwrap().split(' ').collect();
        let (guid, age) = module[3].split_at(32);
        let guid = Guid(u128::from_str_radix(guid, 16).unwrap());
        let pdb = Pdb { name: module[4].into(), guid, age: hex(age) };
        let mut files = BTreeMap::new();
        let mut function = String::new();
        let mut code = BTreeMap::new();
        for row in text.lines() {
            // An `m` marks code that several functions share.
            let row = row.replacen("FUNC m ", "FUNC ", 1);
            let words: Vec<_> = row.split(' ').collect();
            let (start, size, line) = match words[..] {
                ["FILE", number, ..] => {
                    files.insert(number.to_owned(), row.rsplit('\\').next().unwrap().to_owned());
                    continue;
                }
                ["FUNC", start, size, _, ref name @ ..] => {
                    function =
                        name.join(" ").replace("(anonymous namespace)", "`anonymous namespace'");
                    (start, size, None)
                }
                ["MODULE" | "INFO" | "PUBLIC" | "STACK", ..] => continue,
                [start, size, line, file] => (start, size, Some(format!("{}:{line}", files[file]))),
                _ => panic!("{row}"),
            };
            if hex(size) > 0 {
                for address in [hex(start), hex(start) + hex(size) - 1] {
                    code.insert(address, Code { function: function.clone(), line: line.clone() });
                }
            }
        }
        Self { pdb, code }
    }

    /// Checks every address, and returns how many have a line.
    fn assert_agrees_with(&self, pdb: &Path) -> usize {
        let names = names_at(pdb, &self.pdb, self.code.keys().copied());
        let mut wrong = Vec::new();
        for (address, code) in &self.code {
            let name = &names[address];
            let function = match &code.line {
                Some(line) => name.strip_suffix(&format!(" ({line})")),
                None => name.split(" (").next(),
            };
            let parameters = function.and_then(|function| code.function.strip_prefix(function));
            if !parameters.is_some_and(|rest| rest.is_empty() || rest.starts_with('(')) {
                wrong.push(format!("{address:x}: {name} for {} {:?}", code.function, code.line));
            }
        }
        assert!(wrong.is_empty(), "{} of {}:\n{}", wrong.len(), names.len(), wrong.join("\n"));
        self.code.values().filter(|code| code.line.is_some()).count()
    }
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn names_and_lines_of_an_x64_pdb_are_those_of_breakpad() {
    let text = std::fs::read_to_string(sample("pdb/dump_syms_regtest64.sym")).unwrap();
    let lines = SymFile::parse(&text).assert_agrees_with(&sample("pdb/dump_syms_regtest64.pdb"));
    assert_eq!(lines, 7004);
}

#[test]
#[ignore = "needs STACKPIPE_SAMPLES"]
fn names_and_lines_of_an_x86_pdb_in_a_cabinet_are_those_of_breakpad() {
    let file = std::fs::File::open(sample("pdb/basic32.sym.gz")).unwrap();
    let mut text = String::new();
    flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
    assert_eq!(SymFile::parse(&text).assert_agrees_with(&sample("pdb/basic32.pd_")), 46_658);
}

/// The PDB maps addresses in both directions. The tools read one map, and this test the other.
#[test]
#[ignore = "needs STACKPIPE_SAMPLES and llvm-pdbutil"]
fn code_that_was_moved_after_linking_keeps_its_function() {
    const FROM_SOURCE_STREAM: &str = "239";
    /// Where the linker put the first section, which has all the code.
    const TEXT: u32 = 0x1000;
    let path = sample("pdb/omapped_test_dll.pdb");
    let folder = scratch();
    let export = peer("llvm-pdbutil").args(["export", "--stream", FROM_SOURCE_STREAM, "--out"]);
    export.arg(folder.path("map")).arg(&path).run().exits(0);
    let map = std::fs::read(folder.path("map")).unwrap();
    let words: Vec<_> = map.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let moves: BTreeMap<u32, u32> = words.chunks(2).map(|pair| (pair[0], pair[1])).collect();

    // ` 52 | S_GPROC32 [size = 48] `f``, then ` parent = 0, end = 9, addr = 0001:0016, code size = 5`.
    let dump = peer("llvm-pdbutil").args(["dump", "--symbols"]).arg(&path).run().text();
    let mut expected = BTreeMap::new();
    let mut moved = 0;
    for record in dump.split("PROC32 [size").skip(1) {
        let mut rows = record.lines();
        let name = rows.next().unwrap().split_once('`').unwrap().1.strip_suffix('`').unwrap();
        let place = rows.next().unwrap().split_once("addr = 0001:").unwrap().1;
        let (offset, size) = place.split_once(", code size = ").unwrap();
        let start = TEXT + offset.parse::<u32>().unwrap();
        for linked in [start, start + size.parse::<u32>().unwrap() - 1] {
            let (block, block_now) = moves.range(..=linked).next_back().unwrap();
            let now = block_now + (linked - block);
            moved += usize::from(now != linked);
            expected.entry(now).or_insert(name);
        }
    }
    let guid = Guid(0xFB182678_F4B9_425A_B836_649EE2C27093);
    let pdb = Pdb { name: "omapped_test_dll.pdb".into(), guid, age: 4 };
    let names = names_at(&path, &pdb, expected.keys().copied());
    for (address, function) in &expected {
        assert_eq!(names[address].split(" (").next(), Some(*function), "at {address:#x}");
    }
    assert_eq!([expected.len(), moved], [934, 934]);
}
