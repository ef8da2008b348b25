//! Gives events tables of their own, which hold only what they refer to.

use stackpipe_model::{
    Detail, EventBatch, EventType, EventTypeId, Events, Importer, Process, Result, RuntimeWork,
    Tables, Thread,
};
use stackpipe_stream::Spool;

/// Events that wait in a temporary file until their tables are complete.
pub struct Compacted {
    spool: Spool,
    importer: Importer,
    tables: Tables,
}

impl Compacted {
    /// No events yet.
    pub fn new() -> Result<Self> {
        Ok(Self { spool: Spool::new()?, importer: Importer::default(), tables: Tables::default() })
    }

    /// Adds the events of `batch`, whose ids are those of `from`, and gives them their new ids.
    pub fn push(&mut self, batch: &mut EventBatch, from: &Tables) -> Result<()> {
        let Self { spool, importer, tables } = self;
        for event in &mut batch.events {
            event.stack = importer.stack(from, tables, event.stack);
            event.event_type = importer.event_type(from, tables, event.event_type);
            match &mut event.detail {
                Detail::Counter { counter, .. } | Detail::CounterSample { counter, .. } => {
                    *counter = importer.text(from, tables, *counter);
                }
                Detail::Cost(cost) => {
                    cost.subject = importer.text(from, tables, cost.subject);
                    cost.variant = importer.text(from, tables, cost.variant);
                }
                Detail::Runtime(RuntimeWork::Jit(compilation)) => {
                    compilation.method = importer.text(from, tables, compilation.method);
                    compilation.assembly = importer.text(from, tables, compilation.assembly);
                }
                _ => {}
            }
        }
        spool.push(batch, from)
    }

    /// The events that were added, in place of those of `read`, which was read to its end.
    pub fn finish(self, read: Events) -> Result<Events<'static>> {
        let Self { spool, mut importer, mut tables } = self;
        let Events { mut recording, tables: from, ledger, .. } = read;
        // Every process and thread keeps its id, since the scheduler also counts those that sleep.
        for (_, &process) in from.processes.iter() {
            let name = importer.text(&from, &mut tables, process.name);
            let command_line = importer.text(&from, &mut tables, process.command_line);
            tables.processes.push(Process { name, command_line, ..process });
        }
        for (_, &thread) in from.threads.iter() {
            let name = importer.text(&from, &mut tables, thread.name);
            tables.threads.push(Thread { name, ..thread });
        }
        for (_, routine) in &mut recording.start_routines {
            *routine = importer.frame(&from, &mut tables, *routine);
        }
        recording.cut.weights.retain_mut(|cut| {
            // Types of one name can differ in their fields, and a name picks them all.
            let wanted = &from.event_types[cut.event_type];
            let is_namesake =
                |it: &EventType| it.provider == wanted.provider && it.name == wanted.name;
            let Some(copy) = tables.event_types.values().iter().position(is_namesake) else {
                return false;
            };
            cut.event_type = EventTypeId(copy as u32);
            true
        });
        importer.symbols(&from, &mut tables);
        let source = spool.into_source(&tables)?;
        Ok(Events { recording, tables, ledger, source })
    }
}
