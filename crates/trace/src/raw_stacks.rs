//! The distinct halves of stacks that the first pass met.
//!
//! Each reading thread appends the halves that it is first to meet to chunks of its own, and only
//! the index of their fingerprints is shared. After the pass they are read without a lock. Ids
//! depend on the threads' timing, so nothing that is written may depend on their values.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use stackpipe_fields::Cursor;
use stackpipe_model::{Fingerprint, FingerprintMap, Fingerprinter, RecentFingerprints, entry};

use crate::form::{Form, RawFrame};

/// An id is the number of its chunk, and in this many low bits its position there.
const POSITION_BITS: u32 = 16;
/// A position counts steps of this size.
const ALIGNMENT: usize = 16;
const CHUNK_BYTES: usize = ALIGNMENT << POSITION_BITS;
/// The size in four bytes and the form in one.
const HEADER_BYTES: usize = 5;
/// A distance takes up to five bytes for an address of four, and seven for the first.
const MOST_GROWTH: usize = 2;
const INDEX_SHARDS: usize = 256;
const CACHE_LINE_BYTES: usize = 64;
/// The cache lines of a typical half.
const FETCHED_LINES: usize = 3;

/// A half that was met in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct RawStackId(pub(crate) u32);

impl RawStackId {
    /// One without frames.
    pub(crate) const NONE: Self = Self(0);
}

/// What the reading threads share.
pub(crate) struct RawStackIndex {
    /// Cut by hash, so that threads seldom wait for each other.
    shards: Vec<IndexShard>,
    /// By [`Form::index`], so that the same bytes are another stack in each form.
    fingerprinters: [Fingerprinter; Form::ALL.len()],
    last_chunk: AtomicU32,
}

/// Its alignment keeps neighbouring locks off each other's cache lines.
#[repr(align(128))]
struct IndexShard(Mutex<FingerprintMap<RawStackId>>);

impl Default for RawStackIndex {
    fn default() -> Self {
        let shard = |_| IndexShard(Mutex::new(FingerprintMap::new(usize::MAX)));
        Self {
            shards: (0..INDEX_SHARDS).map(shard).collect(),
            fingerprinters: Default::default(),
            last_chunk: AtomicU32::new(0),
        }
    }
}

/// Stacks, each after its header and padded to [`ALIGNMENT`].
struct Chunk {
    number: u32,
    bytes: Vec<u8>,
}

/// One reading thread's side of the store.
pub(crate) struct RawStackWriter {
    index: Arc<RawStackIndex>,
    recent: RecentFingerprints<RawStackId>,
    chunks: Vec<Chunk>,
}

impl RawStackWriter {
    pub(crate) fn new(index: Arc<RawStackIndex>) -> Self {
        Self { index, recent: RecentFingerprints::default(), chunks: Vec::new() }
    }

    #[inline]
    pub(crate) fn intern(&mut self, form: Form, frames: &[u8]) -> RawStackId {
        if frames.is_empty() {
            return RawStackId::NONE;
        }
        let fingerprint = self.index.fingerprinters[form.index()].of(frames);
        if let Some(id) = self.recent.get(fingerprint) {
            return id;
        }
        let id = self.find_or_add(fingerprint, form, frames);
        self.recent.set(fingerprint, id);
        id
    }

    fn find_or_add(&mut self, fingerprint: Fingerprint, form: Form, frames: &[u8]) -> RawStackId {
        // Past 64 GiB of distinct stacks, a stack counts as absent.
        let Some(next_id) = self.make_room(HEADER_BYTES + MOST_GROWTH * frames.len()) else {
            return RawStackId::NONE;
        };
        // The map uses both ends of the hash.
        let shard = &self.index.shards[(fingerprint.hash >> 32) as usize % INDEX_SHARDS];
        let mut known = shard.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(id) = known.get(fingerprint) {
            return id;
        }
        known.add(fingerprint, next_id);
        drop(known);
        if let Some(Chunk { bytes, .. }) = self.chunks.last_mut() {
            append(bytes, RawStack { form, frames });
        }
        next_id
    }

