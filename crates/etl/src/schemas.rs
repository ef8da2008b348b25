//! Layouts that a file brings along: TraceLogging metadata, and the schemas that merging adds.
//!
//! Fields are listed up to the first that cannot be described. The rest of a payload is shown as
//! hex.

use stackpipe_fields::{Count, Cursor, Field, FieldType, Guid, decode_text};

const STRUCTURE: u8 = 24;
const CHAINED: u8 = 0x80;

/// The type for an input type, shown as an output type asks.
fn field_type(
    in_type: u16,
    as_text: bool,
    as_bool: bool,
    as_hex: bool,
    pointer: u8,
) -> Option<FieldType> {
    let integer_size = || 1 << ((in_type - 3) / 2);
    Some(match in_type {
        1 => FieldType::Text(2),
        2 => FieldType::Text(1),
        4 | 6 if as_text => FieldType::Char(integer_size()),
        3..=10 if as_bool => FieldType::Bool(integer_size()),
        3..=10 if as_hex => FieldType::Hex(integer_size()),
        3 | 5 | 7 | 9 => FieldType::Signed(integer_size()),
        4 | 6 | 8 | 10 => FieldType::Unsigned(integer_size()),
        11 => FieldType::Float(4),
        12 => FieldType::Float(8),
        13 => FieldType::Bool(4),
        14 | 25 => FieldType::CountedBytes,
        15 => FieldType::Guid,
        16 => FieldType::Hex(pointer),
        17 => FieldType::FileTime,
        18 => FieldType::SystemTime,
        19 => FieldType::Sid(0),
        20 => FieldType::Hex(4),
        21 => FieldType::Hex(8),
        22 | 300 => FieldType::CountedText(2),
        23 | 301 => FieldType::CountedText(1),
        306 => FieldType::Char(2),
        307 => FieldType::Char(1),
        308 => FieldType::Unsigned(pointer),
        310 => FieldType::Sid(2 * pointer),
        _ => return None,
    })
}

/// The provider's name in an event's provider traits.
pub(crate) fn provider_name(traits: &[u8]) -> Option<String> {
    Some(decode_text(Cursor(traits.get(2..)?).narrow()?, 1).into())
}

/// The name and fields in a TraceLogging schema.
pub(crate) fn self_described(schema: &[u8], pointer: u8) -> Option<(String, Vec<Field>)> {
    let mut schema = Cursor(schema.get(2..)?);
    skip_tags(&mut schema)?;
    let name = decode_text(schema.narrow()?, 1).into();
    // The structures that the next field lies in: their names, and how many members are left.
    let mut open = Vec::new();
    Some((name, std::iter::from_fn(|| next_field(&mut schema, &mut open, pointer)).collect()))
}

fn skip_tags(schema: &mut Cursor) -> Option<()> {
    while schema.u8()? & CHAINED != 0 {}
    Some(())
}

fn next_field(schema: &mut Cursor, open: &mut Vec<(String, u8)>, pointer: u8) -> Option<Field> {
    /// Deeper nesting would let a small schema make huge names.
    const MOST_LEVELS: usize = 16;
    loop {
        while open.pop_if(|structure| structure.1 == 0).is_some() {}
        let mut name = decode_text(schema.narrow()?, 1).into_owned();
        if let Some((structure, members)) = open.last_mut() {
            name = format!("{structure}.{name}");
            *members -= 1;
        }
        let in_type = schema.u8()?;
        let out_type = if in_type & CHAINED != 0 { schema.u8()? } else { 0 };
        if out_type & CHAINED != 0 {
            skip_tags(schema)?;
        }
        let (in_type, array, out_type) = (in_type & 0x1F, in_type & 0x60, out_type & !CHAINED);
        let count = match array {
            0 => Count::One,
            0x20 => Count::Fixed(schema.u16()?),
            0x40 => Count::Prefixed,
            _ => {
                let size = schema.u16()?;
                schema.bytes(size.into())?;
                return Some(Field {
                    name,
                    field_type: FieldType::CountedBytes,
                    count: Count::One,
                });
            }
        };
        if in_type != STRUCTURE {
            // A lone character stays a number, as Microsoft's decoder shows it.
            let as_text = out_type == 2 && count != Count::One;
            let field_type =
                field_type(in_type.into(), as_text, out_type == 3, out_type == 4, pointer)?;
            return Some(Field { name, field_type, count });
        }
        (count == Count::One && open.len() < MOST_LEVELS).then(|| open.push((name, out_type)))?;
    }
}

