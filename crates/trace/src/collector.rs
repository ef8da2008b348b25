//! Receives the records of blocks from a [`Source`](crate::Source), and keeps what is needed.

use std::sync::Arc;

use stackpipe_model::{Census, Class, Classes, Needs};

use crate::blobs::{BlobWriter, Blobs};
use crate::definitions::KeyDefinition;
use crate::stack_log::{Logged, StackLog, ThreadKey};
use crate::type_keys::TypeKeys;
use crate::{
    BlobId, Definitions, Form, NO_ID, Piece, Problem, RawDetail, RawEvent, StackOwner, StackRecord,
};

/// How many problems are described one by one.
pub(crate) const PROBLEMS_LISTED: usize = 5;

/// The wanted events of one block, in time order.
#[derive(Clone, Debug, Default)]
pub(crate) struct BlockEvents {
    pub(crate) events: Vec<RawEvent>,
    pub(crate) payloads: Vec<u8>,
}

/// The earliest and latest of some times.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub(crate) first: i64,
    pub(crate) last: i64,
}

impl Default for Extent {
    fn default() -> Self {
        Self { first: i64::MAX, last: i64::MIN }
    }
}

impl Extent {
    #[inline]
    fn include(&mut self, time: i64) {
        self.merge(Self { first: time, last: time });
    }

    #[inline]
    pub(crate) fn merge(&mut self, other: Self) {
        (self.first, self.last) = (self.first.min(other.first), self.last.max(other.last));
    }
}

/// What the first pass counts.
#[derive(Debug, Default)]
pub(crate) struct Tally {
    pub(crate) records: u64,
    pub(crate) span: Extent,
    pub(crate) switch_span: Extent,
    pub(crate) census: Census,
    pub(crate) cpus: u32,
    pub(crate) consumed_records: Vec<(&'static str, u64)>,
    pub(crate) problems: Vec<Problem>,
    pub(crate) problem_count: u64,
}

/// One reading thread's side of a [`Source`](crate::Source).
pub struct Collector {
    needs: Needs,
    blobs: BlobWriter,
    first_pass: bool,
    pub(crate) definitions: Definitions,
    pub(crate) stacks: StackLog,
    pub(crate) tally: Tally,
    pub(crate) event_types: TypeKeys,
    block: BlockState,
    kept: BlockEvents,
    last_implied: (u32, u32),
}

#[derive(Default)]
struct BlockState {
    number: u32,
    keep_events: bool,
    span: Extent,
    wanted: Extent,
    /// The time of the last event, and whether the stack of any event at that time is wanted.
    latest: Option<(i64, bool)>,
    /// Indexes of the kept events that name no thread.
    threadless: Vec<usize>,
    /// The owner of the last stack record, if that was a kernel half.
    last_kernel_half: Option<(i64, u32)>,
}

impl Collector {
    pub(crate) fn new(needs: Needs, blobs: Arc<Blobs>, first_pass: bool) -> Self {
        Self {
            needs,
            blobs: BlobWriter::new(blobs),
            first_pass,
            definitions: Definitions::default(),
            stacks: StackLog::new(),
            tally: Tally::default(),
            event_types: TypeKeys::default(),
            block: BlockState::default(),
            kept: BlockEvents::default(),
            last_implied: (NO_ID, NO_ID),
        }
    }

    pub(crate) fn begin_block(&mut self, number: u32, keep_events: bool) {
        self.block = BlockState { number, keep_events, ..BlockState::default() };
        self.definitions.switch_chains.begin_block(number);
        self.kept.events.clear();
        self.kept.payloads.clear();
    }

    /// The time of the block's first wanted event, and its events if they were to be kept.
    pub(crate) fn end_block(&mut self) -> Option<(i64, &BlockEvents)> {
        self.tally.span.merge(self.block.span);
        if !self.kept.events.is_sorted_by_key(|event| event.time) {
            self.kept.events.sort_by_key(|event| event.time);
        }
        (self.block.wanted.first != i64::MAX).then_some((self.block.wanted.first, &self.kept))
    }

    /// The events of the block that has just ended. Space for the next block's is set aside at
    /// once.
    pub(crate) fn take_events(&mut self) -> BlockEvents {
        let (events, payloads) = (self.kept.events.len(), self.kept.payloads.len());
        let next = BlockEvents {
            events: Vec::with_capacity(events + events / 4),
            payloads: Vec::with_capacity(payloads + payloads / 4),
        };
        std::mem::replace(&mut self.kept, next)
    }

