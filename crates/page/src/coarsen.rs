//! Makes a view smaller without losing weight.
//!
//! Light calls are merged under their caller, and samples are added up in slices of time. Totals
//! stay exact for every task and for every range that starts and ends on the edge of a slice.

use rayon::prelude::*;
use stackpipe_model::{Result, Sample, TimeGrid, Window};

use crate::view::{PageSample, PageView, TaskSamples};

/// Time is first cut into at most this many slices.
const MOST_SLICES: i64 = 20_000;

/// Stacks and time lose detail in turn, so that there are about this many nodes for each slice.
const NODES_PER_SLICE: i64 = 50;

/// A tree is never pruned to fewer nodes.
const FEWEST_NODES: usize = 100;

/// The most that a view may hold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ViewLimits {
    pub(crate) samples: usize,
    pub(crate) nodes: usize,
}

impl PageView {
    /// Comes as near to `limits` as it can, and returns whether it changed. `span` holds all samples.
    pub(crate) fn coarsen(&mut self, limits: ViewLimits, span: Window) -> Result<bool> {
        let size_before = self.sample_count() + self.tree.nodes.len();
        if self.tree.nodes.len() > limits.nodes.max(2 * FEWEST_NODES) {
            // Each node that stays may get a stand-in.
            self.prune(limits.nodes * 2 / 3)?;
        }
        while self.sample_count() > limits.samples {
            let nodes = self.tree.nodes.len();
            let slices = self.slice_ns.map_or(MOST_SLICES, |slice| span.duration() / slice);
            let can_slice = self.schema.timed && slices > 0;
            if nodes > 4 * FEWEST_NODES && (!can_slice || nodes as i64 > NODES_PER_SLICE * slices) {
                self.prune(nodes / 4)?;
            } else if can_slice {
                self.slice(
                    next_slice(self.slice_ns.unwrap_or(span.duration() / MOST_SLICES)),
                    span,
                )?;
            } else {
                break;
            }
        }
        Ok(self.sample_count() + self.tree.nodes.len() < size_before)
    }

    fn prune(&mut self, nodes: usize) -> Result<()> {
        let columns = self.schema.columns.len();
        let mut weights = vec![0u64; self.tree.nodes.len()];
        for (sample, values) in self.tasks.iter().flat_map(|task| task.iter(columns)) {
            let weight = &mut weights[sample.node as usize];
            *weight = weight.saturating_add(values[self.schema.default_column].unsigned_abs());
        }
        let moved = self.tree.prune(nodes.max(FEWEST_NODES), weights);
        self.is_pruned = true;
        self.tasks.par_iter_mut().try_for_each(|task| {
            task.samples.iter_mut().for_each(|sample| sample.node = moved[sample.node as usize]);
            task.add_up(columns)
        })
    }

    fn slice(&mut self, length: i64, span: Window) -> Result<()> {
        let columns = self.schema.columns.len();
        self.slice_ns = Some(length);
        self.tasks.par_iter_mut().try_for_each(|task| {
            let mut sliced = TaskSamples::default();
            for (sample, weights) in task.iter(columns) {
                let whole =
                    Sample { time: sample.time, duration: sample.duration, ..Sample::default() };
                for part in parts(whole.window(), length) {
                    let part = part.overlap(span);
                    if part.duration() > 0 {
                        let (time, duration) = (part.start, part.duration());
                        sliced.samples.push(PageSample { time, duration, wait: 0, ..*sample });
                        sliced.weights.extend(weights.iter().map(|&it| whole.share(it, part)));
                    }
                }
            }
            *task = sliced;
            task.add_up(columns)
        })
    }
}

/// The slice in which `window` begins, all those that it fills, and the one in which it ends. Those
/// that it does not need are empty.
fn parts(window: Window, length: i64) -> [Window; 3] {
    let first = TimeGrid::round_down(window.start, length);
    let last = TimeGrid::round_down(window.end, length);
    let next = |edge: i64| edge.saturating_add(length);
    if first == last {
        return [Window { start: first, end: next(first) }, Window::default(), Window::default()];
    }
    let filled_from = if window.start == first { first } else { next(first) };
    let end = if window.end == last { last } else { next(last) };
    [
        Window { start: first, end: filled_from },
        Window { start: filled_from, end: last },
        Window { start: last, end },
    ]
}

