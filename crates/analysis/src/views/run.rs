//! Feeds a recording's events to a view.

use stackpipe_model::{
    Class, EventBatch, EventSource, Events, Ledger, Recording, Result, Rows, SampleSource, Samples,
    Schema, StackState, Tables, units,
};

use super::{Output, VIEWS, View, ViewEntry, ViewOptions};
use crate::select::select;

/// The share of stacks in one bad state from which a picture can mislead.
const MISLEADING_SHARE: f64 = 0.1;

/// The samples of the chosen view. `events` must have been opened with [`ViewOptions::needs`].
pub fn view<'a>(events: Events<'a>, options: &ViewOptions) -> Result<Samples<'a>> {
    let Events { recording, mut tables, mut ledger, source } = events;
    let entry = options.entry()?;
    if !entry.has_data(&recording) {
        ledger.if_empty.insert(no_data(entry, &recording));
    }
    let schema = Schema {
        columns: entry.columns(),
        default_column: entry.default_column,
        title: format!("{} {}", entry.title, options.argument()).trim_end().into(),
        timed: true,
        start_unix_ns: recording.start_unix_ns,
        duration_ns: recording.span.duration(),
    };
    let source = Box::new(Running {
        view: (entry.start)(options, &recording, &mut tables)?,
        events: Some(source),
        class: entry.class,
        batch: EventBatch::default(),
        stack_states: [0; _],
        finished: false,
    });
    select(Samples { schema, tables, ledger, source }, &recording.selections)
}

fn no_data(entry: &ViewEntry, recording: &Recording) -> String {
    let others: Vec<_> =
        VIEWS.iter().filter(|view| view.has_data(recording)).map(ViewEntry::usage).collect();
    let others = match others.join(", ").as_str() {
        "" => "no view has data".into(),
        names => format!("views with data (--view): {names}"),
    };
    format!(
        "the trace has no samples for the {} view, which `{}` records; {others}",
        entry.name, entry.record_with
    )
}

struct Running<'a> {
    view: Box<dyn View>,
    /// None once all are read.
    events: Option<Box<dyn EventSource + 'a>>,
    class: Class,
    batch: EventBatch,
    stack_states: [u64; StackState::ALL.len()],
    finished: bool,
}

impl SampleSource for Running<'_> {
    fn read(&mut self, tables: &mut Tables, ledger: &mut Ledger, rows: &mut Rows) -> Result<bool> {
        let mut out = Output { tables, ledger, rows };
        let Some(events) = &mut self.events else {
            if self.finished {
                return Ok(false);
            }
            self.finished = !self.view.finish(&mut out)?;
            return Ok(true);
        };
        self.batch.clear();
        if !events.read(out.tables, out.ledger, &mut self.batch)? {
            self.events = None;
            self.warn_of_stacks(out.ledger);
        }
        for event in &self.batch.events {
            let is_idle = out.tables.threads[event.thread].is_idle();
            if !is_idle && event.detail.class(is_idle) == self.class {
                self.stack_states[event.stack_state as usize] += 1;
            }
            self.view.event(event, &self.batch, &mut out);
        }
        Ok(true)
    }
}

impl Running<'_> {
    fn warn_of_stacks(&self, ledger: &mut Ledger) {
        // Other events lack a stack for good reasons, or `event:NAME` reads only some of them.
        let judged = |state| {
            state != StackState::Whole && !matches!(self.class, Class::Other | Class::Interrupt)
        };
        let all: u64 = self.stack_states.iter().sum();
        for (state, count) in StackState::ALL.into_iter().zip(self.stack_states) {
            if judged(state) && count as f64 > all as f64 * MISLEADING_SHARE {
                let (count, all) = (units::count(count), units::count(all));
                ledger.warn(format!(
                    "{count} of {all} events in this view lack a whole stack ({})",
                    state.describe()
                ));
            }
        }
    }
}
