//! The XPRESS "LZ77+Huffman" decompression of MS-XCA, for one block of at most 64 KiB.
//!
//! A block starts with the code lengths of 512 symbols, four bits each. Codes follow in 16-bit
//! words, from the top bit down. A symbol below 256 is a byte, and any other a match. The length of
//! a long match is in plain bytes, which lie between those words.

use stackpipe_fields::Cursor;

const SYMBOLS: usize = 512;
const LONGEST_CODE: u32 = 15;
const SHORTEST_MATCH: usize = 3;

/// The `size` bytes that `input` expands to; none if it is damaged.
pub(crate) fn expand(input: &[u8], size: usize) -> Option<Vec<u8>> {
    let (lengths, codes) = input.split_first_chunk()?;
    let table = decoding_table(lengths)?;
    let mut bits = Bits::new(codes);
    let mut out = Vec::with_capacity(size);
    while out.len() < size {
        let entry = *table.get(bits.peek(LONGEST_CODE))?;
        bits.skip(u32::from(entry & 15));
        let symbol = usize::from(entry >> 4);
        if let Ok(byte) = u8::try_from(symbol) {
            out.push(byte);
            continue;
        }
        let length = match_length(symbol & 15, &mut bits.input)?;
        let distance_bits = (symbol >> 4 & 15) as u32;
        let distance = 1 << distance_bits | bits.peek(distance_bits);
        bits.skip(distance_bits);
        let from = out.len().checked_sub(distance)?;
        let end = size.min(out.len().saturating_add(length));
        // A match can overlap its own output, whose start then repeats.
        while out.len() < end {
            out.extend_from_within(from..out.len().min(from + end - out.len()));
        }
    }
    Some(out)
}

/// For each value of the next 15 bits, the symbol that they start with times 16, plus the length
/// of its code. Codes are given out in order of length, then of symbol.
fn decoding_table(lengths: &[u8; SYMBOLS / 2]) -> Option<Vec<u16>> {
    let length_of = |symbol: usize| u32::from(lengths[symbol / 2] >> (symbol % 2 * 4) & 15);
    let mut table = Vec::with_capacity(1 << LONGEST_CODE);
    for length in 1..=LONGEST_CODE {
        for symbol in (0..SYMBOLS).filter(|&symbol| length_of(symbol) == length) {
            let end = table.len() + (1 << (LONGEST_CODE - length));
            if end > 1 << LONGEST_CODE {
                return None;
            }
            table.resize(end, (symbol as u16) << 4 | length as u16);
        }
    }
    Some(table)
}

fn match_length(in_symbol: usize, input: &mut Cursor) -> Option<usize> {
    let length = match in_symbol {
        15 => match input.u8()? {
            255 => match input.u16()? {
                0 => input.u32()? as usize,
                long => long.into(),
            },
            byte => 15 + usize::from(byte),
        },
        short => short,
    };
    length.checked_add(SHORTEST_MATCH)
}

/// Always holds at least 16 bits, since the writer leaves room for two words ahead.
struct Bits<'a> {
    input: Cursor<'a>,
    /// From the top bit down.
    next: u32,
    count: u32,
}

impl<'a> Bits<'a> {
    fn new(input: &'a [u8]) -> Self {
        let mut bits = Self { input: Cursor(input), next: 0, count: 0 };
        bits.load_word();
        bits.load_word();
        bits
    }

    /// Past the end it loads zeros; the block's checksum tells whether they were used.
    #[inline]
    fn load_word(&mut self) {
        self.next |= u32::from(self.input.u16().unwrap_or(0)) << (16 - self.count);
        self.count += 16;
    }

    #[inline]
    fn peek(&self, count: u32) -> usize {
        (u64::from(self.next) >> (32 - count)) as usize
    }

    #[inline]
    fn skip(&mut self, count: u32) {
        self.next <<= count;
        self.count -= count;
        if self.count < 16 {
            self.load_word();
        }
    }
}
