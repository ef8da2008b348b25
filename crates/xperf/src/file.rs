//! A dump as a source of records.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use stackpipe_data::Data;
use stackpipe_fields::{Count, Field, FieldType};
use stackpipe_model::{EventType, Ledger, Place, Platform, Recording, Result, limits, units};
use stackpipe_text::{Faults, HOLE, escape_invalid, has_hole};
use stackpipe_trace::{Block, Collector, Problem, Source};
use stackpipe_windows::Windows;

use crate::block::{BlockReader, Preamble};
use crate::cut;
use crate::header::{Header, Role, RowKind};
use crate::resaved::{Restorer, is_resaved};
use crate::row::{DumpRow, Pieces, lines, number, unquoted};

const BLOCK_BYTES: u64 = 256 << 10;
/// A file without `EndHeader` can have rows of column names anywhere in this much.
const LOOSE_HEADER_BYTES: usize = 256 << 10;
/// The line that describes the trace lies within this much after `EndHeader`.
const DESCRIPTION_BYTES: usize = 4096;
/// How much of the end of the file is looked at to judge its last rows.
const TAIL_BYTES: usize = 1 << 20;
/// xperf uses commas; a spreadsheet may save one of the others.
const SEPARATORS: [u8; 3] = [b',', b';', b'\t'];

/// Whether UTF-8 text that starts with `head` is a dump.
pub fn is_dump(head: &[u8]) -> bool {
    separator(head).is_some()
}

/// The separator of the first row that has a name and a time stamp.
fn separator(head: &[u8]) -> Option<u8> {
    let header = Header::default();
    let mut has_begun = false;
    for (_, line) in lines(head).take(100) {
        has_begun |= line.trim_ascii().starts_with(b"BeginHeader");
        for separator in SEPARATORS {
            let mut pieces = Pieces::new(line, separator).map(unquoted);
            let name = pieces.next().unwrap_or_default();
            let time = pieces.next().unwrap_or_default();
            let is_known = header.layout(name, || 0).is_some() && pieces.nth(1).is_some();
            let is_header_row = time == b"TimeStamp" && (has_begun || is_known);
            let is_event_row = is_known && number(time).is_some();
            if is_header_row || is_event_row {
                return Some(separator);
            }
        }
    }
    None
}

/// The start of `data`, up to some way past its header.
fn read_head(data: &Data) -> io::Result<Vec<u8>> {
    let mut space = Vec::new();
    let mut size = LOOSE_HEADER_BYTES;
    loop {
        let head = data.read(0, size, &mut space)?;
        let has_header = memchr::memmem::find(head, b"BeginHeader").is_some();
        let header_end = memchr::memmem::find(head, b"EndHeader");
        let is_past_header = header_end.is_some_and(|end| end + DESCRIPTION_BYTES < head.len());
        if !has_header || is_past_header || head.len() < size || size >= limits::LINE_BYTES {
            return Ok(head.to_vec());
        }
        size *= 4;
    }
}

/// One `name: value` in the line that describes the trace.
struct TraceProperty {
    name: String,
    value: String,
}

impl TraceProperty {
    fn parse(piece: &[u8]) -> Option<Self> {
        let piece = escape_invalid(piece);
        let (name, value) = piece.split_once(':')?;
        Some(Self { name: name.into(), value: value.trim().into() })
    }
}

/// The text of one dump, in UTF-8. Give it to [`stackpipe_trace::open`].
pub struct Dump {
    data: Data,
    separator: u8,
    is_resaved: bool,
    preamble: Preamble,
    properties: Vec<TraceProperty>,
    /// The last row, if it is cut.
    cut_row: Option<Problem>,
    /// The offset of the first line with a name that is no UTF-8, or else `u64::MAX`.
    first_undecodable: AtomicU64,
}

impl Dump {
    /// Reads the header.
    pub fn new(data: Data) -> Result<Self> {
        let head = read_head(&data)?;
        let separator = separator(&head)
            .ok_or_else(|| Place::Whole.invalid("it has no row of xperf dumper text"))?;
        let mut dump = Self {
            data,
            separator,
            is_resaved: is_resaved(&head, separator),
            preamble: Preamble::default(),
            properties: Vec::new(),
            cut_row: None,
            first_undecodable: AtomicU64::new(u64::MAX),
        };
        dump.read_header(&head);
        dump.preamble.pointer_size = dump.property("PointerSize");
        dump.check_ends(&head)?;
        Ok(dump)
    }

