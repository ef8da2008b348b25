//! `stack-intern`: events or any profile in, a stream of weighted stacks out.

use std::process::ExitCode;

use clap::Parser;
use stackpipe::{InputArgs, Outcome, OutputArgs, OutputFormat, ReadArgs, ViewArgs};

const MORE_HELP: &str = "\
Formats: stream

Examples:
  etl-decode app.etl | stack-intern --symbols ./pdb | stack-fold -o cpu.svg
  stack-intern app.etl --view blocked --process app -o blocked.stk";

/// Turns a trace or any profile into a stream of weighted, named stacks.
#[derive(Parser)]
#[command(name = "stack-intern", version, after_help = MORE_HELP)]
struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    read: ReadArgs,
}

fn main() -> ExitCode {
    stackpipe::run(|args: Args| {
        let (view, inputs) = (args.view.options()?, args.input.inputs(args.read.encoding)?);
        let ((), destination) = args.output.open(&[OutputFormat::stream(())], &inputs)?;
        let session = args.read.session_for(true)?;
        let outcome =
            destination.write(|out| stackpipe::write_samples(&session, &inputs, &view, out))?;
        Ok(Outcome { verbose: args.read.verbose, ..outcome })
    })
}
