//! The debug information stream: where the sections lie, and which object file contributed each part.

use std::ops::Range;

use super::bytes::{Address, Bytes, Damage, Result, ZEROED, address, extent, last_from};
use super::msf::Msf;

pub(super) const STREAM: u16 = 3;
const NO_STREAM: u16 = u16::MAX;
const PAGE: u64 = 0x1000;

/// Positions in the list of optional streams.
const OMAP_TO_SOURCE: u32 = 3;
const SECTION_HEADERS: u32 = 5;
const ORIGINAL_SECTION_HEADERS: u32 = 10;

pub(super) struct DebugInfo {
    pub is_x86: bool,
    /// There are no section headers, as in a PDB that NGEN wrote.
    pub is_ngen: bool,
    pub publics_stream: u16,
    pub records_stream: u16,
    pub compilands: Vec<CompilandStream>,
    /// The contributions that hold code, in order.
    contributions: Vec<Contribution>,
    /// The offsets in the image of each section, the first of which has number 1.
    sections: Vec<Range<u64>>,
    /// Empty unless a tool moved code after linking.
    moves: Vec<MovedBlock>,
}

/// Where a block of code is now, and where the linker put it; 0 if the block is new.
struct MovedBlock {
    now: u32,
    before: u32,
}

/// Where the symbols and lines of one object file are.
pub(super) struct CompilandStream {
    pub stream: u16,
    pub symbol_bytes: u32,
    pub old_line_bytes: u32,
    pub line_bytes: u32,
}

/// What one object file contributed to a section: often a single function.
#[derive(Clone)]
pub(super) struct Contribution {
    pub extent: Range<Address>,
    pub compiland: Option<u16>,
}

impl DebugInfo {
    pub fn read(msf: &Msf) -> Result<Self> {
        let stream = msf.stream(STREAM)?;
        let mut rest = Bytes(&stream);
        let header = rest.take(64)?;
        if header.at(24)?.is_zeroed() {
            return Err(ZEROED);
        }
        let mut part = |size_at| rest.take(header.at(size_at)?.u32()?);
        let compilands = part(24)?;
        let contributions = part(28)?;
        let section_map = part(32)?;
        let _files = part(36)?;
        let _type_servers = part(40)?;
        let _edits = part(52)?;
        let optional = part(48)?;
        let optional = |index: u32| {
            let stream = optional.at(index * 2).and_then(|mut entry| entry.u16());
            match stream.unwrap_or(NO_STREAM) {
                0 => Err(ZEROED),
                stream => msf.stream(stream),
            }
        };
        let moved = |(now, before)| MovedBlock { now, before };
        let moves: Vec<_> = Bytes(&optional(OMAP_TO_SOURCE)?).pairs().map(moved).collect();
        // They are sorted, so only the first can be at 0.
        if moves.iter().skip(1).any(|block| block.now == 0) {
            return Err(ZEROED);
        }
        // A tool that moves code either saves the linker's headers or leaves them in place.
        let mut headers = optional(ORIGINAL_SECTION_HEADERS)?;
        if moves.is_empty() || headers.is_empty() {
            headers = optional(SECTION_HEADERS)?;
        }
        let is_ngen = headers.is_empty();
        Ok(Self {
            is_x86: header.at(58)?.u16()? == object::pe::IMAGE_FILE_MACHINE_I386.0,
            is_ngen,
            publics_stream: header.at(16)?.u16()?,
            records_stream: header.at(20)?.u16()?,
            compilands: read_compilands(compilands)?,
            contributions: read_contributions(contributions)?,
            sections: if is_ngen { lay_out(section_map)? } else { read_sections(&headers)? },
            moves,
        })
    }

    /// The address in the PDB's terms of `offset` in the image.
    pub fn locate(&self, offset: u32) -> Option<Address> {
        let mut offset = u64::from(offset);
        if !self.moves.is_empty() {
            let &MovedBlock { now, before } = last_from(&self.moves, offset, |it| it.now.into())?;
            if before == 0 {
                return None;
            }
            offset = u64::from(before) + offset.checked_sub(now.into())?;
        }
        let mut numbered = (1..=u16::MAX).zip(&self.sections);
        let (number, section) = numbered.find(|(_, section)| section.contains(&offset))?;
        Some(address(number, (offset - section.start) as u32))
    }

