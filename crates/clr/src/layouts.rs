//! The events that are only shown. Fields have Microsoft's names.

use crate::record::Provider::{self, Rundown, Runtime};

stackpipe_fields::layouts! {
    pub(crate) const LAYOUTS: Provider;

    Runtime [8 "GC/SuspendEEStop", 11 "GC/CreateConcurrentThread",
        12 "GC/TerminateConcurrentThread", 14 "GC/FinalizersStart"],
    Rundown [145 "Method/DCStartComplete", 146 "Method/DCStopComplete", 147 "Method/DCStartInit",
        148 "Method/DCStopInit"]
        since 1 { ClrInstanceID: u16 };
    Runtime [5 "GC/CreateSegment"]
        since 0 { Address: x64, Size: u64, Type: u32, ClrInstanceID: u16 };
    Runtime [13 "GC/FinalizersStop"]
        since 0 { Count: u32, ClrInstanceID: u16 };
    Runtime [23 "GC/GenerationRange"]
        since 0 {
            Generation: u8, RangeStart: pointer, RangeUsedLength: u64, RangeReservedLength: u64,
            ClrInstanceID: u16,
        };
    Runtime [25 "GC/MarkStackRoots", 26 "GC/MarkFinalizeQueueRoots", 27 "GC/MarkHandles",
        28 "GC/MarkCards"]
        since 0 { HeapNum: u32, ClrInstanceID: u16 };
    Runtime [29 "GC/FinalizeObject"]
        since 0 { TypeID: pointer, ObjectID: pointer, ClrInstanceID: u16 };
    Runtime [33 "GC/PinObjectAtGCTime"]
        since 0 {
            HandleID: pointer, ObjectID: pointer, ObjectSize: u64, TypeName: utf16,
            ClrInstanceID: u16,
        };
    Runtime [35 "GC/Triggered"]
        since 0 { Reason: u32, ClrInstanceID: u16 };
    Runtime [15 "Type/BulkType"]
        since 0 { Count: u32, ClrInstanceID: u16 };
    Runtime [151 "Loader/DomainModuleLoad"],
    Rundown [151 "Loader/DomainModuleDCStart", 152 "Loader/DomainModuleDCStop"]
        since 0 {
            ModuleID: x64, AssemblyID: x64, AppDomainID: x64, ModuleFlags: x32, Reserved: u32,
            ModuleILPath: utf16, ModuleNativePath: utf16, ClrInstanceID: u16,
        };
    Runtime [154 "Loader/AssemblyLoad", 155 "Loader/AssemblyUnload"],
    Rundown [155 "Loader/AssemblyDCStart", 156 "Loader/AssemblyDCStop"]
        since 1 {
            AssemblyID: x64, AppDomainID: x64, BindingID: u64, AssemblyFlags: x32,
            FullyQualifiedAssemblyName: utf16, ClrInstanceID: u16,
        };
    Runtime [156 "Loader/AppDomainLoad", 157 "Loader/AppDomainUnload"],
    Rundown [157 "Loader/AppDomainDCStart", 158 "Loader/AppDomainDCStop"]
        since 0 {
            AppDomainID: x64, AppDomainFlags: x32, AppDomainName: utf16, AppDomainIndex: u32,
            ClrInstanceID: u16,
        };
    Runtime [187 "Runtime/Start"],
    Rundown [187 "Runtime/Start"]
        since 0 {
            ClrInstanceID: u16, Sku: x16, BclMajorVersion: u16, BclMinorVersion: u16,
            BclBuildNumber: u16, BclQfeNumber: u16, VMMajorVersion: u16, VMMinorVersion: u16,
            VMBuildNumber: u16, VMQfeNumber: u16, StartupFlags: x32, StartupMode: x8,
            CommandLine: utf16, ComObjectGuid: guid, RuntimeDllPath: utf16,
        };
}
