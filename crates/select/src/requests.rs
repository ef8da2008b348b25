//! Pairs the events that start requests with those that stop them.
//!
//! A start that has an activity id is ended by the stop with that id, on any thread. Without ids, a
//! stop ends the request with its text, on its own thread or else on another of its process. If
//! there is none, it ends the innermost request of its own thread.

use std::collections::VecDeque;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use stackpipe_fields::FieldType::{CountedText, LongText, Text};
use stackpipe_fields::{self as fields, Field, Guid, Value};
use stackpipe_model::{
    Activity, Detail, Event, EventBatch, EventType, ProcessId, Tables, ThreadId,
};

/// What a start or a stop is paired by.
#[derive(Clone, Debug)]
pub struct RequestEdge {
    /// Its activity id. A caller takes away one that is not the request's own.
    pub activity: Option<Guid>,
    process: ProcessId,
    thread: ThreadId,
    kind: u32,
    text: String,
}

impl RequestEdge {
    /// That of `event`, which is one of `batch`. Only edges of one `kind` pair up.
    pub fn new(event: &Event, batch: &EventBatch, tables: &Tables, kind: u32) -> Self {
        Self {
            activity: batch.activities.get(event.activity).and_then(Activity::id),
            process: tables.threads[event.thread].process,
            thread: event.thread,
            kind,
            text: first_text(event, batch, tables),
        }
    }

    /// The [`first_text`] of its event.
    pub fn text(&self) -> &str {
        &self.text
    }

    fn key<T>(&self, value: T) -> InProcess<T> {
        InProcess { process: self.process, kind: self.kind, value }
    }
}

/// What finds an open request from any thread of its process.
#[derive(PartialEq, Eq, Hash)]
struct InProcess<T> {
    process: ProcessId,
    kind: u32,
    value: T,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct OnThread {
    thread: ThreadId,
    kind: u32,
}

/// The requests that have started and not stopped, each with a value of the caller's.
pub struct OpenRequests<T> {
    /// Innermost last. There are several only if a program gives one id to nested work.
    by_activity: HashMap<InProcess<Guid>, Vec<T>>,
    threads: HashMap<OnThread, ThreadRequests<T>>,
    /// The thread of each request in `threads` that has a text, oldest first.
    by_text: HashMap<InProcess<String>, VecDeque<ThreadId>>,
}

struct ThreadRequests<T> {
    /// Innermost last.
    open: Vec<TextAndValue<T>>,
    has_logged_an_edge: bool,
    /// The text of a request of this thread that was ended by another thread's first stop. That
    /// stop may belong to a request from before the trace, and then the real one is still to come.
    doubtful_stop: Option<String>,
}

struct TextAndValue<T> {
    text: String,
    value: T,
}

impl<T> Default for OpenRequests<T> {
    fn default() -> Self {
        Self { by_activity: HashMap::new(), threads: HashMap::new(), by_text: HashMap::new() }
    }
}

impl<T> OpenRequests<T> {
    /// Opens a request.
    pub fn start(&mut self, edge: RequestEdge, value: T) {
        if let Some(id) = edge.activity {
            self.by_activity.entry(edge.key(id)).or_default().push(value);
            return;
        }
        if !edge.text.is_empty() {
            self.by_text.entry(edge.key(edge.text.clone())).or_default().push_back(edge.thread);
        }
        let thread = self.thread(edge.thread, edge.kind);
        thread.has_logged_an_edge = true;
        thread.open.push(TextAndValue { text: edge.text, value });
    }

    /// Closes the request that `edge` stops, if it is open.
    pub fn stop(&mut self, edge: &RequestEdge) -> Option<T> {
        if let Some(id) = edge.activity
            && let Entry::Occupied(mut open) = self.by_activity.entry(edge.key(id))
        {
            return if open.get().len() > 1 { open.get_mut().pop() } else { open.remove().pop() };
        }
        self.stop_by_text(edge)
    }

