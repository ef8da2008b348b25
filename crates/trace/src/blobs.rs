//! Distinct byte strings from the file, shared by all reading threads: raw stacks and names.
//!
//! Nothing is decoded until an event needs it. Ids depend on the threads' timing, so nothing that
//! is written may depend on their values.

use std::hash::BuildHasher;
use std::sync::{Mutex, MutexGuard, PoisonError};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use stackpipe_model::fields::{Cursor, decode_text};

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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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
    hasher: RandomState,
}

/// Keeps neighbouring locks off each other's cache lines.
#[derive(Default)]
#[repr(align(128))]
struct Padded(Mutex<Shard>);

#[derive(Default)]
struct Shard {
    bytes: Vec<u8>,
    entries: Vec<Entry>,
    /// Half of each hash, so that growing the table reads no blob, and the entry's index.
    lookup: HashTable<(u32, u32)>,
}

#[derive(Clone, Copy)]
struct Entry {
    start: usize,
    size: u32,
    form: Form,
}

impl Shard {
    fn get(&self, index: u32) -> (Form, &[u8]) {
        let entry = self.entries[index as usize];
        (entry.form, &self.bytes[entry.start..][..entry.size as usize])
    }
}

impl Blobs {
    pub(crate) fn new() -> Self {
        Self {
            shards: (0..1 << SHARD_BITS).map(|_| Padded::default()).collect(),
            hasher: RandomState::default(),
        }
    }

    fn shard(&self, number: u32) -> MutexGuard<'_, Shard> {
        self.shards[number as usize % (1 << SHARD_BITS)]
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn intern(&self, form: Form, bytes: &[u8]) -> BlobId {
        if bytes.is_empty() {
            return BlobId::NONE;
        }
        let hash = self.hasher.hash_one(bytes);
        let (number, short) = (hash as u32 % (1 << SHARD_BITS), (hash >> 32) as u32);
        let spread = |short: u32| u64::from(short) << 32 | u64::from(short);
        let shard = &mut *self.shard(number);
        let is_it =
            |&(other, index): &(u32, u32)| other == short && shard.get(index) == (form, bytes);
        let index =
            shard.lookup.find(spread(short), is_it).map(|&(_, index)| index).unwrap_or_else(|| {
                let index = shard.entries.len() as u32;
                shard.entries.push(Entry {
                    start: shard.bytes.len(),
                    size: bytes.len() as u32,
                    form,
                });
                shard.bytes.extend_from_slice(bytes);
                shard
                    .lookup
                    .insert_unique(spread(short), (short, index), |&(short, _)| spread(short));
                index
            });
        BlobId((index + 1) << SHARD_BITS | number)
    }

    /// Calls `read` with the blob, while its shard is locked.
    pub(crate) fn with<T>(&self, id: BlobId, read: impl FnOnce(Form, &[u8]) -> T) -> T {
        let Some(index) = (id.0 >> SHARD_BITS).checked_sub(1) else { return read(Form::Utf8, &[]) };
        let shard = self.shard(id.0);
        let (form, bytes) = shard.get(index);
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
