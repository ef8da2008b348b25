//! Variable-length integers, in which records are packed while they wait.
//!
//! The trailing zeros of the first byte count the bytes that follow. So a number is one load and
//! two shifts, where LEB128 has a branch for each byte that the CPU cannot predict.

/// Numbers of more bits take a zero byte and then all eight of theirs.
const MOST_SHIFTED_BITS: u32 = 56;

/// A number that is short if it is near zero.
pub(crate) trait VarInt {
    fn to_bits(self) -> u64;
    fn from_bits(bits: u64) -> Self;
}

impl VarInt for u64 {
    #[inline]
    fn to_bits(self) -> u64 {
        self
    }

    #[inline]
    fn from_bits(bits: u64) -> Self {
        bits
    }
}

impl VarInt for u32 {
    #[inline]
    fn to_bits(self) -> u64 {
        self.into()
    }

    #[inline]
    fn from_bits(bits: u64) -> Self {
        bits as Self
    }
}

/// 0, -1, 1, -2 become 0, 1, 2, 3.
impl VarInt for i64 {
    #[inline]
    fn to_bits(self) -> u64 {
        ((self << 1) ^ (self >> 63)) as u64
    }

    #[inline]
    fn from_bits(bits: u64) -> Self {
        (bits >> 1) as Self ^ -(bits as Self & 1)
    }
}

/// Appends `number` to `bytes`.
#[inline(always)]
pub(crate) fn put(bytes: &mut Vec<u8>, number: impl VarInt) {
    let bits = number.to_bits();
    if bits >> MOST_SHIFTED_BITS != 0 {
        bytes.push(0);
        bytes.extend_from_slice(&bits.to_le_bytes());
        return;
    }
    let following = (bits | 1).ilog2() / 7;
    // Copying a fixed size and cutting it back is quicker than copying a variable one.
    let end = bytes.len() + 1 + following as usize;
    bytes.extend_from_slice(&((bits << 1 | 1) << following).to_le_bytes());
    bytes.truncate(end);
}

/// Takes a number off the start of `bytes`.
#[inline(always)]
pub(crate) fn take<T: VarInt>(bytes: &mut &[u8]) -> Option<T> {
    let size = 1 + bytes.first()?.trailing_zeros() as usize;
    let (own, rest) = bytes.split_at_checked(size)?;
    let bits = match bytes.first_chunk() {
        Some(&word) if size <= 8 => u64::from_le_bytes(word) << (64 - 8 * size) >> (64 - 7 * size),
        _ => long_or_last(own),
    };
    *bytes = rest;
    Some(T::from_bits(bits))
}

#[cold]
fn long_or_last(own: &[u8]) -> u64 {
    let mut padded = [0; 16];
    padded[..own.len()].copy_from_slice(own);
    (u128::from_le_bytes(padded) >> own.len().min(8)) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_every_size_come_back_wherever_they_stand() {
        let powers = (0..63).map(|bits| 1i64 << bits);
        let numbers = powers.flat_map(|it| [it - 1, it, -it, -it - 1]).chain([i64::MIN, i64::MAX]);
        for number in numbers {
            let mut bytes = Vec::new();
            put(&mut bytes, number);
            put(&mut bytes, number as u64);
            put(&mut bytes, number);
            let rest = &mut bytes.as_slice();
            assert_eq!(take(rest), Some(number));
            assert_eq!(take(rest), Some(number as u64));
            assert_eq!(take(rest), Some(number));
            assert_eq!(take::<u64>(rest), None);
        }
    }
}
