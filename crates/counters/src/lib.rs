//! Hardware counters by core, thread and time slice.
//!
//! The [scheduling model](stackpipe_scheduling) says who ran when. Counters, from the trace or from
//! a [`CounterFile`], are laid over its spans, and both are cut into slices. Each [`FrameRow`] goes
//! to a [`FrameSink`] soon after it is complete, and is added to a [`CounterSummary`]. Shares are
//! cut so that they add up to exactly the count that was shared.

mod costs;
mod file;
mod frames;
mod measure;
mod options;
pub mod report;
mod series;
mod summary;
mod trace;

pub use costs::{LossCost, LossCosts};
pub use file::{CounterFile, FileRow, read_file};
pub use frames::{FrameRow, FrameSink};
pub use measure::{Counts, Measure};
pub use options::{Analysis, CounterOptions};
pub use series::CountSeries;
pub use summary::{CountSource, CounterSummary, CounterTask, TaskKind};
pub use trace::read_trace;
