//! One thread's joined stacks, packed until their events ask for them.

use std::mem::{Discriminant, discriminant};
use std::vec;

use stackpipe_model::{StackId, StackState};

use crate::raw::{RawDetail, RawEvent};
use crate::raw_stacks::RawStackId;
use crate::varint::{put, take};
use crate::walks::Walk;

/// The stacks in one list. A thread with more is cut, so that several cores can resolve it.
const LIST_STACKS: usize = 4096;
/// In place of a packed kernel half, this says that a resolved stack follows.
const RESOLVED: u64 = 3;

const _: () = assert!(StackState::ALL.len() == 8, "a packed state has three bits");

/// One half of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Half {
    Absent,
    /// Its frames were logged with it.
    Plain(RawStackId),
    /// Its frames are those of a key.
    Keyed(RawStackId),
    /// A key that is never defined.
    Undefined,
    /// A kernel key that leads to user frames, or the reverse.
    Mismatched,
}

impl Half {
    /// The halves without frames are 0 to 2, and 3 is [`RESOLVED`]. From 4 on, the lowest bit tells
    /// a key.
    fn pack(self) -> u64 {
        match self {
            Self::Absent => 0,
            Self::Undefined => 1,
            Self::Mismatched => 2,
            Self::Plain(stack) => 4 + 2 * u64::from(stack.0),
            Self::Keyed(stack) => 5 + 2 * u64::from(stack.0),
        }
    }

    #[inline]
    fn unpack(number: u64) -> Self {
        let stack = || RawStackId(((number - 4) / 2) as u32);
        match number {
            0 | RESOLVED => Self::Absent,
            1 => Self::Undefined,
            2 => Self::Mismatched,
            _ if number.is_multiple_of(2) => Self::Plain(stack()),
            _ => Self::Keyed(stack()),
        }
    }
}

/// Both halves of a stack. A record with both counts as the user half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Halves {
    pub(crate) kernel: Half,
    pub(crate) user: Half,
}

impl Halves {
    /// Their frames, where they have any.
    #[inline]
    pub(crate) fn frames(self) -> impl Iterator<Item = RawStackId> {
        [self.kernel, self.user].into_iter().filter_map(|half| match half {
            Half::Plain(frames) | Half::Keyed(frames) => Some(frames),
            _ => None,
        })
    }

    /// The half that has the leaf.
    #[inline]
    pub(crate) fn inner(&self) -> Half {
        if self.kernel == Half::Absent { self.user } else { self.kernel }
    }

    /// The half that calls the inner one.
    #[inline]
    pub(crate) fn outer(&self) -> Half {
        if self.kernel == Half::Absent { Half::Absent } else { self.user }
    }
}

/// A stack that can be that of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Candidate {
    Raw(Halves),
    /// It was resolved between the passes.
    Resolved(Walk),
}

/// The stack of the event at `time`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct JoinedStack {
    pub(crate) time: i64,
    pub(crate) candidate: Candidate,
    /// Its event is likely to ask for it.
    pub(crate) is_wanted: bool,
}

impl JoinedStack {
    /// Its halves, if it is wanted and not yet resolved.
    #[inline]
    pub(crate) fn wanted_halves(&self) -> Option<Halves> {
        match self.candidate {
            Candidate::Raw(halves) if self.is_wanted => Some(halves),
            _ => None,
        }
    }
}

/// Some stacks of one thread, in time order.
#[derive(Default)]
pub(crate) struct StackList {
    /// Each stack as the time since the one before, and then its halves or its walk.
    packed: Vec<u8>,
    /// How many of them are wanted.
    pub(crate) wanted: usize,
    /// The time of the first.
    pub(crate) first_time: i64,
    last_time: i64,
    /// What is added to the ids of its resolved stacks as they are read.
    pub(crate) id_shift: u32,
}

impl StackList {
    /// The `stacks` of one tid, which are in time order, as lists. `thread_changes` are the times
    /// at which the tid passes to a new thread, which begins a new list.
    pub(crate) fn of(
        stacks: impl Iterator<Item = JoinedStack>,
        thread_changes: impl Iterator<Item = i64>,
    ) -> Vec<Self> {
        let mut stacks = stacks.peekable();
        let mut lists = Vec::new();
        for end in thread_changes.chain([i64::MAX]) {
            while stacks.peek().is_some_and(|stack| stack.time < end) {
                let of_thread = std::iter::from_fn(|| stacks.next_if(|stack| stack.time < end));
                lists.push(of_thread.take(LIST_STACKS).collect());
            }
        }
        lists
    }

