//! The frame of every tool: parse the flags, do the work, say what happened, pick the exit status.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;
use stackpipe_model::{Ledger, Profile, units};
use stackpipe_text::escape;

use crate::cli::generate;
use crate::cli::wording::{self, Flags};

const FAILED: u8 = 1;
const WRONG_USAGE: u8 = 2;
const PARTLY_READ: u8 = 3;
const REGRESSED: u8 = 4;
const CANNOT_TELL: u8 = 5;

/// What a run has to tell.
#[derive(Debug, Default)]
pub struct Outcome {
    /// What was lost or is in doubt.
    pub ledger: Ledger,
    /// The result has no data.
    pub is_empty: bool,
    /// Also list the weight that was left out on purpose.
    pub verbose: bool,
    /// A regression over budget was found.
    pub regressed: bool,
    /// Something grew past the budget, but the runs are too noisy to call it a regression.
    pub cannot_tell: bool,
    /// What the search for regressions found, line by line.
    pub verdict: Vec<String>,
}

impl Outcome {
    /// The outcome of a run whose result is `profile`.
    pub fn of(profile: Profile, verbose: bool) -> Self {
        let outcome = Self {
            ledger: profile.ledger,
            is_empty: profile.rows.is_empty(),
            verbose,
            ..Self::default()
        };
        // The process is about to end, and freeing a large profile takes a while.
        std::mem::forget((profile.tables, profile.rows));
        outcome
    }
}

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

/// An error in how the tool was called, which gives exit status 2.
pub fn usage(message: impl Display) -> anyhow::Error {
    Usage(message.to_string()).into()
}

/// Whether the reader of the output has gone, which ends a run quietly.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Runs a tool.
pub fn run<A: Parser>(work: impl FnOnce(A) -> anyhow::Result<Outcome>) -> ExitCode {
    #[cfg(unix)]
    survive_file_size_limit();
    let command = || A::command().next_help_heading(None).arg(generate::flag());
    let flags = command().get_matches();
    let result = match flags.get_one::<String>(generate::FLAG) {
        Some(kind) => generate::generate(command(), kind).map(|()| Outcome::default()),
        None => A::from_arg_matches(&flags).map_err(usage).and_then(work),
    };
    let say = |kind: &str, message: &dyn Display| {
        let line = format!("{}: {kind}{message}", A::command().get_name());
        // There is nowhere left to report that stderr is closed.
        let _ = writeln!(io::stderr(), "{}", escape::printable(&line));
    };
    ExitCode::from(match result {
        Ok(outcome) => report(&outcome, say),
        Err(error) if is_closed_pipe(&error) => 0,
        Err(error) => {
            match error.downcast_ref::<stackpipe_model::Error>() {
                Some(error) => say("error: ", &error.to_note().worded(&Flags)),
                None => say("error: ", &format_args!("{error:#}")),
            }
            if error.is::<Usage>() { WRONG_USAGE } else { FAILED }
        }
    })
}

/// Past `ulimit -f`, a signal would end the run without a word and leave its temporary file. With
/// the signal blocked, the write fails as on a full disk.
#[cfg(unix)]
fn survive_file_size_limit() {
    use nix::sys::signal::{SigSet, Signal};
    // Blocking a valid signal cannot fail.
    let _ = SigSet::from(Signal::SIGXFSZ).thread_block();
}

fn report(outcome: &Outcome, say: impl Fn(&str, &dyn Display)) -> u8 {
    let ledger = &outcome.ledger;
    ledger.unread.iter().for_each(|what| say("not read: ", &what.worded(&Flags)));
    ledger.warnings.iter().for_each(|warning| say("warning: ", &warning.worded(&Flags)));
    if outcome.is_empty {
        ledger.if_empty.iter().for_each(|why| say("empty result: ", &why.worded(&Flags)));
        if ledger.if_empty.is_empty() {
            say("empty result: ", &"the input holds no samples");
        }
    }
    if outcome.verbose || outcome.is_empty {
        for (reason, weight) in &ledger.dropped {
            say(
                "left out: ",
                &format_args!("{} ({})", units::count(*weight), wording::reason(reason)),
            );
        }
    }
    outcome.verdict.iter().for_each(|line| say("", line));
    // A script may tolerate a partly read input, so that status must not hide a verdict.
    match outcome {
        Outcome { regressed: true, .. } => REGRESSED,
        Outcome { cannot_tell: true, .. } => CANNOT_TELL,
        _ if !ledger.unread.is_empty() => PARTLY_READ,
        _ => 0,
    }
}
