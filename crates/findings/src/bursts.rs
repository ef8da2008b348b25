//! Finds the stretches in which something went on at a high rate.

use std::ops::Range;

use hashbrown::HashMap;
use stackpipe_model::{TimeGrid, Window};

/// The length of the slices in which rates are judged, in all but very long traces.
const SLICE_NS: i64 = 100_000_000;
const MOST_SLICES: i64 = 36_000;
/// The edges of a burst are rounded outwards to this, so that they are short to read.
const EDGE_NS: i64 = 1_000_000;

/// An amount, such as CPU time or bytes, that is spread evenly over some time.
#[derive(Clone, Copy)]
pub(crate) struct Usage {
    pub(crate) window: Window,
    pub(crate) amount: i64,
}

impl Usage {
    /// All of the time in `window`.
    pub(crate) fn throughout(window: Window) -> Self {
        Self { window, amount: window.duration() }
    }

    /// `amount` at one moment.
    pub(crate) fn at(time: i64, amount: i64) -> Self {
        Self { window: Window { start: time, end: time.saturating_add(1) }, amount }
    }

    /// Gives `each` the number of every slice of `grid` that it touches, and the part in there.
    #[inline]
    pub(crate) fn split(self, grid: &TimeGrid, mut each: impl FnMut(usize, Self)) {
        let inside = self.window.overlap(grid.window());
        if inside.duration() == 0 {
            return;
        }
        for index in grid.index(inside.start)..=grid.index(inside.end - 1) {
            let window = grid.slice(index).overlap(inside);
            let share = window.duration() as f64 / self.window.duration() as f64;
            each(index, Self { window, amount: (self.amount as f64 * share).round() as i64 });
        }
    }

    fn join(self, other: Self) -> Self {
        let start = self.window.start.min(other.window.start);
        let end = self.window.end.max(other.window.end);
        Self { window: Window { start, end }, amount: self.amount.saturating_add(other.amount) }
    }
}

/// What counts as a burst.
#[derive(Clone, Copy)]
pub(crate) struct BurstRule {
    /// The least amount for each nanosecond of a slice. For an amount of time, this is a share.
    pub(crate) rate: f64,
    /// The least amount of a whole burst.
    pub(crate) amount: i64,
}

/// The bursts of one thread or process.
pub(crate) struct Bursts {
    /// From the start of the first to the end of the last.
    pub(crate) window: Window,
    pub(crate) count: usize,
}

impl BurstRule {
    fn is_kept_up(self, amount: i64, window: Window) -> bool {
        amount as f64 >= self.rate * window.duration() as f64
    }

    /// The bursts in `within`, if there is one. `usage` may come in any order.
    pub(crate) fn find(self, usage: impl Iterator<Item = Usage>, within: Window) -> Option<Bursts> {
        let grid = TimeGrid::every(SLICE_NS.max(within.duration() / MOST_SLICES), within);
        let mut slices = HashMap::<usize, Usage>::new();
        for usage in usage {
            usage.split(&grid, |index, part| {
                slices.entry(index).and_modify(|sum| *sum = sum.join(part)).or_insert(part);
            });
        }
        let is_hot = |index: &usize| self.is_kept_up(slices[index].amount, grid.slice(*index));
        let mut hot: Vec<_> = slices.keys().copied().filter(is_hot).collect();
        hot.sort_unstable();

        let sum_of = |indexes: Range<usize>| {
            indexes.filter_map(|index| slices.get(&index).copied()).reduce(Usage::join)
        };
        let extent = |run: &[usize]| run[0]..run[run.len() - 1] + 1;

        // Single slack slices do not end a burst, as long as it keeps the rate with them.
        let mut runs = Vec::new();
        for chain in hot.chunk_by(|earlier, later| later - earlier <= 2) {
            let amount = sum_of(extent(chain)).map_or(0, |sum| sum.amount);
            if self.is_kept_up(amount, grid.span(extent(chain))) {
                runs.push(extent(chain));
            } else {
                runs.extend(chain.chunk_by(|earlier, later| later - earlier == 1).map(extent));
            }
        }
        // A burst begins and ends inside the slices beside it.
        let sums =
            runs.into_iter().filter_map(|run| sum_of(run.start.saturating_sub(1)..run.end + 1));
        let bursts: Vec<_> = sums.filter(|burst| burst.amount >= self.amount).collect();
        let start = TimeGrid::round_down(bursts.first()?.window.start, EDGE_NS);
        let end =
            TimeGrid::round_down(bursts.last()?.window.end.saturating_add(EDGE_NS - 1), EDGE_NS);
        Some(Bursts { window: Window { start, end }.overlap(within), count: bursts.len() })
    }
}

impl Bursts {
    /// Such as `, in 3 bursts`; nothing for one.
    pub(crate) fn in_words(&self) -> String {
        if self.count == 1 { String::new() } else { format!(", in {} bursts", self.count) }
    }
}
