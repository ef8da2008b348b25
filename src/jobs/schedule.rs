//! The job of `cswitch-stats`.

use stackpipe_model::{Ledger, Needs, NoteKind, Result};
use stackpipe_report::chart::nothing_to_draw;
use stackpipe_scheduling::StatsBuilder;
use stackpipe_scheduling::report::{LANE_COLUMNS, ScheduleReport};
use stackpipe_scheduling::stats::{Order, Stats, StatsOptions};
use stackpipe_timeline::Contents;

use crate::output::timeline_formats;
use crate::timeline::write_timeline;
use crate::{Format, Job, Outcome, Query, Target};

const ROWS_FOR_PEOPLE: usize = 30;

/// Splits each thread's time into running, ready and waiting.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// What to gather.
    pub options: StatsOptions,
    /// The order of the rows.
    pub order: Order,
    /// The most rows; 0 for all, and none for what suits the format.
    pub rows: Option<usize>,
    /// Show waits by reason.
    pub reasons: bool,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { options: StatsOptions::default(), order: Order::Running, rows: None, reasons: false }
    }
}

impl Schedule {
    /// The figures of the inputs of `query`, and what was lost in reading them.
    pub fn stats(&self, query: &Query) -> Result<(Stats, Ledger)> {
        let needs = Needs { wakers: self.options.delays.is_some(), ..Stats::needs() };
        let mut stats = Stats::default();
        let ledger = query.read.events(&query.inputs, needs, |events, namer| {
            let builder = StatsBuilder::read(events, &self.options)?;
            namer.name(&mut events.tables, &builder.frames(), &mut events.ledger);
            stats.merge(builder.into_stats(&events.tables, query.names));
            Ok(())
        })?;
        Ok((stats, ledger))
    }
}

impl Job for Schedule {
    fn formats(&self) -> Vec<Format> {
        let reports = [Format::TEXT, Format::MARKDOWN, Format::CSV, Format::JSON, Format::SVG];
        reports.into_iter().chain(timeline_formats()).collect()
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        if let Some(new_sink) = target.format.timeline() {
            return write_timeline(query, Contents::Schedule, &mut *new_sink(target.out));
        }
        let mut job = self.clone();
        job.options.lane_columns = (target.format == Format::SVG).then_some(LANE_COLUMNS);
        let (stats, mut ledger) = job.stats(query)?;
        let report = ScheduleReport {
            stats: &stats,
            options: &job.options,
            order: self.order,
            top: target.row_limit(self.rows, ROWS_FOR_PEOPLE).unwrap_or(usize::MAX),
            reasons: self.reasons,
        };
        match target.format {
            Format::TEXT | Format::MARKDOWN => {
                target.write_document(&ledger, |document| report.write(document))
            }
            Format::CSV => {
                // The other formats have a place for these.
                let notes = report.notes().into_iter();
                ledger.warnings.extend(notes.map(|note| NoteKind::NotRecorded.note(note)));
                report.write_csv(target.out)
            }
            Format::JSON => report.write_json(target.out, &ledger),
            Format::SVG if stats.rows.is_empty() => Err(nothing_to_draw(&ledger)),
            Format::SVG => report.write_svg(target.out),
            _ => Err(target.unwritable(self)),
        }?;
        Ok(Outcome::new(ledger, stats.rows.is_empty()))
    }
}
