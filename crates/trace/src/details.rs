//! Gives raw events their meaning: looks up what they refer to, and pairs those that come in twos.

use hashbrown::{HashMap, HashSet};
use stackpipe_model::{
    Class, Cost, Detail, Event, Ledger, ProcessId, StackId, StackState, Tables, TextId, ThreadId,
    units, variant,
};

use crate::code::Known;
use crate::spans::SpanMap;
use crate::{BlobId, Definitions, DiskKind, FaultKind, Interval, NO_ID, RawDetail, RawEvent};

/// The timer's interval where the trace does not record it, in units of 100 ns.
const DEFAULT_TIMER_INTERVAL: u32 = 10_000;
/// A disk operation may state twice the time between its two records, and this much more.
const DISK_SLACK_NS: u64 = 10_000_000;
#[rustfmt::skip]
const GC_REASONS: [&str; 14] = [
    "AllocSmall", "Induced", "LowMemory", "Empty", "AllocLarge", "OutOfSpaceSOH", "OutOfSpaceLOH",
    "InducedNotForced", "Internal", "InducedLowMemory", "InducedCompacting", "LowMemoryHost", "PMFullGC",
    "LowMemoryHostBlocking",
];

/// The first of two events that make one [`Cost`].
#[derive(Clone, Copy)]
struct Begun {
    time: i64,
    thread: ThreadId,
    stack: StackId,
    stack_state: StackState,
}

