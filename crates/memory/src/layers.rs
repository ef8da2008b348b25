//! Bytes over time by owner, for a stacked chart.
//!
//! Each column shows the moment at which its total was highest, so the layers belong together and
//! no spike is too short to show.

use std::cmp::Reverse;

use hashbrown::HashMap;
use stackpipe_model::{TimeGrid, Window, entry, units};

use crate::Change;
use crate::peak::{Peak, Share};

const COLUMNS: usize = 800;
const MOST_LAYERS: usize = 12;

/// Reserved and committed bytes over time. An exit takes a process's memory out of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layers {
    /// The start of each column, and the end of the last.
    pub edges: Vec<i64>,
    /// Reserved bytes.
    pub reserved: Vec<Layer>,
    /// Committed bytes, with the same names in the same order: the highest first.
    pub committed: Vec<Layer>,
}

/// The bytes of one owner, or of all the small ones.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Layer {
    /// The owner.
    pub name: String,
    /// Its bytes in each column.
    pub bytes: Vec<i64>,
}

/// Builds [`Layers`] from changes in time order.
pub(crate) struct LayersBuilder {
    edges: Vec<i64>,
    column: usize,
    numbers: HashMap<String, usize>,
    reserved: LayerStack,
    committed: LayerStack,
}

/// The reserved or the committed bytes of all layers.
#[derive(Default)]
struct LayerStack {
    peak: Peak,
    layers: Vec<LayerHistory>,
}

#[derive(Default)]
struct LayerHistory {
    share: Share,
    /// Only where the bytes differ from the column before.
    steps: Vec<LayerStep>,
}

/// The bytes of a layer from a column on.
struct LayerStep {
    column: usize,
    bytes: i64,
}

impl LayersBuilder {
    pub(crate) fn new(window: Window) -> Self {
        Self {
            edges: TimeGrid::at_most(COLUMNS, window).edges(),
            column: 0,
            numbers: HashMap::new(),
            reserved: LayerStack::default(),
            committed: LayerStack::default(),
        }
    }

    /// The number of the layer called `name`.
    pub(crate) fn layer(&mut self, name: &str) -> usize {
        let count = self.numbers.len();
        let number = *self.numbers.entry_ref(name).or_insert(count);
        entry(&mut self.reserved.layers, number);
        entry(&mut self.committed.layers, number);
        number
    }

    pub(crate) fn record(&mut self, time: i64, layer: usize, change: Change, bytes: i64) {
        while self.column + 1 < self.columns() && self.edges[self.column + 1] <= time {
            self.close_column();
        }
        let is_early = time < self.edges[0];
        match change {
            Change::Reserved => self.reserved.add(layer, bytes, is_early),
            Change::Released => self.reserved.add(layer, -bytes, is_early),
            Change::Committed => self.committed.add(layer, bytes, is_early),
            Change::Decommitted => self.committed.add(layer, -bytes, is_early),
            Change::Unmatched => {}
        }
    }

    fn columns(&self) -> usize {
        self.edges.len() - 1
    }

    fn close_column(&mut self) {
        self.reserved.close_column(self.column);
        self.committed.close_column(self.column);
        self.column += 1;
    }

    pub(crate) fn finish(mut self) -> Layers {
        let columns = self.columns();
        while self.column < columns {
            self.close_column();
        }
        let heights = |layer| [self.committed.height(layer), self.reserved.height(layer)];
        let mut names: Vec<_> = self.numbers.keys().collect();
        names.retain(|&name| heights(self.numbers[name]) != [0, 0]);
        names.sort_by_cached_key(|&name| (Reverse(heights(self.numbers[name])), name));

        let mut layers = Layers::default();
        let mut add = |name: String, members: &[&String]| {
            let members: Vec<_> = members.iter().map(|&name| self.numbers[name]).collect();
            let reserved = self.reserved.sum(&members, columns);
            layers.reserved.push(Layer { name: name.clone(), bytes: reserved });
            layers.committed.push(Layer { name, bytes: self.committed.sum(&members, columns) });
        };
        let shown = if names.len() > MOST_LAYERS { MOST_LAYERS - 1 } else { names.len() };
        let (shown, others) = names.split_at(shown);
        for &name in shown {
            add(name.clone(), &[name]);
        }
        if !others.is_empty() {
            add(format!("{} others", units::count(others.len() as u64)), others);
        }
        Layers { edges: self.edges, ..layers }
    }
}

impl LayerStack {
    /// A change that `is_early` comes before the first column, so it makes no peak.
    fn add(&mut self, layer: usize, bytes: i64, is_early: bool) {
        self.peak.add(&mut self.layers[layer].share, bytes);
        if is_early {
            self.peak.restart();
        }
    }

    fn close_column(&mut self, column: usize) {
        for layer in &mut self.layers {
            let bytes = self.peak.value_of(&layer.share);
            if bytes != layer.steps.last().map_or(0, |last| last.bytes) {
                layer.steps.push(LayerStep { column, bytes });
            }
        }
        self.peak.restart();
    }

    fn height(&self, layer: usize) -> i64 {
        self.layers[layer].steps.iter().map(|step| step.bytes).fold(0, i64::max)
    }

    /// The bytes of some layers together, in each column.
    fn sum(&self, layers: &[usize], columns: usize) -> Vec<i64> {
        let mut sums = vec![0i64; columns];
        for &layer in layers {
            let mut end = columns;
            for step in self.layers[layer].steps.iter().rev() {
                for sum in &mut sums[step.column..end] {
                    *sum = sum.saturating_add(step.bytes);
                }
                end = step.column;
            }
        }
        sums
    }
}
