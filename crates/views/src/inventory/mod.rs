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
    /// By provider and name: how many there are, and how many of those have a stack.
    pub events: BTreeMap<(String, String), [u64; 2]>,
    /// The events whose stack is in each state, but for absent.
    pub stacks: BTreeMap<StackState, u64>,
    recordings: usize,
}

/// One process.
#[derive(Debug)]
pub struct ProcessFacts {
    /// Its name.
    pub name: String,
    /// Its id and its parent's.
    pub pids: [Option<u32>; 2],
    /// Its start and end, if during the recording.
    pub life: [Option<i64>; 2],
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
    /// Its process's id and its own.
    pub ids: [Option<u32>; 2],
    /// Its name.
    pub name: String,
    /// Its start and end, if during the recording.
    pub life: [Option<i64>; 2],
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
            name(tables, &Vec::from_iter(recording.start_routines.iter().map(|it| it.1)), ledger);
            self.add_threads(recording, tables, &samples, &mut selected);
        }
        self.add_recording(recording.clone());
        Ok(())
    }

    /// Returns the samples of each thread.
    fn count_events(&mut self, events: &mut Events) -> Result<Vec<u64>> {
        let (mut batch, mut samples, mut types) = (EventBatch::default(), Vec::new(), Vec::new());
        let mut states = [0; StackState::ALL.len()];
        while events.read(&mut batch)? {
            samples.resize(events.tables.threads.values().len(), 0u64);
            types.resize(events.tables.event_types.values().len(), [0, 0]);
            for event in &batch.events {
                let counts = &mut types[event.event_type.index()];
                *counts =
                    [counts[0] + 1, counts[1] + u64::from(event.stack_state != StackState::Absent)];
                states[event.stack_state as usize] += 1;
                let class = event.detail.class(events.tables.threads[event.thread].is_idle());
                if let (Class::Sample, Detail::Sample { count, .. }) = (class, event.detail) {
                    samples[event.thread.index()] += u64::from(count);
                }
            }
        }
        for (event_type, counts) in events.tables.event_types.values().iter().zip(types).skip(1) {
            self.count(&event_type.provider, &event_type.name, counts);
        }
        for (state, count) in StackState::ALL.into_iter().zip(states).skip(1).filter(|it| it.1 > 0)
        {
            *self.stacks.entry(state).or_default() += count;
        }
        samples.resize(events.tables.threads.values().len(), 0);
        Ok(samples)
    }

    fn count(&mut self, provider: &str, name: &str, counts: [u64; 2]) {
        if counts[0] > 0 {
            let sums = self.events.entry((provider.into(), name.into())).or_default();
            *sums = [0, 1].map(|at| sums[at].saturating_add(counts[at]));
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
            pids: [process.pid, tables.processes[process.parent].pid],
            life: [process.start, process.end],
            samples: samples[id.index()],
            command_line: tables.texts[process.command_line].into(),
        }));
        self.processes.sort_by_key(|process| (process.pids[0], process.life));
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
            ids: [tables.processes[thread.process].pid, thread.tid],
            name: tables.texts[thread.name].into(),
            life: [thread.start, thread.end],
            samples: samples[id.index()],
            start_routine: routines.get(&id).and_then(routine_name).unwrap_or_default(),
        }));
        threads.sort_by_key(|thread| (thread.ids, thread.life));
    }

    fn add_recording(&mut self, recording: Recording) {
        for (name, count) in &recording.consumed_records {
            let (provider, name) = name.split_once('/').unwrap_or(("", name));
            self.count(provider, name, [*count, 0]);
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
        Classes::all()
            .iter()
            .for_each(|class| all.census.add(class, recording.census.count(class)));
    }
}
