//! `stack-top`: samples in, a ranking by self and total weight out.

use anyhow::Result;
use clap::Parser;

use crate::Format;
use crate::cli::{Given, Help, InputArgs, OutputArgs, Patterns, ProfileArgs, Request, Tool};
use crate::jobs::Top;
use crate::model::units;
use crate::stacks::pattern::Pattern;
use crate::stacks::top::Focus;

const FORMATS: &str = "Formats: text (the default), markdown, csv, json";

/// Ranks functions, modules, lines, processes or threads by their self and total weight.
#[derive(Parser)]
#[command(name = "stack-top", version, after_help = FORMATS)]
pub(super) struct Args {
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

impl Tool for Args {
    const HELP: Help = Help {
        examples: &[
            "stack-top app.etl --process bakery",
            "stack-top app.etl --by process --every 100ms",
            "stack-top app.etl --view disk --by process,file",
            "stack-top cpu.pb.gz --callers Oven::bake",
        ],
        main_flags: &["view", "callers", "tree", "top", "process", "start", "end", "symbols"],
    };

    fn request(&self, _: &Given) -> Result<Request<'_>> {
        let read = &self.profile.read;
        let query = self.profile.query(self.input.inputs(read.encoding)?, self.value.as_deref())?;
        let job = Top {
            focus: match (self.callers.clone(), self.callees.clone()) {
                (Some(patterns), _) => Focus::Callers(patterns),
                (_, Some(patterns)) => Focus::Callees(patterns),
                _ => Focus::All,
            },
            tree: self.tree,
            every: self.every,
            by_total: self.sort.as_ref().map(|sort| sort == "total"),
            rows: self.top,
        };
        Ok(Request { query, job: Box::new(job), read, output: &self.output })
    }

    fn check(&self, _: Format, given: &Given) -> Result<()> {
        let asks_for_none = self.profile.roots().is_some_and(|roots| roots.is_empty());
        let why = "is for --tree; --by ranks processes, threads or labels";
        given.only_if(self.tree || asks_for_none, &["group-by"], why)
    }
}
