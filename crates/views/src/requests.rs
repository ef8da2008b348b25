//! Labels what a thread does between a start event and a stop event.
//!
//! A view can give a sample long after its time, so each thread's edges are kept to the end.

use std::collections::VecDeque;

use hashbrown::HashMap;
use stackpipe_fields::FieldType::{CountedText, LongText, Text};
use stackpipe_fields::{self as fields, Value};
use stackpipe_model::{
    Class, Classes, Column, Event, EventBatch, Label, LabelValue, LabelsId, Ledger, Needs,
    NoteKind, ProcessId, Result, Rows, Sample, Tables, ThreadId, Window, units,
};
use stackpipe_select::event_names::{EventPair, EventTypes};

use crate::Output;
use crate::costs::began;

pub(crate) struct Requests {
    starts: EventTypes,
    stops: EventTypes,
    threads: HashMap<ThreadId, ThreadRequests>,
    /// The thread of each open request that has a text, oldest first.
    open_by_text: HashMap<RequestKey, VecDeque<ThreadId>>,
    /// The union of a sample's own labels and a request's.
    unions: HashMap<(LabelsId, LabelsId), LabelsId>,
    /// Room for the samples that are being labelled.
    unlabelled: Rows,
}

#[derive(Default)]
struct ThreadRequests {
    /// The requests that have not stopped, innermost last.
    open: Vec<Request>,
    edges: Vec<Edge>,
    has_logged_a_stop: bool,
    /// The text of a request of this thread that was ended by another thread's first stop. That
    /// stop may belong to a request from before the trace, and then the real one is still to come.
    doubtful_stop: Option<String>,
}

/// From `time` on, a thread's innermost request has `labels`.
#[derive(Clone, Copy)]
struct Edge {
    time: i64,
    labels: LabelsId,
}

/// What finds an open request from any thread of its process.
#[derive(PartialEq, Eq, Hash)]
struct RequestKey {
    process: ProcessId,
    text: String,
}

struct Request {
    labels: LabelsId,
    text: String,
}

impl Requests {
    /// Any event can be the start or the stop.
    pub(crate) fn needs() -> Needs {
        Needs::only(Classes::all() - Class::Counter - Class::IdleSample).by_name()
    }

    pub(crate) fn new(names: &EventPair, tables: &Tables) -> Result<Self> {
        let [starts, stops] = names.pick(tables)?;
        Ok(Self {
            starts,
            stops,
            threads: HashMap::new(),
            open_by_text: HashMap::new(),
            unions: HashMap::new(),
            unlabelled: Rows::default(),
        })
    }

    /// Notes whether `event` is an edge, and labels the samples that `view` makes of it. Both edges
    /// belong to their request; an event that is both ends one request and starts the next.
    pub(crate) fn around(
        &mut self,
        event: &Event,
        batch: &EventBatch,
        out: &mut Output,
        view: impl FnOnce(&mut Output),
    ) {
        let has_thread = out.tables.threads[event.thread].tid.is_some();
        let starts = has_thread && self.starts.contains(event.event_type);
        let stops = has_thread && self.stops.contains(event.event_type);
        if starts {
            if stops {
                self.close_innermost(event, out.tables);
            }
            self.start(event, first_text(event, batch, out.tables), out.tables);
        }
        // I/O belongs to the request that asked for it, even if it ends later.
        self.label(out, event.time - began(event), view);
        if stops && !starts {
            self.stop(event, first_text(event, batch, out.tables), out.tables);
        }
    }

    fn start(&mut self, event: &Event, text: String, tables: &mut Tables) {
        let labels = labels_of(event, &text, tables);
        if !text.is_empty() {
            let key =
                RequestKey { process: tables.threads[event.thread].process, text: text.clone() };
            self.open_by_text.entry(key).or_default().push_back(event.thread);
        }
        let thread = self.threads.entry(event.thread).or_default();
        thread.open.push(Request { labels, text });
        thread.edges.push(Edge { time: event.time, labels });
    }

    /// A stop ends the request with its text, on its own thread or else on another of its process.
    /// If there is none, it ends the innermost request of its own thread.
    fn stop(&mut self, event: &Event, text: String, tables: &Tables) {
        let own = self.threads.entry(event.thread).or_default();
        let is_first_edge = own.edges.is_empty() && !own.has_logged_a_stop;
        own.has_logged_a_stop = true;
        let key = RequestKey { process: tables.threads[event.thread].process, text };
        let holders = self.open_by_text.get(&key);
        let holder = if holders.is_some_and(|holders| holders.contains(&event.thread)) {
            Some(event.thread)
        } else if own.doubtful_stop.take_if(|doubtful| *doubtful == key.text).is_some() {
            return;
        } else {
            holders.and_then(|holders| holders.front().copied())
        };
        let Some(holder) = holder else {
            self.close_innermost(event, tables);
            return;
        };
        let thread = self.threads.entry(holder).or_default();
        let index = thread.open.iter().rposition(|request| request.text == key.text);
        if is_first_edge {
            thread.doubtful_stop = Some(key.text);
        }
        if let Some(index) = index {
            self.close(holder, index, event.time, tables);
        }
    }

