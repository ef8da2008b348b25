//! The marks and counters of a recording, for a caller that reads its events itself.

use stackpipe_model::{Class, EventBatch, Ledger, Needs, Recording, Result, Tables};

use crate::build::is_cut;
use crate::marks::Marks;
use crate::memory::CommittedMemory;
use crate::model::TimelineSink;
use crate::tracks::{Declared, Tracks};

/// Gives one sink the groups, tracks, marks and counters of one recording.
pub struct MarkFeed {
    marks: Marks,
    memory: Option<CommittedMemory>,
    declared: Declared,
    recording_end: i64,
}

impl MarkFeed {
    /// The events that it reads.
    pub fn needs() -> Needs {
        Marks::needs().and(CommittedMemory::needs()).with_unselected()
    }

    /// Starts on a recording. It has no counters if an earlier tool cut their events.
    pub fn new(recording: &Recording, tables: &Tables) -> Self {
        let has_memory = recording.census.count(Class::Virtual) > 0
            && !is_cut(recording, CommittedMemory::needs());
        Self {
            marks: Marks::new(recording, tables),
            memory: has_memory.then(|| CommittedMemory::new(recording)),
            declared: Declared::default(),
            recording_end: recording.span.end,
        }
    }

    /// Reads the next events.
    pub fn read(
        &mut self,
        batch: &EventBatch,
        tables: &Tables,
        sink: &mut dyn TimelineSink,
    ) -> Result<()> {
        let tracks = &mut Tracks::new(sink, &mut self.declared);
        self.marks.read(batch, tables, tracks)?;
        self.memory.as_mut().map_or(Ok(()), |memory| memory.read(batch, tables, tracks))
    }

    /// Ends, after the last events.
    pub fn finish(
        mut self,
        tables: &Tables,
        ledger: &mut Ledger,
        sink: &mut dyn TimelineSink,
    ) -> Result<()> {
        let tracks = &mut Tracks::new(sink, &mut self.declared);
        self.marks.finish(tables, tracks)?;
        let Some(memory) = self.memory else { return Ok(()) };
        memory.finish(self.recording_end, tables, ledger, tracks)
    }
}
