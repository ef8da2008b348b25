//! Which events `etl-decode` writes.

use stackpipe_model::{Events, Needs, Result};
use stackpipe_select::event_names::EventTypes;

/// The user's `--event` names. If there are any, only events of these names pass.
#[derive(Debug)]
pub struct EventFilter<'a>(pub &'a [String]);

impl EventFilter<'_> {
    /// A name may pick the method rundown, which is otherwise no event.
    pub(crate) fn widen(&self, needs: Needs) -> Needs {
        match self.0 {
            [] => needs,
            _ => needs.and(Needs { method_rundown: true, ..Needs::default().by_name() }),
        }
    }

    /// The events that have one of the names, and pass their selections.
    pub(crate) fn apply<'a>(&self, events: Events<'a>) -> Result<Events<'a>> {
        if self.0.is_empty() {
            return Ok(events);
        }
        let types = EventTypes::pick_any(&events.tables, self.0)?;
        Ok(events.edited(move |_, batch| {
            batch.events.retain(|event| types.contains(event.event_type));
            Ok(())
        }))
    }
}
