//! The kinds of place that can hold a PDB or an executable.

mod archive;
mod file;
mod folder;
mod server;

use std::io;

pub(crate) use archive::Archive;
pub(crate) use file::OneFile;
pub(crate) use folder::Folder;
pub(crate) use server::Server;
use stackpipe_data::Data;

use crate::Observer;
use crate::key::Key;

pub(crate) trait Place: Send + Sync {
    /// What messages call it.
    fn title(&self) -> String;

    /// False if it is quick to tell that [`Self::candidates`] has nothing.
    fn may_hold(&self, key: &Key) -> bool;

    /// The files that could be the one with `key`, best first. The caller checks their identity.
    fn candidates<'a>(&'a self, key: &'a Key, observer: &'a dyn Observer) -> Candidates<'a>;

    /// Whether it is reached over HTTP.
    fn is_server(&self) -> bool {
        false
    }

    /// The warning for its [`Candidate::Refused`], if one is due now that all files were asked for.
    fn refusal(&self) -> Option<String> {
        None
    }
}

/// Each is opened or fetched only when it is asked for.
pub(crate) type Candidates<'a> = Box<dyn Iterator<Item = Candidate> + 'a>;

pub(crate) enum Candidate {
    /// A file, and what messages call it.
    File(String, io::Result<Data>),
    /// There is no file, for a reason that only `-v` shows.
    Absent(String),
    /// The place denied the file, in this way. Some do so for every file that they lack.
    Refused(&'static str),
    /// The place itself failed. The text is a warning.
    Failed(String),
}
