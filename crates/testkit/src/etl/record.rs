//! One record: its header, and a payload built field by field.

/// The size of a pointer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Width {
    /// Four bytes.
    Bits32 = 4,
    /// Eight bytes.
    #[default]
    Bits64 = 8,
}

impl Width {
    /// Whether an address belongs to the kernel.
    pub fn is_kernel(self, address: u64) -> bool {
        address >> (8 * self as u32 - 1) != 0
    }
}

/// A GUID, with its digits in the order of its text form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Guid(pub u128);

impl Guid {
    /// The bytes as a file holds them: the first three parts are little-endian.
    pub fn to_bytes(self) -> [u8; 16] {
        let mut bytes = self.0.to_be_bytes();
        for part in [0..4, 4..6, 6..8] {
            bytes[part].reverse();
        }
        bytes
    }
}

/// The kind of a record's header, with what names the event in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Header {
    /// A kernel group and opcode, with thread, process and CPU times.
    System(u8, u8),
    /// The same without the CPU times.
    Compact(u8, u8),
    /// The same without thread and process.
    PerfInfo(u8, u8),
    /// A classic provider and opcode.
    Full(Guid, u8),
    /// The same with instance ids.
    Instance(Guid, u8),
    /// `EVENT_HEADER`: a provider and event id.
    Event(Guid, u16),
    /// A WPP message GUID and number.
    Message(Guid, u16),
}

/// A record without its time and CPU.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// Which event it is.
    pub header: Header,
    /// The version of its payload.
    pub version: u8,
    /// The size of its pointers.
    pub width: Width,
    /// The process that logged it.
    pub pid: u32,
    /// The thread that logged it.
    pub tid: u32,
    /// Hardware counter values; only the three kernel headers carry them.
    pub counters: Vec<u64>,
    /// Extended items as type and data; only [`Header::Event`] carries them.
    pub items: Vec<(u16, Vec<u8>)>,
    /// Its opcode and activity id; only [`Header::Event`] carries them.
    pub opcode: u8,
    /// All zeros for none.
    pub activity: Guid,
    /// The fields.
    pub payload: Vec<u8>,
}

pub(super) const SCHEMA_ITEM: u16 = 11;
const TRACELOGGING_CHANNEL: u8 = 11;

impl Record {
    /// A record with an empty payload.
    pub fn new(width: Width, header: Header, version: u8) -> Self {
        let payload = Vec::with_capacity(64);
        Self {
            header,
            version,
            width,
            pid: 0,
            tid: 0,
            counters: vec![],
            items: vec![],
            opcode: 0,
            activity: Guid(0),
            payload,
        }
    }

    /// Sets who logged it.
    pub fn by(self, pid: u32, tid: u32) -> Self {
        Self { pid, tid, ..self }
    }

    /// Adds a stack, leaf first, as an extended item. A non-zero `match_id` pairs two halves.
    pub fn with_stack(mut self, width: Width, match_id: u64, frames: &[u64]) -> Self {
        let data = Self::new(width, self.header, 0).u64(match_id).pointers(frames).payload;
        self.items.push((if width == Width::Bits32 { 5 } else { 6 }, data));
        self
    }

    /// Appends bytes.
    pub fn bytes(mut self, bytes: &[u8]) -> Self {
        self.payload.extend_from_slice(bytes);
        self
    }

    /// Appends `count` zero bytes.
    pub fn zeros(mut self, count: usize) -> Self {
        self.payload.resize(self.payload.len() + count, 0);
        self
    }

    /// Appends two bytes.
    pub fn u16(self, value: u16) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    /// Appends four bytes.
    pub fn u32(self, value: u32) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    /// Appends eight bytes.
    pub fn u64(self, value: u64) -> Self {
        self.bytes(&value.to_le_bytes())
    }

    /// Appends a pointer of the record's width.
    pub fn pointer(self, value: u64) -> Self {
        match self.width {
            Width::Bits32 => self.u32(value as u32),
            Width::Bits64 => self.u64(value),
        }
    }

    /// Appends pointers.
    pub fn pointers(mut self, values: &[u64]) -> Self {
        self.payload.reserve(8 * values.len());
        values.iter().copied().fold(self, Self::pointer)
    }

