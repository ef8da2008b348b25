//! `stack-fold`: samples in, a flame graph or a profile in any format out.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use stackpipe::{InputArgs, Outcome, OutputArgs, OutputFormat, ProfileArgs, usage};
use stackpipe_formats::{FORMATS, WriteOptions, Writer};
use stackpipe_model::Grain;
use stackpipe_stacks::present::{Presentation, Root, present};

const EXAMPLES: &str = "\
Examples:
  stack-fold app.etl.zip -o cpu.svg
  stack-fold app.etl --view blocked --process app --group-by thread -o waits.svg
  stack-fold hang.txt -o hang.pb.gz";

/// Adds up stacks, and writes them as a flame graph or in any profile format.
#[derive(Parser)]
#[command(name = "stack-fold", version, after_help = more_help())]
struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,

    /// The weight to show, such as samples or cpu
    #[arg(long, value_name = "NAME", help_heading = "Output")]
    value: Option<String>,

    /// Keep samples in order of time: a flame chart, or a time-ordered speedscope profile
    #[arg(long, help_heading = "Output")]
    timeline: bool,

    /// The title of the picture or profile
    #[arg(long, value_name = "TEXT", help_heading = "Output")]
    title: Option<String>,

    #[command(flatten)]
    profile: ProfileArgs,
}

/// Folded text first, as the default. The stream has no writer of that sort.
fn formats() -> Vec<OutputFormat<Option<Writer>>> {
    let writers = FORMATS.iter().filter_map(|format| {
        let (name, extensions) = (format.name, format.extensions);
        Some(OutputFormat { name, extensions, binary: format.writer?.binary, value: format.writer })
    });
    let mut formats: Vec<_> = writers.chain([OutputFormat::stream(None)]).collect();
    formats.sort_by_key(|format| format.name != "folded");
    formats
}

fn more_help() -> String {
    let written = FORMATS
        .iter()
        .filter(|format| format.writer.is_some())
        .map(|format| (format.name, format.about));
    let all = written
        .chain([("stream", "Our own format, with equal stacks merged; valid as input again")]);
    let lines: String = all.map(|(name, about)| format!("  {name:14}{about}\n")).collect();
    format!("Formats (folded by default):\n{lines}\n{EXAMPLES}")
}

fn main() -> ExitCode {
    stackpipe::run(fold)
}

fn fold(args: Args) -> Result<Outcome> {
    let (view, inputs) =
        (args.profile.view_options()?, args.input.inputs(args.profile.read.encoding)?);
    let (writer, destination) = args.output.open(&formats(), &inputs)?;
    if args.timeline && writer.is_some_and(|writer| !writer.timeline) {
        return Err(usage(
            "this format has no order; --timeline is for svg, speedscope, csv and jsonl",
        ));
    }
    let rooted = writer.is_some_and(|writer| writer.roots_by_default);
    let mut how = args.profile.presentation(rooted);
    if args.timeline && !how.roots.is_empty() {
        how.roots = args.profile.roots.timeline_roots();
    }
    let grain = if args.timeline {
        Grain::EXACT
    } else {
        writer.map_or(Grain::LABELLED, |writer| writer.grain)
    };

    let (transforms, root_grain) = (args.profile.transforms(), Root::refine(&how.roots, grain));
    let session = args.profile.read.session_for(writer.is_none() && transforms.is_empty())?;
    let mut profile = session.profile(&inputs, &view, transforms.refine(root_grain))?;
    drop(session);
    let column = profile.schema.column(args.value.as_deref())?;
    let unnamed = stackpipe::transform(&mut profile, &transforms, &how, column, root_grain)?;
    let Some(writer) = writer else {
        profile.schema.default_column = column;
        let outcome =
            destination.write(|out| stackpipe::write_profile(profile, args.timeline, out))?;
        return Ok(Outcome { verbose: args.profile.read.verbose, ..outcome });
    };
    profile.ledger.warnings.extend(unnamed.map(|it| args.profile.read.advise_on(it).into()));

    let (column_chosen, root_frames) = (args.value.is_some(), how.roots.len());
    let options = WriteOptions {
        column,
        column_chosen,
        timeline: args.timeline,
        root_frames,
        title: args.title,
    };
    let how = Presentation { locations: writer.locations, ..how };
    let mut profile = present(profile, &how, grain)?;
    destination.write(|out| (writer.write)(&mut profile, &options, out))?;
    Ok(Outcome::of(profile, args.profile.read.verbose))
}
