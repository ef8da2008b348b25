//! Writes events as dumper text.
//!
//! The text has whole microseconds, and no flag for samples in a DPC or ISR. A column that the
//! trace does not fill holds 0.

mod frames;
mod rows;

use std::fmt::Display;
use std::io::Write;

use hashbrown::HashMap;
use stackpipe_model::fields::{self, FieldType, Value};
use stackpipe_model::{
    Event, EventBatch, EventType, Events, FrameId, ProcessId, Result, Selected, Tables, TextId,
    ThreadId, escape, units,
};

use crate::header::{self, Kind, Layout, PROCESS};
use frames::Frames;

/// Writes `events`, whose frames have been named already, and returns how many there were. The
/// header must list `counters`, the names of the counters that switches read.
pub fn write(events: &mut Events, counters: &[TextId], out: &mut dyn Write) -> Result<u64> {
    let mut batch = EventBatch::default();
    let mut writer = Writer::new(events, out);
    writer.header(events, counters)?;
    let mut lives = lives(events).into_iter().peekable();
    let mut count = 0;
    while events.read(&mut batch)? {
        for event in &batch.events {
            while let Some(life) =
                lives.next_if(|life| (life.time, life.is_end) <= (event.time, false))
            {
                writer.life(&events.tables, life)?;
            }
            writer.event(&events.tables, event, &batch)?;
            count += 1;
        }
    }
    lives.try_for_each(|life| writer.life(&events.tables, life))?;
    Ok(count)
}

/// The start or end of a process or thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Life {
    time: i64,
    is_end: bool,
    /// A process starts before its threads and ends after them.
    is_later: bool,
    row: &'static str,
    process: ProcessId,
    thread: ThreadId,
}

fn lives(events: &Events) -> Vec<Life> {
    let (tables, first) = (&events.tables, events.recording.span.start);
    let mut selected = Selected::new(&events.recording.selections);
    let mut lives = Vec::new();
    let mut add = |process,
                   thread: ThreadId,
                   [start, end]: [Option<i64>; 2],
                   [begins, present, ends]: [_; 3]| {
        let life = |time, is_end, row| Life {
            time,
            is_end,
            is_later: is_end == thread.is_none(),
            row,
            process,
            thread,
        };
        lives.push(start.map_or(life(first, false, present), |start| life(start, false, begins)));
        lives.extend(end.map(|end| life(end, true, ends)));
    };
    for (id, process) in
        tables.processes.iter().filter(|it| it.1.pid.is_some() && selected.process(tables, it.0))
    {
        add(id, ThreadId::NONE, [process.start, process.end], ["P-Start", "P-DCStart", "P-End"]);
    }
    for (id, thread) in
        tables.threads.iter().filter(|it| it.1.tid.is_some() && selected.thread(tables, it.0))
    {
        add(thread.process, id, [thread.start, thread.end], ["T-Start", "T-DCStart", "T-End"]);
    }
    lives.sort_unstable();
    lives
}

/// Whether events of this type were rows of a dump, so that their fields are their columns.
fn is_from_dump(event_type: &EventType) -> bool {
    event_type.fields.first().is_some_and(|field| field.field_type == FieldType::LongText)
}

struct Writer<'a> {
    out: &'a mut dyn Write,
    layouts: HashMap<&'static str, Layout>,
    frames: Frames,
    start_routines: HashMap<ThreadId, FrameId>,
    state: rows::State,
}

/// A column's name and what it holds in some row.
type Cell<'a> = (&'static str, &'a dyn Display);

impl<'a> Writer<'a> {
    fn new(events: &Events, out: &'a mut dyn Write) -> Self {
        let start_routines = events.recording.start_routines.iter().copied().collect();
        Self {
            out,
            layouts: header::known().collect(),
            frames: Frames::default(),
            start_routines,
            state: Default::default(),
        }
    }

    fn header(&mut self, events: &Events, counters: &[TextId]) -> Result<()> {
        writeln!(self.out, "BeginHeader")?;
        for (name, mut layout) in header::known().filter(|row| row.1.kind != Kind::Note) {
            if layout.kind == Kind::Counters {
                layout
                    .columns
                    .extend(counters.iter().map(|&name| bare(&events.tables.texts[name])));
            }
            self.line(name, &"TimeStamp", &layout.columns)?;
        }
        for (_, event_type) in events.tables.event_types.iter() {
            let name = row_name(event_type);
            let usual =
                [PROCESS, "ThreadID", "CPU"].into_iter().filter(|_| !is_from_dump(event_type));
            if !self.layouts.contains_key(name.as_str()) {
                let fields = event_type.fields.iter().map(|field| bare(&field.name));
                self.line(&name, &"TimeStamp", usual.map(String::from).chain(fields))?;
            }
        }
        let recording = &events.recording;
        let start = recording
            .start_unix_ns
            .map_or(0, |start| i128::from(start) / 100 + units::FILETIME_AT_UNIX_EPOCH);
        let (version, events, buffers) =
            (bare(&recording.os_version), recording.lost_events, recording.lost_buffers);
        let seconds = recording.span.duration() / 1_000_000_000;
        Ok(writeln!(
            self.out,
            "EndHeader\nOS Version: {version}, Events Lost: {events}, Buffers lost: {buffers}, Trace Start: {start}, \
             Trace Length: {seconds} sec, PointerSize: 8"
        )?)
    }

