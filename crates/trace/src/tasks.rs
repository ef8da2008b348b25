//! Which process and thread an id meant at a given time.

use hashbrown::HashMap;
use stackpipe_model::{Platform, Process, ProcessId, Tables, Thread, ThreadId};

use crate::blobs::Blobs;
use crate::definitions::{Definitions, Presence, TaskRecord};
use crate::lives::{Life, Lives};
use crate::process_names::process_name;
use crate::raw::NO_ID;
use crate::stack_log::IDLE_TID;

/// The process of the idle thread, and the parent of those that have none.
const IDLE_PID: u32 = 0;

/// All processes and threads of a recording.
pub(crate) struct Tasks {
    processes: Lives,
    threads: Lives,
    /// The table entry of each life.
    process_ids: Vec<ProcessId>,
    thread_ids: Vec<ThreadId>,
    /// The process of each life of a thread.
    thread_processes: Vec<ProcessId>,
    /// The tids that only one thread had, which are most. They take one lookup and not three.
    only_lives: HashMap<u32, ThreadId>,
    /// None and empty on a platform that has no idle thread.
    idle_thread: ThreadId,
    idle_process_name: &'static str,
}

impl Tasks {
    /// Takes the records out of `definitions`, and enters every life in `tables`.
    pub(crate) fn new(
        definitions: &mut Definitions,
        platform: &dyn Platform,
        blobs: &Blobs,
        tables: &mut Tables,
    ) -> Self {
        let mut thread_records = definitions.take_threads();
        thread_records.retain(|thread| thread.id != IDLE_TID);
        let mut tasks = Self {
            processes: Lives::of_processes(definitions.take_processes()),
            threads: Lives::of_threads(thread_records),
            process_ids: Vec::new(),
            thread_ids: Vec::new(),
            thread_processes: Vec::new(),
            only_lives: HashMap::new(),
            idle_thread: ThreadId::NONE,
            idle_process_name: "",
        };
        tasks.enter_processes(definitions, blobs, tables);
        if let Some(name) = platform.idle_process() {
            tasks.idle_process_name = name;
            let process = tasks.process(tables, IDLE_PID, 0);
            let idle = Thread { tid: Some(IDLE_TID), process, ..Thread::default() };
            tasks.idle_thread = tables.threads.intern(idle);
        }
        tasks.enter_threads(blobs, tables);
        tasks
    }

    /// Enters parents before their children.
    fn enter_processes(&mut self, definitions: &Definitions, blobs: &Blobs, tables: &mut Tables) {
        let count = self.processes.all.len();
        self.process_ids = vec![ProcessId::NONE; count];
        let mut is_visited = vec![false; count];
        for youngest in 0..count {
            let mut unvisited_ancestry = Vec::new();
            let mut next = Some(youngest);
            while let Some(life) = next
                && !is_visited[life]
            {
                is_visited[life] = true;
                unvisited_ancestry.push(life);
                next = self.parent(life);
            }
            for life in unvisited_ancestry.into_iter().rev() {
                self.process_ids[life] = self.enter_process(life, definitions, blobs, tables);
            }
        }
    }

    fn enter_process(
        &self,
        life: usize,
        definitions: &Definitions,
        blobs: &Blobs,
        tables: &mut Tables,
    ) -> ProcessId {
        let Life { record, start, end, .. } = self.processes.all[life];
        let pid = record.id;
        let images_of_pid = definitions.code.get(&pid).into_iter().flat_map(|code| &code.images);
        let images = images_of_pid.filter(|it| self.processes.find(pid, it.time) == Some(life));
        let name = tables.texts.intern(&process_name(&record, images, blobs));
        let command_line = tables.texts.intern(&blobs.text(record.text));
        let parent = self.parent(life).map_or(ProcessId::NONE, |parent| self.process_ids[parent]);
        tables.processes.intern(Process {
            pid: Some(pid),
            name,
            command_line,
            parent,
            start,
            end,
            exit_code: record.exit_code,
        })
    }

