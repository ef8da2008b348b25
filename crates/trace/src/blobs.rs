//! Distinct byte strings from the file, shared by all reading threads: raw stacks and names.
//!
//! Nothing is decoded until an event needs it. Ids depend on the threads' timing, so nothing that
//! is written may depend on their values.

use std::cell::RefCell;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hashbrown::HashTable;
use stackpipe_fields::{Cursor, decode_text};
use stackpipe_model::{FingerprintMap, Fingerprinter};

const SHARD_BITS: u32 = 6;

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

/// What the bytes of a blob are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// Text.
    Utf16,
    /// Text, or bytes that only their source understands.
    Utf8,
    /// Text in the traced machine's code page, which is not recorded; Windows-1252 is assumed.
    Ansi,
    /// A stack of addresses, leaf first.
    Addresses(Width),
    /// A stack made with [`RawFrame::append_to`], leaf first.
    NamedFrames,
}

/// How an address is stored. Each is widened to 64 bits, of which the top one marks the kernel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Width {
    /// Eight bytes.
    Wide,
    /// Four bytes on 32-bit Windows, where the kernel has the upper half.
    Narrow,
    /// Four bytes on 64-bit Windows, where a 32-bit process can use all of them.
    Wow64,
}

impl Width {
    /// Bytes per address.
    #[inline]
    pub fn bytes(self) -> u8 {
        if self == Self::Wide { 8 } else { 4 }
    }

    /// The next address.
    #[inline]
    pub fn address(self, cursor: &mut Cursor) -> Option<u64> {
        match self {
            Self::Wide => cursor.u64(),
            Self::Narrow => cursor.u32().map(|address| address as i32 as u64),
            Self::Wow64 => cursor.u32().map(u64::from),
        }
    }
}

/// One frame as a file gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RawFrame<'a> {
    /// Its absolute address; 0 if a text format gives none.
    pub address: u64,
    /// It is kernel code.
    pub in_kernel: bool,
    /// From a text format, `module.ext!function`; either side may be empty.
    pub symbol: &'a [u8],
}

impl<'a> RawFrame<'a> {
    /// The frame at a widened address.
    #[inline]
    pub fn at(address: u64) -> Self {
        Self { address, in_kernel: address >> 63 == 1, symbol: &[] }
    }

    /// Adds the frame to a stack of [`Form::NamedFrames`].
    #[inline]
    pub fn append_to(self, stack: &mut Vec<u8>) {
        stack.extend_from_slice(&self.address.to_le_bytes());
        stack.push(self.in_kernel.into());
        stack.extend_from_slice(&(self.symbol.len() as u32).to_le_bytes());
        stack.extend_from_slice(self.symbol);
    }

    /// The frames of a stack, leaf first.
    #[inline]
    pub(crate) fn parse(form: Form, stack: &'a [u8]) -> impl Iterator<Item = Self> {
        let mut cursor = Cursor(stack);
        std::iter::from_fn(move || {
            if let Form::Addresses(width) = form {
                return width.address(&mut cursor).map(Self::at);
            }
            let (address, in_kernel, size) = (cursor.u64()?, cursor.u8()? == 1, cursor.u32()?);
            Some(Self { address, in_kernel, symbol: cursor.bytes(size as usize)? })
        })
    }
}

/// The store. It is cut into shards by hash, so that threads seldom wait for each other.
pub(crate) struct Blobs {
    shards: Vec<Padded>,
    prints: Fingerprinter,
}

/// Keeps neighbouring locks off each other's cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Shard>);

#[derive(Default)]
struct Shard {
    /// Each blob is its size in four bytes, its form in one, and its bytes, padded to
    /// [`ALIGNMENT`].
    bytes: Vec<u8>,
    /// Half of each hash, so that growing the table reads no blob, and the blob's position.
    lookup: HashTable<(u32, u32)>,
}

/// A position counts steps of this size, so that the bits left in an id reach far enough.
const ALIGNMENT: usize = 16;
const FORMS: [Form; 7] = [
    Form::Utf16,
    Form::Utf8,
    Form::Ansi,
    Form::NamedFrames,
    Form::Addresses(Width::Wide),
    Form::Addresses(Width::Narrow),
    Form::Addresses(Width::Wow64),
];

