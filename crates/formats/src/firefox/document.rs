//! A Firefox profile as it is gathered. Times are nanoseconds on the recording's clock.

use hashbrown::HashMap;
use stackpipe_model::{Column, StackId, Tables, Texts, Window};

use super::markers::{Marker, MarkerId, Markers};
use super::stacks::{StackImporter, StackTables};

/// One profile.
pub struct Document {
    /// What the viewer shows as its name.
    pub title: String,
    /// Time 0 in nanoseconds since the Unix epoch, if known.
    pub start_unix_ns: Option<i64>,
    /// The time between two samples of a busy thread.
    pub interval_ns: i64,
    /// The kinds of markers that are drawn above their thread's track too.
    pub overview_kinds: Vec<&'static str>,
    pub(super) weight: Column,
    pub(super) strings: Texts,
    pub(super) stacks: StackTables,
    pub(super) markers: Markers,
    pub(super) processes: Vec<Process>,
    pub(super) threads: Vec<Thread>,
    pids: UniqueIds,
    tids: UniqueIds,
}

/// The position of a process in its [`Document`].
#[derive(Clone, Copy, Debug)]
pub struct ProcessIndex(pub(super) usize);

/// The position of a thread in its [`Document`].
#[derive(Clone, Copy, Debug)]
pub struct ThreadIndex(usize);

/// One sample of a thread.
#[derive(Clone, Copy, Debug)]
pub struct ThreadSample {
    /// When it was taken.
    pub time: i64,
    /// Its stack.
    pub stack: StackId,
    /// What it weighs.
    pub weight: i64,
    /// The CPU time that it stands for, if known.
    pub cpu_ns: Option<i64>,
}

pub(super) struct Process {
    pub(super) name: String,
    pub(super) pid: String,
    pub(super) first_thread: Option<usize>,
    /// Times, and the bytes that it held from each on.
    pub(super) memory: Vec<(i64, i64)>,
}

pub(super) struct Thread {
    pub(super) process: ProcessIndex,
    pub(super) name: String,
    pub(super) tid: String,
    pub(super) samples: Vec<ThreadSample>,
    pub(super) markers: Vec<(Window, MarkerId)>,
}

/// The viewer takes equal ids for one process or thread, so a second life of 40 is `40.1`.
#[derive(Default)]
struct UniqueIds(HashMap<Option<u32>, usize>);

impl UniqueIds {
    fn next(&mut self, id: Option<u32>) -> String {
        let text = id.map_or("none".into(), |id| id.to_string());
        match *self.0.entry(id).and_modify(|earlier| *earlier += 1).or_default() {
            0 => text,
            earlier => format!("{text}.{earlier}"),
        }
    }
}

impl Document {
    /// An empty profile, whose samples will have this `weight`.
    pub fn new(weight: Column) -> Self {
        Self {
            title: String::new(),
            start_unix_ns: None,
            interval_ns: 1_000_000,
            overview_kinds: Vec::new(),
            weight,
            strings: Texts::default(),
            stacks: StackTables::default(),
            markers: Markers::default(),
            processes: Vec::new(),
            threads: Vec::new(),
            pids: UniqueIds::default(),
            tids: UniqueIds::default(),
        }
    }

    /// Adds one life of a process.
    pub fn add_process(&mut self, name: &str, pid: Option<u32>) -> ProcessIndex {
        let pid = self.pids.next(pid);
        self.processes.push(Process {
            name: name.into(),
            pid,
            first_thread: None,
            memory: Vec::new(),
        });
        ProcessIndex(self.processes.len() - 1)
    }

    /// Adds one life of a thread.
    pub fn add_thread(
        &mut self,
        process: ProcessIndex,
        name: &str,
        tid: Option<u32>,
    ) -> ThreadIndex {
        let index = self.threads.len();
        self.processes[process.0].first_thread.get_or_insert(index);
        self.threads.push(Thread {
            process,
            name: name.into(),
            tid: self.tids.next(tid),
            samples: Vec::new(),
            markers: Vec::new(),
        });
        ThreadIndex(index)
    }

    /// Adds samples in any order. Their stacks are in `tables`, which must be presented.
    pub fn add_samples(
        &mut self,
        tables: &Tables,
        samples: impl IntoIterator<Item = (ThreadIndex, ThreadSample)>,
    ) {
        let mut importer = StackImporter::new(tables, &mut self.stacks, &mut self.strings);
        for (thread, sample) in samples {
            let stack = importer.import(sample.stack);
            self.threads[thread.0].samples.push(ThreadSample { stack, ..sample });
        }
    }

    /// Makes each sample weigh the CPU time that it stands for.
    pub fn weigh_by_cpu_time(&mut self) {
        self.weight = Column::new("cpu", Column::NANOSECONDS);
        for sample in self.threads.iter_mut().flat_map(|thread| &mut thread.samples) {
            sample.weight = sample.cpu_ns.unwrap_or(0);
        }
    }

    /// The id of what `marker` says. Any number of markers can share it.
    pub fn describe(&mut self, marker: &Marker) -> MarkerId {
        self.markers.intern(marker, &mut self.strings)
    }

    /// Adds a marker, in any order. An empty `window` is an instant.
    pub fn add_marker(&mut self, thread: ThreadIndex, window: Window, marker: MarkerId) {
        self.threads[thread.0].markers.push((window, marker));
    }

    /// Notes that `process` holds `bytes` from `time` on, which is not before the last such time.
    pub fn add_memory(&mut self, process: ProcessIndex, time: i64, bytes: i64) {
        self.processes[process.0].memory.push((time, bytes));
    }
}
