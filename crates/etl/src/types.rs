//! Names and layouts of event types. A record gives a short key; each distinct key is described
//! once.

use hashbrown::HashMap;
use stackpipe_fields::{Count, Cursor, Field, FieldType, Guid};
use stackpipe_model::EventType;

use crate::kernel::IMAGE_LOAD;
use crate::layouts::{self, Provider};
use crate::providers::{self, group};
use crate::record::{Origin, Record, item};
use crate::schemas::{self, MergedSchema};

const KERNEL: u8 = 0;
const CLASSIC: u8 = 1;
const MODERN: u8 = 2;
const MESSAGE: u8 = 3;
const ONE_STRING: u8 = 4;

/// The key of one switch out of a compact batch.
pub(crate) const COMPACT_SWITCH: [u8; 8] = [KERNEL, 8, 0, 37, 0, group::THREAD, 0, 0];

/// Replaces `key` with all that decides the type of `record`.
#[inline(always)]
pub(crate) fn key(record: &Record, key: &mut Vec<u8>) {
    let (sort, group) = match record.origin {
        Origin::Kernel(group) => (KERNEL, group),
        Origin::Classic => (CLASSIC, 0),
        Origin::Modern if record.is_one_string() => (ONE_STRING, 0),
        Origin::Modern => (MODERN, 0),
        Origin::Message => (MESSAGE, 0),
    };
    let header_values = (record.extras_and_payload().len() - record.payload().0.len()) / 8;
    let pointer = if record.is_wide { 8 } else { 4 };
    // Put together as a number, because reading back bytes that were stored one by one stalls the
    // CPU.
    let first = u64::from(sort)
        | pointer << 8
        | u64::from(record.version) << 16
        | u64::from(record.id) << 24;
    key.clear();
    key.extend_from_slice(
        &(first | u64::from(group) << 40 | (header_values as u64) << 48).to_le_bytes(),
    );
    if sort != KERNEL {
        add_provider(record, key);
    }
}

fn add_provider(record: &Record, key: &mut Vec<u8>) {
    key.extend_from_slice(&record.guid().0);
    for (item_type, data) in
        record.items().filter(|item| matches!(item.0, item::SCHEMA | item::PROVIDER_TRAITS))
    {
        key.push(item_type as u8);
        key.extend_from_slice(&(data.len() as u16).to_le_bytes());
        key.extend_from_slice(data);
    }
}

/// The type of each key.
pub(crate) fn describe(keys: &[Vec<u8>], schemas: &[Vec<u8>]) -> Vec<EventType> {
    let schemas: HashMap<_, _> =
        schemas.iter().filter_map(|schema| MergedSchema::parse(schema)).collect();
    let provider_names: HashMap<_, _> =
        schemas.iter().map(|(id, schema)| (id.0, schema.provider())).collect();
    let describe = |key: &Vec<u8>| {
        let mut key = Cursor(key);
        let ([sort, pointer, version], id, [group, header_values, _]) =
            (key.array()?, key.u16()?, key.array()?);
        if sort == KERNEL {
            return Some(kernel_type(group, id, version, pointer, header_values));
        }
        let guid = Guid(key.array()?);
        let provider =
            providers::name(guid).map(String::from).or_else(|| provider_names.get(&guid).cloned());
        let provider = provider.filter(|name| !name.is_empty()).unwrap_or_else(|| guid.to_string());
        let known = layouts::find(Provider::Guid(guid), id, version, pointer);
        let known = known.or_else(|| Some(schemas.get(&(guid, id, version))?.describe(pointer)));
        let (name, fields) = match sort {
            MESSAGE => (format!("Message{id}"), Vec::new()),
            ONE_STRING => {
                ("Message".into(), vec![one_field("Text", FieldType::Text(2), Count::One)])
            }
            _ => known.unwrap_or_else(|| (id.to_string(), Vec::new())),
        };
        let mut event_type = EventType { provider, name, fields };
        while let (Some(item_type), Some(size)) = (key.u8(), key.u16()) {
            let data = key.bytes(size.into())?;
            if u16::from(item_type) == item::SCHEMA {
                (event_type.name, event_type.fields) =
                    schemas::self_described(data, pointer).unwrap_or_default();
            } else if let Some(name) = schemas::provider_name(data) {
                event_type.provider = name;
            }
        }
        Some(event_type)
    };
    keys.iter().map(|key| describe(key).unwrap_or_default()).collect()
}

fn kernel_type(group: u8, opcode: u16, version: u8, pointer: u8, header_values: u8) -> EventType {
    let group = if (group, opcode) == (group::PROCESS, IMAGE_LOAD) { group::IMAGE } else { group };
    let known = layouts::find(Provider::Kernel(group), opcode, version, pointer);
    let (name, mut fields) = known.unwrap_or_else(|| (opcode.to_string(), Vec::new()));
    if header_values > 0 {
        for field in &mut fields {
            if let Count::Field(index) = &mut field.count {
                *index += 1;
            }
        }
        fields.insert(
            0,
            one_field("Counters", FieldType::Unsigned(8), Count::Fixed(header_values.into())),
        );
    }
    EventType { provider: providers::group_name(group), name, fields }
}

fn one_field(name: &str, field_type: FieldType, count: Count) -> Field {
    Field { name: name.into(), field_type, count }
}