    /// Appends NUL-terminated UTF-16.
    pub fn wide(self, text: &str) -> Self {
        text.encode_utf16().fold(self, Self::u16).u16(0)
    }

    /// Appends NUL-terminated 8-bit text.
    pub fn narrow(self, text: &str) -> Self {
        self.bytes(text.as_bytes()).zeros(1)
    }

    /// Appends the whole record to `out`, without padding.
    pub(super) fn encode(&self, ticks: u64, out: &mut Vec<u8>) {
        let start = out.len();
        let size_at = start + self.encode_header(ticks, out);
        out.extend_from_slice(&self.payload);
        let size = u16::try_from(out.len() - start).expect("a record is smaller than 64 KiB");
        out[size_at..size_at + 2].copy_from_slice(&size.to_le_bytes());
    }

    /// Returns the offset of the size field, which it leaves zero.
    fn encode_header(&self, ticks: u64, out: &mut Vec<u8>) -> usize {
        let [tid, pid] = [self.tid, self.pid].map(u32::to_le_bytes);
        let (ticks, kind, version) = (ticks.to_le_bytes(), self.type_byte(), self.version);
        let mut put = |parts: &[&[u8]]| parts.iter().for_each(|part| out.extend_from_slice(part));
        match self.header {
            Header::System(group, opcode)
            | Header::Compact(group, opcode)
            | Header::PerfInfo(group, opcode) => {
                put(&[&[version, self.counters.len() as u8, kind, 0xC0, 0, 0, opcode, group]]);
                match self.header {
                    Header::System(..) => put(&[&tid, &pid, &ticks, &[0; 8]]),
                    Header::Compact(..) => put(&[&tid, &pid, &ticks]),
                    _ => put(&[&ticks]),
                }
                self.counters.iter().for_each(|value| put(&[&value.to_le_bytes()]));
                return 4;
            }
            Header::Full(guid, opcode) | Header::Instance(guid, opcode) => {
                put(&[&[0, 0, kind, 0xC0, opcode, 0, version, 0], &tid, &pid, &ticks]);
                put(&[&guid.to_bytes(), &[0; 8]]);
                if let Header::Instance(..) = self.header {
                    put(&[&[0; 24]]);
                }
            }
            Header::Event(guid, id) => {
                let described = self.items.iter().any(|item| item.0 == SCHEMA_ITEM);
                let channel = if described { TRACELOGGING_CHANNEL } else { 0 };
                put(&[&[0, 0, kind, 0xC0, u8::from(!self.items.is_empty()), 0, 0, 0]]);
                put(&[&tid, &pid, &ticks, &guid.to_bytes(), &id.to_le_bytes()]);
                put(&[&[version, channel, 4, self.opcode], &[0; 18], &self.activity.to_bytes()]);
                for (index, (item, data)) in self.items.iter().enumerate() {
                    let padded = data.len().next_multiple_of(8);
                    let more = u16::from(index + 1 < self.items.len());
                    let head = [padded as u16 + 8, *item, more, data.len() as u16];
                    put(&[head.map(u16::to_le_bytes).as_flattened(), data]);
                    put(&[&[0; 8][..padded - data.len()]]);
                }
            }
            Header::Message(guid, number) => {
                let options = if self.width == Width::Bits32 { 0x6A } else { 0xAA };
                put(&[&[0, 0, 0, 0x90], &number.to_le_bytes(), &[options, 0]]);
                put(&[&guid.to_bytes(), &ticks, &tid, &pid]);
            }
        }
        0
    }

    fn type_byte(&self) -> u8 {
        let (narrow, wide) = match self.header {
            Header::System(..) => (0x01, 0x02),
            Header::Compact(..) => (0x03, 0x04),
            Header::PerfInfo(..) => (0x10, 0x11),
            Header::Full(..) => (0x0A, 0x14),
            Header::Instance(..) => (0x0B, 0x15),
            Header::Event(..) => (0x12, 0x13),
            Header::Message(..) => (0, 0),
        };
        if self.width == Width::Bits32 { narrow } else { wide }
    }
}
