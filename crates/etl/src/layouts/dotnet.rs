//! The events of the .NET runtime and of JScript.

use super::Provider::Guid;
use super::{Layout, layout};
use crate::providers::{DOTNET, DOTNET_RUNDOWN, JSCRIPT};

type Versions = &'static [(u8, &'static str)];

const INSTANCE: Versions = &[(1, "ClrInstanceID:u16")];
const METHOD: Versions = &[(
    0,
    "MethodID:x64 ModuleID:x64 MethodStartAddress:x64 MethodSize:u32 MethodToken:x32 MethodFlags:x32
     MethodNamespace:utf16 MethodName:utf16 MethodSignature:utf16 ClrInstanceID:u16 ReJITID:u64",
)];
const IL_MAP: Versions = &[(
    0,
    "MethodID:x64 ReJITID:u64 MethodExtent:u8 CountOfMapEntries:u16 ILOffsets:i32[CountOfMapEntries]
     NativeOffsets:u32[CountOfMapEntries] ClrInstanceID:u16",
)];
const MODULE: Versions = &[(
    0,
    "ModuleID:x64 AssemblyID:x64 ModuleFlags:x32 Reserved:u32 ModuleILPath:utf16 ModuleNativePath:utf16
     ClrInstanceID:u16 ManagedPdbSignature:guid ManagedPdbAge:u32 ManagedPdbBuildPath:utf16 NativePdbSignature:guid
     NativePdbAge:u32 NativePdbBuildPath:utf16",
)];
const DOMAIN_MODULE: Versions = &[(
    0,
    "ModuleID:x64 AssemblyID:x64 AppDomainID:x64 ModuleFlags:x32 Reserved:u32 ModuleILPath:utf16
     ModuleNativePath:utf16 ClrInstanceID:u16",
)];
const ASSEMBLY: Versions = &[(
    1,
    "AssemblyID:x64 AppDomainID:x64 BindingID:u64 AssemblyFlags:x32 FullyQualifiedAssemblyName:utf16 ClrInstanceID:u16",
)];
const APP_DOMAIN: Versions = &[(
    0,
    "AppDomainID:x64 AppDomainFlags:x32 AppDomainName:utf16 AppDomainIndex:u32 ClrInstanceID:u16",
)];
const RUNTIME: Versions = &[(
    0,
    "ClrInstanceID:u16 Sku:x16 BclMajorVersion:u16 BclMinorVersion:u16 BclBuildNumber:u16 BclQfeNumber:u16
     VMMajorVersion:u16 VMMinorVersion:u16 VMBuildNumber:u16 VMQfeNumber:u16 StartupFlags:x32 StartupMode:x8
     CommandLine:utf16 ComObjectGuid:guid RuntimeDllPath:utf16",
)];

