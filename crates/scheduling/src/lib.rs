//! Who ran, who waited, and for whom.
//!
//! [`Scheduler`] is the one model: it turns switches and wake-ups into [`Span`]s. Every report and
//! view of scheduling reads those.

mod cores;
mod critical_path;
mod gaps;
mod life;
pub mod report;
mod scheduler;
mod slices;
mod span;
mod spread;
pub mod stats;
mod tally;
#[cfg(test)]
mod tests;

use stackpipe_model::{Events, Tables, ThreadId, units};
use stackpipe_select::nothing_selected;

pub use critical_path::{Birth, CriticalPath, SpanHistory};
pub use scheduler::Scheduler;
pub use span::{Span, State, Waker};
pub use spread::Spreader;
pub use tally::StatsBuilder;

/// How to record switches and wake-ups, with their stacks.
pub const RECORD_WITH: &str = "wpr -start CPU, or xperf -on \
                               PROC_THREAD+LOADER+PROFILE+CSWITCH+DISPATCHER \
                               -stackwalk Profile+CSwitch+ReadyThread";

/// What a reader must know of a trace without wake-ups.
pub const NO_WAKEUPS: &str = "the trace has no ReadyThread events, so the time from a wake-up to \
                              running cannot be told from waiting, and counts as waiting";

/// Why a report on `events` has no thread, should it have none.
pub fn why_empty(Events { recording, tables, .. }: &Events) -> String {
    let mut selected = recording.selected();
    match recording.switch_span {
        None => format!("the trace has no context switches, which `{RECORD_WITH}` records"),
        Some(span) if span.overlap(selected.window()).duration() == 0 => format!(
            "the window is empty: context switches were recorded from {} to {}",
            units::duration(span.start),
            units::duration(span.end)
        ),
        Some(_) => {
            let any_task = tables.threads.iter().any(|(thread, _)| selected.thread(tables, thread));
            nothing_selected(&selected, any_task)
        }
    }
}

/// Every thread, in an order that does not depend on ids.
fn threads_in_order(tables: &Tables) -> Vec<ThreadId> {
    let mut threads: Vec<_> = tables.threads.iter().map(|(id, _)| id).collect();
    threads.sort_by_key(|&id| {
        let thread = &tables.threads[id];
        (thread.tid, thread.start, thread.end, tables.processes[thread.process].pid)
    });
    threads
}
