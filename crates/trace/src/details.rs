//! Gives raw events their meaning: looks up what they refer to, and pairs those that come in twos.

use hashbrown::{HashMap, HashSet};
use stackpipe_model::{
    Class, Context, Cost, Detail, Event, Ledger, NoteKind, ProcessId, RuntimeWork, StackId,
    StackState, Tables, TextId, ThreadId, units, variant,
};

use crate::code::{Lookups, method_name};
use crate::file_operations::{FileOperations, FileRequest};
use crate::runtime::{Collections, Compilations};
use crate::sample_rounds::{EdgeSamples, SampleMark};
use crate::spans::SpanMap;
use crate::{BlobId, Definitions, FaultKind, GcStep, Interval, NO_ID, RawDetail, RawEvent};

/// The timer's interval where the trace does not record it, in units of 100 ns.
const DEFAULT_TIMER_INTERVAL: u32 = 10_000;
/// A disk operation may state twice the time between its two records, and this much more.
const DISK_SLACK_NS: u64 = 10_000_000;

/// The first of two records that make one event.
#[derive(Clone, Copy)]
pub(crate) struct Begun {
    time: i64,
    thread: ThreadId,
    stack: StackId,
    stack_state: StackState,
}

/// How often a profiling source fires.
#[derive(Clone, Copy, Default)]
struct Sampling {
    interval: u32,
    name: BlobId,
}

pub(crate) struct Details {
    intervals: Vec<Interval>,
    counter_names: Vec<(i64, Vec<BlobId>)>,
    edge_samples: EdgeSamples,
    files: SpanMap,
    /// By pid.
    assemblies: HashMap<u32, SpanMap>,
    file_operations: FileOperations,
    has_hard_faults: bool,
    texts: HashMap<BlobId, TextId>,
    disk_operations: HashMap<u64, Begun>,
    has_overlong_disk_operations: bool,
    contentions: HashMap<ThreadId, Begun>,
    collections: Collections,
    compilations: Compilations,
    counting_pauses: HashSet<u32>,
    /// Processes whose runtime has logged a negative allocation amount.
    miscounting: HashSet<ProcessId>,
    /// Allocation ticks whose amount was replaced.
    clamped_ticks: u64,
    /// A sample was given the default interval.
    assumed_interval: bool,
}

impl Details {
    pub(crate) fn new(mut definitions: Definitions) -> Self {
        definitions.intervals.retain(|interval| interval.after != 0);
        definitions.intervals.sort_unstable();
        definitions.counter_names.sort_unstable();
        Self {
            intervals: definitions.intervals,
            counter_names: definitions.counter_names,
            edge_samples: EdgeSamples::new(definitions.edge_samples),
            assemblies: definitions
                .compiled_assemblies
                .iter_mut()
                .map(|(&pid, records)| (pid, SpanMap::new(records)))
                .collect(),
            files: SpanMap::new(&mut definitions.files),
            file_operations: FileOperations::new(definitions.file_records),
            has_hard_faults: definitions.has_hard_faults,
            has_overlong_disk_operations: false,
            texts: HashMap::new(),
            disk_operations: HashMap::new(),
            contentions: HashMap::new(),
            collections: Collections::default(),
            compilations: Compilations::default(),
            counting_pauses: definitions.counting_pauses,
            miscounting: HashSet::new(),
            clamped_ticks: 0,
            assumed_interval: false,
        }
    }

    /// Books the values that were assumed and not read.
    pub(crate) fn book_assumptions(&self, ledger: &mut Ledger) {
        if self.has_overlong_disk_operations {
            ledger.unread(
                "damaged disk operations, far longer than from their start to their end, were \
                 left out",
            );
        }
        if self.assumed_interval {
            ledger.warn(NoteKind::Assumed.note(
                "the trace does not record its sampling interval, so each sample counts as 1 ms",
            ));
        }
        if self.clamped_ticks > 0 {
            ledger.warn(NoteKind::Assumed.note(format!(
                "a .NET runtime logged a negative allocation amount, so the bytes of {} \
                 allocation ticks are estimates",
                units::count(self.clamped_ticks)
            )));
        }
    }

