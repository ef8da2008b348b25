//! `stack-top`: samples in, a ranking by self and total weight out.

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use stackpipe::{InputArgs, Outcome, OutputArgs, OutputFormat, Patterns, ProfileArgs, usage};
use stackpipe_model::{Grain, TimeGrain, units};
use stackpipe_stacks::pattern::Pattern;
use stackpipe_stacks::present::{Root, present};
use stackpipe_stacks::top::report::Top;
use stackpipe_stacks::top::{Focus, Query, rank, tree};

const MORE_HELP: &str = "\
Formats: text (the default), csv, json

Examples:
  stack-top app.etl --process app
  stack-top app.etl --by process --every 100ms
  stack-top cpu.pb.gz --callers RtlAllocateHeap
  stack-top app.etl --tree --group '{%}!=>module $1'";

/// Ranks functions, modules, lines, processes or threads by their self and total weight.
#[derive(Parser)]
#[command(name = "stack-top", version, after_help = MORE_HELP)]
struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,

    /// The weight to rank by, such as samples or cpu
    #[arg(long, value_name = "NAME", help_heading = "Rows")]
    value: Option<String>,

    /// Rank the direct callers of the matching functions
    #[arg(long, value_name = "PAT", value_parser = Pattern::list, group = "focus", help_heading = "Rows")]
    callers: Option<Patterns>,

    /// Rank what the matching functions call directly
    #[arg(long, value_name = "PAT", value_parser = Pattern::list, group = "focus", help_heading = "Rows")]
    callees: Option<Patterns>,

    /// Show the call tree
    #[arg(long, group = "focus", conflicts_with_all = ["every", "sort"], help_heading = "Rows")]
    tree: bool,

    /// Rank each slice of time on its own, such as 100ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_length, help_heading = "Rows")]
    every: Option<i64>,

    /// The order of the rows [default: self; total for --callers and --callees]
    #[arg(long, value_parser = ["self", "total"], value_name = "WEIGHT", help_heading = "Rows")]
    sort: Option<String>,

    /// The most rows, in each slice; 0 for all [default for text: 30, 5 a slice, 100 in a tree]
    #[arg(long, value_name = "N", help_heading = "Rows")]
    top: Option<usize>,

    #[command(flatten)]
    profile: ProfileArgs,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Text,
    Csv,
    Json,
}

const FORMATS: [OutputFormat<Format>; 3] = [
    OutputFormat::text("text", &["txt"], Format::Text),
    OutputFormat::text("csv", &["csv"], Format::Csv),
    OutputFormat::text("json", &["json"], Format::Json),
];

impl Args {
    fn query(&self, column: usize, format: Format) -> Query {
        let focus = match (self.callers.clone(), self.callees.clone()) {
            (Some(patterns), _) => Focus::Callers(patterns),
            (_, Some(patterns)) => Focus::Callees(patterns),
            _ => Focus::All,
        };
        let by_total = self.sort.as_ref().map_or(!matches!(focus, Focus::All), |it| it == "total");
        let for_text = match self.every {
            Some(_) => 5,
            None if self.tree => 100,
            None => 30,
        };
        let limit = self.top.or((format == Format::Text).then_some(for_text));
        Query { column, focus, by_total, limit: limit.filter(|&limit| limit > 0) }
    }
}

fn main() -> ExitCode {
    stackpipe::run(top)
}

fn top(args: Args) -> Result<Outcome> {
    let (view, inputs) =
        (args.profile.view_options()?, args.input.inputs(args.profile.read.encoding)?);
    let (format, destination) = args.output.open(&FORMATS, &inputs)?;
    let transforms = args.profile.transforms();
    let how = args.profile.presentation(args.tree);
    if !args.tree && !how.roots.is_empty() {
        return Err(usage("--group-by is for --tree; --by ranks processes, threads or labels"));
    }
    let time = args.every.map_or(TimeGrain::Merged, TimeGrain::Slices);
    let grain = Root::refine(&how.roots, Grain { time, ..Grain::COARSE });

    let mut profile =
        args.profile.read.session()?.profile(&inputs, &view, transforms.refine(grain))?;
    let column = profile.schema.column(args.value.as_deref())?;
    let unnamed = stackpipe::transform(&mut profile, &transforms, &how, column, grain)?;
    profile.ledger.warnings.extend(unnamed.map(|it| args.profile.read.advise_on(it).into()));
    let query = args.query(column, format);
    let ranking = if args.tree {
        profile = present(profile, &how, Grain::COARSE)?;
        tree(&profile, column, query.limit)?
    } else {
        rank(&mut profile, &how, &query)?
    };

    let report = Top {
        ranking: &ranking,
        title: &profile.schema.title,
        column: &profile.schema.columns[column],
        by: match query.focus {
            Focus::All => transforms.by.name(),
            Focus::Callers(_) => "caller",
            Focus::Callees(_) => "callee",
        },
        every: args.every,
        is_tree: args.tree,
    };
    let width = destination.width();
    destination.write(|out| match format {
        Format::Text => report.write_text(out, width),
        Format::Csv => report.write_csv(out),
        Format::Json => report.write_json(out, &profile.ledger),
    })?;
    Ok(Outcome::of(profile, args.profile.read.verbose))
}
