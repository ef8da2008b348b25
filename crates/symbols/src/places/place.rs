//! What every kind of place provides.

use std::io;

use stackpipe_data::Data;
use stackpipe_model::Note;

use crate::key::SymbolKey;
use crate::observer::Observer;

pub(crate) trait SymbolPlace: Send + Sync {
    /// What messages call it.
    fn title(&self) -> String;

    /// False if it is quick to tell that [`Self::candidates`] has nothing.
    fn may_hold(&self, key: &SymbolKey) -> bool;

    /// The files that could be the one with `key`, best first. The caller checks their identity.
    fn candidates<'a>(&'a self, key: &'a SymbolKey, observer: &'a dyn Observer) -> Candidates<'a>;

    /// Whether it is reached over HTTP.
    fn is_server(&self) -> bool {
        false
    }

    /// The warning for its [`Candidate::Refused`], if one is due now that all files were asked for.
    fn refusal(&self) -> Option<Note> {
        None
    }
}

/// Each is opened or fetched only when it is asked for.
pub(crate) type Candidates<'a> = Box<dyn Iterator<Item = Candidate> + 'a>;

pub(crate) enum Candidate {
    /// A file, and what messages call it.
    File { title: String, content: io::Result<Data> },
    /// There is no file, for a reason that only the [`Observer`] is told.
    Absent(String),
    /// The place denied the file, in this way. Some do so for every file that they lack.
    Refused(&'static str),
    /// The place itself failed. The note is a warning.
    Failed(Note),
}
