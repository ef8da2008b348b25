//! Time that has holes in it.

use crate::Window;

/// Stretches of time, in order. None is empty, and none touches the next.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Stretches(Vec<Window>);

impl Stretches {
    /// The time in any of `windows`.
    pub fn of(windows: impl IntoIterator<Item = Window>) -> Self {
        let mut windows: Vec<_> = windows.into_iter().filter(|it| it.duration() > 0).collect();
        windows.sort_by_key(|window| window.start);
        let mut joined: Vec<Window> = Vec::new();
        for window in windows {
            match joined.last_mut() {
                Some(last) if window.start <= last.end => last.end = last.end.max(window.end),
                _ => joined.push(window),
            }
        }
        Self(joined)
    }

    /// Each stretch.
    pub fn windows(&self) -> &[Window] {
        &self.0
    }

    /// From the start of the first to the end of the last, if there is one.
    pub fn extent(&self) -> Option<Window> {
        Some(Window { start: self.0.first()?.start, end: self.0.last()?.end })
    }

    /// Whether there is more than one.
    #[inline]
    pub fn has_holes(&self) -> bool {
        self.0.len() > 1
    }

    /// Whether `time` lies in one.
    #[inline]
    pub fn contains(&self, time: i64) -> bool {
        self.ending_after(time).first().is_some_and(|stretch| stretch.start <= time)
    }

    /// The parts of `window` that lie in one. None is empty.
    #[inline]
    pub fn parts(&self, window: Window) -> impl Iterator<Item = Window> {
        let parts = self.ending_after(window.start).iter().map(move |it| it.overlap(window));
        parts.take_while(|part| part.duration() > 0)
    }

    /// How much of `window` lies in one.
    pub fn duration_in(&self, window: Window) -> i64 {
        self.parts(window).map(Window::duration).fold(0, i64::saturating_add)
    }

    /// The time in both.
    pub fn overlap(&self, other: &Self) -> Self {
        Self(other.0.iter().flat_map(|&window| self.parts(window)).collect())
    }

    #[inline]
    fn ending_after(&self, time: i64) -> &[Window] {
        &self.0[self.0.partition_point(|stretch| stretch.end <= time)..]
    }
}
