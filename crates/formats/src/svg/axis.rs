//! The axis of a flame chart.
//!
//! Samples lie end to end, so the axis is no linear scale of time. A tick gives the time of the
//! sample below it:
//!
//! ```text
//! samples at   1 s   2 s   9 s  | 4 s
//! root         thread 1         | thread 2
//! ```

use stackpipe_model::{Profile, units};

/// Enough to have ticks in all but the closest zoom.
const MOST_TICKS: u64 = 4096;

pub(super) struct Axis {
    /// What the ticks mean.
    pub(super) caption: &'static str,
    /// The weight from one tick to the next. The first is at 0.
    pub(super) step: u64,
    pub(super) ticks: Vec<String>,
}

impl Axis {
    /// For `rows` from left to right, whose weights in `column` add up to `total`.
    pub(super) fn new(profile: &Profile, column: usize, rows: &[u32], total: i64) -> Self {
        let step = total.unsigned_abs().div_ceil(MOST_TICKS).max(1);
        let positions = (0..total.unsigned_abs().div_ceil(step)).map(|tick| (tick * step) as i64);
        if !profile.schema.timed {
            let column = &profile.schema.columns[column];
            let ticks = positions.map(|position| units::weight(position, column)).collect();
            return Self {
                caption: "axis: the weight so far; the input has no times",
                step,
                ticks,
            };
        }
        let mut positions = positions.peekable();
        let mut ticks = Vec::new();
        let mut start = 0;
        for &row in rows {
            let sample = &profile.rows.samples[row as usize];
            let weight = profile.rows.values(row as usize)[column];
            while let Some(position) = positions.next_if(|&position| position < start + weight) {
                let passed = (position - start) as f64 / weight as f64 * sample.duration as f64;
                ticks.push(units::duration(sample.time.saturating_add(passed as i64)));
            }
            start += weight;
        }
        let caption = "axis: the time of the sample below; each root's samples lie end to end";
        Self { caption, step, ticks }
    }
}
