//! Which request each thread worked on at each time, and the labelling of samples by that.
//!
//! A view can give a sample long after its time, so each thread's edges are kept to the end.

use hashbrown::HashMap;
use stackpipe_model::{LabelsId, Rows, Sample, Tables, ThreadId, Window};

use crate::Output;

#[derive(Default)]
pub(super) struct Edges {
    threads: HashMap<ThreadId, ThreadEdges>,
    /// The union of a sample's own labels and a request's.
    unions: HashMap<(LabelsId, LabelsId), LabelsId>,
    /// Room for the samples that are being labelled.
    unlabelled: Rows,
}

#[derive(Default)]
struct ThreadEdges {
    edges: Vec<Edge>,
    /// Its innermost request that has no activity id.
    own: LabelsId,
    /// The request that was followed to it, which takes precedence.
    followed: LabelsId,
}

/// From `time` on, a thread's request has `labels`.
#[derive(Clone, Copy)]
struct Edge {
    time: i64,
    labels: LabelsId,
}

impl ThreadEdges {
    fn add_edge(&mut self, time: i64) {
        let labels = if self.followed.is_none() { self.own } else { self.followed };
        self.edges.push(Edge { time, labels });
    }
}

impl Edges {
    pub(super) fn set_own(&mut self, thread: ThreadId, time: i64, labels: LabelsId) {
        let thread = self.threads.entry(thread).or_default();
        thread.own = labels;
        thread.add_edge(time);
    }

    pub(super) fn set_followed(&mut self, thread: ThreadId, time: i64, labels: LabelsId) {
        let thread = self.threads.entry(thread).or_default();
        thread.followed = labels;
        thread.add_edge(time);
    }

    /// Labels the samples that `view` adds. An instant goes by the time `earlier` than its own.
    pub(super) fn label<T>(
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
}
