//! `etl-decode`: a trace in, its events or a summary out.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use stackpipe::{InputArgs, Outcome, OutputArgs, OutputFormat, ReadArgs};
use stackpipe_analysis::inventory::Inventory;
use stackpipe_analysis::select::select_events;
use stackpipe_model::Needs;
use stackpipe_pipeline::Input;

const MORE_HELP: &str = "\
Formats: stream (the default), trace-json (a timeline for Perfetto); with --info, text (the default) and json

Examples:
  etl-decode app.etl.zip | stack-intern | stack-fold -o cpu.svg
  etl-decode app.etl --info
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

    #[command(flatten)]
    read: ReadArgs,
}

fn main() -> ExitCode {
    stackpipe::run(|args: Args| {
        let inputs = args.input.inputs()?;
        let outcome = if args.info { info(&args, &inputs) } else { decode(&args, &inputs) }?;
        Ok(Outcome { verbose: args.read.verbose, ..outcome })
    })
}

fn decode(args: &Args, inputs: &[Input]) -> Result<Outcome> {
    let formats = [OutputFormat::stream(false), OutputFormat::text("trace-json", &["json"], true)];
    let (as_timeline, destination) = args.output.open(&formats, inputs)?;
    let session = args.read.session()?;
    destination.write(|out| match as_timeline {
        true => stackpipe::write_timeline(&session, inputs, true, out),
        false => {
            stackpipe::write_events(&session, inputs, |events| Ok(select_events(events, true)), out)
        }
    })
}

fn info(args: &Args, inputs: &[Input]) -> Result<Outcome> {
    let formats =
        [OutputFormat::text("text", &["txt"], false), OutputFormat::text("json", &["json"], true)];
    let (as_json, destination) = args.output.open(&formats, inputs)?;
    let mut inventory = Inventory::default();
    let mut ledger =
        args.read.session()?.events(inputs, Needs::everything(), |events, namer| {
            let with_threads = args.read.verbose;
            inventory.add(events, with_threads, |tables, frames, ledger| {
                namer.name(tables, frames, ledger)
            })
        })?;
    let width = destination.width();
    destination.write(|out| match as_json {
        true => stackpipe_report::info::write_json(&inventory, out),
        false => stackpipe_report::info::write_text(&inventory, out, width),
    })?;
    ledger.merge(inventory.ledger);
    Ok(Outcome { ledger, ..Outcome::default() })
}
