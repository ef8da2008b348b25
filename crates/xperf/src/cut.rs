//! Tells a last row that is cut from one that only lacks its line end.

use memchr::memmem;

use crate::header::{Header, Role, RowKind};
use crate::row::{Pieces, has_open_bracket, number, unquoted};

const NTDLL: &[u8] = b"ntdll.dll!";
const USER_ROOT: &[u8] = b"ntdll.dll!RtlUserThreadStart";
const KERNEL_ROOTS: [&[u8]; 3] = [b"!KiStartSystemThread", b"!KxStartSystemThread", b"!KiIdleLoop"];

/// Why a row is left out that lacks a field, or part of one.
pub(crate) const CUT_SHORT: &str = "the row is cut short, or a field is not valid";
const CUT_NAME: &str = "the file is cut in the middle of this stack frame; if the name is whole, \
                        end it with a line break";

/// Why `row`, with commas, is taken to be cut, if it is. `earlier` is some of the text before it.
pub(crate) fn cause(row: &[u8], earlier: &[u8], header: &Header) -> Option<&'static str> {
    // xperf pads the name of a row on its left.
    if row.starts_with(b"  ") && row.iter().all(|&byte| byte == b' ') {
        return Some(CUT_SHORT);
    }
    let mut pieces = Pieces::new(row, b',');
    let name = pieces.next().map(unquoted).unwrap_or_default();
    let Some(layout) = header.layout(name, || pieces.count().saturating_sub(1)) else {
        let is_part_of_name = !name.is_empty() && header.has_name_starting(name);
        return is_part_of_name.then_some(CUT_SHORT);
    };
    let cells: Vec<_> = row.split(|&byte| byte == b',').map(<[u8]>::trim_ascii).collect();
    let last = cells.last().copied().unwrap_or_default();
    if pieces.next().map(unquoted) == Some(b"TimeStamp") {
        return None;
    }
    if layout.kind == RowKind::Stack {
        return is_frame_cut(&cells, earlier).then_some(CUT_NAME);
    }
    let has_open_quote =
        !layout.has(Role::CommandLine) && memchr::memchr_iter(b'"', row).count() % 2 == 1;
    let width = layout.columns.len() + 2;
    let ends_in_symbol = cells.len() == width && layout.roles.last() == Some(&Some(Role::Symbol));
    let is_symbol_cut = || !last.contains(&b'!') || is_seen_whole(last, earlier) == Some(false);
    let is_cut = cells.len() < width || has_open_quote || (ends_in_symbol && is_symbol_cut());
    is_cut.then_some(CUT_SHORT)
}

/// A name that no earlier row vouches for is whole only if a stack can end in it.
fn is_frame_cut(cells: &[&[u8]], earlier: &[u8]) -> bool {
    let Some(at) = cells.iter().rposition(|cell| cell.contains(&b'!')) else { return true };
    if let [_, .., last] = cells[at..] {
        // Either a spreadsheet has padded the row, or it ends in part of a name.
        let has_all_frames = cells.get(3).and_then(|cell| number(cell)).is_none();
        return !last.is_empty() && (has_all_frames || has_open_bracket(&cells[at..].concat()));
    }
    let address = cells[at.saturating_sub(1)];
    let symbol = cells[at];
    let function = symbol.rsplit(|&byte| byte == b'!').next().unwrap_or_default();
    if function.starts_with(b"0") && number(address).is_some() {
        return number(function) != number(address);
    }
    let with_address = [address, b", ", symbol].concat();
    let seen = is_seen_whole(&with_address, earlier).or_else(|| is_seen_whole(symbol, earlier));
    !seen.unwrap_or_else(|| is_root(symbol))
}

/// Whether `text` ever ends a field of `earlier`; none if it is not there at all.
fn is_seen_whole(text: &[u8], earlier: &[u8]) -> Option<bool> {
    let ends_field = |at| earlier.get(at + text.len()).is_some_and(|it| b",\"\t\r\n".contains(it));
    memmem::find_iter(earlier, text).map(ends_field).max()
}

fn is_root(symbol: &[u8]) -> bool {
    let in_ntdll = symbol.get(..NTDLL.len()).is_some_and(|it| it.eq_ignore_ascii_case(NTDLL));
    let is_part_of_root = symbol.len() < USER_ROOT.len() && USER_ROOT.starts_with(symbol);
    (in_ntdll && !is_part_of_root) || KERNEL_ROOTS.iter().any(|root| symbol.ends_with(root))
}
