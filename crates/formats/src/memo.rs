//! Remembers which frame a piece of input text stands for.
//!
//! Cleaning a name and interning it touch five tables. Asking here touches one.

use stackpipe_model::{FingerprintMap, Fingerprinter, FrameId};

/// In a log where no two texts are equal, this bounds the memory.
const MOST_TEXTS: usize = 800_000;

pub(crate) struct FrameMemo {
    prints: Fingerprinter,
    frames: FingerprintMap<FrameId>,
}

impl Default for FrameMemo {
    fn default() -> Self {
        Self { prints: Fingerprinter::default(), frames: FingerprintMap::new(MOST_TEXTS) }
    }
}

impl FrameMemo {
    /// The frame of `text`, which `make` gives if it is not remembered.
    #[inline]
    pub(crate) fn get_or(&mut self, text: &str, make: impl FnOnce() -> FrameId) -> FrameId {
        let key = self.prints.of(text);
        self.frames.get(key).unwrap_or_else(|| self.frames.add(key, make()))
    }
}
