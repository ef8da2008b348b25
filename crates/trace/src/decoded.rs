//! What the decoder of a record returns.

use stackpipe_fields::Malformed;

use crate::{Collector, Definitions, RawDetail};

/// What a record is, or why that cannot be told.
pub type Decoding = Result<Decoded, Malformed>;

/// What a sound record is.
#[derive(Clone, Copy, Debug)]
pub enum Decoded {
    /// An event of its row's class, which the source then gives to the [`Collector`].
    Event {
        /// The thread that owns its stack, or [`NO_ID`](crate::NO_ID).
        tid: u32,
        /// Its process, or [`NO_ID`](crate::NO_ID).
        pid: u32,
        /// Its meaning.
        detail: RawDetail,
    },
    /// Several events, which the decoder has given to the collector.
    Events,
    /// It explains other events. It is listed too, with its name and payload.
    Definition,
    /// It only serves other events, as a stack does. It is counted, and not listed.
    Consumed,
}

impl Collector {
    /// Lets `add` add to the definitions, unless they are already known.
    #[inline]
    pub fn define(&mut self, add: impl FnOnce(&mut Definitions)) {
        if let Some(definitions) = self.definitions() {
            add(definitions);
        }
    }
}
