//! Events as a Parquet table, in which each chosen field is a column of its own type.

use std::io::Write;

use stackpipe_fields::{Count, FieldType, Value};
use stackpipe_model::{Error, Event, EventBatch, EventType, Events, Result, Tables};
use stackpipe_text::json;

use super::EventRows;
use super::fields::{EventValues, FieldSource, field_called};
use super::spelling::spell;
use crate::parquet_table::{ByteArray, Cell, ColumnType, ParquetTable};

/// The columns that every table of events starts with.
const HEADER: [(&str, ColumnType); 7] = [
    ("time_ns", ColumnType::Signed),
    ("cpu", ColumnType::Signed),
    ("process", ColumnType::Text),
    ("pid", ColumnType::Signed),
    ("tid", ColumnType::Signed),
    ("provider", ColumnType::Text),
    ("name", ColumnType::Text),
];
const STACK: &str = "stack";

/// One Parquet file with the events of any number of recordings.
pub struct EventTable<'a> {
    rows: EventRows<'a>,
    /// By chosen field.
    field_types: Vec<ColumnType>,
    table: ParquetTable,
}

/// What the rows of one recording share, by id.
#[derive(Default)]
struct SharedCells {
    process_names: Vec<ByteArray>,
    types: Vec<TypeCells>,
    /// The function of each frame, and those inlined there.
    frames: Vec<Vec<ByteArray>>,
}

struct TypeCells {
    provider: ByteArray,
    name: ByteArray,
    /// The name of each field as JSON, and where its value is.
    fields: Vec<(Vec<u8>, Option<FieldSource>)>,
}

impl<'a> EventTable<'a> {
    /// A table whose fields have the types that they have in the `chosen` types of events.
    pub fn new(rows: EventRows<'a>, chosen: &[EventType]) -> Result<Self> {
        let field_types: Vec<_> = rows.fields.iter().map(|name| field_type(chosen, name)).collect();
        let mut columns = Vec::from(HEADER.map(|(name, column_type)| (name.into(), column_type)));
        if rows.fields.is_empty() {
            columns.push((String::from("fields"), ColumnType::Json));
            columns.push((String::from("data"), ColumnType::Bytes));
        }
        for (field, &column_type) in rows.fields.iter().zip(&field_types) {
            // SQL ignores the case of names, so a field `Name` cannot stand beside `name`.
            let mut name = field.clone();
            while name.eq_ignore_ascii_case(STACK)
                || columns.iter().any(|(taken, _)| taken.eq_ignore_ascii_case(&name))
            {
                name.insert_str(0, "field_");
            }
            columns.push((name, column_type));
        }
        if rows.stacks.is_some() {
            columns.push((STACK.into(), ColumnType::TextList));
        }
        Ok(Self { rows, field_types, table: ParquetTable::new(&columns)? })
    }

    /// Writes the rows of one recording, and returns how many there were.
    pub fn write(&mut self, events: &mut Events, out: &mut dyn Write) -> Result<u64> {
        let mut shared = SharedCells::default();
        let mut batch = EventBatch::default();
        let mut frames = Vec::new();
        let mut count = 0;
        while events.read(&mut batch)? {
            let tables = &events.tables;
            shared.catch_up(self.rows, tables);
            let mut values = EventValues::default();
            for event in batch.events.iter().filter(|event| !event.event_type.is_none()) {
                values.decode(tables, event, batch.payload(event));
                self.push_header(tables, event, &shared);
                self.push_fields(&shared.types[event.event_type.index()], &values)?;
                if self.rows.stacks.is_some() {
                    tables.stacks.root_first(event.stack, &mut frames);
                    self.table.push_list(frames.iter().flat_map(|it| &shared.frames[it.index()]));
                }
                self.table.end_row(out)?;
                count += 1;
            }
        }
        Ok(count)
    }

    /// Ends the file.
    pub fn finish(self, out: &mut dyn Write) -> Result<()> {
        self.table.finish(out)
    }

    fn push_header(&mut self, tables: &Tables, event: &Event, shared: &SharedCells) {
        let thread = &tables.threads[event.thread];
        let event_type = &shared.types[event.event_type.index()];
        let process_name = &shared.process_names[thread.process.index()];
        self.table.push(Cell::Integer(event.time));
        self.table.push(Cell::integer(event.cpu));
        self.table.push(match process_name.is_empty() {
            true => Cell::Null,
            false => Cell::Shared(process_name.clone()),
        });
        self.table.push(Cell::integer(tables.processes[thread.process].pid));
        self.table.push(Cell::integer(thread.tid));
        self.table.push(Cell::Shared(event_type.provider.clone()));
        self.table.push(Cell::Shared(event_type.name.clone()));
    }