    /// Where definitions go; none if they are already known.
    #[inline]
    pub fn definitions(&mut self) -> Option<&mut Definitions> {
        self.first_pass.then_some(&mut self.definitions)
    }

    /// Whether definitions are still to be collected.
    #[inline]
    pub fn is_first_pass(&self) -> bool {
        self.first_pass
    }

    /// Whether images and methods are to be collected.
    #[inline]
    pub fn wants_code(&self) -> bool {
        self.first_pass && (!self.needs.stacks.is_empty() || self.needs.start_routines)
    }

    /// Whether events of any of `classes` are wanted.
    #[inline]
    pub fn wants(&self, classes: impl Into<Classes>) -> bool {
        !self.needs.classes.is_disjoint(classes.into())
    }

    /// Whether the stacks of any of `classes` are still to be collected.
    #[inline]
    pub fn wants_stacks(&self, classes: impl Into<Classes>) -> bool {
        self.first_pass && !self.needs.stacks.is_disjoint(classes.into())
    }

    /// Whether events need their types and payloads.
    #[inline]
    pub fn wants_names(&self) -> bool {
        self.needs.named
    }

    /// Whether the .NET rundown's methods are wanted as events.
    #[inline]
    pub fn wants_method_rundown(&self) -> bool {
        self.needs.method_rundown
    }

    /// The id of a name or stack.
    #[inline]
    pub fn blob(&self, form: Form, bytes: &[u8]) -> BlobId {
        self.blobs.intern(form, bytes)
    }

    /// Counts a record. Every record is counted, before anything else is said of it.
    #[inline]
    pub fn record(&mut self, time: i64) {
        self.count_record();
        self.extend_span(time);
    }

    /// Counts a record whose time says nothing of how long the trace is.
    #[inline]
    pub fn count_record(&mut self) {
        self.tally.records += 1;
    }

    /// Notes that the trace covers `time`.
    #[inline]
    pub fn extend_span(&mut self, time: i64) {
        self.block.span.include(time);
    }

    /// Notes that `cpu` exists.
    #[inline]
    pub fn cpu(&mut self, cpu: u16) {
        self.tally.cpus = self.tally.cpus.max(u32::from(cpu) + 1);
    }

    /// Counts an event, and says whether it must then be given to [`Self::push`].
    #[inline]
    pub fn announce(&mut self, class: Class, time: i64) -> bool {
        self.announce_samples(class, time, 1)
    }

    /// Like [`Self::announce`], for an event that stands for `count` samples.
    #[inline]
    pub fn announce_samples(&mut self, class: Class, time: i64, count: u32) -> bool {
        self.tally.census.add(class, count.into());
        if class == Class::Switch {
            self.tally.switch_span.include(time);
        }
        let stack_wanted =
            self.needs.stacks.contains(class) || self.block.latest == Some((time, true));
        self.block.latest = Some((time, stack_wanted));
        if !self.needs.classes.contains(class) {
            return false;
        }
        self.block.wanted.include(time);
        self.block.keep_events || self.needs.named || class == Class::Switch
    }

    /// Takes an announced event. `type_key` is whatever tells the source the event's type later,
    /// and is empty for an event that has none; it and `payload` matter only with
    /// [`Self::wants_names`].
    #[inline(always)]
    pub fn push(&mut self, mut event: RawEvent, type_key: &[u8], payload: &[u8]) {
        if let RawDetail::Switch { outgoing, .. } = event.detail
            && self.first_pass
        {
            self.definitions.switch_chains.add_switch(&event, outgoing);
            if !self.block.keep_events && !self.needs.named {
                return;
            }
        }
        if self.needs.named {
            event.event_type = self.event_types.id(type_key, &self.blobs);
            if !self.block.keep_events {
                return;
            }
            let start = self.kept.payloads.len() as u32;
            self.kept.payloads.extend_from_slice(payload);
            event.payload = start..self.kept.payloads.len() as u32;
        }
        if event.tid == NO_ID && event.owner == StackOwner::Walked {
            self.block.threadless.push(self.kept.events.len());
        }
        self.kept.events.push(event);
    }

    /// Takes an event that only repeats part of the current record, and so has no type or stack.
    pub fn implied(&mut self, class: Class, event: RawEvent) {
        if self.announce(class, event.time) {
            self.push(RawEvent { owner: StackOwner::Never, ..event }, &[], &[]);
        }
    }

