//! A window cut into slices.

use stackpipe_model::{Error, Result, Setting, TimeGrid, Window, units};

/// Each slice of CPU use is a row of the report.
const MOST_SLICES: usize = 1_000_000;

/// Slice `n` runs from edge `n` to edge `n + 1`.
#[derive(Clone, Debug)]
pub(crate) struct SliceEdges {
    pub(crate) edges: Vec<i64>,
    /// Times come nearly in order, so the slice found last is usually the next one wanted.
    last: usize,
}

impl SliceEdges {
    /// `count` equal slices. Some are empty if the window has fewer nanoseconds.
    pub(crate) fn equal(window: Window, count: usize) -> Self {
        let length = window.duration() as u128;
        let edge = |n| window.start + (length * n as u128).div_ceil(count.max(1) as u128) as i64;
        Self { edges: (0..=count.max(1)).map(edge).collect(), last: 0 }
    }

    /// Slices of `every` nanoseconds, counted from time 0 and trimmed to the window.
    pub(crate) fn every(window: Window, every: i64) -> Result<Self> {
        let grid = TimeGrid::every(every, window);
        if grid.count() > MOST_SLICES {
            let most = units::count(MOST_SLICES as u64);
            return Err(Error::PastLimit(format!("the window has more than {most} slices"))
                .advise(Setting::Every.advice().so("a longer time"))
                .advise(Setting::Start.advice())
                .advise(Setting::End.advice()));
        }
        // A window with no time still has one slice.
        let edges = if grid.count() == 0 { vec![window.start, window.end] } else { grid.edges() };
        Ok(Self { edges, last: 0 })
    }

    pub(crate) fn count(&self) -> usize {
        self.edges.len() - 1
    }

    pub(crate) fn window(&self, slice: usize) -> Window {
        Window { start: self.edges[slice], end: self.edges[slice + 1] }
    }

    /// The slice that holds `time`, which must lie in the window.
    #[inline]
    pub(crate) fn at(&mut self, time: i64) -> usize {
        if !self.window(self.last).contains(time) {
            self.last = self.edges.partition_point(|&edge| edge <= time) - 1;
        }
        self.last
    }

    /// The slices in which `part`, a part of the window that is not empty, spends any time.
    #[inline]
    pub(crate) fn touched(&mut self, part: Window) -> std::ops::Range<usize> {
        self.at(part.start)..self.at(part.end - 1) + 1
    }
}
