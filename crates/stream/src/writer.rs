//! Writes recordings and samples as segments.

use std::io::Write;

use stackpipe_data::Consumer;
use stackpipe_model::{
    EventBatch, Events, FrameId, Importer, Ledger, Result, Rows, Samples, Tables, ThreadId,
};

use crate::dictionary::{CHUNK_ENTRIES, Sent};
use crate::framing::ChunkWriter;
use crate::generated::chunk::Body;
use crate::generated::header::Content;
use crate::{events, generated as wire, header, ledger, samples, symbols};

const CHUNK_ROWS: usize = 4096;
/// The rows whose stacks are fetched from memory together.
const FETCHED_ROWS: usize = 32;
const WAITING_CHUNKS: usize = 8;
/// Few, because a frame can have dozens of inlined functions with names of kilobytes.
const CHUNK_NAMED_FRAMES: usize = 128;

/// Writes a stream. After each segment's events or samples, the caller may name their frames and
/// then calls [`Self::end_segment`]; after the last segment, [`Self::finish`].
pub struct StreamWriter<W> {
    chunks: ChunkWriter<W>,
    sent: Sent,
    /// Held back, so that the last segment can carry what is learned after it.
    unwritten_end: Option<Ledger>,
    /// The ledgers of the ends that were written.
    reported: Ledger,
}

/// A segment that lacks only its symbols and its end.
pub struct Written {
    /// What the segment refers to.
    pub tables: Tables,
    /// What was lost on the way.
    pub ledger: Ledger,
    /// The number of its events or samples.
    pub count: u64,
}

impl<W: Write + Send> StreamWriter<W> {
    /// A writer that has written nothing yet.
    pub fn new(out: W) -> Self {
        Self {
            chunks: ChunkWriter::new(out),
            sent: Sent::default(),
            unwritten_end: None,
            reported: Ledger::default(),
        }
    }

    /// Writes all of `events`.
    pub fn events(&mut self, mut events: Events) -> Result<Written> {
        self.begin(Content::Recording(header::encode_recording(events.recording.clone())))?;
        let count = self.write_aside(|sent, writing| send_events(&mut events, sent, writing))?;
        Ok(Written { tables: events.tables, ledger: events.ledger, count })
    }

    /// Writes all of `samples`. The bytes depend only on their content and order.
    pub fn samples(&mut self, mut samples: Samples) -> Result<Written> {
        self.begin(Content::Schema(header::encode_schema(samples.schema.clone())))?;
        let mut tables = Tables::default();
        let count = self
            .write_aside(|sent, writing| send_samples(&mut samples, &mut tables, sent, writing))?;
        Ok(Written { tables, ledger: samples.ledger, count })
    }

    /// Writes the segment's symbols.
    pub fn end_segment(&mut self, written: Written) -> Result<()> {
        let named = written.tables.symbols.iter().filter(|(_, symbols)| !symbols.is_empty());
        let mut frames: Vec<_> =
            named.map(|(&frame, _)| frame).filter(|&frame| self.sent.has_frame(frame)).collect();
        frames.sort_unstable();
        for frames in frames.chunks(CHUNK_NAMED_FRAMES) {
            self.chunks.write(Body::Symbols(symbols::encode(frames, &written.tables)))?;
        }
        self.unwritten_end = Some(written.ledger);
        Ok(())
    }

    /// Ends the stream with `ledger` added to the last segment's, and returns the sum of all
    /// ledgers.
    pub fn finish(mut self, ledger: Ledger) -> Result<Ledger> {
        self.unwritten_end.as_mut().unwrap_or(&mut self.reported).merge(ledger);
        self.write_end()?;
        Ok(self.reported)
    }

    fn write_end(&mut self) -> Result<()> {
        let Some(ledger) = self.unwritten_end.take() else { return Ok(()) };
        self.reported.merge(ledger.clone());
        self.chunks.write(Body::End(ledger::encode(ledger)))
    }

