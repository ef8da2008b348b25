//! Layouts of event payloads, and the one decoder that reads them.

use std::borrow::Cow;
use std::fmt;

/// One named field. Fields are packed in order, little-endian.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Field {
    /// Its name; a member of a structure is `Structure.Member`.
    pub name: String,
    /// How one value is stored.
    pub field_type: FieldType,
    /// How many values there are.
    pub count: Count,
}

/// How a value is stored. A number in brackets is a size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FieldType {
    /// An unsigned integer.
    Unsigned(u8),
    /// A signed integer.
    Signed(u8),
    /// An address, handle or mask.
    Hex(u8),
    /// Zero or not.
    Bool(u8),
    /// An IEEE number.
    Float(u8),
    /// One character.
    Char(u8),
    /// A GUID.
    Guid,
    /// 100 ns units since 1601.
    FileTime,
    /// Eight 16-bit numbers, from the year to the millisecond.
    SystemTime,
    /// A security identifier after this many bytes; four zero bytes in their place mean none.
    Sid(u8),
    /// Text in units of this size (2 is UTF-16), up to a zero unit.
    Text(u8),
    /// Text in units of this size, after a 16-bit count of bytes.
    CountedText(u8),
    /// UTF-8 after a 32-bit count of bytes.
    LongText,
    /// Bytes after a 16-bit count.
    CountedBytes,
}

/// How many values a field has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Count {
    /// One, which is no array.
    One,
    /// Always this many.
    Fixed(u16),
    /// As many as a 16-bit count before them says.
    Prefixed,
    /// As many as the earlier field with this index says.
    Field(u16),
}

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
    /// Text, or the usual spelling of a GUID, SID or calendar time.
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

    /// The [`build_id`](crate::Module::build_id) of the PDB that has this GUID and `age`.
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
            return (!self.0.is_empty()).then(|| std::mem::take(&mut self.0));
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