    /// Sets the bounds of the times, and finds out whether the last row is cut.
    fn check_ends(&mut self, head: &[u8]) -> io::Result<()> {
        let start = self.data.size().saturating_sub(TAIL_BYTES as u64);
        let mut space = Vec::new();
        let tail = self.data.read(start, TAIL_BYTES, &mut space)?;
        if let Some(length) = self.property::<String>("Trace Length") {
            self.preamble.bounds.limit_times(&length, head, tail, self.separator);
        }
        let unended = memchr::memrchr2(b'\n', b'\r', tail).map_or(0, |end| end + 1);
        let (earlier, row) = tail.split_at(unended);
        let mut restorer = self.restorer();
        let row = restorer.as_mut().map_or(row, |restorer| restorer.restore(row));
        let offset = start + unended as u64;
        self.cut_row = cut::cause(row, earlier, &self.preamble.header).map(|cause| Problem {
            file: 0,
            offset,
            cause,
        });
        Ok(())
    }

    fn restorer(&self) -> Option<Restorer> {
        self.is_resaved.then(|| Restorer::new(self.separator))
    }

    fn read_header(&mut self, head: &[u8]) {
        let mut has_ended = false;
        let mut restorer = self.restorer();
        let mut cpus = None;
        for (at, line) in lines(head).filter(|(_, line)| !has_hole(line)) {
            let line = restorer.as_mut().map_or(line, |restorer| restorer.restore(line));
            cpus = cpus.max(self.stated_cpus(line));
            let mut pieces = Pieces::new(line, b',').map(unquoted);
            let name = pieces.next().unwrap_or_default();
            if name.starts_with(b"OS Version:") && self.properties.is_empty() {
                let pieces = [name].into_iter().chain(pieces);
                self.properties = pieces.filter_map(TraceProperty::parse).collect();
                continue;
            }
            if has_ended {
                continue;
            }
            if pieces.next().is_some_and(|time| time.eq_ignore_ascii_case(b"TimeStamp")) {
                self.preamble
                    .header
                    .declare(name, pieces.map(|it| escape_invalid(it).into()).collect());
            } else if matches!(name, b"BeginHeader" | b"EndHeader") {
                self.preamble.header_end = at as u64;
                has_ended = name == b"EndHeader";
            }
        }
        self.preamble.bounds.cpus = cpus.unwrap_or(limits::CPUS);
    }

    /// The number of CPUs in `line`, if it is the row for the header of an ETL file.
    fn stated_cpus(&self, line: &[u8]) -> Option<u16> {
        let mut pieces = Pieces::new(line, b',');
        let name = unquoted(pieces.next()?);
        if !name.starts_with(b"EventTrace") {
            return None;
        }
        let _time = pieces.next()?;
        let layout = self.preamble.header.layout(name, || pieces.count())?;
        let cpus = DumpRow::split(name, layout, pieces, &mut Vec::new()).number(Role::CpuCount)?;
        u16::try_from(cpus).ok().filter(|cpus| (1..=limits::CPUS).contains(cpus))
    }

    fn property<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.properties.iter().find(|it| it.name.eq_ignore_ascii_case(name))?.value.parse().ok()
    }

    /// The first place after `from` that cuts neither a stack nor a switch from its counters.
    fn block_end(&self, from: u64, space: &mut Vec<u8>) -> io::Result<u64> {
        let mut size = 16 << 10;
        loop {
            let text = self.data.read(from, size, space)?;
            // The first and last lines may be parts only.
            let mut whole =
                lines(text).filter(|&(at, line)| at > 0 && at + line.len() < text.len());
            let end = whole.find_map(|(at, line)| {
                let mut pieces = Pieces::new(line, self.separator).map(unquoted);
                let name = pieces.next()?;
                let _time = number(pieces.next()?)?;
                match name {
                    b"CSwitch" => Some(at + line.len()),
                    b"Stack" => number(pieces.nth(1)?).is_none_or(|frame| frame == 1).then_some(at),
                    _ => Some(at),
                }
            });
            // A hole can be longer than any line. Each block gets a part of it.
            let in_hole = || memchr::memmem::find(text, &[0; 4]).map(|start| start + 2);
            match end.or_else(in_hole) {
                Some(end) => return Ok(from + end as u64),
                None if text.len() < size => return Ok(self.data.size()),
                None if size >= limits::LINE_BYTES => {
                    let place = Place::Line(self.line_at(from)?);
                    let limit = size >> 20;
                    return Err(io::Error::other(format!(
                        "{place}a line, or the rows of one stack, are longer than {limit} MiB"
                    )));
                }
                None => size *= 4,
            }
        }
    }

    /// Lines are counted only for messages, so that blocks can be read in any order.
    fn line_at(&self, offset: u64) -> io::Result<u64> {
        let mut space = Vec::new();
        let mut line = 1;
        for start in (0..offset).step_by(BLOCK_BYTES as usize) {
            let text =
                self.data.read(start, (offset - start).min(BLOCK_BYTES) as usize, &mut space)?;
            line += memchr::memchr_iter(b'\n', text).count() as u64;
        }
        Ok(line)
    }

    /// The type with `key`, which is its number of fields in two bytes and then its row's name.
    fn event_type(&self, key: &[u8]) -> EventType {
        let Some((&count, name)) = key.split_first_chunk() else { return EventType::default() };
        let count = usize::from(u16::from_le_bytes(count));
        let header = &self.preamble.header;
        let layout = header.layout(name, || count).unwrap_or(header.unknown());
        let field = |at: usize| Field {
            name: layout.columns.get(at).cloned().unwrap_or_else(|| format!("Field{}", at + 2)),
            field_type: FieldType::LongText,
            count: Count::One,
        };
        let name = escape_invalid(name);
        let (provider, name) = match name.split_once('/') {
            Some(parts) if layout.kind == RowKind::Other => parts,
            _ => ("", &*name),
        };
        let fields = (0..count).map(field).collect();
        EventType { provider: provider.into(), name: name.into(), fields }
    }
}

