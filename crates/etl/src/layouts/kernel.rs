//! The kernel's events, and those that merging adds.

use super::Provider::{Guid, Kernel};
use super::{Layout, layout};
use crate::providers::group::*;
use crate::providers::{IMAGE_ID, MACHINE, SCHEMAS};

#[rustfmt::skip]
pub(super) const LAYOUTS: &[Layout] = &[
    layout(Kernel(EVENT_TRACE), &[(0, "Header")], &[(0,
        "BufferSize:u32 Version:u32 ProviderVersion:u32 NumberOfProcessors:u32 EndTime:filetime TimerResolution:u32
         MaxFileSize:u32 LogFileMode:u32 BuffersWritten:u32 StartBuffers:u32 PointerSize:u32 EventsLost:u32 CPUSpeed:u32
         LoggerNamePointer:pointer LogFileNamePointer:pointer TimeZone:x8[176] BootTime:filetime PerfFreq:u64
         StartTime:filetime ReservedFlags:u32 BuffersLost:u32 SessionName:utf16 LogFileName:utf16")]),
    layout(Kernel(EVENT_TRACE), &[(5, "Extension"), (32, "EndExtension")], &[(0,
        "GroupMask1:u32 GroupMask2:u32 GroupMask3:u32 GroupMask4:u32 GroupMask5:u32 GroupMask6:u32 GroupMask7:u32
         GroupMask8:u32 KernelEventVersion:u32")]),
    layout(Kernel(EVENT_TRACE), &[(8, "RundownComplete"), (80, "PartitionInfo")], &[]),

    layout(Kernel(PROCESS), &[(1, "Start"), (2, "Stop"), (3, "DCStart"), (4, "DCStop"), (39, "Defunct")], &[
        (1, "PageDirectoryBase:pointer ProcessID:u32 ParentID:u32 SessionID:i32 ExitStatus:i32 UserSID:sid
             ImageFileName:ansi"),
        (2, "UniqueProcessKey:pointer ProcessID:u32 ParentID:u32 SessionID:i32 ExitStatus:i32 UserSID:sid
             ImageFileName:ansi CommandLine:utf16"),
        (3, "UniqueProcessKey:pointer ProcessID:u32 ParentID:u32 SessionID:i32 ExitStatus:i32 PageDirectoryBase:pointer
             UserSID:sid ImageFileName:ansi CommandLine:utf16"),
        (4, "UniqueProcessKey:pointer ProcessID:u32 ParentID:u32 SessionID:i32 ExitStatus:i32 PageDirectoryBase:pointer
             Flags:x32 UserSID:sid ImageFileName:ansi CommandLine:utf16 PackageFullName:utf16 ApplicationID:utf16
             ExitTime:filetime")]),
    layout(Kernel(PROCESS), &[(11, "Terminate"), (32, "PerfCtr"), (33, "PerfCtrRundown")], &[(0, "ProcessID:u32")]),

    layout(Kernel(THREAD), &[(1, "Start"), (2, "Stop"), (3, "DCStart"), (4, "DCStop")], &[
        (0, "ThreadID:u32 ProcessID:u32"),
        (1, "ProcessID:u32 ThreadID:u32 StackBase:pointer StackLimit:pointer UserStackBase:pointer
             UserStackLimit:pointer StartAddr:pointer Win32StartAddr:pointer WaitMode:i8"),
        (2, "ProcessID:u32 ThreadID:u32 StackBase:pointer StackLimit:pointer UserStackBase:pointer
             UserStackLimit:pointer StartAddr:pointer Win32StartAddr:pointer TebBase:pointer SubProcessTag:u32"),
        (3, "ProcessID:u32 ThreadID:u32 StackBase:pointer StackLimit:pointer UserStackBase:pointer
             UserStackLimit:pointer Affinity:pointer Win32StartAddr:pointer TebBase:pointer SubProcessTag:u32
             BasePriority:u8 PagePriority:u8 IoPriority:u8 ThreadFlags:u8 ThreadName:utf16")]),
    layout(Kernel(THREAD), &[(72, "SetName")], &[(0, "ProcessID:u32 ThreadID:u32 ThreadName:utf16")]),
    layout(Kernel(THREAD), &[(36, "CSwitch")], &[(0,
        "NewThreadID:u32 OldThreadID:u32 NewThreadPriority:i8 OldThreadPriority:i8 PreviousCState:u8
         NewThreadPriorityDecrement:i8 OldThreadWaitReason:u8 OldThreadWaitMode:x8 OldThreadState:u8
         OldThreadWaitIdealProcessor:u8 NewThreadWaitTime:u32 OldThreadRemainingQuantum:i32")]),
    // Not the record's own layout, but that of each switch taken out of it.
    layout(Kernel(THREAD), &[(37, "CompactCSwitch")], &[(0, "OldThreadID:u32 OldThreadState:u8 OldThreadWaitReason:u8")]),
    layout(Kernel(THREAD), &[(50, "ReadyThread")], &[(0,
        "AwakenedThreadID:u32 AdjustReason:i8 AdjustIncrement:i8 Flags:x8 Reserved:u8")]),
    layout(Kernel(THREAD), &[(41, "SpinLock")], &[(0,
        "SpinLockAddress:pointer CallerAddress:pointer AcquireTime:u64 ReleaseTime:u64 WaitTimeInCycles:u32
         SpinCount:u32 ThreadID:u32 InterruptCount:u32 Irql:u8 AcquireDepth:u8 Flags:x8 Reserved:x8[5]")]),
    layout(Kernel(THREAD), &[(43, "Resource")], &[(0,
        "AcquireTime:u64 HoldTime:u64 WaitTime:u64 MaxRecursionDepth:u32 ThreadID:u32 Resource:pointer Action:x32
         ContentionDelta:u32")]),
    layout(Kernel(23), &[(34, "Collision")], &[(0, "LockCount:u32 SpinCount:u32 OwningThread:pointer CritSecAddr:pointer")]),

    layout(Kernel(IMAGE), &[(10, "Load"), (2, "Unload"), (3, "DCStart"), (4, "DCStop")], &[
        (0, "ImageBase:pointer ImageSize:u32 FileName:utf16"),
        (1, "ImageBase:pointer ImageSize:size ProcessID:u32 FileName:utf16"),
        (2, "ImageBase:pointer ImageSize:size ProcessID:u32 ImageChecksum:u32 TimeDateStamp:u32 Reserved0:u32
             DefaultBase:pointer Reserved:x8[16] FileName:utf16"),
        (3, "ImageBase:pointer ImageSize:size ProcessID:u32 ImageChecksum:u32 TimeDateStamp:u32 SignatureLevel:u8
             SignatureType:u8 Reserved0:u16 DefaultBase:pointer Reserved:x8[16] FileName:utf16")]),
    layout(Kernel(IMAGE), &[(33, "KernelBase"), (34, "HypercallPage")], &[(0, "ImageBase:pointer")]),

    layout(Kernel(PERF_INFO), &[(46, "Sample")], &[(0, "InstructionPointer:pointer ThreadID:u32 Count:u16 Flags:x8 Rank:u8")]),
    layout(Kernel(PERF_INFO), &[(47, "PMCSample")], &[(0, "InstructionPointer:pointer ThreadID:u32 ProfileSource:u16 Reserved:u16")]),
    layout(Kernel(PERF_INFO), &[(48, "PMCConfig")], &[(0, "CounterCount:u32 CounterNames:utf16[CounterCount]")]),
    layout(Kernel(PERF_INFO), &[(72, "SetInterval"), (73, "CollectionStart"), (74, "CollectionEnd")], &[
        (0, "SampleSource:u32 NewInterval:u32 OldInterval:u32"),
        (3, "SampleSource:u32 NewInterval:u32 OldInterval:u32 SourceName:utf16")]),
    layout(Kernel(PERF_INFO), &[(66, "ThreadedDPC"), (68, "DPC"), (69, "TimerDPC")], &[(0, "InitialTime:u64 Routine:pointer")]),
    layout(Kernel(PERF_INFO), &[(67, "ISR"), (50, "ISRMsi")], &[(0,
        "InitialTime:u64 Routine:pointer ReturnValue:u8 Vector:u16 Reserved:u8 MessageNumber:u32")]),
    layout(Kernel(PERF_INFO), &[(51, "SysClEnter")], &[(0, "SysCallAddress:pointer")]),
    layout(Kernel(PERF_INFO), &[(52, "SysClExit")], &[(0, "SysCallNtStatus:x32")]),
    layout(Kernel(PERF_INFO), &[(34, "Mark")], &[(0, "Message:ansi")]),

    layout(Kernel(MEMORY), &[(98, "VirtualAlloc"), (99, "VirtualFree"), (128, "VirtualAllocDCStart"), (129, "VirtualAllocDCStop")],
        &[(0, "BaseAddr:pointer Length:size ProcessID:u32 Flags:x32 CommitSize:size")]),
    layout(Kernel(MEMORY), &[(10, "TransitionFault"), (11, "DemandZeroFault"), (12, "CopyOnWrite"), (13, "GuardPage"),
        (14, "HardPageFault"), (15, "AccessViolation")], &[(0, "VirtualAddress:pointer ProgramCounter:pointer")]),
    layout(Kernel(MEMORY), &[(32, "HardFault")], &[(0,
        "InitialTime:u64 ReadOffset:u64 VirtualAddress:pointer FileKey:pointer ThreadID:u32 ByteCount:u32")]),

    layout(Kernel(HEAP), &[(32, "Create")], &[(0, "HeapHandle:pointer HeapFlags:x32")]),
    layout(Kernel(HEAP), &[(33, "Alloc")], &[(0, "HeapHandle:pointer AllocSize:size AllocAddress:pointer SourceID:u32")]),
    layout(Kernel(HEAP), &[(34, "ReAlloc")], &[(0,
        "HeapHandle:pointer NewAllocAddress:pointer OldAllocAddress:pointer NewAllocSize:size OldAllocSize:size SourceID:u32")]),
    layout(Kernel(HEAP), &[(35, "Destroy")], &[(0, "HeapHandle:pointer")]),
    layout(Kernel(HEAP), &[(36, "Free")], &[(0, "HeapHandle:pointer FreeAddress:pointer SourceID:u32")]),

    layout(Kernel(DISK), &[(10, "Read"), (11, "Write")], &[(0,
        "DiskNumber:u32 IrpFlags:x32 TransferSize:u32 Reserved:u32 ByteOffset:u64 FileKey:pointer Irp:pointer
         HighResResponseTime:u64 IssuingThreadID:u32")]),
    layout(Kernel(DISK), &[(12, "ReadInit"), (13, "WriteInit"), (15, "FlushInit")], &[(0, "Irp:pointer IssuingThreadID:u32")]),
    layout(Kernel(DISK), &[(14, "FlushBuffers")], &[(0,
        "DiskNumber:u32 IrpFlags:x32 HighResResponseTime:u64 Irp:pointer IssuingThreadID:u32")]),

    layout(Kernel(FILE), &[(0, "Name"), (32, "FileCreate"), (35, "FileDelete"), (36, "FileRundown")], &[(0,
        "FileKey:pointer FileName:utf16")]),
    layout(Kernel(FILE), &[(64, "Create"), (65, "Cleanup"), (66, "Close"), (67, "Read"), (68, "Write"), (76, "OperationEnd")], &[]),

    layout(Kernel(TCP), &[(10, "Send"), (11, "Recv"), (12, "Connect"), (13, "Disconnect"), (14, "Retransmit"), (15, "Accept"),
        (16, "Reconnect"), (18, "TCPCopy"), (26, "SendIPV6"), (27, "RecvIPV6"), (28, "ConnectIPV6"), (29, "DisconnectIPV6"),
        (30, "RetransmitIPV6"), (31, "AcceptIPV6"), (32, "ReconnectIPV6"), (34, "TCPCopyIPV6")],
        &[(1, "ProcessID:u32 size:u32")]),
    layout(Kernel(UDP), &[(10, "Send"), (11, "Recv"), (26, "SendIPV6"), (27, "RecvIPV6")], &[(1, "ProcessID:u32 size:u32")]),

    layout(Kernel(CONFIG), &[(10, "CPU")], &[(0,
        "MHz:u32 NumberOfProcessors:u32 MemSize:u32 PageSize:u32 AllocationGranularity:u32 ComputerName:char16[256]
         DomainName:char16[134]")]),
    layout(Kernel(CONFIG), &[(11, "PhyDisk"), (12, "LogDisk"), (13, "NIC"), (14, "Video"), (15, "Services"), (16, "Power"),
        (17, "Network"), (21, "IRQ"), (22, "PnP"), (23, "IDEChannel"), (25, "Platform")], &[]),

    layout(Guid(IMAGE_ID), &[(0, "ImageID")], &[(0,
        "ImageBase:pointer ImageSize:size ProcessID:u32 TimeDateStamp:u32 OriginalFileName:utf16")]),
    layout(Guid(IMAGE_ID), &[(36, "DbgID_RSDS"), (37, "DbgID_ILRSDS")], &[(0,
        "ImageBase:pointer ProcessID:u32 GuidSig:guid Age:u32 PDBFileName:ansi")]),
    layout(Guid(IMAGE_ID), &[(32, "None"), (40, "DbgID_Deterministic")], &[(0, "ImageBase:pointer ProcessID:u32")]),
    layout(Guid(IMAGE_ID), &[(38, "DbgID_PPDB")], &[(0,
        "ImageBase:pointer ProcessID:u32 TimeDateStamp:u32 MajorVersion:u16 MinorVersion:u16")]),
    layout(Guid(IMAGE_ID), &[(64, "FileVersion")], &[(0,
        "ImageSize:u32 TimeDateStamp:u32 OrigFileName:utf16 FileDescription:utf16 FileVersion:utf16 BinFileVersion:utf16
         VerLanguage:utf16 ProductName:utf16 CompanyName:utf16 ProductVersion:utf16 FileId:utf16 ProgramId:utf16")]),
    layout(Guid(MACHINE), &[(33, "SystemPaths")], &[(0, "SystemDirectory:utf16 SystemWindowsDirectory:utf16")]),
    layout(Guid(MACHINE), &[(35, "VolumeMapping")], &[(0, "NtPath:utf16 DosPath:utf16")]),
    layout(Guid(MACHINE), &[(32, "BuildInfo"), (34, "UnknownVolume")], &[]),
    layout(Guid(SCHEMAS), &[(32, "EventInfo"), (33, "EventMapInfo")], &[]),
];
