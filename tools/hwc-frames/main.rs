//! `hwc-frames`: a trace and counters in, counts by core, thread and time slice out.

use std::io::{self, BufRead, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use stackpipe::{InputArgs, Outcome, OutputArgs, OutputFormat, ReadArgs, Session, usage};
use stackpipe_counters::report::{CHART_STEPS, Report, RowWriter};
use stackpipe_counters::{self as counters, Analysis, Cost, Costs, Options, Series, Sink, Summary};
use stackpipe_model::{Error, Selected, units};
use stackpipe_pipeline::Input;
use stackpipe_select::event_names::EventPair;

const MORE_HELP: &str = "\
Formats: text (totals by thread; the default), csv and jsonl (a row for each value of each frame),
json (totals and series), svg (the series over time)

Examples:
  hwc-frames app.etl --process app
  hwc-frames app.etl --process app --counters pcm.csv -o locality.svg
  hwc-frames app.etl --analysis states --between BenchmarkBegin,BenchmarkEnd
  hwc-frames --counters pcm.csv --every 1s --to csv --wide";

/// Charges hardware counters to cores, threads and time slices: which thread stalled, and when.
#[derive(Parser)]
#[command(name = "hwc-frames", version, after_help = MORE_HELP)]
struct Args {
    #[command(flatten)]
    input: InputArgs,

    /// Counters by core from Intel PCM or Harvester, in place of the trace's own; needs no trace
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    counters: Option<PathBuf>,

    /// Add this to the times of the counter file, such as -2h or 150ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration, allow_hyphen_values = true, requires = "counters", help_heading = "Input")]
    clock_offset: Option<i64>,

    #[command(flatten)]
    output: OutputArgs,

    /// In csv and jsonl, a row for each slice and a column for each thread and type
    #[arg(long, help_heading = "Output")]
    wide: bool,

    /// The figures to report
    #[arg(long, default_value = "locality", ignore_case = true, help_heading = "Report")]
    analysis: AnalysisName,

    /// The length of a slice; text has only totals
    #[arg(long, value_name = "TIME", default_value = "50ms", value_parser = units::parse_length, help_heading = "Report")]
    every: i64,

    /// Keep only the time from the first START event to the first STOP event after it
    #[arg(long, value_name = "START,STOP", help_heading = "Selection")]
    between: Option<EventPair>,

    /// The cycles that one miss or fault costs [default:
    /// l1=10,l2=35,l3=180,tlb=30,demand_zero=1000,hard=1050]
    #[arg(long, value_name = "NAME=CYCLES", value_delimiter = ',', help_heading = "Report")]
    cost: Vec<Cost>,

    /// The events that tell of a lock that was taken; `*` is any text
    #[arg(long, value_name = "EVENT", default_value = "*LockSuccess", help_heading = "Report")]
    lock_success: String,

    /// The events that tell of a lock that was not taken
    #[arg(long, value_name = "EVENT", default_value = "*LockFailure", help_heading = "Report")]
    lock_failure: String,

    /// The number of threads in text; 0 for all
    #[arg(long, value_name = "N", default_value_t = 64, help_heading = "Report")]
    top: usize,

    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum AnalysisName {
    /// Instructions, cycles, misses and faults, and the cycles lost to them
    Locality,
    /// Running, ready, standby and waiting time, and how evenly threads are loaded
    States,
    /// L1 and L2 invalidations
    Coherency,
    /// Every context switch, thread start and thread end
    Switches,
    /// Successes and failures by lock and thread
    Locks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Text,
    Csv,
    Jsonl,
    Json,
    Svg,
}

const FORMATS: [OutputFormat<Format>; 5] = [
    OutputFormat::text("text", &["txt"], Format::Text),
    OutputFormat::text("csv", &["csv"], Format::Csv),
    OutputFormat::text("jsonl", &["jsonl"], Format::Jsonl),
    OutputFormat::text("json", &["json"], Format::Json),
    OutputFormat::text("svg", &["svg"], Format::Svg),
];

fn main() -> ExitCode {
    stackpipe::run(|args: Args| {
        let counters = args.counters.as_ref().map(Input::new);
        let traces = args.traces(counters.as_ref())?;
        let inputs: Vec<_> = traces.iter().chain(&counters).cloned().collect();
        let (format, destination) = args.output.open(&FORMATS, &inputs)?;
        let options = args.options(format);
        args.check(format, &options, traces.is_empty())?;
        let has_series = args.wide || matches!(format, Format::Json | Format::Svg);
        let job = Job { session: args.read.session()?, traces, counters, options, has_series };
        let width = destination.width();
        let summary = destination.write(|out| job.write(&args, format, width, out))?;
        let (is_empty, verbose) = (summary.is_empty(), args.read.verbose);
        Ok(Outcome { ledger: summary.ledger, is_empty, verbose, ..Outcome::default() })
    })
}

impl Args {
    /// With a counter file, stdin is a trace only if something comes through it.
    fn traces(&self, counters: Option<&Input>) -> Result<Vec<Input>> {
        let is_silent = || {
            io::stdin().is_terminal() || io::stdin().lock().fill_buf().is_ok_and(<[u8]>::is_empty)
        };
        match counters {
            Some(file) if !self.input.is_given() && (file.is_stdin() || is_silent()) => {
                Ok(Vec::new())
            }
            _ => self.input.inputs(self.read.encoding),
        }
    }

    fn options(&self, format: Format) -> Options {
        Options {
            analysis: match self.analysis {
                AnalysisName::Locality => Analysis::Locality,
                AnalysisName::States => Analysis::States,
                AnalysisName::Coherency => Analysis::Coherency,
                AnalysisName::Switches => Analysis::Switches,
                AnalysisName::Locks => Analysis::Locks,
            },
            every: (format != Format::Text).then_some(self.every),
            most_steps: (format == Format::Svg).then_some(CHART_STEPS),
            between: self.between.clone(),
            clock_offset: self.clock_offset,
            lock_success: self.lock_success.clone(),
            lock_failure: self.lock_failure.clone(),
        }
    }

    fn check(&self, format: Format, options: &Options, no_trace: bool) -> Result<()> {
        let selects_tasks = Selected::new(&[self.read.selection()?]).limits_tasks();
        let needs_trace = selects_tasks || self.between.is_some() || self.clock_offset.is_some();
        Err(usage(match format {
            Format::Text | Format::Json | Format::Svg if self.wide => {
                "--wide needs --to csv or jsonl"
            }

            _ if self.counters.is_some() && !options.analysis.has_counters() => {
                "switches and locks are counted in the trace, and take no --counters"
            }
            _ if no_trace && (needs_trace || options.analysis == Analysis::States) => {
                "processes, threads, states, --between and --clock-offset need a trace; name one"
            }
            _ => return Ok(()),
        }))
    }
}

struct Job {
    session: Session,
    traces: Vec<Input>,
    counters: Option<Input>,
    options: Options,
    has_series: bool,
}

impl Job {
    fn write(
        self,
        args: &Args,
        format: Format,
        width: Option<usize>,
        out: &mut dyn io::Write,
    ) -> stackpipe_model::Result<Summary> {
        let (analysis, costs) = (self.options.analysis, Costs(args.cost.clone()));
        let mut series = Series::new(args.every, self.options.most_steps);
        let summary = match format {
            _ if self.has_series => {
                let summary = self.read(args, &mut |_, row| series.add(row))?;
                series.finish(summary.windows.first().copied().unwrap_or_default())?;
                summary
            }
            Format::Text => self.read(args, &mut |_, _| Ok(()))?,
            _ => {
                let is_csv = format == Format::Csv;
                let mut rows = if is_csv { RowWriter::csv(out)? } else { RowWriter::jsonl(out) };
                return self.read(args, &mut |summary, row| rows.write(summary, row));
            }
        };
        let report = Report { summary: &summary, analysis, costs: &costs };
        match format {
            Format::Text => report.write_text(out, args.top, width),
            Format::Csv | Format::Jsonl => report.write_wide(out, &series, format == Format::Jsonl),
            Format::Json => report.write_json(out, &series, &summary.ledger),
            Format::Svg => report.write_svg(out, &series),
        }?;
        Ok(summary)
    }

    fn read(self, args: &Args, sink: Sink) -> stackpipe_model::Result<Summary> {
        let (session, options, mut summary) = (&self.session, &self.options, Summary::default());
        let mut file = self.counters.as_ref().map(|it| session.counter_file(it)).transpose()?;
        if let Some(file) = file.take_if(|_| self.traces.is_empty()) {
            let window = Selected::new(std::slice::from_ref(&session.selection)).window();
            return counters::read_file(file, window, options, &mut summary, sink)
                .map(|()| summary);
        }
        let unread = session.events(&self.traces, options.needs(), |events, _| {
            if !summary.windows.is_empty() && (self.has_series || args.counters.is_some()) {
                let why =
                    "--counters, --wide, json and svg follow one clock, so they take one recording";
                return Err(Error::Refused(why.into()));
            }
            counters::read_trace(events, file.take(), options, &mut summary, &mut *sink)
        });
        summary.ledger.merge(unread.map_err(|error| self.with_hint(error))?);
        Ok(summary)
    }

    /// A counter file is easily given in the place of a trace.
    fn with_hint(&self, error: Error) -> Error {
        let mut files = self.traces.iter().filter(|input| input.path.is_file());
        match files.find(|input| self.session.counter_file(input).is_ok()) {
            Some(input) => Error::Refused("this is a counter file; give it with --counters".into())
                .of_input(input.name()),
            None => error,
        }
    }
}
