//! Events for people to read: a line each, in columns.

use std::fmt::Write;
use std::rc::Rc;

use stackpipe_fields::Value;
use stackpipe_model::{Event, EventType, Tables, Thread};
use stackpipe_text::escape;
use unicode_width::UnicodeWidthStr;

use super::fields::{EventValues, FieldSource};
use super::spelling::spell;
use super::value_names::ValueNames;
use super::{EventRows, RowWriter};

/// The first so many rows settle the widths of the columns. A later one can only widen them.
const MEASURED_ROWS: usize = 1000;
/// A wider cell pushes the rest of its own line along, and leaves its column as it is.
const WIDEST_COLUMN: usize = 60;
/// Where fields of all sorts follow it, the names of events need not line up so far.
const WIDEST_EVENT: usize = 26;
const GAP: usize = 2;
/// How far the further lines of an event are indented.
const INDENT: usize = 12;
/// Unless its field was chosen, a longer array or run of bytes is cut.
const MOST_ELEMENTS: usize = 8;
const MOST_BYTES: usize = 32;

pub(super) struct TextWriter<'a> {
    rows: EventRows<'a>,
    threads: Vec<ThreadCells>,
    types: Vec<TypeCells>,
    /// The leaf first, as a debugger shows them.
    frames: Vec<Rc<[String]>>,
    page: Page,
    /// The headings and the first rows, until those have been measured.
    held: Option<Vec<Line>>,
    /// Scratch space.
    line: Line,
}

struct ThreadCells {
    process: String,
    tid: String,
}

struct TypeCells {
    name: String,
    fields: Vec<TextField>,
}

struct TextField {
    /// `Name=`
    label: String,
    source: Option<FieldSource>,
    names: Option<ValueNames>,
}

/// The text of one event: a cell for each column, and then one for each `Name=value`.
#[derive(Clone, Default)]
struct Line {
    text: String,
    cells: Vec<TextCell>,
    stack: Vec<Rc<[String]>>,
}

#[derive(Clone, Copy)]
struct TextCell {
    /// Where it ends in [`Line::text`].
    end: usize,
    width: usize,
    is_number: bool,
}

/// Where the cells of lines go.
struct Page {
    columns: Vec<TextColumn>,
    width: Option<usize>,
}

#[derive(Clone, Copy)]
struct TextColumn {
    width: usize,
    widest: usize,
    /// Its cells stand on the right.
    has_numbers: bool,
}

impl<'a> TextWriter<'a> {
    pub(super) fn new(rows: EventRows<'a>, width: Option<usize>) -> Self {
        let mut headings = Line::default();
        let common = ["Time (s)", "CPU", "Process", "Thread", "Event"];
        for heading in common.into_iter().chain(rows.fields.iter().map(String::as_str)) {
            headings.add_text(&escape::printable(heading));
        }
        let column = TextColumn { width: 0, widest: WIDEST_COLUMN, has_numbers: false };
        let mut page = Page { columns: vec![column; headings.cells.len()], width };
        if rows.fields.is_empty() {
            page.columns[common.len() - 1].widest = WIDEST_EVENT;
            headings.add_text("Fields");
        }
        page.measure(&headings);
        Self {
            rows,
            threads: Vec::new(),
            types: Vec::new(),
            frames: Vec::new(),
            page,
            held: Some(vec![headings]),
            line: Line::default(),
        }
    }

    fn type_cells(&self, event_type: &EventType) -> TypeCells {
        let mut fields = Vec::new();
        for shown in self.rows.shown_fields(event_type) {
            if self.rows.fields.is_empty() && shown.title.starts_with("Reserved") {
                continue;
            }
            fields.push(TextField {
                label: format!("{}=", escape::printable(shown.title)),
                source: shown.field.map(|field| field.source),
                names: shown.field.and_then(|field| ValueNames::of(event_type, field.name)),
            });
        }
        let name = event_type.full_name();
        let name = name.strip_prefix("Microsoft-Windows-").unwrap_or(&name);
        TypeCells { name: escape::printable(name).into(), fields }
    }

    fn fill_line(&mut self, event: &Event, values: &EventValues) {
        let line = &mut self.line;
        let thread = &self.threads[event.thread.index()];
        let event_type = &self.types[event.event_type.index()];
        line.text.clear();
        line.cells.clear();
        line.add_time(event.time);
        let mut digits = itoa::Buffer::new();
        line.add_number(event.cpu.map_or("", |cpu| digits.format(cpu)));
        line.add_text(&thread.process);
        line.add_number(&thread.tid);
        line.add_text(&event_type.name);
        for field in &event_type.fields {
            let value = field.source.and_then(|source| values.get(source));
            if !self.rows.fields.is_empty() {
                line.add_column(value, field.names);
            } else if let Some(value) = value {
                line.add_labelled(&field.label, value, field.names);
            }
        }
        let is_padding = !event_type.fields.is_empty() && values.rest.iter().all(|&byte| byte == 0);
        if self.rows.fields.is_empty() && !values.rest.is_empty() && !is_padding {
            line.add_labelled("data=", &Value::Bytes(values.rest), None);
        }
    }
}

