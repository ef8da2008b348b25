//! Reads the calls that bear on a selection, and says what was wrong or missing.

use stackpipe_model::{Class, Event, EventBatch, Events, Result, Selected, Tables, Window, units};

use super::RECORD_WITH;
use super::space::{Call, has_exited};
use crate::select::nothing_selected;
use crate::views::{StackCensus, views_with_data};

/// A call, and whether the thread that made it is a selected one.
pub(super) struct SelectedCall<'a> {
    pub(super) call: Call,
    pub(super) event: &'a Event,
    pub(super) by_selected_thread: bool,
}

/// The time that the selections of `events` ask for.
pub(super) fn selected_window(events: &Events) -> Window {
    Selected::new(&events.recording.selections).window()
}

/// Gives `each` the calls before `end` in the address spaces of selected processes that still run.
/// `uses_stacks` says whether broken stacks could mislead.
pub(super) fn read_calls(
    events: &mut Events,
    end: i64,
    uses_stacks: bool,
    mut each: impl FnMut(&mut Tables, SelectedCall),
) -> Result<()> {
    let mut selected = Selected::new(&events.recording.selections);
    let (mut batch, mut stacks) = (EventBatch::default(), StackCensus::default());
    let (mut any_task, mut after_exit) = (false, 0u64);
    while events.read(&mut batch)? {
        let Events { tables, ledger, .. } = events;
        for event in &batch.events {
            let Some(call) = Call::of(event, ledger) else { continue };
            if !selected.process(tables, call.process) {
                continue;
            }
            let by_selected_thread = selected.task(tables, call.process, event.thread);
            any_task |= by_selected_thread;
            if event.time >= end {
                continue;
            }
            if has_exited(tables, call.process, event.time) {
                after_exit += u64::from(!call.frees());
                continue;
            }
            if uses_stacks && by_selected_thread && call.commits() {
                stacks.count(event.stack_state);
            }
            each(tables, SelectedCall { call, event, by_selected_thread });
        }
    }
    let Events { recording, tables, ledger, .. } = events;
    stacks.warn(ledger);
    if after_exit > 0 {
        let count = units::count(after_exit);
        ledger.warn(format!("{count} allocations after the exit of their process were left out"));
    }
    ledger.if_empty.insert(match recording.census.count(Class::Virtual) {
        0 => format!(
            "the trace has no VirtualAlloc or VirtualFree events, which `{RECORD_WITH}` records; {}",
            views_with_data(recording)
        ),
        _ if !any_task && selected.limits_tasks() => nothing_selected(tables, &selected, false),
        _ => "no memory was held at the selected time and addresses".into(),
    });
    Ok(())
}