    fn close_innermost(&mut self, event: &Event, tables: &Tables) {
        let open = self.threads.get(&event.thread).map_or(0, |thread| thread.open.len());
        if open > 0 {
            self.close(event.thread, open - 1, event.time, tables);
        }
    }

    fn close(&mut self, id: ThreadId, index: usize, time: i64, tables: &Tables) {
        let thread = self.threads.entry(id).or_default();
        let request = thread.open.remove(index);
        let key = RequestKey { process: tables.threads[id].process, text: request.text };
        let labels = thread.open.last().map_or(LabelsId::NONE, |inner| inner.labels);
        thread.edges.push(Edge { time, labels });
        let Some(holders) = self.open_by_text.get_mut(&key) else { return };
        if let Some(place) = holders.iter().position(|&holder| holder == id) {
            holders.remove(place);
        }
        if holders.is_empty() {
            self.open_by_text.remove(&key);
        }
    }

    /// Labels the samples that `view` adds. An instant goes by the time `earlier` than its own.
    pub(crate) fn label<T>(
        &mut self,
        out: &mut Output,
        earlier: i64,
        view: impl FnOnce(&mut Output) -> T,
    ) -> T {
        let first_sample = out.rows.samples.len();
        let first_value = out.rows.values.len();
        let result = view(out);
        if out.rows.samples.len() > first_sample {
            let mut unlabelled = std::mem::take(&mut self.unlabelled);
            unlabelled.samples.extend(out.rows.samples.drain(first_sample..));
            unlabelled.values.extend(out.rows.values.drain(first_value..));
            for (sample, values) in unlabelled.iter() {
                self.split(sample, values, earlier, out);
            }
            unlabelled.clear();
            self.unlabelled = unlabelled;
        }
        result
    }

    /// Gives one piece of `sample` for each request, or gap between requests, that it overlaps.
    fn split(&mut self, sample: &Sample, values: &[i64], earlier: i64, out: &mut Output) {
        let edges = self.threads.get(&sample.thread).map_or(&[][..], |thread| &thread.edges);
        let from =
            if sample.duration > 0 { sample.time } else { sample.time.saturating_sub(earlier) };
        let (past, coming) = edges.split_at(edges.partition_point(|edge| edge.time <= from));
        let mut request = past.last().map_or(LabelsId::NONE, |edge| edge.labels);
        let mut labelled = |request: LabelsId, tables: &mut Tables| match sample.labels {
            LabelsId::NONE => request,
            own => *self.unions.entry((own, request)).or_insert_with(|| {
                tables.label_set([&tables.labels[own][..], &tables.labels[request]].concat())
            }),
        };
        if sample.duration <= 0 {
            let labels = labelled(request, out.tables);
            out.rows.push(Sample { labels, ..*sample }, values);
            return;
        }
        let Window { mut start, end } = sample.window();
        let cuts = coming.iter().copied().take_while(|edge| edge.time < end);
        for Edge { time: cut, labels: next } in
            cuts.chain([Edge { time: end, labels: LabelsId::NONE }])
        {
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
            start = cut;
            request = next;
        }
    }

    /// Warns of requests that may have stopped on another thread. One may be cut off by the end.
    pub(crate) fn warn(&self, ledger: &mut Ledger, mut is_selected: impl FnMut(ThreadId) -> bool) {
        let selected = self.threads.iter().filter(|(id, _)| is_selected(**id));
        let unstopped: usize =
            selected.map(|(_, thread)| thread.open.len().saturating_sub(1)).sum();
        if unstopped > 0 {
            ledger.warn(NoteKind::Assumed.note(format!(
                "{} requests had no stop on their own thread, and none with their text on \
                 another, so they run to the end of the trace",
                units::count(unstopped as u64)
            )));
        }
    }
}

/// The first text among the fields of `event`, such as a URL; empty if it has none.
fn first_text(event: &Event, batch: &EventBatch, tables: &Tables) -> String {
    let event_type = &tables.event_types[event.event_type];
    let mut values = Vec::new();
    fields::decode(&event_type.fields, batch.payload(event), &mut values);
    let types = event_type.fields.iter().map(|field| field.field_type);
    let text = types.zip(&values).find_map(|pair| match pair {
        (Text(_) | CountedText(_) | LongText, Value::Text(text)) if !text.is_empty() => Some(text),
        _ => None,
    });
    text.map(ToString::to_string).unwrap_or_default()
}

/// `request` is the event's name and its first text. `request_start` tells requests of one name
/// apart.
fn labels_of(start: &Event, text: &str, tables: &mut Tables) -> LabelsId {
    let name = format!("Request {} {text}", tables.event_types[start.event_type].name);
    let [request, name, request_start, unit] =
        ["request", name.trim_end(), "request_start", Column::NANOSECONDS]
            .map(|text| tables.texts.intern(text));
    tables.label_set(vec![
        Label { key: request, value: LabelValue::Text(name) },
        Label { key: request_start, value: LabelValue::Number(start.time, unit) },
    ])
}
