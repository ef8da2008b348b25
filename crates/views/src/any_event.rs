//! Counts events by name, whatever they mean.

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Classes, Column, Event, EventBatch, EventTypeId, FrameId, FrameKind, LabelsId, Needs,
    Recording, Result, StackState, Tables,
};
use stackpipe_select::event_names::EventTypes;

use crate::{Output, View, ViewEntry, ViewOptions, ViewRanking};

pub(crate) const EVENT: ViewEntry = ViewEntry {
    name: "event",
    argument: Some("NAME"),
    title: "Event",
    about: "the events called NAME, counted by stack",
    columns: &[("count", Column::COUNT)],
    default_column: 0,
    ranking: ViewRanking::by(&["event", "process", "site"]),
    class: Class::Other,
    record_with: "xperf -on PROC_THREAD+LOADER & xperf -start User -on PROVIDER:::'stack' & pause & \
        xperf -stop User -stop -d app.etl",
    needs: |_| Needs::with_stacks(Classes::all() - Class::Counter).by_name(),
    start,
};

struct AnyEvent {
    types: EventTypes,
    /// The name picked events of several names, which their leaves then tell apart.
    is_mixed: bool,
    additions: HashMap<EventTypeId, Addition>,
}

/// What tells the name of an event in its sample.
struct Addition {
    leaf: FrameId,
    labels: LabelsId,
}

fn start(options: &ViewOptions, _: &Recording, tables: &mut Tables) -> Result<Box<dyn View>> {
    let types = EventTypes::pick(tables, options.argument())?;
    let picked = tables.event_types.iter().filter(|(id, _)| types.contains(*id));
    let names: Vec<_> = picked.map(|(_, event_type)| event_type.full_name()).collect();
    let is_mixed = names.iter().any(|name| *name != names[0]);
    Ok(Box::new(AnyEvent { types, is_mixed, additions: HashMap::new() }))
}

impl View for AnyEvent {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        if !self.types.contains(event.event_type) {
            return;
        }
        let mut sample = out.sample_of(event);
        let addition = self.additions.entry(event.event_type).or_insert_with(|| {
            let name = out.tables.event_types[event.event_type].full_name();
            let label = out.tables.text_label("event", &name);
            Addition {
                leaf: out.tables.named_frame(FrameKind::Marker, &format!("Event {name}")),
                labels: out.tables.label_set(vec![label]),
            }
        });
        sample.labels = addition.labels;
        if self.is_mixed || sample.stack.is_none() {
            sample.stack = out.tables.stacks.push(sample.stack, addition.leaf);
        }
        out.rows.push(sample, &[1]);
    }

    fn relies_on_stack(&self, event: &Event) -> bool {
        self.types.contains(event.event_type) && event.stack_state != StackState::Absent
    }
}
