//! Virtual memory, heaps and the page faults that have no cost.

use stackpipe_model::{Class, HeapAction, MemoryFlags};
use stackpipe_trace::{Decoding, FaultKind, RawDetail};

use crate::providers::{Group, HEAP, MEMORY};
use crate::reader::{BufferReader, Listing};
use crate::record::Record;

stackpipe_fields::events! {
    fn decode(BufferReader, Record, Group) -> Listing => BufferReader::take;

    Virtual(VirtualCall): Class::Virtual => virtual_memory
        MEMORY [98 "VirtualAlloc" = VirtualCall::Alloc, 99 "VirtualFree" = VirtualCall::Free]
        since 0 { BaseAddr: pointer, Length: size, ProcessID: u32, Flags: x32, CommitSize: size };

    Fault(FaultKind): Class::Fault => fault
        MEMORY [10 "TransitionFault" = FaultKind::Transition,
            11 "DemandZeroFault" = FaultKind::DemandZero,
            12 "CopyOnWrite" = FaultKind::CopyOnWrite, 13 "GuardPage" = FaultKind::GuardPage,
            14 "HardPageFault" = FaultKind::Hard,
            15 "AccessViolation" = FaultKind::AccessViolation]
        since 0 { VirtualAddress: pointer, ProgramCounter: pointer };

    HeapAlloc: Class::Heap => heap_alloc
        HEAP [33 "Alloc"]
        since 0 { HeapHandle: pointer, AllocSize: size, AllocAddress: pointer, SourceID: u32 };

    HeapRealloc: Class::Heap => heap_realloc
        HEAP [34 "ReAlloc"]
        since 0 {
            HeapHandle: pointer, NewAllocAddress: pointer, OldAllocAddress: pointer,
            NewAllocSize: size, OldAllocSize: size, SourceID: u32,
        };

    HeapDestroy: Class::Heap => heap_destroy
        HEAP [35 "Destroy"]
        since 0 { HeapHandle: pointer };

    HeapFree: Class::Heap => heap_free
        HEAP [36 "Free"]
        since 0 { HeapHandle: pointer, FreeAddress: pointer, SourceID: u32 };
}

/// In an allocation, this is what the bit of `MEM_DECOMMIT` means.
const REPLACE_PLACEHOLDER: u32 = 0x4000;

#[derive(Clone, Copy, PartialEq, Eq)]
enum VirtualCall {
    Alloc,
    Free,
}

#[inline]
fn virtual_memory(_: &mut BufferReader, record: &Record, fields: Virtual) -> Decoding {
    let mut flags = MemoryFlags(fields.Flags()?);
    if fields.kind == VirtualCall::Alloc {
        flags.0 &= !REPLACE_PLACEHOLDER;
    }
    Ok(record.event(RawDetail::Virtual {
        owner: fields.ProcessID()?,
        flags,
        base: fields.BaseAddr()?,
        size: fields.Length()?,
    }))
}

fn fault(_: &mut BufferReader, record: &Record, fields: Fault) -> Decoding {
    Ok(record.event(RawDetail::Fault { kind: fields.kind }))
}

fn heap_alloc(_: &mut BufferReader, record: &Record, fields: HeapAlloc) -> Decoding {
    Ok(record.event(RawDetail::Heap {
        action: HeapAction::Alloc,
        heap: fields.HeapHandle()?,
        address: fields.AllocAddress()?,
        size: fields.AllocSize()?,
    }))
}

/// A reallocation is a free and an allocation.
fn heap_realloc(reader: &mut BufferReader, record: &Record, fields: HeapRealloc) -> Decoding {
    let heap = fields.HeapHandle()?;
    let alloc = RawDetail::Heap {
        action: HeapAction::Alloc,
        heap,
        address: fields.NewAllocAddress()?,
        size: fields.NewAllocSize()?,
    };
    reader.implied(Class::Heap, record, freed(heap, fields.OldAllocAddress()?));
    Ok(record.event(alloc))
}

fn heap_destroy(_: &mut BufferReader, record: &Record, fields: HeapDestroy) -> Decoding {
    let heap = fields.HeapHandle()?;
    Ok(record.event(RawDetail::Heap { action: HeapAction::Destroy, heap, address: 0, size: 0 }))
}

fn heap_free(_: &mut BufferReader, record: &Record, fields: HeapFree) -> Decoding {
    Ok(record.event(freed(fields.HeapHandle()?, fields.FreeAddress()?)))
}

fn freed(heap: u64, address: u64) -> RawDetail {
    RawDetail::Heap { action: HeapAction::Free, heap, address, size: 0 }
}