#[rustfmt::skip]
pub(super) const LAYOUTS: &[Layout] = &[
    layout(Guid(DOTNET), &[(1, "GC/Start")], &[(1,
        "Count:u32 Depth:u32 Reason:u32 Type:u32 ClrInstanceID:u16 ClientSequenceNumber:u64")]),
    layout(Guid(DOTNET), &[(2, "GC/Stop")], &[(1, "Count:u32 Depth:u32 ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(3, "GC/RestartEEStop"), (7, "GC/RestartEEStart"), (8, "GC/SuspendEEStop"),
        (11, "GC/CreateConcurrentThread"), (12, "GC/TerminateConcurrentThread"), (14, "GC/FinalizersStart")], INSTANCE),
    layout(Guid(DOTNET), &[(4, "GC/HeapStats")], &[(1,
        "GenerationSize0:u64 TotalPromotedSize0:u64 GenerationSize1:u64 TotalPromotedSize1:u64 GenerationSize2:u64
         TotalPromotedSize2:u64 GenerationSize3:u64 TotalPromotedSize3:u64 FinalizationPromotedSize:u64
         FinalizationPromotedCount:u64 PinnedObjectCount:u32 SinkBlockCount:u32 GCHandleCount:u32 ClrInstanceID:u16
         GenerationSize4:u64 TotalPromotedSize4:u64")]),
    layout(Guid(DOTNET), &[(5, "GC/CreateSegment")], &[(0, "Address:x64 Size:u64 Type:u32 ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(9, "GC/SuspendEEStart")], &[(1, "Reason:u32 Count:u32 ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(10, "GC/AllocationTick")], &[(0,
        "AllocationAmount:u32 AllocationKind:u32 ClrInstanceID:u16 AllocationAmount64:u64 TypeID:pointer TypeName:utf16
         HeapIndex:u32 Address:pointer ObjectSize:u64")]),
    layout(Guid(DOTNET), &[(13, "GC/FinalizersStop")], &[(0, "Count:u32 ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(23, "GC/GenerationRange")], &[(0,
        "Generation:u8 RangeStart:pointer RangeUsedLength:u64 RangeReservedLength:u64 ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(25, "GC/MarkStackRoots"), (26, "GC/MarkFinalizeQueueRoots"), (27, "GC/MarkHandles"),
        (28, "GC/MarkCards")], &[(0, "HeapNum:u32 ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(29, "GC/FinalizeObject")], &[(0, "TypeID:pointer ObjectID:pointer ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(33, "GC/PinObjectAtGCTime")], &[(0,
        "HandleID:pointer ObjectID:pointer ObjectSize:u64 TypeName:utf16 ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(35, "GC/Triggered")], &[(0, "Reason:u32 ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(15, "Type/BulkType")], &[(0, "Count:u32 ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(80, "Exception/Start")], &[(1,
        "ExceptionType:utf16 ExceptionMessage:utf16 ExceptionEIP:pointer ExceptionHRESULT:x32 ExceptionFlags:x16
         ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(81, "Contention/Start")], &[(1,
        "ContentionFlags:u8 ClrInstanceID:u16 LockID:pointer AssociatedObjectID:pointer LockOwnerThreadID:u64")]),
    layout(Guid(DOTNET), &[(91, "Contention/Stop")], &[(0, "ContentionFlags:u8 ClrInstanceID:u16 DurationNs:f64")]),
    layout(Guid(DOTNET), &[(143, "Method/LoadVerbose"), (144, "Method/UnloadVerbose")], METHOD),
    layout(Guid(DOTNET), &[(145, "Method/JittingStarted")], &[(0,
        "MethodID:x64 ModuleID:x64 MethodToken:x32 MethodILSize:u32 MethodNamespace:utf16 MethodName:utf16
         MethodSignature:utf16 ClrInstanceID:u16")]),
    layout(Guid(DOTNET), &[(190, "Method/ILToNativeMap")], IL_MAP),
    layout(Guid(DOTNET), &[(151, "Loader/DomainModuleLoad")], DOMAIN_MODULE),
    layout(Guid(DOTNET), &[(152, "Loader/ModuleLoad"), (153, "Loader/ModuleUnload")], MODULE),
    layout(Guid(DOTNET), &[(154, "Loader/AssemblyLoad"), (155, "Loader/AssemblyUnload")], ASSEMBLY),
    layout(Guid(DOTNET), &[(156, "Loader/AppDomainLoad"), (157, "Loader/AppDomainUnload")], APP_DOMAIN),
    layout(Guid(DOTNET), &[(187, "Runtime/Start")], RUNTIME),

    layout(Guid(DOTNET_RUNDOWN), &[(143, "Method/DCStartVerbose"), (144, "Method/DCStopVerbose")], METHOD),
    layout(Guid(DOTNET_RUNDOWN), &[(145, "Method/DCStartComplete"), (146, "Method/DCStopComplete"),
        (147, "Method/DCStartInit"), (148, "Method/DCStopInit")], INSTANCE),
    layout(Guid(DOTNET_RUNDOWN), &[(149, "Method/ILToNativeMapDCStart"), (150, "Method/ILToNativeMapDCStop")], IL_MAP),
    layout(Guid(DOTNET_RUNDOWN), &[(151, "Loader/DomainModuleDCStart"), (152, "Loader/DomainModuleDCStop")], DOMAIN_MODULE),
    layout(Guid(DOTNET_RUNDOWN), &[(153, "Loader/ModuleDCStart"), (154, "Loader/ModuleDCStop")], MODULE),
    layout(Guid(DOTNET_RUNDOWN), &[(155, "Loader/AssemblyDCStart"), (156, "Loader/AssemblyDCStop")], ASSEMBLY),
    layout(Guid(DOTNET_RUNDOWN), &[(157, "Loader/AppDomainDCStart"), (158, "Loader/AppDomainDCStop")], APP_DOMAIN),
    layout(Guid(DOTNET_RUNDOWN), &[(187, "Runtime/Start")], RUNTIME),

    layout(Guid(JSCRIPT), &[(9, "MethodLoad"), (10, "MethodUnload"), (5, "MethodDCStart"), (6, "MethodDCStop")], &[(0,
        "ScriptContextID:pointer MethodStartAddress:pointer MethodSize:u64 MethodID:u32 MethodFlags:x16
         MethodAddressRangeID:u16 SourceID:u64 Line:u32 Column:u32 MethodName:utf16")]),
    layout(Guid(JSCRIPT), &[(41, "SourceLoad"), (42, "SourceUnload"), (39, "SourceDCStart"), (40, "SourceDCStop")], &[(0,
        "SourceID:u64 ScriptContextID:pointer SourceFlags:x32 Url:utf16")]),
];