    fn push_fields(&mut self, event_type: &TypeCells, values: &EventValues) -> Result<()> {
        if self.rows.fields.is_empty() {
            self.table.push(Cell::Bytes(event_type.json_of(values).into()));
            self.table.push(match values.rest {
                [] => Cell::Null,
                rest => Cell::Bytes(rest.into()),
            });
            return Ok(());
        }
        for (index, (_, source)) in event_type.fields.iter().enumerate() {
            let cell = match source.and_then(|source| values.get(source)) {
                Some(value) => cell_of(value, self.field_types[index]),
                None => Some(Cell::Null),
            };
            self.table.push(cell.ok_or_else(|| {
                Error::Refused(format!(
                    "the values of the field `{}` have no type in common; write a Parquet file for \
                     each recording and each kind of event",
                    self.rows.fields[index]
                ))
            })?);
        }
        Ok(())
    }
}

impl SharedCells {
    fn catch_up(&mut self, rows: EventRows, tables: &Tables) {
        for process in &tables.processes.values()[self.process_names.len()..] {
            self.process_names.push(tables.texts[process.name].into());
        }
        for event_type in &tables.event_types.values()[self.types.len()..] {
            let fields = rows.shown_fields(event_type).into_iter();
            let fields = fields.map(|it| (json::to_vec(it.title), it.field.map(|it| it.source)));
            self.types.push(TypeCells {
                provider: event_type.provider.as_str().into(),
                name: event_type.name.as_str().into(),
                fields: fields.collect(),
            });
        }
        for names in rows.frame_names(tables, self.frames.len()) {
            self.frames.push(names.iter().map(|name| name.as_str().into()).collect());
        }
    }
}

impl TypeCells {
    /// The fields that have a value, as an object.
    fn json_of(&self, values: &EventValues) -> Vec<u8> {
        let mut object = Vec::with_capacity(32 * self.fields.len() + 2);
        object.push(b'{');
        for (key, source) in &self.fields {
            let Some(value) = source.and_then(|source| values.get(source)) else { continue };
            if object.len() > 1 {
                object.push(b',');
            }
            object.extend_from_slice(key);
            object.push(b':');
            json::append_field(value, &mut object);
        }
        object.push(b'}');
        object
    }
}

/// The type that the field `name` has in those of `chosen` that have it.
fn field_type(chosen: &[EventType], name: &str) -> ColumnType {
    let types = chosen
        .iter()
        .filter_map(|event_type| Some(type_of(event_type, field_called(event_type, name)?.source)));
    types.reduce(common_type).unwrap_or(ColumnType::Text)
}

fn common_type(a: ColumnType, b: ColumnType) -> ColumnType {
    use ColumnType::{Float, Signed, Text, Unsigned};
    match (a, b) {
        _ if a == b => a,
        (Signed | Unsigned, Signed | Unsigned) => Signed,
        (Signed | Unsigned | Float, Signed | Unsigned | Float) => Float,
        _ => Text,
    }
}

/// Integers of all sizes are alike, so that the traces of 32-bit and 64-bit machines make one table.
fn type_of(event_type: &EventType, source: FieldSource) -> ColumnType {
    let field = match source {
        FieldSource::Payload(index) => &event_type.fields[index],
        FieldSource::FileName => return ColumnType::Text,
        FieldSource::Duration => return ColumnType::Unsigned,
    };
    match (field.field_type, field.count) {
        (FieldType::Unsigned(_) | FieldType::Hex(_) | FieldType::Port, Count::One) => {
            ColumnType::Unsigned
        }
        (FieldType::Signed(_), Count::One) => ColumnType::Signed,
        (FieldType::Bool(_), Count::One) => ColumnType::Bool,
        (FieldType::Float(_), Count::One) => ColumnType::Float,
        (FieldType::FileTime, Count::One) => ColumnType::Timestamp,
        (FieldType::CountedBytes, Count::One) | (FieldType::Hex(1), _) => ColumnType::Bytes,
        _ => ColumnType::Text,
    }
}

/// None if a column of this type cannot hold `value`.
fn cell_of(value: &Value, column_type: ColumnType) -> Option<Cell> {
    Some(match (value, column_type) {
        (_, ColumnType::Text) => {
            let mut text = String::new();
            spell(value, None, &mut text);
            Cell::Bytes(text.into_bytes().into())
        }
        (Value::Unsigned(number) | Value::Hex(number), ColumnType::Unsigned) => {
            Cell::Integer(number.cast_signed())
        }
        (Value::Signed(number), ColumnType::Signed) => Cell::Integer(*number),
        (Value::Unsigned(number) | Value::Hex(number), ColumnType::Signed) => {
            Cell::Integer(i64::try_from(*number).ok()?)
        }
        (Value::Unsigned(number) | Value::Hex(number), ColumnType::Float) => {
            Cell::Float(*number as f64)
        }
        (Value::Signed(number), ColumnType::Float) => Cell::Float(*number as f64),
        (Value::Bool(truth), ColumnType::Bool) => Cell::Bool(*truth),
        (Value::Float(number), ColumnType::Float) => Cell::Float(*number),
        (Value::FileTime(time), ColumnType::Timestamp) => {
            const MICROSECONDS_TO_1970: i64 = 11_644_473_600_000_000;
            // Windows writes 0 for a time that is not set.
            Cell::integer((*time != 0).then(|| (time / 10).cast_signed() - MICROSECONDS_TO_1970))
        }
        (Value::Bytes(bytes), ColumnType::Bytes) => Cell::Bytes((*bytes).into()),
        _ => return None,
    })
}
