//! Reads and rewrites the payloads of events, field by field.

use stackpipe_fields::{Count, Field, FieldType, Value, decode};
use stackpipe_model::{Error, EventBatch, Result, Tables};

use crate::Redactor;
use crate::role::Role;

/// The bytes of a SID that say what kind it is: its header and its first number.
const SID_KIND_BYTES: usize = 12;
/// A SID of fewer bytes has at most three numbers, and is the same on every machine.
const SHORTEST_ACCOUNT_SID: usize = 24;

/// The role of each field, by event type.
#[derive(Debug, Default)]
pub struct FieldRoles(Vec<Vec<Role>>);

impl FieldRoles {
    fn add_new_types(&mut self, tables: &Tables) {
        for event_type in &tables.event_types.values()[self.0.len()..] {
            self.0.push(event_type.fields.iter().map(|field| Role::of(&field.name)).collect());
        }
    }
}

impl Redactor {
    /// Learns the names in the payloads of `batch`. `roles` serves one recording.
    pub fn learn_payloads(&mut self, batch: &EventBatch, tables: &Tables, roles: &mut FieldRoles) {
        roles.add_new_types(tables);
        let mut values = Vec::new();
        for event in &batch.events {
            let fields = &tables.event_types[event.event_type].fields;
            if !fields.iter().any(|field| is_text(field.field_type)) {
                continue;
            }
            decode(fields, batch.payload(event), &mut values);
            for (value, &role) in values.iter().zip(&roles.0[event.event_type.index()]) {
                for text in texts(value) {
                    self.learn_as(role, text);
                }
            }
        }
    }

    /// Gives each event of `batch` a payload with the same fields, and nothing after them.
    pub(crate) fn payloads(
        &self,
        batch: &mut EventBatch,
        tables: &Tables,
        roles: &mut FieldRoles,
    ) -> Result<()> {
        roles.add_new_types(tables);
        let recorded = std::mem::take(&mut batch.payloads);
        let out = &mut batch.payloads;
        let position = |out: &Vec<u8>| {
            u32::try_from(out.len()).map_err(|_| Error::PastLimit("payloads are too long".into()))
        };
        let mut values = Vec::new();
        let mut scratch = Vec::new();
        for event in &mut batch.events {
            let fields = &tables.event_types[event.event_type].fields;
            let mut rest = &recorded[event.payload.start as usize..event.payload.end as usize];
            decode(fields, rest, &mut values);
            let start = position(out)?;
            let roles = &roles.0[event.event_type.index()];
            for ((field, value), &role) in fields.iter().zip(&values).zip(roles) {
                let Some(alone) = standing_alone(field, &values) else { break };
                let after = decode(&[alone], rest, &mut scratch);
                let bytes = &rest[..rest.len() - after.len()];
                self.write_field(&RecordedField { field, role, value, bytes }, out);
                rest = after;
            }
            event.payload = start..position(out)?;
        }
        Ok(())
    }

    fn write_field(&self, recorded: &RecordedField, out: &mut Vec<u8>) {
        let &RecordedField { field, role, value, bytes } = recorded;
        let count_bytes = if field.count == Count::Prefixed { 2 } else { 0 };
        let Some((count, bytes)) = bytes.split_at_checked(count_bytes) else { return };
        out.extend(count);
        let end = out.len() + bytes.len();
        let is_array = field.count != Count::One;
        match field.field_type {
            // Its length is fixed, or another field has it.
            FieldType::Char(unit) if is_array => {
                for text in texts(value) {
                    out.extend(encoded(&self.text_as(role, text), unit));
                }
            }
            FieldType::Text(_) | FieldType::CountedText(_) | FieldType::LongText => {
                for text in texts(value) {
                    write_text(&self.text_as(role, text), field.field_type, out);
                }
                return;
            }
            FieldType::Sid(skip) if !is_array => {
                let is_account = bytes.len() >= usize::from(skip) + SHORTEST_ACCOUNT_SID;
                out.extend(if is_account {
                    &bytes[..usize::from(skip) + SID_KIND_BYTES]
                } else {
                    bytes
                });
            }
            FieldType::CountedBytes if !is_array => out.extend(bytes.iter().take(2)),
            // Zeros decode as empty values, which are shorter than those recorded.
            FieldType::Sid(_) | FieldType::CountedBytes => {
                let Value::Array(elements) = value else { return };
                let empty_size = match field.field_type {
                    FieldType::Sid(0) => 8,
                    FieldType::Sid(_) => 4,
                    _ => 2,
                };
                out.resize(out.len() + elements.len() * empty_size, 0);
                return;
            }
            // Such arrays hold addresses, and text that was not declared as text.
            FieldType::Hex(..=2) | FieldType::Unsigned(..=2) | FieldType::Signed(..=2)
                if is_array && !field.name.ends_with("port") => {}
            FieldType::IpAddress(_) => {}
            _ if role == Role::Host => {}
            _ => out.extend(bytes),
        }
        out.resize(end, 0);
    }
}

/// One field of one payload.
struct RecordedField<'a> {
    field: &'a Field,
    role: Role,
    value: &'a Value<'a>,
    bytes: &'a [u8],
}

/// `field` as one that can be decoded without those before it, whose `values` are known.
fn standing_alone(field: &Field, values: &[Value]) -> Option<Field> {
    let count = match field.count {
        Count::Field(index) => {
            Count::Fixed(values.get(usize::from(index))?.as_u64()?.try_into().ok()?)
        }
        count => count,
    };
    Some(Field { name: String::new(), count, ..*field })
}

fn is_text(field_type: FieldType) -> bool {
    matches!(
        field_type,
        FieldType::Char(_) | FieldType::Text(_) | FieldType::CountedText(_) | FieldType::LongText
    )
}

/// The text that `value` is, or those in its array.
fn texts<'a>(value: &'a Value) -> impl Iterator<Item = &'a str> {
    let elements = match value {
        Value::Array(elements) => elements,
        single => std::slice::from_ref(single),
    };
    elements.iter().filter_map(|element| match element {
        Value::Text(text) => Some(&**text),
        _ => None,
    })
}

/// UTF-16 if `unit` is 2, else UTF-8.
fn encoded(text: &str, unit: u8) -> Vec<u8> {
    match unit {
        2 => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        _ => text.into(),
    }
}

fn write_text(text: &str, field_type: FieldType, out: &mut Vec<u8>) {
    match field_type {
        FieldType::Text(unit) => {
            out.extend(encoded(text, unit));
            out.extend(encoded("\0", unit));
        }
        FieldType::CountedText(unit) => {
            let mut bytes = encoded(text, unit);
            bytes.truncate(usize::from(u16::MAX - 1));
            out.extend((bytes.len() as u16).to_le_bytes());
            out.extend(bytes);
        }
        _ => {
            out.extend((text.len() as u32).to_le_bytes());
            out.extend(text.as_bytes());
        }
    }
}
