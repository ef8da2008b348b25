//! The job of `hwc-frames`.

use stackpipe_counters::report::{CHART_STEPS, CounterReport, FrameWriter};
use stackpipe_counters::{
    CountSeries, CounterOptions, CounterSummary, FrameSink, LossCosts, read_file, read_trace,
};
use stackpipe_model::{Error, Result, Selected, Setting};
use stackpipe_pipeline::Input;

use crate::{Format, Job, Outcome, Query, Target};

/// Charges hardware counters to cores, threads and time slices. The inputs of the query are the
/// traces, of which there may be none if there is a file of counters.
#[derive(Clone)]
pub struct Counters {
    /// What to find. Its slices are set by `every` and the format.
    pub options: CounterOptions,
    /// The length of a slice, in nanoseconds.
    pub every: i64,
    /// Counters by core, in place of the trace's own.
    pub file: Option<Input>,
    /// The cycles that a miss or fault costs.
    pub costs: LossCosts,
    /// A row for each slice, and a column for each thread and type.
    pub wide: bool,
    /// The number of threads in text; 0 for all.
    pub rows: usize,
}

impl Job for Counters {
    fn formats(&self) -> Vec<Format> {
        vec![Format::TEXT, Format::MARKDOWN, Format::CSV, Format::JSONL, Format::JSON, Format::SVG]
    }

    fn other_inputs(&self) -> &[Input] {
        self.file.as_slice()
    }

    fn run(&self, query: &Query, target: Target) -> Result<Outcome> {
        let options = CounterOptions {
            every: (!target.format.is_document()).then_some(self.every),
            most_steps: (target.format == Format::SVG).then_some(CHART_STEPS),
            ..self.options.clone()
        };
        let summary = match target.format {
            Format::TEXT | Format::MARKDOWN => {
                let summary = self.read(query, &options, false, &mut |_, _| Ok(()))?;
                let report = self.report(&summary);
                target.write_document(&summary.ledger, |document| {
                    report.write(document, self.rows)
                })?;
                summary
            }
            Format::CSV | Format::JSONL if !self.wide => {
                let mut rows = match target.format {
                    Format::CSV => FrameWriter::csv(target.out)?,
                    _ => FrameWriter::jsonl(target.out),
                };
                self.read(query, &options, false, &mut |summary, row| rows.write(summary, row))?
            }
            _ => self.write_series(query, &options, target)?,
        };
        let is_empty = summary.is_empty();
        Ok(Outcome::new(summary.ledger, is_empty))
    }
}

impl Counters {
    fn report<'a>(&'a self, summary: &'a CounterSummary) -> CounterReport<'a> {
        CounterReport { summary, analysis: self.options.analysis, costs: &self.costs }
    }

    fn write_series(
        &self,
        query: &Query,
        options: &CounterOptions,
        target: Target,
    ) -> Result<CounterSummary> {
        let mut series = CountSeries::new(self.every, options.most_steps);
        let summary = self.read(query, options, true, &mut |_, row| series.add(row))?;
        series.finish(summary.windows.first().copied().unwrap_or_default())?;
        let report = self.report(&summary);
        match target.format {
            Format::CSV => report.write_wide(target.out, &series, false),
            Format::JSONL => report.write_wide(target.out, &series, true),
            Format::JSON => report.write_json(target.out, &series, &summary.ledger),
            Format::SVG => report.write_svg(target.out, &series),
            _ => Err(target.unwritable(self)),
        }?;
        Ok(summary)
    }

    /// Gives `sink` each row. A series, like a file of counters, follows one clock.
    fn read(
        &self,
        query: &Query,
        options: &CounterOptions,
        is_series: bool,
        sink: FrameSink,
    ) -> Result<CounterSummary> {
        let mut summary = CounterSummary::default();
        let mut file = self.file.as_ref().map(|file| query.read.counter_file(file)).transpose()?;
        if let Some(file) = file.take_if(|_| query.inputs.is_empty()) {
            let window = Selected::new(std::slice::from_ref(&query.read.selection)).window();
            read_file(file, window, options, &mut summary, sink)?;
            return Ok(summary);
        }
        let has_one_clock = is_series || self.file.is_some();
        let ledger = query.read.events(&query.inputs, options.needs(), |events, _| {
            if has_one_clock && !summary.windows.is_empty() {
                let why = "a file of counters, wide rows, json and svg follow one clock, so they \
                           take one recording";
                return Err(Error::Refused(why.into()));
            }
            read_trace(events, file.take(), options, &mut summary, &mut *sink)
        });
        summary.ledger.merge(ledger.map_err(|error| misplaced_file(query).unwrap_or(error))?);
        Ok(summary)
    }
}

/// A file of counters is easily given in the place of a trace.
fn misplaced_file(query: &Query) -> Option<Error> {
    let mut files = query.inputs.iter().filter(|input| input.path.is_file());
    let file = files.find(|input| query.read.counter_file(input).is_ok())?;
    let error = Error::Refused("this is a counter file".into());
    Some(error.advise(Setting::Counters.to("FILE")).of_input(file.name()))
}
