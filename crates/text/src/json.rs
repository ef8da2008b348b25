//! Appends values as JSON, for writers of many small rows.

use serde::Serialize;
use stackpipe_fields::Value;
use stackpipe_model::units;

use crate::escape;

/// Appends the value of an event's field. Addresses, masks and bytes are hexadecimal strings.
pub fn append_field(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Unsigned(number) => append_integer(*number, out),
        Value::Signed(number) => append_integer(*number, out),
        Value::Hex(number) => {
            out.extend_from_slice(b"\"0x");
            let digits = number.checked_ilog(16).unwrap_or(0) + 1;
            out.extend((0..digits).rev().map(|digit| HEX[(number >> (4 * digit)) as usize & 15]));
            out.push(b'"');
        }
        Value::Bool(truth) => append(truth, out),
        Value::Float(number) => append(number, out),
        Value::Text(text) => append(text, out),
        Value::FileTime(time) => match units::filetime_to_unix_ns(*time) {
            Some(time) => append(&units::timestamp(time), out),
            None => append_integer(*time, out),
        },
        Value::Bytes(bytes) => {
            out.push(b'"');
            append_hex(bytes, out);
            out.push(b'"');
        }
        // The elements of an array are never arrays, so this goes one level deep.
        Value::Array(values) => {
            out.push(b'[');
            for (at, value) in values.iter().enumerate() {
                if at > 0 {
                    out.push(b',');
                }
                append_field(value, out);
            }
            out.push(b']');
        }
    }
}

const HEX: &[u8; 16] = b"0123456789abcdef";

/// Appends two hexadecimal digits for each byte, with no quotes.
#[inline]
pub fn append_hex(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(
        bytes.iter().flat_map(|&byte| [HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]),
    );
}

/// Appends a whole number.
#[inline]
pub fn append_integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn append(value: &(impl Serialize + ?Sized), out: &mut Vec<u8>) {
    // Strings and numbers always serialize, and a vector takes every write.
    let _ = serde_json::to_writer(escape::Json(out), value);
}

/// A string or a number as JSON.
pub fn to_vec(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    let mut json = Vec::new();
    append(value, &mut json);
    json
}
