//! The `Events` message, with each packed column kept as its bytes. They are the same bytes as
//! generated code would give, but a column is copied whole, and only what is read of it is decoded.

use prost::bytes::Bytes;

use crate::checked::Checked;

pub(crate) const UNEVEN: &str = "the columns of its events differ in length";

/// `proto/stackpipe.proto` explains the fields.
#[derive(Clone, PartialEq, Eq, Hash, prost::Message)]
pub struct EventColumns {
    #[prost(bytes = "bytes", tag = "1")]
    pub time_deltas: Bytes,
    #[prost(bytes = "bytes", tag = "2")]
    pub classes: Bytes,
    #[prost(bytes = "bytes", tag = "3")]
    pub cpus: Bytes,
    #[prost(bytes = "bytes", tag = "4")]
    pub threads: Bytes,
    #[prost(bytes = "bytes", tag = "5")]
    pub stacks: Bytes,
    #[prost(bytes = "bytes", tag = "6")]
    pub stack_states: Bytes,
    #[prost(bytes = "bytes", tag = "7")]
    pub types: Bytes,
    #[prost(bytes = "bytes", tag = "8")]
    pub sizes: Bytes,
    #[prost(bytes = "bytes", tag = "9")]
    pub details: Bytes,
    #[prost(bytes = "bytes", tag = "10")]
    pub payloads: Bytes,
    #[prost(bytes = "bytes", tag = "11")]
    pub activities: Bytes,
    #[prost(bytes = "bytes", tag = "12")]
    pub activity_ids: Bytes,
}

/// A packed `fixed32` column.
#[inline]
pub(crate) fn fixed(numbers: impl Iterator<Item = u32>) -> Bytes {
    Vec::from_iter(numbers.map(u32::to_le_bytes)).into_flattened().into()
}

/// Such a column, to read.
pub(crate) struct FixedColumn<'a>(&'a [[u8; 4]]);

impl<'a> FixedColumn<'a> {
    /// It must have `count` numbers.
    #[inline]
    pub(crate) fn new(bytes: &'a [u8], count: usize) -> Checked<Self> {
        if bytes.len() != 4 * count {
            return Err(UNEVEN);
        }
        Ok(Self(bytes.as_chunks().0))
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> u32 {
        u32::from_le_bytes(self.0[row])
    }
}

/// A number as protobuf stores an `sint64`: 0, -1, 1, -2 become 0, 1, 2, 3.
#[inline]
pub(crate) fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)) as u64
}

#[inline]
pub(crate) fn from_zigzag(stored: u64) -> i64 {
    (stored >> 1) as i64 ^ -(stored as i64 & 1)
}
