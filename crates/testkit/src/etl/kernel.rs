//! Records of the kernel logger, and those that merging adds, as Windows 11 writes them.

use super::Header::{Full, PerfInfo, System};
use super::{Guid, Life, Record, Width};

const DISK: u8 = 1;
const MEMORY: u8 = 2;
const PROCESS: u8 = 3;
const FILE: u8 = 4;
const THREAD: u8 = 5;
const CONFIG: u8 = 11;
const PERF: u8 = 15;
const HEAP: u8 = 16;
const IMAGE: u8 = 20;
const STACK: u8 = 24;
const IMAGE_ID: Guid = Guid(0xb3e675d7_2554_4f18_830b_2762732560de);

/// An executable file in memory.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Image {
    /// Its NT path.
    pub path: String,
    /// Its first address.
    pub base: u64,
    /// Bytes in memory.
    pub size: u64,
    /// Its link timestamp.
    pub timestamp: u32,
    /// Its PDB. An image without one gets no ImageID records, as in a trace that was not merged.
    pub pdb: Option<Pdb>,
}

/// The identity of a PDB.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pdb {
    /// Its file name or build path.
    pub name: String,
    /// Its GUID.
    pub guid: Guid,
    /// Its age.
    pub age: u32,
}

impl Image {
    /// The last part of its path.
    pub fn file_name(&self) -> &str {
        self.path.rsplit('\\').next().unwrap_or_default()
    }
}

/// What a CPU was running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Context {
    /// A thread's own code.
    #[default]
    Thread = 0,
    /// A deferred procedure call.
    Dpc = 1,
    /// An interrupt service routine.
    Isr = 2,
}

/// A page fault, by its opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// The page was on the standby list.
    Transition = 10,
    /// A fresh page was first touched.
    DemandZero,
    /// A shared page was written to.
    CopyOnWrite,
    /// A guard page was touched.
    GuardPage,
    /// The page is on disk; [`hard_fault`] reports the read.
    Hard,
    /// The address is not accessible.
    AccessViolation,
}

/// A disk operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disk {
    /// A read.
    Read,
    /// A write.
    Write,
    /// A flush.
    Flush,
}

/// A change to a native heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are named after those of the heap functions")]
pub enum Heap {
    Create,
    Alloc { address: u64, size: u64 },
    Realloc { old_address: u64, old_size: u64, address: u64, size: u64 },
    Free { address: u64 },
    Destroy,
}

/// A process, version 4.
pub fn process(w: Width, life: Life, pid: u32, parent: u32, name: &str, command: &str) -> Record {
    const LOCAL_SYSTEM_SID: [u8; 12] = [1, 1, 0, 0, 0, 0, 0, 5, 18, 0, 0, 0];
    let record = Record::new(w, System(PROCESS, life.pick([1, 2, 3, 4])), 4);
    let record = record.pointer(0xFFFF_A000_8000_0000 | u64::from(pid) << 8).u32(pid).u32(parent);
    let record = record.u32(1).u32(0).pointer(0x1A_D000).u32(0);
    let record = record.pointers(&[0xFFFF_B000_9000_1000, 0]).bytes(&LOCAL_SYSTEM_SID);
    record.narrow(name).wide(command).wide("").wide("")
}

/// A thread, version 3 with a name.
pub fn thread(w: Width, life: Life, pid: u32, tid: u32, start: u64, name: &str) -> Record {
    let record = Record::new(w, System(THREAD, life.pick([1, 2, 3, 4])), 3).u32(pid).u32(tid);
    record.pointers(&[0, 0, 0, 0, 0xFF, start, 0]).u32(0).bytes(&[8, 5, 2, 0]).wide(name)
}

/// A thread gets a name.
pub fn thread_name(w: Width, pid: u32, tid: u32, name: &str) -> Record {
    Record::new(w, System(THREAD, 72), 2).u32(pid).u32(tid).wide(name)
}

/// An image, version 3.
pub fn image(w: Width, life: Life, pid: u32, image: &Image) -> Record {
    let header =
        life.pick([System(PROCESS, 10), System(IMAGE, 2), System(IMAGE, 3), System(IMAGE, 4)]);
    let record = Record::new(w, header, 3).pointers(&[image.base, image.size]).u32(pid).u32(0);
    record.u32(image.timestamp).u32(0).pointer(image.base).zeros(16).wide(&image.path)
}

/// The records that merging puts before an image's own.
pub fn image_identity(w: Width, pid: u32, image: &Image) -> Vec<Record> {
    let Some(pdb) = &image.pdb else { return Vec::new() };
    let file = Record::new(w, Full(IMAGE_ID, 0), 2).pointers(&[image.base, image.size]).u32(pid);
    let debug = Record::new(w, Full(IMAGE_ID, 36), 2).pointer(image.base).u32(pid);
    vec![
        file.u32(image.timestamp).wide(image.file_name()).by(pid, 0),
        debug.bytes(&pdb.guid.to_bytes()).u32(pdb.age).narrow(&pdb.name).by(pid, 0),
    ]
}

