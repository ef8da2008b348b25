//! Writes what a pipeline reads as text with one row per event.

use std::io::Write;

use stackpipe_formats::events::EventRows;
use stackpipe_model::{Classes, Detail, Error, EventBatch, Events, Needs, Result, TextId};
use stackpipe_pipeline::{Compacted, Input, Namer, Pipeline};

use crate::{EventFilter, Outcome};

/// Writes each recording's events that pass `filter` as JSON Lines or CSV.
pub fn write_event_rows(
    pipeline: &Pipeline,
    inputs: &[Input],
    filter: &EventFilter,
    rows: EventRows,
    out: &mut dyn Write,
) -> Result<Outcome> {
    let (mut outcome, mut is_first) = (Outcome { is_empty: true, ..Outcome::default() }, true);
    let needs =
        if rows.stacks.is_some() { Needs::everything() } else { Needs::only(Classes::all()) };
    let needs = needs.by_name();
    let ledger = pipeline.events(inputs, filter.widen(needs), |events, namer| {
        if std::mem::take(&mut is_first) {
            rows.begin(out)?;
        }
        let mut write = |mut events: Events| {
            outcome.is_empty &= rows.write(&mut events, out)? == 0;
            outcome.ledger.merge(events.ledger);
            Ok(())
        };
        match rows.stacks {
            Some(_) => {
                named_in_advance(filter.apply(events.take())?, namer, |events, _| write(events))
            }
            None => write(filter.apply(events.take())?),
        }
    })?;
    outcome.ledger.merge(ledger);
    Ok(outcome)
}

/// Writes one recording's events that pass `filter` as xperf dumper text.
pub fn write_dump(
    pipeline: &Pipeline,
    inputs: &[Input],
    filter: &EventFilter,
    out: &mut dyn Write,
) -> Result<Outcome> {
    let several = || {
        Error::Refused("xperf-csv holds one recording; give one input, or use --to jsonl".into())
    };
    let mut written = None;
    pipeline.events(
        inputs.get(..1).filter(|_| inputs.len() == 1).ok_or_else(several)?,
        filter.widen(Needs::everything().by_name()),
        |events, namer| {
            if written.is_some() {
                return Err(several());
            }
            named_in_advance(filter.apply(events.take())?, namer, |mut events, counters| {
                let is_empty = stackpipe_xperf::write(&mut events, counters, out)? == 0;
                written = Some(Outcome { ledger: events.ledger, is_empty, ..Outcome::default() });
                Ok(())
            })
        },
    )?;
    Ok(written.unwrap_or_default())
}

/// Calls `write` with events whose frames all have their names, and with the names of their
/// counters. Symbols come after the events, so these go through a temporary file.
fn named_in_advance(
    mut events: Events,
    namer: &Namer,
    write: impl FnOnce(Events, &[TextId]) -> Result<()>,
) -> Result<()> {
    let mut counters = Vec::new();
    let mut compacted = Compacted::new()?;
    let mut batch = EventBatch::default();
    while events.read(&mut batch)? {
        compacted.push(&mut batch, &events.tables)?;
        for event in &batch.events {
            if let Detail::Counter { counter, .. } = event.detail
                && !counters.contains(&counter)
            {
                counters.push(counter);
            }
        }
    }
    let mut events = compacted.finish(events)?;
    namer.name_all(&mut events.tables, &mut events.ledger);
    write(events, &counters)
}
