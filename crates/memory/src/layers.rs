//! Bytes over time by owner, for a stacked chart.
//!
//! Each column shows the moment at which its total was highest, so the layers belong together and
//! no spike is too short to show.

use hashbrown::HashMap;
use stackpipe_model::{TimeGrid, Window, units};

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
    reserved: Pile,
    committed: Pile,
}

#[derive(Default)]
struct Pile {
    peak: Peak,
    /// Each layer's share, and the columns from which it has had a new value.
    layers: Vec<(Share, Vec<(usize, i64)>)>,
}

impl LayersBuilder {
    pub(crate) fn new(window: Window) -> Self {
        Self {
            edges: TimeGrid::at_most(COLUMNS, window).edges(),
            column: 0,
            numbers: HashMap::new(),
            reserved: Pile::default(),
            committed: Pile::default(),
        }
    }

    /// The number of the layer called `name`.
    pub(crate) fn layer(&mut self, name: &str) -> usize {
        let count = self.numbers.len();
        let number = *self.numbers.entry_ref(name).or_insert(count);
        for pile in [&mut self.reserved, &mut self.committed] {
            pile.layers.resize_with(self.numbers.len(), Default::default);
        }
        number
    }

    pub(crate) fn record(&mut self, time: i64, layer: usize, change: Change, bytes: i64) {
        while self.column + 2 < self.edges.len() && self.edges[self.column + 1] <= time {
            self.close_column();
        }
        let (pile, bytes) = match change {
            Change::Reserved => (&mut self.reserved, bytes),
            Change::Released => (&mut self.reserved, -bytes),
            Change::Committed => (&mut self.committed, bytes),
            Change::Decommitted => (&mut self.committed, -bytes),
            Change::Unmatched => return,
        };
        pile.peak.add(&mut pile.layers[layer].0, bytes);
        if time < self.edges[0] {
            pile.peak.restart();
        }
    }

    fn close_column(&mut self) {
        for Pile { peak, layers } in [&mut self.reserved, &mut self.committed] {
            for (share, values) in layers {
                let bytes = peak.value_of(share);
                if bytes != values.last().map_or(0, |last| last.1) {
                    values.push((self.column, bytes));
                }
            }
            peak.restart();
        }
        self.column += 1;
    }

    pub(crate) fn finish(mut self) -> Layers {
        while self.column + 1 < self.edges.len() {
            self.close_column();
        }
        let heights = |layer| [&self.committed, &self.reserved].map(|pile| -pile.height(layer));
        let mut ranked: Vec<_> =
            self.numbers.iter().map(|(name, &layer)| (heights(layer), name, layer)).collect();
        ranked.retain(|(heights, ..)| *heights != [0, 0]);
        ranked.sort();
        let single = if ranked.len() > MOST_LAYERS { MOST_LAYERS - 1 } else { ranked.len() };
        let (single, rest) = ranked.split_at(single);
        let groups = single.chunks(1).chain((!rest.is_empty()).then_some(rest));
        let [reserved, committed] = [&self.reserved, &self.committed].map(|pile| {
            let layer = |group: &[(_, &String, usize)]| Layer {
                name: match group {
                    [(_, name, _)] => (*name).clone(),
                    _ => format!("{} others", units::count(group.len() as u64)),
                },
                bytes: pile.sum(group.iter().map(|member| member.2), self.column),
            };
            groups.clone().map(layer).collect()
        });
        Layers { edges: self.edges, reserved, committed }
    }
}

impl Pile {
    fn height(&self, layer: usize) -> i64 {
        self.layers[layer].1.iter().map(|value| value.1).fold(0, i64::max)
    }

    fn sum(&self, layers: impl Iterator<Item = usize>, columns: usize) -> Vec<i64> {
        let mut sums = vec![0i64; columns];
        for layer in layers {
            let mut end = columns;
            for &(start, bytes) in self.layers[layer].1.iter().rev() {
                sums[start..end].iter_mut().for_each(|sum| *sum = sum.saturating_add(bytes));
                end = start;
            }
        }
        sums
    }
}
