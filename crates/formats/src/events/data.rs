//! Events as data: one row each, in JSON Lines or CSV.

use stackpipe_fields::Value;
use stackpipe_model::{Event, EventType, Tables, Thread};
use stackpipe_text::{escape, json};

use super::fields::{EventValues, FieldSource};
use super::spelling::spell;
use super::{EventRows, RowFormat, RowWriter, ShownField};

pub(super) fn csv_header(rows: EventRows) -> String {
    let mut header = "time_ns,cpu,process,pid,tid,provider,name".to_owned();
    if rows.fields.is_empty() {
        header.push_str(",fields,data");
    }
    for field in rows.fields {
        header.push(',');
        header.push_str(&escape::csv(field));
    }
    if rows.stacks.is_some() {
        header.push_str(",stack");
    }
    header
}

/// It keeps the parts of rows that many events share, by id.
pub(super) struct DataWriter<'a> {
    rows: EventRows<'a>,
    is_csv: bool,
    threads: Vec<Vec<u8>>,
    types: Vec<TypeParts>,
    frames: Vec<Vec<u8>>,
    /// Scratch space.
    cell: Vec<u8>,
}

struct TypeParts {
    /// The provider and the name.
    columns: Vec<u8>,
    fields: Vec<KeyedField>,
}

struct KeyedField {
    /// With its quotes and its colon.
    key: Vec<u8>,
    source: Option<FieldSource>,
}

impl RowWriter for DataWriter<'_> {
    fn catch_up(&mut self, tables: &Tables) {
        for thread in &tables.threads.values()[self.threads.len()..] {
            self.threads.push(self.thread_columns(tables, thread));
        }
        for event_type in &tables.event_types.values()[self.types.len()..] {
            self.types.push(self.type_parts(event_type));
        }
        for names in self.rows.frame_names(tables, self.frames.len()) {
            let cells: Vec<_> = names.iter().map(|name| self.frame_cell(name)).collect();
            self.frames.push(cells.join(&self.frame_separator()));
        }
    }

    #[inline]
    fn row(&mut self, tables: &Tables, event: &Event, values: &EventValues, out: &mut Vec<u8>) {
        if self.is_csv {
            self.csv_row(tables, event, values, out);
        } else {
            self.json_row(tables, event, values, out);
        }
    }
}

impl<'a> DataWriter<'a> {
    pub(super) fn new(rows: EventRows<'a>) -> Self {
        Self {
            rows,
            is_csv: rows.format == RowFormat::Csv,
            threads: Vec::new(),
            types: Vec::new(),
            frames: Vec::new(),
            cell: Vec::new(),
        }
    }

    /// A column that is not the first: `,"key":value` in JSON, and `,value` in CSV.
    fn column(&self, key: &str, value: &[u8]) -> Vec<u8> {
        let before = if self.is_csv { ",".into() } else { format!(",\"{key}\":") };
        [before.as_bytes(), value].concat()
    }

    fn text_column(&self, key: &str, text: &str) -> Vec<u8> {
        let value = if self.is_csv { escape::csv(text).into_bytes() } else { json::to_vec(text) };
        self.column(key, &value)
    }

    fn id_column(&self, key: &str, id: Option<u32>) -> Vec<u8> {
        let value = if self.is_csv && id.is_none() { Vec::new() } else { json::to_vec(&id) };
        self.column(key, &value)
    }

    fn thread_columns(&self, tables: &Tables, thread: &Thread) -> Vec<u8> {
        let process = &tables.processes[thread.process];
        let name = self.text_column("process", &tables.texts[process.name]);
        [name, self.id_column("pid", process.pid), self.id_column("tid", thread.tid)].concat()
    }

