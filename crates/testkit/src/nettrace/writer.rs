//! Packs rows into the blocks of a nettrace.

use std::collections::BTreeMap;

use super::{Metadata, PID, Row};

/// The clock counts units of 100 ns, from this many on.
const START_TICKS: u64 = 5_000_000_000;
const TICKS_PER_MICROSECOND: u64 = 10;
const NO_CPU: u32 = u32::MAX;

/// How a file is laid out.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// 4, 5 or 6. Version 4 has no opcodes.
    pub version: u8,
    /// A row leaves out what it shares with the one before.
    pub is_compressed: bool,
    /// A sequence point follows this many rows.
    pub segment_rows: usize,
}

impl Default for Layout {
    fn default() -> Self {
        Self { version: 5, is_compressed: true, segment_rows: 1000 }
    }
}

#[derive(Clone, Copy)]
enum Kind {
    Trace = 1,
    Events = 2,
    Metadata = 3,
    SequencePoint = 4,
    Stacks = 5,
    Threads = 6,
    Labels = 8,
}

#[derive(Default)]
struct Bytes(Vec<u8>);

impl Bytes {
    fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    fn u32(&mut self, number: u32) -> &mut Self {
        self.raw(&number.to_le_bytes())
    }

    fn u64(&mut self, number: u64) -> &mut Self {
        self.raw(&number.to_le_bytes())
    }

    fn varint(&mut self, number: impl Into<u64>) -> &mut Self {
        let mut number = number.into();
        while number >= 0x80 {
            self.0.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.raw(&[number as u8])
    }

    fn utf8(&mut self, text: &str) -> &mut Self {
        self.varint(text.len() as u64).raw(text.as_bytes())
    }

    fn utf16(&mut self, text: &str) -> &mut Self {
        self.0.extend(text.encode_utf16().chain([0]).flat_map(u16::to_le_bytes));
        self
    }

    fn sized(&mut self, bytes: &[u8]) -> &mut Self {
        self.raw(&(bytes.len() as u16).to_le_bytes()).raw(bytes)
    }

    fn align(&mut self) -> &mut Self {
        self.0.resize(self.0.len().next_multiple_of(4), 0);
        self
    }
}

/// A row as a block holds it. Its stack and label list have its own number in the segment.
#[derive(Clone, Default)]
struct Stored {
    metadata_id: u32,
    sequence: u32,
    writer: u32,
    thread: u32,
    number: u32,
    ticks: u64,
    activity: [u8; 16],
    related: [u8; 16],
    payload: Vec<u8>,
}

impl Layout {
    /// Each version, compressed and not.
    pub fn all(segment_rows: usize) -> Vec<Self> {
        let both = |version| {
            [true, false].map(|is_compressed| Self { version, is_compressed, segment_rows })
        };
        (4..=6).flat_map(both).collect()
    }

    /// The file that has `rows`, which must be in time order.
    pub fn write(self, rows: &[Row]) -> Vec<u8> {
        let mut file = self.header();
        let mut types: Vec<&Metadata> = Vec::new();
        let mut sequences = BTreeMap::<u32, u32>::new();
        for segment in rows.chunks(self.segment_rows) {
            let mut stored = Vec::new();
            for (number, row) in (1..).zip(segment) {
                if !types.contains(&&row.metadata) {
                    types.push(&row.metadata);
                    self.block(
                        &mut file,
                        Kind::Metadata,
                        &self.metadata(types.len() as u32, &row.metadata),
                    );
                }
                let sequence = sequences.entry(row.writer).or_default();
                *sequence += 1;
                if row.is_lost {
                    continue;
                }
                stored.push(Stored {
                    metadata_id: 1 + types.iter().take_while(|it| ***it != row.metadata).count()
                        as u32,
                    sequence: *sequence,
                    writer: row.writer,
                    thread: row.record.tid,
                    number,
                    ticks: ticks(row),
                    activity: row.record.activity.to_bytes(),
                    related: row.related.to_bytes(),
                    payload: row.record.payload.clone(),
                });
            }
            self.tables(&mut file, segment);
            // As in a real file, rows come in runs of one writing thread.
            stored.sort_by_key(|row| row.writer);
            self.block(&mut file, Kind::Events, &self.rows(&stored));
            let end = segment.last().map_or(0, ticks);
            self.block(&mut file, Kind::SequencePoint, &self.sequence_point(end, &sequences));
        }
        file.raw(if self.version == 6 { &[0; 4] } else { &[1] });
        file.0
    }

    fn header(self) -> Bytes {
        let mut body = Bytes::default();
        for part in [2024u16, 1, 1, 1, 0, 0, 0, 250] {
            body.raw(&part.to_le_bytes());
        }
        body.u64(START_TICKS).u64(TICKS_PER_MICROSECOND * 1_000_000).u32(8);
        let mut file = Bytes(b"Nettrace".into());
        if self.version == 6 {
            body.u32(2)
                .utf8("HardwareThreadCount")
                .utf8("4")
                .utf8("ProcessId")
                .utf8(&PID.to_string());
            self.block(file.u32(0).u32(6).u32(0), Kind::Trace, &body);
        } else {
            body.u32(PID).u32(4).u32(1_000_000);
            file.u32(20).raw(b"!FastSerialization.1");
            object_head(&mut file, "Trace", 4).raw(&body.0).raw(&[6]);
        }
        file
    }

    fn block(self, file: &mut Bytes, kind: Kind, body: &Bytes) {
        let size = body.0.len() as u32;
        if self.version == 6 {
            file.u32((kind as u32) << 24 | size).raw(&body.0);
            return;
        }
        let name = match kind {
            Kind::Events => "EventBlock",
            Kind::Metadata => "MetadataBlock",
            Kind::Stacks => "StackBlock",
            _ => "SPBlock",
        };
        object_head(file, name, 2).u32(size).align().raw(&body.0).raw(&[6]);
    }

