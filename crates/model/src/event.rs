//! Events of a trace. Times are nanoseconds since the trace began, and may be negative.

use std::ops::Range;

use enumset::{EnumSet, EnumSetType};
use stackpipe_fields::Field;

use crate::{
    Activities, ActivityIndex, EventTypeId, ProcessId, RuntimeWork, StackId, TextId, ThreadId,
    Window, limits,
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

/// The meaning of an event, the same whichever format it came from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Detail {
    /// It has only its name and payload.
    #[default]
    Other,
    /// The profiling timer fired. With no stack recorded, the stack is the sample's own address.
    Sample {
        /// Timer ticks that it stands for; normally 1.
        count: u32,
        /// The timer's interval, or the measured time up to the next sample.
        period_ns: u64,
        /// What the CPU was doing.
        context: Context,
    },
    /// A sampler of all threads found this one outside managed code, or off its CPU.
    ExternalSample {
        /// The time from then on that it stands for.
        period_ns: u64,
    },
    /// A program's own event that starts or stops some work, such as a request.
    Activity {
        /// Which of the two.
        is_start: bool,
    },
    /// A hardware counter overflowed.
    CounterSample {
        /// The counter's name as Windows gives it, such as `CacheMisses`.
        counter: TextId,
        /// Hardware events per sample, 0 if not recorded.
        period: u64,
    },
    /// A CPU changed threads. The event's thread comes in (none where a compact record does not
    /// say), and the stack shows where it had been waiting.
    Switch {
        /// The thread that leaves.
        outgoing: ThreadId,
        /// The state it leaves in; see [`crate::thread_state`].
        state: u8,
        /// Its wait reason, which means something only if it leaves to wait.
        reason: u8,
    },
    /// A hardware counter as read by the switch that follows at the same time on the same CPU.
    Counter {
        /// The counter's name as Windows gives it, such as `InstructionRetired`.
        counter: TextId,
        /// The CPU's running total.
        total: u64,
    },
    /// The event's thread woke another. Where it is none, the waker is what runs on that CPU.
    Ready {
        /// The thread that can now run.
        readied: ThreadId,
        /// A DPC did it, so the event's thread is a bystander.
        from_dpc: bool,
    },
    /// A DPC or ISR ended. The stack is its routine alone.
    Interrupt {
        /// Which of the two.
        context: Context,
        /// How long it ran.
        duration_ns: u64,
    },
    /// `VirtualAlloc` or `VirtualFree`.
    Virtual {
        /// The process whose memory it is, which need not be the caller's.
        owner: ProcessId,
        /// What was done.
        flags: MemoryFlags,
        /// The first address.
        base: u64,
        /// Bytes.
        size: u64,
    },
    /// A native heap of the thread's process changed. A reallocation is a free and an allocation.
    Heap {
        /// What was done.
        action: HeapAction,
        /// The heap's handle.
        heap: u64,
        /// The block; 0 when a heap is destroyed.
        address: u64,
        /// Bytes allocated, else 0.
        size: u64,
    },
    /// Something that is simply counted and summed by stack.
    Cost(Cost),
    /// Work of the .NET runtime.
    Runtime(RuntimeWork),
}

/// A countable occurrence. Where two records describe one, it has the end's time and the start's
/// thread and stack, and it occurs once.
///
/// | class | subject | variant | bytes | duration |
/// |---|---|---|---|---|
/// | `GcAlloc` | type | [`variant::LARGE_OBJECT`] or none | since the last tick | |
/// | `Gc` | `Gen 2` | reason | | |
/// | `Exception` | type | message | | |
/// | `Contention` | | | | waited |
/// | `Disk` | file | [`variant::READ`], `WRITE`, `FLUSH` | moved | taken |
/// | `Fault` | file, if hard | [`variant::HARD`], `DEMAND_ZERO`, ... | read, if hard | taken, if hard |
/// | `FileIo` | file | `Create`, [`variant::READ`], ... | moved | taken, if its end was logged |
/// | `ImageLoad` | file | | image size | |
/// | `Network` | peer, as `address:port` | `TCP Send`, `UDP Receive`, ... | moved | |
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    /// One of the classes in the table above.
    pub class: Class,
    /// What it was about.
    pub subject: TextId,
    /// Which sort it was.
    pub variant: TextId,
    /// Its size.
    pub bytes: u64,
    /// The time it took.
    pub duration_ns: u64,
}

impl Cost {
    /// An occurrence of `class` that has nothing else.
    pub fn of(class: Class) -> Self {
        Self { class, subject: TextId::NONE, variant: TextId::NONE, bytes: 0, duration_ns: 0 }
    }
}

