//! Where an input comes from.

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use stackpipe_data::Data;
use stackpipe_model::{Error, Result};

use crate::bytes::Bytes;

/// One input: a file, stdin, or bytes that the caller supplies.
#[derive(Clone, Debug)]
pub struct Input {
    /// Its path; `-` is stdin. For supplied bytes it is only a name.
    pub path: PathBuf,
    /// More ETL files of the same recording.
    pub with: Vec<PathBuf>,
    /// The list that named it, if one did.
    pub listed_in: Option<PathBuf>,
    supplied: Option<Supplied>,
}

#[derive(Clone)]
enum Supplied {
    Bytes(Data),
    /// None once it has been read.
    Reader(Arc<Mutex<Option<Box<dyn Read + Send>>>>),
}

impl fmt::Debug for Supplied {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("supplied")
    }
}

impl Input {
    /// The file at `path`, or stdin for `-`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), with: Vec::new(), listed_in: None, supplied: None }
    }

    /// `bytes`, which messages call `name`.
    pub fn from_bytes(name: &str, bytes: Vec<u8>) -> Self {
        Self { supplied: Some(Supplied::Bytes(bytes.into())), ..Self::new(name) }
    }

    /// What `reader` gives, which messages call `name`. It can be read only once.
    pub fn from_reader(name: &str, reader: impl Read + Send + 'static) -> Self {
        let reader = Supplied::Reader(Arc::new(Mutex::new(Some(Box::new(reader)))));
        Self { supplied: Some(reader), ..Self::new(name) }
    }

    /// This input as one that `list` named.
    pub fn listed_in(self, list: &Path) -> Self {
        Self { listed_in: Some(list.into()), ..self }
    }

    /// Every file that is read for it.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let others = self.with.iter().chain(&self.listed_in).map(PathBuf::as_path);
        self.file().into_iter().chain(others)
    }

    /// Its path, if it is read from one.
    pub fn file(&self) -> Option<&Path> {
        (self.supplied.is_none() && !self.is_stdin()).then_some(&self.path)
    }

    /// Whether it is stdin.
    pub fn is_stdin(&self) -> bool {
        self.supplied.is_none() && self.path == Path::new("-")
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        if self.is_stdin() { "stdin".into() } else { self.path.display().to_string() }
    }

    pub(crate) fn bytes(&self) -> Result<Bytes> {
        match &self.supplied {
            None if self.is_stdin() => Bytes::from_reader(std::io::stdin()),
            None => Bytes::open(&self.path),
            Some(Supplied::Bytes(data)) => Bytes::from_data(data.clone()),
            Some(Supplied::Reader(reader)) => {
                let reader = reader.lock().unwrap_or_else(PoisonError::into_inner).take();
                Bytes::from_reader(reader.ok_or(Error::Refused("it was read already".into()))?)
            }
        }
    }
}