    fn metadata(self, id: u32, metadata: &Metadata) -> Bytes {
        let Metadata { provider, name, version, opcode, fields, .. } = metadata;
        let mut row = Bytes::default();
        if self.version == 6 {
            row.varint(id).utf8(provider).varint(metadata.id).utf8(name);
            row.raw(&(fields.len() as u16).to_le_bytes());
            for (name, code) in fields {
                row.sized(&Bytes::default().utf8(name).raw(&[*code]).0);
            }
            row.sized(&[1, *opcode, 9, *version]);
            let mut body = Bytes::default();
            body.sized(&[]).sized(&row.0);
            return body;
        }
        row.u32(id).utf16(provider).u32(metadata.id.into()).utf16(name);
        row.u64(0).u32((*version).into()).u32(4).u32(fields.len() as u32);
        for (name, code) in fields {
            row.u32((*code).into()).utf16(name);
        }
        if self.version == 5 {
            row.u32(1).raw(&[1, *opcode]);
        }
        self.rows(&[Stored { payload: row.0, ..Stored::default() }])
    }

    /// Writes what the rows of `segment` refer to. A thread's index is its id.
    fn tables(self, file: &mut Bytes, segment: &[Row]) {
        let mut stacks = Bytes::default();
        let mut labels = Bytes::default();
        let mut threads = Bytes::default();
        stacks.u32(1).u32(segment.len() as u32);
        labels.raw(&stacks.0);
        for row in segment {
            stacks.u32(8 * row.stack.len() as u32);
            stacks.0.extend(row.stack.iter().flat_map(|address| address.to_le_bytes()));
            labels.raw(&[1]).raw(&row.record.activity.to_bytes());
            labels.raw(&[0x82]).raw(&row.related.to_bytes());
            for tid in [row.writer, row.record.tid] {
                threads.sized(&Bytes::default().varint(tid).raw(&[3]).varint(tid).0);
            }
        }
        self.block(file, Kind::Stacks, &stacks);
        if self.version == 6 {
            self.block(file, Kind::Labels, &labels);
            self.block(file, Kind::Threads, &threads);
        }
    }

    fn rows(self, rows: &[Stored]) -> Bytes {
        let times = rows.iter().map(|row| row.ticks);
        let mut body = Bytes(vec![20, 0, self.is_compressed.into(), 0]);
        body.u64(times.clone().min().unwrap_or(0)).u64(times.max().unwrap_or(0));
        let mut last = &Stored::default();
        for row in rows {
            if self.is_compressed {
                self.compressed_row(&mut body, row, last);
            } else {
                self.plain_row(&mut body, row);
            }
            last = row;
        }
        body
    }

    fn compressed_row(self, body: &mut Bytes, row: &Stored, last: &Stored) {
        let flags_at = body.0.len();
        body.raw(&[0]);
        let part = |body: &mut Bytes, flag: u8, is_needed: bool, bytes: &Bytes| {
            if is_needed {
                body.0[flags_at] |= flag;
                body.raw(&bytes.0);
            }
        };
        let new = Bytes::default;
        let skipped = row.sequence.wrapping_sub(last.sequence).wrapping_sub(1);
        part(body, 0x01, row.metadata_id != last.metadata_id, new().varint(row.metadata_id));
        let is_new_run = skipped != 0 || row.writer != last.writer;
        part(body, 0x02, is_new_run, new().varint(skipped).varint(row.writer).varint(NO_CPU));
        part(body, 0x04, row.thread != last.thread, new().varint(row.thread));
        part(body, 0x08, true, new().varint(row.number));
        body.varint(row.ticks.wrapping_sub(last.ticks));
        if self.version == 6 {
            part(body, 0x10, true, new().varint(row.number));
        } else {
            part(body, 0x10, row.activity != last.activity, new().raw(&row.activity));
            part(body, 0x20, row.related != last.related, new().raw(&row.related));
        }
        let size = row.payload.len();
        part(body, 0x80, size != last.payload.len(), new().varint(size as u64));
        body.raw(&row.payload);
    }

    fn plain_row(self, body: &mut Bytes, row: &Stored) {
        let mut rest = Bytes::default();
        rest.u32(row.metadata_id).u32(row.sequence).u64(row.thread.into()).u64(row.writer.into());
        rest.u32(NO_CPU).u32(row.number).u64(row.ticks);
        if self.version == 6 {
            rest.u32(row.number);
        } else {
            rest.raw(&row.activity).raw(&row.related);
        }
        rest.u32(row.payload.len() as u32).raw(&row.payload);
        body.u32(rest.0.len() as u32).raw(&rest.0);
        if self.version < 6 {
            body.align();
        }
    }

    fn sequence_point(self, ticks: u64, sequences: &BTreeMap<u32, u32>) -> Bytes {
        let mut body = Bytes::default();
        body.u64(ticks);
        if self.version == 6 {
            body.u32(0);
        }
        body.u32(sequences.len() as u32);
        for (&writer, &sequence) in sequences {
            if self.version == 6 {
                body.varint(writer).varint(sequence);
            } else {
                body.u64(writer.into()).u32(sequence);
            }
        }
        body
    }
}

fn object_head<'a>(file: &'a mut Bytes, name: &str, version: u32) -> &'a mut Bytes {
    file.raw(&[5, 5, 1]).u32(version).u32(version).u32(name.len() as u32);
    file.raw(name.as_bytes()).raw(&[6])
}

fn ticks(row: &Row) -> u64 {
    START_TICKS + row.time * TICKS_PER_MICROSECOND
}
