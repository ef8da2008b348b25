//! Writes events as dumper text.
//!
//! The text has whole microseconds, and no flag for samples in a DPC or ISR. A column that the
//! trace does not fill holds 0.

mod cells;
mod frames;
mod rows;

use std::borrow::Cow;
use std::io::Write;

use hashbrown::HashMap;
use stackpipe_fields::{self as fields, FieldType, Value};
use stackpipe_model::{
    Event, EventBatch, EventType, Events, FrameId, Process, ProcessId, Result, Tables, TextId,
    ThreadId, units,
};
use stackpipe_text::escape;

use crate::header::{self, Kind, Layout, PROCESS};
use cells::{Cells, bare, push_aligned, quoted};
use frames::Frames;

const WRITTEN_BYTES: usize = 128 << 10;
const TASK: [&str; 2] = [PROCESS, "ThreadID"];

/// Writes `events`, whose frames have been named already, and returns how many there were. The
/// header must list `counters`, the names of the counters that switches read.
pub fn write(events: &mut Events, counters: &[TextId], out: &mut dyn Write) -> Result<u64> {
    let mut batch = EventBatch::default();
    let mut writer = Writer::new(events);
    writer.header(events, counters);
    let mut lives = lives(events).into_iter().peekable();
    let mut count = 0;
    while events.read(&mut batch)? {
        for event in &batch.events {
            while let Some(life) =
                lives.next_if(|life| (life.time, life.is_end) <= (event.time, false))
            {
                writer.life(&events.tables, life);
            }
            writer.event(&events.tables, event, &batch);
            count += 1;
            if writer.text.len() >= WRITTEN_BYTES {
                out.write_all(writer.text.as_bytes())?;
                writer.text.clear();
            }
        }
    }
    lives.for_each(|life| writer.life(&events.tables, life));
    out.write_all(writer.text.as_bytes())?;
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
    let mut selected = events.recording.selected();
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

struct Writer {
    layouts: HashMap<&'static str, Layout>,
    frames: Frames,
    start_routines: HashMap<ThreadId, FrameId>,
    state: rows::State,
    /// The name of each event type's rows, by id.
    row_names: Vec<String>,
    cells: Cells,
    /// Rows that have yet to go out.
    text: String,
}

impl Writer {
    fn new(events: &Events) -> Self {
        let start_routines = events.recording.start_routines.iter().copied().collect();
        Self {
            layouts: header::known().collect(),
            frames: Frames::default(),
            start_routines,
            state: Default::default(),
            row_names: events.tables.event_types.values().iter().map(row_name).collect(),
            cells: Cells::default(),
            text: String::new(),
        }
    }

    fn header(&mut self, events: &Events, counters: &[TextId]) {
        self.text += "BeginHeader\n";
        for (name, mut layout) in header::known().filter(|row| row.1.kind != Kind::Note) {
            if layout.kind == Kind::Counters {
                layout
                    .columns
                    .extend(counters.iter().map(|&name| bare(&events.tables.texts[name])));
            }
            push_line(&mut self.text, name, "TimeStamp", &layout.columns);
        }
        for (_, event_type) in events.tables.event_types.iter() {
            let name = row_name(event_type);
            let usual =
                [PROCESS, "ThreadID", "CPU"].into_iter().filter(|_| !is_from_dump(event_type));
            if !self.layouts.contains_key(name.as_str()) {
                let fields = event_type.fields.iter().map(|field| bare(&field.name));
                push_line(
                    &mut self.text,
                    &name,
                    "TimeStamp",
                    usual.map(String::from).chain(fields),
                );
            }
        }
        let recording = &events.recording;
        let start = recording
            .start_unix_ns
            .map_or(0, |start| i128::from(start) / 100 + units::FILETIME_AT_UNIX_EPOCH);
        let (version, events, buffers) =
            (bare(&recording.os_version), recording.lost_events, recording.lost_buffers);
        let seconds = recording.span.end.max(recording.span.duration()) / 1_000_000_000;
        self.text += &format!(
            "EndHeader\nOS Version: {version}, Events Lost: {events}, \
             Buffers lost: {buffers}, Trace Start: {start}, \
             Trace Length: {seconds} sec, PointerSize: 8\n"
        );
    }

    /// Writes a known row, whose columns are found by name among the cells.
    fn row(&mut self, name: &'static str, time: i64) {
        let cells = self.layouts[name].columns.iter().map(|column| self.cells.get(column));
        push_row(&mut self.text, name, time, cells);
        self.cells.clear();
    }

    fn life(&mut self, tables: &Tables, Life { time, row, process, thread, .. }: Life) {
        let Process { parent, command_line, .. } = tables.processes[process];
        let name = Some(&tables.texts[tables.threads[thread].name]).filter(|name| !name.is_empty());
        self.add_start_routine("Image!Function", tables, thread);
        let cells = &mut self.cells;
        cells.process(PROCESS, tables, process);
        cells.task(TASK, tables, thread);
        cells.number("ParentPID", tables.processes[parent].pid.unwrap_or(0));
        cells.text("Command Line", &escape::printable(&tables.texts[command_line]));
        cells.text("Package Full Name", "\"\"");
        cells.text("Package Relative Application Id", "\"\"");
        cells.text("ThreadName", &quoted(name.unwrap_or("Unknown")));
        self.row(row, time);
    }

    fn add_start_routine(&mut self, column: &'static str, tables: &Tables, thread: ThreadId) {
        let routine = self.start_routines.get(&thread).copied().unwrap_or_default();
        self.cells.text(column, &self.frames.spelled(tables, thread, routine).outermost);
    }

    fn event(&mut self, tables: &Tables, event: &Event, batch: &EventBatch) {
        let event_type = &tables.event_types[event.event_type];
        let mut values = Vec::with_capacity(event_type.fields.len());
        let rest = fields::decode(&event_type.fields, batch.payload(event), &mut values);
        let field =
            |name: &str| values.get(event_type.fields.iter().position(|field| field.name == name)?);
        if !self.known_row(tables, event, &field) {
            if !is_from_dump(event_type) {
                self.cells.task(TASK, tables, event.thread);
                self.cells.number("CPU", event.cpu.map_or(-1, i32::from));
            }
            values.extend((!rest.is_empty()).then_some(Value::Bytes(rest)));
            values.iter().for_each(|value| self.cells.field("", Some(value)));
            let name = self.row_names.get(event.event_type.index());
            let name = name.map_or_else(|| Cow::Owned(row_name(event_type)), Cow::from);
            push_row(&mut self.text, &name, event.time, self.cells.all());
            self.cells.clear();
        }
        self.stack(tables, event);
    }
}

fn push_row<'a>(text: &mut String, name: &str, time: i64, cells: impl Iterator<Item = &'a str>) {
    push_line(text, name, itoa::Buffer::new().format(time.div_euclid(1000)), cells);
}

fn push_line(
    text: &mut String,
    name: &str,
    time: &str,
    cells: impl IntoIterator<Item = impl AsRef<str>>,
) {
    push_start(text, name, time);
    cells.into_iter().for_each(|cell| text.extend([", ", cell.as_ref()]));
    text.push('\n');
}

fn push_start(text: &mut String, name: &str, time: &str) {
    push_aligned(text, name, 23);
    text.push_str(", ");
    push_aligned(text, time, 10);
}

fn row_name(event_type: &EventType) -> String {
    bare(&event_type.full_name())
}
