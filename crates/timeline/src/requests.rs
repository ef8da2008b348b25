//! A mark for each request: the time from a program's start event to its stop.

use hashbrown::HashMap;
use stackpipe_model::{
    Detail, Event, EventBatch, EventTypeId, Recording, Result, Selected, Tables, ThreadId, Window,
};
use stackpipe_select::requests::{OpenRequests, RequestEdge, request_name};

use crate::marks::is_own_event;
use crate::model::{Fact, FactValue, Mark, MarkKind};
use crate::tracks::Tracks;

pub(crate) struct Requests {
    selected: Selected,
    recording_end: i64,
    /// By type of event, the number that a start shares with its stop; none for the system's.
    kinds: Vec<Option<u32>>,
    open: OpenRequests<Request>,
}

struct Request {
    start: i64,
    /// The thread that started it, whose track gets the mark.
    thread: ThreadId,
    event_type: EventTypeId,
    text: String,
}

impl Requests {
    pub(crate) fn new(recording: &Recording, tables: &Tables) -> Self {
        let mut numbers = HashMap::new();
        let kinds = tables.event_types.values().iter().map(|event_type| {
            let next = numbers.len() as u32;
            let key = (&event_type.provider, request_name(event_type));
            is_own_event(event_type).then(|| *numbers.entry(key).or_insert(next))
        });
        Self {
            selected: recording.selected(),
            recording_end: recording.span.end,
            kinds: kinds.collect(),
            open: OpenRequests::default(),
        }
    }

    pub(crate) fn event(
        &mut self,
        event: &Event,
        batch: &EventBatch,
        tables: &Tables,
        tracks: &mut Tracks,
    ) -> Result<()> {
        let Detail::Activity { is_start } = event.detail else { return Ok(()) };
        let Some(&Some(kind)) = self.kinds.get(event.event_type.index()) else { return Ok(()) };
        let edge = RequestEdge::new(event, batch, tables, kind);
        if is_start {
            let Event { time: start, thread, event_type, .. } = *event;
            let text = edge.text().into();
            self.open.start(edge, Request { start, thread, event_type, text });
        } else if let Some(request) = self.open.stop(&edge) {
            self.add_mark(&request, Some(event.time), tables, tracks)?;
        }
        Ok(())
    }

    /// Adds the requests that never stopped, which reach to the end of the recording.
    pub(crate) fn finish(mut self, tables: &Tables, tracks: &mut Tracks) -> Result<()> {
        let open = std::mem::take(&mut self.open);
        let mut unfinished: Vec<_> = open.unfinished().collect();
        unfinished.sort_by_key(|it| {
            let name = &tables.event_types[it.event_type].name;
            (it.start, tables.threads[it.thread].tid, name, &it.text)
        });
        unfinished.into_iter().try_for_each(|request| self.add_mark(request, None, tables, tracks))
    }

    fn add_mark(
        &mut self,
        request: &Request,
        stop: Option<i64>,
        tables: &Tables,
        tracks: &mut Tracks,
    ) -> Result<()> {
        let whole = Window { start: request.start, end: stop.unwrap_or(self.recording_end) };
        let window = whole.overlap(self.selected.window());
        let is_in_time = window.duration() > 0 || self.selected.window().contains(request.start);
        if !is_in_time || !self.selected.thread(tables, request.thread) {
            return Ok(());
        }
        let mut facts = Vec::new();
        if !request.text.is_empty() {
            facts.push(Fact { name: "text", value: FactValue::Text(request.text.as_str().into()) });
        }
        if stop.is_none() {
            facts.push(Fact { name: "state", value: FactValue::Text("unfinished".into()) });
        }
        let event_type = &tables.event_types[request.event_type];
        let name = match request_name(event_type).as_str() {
            "" => event_type.provider.clone(),
            name => format!("{}/{name}", event_type.provider),
        };
        let track = tracks.thread(request.thread, tables)?;
        tracks.sink.mark(&Mark { track, window, kind: MarkKind::Request, name, facts })
    }
}
