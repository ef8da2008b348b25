//! The keys of event types that one reading thread has met.

use hashbrown::HashMap;

use crate::blobs::{BlobId, BlobWriter};
use crate::form::Form;

#[derive(Default)]
pub(crate) struct TypeKeys {
    /// The kernel's events, which are most, have keys that fit a number.
    short: HashMap<u64, BlobId>,
    long: HashMap<Vec<u8>, BlobId>,
}

impl TypeKeys {
    #[inline(always)]
    pub(crate) fn id(&mut self, key: &[u8], blobs: &BlobWriter) -> BlobId {
        let known = match key.try_into() {
            Ok(short) => self.short.get(&u64::from_le_bytes(short)),
            Err(_) => self.long.get(key),
        };
        known.copied().unwrap_or_else(|| self.add(key, blobs))
    }

    #[cold]
    fn add(&mut self, key: &[u8], blobs: &BlobWriter) -> BlobId {
        let id = blobs.intern(Form::Utf8, key);
        match key.try_into() {
            Ok(short) => self.short.insert(u64::from_le_bytes(short), id),
            Err(_) => self.long.insert(key.into(), id),
        };
        id
    }

    pub(crate) fn into_ids(self) -> impl Iterator<Item = BlobId> {
        self.short.into_values().chain(self.long.into_values()).filter(|&id| id != BlobId::NONE)
    }
}
