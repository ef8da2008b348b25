//! Public symbols: the linker's names. They have a start but no length.

use super::bytes::{Address, Bytes, Result, ZEROED, last_from};
use super::layout::Layout;
use super::msf::Msf;

const S_PUB32: u16 = 0x110e;
/// How the names of string literals start.
const STRING_LITERAL: &str = "??_C@";
/// NGEN puts megabytes of data and stubs between its runs of methods. A gap longer than this is
/// taken for such a stretch, so the end of the method before it is unknown.
const LONGEST_NGEN_METHOD: u64 = 128 << 10;

pub(super) struct Publics {
    records: Vec<u8>,
    /// The start of each symbol, and where its record is.
    starts: Vec<(Address, u32)>,
    is_ngen: bool,
}

impl Publics {
    pub fn read(msf: &Msf, layout: &Layout) -> Result<Self> {
        let (index, records) =
            (msf.stream(layout.publics_stream)?, msf.stream(layout.records_stream)?);
        let mut starts = Vec::new();
        if !index.is_empty() {
            // The index tells live records from those that an incremental link left behind.
            let mut index = Bytes(&index);
            let (hash_size, map_size) = (index.u32()?, index.u32()?);
            let positions = index.at(20)?.at(hash_size)?.take(map_size)?;
            // The hash table has a header even when it is empty, and no record is listed twice.
            if hash_size == 0 || positions.words().filter(|&position| position == 0).count() > 1 {
                return Err(ZEROED);
            }
            for position in positions.words() {
                if let (S_PUB32, record) = Bytes(&records).at(position)?.record()? {
                    starts.push((record.at(4)?.address()?, position));
                }
            }
        }
        starts.sort_by_key(|&(start, _)| start);
        starts.dedup_by_key(|&mut (start, _)| start);
        Ok(Self { records, starts, is_ngen: layout.is_ngen })
    }

    /// The decorated name of the symbol that holds `at`, if it starts at `floor` or later.
    pub fn find(&self, at: Address, floor: Address) -> Result<Option<String>> {
        let Some(&(start, position)) = last_from(&self.starts, at, |&(start, _)| start) else {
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
        last_from(&self.starts, start + LONGEST_NGEN_METHOD, |&(start, _)| start)
            .is_some_and(|&(later, _)| later > start)
    }
}