    /// The contribution that holds `at`. Where the PDB lists none, it is the whole section.
    pub fn contribution(&self, at: Address) -> Option<Contribution> {
        let listed = last_from(&self.contributions, at, |it| it.extent.start);
        if let Some(listed) = listed.filter(|it| it.extent.contains(&at)) {
            return Some(listed.clone());
        }
        let whole_section =
            Contribution { extent: extent(at >> 32 << 32, u32::MAX), compiland: None };
        (self.is_ngen || self.contributions.is_empty()).then_some(whole_section)
    }
}

fn read_compilands(mut list: Bytes) -> Result<Vec<CompilandStream>> {
    let mut compilands = Vec::new();
    while !list.is_empty() {
        let before = list.0.len();
        let entry = list.take(64)?;
        if entry.is_zeroed() {
            return Err(ZEROED);
        }
        let mut fields = entry.at(34)?;
        compilands.push(CompilandStream {
            stream: fields.u16()?,
            symbol_bytes: fields.u32()?,
            old_line_bytes: fields.u32()?,
            line_bytes: fields.u32()?,
        });
        let _object = list.string()?;
        let _library = list.string()?;
        list.align(before);
    }
    Ok(compilands)
}

fn read_contributions(mut list: Bytes) -> Result<Vec<Contribution>> {
    const CODE_OR_EXECUTABLE: u32 = 0x2000_0020;
    const VERSION_1: u32 = 0xeffe_0000 + 19_970_605;
    const VERSION_2: u32 = 0xeffe_0000 + 20_140_516;
    let mut contributions = Vec::new();
    let entry_size = match list.u32() {
        Err(_) => return Ok(contributions),
        Ok(VERSION_1) => 28,
        Ok(VERSION_2) => 32,
        Ok(0) => return Err(ZEROED),
        Ok(_) => return Err(Damage("its list of sections has an unknown version")),
    };
    while !list.is_empty() {
        let mut entry = list.take(entry_size)?;
        if entry.is_zeroed() {
            return Err(ZEROED);
        }
        let section = entry.u16()?;
        let _padding = entry.u16()?;
        let offset = entry.u32()?;
        let size = entry.u32()?;
        let flags = entry.u32()?;
        let compiland = Some(entry.u16()?);
        if size != 0 && flags & CODE_OR_EXECUTABLE != 0 {
            contributions
                .push(Contribution { extent: extent(address(section, offset), size), compiland });
        }
    }
    contributions.sort_by_key(|it| it.extent.start);
    Ok(contributions)
}

fn read_sections(headers: &[u8]) -> Result<Vec<Range<u64>>> {
    let section = |header| {
        if Bytes(header).is_zeroed() {
            return Err(ZEROED);
        }
        let mut fields = Bytes(header).at(8)?;
        let size = fields.u32()?;
        let start = fields.u32()?;
        Ok(extent(start.into(), size))
    };
    headers.chunks(40).map(section).collect()
}

/// NGEN records only the sizes of the sections. Each starts on a new page, after one of headers.
fn lay_out(section_map: Bytes) -> Result<Vec<Range<u64>>> {
    let mut next = PAGE;
    let section = |entry| {
        let section = extent(next, Bytes(entry).at(16)?.u32()?);
        next = section.end.next_multiple_of(PAGE);
        Ok(section)
    };
    section_map.at(4)?.0.chunks(20).map(section).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn layout(sections: Vec<Range<u64>>, moves: Vec<(u32, u32)>) -> DebugInfo {
        DebugInfo {
            is_x86: false,
            is_ngen: false,
            publics_stream: 0,
            records_stream: 0,
            compilands: Vec::new(),
            contributions: Vec::new(),
            sections,
            moves: moves.into_iter().map(|(now, before)| MovedBlock { now, before }).collect(),
        }
    }

    #[test]
    fn ngen_sections_start_on_pages() {
        let entry = |size: u32| [&[0; 16][..], &size.to_le_bytes()].concat();
        let map = [vec![0; 4], entry(0x1200), entry(0x400)].concat();
        let layout = layout(lay_out(Bytes(&map)).unwrap(), Vec::new());
        assert_eq!([0x2200, 0x3010].map(|at| layout.locate(at)), [None, Some(address(2, 0x10))]);
    }

    #[test]
    fn moved_code_is_looked_up_where_the_linker_put_it() {
        let moves = vec![(0x1000, 0x2100), (0x1020, 0), (0x1040, 0x1000)];
        let layout = layout(vec![0x1000..0x2000, 0x2000..0x3000], moves);
        let expected = [None, Some(address(2, 0x104)), None, Some(address(1, 1))];
        assert_eq!([0xfff, 0x1004, 0x1024, 0x1041].map(|at| layout.locate(at)), expected);
    }
}
