//! The stack records of each thread, packed into about ten bytes each until they can be joined.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

use hashbrown::HashMap;

use crate::form::{Form, RawFrame};
use crate::raw::{RawEvent, StackOwner};
use crate::raw_stacks::RawStackId;
use crate::varint::{put, take};

/// The id of the idle thread, as in [`Thread::is_idle`](stackpipe_model::Thread::is_idle).
pub(crate) const IDLE_TID: u32 = 0;

/// A packed record begins with one number: its piece, these flags, and above them the blocks since
/// the last record.
const HAS_KEY: u64 = 1 << 4;
const PIECE_MASK: u64 = HAS_KEY - 1;
const IS_WANTED: u64 = 1 << 5;
const BLOCKS_SHIFT: u32 = 6;

/// What a stack record holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// The kernel frames of an event.
    Kernel,
    /// The user frames of an event, and of the earlier ones that still wait for theirs.
    User,
    /// Like `User`, together with the kernel half of an event whose stack is not wanted.
    UserOfUnwanted,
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
    const ALL: [Self; 11] = [
        Self::Kernel,
        Self::User,
        Self::UserOfUnwanted,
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
        // Addresses have one size, so the last is found without reading the others.
        let tail = match form {
            Form::Addresses(width) => stack.chunks_exact(width.bytes().into()).next_back()?,
            _ => stack,
        };
        let root = RawFrame::parse(form, tail).last()?;
        Some(if root.in_kernel {
            Self::Kernel
        } else if leaf.in_kernel {
            Self::Whole
        } else {
            Self::User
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
pub(crate) struct LoggedRecord {
    pub(crate) record: StackRecord,
    pub(crate) stack: RawStackId,
    /// The number of its block, which breaks ties in `order`.
    pub(crate) block: u32,
    /// Its event is likely to be given with its stack.
    pub(crate) is_wanted: bool,
}

impl LoggedRecord {
    #[inline]
    fn rank(&self) -> Rank {
        Rank { order: self.record.order, block: self.block }
    }
}

/// What a thread's records are sorted by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    order: i64,
    block: u32,
}

/// Whose stacks a list holds. Each CPU has its own idle thread, though all have tid 0. The stacks
/// that the kernel walked and those that events brought along never meet, so each have a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct ThreadKey {
    pub(crate) tid: u32,
    cpu: u16,
    is_own: bool,
}

impl ThreadKey {
    #[inline]
    pub(crate) fn new(tid: u32, cpu: u16, owner: StackOwner) -> Self {
        let cpu = if tid == IDLE_TID { cpu } else { RawEvent::NO_CPU };
        Self { tid, cpu, is_own: owner == StackOwner::Own }
    }
}

/// The records that one reading thread met.
#[derive(Default)]
pub(crate) struct StackLog {
    threads: HashMap<ThreadKey, PackedRecords>,
    /// The last record, if it is a kernel half without frames. Where its user half follows, as it
    /// mostly does, the two are kept as one [`Piece::UserOfUnwanted`].
    held: Option<(ThreadKey, LoggedRecord)>,
}

impl StackLog {
    /// Adds a record, whose block must not be earlier than that of the last one.
    #[inline]
    pub(crate) fn push(&mut self, thread: ThreadKey, mut logged: LoggedRecord) {
        if let Some((held_thread, kernel_half)) = self.held.take() {
            let is_its_user_half = logged.record.piece == Piece::User
                && held_thread == thread
                && kernel_half.block == logged.block
                && kernel_half.record.owner_time == logged.record.owner_time;
            if is_its_user_half {
                logged.record.piece = Piece::UserOfUnwanted;
            } else {
                self.threads.entry(held_thread).or_default().push(kernel_half);
            }
        }
        if logged.record.piece == Piece::Kernel && logged.stack == RawStackId::NONE {
            self.held = Some((thread, logged));
        } else {
            self.threads.entry(thread).or_default().push(logged);
        }
    }

    pub(crate) fn into_threads(mut self) -> HashMap<ThreadKey, PackedRecords> {
        if let Some((thread, kernel_half)) = self.held {
            self.threads.entry(thread).or_default().push(kernel_half);
        }
        self.threads
    }
}

/// Records as differences from the one before, in variable-length integers.
#[derive(Debug, Default)]
pub(crate) struct PackedRecords {
    bytes: Vec<u8>,
    previous: Previous,
    /// Where the records go back in rank. The stretches between these places are in order.
    breaks: Vec<RunStart>,
}

#[derive(Clone, Copy, Debug, Default)]
struct RunStart {
    position: usize,
    previous: Previous,
}

/// What the next record's differences refer to.
#[derive(Clone, Copy, Debug, Default)]
struct Previous {
    block: u32,
    order: i64,
    owner_time: i64,
    /// That of the last record that had one.
    key: u64,
}

impl PackedRecords {
    #[inline]
    fn push(&mut self, LoggedRecord { record, stack, block, is_wanted }: LoggedRecord) {
        let Self { bytes, previous, breaks } = self;
        if record.order < previous.order {
            breaks.push(RunStart { position: bytes.len(), previous: *previous });
        }
        let has_key = record.key != 0;
        let blocks = u64::from(block - previous.block);
        let key_flag = if has_key { HAS_KEY } else { 0 };
        let wanted_flag = if is_wanted { IS_WANTED } else { 0 };
        put(bytes, blocks << BLOCKS_SHIFT | wanted_flag | key_flag | record.piece as u64);
        put(bytes, record.order.wrapping_sub(previous.order));
        put(bytes, record.owner_time.wrapping_sub(previous.owner_time));
        put(bytes, stack.0);
        if has_key {
            put(bytes, record.key.wrapping_sub(previous.key) as i64);
            previous.key = record.key;
        }
        previous.block = block;
        previous.order = record.order;
        previous.owner_time = record.owner_time;
    }

    /// Its bytes in memory.
    pub(crate) fn size(&self) -> usize {
        self.bytes.len()
    }
}

/// Reads [`PackedRecords`] forwards.
struct Unpacker<'a> {
    bytes: &'a [u8],
    previous: Previous,
}

