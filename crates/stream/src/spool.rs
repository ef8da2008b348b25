//! Keeps events in a temporary file, for work that must see all of them before it gives the first.

use std::fs::File;
use std::io::{BufReader, Seek};

use stackpipe_model::{EventBatch, EventSource, Ledger, Needs, Result, Tables};

use crate::events;
use crate::framing::{ChunkReader, ChunkWriter};
use crate::generated::chunk::Body;
use crate::ids::Ids;

/// Events on their way into a temporary file. Their tables stay with the caller.
pub struct Spool {
    file: File,
    chunks: u64,
}

impl Spool {
    /// An empty one.
    pub fn new() -> Result<Self> {
        Ok(Self { file: tempfile::tempfile()?, chunks: 0 })
    }

    /// Adds the events of `batch`, and takes its payloads. `tables` must have their threads.
    pub fn push(&mut self, batch: &mut EventBatch, tables: &Tables) -> Result<()> {
        if batch.events.is_empty() {
            return Ok(());
        }
        let classes = events::classes(batch, tables);
        self.chunks += 1;
        ChunkWriter::new(&self.file).write(Body::Events(events::encode(batch, classes)))
    }

    /// The events again, with the ids that they had. `tables` must have an entry for each.
    pub fn into_source(mut self, tables: &Tables) -> Result<Box<dyn EventSource>> {
        self.file.rewind()?;
        Ok(Box::new(Spooled {
            reader: ChunkReader::new(BufReader::new(self.file)),
            chunks: self.chunks,
            ids: Ids::unchanged(tables),
            last_time: i64::MIN,
        }))
    }
}

struct Spooled {
    reader: ChunkReader<BufReader<File>>,
    /// How many are left.
    chunks: u64,
    ids: Ids,
    last_time: i64,
}

impl EventSource for Spooled {
    fn read(&mut self, _: &mut Tables, _: &mut Ledger, batch: &mut EventBatch) -> Result<bool> {
        if self.chunks == 0 {
            return Ok(false);
        }
        self.chunks -= 1;
        let decoded = match self.reader.read()? {
            Body::Events(chunk) => {
                events::decode(&chunk, &self.ids, Needs::everything(), &mut self.last_time, batch)
            }
            _ => Err("a temporary file changed while it was in use"),
        };
        decoded.map(|()| true).map_err(|cause| self.reader.invalid(cause))
    }
}
