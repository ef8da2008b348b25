//! Shares the counts of one core among what ran on it.
//!
//! A halted core counts next to nothing, so a row's counts go to the time in which the core was not
//! idle. How much that is shows only at the row's end, so spans wait until their last row is
//! covered. A row in which the core was always idle goes to idle.
//!
//! ```text
//! row    0 to 100 ms: 900 cycles
//! spans  A from 0 to 20, idle from 20 to 90, B from 90 to 100
//! gives  A 600, idle 0, B 300
//! ```

use std::collections::VecDeque;

use stackpipe_model::Window;
use stackpipe_scheduling::{Span, State};

use crate::Counts;
use crate::measure::CoreReading;

/// The rows and spans of one core that are not done with, each in order of time.
#[derive(Default)]
pub(super) struct HeldCore {
    rows: VecDeque<HeldRow>,
    spans: VecDeque<Span>,
    /// Whether the span that was last released is idle time.
    is_idle: bool,
}

struct HeldRow {
    window: Window,
    /// The counts. Its window starts with the row's, and is as long as the time that is not idle.
    busy: CoreReading,
    /// The idle time of the row in the spans released so far.
    released_idle: i64,
}

impl HeldCore {
    pub(super) fn add_reading(&mut self, reading: CoreReading) {
        self.rows.push_back(HeldRow { window: reading.window, busy: reading, released_idle: 0 });
    }

    /// Takes the next span. The rows that begin before its end must have been added.
    pub(super) fn hold(&mut self, span: Span) {
        if span.state == State::CpuIdle {
            for row in self.rows_in(span.window) {
                row.busy.window.end -= row.window.overlap(span.window).duration();
            }
        }
        self.spans.push_back(span);
    }

    /// The next span whose rows are covered, or any if the trace `has_ended`.
    pub(super) fn release(&mut self, has_ended: bool) -> Option<Span> {
        let covered = self.spans.back()?.window.end;
        let open_row = self.rows.get(self.rows.partition_point(|row| row.window.end <= covered));
        let open_from = open_row.map_or(i64::MAX, |row| row.window.start);
        if !has_ended && self.spans.front()?.window.end > open_from {
            return None;
        }
        let span = self.spans.pop_front()?;
        self.is_idle = span.state == State::CpuIdle;
        if self.is_idle {
            for row in self.rows_in(span.window) {
                row.released_idle += row.window.overlap(span.window).duration();
            }
        }
        Some(span)
    }

    /// Adds what was counted in `part` of the span last released. It follows the part before.
    pub(super) fn share(&mut self, part: Window, sum: &mut Counts) {
        while let Some(row) = self.rows.front().filter(|row| row.window.start < part.end) {
            let Window { start, end } = part.overlap(row.window);
            if row.busy.window.duration() == 0 {
                CoreReading { window: row.window, ..row.busy.clone() }.share(part, sum);
            } else if !self.is_idle {
                let idle = row.released_idle;
                row.busy.share(Window { start: start - idle, end: end - idle }, sum);
            }
            if row.window.end > part.end {
                break;
            }
            self.rows.pop_front();
        }
    }

    fn rows_in(&mut self, window: Window) -> impl Iterator<Item = &mut HeldRow> {
        let first = self.rows.partition_point(|row| row.window.end <= window.start);
        self.rows.range_mut(first..).take_while(move |row| row.window.start < window.end)
    }
}