impl RowWriter for TextWriter<'_> {
    fn catch_up(&mut self, tables: &Tables) {
        let thread_cells = |thread: &Thread| {
            let is_known = !thread.process.is_none();
            let process = if is_known { tables.process_title(thread.process) } else { "".into() };
            ThreadCells {
                process: escape::printable(&process).into(),
                tid: thread.tid.map(|tid| tid.to_string()).unwrap_or_default(),
            }
        };
        self.threads.extend(tables.threads.values()[self.threads.len()..].iter().map(thread_cells));
        for event_type in &tables.event_types.values()[self.types.len()..] {
            self.types.push(self.type_cells(event_type));
        }
        for names in self.rows.frame_names(tables, self.frames.len()) {
            self.frames.push(names.iter().rev().map(|it| escape::printable(it).into()).collect());
        }
    }

    fn row(&mut self, tables: &Tables, event: &Event, values: &EventValues, out: &mut Vec<u8>) {
        self.fill_line(event, values);
        if self.rows.stacks.is_some() {
            let mut frames = Vec::new();
            tables.stacks.root_first(event.stack, &mut frames);
            let names = frames.iter().rev().map(|frame| Rc::clone(&self.frames[frame.index()]));
            self.line.stack = names.collect();
        }
        self.page.measure(&self.line);
        let Some(held) = &mut self.held else {
            self.page.write(&self.line, out);
            return;
        };
        held.push(self.line.clone());
        if held.len() > MEASURED_ROWS {
            self.finish(out);
        }
    }

    fn finish(&mut self, out: &mut Vec<u8>) {
        // Headings alone are not worth showing.
        for line in self.held.take().filter(|held| held.len() > 1).unwrap_or_default() {
            self.page.write(&line, out);
        }
    }
}

impl Line {
    fn add_text(&mut self, text: &str) {
        self.text.push_str(text);
        self.end_cell(false);
    }

    fn add_number(&mut self, digits: &str) {
        self.text.push_str(digits);
        self.end_cell(true);
    }

    /// Adds seconds, to the microsecond.
    fn add_time(&mut self, nanoseconds: i64) {
        let sign = if nanoseconds < 0 { "-" } else { "" };
        let microseconds = nanoseconds.unsigned_abs() / 1000;
        // A string takes every write.
        let _ =
            write!(self.text, "{sign}{}.{:06}", microseconds / 1_000_000, microseconds % 1_000_000);
        self.end_cell(true);
    }

    fn add_column(&mut self, value: Option<&Value>, names: Option<ValueNames>) {
        if let Some(value) = value {
            self.append(value, names);
        }
        let is_number =
            matches!(value, Some(Value::Unsigned(_) | Value::Signed(_) | Value::Float(_)));
        self.end_cell(is_number && names.is_none());
    }

    fn add_labelled(&mut self, label: &str, value: &Value, names: Option<ValueNames>) {
        self.text.push_str(label);
        match value {
            Value::Text(text) if text.is_empty() || text.contains(char::is_whitespace) => {
                self.text.push('"');
                self.append(value, None);
                self.text.push('"');
            }
            Value::Bytes(bytes) if bytes.len() > MOST_BYTES => {
                self.append(&Value::Bytes(&bytes[..MOST_BYTES]), None);
                self.text.push_str(&format!("...({} bytes)", bytes.len()));
            }
            Value::Array(values) if values.len() > MOST_ELEMENTS => {
                self.append(&Value::Array(values[..MOST_ELEMENTS].to_vec()), None);
                self.text.push_str(&format!("...({} values)", values.len()));
            }
            _ => self.append(value, names),
        }
        self.end_cell(false);
    }

    fn append(&mut self, value: &Value, names: Option<ValueNames>) {
        let start = self.text.len();
        spell(value, names, &mut self.text);
        let has_text = matches!(value, Value::Text(_) | Value::Array(_));
        if has_text && self.text[start..].contains(escape::is_unsafe) {
            let unsafe_text = self.text.split_off(start);
            self.text.push_str(&escape::printable(&unsafe_text));
        }
    }

    #[inline]
    fn end_cell(&mut self, is_number: bool) {
        let text = &self.text[self.cells.last().map_or(0, |cell| cell.end)..];
        let width = if text.is_ascii() { text.len() } else { text.width() };
        self.cells.push(TextCell { end: self.text.len(), width, is_number });
    }
}

impl Page {
    fn measure(&mut self, line: &Line) {
        for (column, cell) in self.columns.iter_mut().zip(&line.cells) {
            column.width = column.width.max(cell.width.min(column.widest));
            column.has_numbers |= cell.is_number;
        }
    }

    fn write(&self, line: &Line, out: &mut Vec<u8>) {
        let mut start = 0;
        // The width of what the current line of output has, and the spaces that it is owed.
        let mut used = 0;
        let mut spaces = 0;
        for (at, cell) in line.cells.iter().enumerate() {
            let mut spaces_after = 1;
            if let Some(column) = self.columns.get(at) {
                let room = column.width.saturating_sub(cell.width);
                spaces += if column.has_numbers { room } else { 0 };
                spaces_after = GAP + if column.has_numbers { 0 } else { room };
            } else if self.width.is_some_and(|width| used + spaces + cell.width > width) {
                out.push(b'\n');
                used = 0;
                spaces = INDENT;
            }
            if cell.end > start {
                out.resize(out.len() + spaces, b' ');
                out.extend_from_slice(&line.text.as_bytes()[start..cell.end]);
                used += spaces + cell.width;
                spaces = 0;
            }
            spaces += spaces_after;
            start = cell.end;
        }
        out.push(b'\n');
        for name in line.stack.iter().flat_map(|names| names.iter()) {
            out.resize(out.len() + INDENT, b' ');
            out.extend_from_slice(b"at ");
            out.extend_from_slice(name.as_bytes());
            out.push(b'\n');
        }
    }
}
