//! `cswitch-stats`: context switches in; who ran, who waited, and for whom out.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use stackpipe::{InputArgs, NameArgs, Outcome, OutputArgs, OutputFormat, ReadArgs, usage};
use stackpipe_model::{Ledger, Needs, units};
use stackpipe_pipeline::Input;
use stackpipe_report::chart::nothing_to_draw;
use stackpipe_scheduling::report::{LANE_COLUMNS, Report};
use stackpipe_scheduling::stats::{Options, Order, Stats, Tally};

const MORE_HELP: &str = "\
Formats: text (the default), csv, json, svg, trace-json (a timeline for Perfetto)

Examples:
  cswitch-stats app.etl.zip
  cswitch-stats app.etl --process app --sort waiting --reasons --delays 10ms
  cswitch-stats app.etl --start 2s --end 2.5s -o lanes.svg
  cswitch-stats app.etl --to trace-json -o timeline.json";

/// The rows that people get unless they ask for more.
const DEFAULT_TOP: usize = 30;

/// Splits each thread's time into running, ready and waiting, from the context switches of a trace.
#[derive(Parser)]
#[command(name = "cswitch-stats", version, after_help = MORE_HELP)]
struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,

    /// What a row stands for
    #[arg(long, default_value = "thread", help_heading = "Report")]
    by: By,

    /// What to order the rows by, the largest first
    #[arg(long, value_name = "KEY", default_value = "running", help_heading = "Report")]
    sort: Sort,

    /// Show only this many rows; 0 for all [default: 30 in text and svg, else all]
    #[arg(long, value_name = "N", help_heading = "Report")]
    top: Option<usize>,

    /// Add the count and time of waits, by reason
    #[arg(long, help_heading = "Report")]
    reasons: bool,

    /// List each gap off the CPU that is longer than this, such as 10ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration, help_heading = "Report")]
    delays: Option<i64>,

    /// Give CPU use in slices of this length, such as 100ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_length, help_heading = "Report")]
    every: Option<i64>,

    /// The slices of time in a run mask
    #[arg(long, value_name = "N", default_value = "32", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Report")]
    mask_slices: u16,

    /// Weigh each pair of CPUs as one core, which threads that run side by side share
    #[arg(long, help_heading = "Report")]
    smt: bool,

    #[command(flatten)]
    names: NameArgs,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum By {
    Thread,
    Process,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Sort {
    #[value(alias = "time", alias = "cpu")]
    Running,
    Ready,
    Waiting,
    Unknown,
    Switches,
    Latency,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Csv,
    Json,
    Svg,
}

/// A timeline is no report, so it has no [`Format`].
const FORMATS: [OutputFormat<Option<Format>>; 5] = [
    OutputFormat::text("text", &["txt"], Some(Format::Text)),
    OutputFormat::text("csv", &["csv"], Some(Format::Csv)),
    OutputFormat::text("json", &["json"], Some(Format::Json)),
    OutputFormat::text("svg", &["svg"], Some(Format::Svg)),
    OutputFormat::text("trace-json", &["trace.json"], None),
];

fn main() -> ExitCode {
    stackpipe::run(|args: Args| Ok(Outcome { verbose: args.read.verbose, ..report(&args)? }))
}

fn report(args: &Args) -> Result<Outcome> {
    let inputs = args.input.inputs(args.read.encoding)?;
    let (format, destination) = args.output.open(&FORMATS, &inputs)?;
    args.check(format)?;
    let Some(format) = format else {
        let session = args.read.session()?;
        return destination.write(|out| stackpipe::write_timeline(&session, &inputs, false, out));
    };
    let options = Options {
        by_process: args.by == By::Process,
        smt: args.smt,
        delays: args.delays,
        every: args.every,
        mask_slices: args.mask_slices.into(),
        lane_columns: (format == Format::Svg).then_some(LANE_COLUMNS),
    };
    let (stats, ledger) = read(args, &inputs, &options)?;
    if format == Format::Svg && stats.rows.is_empty() {
        return Err(nothing_to_draw(&ledger).into());
    }
    let top = match (args.top, format) {
        (None, Format::Text | Format::Svg) => DEFAULT_TOP,
        (None | Some(0), _) => usize::MAX,
        (Some(top), _) => top,
    };
    let report = Report {
        stats: &stats,
        options: &options,
        order: args.order(),
        top,
        reasons: args.reasons,
    };
    let mut outcome = Outcome { ledger, is_empty: stats.rows.is_empty(), ..Outcome::default() };
    if format == Format::Csv {
        outcome.ledger.warnings.extend(report.notes().into_iter().map(Into::into));
    }
    destination.write(|out| match format {
        Format::Text => report.write_text(out),
        Format::Csv => report.write_csv(out),
        Format::Json => report.write_json(out, &outcome.ledger),
        Format::Svg => report.write_svg(out),
    })?;
    Ok(outcome)
}

fn read(args: &Args, inputs: &[Input], options: &Options) -> Result<(Stats, Ledger)> {
    let mut stats = Stats::default();
    let needs = Needs { wakers: options.delays.is_some(), ..Stats::needs() };
    let ledger = args.read.session()?.events(inputs, needs, |events, namer| {
        let tally = Tally::read(events, options)?;
        namer.name(&mut events.tables, &tally.frames(), &mut events.ledger);
        stats.merge(tally.into_stats(&events.tables, args.names.presentation().style));
        Ok(())
    })?;
    Ok((stats, ledger))
}

impl Args {
    /// Refuses a flag that the format would have to ignore.
    fn check(&self, format: Option<Format>) -> Result<()> {
        let tables = usize::from(self.reasons) + usize::from(self.delays.is_some());
        let shapes_rows = self.by != By::Thread || self.sort != Sort::Running || self.top.is_some();
        let fault = match format {
            _ if self.delays.is_some_and(|delays| delays < 0) => "--delays cannot be negative",
            None if tables > 0 || shapes_rows || self.smt || self.every.is_some() => {
                "trace-json is a timeline, not a report; narrow it with --process, --thread, \
                 --start and --end"
            }
            Some(Format::Svg) if tables > 0 => "--reasons and --delays need text, csv or json",
            Some(Format::Csv) if tables + usize::from(self.every.is_some()) > 1 => {
                "csv holds one table; give one of --reasons, --delays and --every, or use json"
            }
            _ => return Ok(()),
        };
        Err(usage(fault))
    }

    fn order(&self) -> Order {
        match self.sort {
            Sort::Running => Order::Running,
            Sort::Ready => Order::Ready,
            Sort::Waiting => Order::Waiting,
            Sort::Unknown => Order::Unknown,
            Sort::Switches => Order::Switches,
            Sort::Latency => Order::Latency,
        }
    }
}
