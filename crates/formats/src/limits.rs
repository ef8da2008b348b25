//! Sizes past which a file that is held in memory while it is read is refused.

pub(crate) const WHOLE_FILE_BYTES: u64 = 4 << 30;
/// Its samples or events. Each takes more memory than its bytes.
pub(crate) const WHOLE_FILE_SAMPLES: usize = 50_000_000;
/// Its frames, functions, lines and other entries of tables, which take more still.
pub(crate) const WHOLE_FILE_ENTRIES: usize = 10_000_000;
