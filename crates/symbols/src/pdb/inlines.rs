//! Which functions the compiler inlined at an address.

use std::ops::Range;

use super::bytes::{Bytes, Damage, Result};
use super::compiland::{Compiland, Line};

const S_INLINESITE: u16 = 0x114d;
const S_INLINESITE_END: u16 = 0x114e;
const S_INLINESITE2: u16 = 0x115d;

/// The operations of an inlined call's program.
const SET_OFFSET: u8 = 1;
const CHANGE_BASE: u8 = 2;
const CHANGE_OFFSET: u8 = 3;
const CHANGE_LENGTH: u8 = 4;
const CHANGE_FILE: u8 = 5;
const CHANGE_LINE: u8 = 6;
const CHANGE_OFFSET_AND_LINE: u8 = 11;
const CHANGE_LENGTH_AND_OFFSET: u8 = 12;

/// One inlined function at an address.
#[derive(Clone, Copy)]
pub(super) struct Inlined {
    pub id: u32,
    pub line: Option<Line>,
}

/// For each of the sorted `offsets` in the function with these `records`, what is inlined there,
/// outermost first.
pub(super) fn chains(
    compiland: &Compiland,
    mut records: Bytes,
    offsets: &[u32],
) -> Result<Vec<Vec<Inlined>>> {
    let mut chains = vec![Vec::new(); offsets.len()];
    let mut depth = 0usize;
    while !records.is_empty() {
        let (id, annotations) = match records.record()? {
            (S_INLINESITE, record) => (record.at(8)?.u32()?, record.at(12)?),
            (S_INLINESITE2, record) => (record.at(8)?.u32()?, record.at(16)?),
            (kind, _) => {
                if kind == S_INLINESITE_END {
                    depth = depth.saturating_sub(1);
                }
                continue;
            }
        };
        let first_line = compiland.inlinees.get(&id).copied();
        let start = first_line.unwrap_or(Line { file: 0, number: 0 });
        for_each_range(annotations, start, |range, line| {
            let first = offsets.partition_point(|&offset| offset < range.start);
            let inside = offsets[first..].iter().take_while(|&&offset| offset < range.end);
            for (_, chain) in inside.zip(&mut chains[first..]) {
                if chain.len() == depth {
                    chain.push(Inlined { id, line: first_line.and(Some(line)) });
                }
            }
        })?;
        depth += 1;
    }
    Ok(chains)
}

/// Runs the small program that lists the code of one inlined call, and the line of each range.
fn for_each_range(
    mut program: Bytes,
    mut line: Line,
    mut visit: impl FnMut(Range<u32>, Line),
) -> Result<()> {
    let mut offset = 0u32;
    // The range that has begun. It ends where the next begins, unless it is given a length.
    let mut open: Option<(u32, Line)> = None;
    while let Ok(operation @ 1..) = program.u8() {
        let operand = number(&mut program)?;
        let mut advance = None;
        let mut length = None;
        match operation {
            SET_OFFSET => offset = operand,
            // What follows is in a separated part of the function.
            CHANGE_BASE if operand != 0 => break,
            CHANGE_OFFSET => advance = Some(operand),
            CHANGE_LENGTH => length = Some(operand),
            CHANGE_FILE => line.file = operand,
            CHANGE_LINE => line.number = add_signed(line.number, operand),
            CHANGE_OFFSET_AND_LINE => {
                line.number = add_signed(line.number, operand >> 4);
                advance = Some(operand & 0xf);
            }
            CHANGE_LENGTH_AND_OFFSET => {
                length = Some(operand);
                advance = Some(number(&mut program)?);
            }
            // Columns and kinds of range.
            _ => {}
        }
        if let Some(advance) = advance {
            offset = offset.saturating_add(advance);
            if let Some((start, line)) = open.replace((offset, line)) {
                visit(start..offset, line);
            }
        }
        if let Some(length) = length {
            let end = offset.saturating_add(length);
            visit(offset..end, open.take().map_or(line, |(_, line)| line));
            // A length that comes with an advance does not itself move the offset.
            if advance.is_none() {
                offset = end;
            }
        }
    }
    Ok(())
}

/// A big-endian number of 1, 2 or 4 bytes, as its top bits say.
fn number(program: &mut Bytes) -> Result<u32> {
    let first = program.u8()?;
    let (top, more) = match first.leading_ones() {
        0 => (first, 0),
        1 => (first & 0x3f, 1),
        2 => (first & 0x1f, 3),
        _ => return Err(Damage("an inlined call has an impossible number")),
    };
    Ok(program.take(more)?.0.iter().fold(top.into(), |sum, &byte| sum << 8 | u32::from(byte)))
}

/// The sign of `change` is its lowest bit.
fn add_signed(number: u32, change: u32) -> u32 {
    if change & 1 == 0 {
        number.wrapping_add(change >> 1)
    } else {
        number.wrapping_sub(change >> 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Clang never writes operation 12, but Microsoft's compiler ends most ranges with it.
    #[test]
    fn a_length_that_comes_with_an_advance_leaves_the_offset_at_its_start() {
        let program = [3, 4, 6, 4, 12, 2, 9, 11, 0x3c, 4, 5, 12, 0x81, 0, 3, 0, 0];
        let mut ranges = Vec::new();
        let visit = |range, line: Line| ranges.push((range, line.number));
        for_each_range(Bytes(&program), Line { file: 0, number: 10 }, visit).unwrap();
        assert_eq!(ranges, [(4..13, 10), (13..15, 12), (25..30, 11), (33..289, 11)]);
    }
}
