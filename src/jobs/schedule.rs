//! The job of `cswitch-stats`.

use stackpipe_model::{Ledger, Needs, NoteKind, Result};
use stackpipe_report::chart::nothing_to_draw;
use stackpipe_scheduling::report::{LANE_COLUMNS, Report};
use stackpipe_scheduling::stats::{Options, Order, Stats, Tally};

use crate::timeline::write_timeline;
use crate::{Format, Job, Outcome, Query, Target};

const ROWS_FOR_PEOPLE: usize = 30;

/// Splits each thread's time into running, ready and waiting.
#[derive(Clone, Debug)]
pub struct Schedule {
    /// What to gather.
    pub options: Options,
    /// The order of the rows.
    pub order: Order,
    /// The most rows; 0 for all, and none for what suits the format.
    pub rows: Option<usize>,
    /// Show waits by reason.
    pub reasons: bool,
}

impl Default for Schedule {
    fn default() -> Self {
        Self { options: Options::default(), order: Order::Running, rows: None, reasons: false }
    }
}

impl Schedule {
    /// The figures of the inputs of `query`, and what was lost in reading them.
    pub fn stats(&self, query: &Query) -> Result<(Stats, Ledger)> {
        let needs = Needs { wakers: self.options.delays.is_some(), ..Stats::needs() };
        let mut stats = Stats::default();
        let ledger = query.read.events(&query.inputs, needs, |events, namer| {
            let tally = Tally::read(events, &self.options)?;
            namer.name(&mut events.tables, &tally.frames(), &mut events.ledger);
            stats.merge(tally.into_stats(&events.tables, query.names));
            Ok(())
        })?;
        Ok((stats, ledger))
    }
}

impl Job for Schedule {
    fn formats(&self) -> Vec<Format> {
        vec![Format::TEXT, Format::CSV, Format::JSON, Format::SVG, Format::TRACE_JSON]
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        if target.format == Format::TRACE_JSON {
            return write_timeline(&query.read, &query.inputs, false, target.out);
        }
        let mut job = self.clone();
        job.options.lane_columns = (target.format == Format::SVG).then_some(LANE_COLUMNS);
        let (stats, mut ledger) = job.stats(query)?;
        let report = Report {
            stats: &stats,
            options: &job.options,
            order: self.order,
            top: target.row_limit(self.rows, ROWS_FOR_PEOPLE).unwrap_or(usize::MAX),
            reasons: self.reasons,
        };
        match target.format {
            Format::TEXT => report.write_text(target.out),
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
