//! Finds the time between start events and their stop events.

use stackpipe_model::{
    Between, Error, EventBatch, Events, NoteKind, Result, Selected, Setting, Stretches, Tables,
    Window,
};

use crate::event_names::EventTypes;

/// Pairs the marks that the selected threads of one recording log.
///
/// A stop belongs to the latest start that is still open, on whichever thread, so work that nests,
/// overlaps or changes threads is covered whole.
pub struct MarkPairs {
    between: Between,
    starts: EventTypes,
    stops: EventTypes,
    selected: Selected,
    /// The times of the starts that have no stop yet.
    open: Vec<i64>,
    /// In order of their ends.
    closed: Vec<Window>,
}

impl MarkPairs {
    /// No marks yet. The other selections of `events` must be in their recording.
    pub fn new(between: &Between, events: &Events) -> Result<Self> {
        Ok(Self {
            between: between.clone(),
            starts: EventTypes::pick(&events.tables, &between.start)?,
            stops: EventTypes::pick(&events.tables, &between.stop)?,
            selected: events.recording.selected(),
            open: Vec::new(),
            closed: Vec::new(),
        })
    }

    /// Takes the marks among the next events, which must have their types.
    pub fn read(&mut self, batch: &EventBatch, tables: &Tables) {
        for event in &batch.events {
            let is_start = self.starts.contains(event.event_type);
            let is_stop = self.stops.contains(event.event_type);
            // A stream that was cut to the selection has earlier marks, but no later ones.
            let counts = (is_start || is_stop)
                && event.time < self.selected.window().end
                && self.selected.thread(tables, event.thread);
            if !counts {
                continue;
            }
            if is_stop && let Some(start) = self.open.pop() {
                self.closed.push(Window { start, end: event.time });
            } else if is_start {
                self.open.push(event.time);
            }
        }
    }

    /// What was found, once all of `events` are read.
    pub fn finish(self, events: &mut Events) -> Result<Between> {
        let Between { start, stop, .. } = self.between;
        if self.open.is_empty() && self.closed.is_empty() {
            let cause = format!("has no start: no selected thread logs `{start}` early enough");
            return Err(Error::Setting { setting: Setting::Between, cause });
        }
        let mut windows = self.closed.clone();
        let mut runs_to_the_end = false;
        // A start that is left over shares the next stop.
        for &time in &self.open {
            let next = self.closed.get(self.closed.partition_point(|pair| pair.end < time));
            runs_to_the_end |= next.is_none();
            let end = next.map_or(events.recording.span.end.saturating_add(1), |pair| pair.end);
            windows.push(Window { start: time, end });
        }
        if runs_to_the_end {
            let text =
                format!("no `{stop}` follows the last `{start}`, so its time runs to the end");
            events.ledger.warn(NoteKind::Unmatched.note(text));
        }
        Ok(Between { start, stop, found: Stretches::of(windows) })
    }
}