pub(crate) struct Details {
    intervals: Vec<Interval>,
    counter_names: Vec<(i64, Vec<BlobId>)>,
    files: SpanMap,
    has_hard_faults: bool,
    texts: HashMap<BlobId, TextId>,
    disk_operations: HashMap<u64, Begun>,
    has_overlong_disk_operations: bool,
    contentions: HashMap<ThreadId, Begun>,
    last_collections: HashMap<ProcessId, u32>,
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
            files: SpanMap::new(&mut definitions.files),
            has_hard_faults: definitions.has_hard_faults,
            has_overlong_disk_operations: false,
            texts: HashMap::new(),
            disk_operations: HashMap::new(),
            contentions: HashMap::new(),
            last_collections: HashMap::new(),
            miscounting: HashSet::new(),
            clamped_ticks: 0,
            assumed_interval: false,
        }
    }

    /// Books the values that were assumed and not read.
    pub(crate) fn book_assumptions(&self, ledger: &mut Ledger) {
        if self.has_overlong_disk_operations {
            ledger.unread("damaged disk operations, far longer than from their start to their end, were left out");
        }
        if self.assumed_interval {
            ledger.warn(
                "the trace does not record its sampling interval, so each sample counts as 1 ms",
            );
        }
        if self.clamped_ticks > 0 {
            ledger.warn(format!(
                "a .NET runtime logged a negative allocation amount, so the bytes of {} \
                 allocation ticks are estimates",
                units::count(self.clamped_ticks)
            ));
        }
    }

    /// Sets the detail of `event`, which has the thread and stack of `raw`.
    #[inline]
    pub(crate) fn fill(
        &mut self,
        known: Known,
        tables: &mut Tables,
        raw: &RawEvent,
        event: &mut Event,
    ) {
        let mut thread = |tid| known.tasks.thread(tables, tid, NO_ID, raw.time);
        event.detail = match raw.detail {
            RawDetail::Other => Detail::Other,
            RawDetail::Sample { count, context, .. } => {
                let recorded = self.interval(0, raw.time);
                self.assumed_interval |= recorded.is_none();
                let interval = recorded.map_or(DEFAULT_TIMER_INTERVAL, |found| found.0);
                Detail::Sample { count, period_ns: u64::from(interval) * 100, context }
            }
            RawDetail::CounterSample { source, .. } => {
                let (period, name) = self.interval(source, raw.time).unwrap_or_default();
                Detail::CounterSample {
                    counter: self.name(known, tables, name, "Source", source),
                    period: period.into(),
                }
            }
            RawDetail::Switch { outgoing, state, reason } => {
                Detail::Switch { outgoing: thread(outgoing), state, reason }
            }
            RawDetail::Counter { index, total } => {
                let set_up = self
                    .counter_names
                    .partition_point(|names| names.0 <= raw.time)
                    .saturating_sub(1);
                let name = self
                    .counter_names
                    .get(set_up)
                    .and_then(|names| names.1.get(usize::from(index)).copied());
                Detail::Counter {
                    counter: self.name(
                        known,
                        tables,
                        name.unwrap_or_default(),
                        "Counter",
                        index.into(),
                    ),
                    total,
                }
            }
            RawDetail::Ready { readied, from_dpc } => {
                Detail::Ready { readied: thread(readied), from_dpc }
            }
            RawDetail::Interrupt { context, duration_ns, .. } => {
                Detail::Interrupt { context, duration_ns }
            }
            RawDetail::Virtual { owner, flags, base, size } => Detail::Virtual {
                owner: known.tasks.process(tables, owner, raw.time),
                flags,
                base,
                size,
            },
            RawDetail::Heap { action, heap, address, size } => {
                Detail::Heap { action, heap, address, size }
            }
            _ => self.cost(known, tables, raw, event).map_or(Detail::Other, Detail::Cost),
        };
    }

    /// The interval and name of a profiling source at `time`.
    #[inline]
    fn interval(&self, source: u32, time: i64) -> Option<(u32, BlobId)> {
        let later = self.intervals.partition_point(|it| (it.source, it.time) <= (source, time));
        let of_source = |it: &&Interval| it.source == source;
        let earlier =
            self.intervals[..later].last().filter(of_source).map(|it| (it.after, it.name));
        earlier
            .or_else(|| self.intervals.get(later).filter(of_source).map(|it| (it.before, it.name)))
    }

    fn name(
        &mut self,
        known: Known,
        tables: &mut Tables,
        name: BlobId,
        sort: &str,
        number: u32,
    ) -> TextId {
        match name {
            BlobId::NONE => tables.texts.intern(&format!("{sort}{number}")),
            name => self.text(known, tables, name),
        }
    }

    fn text(&mut self, known: Known, tables: &mut Tables, text: BlobId) -> TextId {
        *self
            .texts
            .entry(text)
            .or_insert_with(|| tables.texts.intern(&known.volumes.path(known.blobs, text)))
    }

    fn file(&mut self, known: Known, tables: &mut Tables, key: u64, time: i64) -> TextId {
        let name = self.files.at(key, time).map_or(BlobId::NONE, |file| file.record.name);
        self.text(known, tables, name)
    }

    /// None for the first of a pair, and for a record that repeats another.
    fn cost(
        &mut self,
        known: Known,
        tables: &mut Tables,
        raw: &RawEvent,
        event: &mut Event,
    ) -> Option<Cost> {
        let process = tables.threads[event.thread].process;
        let begun = Begun {
            time: event.time,
            thread: event.thread,
            stack: event.stack,
            stack_state: event.stack_state,
        };
        let (class, subject, variant, bytes, duration_ns) = match raw.detail {
            RawDetail::GcAlloc { bytes, large, type_name } => {
                let variant = if large { variant::LARGE_OBJECT } else { "" };
                (
                    Class::GcAlloc,
                    self.text(known, tables, type_name),
                    variant,
                    self.allocated(process, bytes, large),
                    0,
                )
            }
            RawDetail::Gc { number, generation, reason } => {
                let is_repeat = self.last_collections.insert(process, number) == Some(number);
                if is_repeat {
                    return None;
                }
                let reason = GC_REASONS.get(reason as usize).unwrap_or(&"Unknown");
                (Class::Gc, tables.texts.intern(&format!("Gen {generation}")), *reason, 0, 0)
            }
            RawDetail::Exception { type_name } => {
                (Class::Exception, self.text(known, tables, type_name), "", 0, 0)
            }
            RawDetail::ContentionStart => {
                self.contentions.insert(event.thread, begun);
                return None;
            }
            RawDetail::ContentionStop { duration_ns } => {
                let waited =
                    self.contentions.remove(&event.thread).map(|start| start.hand_to(event));
                (Class::Contention, TextId::NONE, "", 0, duration_ns.or(waited)?)
            }
            RawDetail::DiskStart { irp } => {
                self.disk_operations.insert(irp, begun);
                return None;
            }
            RawDetail::Disk { kind, irp, file, bytes, duration_ns } => {
                let elapsed = self.disk_operations.remove(&irp).map(|start| start.hand_to(event));
                if elapsed.is_some_and(|elapsed| duration_ns > 2 * elapsed + DISK_SLACK_NS) {
                    self.has_overlong_disk_operations = true;
                    return None;
                }
                (
                    Class::Disk,
                    self.file(known, tables, file, raw.time),
                    kind.variant(),
                    bytes.into(),
                    duration_ns,
                )
            }
            RawDetail::Fault { kind } if kind == FaultKind::Hard && self.has_hard_faults => {
                return None;
            }
            RawDetail::Fault { kind } => (Class::Fault, TextId::NONE, kind.variant(), 0, 0),
            RawDetail::HardFault { file, bytes, duration_ns } => (
                Class::Fault,
                self.file(known, tables, file, raw.time),
                variant::HARD,
                bytes.into(),
                duration_ns,
            ),
            RawDetail::ImageLoad { path, size } => {
                (Class::ImageLoad, self.text(known, tables, path), "", size, 0)
            }
            _ => return None,
        };
        Some(Cost { class, subject, variant: tables.texts.intern(variant), bytes, duration_ns })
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
    /// Gives the thread and stack to the event that ends the pair, and returns the time between.
    fn hand_to(self, end: &mut Event) -> u64 {
        if !self.thread.is_none() {
            end.thread = self.thread;
        }
        if self.stack_state != StackState::Absent {
            (end.stack, end.stack_state) = (self.stack, self.stack_state);
        }
        end.time.abs_diff(self.time)
    }
}

impl DiskKind {
    fn variant(self) -> &'static str {
        match self {
            Self::Read => variant::READ,
            Self::Write => variant::WRITE,
            Self::Flush => variant::FLUSH,
        }
    }
}

impl FaultKind {
    /// All of them, in the order of their opcodes.
    pub const ALL: [Self; 6] = [
        Self::Transition,
        Self::DemandZero,
        Self::CopyOnWrite,
        Self::GuardPage,
        Self::Hard,
        Self::AccessViolation,
    ];

    /// Its name.
    pub fn variant(self) -> &'static str {
        match self {
            Self::Transition => variant::TRANSITION,
            Self::DemandZero => variant::DEMAND_ZERO,
            Self::CopyOnWrite => variant::COPY_ON_WRITE,
            Self::GuardPage => variant::GUARD_PAGE,
            Self::Hard => variant::HARD,
            Self::AccessViolation => variant::ACCESS_VIOLATION,
        }
    }
}
