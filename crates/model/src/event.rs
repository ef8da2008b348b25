//! Events of a trace. Times are nanoseconds since the trace began, and may be negative.

use std::ops::Range;

use stackpipe_fields::Field;

use crate::{
    Activities, ActivityIndex, Class, Cost, Detail, EventTypeId, StackId, ThreadId, Window, limits,
};

/// One event, with its stack joined to it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Event {
    /// When it was logged. For something that took time, this is its end.
    pub time: i64,
    /// The CPU that logged it, where known.
    pub cpu: Option<u16>,
    /// The thread that it is about; for a switch, the incoming one.
    pub thread: ThreadId,
    /// Its stack, under a `BROKEN` root unless `stack_state` is whole or absent.
    pub stack: StackId,
    /// How far the stack can be believed.
    pub stack_state: StackState,
    /// What analyses read.
    pub detail: Detail,
    /// Its name and layout, if [`Needs::named`] asked for them. An event that only repeats part of
    /// a neighbouring record, such as a counter value, has none.
    pub event_type: EventTypeId,
    /// Its fields as recorded: a range of [`EventBatch::payloads`].
    pub payload: Range<u32>,
    /// Its place in [`EventBatch::activities`], if [`Needs::named`] asked.
    pub activity: ActivityIndex,
}

impl Event {
    /// The time that a cost or some work of the runtime took. For other events it is empty.
    #[inline]
    pub fn window(&self) -> Window {
        let duration_ns = match self.detail {
            Detail::Cost(cost) => cost.duration_ns,
            Detail::Runtime(work) => work.duration_ns(),
            _ => 0,
        };
        let duration = duration_ns.min(limits::TIME_NS as u64) as i64;
        if let Detail::Cost(Cost { class: Class::FileIo, .. }) = self.detail {
            return Window { start: self.time, end: self.time.saturating_add(duration) };
        }
        Window { start: self.time.saturating_sub(duration), end: self.time }
    }
}

/// Events in time order.
#[derive(Clone, Debug, Default)]
pub struct EventBatch {
    /// The events.
    pub events: Vec<Event>,
    /// Their payloads.
    pub payloads: Vec<u8>,
    /// Their activity ids.
    pub activities: Activities,
}

impl EventBatch {
    /// The payload of one of the events; [`stackpipe_fields`] decodes it.
    #[inline]
    pub fn payload(&self, event: &Event) -> &[u8] {
        &self.payloads[event.payload.start as usize..event.payload.end as usize]
    }

    /// Takes the events out, and leaves room for as many.
    pub fn take(&mut self) -> Self {
        let empty = Self {
            events: Vec::with_capacity(self.events.capacity()),
            payloads: Vec::with_capacity(self.payloads.capacity()),
            activities: Activities::default(),
        };
        std::mem::replace(self, empty)
    }

    /// Empties the batch.
    pub fn clear(&mut self) {
        self.events.clear();
        self.payloads.clear();
        self.activities.0.clear();
    }
}

/// The name and layout that events of one type share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct EventType {
    /// The provider's name, else its GUID.
    pub provider: String,
    /// The event's name, else its number.
    pub name: String,
    /// The fields of the payload, as far as they are known.
    pub fields: Vec<Field>,
}

impl EventType {
    /// `provider/name`, or the name alone where no provider is known.
    pub fn full_name(&self) -> String {
        match self.provider.as_str() {
            "" => self.name.clone(),
            provider => format!("{provider}/{}", self.name),
        }
    }
}

/// How far an event's stack can be believed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StackState {
    /// None was recorded, or none was asked for. A sample still has its own address.
    #[default]
    Absent,
    /// It reaches the start of its thread.
    Whole,
    /// The user half of a kernel stack never came.
    NoUserHalf,
    /// The walk stopped at the depth limit of Windows.
    TooDeep,
    /// The walk stopped short of the thread's start.
    Unrooted,
    /// Part of it is a stack key that the trace does not define.
    UndefinedKey,
    /// It contradicts its event, so it was left out.
    Untrusted,
    /// Part of it is a stack key in a trace whose keys lead to wrong stacks, and was left out.
    UnreliableKey,
}

impl StackState {
    /// Every state, in order of its number.
    pub const ALL: [Self; 8] = [
        Self::Absent,
        Self::Whole,
        Self::NoUserHalf,
        Self::TooDeep,
        Self::Unrooted,
        Self::UndefinedKey,
        Self::Untrusted,
        Self::UnreliableKey,
    ];

    /// The state in words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Absent => "no stack recorded",
            Self::Whole => "whole",
            Self::NoUserHalf => "user half missing",
            Self::TooDeep => "cut at the depth limit",
            Self::Unrooted => "does not reach the thread start",
            Self::UndefinedKey => "stack key never defined",
            Self::Untrusted => "untrusted: contradicts its event",
            Self::UnreliableKey => "untrusted: stack key cannot be verified",
        }
    }
}
