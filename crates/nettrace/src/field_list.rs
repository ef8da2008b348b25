//! The fields that a file declares for an event type.
//!
//! A member of a structure becomes a field of its own. At a type that a [`Field`] cannot describe,
//! such as an array of structures, the list ends, and the rest of a payload is shown as bytes.

use stackpipe_fields::{Count, Cursor, Field, FieldType, decode};

use crate::wire::Wire;

const MOST_FIELDS: usize = 1024;
const MOST_NESTING: usize = 16;
/// Members repeat the names of their structures, so a long one would take much memory.
const MOST_PREFIX_BYTES: usize = 1024;

mod code {
    pub(super) const STRUCT: u32 = 1;
    pub(super) const DECIMAL: u32 = 15;
    pub(super) const ARRAY: u32 = 19;
    pub(super) const SIGNED_VARINT: u32 = 20;
    pub(super) const VARINT: u32 = 21;
    pub(super) const FIXED_ARRAY: u32 = 22;
    pub(super) const RELATIVE_LOCATION: u32 = 24;
    pub(super) const LOCATION: u32 = 25;
}

#[derive(Clone, Debug, Default)]
pub(crate) struct FieldList {
    /// A varint is listed as the eight bytes that [`Self::widen`] makes of it.
    pub(crate) fields: Vec<Field>,
    /// The indexes of those, in order.
    varints: Vec<usize>,
}

/// Where a list lies among structures.
#[derive(Clone, Copy, Default)]
struct Nesting<'a> {
    prefix: &'a str,
    depth: usize,
}

impl<'a> Nesting<'a> {
    fn name(self, member: &str) -> String {
        match (self.prefix, member) {
            ("", name) | (name, "") => name.into(),
            (prefix, member) => format!("{prefix}.{member}"),
        }
    }

    fn inside(self, prefix: &str) -> Option<Nesting<'_>> {
        let fits = self.depth < MOST_NESTING && prefix.len() <= MOST_PREFIX_BYTES;
        fits.then_some(Nesting { prefix, depth: self.depth + 1 })
    }
}

impl FieldList {
    /// Takes a list of version 4 from `rest`. None if what follows it cannot be found.
    pub(crate) fn of_version_4(rest: &mut Cursor) -> Option<Self> {
        let mut declared = Vec::new();
        declare_version_4(rest, 0, &mut declared)?;
        let mut list = Self::default();
        for (name, code) in declared {
            if list.add(name, code, Count::One).is_none() {
                break;
            }
        }
        Some(list)
    }

    /// The list in the tag with which version 5 describes arrays.
    pub(crate) fn of_version_5(mut tag: Cursor) -> Self {
        let mut list = Self::default();
        list.add_version_5(&mut tag, Nesting::default());
        list
    }

    /// Takes a list of version 6 from `rest`. None if what follows it cannot be found.
    pub(crate) fn of_version_6(rest: &mut Cursor) -> Option<Self> {
        let mut list = Self::default();
        list.add_version_6(&mut rest.clone(), Nesting::default());
        for _ in 0..rest.u16()? {
            rest.sized()?;
        }
        Some(list)
    }

    fn add_version_5(&mut self, rest: &mut Cursor, nesting: Nesting) -> Option<()> {
        for _ in 0..rest.u32()? {
            let size = rest.u32()?.checked_sub(4)?;
            let mut field = Cursor(rest.bytes(size as usize)?);
            let name = nesting.name(&field.utf16()?);
            match field.u32()? {
                code::STRUCT => self.add_version_5(&mut field, nesting.inside(&name)?)?,
                code::ARRAY => self.add(name, field.u32()?, Count::Prefixed)?,
                code => self.add(name, code, Count::One)?,
            }
        }
        Some(())
    }

