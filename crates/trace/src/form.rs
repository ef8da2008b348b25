//! The forms in which a source hands over names and stacks.
//!
//! A source widens every address to 64 bits in such a way that the top bit marks kernel code. One
//! whose stacks have no kernel half never sets it.

use stackpipe_fields::Cursor;

use crate::varint::{put, take};

/// What the bytes of a blob are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// Text.
    Utf16,
    /// Text, or bytes that only their source understands.
    Utf8,
    /// Text in the traced machine's code page, which is not recorded; Windows-1252 is assumed.
    Ansi,
    /// A stack of addresses, leaf first.
    Addresses(Width),
    /// A stack made with [`RawFrame::append_to`], leaf first.
    NamedFrames,
    /// A stack of widened addresses, leaf first, each as its distance from the one before. This
    /// takes half the space.
    Distances,
}

impl Form {
    /// All of them, in the order of [`Self::index`].
    pub(crate) const ALL: [Self; 8] = [
        Self::Utf16,
        Self::Utf8,
        Self::Ansi,
        Self::NamedFrames,
        Self::Distances,
        Self::Addresses(Width::Wide),
        Self::Addresses(Width::Narrow),
        Self::Addresses(Width::Wow64),
    ];

    #[inline]
    pub(crate) fn index(self) -> usize {
        match self {
            Self::Utf16 => 0,
            Self::Utf8 => 1,
            Self::Ansi => 2,
            Self::NamedFrames => 3,
            Self::Distances => 4,
            Self::Addresses(width) => 5 + width as usize,
        }
    }
}

/// How an address is stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    /// Eight bytes.
    Wide,
    /// Four bytes, where the kernel has the upper half, as on 32-bit Windows.
    Narrow,
    /// Four bytes that are all the process's own, as in a 32-bit process on 64-bit Windows.
    Wow64,
}

impl Width {
    /// Bytes per address.
    #[inline]
    pub fn bytes(self) -> u8 {
        if self == Self::Wide { 8 } else { 4 }
    }

    /// The next address.
    #[inline]
    pub fn address(self, cursor: &mut Cursor) -> Option<u64> {
        match self {
            Self::Wide => cursor.u64(),
            Self::Narrow => cursor.u32().map(|address| address as i32 as u64),
            Self::Wow64 => cursor.u32().map(u64::from),
        }
    }
}

/// One frame as a file gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RawFrame<'a> {
    /// Its absolute address; 0 if a text format gives none.
    pub address: u64,
    /// It is kernel code.
    pub in_kernel: bool,
    /// From a text format, `module.ext!function`; either side may be empty.
    pub symbol: &'a [u8],
}

impl<'a> RawFrame<'a> {
    /// The frame at a widened address.
    #[inline]
    pub fn at(address: u64) -> Self {
        Self { address, in_kernel: address >> 63 == 1, symbol: &[] }
    }

    /// Adds the frame to a stack of [`Form::NamedFrames`].
    #[inline]
    pub fn append_to(self, stack: &mut Vec<u8>) {
        stack.extend_from_slice(&self.address.to_le_bytes());
        stack.push(self.in_kernel.into());
        stack.extend_from_slice(&(self.symbol.len() as u32).to_le_bytes());
        stack.extend_from_slice(self.symbol);
    }

    /// Appends a stack of addresses to `out` in [`Form::Distances`].
    #[inline]
    pub(crate) fn append_distances(width: Width, addresses: &[u8], out: &mut Vec<u8>) {
        let mut addresses = Cursor(addresses);
        let mut last = 0;
        while let Some(address) = width.address(&mut addresses) {
            put(out, address.wrapping_sub(last) as i64);
            last = address;
        }
    }

    /// The frames of a stack, leaf first.
    #[inline]
    pub(crate) fn parse(form: Form, stack: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut cursor = Cursor(stack);
        let mut last = 0u64;
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if form == Form::Distances {
                    last = last.wrapping_add_signed(take(&mut cursor.0)?);
                    return Some(Self::at(last));
                }
                if let Form::Addresses(width) = form {
                    return width.address(&mut cursor).map(Self::at);
                }
                let address = cursor.u64()?;
                let in_kernel = cursor.u8()? == 1;
                let size = cursor.u32()?;
                Some(Self { address, in_kernel, symbol: cursor.bytes(size as usize)? })
            },
        )
    }
}
