//! Follows requests from thread to thread, by activity ids and task events.
//!
//! An event with the id of a request, or of an activity inside it, shows that its thread works on
//! that request. Samples carry no id, so they go by what the thread last showed. Task events tell
//! the moments between: a piece of work inherits the request of the thread that creates it.
//!
//! ```text
//! thread 1: Order/Start, id A       thread 1 works on A
//! thread 1: awaits task 7, id A     the continuation of 7 inherits A
//! thread 1: its own task ends       thread 1 works on nothing
//! thread 2: the wait for 7 is over  thread 2 works on A, until that continuation ends
//! ```

use std::collections::VecDeque;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use stackpipe_fields::{Cursor, Guid};
use stackpipe_model::{Activity, Detail, Event, EventBatch, LabelsId, ProcessId, Tables, ThreadId};
use stackpipe_select::requests::starts_activity;

use super::edges::Edges;
use super::task_events::{TaskEvents, TaskStep, Work};

/// Where the ends of tasks are not recorded, a thread's oldest are forgotten past this many.
const MOST_NESTED: usize = 64;

/// The number of a followed request.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct RequestId(u64);

pub(super) struct Follower {
    task_events: TaskEvents,
    requests: HashMap<RequestId, FollowedRequest>,
    started: u64,
    activities: HashMap<(ProcessId, Guid), LiveActivity>,
    /// The request that each piece of work inherits, from its creation until it begins. Several can
    /// await one task, and they go on in the order in which they came.
    created: HashMap<(ProcessId, Work), VecDeque<Option<RequestId>>>,
    threads: HashMap<ThreadId, Worker>,
}

struct FollowedRequest {
    id: Guid,
    labels: LabelsId,
    /// The request that it lies in.
    outer: Option<RequestId>,
    /// The threads that have worked on it.
    threads: Vec<ThreadId>,
}

/// An activity that has started and not stopped.
struct LiveActivity {
    /// The innermost request that it is or lies in.
    request: Option<RequestId>,
    /// How many starts inside it have no id of their own, and have not stopped.
    borrowers: u32,
}

#[derive(Default)]
struct Worker {
    current: Option<RequestId>,
    /// What it has begun and not ended, innermost last.
    running: Vec<RunningWork>,
    blocked_on: Option<Work>,
}

struct RunningWork {
    /// None for a request of a native program, which stays on the thread that started it.
    work: Option<Work>,
    request: Option<RequestId>,
    /// The thread's request before it.
    interrupted: Option<RequestId>,
}

impl Worker {
    fn begin(&mut self, work: Option<Work>, request: Option<RequestId>) {
        if self.running.len() == MOST_NESTED {
            self.running.remove(0);
        }
        self.running.push(RunningWork { work, request, interrupted: self.current });
    }

    /// Ends `work` and all inside it, and returns the request to go on with. Work that began before
    /// the trace is the outermost.
    fn end(&mut self, work: Work) -> Option<RequestId> {
        let index = self.running.iter().rposition(|running| running.work == Some(work));
        let interrupted = index.and_then(|index| self.running[index].interrupted);
        self.running.truncate(index.unwrap_or(0));
        interrupted
    }

    fn inherited(&self) -> Option<RequestId> {
        self.running.last()?.request
    }
}

impl Follower {
    pub(super) fn new(tables: &Tables) -> Self {
        Self {
            task_events: TaskEvents::new(tables),
            requests: HashMap::new(),
            started: 0,
            activities: HashMap::new(),
            created: HashMap::new(),
            threads: HashMap::new(),
        }
    }

    /// Finds the request that the thread of `event` works on from now.
    #[inline]
    pub(super) fn before(
        &mut self,
        event: &Event,
        batch: &EventBatch,
        tables: &Tables,
        edges: &mut Edges,
    ) {
        let Some(activity) = batch.activities.get(event.activity) else { return };
        let process = tables.threads[event.thread].process;
        if starts_activity(event) {
            self.start_activity(process, activity);
        }
        let shown = activity.id().and_then(|id| self.request_of(process, id));
        let worker = self.threads.entry(event.thread).or_default();
        let mut request = shown.or(worker.inherited());
        // The events that begin and end work are logged outside it, with the id of other work.
        match self.task_events.step(event, batch) {
            Some(TaskStep::Creates(work)) => {
                self.created.entry((process, work)).or_default().push_back(request);
            }
            Some(TaskStep::Blocks(work)) => worker.blocked_on = Some(work),
            Some(TaskStep::Begins(work)) if worker.blocked_on == Some(work) => {
                worker.blocked_on = None
            }
            Some(TaskStep::Begins(work)) => {
                request = None;
                if let Entry::Occupied(mut creators) = self.created.entry((process, work)) {
                    request = creators.get_mut().pop_front().flatten();
                    if creators.get().is_empty() {
                        creators.remove();
                    }
                }
                worker.begin(Some(work), request);
            }
            Some(TaskStep::Ends(work)) => request = worker.end(work),
            Some(TaskStep::Idles) => {
                worker.running.clear();
                request = None;
            }
            None => {}
        }
        if worker.current != request {
            self.switch(event.thread, request, event.time, edges);
        }
    }

