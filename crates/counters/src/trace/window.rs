//! The time of a trace that is wanted.

use stackpipe_model::{Recording, Selected, Tables, Window};

use crate::Analysis;

/// The recorded time that is selected, and in which a selected process lives.
pub(super) fn wanted_window(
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
