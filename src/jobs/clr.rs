//! The job of `clr-stats`.

use stackpipe_dotnet::report::{ClrLists, ClrReport};
use stackpipe_dotnet::{ClrProcess, needs, track};
use stackpipe_model::{Class, Ledger, Needs, Result};
use stackpipe_report::chart::nothing_to_draw;

use crate::{Format, Job, Outcome, Query, Target};

/// Reports the collections, compilations, exceptions, lock waits and requests of .NET processes.
#[derive(Clone, Debug, Default)]
pub struct ClrStats {
    /// What is listed one by one.
    pub lists: ClrLists,
    /// The most rows of a list; 0 for all, and none for what suits the list.
    pub rows: Option<usize>,
}

impl ClrStats {
    /// The .NET processes in the inputs of `query`, and what was lost in reading them.
    pub fn processes(&self, query: &Query) -> Result<(Vec<ClrProcess>, Ledger)> {
        let mut processes = Vec::new();
        // Only requests are told apart by name, and allocation ticks can be millions.
        let needs = Needs { nameless: !Class::Activity, ..needs() };
        let ledger = query.read.events(&query.inputs, needs, |events, _| {
            processes.extend(track(events)?);
            Ok(())
        })?;
        Ok((processes, ledger))
    }
}

impl Job for ClrStats {
    fn formats(&self) -> Vec<Format> {
        vec![Format::TEXT, Format::CSV, Format::JSON, Format::MARKDOWN, Format::SVG]
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        let (processes, mut ledger) = self.processes(query)?;
        let report = ClrReport { processes: &processes, lists: self.lists, rows: self.rows };
        match target.format {
            Format::TEXT | Format::MARKDOWN => {
                target.write_document(&ledger, |document| report.write_document(document))
            }
            Format::CSV => report.write_csv(target.out),
            Format::JSON => report.write_json(target.out, &ledger),
            Format::SVG if report.has_collections() => report.write_svg(target.out),
            Format::SVG => {
                if !processes.is_empty() {
                    ledger.if_empty.clear();
                    ledger.explain_empty("no selected process has a garbage collection");
                }
                Err(nothing_to_draw(&ledger))
            }
            _ => Err(target.unwritable(self)),
        }?;
        Ok(Outcome::new(ledger, processes.is_empty()))
    }
}