    /// Forgets the activity that `event` stops.
    #[inline]
    pub(super) fn after(&mut self, event: &Event, batch: &EventBatch, tables: &Tables) {
        if event.detail == (Detail::Activity { is_start: false })
            && let Some(key) = activity_key(event, batch, tables)
            && let Entry::Occupied(mut live) = self.activities.entry(key)
        {
            match live.get().borrowers {
                0 => _ = live.remove(),
                _ => live.get_mut().borrowers -= 1,
            }
        }
    }

    /// Makes a request of the activity `id`, which `start` has just started. None if that id is
    /// another's.
    pub(super) fn follow(
        &mut self,
        start: &Event,
        id: Guid,
        labels: LabelsId,
        tables: &Tables,
        edges: &mut Edges,
    ) -> Option<RequestId> {
        let process = tables.threads[start.thread].process;
        let activity =
            self.activities.get_mut(&(process, id)).filter(|live| live.borrowers == 0)?;
        let request = RequestId(self.started);
        self.started += 1;
        let outer = activity.request.replace(request);
        self.requests.insert(request, FollowedRequest { id, labels, outer, threads: Vec::new() });
        // A native program need not give the id to its other events.
        if !is_made_by_dotnet(id, tables.processes[process].pid.unwrap_or(0)) {
            self.threads.entry(start.thread).or_default().begin(None, Some(request));
        }
        self.switch(start.thread, Some(request), start.time, edges);
        Some(request)
    }

    /// The id of the followed request that `stop` lies in, unless it stops something that only
    /// borrowed that id.
    pub(super) fn id_stopped_by(
        &self,
        stop: &Event,
        batch: &EventBatch,
        tables: &Tables,
    ) -> Option<Guid> {
        let activity = self.activities.get(&activity_key(stop, batch, tables)?)?;
        if activity.borrowers > 0 {
            return None;
        }
        Some(self.requests.get(&activity.request?)?.id)
    }

    /// Ends `request` on all threads.
    pub(super) fn end(&mut self, request: RequestId, time: i64, edges: &mut Edges) {
        let Some(FollowedRequest { outer, threads, .. }) = self.requests.remove(&request) else {
            return;
        };
        for thread in threads {
            let worker = self.threads.entry(thread).or_default();
            worker
                .running
                .retain(|running| running.work.is_some() || running.request != Some(request));
            for running in worker.running.iter_mut().filter(|it| it.request == Some(request)) {
                running.request = outer;
            }
            if worker.current == Some(request) {
                let next = outer.or(worker.inherited());
                self.switch(thread, next, time, edges);
            }
        }
    }

    fn start_activity(&mut self, process: ProcessId, activity: Activity) {
        let Some(id) = activity.id() else { return };
        let request = self.request_of(process, activity.related);
        self.activities
            .entry((process, id))
            .and_modify(|live| live.borrowers = live.borrowers.saturating_add(1))
            .or_insert(LiveActivity { request, borrowers: 0 });
    }

    #[inline]
    fn request_of(&self, process: ProcessId, id: Guid) -> Option<RequestId> {
        self.activities.get(&(process, id))?.request
    }

    /// From `time` on, `thread` works on `request`, which may have ended.
    fn switch(
        &mut self,
        thread: ThreadId,
        request: Option<RequestId>,
        time: i64,
        edges: &mut Edges,
    ) {
        self.threads.entry(thread).or_default().current = request;
        let mut labels = LabelsId::NONE;
        if let Some(followed) = request.and_then(|request| self.requests.get_mut(&request)) {
            labels = followed.labels;
            if !followed.threads.contains(&thread) {
                followed.threads.push(thread);
            }
        }
        edges.set_followed(thread, time, labels);
    }
}

fn activity_key(event: &Event, batch: &EventBatch, tables: &Tables) -> Option<(ProcessId, Guid)> {
    Some((tables.threads[event.thread].process, batch.activities.get(event.activity)?.id()?))
}

/// Whether `id` is one that .NET hands on to all events of its work. Such an id ends with a
/// checksum, which newer runtimes mix with the pid.
fn is_made_by_dotnet(id: Guid, pid: u32) -> bool {
    const SEED: u32 = 0x599D_99AD;
    let mut words = Cursor(&id.0);
    let sum = (0..3).filter_map(|_| words.u32()).fold(SEED, u32::wrapping_add);
    words.u32().is_some_and(|checksum| checksum == sum || checksum == sum ^ pid)
}
