//! The figures that the reports show: counts, and ratios of their sums.

use serde_json::Value;
use stackpipe_report::table::Cell;

use super::CounterReport;
use crate::costs::{LOSSES, Loss};
use crate::{Analysis, Counts, Measure, TaskKind};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Figure {
    Count(Measure),
    /// Running time over the length of the window.
    CoreShare,
    Ipc,
    Lost(&'static Loss),
}

/// What a figure is worked out from.
#[derive(Clone, Copy)]
pub(super) struct Basis<'a> {
    pub(super) counts: &'a Counts,
    pub(super) kind: TaskKind,
    pub(super) duration: i64,
}

impl Basis<'_> {
    /// Only selected threads have their waits and events counted, so only for them is none 0.
    pub(super) fn count(self, measure: Measure) -> Option<u64> {
        let is_complete = measure == Measure::RUNNING || self.kind == TaskKind::Thread;
        match self.counts.get(measure) {
            None if is_complete && !measure.is_counter() => Some(0),
            count => count,
        }
    }
}

impl CounterReport<'_> {
    /// The figures that were recorded, in the order in which they are shown.
    pub(super) fn figures(&self) -> Vec<Figure> {
        let mut all = Counts::default();
        self.summary.ranked().into_iter().for_each(|task| all.merge(self.summary.counts(task)));
        // These are known once the analysis has anything, even if they are 0.
        let known: &[_] = match self.analysis {
            _ if all.is_empty() => &[],
            Analysis::States => &[Measure::READY, Measure::STANDBY, Measure::WAITING],
            Analysis::Locks => &[Measure::LOCK_SUCCESSES, Measure::LOCK_FAILURES],
            _ => &[],
        };
        known.iter().for_each(|&measure| all.add(measure, 0));
        let mut figures = Vec::new();
        for (measure, _) in all.iter() {
            figures.push(Figure::Count(measure));
            match measure {
                Measure::RUNNING => figures.push(Figure::CoreShare),
                Measure::CYCLES if all.ipc().is_some() => figures.push(Figure::Ipc),
                _ => {}
            }
        }
        let has_cycles = all.get(Measure::CYCLES).is_some();
        let losses = LOSSES.iter().filter(|loss| has_cycles && all.get(loss.measure).is_some());
        figures.extend(losses.map(Figure::Lost));
        figures
    }

    pub(super) fn key(&self, figure: Figure) -> String {
        match figure {
            Figure::Count(measure) => self.summary.name(measure).into(),
            Figure::CoreShare => "core_share".into(),
            Figure::Ipc => "ipc".into(),
            Figure::Lost(loss) => format!("{}_lost_share", loss.name),
        }
    }

    pub(super) fn heading(&self, figure: Figure) -> &str {
        match figure {
            Figure::Count(measure) => self.summary.heading(measure),
            Figure::CoreShare => "Of a core",
            Figure::Ipc => "IPC",
            Figure::Lost(loss) => self.summary.heading(loss.measure),
        }
    }

    pub(super) fn number(&self, figure: Figure, basis: Basis) -> Option<f64> {
        match figure {
            Figure::Count(measure) => basis.count(measure).map(|count| count as f64),
            Figure::CoreShare if basis.duration == 0 => None,
            Figure::CoreShare => {
                Some(basis.count(Measure::RUNNING)? as f64 / basis.duration as f64)
            }
            Figure::Ipc => basis.counts.ipc(),
            Figure::Lost(loss) => self.costs.share(loss, basis.count(loss.measure)?, basis.counts),
        }
    }

    pub(super) fn cell(&self, figure: Figure, basis: Basis) -> Cell {
        match figure {
            Figure::Count(measure) if measure.is_time() => {
                let time = basis.count(measure).map(|time| time.try_into().unwrap_or(i64::MAX));
                time.map(Cell::Nanoseconds).into()
            }
            Figure::Count(measure) => basis.count(measure).map(Cell::Count).into(),
            Figure::Ipc => self.number(figure, basis).map(Cell::Ratio).into(),
            Figure::CoreShare | Figure::Lost(_) => {
                self.number(figure, basis).map(Cell::Share).into()
            }
        }
    }

    pub(super) fn value(&self, figure: Figure, basis: Basis) -> Value {
        match figure {
            Figure::Count(measure) => basis.count(measure).into(),
            _ => self.number(figure, basis).into(),
        }
    }
}
