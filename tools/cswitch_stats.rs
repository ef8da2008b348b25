//! `cswitch-stats`: context switches in; who ran, who waited, and for whom out.

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::Format;
use crate::cli::{
    Given, Help, InputArgs, NAME_FLAGS, NameArgs, OutputArgs, ReadArgs, Request, Tool, usage,
};
use crate::jobs::Schedule;
use crate::model::units;
use crate::scheduling::stats::{Order, StatsOptions};

const FORMATS: &str = "\
Formats: text (the default), markdown, csv, json, svg, and the timelines trace-json (Perfetto) and firefox";

/// Splits each thread's time into running, ready and waiting, from the context switches of a trace.
#[derive(Parser)]
#[command(name = "cswitch-stats", version, after_help = FORMATS)]
pub(super) struct Args {
    #[command(flatten)]
    input: InputArgs,
    #[command(flatten)]
    output: OutputArgs,

    /// What a row stands for
    #[arg(long, default_value = "thread", help_heading = "Report")]
    by: By,

    /// What to order the rows by, the largest first
    #[arg(long, value_name = "KEY", default_value = "running", help_heading = "Report")]
    sort: Sort,

    /// Show only this many rows and delays; 0 for all [default: 30 in text and svg, else all]
    #[arg(long, value_name = "N", help_heading = "Report")]
    top: Option<usize>,

    /// Add the count and time of waits, by reason
    #[arg(long, help_heading = "Report")]
    reasons: bool,

    /// List the gaps off the CPU that are longer than this, such as 10ms, the longest first
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration, help_heading = "Report")]
    delays: Option<i64>,

    /// Leave out of --delays the waits of threads that have nothing to do, as for window messages
    #[arg(long, requires = "delays", help_heading = "Report")]
    no_idle_waits: bool,

    /// Give CPU use in slices of this length, such as 100ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_length, help_heading = "Report")]
    every: Option<i64>,

    /// The slices of time in a run mask
    #[arg(long, value_name = "N", default_value = "32", value_parser = clap::value_parser!(u16).range(1..), help_heading = "Report")]
    mask_slices: u16,

    /// Weigh each pair of CPUs as one core, which threads that run side by side share
    #[arg(long, help_heading = "Report")]
    smt: bool,

    #[command(flatten)]
    names: NameArgs,
    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum By {
    Thread,
    Process,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Sort {
    #[value(alias = "time", alias = "cpu")]
    Running,
    Ready,
    Waiting,
    Unknown,
    Switches,
    Latency,
}

impl Tool for Args {
    const HELP: Help = Help {
        examples: &[
            "cswitch-stats app.etl --process bakery --sort waiting --reasons",
            "cswitch-stats app.etl --delays 50ms --no-idle-waits --top 10",
            "cswitch-stats app.etl --start 1s --end 1.5s -o lanes.svg",
            "cswitch-stats app.etl --to trace-json -o timeline.json",
        ],
        main_flags: &["output", "top", "reasons", "delays", "process", "start", "end"],
    };

    fn request(&self, _: &Given) -> Result<Request<'_>> {
        if self.delays.is_some_and(|delays| delays < 0) {
            return Err(usage("--delays cannot be negative"));
        }
        let options = StatsOptions {
            by_process: self.by == By::Process,
            smt: self.smt,
            delays: self.delays,
            skips_idle_waits: self.no_idle_waits,
            every: self.every,
            mask_slices: self.mask_slices.into(),
            ..StatsOptions::default()
        };
        let order = match self.sort {
            Sort::Running => Order::Running,
            Sort::Ready => Order::Ready,
            Sort::Waiting => Order::Waiting,
            Sort::Unknown => Order::Unknown,
            Sort::Switches => Order::Switches,
            Sort::Latency => Order::Latency,
        };
        let job = Schedule { options, order, rows: self.top, reasons: self.reasons };
        let query = self.names.query(self.input.inputs(self.read.encoding)?);
        Ok(Request { query, job: Box::new(job), read: &self.read, output: &self.output })
    }

    fn check(&self, format: Format, given: &Given) -> Result<()> {
        let is_report = format.timeline().is_none();
        let why = "is for a report, and this format is a timeline; narrow it with --process, \
                   --thread, --start and --end";
        given.only_if(is_report, &["by", "sort", "top", "smt", "every"], why)?;
        let is_table = is_report && format != Format::SVG;
        given.only_if(
            is_table,
            &["reasons", "delays", "mask-slices"],
            "needs text, csv or json",
        )?;
        given.only_if(is_table, NAME_FLAGS, "needs text, csv or json")?;
        let tables = ["reasons", "delays", "every"].into_iter().filter(|flag| given.has(flag));
        if format == Format::CSV && tables.count() > 1 {
            return Err(usage(
                "csv holds one table; give one of --reasons, --delays and --every, or use json",
            ));
        }
        Ok(())
    }
}
