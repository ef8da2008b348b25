//! Puts the pieces of each event's stack together, thread by thread.
//!
//! The kernel logs the kernel half of a stack at once. It logs the user half when the thread next
//! leaves the kernel, which can be seconds later, and that half then serves every kernel half still
//! waiting. Either half can be a key, which means the stack of its next definition.

use std::cmp::Reverse;

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::definitions::KeyDefinition;
use crate::stack_log::{Logged, PackedRecords, StackLog, ThreadKey, in_order, put, take};
use crate::tasks::Tasks;
use crate::{BlobId, Piece, RawEvent, StackOwner};

/// If more than one key in this many leads to the wrong side, definitions were cut from the trace.
const KEYS_PER_MISMATCH: u64 = 100;

/// One half of a stack.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Half {
    #[default]
    Absent,
    Plain(BlobId),
    Keyed(BlobId),
    /// A key that is never defined.
    Undefined,
    /// A kernel key that leads to user frames, or the reverse.
    Mismatched,
}

impl Half {
    fn pack(self) -> u64 {
        match self {
            Self::Absent => 0,
            Self::Undefined => 1,
            Self::Mismatched => 2,
            Self::Plain(stack) => 4 + (u64::from(stack.0) << 1),
            Self::Keyed(stack) => 5 + (u64::from(stack.0) << 1),
        }
    }

    fn unpack(number: u64) -> Self {
        match number.checked_sub(4) {
            None => {
                [Self::Absent, Self::Undefined, Self::Mismatched, Self::Absent][number as usize]
            }
            Some(stack) if stack & 1 == 0 => Self::Plain(BlobId((stack >> 1) as u32)),
            Some(stack) => Self::Keyed(BlobId((stack >> 1) as u32)),
        }
    }
}

/// The stack of the event at `time`. A record with both halves counts as the user half.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Joined {
    time: i64,
    pub(crate) kernel: Half,
    pub(crate) user: Half,
}

/// The joined stacks of all threads, to be asked for in time order.
pub(crate) struct JoinedStacks {
    threads: HashMap<ThreadKey, Cursor>,
    /// Text formats do not say on which CPU an idle stack was taken.
    idle_has_cpus: bool,
    /// No key can be believed unless its event confirms it.
    pub(crate) keys_are_unreliable: bool,
}

impl JoinedStacks {
    pub(crate) fn new(logs: Vec<StackLog>, keys: Vec<KeyDefinition>, tasks: &Tasks) -> Self {
        let mut lists: HashMap<ThreadKey, Vec<PackedRecords>> = HashMap::new();
        for (thread, records) in logs.into_iter().flatten() {
            lists.entry(thread).or_default().push(records);
        }
        let keys = Keys::new(keys);
        let join = |(thread, lists): (ThreadKey, Vec<PackedRecords>)| {
            let mut joiner = Joiner {
                keys: &keys,
                joined: Vec::new(),
                waiting: Vec::new(),
                used: 0,
                mismatched: 0,
            };
            joiner.join(in_order(&lists), tasks.thread_changes(thread.tid));
            // Idle stacks are kept only on request, and the verdict must not depend on that.
            let counts = if thread.tid == 0 { [0, 0] } else { [joiner.used, joiner.mismatched] };
            (thread, Cursor::new(joiner.joined), counts)
        };
        // The longest go first, so that no core is left with one of them at the end.
        let mut lists = Vec::from_iter(lists);
        lists.sort_by_cached_key(|(_, it)| {
            Reverse(it.iter().map(PackedRecords::size).sum::<usize>())
        });
        let joined: Vec<_> = lists.into_iter().par_bridge().map(join).collect();
        let [used, mismatched] =
            [0, 1].map(|count| joined.iter().map(|thread| thread.2[count]).sum::<u64>());
        Self {
            idle_has_cpus: joined
                .iter()
                .all(|thread| thread.0 != ThreadKey::new(0, RawEvent::NO_CPU, StackOwner::Walked)),
            threads: joined.into_iter().map(|(thread, cursor, _)| (thread, cursor)).collect(),
            keys_are_unreliable: mismatched * KEYS_PER_MISMATCH > used,
        }
    }

    /// The stacks that can be that of `event`, the likeliest first. Where a thread has several at
    /// one time, the events of one kind take them in turn.
    #[inline]
    pub(crate) fn of(&mut self, event: &RawEvent, tid: u32) -> &[Joined] {
        let cpu = if self.idle_has_cpus { event.cpu } else { RawEvent::NO_CPU };
        self.threads
            .get_mut(&ThreadKey::new(tid, cpu, event.owner))
            .map_or(&[], |cursor| cursor.of(event))
    }
}

/// The definitions of each stack key, in time order.
struct Keys(HashMap<u64, Vec<(i64, BlobId, Piece)>>);

impl Keys {
    fn new(definitions: Vec<KeyDefinition>) -> Self {
        let mut keys = HashMap::<u64, Vec<_>>::new();
        for KeyDefinition { key, time, stack, piece } in definitions {
            keys.entry(key).or_default().push((time, stack, piece));
        }
        keys.values_mut().for_each(|versions| versions.sort_by_key(|version| version.0));
        Self(keys)
    }

    fn next_definition(&self, key: u64, time: i64) -> Option<(BlobId, Piece)> {
        let versions = self.0.get(&key)?;
        let &(_, stack, piece) =
            versions.get(versions.partition_point(|version| version.0 < time))?;
        Some((stack, piece))
    }
}

struct Joiner<'a> {
    keys: &'a Keys,
    joined: Vec<Joined>,
    /// Indexes into `joined` of kernel halves that have no user half yet.
    waiting: Vec<usize>,
    used: u64,
    mismatched: u64,
}

