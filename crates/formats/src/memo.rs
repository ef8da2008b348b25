//! Remembers which frame a piece of input text stands for.
//!
//! Cleaning a name and interning it touch five tables. Asking here touches one, and the text.

use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};
use stackpipe_model::FrameId;

/// Where no two texts are equal, all is forgotten each time this much has been kept.
const MOST_BYTES: usize = 32 << 20;

#[derive(Default)]
pub(crate) struct FrameMemo {
    entries: HashTable<Entry>,
    texts: Vec<u8>,
    hasher: DefaultHashBuilder,
}

struct Entry {
    start: u32,
    length: u32,
    frame: FrameId,
}

impl Entry {
    #[inline]
    fn text<'a>(&self, texts: &'a [u8]) -> &'a [u8] {
        &texts[self.start as usize..][..self.length as usize]
    }
}

impl FrameMemo {
    /// The frame of `text`, if it is remembered.
    #[inline]
    pub(crate) fn get(&self, text: &str) -> Option<FrameId> {
        let is_same = |entry: &Entry| entry.text(&self.texts) == text.as_bytes();
        self.entries.find(self.hasher.hash_one(text.as_bytes()), is_same).map(|entry| entry.frame)
    }

    /// The frame of `text`, which `make` gives if it is not remembered.
    #[inline]
    pub(crate) fn get_or(&mut self, text: &str, make: impl FnOnce() -> FrameId) -> FrameId {
        self.get(text).unwrap_or_else(|| self.insert(text.as_bytes(), make()))
    }

    fn insert(&mut self, text: &[u8], frame: FrameId) -> FrameId {
        let Self { entries, texts, hasher } = self;
        if texts.len() > MOST_BYTES {
            entries.clear();
            texts.clear();
        }
        let entry = Entry { start: texts.len() as u32, length: text.len() as u32, frame };
        texts.extend_from_slice(text);
        entries.insert_unique(hasher.hash_one(text), entry, |it| hasher.hash_one(it.text(texts)));
        frame
    }
}
