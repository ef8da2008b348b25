//! The reports of `hwc-frames`.

mod figure;
mod json;
mod picture;
mod rows;
mod text;

use crate::{Analysis, Costs, Counts, Kind, Series, Summary};

use figure::Basis;

pub use picture::CHART_STEPS;
pub use rows::RowWriter;

/// The totals of an analysis, and how cycles lost are estimated.
pub struct Report<'a> {
    /// The totals.
    pub summary: &'a Summary,
    /// What was asked for.
    pub analysis: Analysis,
    /// The cycles that misses and faults cost.
    pub costs: &'a Costs,
}

impl Report<'_> {
    /// A task over the whole window.
    fn whole(&self, task: usize) -> Basis<'_> {
        let (counts, kind) = (self.summary.counts(task), self.summary.task(task).kind);
        Basis { counts, kind, duration: self.summary.duration() }
    }

    /// Several targets over the whole window.
    fn sum<'a>(&self, counts: &'a Counts) -> Basis<'a> {
        Basis { counts, kind: Kind::Thread, duration: self.summary.duration() }
    }

    /// A task in each step.
    fn steps<'a>(&self, series: &'a Series, task: usize) -> Vec<Basis<'a>> {
        let kind = self.summary.task(task).kind;
        let steps = series.windows().enumerate();
        steps
            .map(|(step, it)| Basis {
                counts: series.counts(task, step),
                kind,
                duration: it.duration(),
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
