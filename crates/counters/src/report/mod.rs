//! The reports of `hwc-frames`.

mod figure;
mod json;
mod picture;
mod rows;
mod text;
mod wide;

use stackpipe_model::Stretches;

use self::figure::Basis;
use crate::{Analysis, CountSeries, CounterSummary, Counts, LossCosts, TaskKind};

pub use picture::CHART_STEPS;
pub use rows::FrameWriter;

/// The totals of an analysis, and how cycles lost are estimated.
pub struct CounterReport<'a> {
    /// The totals.
    pub summary: &'a CounterSummary,
    /// What was asked for.
    pub analysis: Analysis,
    /// The cycles that misses and faults cost.
    pub costs: &'a LossCosts,
}

impl CounterReport<'_> {
    /// A task over the whole window.
    fn whole(&self, task: usize) -> Basis<'_> {
        let kind = self.summary.task(task).kind;
        Basis { counts: self.summary.counts(task), kind, duration: self.summary.duration() }
    }

    /// Several targets over the whole window.
    fn sum<'a>(&self, counts: &'a Counts) -> Basis<'a> {
        Basis { counts, kind: TaskKind::Thread, duration: self.summary.duration() }
    }

    /// A task in each step.
    fn steps<'a>(&self, series: &'a CountSeries, task: usize) -> Vec<Basis<'a>> {
        let kind = self.summary.task(task).kind;
        let selected_time = Stretches::of(self.summary.stretches.iter().copied());
        let steps = series.windows().enumerate();
        steps
            .map(|(step, window)| Basis {
                counts: series.counts(task, step),
                kind,
                duration: selected_time.duration_in(window),
            })
            .collect()
    }
}

fn address(lock: u64) -> String {
    format!("{lock:#x}")
}

fn core_name(cpu: Option<u16>) -> String {
    cpu.map_or("machine".into(), |cpu| format!("cpu{cpu}"))
}
