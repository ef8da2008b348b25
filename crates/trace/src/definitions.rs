//! What the first pass collects: all that explains the ids and addresses in events.

use hashbrown::{HashMap, HashSet};

use crate::blobs::BlobId;
use crate::collector::ThreadIds;
use crate::file_operations::FileRecords;
use crate::form::RawFrame;
use crate::raw::NO_ID;
use crate::raw_stacks::RawStackId;
use crate::sample_rounds::SampleMark;
use crate::stack_log::Piece;
use crate::switch_gaps::SwitchChains;

/// What a record says about the life of something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    /// It begins now.
    Begins,
    /// It is listed in the rundown at the start of logging.
    Present,
    /// It is listed in the rundown at the end, or only mentioned.
    Remains,
    /// It ends now.
    Ends,
    /// Only another record's ids show that it exists.
    Implied,
}

/// A record about a process or thread.
#[derive(Clone, Copy, Debug)]
pub struct TaskRecord {
    /// When it was logged.
    pub time: i64,
    /// The pid or tid.
    pub id: u32,
    /// A process's parent or a thread's process, or [`NO_ID`].
    pub owner: u32,
    /// What it says.
    pub presence: Presence,
    /// The name.
    pub name: BlobId,
    /// A process's command line, or a stack of one frame that names a thread's start routine.
    pub text: BlobId,
    /// A thread's start routine, 0 if unknown.
    pub start_address: u64,
    /// What a process exited with, in the record of its end.
    pub exit_code: Option<u32>,
}

impl TaskRecord {
    /// A record with ids only.
    pub fn new(time: i64, id: u32, owner: u32, presence: Presence) -> Self {
        Self {
            time,
            id,
            owner,
            presence,
            name: BlobId::NONE,
            text: BlobId::NONE,
            start_address: 0,
            exit_code: None,
        }
    }
}

/// A record about a named range of addresses, or about a named key, which is a range of size 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SpanRecord {
    /// The first address.
    pub start: u64,
    /// When it was logged.
    pub time: i64,
    /// What it says.
    pub presence: Presence,
    /// Bytes.
    pub size: u32,
    /// A path, or a method's type and name with a zero character between them.
    pub name: BlobId,
    /// A method's assembly or script, as a key; an image's link timestamp, or 0.
    pub tag: u64,
}

impl SpanRecord {
    /// The tag of a stub that is logged as a method but belongs to the runtime, so is not managed.
    pub const RUNTIME_HELPER: u64 = u64::MAX;
}

/// A fact about the image at some base, which merging logs beside the image's own record.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IdentityRecord {
    /// The image's base.
    pub base: u64,
    /// The time of the image's record.
    pub time: i64,
    /// The fact.
    pub identity: Identity,
}

/// One fact about an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Identity {
    /// Its link timestamp.
    Timestamp(u32),
    /// Its PDB: a GUID in the byte order of Windows, a 32-bit age, and the name in UTF-8.
    Pdb(BlobId),
    /// It is precompiled .NET code.
    Managed,
}

/// A record about how often a profiling source fires.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Interval {
    /// [`Self::TIMER`], or one that counts hardware events.
    pub source: u32,
    /// When it was logged.
    pub time: i64,
    /// The interval from then on.
    pub after: u32,
    /// The interval until then.
    pub before: u32,
    /// The source's name.
    pub name: BlobId,
}

impl Interval {
    /// The source that is the timer, whose unit is 100 ns.
    pub const TIMER: u32 = 0;
}

/// Some record shows that thread `tid` ran on `cpu` at `time`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThreadSighting {
    pub(crate) time: i64,
    pub(crate) cpu: u16,
    pub(crate) tid: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ImpliedThread {
    tid: u32,
    pid: u32,
    name: BlobId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct ImpliedProcess {
    pid: u32,
    name: BlobId,
}

/// A stack that a key stood for until `time`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct KeyDefinition {
    pub(crate) key: u64,
    pub(crate) time: i64,
    pub(crate) stack: RawStackId,
    pub(crate) piece: Piece,
}

/// The records about the code in the processes that had one pid.
#[derive(Debug, Default)]
pub struct CodeRecords {
    /// Executable images.
    pub images: Vec<SpanRecord>,
    /// Facts about those.
    pub identities: Vec<IdentityRecord>,
    /// Jitted methods.
    pub methods: Vec<SpanRecord>,
    /// The paths of the assemblies and scripts that methods belong to.
    pub assemblies: Vec<SpanRecord>,
    /// The methods that other threads found. They can be half of a trace, so they are put together
    /// later, on all cores.
    pub(crate) more_methods: Vec<Vec<SpanRecord>>,
}

/// Definitions in no particular order.
#[derive(Debug, Default)]
pub struct Definitions {
    /// Processes.
    pub processes: Vec<TaskRecord>,
    /// Threads.
    pub threads: Vec<TaskRecord>,
    /// The paths of file keys.
    pub files: Vec<SpanRecord>,
    /// The starts and ends of operations on files.
    pub file_records: FileRecords,
    /// By pid, the paths of the assemblies that compilations refer to.
    pub compiled_assemblies: HashMap<u32, Vec<SpanRecord>>,
    /// Sampling intervals.
    pub intervals: Vec<Interval>,
    /// The names of the counters that switches read, and when they were set up.
    pub counter_names: Vec<(i64, Vec<BlobId>)>,
    /// NT path prefixes, and the drive prefixes that people know them by.
    pub volumes: HashSet<(BlobId, BlobId)>,
    /// Descriptions of event types that the file carries.
    pub schemas: HashSet<BlobId>,
    /// The computer's name.
    pub machine: BlobId,
    /// There are hard faults with their cost, so those without only repeat them.
    pub has_hard_faults: bool,
    /// The processes whose .NET runtime counts its own pauses. Theirs are measured as it does.
    pub counting_pauses: HashSet<u32>,
    pub(crate) code: HashMap<u32, CodeRecords>,
    pub(crate) keys: Vec<KeyDefinition>,
    pub(crate) edge_samples: Vec<SampleMark>,
    pub(crate) switch_chains: SwitchChains,
    /// The outgoing thread of the first switch in each compact batch.
    pub(crate) first_compact_switches: Vec<ThreadSighting>,
    /// The stacks whose event can lie in an earlier block, each with the time of that event.
    pub(crate) stacks_of_earlier_blocks: Vec<ThreadSighting>,
    /// The earliest time at which each was seen.
    implied_threads: HashMap<ImpliedThread, i64>,
    implied_processes: HashMap<ImpliedProcess, i64>,
}

