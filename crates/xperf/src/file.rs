//! A dump as a source of records.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use stackpipe_data::Data;
use stackpipe_fields::{Count, Field, FieldType};
use stackpipe_formats::text::{Faults, HOLE, has_hole, spelled};
use stackpipe_model::{EventType, Ledger, Place, Recording, Result, limits, units};
use stackpipe_trace::{Block, Collector, Problem, Source};

use crate::bounds::Bounds;
use crate::cut;
use crate::events::BlockReader;
use crate::header::{Header, Kind, Role};
use crate::resaved::{Restorer, is_resaved};
use crate::row::{Pieces, Row, lines, number, unquoted};

const BLOCK_BYTES: u64 = 256 << 10;
/// A file without `EndHeader` can have rows of column names anywhere in this much.
const LOOSE_HEADER_BYTES: usize = 256 << 10;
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
    let header = Header::new();
    let mut has_begun = false;
    lines(head).take(100).find_map(|(_, line)| {
        has_begun |= line.trim_ascii().starts_with(b"BeginHeader");
        SEPARATORS.into_iter().find(|&separator| {
            let mut pieces = Pieces::new(line, separator).map(unquoted);
            let (name, time) =
                (pieces.next().unwrap_or_default(), pieces.next().unwrap_or_default());
            let is_known = header.layout(name, || 0).is_some() && pieces.nth(1).is_some();
            time == b"TimeStamp" && (has_begun || is_known) || is_known && number(time).is_some()
        })
    })
}

/// The text of one dump, in UTF-8. Give it to [`stackpipe_trace::open`].
pub struct Dump {
    data: Data,
    separator: u8,
    is_resaved: bool,
    pub(crate) bounds: Bounds,
    /// The last row, if it is cut.
    cut_row: Option<Problem>,
    pub(crate) header: Header,
    pub(crate) header_end: u64,
    /// The `name: value` pairs of the line that describes the trace.
    facts: Vec<(String, String)>,
    pub(crate) pointer_size: Option<u64>,
    first_undecodable: AtomicU64,
}

impl Dump {
    /// Reads the header.
    pub fn new(data: Data) -> Result<Self> {
        let mut space = Vec::new();
        let mut size = LOOSE_HEADER_BYTES;
        let head = loop {
            let head = data.read(0, size, &mut space)?;
            let [begins, ends] =
                [&b"BeginHeader"[..], b"EndHeader"].map(|word| memchr::memmem::find(head, word));
            let is_whole = begins.is_none() || ends.is_some_and(|end| end + 4096 < head.len());
            if is_whole || head.len() < size || size >= limits::LINE_BYTES {
                break head.len();
            }
            size *= 4;
        };
        let head = &space[..head];
        let separator = separator(head)
            .ok_or_else(|| Place::Whole.invalid("it has no row of xperf dumper text"))?;
        let (header, first_undecodable) = (Header::new(), AtomicU64::new(u64::MAX));
        let mut dump = Self {
            data,
            separator,
            is_resaved: is_resaved(head, separator),
            bounds: Bounds::default(),
            cut_row: None,
            header,
            header_end: 0,
            facts: Vec::new(),
            pointer_size: None,
            first_undecodable,
        };
        dump.read_header(head);
        dump.pointer_size = dump.fact("PointerSize");
        dump.check_ends(head)?;
        Ok(dump)
    }

    /// Sets the bounds of the times, and finds out whether the last row is cut.
    fn check_ends(&mut self, head: &[u8]) -> io::Result<()> {
        let (start, mut space) = (self.data.size().saturating_sub(TAIL_BYTES as u64), Vec::new());
        let tail = self.data.read(start, TAIL_BYTES, &mut space)?;
        if let Some(length) = self.fact::<String>("Trace Length") {
            self.bounds.limit_times(&length, [head, tail], self.separator);
        }
        let unended = memchr::memrchr2(b'\n', b'\r', tail).map_or(0, |end| end + 1);
        let (earlier, row) = tail.split_at(unended);
        let mut restorer = self.restorer();
        let row = restorer.as_mut().map_or(row, |restorer| restorer.restore(row));
        let offset = start + unended as u64;
        self.cut_row =
            cut::cause(row, earlier, &self.header).map(|cause| Problem { file: 0, offset, cause });
        Ok(())
    }

    fn restorer(&self) -> Option<Restorer> {
        self.is_resaved.then(|| Restorer::new(self.separator))
    }

    fn read_header(&mut self, head: &[u8]) {
        let mut has_ended = false;
        let (mut restorer, mut cpus) = (self.restorer(), None);
        for (at, line) in lines(head).filter(|(_, line)| !has_hole(line)) {
            let line = restorer.as_mut().map_or(line, |restorer| restorer.restore(line));
            cpus = cpus.max(self.stated_cpus(line));
            let mut pieces = Pieces::new(line, b',').map(unquoted);
            let name = pieces.next().unwrap_or_default();
            if name.starts_with(b"OS Version:") && self.facts.is_empty() {
                let pair = |piece| {
                    spelled(piece)
                        .split_once(':')
                        .map(|(key, value)| (key.into(), value.trim().into()))
                };
                self.facts = [name].into_iter().chain(pieces).filter_map(pair).collect();
            } else if !has_ended
                && pieces.next().is_some_and(|time| time.eq_ignore_ascii_case(b"TimeStamp"))
            {
                self.header.declare(name, pieces.map(|column| spelled(column).into()).collect());
            } else if !has_ended && matches!(name, b"BeginHeader" | b"EndHeader") {
                (self.header_end, has_ended) = (at as u64, name == b"EndHeader");
            }
        }
        self.bounds.cpus = cpus.unwrap_or(limits::CPUS);
    }

