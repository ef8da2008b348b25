//! The events that analyses read, and their decoders. Fields have Microsoft's names.

use std::sync::LazyLock;

use stackpipe_fields::Malformed;
use stackpipe_model::{Class, Classes, Collection, GcKind, GcReason, JitTier};
use stackpipe_trace::GcStep::{self, Restarted, Restarting};
use stackpipe_trace::Presence::{self, Begins, Ends, Remains};
use stackpipe_trace::{
    BlobId, Collector, CompiledMethod, Decoded, Decoding, Form, Piece, RawDetail, SpanRecord,
    SuspendCause,
};

use crate::record::Provider::{self, Rundown, Runtime};
use crate::record::{Outcome, RecordHeader};

stackpipe_fields::events! {
    fn decode(Collector, RecordHeader, Provider) -> Outcome => outcome;

    StackWalk: Class::Other => stack_walk
        Runtime [82 "ClrStack/Walk"]
        since 0 {
            ClrInstanceID: u16, Reserved: x8[2], FrameCount: u32, Stack: pointer[FrameCount],
        };

    AllocationTick: Class::GcAlloc => allocation_tick
        Runtime [10 "GC/AllocationTick"]
        since 0 {
            AllocationAmount: u32, AllocationKind: u32, ClrInstanceID: u16,
            AllocationAmount64: u64, TypeID: pointer, TypeName: utf16, HeapIndex: u32,
            Address: pointer, ObjectSize: u64,
        };

    GcStart: Class::Gc => collection
        Runtime [1 "GC/Start"]
        since 1 {
            Count: u32, Depth: u32, Reason: u32, Type: u32, ClrInstanceID: u16,
            ClientSequenceNumber: u64,
        };

    GcStop: Class::GcEnd => collection_stop
        Runtime [2 "GC/Stop"]
        since 1 { Count: u32, Depth: u32, ClrInstanceID: u16 };

    HeapStats: Class::GcEnd => heap_stats
        Runtime [4 "GC/HeapStats"]
        since 1 {
            GenerationSize0: u64, TotalPromotedSize0: u64, GenerationSize1: u64,
            TotalPromotedSize1: u64, GenerationSize2: u64, TotalPromotedSize2: u64,
            GenerationSize3: u64, TotalPromotedSize3: u64, FinalizationPromotedSize: u64,
            FinalizationPromotedCount: u64, PinnedObjectCount: u32, SinkBlockCount: u32,
            GCHandleCount: u32, ClrInstanceID: u16, GenerationSize4: u64, TotalPromotedSize4: u64,
        };

    Suspend: Class::GcPause => suspend
        Runtime [9 "GC/SuspendEEStart"]
        since 1 { Reason: u32, Count: u32, ClrInstanceID: u16 };

    Restart(GcStep): Class::GcPause => restart
        Runtime [7 "GC/RestartEEStart" = Restarting, 3 "GC/RestartEEStop" = Restarted]
        since 1 { ClrInstanceID: u16 };

    JitStart: Class::Jit => jit_start
        Runtime [145 "Method/JittingStarted"]
        since 0 {
            MethodID: x64, ModuleID: x64, MethodToken: x32, MethodILSize: u32,
            MethodNamespace: utf16, MethodName: utf16, MethodSignature: utf16, ClrInstanceID: u16,
        };

    // Below the verbose level, this stands in for `Method/LoadVerbose`.
    NamelessMethod: Class::Jit => nameless_method
        Runtime [141 "Method/Load"]
        since 0 {
            MethodID: x64, ModuleID: x64, MethodStartAddress: x64, MethodSize: u32,
            MethodToken: x32, MethodFlags: x32, ClrInstanceID: u16, ReJITID: u64,
        };

    Exception: Class::Exception => exception
        Runtime [80 "Exception/Start"]
        since 1 {
            ExceptionType: utf16, ExceptionMessage: utf16, ExceptionEIP: pointer,
            ExceptionHRESULT: x32, ExceptionFlags: x16, ClrInstanceID: u16,
        };

    ContentionStart: Class::Contention => contention_start
        Runtime [81 "Contention/Start"]
        since 1 {
            ContentionFlags: u8, ClrInstanceID: u16, LockID: pointer, AssociatedObjectID: pointer,
            LockOwnerThreadID: u64,
        };

    ContentionStop: Class::Contention => contention_stop
        Runtime [91 "Contention/Stop"]
        since 0 { ContentionFlags: u8, ClrInstanceID: u16, DurationNs: f64 };

    Method(Presence): Class::Jit => method
        Runtime [143 "Method/LoadVerbose" = Begins, 144 "Method/UnloadVerbose" = Ends],
        Rundown [143 "Method/DCStartVerbose" = Remains, 144 "Method/DCStopVerbose" = Remains]
        since 0 {
            MethodID: x64, ModuleID: x64, MethodStartAddress: x64, MethodSize: u32,
            MethodToken: x32, MethodFlags: x32, MethodNamespace: utf16, MethodName: utf16,
            MethodSignature: utf16, ClrInstanceID: u16, ReJITID: u64,
        };

    IlMap: Class::Other => il_map
        Runtime [190 "Method/ILToNativeMap"],
        Rundown [149 "Method/ILToNativeMapDCStart", 150 "Method/ILToNativeMapDCStop"]
        since 0 {
            MethodID: x64, ReJITID: u64, MethodExtent: u8, CountOfMapEntries: u16,
            ILOffsets: i32[CountOfMapEntries], NativeOffsets: u32[CountOfMapEntries],
            ClrInstanceID: u16,
        };

    // An unload ends nothing: methods run after it, and a later load replaces the module.
    Module(Presence): Class::Other => module
        Runtime [152 "Loader/ModuleLoad" = Begins, 153 "Loader/ModuleUnload" = Remains],
        Rundown [153 "Loader/ModuleDCStart" = Remains, 154 "Loader/ModuleDCStop" = Remains]
        since 0 {
            ModuleID: x64, AssemblyID: x64, ModuleFlags: x32, Reserved: u32, ModuleILPath: utf16,
            ModuleNativePath: utf16, ClrInstanceID: u16, ManagedPdbSignature: guid,
            ManagedPdbAge: u32, ManagedPdbBuildPath: utf16, NativePdbSignature: guid,
            NativePdbAge: u32, NativePdbBuildPath: utf16,
        };
}

