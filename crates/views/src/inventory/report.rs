//! The summary of a trace that `etl-decode --info` writes.

use std::io::Write;

use stackpipe_model::{Ledger, Result, StackState, units};
use stackpipe_report::Document;
use stackpipe_report::table::{self, Cell, Table};

use crate::VIEWS;
use crate::inventory::{Inventory, ThreadFacts};
use serde_json::json;

/// Writes the summary for people.
pub fn write(inventory: &Inventory, document: &mut Document) -> Result<()> {
    let recording = &inventory.recording;
    let [events, buffers, damaged] =
        [recording.lost_events, recording.lost_buffers, recording.damaged_buffers]
            .map(units::count);
    let facts = [
        ("Machine", recording.machine.clone()),
        ("Windows", recording.os_version.clone()),
        ("CPUs", recording.cpus.to_string()),
        ("Start", recording.start_unix_ns.map(units::timestamp).unwrap_or_default()),
        ("Duration", units::duration(inventory.duration_ns)),
        ("Records", units::count(recording.records)),
        ("Lost", format!("{events} events, {buffers} buffers")),
        ("Damaged", format!("{damaged} buffers")),
        ("Log", if recording.never_closed { "never closed" } else { "" }.into()),
    ];
    for (name, value) in facts.iter().filter(|fact| !fact.1.is_empty()) {
        document.fact(name, value)?;
    }
    let threads = inventory.threads.as_deref().map(threads);
    let tables = [
        Some(processes(inventory)),
        threads,
        Some(events_table(inventory)),
        Some(stacks(inventory)),
    ];
    for table in tables.iter().flatten().filter(|table| !table.is_empty()) {
        document.gap()?;
        document.table(table)?;
    }
    let (with_data, without): (Vec<_>, Vec<_>) =
        VIEWS.iter().partition(|view| view.has_data(recording));
    let names: Vec<_> = with_data.iter().map(|view| view.usage()).collect();
    document.gap()?;
    document.line(&format!("Views with data: {}", names.join(", ")))?;
    let mut recipes = String::new();
    for view in &without {
        let advice = view.obstacle(recording).unwrap_or_else(|| view.record_with.into());
        recipes += &format!("  {:18} {advice}\n", view.usage());
    }
    if !without.is_empty() {
        document.line("Views without, and how to record them:")?;
        document.verbatim(&recipes)?;
    }
    Ok(())
}

/// Writes the summary for programs.
pub fn write_json(inventory: &Inventory, out: &mut dyn Write, ledger: &Ledger) -> Result<()> {
    let recording = &inventory.recording;
    let views = VIEWS.iter().map(|view| {
        json!({ "name": view.name, "has_data": view.has_data(recording), "record_with": view.record_with })
    });
    let mut summary = json!({
        "machine": recording.machine,
        "os_version": recording.os_version,
        "cpus": recording.cpus,
        "start_time": recording.start_unix_ns.map(units::timestamp),
        "duration_ns": inventory.duration_ns,
        "records": recording.records,
        "lost_events": recording.lost_events,
        "lost_buffers": recording.lost_buffers,
        "damaged_buffers": recording.damaged_buffers,
        "never_closed": recording.never_closed,
        "processes": processes(inventory),
        "events": events_table(inventory),
        "stacks": stacks(inventory),
        "views": Vec::from_iter(views),
    });
    if let Some(facts) = &inventory.threads {
        summary["threads"] = json!(threads(facts));
    }
    table::write_json(out, &summary, ledger)
}

fn time(time: Option<i64>) -> Cell {
    time.map_or(Cell::Empty, Cell::Nanoseconds)
}

fn processes(inventory: &Inventory) -> Table {
    let mut table = Table::new([
        ("process", "Process"),
        ("pid", "PID"),
        ("parent_pid", "Parent"),
        ("start_ns", "Start"),
        ("end_ns", "End"),
        ("samples", "Samples"),
        ("command_line", "Command line"),
    ]);
    for process in &inventory.processes {
        table.push([
            Cell::text(&process.name),
            Cell::id(process.pid),
            Cell::id(process.parent_pid),
            time(process.start),
            time(process.end),
            Cell::Count(process.samples),
            Cell::text(&process.command_line),
        ]);
    }
    table
}

fn threads(threads: &[ThreadFacts]) -> Table {
    let mut table = Table::new([
        ("process", "Process"),
        ("pid", "PID"),
        ("tid", "TID"),
        ("start_ns", "Start"),
        ("end_ns", "End"),
        ("samples", "Samples"),
        ("name", "Thread"),
        ("start_routine", "Start routine"),
    ]);
    for thread in threads {
        table.push([
            Cell::text(&thread.process),
            Cell::id(thread.pid),
            Cell::id(thread.tid),
            time(thread.start),
            time(thread.end),
            Cell::Count(thread.samples),
            Cell::text(&thread.name),
            Cell::text(&thread.start_routine),
        ]);
    }
    table
}

fn events_table(inventory: &Inventory) -> Table {
    let mut table = Table::new([
        ("provider", "Provider"),
        ("name", "Event"),
        ("count", "Count"),
        ("with_stack", "With stack"),
    ]);
    for ((provider, name), count) in &inventory.events {
        table.push([
            Cell::text(provider),
            Cell::text(name),
            Cell::Count(count.all),
            Cell::Count(count.with_stack),
        ]);
    }
    table
}

fn stacks(inventory: &Inventory) -> Table {
    let mut table = Table::new([("state", "Stacks"), ("count", "Count")]);
    for (&state, &count) in &inventory.stacks {
        let broken = if state == StackState::Whole { "" } else { "broken, " };
        table.push([Cell::text(format!("{broken}{}", state.describe())), Cell::Count(count)]);
    }
    table
}
