//! Event types and their layouts.

use stackpipe_fields::{Count, Field, FieldType};
use stackpipe_model::EventType;

use crate::checked::Checked;
use crate::generated as wire;
use crate::generated::field::Count as WireCount;

/// Each type with a given size, in the order of their numbers in the stream.
fn field_types(size: u8) -> [FieldType; 16] {
    use FieldType::*;
    [
        Unsigned(size),
        Signed(size),
        Hex(size),
        Bool(size),
        Float(size),
        Char(size),
        Guid,
        FileTime,
        SystemTime,
        Sid(size),
        Text(size),
        CountedText(size),
        LongText,
        CountedBytes,
        IpAddress(size),
        Port,
    ]
}

/// A type as the stream has it.
#[derive(Default)]
struct NumberedType {
    number: usize,
    size: u8,
}

impl NumberedType {
    /// It is looked up in [`field_types`], so that one list serves both directions.
    fn of(field_type: FieldType) -> Self {
        for size in 0..=u8::MAX {
            if let Some(number) = field_types(size).iter().position(|&it| it == field_type) {
                return Self { number, size };
            }
        }
        Self::default()
    }
}

pub(crate) fn encode(event_type: &EventType) -> wire::EventType {
    let field = |field: &Field| {
        let numbered = NumberedType::of(field.field_type);
        let count = match field.count {
            Count::One => None,
            Count::Fixed(count) => Some(WireCount::Fixed(count.into())),
            Count::Prefixed => Some(WireCount::Prefixed(true)),
            Count::Field(index) => Some(WireCount::FromField(index.into())),
        };
        wire::Field {
            name: field.name.clone(),
            r#type: numbered.number as i32,
            size: numbered.size.into(),
            count,
        }
    };
    wire::EventType {
        provider: event_type.provider.clone(),
        name: event_type.name.clone(),
        fields: event_type.fields.iter().map(field).collect(),
    }
}

pub(crate) fn decode(event_type: wire::EventType) -> Checked<EventType> {
    let field = |field: wire::Field| {
        let field_type = *field_types(field.size.try_into().ok()?).get(field.r#type as usize)?;
        let count = match field.count {
            None => Count::One,
            Some(WireCount::Fixed(count)) => Count::Fixed(count.try_into().ok()?),
            Some(WireCount::Prefixed(_)) => Count::Prefixed,
            Some(WireCount::FromField(index)) => Count::Field(index.try_into().ok()?),
        };
        Some(Field { name: field.name, field_type, count })
    };
    let fields = event_type
        .fields
        .into_iter()
        .map(field)
        .collect::<Option<_>>()
        .ok_or("a field's layout is not valid")?;
    Ok(EventType { provider: event_type.provider, name: event_type.name, fields })
}
