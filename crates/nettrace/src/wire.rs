//! The numbers and texts of the format.

use integer_encoding::VarInt;
use stackpipe_fields::{Cursor, Guid, decode_text};

/// Each method gives `None` if too little is left.
pub(crate) trait Wire<'a> {
    /// An unsigned LEB128 number.
    fn varint(&mut self) -> Option<u64>;
    /// Such a number that must fit 32 bits.
    fn varint32(&mut self) -> Option<u32>;
    /// A signed one, in zigzag form.
    fn signed_varint(&mut self) -> Option<i64>;
    /// UTF-8 after its length as a varint.
    fn utf8(&mut self) -> Option<String>;
    /// UTF-16 up to a zero.
    fn utf16(&mut self) -> Option<String>;
    /// Bytes after their length in 16 bits.
    fn sized(&mut self) -> Option<&'a [u8]>;
    fn guid(&mut self) -> Option<Guid>;
}

impl<'a> Wire<'a> for Cursor<'a> {
    #[inline(always)]
    fn varint(&mut self) -> Option<u64> {
        let first = *self.0.first()?;
        let (number, size) =
            if first < 0x80 { (first.into(), 1) } else { u64::decode_var(self.0)? };
        self.bytes(size)?;
        Some(number)
    }

    #[inline(always)]
    fn varint32(&mut self) -> Option<u32> {
        self.varint()?.try_into().ok()
    }

    fn signed_varint(&mut self) -> Option<i64> {
        let (number, size) = i64::decode_var(self.0)?;
        self.bytes(size)?;
        Some(number)
    }

    fn utf8(&mut self) -> Option<String> {
        let size = self.varint32()?;
        Some(decode_text(self.bytes(size as usize)?, 1).into())
    }

    fn utf16(&mut self) -> Option<String> {
        Some(decode_text(self.wide()?, 2).into())
    }

    fn sized(&mut self) -> Option<&'a [u8]> {
        let size = self.u16()?;
        self.bytes(size.into())
    }

    #[inline(always)]
    fn guid(&mut self) -> Option<Guid> {
        self.array().map(Guid)
    }
}
