//! Selects events.

use stackpipe_model::{
    Class, Detail, Event, EventBatch, Events, Recording, Sampler, Selected, Tables, Window,
};

use crate::nothing_selected;

/// Judges the events of one recording by its selections.
pub struct EventFilter {
    selected: Selected,
    has_switches: bool,
    has_interrupts: bool,
    /// Its samples last until the next.
    has_lasting_samples: bool,
}

impl EventFilter {
    /// The filter for the selections of `recording`.
    pub fn new(recording: &Recording) -> Self {
        Self {
            selected: recording.selected(),
            has_switches: recording.switch_span.is_some(),
            has_interrupts: recording.census.count(Class::Interrupt) > 0,
            has_lasting_samples: recording.sampler != Sampler::Timer,
        }
    }

    /// Whether `event` lies in the selected time and concerns a selected thread.
    #[inline]
    pub fn passes(&mut self, tables: &Tables, event: &Event) -> bool {
        self.selected.time().contains(event.time) && self.concerns_task(tables, event)
    }

    /// Whether a view of the selection can depend on `event`, even if it does not pass.
    pub fn builds_state(&mut self, tables: &Tables, event: &Event) -> bool {
        let thread = &tables.threads[event.thread];
        // A request can come to a selected thread from any other of its process.
        if event.activity.has_ids()
            && event.time < self.selected.window().end
            && self.selected.process(tables, thread.process)
        {
            return true;
        }
        match event.detail {
            // One from before the window can reach into it.
            Detail::Sample { period_ns, .. } | Detail::ExternalSample { period_ns }
                if self.has_lasting_samples =>
            {
                let window = self.selected.window();
                let end = event.time.saturating_add_unsigned(period_ns);
                event.time < window.end && end > window.start && self.concerns_task(tables, event)
            }
            Detail::ExternalSample { .. } => false,
            // What each CPU did.
            Detail::Switch { .. }
            | Detail::Ready { .. }
            | Detail::Counter { .. }
            | Detail::CounterSample { .. }
            | Detail::Interrupt { .. } => true,
            // Any thread can change the memory of a process.
            Detail::Virtual { owner, .. } => self.selected.process(tables, owner),
            Detail::Heap { .. } => self.selected.process(tables, thread.process),
            // Samples show which interrupt is the profiler's timer, and a thread's running time is
            // spread over its own.
            Detail::Sample { .. } => {
                self.has_interrupts || (self.has_switches && self.concerns_task(tables, event))
            }
            // A wait can end after the window.
            Detail::Cost(cost) => cost.class.is_timed() && self.concerns_task(tables, event),
            Detail::Runtime(work) => work.class().is_timed() && self.concerns_task(tables, event),
            // A request can begin before it, or in a hole.
            Detail::Other | Detail::Activity { .. } => {
                event.time < self.selected.window().end && self.concerns_task(tables, event)
            }
        }
    }

    #[inline]
    fn concerns_task(&mut self, tables: &Tables, event: &Event) -> bool {
        self.selected.thread(tables, event.thread)
            || match event.detail {
                Detail::Switch { outgoing: other, .. } | Detail::Ready { readied: other, .. } => {
                    self.selected.thread(tables, other)
                }
                Detail::Virtual { owner, .. } => self.selected.task(tables, owner, event.thread),
                _ => false,
            }
    }
}

/// `events` without those that fail its selections.
pub fn select_events(mut events: Events) -> Events {
    let mut filter = EventFilter::new(&events.recording);
    if filter.selected.keeps_all() {
        return events;
    }
    let limits_time = filter.selected.window() != Window::ALWAYS;
    let why = nothing_selected(&filter.selected, limits_time);
    events.ledger.explain_empty(why);
    events.edited(move |tables, batch: &mut EventBatch| {
        batch.events.retain(|event| filter.passes(tables, event));
        Ok(())
    })
}
