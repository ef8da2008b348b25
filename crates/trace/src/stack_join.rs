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

use crate::blobs::BlobId;
use crate::definitions::KeyDefinition;
use crate::joined::{Half, JoinedStack, StackCursor};
use crate::raw::{RawEvent, StackOwner};
use crate::stack_log::{
    IDLE_TID, LoggedRecord, PackedRecords, Piece, StackLog, StackRecord, ThreadKey, in_order,
};
use crate::tasks::Tasks;

/// If more than one key in this many leads to the wrong side, definitions were cut from the trace.
const KEYS_PER_MISMATCH: u64 = 100;

/// The joined stacks of all threads, to be asked for in time order.
pub(crate) struct JoinedStacks {
    threads: HashMap<ThreadKey, StackCursor>,
    /// Text formats do not say on which CPU an idle stack was taken.
    idle_has_cpus: bool,
    /// No key can be believed unless its event confirms it.
    pub(crate) keys_are_unreliable: bool,
}

/// How many keys were looked up, and how many of them led to the wrong side.
#[derive(Clone, Copy, Default)]
struct KeyCounts {
    used: u64,
    mismatched: u64,
}

struct JoinedThread {
    thread: ThreadKey,
    stacks: StackCursor,
    key_counts: KeyCounts,
}

impl JoinedStacks {
    pub(crate) fn new(logs: Vec<StackLog>, keys: Vec<KeyDefinition>, tasks: &Tasks) -> Self {
        let keys = StackKeys::new(keys);
        let join = |(thread, lists): (ThreadKey, Vec<PackedRecords>)| {
            let mut joiner = Joiner::new(&keys);
            joiner.join(in_order(&lists), tasks.thread_changes(thread.tid));
            let stacks = StackCursor::new(joiner.stacks);
            JoinedThread { thread, stacks, key_counts: joiner.key_counts }
        };
        let joined: Vec<_> = by_thread(logs).into_iter().par_bridge().map(join).collect();

        let mut threads = HashMap::with_capacity(joined.len());
        let mut all = KeyCounts::default();
        for JoinedThread { thread, stacks, key_counts } in joined {
            threads.insert(thread, stacks);
            // Idle stacks are kept only on request, and the verdict must not depend on that.
            if thread.tid != IDLE_TID {
                all.used += key_counts.used;
                all.mismatched += key_counts.mismatched;
            }
        }
        let idle_without_cpu = ThreadKey::new(IDLE_TID, RawEvent::NO_CPU, StackOwner::Walked);
        Self {
            idle_has_cpus: !threads.contains_key(&idle_without_cpu),
            keys_are_unreliable: all.mismatched * KEYS_PER_MISMATCH > all.used,
            threads,
        }
    }

    /// The [`StackCursor::candidates`] of `event`, which happened on thread `tid`.
    #[inline]
    pub(crate) fn candidates(&mut self, event: &RawEvent, tid: u32) -> &[JoinedStack] {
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
    for (thread, records) in logs.into_iter().flatten() {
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

/// Joins the records of one thread.
struct Joiner<'a> {
    keys: &'a StackKeys,
    stacks: Vec<JoinedStack>,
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
        for LoggedRecord { record, stack, .. } in records {
            while thread_changes.next_if(|&change| change <= record.owner_time).is_some() {
                self.waiting.clear();
            }
            self.add_record(record, stack);
        }
    }

    #[inline]
    fn add_record(&mut self, record: StackRecord, stack: BlobId) {
        let time = record.owner_time;
        let half = Half::Plain(stack);
        match record.piece {
            Piece::Kernel => self.add_kernel_half(time, half),
            Piece::User => self.add_user_half(time, half),
            Piece::UnsharedUser => {
                self.waiting.retain(|&index| self.stacks[index].time == time);
                self.add_user_half(time, half);
            }
            Piece::Whole => self.add_whole(time, half),
            Piece::KernelKey | Piece::UserKey => self.add_key(record),
            Piece::Header if record.key == 0 => self.add_whole(time, half),
            Piece::Header => {
                self.waiting_headers.entry(record.key).or_default().push(self.stacks.len());
                self.stacks.push(JoinedStack { time, kernel: half, user: Half::Absent });
            }
            Piece::HeaderRest => match self.waiting_headers.remove(&record.key) {
                Some(waiting) => {
                    for index in waiting {
                        self.stacks[index].user = half;
                    }
                }
                None => self.add_whole(time, half),
            },
            Piece::ManagedEvent => self.managed_event = Some(time),
            Piece::Managed => {
                if let Some(event_time) = self.managed_event.take() {
                    self.add_whole(event_time, half);
                }
            }
        }
    }

    fn add_key(&mut self, record: StackRecord) {
        let time = record.owner_time;
        let is_kernel_key = record.piece == Piece::KernelKey;
        let expected = if is_kernel_key { Piece::Kernel } else { Piece::User };
        self.key_counts.used += 1;
        let half = match self.keys.next_definition(record.key, record.order) {
            None => Half::Undefined,
            Some(definition) if definition.piece == expected => Half::Keyed(definition.stack),
            Some(definition) if is_kernel_key && definition.piece == Piece::Whole => {
                self.add_whole(time, Half::Keyed(definition.stack));
                return;
            }
            Some(_) => {
                self.key_counts.mismatched += 1;
                Half::Mismatched
            }
        };
        if is_kernel_key {
            self.add_kernel_half(time, half);
        } else {
            self.add_user_half(time, half);
        }
    }

    /// Adds a stack that waits for nothing.
    fn add_whole(&mut self, time: i64, frames: Half) {
        self.stacks.push(JoinedStack { time, kernel: Half::Absent, user: frames });
    }

    fn add_kernel_half(&mut self, time: i64, kernel: Half) {
        self.waiting.push(self.stacks.len());
        self.stacks.push(JoinedStack { time, kernel, user: Half::Absent });
    }

    /// A user half whose own event has no kernel half was taken in user mode. The thread had left
    /// the kernel by then, so the user half of anything earlier was lost, and this is not it.
    ///
    /// ```text
    /// kernel half A of the event at 10      gives  10: A alone
    /// kernel half B of the event at 30             20: U
    /// user half U of the event at 20               30: B on U
    /// ```
    fn add_user_half(&mut self, time: i64, user: Half) {
        let has_kernel_half = self.waiting.iter().any(|&index| self.stacks[index].time == time);
        for index in self.waiting.drain(..) {
            let waiting = &mut self.stacks[index];
            if has_kernel_half || waiting.time > time {
                waiting.user = user;
            }
        }
        if !has_kernel_half {
            self.add_whole(time, user);
        }
    }
}

#[cfg(test)]
mod tests;
