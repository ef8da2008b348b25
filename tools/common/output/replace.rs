//! What `-o` may replace: a file that the run does not read, and that it could have written.
//!
//! `stack-fold -o *.etl`, with the output's name forgotten, must not cost anyone a trace.

use std::path::Path;

use anyhow::Result;
use same_file::Handle;
use stackpipe_pipeline::{Content, Input};

use crate::Format;
use crate::cli::usage;

/// Refuses a `file` that is read-only, or that the run reads under any name.
pub(super) fn check_unread(file: &Path, inputs: &[Input]) -> Result<()> {
    if file.metadata()?.permissions().readonly() {
        return Err(refusal(file, "it is read-only"));
    }
    // A file that cannot be opened is not read either.
    let Ok(handle) = Handle::from_path(file) else { return Ok(()) };
    if Handle::stdin().is_ok_and(|stdin| stdin == handle) {
        return Err(refusal(file, "it is the input on stdin"));
    }
    // Opening a named pipe would take what is meant for the reader.
    let files = inputs.iter().flat_map(Input::paths).filter(|path| path.is_file());
    for path in files {
        if Handle::from_path(path).is_ok_and(|input| input == handle) {
            return Err(refusal(file, &format!("it is the input {}", path.display())));
        }
    }
    Ok(())
}

/// Refuses a `file` that holds what a run cannot make again. `written` is the format of the
/// trace that the run writes, if it writes one.
pub(super) fn check_content(file: &Path, written: Option<Format>) -> Result<()> {
    match Content::of(file)? {
        Content::Trace(trace) if Some(Format(trace)) != written => {
            Err(refusal(file, "it is a trace"))
        }
        Content::Foreign => Err(refusal(file, "it is no file that these tools write")),
        Content::Trace(_) | Content::Output => Ok(()),
    }
}

fn refusal(file: &Path, why: &str) -> anyhow::Error {
    usage(format!("-o would replace {}, but {why}; give another name", file.display()))
}
