//! Events as a file gives them: with the operating system's ids, and without stacks.

use std::ops::Range;

use stackpipe_model::{
    ActivityIndex, Class, Collection, Context, HeapAction, MemoryFlags, variant,
};

use crate::{BlobId, CompiledMethod, FileLogger, FileOperation, GcStep};

/// A process or thread id that the record does not give.
pub const NO_ID: u32 = u32::MAX;

/// One event, before anything was looked up for it.
#[derive(Clone, Debug)]
pub struct RawEvent {
    /// Nanoseconds since the trace began.
    pub time: i64,
    /// Its CPU, or [`Self::NO_CPU`].
    pub cpu: u16,
    /// The thread that owns its stack, or [`NO_ID`].
    pub tid: u32,
    /// Its process, or [`NO_ID`]. The thread's own record takes precedence.
    pub pid: u32,
    /// Which stacks can be its own.
    pub owner: StackOwner,
    /// Its meaning.
    pub detail: RawDetail,
    /// Its stack, if its `owner` is [`StackOwner::Given`].
    pub stack: BlobId,
    /// What [`Collector::activity`](crate::Collector::activity) gave for it.
    pub activity: ActivityIndex,
    pub(crate) event_type: BlobId,
    pub(crate) payload: Range<u32>,
}

impl RawEvent {
    /// A CPU that the record does not give.
    pub const NO_CPU: u16 = u16::MAX;

    /// An event that owns a stack which the kernel walked.
    #[inline]
    pub fn new(time: i64, cpu: u16, tid: u32, pid: u32, detail: RawDetail) -> Self {
        Self {
            time,
            cpu,
            tid,
            pid,
            owner: StackOwner::Walked,
            detail,
            stack: BlobId::NONE,
            activity: ActivityIndex::UNKNOWN,
            event_type: BlobId::NONE,
            payload: 0..0,
        }
    }
}

/// Events of several kinds can share a thread and a time, so each says which stacks can be its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StackOwner {
    /// None.
    Never,
    /// One that the kernel logged as a separate record.
    Walked,
    /// One in its own header, or one that the .NET runtime logged after it.
    Own,
    /// Only [`RawEvent::stack`], in a format that ties each stack to its event.
    Given,
}

/// What becomes a [`Detail`](stackpipe_model::Detail), whose variants document the fields.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the fields mirror those of `Detail`")]
pub enum RawDetail {
    /// Anything else.
    Other,
    /// `leaf` is a stack of one frame, for formats that name the address `ip`.
    Sample { ip: u64, leaf: BlobId, count: u32, context: Context },
    /// A sample that has no address besides its stack. `duration_ns` is what
    /// [`Collector::measure_samples`](crate::Collector::measure_samples) or the file gives.
    ThreadSample { is_external: bool, duration_ns: Option<u64> },
    /// The start or stop of some work.
    Activity { is_start: bool },
    /// `source` is that of an [`Interval`](crate::Interval).
    CounterSample { ip: u64, leaf: BlobId, source: u32 },
    /// The last switch of a compact batch has no incoming thread yet.
    Switch { outgoing: u32, state: u8, reason: u8 },
    /// `index` is the position in
    /// [`Definitions::counter_names`](crate::Definitions::counter_names).
    Counter { index: u16, total: u64 },
    /// A wake-up.
    Ready { readied: u32, from_dpc: bool },
    /// `leaf` is as for a sample.
    Interrupt { routine: u64, leaf: BlobId, context: Context, duration_ns: u64 },
    /// The event's `pid` need not be the owner.
    Virtual { owner: u32, flags: MemoryFlags, base: u64, size: u64 },
    /// A heap operation.
    Heap { action: HeapAction, heap: u64, address: u64, size: u64 },
    /// A .NET allocation tick; `bytes` can be nonsense in old runtimes.
    GcAlloc { bytes: i64, large: bool, type_name: BlobId },
    /// A collection starts. Some runtimes log that twice.
    Gc(Collection),
    /// Another record about a collection.
    GcStep(GcStep),
    /// The runtime begins to compile a method.
    JitStart { method_id: u64, il_bytes: u32 },
    /// It has compiled one. `name` is its type and its name, with a zero between them.
    JitEnd { compiled: CompiledMethod, name: BlobId },
    /// A [`Cost`](stackpipe_model::Cost) that one record gives in full.
    Cost { class: Class, subject: BlobId, variant: BlobId, bytes: u64 },
    /// A thread begins to wait for a .NET lock.
    ContentionStart,
    /// It has the lock. Newer runtimes give the duration.
    ContentionStop { duration_ns: Option<u64> },
    /// A disk operation begins. It has the stack, and `irp` leads to its end.
    DiskStart { irp: u64 },
    /// A disk operation ends. `file` is a key of [`Definitions::files`](crate::Definitions::files).
    Disk { kind: DiskKind, irp: u64, file: u64, bytes: u32, duration_ns: u64 },
    /// A [`FileRequest`](crate::FileRequest) that opens a file. As one value, a request would make
    /// every event larger.
    FileOpen { logger: FileLogger, irp: u64, object: u64, path: BlobId },
    /// Any other request.
    FileUse {
        operation: FileOperation,
        logger: FileLogger,
        irp: u64,
        object: u64,
        key: u64,
        bytes: u32,
    },
    /// A page fault, without cost.
    Fault { kind: FaultKind },
    /// A hard fault, with its cost.
    HardFault { file: u64, bytes: u32, duration_ns: u64 },
    /// An image load.
    ImageLoad { path: BlobId, size: u64 },
}

/// What a disk did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DiskKind {
    /// It read.
    Read,
    /// It wrote.
    Write,
    /// It flushed its cache.
    Flush,
}

/// Why a page faulted; see [`variant`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "`variant` documents each")]
pub enum FaultKind {
    Transition,
    DemandZero,
    CopyOnWrite,
    GuardPage,
    Hard,
    AccessViolation,
}

impl DiskKind {
    pub(crate) fn variant(self) -> &'static str {
        match self {
            Self::Read => variant::READ,
            Self::Write => variant::WRITE,
            Self::Flush => variant::FLUSH,
        }
    }
}

impl FaultKind {
    /// All of them, in the order of their opcodes.
    pub const ALL: [Self; 6] = [
        Self::Transition,
        Self::DemandZero,
        Self::CopyOnWrite,
        Self::GuardPage,
        Self::Hard,
        Self::AccessViolation,
    ];

    /// Its name.
    pub fn variant(self) -> &'static str {
        match self {
            Self::Transition => variant::TRANSITION,
            Self::DemandZero => variant::DEMAND_ZERO,
            Self::CopyOnWrite => variant::COPY_ON_WRITE,
            Self::GuardPage => variant::GUARD_PAGE,
            Self::Hard => variant::HARD,
            Self::AccessViolation => variant::ACCESS_VIOLATION,
        }
    }
}
