//! Where an input comes from.

use std::path::{Path, PathBuf};

/// One input: a file or stdin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Its path; `-` is stdin.
    pub path: PathBuf,
    /// More ETL files of the same recording.
    pub with: Vec<PathBuf>,
    /// The list that named it, if one did.
    pub listed_in: Option<PathBuf>,
}

impl Input {
    /// The file at `path`, or stdin for `-`.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), with: Vec::new(), listed_in: None }
    }

    /// Every file that is read for it.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.path].into_iter().chain(&self.with).chain(&self.listed_in)
    }

    /// Whether it is stdin.
    pub fn is_stdin(&self) -> bool {
        is_stdin(&self.path)
    }

    /// What messages call it.
    pub fn name(&self) -> String {
        name(&self.path)
    }
}

pub(crate) fn is_stdin(path: &Path) -> bool {
    path == Path::new("-")
}

pub(crate) fn name(path: &Path) -> String {
    if is_stdin(path) { "stdin".into() } else { path.display().to_string() }
}
