//! The names and fields of event types, from our tables or from what the file brings along.

use hashbrown::HashMap;
use stackpipe_clr as clr;
use stackpipe_fields::layout::{Description, Layout};
use stackpipe_fields::{Count, Field, FieldType, Guid};
use stackpipe_model::EventType;

use crate::providers::{IMAGE, PROCESS, Provider};
use crate::record::Item;
use crate::schemas::{self, MergedSchema, SchemaKey};
use crate::type_key::{Head, Sort, TypeKey};
use crate::{jscript, kernel, kernel_file, merged};

/// The opcode of an image's load, which Windows files under the process group.
const IMAGE_LOAD: u16 = 10;

/// The type of each key.
pub(crate) fn describe(keys: &[Vec<u8>], schemas: &[Vec<u8>]) -> Vec<EventType> {
    let schemas = MergedSchemas::new(schemas);
    let describe = |key: &Vec<u8>| match TypeKey::parse(key) {
        Some(key) if key.head.sort == Sort::Kernel => kernel_type(key.head),
        Some(key) => provider_type(&key, &schemas),
        None => EventType::default(),
    };
    keys.iter().map(describe).collect()
}

/// The schemas that merging added to a file.
struct MergedSchemas<'a> {
    events: HashMap<SchemaKey, MergedSchema<'a>>,
    provider_names: HashMap<Guid, String>,
}

impl<'a> MergedSchemas<'a> {
    fn new(schemas: &'a [Vec<u8>]) -> Self {
        let events: HashMap<_, _> =
            schemas.iter().filter_map(|schema| MergedSchema::parse(schema)).collect();
        let names = events.iter().map(|(key, schema)| (key.guid, schema.provider()));
        Self { provider_names: names.collect(), events }
    }
}

fn kernel_type(head: Head) -> EventType {
    let Head { id, version, pointer, header_values, .. } = head;
    let group = if head.group == PROCESS && id == IMAGE_LOAD { IMAGE } else { head.group };
    let known = kernel::layouts().find_map(|layout| layout.describe(group, id, version, pointer));
    let Description { name, mut fields } = known.unwrap_or_else(|| without_fields(id.to_string()));
    if header_values > 0 {
        for field in &mut fields {
            if let Count::Field(index) = &mut field.count {
                *index += 1;
            }
        }
        let count = Count::Fixed(header_values.into());
        let field_type = FieldType::Unsigned(8);
        fields.insert(0, Field { name: "Counters".into(), field_type, count });
    }
    let provider = match group.name() {
        "" => format!("Group{}", group.0),
        name => name.into(),
    };
    EventType { provider, name, fields }
}

fn provider_type(key: &TypeKey, schemas: &MergedSchemas) -> EventType {
    let Head { sort, id, pointer, .. } = key.head;
    let mut provider = provider_name(key.guid, schemas);
    let mut description = match sort {
        Sort::Message => without_fields(format!("Message{id}")),
        Sort::OneString => {
            let text =
                Field { name: "Text".into(), field_type: FieldType::Text(2), count: Count::One };
            Description { name: "Message".into(), fields: vec![text] }
        }
        _ => known_event(key, schemas).unwrap_or_else(|| without_fields(id.to_string())),
    };
    for item in &key.items {
        if item.item_type == Item::SCHEMA {
            description = schemas::self_described(item.data, pointer).unwrap_or_default();
        } else if let Some(name) = schemas::provider_name(item.data) {
            provider = name;
        }
    }
    EventType { provider, name: description.name, fields: description.fields }
}

fn provider_name(guid: Guid, schemas: &MergedSchemas) -> String {
    if let Some(provider) = Provider::with_guid(guid) {
        return provider.name().into();
    }
    if let Some(provider) = clr::Provider::with_guid(guid) {
        return provider.name().into();
    }
    match schemas.provider_names.get(&guid) {
        Some(name) if !name.is_empty() => name.clone(),
        _ => guid.to_string(),
    }
}

/// Our own tables take precedence over the file's schemas.
fn known_event(key: &TypeKey, schemas: &MergedSchemas) -> Option<Description> {
    let Head { id, version, pointer, .. } = key.head;
    let ours = if let Some(provider) = Provider::with_guid(key.guid) {
        layouts().find_map(|layout| layout.describe(provider, id, version, pointer))
    } else if let Some(provider) = clr::Provider::with_guid(key.guid) {
        clr::describe(provider, id, version, pointer)
    } else {
        None
    };
    if ours.is_some() {
        return ours;
    }
    let schema = schemas.events.get(&SchemaKey { guid: key.guid, id, version })?;
    Some(schema.describe(pointer))
}

fn layouts() -> impl Iterator<Item = &'static Layout<Provider>> {
    [
        merged::LAYOUTS,
        merged::SHOWN_LAYOUTS,
        jscript::LAYOUTS,
        kernel_file::LAYOUTS,
        kernel_file::SHOWN_LAYOUTS,
    ]
    .into_iter()
    .flatten()
}

fn without_fields(name: String) -> Description {
    Description { name, fields: Vec::new() }
}

#[cfg(test)]
mod tests {
    use stackpipe_fields::layout::listed_twice;

    use super::*;

    #[test]
    fn no_event_has_two_rows() {
        assert_eq!(listed_twice(kernel::layouts()), None);
        assert_eq!(listed_twice(layouts()), None);
    }
}
