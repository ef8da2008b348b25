//! `vm-track`: a trace in, its virtual memory out.

use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, ValueEnum};
use stackpipe::{Destination, InputArgs, Outcome, OutputArgs, OutputFormat, ReadArgs, usage};
use stackpipe_memory::report::{Memory, PLOT_COLUMNS};
use stackpipe_memory::{self as memory, AddressRange, Grouping, MemoryOptions, Moment, UserClass};
use stackpipe_model::units;
use stackpipe_pipeline::Input;
use stackpipe_report::chart::nothing_to_draw;
use stackpipe_stacks::merge::Merger;

const MORE_HELP: &str = "\
Formats: text (the default), csv, json, svg (a stacked chart), stream (the stacks that hold memory)

Examples:
  vm-track app.etl --process app --by class --every 1s
  vm-track app.etl -o memory.svg
  vm-track app.etl --to stream --at peak | stack-fold -o peak.svg";

/// Reports the virtual memory that each process reserved, committed, freed and still holds.
#[derive(Parser)]
#[command(name = "vm-track", version, after_help = MORE_HELP)]
struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,

    /// What memory is charged to [default: process; for svg and with --class, class]
    #[arg(long, value_name = "OWNER", ignore_case = true, help_heading = "Report")]
    by: Option<By>,

    /// A class of your own, or more modules for a known one; `*` is any text; may be repeated
    #[arg(long, value_name = "NAME=MODULE,...", help_heading = "Report")]
    class: Vec<UserClass>,

    /// Also report each interval of this length, such as 1s
    #[arg(long, value_name = "TIME", value_parser = units::parse_length, help_heading = "Report")]
    every: Option<i64>,

    /// List the address ranges that are live at the end
    #[arg(long, help_heading = "Report")]
    ranges: bool,

    /// Follow only these addresses, in hex; may be repeated
    #[arg(long, value_name = "LO-HI", value_delimiter = ',', help_heading = "Report")]
    address: Vec<AddressRange>,

    /// The moment whose stacks --to stream gives: end (the default), peak, or a time such as 3s
    #[arg(long, value_name = "WHEN", help_heading = "Report")]
    at: Option<Moment>,

    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Process,
    Class,
    Module,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Report {
    Text,
    Csv,
    Json,
    Svg,
}

const FORMATS: [OutputFormat<Option<Report>>; 5] = [
    OutputFormat::text("text", &["txt"], Some(Report::Text)),
    OutputFormat::text("csv", &["csv"], Some(Report::Csv)),
    OutputFormat::text("json", &["json"], Some(Report::Json)),
    OutputFormat::text("svg", &["svg"], Some(Report::Svg)),
    OutputFormat::stream(None),
];

fn main() -> ExitCode {
    stackpipe::run(|args: Args| {
        let inputs = args.input.inputs(args.read.encoding)?;
        let (format, destination) = args.output.open(&FORMATS, &inputs)?;
        args.check(format)?;
        let outcome = match format {
            Some(format) => report(&args, format, &inputs, destination),
            None => stream(&args, &inputs, destination),
        }?;
        Ok(Outcome { verbose: args.read.verbose, ..outcome })
    })
}

impl Args {
    /// Refuses the flags that `format` would ignore.
    fn check(&self, format: Option<Report>) -> Result<()> {
        let has_owners = self.by.is_some() || !self.class.is_empty();
        let has_rows = self.every.is_some() || self.ranges;
        Err(usage(match format {
            Some(_) if self.at.is_some() => "--at is for --to stream; a report ends at --end",
            None if has_owners || has_rows => {
                "--by, --class, --every and --ranges are for reports; the stream has whole stacks"
            }
            Some(Report::Svg) if has_rows => "--every and --ranges are for text, csv and json",
            Some(Report::Csv) if self.ranges && (has_owners || self.every.is_some()) => {
                "CSV is one table, so --ranges goes without --by and --every; JSON has them all"
            }
            _ => return Ok(()),
        }))
    }

    fn options(&self, format: Report) -> MemoryOptions {
        let by = match self.by {
            Some(By::Module) => Grouping::Module,
            Some(By::Class) => Grouping::Class,
            None if format == Report::Svg || !self.class.is_empty() => Grouping::Class,
            Some(By::Process) | None => Grouping::Process,
        };
        MemoryOptions {
            by,
            classes: self.class.clone(),
            addresses: self.address.clone(),
            every: self.every,
            columns: (format == Report::Text).then_some(PLOT_COLUMNS),
            ranges: self.ranges,
            layers: format == Report::Svg,
        }
    }
}

fn report(
    args: &Args,
    format: Report,
    inputs: &[Input],
    destination: Destination,
) -> Result<Outcome> {
    let (options, mut reports) = (args.options(format), Vec::new());
    let ledger = args.read.session()?.events(inputs, options.needs(), |events, _| {
        reports.push(memory::track(events, &options)?);
        Ok(())
    })?;
    let (memory, width) = (Memory { reports: &reports, options: &options }, destination.width());
    if format == Report::Svg && memory.is_empty() {
        return Err(nothing_to_draw(&ledger).into());
    }
    destination.write(|out| match format {
        Report::Text => memory.write_text(out, width),
        Report::Csv => memory.write_csv(out),
        Report::Json => memory.write_json(out, &ledger),
        Report::Svg => memory.write_svg(out),
    })?;
    Ok(Outcome { ledger, is_empty: memory.is_empty(), ..Outcome::default() })
}

fn stream(args: &Args, inputs: &[Input], destination: Destination) -> Result<Outcome> {
    let (needs, mut merger) = (memory::holders_needs(), Merger::default());
    let unread = args.read.session_for(true)?.events(inputs, needs, |events, namer| {
        let mut profile = memory::holders(events, args.at.unwrap_or_default(), &args.address)?;
        let frames = profile.used_frames();
        namer.name(&mut profile.tables, &frames, &mut profile.ledger);
        merger.add(profile)
    })?;
    let mut profile = merger.finish().unwrap_or_default();
    profile.ledger.merge(unread);
    destination.write(|out| stackpipe::write_profile(profile, false, out))
}
