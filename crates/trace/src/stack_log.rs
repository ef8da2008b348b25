//! The stack records of each thread, packed into about ten bytes each until they can be joined.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use hashbrown::HashMap;
use integer_encoding::VarInt;

use crate::{BlobId, Form, RawEvent, RawFrame, StackOwner};

/// What a stack record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// The kernel frames of an event.
    Kernel,
    /// The user frames of an event, and of the earlier ones that still wait for theirs.
    User,
    /// The user frames of one event only, where a format gives every event its own.
    UnsharedUser,
    /// Both halves.
    Whole,
    /// A key that stands for kernel frames.
    KernelKey,
    /// A key that stands for user frames.
    UserKey,
    /// The stack in an event's own header. With a key, it is the kernel half of a pair.
    Header,
    /// The user half of such a pair, in the header of a later record.
    HeaderRest,
    /// No stack, but an event of the .NET runtime, which can own the next `Managed` piece.
    ManagedEvent,
    /// A stack that the .NET runtime walked for the thread's previous event.
    Managed,
}

impl Piece {
    const ALL: [Self; 10] = [
        Self::Kernel,
        Self::User,
        Self::UnsharedUser,
        Self::Whole,
        Self::KernelKey,
        Self::UserKey,
        Self::Header,
        Self::HeaderRest,
        Self::ManagedEvent,
        Self::Managed,
    ];

    /// Which events it can serve.
    #[inline]
    pub(crate) fn owner(self) -> StackOwner {
        match self {
            Self::Header | Self::HeaderRest | Self::ManagedEvent | Self::Managed => StackOwner::Own,
            _ => StackOwner::Walked,
        }
    }

    /// Which half a stack is, told by its leaf and root; none if it has no frames.
    #[inline]
    pub fn of(form: Form, stack: &[u8]) -> Option<Self> {
        let leaf = RawFrame::parse(form, stack).next()?;
        let from_root = match form {
            Form::Addresses(width) => stack.chunks_exact(width.bytes().into()).next_back()?,
            _ => stack,
        };
        Some(match (leaf.in_kernel, RawFrame::parse(form, from_root).last()?.in_kernel) {
            (_, true) => Self::Kernel,
            (true, false) => Self::Whole,
            (false, false) => Self::User,
        })
    }
}

/// One record of a thread's stacks.
#[derive(Clone, Copy, Debug)]
pub struct StackRecord {
    /// Its place among the thread's records: the time it was logged, if that is known.
    pub order: i64,
    /// The time of the event that it names as its owner.
    pub owner_time: i64,
    /// What it holds.
    pub piece: Piece,
    /// The stack key or match id, else 0.
    pub key: u64,
}

/// A record as it is kept.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Logged {
    pub(crate) record: StackRecord,
    pub(crate) stack: BlobId,
    /// The number of its block, which breaks ties in `order`.
    pub(crate) block: u32,
}

/// Whose stacks a list holds. Each CPU has its own idle thread, though all have tid 0. The stacks
/// that the kernel walked and those that events brought along never meet, so each have a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ThreadKey {
    pub(crate) tid: u32,
    cpu: u16,
    is_own: bool,
}

impl ThreadKey {
    #[inline]
    pub(crate) fn new(tid: u32, cpu: u16, owner: StackOwner) -> Self {
        let cpu = if tid == 0 { cpu } else { RawEvent::NO_CPU };
        Self { tid, cpu, is_own: owner == StackOwner::Own }
    }
}

/// The records that one reading thread met.
pub(crate) type StackLog = HashMap<ThreadKey, PackedRecords>;

/// Records as differences from the one before, in variable-length integers.
#[derive(Debug, Default)]
pub(crate) struct PackedRecords {
    bytes: Vec<u8>,
    last: Last,
}

#[derive(Clone, Copy, Debug, Default)]
struct Last {
    block: u32,
    order: i64,
    owner_time: i64,
    key: u64,
}

impl PackedRecords {
    /// Adds a record, whose block must not be earlier than that of the last one.
    #[inline]
    pub(crate) fn push(&mut self, Logged { record, stack, block }: Logged) {
        let Self { bytes, last } = self;
        let has_key = record.key != 0;
        put(
            bytes,
            u64::from(block - last.block) << 5 | u64::from(has_key) << 4 | record.piece as u64,
        );
        put(bytes, record.order.wrapping_sub(last.order));
        put(bytes, record.owner_time.wrapping_sub(last.owner_time));
        put(bytes, stack.0);
        if has_key {
            put(bytes, record.key.wrapping_sub(last.key) as i64);
            last.key = record.key;
        }
        (last.block, last.order, last.owner_time) = (block, record.order, record.owner_time);
    }

    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }

    fn unpack(&self) -> impl Iterator<Item = Logged> + Clone {
        let (mut bytes, mut last) = (self.bytes.as_slice(), Last::default());
        std::iter::from_fn(move || {
            let head: u64 = take(&mut bytes)?;
            last.block += (head >> 5) as u32;
            last.order = last.order.wrapping_add(take(&mut bytes)?);
            last.owner_time = last.owner_time.wrapping_add(take(&mut bytes)?);
            let stack = BlobId(take(&mut bytes)?);
            let mut key = 0;
            if head & 16 != 0 {
                key = last.key.wrapping_add_signed(take(&mut bytes)?);
                last.key = key;
            }
            let piece = Piece::ALL[head as usize & 15];
            let record = StackRecord { order: last.order, owner_time: last.owner_time, piece, key };
            Some(Logged { record, stack, block: last.block })
        })
    }
}

/// The records of all `lists` in their order. A list is made of runs that are in order already, so
/// these are merged, and the records need never be unpacked all at once.
pub(crate) fn in_order(lists: &[PackedRecords]) -> impl Iterator<Item = Logged> {
    let place = |logged: &Logged| (logged.record.order, logged.block);
    let (mut runs, mut heads) = (Vec::new(), Vec::new());
    for mut records in lists.iter().map(PackedRecords::unpack) {
        let mut last = None;
        while let Some(logged) = records.next() {
            if last.replace(place(&logged)).is_none_or(|last| place(&logged) < last) {
                heads.push(Reverse((place(&logged), runs.len())));
                runs.push((logged, records.clone()));
            }
        }
    }
    let mut heads = BinaryHeap::from(heads);
    std::iter::from_fn(move || {
        let mut head = heads.peek_mut()?;
        let (first, rest) = &mut runs[head.0.1];
        let logged = *first;
        match rest.next().filter(|next| place(next) >= place(&logged)) {
            Some(next) => (*first, head.0.0) = (next, place(&next)),
            None => drop(PeekMut::pop(head)),
        }
        Some(logged)
    })
}

#[inline]
pub(crate) fn put(bytes: &mut Vec<u8>, number: impl VarInt) {
    // Copying a fixed size and cutting it back is quicker than copying a variable one.
    let mut encoded = [0; 10];
    let end = bytes.len() + number.encode_var(&mut encoded);
    bytes.extend_from_slice(&encoded);
    bytes.truncate(end);
}

#[inline]
pub(crate) fn take<T: VarInt>(bytes: &mut &[u8]) -> Option<T> {
    let (number, size) = T::decode_var(bytes)?;
    *bytes = &bytes[size..];
    Some(number)
}
