//! The one way in which time is cut into slices, so that the tables of all reports join.

use std::ops::Range;

use crate::Window;

/// A window cut into slices of one length, numbered from 0. The first and the last are trimmed to
/// the window.
///
/// ```
/// use stackpipe_model::{TimeGrid, Window};
///
/// let grid = TimeGrid::every(100, Window { start: 130, end: 350 });
/// assert_eq!(grid.edges(), [130, 200, 300, 350]);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TimeGrid {
    window: Window,
    /// Where slice 0 starts before it is trimmed.
    origin: i64,
    length: u64,
}

impl TimeGrid {
    /// Slices of `length` nanoseconds, counted from time 0 wherever the window starts.
    #[inline]
    pub fn every(length: i64, window: Window) -> Self {
        let origin = Self::round_down(window.start, length);
        Self { window, origin, length: length.max(1).unsigned_abs() }
    }

    /// At most `count` slices, counted from the start of the window: the columns of a picture.
    pub fn at_most(count: usize, window: Window) -> Self {
        let length = window.duration().unsigned_abs().div_ceil(count.max(1) as u64);
        Self { window, origin: window.start, length: length.max(1) }
    }

    /// The last edge at or before `time` that [`Self::every`] has for slices of `length`.
    #[inline]
    pub fn round_down(time: i64, length: i64) -> i64 {
        time.saturating_sub(time.rem_euclid(length.max(1)))
    }

    /// All of its time.
    #[inline]
    pub fn window(&self) -> Window {
        self.window
    }

    /// The number of slices; 0 if the window is empty.
    #[inline]
    pub fn count(&self) -> usize {
        if self.window.duration() == 0 {
            return 0;
        }
        self.index(self.window.end).saturating_add(1)
    }

    /// The number of the slice that holds `time`, or of the nearest one.
    #[inline]
    pub fn index(&self, time: i64) -> usize {
        let time = time.min(self.window.end.saturating_sub(1)).max(self.window.start);
        usize::try_from(time.abs_diff(self.origin) / self.length).unwrap_or(usize::MAX)
    }

    /// The time of one slice.
    #[inline]
    pub fn slice(&self, index: usize) -> Window {
        self.span(index..index.saturating_add(1))
    }

    /// The time of neighbouring slices together.
    #[inline]
    pub fn span(&self, slices: Range<usize>) -> Window {
        Window { start: self.edge(slices.start), end: self.edge(slices.end) }
    }

    /// The time of each slice.
    #[inline]
    pub fn slices(self) -> impl Iterator<Item = Window> {
        (0..self.count()).map(move |index| self.slice(index))
    }

    /// The start of each slice, and the end of the last.
    pub fn edges(&self) -> Vec<i64> {
        (0..=self.count()).map(|index| self.edge(index)).collect()
    }

    #[inline]
    fn edge(&self, index: usize) -> i64 {
        let time = self.origin.saturating_add_unsigned(self.length.saturating_mul(index as u64));
        time.min(self.window.end).max(self.window.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slices_cover_the_window_and_are_cut_at_multiples_of_their_length() {
        for length in [1, 3, 10, 64, i64::MAX] {
            for start in -25..25 {
                let window = Window { start, end: start + 40 };
                let grid = TimeGrid::every(length, window);
                let inner = (start + 1..window.end).filter(|time| time % length == 0);
                let edges: Vec<_> = [start].into_iter().chain(inner).chain([window.end]).collect();
                assert_eq!(grid.edges(), edges, "{length} from {start}");
                assert!(
                    (start..window.end).all(|time| grid.slice(grid.index(time)).contains(time))
                );
                assert_eq!([grid.index(i64::MIN), grid.index(i64::MAX)], [0, edges.len() - 2]);
            }
        }
    }

    #[test]
    fn columns_start_with_the_window() {
        assert_eq!(TimeGrid::at_most(3, Window { start: 5, end: 15 }).edges(), [5, 9, 13, 15]);
        assert_eq!(TimeGrid::at_most(3, Window { start: 5, end: 5 }).count(), 0);
    }
}
