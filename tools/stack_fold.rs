//! `stack-fold`: samples in, a flame graph or a profile in any format out.

use anyhow::Result;
use clap::Parser;

use crate::Format;
use crate::cli::{
    self, Given, Help, InputArgs, NAME_FLAGS, OutputArgs, ProfileArgs, Request, Tool,
};
use crate::jobs::Fold;

/// Adds up stacks, and writes them as a flame graph or in any profile format.
#[derive(Parser)]
#[command(name = "stack-fold", version, after_help = cli::formats_help(&Fold::default()))]
pub(super) struct Args {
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

impl Tool for Args {
    const HELP: Help = Help {
        examples: &[
            "stack-fold app.etl.zip -o cpu.svg",
            "stack-fold app.etl --view blocked --process bakery -o waits.svg",
            "stack-fold app.etl -o app.firefox.json.gz",
            "stack-fold cpu.pb.gz -o cpu.html",
        ],
        main_flags: &[
            "output",
            "to",
            "view",
            "process",
            "start",
            "end",
            "symbols",
            "microsoft-symbols",
        ],
    };

    fn request(&self, given: &Given) -> Result<Request<'_>> {
        let read = &self.profile.read;
        let query = self.profile.query(self.input.inputs(read.encoding)?, self.value.as_deref())?;
        let flags = given.shaping_flags.clone();
        let job = Fold { timeline: self.timeline, title: self.title.clone(), flags };
        Ok(Request { query, job: Box::new(job), read, output: &self.output })
    }

    fn check(&self, format: Format, given: &Given) -> Result<()> {
        let writer = format.output().and_then(|output| output.profile);
        let is_page = format == Format::HTML;
        given.only_if(
            !is_page && format != Format::FIREFOX,
            &["timeline"],
            &format!("is not needed for {format}, which always has one"),
        )?;
        let has_order = writer.map_or(format == Format::STREAM, |writer| writer.timeline);
        given.only_if(
            has_order,
            &["timeline"],
            "is for svg, speedscope, csv, jsonl and parquet; this format has no order",
        )?;
        let has_title =
            matches!(format, Format::SVG | Format::PPROF | Format::SPEEDSCOPE | Format::FIREFOX);
        given.only_if(
            has_title || is_page,
            &["title"],
            "is for svg, html, pprof, speedscope and firefox",
        )?;
        let has_names = writer.is_some() || is_page;
        // Patterns see names, even where the output keeps frames as they are.
        let later = "is for the tool that reads the stream";
        given.only_if(has_names, &["group-by"], later)?;
        given.only_if(has_names || self.profile.has_transforms(), NAME_FLAGS, later)
    }
}