/// Values of [`Cost::variant`].
pub mod variant {
    /// An allocation on the large object heap.
    pub const LARGE_OBJECT: &str = "LargeObject";
    /// A disk read.
    pub const READ: &str = "Read";
    /// A disk write.
    pub const WRITE: &str = "Write";
    /// A disk flush.
    pub const FLUSH: &str = "Flush";
    /// A page was taken back from the standby list.
    pub const TRANSITION: &str = "Transition";
    /// A fresh page was first touched.
    pub const DEMAND_ZERO: &str = "DemandZero";
    /// A shared page was written to.
    pub const COPY_ON_WRITE: &str = "CopyOnWrite";
    /// A guard page was touched.
    pub const GUARD_PAGE: &str = "GuardPage";
    /// A page was read from disk.
    pub const HARD: &str = "Hard";
    /// An address was not accessible.
    pub const ACCESS_VIOLATION: &str = "AccessViolation";
}

/// What a CPU was running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Context {
    /// A thread's own code.
    #[default]
    Thread,
    /// A deferred procedure call.
    Dpc,
    /// An interrupt service routine.
    Isr,
}

impl Context {
    /// The key of the label that marks samples taken in a DPC or ISR.
    pub const LABEL: &str = "context";

    /// The value of that label.
    pub fn label(self) -> Option<&'static str> {
        match self {
            Self::Thread => None,
            Self::Dpc => Some("DPC"),
            Self::Isr => Some("ISR"),
        }
    }
}

/// The `MEM_*` flags of Windows. They combine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryFlags(pub u32);

impl MemoryFlags {
    /// Pages get backing.
    pub const COMMIT: Self = Self(0x1000);
    /// Addresses are set aside.
    pub const RESERVE: Self = Self(0x2000);
    /// Pages lose their backing.
    pub const DECOMMIT: Self = Self(0x4000);
    /// Addresses, and any backing, are given up.
    pub const RELEASE: Self = Self(0x8000);
    /// The content of pages is no longer needed.
    pub const RESET: Self = Self(0x8_0000);

    /// Whether `flag` is set.
    #[inline]
    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }
}

/// What happened on a native heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeapAction {
    /// A block was allocated.
    Alloc,
    /// A block was freed.
    Free,
    /// The heap and all of its blocks were freed.
    Destroy,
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

/// The sorts of events that a consumer can ask for. The numbers are those of the stream.
#[derive(Debug, EnumSetType, Hash, PartialOrd, Ord)]
pub enum Class {
    /// [`Detail::Other`].
    Other = 0,
    /// [`Detail::Sample`], unless idle.
    Sample = 1,
    /// [`Detail::Sample`] of the idle thread outside any DPC or ISR.
    IdleSample = 2,
    /// [`Detail::CounterSample`].
    CounterSample = 3,
    /// [`Detail::Switch`].
    Switch = 4,
    /// [`Detail::Counter`].
    Counter = 5,
    /// [`Detail::Ready`].
    Ready = 6,
    /// [`Detail::Interrupt`].
    Interrupt = 7,
    /// [`Detail::Virtual`].
    Virtual = 8,
    /// [`Detail::Heap`].
    Heap = 9,
    /// A [`Cost`]: a .NET allocation tick.
    GcAlloc = 10,
    /// A [`Cost`]: a .NET garbage collection.
    Gc = 11,
    /// A [`Cost`]: a .NET exception.
    Exception = 12,
    /// A [`Cost`]: a wait for a .NET lock.
    Contention = 13,
    /// A [`Cost`]: a disk operation.
    Disk = 14,
    /// A [`Cost`]: a page fault.
    Fault = 15,
    /// A [`Cost`]: an image load.
    ImageLoad = 16,
    /// A [`Cost`]: data sent or received over TCP or UDP.
    Network = 17,
    /// [`Detail::ExternalSample`].
    ExternalSample = 18,
    /// [`Detail::Activity`].
    Activity = 19,
    /// [`RuntimeWork::GcPause`].
    GcPause = 20,
    /// [`RuntimeWork::GcEnd`].
    GcEnd = 21,
    /// [`RuntimeWork::Jit`].
    Jit = 22,
    /// A [`Cost`]: an operation on a file. Unlike the others, it has the time of its start.
    FileIo = 23,
}

/// A set of [`Class`]es, built with `|`.
pub type Classes = EnumSet<Class>;

/// How the events of a class relate to each other and to time.
#[derive(Clone, Copy)]
struct Traits {
    is_state: bool,
    is_paired: bool,
    is_timed: bool,
}

impl Class {
    /// The classes that pass `test`, such as [`Self::is_state`].
    pub fn all_that(test: fn(Self) -> bool) -> Classes {
        Classes::all().iter().filter(|&class| test(class)).collect()
    }

    /// Whether an event changes a state that later ones rely on, so that a result from only some
    /// of the events is wrong, and not just smaller.
    #[inline]
    pub fn is_state(self) -> bool {
        self.traits().is_state
    }

    /// Whether two records can describe one event. The record that is not the event is read in
    /// this class, and ends as [`Class::Other`].
    #[inline]
    pub fn is_paired(self) -> bool {
        self.traits().is_paired
    }