/// A `TRACE_EVENT_INFO`.
pub(crate) struct MergedSchema<'a>(&'a [u8]);

impl<'a> MergedSchema<'a> {
    /// The schema, under the provider, id and version that it describes.
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<((Guid, u16, u8), Self)> {
        const FROM_MOF: u8 = 1;
        let header = bytes.first_chunk::<112>()?;
        let (guid_at, id) = if header[48] == FROM_MOF {
            (16, header[37].into())
        } else {
            (0, Cursor(&header[32..]).u16()?)
        };
        Some(((Guid(Cursor(&header[guid_at..]).array()?), id, header[34]), Self(bytes)))
    }

    /// The string whose offset stands at `at`.
    fn text(&self, at: usize) -> String {
        let text = || {
            let offset = Cursor(self.0.get(at..)?).u32().filter(|&offset| offset != 0)?;
            Cursor(self.0.get(offset as usize..)?).wide()
        };
        decode_text(text().unwrap_or_default(), 2).trim().into()
    }

    pub(crate) fn provider(&self) -> String {
        self.text(52)
    }

    pub(crate) fn describe(&self, pointer: u8) -> (String, Vec<Field>) {
        let opcode = if self.0[37] == 0 { String::new() } else { self.text(72) };
        let name = match (self.text(68), opcode) {
            (task, opcode) if task.is_empty() || opcode.is_empty() => task + &opcode,
            (task, opcode) => format!("{task}/{opcode}"),
        };
        let name = if name.is_empty() {
            Cursor(&self.0[32..]).u16().unwrap_or(0).to_string()
        } else {
            name
        };
        let top_level = Cursor(&self.0[104..]).u32().unwrap_or(0) as usize;
        (name, (0..top_level).map_while(|index| self.field(112 + 24 * index, pointer)).collect())
    }

    fn field(&self, at: usize, pointer: u8) -> Option<Field> {
        const IS_STRUCTURE: u32 = 0x1;
        const LENGTH_IS_A_FIELD: u32 = 0x2;
        const COUNT_IS_A_FIELD: u32 = 0x4;
        let mut property = Cursor(self.0.get(at..)?);
        let (flags, _name, in_type, out_type) =
            (property.u32()?, property.u32()?, property.u16()?, property.u16()?);
        let (_map, count, length) = (property.u32()?, property.u16()?, property.u16()?);
        let length = if flags & LENGTH_IS_A_FIELD != 0 {
            Count::Field(length)
        } else {
            Count::Fixed(length)
        };
        let count = match count {
            _ if flags & COUNT_IS_A_FIELD != 0 => Count::Field(count),
            0 | 1 => Count::One,
            count => Count::Fixed(count),
        };
        let (field_type, count) = match (in_type, length, count) {
            _ if flags & IS_STRUCTURE != 0 => return None,
            (14, length, Count::One) => (FieldType::Hex(1), length),
            (1 | 2, length, Count::One) if length != Count::Fixed(0) => {
                (FieldType::Char(3 - in_type as u8), length)
            }
            (14, ..) => return None,
            _ => (
                field_type(in_type, false, out_type == 13, matches!(out_type, 16..=19), pointer)?,
                count,
            ),
        };
        Some(Field { name: self.text(at + 4), field_type, count })
    }
}
