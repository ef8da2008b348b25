//! Distinct byte strings from the file, shared by all reading threads: names, and the stacks that
//! events bring along.
//!
//! Nothing is decoded until an event needs it. Ids depend on the threads' timing, so nothing that
//! is written may depend on their values.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashbrown::HashTable;
use stackpipe_fields::{Cursor, decode_text};
use stackpipe_model::{FingerprintMap, Fingerprinter};

use crate::form::Form;

/// An id is the number of its shard in this many low bits, and above them its position plus 1.
const SHARD_BITS: u32 = 6;
const SHARDS: u32 = 1 << SHARD_BITS;
/// A position counts steps of this size, so that the bits left in an id reach far enough.
const ALIGNMENT: usize = 16;
/// How many blobs of each form a reading thread remembers.
const MOST_RECENT: usize = 100_000;

/// A byte string that was met in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlobId(pub(crate) u32);

impl BlobId {
    /// The empty one.
    pub const NONE: Self = Self(0);
}

impl From<BlobId> for u64 {
    fn from(id: BlobId) -> Self {
        id.0.into()
    }
}

/// The store. It is cut into shards by hash, so that threads seldom wait for each other.
pub(crate) struct Blobs {
    shards: Vec<PaddedShard>,
    fingerprinter: Fingerprinter,
}

/// Keeps neighbouring locks off each other's cache lines.
#[derive(Default)]
#[repr(align(128))]
struct PaddedShard(Mutex<Shard>);

#[derive(Default)]
struct Shard {
    /// Each blob is its size in four bytes, its form in one, and its bytes, padded to
    /// [`ALIGNMENT`].
    bytes: Vec<u8>,
    index: HashTable<IndexEntry>,
}

#[derive(Clone, Copy)]
struct IndexEntry {
    /// It is kept so that growing the index reads no blob.
    short_hash: u32,
    position: u32,
}

/// The index uses both ends of a hash.
fn widen_hash(short_hash: u32) -> u64 {
    u64::from(short_hash) << 32 | u64::from(short_hash)
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Blob<'a> {
    form: Form,
    bytes: &'a [u8],
}

impl Blob<'_> {
    const EMPTY: Self = Self { form: Form::Utf8, bytes: &[] };
}

impl Shard {
    #[inline]
    fn get(&self, position: u32) -> Option<Blob<'_>> {
        let mut stored = Cursor(self.bytes.get(position as usize * ALIGNMENT..)?);
        let size = stored.u32()?;
        let form = *Form::ALL.get(usize::from(stored.u8()?))?;
        Some(Blob { form, bytes: stored.bytes(size as usize)? })
    }

    /// The position of `blob`, which is added if it is new; none if the shard is full.
    fn intern(&mut self, blob: Blob, short_hash: u32) -> Option<u32> {
        let hash = widen_hash(short_hash);
        let is_blob = |entry: &IndexEntry| {
            entry.short_hash == short_hash && self.get(entry.position) == Some(blob)
        };
        if let Some(entry) = self.index.find(hash, is_blob) {
            return Some(entry.position);
        }
        let position = u32::try_from(self.bytes.len() / ALIGNMENT).ok()?;
        if position >= u32::MAX >> SHARD_BITS {
            return None;
        }
        self.bytes.extend_from_slice(&(blob.bytes.len() as u32).to_le_bytes());
        self.bytes.push(blob.form.index() as u8);
        self.bytes.extend_from_slice(blob.bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
        let entry = IndexEntry { short_hash, position };
        self.index.insert_unique(hash, entry, |entry| widen_hash(entry.short_hash));
        Some(position)
    }
}

impl Blobs {
    pub(crate) fn new() -> Self {
        Self {
            shards: (0..SHARDS).map(|_| PaddedShard::default()).collect(),
            fingerprinter: Fingerprinter::default(),
        }
    }

    fn lock(&self, shard: u32) -> MutexGuard<'_, Shard> {
        self.shards[shard as usize].0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn intern(&self, blob: Blob, hash: u64) -> BlobId {
        let shard = hash as u32 % SHARDS;
        match self.lock(shard).intern(blob, (hash >> 32) as u32) {
            Some(position) => BlobId((position + 1) << SHARD_BITS | shard),
            // Past 64 GiB of distinct stacks and names, a stack counts as absent.
            None => BlobId::NONE,
        }
    }

    /// Calls `read` with the blob, while its shard is locked.
    fn with<T>(&self, id: BlobId, read: impl FnOnce(Blob) -> T) -> T {
        let Some(position) = (id.0 >> SHARD_BITS).checked_sub(1) else { return read(Blob::EMPTY) };
        read(self.lock(id.0 % SHARDS).get(position).unwrap_or(Blob::EMPTY))
    }

    pub(crate) fn form(&self, id: BlobId) -> Form {
        self.with(id, |blob| blob.form)
    }

    pub(crate) fn bytes(&self, id: BlobId) -> Vec<u8> {
        self.with(id, |blob| blob.bytes.to_vec())
    }

    /// Replaces `bytes` with those of the blob, and returns its form.
    pub(crate) fn copy_into(&self, id: BlobId, bytes: &mut Vec<u8>) -> Form {
        self.with(id, |blob| {
            blob.bytes.clone_into(bytes);
            blob.form
        })
    }

    pub(crate) fn text(&self, id: BlobId) -> String {
        self.with(id, |Blob { form, bytes }| match form {
            Form::Ansi => encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0.into(),
            Form::Utf16 => decode_text(bytes, 2).into(),
            _ => decode_text(bytes, 1).into(),
        })
    }
}

/// One thread's way into the store. It knows recent blobs by their fingerprints, because the
/// store's locks and bytes mostly lie in another core's cache.
pub(crate) struct BlobWriter {
    blobs: Arc<Blobs>,
    /// By [`Form::index`].
    recent: RefCell<[FingerprintMap<BlobId>; Form::ALL.len()]>,
}

impl BlobWriter {
    pub(crate) fn new(blobs: Arc<Blobs>) -> Self {
        Self { blobs, recent: RefCell::new(Form::ALL.map(|_| FingerprintMap::new(MOST_RECENT))) }
    }

    #[inline]
    pub(crate) fn intern(&self, form: Form, bytes: &[u8]) -> BlobId {
        if bytes.is_empty() { BlobId::NONE } else { self.intern_nonempty(Blob { form, bytes }) }
    }

    fn intern_nonempty(&self, blob: Blob) -> BlobId {
        let fingerprint = self.blobs.fingerprinter.of(blob.bytes);
        let recent = &mut self.recent.borrow_mut()[blob.form.index()];
        match recent.get(fingerprint) {
            Some(id) => id,
            None => recent.add(fingerprint, self.blobs.intern(blob, fingerprint.hash)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_bytes_are_another_blob_in_each_form_whoever_adds_them() {
        let blobs = Arc::new(Blobs::new());
        let first = BlobWriter::new(Arc::clone(&blobs));
        let second = BlobWriter::new(Arc::clone(&blobs));
        for form in Form::ALL {
            let id = first.intern(form, b"same");
            assert_eq!(blobs.form(id), form);
            assert_eq!(blobs.bytes(id), b"same");
            assert_eq!(second.intern(form, b"same"), id);
        }
    }
}
