//! `hwc-frames`: a trace and counters in, counts by core, thread and time slice out.

use std::io::{self, BufRead, IsTerminal};
use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use crate::cli::{Given, Help, InputArgs, OutputArgs, ReadArgs, Request, Tool, usage};
use crate::counters::{Analysis, CounterOptions, LossCost, LossCosts};
use crate::jobs::Counters;
use crate::model::units;
use crate::{Format, Input, Query};

const FORMATS: &str = "\
Formats: text (totals by thread; the default), markdown (the same), csv and jsonl (a row for each
value of each frame), json (totals and series), svg (the series over time)";

/// Charges hardware counters to cores, threads and time slices: which thread stalled, and when.
#[derive(Parser)]
#[command(name = "hwc-frames", version, after_help = FORMATS)]
pub(super) struct Args {
    #[command(flatten)]
    input: InputArgs,

    /// Counters by core from Intel PCM or Harvester, in place of the trace's own; needs no trace
    #[arg(long, value_name = "FILE", help_heading = "Input")]
    counters: Option<PathBuf>,

    /// Add this to the times of the counter file, such as -2h or 150ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration, allow_hyphen_values = true, requires = "counters", help_heading = "Input")]
    clock_offset: Option<i64>,

    #[command(flatten)]
    output: OutputArgs,

    /// In csv and jsonl, a row for each slice and a column for each thread and type
    #[arg(long, help_heading = "Output")]
    wide: bool,

    /// The figures to report
    #[arg(long, default_value = "locality", ignore_case = true, help_heading = "Report")]
    analysis: AnalysisName,

    /// The length of a slice; text has only totals
    #[arg(long, value_name = "TIME", default_value = "50ms", value_parser = units::parse_length, help_heading = "Report")]
    every: i64,

    /// The cycles that one miss or fault costs [default:
    /// l1=10,l2=35,l3=180,tlb=30,demand_zero=1000,hard=1050]
    #[arg(long, value_name = "NAME=CYCLES", value_delimiter = ',', help_heading = "Report")]
    cost: Vec<LossCost>,

    /// The events that tell of a lock that was taken; `*` is any text
    #[arg(long, value_name = "EVENT", default_value = "*LockSuccess", help_heading = "Report")]
    lock_success: String,

    /// The events that tell of a lock that was not taken
    #[arg(long, value_name = "EVENT", default_value = "*LockFailure", help_heading = "Report")]
    lock_failure: String,

    /// The number of threads in text; 0 for all
    #[arg(long, value_name = "N", default_value_t = 64, help_heading = "Report")]
    top: usize,

    #[command(flatten)]
    read: ReadArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum AnalysisName {
    /// Instructions, cycles, misses and faults, and the cycles lost to them
    Locality,
    /// Running, ready, standby and waiting time, and how evenly threads are loaded
    States,
    /// L1 and L2 invalidations
    Coherency,
    /// Every context switch, thread start and thread end
    Switches,
    /// Successes and failures by lock and thread
    Locks,
}

impl Args {
    /// With a counter file, stdin is a trace only if something comes through it.
    fn has_no_trace(&self) -> bool {
        let is_silent = || {
            io::stdin().is_terminal() || io::stdin().lock().fill_buf().is_ok_and(<[u8]>::is_empty)
        };
        let Some(file) = &self.counters else { return false };
        !self.input.is_given() && (Input::new(file).is_stdin() || is_silent())
    }

    fn analysis(&self) -> Analysis {
        match self.analysis {
            AnalysisName::Locality => Analysis::Locality,
            AnalysisName::States => Analysis::States,
            AnalysisName::Coherency => Analysis::Coherency,
            AnalysisName::Switches => Analysis::Switches,
            AnalysisName::Locks => Analysis::Locks,
        }
    }
}

impl Tool for Args {
    const HELP: Help = Help {
        examples: &[
            "hwc-frames app.etl --process bakery",
            "hwc-frames app.etl --process bakery --counters pcm.csv -o locality.svg",
            "hwc-frames app.etl --analysis states --between GC/Start,GC/Stop",
            "hwc-frames --counters pcm.csv --every 1s --to csv --wide",
        ],
        main_flags: &["counters", "output", "analysis", "every", "process"],
    };

    fn request(&self, _: &Given) -> Result<Request<'_>> {
        let traces =
            if self.has_no_trace() { Vec::new() } else { self.input.inputs(self.read.encoding)? };
        let options = CounterOptions {
            analysis: self.analysis(),
            every: None,
            most_steps: None,
            clock_offset: self.clock_offset,
            lock_success: self.lock_success.clone(),
            lock_failure: self.lock_failure.clone(),
        };
        let job = Counters {
            options,
            every: self.every,
            file: self.counters.as_ref().map(Input::new),
            costs: LossCosts(self.cost.clone()),
            wide: self.wide,
            rows: self.top,
        };
        let query = Query::new(traces);
        Ok(Request { query, job: Box::new(job), read: &self.read, output: &self.output })
    }

    fn check(&self, format: Format, given: &Given) -> Result<()> {
        let analysis = self.analysis();
        let has_rows = matches!(format, Format::CSV | Format::JSONL);
        given.only_if(has_rows, &["wide"], "needs --to csv or jsonl")?;
        given.only_if(format.is_document(), &["top"], "is for text and markdown")?;
        given.only_if(
            !format.is_document(),
            &["every"],
            "needs csv, jsonl, json or svg; text and markdown have only totals",
        )?;
        let why = "does not apply to switches and locks, which are counted in the trace";
        given.only_if(analysis.has_counters(), &["counters"], why)?;
        given.only_if(
            analysis == Analysis::Locality && !has_rows,
            &["cost"],
            "is for the locality analysis, in text, markdown, json and svg",
        )?;
        given.only_if(
            analysis == Analysis::Locks,
            &["lock-success", "lock-failure"],
            "is for --analysis locks",
        )?;
        let has_trace = !self.has_no_trace();
        let of_traces = ["process", "command-line", "thread", "between", "clock-offset"];
        given.only_if(has_trace, &of_traces, "needs a trace; name one")?;
        if analysis == Analysis::States && !has_trace {
            return Err(usage("--analysis states needs a trace; name one"));
        }
        Ok(())
    }
}
