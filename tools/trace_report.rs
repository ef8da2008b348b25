//! `trace-report`: a trace in; one screen that says what happened out.

use anyhow::Result;
use clap::Parser;

use crate::Query;
use crate::cli::{Given, Help, InputArgs, OutputArgs, ReadArgs, Request, Tool, formats_help};
use crate::jobs::Findings;

/// Says what happened in a trace: who used the CPU, what went wrong, and how to look closer.
#[derive(Parser)]
#[command(name = "trace-report", version)]
#[command(after_help = formats_help(&Findings::default()))]
pub(super) struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,

    /// The most rows of each list; 0 for all [default: what fits a screen; all in json]
    #[arg(long, value_name = "N", help_heading = "Report")]
    top: Option<usize>,

    #[command(flatten)]
    read: ReadArgs,
}

impl Tool for Args {
    const HELP: Help = Help {
        examples: &[
            "trace-report app.etl",
            "trace-report app.etl -o app.html",
            "trace-report app.etl --process bakery --start 500ms --end 1.5s",
            "trace-report app.etl --top 0 -o report.md",
        ],
        main_flags: &[
            "output",
            "top",
            "process",
            "start",
            "end",
            "redact",
            "symbols",
            "microsoft-symbols",
        ],
    };

    fn request(&self, given: &Given) -> Result<Request<'_>> {
        let job = Findings {
            rows: self.top,
            is_on_screen: self.output.is_stdout(),
            symbol_flags: self.read.symbol_flags(),
            flags: given.shaping_flags.clone(),
        };
        let query = Query::new(self.input.inputs(self.read.encoding)?);
        Ok(Request { query, job: Box::new(job), read: &self.read, output: &self.output })
    }
}
