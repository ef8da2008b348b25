//! `etl-decode`: a trace in, its events or a summary out.

use anyhow::Result;
use clap::Parser;
use stackpipe_formats::events::Condition;
use stackpipe_pipeline::needs_of;

use crate::cli::{
    Given, Help, InputArgs, NAME_FLAGS, NameArgs, OutputArgs, ReadArgs, Request, Tool,
};
use crate::jobs::{Decode, Info};
use crate::model::Needs;
use crate::{Format, Job};

const FORMATS: &str = "\
Formats:
  stream      Events for the other tools (the default)
  text        Events to read, with names for enumerations and flags
  jsonl, csv  One row per event, with its decoded fields
  parquet     The same rows, with a typed column for each of --fields
  xperf-csv   The text of `xperf -a dumper`, with symbols
  firefox     A timeline for the Firefox Profiler
  trace-json  A timeline for Perfetto
  With --info: text (the default), markdown and json";

/// Reads a Windows trace, and gives its events in time order with their stacks.
#[derive(Parser)]
#[command(name = "etl-decode", version, after_help = FORMATS)]
pub(super) struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,

    /// Describe the trace: machine, processes, events, losses and views; with -v, threads too
    #[arg(long, help_heading = "Output")]
    info: bool,

    /// Keep only events of this name, such as CSwitch or "GC/*"; may be repeated
    #[arg(long, value_name = "PATTERN", conflicts_with = "info", help_heading = "Selection")]
    event: Vec<String>,

    /// Send only what these views or tools need, such as cpu,blocked
    #[arg(long = "for", value_name = "VIEW", value_delimiter = ',', value_parser = needs_of, conflicts_with = "info", help_heading = "Selection")]
    purposes: Vec<Needs>,

    /// With text and tables, keep only events whose field passes a test, such as "Size>4096".
    /// Tests are = != < <= > >= ~ (contains) and !~; may be repeated
    #[arg(
        long = "where",
        value_name = "CONDITION",
        conflicts_with = "info",
        help_heading = "Selection"
    )]
    conditions: Vec<Condition>,

    /// With text and tables, show only these fields, each in a column
    #[arg(
        long,
        value_name = "FIELD",
        value_delimiter = ',',
        conflicts_with = "info",
        help_heading = "Output"
    )]
    fields: Vec<String>,

    /// With text and tables, add each event's stack
    #[arg(long, help_heading = "Output")]
    stacks: bool,

    #[command(flatten)]
    names: NameArgs,
    #[command(flatten)]
    read: ReadArgs,
}

impl Args {
    /// A field that is named twice would give two columns or keys of one name.
    fn distinct_fields(&self) -> Vec<String> {
        let mut fields = Vec::new();
        for field in self.fields.iter().map(|field| field.trim().to_owned()) {
            if !fields.contains(&field) {
                fields.push(field);
            }
        }
        fields
    }
}

impl Tool for Args {
    const HELP: Help = Help {
        examples: &[
            "etl-decode app.etl --info",
            "etl-decode app.etl --event GC/Start --stacks --to text",
            r#"etl-decode app.etl --where "TransferSize>4096" --fields FileName --to csv"#,
            "etl-decode app.etl --process bakery -o app.firefox.json.gz",
            "etl-decode app.etl --for cpu | stack-intern | stack-fold -o cpu.svg",
        ],
        main_flags: &["output", "to", "info", "event", "for", "process", "redact"],
    };

    fn request(&self, _: &Given) -> Result<Request<'_>> {
        let query = self.names.query(self.input.inputs(self.read.encoding)?);
        let job: Box<dyn Job> = if self.info {
            Box::new(Info { threads: self.read.verbose })
        } else {
            let needs = self.purposes.iter().copied().reduce(Needs::and);
            Box::new(Decode {
                events: self.event.clone(),
                needs,
                stacks: self.stacks,
                fields: self.distinct_fields(),
                conditions: self.conditions.clone(),
            })
        };
        Ok(Request { query, job, read: &self.read, output: &self.output })
    }

    fn check(&self, format: Format, given: &Given) -> Result<()> {
        let is_timeline = format.timeline().is_some();
        let has_rows = !self.info
            && matches!(format, Format::TEXT | Format::JSONL | Format::CSV | Format::PARQUET);
        let has_frames = is_timeline || self.stacks && has_rows;
        given.only_if(
            has_rows,
            &["fields", "where"],
            "is for --to text, jsonl, csv and parquet",
        )?;
        given.only_if(
            has_frames,
            NAME_FLAGS,
            "is for timelines, and for text, jsonl, csv and parquet with --stacks",
        )?;
        given.only_if(!self.info, &["stacks"], "does not apply to --info")?;
        given.only_if(!is_timeline, &["event"], "does not apply to a timeline")?;
        let why = "is for the stream; --event picks the events of other formats";
        given.only_if(format == Format::STREAM, &["for"], why)
    }
}
