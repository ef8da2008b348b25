//! `stack-intern`: events or any profile in, a stream of weighted stacks out.

use anyhow::Result;
use clap::Parser;

use crate::Query;
use crate::cli::{Given, Help, InputArgs, OutputArgs, ReadArgs, Request, Tool, ViewArgs};
use crate::jobs::Intern;

const FORMATS: &str = "Formats: stream";

/// Turns a trace or any profile into a stream of weighted, named stacks.
#[derive(Parser)]
#[command(name = "stack-intern", version, after_help = FORMATS)]
pub(super) struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    view: ViewArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl Tool for Args {
    const HELP: Help = Help {
        examples: &[
            "etl-decode app.etl | stack-intern --symbols ./pdb | stack-fold -o cpu.svg",
            "stack-intern app.etl --view blocked --process bakery -o blocked.stk",
        ],
        main_flags: &["output", "view", "process", "start", "end", "symbols", "microsoft-symbols"],
    };

    fn request(&self, _: &Given) -> Result<Request<'_>> {
        let view = self.view.options()?;
        let query = Query { view, ..Query::new(self.input.inputs(self.read.encoding)?) };
        Ok(Request { query, job: Box::new(Intern), read: &self.read, output: &self.output })
    }
}
