//! Records of the .NET runtime.

use super::{Guid, Header, Life, Record, Width};

const RUNTIME: Guid = Guid(0xe13c0d23_ccbc_4e12_931b_d9cc2eee27e4);
const RUNDOWN: Guid = Guid(0xa669021c_c450_4609_a035_5af59af4df18);
const INSTANCE: u16 = 7;
const JITTED: u32 = 8;

fn runtime(w: Width, id: u16, version: u8) -> Record {
    Record::new(w, Header::Event(RUNTIME, id), version)
}

fn lifetime(w: Width, life: Life, ids: [u16; 4]) -> Record {
    let provider = life.pick([RUNTIME, RUNTIME, RUNDOWN, RUNDOWN]);
    Record::new(w, Header::Event(provider, life.pick(ids)), 1)
}

/// A module, which methods refer to by `id`.
pub fn module(w: Width, life: Life, id: u64, path: &str) -> Record {
    let record = lifetime(w, life, [152, 153, 153, 154]).u64(id).u64(id).u32(8).u32(0);
    record.wide(path).wide("").u16(INSTANCE)
}

/// A jitted method. What precedes the last dot of `name` is its type.
pub fn method(w: Width, life: Life, module: u64, start: u64, size: u32, name: &str) -> Record {
    let record = lifetime(w, life, [143, 144, 143, 144]).u64(start).u64(module).u64(start);
    method_fields(record, size, JITTED, name)
}

fn method_fields(ids: Record, size: u32, flags: u32, name: &str) -> Record {
    let (owner, name) = name.rsplit_once('.').unwrap_or(("", name));
    let record = ids.u32(size).u32(0x0600_0001).u32(flags);
    record.wide(owner).wide(name).wide("void  ()").u16(INSTANCE)
}

/// The stack, leaf first, of the thread's previous .NET event.
pub fn stack(w: Width, frames: &[u64]) -> Record {
    runtime(w, 82, 0).u16(INSTANCE).u16(0).u32(frames.len() as u32).pointers(frames)
}

/// A garbage collection starts.
pub fn gc_start(w: Width, number: u32, generation: u32, reason: u32) -> Record {
    gc_start_of_type(w, number, generation, reason, 0)
}

/// A collection starts that is blocking (0), in the background (1) or inside such a one (2).
pub fn gc_start_of_type(w: Width, number: u32, generation: u32, reason: u32, kind: u32) -> Record {
    runtime(w, 1, 2).u32(number).u32(generation).u32(reason).u32(kind).u16(INSTANCE).u64(0)
}

/// A thread asks to stop the program: for a collection (1), for a later phase of a background one
/// (6), or for something else.
pub fn suspend(w: Width, reason: u32) -> Record {
    runtime(w, 9, 1).u32(reason).u32(0).u16(INSTANCE)
}

/// It begins to let the program run again.
pub fn restarting(w: Width) -> Record {
    runtime(w, 7, 1).u16(INSTANCE)
}

/// It has done so.
pub fn restarted(w: Width) -> Record {
    runtime(w, 3, 1).u16(INSTANCE)
}

/// The size of each generation after a collection, half of which was promoted. With a fifth, for
/// the pinned heap, it is the record of .NET 5 and later.
pub fn heap_stats(w: Width, sizes: &[u64]) -> Record {
    let add = |record: Record, &size: &u64| record.u64(size).u64(size / 2);
    let (usual, pinned) = sizes.split_at(4);
    let record = runtime(w, 4, if pinned.is_empty() { 1 } else { 2 });
    let record = usual.iter().fold(record, add).zeros(28).u16(INSTANCE);
    pinned.iter().fold(record, add)
}

/// The compilation of the method `id` starts.
pub fn jit_start(w: Width, id: u64, il_bytes: u32) -> Record {
    let record = runtime(w, 145, 1).u64(id).u64(0).u32(0x0600_0001).u32(il_bytes);
    record.wide("").wide("").wide("void  ()").u16(INSTANCE)
}

/// The method `id` was compiled. What precedes the last dot of `name` is its type.
pub fn jit_end(w: Width, id: u64, tier: u32, size: u32, name: &str) -> Record {
    method_fields(runtime(w, 143, 1).u64(id).u64(0).u64(id), size, JITTED | tier << 7, name)
}

/// A garbage collection ends.
pub fn gc_end(w: Width, number: u32, generation: u32) -> Record {
    runtime(w, 2, 1).u32(number).u32(generation).u16(INSTANCE)
}

/// `bytes` were allocated since the last tick.
pub fn allocation_tick(w: Width, type_name: &str, bytes: u64, large: bool) -> Record {
    let record = runtime(w, 10, 3).u32(bytes as u32).u32(large.into()).u16(INSTANCE).u64(bytes);
    record.pointer(0x1234_5678).wide(type_name).u32(0).pointer(0x0300_0000)
}

/// An exception is thrown.
pub fn exception(w: Width, type_name: &str, message: &str) -> Record {
    runtime(w, 80, 1)
        .wide(type_name)
        .wide(message)
        .pointer(0)
        .u32(0x8013_1500)
        .u16(0x10)
        .u16(INSTANCE)
}

/// A thread starts to wait for a lock.
pub fn contention_start(w: Width) -> Record {
    runtime(w, 81, 1).zeros(1).u16(INSTANCE)
}

/// A thread gets the lock that it waited for.
pub fn contention_stop(w: Width) -> Record {
    runtime(w, 91, 0).zeros(1).u16(INSTANCE)
}

/// Whether a record's stack comes as [`stack`].
pub(crate) fn is_runtime_event(record: &Record) -> bool {
    matches!(record.header, Header::Event(RUNTIME, _))
}
