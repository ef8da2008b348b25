//! Keeps the samples and events of the chosen processes, threads and time.

mod between;
pub mod event_names;
mod events;
mod matches;
pub mod requests;
mod samples;
mod sharing;
mod wakers;

use stackpipe_model::{Selected, Window, units};

pub use between::MarkPairs;
pub use events::{EventFilter, select_events};
pub use matches::Matches;
pub use samples::{select, select_late};
pub use sharing::withhold_others;
pub use wakers::withhold_wakers;

/// Says why a selection kept nothing; `any_task` is whether some chosen task had data at all.
pub fn nothing_selected(selected: &Selected, any_task: bool) -> String {
    if !any_task && selected.limits_tasks() {
        return "the selected processes and threads have no data".into();
    }
    if selected.time().has_holes() {
        return "there is no data between the events".into();
    }
    let Window { start, end } = selected.window();
    let from = (start != i64::MIN).then(|| format!(" from {}", units::duration(start)));
    let to = (end != i64::MAX).then(|| format!(" up to {}", units::duration(end)));
    format!("there is no data{}{}", from.unwrap_or_default(), to.unwrap_or_default())
}
