//! Public symbols: the linker's names. They have a start but no length.

use super::bytes::{Address, Bytes, Result, ZEROED, last_from};
use super::layout::DebugInfo;
use super::msf::Msf;

const S_PUB32: u16 = 0x110e;
/// How the names of string literals start.
const STRING_LITERAL: &str = "??_C@";
/// NGEN puts megabytes of data and stubs between its runs of methods. A gap longer than this is
/// taken for such a stretch, so the end of the method before it is unknown.
const LONGEST_NGEN_METHOD: u64 = 128 << 10;

pub(super) struct Publics {
    records: Vec<u8>,
    /// In order of their starts.
    symbols: Vec<PublicSymbol>,
    is_ngen: bool,
}

struct PublicSymbol {
    start: Address,
    /// Where its record is.
    position: u32,
}

impl Publics {
    pub fn read(msf: &Msf, layout: &DebugInfo) -> Result<Self> {
        let index = msf.stream(layout.publics_stream)?;
        let records = msf.stream(layout.records_stream)?;
        let mut symbols = Vec::new();
        if !index.is_empty() {
            // The index tells live records from those that an incremental link left behind.
            let mut index = Bytes(&index);
            let hash_size = index.u32()?;
            let map_size = index.u32()?;
            let positions = index.at(20)?.at(hash_size)?.take(map_size)?;
            // The hash table has a header even when it is empty, and no record is listed twice.
            if hash_size == 0 || positions.words().filter(|&position| position == 0).count() > 1 {
                return Err(ZEROED);
            }
            for position in positions.words() {
                if let (S_PUB32, record) = Bytes(&records).at(position)?.record()? {
                    symbols.push(PublicSymbol { start: record.at(4)?.address()?, position });
                }
            }
        }
        symbols.sort_by_key(|symbol| symbol.start);
        symbols.dedup_by_key(|symbol| symbol.start);
        Ok(Self { records, symbols, is_ngen: layout.is_ngen })
    }

    /// The decorated name of the symbol that holds `at`, if it starts at `floor` or later.
    pub fn find(&self, at: Address, floor: Address) -> Result<Option<String>> {
        let Some(&PublicSymbol { start, position }) =
            last_from(&self.symbols, at, |symbol| symbol.start)
        else {
            return Ok(None);
        };
        if start < floor || (self.is_ngen && start < at && !self.has_close_successor(start)) {
            return Ok(None);
        }
        let (_, record) = Bytes(&self.records).at(position)?.record()?;
        let name = record.at(10)?.text()?;
        // Windows keeps literals among its code. Code that follows one has no symbol of its own.
        Ok(Some(name).filter(|name| !name.starts_with(STRING_LITERAL)))
    }

    fn has_close_successor(&self, start: Address) -> bool {
        last_from(&self.symbols, start + LONGEST_NGEN_METHOD, |symbol| symbol.start)
            .is_some_and(|later| later.start > start)
    }
}
