//! What the rows of [`events!`](crate::events) and [`layouts!`](crate::layouts) are made of. All of
//! it is worked out at compile time, so a wrong type or count field fails the build.

use crate::{Count, Field, FieldType};

/// Events that have the same fields. `P` names a provider.
#[derive(Debug)]
pub struct Layout<P: 'static> {
    /// The events.
    pub events: &'static [EventName<P>],
    /// Their fields, from the newest version to the oldest.
    pub versions: &'static [Version],
}

/// One event of a [`Layout`].
#[derive(Debug)]
pub struct EventName<P> {
    /// Who logs it.
    pub provider: P,
    /// Its id or opcode.
    pub id: u16,
    /// Its name, without the provider's.
    pub name: &'static str,
}

/// The fields from one version on. Payloads grow at the end, so one list serves until a version
/// inserts a field.
#[derive(Debug)]
pub struct Version {
    /// The first version that has these fields.
    pub since: u8,
    /// The fields, which are packed in this order.
    pub slots: &'static [Slot],
}

/// The name and fields of a known event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Description {
    /// Its name, without the provider's.
    pub name: String,
    /// Its fields.
    pub fields: Vec<Field>,
}

impl<P: PartialEq> Layout<P> {
    /// The event `id` of `provider`, if it is one of these. Its pointers take `pointer` bytes.
    pub fn describe(&self, provider: P, id: u16, version: u8, pointer: u8) -> Option<Description> {
        let event = self.events.iter().find(|it| it.provider == provider && it.id == id)?;
        let version = self.versions.iter().find(|it| it.since <= version);
        let slots = version.map_or(&[][..], |version| version.slots);
        let fields = slots.iter().map_while(|slot| slot.field(slots, pointer)).collect();
        Some(Description { name: event.name.into(), fields })
    }
}

/// The name of an event that `layouts` list twice, if there is one.
pub fn listed_twice<'a, P: PartialEq + 'static>(
    layouts: impl IntoIterator<Item = &'a Layout<P>>,
) -> Option<&'static str> {
    let mut seen: Vec<&EventName<P>> = Vec::new();
    for event in layouts.into_iter().flat_map(|layout| layout.events) {
        if seen.iter().any(|it| it.provider == event.provider && it.id == event.id) {
            return Some(event.name);
        }
        seen.push(event);
    }
    None
}

/// A field as a row declares it, before the size of a pointer is known.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    name: &'static str,
    stored: Stored,
    pub(crate) repeat: Repeat,
}

#[derive(Clone, Copy, Debug)]
enum Stored {
    Plain(FieldType),
    Pointer,
    /// A number as wide as a pointer.
    Size,
    /// A SID after two pointers.
    Sid,
}

/// How many values a [`Slot`] has.
#[derive(Clone, Copy, Debug)]
pub enum Repeat {
    /// One.
    Once,
    /// This many.
    Times(u16),
    /// As many as the earlier field of this name says.
    Field(&'static str),
    /// As many as the payload holds.
    ToEnd,
}

/// A length that depends on the size of a pointer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Length {
    bytes: usize,
    pointers: usize,
}

impl Length {
    #[inline(always)]
    pub(crate) fn in_bytes(self, pointer: u8) -> usize {
        self.bytes + self.pointers * usize::from(pointer)
    }
}

impl Slot {
    /// The field `name` of the type that a row calls `type_name`.
    pub const fn new(name: &'static str, type_name: &str, repeat: Repeat) -> Self {
        let stored = match type_name.as_bytes() {
            b"pointer" => Stored::Pointer,
            b"size" => Stored::Size,
            b"sid" => Stored::Sid,
            b"utf16" => Stored::Plain(FieldType::Text(2)),
            b"ansi" => Stored::Plain(FieldType::Text(1)),
            b"char16" => Stored::Plain(FieldType::Char(2)),
            b"guid" => Stored::Plain(FieldType::Guid),
            b"filetime" => Stored::Plain(FieldType::FileTime),
            b"ipv4" => Stored::Plain(FieldType::IpAddress(4)),
            b"ipv6" => Stored::Plain(FieldType::IpAddress(16)),
            b"port" => Stored::Plain(FieldType::Port),
            b"f64" => Stored::Plain(FieldType::Float(8)),
            [b'u', bits @ ..] => Stored::Plain(FieldType::Unsigned(integer_size(bits))),
            [b'i', bits @ ..] => Stored::Plain(FieldType::Signed(integer_size(bits))),
            [b'x', bits @ ..] => Stored::Plain(FieldType::Hex(integer_size(bits))),
            _ => panic!("a row names an unknown type"),
        };
        Self { name, stored, repeat }
    }

