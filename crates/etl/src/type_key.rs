//! A short key for all that decides the type of a record, so that each type is described once.
//!
//! A key is a [`Head`]. Outside the kernel, the provider's GUID follows, and then each extended
//! item that describes the event: its type in one byte, its size in two, and its data.

use stackpipe_fields::{Cursor, Guid};

use crate::providers::{Group, THREAD};
use crate::record::{Item, Origin, Record};

/// The opcode of a batch of compact switches.
pub(crate) const COMPACT_SWITCHES: u16 = 37;

/// The key of one switch out of such a batch.
pub(crate) const OF_COMPACT_SWITCH: [u8; 8] = Head {
    sort: Sort::Kernel,
    pointer: 8,
    version: 0,
    id: COMPACT_SWITCHES,
    group: THREAD,
    header_values: 0,
}
.to_bytes();

/// How the fields of an event are known.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Sort {
    /// By group and opcode.
    Kernel,
    /// By GUID and id.
    Provider,
    /// They are not: it is a WPP message.
    Message,
    /// Its payload is one string.
    OneString,
}

/// The first eight bytes of a key.
#[derive(Clone, Copy)]
pub(crate) struct Head {
    pub(crate) sort: Sort,
    /// Bytes in a pointer.
    pub(crate) pointer: u8,
    pub(crate) version: u8,
    pub(crate) id: u16,
    pub(crate) group: Group,
    /// How many counter values lie before the payload of a kernel record.
    pub(crate) header_values: u8,
}

impl Head {
    /// They are put together as a number, because reading back bytes that were stored one by one
    /// stalls the CPU.
    #[inline(always)]
    const fn to_bytes(self) -> [u8; 8] {
        let number = self.sort as u64
            | (self.pointer as u64) << 8
            | (self.version as u64) << 16
            | (self.id as u64) << 24
            | (self.group.0 as u64) << 40
            | (self.header_values as u64) << 48;
        number.to_le_bytes()
    }

    fn from_bytes(bytes: [u8; 8]) -> Option<Self> {
        let [sort, pointer, version, id_low, id_high, group, header_values, _] = bytes;
        let sorts = [Sort::Kernel, Sort::Provider, Sort::Message, Sort::OneString];
        Some(Self {
            sort: sorts.into_iter().find(|&it| it as u8 == sort)?,
            pointer,
            version,
            id: u16::from_le_bytes([id_low, id_high]),
            group: Group(group),
            header_values,
        })
    }
}

/// A key, taken apart.
pub(crate) struct TypeKey<'a> {
    pub(crate) head: Head,
    pub(crate) guid: Guid,
    pub(crate) items: Vec<Item<'a>>,
}

impl<'a> TypeKey<'a> {
    pub(crate) fn parse(key: &'a [u8]) -> Option<Self> {
        let mut key = Cursor(key);
        let head = Head::from_bytes(key.array()?)?;
        let guid = Guid(key.array().unwrap_or_default());
        let mut items = Vec::new();
        while let Some(item_type) = key.u8() {
            let size = key.u16()?;
            items.push(Item { item_type: item_type.into(), data: key.bytes(size.into())? });
        }
        Some(Self { head, guid, items })
    }
}

/// Replaces `key` with that of `record`.
#[inline(always)]
pub(crate) fn write(record: &Record, key: &mut Vec<u8>) {
    let sort = match record.origin {
        Origin::Kernel(_) => Sort::Kernel,
        Origin::Modern if record.is_one_string() => Sort::OneString,
        Origin::Classic | Origin::Modern => Sort::Provider,
        Origin::Message => Sort::Message,
    };
    let header_bytes = record.extras_and_payload().len() - record.payload().bytes.len();
    let head = Head {
        sort,
        pointer: if record.is_wide { 8 } else { 4 },
        version: record.version,
        id: record.id,
        group: if let Origin::Kernel(group) = record.origin { group } else { Group(0) },
        header_values: (header_bytes / 8) as u8,
    };
    key.clear();
    key.extend_from_slice(&head.to_bytes());
    if sort != Sort::Kernel {
        add_provider(record, key);
    }
}

fn add_provider(record: &Record, key: &mut Vec<u8>) {
    key.extend_from_slice(&record.guid().0);
    for Item { item_type, data } in record.items() {
        if matches!(item_type, Item::SCHEMA | Item::PROVIDER_TRAITS) {
            key.push(item_type as u8);
            key.extend_from_slice(&(data.len() as u16).to_le_bytes());
            key.extend_from_slice(data);
        }
    }
}
