//! The kernel's events that are only shown.

use crate::providers::{
    CONFIG, CRITICAL_SECTION, EVENT_TRACE, FILE, Group, HEAP, IMAGE, MEMORY, PERF_INFO, PROCESS,
    REGISTRY, TCP, THREAD, UDP,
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
    FILE [79 "DeletePath", 80 "RenamePath", 81 "SetLinkPath"]
        since 3 {
            IrpPtr: pointer, FileObject: pointer, FileKey: pointer, ExtraInfo: size, TTID: u32,
            InfoClass: u32, FileName: utf16,
        };
    FILE [37 "MapFile", 38 "UnmapFile", 39 "MapFileDCStart", 40 "MapFileDCStop"]
        since 2 { ViewBase: pointer, FileKey: pointer, MiscInfo: x64, ViewSize: size };
    FILE [96 "PreOpInit", 97 "PostOpInit"]
        since 2 {
            RoutineAddr: pointer, FileObject: pointer, FileContext: pointer, IrpPtr: pointer,
            CallbackDataPtr: pointer, MajorFunction: u32,
        };
    FILE [98 "PreOpCompletion", 99 "PostOpCompletion"]
        since 2 {
            InitialTime: u64, RoutineAddr: pointer, FileObject: pointer, FileContext: pointer,
            IrpPtr: pointer, CallbackDataPtr: pointer, MajorFunction: u32,
        };
    FILE [100 "PreOpFailure", 101 "PostOpFailure"]
        since 2 {
            RoutineAddr: pointer, FileObject: pointer, FileContext: pointer, IrpPtr: pointer,
            CallbackDataPtr: pointer, MajorFunction: u32, Status: x32,
        };
    REGISTRY [10 "Create", 11 "Open", 12 "Delete", 13 "Query", 14 "SetValue", 15 "DeleteValue",
        16 "QueryValue", 17 "EnumerateKey", 18 "EnumerateValueKey", 19 "QueryMultipleValue",
        20 "SetInformation", 21 "Flush", 22 "KCBCreate", 23 "KCBDelete", 24 "KCBRundownBegin",
        25 "KCBRundownEnd", 26 "Virtualize", 27 "Close", 28 "SetSecurity", 29 "QuerySecurity"]
        since 2 { InitialTime: i64, Status: x32, Index: u32, KeyHandle: pointer, KeyName: utf16 }
        since 1 { Status: size, KeyHandle: pointer, ElapsedTime: i64, Index: u32, KeyName: utf16 }
        since 0 { Status: size, KeyHandle: pointer, ElapsedTime: i64, KeyName: utf16 };
    REGISTRY [34 "Counters"]
        since 2 {
            Counter1: u64, Counter2: u64, Counter3: u64, Counter4: u64, Counter5: u64,
            Counter6: u64, Counter7: u64, Counter8: u64, Counter9: u64, Counter10: u64,
            Counter11: u64,
        };
    REGISTRY [35 "Config"]
        since 2 { CurrentControlSet: u32 };
    TCP [17 "Fail"], UDP [17 "Fail"]
        since 2 { Proto: u16, FailureCode: u16 };
    CONFIG [11 "PhyDisk", 12 "LogDisk", 13 "NIC", 14 "Video", 15 "Services", 16 "Power",
        17 "Network", 21 "IRQ", 22 "PnP", 23 "IDEChannel", 25 "Platform"];
}
