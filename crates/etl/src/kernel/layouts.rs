//! The kernel's events that are only shown.

use crate::providers::{
    CONFIG, CRITICAL_SECTION, EVENT_TRACE, FILE, Group, HEAP, IMAGE, MEMORY, PERF_INFO, PROCESS,
    THREAD,
};

stackpipe_fields::layouts! {
    pub(crate) const LAYOUTS: Group;

    EVENT_TRACE [5 "Extension", 32 "EndExtension"]
        since 0 {
            GroupMask1: u32, GroupMask2: u32, GroupMask3: u32, GroupMask4: u32, GroupMask5: u32,
            GroupMask6: u32, GroupMask7: u32, GroupMask8: u32, KernelEventVersion: u32,
        };
    EVENT_TRACE [8 "RundownComplete", 80 "PartitionInfo"];
    PROCESS [11 "Terminate", 32 "PerfCtr", 33 "PerfCtrRundown"]
        since 0 { ProcessID: u32 };
    THREAD [41 "SpinLock"]
        since 0 {
            SpinLockAddress: pointer, CallerAddress: pointer, AcquireTime: u64, ReleaseTime: u64,
            WaitTimeInCycles: u32, SpinCount: u32, ThreadID: u32, InterruptCount: u32, Irql: u8,
            AcquireDepth: u8, Flags: x8, Reserved: x8[5],
        };
    THREAD [43 "Resource"]
        since 0 {
            AcquireTime: u64, HoldTime: u64, WaitTime: u64, MaxRecursionDepth: u32, ThreadID: u32,
            Resource: pointer, Action: x32, ContentionDelta: u32,
        };
    CRITICAL_SECTION [34 "Collision"]
        since 0 { LockCount: u32, SpinCount: u32, OwningThread: pointer, CritSecAddr: pointer };
    IMAGE [33 "KernelBase"]
        since 0 { ImageBase: pointer };
    PERF_INFO [51 "SysClEnter"]
        since 0 { SysCallAddress: pointer };
    PERF_INFO [52 "SysClExit"]
        since 0 { SysCallNtStatus: x32 };
    PERF_INFO [34 "Mark"]
        since 0 { Message: ansi };
    MEMORY [128 "VirtualAllocDCStart", 129 "VirtualAllocDCStop"]
        since 0 { BaseAddr: pointer, Length: size, ProcessID: u32, Flags: x32, CommitSize: size };
    HEAP [32 "Create"]
        since 0 { HeapHandle: pointer, HeapFlags: x32 };
    FILE [64 "Create", 65 "Cleanup", 66 "Close", 67 "Read", 68 "Write", 76 "OperationEnd"];
    CONFIG [11 "PhyDisk", 12 "LogDisk", 13 "NIC", 14 "Video", 15 "Services", 16 "Power",
        17 "Network", 21 "IRQ", 22 "PnP", 23 "IDEChannel", 25 "Platform"];
}