    /// Closes the innermost request without an id on the thread of `edge`.
    pub fn stop_innermost(&mut self, edge: &RequestEdge) -> Option<T> {
        let innermost = self.thread(edge.thread, edge.kind).open.len().checked_sub(1)?;
        Some(self.close(edge, edge.thread, innermost))
    }

    /// The innermost request without an id on `thread`.
    pub fn innermost(&self, thread: ThreadId, kind: u32) -> Option<&T> {
        Some(&self.threads.get(&OnThread { thread, kind })?.open.last()?.value)
    }

    /// The requests that are still open, in no particular order.
    pub fn unfinished(&self) -> impl Iterator<Item = &T> {
        let without_ids = self.threads.values().flat_map(|thread| &thread.open);
        self.by_activity.values().flatten().chain(without_ids.map(|request| &request.value))
    }

    /// The open requests without ids that are not the innermost of their threads.
    pub fn overtaken(&self) -> impl Iterator<Item = &T> {
        let outer = self.threads.values().flat_map(|thread| thread.open.iter().rev().skip(1));
        outer.map(|request| &request.value)
    }

    fn thread(&mut self, thread: ThreadId, kind: u32) -> &mut ThreadRequests<T> {
        self.threads.entry(OnThread { thread, kind }).or_insert_with(|| ThreadRequests {
            open: Vec::new(),
            has_logged_an_edge: false,
            doubtful_stop: None,
        })
    }

    fn stop_by_text(&mut self, edge: &RequestEdge) -> Option<T> {
        let holders = self.by_text.get(&edge.key(edge.text.clone()));
        let is_own = holders.is_some_and(|holders| holders.contains(&edge.thread));
        let oldest = holders.and_then(|holders| holders.front().copied());
        let own = self.thread(edge.thread, edge.kind);
        let is_first_edge = !std::mem::replace(&mut own.has_logged_an_edge, true);
        if !is_own && own.doubtful_stop.take_if(|doubtful| *doubtful == edge.text).is_some() {
            return None;
        }
        let Some(holder) = (if is_own { Some(edge.thread) } else { oldest }) else {
            return self.stop_innermost(edge);
        };
        let thread = self.thread(holder, edge.kind);
        if is_first_edge {
            thread.doubtful_stop = Some(edge.text.clone());
        }
        let index = thread.open.iter().rposition(|request| request.text == edge.text)?;
        Some(self.close(edge, holder, index))
    }

    fn close(&mut self, stop: &RequestEdge, holder: ThreadId, index: usize) -> T {
        let request = self.thread(holder, stop.kind).open.remove(index);
        if let Entry::Occupied(mut holders) = self.by_text.entry(stop.key(request.text)) {
            if let Some(place) = holders.get().iter().position(|&thread| thread == holder) {
                holders.get_mut().remove(place);
            }
            if holders.get().is_empty() {
                holders.remove();
            }
        }
        request.value
    }
}

/// The name that the start and the stop of a request share: `Order` for `Order/Start`.
pub fn request_name(event_type: &EventType) -> String {
    let name = &event_type.name;
    let stem = name.strip_suffix("Start").or_else(|| name.strip_suffix("Stop")).unwrap_or(name);
    stem.trim_end_matches(['/', '_', '.', ' ']).into()
}

/// Whether `event` starts an activity, so that its id is its own and not that of other work.
pub fn starts_activity(event: &Event) -> bool {
    event.detail == Detail::Activity { is_start: true }
}

/// The first text among the fields of `event`, such as a URL; empty if it has none.
pub fn first_text(event: &Event, batch: &EventBatch, tables: &Tables) -> String {
    let is_text = |field: &Field| matches!(field.field_type, Text(_) | CountedText(_) | LongText);
    let all = &tables.event_types[event.event_type].fields;
    let Some(last_text) = all.iter().rposition(is_text) else { return String::new() };
    let mut values = Vec::new();
    fields::decode(&all[..=last_text], batch.payload(event), &mut values);
    let text = all.iter().zip(values).find_map(|(field, value)| match value {
        Value::Text(text) if is_text(field) && !text.is_empty() => Some(text),
        _ => None,
    });
    text.unwrap_or_default().into_owned()
}