    /// Sets the detail of `event`, which has the thread and stack of `raw`.
    #[inline]
    pub(crate) fn fill(
        &mut self,
        lookups: Lookups,
        tables: &mut Tables,
        raw: &RawEvent,
        event: &mut Event,
    ) {
        let mut thread = |tid| lookups.tasks.thread(tables, tid, NO_ID, raw.time);
        event.detail = match raw.detail {
            RawDetail::Other => Detail::Other,
            RawDetail::Sample { count, context, .. } => {
                let recorded = self.sampling(Interval::TIMER, raw.time);
                self.assumed_interval |= recorded.is_none();
                let interval = recorded.map_or(DEFAULT_TIMER_INTERVAL, |it| it.interval);
                Detail::Sample { count, period_ns: u64::from(interval) * 100, context }
            }
            RawDetail::ThreadSample { is_external, duration_ns } => {
                let at_edge = || self.edge_samples.duration(SampleMark::of(raw.time, raw.tid));
                let period_ns = duration_ns.unwrap_or_else(at_edge);
                if is_external {
                    Detail::ExternalSample { period_ns }
                } else {
                    Detail::Sample { count: 1, period_ns, context: Context::Thread }
                }
            }
            RawDetail::Activity { is_start } => Detail::Activity { is_start },
            RawDetail::CounterSample { source, .. } => {
                let sampling = self.sampling(source, raw.time).unwrap_or_default();
                Detail::CounterSample {
                    counter: self.name(lookups, tables, sampling.name, "Source", source),
                    period: sampling.interval.into(),
                }
            }
            RawDetail::Switch { outgoing, state, reason } => {
                Detail::Switch { outgoing: thread(outgoing), state, reason }
            }
            RawDetail::Counter { index, total } => {
                let name = self.counter_name(index, raw.time);
                let counter = self.name(lookups, tables, name, "Counter", index.into());
                Detail::Counter { counter, total }
            }
            RawDetail::Ready { readied, from_dpc } => {
                Detail::Ready { readied: thread(readied), from_dpc }
            }
            RawDetail::Interrupt { context, duration_ns, .. } => {
                Detail::Interrupt { context, duration_ns }
            }
            RawDetail::Virtual { owner, flags, base, size } => Detail::Virtual {
                owner: lookups.tasks.process(tables, owner, raw.time),
                flags,
                base,
                size,
            },
            RawDetail::Heap { action, heap, address, size } => {
                Detail::Heap { action, heap, address, size }
            }
            RawDetail::GcStep(GcStep::Restarting) if !self.counting_pauses.contains(&raw.pid) => {
                Detail::Other
            }
            RawDetail::GcStep(step) => {
                let process = tables.threads[event.thread].process;
                self.collections.step(process, step, event).map_or(Detail::Other, Detail::Runtime)
            }
            RawDetail::JitStart { method_id, il_bytes } => {
                self.compilations.start(method_id, il_bytes, event);
                Detail::Other
            }
            RawDetail::JitEnd { compiled, name } => {
                let method = tables.texts.intern(&method_name(lookups.blobs, name));
                let assemblies = self.assemblies.get(&raw.pid);
                let assembly = assemblies.and_then(|all| all.at(compiled.module_id, raw.time));
                let path = assembly.map_or(BlobId::NONE, |assembly| assembly.record.name);
                let assembly = self.text(lookups, tables, path);
                Detail::Runtime(RuntimeWork::Jit(
                    self.compilations.end(compiled, method, assembly, event),
                ))
            }
            _ => self.cost(lookups, tables, raw, event).map_or(Detail::Other, Detail::Cost),
        };
    }

    /// The interval and name of a profiling source at `time`.
    #[inline]
    fn sampling(&self, source: u32, time: i64) -> Option<Sampling> {
        let later = self.intervals.partition_point(|it| (it.source, it.time) <= (source, time));
        let of_source = |it: &&Interval| it.source == source;
        if let Some(earlier) = self.intervals[..later].last().filter(of_source) {
            return Some(Sampling { interval: earlier.after, name: earlier.name });
        }
        let later = self.intervals.get(later).filter(of_source)?;
        Some(Sampling { interval: later.before, name: later.name })
    }

    /// The name of a counter in the last set-up before `time`, or else in the first.
    fn counter_name(&self, index: u16, time: i64) -> BlobId {
        let later = self.counter_names.partition_point(|(set_up, _)| *set_up <= time);
        let Some((_, names)) = self.counter_names.get(later.saturating_sub(1)) else {
            return BlobId::NONE;
        };
        names.get(usize::from(index)).copied().unwrap_or_default()
    }

    /// `name`, or where there is none, a word and a number such as `Counter3`.
    fn name(
        &mut self,
        lookups: Lookups,
        tables: &mut Tables,
        name: BlobId,
        sort: &str,
        number: u32,
    ) -> TextId {
        match name {
            BlobId::NONE => tables.texts.intern(&format!("{sort}{number}")),
            name => self.text(lookups, tables, name),
        }
    }

    fn text(&mut self, lookups: Lookups, tables: &mut Tables, text: BlobId) -> TextId {
        *self
            .texts
            .entry(text)
            .or_insert_with(|| tables.texts.intern(&lookups.volumes.path(lookups.blobs, text)))
    }