    /// Whether an event is a wait, which weighs on all the time up to its end. One that ends after
    /// a window can so still count in it.
    #[inline]
    pub fn is_timed(self) -> bool {
        self.traits().is_timed
    }

    #[inline]
    fn traits(self) -> Traits {
        let plain = Traits { is_state: false, is_paired: false, is_timed: false };
        match self {
            Self::Switch | Self::Counter | Self::Ready | Self::Virtual | Self::Heap => {
                Traits { is_state: true, ..plain }
            }
            Self::Gc | Self::GcEnd | Self::Disk | Self::Fault | Self::FileIo => {
                Traits { is_paired: true, ..plain }
            }
            Self::Contention | Self::GcPause | Self::Jit => {
                Traits { is_paired: true, is_timed: true, ..plain }
            }
            Self::Other
            | Self::Sample
            | Self::IdleSample
            | Self::ExternalSample
            | Self::Activity
            | Self::CounterSample
            | Self::Interrupt
            | Self::GcAlloc
            | Self::Exception
            | Self::ImageLoad
            | Self::Network => plain,
        }
    }
}

impl Detail {
    /// The class of an event with this detail, on the idle thread or another.
    #[inline]
    pub fn class(&self, on_idle_thread: bool) -> Class {
        match self {
            Self::Other => Class::Other,
            Self::Sample { context: Context::Thread, .. } if on_idle_thread => Class::IdleSample,
            Self::Sample { .. } => Class::Sample,
            Self::ExternalSample { .. } => Class::ExternalSample,
            Self::Activity { .. } => Class::Activity,
            Self::CounterSample { .. } => Class::CounterSample,
            Self::Switch { .. } => Class::Switch,
            Self::Counter { .. } => Class::Counter,
            Self::Ready { .. } => Class::Ready,
            Self::Interrupt { .. } => Class::Interrupt,
            Self::Virtual { .. } => Class::Virtual,
            Self::Heap { .. } => Class::Heap,
            Self::Cost(cost) => cost.class,
            Self::Runtime(work) => work.class(),
        }
    }
}

/// What a consumer will look at. A reader gives exactly the classes asked for, and may give
/// stacks and names that were not. What it gives never depends on what else was asked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// The events wanted.
    pub classes: Classes,
    /// Those whose stacks are wanted.
    pub stacks: Classes,
    /// Types and payloads are wanted.
    pub named: bool,
    /// The classes that can do without them even so, which saves time.
    pub nameless: Classes,
    /// [`Recording::start_routines`](crate::Recording::start_routines) is wanted.
    pub start_routines: bool,
    /// The .NET rundown's list of methods is wanted as events too. It only serves to name frames,
    /// and can be half of a trace.
    pub method_rundown: bool,
    /// Where processes are selected, the names and stacks of others that wake them are wanted.
    pub wakers: bool,
    /// Events outside the selection are wanted too, because state builds from them. The consumer
    /// then applies the selection to its results.
    pub unselected: bool,
    /// A consumer of unselected events also leaves out the holes in the selected time. Any other
    /// is refused such a selection. It does not pass through [`Self::and`].
    pub minds_holes: bool,
    /// The classes without which the result would be wrong, so that a stream from which they were
    /// cut is refused. [`Class::Other`] stands for names and payloads.
    pub required: Classes,
}

impl Needs {
    /// Every event that the input has, with all that is known of it, but for the method rundown.
    pub fn everything() -> Self {
        let all = Self::with_stacks(Classes::all());
        Self { named: true, start_routines: true, required: Classes::empty(), ..all }
    }

    /// These needs with types and payloads, for a consumer that picks among the events by name.
    pub fn by_name(self) -> Self {
        Self { named: true, required: Class::Other.into(), ..self }
    }

    /// Events of `classes`, without stacks.
    pub fn only(classes: impl Into<Classes>) -> Self {
        let classes = classes.into();
        Self { classes, required: classes, ..Self::default() }
    }

    /// Events of `classes`, with their stacks.
    pub fn with_stacks(classes: impl Into<Classes>) -> Self {
        let classes = classes.into();
        Self { stacks: classes, ..Self::only(classes) }
    }

    /// These needs with the events outside the selection.
    pub fn with_unselected(self) -> Self {
        Self { unselected: true, ..self }
    }

    /// These needs, of a consumer that applies [`Selected::time`](crate::Selected::time) itself.
    pub fn minding_holes(self) -> Self {
        Self { minds_holes: true, ..self }
    }

    /// What either needs.
    pub fn and(self, other: Self) -> Self {
        Self {
            classes: self.classes | other.classes,
            stacks: self.stacks | other.stacks,
            named: self.named || other.named,
            nameless: self.nameless & other.nameless,
            start_routines: self.start_routines || other.start_routines,
            method_rundown: self.method_rundown || other.method_rundown,
            wakers: self.wakers || other.wakers,
            unselected: self.unselected || other.unselected,
            minds_holes: false,
            required: self.required | other.required,
        }
    }
}