impl Source for Dump {
    fn platform(&self) -> &'static dyn Platform {
        &Windows
    }

    fn size(&self) -> u64 {
        self.data.size()
    }

    fn blocks(&self) -> Box<dyn Iterator<Item = io::Result<Block>> + Send + '_> {
        let mut next = 0;
        let mut space = Vec::new();
        Box::new(std::iter::from_fn(move || {
            let offset = next;
            if offset >= self.data.size() {
                return None;
            }
            let end = self.block_end(offset + BLOCK_BYTES, &mut space);
            // No block follows an error.
            next = *end.as_ref().unwrap_or(&u64::MAX);
            Some(end.map(|end| Block { file: 0, offset, size: end - offset }))
        }))
    }

    fn read(
        &self,
        block: Block,
        [space, _]: &mut [Vec<u8>; 2],
        out: &mut Collector,
    ) -> io::Result<()> {
        let text = self.data.read(block.offset, block.size as usize, space)?;
        let has_holes = has_hole(text);
        let mut reader = BlockReader::new(&self.preamble, out);
        let mut restorer = self.restorer();
        let mut fields = Vec::new();
        let mut first_undecodable = None;
        for (at, line) in lines(text) {
            let offset = block.offset + at as u64;
            let outcome = if has_holes && has_hole(line) {
                reader.out().records_lost(None);
                Err(HOLE)
            } else if let Some(cut_row) = self.cut_row.as_ref().filter(|it| it.offset == offset) {
                Err(cut_row.cause)
            } else if let Some(restorer) = &mut restorer {
                reader.add_line(restorer.restore(line), offset, &mut Vec::new())
            } else {
                reader.add_line(line, offset, &mut fields)
            };
            if reader.met_undecodable() {
                first_undecodable.get_or_insert(offset);
            }
            let Err(cause) = outcome else { continue };
            reader.lose_line();
            let continues_hole = at == 0 && block.offset > 0 && line.starts_with(&[0]);
            if !continues_hole {
                reader.out().problem(Problem { file: 0, offset, cause });
            }
        }
        reader.finish();
        if let Some(offset) = first_undecodable {
            self.first_undecodable.fetch_min(offset, Relaxed);
        }
        Ok(())
    }

    fn event_types(&self, keys: &[Vec<u8>], _: &[Vec<u8>]) -> Vec<EventType> {
        keys.iter().map(|key| self.event_type(key)).collect()
    }

    fn describe(
        &self,
        recording: &mut Recording,
        first: &[Problem],
        count: u64,
        ledger: &mut Ledger,
    ) -> io::Result<()> {
        recording.os_version = self.property("OS Version").unwrap_or_default();
        recording.lost_events = self.property("Events Lost").unwrap_or(0);
        recording.lost_buffers = self.property("Buffers lost").unwrap_or(0);
        recording.start_unix_ns = self.property("Trace Start").and_then(units::filetime_to_unix_ns);
        let mut faults = Faults::default();
        for problem in first {
            faults.unread(self.line_at(problem.offset)?, problem.cause);
        }
        let offset = self.first_undecodable.load(Relaxed);
        if offset != u64::MAX {
            faults.undecodable(self.line_at(offset)?);
        }
        faults.report(ledger);
        if count > first.len() as u64 {
            ledger.unread(format!("{} lines in all are left out", units::count(count)));
        }
        Ok(())
    }
}
