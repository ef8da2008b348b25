//! Events one by one: as text to read, and as JSON Lines, CSV or Parquet.

mod condition;
mod data;
mod fields;
mod parquet;
mod spelling;
mod text;
mod value_names;

use std::io::Write;

use stackpipe_model::{Event, EventBatch, EventType, Events, FrameId, NameStyle, Result, Tables};

pub use self::condition::{Condition, FieldFilter};
use self::data::DataWriter;
pub use self::fields::require_field;
use self::fields::{EventValues, NamedField, field_called, fields_of};
pub use self::parquet::EventTable;
use self::text::TextWriter;

/// How rows are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum RowFormat {
    /// An object on each line.
    #[default]
    JsonLines,
    /// The chosen fields have a column each. With none chosen, one column has all as JSON.
    Csv,
    /// For people, in lines that are broken between fields to fit this width.
    Text(Option<usize>),
}

/// What the rows show.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventRows<'a> {
    /// How they are written, unless an [`EventTable`] does that.
    pub format: RowFormat,
    /// If there are any, only these fields are shown, in this order.
    pub fields: &'a [String],
    /// Add each event's stack, spelled like this. Its frames must be named already.
    pub stacks: Option<NameStyle>,
    /// Leave inlined frames out of those.
    pub no_inlines: bool,
}

/// Writes the rows of one recording.
trait RowWriter {
    /// Prepares for the entries that `tables` has gained.
    fn catch_up(&mut self, tables: &Tables);

    fn row(&mut self, tables: &Tables, event: &Event, values: &EventValues, out: &mut Vec<u8>);

    /// Writes what it held back.
    fn finish(&mut self, _out: &mut Vec<u8>) {}
}

/// A field of a row. It has none where the event's type lacks a chosen one.
struct ShownField<'a> {
    title: &'a str,
    field: Option<NamedField<'a>>,
}

impl<'a> EventRows<'a> {
    /// Writes what comes before the rows of all recordings.
    pub fn begin(self, out: &mut dyn Write) -> Result<()> {
        if self.format == RowFormat::Csv {
            writeln!(out, "{}", data::csv_header(self))?;
        }
        Ok(())
    }

    /// Writes the rows of one recording, and returns how many there were.
    pub fn write(self, events: &mut Events, out: &mut dyn Write) -> Result<u64> {
        match self.format {
            RowFormat::Text(width) => write_rows(TextWriter::new(self, width), events, out),
            RowFormat::JsonLines | RowFormat::Csv => write_rows(DataWriter::new(self), events, out),
        }
    }

    fn shown_fields<'t>(self, event_type: &'t EventType) -> Vec<ShownField<'t>>
    where
        'a: 't,
    {
        if self.fields.is_empty() {
            let all = fields_of(event_type).into_iter();
            return all.map(|field| ShownField { title: field.name, field: Some(field) }).collect();
        }
        let chosen = self.fields.iter();
        chosen.map(|title| ShownField { title, field: field_called(event_type, title) }).collect()
    }

    /// For each frame from the `known` ones on: its name, and those of the functions inlined there.
    fn frame_names(self, tables: &Tables, known: usize) -> Vec<Vec<String>> {
        let Some(style) = self.stacks else { return Vec::new() };
        let names = |id: usize| {
            let frames = tables.expand(FrameId(id as u32));
            let shown = frames.filter(|frame| !(frame.inlined && self.no_inlines));
            shown.map(|frame| tables.frame_name(&frame, style)).collect()
        };
        (known..tables.frames.values().len()).map(names).collect()
    }
}

fn write_rows(mut writer: impl RowWriter, events: &mut Events, out: &mut dyn Write) -> Result<u64> {
    let mut batch = EventBatch::default();
    let mut text = Vec::new();
    let mut count = 0;
    while events.read(&mut batch)? {
        let tables = &events.tables;
        writer.catch_up(tables);
        let mut values = EventValues::default();
        for event in batch.events.iter().filter(|event| !event.event_type.is_none()) {
            values.decode(tables, event, batch.payload(event));
            writer.row(tables, event, &values, &mut text);
            count += 1;
        }
        out.write_all(&text)?;
        text.clear();
    }
    writer.finish(&mut text);
    out.write_all(&text)?;
    Ok(count)
}
