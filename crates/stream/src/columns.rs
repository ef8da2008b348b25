//! The `Events` message, with each packed column kept as its bytes. They are the same bytes as
//! generated code would give, but a column is copied whole, and only what is read of it is decoded.

use prost::bytes::Bytes;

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
}

/// A packed `fixed32` column.
#[inline]
pub(crate) fn fixed(numbers: impl Iterator<Item = u32>) -> Bytes {
    Vec::from_iter(numbers.map(u32::to_le_bytes)).into_flattened().into()
}

/// Such a column, if it has `count` numbers.
pub(crate) fn of_fixed(column: &[u8], count: usize) -> Option<impl Fn(usize) -> u32> {
    let numbers = column.as_chunks().0;
    (column.len() == 4 * count).then_some(|at: usize| u32::from_le_bytes(numbers[at]))
}
