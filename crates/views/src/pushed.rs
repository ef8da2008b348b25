//! Runs a view on events that its caller reads, so that several views can share one pass.

use std::cell::Cell;
use std::rc::Rc;

use stackpipe_model::{
    Event, EventBatch, EventSource, Events, Ledger, Needs, Recording, Result, Rows, SampleSource,
    Samples, Schema, Tables,
};

use crate::{ViewOptions, view};

/// A view to which batches are pushed. It gives the same samples as [`view`].
pub struct PushedView {
    needs: Needs,
    inbox: Inbox,
    /// Each read takes one batch from the inbox.
    samples: Box<dyn SampleSource>,
    schema: Schema,
    ledger: Ledger,
    rows: Rows,
}

/// The next batch. To find none is the end of the events.
#[derive(Clone, Default)]
struct Inbox(Rc<Cell<Option<EventBatch>>>);

impl EventSource for Inbox {
    fn read(&mut self, _: &mut Tables, _: &mut Ledger, batch: &mut EventBatch) -> Result<bool> {
        let Some(next) = self.0.take() else { return Ok(false) };
        *batch = next;
        Ok(true)
    }
}

impl PushedView {
    /// Starts the view that `options` choose, on a recording that was opened with at least
    /// [`ViewOptions::needs`].
    pub fn new(recording: &Recording, tables: &mut Tables, options: &ViewOptions) -> Result<Self> {
        let inbox = Inbox::default();
        let events = Events {
            recording: recording.clone(),
            tables: std::mem::take(tables),
            ledger: Ledger::default(),
            source: Box::new(inbox.clone()),
        };
        let Samples { schema, tables: returned, ledger, source } = view(events, options)?;
        *tables = returned;
        let needs = options.needs()?;
        Ok(Self { needs, inbox, samples: source, schema, ledger, rows: Rows::default() })
    }

    /// What its samples measure.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// Reads `batch`, and hands the selected samples that are settled to `take`.
    pub fn push(
        &mut self,
        tables: &mut Tables,
        batch: &EventBatch,
        take: impl FnOnce(&Rows),
    ) -> Result<()> {
        let is_needed = |event: &&Event| {
            self.needs.classes.contains(event.detail.class(tables.threads[event.thread].is_idle()))
        };
        let events = batch.events.iter().filter(is_needed).cloned().collect();
        let payloads = if self.needs.named { batch.payloads.clone() } else { Vec::new() };
        let activities = batch.activities.clone();
        self.inbox.0.set(Some(EventBatch { events, payloads, activities }));
        self.read(tables)?;
        take(&self.rows);
        Ok(())
    }

    /// Hands the last samples to `take`, and returns what the view alone has to say.
    pub fn finish(mut self, tables: &mut Tables, mut take: impl FnMut(&Rows)) -> Result<Ledger> {
        while self.read(tables)? {
            take(&self.rows);
        }
        Ok(self.ledger)
    }

    fn read(&mut self, tables: &mut Tables) -> Result<bool> {
        self.rows.clear();
        self.samples.read(tables, &mut self.ledger, &mut self.rows)
    }
}
