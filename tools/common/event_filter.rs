//! Which events `etl-decode` writes.

use stackpipe_analysis::event_names::EventTypes;
use stackpipe_analysis::select::{filter_events, select_events};
use stackpipe_model::{Events, Needs, Result};

/// The user's selection and `--event` names.
#[derive(Debug)]
pub struct EventFilter<'a> {
    /// If there are any, only events of these names pass.
    pub names: &'a [String],
    /// Keep the events outside the selection that build up state, for the tools after this one.
    pub keep_state: bool,
}

impl EventFilter<'_> {
    /// A name may pick the method rundown, which is otherwise no event.
    pub(crate) fn widen(&self, needs: Needs) -> Needs {
        Needs { method_rundown: !self.names.is_empty(), ..needs }
    }

    pub(crate) fn apply<'a>(&self, events: Events<'a>) -> Result<Events<'a>> {
        let events = select_events(events, self.keep_state);
        if self.names.is_empty() {
            return Ok(events);
        }
        let types = EventTypes::pick_any(&events.tables, self.names)?;
        Ok(filter_events(events, move |batch| {
            batch.events.retain(|event| types.contains(event.event_type))
        }))
    }
}
