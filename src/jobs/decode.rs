//! The job of `etl-decode`.

use stackpipe_formats::events::{
    Condition, EventRows, EventTable, FieldFilter, RowFormat, require_field,
};
use stackpipe_model::{
    Classes, Detail, Error, EventBatch, EventType, Events, Ledger, Needs, Result, TextId,
};
use stackpipe_pipeline::{Compacted, Namer, cut};
use stackpipe_select::event_names::EventTypes;
use stackpipe_stream::StreamWriter;
use stackpipe_timeline::Contents;

use crate::output::timeline_formats;
use crate::timeline::write_timeline;
use crate::{Format, Job, Outcome, Query, Target};

/// Writes the selected events of traces.
#[derive(Clone, Debug, Default)]
pub struct Decode {
    /// If there are any, only events of these names are written.
    pub events: Vec<String>,
    /// What a stream is to carry; none for everything.
    pub needs: Option<Needs>,
    /// Rows have each event's stack.
    pub stacks: bool,
    /// If there are any, rows have only these fields.
    pub fields: Vec<String>,
    /// Only events that meet all of these get a row.
    pub conditions: Vec<Condition>,
}

impl Job for Decode {
    fn formats(&self) -> Vec<Format> {
        let of_events = [
            Format::STREAM,
            Format::TEXT,
            Format::JSONL,
            Format::CSV,
            Format::PARQUET,
            Format::XPERF_CSV,
        ];
        of_events.into_iter().chain(timeline_formats()).collect()
    }

    fn writes_a_trace(&self, format: Format) -> bool {
        matches!(format, Format::STREAM | Format::XPERF_CSV)
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        if let Some(new_sink) = target.format.timeline() {
            return write_timeline(query, Contents::Everything, &mut *new_sink(target.out));
        }
        match target.format {
            Format::STREAM => self.write_stream(query, target),
            Format::TEXT => self.write_rows(query, RowFormat::Text(target.width), target),
            Format::JSONL => self.write_rows(query, RowFormat::JsonLines, target),
            Format::CSV => self.write_rows(query, RowFormat::Csv, target),
            Format::PARQUET => self.write_table(query, target),
            Format::XPERF_CSV => self.write_dump(query, target),
            _ => Err(target.unwritable(self)),
        }
    }
}

impl Decode {
    fn write_stream(&self, query: &Query, target: Target) -> Result<Outcome> {
        let needs = self
            .with_names(self.needs.unwrap_or(Needs::everything()))
            .with_unselected()
            .minding_holes();
        let mut stream = StreamWriter::new(target.out);
        let mut count = 0;
        let unread = query.read.events(&query.inputs, needs, |events, namer| {
            let mut written = stream.events(cut(events.take(), &self.events)?)?;
            count += written.count;
            namer.name_all(&mut written.tables, &mut written.ledger);
            stream.end_segment(written)
        })?;
        Ok(Outcome::new(stream.finish(unread)?, count == 0))
    }

    fn write_rows(&self, query: &Query, format: RowFormat, target: Target) -> Result<Outcome> {
        let rows = EventRows { format, ..self.rows(query) };
        let mut is_begun = false;
        let mut count = 0;
        let ledger = self.read_rows(query, |events, _| {
            if !is_begun {
                rows.begin(target.out)?;
                is_begun = true;
            }
            count += rows.write(events, target.out)?;
            Ok(())
        })?;
        Ok(Outcome::new(ledger, count == 0))
    }

    fn write_table(&self, query: &Query, target: Target) -> Result<Outcome> {
        let mut table = None;
        let mut count = 0;
        let ledger = self.read_rows(query, |events, chosen| {
            let table = match &mut table {
                Some(table) => table,
                None => table.insert(EventTable::new(self.rows(query), chosen)?),
            };
            count += table.write(events, target.out)?;
            Ok(())
        })?;
        table.map_or_else(|| EventTable::new(self.rows(query), &[]), Ok)?.finish(target.out)?;
        Ok(Outcome::new(ledger, count == 0))
    }

    fn rows(&self, query: &Query) -> EventRows<'_> {
        EventRows {
            format: RowFormat::default(),
            fields: &self.fields,
            stacks: self.stacks.then_some(query.names),
            no_inlines: query.no_inlines,
        }
    }

    /// Calls `write` for each recording, with the events that get a row and the types they can have.
    fn read_rows(
        &self,
        query: &Query,
        mut write: impl FnMut(&mut Events, &[EventType]) -> Result<()>,
    ) -> Result<Ledger> {
        let needs = if self.stacks { Needs::everything() } else { Needs::only(Classes::all()) };
        query.read.events(&query.inputs, self.with_names(needs.by_name()), |events, namer| {
            let chosen = self.pick(events)?;
            if self.stacks {
                name_in_advance(events, namer)?;
            }
            write(events, &chosen)
        })
    }

    fn write_dump(&self, query: &Query, target: Target) -> Result<Outcome> {
        let several =
            || Error::Refused("xperf-csv holds one recording; jsonl holds several".into());
        if query.inputs.len() > 1 {
            return Err(several());
        }
        let needs = self.with_names(Needs::everything().by_name());
        let mut count = None;
        let ledger = query.read.events(&query.inputs, needs, |events, namer| {
            if count.is_some() {
                return Err(several());
            }
            self.pick(events)?;
            let counters = name_in_advance(events, namer)?;
            count = Some(stackpipe_xperf::write(events, &counters, target.out)?);
            Ok(())
        })?;
        Ok(Outcome::new(ledger, count == Some(0)))
    }

    /// `needs`, with what picking by name takes. A name may pick the method rundown, which is
    /// otherwise no event.
    fn with_names(&self, needs: Needs) -> Needs {
        if self.events.is_empty() {
            return needs;
        }
        needs.and(Needs { method_rundown: true, ..Needs::default().by_name() })
    }

    /// Leaves only the events that have one of the names and meet the conditions. Returns the types
    /// that have the names.
    fn pick(&self, events: &mut Events) -> Result<Vec<EventType>> {
        let Events { tables, ledger, .. } = events;
        let mut picked = None;
        if !self.events.is_empty() {
            picked = Some(EventTypes::pick_any(tables, &self.events, ledger)?);
        }
        let is_picked = |id| picked.as_ref().is_none_or(|types| types.contains(id));
        let chosen = tables.event_types.iter().filter(|&(id, _)| is_picked(id));
        let chosen: Vec<_> = chosen.map(|(_, event_type)| event_type).collect();
        self.fields.iter().try_for_each(|name| require_field(&chosen, name))?;
        let mut filter = None;
        if !self.conditions.is_empty() {
            filter = Some(FieldFilter::new(&self.conditions, tables, &chosen)?);
            ledger.explain_empty("no chosen event meets the conditions");
        }
        let chosen = chosen.into_iter().cloned().collect();
        *events = events.take().edited(move |tables, batch| {
            if let Some(types) = &picked {
                batch.events.retain(|event| types.contains(event.event_type));
            }
            if let Some(filter) = &filter {
                filter.retain(tables, batch);
            }
            Ok(())
        });
        Ok(chosen)
    }
}

/// Names every frame of `events` before the first is read, and returns the names of their
/// counters. Symbols come after the events, so these go through a temporary file.
fn name_in_advance(events: &mut Events, namer: &Namer) -> Result<Vec<TextId>> {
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
    *events = compacted.finish(events.take())?;
    namer.name_all(&mut events.tables, &mut events.ledger);
    Ok(counters)
}
