//! The events of .NET Core and of tasks that are only shown. Fields have Microsoft's names.

use crate::record::Provider::{self, Private, Rundown, Runtime, Tasks};

stackpipe_fields::layouts! {
    pub(crate) const LAYOUTS: Provider;

    Runtime [6 "GC/FreeSegment"]
        since 0 { Address: x64, ClrInstanceID: u16 };
    Runtime [22 "GC/BulkMovedObjectRanges"]
        since 0 { Index: u32, Count: u32, ClrInstanceID: u16 };
    Runtime [39 "GC/DynamicEvent"]
        since 0 { Name: utf16, DataSize: u32, Data: x8[DataSize], ClrInstanceID: u16 };
    Runtime [200 "GC/IncreaseMemoryPressure"]
        since 0 { BytesAllocated: u64, ClrInstanceID: u16 };
    Runtime [201 "GC/DecreaseMemoryPressure"]
        since 0 { BytesFreed: u64, ClrInstanceID: u16 };
    Runtime [202 "GC/MarkWithType"]
        since 0 { HeapNum: u32, ClrInstanceID: u16, Type: u32, Bytes: u64 };
    Runtime [204 "GC/PerHeapHistory"]
        since 3 { ClrInstanceID: u16 };
    Runtime [205 "GC/GlobalHeapHistory"]
        since 0 {
            FinalYoungestDesired: u64, NumHeaps: i32, CondemnedGeneration: u32,
            Gen0ReductionCount: u32, Reason: u32, GlobalMechanisms: x32, ClrInstanceID: u16,
        };
    Runtime [209 "GC/FitBucketInfo"]
        since 0 { ClrInstanceID: u16, BucketKind: u16, TotalSize: u64, Count: u16 };
    Rundown [10 "GC/SettingsRundown"]
        since 0 { HardLimit: u64, LOHThreshold: u64 };
    Private [199 "GC/PinPlugAtGCTime"]
        since 0 { PlugStart: pointer, PlugEnd: pointer, GapBeforeSize: pointer, ClrInstanceID: u16 };

    Runtime [250 "ExceptionCatch/Start", 252 "ExceptionFinally/Start", 254 "ExceptionFilter/Start"]
        since 0 { EntryEIP: x64, MethodID: x64, MethodName: utf16, ClrInstanceID: u16 };
    Runtime [251 "ExceptionCatch/Stop", 253 "ExceptionFinally/Stop", 255 "ExceptionFilter/Stop",
        256 "Exception/Stop"];
    Runtime [90 "Contention/LockCreated"]
        since 0 { LockID: pointer, AssociatedObjectID: pointer, ClrInstanceID: u16 };

    Runtime [146 "Method/MemoryAllocatedForJitCode"]
        since 0 {
            MethodID: x64, ModuleID: x64, JitHotCodeRequestSize: u64, JitRODataRequestSize: u64,
            AllocatedSizeForJitCode: u64, JitAllocFlag: x32, ClrInstanceID: u16,
        };
    Runtime [159 "Method/R2RGetEntryPoint"]
        since 0 {
            MethodID: x64, MethodNamespace: utf16, MethodName: utf16, MethodSignature: utf16,
            EntryPoint: x64, ClrInstanceID: u16,
        };

    Runtime [50 "ThreadPoolWorkerThread/Start", 51 "ThreadPoolWorkerThread/Stop",
        57 "ThreadPoolWorkerThread/Wait"]
        since 0 { ActiveWorkerThreadCount: u32, RetiredWorkerThreadCount: u32, ClrInstanceID: u16 };
    Runtime [54 "ThreadPoolWorkerThreadAdjustment/Sample"]
        since 0 { Throughput: f64, ClrInstanceID: u16 };
    Runtime [55 "ThreadPoolWorkerThreadAdjustment/Adjustment"]
        since 0 { AverageThroughput: f64, NewWorkerThreadCount: u32, Reason: u32, ClrInstanceID: u16 };
    Runtime [56 "ThreadPoolWorkerThreadAdjustment/Stats"]
        since 0 { Duration: f64, Throughput: f64 };
    Runtime [58 "YieldProcessorMeasurement"]
        since 0 { ClrInstanceID: u16, NsPerYield: f64, EstablishedNsPerYield: f64 };
    Runtime [59 "ThreadPoolMinMaxThreads"]
        since 0 {
            MinWorkerThreads: u16, MaxWorkerThreads: u16, MinIOCompletionThreads: u16,
            MaxIOCompletionThreads: u16, ClrInstanceID: u16,
        };
    Runtime [61 "ThreadPool/Enqueue", 62 "ThreadPool/Dequeue"]
        since 0 { WorkID: pointer, ClrInstanceID: u16 };
    Runtime [70 "Thread/Creating", 71 "Thread/Running"]
        since 0 { ID: pointer, ClrInstanceID: u16 };
    Runtime [85 "AppDomainResourceManagement/ThreadCreated"]
        since 0 {
            ManagedThreadID: x64, AppDomainID: x64, Flags: x32, ManagedThreadIndex: u32,
            OSThreadID: u32, ClrInstanceID: u16,
        };

    Tasks [7 "TaskScheduled/Send"]
        since 0 {
            OriginatingTaskSchedulerID: i32, OriginatingTaskID: i32, TaskID: i32,
            CreatingTaskID: i32, TaskCreationOptions: i32,
        };
    Tasks [8 "TaskExecute/Start", 9 "TaskExecute/Stop", 11 "TaskWait/Stop"]
        since 0 { OriginatingTaskSchedulerID: i32, OriginatingTaskID: i32, TaskID: i32 };
    Tasks [10 "TaskWait/Send"]
        since 0 {
            OriginatingTaskSchedulerID: i32, OriginatingTaskID: i32, TaskID: i32, Behavior: i32,
            ContinueWithTaskID: i32,
        };
    Tasks [12 "AwaitTaskContinuationScheduled/Send"]
        since 0 { OriginatingTaskSchedulerID: i32, OriginatingTaskID: i32, ContinueWithTaskId: i32 };
    Tasks [13 "TaskWaitContinuationComplete"]
        since 0 { TaskID: i32 };
}
