//! Receives the records of blocks from a [`Source`](crate::Source), and keeps what is needed.

use std::net::SocketAddr;
use std::sync::Arc;

use hashbrown::HashMap;
use stackpipe_model::{Activities, Activity, ActivityIndex, Class, Classes, Needs};

use crate::blobs::{BlobId, BlobWriter, Blobs};
use crate::counts::{Extent, Problem, RecordCounts};
use crate::definitions::{Definitions, KeyDefinition, ThreadSighting};
use crate::form::Form;
use crate::raw::{NO_ID, RawDetail, RawEvent, StackOwner};
use crate::raw_stacks::{RawStackId, RawStackIndex, RawStackWriter};
use crate::stack_log::{IDLE_TID, LoggedRecord, Piece, StackLog, StackRecord, ThreadKey};
use crate::type_keys::TypeKeys;

/// How many network endpoints a reading thread remembers.
const MOST_ENDPOINTS: usize = 100_000;

/// Wanted events in time order, such as those of one block.
#[derive(Clone, Debug, Default)]
pub(crate) struct BlockEvents {
    pub(crate) events: Vec<RawEvent>,
    pub(crate) payloads: Vec<u8>,
    pub(crate) activities: Activities,
}

impl BlockEvents {
    pub(crate) fn clear(&mut self) {
        self.events.clear();
        self.payloads.clear();
        self.activities.0.clear();
    }

    /// Adds `event`, which is one of `other`.
    #[inline]
    pub(crate) fn add_from(&mut self, other: &Self, event: &RawEvent) {
        let copy = self.events.push_mut(event.clone());
        copy.activity = self.activities.add_from(&other.activities, event.activity);
        let start = self.payloads.len() as u32;
        if !event.payload.is_empty() {
            self.payloads.extend_from_slice(
                &other.payloads[event.payload.start as usize..event.payload.end as usize],
            );
        }
        copy.payload = start..self.payloads.len() as u32;
    }
}

/// One reading thread's side of a [`Source`](crate::Source).
pub struct Collector {
    needs: Needs,
    blobs: BlobWriter,
    pass: Pass,
    pub(crate) raw_stacks: RawStackWriter,
    pub(crate) definitions: Definitions,
    pub(crate) stack_log: StackLog,
    pub(crate) counts: RecordCounts,
    pub(crate) type_keys: TypeKeys,
    endpoints: HashMap<SocketAddr, BlobId>,
    block: BlockState,
    kept: BlockEvents,
    /// The thread of the last stack, which need not be implied again.
    last_implied: Option<ThreadIds>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pass {
    /// It collects definitions and stacks, and events while there is room for them.
    First,
    /// It collects only events.
    Second,
}

/// A thread and its process, as a record names them. Either can be [`NO_ID`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ThreadIds {
    /// The thread.
    pub tid: u32,
    /// The process.
    pub pid: u32,
}

/// The event that a stack belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
struct OwningEvent {
    time: i64,
    tid: u32,
}

#[derive(Default)]
struct BlockState {
    number: u32,
    keep_events: bool,
    /// The times of all records, and of the wanted events.
    span: Extent,
    wanted_span: Extent,
    last_event_time: Option<i64>,
    /// The stack of some event at that time is wanted.
    wants_last_stack: bool,
    /// The event that was announced last gets its type and payload.
    names_last_event: bool,
    /// Indexes of the kept events that name no thread.
    threadless: Vec<usize>,
    /// The owner of the last stack record, if that was a kernel half.
    last_kernel_half: Option<OwningEvent>,
}

impl Collector {
    pub(crate) fn new(
        needs: Needs,
        blobs: Arc<Blobs>,
        stack_index: Arc<RawStackIndex>,
        pass: Pass,
    ) -> Self {
        Self {
            needs,
            blobs: BlobWriter::new(blobs),
            pass,
            raw_stacks: RawStackWriter::new(stack_index),
            definitions: Definitions::default(),
            stack_log: StackLog::default(),
            counts: RecordCounts::default(),
            type_keys: TypeKeys::default(),
            endpoints: HashMap::new(),
            block: BlockState::default(),
            kept: BlockEvents::default(),
            last_implied: None,
        }
    }

    pub(crate) fn begin_block(&mut self, number: u32, keep_events: bool) {
        self.block = BlockState { number, keep_events, ..BlockState::default() };
        self.definitions.switch_chains.begin_block(number);
        self.kept.clear();
    }

    /// Returns the time of the block's first wanted event, if it has one.
    pub(crate) fn end_block(&mut self) -> Option<i64> {
        self.counts.span.merge(self.block.span);
        if !self.kept.events.is_sorted_by_key(|event| event.time) {
            self.kept.events.sort_by_key(|event| event.time);
        }
        self.block.wanted_span.window().map(|wanted| wanted.start)
    }

    /// The events of the block that has just ended, if they were to be kept.
    pub(crate) fn events(&self) -> &BlockEvents {
        &self.kept
    }