    fn add_version_6(&mut self, rest: &mut Cursor, nesting: Nesting) -> Option<()> {
        for _ in 0..rest.u16()? {
            let mut field = Cursor(rest.sized()?);
            let name = nesting.name(&field.utf8()?);
            match field.u8()?.into() {
                code::STRUCT => self.add_version_6(&mut field, nesting.inside(&name)?)?,
                code::ARRAY => self.add(name, field.u8()?.into(), Count::Prefixed)?,
                code::FIXED_ARRAY => {
                    let element = field.u8()?;
                    self.add(name, element.into(), Count::Fixed(field.u16()?))?;
                }
                code => self.add(name, code, Count::One)?,
            }
        }
        Some(())
    }

    /// None if the list has to end here.
    fn add(&mut self, name: String, code: u32, count: Count) -> Option<()> {
        if self.fields.len() == MOST_FIELDS {
            return None;
        }
        let (field_type, count) = match (code, count) {
            (code::DECIMAL, Count::One) => (FieldType::Hex(1), Count::Fixed(16)),
            (code::VARINT | code::SIGNED_VARINT, Count::One) => {
                self.varints.push(self.fields.len());
                let is_signed = code == code::SIGNED_VARINT;
                (if is_signed { FieldType::Signed(8) } else { FieldType::Unsigned(8) }, count)
            }
            _ => (plain_type(code)?, count),
        };
        self.fields.push(Field { name, field_type, count });
        Some(())
    }

    /// `payload` as the fields describe it: with each varint in eight bytes, built in `space`.
    #[inline]
    pub(crate) fn widen<'a>(&self, payload: &'a [u8], space: &'a mut Vec<u8>) -> &'a [u8] {
        if self.varints.is_empty() {
            return payload;
        }
        space.clear();
        let mut rest = Cursor(payload);
        let mut values = Vec::new();
        let mut next_field = 0;
        for &index in &self.varints {
            let between = &self.fields[next_field..index];
            let after = decode(between, rest.0, &mut values);
            space.extend_from_slice(&rest.0[..rest.0.len() - after.len()]);
            rest = Cursor(after);
            if values.len() < between.len() {
                break;
            }
            let number = match self.fields[index].field_type {
                FieldType::Signed(_) => rest.signed_varint().map(i64::cast_unsigned),
                _ => rest.varint(),
            };
            let Some(number) = number else { break };
            space.extend_from_slice(&number.to_le_bytes());
            next_field = index + 1;
        }
        space.extend_from_slice(rest.0);
        space
    }
}

/// Adds names and type codes to `declared`. A structure's name comes after its members.
fn declare_version_4(
    rest: &mut Cursor,
    depth: usize,
    declared: &mut Vec<(String, u32)>,
) -> Option<()> {
    if depth > MOST_NESTING {
        return None;
    }
    for _ in 0..rest.u32()? {
        let code = rest.u32()?;
        if code != code::STRUCT {
            declared.push((rest.utf16()?, code));
            continue;
        }
        let first_member = declared.len();
        declare_version_4(rest, depth + 1, declared)?;
        let name = rest.utf16()?;
        let structure = Nesting::default().inside(&name)?;
        for (member, _) in declared.iter_mut().take(MOST_FIELDS).skip(first_member) {
            *member = structure.name(member);
        }
    }
    Some(())
}

fn plain_type(code: u32) -> Option<FieldType> {
    Some(match code {
        3 => FieldType::Bool(4),
        4 => FieldType::Char(2),
        5 => FieldType::Signed(1),
        6 => FieldType::Unsigned(1),
        7 => FieldType::Signed(2),
        8 => FieldType::Unsigned(2),
        9 => FieldType::Signed(4),
        10 => FieldType::Unsigned(4),
        11 => FieldType::Signed(8),
        12 => FieldType::Unsigned(8),
        13 => FieldType::Float(4),
        14 => FieldType::Float(8),
        // The specification describes eight 16-bit numbers, but the runtime writes this.
        16 => FieldType::FileTime,
        17 => FieldType::Guid,
        18 => FieldType::Text(2),
        23 => FieldType::Char(1),
        code::RELATIVE_LOCATION | code::LOCATION => FieldType::Hex(4),
        26 => FieldType::Bool(1),
        _ => return None,
    })
}
