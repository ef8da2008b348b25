//! The time of a trace that is wanted: recorded, selected, and between the marks.

use stackpipe_model::{
    Error, Event, Ledger, NoteKind, Recording, Result, Selected, Setting, Tables, Window,
};
use stackpipe_select::event_names::{EventPair, EventTypes};

use crate::{Analysis, CounterOptions};

/// A window that narrows as the marks of [`CounterOptions::between`] are met.
pub(super) struct WantedWindow<'a> {
    pub(super) window: Window,
    between: Option<&'a EventPair>,
    /// The marks that have yet to come.
    start: Option<EventTypes>,
    stop: Option<EventTypes>,
}

impl<'a> WantedWindow<'a> {
    pub(super) fn new(
        recording: &Recording,
        tables: &Tables,
        selected: &mut Selected,
        options: &'a CounterOptions,
    ) -> Result<Self> {
        let mut wanted = Self {
            window: widest_window(recording, tables, selected, options.analysis),
            between: options.between.as_ref(),
            start: None,
            stop: None,
        };
        if let Some(pair) = wanted.between {
            let [start, stop] = pair.pick(tables)?;
            wanted.start = Some(start);
            wanted.stop = Some(stop);
        }
        Ok(wanted)
    }

    pub(super) fn has_begun(&self) -> bool {
        self.start.is_none()
    }

    #[inline]
    pub(super) fn is_next_mark(&self, event: &Event) -> bool {
        let next = self.start.as_ref().or(self.stop.as_ref());
        next.is_some_and(|mark| mark.contains(event.event_type))
    }

    /// Takes the next mark as met at `time`.
    pub(super) fn mark(&mut self, time: i64) {
        if self.has_begun() {
            self.stop = None;
            self.window = self.window.overlap(Window { end: time, ..Window::ALWAYS });
        } else {
            self.start = None;
            self.window = self.window.overlap(Window { start: time, ..Window::ALWAYS });
        }
    }

    /// Tells of the marks that never came.
    pub(super) fn check_marks(&self, ledger: &mut Ledger) -> Result<()> {
        let Some(EventPair { start, stop, .. }) = self.between else { return Ok(()) };
        if !self.has_begun() {
            let cause =
                format!("has no start: no selected thread logs `{start}` in the selected time");
            return Err(Error::Setting { setting: Setting::Between, cause });
        }
        if self.stop.is_some() {
            let text = format!("no `{stop}` follows `{start}`, so the window runs to the end");
            ledger.warn(NoteKind::Unmatched.note(text));
        }
        Ok(())
    }
}

/// The recorded time that is selected, and in which a selected process lives.
fn widest_window(
    recording: &Recording,
    tables: &Tables,
    selected: &mut Selected,
    analysis: Analysis,
) -> Window {
    let recorded = if analysis.has_counters() {
        recording.switch_span.unwrap_or_default()
    } else {
        Window { end: recording.span.end.saturating_add(1), ..recording.span }
    };
    // Where events are counted, a process's last ones can share the instant of its end.
    let last_instant = if analysis.has_counters() { 0 } else { 1 };
    let limits_processes = recording.selections.iter().any(|it| it.limits_processes());
    let targets =
        tables.processes.iter().filter(|&(id, _)| limits_processes && selected.process(tables, id));
    let lives = targets.map(|(_, process)| Window {
        start: process.start.unwrap_or(i64::MIN),
        end: process.end.map_or(i64::MAX, |end| end.saturating_add(last_instant)),
    });
    let life = lives.reduce(|a, b| Window { start: a.start.min(b.start), end: a.end.max(b.end) });
    recorded.overlap(life.unwrap_or(Window::ALWAYS)).overlap(selected.window())
}