impl Definitions {
    /// Stands for the kernel, whose images are in every process.
    pub(crate) const KERNEL: u32 = u32::MAX - 1;

    /// Whose code an image of `pid` at `base` is. Kernel images are listed under various pids.
    #[inline]
    pub fn code_owner(base: u64, pid: u32) -> u32 {
        if RawFrame::at(base).in_kernel { Self::KERNEL } else { pid }
    }

    /// The records about the code of `pid`.
    #[inline]
    pub fn code(&mut self, pid: u32) -> &mut CodeRecords {
        self.code.entry(pid).or_default()
    }

    /// Notes the thread that leaves `cpu` in the first switch of a compact batch. It is the one
    /// that came in with the last switch of the batch before, which does not say so.
    pub fn add_first_compact_switch(&mut self, cpu: u16, time: i64, outgoing: u32) {
        self.first_compact_switches.push(ThreadSighting { time, cpu, tid: outgoing });
    }

    /// Notes that some record shows `tid` in process `pid`. It counts where the thread has no
    /// record.
    #[inline]
    pub fn imply_thread(&mut self, time: i64, tid: u32, pid: u32) {
        self.imply_named_thread(time, ThreadIds { tid, pid }, BlobId::NONE);
    }

    /// Like [`Self::imply_thread`], for a record that names the thread too.
    #[inline]
    pub fn imply_named_thread(
        &mut self,
        time: i64,
        ThreadIds { tid, pid }: ThreadIds,
        name: BlobId,
    ) {
        keep_earliest(&mut self.implied_threads, ImpliedThread { tid, pid, name }, time);
    }

    /// Notes that some record shows `pid` under `name`. It counts where the process has no record.
    #[inline]
    pub fn imply_process(&mut self, time: i64, pid: u32, name: BlobId) {
        keep_earliest(&mut self.implied_processes, ImpliedProcess { pid, name }, time);
    }

    /// Takes out the records of processes, the implied ones included.
    pub(crate) fn take_processes(&mut self) -> Vec<TaskRecord> {
        let mut records = std::mem::take(&mut self.processes);
        for (ImpliedProcess { pid, name }, time) in self.implied_processes.drain() {
            records
                .push(TaskRecord { name, ..TaskRecord::new(time, pid, NO_ID, Presence::Implied) });
        }
        records
    }

    /// Takes out the records of threads, the implied ones included.
    pub(crate) fn take_threads(&mut self) -> Vec<TaskRecord> {
        let mut records = std::mem::take(&mut self.threads);
        for (ImpliedThread { tid, pid, name }, time) in self.implied_threads.drain() {
            records.push(TaskRecord { name, ..TaskRecord::new(time, tid, pid, Presence::Implied) });
        }
        records
    }

    pub(crate) fn merge(&mut self, other: Self) {
        append(&mut self.processes, other.processes);
        append(&mut self.threads, other.threads);
        append(&mut self.files, other.files);
        append(&mut self.intervals, other.intervals);
        append(&mut self.counter_names, other.counter_names);
        append(&mut self.first_compact_switches, other.first_compact_switches);
        append(&mut self.edge_samples, other.edge_samples);
        append(&mut self.keys, other.keys);
        append(&mut self.stacks_of_earlier_blocks, other.stacks_of_earlier_blocks);
        self.switch_chains.merge(other.switch_chains);
        self.file_records.merge(other.file_records);
        self.volumes.extend(other.volumes);
        self.schemas.extend(other.schemas);
        self.machine = self.machine.max(other.machine);
        self.has_hard_faults |= other.has_hard_faults;
        self.counting_pauses.extend(other.counting_pauses);
        for (pid, more) in other.compiled_assemblies {
            append(self.compiled_assemblies.entry(pid).or_default(), more);
        }
        for (pid, more) in other.code {
            let code = self.code(pid);
            append(&mut code.images, more.images);
            append(&mut code.identities, more.identities);
            code.more_methods.push(more.methods);
            append(&mut code.assemblies, more.assemblies);
        }
        for (thread, time) in other.implied_threads {
            keep_earliest(&mut self.implied_threads, thread, time);
        }
        for (ImpliedProcess { pid, name }, time) in other.implied_processes {
            self.imply_process(time, pid, name);
        }
    }
}

/// Joins two unordered lists by copying the shorter one.
pub(crate) fn append<T>(list: &mut Vec<T>, mut more: Vec<T>) {
    if list.len() < more.len() {
        std::mem::swap(list, &mut more);
    }
    list.append(&mut more);
}

#[inline]
fn keep_earliest<K: Eq + std::hash::Hash>(times: &mut HashMap<K, i64>, key: K, time: i64) {
    let earliest = times.entry(key).or_insert(time);
    *earliest = time.min(*earliest);
}
