//! Reads single fields of a payload, at positions that were settled at compile time.

use crate::layout::{Position, Repeat, Slot, Version};
use crate::{Cursor, FieldType};

/// Why a record could not be decoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Malformed {
    /// Its payload ends before a field, or its version lacks the field. It is still an event, with
    /// its name and payload.
    Short,
    /// Its fields cannot be true, so it is damaged.
    Impossible,
}

/// The payload of one record, and what decides its layout.
#[derive(Clone, Copy, Debug)]
pub struct Payload<'a> {
    /// The bytes.
    pub bytes: &'a [u8],
    /// The event's version.
    pub version: u8,
    /// Its pointers take eight bytes, and not four.
    pub is_wide: bool,
}

impl<'a> Payload<'a> {
    /// The field that has these `positions`, newest version first.
    #[inline(always)]
    pub fn read<T: FromField<'a>>(self, positions: &[Position]) -> Result<T, Malformed> {
        for position in positions {
            if self.version >= position.since {
                return self.read_at(position).ok_or(Malformed::Short);
            }
        }
        Err(Malformed::Short)
    }

    /// The bytes from the start of `first` to the end of `last`, two fields that were read from it.
    #[inline]
    pub fn span(self, first: &[u8], last: &[u8]) -> &'a [u8] {
        let offset = |field: &[u8]| field.as_ptr().addr().wrapping_sub(self.bytes.as_ptr().addr());
        let end = offset(last).wrapping_add(last.len());
        self.bytes.get(offset(first)..end).unwrap_or_default()
    }

    #[inline(always)]
    fn pointer(self) -> u8 {
        if self.is_wide { 8 } else { 4 }
    }

    #[inline(always)]
    fn read_at<T: FromField<'a>>(self, position: &Position) -> Option<T> {
        let slot = position.slot?;
        let mut rest = Cursor(self.bytes.get(position.offset.in_bytes(self.pointer())..)?);
        if !position.between.is_empty() {
            rest = self.step_over(position.between, position.slots, rest)?;
        }
        T::from_field(slot, self.pointer(), rest)
    }

    fn step_over(
        self,
        between: &[Slot],
        slots: &'static [Slot],
        mut rest: Cursor<'a>,
    ) -> Option<Cursor<'a>> {
        for slot in between {
            let count = match slot.repeat {
                Repeat::Once => 1,
                Repeat::Times(count) => count.into(),
                Repeat::Field(name) => {
                    let version = Version { since: self.version, slots };
                    self.read_at::<u64>(&Position::of(&version, name))?
                }
                Repeat::ToEnd => return None,
            };
            for _ in 0..count {
                value_bytes(slot.field_type(self.pointer()), &mut rest)?;
            }
        }
        Some(rest)
    }
}

/// Takes one value from `rest`, and gives its bytes. Those of a text lack its closing zero.
#[inline(always)]
fn value_bytes<'a>(field_type: FieldType, rest: &mut Cursor<'a>) -> Option<&'a [u8]> {
    match field_type {
        FieldType::Text(2) => rest.wide(),
        FieldType::Text(_) => rest.narrow(),
        FieldType::Sid(skip) => rest.sid(skip),
        FieldType::Guid => rest.bytes(16),
        FieldType::IpAddress(size) => rest.bytes(size.into()),
        FieldType::Port => rest.bytes(2),
        number => rest.bytes(number_size(number)?.into()),
    }
}

#[inline(always)]
fn number_size(field_type: FieldType) -> Option<u8> {
    match field_type {
        FieldType::Unsigned(size)
        | FieldType::Signed(size)
        | FieldType::Hex(size)
        | FieldType::Float(size)
        | FieldType::Char(size) => Some(size),
        FieldType::FileTime => Some(8),
        _ => None,
    }
}

/// A type in which a decoder gets a field.
pub trait FromField<'a>: Sized {
    /// The value of `slot`, which lies at the start of `rest`.
    fn from_field(slot: Slot, pointer: u8, rest: Cursor<'a>) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty),*) => {$(
        impl FromField<'_> for $integer {
            #[inline(always)]
            fn from_field(slot: Slot, pointer: u8, mut rest: Cursor) -> Option<Self> {
                let size = number_size(slot.field_type(pointer))?;
                rest.unsigned(size).map(|bits| bits as Self)
            }
        }
    )*};
}
integers!(u8, u16, u32, u64, i8, i16, i32, i64);

impl FromField<'_> for f64 {
    #[inline(always)]
    fn from_field(_: Slot, _: u8, mut rest: Cursor) -> Option<Self> {
        rest.u64().map(Self::from_bits)
    }
}

/// A text, GUID, SID, network address, port or array. An array whose length varies runs to the end of the payload.
impl<'a> FromField<'a> for &'a [u8] {
    #[inline(always)]
    fn from_field(slot: Slot, pointer: u8, mut rest: Cursor<'a>) -> Option<Self> {
        if let Repeat::Once = slot.repeat {
            return value_bytes(slot.field_type(pointer), &mut rest);
        }
        match slot.length() {
            Some(length) => rest.bytes(length.in_bytes(pointer)),
            None => Some(rest.0),
        }
    }
}
