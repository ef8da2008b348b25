//! How far the work on the inputs has come.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Bytes to read and bytes read, shared between the readers and whoever shows them.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Bytes>);

#[derive(Debug, Default)]
struct Bytes {
    done: AtomicU64,
    expected: AtomicU64,
}

impl Progress {
    /// Announces more work.
    pub fn expect(&self, bytes: u64) {
        self.0.expected.fetch_add(bytes, Relaxed);
    }

    /// Notes finished work.
    pub fn advance(&self, bytes: u64) {
        self.0.done.fetch_add(bytes, Relaxed);
    }

    /// The work done.
    pub fn done(&self) -> u64 {
        self.0.done.load(Relaxed)
    }

    /// The work announced.
    pub fn expected(&self) -> u64 {
        self.0.expected.load(Relaxed)
    }
}
