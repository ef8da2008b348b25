//! `stack-diff`: two sets of samples in, what changed between them out.

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

use crate::cli::{Given, Help, OutputArgs, ProfileArgs, Request, Tool, expand_wildcards, usage};
use crate::jobs::Diff;
use crate::stacks::diff::Gate;
use crate::stacks::transform::Percent;
use crate::{Format, Input};

const FORMATS: &str = "\
Formats (text by default):
  text, csv, json  What grew and shrank, by function
  markdown         The same under the gate's verdict, for a pull request
  svg              A differential flame graph
  folded           Lines of `stack before after`
  pprof            The columns before, after and change";

/// Shows what grew and shrank between two runs, or two sets of runs, and can fail on a regression.
#[derive(Parser)]
#[command(name = "stack-diff", version, after_help = FORMATS)]
pub(super) struct Args {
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

impl Tool for Args {
    const HELP: Help = Help {
        examples: &[
            "stack-diff before.etl after.etl -o diff.svg",
            "stack-diff cpu.pb.gz app.etl --normalize --by module",
            "stack-diff --before old/*.etl --after new/*.etl --fail-over 5%",
        ],
        main_flags: &["before", "after", "normalize", "fail-over", "output", "view", "process"],
    };

    fn request(&self, _: &Given) -> Result<Request<'_>> {
        let pair = expand_wildcards(&self.pair)?;
        let (before, after) = (expand_wildcards(&self.before)?, expand_wildcards(&self.after)?);
        let (before, after) = match (pair.len(), before.len(), after.len()) {
            (2, ..) => pair.split_at(1),
            (_, 1.., 1..) => (&before[..], &after[..]),
            _ => return Err(usage("give two files, or --before FILES and --after FILES")),
        };
        let inputs = before.iter().chain(after).map(Input::new).collect();
        let query = self.profile.query(inputs, self.value.as_deref())?;
        let job = Diff {
            runs_before: before.len(),
            normalize: self.normalize,
            gate: self.fail_over.map(|budget| Gate { budget, min_share: self.min_share }),
            rows: self.top,
            title: self.title.clone(),
        };
        Ok(Request { query, job: Box::new(job), read: &self.profile.read, output: &self.output })
    }

    fn check(&self, format: Format, given: &Given) -> Result<()> {
        let is_table = format.is_document() || matches!(format, Format::CSV | Format::JSON);
        given.only_if(is_table, &["top"], "is for text, markdown, csv and json")?;
        given.only_if(format == Format::SVG, &["title"], "is for svg")
    }
}
