//! Writes recordings and samples as segments.

use std::io::Write;
use std::sync::mpsc::{SyncSender, sync_channel};

use stackpipe_model::{EventBatch, Events, Importer, Ledger, Result, Rows, Samples, Tables};

use crate::dictionary::{CHUNK_ENTRIES, Sent};
use crate::framing::ChunkWriter;
use crate::generated::chunk::Body;
use crate::generated::header::Content;
use crate::{events, generated as wire, header, ledger, samples, symbols};

const CHUNK_ROWS: usize = 4096;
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
        self.define(&events.tables)?;
        let routine = |&(thread, frame): &(_, _)| wire::StartRoutine {
            thread: u32::from(thread),
            frame: u32::from(frame),
        };
        for routines in events.recording.start_routines.chunks(CHUNK_ENTRIES) {
            let start_routines = routines.iter().map(routine).collect();
            let chunk = wire::Dictionary { start_routines, ..Default::default() };
            self.chunks.write(Body::Dictionary(chunk))?;
        }
        // Encoding and writing take as long as reading, so they get a thread of their own.
        let (Self { chunks, sent, .. }, (sender, parts)) = (self, sync_channel(8));
        let count = std::thread::scope(|scope| {
            let writing = scope
                .spawn(|| parts.into_iter().try_for_each(|part: Part| chunks.write(part.encode())));
            let read = send_events(&mut events, sent, sender);
            writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)).and(read)
        })?;
        Ok(Written { tables: events.tables, ledger: events.ledger, count })
    }

    /// Writes all of `samples`. The bytes depend only on their content and order.
    pub fn samples(&mut self, mut samples: Samples) -> Result<Written> {
        self.begin(Content::Schema(header::encode_schema(samples.schema.clone())))?;
        let (mut tables, mut importer) = (Tables::default(), Importer::default());
        let (mut read, mut chunk, mut count) = (Rows::default(), Rows::default(), 0);
        while samples.read(&mut read)? {
            count += read.samples.len() as u64;
            for (sample, values) in read.iter() {
                chunk.push(importer.sample(&samples.tables, &mut tables, sample), values);
                if chunk.samples.len() == CHUNK_ROWS {
                    self.rows(std::mem::take(&mut chunk), &tables)?;
                }
            }
        }
        self.rows(chunk, &tables)?;
        importer.symbols(&samples.tables, &mut tables);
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

    fn define(&mut self, tables: &Tables) -> Result<()> {
        while let Some(chunk) = self.sent.next_chunk(tables) {
            self.chunks.write(Body::Dictionary(chunk))?;
        }
        Ok(())
    }

    fn rows(&mut self, rows: Rows, tables: &Tables) -> Result<()> {
        self.define(tables)?;
        if rows.is_empty() {
            Ok(())
        } else {
            self.chunks.write(Body::Samples(samples::encode(rows)))
        }
    }
}

/// What the writing thread makes a chunk of.
enum Part {
    Dictionary(wire::Dictionary),
    /// With their classes.
    Events(EventBatch, Vec<u8>),
}

impl Part {
    fn encode(self) -> Body {
        match self {
            Self::Dictionary(chunk) => Body::Dictionary(chunk),
            Self::Events(mut batch, classes) => Body::Events(events::encode(&mut batch, classes)),
        }
    }
}

/// Returns the number of events. It stops early if the receiver has, which then has the error.
fn send_events(events: &mut Events, sent: &mut Sent, sender: SyncSender<Part>) -> Result<u64> {
    let (mut batch, mut count) = (EventBatch::default(), 0);
    while events.read(&mut batch)? {
        count += batch.events.len() as u64;
        let classes = events::classes(&batch, &events.tables);
        let rows = (!classes.is_empty()).then(|| Part::Events(batch.take(), classes));
        let definitions =
            std::iter::from_fn(|| sent.next_chunk(&events.tables).map(Part::Dictionary));
        if definitions.chain(rows).try_for_each(|part| sender.send(part).ok()).is_none() {
            break;
        }
    }
    Ok(count)
}
