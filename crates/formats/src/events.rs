//! Events as data: one row each, in JSON Lines or CSV.

use std::io::Write;

use stackpipe_fields::{self as fields, Value};
use stackpipe_model::{
    Class, Detail, Event, EventBatch, EventType, Events, FrameId, NameStyle, Result, Tables,
    Thread, units,
};
use stackpipe_text::escape;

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
        Ok(if self.csv { writeln!(out, "{}", columns.join(",")) } else { Ok(()) }?)
    }

    /// Writes the rows of one recording, and returns how many there were.
    pub fn write(self, events: &mut Events, out: &mut dyn Write) -> Result<u64> {
        let (mut batch, mut text, mut count) = (EventBatch::default(), Vec::new(), 0);
        let mut spelled =
            Spelled { rows: self, threads: Vec::new(), types: Vec::new(), frames: Vec::new() };
        while events.read(&mut batch)? {
            spelled.catch_up(&events.tables);
            let (mut values, mut cell) = (Vec::new(), Vec::new());
            text.clear();
            for event in batch.events.iter().filter(|event| !event.event_type.is_none()) {
                let fields = &events.tables.event_types[event.event_type].fields;
                let rest = fields::decode(fields, batch.payload(event), &mut values);
                match self.csv {
                    true => spelled.csv_row(
                        &events.tables,
                        event,
                        (&values, rest),
                        &mut cell,
                        &mut text,
                    ),
                    false => spelled.json_row(&events.tables, event, (&values, rest), &mut text),
                }
                count += 1;
            }
            out.write_all(&text)?;
        }
        Ok(count)
    }
}

/// The parts of rows that many events share, by id.
struct Spelled {
    rows: EventRows,
    threads: Vec<Vec<u8>>,
    /// The provider and name, and each field's key.
    types: Vec<(Vec<u8>, Vec<Vec<u8>>)>,
    frames: Vec<Vec<u8>>,
}

impl Spelled {
    fn catch_up(&mut self, tables: &Tables) {
        let csv = self.rows.csv;
        let pair = |key: &str, value: Vec<u8>| {
            [if csv { ",".into() } else { format!(",\"{key}\":") }.into_bytes(), value].concat()
        };
        let text = |text: &str| {
            if csv { escape::csv(text).into_bytes() } else { json(text) }
        };
        let id = |id: Option<u32>| if csv && id.is_none() { Vec::new() } else { json(&id) };
        let thread = |thread: &Thread| {
            let process = &tables.processes[thread.process];
            [
                pair("process", text(&tables.texts[process.name])),
                pair("pid", id(process.pid)),
                pair("tid", id(thread.tid)),
            ]
            .concat()
        };
        self.threads.extend(tables.threads.values()[self.threads.len()..].iter().map(thread));
        let event_type = |it: &EventType| {
            let keys =
                it.fields.iter().map(|field| [json(&field.name), b":".into()].concat()).collect();
            ([pair("provider", text(&it.provider)), pair("name", text(&it.name))].concat(), keys)
        };
        self.types.extend(tables.event_types.values()[self.types.len()..].iter().map(event_type));
        if let Some(style) = self.rows.stacks {
            let frame = |id: usize| {
                let names = tables
                    .expand(FrameId(id as u32))
                    .filter(|frame| !(frame.inlined && self.rows.no_inlines))
                    .map(|frame| tables.frame_name(&frame, style));
                let spell = |name: String| {
                    if csv {
                        escape::printable(&name).replace(';', ":").into()
                    } else {
                        json(&name)
                    }
                };
                names.map(spell).collect::<Vec<Vec<u8>>>().join(if csv { &b';' } else { &b',' })
            };
            self.frames.extend((self.frames.len()..tables.frames.values().len()).map(frame));
        }
    }

    fn json_row(
        &self,
        tables: &Tables,
        event: &Event,
        (values, rest): (&[Value], &[u8]),
        out: &mut Vec<u8>,
    ) {
        out.extend_from_slice(b"{\"time_ns\":");
        integer(event.time, out);
        out.extend_from_slice(b",\"cpu\":");
        match event.cpu {
            Some(cpu) => integer(cpu, out),
            None => out.extend_from_slice(b"null"),
        }
        out.extend_from_slice(&self.threads[event.thread.index()]);
        out.extend_from_slice(&self.types[event.event_type.index()].0);
        out.extend_from_slice(b",\"fields\":");
        self.fields(tables, event, values, out);
        if !rest.is_empty() {
            out.extend_from_slice(b",\"data\":");
            write_value(&Value::Bytes(rest), out);
        }
        if self.rows.stacks.is_some() {
            out.extend_from_slice(b",\"stack\":[");
            self.stack(tables, event, b',', out);
            out.push(b']');
        }
        out.extend_from_slice(b"}\n");
    }