impl Shard {
    #[inline]
    fn get(&self, position: u32) -> Option<(Form, &[u8])> {
        let mut blob = Cursor(self.bytes.get(position as usize * ALIGNMENT..)?);
        let (size, form) = (blob.u32()?, *FORMS.get(usize::from(blob.u8()?))?);
        Some((form, blob.bytes(size as usize)?))
    }

    /// None if the shard is full.
    fn add(&mut self, form: Form, bytes: &[u8]) -> Option<u32> {
        let position = u32::try_from(self.bytes.len() / ALIGNMENT)
            .ok()
            .filter(|&at| at < u32::MAX >> SHARD_BITS)?;
        self.bytes.extend_from_slice(&(bytes.len() as u32).to_le_bytes());
        self.bytes.push(FORMS.iter().position(|&known| known == form)? as u8);
        self.bytes.extend_from_slice(bytes);
        self.bytes.resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
        Some(position)
    }
}

impl Blobs {
    pub(crate) fn new() -> Self {
        Self {
            shards: (0..1 << SHARD_BITS).map(|_| Padded::default()).collect(),
            prints: Fingerprinter::default(),
        }
    }

    fn shard(&self, number: u32) -> MutexGuard<'_, Shard> {
        self.shards[number as usize % (1 << SHARD_BITS)]
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    fn intern(&self, form: Form, bytes: &[u8], hash: u64) -> BlobId {
        let (number, short) = (hash as u32 % (1 << SHARD_BITS), (hash >> 32) as u32);
        let spread = |short: u32| u64::from(short) << 32 | u64::from(short);
        let shard = &mut *self.shard(number);
        let is_it = |&(other, position): &(u32, u32)| {
            other == short && shard.get(position) == Some((form, bytes))
        };
        let position =
            shard.lookup.find(spread(short), is_it).map(|&(_, position)| position).or_else(|| {
                let position = shard.add(form, bytes)?;
                shard
                    .lookup
                    .insert_unique(spread(short), (short, position), |&(short, _)| spread(short));
                Some(position)
            });
        // Past 64 GiB of distinct stacks and names, a stack counts as absent.
        position.map_or(BlobId::NONE, |position| BlobId((position + 1) << SHARD_BITS | number))
    }

    /// Calls `read` with the blob, while its shard is locked.
    pub(crate) fn with<T>(&self, id: BlobId, read: impl FnOnce(Form, &[u8]) -> T) -> T {
        let shard =
            (id.0 >> SHARD_BITS).checked_sub(1).map(|position| (self.shard(id.0), position));
        let blob = shard.as_ref().and_then(|(shard, position)| shard.get(*position));
        let (form, bytes) = blob.unwrap_or((Form::Utf8, &[]));
        read(form, bytes)
    }

    pub(crate) fn bytes(&self, id: BlobId) -> Vec<u8> {
        self.with(id, |_, bytes| bytes.to_vec())
    }

    pub(crate) fn text(&self, id: BlobId) -> String {
        self.with(id, |form, bytes| match form {
            Form::Ansi => encoding_rs::WINDOWS_1252.decode_without_bom_handling(bytes).0.into(),
            _ => decode_text(bytes, if form == Form::Utf16 { 2 } else { 1 }).into(),
        })
    }
}

/// One thread's way into the store. It knows recent blobs by their fingerprints, because the
/// store's locks and bytes mostly lie in another core's cache.
pub(crate) struct BlobWriter {
    blobs: Arc<Blobs>,
    recent: RefCell<FingerprintMap<BlobId>>,
}

impl BlobWriter {
    const MOST_RECENT: usize = 100_000;

    pub(crate) fn new(blobs: Arc<Blobs>) -> Self {
        Self { blobs, recent: FingerprintMap::new(Self::MOST_RECENT).into() }
    }

    #[inline]
    pub(crate) fn intern(&self, form: Form, bytes: &[u8]) -> BlobId {
        if bytes.is_empty() { BlobId::NONE } else { self.intern_some(form, bytes) }
    }

    fn intern_some(&self, form: Form, bytes: &[u8]) -> BlobId {
        let (key, recent) = (self.blobs.prints.of((form, bytes)), &mut *self.recent.borrow_mut());
        recent.get(key).unwrap_or_else(|| recent.add(key, self.blobs.intern(form, bytes, key.hash)))
    }
}
