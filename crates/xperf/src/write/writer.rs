//! The state of writing a dump, its header, and the rows that are no events.

use hashbrown::HashMap;
use stackpipe_fields::FieldType;
use stackpipe_model::{EventType, Events, FrameId, Process, Tables, TextId, ThreadId, units};
use stackpipe_text::escape;

use super::cells::{Cells, OWN_THREAD, bare, push_line, push_row, quoted};
use super::frames::FrameTexts;
use super::lives::LifeRow;
use crate::header::{self, PROCESS, RowKind, RowLayout};

/// What earlier events tell about the next rows.
#[derive(Default)]
pub(super) struct History {
    pub(super) period_ns: u64,
    /// The totals that the next switch read.
    pub(super) counters: Vec<u64>,
    pub(super) switched_out: HashMap<ThreadId, i64>,
    pub(super) readied: HashMap<ThreadId, i64>,
    /// By CPU.
    pub(super) last_switches: HashMap<Option<u16>, i64>,
}

/// Whether events of this type were rows of a dump, so that their fields are their columns.
pub(super) fn is_from_dump(event_type: &EventType) -> bool {
    event_type.fields.first().is_some_and(|field| field.field_type == FieldType::LongText)
}

pub(super) struct DumpWriter {
    pub(super) layouts: HashMap<&'static str, RowLayout>,
    pub(super) frames: FrameTexts,
    start_routines: HashMap<ThreadId, FrameId>,
    pub(super) history: History,
    /// The name of each event type's rows, by id.
    pub(super) row_names: Vec<String>,
    /// Those of the next row.
    pub(super) cells: Cells,
    /// Rows that have yet to go out.
    pub(super) text: String,
}

impl DumpWriter {
    pub(super) fn new(events: &Events) -> Self {
        let start_routines = events.recording.start_routines.iter().copied().collect();
        Self {
            layouts: header::known().collect(),
            frames: FrameTexts::default(),
            start_routines,
            history: History::default(),
            row_names: events.tables.event_types.values().iter().map(row_name).collect(),
            cells: Cells::default(),
            text: String::new(),
        }
    }

    pub(super) fn header(&mut self, events: &Events, counters: &[TextId]) {
        self.text += "BeginHeader\n";
        for (name, mut layout) in
            header::known().filter(|(_, layout)| layout.kind != RowKind::Remark)
        {
            if layout.kind == RowKind::Counters {
                layout
                    .columns
                    .extend(counters.iter().map(|&name| bare(&events.tables.texts[name])));
            }
            push_line(&mut self.text, name, "TimeStamp", &layout.columns);
        }
        for (_, event_type) in events.tables.event_types.iter() {
            let name = row_name(event_type);
            if self.layouts.contains_key(name.as_str()) {
                continue;
            }
            let mut columns = Vec::new();
            if !is_from_dump(event_type) {
                columns.extend([OWN_THREAD.process, OWN_THREAD.tid, "CPU"].map(String::from));
            }
            columns.extend(event_type.fields.iter().map(|field| bare(&field.name)));
            push_line(&mut self.text, &name, "TimeStamp", columns);
        }
        let recording = &events.recording;
        let start = recording
            .start_unix_ns
            .map_or(0, |start| i128::from(start) / 100 + units::FILETIME_AT_UNIX_EPOCH);
        let version = bare(&recording.os_version);
        let events = recording.lost_events;
        let buffers = recording.lost_buffers;
        let seconds = recording.span.end.max(recording.span.duration()) / 1_000_000_000;
        self.text += &format!(
            "EndHeader\nOS Version: {version}, Events Lost: {events}, \
             Buffers lost: {buffers}, Trace Start: {start}, \
             Trace Length: {seconds} sec, PointerSize: 8\n"
        );
    }

    /// Writes a known row, whose columns are found by name among the cells.
    pub(super) fn row(&mut self, name: &'static str, time: i64) {
        let cells = self.layouts[name].columns.iter().map(|column| self.cells.get(column));
        push_row(&mut self.text, name, time, cells);
        self.cells.clear();
    }

    pub(super) fn life(&mut self, tables: &Tables, life: LifeRow) {
        let LifeRow { process, thread, .. } = life;
        let Process { parent, command_line, .. } = tables.processes[process];
        let name = &tables.texts[tables.threads[thread].name];
        self.add_start_routine("Image!Function", tables, thread);
        let cells = &mut self.cells;
        cells.process(PROCESS, tables, process);
        cells.thread(OWN_THREAD, tables, thread);
        cells.number("ParentPID", tables.processes[parent].pid.unwrap_or(0));
        cells.text("Command Line", &escape::printable(&tables.texts[command_line]));
        cells.text("Package Full Name", "\"\"");
        cells.text("Package Relative Application Id", "\"\"");
        cells.text("ThreadName", &quoted(if name.is_empty() { "Unknown" } else { name }));
        self.row(life.name, life.time);
    }

    pub(super) fn add_start_routine(
        &mut self,
        column: &'static str,
        tables: &Tables,
        thread: ThreadId,
    ) {
        let routine = self.start_routines.get(&thread).copied().unwrap_or_default();
        self.cells.text(column, &self.frames.get(tables, thread, routine).outermost);
    }
}

pub(super) fn row_name(event_type: &EventType) -> String {
    bare(&event_type.full_name())
}
