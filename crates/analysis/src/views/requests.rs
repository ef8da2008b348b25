//! Labels what a thread does between a start event and a stop event.
//!
//! A view can give a sample long after its time, so each thread's edges are kept to the end.

use hashbrown::HashMap;
use stackpipe_model::fields::FieldType::{CountedText, LongText, Text};
use stackpipe_model::fields::{self, Value};
use stackpipe_model::{
    Class, Classes, Column, Event, EventBatch, Label, LabelValue, LabelsId, Ledger, Needs, Result,
    Sample, Tables, ThreadId, Window, units,
};

use super::Output;
use super::costs::began;
use crate::event_names::{EventPair, EventTypes};

pub(super) struct Requests {
    starts: EventTypes,
    stops: EventTypes,
    threads: HashMap<ThreadId, Thread>,
    /// The union of a sample's own labels and a request's.
    unions: HashMap<(LabelsId, LabelsId), LabelsId>,
    unlabelled: (Vec<Sample>, Vec<i64>),
}

#[derive(Default)]
struct Thread {
    /// The requests that have not stopped, innermost last.
    open: Vec<LabelsId>,
    /// From each time on, the labels of the innermost request.
    edges: Vec<(i64, LabelsId)>,
}

impl Requests {
    /// Any event can be the start or the stop.
    pub(super) fn needs() -> Needs {
        Needs { named: true, ..Needs::only(Classes::all() - Class::Counter - Class::IdleSample) }
    }

    pub(super) fn new(names: &EventPair, tables: &Tables) -> Result<Self> {
        let [starts, stops] = names.pick(tables)?;
        let (threads, unions, unlabelled) = Default::default();
        Ok(Self { starts, stops, threads, unions, unlabelled })
    }

    /// Notes whether `event` is an edge, and labels the samples that `view` makes of it. Both edges
    /// belong to their request; an event that is both ends one request and starts the next.
    pub(super) fn around(
        &mut self,
        (event, batch): (&Event, &EventBatch),
        out: &mut Output,
        view: impl FnOnce(&mut Output),
    ) {
        let has_thread = out.tables.threads[event.thread].tid.is_some();
        let [starts, stops] =
            [&self.starts, &self.stops].map(|types| has_thread && types.contains(event.event_type));
        if starts {
            let labels = labels_of(event, batch, out.tables);
            let thread = self.threads.entry(event.thread).or_default();
            thread.open.pop_if(|_| stops);
            thread.open.push(labels);
            thread.edges.push((event.time, labels));
        }
        // I/O belongs to the request that asked for it, even if it ends later.
        self.label(out, event.time - began(event), view);
        if let Some(thread) = self.threads.get_mut(&event.thread).filter(|_| stops && !starts) {
            thread.open.pop();
            thread.edges.push((event.time, thread.open.last().copied().unwrap_or_default()));
        }
    }

    /// Labels the samples that `view` adds. An instant goes by the time `earlier` than its own.
    pub(super) fn label<T>(
        &mut self,
        out: &mut Output,
        earlier: i64,
        view: impl FnOnce(&mut Output) -> T,
    ) -> T {
        let (first_sample, first_value) = (out.rows.samples.len(), out.rows.values.len());
        let result = view(out);
        if out.rows.samples.len() > first_sample {
            let (mut samples, mut values) = std::mem::take(&mut self.unlabelled);
            samples.extend(out.rows.samples.drain(first_sample..));
            values.extend(out.rows.values.drain(first_value..));
            for (sample, values) in samples.iter().zip(values.chunks(values.len() / samples.len()))
            {
                self.split(sample, values, earlier, out);
            }
            samples.clear();
            values.clear();
            self.unlabelled = (samples, values);
        }
        result
    }

    /// Gives one piece of `sample` for each request, or gap between requests, that it overlaps.
    fn split(&mut self, sample: &Sample, values: &[i64], earlier: i64, out: &mut Output) {
        let edges = self.threads.get(&sample.thread).map_or(&[][..], |thread| &thread.edges);
        let from =
            if sample.duration > 0 { sample.time } else { sample.time.saturating_sub(earlier) };
        let (past, coming) = edges.split_at(edges.partition_point(|edge| edge.0 <= from));
        let mut request = past.last().map_or(LabelsId::NONE, |edge| edge.1);
        let mut labelled = |request: LabelsId, tables: &mut Tables| match sample.labels {
            LabelsId::NONE => request,
            own => *self.unions.entry((own, request)).or_insert_with(|| {
                tables.label_set([&tables.labels[own][..], &tables.labels[request]].concat())
            }),
        };
        if sample.duration <= 0 {
            let labels = labelled(request, out.tables);
            return out.rows.push(Sample { labels, ..*sample }, values);
        }
        let Window { mut start, end } = sample.window();
        let cuts = coming.iter().copied().take_while(|edge| edge.0 < end);
        for (cut, next) in cuts.chain([(end, LabelsId::NONE)]) {
            if cut > start {
                let labels = labelled(request, out.tables);
                out.rows.samples.push(Sample {
                    labels,
                    time: start,
                    duration: cut - start,
                    ..*sample
                });
                let piece = Window { start, end: cut };
                out.rows.values.extend(values.iter().map(|&value| sample.share(value, piece)));
            }
            (start, request) = (cut, next);
        }
    }

    /// Warns of requests that may have stopped on another thread. One may be cut off by the end.
    pub(super) fn warn(&self, ledger: &mut Ledger, mut is_selected: impl FnMut(ThreadId) -> bool) {
        let selected = self.threads.iter().filter(|(id, _)| is_selected(**id));
        let piled_up: usize = selected.map(|(_, thread)| thread.open.len().saturating_sub(1)).sum();
        if piled_up > 0 {
            ledger.warn(format!(
                "{} requests had no stop on their own thread, so they run to the end of the trace",
                units::count(piled_up as u64)
            ));
        }
    }
}

/// `request` is the event's name and its first text, such as a URL. `request_start` tells
/// requests of one name apart.
fn labels_of(start: &Event, batch: &EventBatch, tables: &mut Tables) -> LabelsId {
    let event_type = &tables.event_types[start.event_type];
    let mut values = Vec::new();
    fields::decode(&event_type.fields, batch.payload(start), &mut values);
    let types = event_type.fields.iter().map(|field| field.field_type);
    let text = types.zip(&values).find_map(|pair| match pair {
        (Text(_) | CountedText(_) | LongText, Value::Text(text)) if !text.is_empty() => Some(text),
        _ => None,
    });
    let name = format!("Request {} {}", event_type.name, text.map_or("", |text| text));
    let [request, name, request_start, unit] =
        ["request", name.trim_end(), "request_start", Column::NANOSECONDS]
            .map(|text| tables.texts.intern(text));
    tables.label_set(vec![
        Label { key: request, value: LabelValue::Text(name) },
        Label { key: request_start, value: LabelValue::Number(start.time, unit) },
    ])
}
