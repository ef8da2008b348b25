//! Cuts a recording down for a later tool, and records what was cut.

use stackpipe_model::{Class, Classes, EventBatch, Events, Reason, Result, Setting};
use stackpipe_select::EventFilter;
use stackpipe_select::event_names::EventTypes;
use stackpipe_views::LeftOut;

use crate::compact::Compacted;

/// The events that pass their selections or build up state for those that do; and if there are
/// `names`, only events of those. The tables hold nothing else, and the recording says what is
/// missing.
pub fn cut<'a>(mut events: Events<'a>, names: &[String]) -> Result<Events<'a>> {
    if names.is_empty() && events.recording.selected().keeps_all() {
        return Ok(events);
    }
    let picked = match names {
        [] => None,
        names => Some(EventTypes::pick_any(&events.tables, names, &mut events.ledger)?),
    };
    let mut filter = EventFilter::new(&events.recording);
    let mut not_selected =
        LeftOut::new(Reason::NotSelected, &events.recording, &mut events.tables)?;
    let mut not_picked =
        LeftOut::new(Reason::Filtered(Setting::Event), &events.recording, &mut events.tables)?;
    let mut kept_classes = Classes::empty();
    let mut thinned_classes = Classes::empty();
    let mut compacted = Compacted::new()?;
    let mut batch = EventBatch::default();
    while events.read(&mut batch)? {
        let tables = &mut events.tables;
        let mut kept = Vec::with_capacity(batch.events.len());
        for event in &batch.events {
            let class = event.detail.class(tables.threads[event.thread].is_idle());
            if !filter.passes(tables, event) && !filter.builds_state(tables, event) {
                not_selected.add(event, &batch, tables);
            } else if picked.as_ref().is_some_and(|types| !types.contains(event.event_type)) {
                not_picked.add(event, &batch, tables);
                thinned_classes |= class;
            } else {
                kept.push(event.clone());
                kept_classes |= class;
            }
        }
        batch.events = kept;
        compacted.push(&mut batch, tables)?;
    }

    let cut = &mut events.recording.cut;
    cut.weights.extend(not_selected.finish(&mut events.tables)?);
    cut.weights.extend(not_picked.finish(&mut events.tables)?);
    // A sum over some of the events is still a sum, but state cannot be built from some.
    let state = Class::all_that(Class::is_state);
    cut.classes |= (thinned_classes & (state | !kept_classes)) - Class::Other;
    compacted.finish(events)
}