    fn type_parts(&self, event_type: &EventType) -> TypeParts {
        let provider = self.text_column("provider", &event_type.provider);
        let keyed = |shown: ShownField| KeyedField {
            key: [json::to_vec(shown.title), b":".into()].concat(),
            source: shown.field.map(|field| field.source),
        };
        TypeParts {
            columns: [provider, self.text_column("name", &event_type.name)].concat(),
            fields: self.rows.shown_fields(event_type).into_iter().map(keyed).collect(),
        }
    }

    fn frame_separator(&self) -> u8 {
        if self.is_csv { b';' } else { b',' }
    }

    fn frame_cell(&self, name: &str) -> Vec<u8> {
        if self.is_csv {
            escape::printable(name).replace(';', ":").into_bytes()
        } else {
            json::to_vec(name)
        }
    }

    fn json_row(&self, tables: &Tables, event: &Event, values: &EventValues, out: &mut Vec<u8>) {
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
        self.fields_as_json(event, values, out);
        if self.rows.fields.is_empty() && !values.rest.is_empty() {
            out.extend_from_slice(b",\"data\":");
            json::append_field(&Value::Bytes(values.rest), out);
        }
        if self.rows.stacks.is_some() {
            out.extend_from_slice(b",\"stack\":[");
            self.stack(tables, event, out);
            out.push(b']');
        }
        out.extend_from_slice(b"}\n");
    }

    fn csv_row(&mut self, tables: &Tables, event: &Event, values: &EventValues, out: &mut Vec<u8>) {
        let mut cell = std::mem::take(&mut self.cell);
        let event_type = &self.types[event.event_type.index()];
        json::append_integer(event.time, out);
        out.push(b',');
        if let Some(cpu) = event.cpu {
            json::append_integer(cpu, out);
        }
        out.extend_from_slice(&self.threads[event.thread.index()]);
        out.extend_from_slice(&event_type.columns);
        if self.rows.fields.is_empty() {
            out.push(b',');
            cell.clear();
            self.fields_as_json(event, values, &mut cell);
            escape::append_csv(&cell, out);
            out.push(b',');
            json::append_hex(values.rest, out);
        } else {
            for field in &event_type.fields {
                out.push(b',');
                if let Some(value) = field.source.and_then(|source| values.get(source)) {
                    append_cell(value, out);
                }
            }
        }
        if self.rows.stacks.is_some() {
            out.push(b',');
            cell.clear();
            self.stack(tables, event, &mut cell);
            escape::append_csv(escape::csv_cell(&String::from_utf8_lossy(&cell)).as_bytes(), out);
        }
        out.push(b'\n');
        self.cell = cell;
    }

    /// A field without a value is left out, unless it was chosen.
    fn fields_as_json(&self, event: &Event, values: &EventValues, out: &mut Vec<u8>) {
        out.push(b'{');
        let start = out.len();
        for field in &self.types[event.event_type.index()].fields {
            let value = field.source.and_then(|source| values.get(source));
            if value.is_none() && self.rows.fields.is_empty() {
                continue;
            }
            if out.len() > start {
                out.push(b',');
            }
            out.extend_from_slice(&field.key);
            match value {
                Some(value) => json::append_field(value, out),
                None => out.extend_from_slice(b"null"),
            }
        }
        out.push(b'}');
    }

    fn stack(&self, tables: &Tables, event: &Event, out: &mut Vec<u8>) {
        let mut frames = Vec::new();
        tables.stacks.root_first(event.stack, &mut frames);
        for (at, frame) in frames.iter().enumerate() {
            if at > 0 {
                out.push(self.frame_separator());
            }
            out.extend_from_slice(&self.frames[frame.index()]);
        }
    }
}

/// Appends `value` as a cell of CSV. A negative number is no formula, and stays a number.
fn append_cell(value: &Value, out: &mut Vec<u8>) {
    match value {
        Value::Unsigned(_) | Value::Signed(_) | Value::Float(_) => json::append_field(value, out),
        _ => {
            let mut text = String::new();
            spell(value, None, &mut text);
            out.extend_from_slice(escape::csv(&text).as_bytes());
        }
    }
}
