//! Layouts that a file brings along: TraceLogging metadata, and the schemas that merging adds.
//!
//! Fields are listed up to the first that cannot be described. The rest of a payload is shown as
//! hex.

use stackpipe_fields::layout::Description;
use stackpipe_fields::{Count, Cursor, Field, FieldType, Guid, decode_text};

const STRUCTURE: u8 = 24;
const CHAINED: u8 = 0x80;

/// How an output type asks for an integer to be shown.
#[derive(Clone, Copy, PartialEq, Eq)]
enum OutType {
    Number,
    Text,
    Bool,
    Hex,
}

/// A TraceLogging structure that the next field lies in.
struct OpenStructure {
    name: String,
    members_left: u8,
}

/// The type for an input type.
fn field_type(in_type: u16, shown_as: OutType, pointer: u8) -> Option<FieldType> {
    let integer_size = || 1 << ((in_type - 3) / 2);
    Some(match in_type {
        1 => FieldType::Text(2),
        2 => FieldType::Text(1),
        4 | 6 if shown_as == OutType::Text => FieldType::Char(integer_size()),
        3..=10 if shown_as == OutType::Bool => FieldType::Bool(integer_size()),
        3..=10 if shown_as == OutType::Hex => FieldType::Hex(integer_size()),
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
pub(crate) fn self_described(schema: &[u8], pointer: u8) -> Option<Description> {
    let mut schema = Cursor(schema.get(2..)?);
    skip_tags(&mut schema)?;
    let name = decode_text(schema.narrow()?, 1).into();
    let mut open = Vec::new();
    let fields = std::iter::from_fn(|| next_field(&mut schema, &mut open, pointer)).collect();
    Some(Description { name, fields })
}

fn skip_tags(schema: &mut Cursor) -> Option<()> {
    while schema.u8()? & CHAINED != 0 {}
    Some(())
}

fn next_field(schema: &mut Cursor, open: &mut Vec<OpenStructure>, pointer: u8) -> Option<Field> {
    /// Deeper nesting would let a small schema make huge names.
    const MOST_LEVELS: usize = 16;
    loop {
        while open.pop_if(|structure| structure.members_left == 0).is_some() {}
        let mut name = decode_text(schema.narrow()?, 1).into_owned();
        if let Some(structure) = open.last_mut() {
            name = format!("{}.{name}", structure.name);
            structure.members_left -= 1;
        }
        let in_type = schema.u8()?;
        let out_type = if in_type & CHAINED != 0 { schema.u8()? } else { 0 };
        if out_type & CHAINED != 0 {
            skip_tags(schema)?;
        }
        let array = in_type & 0x60;
        let in_type = in_type & 0x1F;
        let out_type = out_type & !CHAINED;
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
            let shown_as = match out_type {
                // A lone character stays a number, as Microsoft's decoder shows it.
                2 if count != Count::One => OutType::Text,
                3 => OutType::Bool,
                4 => OutType::Hex,
                _ => OutType::Number,
            };
            let field_type = field_type(in_type.into(), shown_as, pointer)?;
            return Some(Field { name, field_type, count });
        }
        if count != Count::One || open.len() == MOST_LEVELS {
            return None;
        }
        open.push(OpenStructure { name, members_left: out_type });
    }
}

/// The event that a [`MergedSchema`] describes.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct SchemaKey {
    pub(crate) guid: Guid,
    pub(crate) id: u16,
    pub(crate) version: u8,
}

/// A `TRACE_EVENT_INFO`.
pub(crate) struct MergedSchema<'a>(&'a [u8]);

/// The offsets of its members.
mod at {
    pub(super) const PROVIDER_GUID: usize = 0;
    pub(super) const EVENT_GUID: usize = 16;
    pub(super) const ID: usize = 32;
    pub(super) const VERSION: usize = 34;
    pub(super) const OPCODE: usize = 37;
    pub(super) const SOURCE: usize = 48;
    pub(super) const PROVIDER_NAME: usize = 52;
    pub(super) const TASK_NAME: usize = 68;
    pub(super) const OPCODE_NAME: usize = 72;
    pub(super) const TOP_LEVEL_COUNT: usize = 104;
    pub(super) const PROPERTIES: usize = 112;
}

impl<'a> MergedSchema<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Option<(SchemaKey, Self)> {
        const FROM_MOF: u8 = 1;
        let header = bytes.first_chunk::<{ at::PROPERTIES }>()?;
        let is_classic = header[at::SOURCE] == FROM_MOF;
        let guid_at = if is_classic { at::EVENT_GUID } else { at::PROVIDER_GUID };
        let id = Cursor(&header[at::ID..]).u16()?;
        let key = SchemaKey {
            guid: Guid(Cursor(&header[guid_at..]).array()?),
            id: if is_classic { header[at::OPCODE].into() } else { id },
            version: header[at::VERSION],
        };
        Some((key, Self(bytes)))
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
        self.text(at::PROVIDER_NAME)
    }

    pub(crate) fn describe(&self, pointer: u8) -> Description {
        const PROPERTY_BYTES: usize = 24;
        let count = Cursor(&self.0[at::TOP_LEVEL_COUNT..]).u32().unwrap_or(0) as usize;
        let field = |index| self.field(at::PROPERTIES + PROPERTY_BYTES * index, pointer);
        Description { name: self.name(), fields: (0..count).map_while(field).collect() }
    }

    /// `task/opcode`, or the one that there is, or else the event's id.
    fn name(&self) -> String {
        let mut parts = vec![self.text(at::TASK_NAME)];
        if self.0[at::OPCODE] != 0 {
            parts.push(self.text(at::OPCODE_NAME));
        }
        parts.retain(|part| !part.is_empty());
        if parts.is_empty() {
            return Cursor(&self.0[at::ID..]).u16().unwrap_or(0).to_string();
        }
        parts.join("/")
    }

    fn field(&self, at: usize, pointer: u8) -> Option<Field> {
        const IS_STRUCTURE: u32 = 0x1;
        const LENGTH_IS_A_FIELD: u32 = 0x2;
        const COUNT_IS_A_FIELD: u32 = 0x4;
        const BINARY: u16 = 14;
        let mut property = Cursor(self.0.get(at..)?);
        let flags = property.u32()?;
        let _name = property.u32()?;
        let in_type = property.u16()?;
        let shown_as = match property.u16()? {
            13 => OutType::Bool,
            16..=19 => OutType::Hex,
            _ => OutType::Number,
        };
        let _map = property.u32()?;
        let count = match property.u16()? {
            index if flags & COUNT_IS_A_FIELD != 0 => Count::Field(index),
            0 | 1 => Count::One,
            count => Count::Fixed(count),
        };
        let length = match property.u16()? {
            index if flags & LENGTH_IS_A_FIELD != 0 => Count::Field(index),
            length => Count::Fixed(length),
        };
        if flags & IS_STRUCTURE != 0 {
            return None;
        }
        let name = self.text(at + 4);
        let is_padded_text = count == Count::One && length != Count::Fixed(0);
        let field = |field_type, count| Some(Field { name, field_type, count });
        match in_type {
            BINARY if count == Count::One => field(FieldType::Hex(1), length),
            BINARY => None,
            1 if is_padded_text => field(FieldType::Char(2), length),
            2 if is_padded_text => field(FieldType::Char(1), length),
            _ => field(field_type(in_type, shown_as, pointer)?, count),
        }
    }
}
