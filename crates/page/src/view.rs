//! One view of a page: its call tree, and its samples by task and time.

use rayon::prelude::*;
use stackpipe_model::{Error, Ledger, Result, Schema, StackId, Tables};

use crate::collect::{Collected, Origins, RawSamples};
use crate::tree::{AllStacks, Tree};

/// A sample without its task and weights. Samples sort in the order of these fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PageSample {
    pub(crate) time: i64,
    pub(crate) duration: i64,
    pub(crate) node: u32,
    /// 0, or one more than its place in [`Tables::STATES`]. The script puts this leaf back, and
    /// makes the views `blocked` and `ready` by leaving out the other states.
    pub(crate) state: u8,
    /// Its place among the page's waits.
    pub(crate) wait: u32,
}

/// The samples of one task.
#[derive(Clone, Debug, Default)]
pub(crate) struct TaskSamples {
    pub(crate) samples: Vec<PageSample>,
    /// One for each column and sample.
    pub(crate) weights: Vec<i64>,
}

impl TaskSamples {
    pub(crate) fn iter(
        &self,
        columns: usize,
    ) -> impl Iterator<Item = (&PageSample, &[i64])> + Clone {
        self.samples.iter().zip(self.weights.chunks_exact(columns))
    }

    /// Sorts the samples, and adds up those that differ only in weight.
    pub(crate) fn add_up(&mut self, columns: usize) -> Result<()> {
        if self.samples.is_sorted_by(|a, b| a < b) {
            return Ok(());
        }
        let mut sorted: Vec<_> = self.iter(columns).collect();
        sorted.sort_unstable();
        let mut sum = Self::default();
        for (&sample, weights) in sorted {
            if sum.samples.last() != Some(&sample) {
                sum.samples.push(sample);
                sum.weights.extend_from_slice(weights);
                continue;
            }
            let last = sum.weights.len() - columns;
            for (total, &weight) in sum.weights[last..].iter_mut().zip(weights) {
                *total = total.checked_add(weight).ok_or(Error::Overflow)?;
            }
        }
        *self = sum;
        Ok(())
    }
}

/// A view while its samples arrive.
#[derive(Debug)]
pub(crate) struct RawView {
    /// What `--view` calls it; empty for a profile that is no view of ours.
    pub(crate) name: String,
    pub(crate) schema: Schema,
    pub(crate) ledger: Ledger,
    pub(crate) collected: Collected,
}

/// A view that is ready to be written.
#[derive(Clone, Debug)]
pub(crate) struct PageView {
    pub(crate) name: String,
    pub(crate) schema: Schema,
    pub(crate) ledger: Ledger,
    pub(crate) tree: Tree,
    /// For each task of the page.
    pub(crate) tasks: Vec<TaskSamples>,
    /// Samples were added up in slices of this many nanoseconds.
    pub(crate) slice_ns: Option<i64>,
    /// Light calls were merged.
    pub(crate) is_pruned: bool,
}

impl PageView {
    /// `raw`, whose samples have stacks of `stacks`.
    pub(crate) fn new(raw: RawView, origins: &Origins, stacks: &AllStacks) -> Result<Self> {
        let RawView { name, schema, ledger, collected } = raw;
        let states = States::new(stacks.tables);
        let samples = collected.by_task.values().flat_map(|task| &task.samples);
        let (tree, node_of) =
            stacks.tree(samples.map(|sample| states.split(sample.stack, sample.duration).stack));

        let mut by_number: Vec<Vec<RawSamples>> = origins.tasks.iter().map(|_| vec![]).collect();
        for (id, raw) in collected.by_task {
            by_number[origins.task_numbers[&id]].push(raw);
        }
        let convert = |parts: Vec<RawSamples>| {
            let mut task = TaskSamples::default();
            for RawSamples { samples, weights } in parts {
                task.weights.extend(weights);
                task.samples.extend(samples.iter().map(|sample| {
                    let Split { stack, state } = states.split(sample.stack, sample.duration);
                    PageSample {
                        time: if schema.timed { sample.time } else { 0 },
                        duration: if schema.timed { sample.duration } else { 0 },
                        node: node_of[stack.index()],
                        state,
                        wait: origins.wait_numbers[sample.labels.index()],
                    }
                }));
            }
            task.add_up(schema.columns.len())?;
            Ok(task)
        };
        let tasks = by_number.into_par_iter().map(convert).collect::<Result<_>>()?;
        Ok(Self { name, schema, ledger, tree, tasks, slice_ns: None, is_pruned: false })
    }

    pub(crate) fn samples(&self) -> impl Iterator<Item = &PageSample> + Clone {
        self.tasks.iter().flat_map(|task| &task.samples)
    }

    pub(crate) fn sample_count(&self) -> usize {
        self.tasks.iter().map(|task| task.samples.len()).sum()
    }
}

/// Finds the leaves that tell the state of a thread.
struct States<'a> {
    tables: &'a Tables,
    by_frame: Vec<u8>,
}

/// A stack without such a leaf, and [`PageSample::state`].
struct Split {
    stack: StackId,
    state: u8,
}

impl<'a> States<'a> {
    fn new(tables: &'a Tables) -> Self {
        let state = |name: &str| Tables::STATES.iter().position(|&state| state == name);
        let frames = tables.frames.values().iter();
        let by_frame =
            frames.map(|it| state(&tables.texts[it.function]).map_or(0, |at| at as u8 + 1));
        Self { tables, by_frame: by_frame.collect() }
    }

    fn split(&self, stack: StackId, duration: i64) -> Split {
        let stacks = &self.tables.stacks;
        match self.by_frame[stacks.frame(stack).index()] {
            state if state != 0 && duration > 0 => Split { stack: stacks.caller(stack), state },
            _ => Split { stack, state: 0 },
        }
    }
}