    /// Counts a record that is no event because it only serves other events.
    #[inline]
    pub fn count_consumed(&mut self, name: &'static str) {
        if self.needs.named {
            add_count(&mut self.tally.consumed_records, name, 1);
        }
    }

    /// Takes a stack that the kernel walked for thread `tid` of process `pid` on `cpu`.
    #[inline]
    pub fn walked_stack(
        &mut self,
        [tid, pid]: [u32; 2],
        cpu: u16,
        record: StackRecord,
        form: Form,
        frames: &[u8],
    ) {
        let follows_kernel_half =
            self.block.last_kernel_half.take() == Some((record.owner_time, tid));
        let is_kernel_half = matches!(record.piece, Piece::Kernel | Piece::KernelKey);
        self.block.last_kernel_half = is_kernel_half.then_some((record.owner_time, tid));
        if is_kernel_half || !follows_kernel_half {
            self.adopt_threadless(tid, pid, record.owner_time);
        }
        if !self.first_pass {
            return;
        }
        if record.owner_time <= self.block.span.first {
            self.definitions.strays.push((record.owner_time, cpu, tid));
        }
        if tid != 0 && pid != NO_ID && self.last_implied != (tid, pid) {
            self.last_implied = (tid, pid);
            self.definitions.imply_thread(record.owner_time, tid, pid);
        }
        self.owned_stack(tid, cpu, record, form, frames);
    }

    /// Like [`Self::walked_stack`], for a stack whose event is known to name its thread.
    #[inline]
    pub fn owned_stack(
        &mut self,
        tid: u32,
        cpu: u16,
        record: StackRecord,
        form: Form,
        frames: &[u8],
    ) {
        // A kernel half serves only its own event, though it still decides whom a user half serves.
        let unwanted =
            record.piece != Piece::User && self.block.latest == Some((record.owner_time, false));
        if self.wants_stacks(Classes::all()) && !(unwanted && tid == 0) {
            self.stack(tid, cpu, record, form, if unwanted { &[] } else { frames });
        }
    }

    /// Some events name no thread, but their stack does. A thread of another process than the
    /// event names is only a bystander.
    #[inline]
    fn adopt_threadless(&mut self, tid: u32, pid: u32, time: i64) {
        let (threadless, events) = (&mut self.block.threadless, &mut self.kept.events);
        if !threadless.is_empty() {
            let at = threadless.partition_point(|&index| events[index].time < time);
            if threadless.get(at).is_some_and(|&index| events[index].time == time) {
                let event = &mut events[threadless.remove(at)];
                if event.pid == pid || event.pid == NO_ID || pid == NO_ID {
                    event.tid = tid;
                }
            }
        }
    }

    /// Takes any stack record. Only for the first pass.
    #[inline]
    pub fn stack(&mut self, tid: u32, cpu: u16, record: StackRecord, form: Form, frames: &[u8]) {
        let logged = Logged { record, stack: self.blob(form, frames), block: self.block.number };
        self.stacks.entry(ThreadKey::new(tid, cpu, record.piece.owner())).or_default().push(logged);
    }

    /// Takes the stack that `key` stood for until `time`.
    #[inline]
    pub fn define_key(&mut self, time: i64, key: u64, form: Form, frames: &[u8]) {
        if self.wants_stacks(Classes::all())
            && let Some(piece) = Piece::of(form, frames)
        {
            self.definitions.keys.push(KeyDefinition {
                key,
                time,
                stack: self.blob(form, frames),
                piece,
            });
        }
    }

    /// Notes that any number of records are missing at this place in the file: those of `cpu`, or
    /// else of any CPU. The time up to that CPU's next switch is then unknown.
    pub fn records_lost(&mut self, cpu: Option<u16>) {
        if self.first_pass {
            self.definitions.switch_chains.add_loss(cpu);
        }
    }

    /// Notes something that could not be read.
    pub fn problem(&mut self, problem: Problem) {
        self.tally.problem_count += 1;
        if self.tally.problems.len() < PROBLEMS_LISTED {
            self.tally.problems.push(problem);
        }
    }
}

/// Names are compared by address, which is quick; one name may so get several entries.
#[inline]
fn add_count(counts: &mut Vec<(&'static str, u64)>, name: &'static str, count: u64) {
    match counts.iter_mut().find(|entry| std::ptr::eq(entry.0, name)) {
        Some(entry) => entry.1 += count,
        None => counts.push((name, count)),
    }
}
