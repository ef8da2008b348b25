//! One thread's joined stacks, packed until their events ask for them.

use std::mem::{Discriminant, discriminant};

use crate::blobs::BlobId;
use crate::raw::{RawDetail, RawEvent};
use crate::varint::{put, take};

/// One half of a stack.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Half {
    Absent,
    /// Its frames were logged with it.
    Plain(BlobId),
    /// Its frames are those of a key.
    Keyed(BlobId),
    /// A key that is never defined.
    Undefined,
    /// A kernel key that leads to user frames, or the reverse.
    Mismatched,
}

impl Half {
    /// The halves without frames are 0 to 2. From 4 on, the lowest bit tells a key.
    fn pack(self) -> u64 {
        match self {
            Self::Absent => 0,
            Self::Undefined => 1,
            Self::Mismatched => 2,
            Self::Plain(stack) => 4 + 2 * u64::from(stack),
            Self::Keyed(stack) => 5 + 2 * u64::from(stack),
        }
    }

    #[inline]
    fn unpack(number: u64) -> Self {
        let stack = || BlobId(((number - 4) / 2) as u32);
        match number {
            0 | 3 => Self::Absent,
            1 => Self::Undefined,
            2 => Self::Mismatched,
            _ if number.is_multiple_of(2) => Self::Plain(stack()),
            _ => Self::Keyed(stack()),
        }
    }
}

/// The stack of the event at `time`. A record with both halves counts as the user half.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct JoinedStack {
    pub(crate) time: i64,
    pub(crate) kernel: Half,
    pub(crate) user: Half,
}

impl JoinedStack {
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

/// Reads one thread's stacks forwards.
pub(crate) struct StackCursor {
    /// Each stack as the time since the one before, and its two halves.
    packed: Vec<u8>,
    /// How many of those bytes were read.
    position: usize,
    /// The first stack after `time`.
    next: Option<JoinedStack>,
    time: i64,
    /// The stacks at `time`.
    current: Vec<JoinedStack>,
    /// The kind of the last event at `time`.
    last_kind: Option<Discriminant<RawDetail>>,
    /// How many events of that kind came right before it.
    turn: usize,
}

impl StackCursor {
    pub(crate) fn new(mut stacks: Vec<JoinedStack>) -> Self {
        stacks.sort_by_key(|stack| stack.time);
        let mut packed = Vec::new();
        let mut last_time = 0;
        for stack in stacks {
            put(&mut packed, stack.time - last_time);
            put(&mut packed, stack.kernel.pack());
            put(&mut packed, stack.user.pack());
            last_time = stack.time;
        }
        packed.shrink_to_fit();
        let mut cursor = Self {
            packed,
            position: 0,
            next: None,
            time: i64::MIN,
            current: Vec::new(),
            last_kind: None,
            turn: 0,
        };
        cursor.next = cursor.unpack(0);
        cursor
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
    pub(crate) fn candidates(&mut self, event: &RawEvent) -> &[JoinedStack] {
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
        while let Some(stack) = self.next
            && stack.time <= time
        {
            if stack.time == time {
                self.current.push(stack);
            }
            self.next = self.unpack(stack.time);
        }
    }

    #[inline]
    fn unpack(&mut self, last_time: i64) -> Option<JoinedStack> {
        let mut rest = &self.packed[self.position..];
        let time = last_time + take::<i64>(&mut rest)?;
        let kernel = Half::unpack(take(&mut rest)?);
        let user = Half::unpack(take(&mut rest)?);
        self.position = self.packed.len() - rest.len();
        Some(JoinedStack { time, kernel, user })
    }
}
