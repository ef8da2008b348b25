//! Puts the pieces of each event's stack together, thread by thread.
//!
//! The kernel logs the kernel half of a stack at once. It logs the user half when the thread next
//! leaves the kernel, which can be seconds later, and that half then serves every kernel half still
//! waiting. Either half can be a key, which means the stack of its next definition.
//!
//! ```text
//! kernel half A of the event at 10      gives  10: A on U
//! kernel half B of the event at 20             20: B on U
//! user half U of the event at 10
//! ```

use std::cmp::Reverse;

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::definitions::KeyDefinition;
use crate::joined::{Candidate, Half, Halves, JoinedStack, StackCursor, StackList};
use crate::raw::{RawEvent, StackOwner};
use crate::raw_stacks::RawStackId;
use crate::stack_log::{
    IDLE_TID, LoggedRecord, PackedRecords, Piece, StackLog, StackRecord, ThreadKey, in_order,
};
use crate::tasks::Tasks;

/// If more than one key in this many leads to the wrong side, definitions were cut from the trace.
const KEYS_PER_MISMATCH: u64 = 100;

/// The joined stacks of all threads.
pub(crate) struct Joined {
    /// In the order of their ids.
    pub(crate) threads: Vec<JoinedThread>,
    /// No key can be believed unless its event confirms it.
    pub(crate) keys_are_unreliable: bool,
}

pub(crate) struct JoinedThread {
    pub(crate) thread: ThreadKey,
    pub(crate) lists: Vec<StackList>,
    key_counts: KeyCounts,
}

/// The same, to be asked for in time order.
pub(crate) struct StackCursors {
    threads: HashMap<ThreadKey, StackCursor>,
    /// Text formats do not say on which CPU an idle stack was taken.
    idle_has_cpus: bool,
}

/// How many keys were looked up, and how many of them led to the wrong side.
#[derive(Clone, Copy, Default)]
struct KeyCounts {
    used: u64,
    mismatched: u64,
}

impl Joined {
    pub(crate) fn new(logs: Vec<StackLog>, keys: Vec<KeyDefinition>, tasks: &Tasks) -> Self {
        let keys = StackKeys::new(keys);
        let join = |(thread, lists): (ThreadKey, Vec<PackedRecords>)| {
            let mut joiner = Joiner::new(&keys);
            joiner.join(in_order(&lists), tasks.thread_changes(thread.tid));
            let key_counts = joiner.key_counts;
            let lists = StackList::of(joiner.finish(), tasks.thread_changes(thread.tid));
            JoinedThread { thread, lists, key_counts }
        };
        let mut threads: Vec<_> = by_thread(logs).into_iter().par_bridge().map(join).collect();
        threads.sort_unstable_by_key(|joined| joined.thread);

        let mut all = KeyCounts::default();
        // Idle stacks are kept only on request, and the verdict must not depend on that.
        for joined in threads.iter().filter(|joined| joined.thread.tid != IDLE_TID) {
            all.used += joined.key_counts.used;
            all.mismatched += joined.key_counts.mismatched;
        }
        Self { threads, keys_are_unreliable: all.mismatched * KEYS_PER_MISMATCH > all.used }
    }
}

impl StackCursors {
    pub(crate) fn new(joined: Joined) -> Self {
        let cursor = |joined: JoinedThread| (joined.thread, StackCursor::new(joined.lists));
        let threads: HashMap<_, _> = joined.threads.into_iter().map(cursor).collect();
        let idle_without_cpu = ThreadKey::new(IDLE_TID, RawEvent::NO_CPU, StackOwner::Walked);
        Self { idle_has_cpus: !threads.contains_key(&idle_without_cpu), threads }
    }

    /// The [`StackCursor::candidates`] of `event`, which happened on thread `tid`.
    #[inline]
    pub(crate) fn candidates(&mut self, event: &RawEvent, tid: u32) -> &[Candidate] {
        let cpu = if self.idle_has_cpus { event.cpu } else { RawEvent::NO_CPU };
        match self.threads.get_mut(&ThreadKey::new(tid, cpu, event.owner)) {
            Some(cursor) => cursor.candidates(event),
            None => &[],
        }
    }
}

/// Each thread's records. The longest go first, so that no core is left with one at the end.
fn by_thread(logs: Vec<StackLog>) -> Vec<(ThreadKey, Vec<PackedRecords>)> {
    let mut threads = HashMap::<ThreadKey, Vec<PackedRecords>>::new();
    for (thread, records) in logs.into_iter().flat_map(StackLog::into_threads) {
        threads.entry(thread).or_default().push(records);
    }
    let size = |lists: &[PackedRecords]| lists.iter().map(PackedRecords::size).sum::<usize>();
    let mut threads = Vec::from_iter(threads);
    threads.sort_by_cached_key(|(_, lists)| Reverse(size(lists)));
    threads
}

/// The definitions of each stack key, in time order.
struct StackKeys(HashMap<u64, Vec<KeyDefinition>>);

impl StackKeys {
    fn new(definitions: Vec<KeyDefinition>) -> Self {
        let mut keys = HashMap::<u64, Vec<KeyDefinition>>::new();
        for definition in definitions {
            keys.entry(definition.key).or_default().push(definition);
        }
        for definitions in keys.values_mut() {
            definitions.sort_by_key(|definition| definition.time);
        }
        Self(keys)
    }

    fn next_definition(&self, key: u64, time: i64) -> Option<&KeyDefinition> {
        let definitions = self.0.get(&key)?;
        definitions.get(definitions.partition_point(|definition| definition.time < time))
    }
}

