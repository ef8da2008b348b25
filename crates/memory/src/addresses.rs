//! The addresses that a user asked for.

use std::ops::Range;
use std::str::FromStr;

const PAGE: u64 = 4096;

/// The whole pages that hold `LO-HI`, two hex addresses of which `HI` is the first one outside.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AddressRange(Range<u64>);

impl FromStr for AddressRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        // Debuggers put a backtick in the middle of an address.
        let address = |text: &str| {
            let text = text.trim().to_lowercase().replace('`', "");
            u64::from_str_radix(text.strip_prefix("0x").unwrap_or(&text), 16).ok()
        };
        match text.split_once('-').map(|(low, high)| (address(low), address(high))) {
            Some((Some(low), Some(high))) if low < high => Ok(Self(whole_pages(low..high))),
            Some((Some(_), Some(_))) => Err("the second address must be above the first"),
            _ => Err("give two hex addresses, such as 0x10000-0x50000"),
        }
    }
}

#[inline]
pub(crate) fn whole_pages(range: Range<u64>) -> Range<u64> {
    range.start / PAGE * PAGE..range.end.saturating_add(PAGE - 1) / PAGE * PAGE
}

/// The addresses in any of `ranges`, in order and each once; with no ranges, all addresses.
pub(crate) fn union(ranges: &[AddressRange]) -> Vec<Range<u64>> {
    let mut sorted: Vec<_> = ranges.iter().map(|range| range.0.clone()).collect();
    if sorted.is_empty() {
        sorted.push(0..u64::MAX);
    }
    sorted.sort_by_key(|range| range.start);
    let mut union: Vec<Range<u64>> = Vec::new();
    for range in sorted {
        match union.last_mut() {
            Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
            _ => union.push(range),
        }
    }
    union
}