    fn begin(&mut self, content: Content) -> Result<()> {
        self.write_end()?;
        self.sent = Sent::default();
        let is_cut = matches!(&content, Content::Recording(wire::Recording { cut: Some(cut), .. })
            if cut.classes != 0 || cut.stacks != 0);
        self.chunks.begin_segment(if is_cut { 2 } else { 1 })?;
        self.chunks.write(Body::Header(wire::Header { content: Some(content) }))
    }

    /// Encoding and writing take as long as reading, so they get a thread of their own, to which
    /// `send` hands the chunks.
    fn write_aside(
        &mut self,
        send: impl FnOnce(&mut Sent, &Writing) -> Result<u64>,
    ) -> Result<u64> {
        std::thread::scope(|scope| {
            let writing = Consumer::spawn(scope, WAITING_CHUNKS, |mut unencoded| {
                unencoded.try_for_each(|chunk: Unencoded| self.chunks.write(chunk.encode()))
            })?;
            let count = send(&mut self.sent, &writing);
            writing.finish()?;
            count
        })
    }
}

type Writing<'scope> = Consumer<'scope, Unencoded, Result<()>>;

/// What the writing thread makes a chunk of.
enum Unencoded {
    Dictionary(wire::Dictionary),
    Events { batch: EventBatch, classes: Vec<u8> },
    Samples(Rows),
}

impl Unencoded {
    fn encode(self) -> Body {
        match self {
            Self::Dictionary(chunk) => Body::Dictionary(chunk),
            Self::Events { mut batch, classes } => {
                Body::Events(events::encode(&mut batch, classes))
            }
            Self::Samples(rows) => Body::Samples(samples::encode(rows)),
        }
    }
}

fn send_definitions(tables: &Tables, sent: &mut Sent, writing: &Writing) -> Result<()> {
    while let Some(chunk) = sent.next_chunk(tables) {
        writing.send(Unencoded::Dictionary(chunk))?;
    }
    Ok(())
}

/// Returns the number of events.
fn send_events(events: &mut Events, sent: &mut Sent, writing: &Writing) -> Result<u64> {
    send_definitions(&events.tables, sent, writing)?;
    let routine = |&(thread, frame): &(ThreadId, FrameId)| wire::StartRoutine {
        thread: thread.0,
        frame: frame.0,
    };
    for routines in events.recording.start_routines.chunks(CHUNK_ENTRIES) {
        let start_routines = routines.iter().map(routine).collect();
        let chunk = wire::Dictionary { start_routines, ..Default::default() };
        writing.send(Unencoded::Dictionary(chunk))?;
    }
    let mut batch = EventBatch::default();
    let mut count = 0;
    while events.read(&mut batch)? {
        send_definitions(&events.tables, sent, writing)?;
        if !batch.events.is_empty() {
            count += batch.events.len() as u64;
            let classes = events::classes(&batch, &events.tables);
            writing.send(Unencoded::Events { batch: batch.take(), classes })?;
        }
    }
    Ok(count)
}

/// Copies what the samples refer to into `tables`, in the order of its first use. Returns the number
/// of samples.
fn send_samples(
    samples: &mut Samples,
    tables: &mut Tables,
    sent: &mut Sent,
    writing: &Writing,
) -> Result<u64> {
    let mut send_rows = |rows: Rows, tables: &Tables| -> Result<()> {
        send_definitions(tables, sent, writing)?;
        if !rows.is_empty() {
            writing.send(Unencoded::Samples(rows))?;
        }
        Ok(())
    };
    let mut importer = Importer::default();
    let mut read = Rows::default();
    let mut chunk = Rows::default();
    let mut count = 0;
    while samples.read(&mut read)? {
        count += read.samples.len() as u64;
        for (row, (sample, values)) in read.iter().enumerate() {
            if row % FETCHED_ROWS == 0 {
                for sample in read.samples[row..].iter().take(FETCHED_ROWS) {
                    importer.fetch(&samples.tables, sample.stack);
                }
            }
            chunk.push(importer.sample(&samples.tables, tables, sample), values);
            if chunk.samples.len() == CHUNK_ROWS {
                send_rows(std::mem::take(&mut chunk), tables)?;
            }
        }
    }
    send_rows(chunk, tables)?;
    importer.symbols(&samples.tables, tables);
    Ok(count)
}