    /// Takes those events, and sets aside space for a few more of the next block.
    pub(crate) fn take_events(&mut self) -> BlockEvents {
        let with_room = |length: usize| length + length / 4;
        let next = BlockEvents {
            events: Vec::with_capacity(with_room(self.kept.events.len())),
            payloads: Vec::with_capacity(with_room(self.kept.payloads.len())),
            activities: Activities::default(),
        };
        std::mem::replace(&mut self.kept, next)
    }

    /// Where definitions go; none if they are already known.
    #[inline]
    pub fn definitions(&mut self) -> Option<&mut Definitions> {
        self.is_first_pass().then_some(&mut self.definitions)
    }

    /// Whether definitions are still to be collected.
    #[inline]
    pub fn is_first_pass(&self) -> bool {
        self.pass == Pass::First
    }

    /// Whether images and methods are to be collected.
    #[inline]
    pub fn wants_code(&self) -> bool {
        self.is_first_pass() && (!self.needs.stacks.is_empty() || self.needs.start_routines)
    }

    /// Whether events of any of `classes` are wanted.
    #[inline]
    pub fn wants(&self, classes: impl Into<Classes>) -> bool {
        !self.needs.classes.is_disjoint(classes.into())
    }

    /// Whether an event of `class` in this block is kept. If not, its names need no ids yet.
    #[inline]
    pub fn keeps(&self, class: Class) -> bool {
        self.block.keep_events && self.wants(class)
    }

    /// Whether the stacks of any of `classes` are still to be collected.
    #[inline]
    pub fn wants_stacks(&self, classes: impl Into<Classes>) -> bool {
        self.is_first_pass() && !self.needs.stacks.is_disjoint(classes.into())
    }

    /// Whether an event of `class` is to be given its [`RawEvent::stack`].
    #[inline]
    pub fn wants_given_stack(&self, class: Class) -> bool {
        self.block.keep_events && self.needs.stacks.contains(class)
    }

    /// The [`RawEvent::activity`] of an event with these ids. Only with [`Self::wants_names`].
    #[inline]
    pub fn activity(&mut self, activity: Activity) -> ActivityIndex {
        if self.block.keep_events {
            self.kept.activities.add(activity)
        } else {
            ActivityIndex::UNKNOWN
        }
    }

    /// Whether events need their types and payloads.
    #[inline]
    pub fn wants_names(&self) -> bool {
        self.needs.named
    }

    /// Whether those of `class` do.
    #[inline]
    pub fn wants_names_of(&self, class: Class) -> bool {
        self.needs.named && !self.needs.nameless.contains(class)
    }

    /// Whether the .NET rundown's methods are wanted as events.
    #[inline]
    pub fn wants_method_rundown(&self) -> bool {
        self.needs.method_rundown
    }

    /// The id of a name, or of an event's [`RawEvent::stack`].
    #[inline]
    pub fn blob(&self, form: Form, bytes: &[u8]) -> BlobId {
        self.blobs.intern(form, bytes)
    }

    /// The id of the text of `peer`, which is written out only once.
    #[inline]
    pub fn endpoint(&mut self, peer: SocketAddr) -> BlobId {
        if self.endpoints.len() == MOST_ENDPOINTS {
            self.endpoints.clear();
        }
        let text = || self.blobs.intern(Form::Utf8, peer.to_string().as_bytes());
        *self.endpoints.entry(peer).or_insert_with(text)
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
        self.counts.records += 1;
    }

    /// Notes that the trace covers `time`.
    #[inline]
    pub fn extend_span(&mut self, time: i64) {
        self.block.span.include(time);
    }

    /// Notes that `cpu` exists.
    #[inline]
    pub fn cpu(&mut self, cpu: u16) {
        self.counts.cpus = self.counts.cpus.max(u32::from(cpu) + 1);
    }

    /// Counts an event, and says whether it must then be given to [`Self::push`].
    #[inline]
    pub fn announce(&mut self, class: Class, time: i64) -> bool {
        self.announce_samples(class, time, 1)
    }

    /// Like [`Self::announce`], for an event that stands for `count` samples.
    #[inline(always)]
    pub fn announce_samples(&mut self, class: Class, time: i64, count: u32) -> bool {
        self.counts.census.add(class, count.into());
        if class == Class::Switch {
            self.counts.switch_span.include(time);
        }
        if self.block.last_event_time != Some(time) {
            self.block.last_event_time = Some(time);
            self.block.wants_last_stack = false;
        }
        self.block.wants_last_stack |= self.needs.stacks.contains(class);
        if !self.needs.classes.contains(class) {
            return false;
        }
        self.block.wanted_span.include(time);
        self.block.names_last_event = self.wants_names_of(class);
        self.block.keep_events || self.block.names_last_event || class == Class::Switch
    }

