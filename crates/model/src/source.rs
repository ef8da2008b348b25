//! Events and samples as they are read: batch by batch, so that memory does not grow with them.

use crate::{EventBatch, Ledger, Profile, Recording, Result, Rows, Schema, Tables};

/// A reader of events.
pub trait EventSource {
    /// Adds the next events to the empty `batch`, and what they refer to to `tables`. Returns false
    /// once there are no more; by then `ledger` and the symbols in `tables` are complete.
    fn read(
        &mut self,
        tables: &mut Tables,
        ledger: &mut Ledger,
        batch: &mut EventBatch,
    ) -> Result<bool>;
}

/// The events of one recording, in time order. Its event types, and every process and thread with
/// a record of its own, are in `tables` from the start.
pub struct Events<'a> {
    /// The machine and the extent of the recording.
    pub recording: Recording,
    /// What the ids stand for. Consumers may add to it.
    pub tables: Tables,
    /// What was lost so far. Consumers add to it.
    pub ledger: Ledger,
    /// The reader.
    pub source: Box<dyn EventSource + 'a>,
}

impl<'a> Events<'a> {
    /// Moves these events out, and leaves none.
    pub fn take(&mut self) -> Self {
        let none = Self {
            recording: Recording::default(),
            tables: Tables::default(),
            ledger: Ledger::default(),
            source: Box::new(EventBatch::default()),
        };
        std::mem::replace(self, none)
    }

    /// These events, each batch of which `edit` may look at, change or thin out.
    pub fn edited(self, edit: impl FnMut(&mut Tables, &mut EventBatch) -> Result<()> + 'a) -> Self {
        Self { source: Box::new(Edited { source: self.source, edit }), ..self }
    }

    /// Replaces `batch` with the next events, or returns false at the end.
    pub fn read(&mut self, batch: &mut EventBatch) -> Result<bool> {
        batch.clear();
        self.source.read(&mut self.tables, &mut self.ledger, batch)
    }
}

struct Edited<'a, F> {
    source: Box<dyn EventSource + 'a>,
    edit: F,
}

impl<F: FnMut(&mut Tables, &mut EventBatch) -> Result<()>> EventSource for Edited<'_, F> {
    fn read(
        &mut self,
        tables: &mut Tables,
        ledger: &mut Ledger,
        batch: &mut EventBatch,
    ) -> Result<bool> {
        let has_more = self.source.read(tables, ledger, batch)?;
        (self.edit)(tables, batch)?;
        Ok(has_more)
    }
}

/// One batch is a source too, which gives itself once.
impl EventSource for EventBatch {
    fn read(&mut self, _: &mut Tables, _: &mut Ledger, batch: &mut EventBatch) -> Result<bool> {
        *batch = std::mem::take(self);
        Ok(!batch.events.is_empty())
    }
}

/// A reader of samples.
pub trait SampleSource {
    /// Like [`EventSource::read`], for samples.
    fn read(&mut self, tables: &mut Tables, ledger: &mut Ledger, rows: &mut Rows) -> Result<bool>;
}

/// The samples of one recording or profile, not necessarily in time order.
pub struct Samples<'a> {
    /// What they measure.
    pub schema: Schema,
    /// What the ids stand for. Consumers may add to it.
    pub tables: Tables,
    /// What was lost so far. Consumers add to it.
    pub ledger: Ledger,
    /// The reader.
    pub source: Box<dyn SampleSource + 'a>,
}

impl Samples<'_> {
    /// Moves these samples out, and leaves none.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Profile::default().into())
    }

    /// Replaces `rows` with the next samples, or returns false at the end.
    pub fn read(&mut self, rows: &mut Rows) -> Result<bool> {
        rows.clear();
        self.source.read(&mut self.tables, &mut self.ledger, rows)
    }
}

impl SampleSource for Rows {
    fn read(&mut self, _: &mut Tables, _: &mut Ledger, rows: &mut Rows) -> Result<bool> {
        *rows = std::mem::take(self);
        Ok(!rows.is_empty())
    }
}

impl From<Profile> for Samples<'_> {
    fn from(Profile { schema, tables, ledger, rows }: Profile) -> Self {
        Self { schema, tables, ledger, source: Box::new(rows) }
    }
}
