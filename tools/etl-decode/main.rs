//! `etl-decode`: a trace in, its events or a summary out.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use stackpipe::{
    EventFilter, InputArgs, NameArgs, Outcome, OutputArgs, OutputFormat, ReadArgs, usage,
};
use stackpipe_formats::events::EventRows;
use stackpipe_model::Needs;
use stackpipe_pipeline::{Input, Trace, needs_of};
use stackpipe_views::inventory::Inventory;

const MORE_HELP: &str = "\
Formats:
  stream      Events for the other tools (the default)
  jsonl, csv  One row per event, with its decoded fields
  xperf-csv   The text of `xperf -a dumper`, with symbols
  trace-json  A timeline for Perfetto
  With --info: text (the default) and json

Examples:
  etl-decode app.etl.zip --for cpu | stack-intern | stack-fold -o cpu.svg
  etl-decode app.etl --info
  etl-decode app.etl --event GC/Start --stacks --to jsonl
  etl-decode kernel.etl --with user.etl -o app.stk";

/// Reads a Windows trace, and gives its events in time order with their stacks.
#[derive(Parser)]
#[command(name = "etl-decode", version, after_help = MORE_HELP)]
struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,

    /// Describe the trace: machine, processes, events, losses and views; with -v, threads too
    #[arg(long, help_heading = "Output")]
    info: bool,

    /// Keep only events of this name, such as CSwitch or 'GC/*'; may be repeated
    #[arg(long, value_name = "PATTERN", conflicts_with = "info", help_heading = "Selection")]
    event: Vec<String>,

    /// Send only what these views or tools need, such as cpu,blocked or vm-track
    #[arg(long = "for", value_name = "VIEW", value_delimiter = ',', value_parser = needs_of, conflicts_with = "info", help_heading = "Selection")]
    purposes: Vec<Needs>,

    /// With jsonl and csv, add each event's stack
    #[arg(long, help_heading = "Output")]
    stacks: bool,

    #[command(flatten)]
    names: NameArgs,
    #[command(flatten)]
    read: ReadArgs,
}

fn main() -> ExitCode {
    stackpipe::run(|args: Args| {
        let inputs = args.input.inputs(args.read.encoding)?;
        let outcome = if args.info { info(&args, &inputs) } else { decode(&args, &inputs) }?;
        Ok(Outcome { verbose: args.read.verbose, ..outcome })
    })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Format {
    Stream,
    Jsonl,
    Csv,
    Dump,
    Timeline,
}

impl Format {
    fn trace(self) -> Option<Trace> {
        match self {
            Self::Stream => Some(Trace::Stream),
            Self::Dump => Some(Trace::Xperf),
            Self::Jsonl | Self::Csv | Self::Timeline => None,
        }
    }
}

const FORMATS: [OutputFormat<Format>; 5] = [
    OutputFormat::stream(Format::Stream),
    OutputFormat::text("jsonl", &["jsonl", "ndjson"], Format::Jsonl),
    OutputFormat::text("csv", &["csv"], Format::Csv),
    OutputFormat::text("xperf-csv", &["xperf.csv", "etl.csv"], Format::Dump),
    OutputFormat::text("trace-json", &["json"], Format::Timeline),
];

fn decode(args: &Args, inputs: &[Input]) -> Result<Outcome> {
    let (format, destination) = args.output.open_for_traces(&FORMATS, inputs, Format::trace)?;
    if format != Format::Stream && !args.purposes.is_empty() {
        return Err(usage("--for is for the stream; --event picks the events of other formats"));
    }
    if format == Format::Timeline && !args.event.is_empty() {
        return Err(usage("a timeline shows scheduling or samples, so --event does not apply"));
    }
    let session = args.read.session_for(format == Format::Stream)?;
    let names = args.names.presentation();
    let rows = EventRows {
        csv: format == Format::Csv,
        stacks: args.stacks.then_some(names.style),
        no_inlines: names.no_inlines,
    };
    let filter = EventFilter(&args.event);
    let needs = args.purposes.iter().copied().reduce(Needs::and).unwrap_or(Needs::everything());
    destination.write(|out| match format {
        Format::Stream => stackpipe::write_events(&session, inputs, &filter, needs, out),
        Format::Jsonl | Format::Csv => {
            stackpipe::write_event_rows(&session, inputs, &filter, rows, out)
        }
        Format::Dump => stackpipe::write_dump(&session, inputs, &filter, out),
        Format::Timeline => stackpipe::write_timeline(&session, inputs, true, out),
    })
}

fn info(args: &Args, inputs: &[Input]) -> Result<Outcome> {
    let formats =
        [OutputFormat::text("text", &["txt"], false), OutputFormat::text("json", &["json"], true)];
    let (as_json, destination) = args.output.open(&formats, inputs)?;
    let mut inventory = Inventory::default();
    let ledger = args.read.session()?.events(inputs, Needs::everything(), |events, namer| {
        let with_threads = args.read.verbose;
        inventory
            .add(events, with_threads, |tables, frames, ledger| namer.name(tables, frames, ledger))
    })?;
    let width = destination.width();
    destination.write(|out| match as_json {
        true => stackpipe_views::inventory::report::write_json(&inventory, out, &ledger),
        false => stackpipe_views::inventory::report::write_text(&inventory, out, width),
    })?;
    Ok(Outcome { ledger, ..Outcome::default() })
}
