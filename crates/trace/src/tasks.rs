//! Which process and thread an id meant at a given time.

use std::ops::Range;

use hashbrown::HashMap;
use rayon::prelude::*;
use stackpipe_model::{Process, ProcessId, Tables, Thread, ThreadId};

use crate::blobs::Blobs;
use crate::process_names::process_name;
use crate::{BlobId, Definitions, NO_ID, Presence, TaskRecord};

/// A thread still runs for a moment after the record of its end.
const LAST_MOMENTS_NS: i64 = 1_000_000;

/// One life of an id.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Life {
    /// Its first record, completed from the later ones.
    pub(crate) record: TaskRecord,
    /// From this time on, the id means this life.
    since: i64,
    start: Option<i64>,
    end: Option<i64>,
}

/// The lives of all ids, sorted by id and then by time.
struct Lives {
    lives: Vec<Life>,
    of_id: HashMap<u32, Range<u32>>,
}

impl Lives {
    /// `differs` tells that a record cannot be about the life that began with another.
    fn new(
        mut records: Vec<TaskRecord>,
        differs: impl Fn(&TaskRecord, &TaskRecord) -> bool,
    ) -> Self {
        // An id can end and begin again within one tick, but nothing lives for less than one.
        let rank = |presence| (presence == Presence::Implied, presence != Presence::Ends, presence);
        records.par_sort_unstable_by_key(|record| {
            (record.id, record.time, rank(record.presence), record.owner)
        });
        let (mut lives, mut of_id) = (Vec::new(), HashMap::new());
        for records in records.chunk_by(|a, b| a.id == b.id) {
            let first = lives.len();
            let is_recorded = |record: &TaskRecord| record.presence != Presence::Implied;
            let first_recorded = records.iter().find(|record| is_recorded(record));
            for record in records {
                // Before its first record, an id is taken to mean what that record says.
                let foretold = first_recorded
                    .is_some_and(|first| record.time < first.time && !differs(first, record));
                if !foretold {
                    let new = Self::apply(lives[first..].last_mut(), record, &differs);
                    lives.extend(new);
                }
            }
            of_id.insert(records[0].id, first as u32..lives.len() as u32);
        }
        Self { lives, of_id }
    }

    /// Adds `record` to the id's last life, or returns the new life that it shows.
    fn apply(
        last: Option<&mut Life>,
        record: &TaskRecord,
        differs: impl Fn(&TaskRecord, &TaskRecord) -> bool,
    ) -> Option<Life> {
        let start = (record.presence == Presence::Begins).then_some(record.time);
        let end = (record.presence == Presence::Ends).then_some(record.time);
        let Some(last) = last else {
            return Some(Life { record: *record, since: i64::MIN, start, end });
        };
        let (has_ended, is_other) = (last.end.is_some(), differs(&last.record, record));
        let is_new = match record.presence {
            Presence::Begins => true,
            Presence::Present | Presence::Ends => has_ended || is_other,
            Presence::Remains => is_other,
            Presence::Implied => {
                is_other && (has_ended || last.record.presence == Presence::Implied)
            }
        };
        if is_new {
            // Where the record of its start is missing, it may have begun any time after the last
            // end.
            let is_late = matches!(record.presence, Presence::Remains | Presence::Ends);
            let since = last
                .end
                .filter(|_| is_late)
                .map_or(record.time, |end| record.time.min(end + LAST_MOMENTS_NS));
            last.end = last.end.or(start);
            return Some(Life { record: *record, since, start, end });
        }
        if !is_other {
            last.end = last.end.or(end);
            last.record.complete(record);
        }
        None
    }

    fn of(&self, id: u32) -> Range<usize> {
        self.of_id.get(&id).map_or(0..0, |range| range.start as usize..range.end as usize)
    }

    #[inline]
    fn find(&self, id: u32, time: i64) -> Option<usize> {
        let range = self.of(id);
        let begun = self.lives[range.clone()].partition_point(|life| life.since <= time);
        Some(range.start + begun.checked_sub(1)?)
    }
}

impl TaskRecord {
    fn complete(&mut self, later: &Self) {
        // A thread's name is often set after its start, and can change.
        if later.name != BlobId::NONE {
            self.name = later.name;
        }
        if self.text == BlobId::NONE {
            self.text = later.text;
        }
        if self.start_address == 0 {
            self.start_address = later.start_address;
        }
        if self.owner == NO_ID {
            self.owner = later.owner;
        }
    }
}

/// All processes and threads of a recording.
pub(crate) struct Tasks {
    processes: Lives,
    threads: Lives,
    /// The table entry of each life.
    process_ids: Vec<ProcessId>,
    thread_ids: Vec<ThreadId>,
    /// The ids that only one thread had, which are most. They take one lookup and not three.
    only_lives: HashMap<u32, ThreadId>,
    idle: ThreadId,
}

