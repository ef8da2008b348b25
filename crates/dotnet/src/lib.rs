//! What the .NET runtime cost each process: collections, compilations, exceptions, waits for locks,
//! and the latency of requests.
//!
//! A [`ClrTracker`] reads the events of one recording once, and gives a [`ClrProcess`] for each
//! process. [`report::ClrReport`] writes those.

mod gc;
mod jit;
mod process;
pub mod report;
mod requests;
mod tracker;

pub use gc::{CollectionStats, GcStats, GcTotals, HeapSize, Pause};
pub use jit::{CompiledMethod, JitStats, JitTotals};
pub use process::{ClrProcess, ContentionStats, ExceptionCount};
pub use requests::{RequestStats, SlowRequest};
pub use tracker::{ClrTracker, needs, track};
