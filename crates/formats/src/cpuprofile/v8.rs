//! A profile as V8 gives it. Times are in microseconds.

use serde::Deserialize;
use stackpipe_model::{Result, limits};

use super::invalid;
use crate::json::Text;

/// The samples of one thread.
#[derive(Default)]
pub(super) struct ThreadProfile<'a> {
    pub(super) pid: Option<u32>,
    pub(super) tid: Option<u32>,
    pub(super) process_name: String,
    pub(super) thread_name: String,
    pub(super) nodes: Vec<Node<'a>>,
    pub(super) start: f64,
    /// In the order in which they were logged, which is not quite that of time.
    pub(super) samples: Vec<NodeSample>,
}

#[derive(Clone, Copy)]
pub(super) struct NodeSample {
    pub(super) node: i64,
    pub(super) time: f64,
}

/// A `.cpuprofile` names the children of a node, and a recording its parent.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Node<'a> {
    pub(super) id: i64,
    #[serde(borrow)]
    pub(super) call_frame: CallFrame<'a>,
    pub(super) parent: Option<i64>,
    #[serde(default, deserialize_with = "crate::json::table")]
    pub(super) children: Vec<i64>,
    #[serde(default)]
    pub(super) hit_count: i64,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct CallFrame<'a> {
    #[serde(borrow)]
    pub(super) function_name: Text<'a>,
    #[serde(borrow)]
    pub(super) url: Text<'a>,
    /// Where the function begins, counted from 0; -1 if it has no source.
    pub(super) line_number: Option<i64>,
    pub(super) column_number: Option<i64>,
}

impl ThreadProfile<'_> {
    /// Adds a sample of each of `nodes`. Each delta is the time since the sample before.
    pub(super) fn add_samples(&mut self, nodes: &[i64], deltas: &[f64]) -> Result<()> {
        if nodes.len() != deltas.len() {
            return Err(invalid(format!(
                "it has {} samples but {} times",
                nodes.len(),
                deltas.len()
            )));
        }
        let mut time = self.samples.last().map_or(self.start, |last| last.time);
        for (&node, delta) in nodes.iter().zip(deltas) {
            time += delta;
            self.samples.push(NodeSample { node, time });
        }
        crate::collect::check_entries(self.samples.len(), crate::limits::WHOLE_FILE_SAMPLES)
    }
}

pub(super) fn nanoseconds(microseconds: f64) -> i64 {
    ((microseconds * 1000.0).round() as i64).clamp(-limits::TIME_NS, limits::TIME_NS)
}
