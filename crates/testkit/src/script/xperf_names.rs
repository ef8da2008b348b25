//! The fixed words of xperf dumper text.

use super::mem;

/// Row types that share their columns, and those columns after `TimeStamp`.
/// `@` stands for the process and thread columns.
#[rustfmt::skip]
pub(super) const COLUMNS: &[(&str, &str)] = &[
    ("P-Start P-DCStart", "Process Name ( PID), ParentPID, SessionID, UniqueKey, DirectoryTableBase, \
        Flags, UserSid, Command Line, Package Full Name, Package Relative Application Id"),
    ("P-End P-DCEnd", "Process Name ( PID), ParentPID, SessionID, UniqueKey, Status, \
        DirectoryTableBase, Flags, UserSid, Command Line, Package Full Name, \
        Package Relative Application Id"),
    ("T-Start T-End T-DCStart T-DCEnd", "@, StackBase, StackLimit, UsrStkBase, UsrStkLmt, TebBase, \
        SubProcessTag, BasePri, PagePri, IoPri, Flags, Image!Function"),
    ("ThreadName", "@, ThreadName"),
    ("I-Start I-End I-DCStart I-DCEnd", "Process Name ( PID), BaseAddr, EndAddr, Checksum, \
        TimeDateStamp, DefaultBase, FileName"),
    ("ProfileFreq-DCStart", "@, Source, New Interval, Old Interval"),
    ("SampledProfile", "@, PrgrmCtr, CPU, ThreadStartImage!Function, Image!Function, Count, \
        SampledProfile type"),
    ("Stack", "ThreadID, No., Address, Image!Function"),
    ("CSwitch", "New Process Name ( PID), New TID, NPri, NQnt, TmSinceLast, WaitTime, \
        Old Process Name ( PID), Old TID, OPri, OQnt, OldState, Wait Reason, Swapable, InSwitchTime, \
        CPU, IdealProc, OldRemQnt, NewPriDecr, PrevCState"),
    ("ReadyThread", "@, Rdy Process Name ( PID), Rdy TID, AdjustReason, AdjustIncrement, CPU, InDPC"),
    ("DPC", "ElapsedTime, CPU, ServiceAddr, Image!Function"),
    ("Interrupt", "ElapsedTime, CPU, Vector, MessageIndex, Status, ServiceAddr, Image!Function"),
    ("VirtualAlloc VirtualFree", "Process Name ( PID), BaseAddr, EndAddr, Flags"),
    ("HeapCreate", "@, HeapHandle, Flags"),
    ("HeapDestroy", "@, HeapHandle"),
    ("HeapAlloc", "@, HeapHandle, Address, Size, Source"),
    ("HeapFree", "@, HeapHandle, Address, __Reserved, Source"),
    ("HeapRealloc", "@, HeapHandle, NewAddress, OldAddress, NewSize, OldSize, Source"),
    ("PageFault", "@, VirtualAddr, PrgrmCtr, Type"),
    ("HardFault", "@, VirtualAddr, ByteOffset, IOSize, ElapsedTime, FileObject, FileName, \
        Hardfaulted Address Information"),
    ("DiskReadInit DiskWriteInit DiskFlushInit", "@, IrpPtr"),
    ("DiskRead DiskWrite", "@, CPU, IrpPtr, ByteOffset, IOSize, ElapsedTime, DiskNum, IrpFlags, \
        DiskSvcTime, I/O Pri, VolSnap, FileObject, FileName"),
    ("DiskFlush", "@, CPU, IrpPtr, ElapsedTime, DiskNum, IrpFlags, DiskSvcTime, I/O Pri"),
];

/// The columns that precede the fields of a provider's event.
pub(super) const PROVIDER_COLUMNS: &str =
    "@, CPU, etw:ActivityId, etw:Related ActivityId, etw:UserSid, etw:SessionId";

#[rustfmt::skip]
const STATES: &[&str] = &[
    "Initialized", "Ready", "Running", "Standby", "Terminated", "Waiting", "Transition",
    "DeferredReady",
];

const REASONS: &str = "Executive FreePage PageIn PoolAllocation DelayExecution Suspended \
    UserRequest WrExecutive WrFreePage WrPageIn WrPoolAllocation WrDelayExecution WrSuspended \
    WrUserRequest WrEventPair WrQueue WrLpcReceive WrLpcReply WrVirtualMemory WrPageOut \
    WrRendezvous WrKeyedEvent WrTerminated WrProcessInSwap WrCpuRateControl WrCalloutStack \
    WrKernel WrResource WrPushLock WrMutex WrQuantumEnd WrDispatchInt WrPreempted \
    WrYieldExecution WrFastMutex WrGuardedMutex WrRundown WrAlertByThreadId WrDeferredPreempt";

const OUT_OF_RANGE: &str = "<out of range>";

pub(super) fn state(number: u8) -> &'static str {
    STATES.get(usize::from(number)).unwrap_or(&OUT_OF_RANGE)
}

pub(super) fn reason(number: u8) -> &'static str {
    REASONS.split(' ').nth(number.into()).unwrap_or(OUT_OF_RANGE)
}

pub(super) fn memory_flags(flags: u32) -> String {
    let words = [
        (mem::RESERVE, "RESERVE"),
        (mem::COMMIT, "COMMIT"),
        (mem::DECOMMIT, "DECOMMIT"),
        (mem::RELEASE, "RELEASE"),
        (mem::RESET, "RESET"),
    ];
    let set = words.iter().filter(|(flag, _)| flags & flag != 0);
    set.map(|(_, word)| *word).collect::<Vec<_>>().join(" ")
}