/// The flag of a method record that describes one of the runtime's own stubs.
const HELPER_FLAG: u32 = 0x10;
/// The flag of one that was compiled while the program ran, and not ahead of time.
const JITTED_FLAG: u32 = 0x8;
/// The three bits of the flags from here on are the tier.
const TIER_SHIFT: u32 = 7;
/// What the runtime logs as the type of a helper stub, in UTF-16.
const NO_TYPE: &[u8] = b"N\0U\0L\0L\0\0\0";
/// The `AllocationKind` of the large object heap.
const LARGE_OBJECT: u32 = 1;

/// Whether `out` wants the stacks of any class that a .NET event can have.
#[inline]
pub fn wants_stacks(out: &Collector) -> bool {
    static CLASSES: LazyLock<Classes> = LazyLock::new(|| {
        let events = LAYOUTS.iter().flat_map(|layout| layout.events);
        events.filter_map(|event| class_of(event.provider, event.id)).collect()
    });
    out.wants_stacks(*CLASSES)
}

#[inline(always)]
fn outcome(
    _: &mut Collector,
    _: &RecordHeader,
    class: Class,
    name: &'static str,
    decoded: Decoding,
) -> Outcome {
    Outcome { class, name, decoded }
}

fn stack_walk(out: &mut Collector, header: &RecordHeader, fields: StackWalk) -> Decoding {
    let size = (fields.FrameCount()? as usize).saturating_mul(header.width.bytes().into());
    if wants_stacks(out) {
        let frames = fields.Stack()?;
        header.log_stack(out, Piece::Managed, frames.get(..size).unwrap_or(frames));
    }
    Ok(Decoded::Consumed)
}