impl Iterator for Unpacker<'_> {
    type Item = LoggedRecord;

    #[inline(always)]
    fn next(&mut self) -> Option<LoggedRecord> {
        let Self { bytes, previous } = self;
        let head: u64 = take(bytes)?;
        previous.block += (head >> BLOCKS_SHIFT) as u32;
        previous.order = previous.order.wrapping_add(take(bytes)?);
        previous.owner_time = previous.owner_time.wrapping_add(take(bytes)?);
        let stack = RawStackId(take(bytes)?);
        let has_key = head & HAS_KEY != 0;
        if has_key {
            previous.key = previous.key.wrapping_add_signed(take(bytes)?);
        }
        let record = StackRecord {
            order: previous.order,
            owner_time: previous.owner_time,
            piece: Piece::ALL[(head & PIECE_MASK) as usize],
            key: if has_key { previous.key } else { 0 },
        };
        Some(LoggedRecord {
            record,
            stack,
            block: previous.block,
            is_wanted: head & IS_WANTED != 0,
        })
    }
}

/// A stretch of a list that is in order.
struct Run<'a> {
    first: LoggedRecord,
    rest: Unpacker<'a>,
}

/// The first record of a run. The fields are in the order in which they sort.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RunHead {
    rank: Rank,
    run: usize,
}

fn runs(lists: &[PackedRecords]) -> Vec<Run<'_>> {
    let mut runs = Vec::new();
    for list in lists {
        let starts = std::iter::once(RunStart::default()).chain(list.breaks.iter().copied());
        let ends = list.breaks.iter().map(|next| next.position).chain([list.bytes.len()]);
        for (RunStart { position, previous }, end) in starts.zip(ends) {
            let mut rest = Unpacker { bytes: &list.bytes[position..end], previous };
            if let Some(first) = rest.next() {
                runs.push(Run { first, rest });
            }
        }
    }
    runs
}

/// The records of all `lists` in their order. Their runs are merged, so that the records need
/// never be unpacked all at once.
pub(crate) fn in_order(lists: &[PackedRecords]) -> impl Iterator<Item = LoggedRecord> {
    let mut runs = runs(lists);
    let head = |run: usize| Reverse(RunHead { rank: runs[run].first.rank(), run });
    let mut heads: BinaryHeap<_> = (0..runs.len()).map(head).collect();
    std::iter::from_fn(move || {
        let mut earliest = heads.peek_mut()?;
        let run = &mut runs[earliest.0.run];
        let record = run.first;
        match run.rest.next() {
            Some(next) => {
                run.first = next;
                earliest.0.rank = next.rank();
            }
            None => {
                PeekMut::pop(earliest);
            }
        }
        Some(record)
    })
}
