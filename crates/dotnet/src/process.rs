//! All figures of one process.

use stackpipe_model::{Latencies, ProcessId, Window};

use crate::{GcStats, JitStats, RequestStats};

/// What the runtime did in one life of a process.
#[derive(Clone, Debug, Default)]
pub struct ClrProcess {
    /// Its entry in the tables of its recording.
    pub id: ProcessId,
    /// Such as `app.exe`.
    pub name: String,
    /// Such as `app.exe (40)`.
    pub title: String,
    /// The operating system's id.
    pub pid: Option<u32>,
    /// From the first to the last selected moment at which it was alive and traced.
    pub window: Window,
    /// How much of that is selected.
    pub traced_ns: i64,
    /// Its collections and allocations.
    pub gc: GcStats,
    /// Its compilations.
    pub jit: JitStats,
    /// What it threw, the most frequent first.
    pub exceptions: Vec<ExceptionCount>,
    /// Its waits for locks.
    pub contention: ContentionStats,
    /// Its kinds of requests, the longest total time first.
    pub requests: Vec<RequestStats>,
}

/// How often an exception of one type and message was thrown.
#[derive(Clone, Debug)]
pub struct ExceptionCount {
    /// The type.
    pub type_name: String,
    /// The message.
    pub message: String,
    /// How often.
    pub count: u64,
}

/// Waits for locks.
#[derive(Clone, Debug, Default)]
pub struct ContentionStats {
    /// How many there were.
    pub count: u64,
    /// Their sum, over all threads.
    pub time_ns: i64,
    /// How long each was.
    pub waits: Latencies,
}

impl ContentionStats {
    pub(crate) fn add(&mut self, wait_ns: i64) {
        self.count += 1;
        self.time_ns = self.time_ns.saturating_add(wait_ns);
        self.waits.add(wait_ns);
    }
}

impl ClrProcess {
    /// How many exceptions it threw.
    pub fn exception_count(&self) -> u64 {
        self.exceptions.iter().map(|thrown| thrown.count).sum()
    }

    /// Bytes allocated in a second, if allocations were recorded.
    pub fn allocation_rate(&self) -> Option<i64> {
        let bytes = i128::from(self.gc.allocated_bytes?);
        let rate = (bytes * 1_000_000_000).checked_div(self.traced_ns.into())?;
        i64::try_from(rate).ok()
    }
}
