//! A greedy compressor for the XPRESS "plain LZ77" format.

const WINDOW: usize = 8192;
pub(crate) const MIN_MATCH: usize = 3;
const MAX_MATCH: usize = u16::MAX as usize;
const HASH_BITS: u32 = 12;

/// A byte, or a repetition of earlier ones.
pub(crate) enum Token {
    Literal(u8),
    Match { distance: usize, length: usize },
}

/// The tokens that spell `input`.
pub(crate) fn tokens(input: &[u8]) -> impl Iterator<Item = Token> {
    let mut last_seen = [0; 1 << HASH_BITS];
    let mut at = 0;
    std::iter::from_fn(move || {
        let &byte = input.get(at)?;
        let earlier = input[at..].first_chunk().map_or(at, |&word| {
            let hash = u32::from_le_bytes(word).wrapping_mul(0x9E37_79B1) >> (32 - HASH_BITS);
            std::mem::replace(&mut last_seen[hash as usize], at)
        });
        let distance = at - earlier;
        let reach = if (1..=WINDOW).contains(&distance) { MAX_MATCH } else { 0 };
        let pairs = input[earlier..].iter().zip(&input[at..]).take(reach);
        let length = pairs.take_while(|(a, b)| a == b).count();
        if length < MIN_MATCH {
            at += 1;
            return Some(Token::Literal(byte));
        }
        at += length;
        Some(Token::Match { distance, length })
    })
}

/// Appends the compressed form of `input` to `out`.
pub(super) fn compress(input: &[u8], out: &mut Vec<u8>) {
    let mut items = Items::new(out);
    for token in tokens(input) {
        match token {
            Token::Literal(byte) => items.literal(byte),
            Token::Match { distance, length } => items.copy(distance, length),
        }
    }
    items.finish();
}

/// Literals and matches, with a word of flags before every 32 of them.
struct Items<'a> {
    out: &'a mut Vec<u8>,
    flags: u32,
    flag_count: u32,
    flags_at: usize,
    /// The byte whose high half the next long match will use.
    spare_nibble_at: Option<usize>,
}

impl<'a> Items<'a> {
    fn new(out: &'a mut Vec<u8>) -> Self {
        let flags_at = out.len();
        out.extend([0; 4]);
        Self { out, flags: 0, flag_count: 0, flags_at, spare_nibble_at: None }
    }

    fn literal(&mut self, byte: u8) {
        self.out.push(byte);
        self.flag(0);
    }

    fn copy(&mut self, distance: usize, length: usize) {
        let extra = length - MIN_MATCH;
        self.out.extend((((distance - 1) << 3 | extra.min(7)) as u16).to_le_bytes());
        if extra >= 7 {
            let nibble = (extra - 7).min(15) as u8;
            match self.spare_nibble_at.take() {
                Some(at) => self.out[at] |= nibble << 4,
                None => {
                    self.spare_nibble_at = Some(self.out.len());
                    self.out.push(nibble);
                }
            }
        }
        if extra >= 7 + 15 {
            self.out.push((extra - 7 - 15).min(255) as u8);
        }
        if extra >= 7 + 15 + 255 {
            self.out.extend((extra as u16).to_le_bytes());
        }
        self.flag(1);
    }

    fn flag(&mut self, bit: u32) {
        self.flags = self.flags << 1 | bit;
        self.flag_count += 1;
        if self.flag_count == 32 {
            self.store_flags(self.flags);
            (self.flag_count, self.flags_at) = (0, self.out.len());
            self.out.extend([0; 4]);
        }
    }

    fn store_flags(&mut self, flags: u32) {
        self.out[self.flags_at..][..4].copy_from_slice(&flags.to_le_bytes());
    }

    /// Unused flags are ones: a match with no bytes left marks the end.
    fn finish(mut self) {
        self.store_flags(!((u64::from(!self.flags) << (32 - self.flag_count)) as u32));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn gives_the_example_of_the_specification() {
        let mut out = Vec::new();
        super::compress(&b"abc".repeat(100), &mut out);
        assert_eq!(out, b"\xff\xff\xff\x1fabc\x17\x00\x0f\xff\x26\x01");
    }
}
