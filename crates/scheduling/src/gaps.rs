//! Looks up the stretches for which a CPU's switches are missing.

use hashbrown::HashSet;
use stackpipe_model::{SwitchGap, Window};

/// The gaps of all CPUs.
#[derive(Debug)]
pub(crate) struct Gaps {
    /// When any CPU has a gap, in order and without overlap.
    union: Vec<Window>,
    /// The CPU and end of each gap.
    ends: HashSet<(u16, i64)>,
}

impl Gaps {
    pub(crate) fn new(gaps: &[SwitchGap]) -> Self {
        let mut windows: Vec<_> = gaps.iter().map(|gap| gap.window).collect();
        windows.retain(|window| window.duration() > 0);
        windows.sort_unstable_by_key(|window| window.start);
        let mut union: Vec<Window> = Vec::new();
        for window in windows {
            match union.last_mut() {
                Some(last) if window.start <= last.end => last.end = last.end.max(window.end),
                _ => union.push(window),
            }
        }
        Self { union, ends: gaps.iter().map(|gap| (gap.cpu, gap.window.end)).collect() }
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.union.is_empty()
    }

    /// Whether `between`, the time from one switch of `cpu` to its next, is a gap.
    #[inline]
    pub(crate) fn is_gap(&self, cpu: u16, between: Window) -> bool {
        !self.is_empty() && between.duration() > 0 && self.ends.contains(&(cpu, between.end))
    }

    /// The part of `window` from the first moment at which any CPU has a gap to the last.
    pub(crate) fn within(&self, window: Window) -> Option<Window> {
        let later = &self.union[self.union.partition_point(|gap| gap.end <= window.start)..];
        let inside = &later[..later.partition_point(|gap| gap.start < window.end)];
        let all = Window { start: inside.first()?.start, end: inside.last()?.end };
        Some(all.overlap(window)).filter(|part| part.duration() > 0)
    }
}
