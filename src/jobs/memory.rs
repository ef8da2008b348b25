//! The job of `vm-track`.

use stackpipe_memory::report::{MemoryOutput, PLOT_COLUMNS};
use stackpipe_memory::{
    AddressRange, Grouping, MemoryMoment, MemoryOptions, MemoryReport, UserClass, holders,
    holders_needs, track,
};
use stackpipe_model::{Class, Ledger, Result};
use stackpipe_report::chart::nothing_to_draw;
use stackpipe_stacks::merge::Merger;
use stackpipe_views::views_with_data;

use super::intern::write_profile;
use crate::{Format, Job, Outcome, Query, Target};

/// Reports the virtual memory that each process reserved, committed, freed and still holds.
#[derive(Clone, Debug, Default)]
pub struct Memory {
    /// What memory is charged to; none for the class in a picture or with `classes`, else the
    /// process.
    pub by: Option<Grouping>,
    /// Classes that go before the built-in ones.
    pub classes: Vec<UserClass>,
    /// The only addresses to follow; with none, all.
    pub addresses: Vec<AddressRange>,
    /// Also report each interval of this many nanoseconds.
    pub every: Option<i64>,
    /// List the address ranges that are live at the end.
    pub ranges: bool,
    /// The moment whose stacks a stream holds.
    pub at: MemoryMoment,
}

impl Memory {
    /// The memory of each recording of `query`, and what was lost in reading them.
    pub fn track(&self, query: &Query) -> Result<(Vec<MemoryReport>, Ledger)> {
        track_all(query, &self.options(Format::JSON))
    }

    fn options(&self, format: Format) -> MemoryOptions {
        let shows_classes = format == Format::SVG || !self.classes.is_empty();
        MemoryOptions {
            by: self.by.unwrap_or(if shows_classes { Grouping::Class } else { Grouping::Process }),
            classes: self.classes.clone(),
            addresses: self.addresses.clone(),
            every: self.every,
            columns: format.is_document().then_some(PLOT_COLUMNS),
            ranges: self.ranges,
            layers: format == Format::SVG,
        }
    }

    fn write_stream(&self, query: &Query, target: Target) -> Result<Outcome> {
        let mut merger = Merger::default();
        let ledger = query.read.events(&query.inputs, holders_needs(), |events, namer| {
            let mut profile = holders(events, self.at, &self.addresses)?;
            let frames = profile.used_frames();
            namer.name(&mut profile.tables, &frames, &mut events.ledger);
            merger.add(profile)
        })?;
        let mut profile = merger.finish().unwrap_or_default();
        profile.ledger.merge(ledger);
        profile.sort_rows()?;
        write_profile(profile, target.out)
    }
}

fn track_all(query: &Query, options: &MemoryOptions) -> Result<(Vec<MemoryReport>, Ledger)> {
    let mut reports = Vec::new();
    let ledger = query.read.events(&query.inputs, options.needs(), |events, _| {
        if events.recording.census.count(Class::Virtual) == 0 {
            events.ledger.explain_empty(views_with_data(&events.recording));
        }
        reports.push(track(events, options)?);
        Ok(())
    })?;
    Ok((reports, ledger))
}

impl Job for Memory {
    fn formats(&self) -> Vec<Format> {
        vec![Format::TEXT, Format::MARKDOWN, Format::CSV, Format::JSON, Format::SVG, Format::STREAM]
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        if target.format == Format::STREAM {
            return self.write_stream(query, target);
        }
        let options = self.options(target.format);
        let (reports, ledger) = track_all(query, &options)?;
        let report = MemoryOutput { reports: &reports, options: &options };
        match target.format {
            Format::TEXT | Format::MARKDOWN => {
                target.write_document(&ledger, |document| report.write(document))
            }
            Format::CSV => report.write_csv(target.out),
            Format::JSON => report.write_json(target.out, &ledger),
            Format::SVG if report.is_empty() => Err(nothing_to_draw(&ledger)),
            Format::SVG => report.write_svg(target.out),
            _ => Err(target.unwritable(self)),
        }?;
        Ok(Outcome::new(ledger, report.is_empty()))
    }
}
