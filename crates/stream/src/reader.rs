//! Reads a stream, segment by segment.

use std::io::Read;

use stackpipe_model::{
    EventBatch, EventSource, Events, Ledger, Needs, Result, Rows, SampleSource, Samples, Tables,
};

use crate::dictionary::Ids;
use crate::framing::ChunkReader;
use crate::generated::chunk::Body;
use crate::generated::header::Content;
use crate::{Checked, events, generated as wire, header, samples, trailer};

const MISPLACED: &str = "a chunk is out of place";

/// Reads a stream.
pub struct StreamReader<R> {
    chunks: ChunkReader<R>,
    /// The last segment was not read to its end.
    is_inside_segment: bool,
}

/// What one recording or profile holds.
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Segment<'a> {
    /// Events.
    Events(Events<'a>),
    /// Samples.
    Samples(Samples<'a>),
}

impl<R: Read> StreamReader<R> {
    /// A reader that has read nothing yet. `input` should be buffered.
    pub fn new(input: R) -> Self {
        Self { chunks: ChunkReader::new(input), is_inside_segment: false }
    }

    /// The next segment, or none at the end. If it has events, it gives those that `needs` asks
    /// for.
    pub fn next_segment(&mut self, needs: Needs) -> Result<Option<Segment<'_>>> {
        while self.is_inside_segment {
            self.is_inside_segment = !matches!(self.chunks.read()?, Body::End(_));
        }
        if !self.chunks.begin_segment()? {
            return Ok(None);
        }
        self.is_inside_segment = true;
        let Body::Header(wire::Header { content: Some(content) }) = self.chunks.read()? else {
            return Err(self.chunks.invalid("it has no header"));
        };
        let (mut tables, mut ledger) = (Tables::default(), Ledger::default());
        let mut body = SegmentBody {
            stream: self,
            ids: Ids::default(),
            peeked: None,
            needs,
            now: i64::MIN,
            width: 0,
        };
        Ok(Some(match content {
            Content::Recording(recording) => {
                let mut recording = body.check(header::decode_recording(recording))?;
                body.peeked = body.next_data(&mut tables, &mut ledger)?;
                recording.start_routines = std::mem::take(&mut body.ids.start_routines);
                for cut in &mut recording.cut.weights {
                    cut.event_type = body.check(body.ids.event_types.get(cut.event_type.0))?;
                }
                Segment::Events(Events { recording, tables, ledger, source: Box::new(body) })
            }
            Content::Schema(schema) => {
                let schema = body.check(header::decode_schema(schema))?;
                body.width = schema.columns.len();
                Segment::Samples(Samples { schema, tables, ledger, source: Box::new(body) })
            }
        }))
    }
}

struct SegmentBody<'a, R> {
    stream: &'a mut StreamReader<R>,
    ids: Ids,
    /// The first events, which were read to get past the dictionaries before them.
    peeked: Option<Body>,
    needs: Needs,
    now: i64,
    width: usize,
}

impl<R: Read> SegmentBody<'_, R> {
    fn check<T>(&self, checked: Checked<T>) -> Result<T> {
        checked.map_err(|cause| self.stream.chunks.invalid(cause))
    }

    /// Takes in all chunks up to the next with events or samples; none at the segment's end.
    fn next_data(&mut self, tables: &mut Tables, ledger: &mut Ledger) -> Result<Option<Body>> {
        while self.peeked.is_none() && self.stream.is_inside_segment {
            let taken = match self.stream.chunks.read()? {
                Body::Dictionary(chunk) => self.ids.add(chunk, tables),
                Body::Symbols(chunk) => trailer::decode_symbols(chunk, &self.ids, tables),
                Body::End(end) => {
                    trailer::decode_end(end, ledger);
                    self.stream.is_inside_segment = false;
                    Ok(())
                }
                data => return Ok(Some(data)),
            };
            self.check(taken)?;
        }
        Ok(self.peeked.take())
    }
}

impl<R: Read> EventSource for SegmentBody<'_, R> {
    fn read(
        &mut self,
        tables: &mut Tables,
        ledger: &mut Ledger,
        batch: &mut EventBatch,
    ) -> Result<bool> {
        let decoded = match self.next_data(tables, ledger)? {
            None => return Ok(false),
            Some(Body::Events(chunk)) => {
                events::decode(&chunk, &self.ids, self.needs, &mut self.now, batch)
            }
            Some(_) => Err(MISPLACED),
        };
        self.check(decoded.map(|()| true))
    }
}

impl<R: Read> SampleSource for SegmentBody<'_, R> {
    fn read(&mut self, tables: &mut Tables, ledger: &mut Ledger, rows: &mut Rows) -> Result<bool> {
        let decoded = match self.next_data(tables, ledger)? {
            None => return Ok(false),
            Some(Body::Samples(chunk)) => samples::decode(chunk, &self.ids, self.width),
            Some(_) => Err(MISPLACED),
        };
        *rows = self.check(decoded)?;
        Ok(true)
    }
}
