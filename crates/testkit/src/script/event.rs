//! What can happen in a script.

use crate::etl::kernel::{Context, Disk, Fault, Heap, Image};
use crate::etl::tracelogging::Value;
use crate::etl::{Life, Record};

/// Something that happens on a thread.
#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// Microseconds since the trace began. Stacks are matched by time and thread, so events of
    /// one thread that have stacks need different times.
    pub time: u64,
    /// Where it happens.
    pub cpu: u16,
    /// Its thread: for a switch the incoming one, for a wake-up the waker. 0 is idle.
    pub tid: u32,
    /// Frames joined by `;`, root first; empty for none. The leaf is the event's own address.
    ///
    /// | Frame | Is | Reads back without PDBs as |
    /// |---|---|---|
    /// | `oven!bake` | jitted code, which the trace names | `oven!bake` |
    /// | `oven.exe!bake`, `ntdll!start` | code in an image | `oven!?`, `ntdll!?` |
    /// | `nt!copy`, `disk.sys!read` | kernel code | `ntoskrnl!?`, `disk!?` |
    /// | `oven.exe!0x1a2b` | an offset in an image | `oven!?` |
    /// | `0x7ff01234` | an address | whatever lies there |
    ///
    /// Images and methods are announced when first used. A stack is whole if its root is in
    /// `ntdll`.
    pub stack: String,
    /// If not, no stack is recorded, and only the leaf is used.
    pub walked: bool,
    /// What happens.
    pub action: Action,
}

/// What happens in an [`Event`]. Durations are microseconds, and end at the event's time.
/// xperf text leaves out the .NET actions, counter samples, stack keys and raw records.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each variant's text covers its fields")]
pub enum Action {
    /// A process starts, ends or is listed.
    Process { life: Life, pid: u32, parent: u32, name: String, command_line: String },
    /// The event's thread starts, ends or is listed. The leaf is its start routine.
    Thread { life: Life, pid: u32, name: String },
    /// The event's thread gets a name.
    ThreadName(String),
    /// An image of a process, or of the kernel if `pid` is 0. Later frames can use its file name.
    Image { life: Life, pid: u32, image: Image },
    /// Sampling starts on a source: 0 is the timer, whose interval is in units of 100 ns.
    Interval { source: u16, interval: u32, name: String },
    /// A timer sample.
    Sample(Context),
    /// A sample of the hardware counter with this source number.
    CounterSample(u16),
    /// The event's thread replaces `outgoing`, which leaves with a [`state`] and [`reason`].
    /// `counters` are the CPU's running totals of [`Options::counters`](crate::Options::counters).
    Switch { outgoing: u32, state: u8, reason: u8, counters: Vec<u64> },
    /// The event's thread, or a DPC on top of it, wakes another.
    Ready { readied: u32, from_dpc: bool },
    /// A DPC or ISR ends. The leaf is its routine.
    Interrupt { context: Context, duration: u64 },
    /// `VirtualAlloc` or `VirtualFree` in the process `owner`, with [`mem`] flags.
    Virtual { owner: u32, base: u64, size: u64, flags: u32 },
    /// The heap with this handle changes.
    Heap(u64, Heap),
    /// A page fault at an address.
    Fault(Fault, u64),
    /// The read of a hard fault ends.
    HardFault { file: String, bytes: u32, duration: u64 },
    /// A disk operation is issued.
    DiskStart { kind: Disk, irp: u64 },
    /// The operation with the same `irp` completes.
    DiskEnd { kind: Disk, irp: u64, file: String, bytes: u32, duration: u64 },
    /// A .NET allocation tick.
    AllocationTick { type_name: String, bytes: u64, large: bool },
    /// A .NET garbage collection starts.
    GcStart { number: u32, generation: u32, reason: u32 },
    /// A .NET garbage collection ends.
    GcEnd { number: u32, generation: u32 },
    /// A .NET exception.
    Exception { type_name: String, message: String },
    /// The thread starts to wait for a .NET lock.
    ContentionStart,
    /// The thread gets the lock.
    ContentionStop,
    /// A TraceLogging event. In xperf text it is named `provider/name/win:Info`.
    Logged { provider: String, name: String, fields: Vec<(String, Value)> },
    /// The frames, as one stack record for the thread's event at an earlier time.
    StackOf(u64),
    /// Half of the stack of the thread's event at an earlier time, as a key.
    KeyOf { time: u64, key: u64, user: bool },
    /// The frames are what this key stood for until now.
    KeyDeleted(u64),
    /// Any record. It gets the event's thread and process, and the stack that suits its header.
    Raw(Record),
}

impl Action {
    /// Whether Windows can record a stack for it.
    pub(super) fn owns_stack(&self) -> bool {
        use Action::*;
        !matches!(
            self,
            Thread { .. } | Interrupt { .. } | StackOf(_) | KeyOf { .. } | KeyDeleted(_)
        )
    }
}

/// States in which a thread leaves a CPU.
pub mod state {
    /// It could still run.
    pub const READY: u8 = 1;
    /// The state of the idle thread.
    pub const RUNNING: u8 = 2;
    /// It has exited.
    pub const TERMINATED: u8 = 4;
    /// It waits.
    pub const WAITING: u8 = 5;
}

/// Common wait reasons.
pub mod reason {
    /// A wait inside the kernel, as for I/O.
    pub const EXECUTIVE: u8 = 0;
    /// `Sleep`.
    pub const DELAY_EXECUTION: u8 = 4;
    /// A wait for a handle.
    pub const USER_REQUEST: u8 = 6;
    /// A thread pool waits for work.
    pub const QUEUE: u8 = 15;
    /// The time slice ended.
    pub const QUANTUM_END: u8 = 30;
    /// A thread of higher priority took the CPU.
    pub const PREEMPTED: u8 = 32;
    /// A wait for a slim lock or condition variable.
    pub const ALERT_BY_THREAD_ID: u8 = 37;
}

/// The `MEM_*` flags.
pub mod mem {
    /// Pages get backing.
    pub const COMMIT: u32 = 0x1000;
    /// Addresses are set aside.
    pub const RESERVE: u32 = 0x2000;
    /// Pages lose their backing.
    pub const DECOMMIT: u32 = 0x4000;
    /// Addresses are given up.
    pub const RELEASE: u32 = 0x8000;
    /// The content of pages is no longer needed.
    pub const RESET: u32 = 0x8_0000;
}
