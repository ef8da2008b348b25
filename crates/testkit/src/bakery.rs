//! The identity and the code of `fixtures/symbols/bakery.exe`, for traces that get real names.

use std::sync::LazyLock;

/// The program. Its call graph is in `fixtures/symbols/bakery.cpp`.
pub static BAKERY: LazyLock<Program> =
    LazyLock::new(|| Program::parse(str::from_utf8(fixture("symbols/bakery.tsv")).unwrap()));

/// Read when it is needed, because `cargo package` builds this crate without the fixtures.
fn fixture(name: &str) -> &'static [u8] {
    let path = format!("{}/../../fixtures/{name}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read(&path).unwrap_or_else(|error| panic!("{path}: {error}")).leak()
}

/// An executable and its PDB. Addresses are offsets from its base.
#[derive(Debug)]
pub struct Program {
    /// The PDB's name as the executable records it.
    pub pdb_name: &'static str,
    /// The PDB's GUID, with its digits in text order.
    pub guid: u128,
    /// The PDB's age.
    pub age: u32,
    /// Bytes in memory.
    pub size: u32,
    /// The link timestamp.
    pub timestamp: u32,
    /// Every instruction, by address.
    pub instructions: Vec<Instruction>,
    /// The content of the PDB.
    pub pdb: &'static [u8],
}

/// One instruction, as LLVM's tools see it.
#[derive(Debug)]
pub struct Instruction {
    /// Where it starts.
    pub address: u32,
    /// Its bytes.
    pub length: u32,
    /// The function, file and line of each frame, outermost first.
    pub frames: Vec<(&'static str, &'static str, u32)>,
    /// The address that it calls in hex, `*` for a call into Windows, or nothing.
    target: &'static str,
}

impl Program {
    fn parse(table: &'static str) -> Self {
        let mut rows = table.lines().map(|row| row.split('\t').collect::<Vec<_>>());
        let mut header = || rows.next().unwrap()[1];
        let guid = u128::from_str_radix(&header().replace('-', ""), 16).unwrap();
        let [age, size, timestamp] = [(); 3].map(|()| header().parse().unwrap());
        let instruction = |row: Vec<&'static str>| Instruction {
            address: u32::from_str_radix(row[0], 16).unwrap(),
            length: row[1].parse().unwrap(),
            target: row[2],
            frames: row[3..].chunks(3).map(|f| (f[0], f[1], f[2].parse().unwrap())).collect(),
        };
        Self {
            pdb_name: r"C:\src\bakery\bakery.pdb",
            guid,
            age,
            size,
            timestamp,
            instructions: rows.map(instruction).collect(),
            pdb: fixture("symbols/bakery.pdb"),
        }
    }

    /// The GUID and age as a symbol store spells them.
    pub fn build_id(&self) -> String {
        format!("{:032X}{:X}", self.guid, self.age)
    }

    /// The address of each instruction of `function`, such as `bakery::Dough::knead`.
    pub fn addresses(&self, function: &str) -> Vec<u32> {
        let addresses: Vec<_> = self.body(function).map(|code| code.address).collect();
        assert!(!addresses.is_empty(), "there is no function {function}");
        addresses
    }

    /// The address that `callee` returns to in `caller`.
    pub fn return_address(&self, caller: &str, callee: &str) -> u32 {
        self.after_call(caller, &format!("{:x}", self.addresses(callee)[0]))
    }

    /// The address that Windows returns to in `caller`.
    pub fn return_from_windows(&self, caller: &str) -> u32 {
        self.after_call(caller, "*")
    }

    fn after_call(&self, caller: &str, target: &str) -> u32 {
        let call = self.body(caller).find(|code| code.target == target);
        let call = call.unwrap_or_else(|| panic!("{caller} does not call {target}"));
        call.address + call.length
    }

    fn body(&self, function: &str) -> impl Iterator<Item = &Instruction> {
        self.instructions.iter().filter(move |code| code.frames[0].0 == function)
    }
}
