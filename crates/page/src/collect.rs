//! Samples as they arrive, kept by thread.

use std::collections::BTreeMap;

use serde::Serialize;
use stackpipe_model::{LabelValue, LabelsId, ProcessId, Rows, StackId, Tables, ThreadId};
use stackpipe_text::escape::printable;

/// One life of a thread, or all of a process where threads are not known.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Task {
    /// Empty if there is none, like `thread`.
    pub(crate) process: String,
    pub(crate) pid: Option<u32>,
    process_start: Option<i64>,
    process_end: Option<i64>,
    tid: Option<u32>,
    thread: String,
    thread_start: Option<i64>,
    thread_end: Option<i64>,
}

/// What a thread did during a sample, as far as the sample tells.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Wait {
    reason: String,
    /// `DPC`, or a task of the page. Others are left out, since they were not selected.
    waker: String,
}

/// A sample without its task and weights.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawSample {
    pub(crate) time: i64,
    pub(crate) duration: i64,
    pub(crate) stack: StackId,
    pub(crate) labels: LabelsId,
}

/// The samples of one task.
#[derive(Debug, Default)]
pub(crate) struct RawSamples {
    pub(crate) samples: Vec<RawSample>,
    /// One for each column and sample.
    pub(crate) weights: Vec<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TaskId {
    pub(crate) process: ProcessId,
    pub(crate) thread: ThreadId,
}

/// The samples of one view.
#[derive(Debug, Default)]
pub(crate) struct Collected {
    pub(crate) by_task: hashbrown::HashMap<TaskId, RawSamples>,
}

impl Collected {
    pub(crate) fn add(&mut self, rows: &Rows) {
        for (sample, weights) in rows.iter() {
            let id = TaskId { process: sample.process, thread: sample.thread };
            let task = self.by_task.entry(id).or_default();
            task.weights.extend_from_slice(weights);
            task.samples.push(RawSample {
                time: sample.time,
                duration: sample.duration,
                stack: sample.stack,
                labels: sample.labels,
            });
        }
    }
}

/// The tasks and waits of a page, in an order that depends on no id.
#[derive(Debug)]
pub(crate) struct Origins {
    pub(crate) tasks: Vec<Task>,
    pub(crate) task_numbers: BTreeMap<TaskId, usize>,
    /// The first is the empty one.
    pub(crate) waits: Vec<Wait>,
    /// By the id of a set of labels.
    pub(crate) wait_numbers: Vec<u32>,
}

impl Origins {
    pub(crate) fn new<'a>(views: impl Iterator<Item = &'a Collected>, tables: &Tables) -> Self {
        let mut task_by_id = BTreeMap::new();
        let mut is_used = vec![false; tables.labels.values().len()];
        for (&id, raw) in views.flat_map(|view| &view.by_task) {
            task_by_id.entry(id).or_insert_with(|| task(id, tables));
            raw.samples.iter().for_each(|sample| is_used[sample.labels.index()] = true);
        }
        let tasks = sorted_once(task_by_id.values().cloned());
        let task_numbers = task_by_id.iter().map(|(&id, task)| (id, position(&tasks, task)));

        let title = |id: &TaskId| {
            format!("{} {}", tables.process_title(id.process), tables.thread_title(id.thread))
        };
        let wakers = sorted_once(task_by_id.keys().map(title).chain(["DPC".into()]));
        let wait_of = |(labels, &is_used)| {
            if is_used { wait(LabelsId(labels), &wakers, tables) } else { Wait::default() }
        };
        let wait_by_labels: Vec<_> = (0..).zip(&is_used).map(wait_of).collect();
        let waits = sorted_once(wait_by_labels.iter().cloned().chain([Wait::default()]));
        let wait_numbers =
            wait_by_labels.iter().map(|wait| position(&waits, wait) as u32).collect();
        Self { task_numbers: task_numbers.collect(), tasks, waits, wait_numbers }
    }
}

fn task(id: TaskId, tables: &Tables) -> Task {
    let process = &tables.processes[id.process];
    let thread = &tables.threads[id.thread];
    let shown = |is_none, name: String| if is_none { "".into() } else { printable(&name).into() };
    Task {
        process: shown(id.process.is_none(), tables.process_name(id.process)),
        pid: process.pid,
        process_start: process.start,
        process_end: process.end,
        tid: thread.tid,
        thread: shown(id.thread.is_none(), tables.thread_title(id.thread)),
        thread_start: thread.start,
        thread_end: thread.end,
    }
}

/// `wakers` is sorted.
fn wait(labels: LabelsId, wakers: &[String], tables: &Tables) -> Wait {
    let mut wait = Wait::default();
    for label in &tables.labels[labels] {
        let LabelValue::Text(value) = label.value else { continue };
        let value = &tables.texts[value];
        let is_known = || wakers.binary_search_by(|waker| waker.as_str().cmp(value)).is_ok();
        match &tables.texts[label.key] {
            "reason" => wait.reason = printable(value).into(),
            "waker" if is_known() => wait.waker = printable(value).into(),
            _ => {}
        }
    }
    wait
}

fn sorted_once<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut items: Vec<_> = items.collect();
    items.sort_unstable();
    items.dedup();
    items
}

fn position<T: Ord>(sorted: &[T], item: &T) -> usize {
    sorted.partition_point(|other| other < item)
}
