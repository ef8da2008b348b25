//! ETL records, and a writer that packs them into per-CPU buffers.

pub mod dotnet;
pub mod file;
pub mod jscript;
pub mod kernel;
mod record;
pub mod tracelogging;
mod writer;
pub(crate) mod xpress;

pub use record::{Guid, Header, Record, Width};
pub use writer::{Clock, Log, Writer};

/// The point in the life of a process, thread, image or method that a record reports.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Life {
    /// It was created or loaded.
    Start,
    /// It exited or was unloaded.
    End,
    /// It existed when logging began.
    DcStart,
    /// It still existed when logging ended.
    DcEnd,
}

impl Life {
    /// Picks one of four values, given in the order of the variants.
    pub(crate) fn pick<T: Copy>(self, values: [T; 4]) -> T {
        values[self as usize]
    }
}
