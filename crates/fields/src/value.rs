//! Decodes all fields of a payload, for showing them.

use std::borrow::Cow;
use std::net::IpAddr;

use crate::{Count, Cursor, Field, FieldType, Guid};

/// A decoded value.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    /// An unsigned integer.
    Unsigned(u64),
    /// A signed integer.
    Signed(i64),
    /// An address, handle or mask.
    Hex(u64),
    /// A truth value.
    Bool(bool),
    /// A floating-point number.
    Float(f64),
    /// Text, or the usual spelling of a GUID, SID, IP address or calendar time.
    Text(Cow<'a, str>),
    /// 100 ns units since 1601.
    FileTime(u64),
    /// Bytes.
    Bytes(&'a [u8]),
    /// Several values.
    Array(Vec<Value<'a>>),
}

impl Value<'_> {
    /// The value, if it is an unsigned integer or an address.
    pub fn as_u64(&self) -> Option<u64> {
        match *self {
            Self::Unsigned(number) | Self::Hex(number) => Some(number),
            _ => None,
        }
    }
}

impl<'a> Cursor<'a> {
    fn counted(&mut self) -> Option<&'a [u8]> {
        let size = self.u16()?;
        self.bytes(size.into())
    }

    fn value(&mut self, field_type: FieldType) -> Option<Value<'a>> {
        Some(match field_type {
            FieldType::Unsigned(size) => Value::Unsigned(self.unsigned(size)?),
            FieldType::Signed(size) => {
                let bits = self.unsigned(size)?;
                let unused = 64 - 8 * u32::from(size);
                Value::Signed(((bits << unused) as i64) >> unused)
            }
            FieldType::Hex(size) => Value::Hex(self.unsigned(size)?),
            FieldType::Bool(size) => Value::Bool(self.unsigned(size)? != 0),
            FieldType::Float(4) => Value::Float(f32::from_bits(self.u32()?).into()),
            FieldType::Float(_) => Value::Float(f64::from_bits(self.u64()?)),
            FieldType::Char(size) => {
                Value::Text(decode_text(self.bytes(size.max(1).into())?, size))
            }
            FieldType::Guid => Value::Text(Guid(self.array()?).to_string().into()),
            FieldType::FileTime => Value::FileTime(self.u64()?),
            FieldType::SystemTime => Value::Text(system_time(self.array()?).into()),
            FieldType::Sid(skip) => Value::Text(sid_text(self.sid(skip)?).into()),
            FieldType::Text(2) => Value::Text(decode_text(self.wide()?, 2)),
            FieldType::Text(_) => Value::Text(decode_text(self.narrow()?, 1)),
            FieldType::CountedText(unit) => Value::Text(decode_text(self.counted()?, unit)),
            FieldType::LongText => {
                let size = self.u32()?;
                Value::Text(decode_text(self.bytes(size as usize)?, 1))
            }
            FieldType::CountedBytes => Value::Bytes(self.counted()?),
            FieldType::IpAddress(4) => {
                Value::Text(IpAddr::from(self.array::<4>()?).to_string().into())
            }
            FieldType::IpAddress(_) => {
                Value::Text(IpAddr::from(self.array::<16>()?).to_string().into())
            }
            FieldType::Port => Value::Unsigned(u16::from_be_bytes(self.array()?).into()),
        })
    }

    fn field(&mut self, field: &Field, earlier: &[Value]) -> Option<Value<'a>> {
        let count = match field.count {
            Count::One => return self.value(field.field_type),
            Count::Fixed(count) => count.into(),
            Count::Prefixed => self.u16()?.into(),
            Count::Field(index) => {
                usize::try_from(earlier.get(usize::from(index))?.as_u64()?).ok()?
            }
        };
        Some(match field.field_type {
            FieldType::Char(unit) => {
                let mut padded = Cursor(self.bytes(count.checked_mul(unit.into())?)?);
                padded.value(FieldType::Text(unit)).unwrap_or(Value::Text("".into()))
            }
            FieldType::Hex(1) => Value::Bytes(self.bytes(count)?),
            element => {
                Value::Array((0..count).map(|_| self.value(element)).collect::<Option<_>>()?)
            }
        })
    }
}

/// Replaces `values` with those of `fields`, as far as the payload reaches, and returns the bytes
/// left over. Events grow at the end, so one layout reads older and newer versions too.
pub fn decode<'a>(fields: &[Field], payload: &'a [u8], values: &mut Vec<Value<'a>>) -> &'a [u8] {
    values.clear();
    let mut cursor = Cursor(payload);
    for field in fields {
        let rest = cursor.0;
        match cursor.field(field, values) {
            Some(value) => values.push(value),
            None => return rest,
        }
    }
    cursor.0
}

/// UTF-16 if `unit` is 2, else UTF-8. What does not decode becomes U+FFFD.
pub fn decode_text(bytes: &[u8], unit: u8) -> Cow<'_, str> {
    let encoding = if unit == 2 { encoding_rs::UTF_16LE } else { encoding_rs::UTF_8 };
    encoding.decode_without_bom_handling(bytes).0
}

fn system_time(bytes: [u8; 16]) -> String {
    let [year, month, _weekday, day, hour, minute, second, milli] =
        std::array::from_fn(|at| u16::from_le_bytes([bytes[2 * at], bytes[2 * at + 1]]));
    format!("{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{milli:03}")
}

fn sid_text(sid: &[u8]) -> String {
    let Some(([revision, _, authority @ ..], parts)) = sid.split_first_chunk::<8>() else {
        return String::new();
    };
    let authority = authority.iter().fold(0, |number, &byte| number << 8 | u64::from(byte));
    let parts = parts.as_chunks().0.iter().map(|&part| format!("-{}", u32::from_le_bytes(part)));
    format!("S-{revision}-{authority}{}", parts.collect::<String>())
}
