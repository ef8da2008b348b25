//! Reads a stream, segment by segment.

use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use stackpipe_model::{
    Error, EventBatch, EventSource, Events, Ledger, Needs, Result, Rows, SampleSource, Samples,
    Tables,
};

use crate::checked::Checked;
use crate::framing::ChunkReader;
use crate::generated::chunk::Body;
use crate::generated::header::Content;
use crate::ids::Ids;
use crate::{events, generated as wire, header, ledger, samples, symbols};

const MISPLACED: &str = "a chunk is out of place";

/// Reads a stream. It shares its input with the segment that it gave last.
pub struct StreamReader<R> {
    input: Arc<Mutex<SharedInput<R>>>,
}

struct SharedInput<R> {
    chunks: ChunkReader<R>,
    /// The number of the segment that is begun and not read to its end, if there is one.
    open_segment: Option<u64>,
    segments_begun: u64,
}

/// What one recording or profile holds.
#[expect(clippy::large_enum_variant, reason = "there is one at a time")]
pub enum Segment<'a> {
    /// Events.
    Events(Events<'a>),
    /// Samples.
    Samples(Samples<'a>),
}

/// The segments of a stream, as [`StreamReader::segments`] gives them.
pub struct Segments<R> {
    reader: StreamReader<R>,
    needs: Needs,
    has_failed: bool,
}

impl<R: Read + 'static> Iterator for Segments<R> {
    type Item = Result<Segment<'static>>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.has_failed {
            return None;
        }
        let segment = self.reader.next_segment(self.needs);
        self.has_failed = segment.is_err();
        segment.transpose()
    }
}

impl<R: Read> StreamReader<R> {
    /// A reader that has read nothing yet. `input` should be buffered.
    pub fn new(input: R) -> Self {
        let chunks = ChunkReader::new(input);
        let input = SharedInput { chunks, open_segment: None, segments_begun: 0 };
        Self { input: Arc::new(Mutex::new(input)) }
    }

    /// What [`Self::next_segment`] gives, up to the end or the first error.
    pub fn segments(self, needs: Needs) -> Segments<R> {
        Segments { reader: self, needs, has_failed: false }
    }

    /// The next segment, or none at the end. If it has events, it gives those that `needs` asks
    /// for. What is left of the last segment is skipped, and reading it later is an error.
    pub fn next_segment<'a>(&mut self, needs: Needs) -> Result<Option<Segment<'a>>>
    where
        R: 'a,
    {
        let mut input = lock(&self.input);
        let Some(content) = input.begin_segment()? else { return Ok(None) };
        let source = SegmentSource {
            input: Arc::clone(&self.input),
            number: input.segments_begun,
            has_ended: false,
            ids: Ids::default(),
        };
        drop(input);
        let segment = match content {
            Content::Recording(recording) => Segment::Events(source.into_events(recording, needs)?),
            Content::Schema(schema) => Segment::Samples(source.into_samples(schema)?),
        };
        Ok(Some(segment))
    }
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<R: Read> SharedInput<R> {
    /// The header of the next segment, or none at the end.
    fn begin_segment(&mut self) -> Result<Option<Content>> {
        while self.open_segment.is_some() {
            self.next_chunk()?;
        }
        if !self.chunks.begin_segment()? {
            return Ok(None);
        }
        self.segments_begun += 1;
        self.open_segment = Some(self.segments_begun);
        match self.next_chunk()? {
            Body::Header(wire::Header { content: Some(content) }) => Ok(Some(content)),
            _ => Err(self.chunks.invalid("it has no header")),
        }
    }

    fn next_chunk(&mut self) -> Result<Body> {
        let chunk = self.chunks.read()?;
        if matches!(chunk, Body::End(_)) {
            self.open_segment = None;
        }
        Ok(chunk)
    }
}

/// The chunks of one segment after its header.
struct SegmentSource<R> {
    input: Arc<Mutex<SharedInput<R>>>,
    number: u64,
    has_ended: bool,
    ids: Ids,
}

impl<R: Read> SegmentSource<R> {
    fn into_events<'a>(mut self, recording: wire::Recording, needs: Needs) -> Result<Events<'a>>
    where
        R: 'a,
    {
        let mut recording = self.check(header::decode_recording(recording))?;
        let mut tables = Tables::default();
        let mut ledger = Ledger::default();
        let first_chunk = self.next_data(&mut tables, &mut ledger)?;
        self.ids.events_have_begun = true;
        recording.start_routines = std::mem::take(&mut self.ids.start_routines);
        for cut in &mut recording.cut.weights {
            cut.event_type = self.check(self.ids.event_types.get(cut.event_type.0))?;
        }
        let source = EventChunks { segment: self, first_chunk, needs, last_time: i64::MIN };
        Ok(Events { recording, tables, ledger, source: Box::new(source) })
    }

