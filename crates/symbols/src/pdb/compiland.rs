//! The private symbols of one object file: its functions, and its table of lines.

use std::ops::Range;

use hashbrown::HashMap;

use super::bytes::{Address, Bytes, Damage, Result, ZEROED, address, extent, last_from, pair};
use super::layout::CompilandStream;

const S_THUNK32: u16 = 0x1102;
const S_SEPCODE: u16 = 0x1132;
/// Local and global functions, with a type, with an id, and for accelerators.
const PROCEDURES: [u16; 6] = [0x110f, 0x1110, 0x1146, 0x1147, 0x1155, 0x1156];

const LINES: u32 = 0xf2;
const FILES: u32 = 0xf4;
const INLINEES: u32 = 0xf6;

/// A place in the source.
#[derive(Clone, Copy, Debug)]
pub(super) struct Line {
    /// The position in the compiland's list of files.
    pub file: u32,
    pub number: u32,
}

impl Line {
    /// Whether its number tells a debugger how to step, and stands for no line.
    pub fn is_hidden(self) -> bool {
        matches!(self.number, 0xfe_efee | 0xf0_0f00)
    }
}

/// An unbroken run of one function's code.
pub(super) struct Function<'a> {
    pub extent: Range<Address>,
    pub body: Body<'a>,
}

pub(super) enum Body<'a> {
    /// The main part, with the records nested in it.
    Main { name: Bytes<'a>, records: Bytes<'a> },
    /// A part that the optimiser moved away from the function at this address.
    Separated(Address),
}

/// The lines of one run of code, in a block for each source file.
#[derive(Clone)]
struct LineTable<'a> {
    extent: Range<Address>,
    blocks: Bytes<'a>,
}

#[derive(Default)]
pub(super) struct Compiland<'a> {
    functions: Vec<Function<'a>>,
    line_tables: Vec<LineTable<'a>>,
    files: Bytes<'a>,
    /// Where each inlined function begins, by its id.
    pub inlinees: HashMap<u32, Line>,
}

impl<'a> Compiland<'a> {
    pub fn read(stream: &'a [u8], sizes: &CompilandStream) -> Result<Self> {
        let mut compiland = Self::default();
        if !stream.is_empty() {
            let mut stream = Bytes(stream);
            compiland.read_functions(stream.take(sizes.symbol_bytes)?)?;
            compiland.read_lines(stream.at(sizes.old_line_bytes)?.take(sizes.line_bytes)?)?;
        }
        compiland.functions.sort_by_key(|function| function.extent.start);
        compiland.functions.dedup_by_key(|function| function.extent.start);
        compiland.line_tables.sort_by_key(|table| table.extent.start);
        compiland.line_tables.dedup_by_key(|table| table.extent.start);
        Ok(compiland)
    }

    fn read_functions(&mut self, symbols: Bytes<'a>) -> Result<()> {
        let mut rest = symbols.at(4).unwrap_or_default();
        while !rest.is_empty() {
            let (kind, record) = rest.record()?;
            let function = if PROCEDURES.contains(&kind) {
                let position = (symbols.0.len() - rest.0.len()) as u32;
                let nested = record.at(4)?.u32()?.checked_sub(position);
                let records =
                    rest.take(nested.ok_or(Damage("a function ends before it starts"))?)?;
                Function {
                    extent: extent(record.at(28)?.address()?, record.at(12)?.u32()?),
                    body: Body::Main { name: record.at(35)?, records },
                }
            } else if kind == S_THUNK32 {
                Function {
                    extent: extent(record.at(12)?.address()?, record.at(18)?.u16()?.into()),
                    body: Body::Main { name: record.at(21)?, records: Bytes::default() },
                }
            } else if kind == S_SEPCODE {
                separated(record)?
            } else {
                continue;
            };
            if !function.extent.is_empty() {
                self.functions.push(function);
            }
        }
        Ok(())
    }

    fn read_lines(&mut self, mut tables: Bytes<'a>) -> Result<()> {
        while !tables.is_empty() {
            let before = tables.0.len();
            let kind = tables.u32()?;
            let size = tables.u32()?;
            let mut table = tables.take(size)?;
            tables.align(before);
            match kind {
                LINES => {
                    let start = table.address()?;
                    let _flags = table.u16()?;
                    let size = table.u32()?;
                    self.line_tables.push(LineTable { extent: extent(start, size), blocks: table });
                }
                0 => return Err(ZEROED),
                FILES => self.files = table,
                INLINEES => self.read_inlinees(table)?,
                _ => {}
            }
        }
        Ok(())
    }

    fn read_inlinees(&mut self, mut table: Bytes) -> Result<()> {
        let lists_more_files = table.u32()? == 1;
        while !table.is_empty() {
            let id = table.u32()?;
            let file = table.u32()?;
            let number = table.u32()?;
            if id == 0 && number == 0 {
                return Err(ZEROED);
            }
            self.inlinees.entry(id).or_insert(Line { file, number });
            if lists_more_files {
                let count = table.u32()?;
                table.take(count.saturating_mul(4))?;
            }
        }
        Ok(())
    }

    /// The last function that does not start after `at`. It may end before it.
    pub fn function_before(&self, at: Address) -> Option<&Function<'a>> {
        last_from(&self.functions, at, |function| function.extent.start)
    }

    /// The line of the outermost function at `at`.
    pub fn line(&self, at: Address) -> Result<Option<Line>> {
        let table = last_from(&self.line_tables, at, |table| table.extent.start);
        let Some(LineTable { extent, mut blocks }) =
            table.filter(|table| table.extent.contains(&at)).cloned()
        else {
            return Ok(None);
        };
        let offset = (at - extent.start) as u32;
        let mut best: Option<(u32, Line)> = None;
        while !blocks.is_empty() {
            let file = blocks.u32()?;
            let count = blocks.u32()?;
            let size = blocks.u32()?;
            if size == 0 {
                return Err(ZEROED);
            }
            let rows = blocks.take(size.saturating_sub(12))?.take(count.saturating_mul(8))?;
            let rows = rows.0.as_chunks().0;
            // Of rows with one offset, all but the last are lines that gave no code.
            let earlier = &rows[..rows.partition_point(|row| pair(row).0 <= offset)];
            if earlier.ends_with(&[[0; 8]; 2]) {
                return Err(ZEROED);
            }
            // Code that a debugger is to step through belongs to the line before it.
            let rows = earlier.iter().rev().map(pair);
            let mut lines =
                rows.map(|(start, bits)| (start, Line { file, number: bits & 0xff_ffff }));
            if let Some((start, line)) = lines.find(|(_, line)| !line.is_hidden())
                && best.is_none_or(|(best, _)| best <= start)
            {
                best = Some((start, line));
            }
        }
        Ok(best.map(|(_, line)| line))
    }

    /// Where the name of the file of `line` is among the PDB's strings.
    pub fn file_name(&self, line: Line) -> Result<u32> {
        let mut entry = self.files.at(line.file)?;
        // One entry of 8 bytes can have no name and no checksum, but not two.
        if entry.0.starts_with(&[0; 16]) {
            return Err(ZEROED);
        }
        entry.u32()
    }
}

fn separated(record: Bytes) -> Result<Function> {
    let mut fields = record.at(8)?;
    let length = fields.u32()?;
    let _flags = fields.u32()?;
    let offset = fields.u32()?;
    let parent_offset = fields.u32()?;
    let section = fields.u16()?;
    let parent_section = fields.u16()?;
    Ok(Function {
        extent: extent(address(section, offset), length),
        body: Body::Separated(address(parent_section, parent_offset)),
    })
}
