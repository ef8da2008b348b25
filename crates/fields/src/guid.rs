//! GUIDs.

use std::fmt;

/// A GUID, in the byte order of Windows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Guid(pub [u8; 16]);

impl Guid {
    /// The GUID whose text has the hex digits of `number`.
    pub const fn from_number(number: u128) -> Self {
        Self(Self::swap_order(number.to_be_bytes()))
    }

    /// The number with the hex digits of its text.
    pub const fn number(self) -> u128 {
        u128::from_be_bytes(Self::swap_order(self.0))
    }

    /// The build id of the PDB that has this GUID and `age`.
    pub fn build_id(self, age: u32) -> String {
        format!("{:032X}{age:X}", self.number())
    }

    const fn swap_order([a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p]: [u8; 16]) -> [u8; 16] {
        [d, c, b, a, f, e, h, g, i, j, k, l, m, n, o, p]
    }
}

impl fmt::Display for Guid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let hex = format!("{:032x}", self.number());
        write!(f, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
    }
}
