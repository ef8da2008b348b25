//! `vm-track`: a trace in, its virtual memory out.

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::cli::{Given, Help, InputArgs, OutputArgs, ReadArgs, Request, Tool};
use crate::jobs::Memory;
use crate::memory::{AddressRange, Grouping, MemoryMoment, UserClass};
use crate::model::units;
use crate::{Format, Query};

const FORMATS: &str = "\
Formats: text (the default), markdown, csv, json, svg (a stacked chart),
stream (the stacks that hold memory)";

/// Reports the virtual memory that each process reserved, committed, freed and still holds.
#[derive(Parser)]
#[command(name = "vm-track", version, after_help = FORMATS)]
pub(super) struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,

    /// What memory is charged to [default: process; for svg and with --class, class]
    #[arg(long, value_name = "OWNER", ignore_case = true, help_heading = "Report")]
    by: Option<By>,

    /// A class of your own, or more modules for a known one; `*` is any text; may be repeated
    #[arg(long, value_name = "NAME=MODULE,...", help_heading = "Report")]
    class: Vec<UserClass>,

    /// Also report each interval of this length, such as 1s
    #[arg(long, value_name = "TIME", value_parser = units::parse_length, help_heading = "Report")]
    every: Option<i64>,

    /// List the address ranges that are live at the end
    #[arg(long, help_heading = "Report")]
    ranges: bool,

    /// Follow only these addresses, in hex; may be repeated
    #[arg(long, value_name = "LO-HI", value_delimiter = ',', help_heading = "Report")]
    address: Vec<AddressRange>,

    /// The moment whose stacks --to stream gives: end (the default), peak, or a time such as 3s
    #[arg(long, value_name = "WHEN", help_heading = "Report")]
    at: Option<MemoryMoment>,

    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum By {
    Process,
    Class,
    Module,
}

impl Tool for Args {
    const HELP: Help = Help {
        examples: &[
            "vm-track app.etl --process bakery --by class --every 1s",
            "vm-track app.etl -o memory.svg",
            "vm-track app.etl --to stream --at peak | stack-fold -o peak.svg",
        ],
        main_flags: &["output", "by", "every", "ranges", "process", "start", "end"],
    };

    fn request(&self, _: &Given) -> Result<Request<'_>> {
        let job = Memory {
            by: self.by.map(|by| match by {
                By::Process => Grouping::Process,
                By::Class => Grouping::Class,
                By::Module => Grouping::Module,
            }),
            classes: self.class.clone(),
            addresses: self.address.clone(),
            every: self.every,
            ranges: self.ranges,
            at: self.at.unwrap_or_default(),
        };
        let query = Query::new(self.input.inputs(self.read.encoding)?);
        Ok(Request { query, job: Box::new(job), read: &self.read, output: &self.output })
    }

    fn check(&self, format: Format, given: &Given) -> Result<()> {
        let is_stream = format == Format::STREAM;
        given.only_if(is_stream, &["at"], "is for --to stream; a report ends at --end")?;
        given.only_if(
            !is_stream,
            &["by", "class"],
            "is for reports; the stream has whole stacks",
        )?;
        let has_rows = !is_stream && format != Format::SVG;
        given.only_if(has_rows, &["every", "ranges"], "is for text, csv and json")?;
        given.only_if(
            !matches!(self.by, Some(By::Process | By::Module)),
            &["class"],
            "is for --by class",
        )?;
        let why = "does not go with --ranges, since CSV is one table; JSON has them all";
        given.only_if(!(format == Format::CSV && self.ranges), &["by", "class", "every"], why)
    }
}
