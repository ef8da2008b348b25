//! The frame of every tool: parse the flags, run the job, say what happened, pick the exit status.

use std::ffi::OsString;
use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{ArgMatches, Command, Parser};
use stackpipe_model::units;
use stackpipe_stacks::diff::Decision;
use stackpipe_text::escape;

use super::progress::UntilOutput;
use super::{Given, Help, OutputArgs, ReadArgs, generate, quotes, wording};
use crate::{Error, Format, Job, Outcome, Query, Target};

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const PARTLY_READ: u8 = 3;
const REGRESSED: u8 = 4;
const CANNOT_TELL: u8 = 5;

/// The flags of one tool.
pub trait Tool: Parser {
    /// Its examples and main flags.
    const HELP: Help;

    /// What they ask for.
    fn request(&self, given: &Given) -> Result<Request<'_>>;

    /// Refuses the flags that would have no effect on `format`.
    fn check(&self, _format: Format, _given: &Given) -> Result<()> {
        Ok(())
    }
}

/// What one run of a tool is asked to do.
pub struct Request<'a> {
    /// The question, but for how it is read.
    pub query: Query,
    /// What is made of it.
    pub job: Box<dyn Job>,
    /// How it is read.
    pub read: &'a ReadArgs,
    /// Where the result goes.
    pub output: &'a OutputArgs,
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// An error in how the tool was called, which gives exit status 2.
pub fn usage(message: impl Display) -> anyhow::Error {
    Usage(message.to_string()).into()
}

/// The flags of a tool, with those that the frame handles.
pub fn command_of<T: Tool>() -> Command {
    T::HELP.whole(T::command()).next_help_heading(None).arg(generate::flag())
}

/// Runs a tool. `words` are its name and then its arguments.
pub fn run<T: Tool>(words: &[OsString]) -> ExitCode {
    #[cfg(unix)]
    survive_file_size_limit();
    let mut command = command_of::<T>();
    let matches = match command.try_get_matches_from_mut(words) {
        Ok(matches) => matches,
        Err(help) if help.kind() == ErrorKind::DisplayHelp && words.contains(&"-h".into()) => {
            // A reader that has gone is no failure.
            let _ = T::HELP.brief(T::command()).print_help();
            return ExitCode::SUCCESS;
        }
        Err(usage_or_help) => usage_or_help.exit(),
    };
    let messages = Messages::new(&command, &matches);
    let result = match matches.get_one::<String>(generate::FLAG) {
        Some(kind) => generate::generate(command, kind).map(|()| Outcome::default()),
        None => parse::<T>(&command, &matches).and_then(|tool| work(&tool, &messages.given)),
    };
    messages.finish(result)
}

/// Runs `stackpipe` when `arguments` name no tool. With none at all, it lists the tools.
pub fn run_without_tool(overview: Command, arguments: &[OsString]) -> ExitCode {
    let mut command = overview.arg(generate::flag());
    let words = [&[command.get_name().into()], arguments].concat();
    let matches = command.try_get_matches_from_mut(words).unwrap_or_else(|error| error.exit());
    let messages = Messages::new(&command, &matches);
    let result = match matches.get_one::<String>(generate::FLAG) {
        Some(kind) => generate::generate(command, kind),
        None => command.print_help().map_err(Into::into),
    };
    messages.finish(result.map(|()| Outcome::default()))
}

fn parse<T: Tool>(command: &Command, matches: &ArgMatches) -> Result<T> {
    if cfg!(windows) {
        quotes::check(command, matches)?;
    }
    T::from_arg_matches(matches).map_err(usage)
}

fn work(tool: &impl Tool, given: &Given) -> Result<Outcome> {
    let Request { mut query, job, read, output } = tool.request(given)?;
    let (format, destination) = output.open(&*job, &query.inputs)?;
    tool.check(format, given)?;
    // Patterns need names at once. Otherwise the last tool of a pipe knows best what to look up.
    let later_tool_names = format == Format::STREAM && query.transforms.is_empty();
    let (pipeline, bar) = read.pipeline(later_tool_names)?;
    query.read = pipeline;

    let width = destination.width();
    let bar_hides_output = destination.is_terminal();
    let mut outcome = None;
    let written = destination.write(|out| {
        let out = &mut UntilOutput { out, bar, bar_hides_output };
        outcome = Some(job.run(&query, Target { format, out, width })?);
        Ok(())
    });
    let outcome = outcome.unwrap_or_default();
    let fails_gate = outcome.decision.is_some_and(|decision| decision != Decision::Pass);
    match written {
        Err(error) if !(fails_gate && is_closed_pipe(&error)) => Err(error),
        _ => Ok(outcome),
    }
}

/// Whether the reader of the output has gone, which ends a run quietly.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Past `ulimit -f`, a signal would end the run without a word and leave its temporary file. With
/// the signal blocked, the write fails as on a full disk.
#[cfg(unix)]
fn survive_file_size_limit() {
    use nix::sys::signal::{SigSet, Signal};
    // Blocking a valid signal cannot fail.
    let _ = SigSet::from(Signal::SIGXFSZ).thread_block();
}

/// Speaks on stderr.
struct Messages {
    tool: String,
    given: Given,
}

impl Messages {
    fn new(command: &Command, matches: &ArgMatches) -> Self {
        Self { tool: command.get_name().into(), given: Given::new(command, matches) }
    }

    fn say(&self, kind: &str, message: impl Display) {
        let line = format!("{}: {kind}{message}", self.tool);
        // There is nowhere left to report that stderr is closed.
        let _ = writeln!(io::stderr(), "{}", escape::printable(&line));
    }

    fn finish(&self, result: Result<Outcome>) -> ExitCode {
        ExitCode::from(match result {
            Ok(outcome) => self.report(&outcome),
            Err(error) => self.report_failure(&error),
        })
    }

    /// Says what there is to say of a run that has ended, and returns its exit status.
    fn report(&self, outcome: &Outcome) -> u8 {
        let ledger = &outcome.ledger;
        ledger.unread.iter().for_each(|note| self.say("not read: ", note.worded(&self.given)));
        ledger.warnings.iter().for_each(|note| self.say("warning: ", note.worded(&self.given)));
        if outcome.is_empty {
            for note in &ledger.if_empty {
                self.say("empty result: ", note.worded(&self.given));
            }
            if ledger.if_empty.is_empty() {
                self.say("empty result: ", "the input holds no samples");
            }
        }
        if self.given.has("verbose") || outcome.is_empty {
            for (reason, &weight) in &ledger.dropped {
                self.say(
                    "left out: ",
                    format!("{} ({})", units::count(weight), wording::reason(reason)),
                );
            }
        }
        outcome.verdict.iter().for_each(|line| self.say("", line));
        match outcome.decision {
            Some(Decision::Regression) => REGRESSED,
            Some(Decision::CannotTell) => CANNOT_TELL,
            _ if !ledger.unread.is_empty() => PARTLY_READ,
            _ => 0,
        }
    }

    fn report_failure(&self, error: &anyhow::Error) -> u8 {
        if is_closed_pipe(error) {
            return 0;
        }
        match error.downcast_ref::<Error>() {
            Some(error) => self.say("error: ", error.to_note().worded(&self.given)),
            None => self.say("error: ", format!("{error:#}")),
        }
        if error.is::<Usage>() { WRONG_USAGE } else { FAILED }
    }
}
