//! Checked reading of the little-endian fields and CodeView records of a PDB.

use std::ops::Range;
use std::sync::OnceLock;

/// What is wrong with a PDB.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Damage(pub &'static str);

pub(crate) type Result<T> = std::result::Result<T, Damage>;

/// What `read` gave when it was first called, damage included.
pub(super) fn once<T>(cell: &OnceLock<Result<T>>, read: impl FnOnce() -> Result<T>) -> Result<&T> {
    cell.get_or_init(read).as_ref().map_err(|&damage| damage)
}

/// A section's number in the high half and an offset in the low half, so that they sort as one.
pub(super) type Address = u64;

pub(super) fn address(section: u16, offset: u32) -> Address {
    u64::from(section) << 32 | u64::from(offset)
}

pub(super) fn extent(start: Address, length: u32) -> Range<Address> {
    start..start + u64::from(length)
}

/// The last of the sorted `items` whose `start` is not after `at`.
pub(super) fn last_from<T>(items: &[T], at: u64, start: impl Fn(&T) -> u64) -> Option<&T> {
    items[..items.partition_point(|item| start(item) <= at)].last()
}

/// The bytes not yet read.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Bytes<'a>(pub &'a [u8]);

/// A value that no linker writes as zero is zero: a copy or a download left a hole.
pub(super) const ZEROED: Damage = Damage("a stretch of it has been overwritten with zeros");
const SHORT: Damage = Damage("a record runs past the end of its stream");

impl<'a> Bytes<'a> {
    pub fn is_empty(self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has bytes, and all are zero.
    pub fn is_zeroed(self) -> bool {
        !self.is_empty() && self.0.iter().all(|&byte| byte == 0)
    }

    /// What follows the first `count` bytes.
    pub fn at(self, count: u32) -> Result<Self> {
        self.0.get(count as usize..).map(Self).ok_or(SHORT)
    }

    pub fn take(&mut self, count: u32) -> Result<Self> {
        self.0.split_off(..count as usize).map(Self).ok_or(SHORT)
    }

    /// Skips the padding after an item that began with `before` bytes left.
    pub fn align(&mut self, before: usize) {
        let padding = (before - self.0.len()).wrapping_neg() % 4;
        self.0 = self.0.get(padding..).unwrap_or_default();
    }

    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (array, rest) = self.0.split_first_chunk().ok_or(SHORT)?;
        self.0 = rest;
        Ok(*array)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// An offset and then a section.
    pub fn address(&mut self) -> Result<Address> {
        let offset = self.u32()?;
        Ok(address(self.u16()?, offset))
    }

    /// A string that ends in NUL.
    pub fn string(&mut self) -> Result<&'a [u8]> {
        let (string, rest) = self.0.split_at(memchr::memchr(0, self.0).ok_or(SHORT)?);
        self.0 = &rest[1..];
        Ok(string)
    }

    pub fn text(&mut self) -> Result<String> {
        Ok(String::from_utf8_lossy(self.string()?).into_owned())
    }

    /// The kind and the content of a symbol or type record.
    pub fn record(&mut self) -> Result<(u16, Self)> {
        let length = self.u16()?;
        if length == 0 {
            return Err(ZEROED);
        }
        let mut record = self.take(length.into())?;
        Ok((record.u16()?, record))
    }

    /// All that is left, as 32-bit numbers.
    pub fn words(self) -> impl Iterator<Item = u32> {
        self.0.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word))
    }

    /// All that is left, as pairs of 32-bit numbers.
    pub fn pairs(self) -> impl Iterator<Item = (u32, u32)> {
        self.0.as_chunks().0.iter().map(pair)
    }
}

pub(super) fn pair(bytes: &[u8; 8]) -> (u32, u32) {
    let both = u64::from_le_bytes(*bytes);
    (both as u32, (both >> 32) as u32)
}