/// The machine's name and CPUs, version 3.
pub fn machine(w: Width, name: &str, cpus: u16) -> Record {
    let facts = [3000, cpus.into(), 16 << 10, 4096, 64 << 10];
    let mut record = facts.into_iter().fold(Record::new(w, System(CONFIG, 10), 3), Record::u32);
    record = record.wide(name);
    record.payload.resize(800, 0);
    let (highest, architecture) =
        if w == Width::Bits64 { (0x7FFF_FFFE_FFFF, 9) } else { (0x7FFE_FFFF, 0) };
    record.pointers(&[0, highest]).u16(architecture).zeros(22)
}

/// Sampling starts on a source: 0 is the timer, whose interval is in units of 100 ns.
pub fn interval(w: Width, source: u32, interval: u32, name: &str) -> Record {
    Record::new(w, PerfInfo(PERF, 73), 3).u32(source).u32(interval).u32(10_000).wide(name)
}

/// A timer sample.
pub fn sample(w: Width, ip: u64, tid: u32, context: Context) -> Record {
    Record::new(w, PerfInfo(PERF, 46), 2).pointer(ip).u32(tid).u16(1).u16(8 << 3 | context as u16)
}

/// A sample of a hardware counter.
pub fn counter_sample(w: Width, ip: u64, tid: u32, source: u16) -> Record {
    Record::new(w, PerfInfo(PERF, 47), 2).pointer(ip).u32(tid).u16(source).u16(0)
}

/// The names of the counter values in record headers.
pub fn counter_setup(w: Width, names: &[String]) -> Record {
    let record = Record::new(w, PerfInfo(PERF, 48), 2).u32(names.len() as u32);
    names.iter().fold(record, |record, name| record.wide(name))
}

/// The end of an ISR, or else of a DPC.
pub fn interrupt(w: Width, context: Context, entry_ticks: u64, routine: u64) -> Record {
    let record =
        |opcode| Record::new(w, PerfInfo(PERF, opcode), 2).u64(entry_ticks).pointer(routine);
    if context == Context::Isr { record(67).bytes(&[1, 0x81, 0, 0]) } else { record(68) }
}

/// A stack, or half of one, leaf first, for the event at `owner_ticks`.
pub fn stack(w: Width, owner_ticks: u64, pid: u32, tid: u32, frames: &[u64]) -> Record {
    Record::new(w, PerfInfo(STACK, 32), 2).u64(owner_ticks).u32(pid).u32(tid).pointers(frames)
}

/// Half a stack, given as a key.
pub fn stack_key(w: Width, owner_ticks: u64, pid: u32, tid: u32, key: u64, user: bool) -> Record {
    let header = PerfInfo(STACK, if user { 38 } else { 37 });
    Record { header, ..stack(w, owner_ticks, pid, tid, &[key]) }
}

/// The frames that a key stood for, as it is deleted or at the end of the trace.
pub fn key_definition(w: Width, key: u64, frames: &[u64], rundown: bool) -> Record {
    Record::new(w, PerfInfo(STACK, if rundown { 36 } else { 35 }), 2).pointer(key).pointers(frames)
}

/// A context switch, version 4. State and reason are the outgoing thread's.
pub fn switch(w: Width, incoming: u32, outgoing: u32, state: u8, reason: u8) -> Record {
    let record = Record::new(w, PerfInfo(THREAD, 36), 4).u32(incoming).u32(outgoing);
    record.bytes(&[8, 8, 0, 0, reason, 1, state, 0]).zeros(8)
}

/// A thread is made ready to run.
pub fn ready(w: Width, readied: u32, from_dpc: bool) -> Record {
    Record::new(w, System(THREAD, 50), 2).u32(readied).bytes(&[1, 1, from_dpc.into(), 0])
}

/// Whether `MEM_*` flags are those of `VirtualFree`.
pub(crate) fn frees(flags: u32) -> bool {
    flags & 0xC000 != 0
}

/// `VirtualAlloc` or `VirtualFree`, according to the flags.
pub fn virtual_memory(w: Width, owner: u32, base: u64, size: u64, flags: u32) -> Record {
    let header = System(MEMORY, if frees(flags) { 99 } else { 98 });
    Record::new(w, header, 2).pointers(&[base, size]).u32(owner).u32(flags)
}

