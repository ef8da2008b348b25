//! Reads all events of a recording, or all samples, before any is given on.

use stackpipe_model::{
    ActivityIndex, Classes, EventBatch, EventTypeId, Events, Needs, Profile, Result, Rows, Samples,
    Tables,
};
use stackpipe_stream::Spool;

/// What must be read for a survey, whose consumer has `needs`: every event too, with its fields.
pub(crate) fn survey_needs(needs: Needs) -> Needs {
    Needs { classes: Classes::all(), named: true, nameless: Classes::empty(), ..needs }
}

/// Shows `look` all of `events`, which were opened with [`survey_needs`]. Returns those that
/// `needs` asks for, from a temporary file, with tables and a ledger that are complete.
pub(crate) fn survey(
    mut events: Events<'static>,
    needs: Needs,
    mut look: impl FnMut(&EventBatch, &Tables),
) -> Result<Events<'static>> {
    let mut spool = Spool::new()?;
    let mut batch = EventBatch::default();
    while events.read(&mut batch)? {
        let tables = &events.tables;
        look(&batch, tables);
        batch.events.retain(|event| {
            needs.classes.contains(event.detail.class(tables.threads[event.thread].is_idle()))
        });
        if !needs.named {
            batch.payloads.clear();
            batch.activities.0.clear();
            for event in &mut batch.events {
                event.event_type = EventTypeId::NONE;
                event.payload = 0..0;
                event.activity = ActivityIndex::UNKNOWN;
            }
        }
        spool.push(&mut batch, tables)?;
    }
    events.source = spool.into_source(&events.tables)?;
    Ok(events)
}

/// Reads all of `samples` into memory, so that their tables and their ledger are complete.
pub(crate) fn survey_samples(mut samples: Samples) -> Result<Profile> {
    let mut all = Rows::default();
    let mut rows = Rows::default();
    while samples.read(&mut rows)? {
        all.append(&mut rows);
    }
    let Samples { schema, tables, ledger, .. } = samples;
    Ok(Profile { schema, tables, ledger, rows: all })
}