impl Joiner<'_> {
    /// `changes` are the times at which the tid passes to a new thread.
    fn join(&mut self, records: impl Iterator<Item = Logged>, changes: impl Iterator<Item = i64>) {
        let mut changes = changes.peekable();
        let mut managed_event = None;
        let mut paired = HashMap::new();
        for Logged { record, stack, .. } in records {
            let time = record.owner_time;
            while changes.next_if(|&change| change <= time).is_some() {
                self.waiting.clear();
            }
            match record.piece {
                Piece::Kernel => self.kernel_half(time, Half::Plain(stack)),
                Piece::User => self.user_half(time, Half::Plain(stack)),
                Piece::UnsharedUser => {
                    self.waiting.retain(|&at| self.joined[at].time == time);
                    self.user_half(time, Half::Plain(stack));
                }
                Piece::Whole => self.add(time, Half::Absent, Half::Plain(stack)),
                Piece::KernelKey | Piece::UserKey => {
                    self.key(record.piece, record.key, record.order, time)
                }
                Piece::Header if record.key == 0 => {
                    self.add(time, Half::Absent, Half::Plain(stack))
                }
                Piece::Header => {
                    paired.entry(record.key).or_insert_with(Vec::new).push(self.joined.len());
                    self.add(time, Half::Plain(stack), Half::Absent);
                }
                Piece::HeaderRest => match paired.remove(&record.key) {
                    Some(owners) => {
                        owners.iter().for_each(|&at| self.joined[at].user = Half::Plain(stack))
                    }
                    None => self.add(time, Half::Absent, Half::Plain(stack)),
                },
                Piece::ManagedEvent => managed_event = Some(time),
                Piece::Managed => {
                    if let Some(time) = managed_event.take() {
                        self.add(time, Half::Absent, Half::Plain(stack));
                    }
                }
            }
        }
    }

    fn add(&mut self, time: i64, kernel: Half, user: Half) {
        self.joined.push(Joined { time, kernel, user });
    }

    fn key(&mut self, piece: Piece, key: u64, logged: i64, time: i64) {
        self.used += 1;
        let half = match (piece, self.keys.next_definition(key, logged)) {
            (_, None) => Half::Undefined,
            (Piece::KernelKey, Some((stack, Piece::Whole))) => {
                return self.add(time, Half::Absent, Half::Keyed(stack));
            }
            (Piece::KernelKey, Some((stack, Piece::Kernel)))
            | (Piece::UserKey, Some((stack, Piece::User))) => Half::Keyed(stack),
            _ => {
                self.mismatched += 1;
                Half::Mismatched
            }
        };
        if piece == Piece::KernelKey {
            self.kernel_half(time, half)
        } else {
            self.user_half(time, half)
        }
    }

    fn kernel_half(&mut self, time: i64, half: Half) {
        self.waiting.push(self.joined.len());
        self.add(time, half, Half::Absent);
    }

    fn user_half(&mut self, time: i64, half: Half) {
        // With no kernel half of its own, its event happened in user mode. The thread had left the
        // kernel by then, so the user half of anything earlier was lost, and this is not it.
        let in_kernel = self.waiting.iter().any(|&at| self.joined[at].time == time);
        for at in self.waiting.drain(..) {
            if in_kernel || self.joined[at].time > time {
                self.joined[at].user = half;
            }
        }
        if !in_kernel {
            self.add(time, Half::Absent, half);
        }
    }
}

/// Reads one thread's packed stacks forwards.
struct Cursor {
    packed: Vec<u8>,
    at: usize,
    /// The first stack after `time`.
    next: Option<Joined>,
    time: i64,
    /// The stacks at `time`.
    current: Vec<Joined>,
    /// The kind of the last event at `time`, and how many of that kind came before it.
    turn: Option<(std::mem::Discriminant<crate::RawDetail>, usize)>,
}

impl Cursor {
    fn new(mut joined: Vec<Joined>) -> Self {
        joined.sort_by_key(|stack| stack.time);
        let (mut packed, mut last) = (Vec::new(), 0);
        for stack in joined {
            put(&mut packed, stack.time - std::mem::replace(&mut last, stack.time));
            put(&mut packed, stack.kernel.pack());
            put(&mut packed, stack.user.pack());
        }
        packed.shrink_to_fit();
        let mut cursor =
            Self { packed, at: 0, next: None, time: i64::MIN, current: Vec::new(), turn: None };
        cursor.next = cursor.unpack(0);
        cursor
    }

    #[inline]
    fn unpack(&mut self, last_time: i64) -> Option<Joined> {
        let mut rest = &self.packed[self.at..];
        let (time, kernel, user) =
            (take::<i64>(&mut rest)?, take::<u64>(&mut rest)?, take(&mut rest)?);
        self.at = self.packed.len() - rest.len();

        Some(Joined {
            time: last_time + time,
            kernel: Half::unpack(kernel),
            user: Half::unpack(user),
        })
    }

    #[inline]
    fn of(&mut self, event: &RawEvent) -> &[Joined] {
        if event.time != self.time {
            (self.time, self.turn) = (event.time, None);
            self.current.clear();
            while let Some(stack) = self.next.filter(|stack| stack.time <= event.time) {
                if stack.time == event.time {
                    self.current.push(stack);
                }
                self.next = self.unpack(stack.time);
            }
        }
        let kind = std::mem::discriminant(&event.detail);
        let turn = self.turn.filter(|turn| turn.0 == kind).map_or(0, |turn| turn.1 + 1);
        self.turn = Some((kind, turn));
        self.current.get(turn..).unwrap_or_default()
    }
}
