//! What only the whole file tells: which events become columns, and what each process is called.
//!
//! Until then a row has the weights `samples` and `period`, and its event as a label.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use hashbrown::HashMap;
use stackpipe_model::{
    Column, Error, Grain, Label, LabelValue, LabelsId, NoteKind, Process, ProcessId, Profile,
    Result, Rows, Sample, Schema, Tables, TextId, Thread, ThreadId,
};

use super::header::SampleHeader;
use crate::collect::ProfileCollector;

const EVENT: &str = "event";
/// Each event is a column of every row.
const MOST_EVENTS: usize = 256;
/// The events whose period is in nanoseconds.
const CLOCKS: [&str; 2] = ["cpu-clock", "task-clock"];

/// Gives samples their tasks and events, and keeps a [`Summary`] of those.
#[derive(Default)]
pub(super) struct Origins {
    pub(super) summary: Summary,
    tasks: HashMap<Task, (ProcessId, ThreadId)>,
    events: HashMap<String, (LabelsId, Periods)>,
}

#[derive(PartialEq, Eq, Hash)]
struct Task {
    comm: TextId,
    pid: Option<u32>,
    tid: Option<u32>,
}

/// What a part of the file says besides its rows.
#[derive(Default)]
pub(super) struct Summary {
    pub(super) has_lost_samples: bool,
    last_time: i64,
    /// By the event as it is printed.
    events: BTreeMap<String, Periods>,
    process_names: BTreeMap<u32, ThreadName>,
}

/// The periods of an event's samples. They are none if they are not printed.
#[derive(Clone, Copy)]
struct Periods {
    samples: u64,
    least: Option<i64>,
    most: Option<i64>,
}

/// The least of a process's threads names it: the main thread, by its last name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ThreadName {
    is_secondary: bool,
    tid: Option<u32>,
    first_line: Reverse<u64>,
    comm: String,
}

impl Periods {
    fn add(&mut self, other: Self) {
        self.samples += other.samples;
        self.least = self.least.min(other.least);
        self.most = self.most.max(other.most);
    }
}

impl Origins {
    /// The sample of `header`, which is on line number `line`, without a stack.
    pub(super) fn sample(
        &mut self,
        tables: &mut Tables,
        header: &SampleHeader,
        time: i64,
        line: u64,
    ) -> Result<Sample> {
        self.summary.last_time = self.summary.last_time.max(time);
        let (process, thread) = self.task(tables, header, line);
        let periods = Periods { samples: 1, least: header.period, most: header.period };
        let labels = if let Some((labels, known)) = self.events.get_mut(header.event) {
            known.add(periods);
            *labels
        } else {
            let label = tables.text_label(EVENT, header.event);
            let labels = tables.label_set(vec![label]);
            self.events.insert(header.event.into(), (labels, periods));
            check_events(self.events.len())?;
            labels
        };
        Ok(Sample { process, thread, cpu: header.cpu, labels, time, ..Sample::default() })
    }

    /// Where pids are printed, a process gets the name of its main thread later.
    fn task(
        &mut self,
        tables: &mut Tables,
        header: &SampleHeader,
        line: u64,
    ) -> (ProcessId, ThreadId) {
        let &SampleHeader { pid, tid, .. } = header;
        let comm = tables.texts.intern(header.comm);
        *self.tasks.entry(Task { comm, pid, tid }).or_insert_with(|| {
            let is_secondary = pid.is_some() && pid != tid;
            if let Some(pid) = pid {
                let name = ThreadName {
                    is_secondary,
                    tid,
                    first_line: Reverse(line),
                    comm: header.comm.into(),
                };
                self.summary.offer_name(pid, name);
            }
            let name = if is_secondary { TextId::NONE } else { comm };
            let process = tables.processes.intern(Process { pid, name, ..Process::default() });
            let thread = Thread { tid, process, name: comm, ..Thread::default() };
            (process, if tid.is_some() { tables.threads.intern(thread) } else { ThreadId::NONE })
        })
    }

    pub(super) fn into_summary(self) -> Summary {
        let events = self.events.into_iter().map(|(event, (_, periods))| (event, periods));
        Summary { events: events.collect(), ..self.summary }
    }
}

fn check_events(count: usize) -> Result<()> {
    if count > MOST_EVENTS {
        return Err(Error::PastLimit(format!(
            "it has more than {MOST_EVENTS} events; record fewer"
        )));
    }
    Ok(())
}

impl Summary {
    /// A collector for the rows that [`Self::complete`] takes.
    pub(super) fn collector(grain: Grain) -> ProfileCollector {
        let columns = ["samples", "period"].map(|name| Column::new(name, Column::COUNT));
        ProfileCollector::new(columns.into(), Grain { labels: true, ..grain })
    }

    pub(super) fn sum(parts: Vec<Self>) -> Self {
        let mut sum = Self::default();
        for part in parts {
            sum.has_lost_samples |= part.has_lost_samples;
            sum.last_time = sum.last_time.max(part.last_time);
            for (event, periods) in part.events {
                sum.events.entry(event).and_modify(|it| it.add(periods)).or_insert(periods);
            }
            for (pid, name) in part.process_names {
                sum.offer_name(pid, name);
            }
        }
        sum
    }

