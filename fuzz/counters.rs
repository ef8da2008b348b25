//! What `hwc-frames` does with a trace, a counter file or both.

use std::io::{Cursor, sink};

use fastrand::Rng;
use stackpipe_counters::{
    Analysis, Costs, CounterFile, Options, Series, Summary, read_file, read_trace,
};
use stackpipe_formats::counters::{COUNTERS, CounterReader};
use stackpipe_model::{Events, Ledger, Result, Window};
use stackpipe_counters::report::{CHART_STEPS, Report};

use crate::pick;

/// So long that the slices between any two times are few.
const EVERY: i64 = 1 << 53;

pub fn options(rng: &mut Rng) -> Options {
    use Analysis::{Coherency, Locality, Locks, States, Switches};
    Options {
        analysis: pick(rng, &[Locality, Locality, States, Coherency, Switches, Locks]),
        every: rng.bool().then_some(EVERY),
        most_steps: None,
        between: None,
        clock_offset: None,
        lock_success: "*".into(),
        lock_failure: "CSwitch".into(),
    }
}

/// Reads a counter file, and now and then lays it over the demo trace.
pub fn of_file(input: &[u8], rng: &mut Rng) -> Result<()> {
    let mut reader = CounterReader::open(Cursor::new(input.to_vec()), None)?;
    let (cpus, is_dated) = (reader.cpus(), reader.is_dated());
    let read = Box::new(move |ledger: &mut Ledger| {
        Ok(reader.read(ledger)?.map(|row| (row.window, row.cores.into_flattened())))
    });
    let file = CounterFile { name: String::new(), counters: &COUNTERS, cpus, is_dated, read };
    let analysis = pick(rng, &[Analysis::Locality, Analysis::Coherency]);
    let options = Options { analysis, ..options(rng) };
    let trace = || crate::open_etl(crate::DEMO.to_vec(), options.needs());
    run((rng.u8(..64) == 0).then(trace).transpose()?, Some(file), &options, rng)
}

pub fn run(
    events: Option<Events>,
    file: Option<CounterFile>,
    options: &Options,
    rng: &mut Rng,
) -> Result<()> {
    let is_chart = rng.u8(..8) == 0;
    let mut series = Series::new(EVERY, is_chart.then_some(CHART_STEPS));
    let mut summary = Summary::default();
    match (events, file) {
        (Some(events), file) => {
            read_trace(events, file, options, &mut summary, &mut |_, row| series.add(row))?
        }
        (None, Some(file)) => {
            read_file(file, Window::ALWAYS, options, &mut summary, &mut |_, row| series.add(row))?
        }
        (None, None) => {}
    }
    let report =
        Report { summary: &summary, analysis: options.analysis, costs: &Costs(Vec::new()) };
    if options.every.is_none() {
        return report.write_text(&mut sink(), 64, Some(80));
    }
    series.finish(summary.windows.first().copied().unwrap_or_default())?;
    match is_chart {
        true => report.write_svg(&mut sink(), &series),
        false => report.write_json(&mut sink(), &series),
    }
}