    /// Lets the last chunk have room for `size` more bytes, and returns the id of their place. A
    /// stack that is larger than a chunk gets one to itself.
    fn make_room(&mut self, size: usize) -> Option<RawStackId> {
        let is_full =
            |chunk: &Chunk| !chunk.bytes.is_empty() && chunk.bytes.len() + size > CHUNK_BYTES;
        if self.chunks.last().is_none_or(is_full) {
            let number = self.index.last_chunk.fetch_add(1, Relaxed) + 1;
            self.chunks.push(Chunk { number, bytes: Vec::with_capacity(CHUNK_BYTES) });
        }
        let chunk = self.chunks.last()?;
        let start = chunk.number.checked_mul(1 << POSITION_BITS)?;
        Some(RawStackId(start + (chunk.bytes.len() / ALIGNMENT) as u32))
    }
}

fn append(chunk: &mut Vec<u8>, RawStack { mut form, frames }: RawStack) {
    let start = chunk.len() + HEADER_BYTES;
    chunk.resize(start, 0);
    if let Form::Addresses(width) = form {
        RawFrame::append_distances(width, frames, chunk);
        form = Form::Distances;
    } else {
        chunk.extend_from_slice(frames);
    }
    let size = (chunk.len() - start) as u32;
    chunk[start - HEADER_BYTES..start - 1].copy_from_slice(&size.to_le_bytes());
    chunk[start - 1] = form.index() as u8;
    chunk.resize(chunk.len().next_multiple_of(ALIGNMENT), 0);
}

/// The stacks of all writers.
#[derive(Default)]
pub(crate) struct RawStacks {
    /// By number. There is none with the number 0.
    chunks: Vec<Vec<u8>>,
}

/// Frames in some form, leaf first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RawStack<'a> {
    pub(crate) form: Form,
    pub(crate) frames: &'a [u8],
}

impl RawStacks {
    pub(crate) fn add(&mut self, writer: RawStackWriter) {
        for Chunk { number, bytes } in writer.chunks {
            *entry(&mut self.chunks, number as usize) = bytes;
        }
    }

    /// About how many frames all stacks have.
    pub(crate) fn estimated_frames(&self) -> usize {
        const TYPICAL_FRAME_BYTES: usize = 4;
        self.chunks.iter().map(Vec::len).sum::<usize>() / TYPICAL_FRAME_BYTES
    }

    #[inline]
    pub(crate) fn get(&self, id: RawStackId) -> RawStack<'_> {
        let parse = || {
            let mut stored = Cursor(self.bytes_from(id));
            let size = stored.u32()?;
            let form = *Form::ALL.get(usize::from(stored.u8()?))?;
            Some(RawStack { form, frames: stored.bytes(size as usize)? })
        };
        parse().unwrap_or(RawStack { form: Form::NamedFrames, frames: &[] })
    }

    /// Brings the start of a stack into the CPU's cache. The stacks of one thread lie all over the
    /// store, and several such calls in a row wait for memory only once.
    #[inline]
    pub(crate) fn fetch(&self, id: RawStackId) {
        for &byte in self.bytes_from(id).iter().step_by(CACHE_LINE_BYTES).take(FETCHED_LINES) {
            std::hint::black_box(byte);
        }
    }

    #[inline]
    fn bytes_from(&self, id: RawStackId) -> &[u8] {
        let position = id.0 as usize % (1 << POSITION_BITS);
        let chunk = self.chunks.get((id.0 >> POSITION_BITS) as usize);
        chunk.map_or(&[], |chunk| &chunk[position * ALIGNMENT..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stack_has_one_id_whoever_adds_it_and_comes_back_at_any_size() {
        let mut random = fastrand::Rng::with_seed(1);
        let index = Arc::new(RawStackIndex::default());
        let mut writers = [(); 2].map(|()| RawStackWriter::new(Arc::clone(&index)));
        let sizes = [16, 304, CHUNK_BYTES / 2, CHUNK_BYTES + 8];
        let mut added = Vec::new();
        for _ in 0..20 {
            let form = Form::ALL[random.usize(5..8)];
            let frames = vec![0x87; sizes[random.usize(..sizes.len())]];
            added.push((writers[random.usize(..2)].intern(form, &frames), form, frames));
        }
        let mut stacks = RawStacks::default();
        writers.into_iter().for_each(|writer| stacks.add(writer));
        for (id, form, frames) in &added {
            let kept = stacks.get(*id);
            assert!(RawFrame::parse(kept.form, kept.frames).eq(RawFrame::parse(*form, frames)));
            let is_same = |other: &&(_, Form, Vec<u8>)| other.1 == *form && other.2 == *frames;
            assert!(added.iter().filter(is_same).all(|other| other.0 == *id));
        }
        assert!(stacks.get(RawStackId::NONE).frames.is_empty());
    }
}
