//! The tools: each module is the flags of one. It is no library API.

mod clr_stats;
mod common;
mod cswitch_stats;
mod etl_decode;
mod hwc_frames;
mod stack_diff;
mod stack_fold;
mod stack_intern;
mod stack_top;
mod trace_report;
mod vm_track;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::Command;

use self::common::*;

/// A row of [`TOOLS`].
struct Entry {
    question: &'static str,
    command: fn() -> Command,
    run: fn(&[OsString]) -> ExitCode,
}

const fn entry<T: Tool>(question: &'static str) -> Entry {
    Entry { question, command: command_of::<T>, run: run::<T> }
}

/// Every tool, by the question that it answers.
const TOOLS: [Entry; 10] = [
    entry::<trace_report::Args>("What happened, and what went wrong?"),
    entry::<etl_decode::Args>("What is in this trace?"),
    entry::<stack_intern::Args>("Which stacks cost CPU, waiting, memory or I/O?"),
    entry::<stack_fold::Args>("What does it look like?"),
    entry::<stack_top::Args>("Which functions, modules or threads are heaviest?"),
    entry::<stack_diff::Args>("What changed, and is it a regression?"),
    entry::<cswitch_stats::Args>("Who ran, who waited, and for whom?"),
    entry::<vm_track::Args>("Who holds the memory?"),
    entry::<hwc_frames::Args>("Which thread stalled on memory, and when?"),
    entry::<clr_stats::Args>(
        "What did .NET spend on collections, JIT, exceptions, locks and requests?",
    ),
];

const MORE_HELP: &str = "\
Each tool is also a command of its own, and has its own --help.

Examples:
  stackpipe trace-report app.etl
  stackpipe stack-fold app.etl -o cpu.svg";

/// Runs `stackpipe` with `words`, which are a tool's name and then its arguments.
pub fn main(words: impl IntoIterator<Item = OsString>) -> ExitCode {
    let words: Vec<_> = words.into_iter().collect();
    let is_named =
        |tool: &&Entry| words.first().is_some_and(|name| name == (tool.command)().get_name());
    match TOOLS.iter().find(is_named) {
        Some(tool) => (tool.run)(&words),
        None => run_without_tool(overview(), &words),
    }
}

fn overview() -> Command {
    Command::new("stackpipe")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .subcommands(TOOLS.iter().map(|tool| (tool.command)().about(tool.question)))
        .subcommand_help_heading("Tools")
        .subcommand_value_name("TOOL")
        .disable_help_subcommand(true)
        .args_conflicts_with_subcommands(true)
        .after_help(MORE_HELP)
}