    /// The life of the process that started the life `child`.
    fn parent(&self, child: usize) -> Option<usize> {
        let child = &self.processes.all[child];
        if child.record.owner == IDLE_PID {
            return None;
        }
        let parent = self.processes.find(child.record.owner, child.start.unwrap_or(child.since))?;
        // One that is younger than the child has only inherited the parent's pid.
        let is_younger = self.processes.all[parent].start > child.start;
        if is_younger { None } else { Some(parent) }
    }

    fn enter_threads(&mut self, blobs: &Blobs, tables: &mut Tables) {
        for &Life { record, start, end, .. } in &self.threads.all {
            let TaskRecord { id: tid, owner: pid, time, .. } = record;
            let process = self.process(tables, pid, time);
            let name = tables.texts.intern(&blobs.text(record.name));
            let thread = Thread { tid: Some(tid), process, name, start, end, is_undeclared: false };
            let thread = tables.threads.intern(thread);
            self.thread_ids.push(thread);
            self.thread_processes.push(process);
            if self.threads.of(tid).len() == 1 {
                self.only_lives.insert(tid, thread);
            }
        }
    }

    /// The process that had `pid` at `time`, if any has a record.
    #[inline]
    pub(crate) fn recorded_process(&self, pid: u32, time: i64) -> Option<ProcessId> {
        self.processes.find(pid, time).map(|life| self.process_ids[life])
    }

    /// The process that had `pid` at `time`.
    #[inline]
    pub(crate) fn process(&self, tables: &mut Tables, pid: u32, time: i64) -> ProcessId {
        if let Some(process) = self.recorded_process(pid, time) {
            return process;
        }
        let name = tables.texts.intern(if pid == IDLE_PID { self.idle_process_name } else { "" });
        let pid = (pid != NO_ID).then_some(pid);
        tables.processes.intern(Process { pid, name, ..Process::default() })
    }

    /// The process of the thread that had `tid` at `time`, if that thread has a record.
    pub(crate) fn process_of_thread(&self, tid: u32, time: i64) -> Option<ProcessId> {
        self.threads.find(tid, time).map(|life| self.thread_processes[life])
    }

    /// The thread that had `tid` at `time`. `pid` counts only if the thread has no record.
    #[inline]
    pub(crate) fn thread(&self, tables: &mut Tables, tid: u32, pid: u32, time: i64) -> ThreadId {
        if tid == IDLE_TID && (pid == IDLE_PID || pid == NO_ID) {
            return self.idle_thread;
        }
        if tid == NO_ID && pid == NO_ID {
            return ThreadId::NONE;
        }
        match self.only_lives.get(&tid) {
            Some(&thread) => thread,
            None => self.reused_or_unrecorded_thread(tables, tid, pid, time),
        }
    }

    fn reused_or_unrecorded_thread(
        &self,
        tables: &mut Tables,
        tid: u32,
        pid: u32,
        time: i64,
    ) -> ThreadId {
        if let Some(life) = self.threads.find(tid, time) {
            return self.thread_ids[life];
        }
        let process = self.process(tables, pid, time);
        let tid = (tid != IDLE_TID && tid != NO_ID).then_some(tid);
        tables.threads.intern(Thread { tid, process, is_undeclared: true, ..Thread::default() })
    }

    /// The ids of the threads that have records of their own, in order.
    pub(crate) fn recorded_tids(&self) -> Vec<u32> {
        let records = self.threads.all.iter().map(|life| life.record);
        let own = records.filter(|it| it.presence != Presence::Implied && it.owner != NO_ID);
        let mut tids: Vec<_> = own.map(|record| record.id).collect();
        tids.dedup();
        tids
    }

    /// The times at which `tid` passes to a new thread.
    pub(crate) fn thread_changes(&self, tid: u32) -> impl Iterator<Item = i64> {
        self.threads.all[self.threads.of(tid)].iter().skip(1).map(|life| life.since)
    }

    /// Every thread that has a record, with that record.
    pub(crate) fn threads(&self) -> impl Iterator<Item = (ThreadId, &TaskRecord)> {
        self.thread_ids.iter().copied().zip(self.threads.all.iter().map(|life| &life.record))
    }
}

#[cfg(test)]
mod tests;