/// A stack that may still get its user half.
#[derive(Clone, Copy)]
struct OpenStack {
    time: i64,
    kernel: Half,
    user: Half,
    is_wanted: bool,
}

/// Joins the records of one thread.
struct Joiner<'a> {
    keys: &'a StackKeys,
    stacks: Vec<OpenStack>,
    /// Indexes into `stacks` of the kernel halves that have no user half yet.
    waiting: Vec<usize>,
    /// The same for the kernel halves in headers, by the match id that their user half will have.
    waiting_headers: HashMap<u64, Vec<usize>>,
    /// The time of the last event of the .NET runtime, until it has a stack.
    managed_event: Option<i64>,
    key_counts: KeyCounts,
}

impl<'a> Joiner<'a> {
    fn new(keys: &'a StackKeys) -> Self {
        Self {
            keys,
            stacks: Vec::new(),
            waiting: Vec::new(),
            waiting_headers: HashMap::new(),
            managed_event: None,
            key_counts: KeyCounts::default(),
        }
    }

    /// `thread_changes` are the times at which the tid passes to a new thread.
    fn join(
        &mut self,
        records: impl Iterator<Item = LoggedRecord>,
        thread_changes: impl Iterator<Item = i64>,
    ) {
        let mut thread_changes = thread_changes.peekable();
        for logged in records {
            while thread_changes.next_if(|&change| change <= logged.record.owner_time).is_some() {
                self.waiting.clear();
            }
            self.add_record(logged);
        }
    }

    /// The stacks in time order, but for those whose frames were not kept because no event wants
    /// them.
    fn finish(mut self) -> impl Iterator<Item = JoinedStack> + use<> {
        self.stacks.sort_by_key(|stack| stack.time);
        self.stacks.into_iter().filter_map(|OpenStack { time, kernel, user, is_wanted }| {
            let halves = Halves { kernel, user };
            let has_frames = halves.inner() != Half::Plain(RawStackId::NONE);
            has_frames.then_some(JoinedStack { time, candidate: Candidate::Raw(halves), is_wanted })
        })
    }

    #[inline]
    fn add_record(&mut self, LoggedRecord { record, stack, is_wanted, .. }: LoggedRecord) {
        let time = record.owner_time;
        let owner = OpenStack { time, kernel: Half::Absent, user: Half::Absent, is_wanted };
        let half = Half::Plain(stack);
        match record.piece {
            Piece::Kernel => self.add_kernel_half(owner, half),
            Piece::User => self.add_user_half(owner, half),
            Piece::UserOfUnwanted => {
                for index in self.waiting.drain(..) {
                    self.stacks[index].user = half;
                }
            }
            Piece::UnsharedUser => {
                self.waiting.retain(|&index| self.stacks[index].time == time);
                self.add_user_half(owner, half);
            }
            Piece::Whole => self.add_whole(owner, half),
            Piece::KernelKey | Piece::UserKey => self.add_key(owner, record),
            Piece::Header if record.key == 0 => self.add_whole(owner, half),
            Piece::Header => {
                self.waiting_headers.entry(record.key).or_default().push(self.stacks.len());
                self.stacks.push(OpenStack { kernel: half, ..owner });
            }
            Piece::HeaderRest => match self.waiting_headers.remove(&record.key) {
                Some(waiting) => {
                    for index in waiting {
                        self.stacks[index].user = half;
                    }
                }
                None => self.add_whole(owner, half),
            },
            Piece::ManagedEvent => self.managed_event = Some(time),
            Piece::Managed => {
                if let Some(time) = self.managed_event.take() {
                    self.add_whole(OpenStack { time, ..owner }, half);
                }
            }
        }
    }

    fn add_key(&mut self, owner: OpenStack, record: StackRecord) {
        let is_kernel_key = record.piece == Piece::KernelKey;
        let expected = if is_kernel_key { Piece::Kernel } else { Piece::User };
        self.key_counts.used += 1;
        let half = match self.keys.next_definition(record.key, record.order) {
            None => Half::Undefined,
            Some(definition) if definition.piece == expected => Half::Keyed(definition.stack),
            Some(definition) if is_kernel_key && definition.piece == Piece::Whole => {
                self.add_whole(owner, Half::Keyed(definition.stack));
                return;
            }
            Some(_) => {
                self.key_counts.mismatched += 1;
                Half::Mismatched
            }
        };
        if is_kernel_key {
            self.add_kernel_half(owner, half);
        } else {
            self.add_user_half(owner, half);
        }
    }

    /// Adds a stack that waits for nothing.
    fn add_whole(&mut self, owner: OpenStack, frames: Half) {
        self.stacks.push(OpenStack { user: frames, ..owner });
    }

    fn add_kernel_half(&mut self, owner: OpenStack, kernel: Half) {
        self.waiting.push(self.stacks.len());
        self.stacks.push(OpenStack { kernel, ..owner });
    }

    /// A user half whose own event has no kernel half was taken in user mode. The thread had left
    /// the kernel by then, so the user half of anything earlier was lost, and this is not it.
    ///
    /// ```text
    /// kernel half A of the event at 10      gives  10: A alone
    /// kernel half B of the event at 30             20: U
    /// user half U of the event at 20               30: B on U
    /// ```
    fn add_user_half(&mut self, owner: OpenStack, user: Half) {
        let time = owner.time;
        let has_kernel_half = self.waiting.iter().any(|&index| self.stacks[index].time == time);
        for index in self.waiting.drain(..) {
            let waiting = &mut self.stacks[index];
            if has_kernel_half || waiting.time > time {
                waiting.user = user;
            }
        }
        if !has_kernel_half {
            self.add_whole(owner, user);
        }
    }
}

#[cfg(test)]
mod tests;
