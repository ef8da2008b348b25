//! What analyses read of an event.

use crate::{Class, ProcessId, RuntimeWork, TextId, ThreadId};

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