    fn offer_name(&mut self, pid: u32, name: ThreadName) {
        match self.process_names.entry(pid) {
            Entry::Occupied(known) if *known.get() <= name => {}
            entry => drop(entry.insert_entry(name)),
        }
    }

    /// `profile` with a column for each event, and a name for each process.
    pub(super) fn complete(self, mut profile: Profile) -> Result<Profile> {
        check_events(self.events.len())?;
        let column_of_event = self.set_columns(&mut profile.schema);
        self.spread_periods(&mut profile, &column_of_event);
        self.name_processes(&mut profile);
        let Profile { schema, ledger, .. } = &mut profile;
        schema.duration_ns = self.last_time;
        if self.events.len() > 1 {
            let default = &schema.columns[schema.default_column].name;
            ledger.warn(NoteKind::Assumed.note(format!(
                "it has {} events, and the default weight is {default} alone; the weights are {}",
                self.events.len(),
                schema.describe()
            )));
        }
        if self.has_lost_samples {
            ledger.warn(NoteKind::LostRecords.note("perf lost samples while it recorded"));
        }
        Ok(profile)
    }

    /// Returns the index of each event's column.
    fn set_columns(&self, schema: &mut Schema) -> BTreeMap<&str, usize> {
        schema.columns.truncate(1);
        let is_single = self.events.len() == 1;
        let mut column_of_event = BTreeMap::new();
        for (event, periods) in &self.events {
            if is_single && periods.most.is_none() {
                continue;
            }
            column_of_event.insert(event.as_str(), schema.columns.len());
            let name = without_modifiers(event);
            let is_unique =
                |name| self.events.keys().filter(|it| without_modifiers(it) == name).count() == 1;
            let is_time = CLOCKS.contains(&name) && periods.least.is_some();
            let has_cpu = schema.columns.iter().any(|column| column.name == "cpu");
            let name = match name {
                "" | "samples" | "cpu" => "period",
                _ if !is_unique(name) => event,
                _ if is_time && !has_cpu => "cpu",
                _ => name,
            };
            let unit = if is_time { Column::NANOSECONDS } else { Column::COUNT };
            schema.columns.push(Column::new(name, unit));
        }
        // Samples can stand for their periods only if those are all the same.
        let main_event = self.events.iter().max_by_key(|(event, periods)| {
            let name = without_modifiers(event);
            (CLOCKS.contains(&name) || name.contains("cycles"), periods.samples)
        });
        if let Some((event, periods)) = main_event
            && (!is_single || periods.least != periods.most)
        {
            schema.default_column = column_of_event[event.as_str()];
        }
        column_of_event
    }

    /// Moves each row's period to the column of its event. An only event needs no label.
    fn spread_periods(&self, profile: &mut Profile, column_of_event: &BTreeMap<&str, usize>) {
        let Profile { schema, tables, rows, .. } = profile;
        let column_of = |labels: &Vec<Label>| match labels.first()?.value {
            LabelValue::Text(event) => column_of_event.get(&tables.texts[event]).copied(),
            LabelValue::Number(..) => None,
        };
        let columns: Vec<_> = tables.labels.values().iter().map(column_of).collect();
        let Rows { samples, values } = rows;
        let width = schema.columns.len();
        let mut spread = vec![0; samples.len() * width];
        let pairs = values.as_chunks().0;
        for ((sample, &[count, period]), row) in
            samples.iter_mut().zip(pairs).zip(spread.chunks_mut(width))
        {
            row[0] = count;
            if let Some(column) = columns[sample.labels.index()] {
                row[column] = period;
            }
            if self.events.len() == 1 {
                sample.labels = LabelsId::NONE;
            }
        }
        *values = spread;
        if self.events.len() == 1 {
            tables.labels = Default::default();
        }
    }

    fn name_processes(&self, profile: &mut Profile) {
        let Profile { tables, rows, .. } = profile;
        for sample in &mut rows.samples {
            let process = tables.processes[sample.process];
            let Some(pid) = process.pid.filter(|_| process.name.is_none()) else { continue };
            let Some(main_thread) = self.process_names.get(&pid) else { continue };
            let name = tables.texts.intern(&main_thread.comm);
            sample.process = tables.processes.intern(Process { name, ..process });
            if !sample.thread.is_none() {
                let thread = Thread { process: sample.process, ..tables.threads[sample.thread] };
                sample.thread = tables.threads.intern(thread);
            }
        }
    }
}

/// `cycles` for `cycles:ppp`, and `cpu/cycles/` for `cpu/cycles/P`. `sched:sched_switch` stays.
fn without_modifiers(event: &str) -> &str {
    let are_modifiers = |text: &str| text.bytes().all(|byte| b"ukhIGHpPSDWebR".contains(&byte));
    match (event.rsplit_once(':'), event.rfind('/')) {
        (Some((name, modifiers)), _) if are_modifiers(modifiers) => name,
        (_, Some(slash)) if are_modifiers(&event[slash + 1..]) => &event[..=slash],
        _ => event,
    }
}