    fn into_samples<'a>(self, schema: wire::Schema) -> Result<Samples<'a>>
    where
        R: 'a,
    {
        let schema = self.check(header::decode_schema(schema))?;
        let source = Box::new(SampleChunks { segment: self, columns: schema.columns.len() });
        Ok(Samples { schema, tables: Tables::default(), ledger: Ledger::default(), source })
    }

    fn check<T>(&self, checked: Checked<T>) -> Result<T> {
        checked.map_err(|cause| lock(&self.input).chunks.invalid(cause))
    }

    fn next_chunk(&self) -> Result<Body> {
        let mut input = lock(&self.input);
        if input.open_segment != Some(self.number) {
            return Err(Error::Refused("the stream has moved on to a later segment".into()));
        }
        input.next_chunk()
    }

    /// Takes in all chunks up to the next with events or samples; none at the segment's end.
    fn next_data(&mut self, tables: &mut Tables, ledger: &mut Ledger) -> Result<Option<Body>> {
        while !self.has_ended {
            match self.next_chunk()? {
                Body::Dictionary(chunk) => {
                    let added = self.ids.add(chunk, tables);
                    self.check(added)?;
                }
                Body::Symbols(chunk) => self.check(symbols::decode(chunk, &self.ids, tables))?,
                Body::End(end) => {
                    ledger::decode(end, ledger);
                    self.has_ended = true;
                }
                data => return Ok(Some(data)),
            }
        }
        Ok(None)
    }
}

struct EventChunks<R> {
    segment: SegmentSource<R>,
    /// Read early, to get past the dictionaries before it.
    first_chunk: Option<Body>,
    needs: Needs,
    last_time: i64,
}

impl<R: Read> EventSource for EventChunks<R> {
    fn read(
        &mut self,
        tables: &mut Tables,
        ledger: &mut Ledger,
        batch: &mut EventBatch,
    ) -> Result<bool> {
        let chunk = match self.first_chunk.take() {
            None => self.segment.next_data(tables, ledger)?,
            first => first,
        };
        let decoded = match chunk {
            None => return Ok(false),
            Some(Body::Events(chunk)) => {
                events::decode(&chunk, &self.segment.ids, self.needs, &mut self.last_time, batch)
            }
            Some(_) => Err(MISPLACED),
        };
        self.segment.check(decoded)?;
        Ok(true)
    }
}

struct SampleChunks<R> {
    segment: SegmentSource<R>,
    columns: usize,
}

impl<R: Read> SampleSource for SampleChunks<R> {
    fn read(&mut self, tables: &mut Tables, ledger: &mut Ledger, rows: &mut Rows) -> Result<bool> {
        let decoded = match self.segment.next_data(tables, ledger)? {
            None => return Ok(false),
            Some(Body::Samples(chunk)) => samples::decode(chunk, &self.segment.ids, self.columns),
            Some(_) => Err(MISPLACED),
        };
        *rows = self.segment.check(decoded)?;
        Ok(true)
    }
}