    #[inline(always)]
    pub(crate) fn field_type(self, pointer: u8) -> FieldType {
        match self.stored {
            Stored::Plain(field_type) => field_type,
            Stored::Pointer => FieldType::Hex(pointer),
            Stored::Size => FieldType::Unsigned(pointer),
            Stored::Sid => FieldType::Sid(2 * pointer),
        }
    }

    /// None for an array without a count, which a [`Field`] cannot describe.
    fn field(self, slots: &[Self], pointer: u8) -> Option<Field> {
        let count = match self.repeat {
            Repeat::Once => Count::One,
            Repeat::Times(count) => Count::Fixed(count),
            Repeat::Field(name) => Count::Field(index_of(slots, name)? as u16),
            Repeat::ToEnd => return None,
        };
        Some(Field { name: self.name.into(), field_type: self.field_type(pointer), count })
    }

    /// None where the payload decides it.
    #[inline(always)]
    pub(crate) const fn length(self) -> Option<Length> {
        let count = match self.repeat {
            Repeat::Once => 1,
            Repeat::Times(count) => count as usize,
            Repeat::Field(_) | Repeat::ToEnd => return None,
        };
        let size = match self.stored {
            Stored::Pointer | Stored::Size => return Some(Length { bytes: 0, pointers: count }),
            Stored::Plain(
                FieldType::Unsigned(size)
                | FieldType::Signed(size)
                | FieldType::Hex(size)
                | FieldType::Float(size)
                | FieldType::Char(size)
                | FieldType::IpAddress(size),
            ) => size as usize,
            Stored::Plain(FieldType::Port) => 2,
            Stored::Plain(FieldType::FileTime) => 8,
            Stored::Plain(FieldType::Guid) => 16,
            Stored::Plain(_) | Stored::Sid => return None,
        };
        Some(Length { bytes: count * size, pointers: 0 })
    }
}

impl Version {
    /// The fields from version `since` on.
    pub const fn new(since: u8, slots: &'static [Slot]) -> Self {
        let mut index = 0;
        while index < slots.len() {
            if let Repeat::Field(count) = slots[index].repeat {
                let earlier = slots.split_at(index).0;
                assert!(index_of(earlier, count).is_some(), "an array's count is no earlier field");
            }
            index += 1;
        }
        Self { since, slots }
    }
}

/// Where one field lies in one [`Version`].
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub(crate) since: u8,
    /// None if that version lacks the field.
    pub(crate) slot: Option<Slot>,
    /// The fields up to the first whose length varies take this much.
    pub(crate) offset: Length,
    /// The fields from there up to this one, which have to be stepped over.
    pub(crate) between: &'static [Slot],
    /// All fields, among which an array's count is found.
    pub(crate) slots: &'static [Slot],
}

impl Position {
    /// Where the field `name` lies in each of the `N` `versions`.
    pub const fn in_each<const N: usize>(versions: &[Version], name: &str) -> [Self; N] {
        let mut positions = [Self::of(&versions[0], name); N];
        let mut index = 1;
        while index < N {
            assert!(versions[index].since < versions[index - 1].since, "the newest comes first");
            positions[index] = Self::of(&versions[index], name);
            index += 1;
        }
        positions
    }

    pub(crate) const fn of(version: &Version, name: &str) -> Self {
        let Version { since, slots } = *version;
        let mut offset = Length { bytes: 0, pointers: 0 };
        let Some(index) = index_of(slots, name) else {
            return Self { since, slot: None, offset, between: &[], slots };
        };
        let mut between = slots.split_at(index).0;
        while let [first, rest @ ..] = between {
            let Some(length) = first.length() else { break };
            offset.bytes += length.bytes;
            offset.pointers += length.pointers;
            between = rest;
        }
        Self { since, slot: Some(slots[index]), offset, between, slots }
    }
}

/// The `N` bytes of `provider/name`.
pub const fn full_name<const N: usize>(provider: &str, name: &str) -> [u8; N] {
    let mut bytes = [b'/'; N];
    bytes.split_at_mut(provider.len()).0.copy_from_slice(provider.as_bytes());
    bytes.split_at_mut(provider.len() + 1).1.copy_from_slice(name.as_bytes());
    bytes
}

const fn integer_size(bits: &[u8]) -> u8 {
    match bits {
        b"8" => 1,
        b"16" => 2,
        b"32" => 4,
        b"64" => 8,
        _ => panic!("a row names an unknown type"),
    }
}

const fn index_of(slots: &[Slot], name: &str) -> Option<usize> {
    let mut index = 0;
    while index < slots.len() {
        // `==` on text cannot run at compile time.
        if slots[index].name.eq_ignore_ascii_case(name) {
            return Some(index);
        }
        index += 1;
    }
    None
}