    /// Takes an announced event. `type_key` is whatever tells the source the event's type later,
    /// and is empty for an event that has none; it and `payload` matter only with
    /// [`Self::wants_names`].
    #[inline(always)]
    pub fn push(&mut self, mut event: RawEvent, type_key: &[u8], payload: &[u8]) {
        if let RawDetail::Switch { outgoing, .. } = event.detail
            && self.is_first_pass()
        {
            self.definitions.switch_chains.add_switch(&event, outgoing);
            if !self.block.keep_events && !self.block.names_last_event {
                return;
            }
        }
        if self.block.names_last_event {
            event.event_type = self.type_keys.id(type_key, &self.blobs);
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
            self.counts.add_consumed(name);
        }
    }

    /// Takes a stack that the kernel walked for `thread` on `cpu`.
    #[inline]
    pub fn walked_stack(
        &mut self,
        thread: ThreadIds,
        cpu: u16,
        record: StackRecord,
        form: Form,
        frames: &[u8],
    ) {
        let ThreadIds { tid, pid } = thread;
        let time = record.owner_time;
        let owner = OwningEvent { time, tid };
        let is_kernel_half = matches!(record.piece, Piece::Kernel | Piece::KernelKey);
        let is_second_half = !is_kernel_half && self.block.last_kernel_half == Some(owner);
        self.block.last_kernel_half = is_kernel_half.then_some(owner);
        if !is_second_half {
            self.give_thread_to_event(thread, time);
        }
        if !self.is_first_pass() {
            return;
        }
        if time <= self.block.span.first {
            self.definitions.stacks_of_earlier_blocks.push(ThreadSighting { time, cpu, tid });
        }
        if tid != IDLE_TID && pid != NO_ID && self.last_implied != Some(thread) {
            self.last_implied = Some(thread);
            self.definitions.imply_thread(time, tid, pid);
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
        if !self.wants_stacks(Classes::all()) {
            return;
        }
        let is_of_unwanted_event =
            self.block.last_event_time == Some(record.owner_time) && !self.block.wants_last_stack;
        // A user half can serve other events too. Any other piece of an unwanted event is kept
        // without its frames, since the join must know that it was there:
        //
        //     kernel half of a sample at 10
        //     kernel half of a switch at 20, unwanted
        //     user half of the event at 20: it serves the sample only if 20 was in the kernel
        if !is_of_unwanted_event || record.piece == Piece::User {
            let stack = self.raw_stacks.intern(form, frames);
            self.log_stack(tid, cpu, record, stack, !is_of_unwanted_event);
        } else if tid != IDLE_TID {
            self.log_stack(tid, cpu, record, RawStackId::NONE, false);
        }
    }

    /// Some events name no thread, but their stack does: gives `thread` to the first at `time`.
    #[inline]
    fn give_thread_to_event(&mut self, thread: ThreadIds, time: i64) {
        let threadless = &mut self.block.threadless;
        let events = &mut self.kept.events;
        let at = threadless.partition_point(|&index| events[index].time < time);
        let Some(&index) = threadless.get(at) else { return };
        let event = &mut events[index];
        if event.time != time {
            return;
        }
        threadless.remove(at);
        // A thread of another process than the event names is only a bystander.
        if event.pid == thread.pid || event.pid == NO_ID || thread.pid == NO_ID {
            event.tid = thread.tid;
        }
    }

    /// Takes any stack record. Only for the first pass. Whose it is shows later, so it is not
    /// resolved in advance.
    #[inline]
    pub fn stack(&mut self, tid: u32, cpu: u16, record: StackRecord, form: Form, frames: &[u8]) {
        let stack = self.raw_stacks.intern(form, frames);
        self.log_stack(tid, cpu, record, stack, false);
    }

    #[inline]
    fn log_stack(
        &mut self,
        tid: u32,
        cpu: u16,
        record: StackRecord,
        stack: RawStackId,
        is_wanted: bool,
    ) {
        let thread = ThreadKey::new(tid, cpu, record.piece.owner());
        let logged = LoggedRecord { record, stack, block: self.block.number, is_wanted };
        self.stack_log.push(thread, logged);
    }

    /// Takes the stack that `key` stood for until `time`.
    #[inline]
    pub fn define_key(&mut self, time: i64, key: u64, form: Form, frames: &[u8]) {
        if self.wants_stacks(Classes::all())
            && let Some(piece) = Piece::of(form, frames)
        {
            let stack = self.raw_stacks.intern(form, frames);
            self.definitions.keys.push(KeyDefinition { key, time, stack, piece });
        }
    }

    /// Notes that any number of records are missing at this place in the file: those of `cpu`, or
    /// else of any CPU. The time up to that CPU's next switch is then unknown.
    pub fn records_lost(&mut self, cpu: Option<u16>) {
        if self.is_first_pass() {
            self.definitions.switch_chains.add_loss(cpu);
        }
    }

    /// Notes something that could not be read.
    pub fn problem(&mut self, problem: Problem) {
        self.counts.add_problem(problem);
    }
}
