//! `stack-diff`: two sets of samples in, what changed between them out.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use stackpipe::{Outcome, OutputArgs, OutputFormat, ProfileArgs, usage};
use stackpipe_formats::{write_folded_diff, write_pprof_diff, write_svg_diff};
use stackpipe_model::{Ledger, Profile};
use stackpipe_pipeline::Input;
use stackpipe_stacks::diff::report::Diff;
use stackpipe_stacks::diff::{Comparison, Decision, Gate, Options, Sides, Verdict};
use stackpipe_stacks::transform::Percent;

const TEXT_ROWS: usize = 30;
const MORE_HELP: &str = "\
Formats (text by default):
  text, csv, json  What grew and shrank, by function
  svg              A differential flame graph
  folded           Lines of `stack before after`
  pprof            The columns before, after and change

Examples:
  stack-diff before.etl after.etl -o diff.svg
  stack-diff short.pb.gz long.etl --normalize --by module
  stack-diff --before old/*.etl --after new/*.etl --process app --fail-over 5%";

/// Shows what grew and shrank between two runs, or two sets of runs, and can fail on a regression.
#[derive(Parser)]
#[command(name = "stack-diff", version, after_help = MORE_HELP)]
struct Args {
    /// The run before the change and the run after it; `-` is stdin
    #[arg(value_name = "FILE", conflicts_with_all = ["before", "after"])]
    pair: Vec<PathBuf>,

    /// The runs before the change, one in each file
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = "Input")]
    before: Vec<PathBuf>,

    /// The runs after the change
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = "Input")]
    after: Vec<PathBuf>,

    /// The weight to compare, such as samples or cpu
    #[arg(long, value_name = "NAME", help_heading = "Comparison")]
    value: Option<String>,

    /// Compare shares of the total, as for recordings of different length
    #[arg(long, help_heading = "Comparison")]
    normalize: bool,

    /// Exit with 4 if the total or a function grew by more than this, such as 5%, beyond noise;
    /// with 5 if the runs are too noisy to tell
    #[arg(long, value_name = "SHARE", help_heading = "Comparison")]
    fail_over: Option<Percent>,

    /// Only functions above this share of the total can fail
    #[arg(
        long,
        value_name = "SHARE",
        default_value = "1%",
        requires = "fail_over",
        help_heading = "Comparison"
    )]
    min_share: Percent,

    #[command(flatten)]
    output: OutputArgs,

    /// The most rows of a table; 0 for all [default for text: 30]
    #[arg(long, value_name = "N", help_heading = "Output")]
    top: Option<usize>,

    /// The title of the picture
    #[arg(long, value_name = "TEXT", help_heading = "Output")]
    title: Option<String>,

    #[command(flatten)]
    profile: ProfileArgs,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Csv,
    Json,
    Svg,
    Folded,
    Pprof,
}

const FORMATS: [OutputFormat<Format>; 6] = [
    OutputFormat::text("text", &["txt"], Format::Text),
    OutputFormat::text("csv", &["csv"], Format::Csv),
    OutputFormat::text("json", &["json"], Format::Json),
    OutputFormat::text("svg", &["svg"], Format::Svg),
    OutputFormat::text("folded", &["folded", "collapsed"], Format::Folded),
    OutputFormat {
        name: "pprof",
        extensions: &["pb.gz", "pprof", "pb"],
        binary: true,
        value: Format::Pprof,
    },
];

impl Args {
    /// All inputs, and how many of them come before the change.
    fn inputs(&self) -> Result<(Vec<Input>, usize)> {
        let (before, after) = match (self.pair.len(), self.before.len(), self.after.len()) {
            (2, ..) => self.pair.split_at(1),
            (_, 1.., 1..) => (&self.before[..], &self.after[..]),
            _ => return Err(usage("give two files, or --before FILES and --after FILES")),
        };
        let inputs: Vec<_> = before.iter().chain(after).map(Input::new).collect();

        Ok((inputs, before.len()))
    }
}

fn main() -> ExitCode {
    stackpipe::run(diff)
}

fn diff(args: Args) -> Result<Outcome> {
    let (view, (inputs, before)) = (args.profile.view_options()?, args.inputs()?);
    let (format, destination) = args.output.open(&FORMATS, &inputs)?;
    let options = Options {
        value: args.value,
        normalize: args.normalize,
        transforms: args.profile.transforms(),
        presentation: args.profile.presentation(true),
    };

    let mut runs = args.profile.read.session()?.profiles(&inputs, &view, options.grain());
    let (after, mut ledger) = (runs.split_off(before), Ledger::default());
    let runs = Sides { before: readable(runs, &mut ledger)?, after: readable(after, &mut ledger)? };
    let unnamed = |profile: &Profile, column| {
        stackpipe_symbols::describe_unnamed(profile, column)
            .map(|it| args.profile.read.advise_on(it))
    };
    let mut comparison = Comparison::new(runs, &options, unnamed)?;
    let gate = args.fail_over.map(|budget| Gate { budget, min_share: args.min_share });
    let verdict = gate.map(|gate| comparison.judge(gate)).transpose()?;

    let is_table = matches!(format, Format::Text | Format::Csv | Format::Json);
    let changes = comparison.changes(is_table)?;
    let limit = args.top.or((format == Format::Text).then_some(TEXT_ROWS)).filter(|&it| it > 0);
    let report = Diff {
        changes: &changes,
        verdict: verdict.as_ref(),
        by: options.transforms.by.name(),
        limit,
    };
    let (mut stacks, width) = (comparison.into_stacks()?, destination.width());
    let written = destination.write(|out| match format {
        Format::Text => report.write_text(out, width),
        Format::Csv => report.write_csv(out),
        Format::Json => report.write_json(out, &stacks.ledger),
        Format::Svg => write_svg_diff(&mut stacks, args.title.as_deref(), out),
        Format::Folded => write_folded_diff(&mut stacks, out),
        Format::Pprof => write_pprof_diff(&mut stacks, out),
    });
    // `stack-diff --fail-over 5% | head` must still fail.
    let decision = verdict.as_ref().map_or(Decision::Pass, Verdict::decision);
    written.or_else(|error| {
        if decision != Decision::Pass && stackpipe::is_closed_pipe(&error) {
            Ok(())
        } else {
            Err(error)
        }
    })?;
    stacks.ledger.merge(ledger);
    Ok(Outcome {
        regressed: decision == Decision::Regression,
        cannot_tell: decision == Decision::CannotTell,
        verdict: report.verdict_lines(),
        ..Outcome::of(stacks, args.profile.read.verbose)
    })
}

/// The runs of one side that could be read. The others are booked, unless that leaves none.
fn readable(
    runs: Vec<stackpipe_model::Result<Profile>>,
    ledger: &mut Ledger,
) -> Result<Vec<Profile>> {
    if runs.iter().all(Result::is_err) {
        return Ok(runs.into_iter().collect::<Result<_, _>>()?);
    }
    let book = |run: stackpipe_model::Result<_>| {
        run.map_err(|error| ledger.unread.insert(error.to_note())).ok()
    };
    Ok(runs.into_iter().filter_map(book).collect())
}
