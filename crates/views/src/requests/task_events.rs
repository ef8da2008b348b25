//! The events with which .NET tells that work moves between threads.

use stackpipe_fields::Cursor;
use stackpipe_model::{Event, EventBatch, EventType, Tables};

const TASKS: &str = "System.Threading.Tasks.TplEventSource";
const RUNTIME: &str = "Microsoft-Windows-DotNETRuntime";
/// The `Behavior` of a wait that blocks its thread.
const BLOCKING: u32 = 1;

/// A piece of work that is created on one thread and can run on another.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Work {
    /// The task with this id.
    Task(u32),
    /// What follows an `await` of the task with this id.
    Continuation(u32),
}

#[derive(Clone, Copy)]
pub(super) enum TaskStep {
    Creates(Work),
    /// The thread waits for a task, and will itself go on with its continuation.
    Blocks(Work),
    Begins(Work),
    Ends(Work),
    /// A thread of the pool has run out of work.
    Idles,
}

type Decoder = fn(&[u8]) -> Option<TaskStep>;

/// By event type.
pub(super) struct TaskEvents(Vec<Option<Decoder>>);

impl TaskEvents {
    pub(super) fn new(tables: &Tables) -> Self {
        Self(tables.event_types.values().iter().map(decoder).collect())
    }

    #[inline]
    pub(super) fn step(&self, event: &Event, batch: &EventBatch) -> Option<TaskStep> {
        let decode = (*self.0.get(event.event_type.index())?)?;
        decode(batch.payload(event))
    }
}

fn decoder(event_type: &EventType) -> Option<Decoder> {
    use TaskStep::{Begins, Blocks, Creates, Ends, Idles};
    use Work::{Continuation, Task};
    let decoder: Decoder = match (event_type.provider.as_str(), event_type.name.as_str()) {
        (TASKS, "TaskScheduled/Send" | "AwaitTaskContinuationScheduled/Send") => {
            |payload| Some(Creates(Task(task_id(payload)?)))
        }
        (TASKS, "TaskExecute/Start") => |payload| Some(Begins(Task(task_id(payload)?))),
        (TASKS, "TaskExecute/Stop") => |payload| Some(Ends(Task(task_id(payload)?))),
        (TASKS, "TaskWait/Send") => |payload| {
            let work = Continuation(task_id(payload)?);
            Some(if field(payload, 3)? == BLOCKING { Blocks(work) } else { Creates(work) })
        },
        (TASKS, "TaskWait/Stop") => |payload| Some(Begins(Continuation(task_id(payload)?))),
        (TASKS, "TaskWaitContinuationComplete") => {
            |payload| Some(Ends(Continuation(field(payload, 0)?)))
        }
        (RUNTIME, "ThreadPoolWorkerThread/Wait") => |_| Some(Idles),
        _ => return None,
    };
    Some(decoder)
}

/// It follows the ids of the scheduler and of the current task.
fn task_id(payload: &[u8]) -> Option<u32> {
    field(payload, 2)
}

/// All fields of these events take four bytes.
fn field(payload: &[u8], index: usize) -> Option<u32> {
    Cursor(payload.get(4 * index..)?).u32()
}
