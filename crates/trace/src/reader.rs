//! Runs both passes over a source, and gives its events.

use std::sync::Arc;

use hashbrown::{HashMap, HashSet};
use stackpipe_model::{
    Class, Event, EventBatch, EventSource, EventTypeId, Events, FrameId, Ledger, Needs, Recording,
    Result, StackId, Tables, ThreadId, Window, units,
};

use crate::blobs::Blobs;
use crate::code::{Code, Known, Volumes};
use crate::collector::{Extent, Tally};
use crate::details::Details;
use crate::frames::{Frames, Leaf, Moment};
use crate::merge::Merge;
use crate::scan::scan;
use crate::stack_join::JoinedStacks;
use crate::tasks::Tasks;
use crate::{BlobId, NO_ID, Progress, RawDetail, RawEvent, Source, StackOwner};

/// A batch ends at this many events or bytes of payload, so that it stays in the CPU's cache.
const BATCH_EVENTS: usize = 2048;
const BATCH_PAYLOAD_BYTES: usize = 128 << 10;

/// Reads the definitions of `source`, and returns its events.
pub fn open(mut source: impl Source, needs: Needs, progress: &Progress) -> Result<Events<'static>> {
    let (blobs, raw_needs) = (Arc::new(Blobs::new()), raw_needs(needs));
    let mut scan = scan(&mut source, raw_needs, &blobs, progress)?;
    let (mut tables, mut ledger) = (Tables::default(), Ledger::default());
    let mut recording = recording(&scan.tally, blobs.text(scan.definitions.machine));
    recording.timer_was_on = scan.definitions.intervals.iter().any(|interval| interval.source == 0);
    source.describe(&mut recording, &scan.tally.problems, scan.tally.problem_count, &mut ledger)?;
    if recording.lost_events > 0 || recording.lost_buffers > 0 {
        let (events, buffers) =
            (units::count(recording.lost_events), units::count(recording.lost_buffers));
        ledger.warn(format!(
            "Windows lost {events} events and {buffers} buffers \
            while recording, so totals are too low"
        ));
    }
    let event_types =
        event_types(&source, &scan.event_types, &scan.definitions.schemas, &blobs, &mut tables);
    let merge = Merge::new(Arc::new(source), scan.blocks, raw_needs, &blobs, progress)?;

    let definitions = &mut scan.definitions;
    let tasks = Tasks::new(definitions, &blobs, &mut tables);
    let switch_chains = std::mem::take(&mut definitions.switch_chains);
    recording.missing_switches = switch_chains
        .into_missing(recording.switch_span.unwrap_or_default(), tasks.recorded_tids());
    let (keys, code) =
        (std::mem::take(&mut definitions.keys), std::mem::take(&mut definitions.code));
    let (code, stacks) =
        rayon::join(|| Code::new(code, &tasks), || JoinedStacks::new(scan.stacks, keys, &tasks));
    definitions.strays.sort_unstable();
    definitions.first_compact_switches.sort_unstable();
    let mut resolver = Resolver {
        needs,
        event_types,
        volumes: Volumes::new(&definitions.volumes, &blobs),
        frames: Frames::new(code, stacks.keys_are_unreliable, &mut tables),
        strays: std::mem::take(&mut definitions.strays),
        first_compact_switches: std::mem::take(&mut definitions.first_compact_switches),
        details: Details::new(scan.definitions),
        blobs,
        tasks,
        stacks,
    };
    if needs.start_routines {
        recording.start_routines = resolver.start_routines(&mut tables);
    }
    Ok(Events { recording, tables, ledger, source: Box::new(Reader { merge, resolver }) })
}

/// The first of a pair of records, and a repeated one, are read in their class but end as `Other`.
fn raw_needs(needs: Needs) -> Needs {
    let paired = Class::Disk | Class::Contention | Class::Gc | Class::Fault;
    let widen = |classes: stackpipe_model::Classes| {
        if classes.contains(Class::Other) { classes | paired } else { classes }
    };
    Needs { classes: widen(needs.classes), stacks: widen(needs.stacks & needs.classes), ..needs }
}

fn recording(tally: &Tally, machine: String) -> Recording {
    let window =
        |Extent { first, last }| (first <= last).then_some(Window { start: first, end: last });
    let of_one_name = tally.consumed_records.chunk_by(|a, b| a.0 == b.0);
    let total = |counts: &[(&str, u64)]| (counts[0].0.into(), counts.iter().map(|it| it.1).sum());
    Recording {
        machine,
        cpus: tally.cpus,
        span: window(tally.span).unwrap_or_default(),
        switch_span: window(tally.switch_span),
        records: tally.records,
        consumed_records: of_one_name.map(total).collect(),
        census: tally.census.clone(),
        ..Recording::default()
    }
}

/// Enters all types in `tables`, in an order that depends only on their content.
fn event_types(
    source: &dyn Source,
    keys: &HashSet<BlobId>,
    schemas: &HashSet<BlobId>,
    blobs: &Blobs,
    tables: &mut Tables,
) -> HashMap<BlobId, EventTypeId> {
    let mut schemas: Vec<_> = schemas.iter().map(|&schema| blobs.bytes(schema)).collect();
    schemas.sort_unstable();
    let (ids, keys): (Vec<_>, Vec<_>) = keys.iter().map(|&key| (key, blobs.bytes(key))).unzip();
    let mut types: Vec<_> = source.event_types(&keys, &schemas).into_iter().zip(ids).collect();
    types.sort_unstable();
    types
        .into_iter()
        .map(|(event_type, key)| (key, tables.event_types.intern(event_type)))
        .collect()
}

