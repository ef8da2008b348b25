//! Labels the work between a start event and a stop event.
//!
//! A request whose start has an activity id of its own is followed from thread to thread. Any other
//! is what the thread that started it does until the stop.

mod edges;
mod follower;
mod task_events;

use stackpipe_model::{
    Class, Classes, Column, Event, EventBatch, Label, LabelValue, LabelsId, Ledger, Needs,
    NoteKind, Result, Tables, ThreadId, units,
};
use stackpipe_select::event_names::{EventPair, EventTypes};
use stackpipe_select::requests::{OpenRequests, RequestEdge, starts_activity};

use self::edges::Edges;
use self::follower::{Follower, RequestId};
use crate::Output;

/// Any of the chosen stops can end any of the chosen starts.
const KIND: u32 = 0;

pub(crate) struct Requests {
    starts: EventTypes,
    stops: EventTypes,
    open: OpenRequests<Request>,
    follower: Follower,
    edges: Edges,
}

struct Request {
    /// The thread that started it.
    thread: ThreadId,
    labels: LabelsId,
    followed: Option<RequestId>,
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
            open: OpenRequests::default(),
            follower: Follower::new(tables),
            edges: Edges::default(),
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
        if has_thread {
            self.follower.before(event, batch, out.tables, &mut self.edges);
        }
        if starts {
            self.start(event, batch, stops, out.tables);
        }
        // I/O belongs to the request that asked for it, even if it ends later.
        self.edges.label(out, event.time - event.window().start, view);
        if stops && !starts {
            let mut edge = RequestEdge::new(event, batch, out.tables, KIND);
            edge.activity = self.follower.id_stopped_by(event, batch, out.tables);
            let request = self.open.stop(&edge);
            self.end(request, event.time);
        }
        if has_thread {
            self.follower.after(event, batch, out.tables);
        }
    }

    fn start(
        &mut self,
        event: &Event,
        batch: &EventBatch,
        is_also_stop: bool,
        tables: &mut Tables,
    ) {
        let mut edge = RequestEdge::new(event, batch, tables, KIND);
        let labels = labels_of(event, edge.text(), tables);
        let mut followed = None;
        if is_also_stop {
            let previous = self.open.stop_innermost(&edge);
            self.end(previous, event.time);
        } else if let Some(id) = edge.activity
            && starts_activity(event)
        {
            followed = self.follower.follow(event, id, labels, tables, &mut self.edges);
        }
        if followed.is_none() {
            edge.activity = None;
            self.edges.set_own(event.thread, event.time, labels);
        }
        self.open.start(edge, Request { thread: event.thread, labels, followed });
    }

    fn end(&mut self, request: Option<Request>, time: i64) {
        match request {
            Some(Request { followed: Some(id), .. }) => {
                self.follower.end(id, time, &mut self.edges)
            }
            Some(Request { thread, .. }) => {
                let outer = self.open.innermost(thread, KIND);
                self.edges.set_own(
                    thread,
                    time,
                    outer.map_or(LabelsId::NONE, |outer| outer.labels),
                );
            }
            None => {}
        }
    }

    /// Labels the samples that `view` adds after the last event.
    pub(crate) fn label<T>(&mut self, out: &mut Output, view: impl FnOnce(&mut Output) -> T) -> T {
        self.edges.label(out, 0, view)
    }

    /// Warns of requests that may have stopped on another thread. One may be cut off by the end.
    pub(crate) fn warn(&self, ledger: &mut Ledger, mut is_selected: impl FnMut(ThreadId) -> bool) {
        let unstopped = self.open.overtaken().filter(|request| is_selected(request.thread)).count();
        if unstopped > 0 {
            ledger.warn(NoteKind::Assumed.note(format!(
                "{} requests had no stop on their own thread, and none with their text on \
                 another, so they run to the end of the trace",
                units::count(unstopped as u64)
            )));
        }
    }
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
