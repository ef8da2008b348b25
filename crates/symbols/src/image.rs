//! What an executable says of itself: its identity, its PDB and its exports.

use std::ops::Range;

use object::pe::{IMAGE_DIRECTORY_ENTRY_EXCEPTION, IMAGE_FILE_MACHINE_AMD64};
use object::read::pe::{ExportTarget, ImageNtHeaders, ImageOptionalHeader, PeFile};
use object::{FileKind, LittleEndian, Object, pe};
use stackpipe_fields::Guid;

use crate::chain::Chain;
use crate::demangle;
use crate::key::{self, SymbolKey};

/// Compilers start functions at multiples of this.
const ALIGNMENT: u32 = 16;

pub(crate) struct Image {
    /// Its timestamp and size, as a symbol store spells them.
    pub id: String,
    pub pdb: Option<SymbolKey>,
    /// In order of their starts.
    exports: Vec<ExportedFunction>,
}

struct ExportedFunction {
    code: Range<u32>,
    decorated_name: String,
}

impl Image {
    pub fn parse(data: &[u8]) -> object::Result<Self> {
        match FileKind::parse(data)? {
            FileKind::Pe32 => Self::read(&PeFile::<pe::ImageNtHeaders32>::parse(data)?),
            _ => Self::read(&PeFile::<pe::ImageNtHeaders64>::parse(data)?),
        }
    }

    fn read<Pe: ImageNtHeaders>(file: &PeFile<Pe>) -> object::Result<Self> {
        let headers = file.nt_headers();
        let timestamp = headers.file_header().time_date_stamp.get(LittleEndian);
        let pdb = file.pdb_info()?.and_then(|pdb| {
            SymbolKey::new(
                &String::from_utf8_lossy(pdb.path()),
                &Guid(pdb.guid()).build_id(pdb.age()),
            )
        });
        Ok(Self {
            id: key::image_id(timestamp, headers.optional_header().size_of_image().into()),
            pdb,
            exports: exports(file)?,
        })
    }

    /// The exported function at `offset`, if any.
    pub fn name(&self, offset: u32) -> Chain {
        let begun = self.exports.partition_point(|export| export.code.start <= offset);
        match self.exports[..begun].last() {
            Some(export) if offset < export.code.end => {
                vec![demangle::native(&export.decorated_name, false).into()]
            }
            _ => Chain::new(),
        }
    }
}

/// Most functions are not exported, so the next export says little about where one ends.
fn exports<Pe: ImageNtHeaders>(file: &PeFile<Pe>) -> object::Result<Vec<ExportedFunction>> {
    let Some(table) = file.export_table()? else { return Ok(Vec::new()) };
    let mut starts = Vec::new();
    for export in table.exports()? {
        if let ExportTarget::Address(start) = export.target {
            starts.push((start, export.name));
        }
    }
    starts.sort_unstable_by_key(|&(start, name)| (start, name.is_none(), name));
    starts.dedup_by_key(|&mut (start, _)| start);
    let unwound = unwound_functions(file);
    let nexts = starts.iter().skip(1).map(|&(start, _)| start).chain([u32::MAX]);
    let export = |(&(start, name), next): (&(u32, Option<&[u8]>), u32)| {
        let end = match unwound.get(unwound.partition_point(|it| it.start < start)) {
            Some(function) if function.start == start => function.end,
            later => {
                let code = file.section_table().pe_data_at(file.data(), start)?;
                likely_end(code, start, later.map_or(next, |later| later.start.min(next)))
            }
        };
        let decorated_name = String::from_utf8_lossy(name?).into_owned();
        Some(ExportedFunction { code: start..end, decorated_name })
    };
    Ok(starts.iter().zip(nexts).filter_map(export).collect())
}

/// The start and end of each x64 function that has unwind data, which all but leaves do.
fn unwound_functions<Pe: ImageNtHeaders>(file: &PeFile<Pe>) -> Vec<Range<u32>> {
    /// The flag of an entry that continues another.
    const CHAINED: u8 = 0x20;
    let data = file.data();
    let sections = file.section_table();
    let machine = file.nt_headers().file_header().machine.get(LittleEndian);
    let table = file
        .data_directory(IMAGE_DIRECTORY_ENTRY_EXCEPTION)
        .filter(|_| machine == IMAGE_FILE_MACHINE_AMD64)
        .and_then(|table| table.data(data, &sections).ok());
    let mut functions: Vec<Range<u32>> = Vec::new();
    for entry in table.unwrap_or_default().as_chunks::<4>().0.as_chunks::<3>().0 {
        let [begin, end, unwind] = entry.map(u32::from_le_bytes);
        let flags = sections.pe_data_at(data, unwind).and_then(|info| info.first());
        match functions.last_mut() {
            Some(last) if last.end == begin && flags.is_some_and(|flags| flags & CHAINED != 0) => {
                last.end = end;
            }
            _ => functions.push(begin..end),
        }
    }
    functions
}

/// The first address at which another function could start. Ending too soon only loses names.
fn likely_end(code: &[u8], start: u32, limit: u32) -> u32 {
    let limit = limit.min(start.saturating_add(code.len() as u32));
    let could_end = |&end: &u32| match code.split_at((end - start) as usize) {
        // Padding with int3 or nop, then a frame being set up.
        (_, [0xcc, 0xcc, ..] | [0x90, 0x90, 0x90, ..]) => true,
        ([_, _, _, ..], [0x55, 0x8b, 0xec, ..] | [0x55, 0x89, 0xe5, ..]) => true,
        // One byte of padding, or a return.
        ([.., 0xcc | 0x90 | 0xc3] | [.., 0xc2, _, 0], _) => end % ALIGNMENT == 0,
        _ => false,
    };
    (start..limit).find(could_end).unwrap_or(limit)
}
