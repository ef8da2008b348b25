//! The flags that say how inputs are read and what of them is kept.

use std::sync::Arc;

use anyhow::Result;
use stackpipe_formats::Encoding;
use stackpipe_model::{Between, Selection, units};
use stackpipe_pipeline::{InputFormat, Pipeline, Redaction};
use stackpipe_select::event_names::EventPair;

use super::progress::ProgressBar;
use super::symbol_args::{SearchWatcher, SymbolArgs};
use super::usage;

/// How to read, what to select, where symbols are, and how much to say.
#[derive(Debug, clap::Args)]
pub struct ReadArgs {
    /// The inputs' format, where its content does not tell
    #[arg(long, value_name = "FORMAT", help_heading = "Input")]
    from: Option<InputFormat>,

    /// The code page of text that is not UTF-8 and has no byte-order mark, such as windows-1252
    #[arg(long, value_name = "NAME", value_parser = encoding, help_heading = "Input")]
    pub encoding: Option<&'static Encoding>,

    /// The unit of the weights in folded, profiler-tab and perfview input, such as ms or bytes
    #[arg(long, value_name = "UNIT", help_heading = "Input")]
    unit: Option<String>,

    /// Keep only this process; any letter case, .exe optional, and may be repeated
    #[arg(long, value_name = "NAME|PID", help_heading = "Selection")]
    process: Vec<String>,

    /// Keep the descendants of the chosen processes too
    #[arg(long, help_heading = "Selection")]
    children: bool,

    /// Keep only processes with this text in their command line
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, help_heading = "Selection")]
    command_line: Option<String>,

    /// Keep only this thread; may be repeated
    #[arg(long, value_name = "TID", value_delimiter = ',', help_heading = "Selection")]
    thread: Vec<u32>,

    /// Keep only what happens from this time on, such as 1.5s
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration, allow_hyphen_values = true, help_heading = "Selection")]
    start: Option<i64>,

    /// Keep only what happens before this time, such as 1800ms
    #[arg(long, value_name = "TIME", value_parser = units::parse_duration, allow_hyphen_values = true, help_heading = "Selection")]
    end: Option<i64>,

    /// Keep only the time from each START event to its STOP event
    #[arg(long, value_name = "START,STOP", help_heading = "Selection")]
    between: Option<EventPair>,

    /// Replace user and machine names, SIDs, hosts, arguments and undecoded bytes
    #[arg(long, help_heading = "Output")]
    redact: bool,

    #[command(flatten)]
    symbols: SymbolArgs,

    /// Show no progress bar
    #[arg(short, long)]
    quiet: bool,

    /// Say more, such as what was left out and where symbols were looked for
    #[arg(short, long)]
    pub verbose: bool,
}

impl ReadArgs {
    /// The pipeline that these flags describe, and its progress bar. If `later_tool_names`, the run
    /// writes a stream and needs no names itself.
    pub(super) fn pipeline(
        &self,
        later_tool_names: bool,
    ) -> Result<(Pipeline, Option<ProgressBar>)> {
        let watcher = Arc::new(SearchWatcher::new(self.verbose));
        let pipeline = Pipeline {
            from: self.from,
            encoding: self.encoding,
            unit: self.unit.clone(),
            selection: self.selection()?,
            symbols: self.symbols.finder(later_tool_names)?,
            redaction: self.redact.then(Redaction::default),
            observer: watcher.clone(),
            ..Pipeline::default()
        };
        let bar = if self.quiet { None } else { ProgressBar::show(&pipeline.progress, watcher) };
        Ok((pipeline, bar))
    }

    /// The flags that say where symbols are, for a command that is to find the same.
    pub fn symbol_flags(&self) -> Vec<String> {
        self.symbols.as_flags()
    }

    /// What is to be kept.
    fn selection(&self) -> Result<Selection> {
        let selection = Selection {
            processes: self.process.clone(),
            command_line: self.command_line.clone(),
            children: self.children,
            threads: self.thread.clone(),
            start: self.start,
            end: self.end,
            between: self.between.clone().map(|EventPair { start, stop }| Between {
                start,
                stop,
                ..Between::default()
            }),
        };
        if self.children && !selection.limits_processes() {
            return Err(usage("--children needs --process or --command-line"));
        }
        if self.start.zip(self.end).is_some_and(|(start, end)| start >= end) {
            return Err(usage("--start must be before --end"));
        }
        Ok(selection)
    }
}

/// Windows users know their code pages by number.
fn encoding(name: &str) -> Result<&'static Encoding, String> {
    let number = name.to_lowercase().trim_start_matches("cp").parse().ok();
    let known = Encoding::for_label_no_replacement(name.as_bytes())
        .or_else(|| codepage::to_encoding_no_replacement(number?));
    known.ok_or_else(|| "give a name such as windows-1252, shift_jis or utf-16le".into())
}
