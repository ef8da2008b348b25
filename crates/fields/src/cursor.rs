//! Reads little-endian values in order.

/// Takes values from the front of a payload. Every method gives `None` if too little is left.
#[derive(Clone, Copy, Debug)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    /// The next `size` bytes.
    #[inline]
    pub fn bytes(&mut self, size: usize) -> Option<&'a [u8]> {
        self.0.split_off(..size)
    }

    /// The next `N` bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N)?.try_into().ok()
    }

    /// An 8-bit integer.
    #[inline]
    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    /// A 16-bit integer.
    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    /// A 32-bit integer.
    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    /// A 64-bit integer.
    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// An integer of 1, 2, 4 or 8 bytes.
    #[inline]
    pub fn unsigned(&mut self, size: u8) -> Option<u64> {
        match size {
            8 => self.u64(),
            4 => self.u32().map(u64::from),
            2 => self.u16().map(u64::from),
            1 => self.u8().map(u64::from),
            _ => None,
        }
    }

    /// 8-bit text without its closing zero, which may be missing at the end of the payload.
    #[inline]
    pub fn narrow(&mut self) -> Option<&'a [u8]> {
        self.terminated(memchr::memchr(0, self.0), 1)
    }

    /// UTF-16 text without its closing zero, which may be missing at the end of the payload.
    #[inline]
    pub fn wide(&mut self) -> Option<&'a [u8]> {
        // Whole blocks are tested without a branch per unit, so that the compiler vectorises it.
        let units = self.0.as_chunks::<2>().0;
        let has_zero =
            |block: &[[u8; 2]; 16]| block.iter().fold(false, |zero, &unit| zero | (unit == [0; 2]));
        let clear = 16 * units.as_chunks().0.iter().take_while(|block| !has_zero(block)).count();
        let zero = units[clear..].iter().position(|&unit| unit == [0; 2]);
        self.terminated(zero.map(|at| 2 * (clear + at)), 2)
    }

    #[inline]
    fn terminated(&mut self, zero_at: Option<usize>, unit: usize) -> Option<&'a [u8]> {
        let Some(size) = zero_at else {
            if self.0.is_empty() {
                return None;
            }
            return Some(std::mem::take(&mut self.0));
        };
        self.bytes(size + unit).map(|text| &text[..size])
    }

    /// A security identifier after `skip` bytes; empty if there is none.
    pub fn sid(&mut self, skip: u8) -> Option<&'a [u8]> {
        if skip > 0 && self.0.starts_with(&[0; 4]) {
            return self.bytes(4).map(|_| &[][..]);
        }
        self.bytes(skip.into())?;
        self.bytes(8 + 4 * usize::from(*self.0.get(1)?))
    }
}
