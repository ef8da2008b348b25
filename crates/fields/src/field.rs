//! What the fields of an event type are, as far as a reader of events needs to know.

/// One named field. Fields are packed in order, little-endian.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Field {
    /// Its name; a member of a structure is `Structure.Member`.
    pub name: String,
    /// How one value is stored.
    pub field_type: FieldType,
    /// How many values there are.
    pub count: Count,
}

/// How a value is stored. A number in brackets is a size in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum FieldType {
    /// An unsigned integer.
    Unsigned(u8),
    /// A signed integer.
    Signed(u8),
    /// An address, handle or mask.
    Hex(u8),
    /// Zero or not.
    Bool(u8),
    /// An IEEE number.
    Float(u8),
    /// One character.
    Char(u8),
    /// A GUID.
    Guid,
    /// 100 ns units since 1601.
    FileTime,
    /// Eight 16-bit numbers, from the year to the millisecond.
    SystemTime,
    /// A security identifier after this many bytes; four zero bytes in their place mean none.
    Sid(u8),
    /// Text in units of this size (2 is UTF-16), up to a zero unit.
    Text(u8),
    /// Text in units of this size, after a 16-bit count of bytes.
    CountedText(u8),
    /// UTF-8 after a 32-bit count of bytes.
    LongText,
    /// Bytes after a 16-bit count.
    CountedBytes,
    /// An IPv4 or IPv6 address, in network byte order.
    IpAddress(u8),
    /// A 16-bit port, in network byte order.
    Port,
}

/// How many values a field has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Count {
    /// One, which is no array.
    One,
    /// Always this many.
    Fixed(u16),
    /// As many as a 16-bit count before them says.
    Prefixed,
    /// As many as the earlier field with this index says.
    Field(u16),
}