/// The next of 1, 5, 10, 50 and so on. Each divides all later ones, so slices nest.
fn next_slice(length: i64) -> i64 {
    let power = 10i64.pow(length.max(1).ilog10());
    power.saturating_mul(if length < power.saturating_mul(5) { 5 } else { 10 })
}

#[cfg(test)]
mod tests {
    use stackpipe_model::{Column, Schema};

    use super::*;
    use crate::tree::{Name, Tree};

    const SPAN: Window = Window { start: 70, end: 9_000_000 };

    fn random_view(random: &mut fastrand::Rng) -> PageView {
        let mut tree = Tree::new();
        let mut path = vec![0];
        for number in 0..3000 {
            path.truncate(path.len().saturating_sub(random.usize(..3)).max(1));
            let name = tree.add_name(Name { text: format!("f{number}"), kind: "native" });
            path.push(tree.add(path[path.len() - 1], name));
        }
        let mut tasks = vec![TaskSamples::default(); 3];
        for _ in 0..20_000 {
            let task = &mut tasks[random.usize(..3)];
            let duration = if random.bool() { 0 } else { random.i64(1..400_000) };
            task.weights.extend([duration.max(1), -7]);
            task.samples.push(PageSample {
                time: random.i64(SPAN.start..SPAN.end - duration),
                duration,
                node: random.u32(..3001),
                state: random.u8(..3),
                wait: 0,
            });
        }
        let columns = vec![Column::new("wall", "nanoseconds"), Column::new("other", "count")];
        PageView {
            name: String::new(),
            schema: Schema { timed: true, ..Schema::new(columns) },
            ledger: Default::default(),
            tree,
            tasks,
            slice_ns: None,
            is_pruned: false,
        }
    }

    /// By task and state.
    fn totals(view: &PageView, column: usize, window: Window) -> Vec<[i64; 3]> {
        let of_task = |task: &TaskSamples| {
            let mut totals = [0; 3];
            for (it, weights) in task.iter(2) {
                let sample = Sample { time: it.time, duration: it.duration, ..Sample::default() };
                totals[usize::from(it.state)] += sample.share(weights[column], window);
            }
            totals
        };
        view.tasks.iter().map(of_task).collect()
    }

    #[test]
    fn a_coarser_view_keeps_its_weight_between_the_edges_of_slices() {
        let mut random = fastrand::Rng::with_seed(1);
        for samples in [19_000, 8_000, 2_000] {
            let exact = random_view(&mut random);
            let mut coarse = exact.clone();
            assert!(coarse.coarsen(ViewLimits { samples, nodes: 1000 }, SPAN).unwrap());
            assert!(coarse.sample_count() <= samples && coarse.tree.nodes.len() <= 1333);
            assert_eq!(totals(&coarse, 1, SPAN), totals(&exact, 1, SPAN));
            let slice = coarse.slice_ns.unwrap();
            for _ in 0..10 {
                let start = random.i64(0..=SPAN.end / slice) * slice;
                let window = Window { start, end: start + random.i64(1..9) * slice };
                assert_eq!(totals(&coarse, 0, window), totals(&exact, 0, window));
            }
        }
    }

    #[test]
    fn a_function_that_stays_keeps_its_total() {
        let inclusive = |view: &PageView| {
            let mut totals = std::collections::BTreeMap::new();
            for (sample, weights) in view.tasks.iter().flat_map(|task| task.iter(2)) {
                let mut node = view.tree.nodes[sample.node as usize];
                while node.name != 0 {
                    let name = view.tree.names[node.name as usize].text.clone();
                    *totals.entry(name).or_insert(0) += weights[0];
                    node = view.tree.nodes[node.caller as usize];
                }
            }
            totals
        };
        let mut view = random_view(&mut fastrand::Rng::with_seed(2));
        let exact = inclusive(&view);
        view.prune(1000).unwrap();
        view.prune(300).unwrap();
        let mut kept = inclusive(&view);
        assert!(kept.remove("[smaller calls]").is_some() && kept.len() > 200);
        assert!(kept.iter().all(|(name, total)| exact[name] == *total));
    }
}
