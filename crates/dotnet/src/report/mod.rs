//! The reports of `clr-stats`.

mod document;
mod json;
mod picture;
mod tables;

use std::io::Write;

use stackpipe_model::Result;

use crate::ClrProcess;

pub use tables::overview;

/// What is listed one by one, besides the totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ClrLists {
    /// Each collection.
    pub gcs: bool,
    /// Each compilation.
    pub jit: bool,
    /// Each type and message of exception.
    pub exceptions: bool,
    /// Each kind of request, and its slowest ones.
    pub requests: bool,
}

/// Some processes, and what to show of them.
pub struct ClrReport<'a> {
    /// Those of all recordings.
    pub processes: &'a [ClrProcess],
    /// What to list.
    pub lists: ClrLists,
    /// The most rows of a list for one process, where 0 is all. With none, a list that was asked
    /// for is whole, and people get the first few rows of the others.
    pub rows: Option<usize>,
}

impl ClrReport<'_> {
    /// The rows of a list that was not asked for.
    const FEW_ROWS: usize = 5;

    /// One table: the list that was asked for, else a row for each process.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        let limit = self.limit(true);
        let list = match self.lists {
            ClrLists { gcs: true, .. } => tables::collections,
            ClrLists { jit: true, .. } => tables::methods,
            ClrLists { exceptions: true, .. } => tables::exceptions,
            ClrLists { requests: true, .. } => tables::requests,
            _ => return overview(self.processes).write_csv(out),
        };
        list(tables::Scope::All(self.processes), limit).write_csv(out)
    }

    fn limit(&self, is_asked_for: bool) -> usize {
        match self.rows {
            Some(0) => usize::MAX,
            Some(rows) => rows,
            None if is_asked_for => usize::MAX,
            None => Self::FEW_ROWS,
        }
    }
}