fn allocation_tick(out: &mut Collector, header: &RecordHeader, fields: AllocationTick) -> Decoding {
    let short_amount = fields.AllocationAmount()? as i32;
    let large = fields.AllocationKind()? == LARGE_OBJECT;
    let mut bytes = short_amount.into();
    let mut type_name = BlobId::NONE;
    if let Ok(amount) = fields.AllocationAmount64() {
        if amounts_disagree(short_amount, amount as i64) {
            return Err(Malformed::Impossible);
        }
        if out.wants(Class::GcAlloc)
            && let Ok(name) = fields.TypeName()
        {
            bytes = amount as i64;
            type_name = out.blob(Form::Utf16, name);
        }
    }
    Ok(header.event(RawDetail::GcAlloc { bytes, large, type_name }))
}

/// An allocation tick gives its amount in 32 and in 64 bits. The first overflows on a huge object,
/// and old runtimes log negative amounts; neither is damage.
fn amounts_disagree(short: i32, long: i64) -> bool {
    const LARGEST_OBJECT: i64 = 1 << 40;
    let both_fit = short > 0 && i32::try_from(long).is_ok_and(|long| long >= 0);
    (both_fit && long != i64::from(short)) || long >= LARGEST_OBJECT
}

fn collection(_: &mut Collector, header: &RecordHeader, fields: GcStart) -> Decoding {
    let kind = GcKind::ALL.get(fields.Type()? as usize).copied();
    Ok(header.event(RawDetail::Gc(Collection {
        number: fields.Count()?,
        generation: fields.Depth()?.min(Collection::OLDEST_GENERATION.into()) as u8,
        reason: GcReason(u8::try_from(fields.Reason()?).unwrap_or(u8::MAX)),
        kind: kind.unwrap_or(GcKind::Blocking),
    })))
}

fn collection_stop(_: &mut Collector, header: &RecordHeader, fields: GcStop) -> Decoding {
    Ok(header.event(RawDetail::GcStep(GcStep::Stop { number: fields.Count()? })))
}

fn heap_stats(out: &mut Collector, header: &RecordHeader, fields: HeapStats) -> Decoding {
    // Version 2 came with .NET 5, and so did the pinned heap and the count of pauses.
    if fields.payload.version >= 2 {
        out.define(|definitions| {
            definitions.counting_pauses.insert(header.pid);
        });
    }
    let sum = |sizes: [u64; 5]| sizes.into_iter().fold(0, u64::saturating_add);
    let heap_bytes = sum([
        fields.GenerationSize0()?,
        fields.GenerationSize1()?,
        fields.GenerationSize2()?,
        fields.GenerationSize3()?,
        fields.GenerationSize4().unwrap_or(0),
    ]);
    let promoted_bytes = sum([
        fields.TotalPromotedSize0()?,
        fields.TotalPromotedSize1()?,
        fields.TotalPromotedSize2()?,
        fields.TotalPromotedSize3()?,
        fields.TotalPromotedSize4().unwrap_or(0),
    ]);
    Ok(header.event(RawDetail::GcStep(GcStep::Sizes { heap_bytes, promoted_bytes })))
}

fn suspend(_: &mut Collector, header: &RecordHeader, fields: Suspend) -> Decoding {
    let cause = match fields.Reason()? {
        1 => SuspendCause::NewCollection,
        6 => SuspendCause::Background,
        // The sampler, a debugger and tiered compilation stop the program too.
        _ => return Ok(Decoded::Definition),
    };
    Ok(header.event(RawDetail::GcStep(GcStep::Suspend(cause))))
}

fn restart(_: &mut Collector, header: &RecordHeader, fields: Restart) -> Decoding {
    Ok(header.event(RawDetail::GcStep(fields.kind)))
}

fn jit_start(_: &mut Collector, header: &RecordHeader, fields: JitStart) -> Decoding {
    let method_id = fields.MethodID()?;
    Ok(header.event(RawDetail::JitStart { method_id, il_bytes: fields.MethodILSize()? }))
}

fn nameless_method(_: &mut Collector, header: &RecordHeader, fields: NamelessMethod) -> Decoding {
    let flags = fields.MethodFlags()?;
    if flags & JITTED_FLAG == 0 {
        return Ok(Decoded::Definition);
    }
    let compiled =
        compiled_method(fields.MethodID()?, fields.ModuleID()?, flags, fields.MethodSize()?);
    Ok(header.event(RawDetail::JitEnd { compiled, name: BlobId::NONE }))
}

