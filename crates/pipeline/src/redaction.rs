//! Keeps the names that a run has learnt, for what it adds after the inputs are read.

use std::sync::{Mutex, MutexGuard, PoisonError};

use stackpipe_model::{Error, Note};
use stackpipe_redact::Redactor;

use crate::Pipeline;

/// The wish to replace user and machine names, SIDs, hosts, arguments and undecoded bytes.
///
/// Each recording or profile is redacted with the names found in it, so that the result does not
/// depend on the order of the inputs. What belongs to all of them gets the names of all.
#[derive(Debug, Default)]
pub struct Redaction(Mutex<Redactor>);

impl Redaction {
    /// The names of all inputs so far.
    pub(crate) fn of_all(&self) -> MutexGuard<'_, Redactor> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Pipeline {
    /// `text` as output may show it: redacted, if that was asked for. It is for text that does not
    /// come from the inputs, such as their names, once these have been read.
    pub fn shown(&self, text: &str) -> String {
        match &self.redaction {
            Some(redaction) => redaction.of_all().text(text),
            None => text.into(),
        }
    }

    /// The note for an input that is left out because of `error`.
    pub fn unread_note(&self, error: &Error) -> Note {
        match &self.redaction {
            Some(redaction) => redaction.of_all().note(error.to_note()),
            None => error.to_note(),
        }
    }
}
