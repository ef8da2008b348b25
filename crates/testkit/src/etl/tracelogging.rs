//! Events that carry their own schema.

use std::fmt;

use super::record::SCHEMA_ITEM;
use super::{Guid, Header, Record, Width};

const TRAITS_ITEM: u16 = 12;

/// The value of a field.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// UTF-16 text.
    Text(String),
    /// A signed 64-bit number.
    Signed(i64),
    /// An unsigned 64-bit number.
    Unsigned(u64),
    /// A 64-bit floating-point number.
    Float(f64),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text) => write!(f, "\"{text}\""),
            Self::Signed(number) => number.fmt(f),
            Self::Unsigned(number) => number.fmt(f),
            Self::Float(number) => number.fmt(f),
        }
    }
}

/// An event of a provider whose GUID is made from its name.
pub fn event(w: Width, provider: &str, name: &str, fields: &[(String, Value)]) -> Record {
    let guid =
        provider.bytes().fold(u128::MAX / 7, |hash, byte| hash.rotate_left(9) ^ byte as u128);
    let mut record = Record::new(w, Header::Event(Guid(guid), 0), 0);
    let mut schema = [&[0], name.as_bytes(), &[0]].concat();
    for (name, value) in fields {
        let in_type;
        (in_type, record) = match value {
            Value::Text(text) => (1, record.wide(text)),
            Value::Signed(number) => (9, record.u64(*number as u64)),
            Value::Unsigned(number) => (10, record.u64(*number)),
            Value::Float(number) => (12, record.u64(number.to_bits())),
        };
        schema.extend(name.bytes().chain([0, in_type]));
    }
    let traits = [provider.as_bytes(), &[0]].concat();
    record.items = vec![(TRAITS_ITEM, sized(&traits)), (SCHEMA_ITEM, sized(&schema))];
    record
}

fn sized(data: &[u8]) -> Vec<u8> {
    [&(data.len() as u16 + 2).to_le_bytes(), data].concat()
}