struct Reader {
    merge: Merge,
    resolver: Resolver,
}

impl EventSource for Reader {
    fn read(
        &mut self,
        tables: &mut Tables,
        ledger: &mut Ledger,
        batch: &mut EventBatch,
    ) -> Result<bool> {
        while batch.events.len() < BATCH_EVENTS && batch.payloads.len() < BATCH_PAYLOAD_BYTES {
            if !self.merge.next(|raw, payload| self.resolver.add(tables, raw, payload, batch))? {
                self.resolver.details.book_assumptions(ledger);
                return Ok(!batch.events.is_empty());
            }
        }
        Ok(true)
    }
}

/// Turns raw events, given in time order, into events.
struct Resolver {
    needs: Needs,
    blobs: Arc<Blobs>,
    tasks: Tasks,
    volumes: Volumes,
    stacks: JoinedStacks,
    frames: Frames,
    details: Details,
    event_types: HashMap<BlobId, EventTypeId>,
    strays: Vec<(i64, u16, u32)>,
    first_compact_switches: Vec<(u16, i64, u32)>,
}

impl Resolver {
    #[inline]
    fn add(&mut self, tables: &mut Tables, raw: &RawEvent, payload: &[u8], batch: &mut EventBatch) {
        let tid = if raw.tid == NO_ID { self.missing_tid(raw) } else { raw.tid };
        let known = Known { blobs: &self.blobs, tasks: &self.tasks, volumes: &self.volumes };
        // It is filled in where it will stay: copying what was just stored field by field stalls
        // the CPU.
        let event = batch.events.push_mut(Event {
            time: raw.time,
            cpu: (raw.cpu != RawEvent::NO_CPU).then_some(raw.cpu),
            thread: self.tasks.thread(tables, tid, raw.pid, raw.time),
            ..Event::default()
        });
        if !self.needs.stacks.is_empty() {
            let at = Moment { process: tables.threads[event.thread].process, time: raw.time };
            if let RawDetail::Interrupt { routine, leaf, .. } = raw.detail {
                let routine =
                    self.frames.single((known, tables), at, Leaf { address: routine, named: leaf });
                event.stack = tables.stacks.push(StackId::NONE, routine);
            } else if raw.owner != StackOwner::Never {
                let joined = self.stacks.of(raw, tid);
                (event.stack, event.stack_state) =
                    self.frames.stack((known, tables), at, joined, leaf_of(raw));
            }
        }
        self.details.fill(known, tables, raw, event);
        if !self.needs.classes.contains(event.detail.class(tables.threads[event.thread].is_idle()))
        {
            batch.events.pop();
            return;
        }
        if self.needs.named {
            event.event_type = self.event_types.get(&raw.event_type).copied().unwrap_or_default();
            let start = batch.payloads.len() as u32;
            batch.payloads.extend_from_slice(payload);
            event.payload = start..batch.payloads.len() as u32;
        }
    }

    /// The thread of an event whose own block does not tell it.
    fn missing_tid(&self, raw: &RawEvent) -> u32 {
        if let RawDetail::Switch { .. } = raw.detail {
            let batches = &self.first_compact_switches;
            let next = batches
                .get(batches.partition_point(|batch| (batch.0, batch.1) <= (raw.cpu, raw.time)));
            return next.filter(|batch| batch.0 == raw.cpu).map_or(NO_ID, |batch| batch.2);
        }
        if raw.owner != StackOwner::Walked {
            return NO_ID;
        }
        let later = &self.strays[self.strays.partition_point(|stray| stray.0 < raw.time)..];
        let fits = |stray: &&(i64, u16, u32)| stray.1 == raw.cpu || stray.1 == RawEvent::NO_CPU;
        later
            .iter()
            .take_while(|stray| stray.0 == raw.time)
            .find(fits)
            .map_or(NO_ID, |stray| stray.2)
    }

    fn start_routines(&mut self, tables: &mut Tables) -> Vec<(ThreadId, FrameId)> {
        let known = Known { blobs: &self.blobs, tasks: &self.tasks, volumes: &self.volumes };
        let mut routines = Vec::new();
        for (thread, life) in self.tasks.threads() {
            let leaf = Leaf { address: life.record.start_address, named: life.record.text };
            if leaf.address != 0 || leaf.named != BlobId::NONE {
                let process = tables.threads[thread].process;
                let mut routine = self.frames.single(
                    (known, tables),
                    Moment { process, time: life.record.time },
                    leaf,
                );
                // A process's first thread starts before the load of its executable is logged.
                if tables.frames[routine].module.is_none() {
                    let time = tables.threads[thread].end.unwrap_or(i64::MAX - 1);
                    routine = self.frames.single((known, tables), Moment { process, time }, leaf);
                }
                routines.push((thread, routine));
            }
        }
        routines
    }
}

#[inline]
fn leaf_of(raw: &RawEvent) -> Option<Leaf> {
    match raw.detail {
        RawDetail::Sample { ip, leaf, .. } | RawDetail::CounterSample { ip, leaf, .. } => {
            Some(Leaf { address: ip, named: leaf })
        }
        _ => None,
    }
}
