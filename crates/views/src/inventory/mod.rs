//! What some recordings hold: the figures behind `etl-decode --info`.

pub mod report;

use std::collections::BTreeMap;

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Classes, Detail, EventBatch, Events, FrameId, Ledger, NameStyle, Recording, Result,
    Selected, StackState, Tables,
};

/// The sum of some recordings.
#[derive(Debug, Default)]
pub struct Inventory {
    /// The machine of the first recording, and the counts and census of all.
    pub recording: Recording,
    /// The lengths of the recordings, added up.
    pub duration_ns: i64,
    /// The selected processes, by pid.
    pub processes: Vec<ProcessFacts>,
    /// Their threads, if asked for.
    pub threads: Option<Vec<ThreadFacts>>,
    /// By provider and name.
    pub events: BTreeMap<(String, String), EventCount>,
    /// The events whose stack is in each state, but for absent.
    pub stacks: BTreeMap<StackState, u64>,
    recordings: usize,
}

/// The events of one name.
#[derive(Clone, Copy, Debug, Default)]
pub struct EventCount {
    /// How many there are.
    pub all: u64,
    /// How many of those have a stack.
    pub with_stack: u64,
}

/// One process.
#[derive(Debug)]
pub struct ProcessFacts {
    /// Its name.
    pub name: String,
    /// Its id.
    pub pid: Option<u32>,
    /// Its parent's id.
    pub parent_pid: Option<u32>,
    /// Its start, if during the recording.
    pub start: Option<i64>,
    /// Its end, if during the recording.
    pub end: Option<i64>,
    /// Its CPU samples, idle ones aside.
    pub samples: u64,
    /// Its command line.
    pub command_line: String,
}

/// One thread.
#[derive(Debug)]
pub struct ThreadFacts {
    /// Its process's name.
    pub process: String,
    /// Its process's id.
    pub pid: Option<u32>,
    /// Its own id.
    pub tid: Option<u32>,
    /// Its name.
    pub name: String,
    /// Its start, if during the recording.
    pub start: Option<i64>,
    /// Its end, if during the recording.
    pub end: Option<i64>,
    /// Its CPU samples, idle ones aside.
    pub samples: u64,
    /// The frame at which it began.
    pub start_routine: String,
}

impl Inventory {
    /// Adds a recording that was opened for everything. `name` finds symbols for start routines.
    pub fn add(
        &mut self,
        events: &mut Events,
        with_threads: bool,
        name: impl FnOnce(&mut Tables, &[FrameId], &mut Ledger),
    ) -> Result<()> {
        let samples = self.count_events(events)?;
        let Events { recording, tables, ledger, .. } = events;
        let mut selected = recording.selected();
        self.add_processes(tables, &samples, &mut selected);
        if with_threads {
            let routines: Vec<_> =
                recording.start_routines.iter().map(|&(_, frame)| frame).collect();
            name(tables, &routines, ledger);
            self.add_threads(recording, tables, &samples, &mut selected);
        }
        self.add_recording(recording.clone());
        Ok(())
    }

    /// Returns the samples of each thread.
    fn count_events(&mut self, events: &mut Events) -> Result<Vec<u64>> {
        let mut batch = EventBatch::default();
        let mut samples = Vec::new();
        let mut types = Vec::new();
        let mut states = [0; StackState::ALL.len()];
        while events.read(&mut batch)? {
            samples.resize(events.tables.threads.values().len(), 0u64);
            types.resize(events.tables.event_types.values().len(), EventCount::default());
            for event in &batch.events {
                let counts = &mut types[event.event_type.index()];
                counts.all += 1;
                if event.stack_state != StackState::Absent {
                    counts.with_stack += 1;
                }
                states[event.stack_state as usize] += 1;
                let class = event.detail.class(events.tables.threads[event.thread].is_idle());
                if let Detail::Sample { count, .. } = event.detail
                    && class == Class::Sample
                {
                    samples[event.thread.index()] += u64::from(count);
                }
            }
        }
        for (event_type, counts) in events.tables.event_types.values().iter().zip(types).skip(1) {
            self.count(&event_type.provider, &event_type.name, counts);
        }
        for (state, count) in StackState::ALL.into_iter().zip(states) {
            if state != StackState::Absent && count > 0 {
                *self.stacks.entry(state).or_default() += count;
            }
        }
        samples.resize(events.tables.threads.values().len(), 0);
        Ok(samples)
    }

    fn count(&mut self, provider: &str, name: &str, counts: EventCount) {
        if counts.all > 0 {
            let sums = self.events.entry((provider.into(), name.into())).or_default();
            sums.all = sums.all.saturating_add(counts.all);
            sums.with_stack = sums.with_stack.saturating_add(counts.with_stack);
        }
    }

    fn add_processes(&mut self, tables: &Tables, of_threads: &[u64], selected: &mut Selected) {
        let mut samples = vec![0; tables.processes.values().len()];
        for (id, thread) in tables.threads.iter() {
            samples[thread.process.index()] += of_threads[id.index()];
        }
        let chosen = tables.processes.iter().filter(|&(id, _)| selected.process(tables, id));
        self.processes.extend(chosen.map(|(id, process)| ProcessFacts {
            name: tables.process_name(id),
            pid: process.pid,
            parent_pid: tables.processes[process.parent].pid,
            start: process.start,
            end: process.end,
            samples: samples[id.index()],
            command_line: tables.texts[process.command_line].into(),
        }));
        self.processes.sort_by_key(|process| (process.pid, process.start, process.end));
    }

    fn add_threads(
        &mut self,
        recording: &Recording,
        tables: &Tables,
        samples: &[u64],
        selected: &mut Selected,
    ) {
        let routines: HashMap<_, _> = recording.start_routines.iter().copied().collect();
        let routine_name = |&frame: &FrameId| {
            let style = NameStyle { addresses: true, ..NameStyle::default() };
            tables.expand(frame).next().map(|frame| tables.frame_name(&frame, style))
        };
        let chosen = tables
            .threads
            .iter()
            .filter(|&(id, thread)| thread.tid.is_some() && selected.thread(tables, id));
        let threads = self.threads.get_or_insert_default();
        threads.extend(chosen.map(|(id, thread)| ThreadFacts {
            process: tables.process_name(thread.process),
            pid: tables.processes[thread.process].pid,
            tid: thread.tid,
            name: tables.texts[thread.name].into(),
            start: thread.start,
            end: thread.end,
            samples: samples[id.index()],
            start_routine: routines.get(&id).and_then(routine_name).unwrap_or_default(),
        }));
        threads.sort_by_key(|thread| (thread.pid, thread.tid, thread.start, thread.end));
    }

    fn add_recording(&mut self, recording: Recording) {
        for (name, count) in &recording.consumed_records {
            let (provider, name) = name.split_once('/').unwrap_or(("", name));
            self.count(provider, name, EventCount { all: *count, with_stack: 0 });
        }
        self.duration_ns = self.duration_ns.saturating_add(recording.span.duration());
        self.recordings += 1;
        let all = &mut self.recording;
        if self.recordings == 1 {
            *all = recording;
            return;
        }
        all.records = all.records.saturating_add(recording.records);
        all.lost_events = all.lost_events.saturating_add(recording.lost_events);
        all.lost_buffers = all.lost_buffers.saturating_add(recording.lost_buffers);
        all.damaged_buffers = all.damaged_buffers.saturating_add(recording.damaged_buffers);
        for class in Classes::all() {
            all.census.add(class, recording.census.count(class));
        }
    }
}