    fn line(
        &mut self,
        name: &str,
        time: &dyn Display,
        fields: impl IntoIterator<Item = impl Display>,
    ) -> Result<()> {
        write!(self.out, "{name:>23}, {time:>10}")?;
        fields.into_iter().try_for_each(|field| write!(self.out, ", {field}"))?;
        Ok(writeln!(self.out)?)
    }

    /// Writes a known row, whose columns are found by name in `cells`.
    fn row(&mut self, name: &'static str, time: i64, cells: &[Cell]) -> Result<()> {
        write!(self.out, "{name:>23}, {:>10}", time.div_euclid(1000))?;
        for column in &self.layouts[name].columns {
            write!(
                self.out,
                ", {}",
                cells
                    .iter()
                    .find(|cell| cell.0 == column)
                    .map_or(&0 as &dyn Display, |cell| cell.1)
            )?;
        }
        Ok(writeln!(self.out)?)
    }

    fn life(
        &mut self,
        tables: &Tables,
        Life { time, row, process, thread, .. }: Life,
    ) -> Result<()> {
        let parent = tables.processes[tables.processes[process].parent].pid.unwrap_or(0);
        let name = Some(&tables.texts[tables.threads[thread].name])
            .filter(|name| !name.is_empty())
            .unwrap_or("Unknown");
        let cells: [Cell; _] = [
            (PROCESS, &process_cell(tables, process)),
            ("ParentPID", &parent),
            (
                "Command Line",
                &escape::printable(&tables.texts[tables.processes[process].command_line]),
            ),
            ("Package Full Name", &"\"\""),
            ("Package Relative Application Id", &"\"\""),
            ("ThreadID", &tid_cell(tables, thread)),
            ("Image!Function", &self.start_routine(tables, thread)),
            ("ThreadName", &quoted(name)),
        ];
        self.row(row, time, &cells)
    }

    fn start_routine(&self, tables: &Tables, thread: ThreadId) -> String {
        let routine = self.start_routines.get(&thread).copied().unwrap_or_default();
        self.frames.rows(tables, thread, routine).next().unwrap_or_default().1
    }

    fn event(&mut self, tables: &Tables, event: &Event, batch: &EventBatch) -> Result<()> {
        let event_type = &tables.event_types[event.event_type];
        let mut values = Vec::new();
        let rest = fields::decode(&event_type.fields, batch.payload(event), &mut values);
        let field =
            |name: &str| values.get(event_type.fields.iter().position(|field| field.name == name)?);
        if !self.known_row(tables, event, &field)? {
            let cpu = event.cpu.map_or("-1".into(), |cpu| cpu.to_string());
            let usual = [
                process_cell(tables, tables.threads[event.thread].process),
                tid_cell(tables, event.thread).to_string(),
                cpu,
            ];
            let usual = usual.into_iter().filter(|_| !is_from_dump(event_type));
            let rest = (!rest.is_empty()).then(|| value_cell(&Value::Bytes(rest)));
            self.line(
                &row_name(event_type),
                &event.time.div_euclid(1000),
                usual.chain(values.iter().map(value_cell)).chain(rest),
            )?;
        }
        self.stack(tables, event)
    }
}

fn row_name(event_type: &EventType) -> String {
    bare(&event_type.full_name())
}

/// Text for a field that has no quotes. The format has no escapes.
fn bare(text: &str) -> String {
    escape::csv_cell(&escape::printable(text)).replace(',', ";")
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", escape::printable(text).replace('"', "'"))
}

fn process_cell(tables: &Tables, process: ProcessId) -> String {
    let process = &tables.processes[process];
    let name = Some(bare(&tables.texts[process.name]))
        .filter(|name| !name.is_empty())
        .unwrap_or_else(|| quoted("Unknown"));
    format!("{:>16} ({:4})", name, process.pid.map_or(-1, i64::from))
}

fn tid_cell(tables: &Tables, thread: ThreadId) -> i64 {
    tables.threads[thread].tid.map_or(-1, i64::from)
}

fn value_cell(value: &Value) -> String {
    let mut json = Vec::new();
    stackpipe_formats::events::write_value(value, &mut json);
    match value {
        Value::Text(text) if !text.starts_with("0x") && text.parse::<i64>().is_err() => {
            quoted(text)
        }
        Value::Array(_) => quoted(&String::from_utf8_lossy(&json)),
        _ => String::from_utf8_lossy(&json).trim_matches('"').into(),
    }
}