    #[inline(always)]
    fn push(&mut self, stack: JoinedStack) {
        if self.packed.is_empty() {
            self.first_time = stack.time;
        }
        let packed = &mut self.packed;
        let is_wanted = u64::from(stack.is_wanted);
        put(packed, stack.time - self.last_time);
        match stack.candidate {
            Candidate::Raw(Halves { kernel, user }) => {
                put(packed, kernel.pack() << 1 | is_wanted);
                put(packed, user.pack());
            }
            Candidate::Resolved(Walk { stack, state, needs_confirming, leaf_address }) => {
                put(packed, RESOLVED << 1 | is_wanted);
                put(
                    packed,
                    u64::from(stack.0) << 4 | (state as u64) << 1 | u64::from(needs_confirming),
                );
                put(packed, leaf_address as i64);
            }
        }
        self.last_time = stack.time;
        self.wanted += usize::from(stack.is_wanted);
    }
}

impl FromIterator<JoinedStack> for StackList {
    fn from_iter<I: IntoIterator<Item = JoinedStack>>(stacks: I) -> Self {
        let mut list = Self::default();
        for stack in stacks {
            list.push(stack);
        }
        list.packed.shrink_to_fit();
        list
    }
}

impl IntoIterator for StackList {
    type Item = JoinedStack;
    type IntoIter = Unpacked;

    fn into_iter(self) -> Unpacked {
        Unpacked { packed: self.packed, id_shift: self.id_shift, position: 0, time: 0 }
    }
}

/// Reads a [`StackList`] forwards.
pub(crate) struct Unpacked {
    packed: Vec<u8>,
    id_shift: u32,
    /// How many bytes were read.
    position: usize,
    time: i64,
}

impl Unpacked {
    #[inline(always)]
    fn next_time(&self) -> Option<i64> {
        Some(self.time + take::<i64>(&mut &self.packed[self.position..])?)
    }
}

impl Iterator for Unpacked {
    type Item = JoinedStack;

    #[inline(always)]
    fn next(&mut self) -> Option<JoinedStack> {
        let mut rest = &self.packed[self.position..];
        self.time += take::<i64>(&mut rest)?;
        let first: u64 = take(&mut rest)?;
        let second: u64 = take(&mut rest)?;
        let candidate = match first >> 1 {
            RESOLVED => Candidate::Resolved(Walk {
                stack: StackId((second >> 4) as u32 + self.id_shift),
                state: StackState::ALL[(second >> 1) as usize % StackState::ALL.len()],
                needs_confirming: second & 1 == 1,
                leaf_address: take::<i64>(&mut rest)? as u64,
            }),
            kernel => {
                Candidate::Raw(Halves { kernel: Half::unpack(kernel), user: Half::unpack(second) })
            }
        };
        self.position = self.packed.len() - rest.len();
        Some(JoinedStack { time: self.time, candidate, is_wanted: first & 1 == 1 })
    }
}

/// Reads one thread's stacks forwards.
pub(crate) struct StackCursor {
    list: Unpacked,
    later_lists: vec::IntoIter<StackList>,
    time: i64,
    /// The stacks at `time`.
    current: Vec<Candidate>,
    /// The kind of the last event at `time`.
    last_kind: Option<Discriminant<RawDetail>>,
    /// How many events of that kind came right before it.
    turn: usize,
}

impl StackCursor {
    pub(crate) fn new(lists: Vec<StackList>) -> Self {
        let mut later_lists = lists.into_iter();
        let list = later_lists.next().unwrap_or_default().into_iter();
        Self { list, later_lists, time: i64::MIN, current: Vec::new(), last_kind: None, turn: 0 }
    }

    /// The stacks that can be that of `event`, the likeliest first. Where there are several at one
    /// time, events of one kind take them in turn.
    ///
    /// ```text
    /// stacks at 10: A, B
    /// two faults at 10:             A, B  and then  B
    /// a fault and a sample at 10:   A, B  and then  A, B
    /// ```
    #[inline]
    pub(crate) fn candidates(&mut self, event: &RawEvent) -> &[Candidate] {
        if event.time != self.time {
            self.advance_to(event.time);
        }
        let kind = Some(discriminant(&event.detail));
        self.turn = if kind == self.last_kind { self.turn + 1 } else { 0 };
        self.last_kind = kind;
        self.current.get(self.turn..).unwrap_or_default()
    }

    #[inline]
    fn advance_to(&mut self, time: i64) {
        self.time = time;
        self.last_kind = None;
        self.current.clear();
        loop {
            match self.list.next_time() {
                Some(next) if next > time => return,
                Some(_) => {
                    if let Some(stack) = self.list.next()
                        && stack.time == time
                    {
                        self.current.push(stack.candidate);
                    }
                }
                None => match self.later_lists.next() {
                    Some(list) => self.list = list.into_iter(),
                    None => return,
                },
            }
        }
    }
}
