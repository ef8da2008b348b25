//! Heap size and pauses over time.

use std::io::Write;

use stackpipe_model::{Collection, Result, TimeGrid};
use stackpipe_report::chart::{Chart, Panel, Series, Shape, Unit};

use super::ClrReport;
use crate::{ClrProcess, CollectionStats};

/// The most processes that are drawn.
const DRAWN: usize = 4;
/// Few enough that a chart averages none of them, which would flatten a long pause.
const SLICES: usize = 400;

impl ClrReport<'_> {
    /// Whether the picture has anything to show.
    pub fn has_collections(&self) -> bool {
        self.collecting().next().is_some()
    }

    /// Two panels for each of the processes that were paused the longest.
    pub fn write_svg(&self, out: &mut dyn Write) -> Result<()> {
        let mut chart = Chart { title: ".NET garbage collections".into(), panels: Vec::new() };
        let all = self.collecting().count();
        if all > DRAWN {
            chart.title += &format!(" of {DRAWN} of {all} processes");
        }
        for process in self.collecting().take(DRAWN) {
            let edges = TimeGrid::at_most(SLICES, process.window).edges();
            chart.panels.push(heap_panel(process, &edges));
            chart.panels.push(pause_panel(process, &edges));
        }
        chart.write_svg(out)
    }

    fn collecting(&self) -> impl Iterator<Item = &ClrProcess> {
        self.processes.iter().filter(|process| !process.gc.collections.is_empty())
    }
}

/// The slice that holds `time`, or else the nearest.
fn slice_at(edges: &[i64], time: i64) -> usize {
    let inner = edges.get(1..edges.len().saturating_sub(1)).unwrap_or_default();
    inner.partition_point(|&edge| edge <= time)
}

fn slice_count(edges: &[i64]) -> usize {
    slice_at(edges, i64::MAX) + 1
}

fn heap_panel(process: &ClrProcess, edges: &[i64]) -> Panel {
    let sizes = process.gc.heap_sizes();
    let series = |name: &str, only_full: bool| {
        let mut sizes = sizes.iter().filter(|size| size.is_full || !only_full).peekable();
        let mut values = Vec::new();
        let mut last = None;
        for slice in 0..slice_count(edges) {
            let mut largest = None;
            while let Some(size) = sizes.next_if(|size| slice_at(edges, size.time) == slice) {
                last = Some(size.bytes);
                largest = largest.max(last);
            }
            values.push(largest.or(last).map(|bytes| bytes as f64));
        }
        Series { name: name.into(), values }
    };
    let mut all = vec![series("after any collection", false)];
    if sizes.iter().any(|size| size.is_full) {
        all.push(series("after a full collection", true));
    }
    Panel {
        title: format!("Heap size of {}", process.title),
        unit: Unit::Bytes,
        shape: Shape::Lines,
        edges: edges.into(),
        series: all,
    }
}

/// The longest pause that began in each slice, in the colour of its generation.
fn pause_panel(process: &ClrProcess, edges: &[i64]) -> Panel {
    let mut longest: Vec<Option<&CollectionStats>> = vec![None; slice_count(edges)];
    for stats in &process.gc.collections {
        let slot = &mut longest[slice_at(edges, stats.window.start)];
        if slot.is_none_or(|other| other.pause_ns < stats.pause_ns) {
            *slot = Some(stats);
        }
    }
    let series = |generation| {
        let value = |slot: &Option<&CollectionStats>| {
            let stats = slot.filter(|stats| stats.collection.generation == generation)?;
            Some(stats.pause_ns as f64)
        };
        Series { name: format!("Gen {generation}"), values: longest.iter().map(value).collect() }
    };
    Panel {
        title: format!("Longest pauses of {}", process.title),
        unit: Unit::Nanoseconds,
        shape: Shape::Stacked,
        edges: edges.into(),
        series: (0..=Collection::OLDEST_GENERATION).map(series).collect(),
    }
}