    fn csv_row(
        &self,
        tables: &Tables,
        event: &Event,
        (values, rest): (&[Value], &[u8]),
        cell: &mut Vec<u8>,
        out: &mut Vec<u8>,
    ) {
        integer(event.time, out);
        out.push(b',');
        event.cpu.inspect(|&cpu| integer(cpu, out));
        out.extend_from_slice(&self.threads[event.thread.index()]);
        out.extend_from_slice(&self.types[event.event_type.index()].0);
        out.push(b',');
        cell.clear();
        self.fields(tables, event, values, cell);
        append_csv_quoted(cell, out);
        out.push(b',');
        hex_digits(rest, out);
        if self.rows.stacks.is_some() {
            out.push(b',');
            cell.clear();
            self.stack(tables, event, b';', cell);
            append_csv_quoted(escape::csv_cell(&String::from_utf8_lossy(cell)).as_bytes(), out);
        }
        out.push(b'\n');
    }

    fn fields(&self, tables: &Tables, event: &Event, values: &[Value], out: &mut Vec<u8>) {
        let keys = &self.types[event.event_type.index()].1;
        out.push(b'{');
        for (at, (key, value)) in keys.iter().zip(values).enumerate() {
            out.extend((at > 0).then_some(b','));
            out.extend_from_slice(key);
            write_value(value, out);
        }
        // The record has only a key for the file, which means nothing outside the trace.
        if let Detail::Cost(cost) = event.detail
            && matches!(cost.class, Class::Disk | Class::Fault)
            && !(cost.subject.is_none() || values.is_empty())
            && keys.iter().any(|key| key == b"\"FileKey\":")
        {
            out.extend_from_slice(b",\"FileName\":");
            write_value(&Value::Text(tables.texts[cost.subject].into()), out);
        }
        out.push(b'}');
    }

    fn stack(&self, tables: &Tables, event: &Event, separator: u8, out: &mut Vec<u8>) {
        let mut frames = Vec::new();
        tables.stacks.root_first(event.stack, &mut frames);
        for (at, frame) in frames.iter().enumerate() {
            out.extend((at > 0).then_some(separator));
            out.extend_from_slice(&self.frames[frame.index()]);
        }
    }
}

/// Appends `value` as JSON. Addresses, masks and bytes are hexadecimal strings.
pub fn write_value(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Unsigned(number) => integer(*number, out),
        Value::Signed(number) => integer(*number, out),
        Value::Hex(number) => {
            out.extend_from_slice(b"\"0x");
            let digits = number.checked_ilog(16).unwrap_or(0) + 1;
            out.extend((0..digits).rev().map(|digit| HEX[(number >> (4 * digit)) as usize & 15]));
            out.push(b'"');
        }
        Value::Bool(truth) => append_json(truth, out),
        Value::Float(number) => append_json(number, out),
        Value::Text(text) => append_json(text, out),
        Value::FileTime(time) => match units::filetime_to_unix_ns(*time) {
            Some(time) => append_json(&units::timestamp(time), out),
            None => integer(*time, out),
        },
        Value::Bytes(bytes) => {
            out.push(b'"');
            hex_digits(bytes, out);
            out.push(b'"');
        }
        // The elements of an array are never arrays, so this goes one level deep.
        Value::Array(values) => {
            out.push(b'[');
            for (at, value) in values.iter().enumerate() {
                out.extend((at > 0).then_some(b','));
                write_value(value, out);
            }
            out.push(b']');
        }
    }
}

const HEX: &[u8; 16] = b"0123456789abcdef";

fn hex_digits(bytes: &[u8], out: &mut Vec<u8>) {
    out.extend(
        bytes.iter().flat_map(|&byte| [HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]),
    );
}

#[inline]
fn integer(number: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(number).as_bytes());
}

fn append_json(value: &(impl serde::Serialize + ?Sized), out: &mut Vec<u8>) {
    // Strings and numbers always serialize, and a vector takes every write.
    let _ = serde_json::to_writer(escape::Json(out), value);
}

fn json(value: &(impl serde::Serialize + ?Sized)) -> Vec<u8> {
    let mut json = Vec::new();
    append_json(value, &mut json);
    json
}

fn append_csv_quoted(cell: &[u8], out: &mut Vec<u8>) {
    if memchr::memchr3(b',', b'"', b';', cell).is_none() {
        return out.extend_from_slice(cell);
    }
    let start = out.len() + 1;
    out.resize(start + 2 * cell.len() + 1, b'"');
    let (_, _, written) = csv_core::quote(cell, &mut out[start..], b'"', b'"', true);
    out.truncate(start + written + 1);
}
