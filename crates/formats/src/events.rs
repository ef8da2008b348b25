//! Events as data: one row each, in JSON Lines or CSV.

use std::io::Write;

use stackpipe_fields::{self as fields, Field, Value};
use stackpipe_model::{
    Class, Detail, Event, EventBatch, EventType, Events, FrameId, NameStyle, Result, Tables, Thread,
};
use stackpipe_text::{escape, json};

// TRANSITION
#[doc(hidden)]
pub use json::append_field as write_value;

const CSV_HEADER: [&str; 10] =
    ["time_ns", "cpu", "process", "pid", "tid", "provider", "name", "fields", "data", "stack"];

/// What the rows show.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventRows {
    /// CSV, with the fields as JSON in one column. Otherwise JSON Lines.
    pub csv: bool,
    /// Add each event's stack, root first, spelled like this. Its frames must be named already.
    pub stacks: Option<NameStyle>,
    /// Leave inlined frames out of those.
    pub no_inlines: bool,
}

impl EventRows {
    /// Writes what comes before the rows of all recordings.
    pub fn begin(self, out: &mut dyn Write) -> Result<()> {
        let columns = &CSV_HEADER[..CSV_HEADER.len() - usize::from(self.stacks.is_none())];
        if self.csv {
            writeln!(out, "{}", columns.join(","))?;
        }
        Ok(())
    }

    /// Writes the rows of one recording, and returns how many there were.
    pub fn write(self, events: &mut Events, out: &mut dyn Write) -> Result<u64> {
        let mut batch = EventBatch::default();
        let mut parts = RowParts { rows: self, ..RowParts::default() };
        let mut text = Vec::new();
        let mut cell = Vec::new();
        let mut count = 0;
        while events.read(&mut batch)? {
            let tables = &events.tables;
            parts.catch_up(tables);
            let mut values = Vec::new();
            text.clear();
            for event in batch.events.iter().filter(|event| !event.event_type.is_none()) {
                let fields = &tables.event_types[event.event_type].fields;
                let rest = fields::decode(fields, batch.payload(event), &mut values);
                let payload = DecodedPayload { values: &values, rest };
                if self.csv {
                    parts.csv_row(tables, event, payload, &mut cell, &mut text);
                } else {
                    parts.json_row(tables, event, payload, &mut text);
                }
                count += 1;
            }
            out.write_all(&text)?;
        }
        Ok(count)
    }

    /// A column that is not the first: `,"key":value` in JSON, and `,value` in CSV.
    fn column(self, key: &str, value: &[u8]) -> Vec<u8> {
        let before = if self.csv { ",".into() } else { format!(",\"{key}\":") };
        [before.as_bytes(), value].concat()
    }

    fn text_column(self, key: &str, text: &str) -> Vec<u8> {
        let value = if self.csv { escape::csv(text).into_bytes() } else { json::to_vec(text) };
        self.column(key, &value)
    }

    fn id_column(self, key: &str, id: Option<u32>) -> Vec<u8> {
        let value = if self.csv && id.is_none() { Vec::new() } else { json::to_vec(&id) };
        self.column(key, &value)
    }

    fn thread_columns(self, tables: &Tables, thread: &Thread) -> Vec<u8> {
        let process = &tables.processes[thread.process];
        let name = self.text_column("process", &tables.texts[process.name]);
        [name, self.id_column("pid", process.pid), self.id_column("tid", thread.tid)].concat()
    }

    fn type_parts(self, event_type: &EventType) -> TypeParts {
        let provider = self.text_column("provider", &event_type.provider);
        let key = |field: &Field| [json::to_vec(&field.name), b":".into()].concat();
        TypeParts {
            columns: [provider, self.text_column("name", &event_type.name)].concat(),
            field_keys: event_type.fields.iter().map(key).collect(),
        }
    }

    fn frame_separator(self) -> u8 {
        if self.csv { b';' } else { b',' }
    }

    /// The name of `frame`, and those of the functions inlined there.
    fn frame_names(self, tables: &Tables, frame: FrameId, style: NameStyle) -> Vec<u8> {
        let mut names = Vec::new();
        for frame in tables.expand(frame).filter(|frame| !(frame.inlined && self.no_inlines)) {
            let name = tables.frame_name(&frame, style);
            if self.csv {
                names.push(escape::printable(&name).replace(';', ":").into_bytes());
            } else {
                names.push(json::to_vec(&name));
            }
        }
        names.join(&self.frame_separator())
    }
}

