//! What the second reading of a suspect buffer is told.

use std::ops::RangeInclusive;

use super::bounds::Bounds;

/// What to do with a buffer that contradicts its file.
#[derive(Clone, Debug)]
pub(crate) enum Verdict {
    /// Check the time of each record.
    Sift(BufferLimits),
    /// It repeats another buffer.
    Repeated,
    /// It is not known to belong to the CPU that it names, for this reason.
    Misplaced(&'static str),
}

/// The times that the records of one buffer can have.
#[derive(Clone, Debug)]
pub(crate) struct BufferLimits {
    pub(crate) bounds: Bounds,
    /// The room that the buffers before and after it on its CPU leave.
    pub(super) room: RangeInclusive<i64>,
}
