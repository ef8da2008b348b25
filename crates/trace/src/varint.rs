//! Variable-length integers, in which records are packed while they wait.

use integer_encoding::VarInt;

/// Appends `number` to `bytes`.
#[inline]
pub(crate) fn put(bytes: &mut Vec<u8>, number: impl VarInt) {
    // Copying a fixed size and cutting it back is quicker than copying a variable one.
    let mut encoded = [0; 10];
    let end = bytes.len() + number.encode_var(&mut encoded);
    bytes.extend_from_slice(&encoded);
    bytes.truncate(end);
}

/// Takes a number off the start of `bytes`.
#[inline]
pub(crate) fn take<T: VarInt>(bytes: &mut &[u8]) -> Option<T> {
    let (number, size) = T::decode_var(bytes)?;
    *bytes = &bytes[size..];
    Some(number)
}