#[derive(Clone, Copy)]
struct DecodedPayload<'a> {
    values: &'a [Value<'a>],
    /// The bytes after the last field.
    rest: &'a [u8],
}

/// The parts of rows that many events share, by id.
#[derive(Default)]
struct RowParts {
    rows: EventRows,
    threads: Vec<Vec<u8>>,
    types: Vec<TypeParts>,
    frames: Vec<Vec<u8>>,
}

struct TypeParts {
    /// The provider and the name.
    columns: Vec<u8>,
    /// Each with its quotes and its colon.
    field_keys: Vec<Vec<u8>>,
}

impl RowParts {
    /// Makes the parts of the entries that `tables` has gained.
    fn catch_up(&mut self, tables: &Tables) {
        for thread in &tables.threads.values()[self.threads.len()..] {
            self.threads.push(self.rows.thread_columns(tables, thread));
        }
        for event_type in &tables.event_types.values()[self.types.len()..] {
            self.types.push(self.rows.type_parts(event_type));
        }
        if let Some(style) = self.rows.stacks {
            for id in self.frames.len()..tables.frames.values().len() {
                self.frames.push(self.rows.frame_names(tables, FrameId(id as u32), style));
            }
        }
    }

    fn json_row(
        &self,
        tables: &Tables,
        event: &Event,
        DecodedPayload { values, rest }: DecodedPayload,
        out: &mut Vec<u8>,
    ) {
        out.extend_from_slice(b"{\"time_ns\":");
        json::append_integer(event.time, out);
        out.extend_from_slice(b",\"cpu\":");
        match event.cpu {
            Some(cpu) => json::append_integer(cpu, out),
            None => out.extend_from_slice(b"null"),
        }
        out.extend_from_slice(&self.threads[event.thread.index()]);
        out.extend_from_slice(&self.types[event.event_type.index()].columns);
        out.extend_from_slice(b",\"fields\":");
        self.fields(tables, event, values, out);
        if !rest.is_empty() {
            out.extend_from_slice(b",\"data\":");
            json::append_field(&Value::Bytes(rest), out);
        }
        if self.rows.stacks.is_some() {
            out.extend_from_slice(b",\"stack\":[");
            self.stack(tables, event, out);
            out.push(b']');
        }
        out.extend_from_slice(b"}\n");
    }

    fn csv_row(
        &self,
        tables: &Tables,
        event: &Event,
        DecodedPayload { values, rest }: DecodedPayload,
        cell: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        json::append_integer(event.time, out);
        out.push(b',');
        if let Some(cpu) = event.cpu {
            json::append_integer(cpu, out);
        }
        out.extend_from_slice(&self.threads[event.thread.index()]);
        out.extend_from_slice(&self.types[event.event_type.index()].columns);
        out.push(b',');
        cell.clear();
        self.fields(tables, event, values, cell);
        escape::append_csv(cell, out);
        out.push(b',');
        json::append_hex(rest, out);
        if self.rows.stacks.is_some() {
            out.push(b',');
            cell.clear();
            self.stack(tables, event, cell);
            escape::append_csv(escape::csv_cell(&String::from_utf8_lossy(cell)).as_bytes(), out);
        }
        out.push(b'\n');
    }

    fn fields(&self, tables: &Tables, event: &Event, values: &[Value], out: &mut Vec<u8>) {
        let keys = &self.types[event.event_type.index()].field_keys;
        out.push(b'{');
        for (at, (key, value)) in keys.iter().zip(values).enumerate() {
            if at > 0 {
                out.push(b',');
            }
            out.extend_from_slice(key);
            json::append_field(value, out);
        }
        // The record has only a key for the file, which means nothing outside the trace.
        if let Detail::Cost(cost) = event.detail
            && matches!(cost.class, Class::Disk | Class::Fault)
            && !(cost.subject.is_none() || values.is_empty())
            && keys.iter().any(|key| key == b"\"FileKey\":")
        {
            out.extend_from_slice(b",\"FileName\":");
            json::append_field(&Value::Text(tables.texts[cost.subject].into()), out);
        }
        out.push(b'}');
    }

    fn stack(&self, tables: &Tables, event: &Event, out: &mut Vec<u8>) {
        let mut frames = Vec::new();
        tables.stacks.root_first(event.stack, &mut frames);
        for (at, frame) in frames.iter().enumerate() {
            if at > 0 {
                out.push(self.rows.frame_separator());
            }
            out.extend_from_slice(&self.frames[frame.index()]);
        }
    }
}