fn compiled_method(
    method_id: u64,
    module_id: u64,
    flags: u32,
    native_bytes: u32,
) -> CompiledMethod {
    CompiledMethod {
        method_id,
        module_id,
        tier: JitTier((flags >> TIER_SHIFT & 0b111) as u8),
        native_bytes,
    }
}

fn exception(out: &mut Collector, header: &RecordHeader, fields: Exception) -> Decoding {
    let mut subject = BlobId::NONE;
    let mut variant = BlobId::NONE;
    if out.wants(Class::Exception) {
        subject = out.blob(Form::Utf16, fields.ExceptionType().unwrap_or_default());
        variant = out.blob(Form::Utf16, fields.ExceptionMessage().unwrap_or_default());
    }
    let detail = RawDetail::Cost { class: Class::Exception, subject, variant, bytes: 0 };
    Ok(header.event(detail))
}

fn contention_start(_: &mut Collector, header: &RecordHeader, _: ContentionStart) -> Decoding {
    Ok(header.event(RawDetail::ContentionStart))
}

fn contention_stop(_: &mut Collector, header: &RecordHeader, fields: ContentionStop) -> Decoding {
    let duration_ns = match fields.DurationNs().map(|duration| duration.round() as u64) {
        Ok(duration) if duration > 0 && fields.payload.version >= 1 => Some(duration),
        _ => None,
    };
    Ok(header.event(RawDetail::ContentionStop { duration_ns }))
}

fn method(out: &mut Collector, header: &RecordHeader, fields: Method) -> Decoding {
    let flags = fields.MethodFlags()?;
    let is_compilation = fields.kind == Begins && flags & JITTED_FLAG != 0;
    let mut name = BlobId::NONE;
    if out.wants_code() || (is_compilation && out.wants(Class::Jit)) {
        let names = fields.payload.span(fields.MethodNamespace()?, fields.MethodName()?);
        name = out.blob(Form::Utf16, names.strip_prefix(NO_TYPE).unwrap_or(names));
    }
    if out.wants_code() {
        let is_helper = flags & HELPER_FLAG != 0;
        let method = SpanRecord {
            start: fields.MethodStartAddress()?,
            time: header.time,
            presence: fields.kind,
            size: fields.MethodSize()?,
            name,
            tag: if is_helper { SpanRecord::RUNTIME_HELPER } else { fields.ModuleID()? },
        };
        out.define(|definitions| definitions.code(header.pid).methods.push(method));
    }
    if !is_compilation {
        return Ok(method_record(out, header));
    }
    let compiled =
        compiled_method(fields.MethodID()?, fields.ModuleID()?, flags, fields.MethodSize()?);
    Ok(header.event(RawDetail::JitEnd { compiled, name }))
}

fn il_map(out: &mut Collector, header: &RecordHeader, _: IlMap) -> Decoding {
    Ok(method_record(out, header))
}

/// The rundown of methods can be half of a trace, so it is listed only on request.
fn method_record(out: &Collector, header: &RecordHeader) -> Decoded {
    if header.provider == Rundown && !out.wants_method_rundown() {
        Decoded::Consumed
    } else {
        Decoded::Definition
    }
}

fn module(out: &mut Collector, header: &RecordHeader, fields: Module) -> Decoding {
    let wants_compilations = out.is_first_pass() && out.wants(Class::Jit);
    if out.wants_code() || wants_compilations {
        let assembly = SpanRecord {
            start: fields.ModuleID()?,
            time: header.time,
            presence: fields.kind,
            size: 1,
            name: out.blob(Form::Utf16, fields.ModuleILPath()?),
            tag: 0,
        };
        if out.wants_code() {
            out.define(|definitions| definitions.code(header.pid).assemblies.push(assembly));
        }
        if wants_compilations {
            out.define(|it| it.compiled_assemblies.entry(header.pid).or_default().push(assembly));
        }
    }
    Ok(Decoded::Definition)
}