impl Tasks {
    /// Takes the records out of `definitions`, and enters every life in `tables`.
    pub(crate) fn new(definitions: &mut Definitions, blobs: &Blobs, tables: &mut Tables) -> Self {
        let implied = |time, id, owner| TaskRecord::new(time, id, owner, Presence::Implied);
        let mut processes = std::mem::take(&mut definitions.processes);
        let named = definitions.implied_processes.drain();
        processes.extend(
            named.map(|((pid, name), time)| TaskRecord { name, ..implied(time, pid, NO_ID) }),
        );
        let mut threads = std::mem::take(&mut definitions.threads);
        threads.extend(
            definitions.implied_threads.drain().map(|((tid, pid), time)| implied(time, tid, pid)),
        );
        threads.retain(|thread| thread.id != 0);

        let both_named =
            |a: &TaskRecord, b: &TaskRecord| a.name != BlobId::NONE && b.name != BlobId::NONE;
        let mut tasks = Self {
            processes: Lives::new(processes, |a, b| both_named(a, b) && a.name != b.name),
            threads: Lives::new(threads, |a, b| a.owner != b.owner),
            process_ids: Vec::new(),
            thread_ids: Vec::new(),
            only_lives: HashMap::new(),
            idle: ThreadId::NONE,
        };
        tasks.enter_processes(definitions, blobs, tables);
        let process = tasks.process(tables, 0, 0);
        tasks.idle = tables.threads.intern(Thread { tid: Some(0), process, ..Thread::default() });
        let enter = |&Life { record, start, end, .. }: &Life| {
            let process = tasks.process(tables, record.owner, record.time);
            let name = tables.texts.intern(&blobs.text(record.name));
            tables.threads.intern(Thread { tid: Some(record.id), process, name, start, end })
        };
        tasks.thread_ids = tasks.threads.lives.iter().map(enter).collect();
        let used_once = tasks.threads.of_id.iter().filter(|(_, lives)| lives.len() == 1);
        tasks.only_lives =
            used_once.map(|(&tid, lives)| (tid, tasks.thread_ids[lives.start as usize])).collect();
        tasks
    }

    /// Enters parents before their children.
    fn enter_processes(&mut self, definitions: &Definitions, blobs: &Blobs, tables: &mut Tables) {
        let lives = &self.processes.lives;
        self.process_ids = vec![ProcessId::NONE; lives.len()];
        let mut visited = vec![false; lives.len()];
        for youngest in 0..lives.len() {
            let line = std::iter::successors(Some(youngest), |&life| self.parent(life));
            let line: Vec<_> =
                line.take_while(|&life| !std::mem::replace(&mut visited[life], true)).collect();
            for life in line.into_iter().rev() {
                let Life { record, start, end, .. } = lives[life];
                let parent =
                    self.parent(life).map_or(ProcessId::NONE, |parent| self.process_ids[parent]);
                let images = definitions.code.get(&record.id).into_iter();
                let images = images
                    .flat_map(|code| &code.images)
                    .filter(|image| self.processes.find(record.id, image.time) == Some(life));
                let name = tables.texts.intern(&process_name(&record, images, blobs));
                let command_line = tables.texts.intern(&blobs.text(record.text));
                let process =
                    Process { pid: Some(record.id), name, command_line, parent, start, end };
                self.process_ids[life] = tables.processes.intern(process);
            }
        }
    }

    fn parent(&self, child: usize) -> Option<usize> {
        let child = &self.processes.lives[child];
        let parent = self.processes.find(child.record.owner, child.start.unwrap_or(child.since))?;
        // A parent that is younger than its child has only inherited the pid.
        (child.record.owner != 0 && self.processes.lives[parent].start <= child.start)
            .then_some(parent)
    }

    /// The process that had `pid` at `time`, if any has a record.
    #[inline]
    pub(crate) fn recorded_process(&self, pid: u32, time: i64) -> Option<ProcessId> {
        self.processes.find(pid, time).map(|life| self.process_ids[life])
    }

    /// The process that had `pid` at `time`.
    #[inline]
    pub(crate) fn process(&self, tables: &mut Tables, pid: u32, time: i64) -> ProcessId {
        self.recorded_process(pid, time).unwrap_or_else(|| {
            let name = tables.texts.intern(if pid == 0 { "Idle" } else { "" });
            tables.processes.intern(Process {
                pid: (pid != NO_ID).then_some(pid),
                name,
                ..Process::default()
            })
        })
    }

    /// The thread that had `tid` at `time`. `pid` counts only if the thread has no record.
    #[inline]
    pub(crate) fn thread(&self, tables: &mut Tables, tid: u32, pid: u32, time: i64) -> ThreadId {
        match (tid, pid) {
            (0, 0 | NO_ID) => self.idle,
            (NO_ID, NO_ID) => ThreadId::NONE,
            _ => self
                .only_lives
                .get(&tid)
                .copied()
                .unwrap_or_else(|| self.search(tables, tid, pid, time)),
        }
    }

    fn search(&self, tables: &mut Tables, tid: u32, pid: u32, time: i64) -> ThreadId {
        self.threads.find(tid, time).map(|life| self.thread_ids[life]).unwrap_or_else(|| {
            let process = self.process(tables, pid, time);
            let tid = (tid != 0 && tid != NO_ID).then_some(tid);
            tables.threads.intern(Thread { tid, process, ..Thread::default() })
        })
    }

    /// The ids of the threads that have records of their own, in order.
    pub(crate) fn recorded_tids(&self) -> Vec<u32> {
        let records = self.threads.lives.iter().map(|life| life.record);
        let own = records.filter(|it| it.presence != Presence::Implied && it.owner != NO_ID);
        let mut tids: Vec<_> = own.map(|record| record.id).collect();
        tids.dedup();
        tids
    }

    /// The times at which `tid` passes to a new thread.
    pub(crate) fn thread_changes(&self, tid: u32) -> impl Iterator<Item = i64> {
        self.threads.lives[self.threads.of(tid)].iter().skip(1).map(|life| life.since)
    }

    /// Every thread that has a record.
    pub(crate) fn threads(&self) -> impl Iterator<Item = (ThreadId, &Life)> {
        self.thread_ids.iter().copied().zip(&self.threads.lives)
    }
}
