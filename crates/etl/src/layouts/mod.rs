//! The names and layouts of the events that we know, as data. Fields have Microsoft's names.
//!
//! A layout is a list of `Name:type`, packed in order. `[n]` or `[Field]` after a type makes an
//! array. Payloads grow at the end, so one layout serves until a version inserts a field.

mod dotnet;
mod kernel;

use stackpipe_fields::{Count, Field, FieldType, Guid};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Provider {
    Kernel(u8),
    Guid(Guid),
}

/// Events that share a layout.
struct Layout {
    provider: Provider,
    /// Each event's id or opcode, and its name.
    events: &'static [(u16, &'static str)],
    /// The first version of each form, in rising order, and its fields.
    versions: &'static [(u8, &'static str)],
}

const fn layout(
    provider: Provider,
    events: &'static [(u16, &'static str)],
    versions: &'static [(u8, &'static str)],
) -> Layout {
    Layout { provider, events, versions }
}

/// The name and fields of an event whose pointers take `pointer` bytes.
pub(crate) fn find(
    provider: Provider,
    id: u16,
    version: u8,
    pointer: u8,
) -> Option<(String, Vec<Field>)> {
    let mut of_provider =
        kernel::LAYOUTS.iter().chain(dotnet::LAYOUTS).filter(|layout| layout.provider == provider);
    of_provider.find_map(|layout| {
        let &(_, name) = layout.events.iter().find(|event| event.0 == id)?;
        let fields =
            layout.versions.iter().rfind(|form| form.0 <= version).map_or("", |form| form.1);
        Some((name.into(), parse(fields, pointer)?))
    })
}

fn parse(layout: &str, pointer: u8) -> Option<Vec<Field>> {
    let mut fields: Vec<Field> = Vec::new();
    for field in layout.split_whitespace() {
        let (name, field_type) = field.split_once(':')?;
        let (field_type, count) = match field_type.trim_end_matches(']').split_once('[') {
            None => (field_type, Count::One),
            Some((field_type, count)) => {
                match fields.iter().position(|field| field.name == count) {
                    Some(index) => (field_type, Count::Field(index as u16)),
                    None => (field_type, Count::Fixed(count.parse().ok()?)),
                }
            }
        };
        fields.push(Field {
            name: name.into(),
            field_type: parse_type(field_type, pointer)?,
            count,
        });
    }
    Some(fields)
}

fn parse_type(name: &str, pointer: u8) -> Option<FieldType> {
    let size = || Some(name[1..].parse::<u8>().ok()? / 8);
    Some(match name {
        "pointer" => FieldType::Hex(pointer),
        "size" => FieldType::Unsigned(pointer),
        "utf16" => FieldType::Text(2),
        "ansi" => FieldType::Text(1),
        "char16" => FieldType::Char(2),
        "guid" => FieldType::Guid,
        "filetime" => FieldType::FileTime,
        "sid" => FieldType::Sid(2 * pointer),
        _ if name.starts_with('u') => FieldType::Unsigned(size()?),
        _ if name.starts_with('i') => FieldType::Signed(size()?),
        _ if name.starts_with('x') => FieldType::Hex(size()?),
        _ if name.starts_with('f') => FieldType::Float(size()?),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_layout_parses_and_every_event_has_one() {
        let mut events = Vec::new();
        for layout in kernel::LAYOUTS.iter().chain(dotnet::LAYOUTS) {
            assert!(layout.versions.is_sorted_by_key(|form| form.0));
            for (_, fields) in layout.versions {
                assert!(parse(fields, 8).is_some(), "{fields}");
            }
            for &(id, name) in layout.events {
                assert!(!events.contains(&(layout.provider, id)), "{name} is listed twice");
                events.push((layout.provider, id));
            }
        }
    }
}
