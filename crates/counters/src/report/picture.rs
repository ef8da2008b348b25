//! The series as a chart.

use std::io::Write;

use stackpipe_model::{Result, units};
use stackpipe_report::chart::{self, Chart, Panel, Shape, Unit};
use stackpipe_report::table::capitalized;

use super::figure::{Basis, Figure};
use super::{CounterReport, address, core_name};
use crate::{CountSeries, CounterTask, Measure, TaskKind};

/// The most steps to draw. A chart would average more, but ratios must come from sums.
pub const CHART_STEPS: usize = 500;

impl CounterReport<'_> {
    /// A panel for each ratio, and for each count that is in none.
    pub fn write_svg(&self, out: &mut dyn Write, series: &CountSeries) -> Result<()> {
        let figures = self.figures();
        let is_drawn = |figure: &&Figure| match **figure {
            Figure::CoreShare => false,
            Figure::Count(Measure::INSTRUCTIONS | Measure::CYCLES) => {
                !figures.contains(&Figure::Ipc)
            }
            Figure::Count(measure) => !figures
                .iter()
                .any(|it| matches!(it, Figure::Lost(loss) if loss.measure == measure)),
            Figure::Ipc | Figure::Lost(_) => true,
        };
        let mut targets = self.summary.ranked();
        targets.retain(|&task| self.summary.task(task).is_target());
        let panels = figures.iter().filter(is_drawn).map(|&it| self.panel(it, series, &targets));
        let name = capitalized(self.analysis.name());
        let step = units::duration(series.step_length());
        let panels = panels.filter(|panel| panel.series.iter().any(is_visible)).collect();
        Chart { title: format!("{name}, in steps of {step}"), panels }.write_svg(out)
    }

    fn panel(&self, figure: Figure, series: &CountSeries, targets: &[usize]) -> Panel {
        let heading = self.heading(figure);
        let title = match figure {
            Figure::Count(it) if it.is_time() => format!("{heading}: threads, on average"),
            Figure::Count(_) => format!("{heading} per second"),
            Figure::Lost(_) => format!("{heading}: estimated cycles lost"),
            Figure::Ipc | Figure::CoreShare => heading.into(),
        };
        let title = match figure {
            Figure::Count(it) if !it.is_counter() => title,
            _ => format!("{title}, from {} counters", self.summary.counter_source.name()),
        };
        let height = |step: Basis| {
            let number = self.number(figure, step)?;
            let length = step.duration.max(1) as f64;
            Some(match figure {
                Figure::Count(it) if it.is_time() => number / length,
                Figure::Count(_) => number / length * 1e9,
                Figure::Lost(_) => number * 100.0,
                Figure::Ipc | Figure::CoreShare => number,
            })
        };
        let drawn = targets.iter().map(|&task| chart::Series {
            name: legend(self.summary.task(task)),
            values: self.steps(series, task).into_iter().map(height).collect(),
        });
        let start = series.windows().take(1).map(|window| window.start);
        let edges = start.chain(series.windows().map(|window| window.end)).collect();
        let unit = if matches!(figure, Figure::Lost(_)) { Unit::Percent } else { Unit::Number };
        let shape = if matches!(figure, Figure::Count(_)) { Shape::Stacked } else { Shape::Lines };
        Panel { title, unit, shape, edges, series: drawn.collect() }
    }
}

fn is_visible(series: &chart::Series) -> bool {
    series.values.iter().flatten().any(|&value| value > 0.0)
}

fn legend(task: &CounterTask) -> String {
    if let TaskKind::Core(cpu) = task.kind {
        return core_name(cpu);
    }
    let tid = task.tid.map_or("?".into(), |tid| tid.to_string());
    let name = if task.name.is_empty() { "Thread" } else { &task.name };
    let lock = task.lock.map(|lock| format!(" {}", address(lock))).unwrap_or_default();
    format!("{} {name} ({tid}){lock}", task.process)
}