    fn file(&mut self, lookups: Lookups, tables: &mut Tables, key: u64, time: i64) -> TextId {
        let name = self.files.at(key, time).map_or(BlobId::NONE, |file| file.record.name);
        self.text(lookups, tables, name)
    }

    /// None for the first of a pair, and for a record that repeats another.
    fn cost(
        &mut self,
        lookups: Lookups,
        tables: &mut Tables,
        raw: &RawEvent,
        event: &mut Event,
    ) -> Option<Cost> {
        let process = tables.threads[event.thread].process;
        match raw.detail {
            RawDetail::Cost { class, subject, variant, bytes } => Some(Cost {
                subject: self.text(lookups, tables, subject),
                variant: self.text(lookups, tables, variant),
                bytes,
                ..Cost::of(class)
            }),
            RawDetail::GcAlloc { bytes, large, type_name } => Some(Cost {
                subject: self.text(lookups, tables, type_name),
                variant: if large {
                    tables.texts.intern(variant::LARGE_OBJECT)
                } else {
                    TextId::NONE
                },
                bytes: self.allocated(process, bytes, large),
                ..Cost::of(Class::GcAlloc)
            }),
            RawDetail::Gc(collection) => {
                let is_new = self.collections.start(process, collection, event);
                if !is_new {
                    return None;
                }
                Some(Cost {
                    subject: tables.texts.intern(&collection.generation_name()),
                    variant: tables.texts.intern(collection.reason.name()),
                    ..Cost::of(Class::Gc)
                })
            }
            RawDetail::ContentionStart => {
                self.contentions.insert(event.thread, Begun::at(event));
                None
            }
            RawDetail::ContentionStop { duration_ns } => {
                let start = self.contentions.remove(&event.thread);
                let waited = start.map(|start| start.hand_to(event));
                Some(Cost { duration_ns: duration_ns.or(waited)?, ..Cost::of(Class::Contention) })
            }
            RawDetail::DiskStart { irp } => {
                self.disk_operations.insert(irp, Begun::at(event));
                None
            }
            RawDetail::Disk { kind, irp, file, bytes, duration_ns } => {
                let elapsed = self.disk_operations.remove(&irp).map(|start| start.hand_to(event));
                if elapsed.is_some_and(|elapsed| duration_ns > 2 * elapsed + DISK_SLACK_NS) {
                    self.has_overlong_disk_operations = true;
                    return None;
                }
                Some(Cost {
                    class: Class::Disk,
                    subject: self.file(lookups, tables, file, raw.time),
                    variant: tables.texts.intern(kind.variant()),
                    bytes: bytes.into(),
                    duration_ns,
                })
            }
            RawDetail::FileOpen { .. } | RawDetail::FileUse { .. } => {
                let request = FileRequest::of(raw.detail)?;
                self.file_operations.cost(lookups, tables, &self.files, &request, raw.time)
            }
            RawDetail::Fault { kind: FaultKind::Hard } if self.has_hard_faults => None,
            RawDetail::Fault { kind } => Some(Cost {
                variant: tables.texts.intern(kind.variant()),
                ..Cost::of(Class::Fault)
            }),
            RawDetail::HardFault { file, bytes, duration_ns } => Some(Cost {
                class: Class::Fault,
                subject: self.file(lookups, tables, file, raw.time),
                variant: tables.texts.intern(variant::HARD),
                bytes: bytes.into(),
                duration_ns,
            }),
            RawDetail::ImageLoad { path, size } => Some(Cost {
                subject: self.text(lookups, tables, path),
                bytes: size,
                ..Cost::of(Class::ImageLoad)
            }),
            _ => None,
        }
    }

    /// Old runtimes log nonsense amounts. Once one was negative, the later ones of that process are
    /// held to what a tick can be.
    fn allocated(&mut self, process: ProcessId, bytes: i64, large: bool) -> u64 {
        if bytes < 0 {
            self.miscounting.insert(process);
        }
        if !self.miscounting.contains(&process) {
            return bytes as u64;
        }
        let most = if large { 2 << 20 } else { 110 << 10 };
        let clamped = bytes.clamp(90 << 10, most);
        self.clamped_ticks += u64::from(clamped != bytes);
        clamped as u64
    }
}

impl Begun {
    pub(crate) fn at(start: &Event) -> Self {
        let Event { time, thread, stack, stack_state, .. } = *start;
        Self { time, thread, stack, stack_state }
    }

    /// Gives the thread and stack to the event that ends the pair, and returns the time between.
    pub(crate) fn hand_to(self, end: &mut Event) -> u64 {
        if !self.thread.is_none() {
            end.thread = self.thread;
        }
        if self.stack_state != StackState::Absent {
            end.stack = self.stack;
            end.stack_state = self.stack_state;
        }
        end.time.abs_diff(self.time)
    }
}
