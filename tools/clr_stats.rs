//! `clr-stats`: a trace in, what the .NET runtime cost each process out.

use anyhow::Result;
use clap::Parser;

use crate::cli::{Given, Help, InputArgs, OutputArgs, ReadArgs, Request, Tool, usage};
use crate::dotnet::report::ClrLists;
use crate::jobs::ClrStats;
use crate::{Format, Query};

const FORMATS: &str = "\
Formats: text (the default), csv, json, markdown, svg (heap size and pauses over time)";

const LISTS: [&str; 4] = ["gcs", "jit", "exceptions", "requests"];

/// Reports the garbage collections, JIT time, exceptions, lock waits and requests of each .NET
/// process.
#[derive(Parser)]
#[command(name = "clr-stats", version, after_help = FORMATS)]
pub(super) struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,

    /// List each collection, with its pause and the size of the heap after it
    #[arg(long, help_heading = "Report")]
    gcs: bool,

    /// List each method that was compiled, the slowest first
    #[arg(long, help_heading = "Report")]
    jit: bool,

    /// List each type and message of exception, the most frequent first
    #[arg(long, help_heading = "Report")]
    exceptions: bool,

    /// List each kind of start and stop pair, with its latency and its slowest requests
    #[arg(long, help_heading = "Report")]
    requests: bool,

    /// Show only the worst N rows of each list; 0 for all [default: all if asked for, else 5]
    #[arg(long, value_name = "N", help_heading = "Report")]
    top: Option<usize>,

    #[command(flatten)]
    read: ReadArgs,
}

impl Tool for Args {
    const HELP: Help = Help {
        examples: &[
            "clr-stats app.nettrace",
            "clr-stats app.etl --process storefront --gcs",
            "clr-stats app.nettrace --requests --to json",
            "clr-stats app.etl -o gc.svg",
        ],
        main_flags: &["output", "gcs", "jit", "exceptions", "requests", "process"],
    };

    fn request(&self, _: &Given) -> Result<Request<'_>> {
        let Self { gcs, jit, exceptions, requests, .. } = *self;
        let job = ClrStats { lists: ClrLists { gcs, jit, exceptions, requests }, rows: self.top };
        let query = Query::new(self.input.inputs(self.read.encoding)?);
        Ok(Request { query, job: Box::new(job), read: &self.read, output: &self.output })
    }

    fn check(&self, format: Format, given: &Given) -> Result<()> {
        let why = "needs text, csv, json or markdown";
        given.only_if(
            format != Format::SVG,
            &["gcs", "jit", "exceptions", "requests", "top"],
            why,
        )?;
        let lists = LISTS.into_iter().filter(|flag| given.has(flag)).count();
        if format == Format::CSV && lists > 1 {
            return Err(usage(
                "csv holds one table; give one of --gcs, --jit, --exceptions and --requests, or \
                 use json",
            ));
        }
        let has_lists = lists > 0 || matches!(format, Format::TEXT | Format::MARKDOWN);
        given.only_if(has_lists, &["top"], "needs --gcs, --jit, --exceptions or --requests here")
    }
}
