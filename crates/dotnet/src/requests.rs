//! The latency of requests: the time from a start event to its stop.
//!
//! A request counts, with all of its time, if it stops in the selected time and a selected thread
//! started it. Memory grows with the kinds of requests, and with those that are open at once.

use std::cmp::Reverse;

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Detail, Event, EventBatch, Latencies, Needs, ProcessId, Recording, Selected, Tables,
    ThreadId, Window,
};
use stackpipe_select::requests::{OpenRequests, RequestEdge, request_name};

/// How many of the slowest requests of a kind are kept.
const SLOWEST: usize = 5;

/// The requests of one kind in one process.
#[derive(Clone, Debug, Default)]
pub struct RequestStats {
    /// The name of their events, without `Start` and `Stop`.
    pub name: String,
    /// Who logs those.
    pub provider: String,
    /// How many ended.
    pub count: u64,
    /// How many had started and not ended when the selected time did.
    pub unfinished: u64,
    /// The sum of the times of those that ended.
    pub time_ns: i64,
    /// The time of each.
    pub latencies: Latencies,
    /// The slowest first.
    pub slowest: Vec<SlowRequest>,
}

/// One request.
#[derive(Clone, Debug)]
pub struct SlowRequest {
    /// From its start to its stop.
    pub window: Window,
    /// The thread that started it.
    pub tid: Option<u32>,
    /// The first text of its start event, such as a path.
    pub text: String,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct RequestKind {
    name: String,
    provider: String,
}

struct OpenRequest {
    process: ProcessId,
    kind: u32,
    thread: ThreadId,
    start: i64,
    text: String,
    is_selected: bool,
}

pub(crate) struct RequestTracker {
    selected: Selected,
    /// In order.
    kinds: Vec<RequestKind>,
    /// By type of event, an index of `kinds`.
    kind_of_type: Vec<u32>,
    open: OpenRequests<OpenRequest>,
    stats: HashMap<(ProcessId, u32), RequestStats>,
}

impl RequestTracker {
    pub(crate) fn needs() -> Needs {
        Needs { named: true, ..Needs::only(Class::Activity) }.with_unselected()
    }

    pub(crate) fn new(recording: &Recording, tables: &Tables) -> Self {
        let types = tables.event_types.values().iter();
        let of_types: Vec<_> = types
            .map(|it| RequestKind { name: request_name(it), provider: it.provider.clone() })
            .collect();
        let mut kinds = of_types.clone();
        kinds.sort();
        kinds.dedup();
        let index_of = |kind| kinds.partition_point(|other| other < kind) as u32;
        let kind_of_type = of_types.iter().map(index_of).collect();
        Self {
            selected: recording.selected(),
            kinds,
            kind_of_type,
            open: OpenRequests::default(),
            stats: HashMap::new(),
        }
    }

    #[inline]
    pub(crate) fn event(&mut self, event: &Event, batch: &EventBatch, tables: &Tables) {
        let Detail::Activity { is_start } = event.detail else { return };
        let Some(&kind) = self.kind_of_type.get(event.event_type.index()) else { return };
        if event.time >= self.selected.window().end {
            return;
        }
        let edge = RequestEdge::new(event, batch, tables, kind);
        if is_start {
            let request = OpenRequest {
                process: tables.threads[event.thread].process,
                kind,
                thread: event.thread,
                start: event.time,
                text: edge.text().into(),
                is_selected: self.selected.thread(tables, event.thread),
            };
            self.open.start(edge, request);
        } else if let Some(request) = self.open.stop(&edge)
            && request.is_selected
            && self.selected.time().contains(event.time)
        {
            self.stats.entry((request.process, kind)).or_default().add(SlowRequest {
                window: Window { start: request.start, end: event.time },
                tid: tables.threads[request.thread].tid,
                text: request.text,
            });
        }
    }

    /// Each kind in each process, the longest total time first.
    pub(crate) fn finish(mut self) -> Vec<(ProcessId, RequestStats)> {
        for request in self.open.unfinished().filter(|request| request.is_selected) {
            self.stats.entry((request.process, request.kind)).or_default().unfinished += 1;
        }
        let mut all = Vec::from_iter(self.stats);
        all.sort_by_key(|((_, kind), stats)| (Reverse(stats.time_ns), *kind));
        let named = all.into_iter().map(|((process, kind), stats)| {
            let RequestKind { name, provider } = self.kinds[kind as usize].clone();
            (process, RequestStats { name, provider, ..stats })
        });
        named.collect()
    }
}

impl RequestStats {
    fn add(&mut self, request: SlowRequest) {
        let time = request.window.duration();
        self.count += 1;
        self.time_ns = self.time_ns.saturating_add(time);
        self.latencies.add(time);
        let rank = self.slowest.partition_point(|other| other.window.duration() >= time);
        if rank < SLOWEST {
            self.slowest.insert(rank, request);
            self.slowest.truncate(SLOWEST);
        }
    }
}