    /// The number of CPUs in `line`, if it is the row for the header of an ETL file.
    fn stated_cpus(&self, line: &[u8]) -> Option<u16> {
        let mut pieces = Pieces::new(line, b',');
        let name = Some(unquoted(pieces.next()?)).filter(|name| name.starts_with(b"EventTrace"))?;
        pieces.next()?;
        let layout = self.header.layout(name, || pieces.count())?;
        let cpus = Row::split(name, layout, pieces, &mut Vec::new()).number(Role::CpuCount)?;
        u16::try_from(cpus).ok().filter(|cpus| (1..=limits::CPUS).contains(cpus))
    }

    fn fact<T: std::str::FromStr>(&self, name: &str) -> Option<T> {
        self.facts.iter().find(|fact| fact.0.eq_ignore_ascii_case(name))?.1.parse().ok()
    }

    pub(crate) fn note_undecodable(&self, offset: u64) {
        self.first_undecodable.fetch_min(offset, Relaxed);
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
                let (name, _time) = (pieces.next()?, number(pieces.next()?)?);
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
                    let (place, limit) = (Place::Line(self.line_at(from)?), size >> 20);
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
        let (mut space, mut line) = (Vec::new(), 1);
        for start in (0..offset).step_by(BLOCK_BYTES as usize) {
            let text =
                self.data.read(start, (offset - start).min(BLOCK_BYTES) as usize, &mut space)?;
            line += memchr::memchr_iter(b'\n', text).count() as u64;
        }
        Ok(line)
    }
}

impl Source for Dump {
    fn size(&self) -> u64 {
        self.data.size()
    }

    fn blocks(&self) -> Box<dyn Iterator<Item = io::Result<Block>> + Send + '_> {
        let (mut next, mut space) = (0, Vec::new());
        Box::new(std::iter::from_fn(move || {
            let offset = Some(next).filter(|&next| next < self.data.size())?;
            let end = self.block_end(offset + BLOCK_BYTES, &mut space);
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
        let (mut reader, mut fields) = (BlockReader::new(self, out), Vec::new());
        let text = self.data.read(block.offset, block.size as usize, space)?;
        let (has_holes, mut restorer) = (has_hole(text), self.restorer());
        for (at, line) in lines(text) {
            reader.offset = block.offset + at as u64;
            let read = if has_holes && has_hole(line) {
                reader.out.records_lost(None);
                Err(HOLE)
            } else if let Some(cut) = self.cut_row.as_ref().filter(|it| it.offset == reader.offset)
            {
                Err(cut.cause)
            } else if let Some(restorer) = &mut restorer {
                reader.line(restorer.restore(line), &mut Vec::new())
            } else {
                reader.line(line, &mut fields)
            };
            let Err(cause) = read else { continue };
            reader.lose_row();
            let continues_hole = at == 0 && block.offset > 0 && line.starts_with(&[0]);
            if !continues_hole {
                reader.out.problem(Problem { file: 0, offset: reader.offset, cause });
            }
        }
        reader.close_stack();
        Ok(())
    }

    fn event_types(&self, keys: &[Vec<u8>], _: &[Vec<u8>]) -> Vec<EventType> {
        let describe = |key: &Vec<u8>| {
            let (&count, name) = key.split_first_chunk()?;
            let count = usize::from(u16::from_le_bytes(count));
            let layout = self.header.layout(name, || count).unwrap_or(self.header.unknown());
            let column =
                |at| layout.columns.get(at).cloned().unwrap_or_else(|| format!("Field{}", at + 2));
            let fields = (0..count).map(|at| Field {
                name: column(at),
                field_type: FieldType::LongText,
                count: Count::One,
            });
            let name = spelled(name);
            let (provider, name) =
                name.split_once('/').filter(|_| layout.kind == Kind::Other).unwrap_or(("", &name));
            Some(EventType {
                provider: provider.into(),
                name: name.into(),
                fields: fields.collect(),
            })
        };
        keys.iter().map(|key| describe(key).unwrap_or_default()).collect()
    }

    fn describe(
        &self,
        recording: &mut Recording,
        first: &[Problem],
        count: u64,
        ledger: &mut Ledger,
    ) -> io::Result<()> {
        recording.os_version = self.fact("OS Version").unwrap_or_default();
        recording.lost_events = self.fact("Events Lost").unwrap_or(0);
        recording.lost_buffers = self.fact("Buffers lost").unwrap_or(0);
        recording.start_unix_ns = self.fact("Trace Start").and_then(units::filetime_to_unix_ns);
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