/// A change to the heap with this handle.
pub fn heap(w: Width, handle: u64, change: Heap) -> Record {
    let record = |opcode| Record::new(w, System(HEAP, opcode), 2).pointer(handle);
    match change {
        Heap::Create => record(32).u32(0),
        Heap::Alloc { address, size } => record(33).pointers(&[size, address]).u32(1),
        Heap::Realloc { old_address, old_size, address, size } => {
            record(34).pointers(&[address, old_address, size, old_size]).u32(1)
        }
        Heap::Destroy => record(35),
        Heap::Free { address } => record(36).pointer(address).u32(1),
    }
}

/// A page fault.
pub fn fault(w: Width, kind: Fault, address: u64, ip: u64) -> Record {
    Record::new(w, System(MEMORY, kind as u8), 2).pointers(&[address, ip])
}

/// The end of the read that a hard fault waited for.
pub fn hard_fault(w: Width, start_ticks: u64, file_key: u64, tid: u32, bytes: u32) -> Record {
    let record = Record::new(w, PerfInfo(MEMORY, 32), 2).u64(start_ticks).u64(0);
    record.pointers(&[0x1_0000, file_key]).u32(tid).u32(bytes)
}

/// A disk operation is issued.
pub fn disk_start(w: Width, kind: Disk, irp: u64, tid: u32) -> Record {
    Record::new(w, System(DISK, [12, 13, 15][kind as usize]), 3).pointer(irp).u32(tid)
}

/// A disk operation completes after `ticks`.
pub fn disk_end(
    w: Width,
    kind: Disk,
    irp: u64,
    tid: u32,
    file_key: u64,
    bytes: u32,
    ticks: u64,
) -> Record {
    let record = Record::new(w, PerfInfo(DISK, [10, 11, 14][kind as usize]), 3).zeros(8);
    match kind {
        Disk::Flush => record.u64(ticks).pointer(irp).u32(tid),
        _ => record.u32(bytes).zeros(12).pointers(&[file_key, irp]).u64(ticks).u32(tid),
    }
}

/// The name of a file key.
pub fn file_name(w: Width, life: Life, key: u64, path: &str) -> Record {
    Record::new(w, PerfInfo(FILE, life.pick([32, 35, 0, 36])), 2).pointer(key).wide(path)
}

/// Switches of one CPU that will make one compact record.
#[derive(Clone, Debug, Default)]
pub struct CompactSwitches {
    first_ticks: u64,
    last_ticks: u64,
    tids: Vec<u32>,
    packets: Vec<u8>,
}

impl CompactSwitches {
    const THREADS: usize = 16;
    /// The build of Windows whose state codes are written.
    pub const BUILD: u32 = 26_100;
    /// In that build, state codes below this are wait reasons.
    const WAIT_REASONS: u64 = 43;

    /// Whether a switch at `ticks` has to begin a new record.
    pub fn is_full(&self, ticks: u64) -> bool {
        let late = !self.packets.is_empty() && ticks - self.last_ticks >= 1 << 30;
        late || self.tids.len() == Self::THREADS || self.packets.len() >= 256
    }

    /// Adds a switch in the shortest form that holds it.
    pub fn push(&mut self, ticks: u64, outgoing: u32, state: u8, reason: u8) {
        if self.packets.is_empty() {
            (self.first_ticks, self.last_ticks) = (ticks, ticks);
        }
        let delta = ticks - std::mem::replace(&mut self.last_ticks, ticks);
        let waits = state == crate::state::WAITING;
        let code = if waits { reason.into() } else { Self::WAIT_REASONS + u64::from(state) };
        let (packet, length) = match outgoing {
            0 if delta < 1 << 14 => (delta << 2, 2),
            0 => (delta << 2 | 1, 4),
            _ if delta < 1 << 17 => (delta << 15 | code << 9 | self.slot(outgoing) << 2 | 2, 4),
            _ => (8 << 42 | code << 36 | self.slot(outgoing) << 32 | delta << 2 | 3, 8),
        };
        self.packets.extend(&packet.to_le_bytes()[..length]);
    }

    fn slot(&mut self, tid: u32) -> u64 {
        let slot = self.tids.iter().position(|&known| known == tid).unwrap_or(self.tids.len());
        if slot == self.tids.len() {
            self.tids.push(tid);
        }
        slot as u64
    }

    /// The record of the switches added so far, if there are any.
    pub fn take(&mut self, w: Width) -> Option<Record> {
        let Self { first_ticks, mut tids, packets, .. } = std::mem::take(self);
        tids.resize(Self::THREADS, 0);
        let record = Record::new(w, PerfInfo(THREAD, 37), 2).u64(first_ticks);
        let record = tids.into_iter().fold(record, Record::u32).bytes(&[8; Self::THREADS]);
        (!packets.is_empty()).then(|| record.bytes(&packets))
    }
}
