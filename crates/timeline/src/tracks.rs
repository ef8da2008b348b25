//! Declares each group and track to the sink when it is first used.

use hashbrown::HashMap;
use stackpipe_model::{ProcessId, Result, Tables, ThreadId};

use crate::model::{Group, GroupId, TimelineSink, Track, TrackId, TrackOwner};

/// The tracks of one recording, and the sink that knows them.
pub(crate) struct Tracks<'a> {
    pub(crate) sink: &'a mut dyn TimelineSink,
    declared: &'a mut Declared,
}

/// The groups and tracks that a sink has been given.
#[derive(Default)]
pub(crate) struct Declared {
    groups: HashMap<GroupKey, GroupId>,
    tracks: HashMap<TrackKey, TrackId>,
    /// Spares most slices the making of a key.
    by_thread_id: HashMap<ThreadId, TrackId>,
}

/// One life of a process or thread. Presenting samples renumbers the tables, but keeps this.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Life {
    /// It holds the id.
    title: String,
    start: Option<i64>,
    end: Option<i64>,
}

#[derive(PartialEq, Eq, Hash)]
enum GroupKey {
    Cpus,
    Process(Life),
}

#[derive(PartialEq, Eq, Hash)]
enum TrackKey {
    Cpu(u16),
    Thread(GroupId, Life),
}

impl<'a> Tracks<'a> {
    pub(crate) fn new(sink: &'a mut dyn TimelineSink, declared: &'a mut Declared) -> Self {
        Self { sink, declared }
    }

    /// Whether nothing was put on the timeline.
    pub(crate) fn is_empty(&self) -> bool {
        self.declared.groups.is_empty()
    }

    /// From now on, ids are those of other tables.
    pub(crate) fn forget_ids(&mut self) {
        self.declared.by_thread_id.clear();
    }

    pub(crate) fn process(&mut self, id: ProcessId, tables: &Tables) -> Result<GroupId> {
        let process = &tables.processes[id];
        let name = tables.process_title(id);
        let life = Life { title: name.clone(), start: process.start, end: process.end };
        self.group(GroupKey::Process(life), &Group::Process { pid: process.pid, name })
    }

    pub(crate) fn thread(&mut self, id: ThreadId, tables: &Tables) -> Result<TrackId> {
        if let Some(&track) = self.declared.by_thread_id.get(&id) {
            return Ok(track);
        }
        let thread = &tables.threads[id];
        let group = self.process(thread.process, tables)?;
        let name = tables.thread_title(id);
        let life = Life { title: name.clone(), start: thread.start, end: thread.end };
        let track = Track { group, name, owner: TrackOwner::Thread(thread.tid) };
        let track = self.track(TrackKey::Thread(group, life), &track)?;
        self.declared.by_thread_id.insert(id, track);
        Ok(track)
    }

    pub(crate) fn cpu(&mut self, cpu: u16) -> Result<TrackId> {
        if let Some(&track) = self.declared.tracks.get(&TrackKey::Cpu(cpu)) {
            return Ok(track);
        }
        let group = self.group(GroupKey::Cpus, &Group::Cpus)?;
        let track = Track { group, name: format!("CPU {cpu}"), owner: TrackOwner::Cpu(cpu) };
        self.track(TrackKey::Cpu(cpu), &track)
    }

    fn group(&mut self, key: GroupKey, group: &Group) -> Result<GroupId> {
        let next = GroupId(self.declared.groups.len());
        let id = *self.declared.groups.entry(key).or_insert(next);
        if id == next {
            self.sink.group(group)?;
        }
        Ok(id)
    }

    fn track(&mut self, key: TrackKey, track: &Track) -> Result<TrackId> {
        let next = TrackId(self.declared.tracks.len());
        let id = *self.declared.tracks.entry(key).or_insert(next);
        if id == next {
            self.sink.track(track)?;
        }
        Ok(id)
    }
}
