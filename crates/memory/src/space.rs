//! The address spaces of all processes, and what each call really changes in them.

use std::ops::Range;

use stackpipe_model::{Detail, Event, Ledger, MemoryFlags, ProcessId, Tables, entry, limits};

use crate::addresses::{AddressRange, union, whole_pages};
use crate::interval_map::IntervalMap;

/// What happened to some bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// They were not reserved, and now are.
    Reserved,
    /// They were not committed, and now are.
    Committed,
    /// They were committed, and were decommitted or released.
    Decommitted,
    /// They were reserved, and were released.
    Released,
    /// They were freed, but the trace does not show their allocation.
    Unmatched,
}

/// Whoever is charged for some pages. The caller numbers them from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder(u32);

impl Holder {
    const NOBODY: Self = Self(u32::MAX);
    /// Marks pages that are known not to be committed, in a reservation from before the trace.
    const EMPTIED: Self = Self(u32::MAX - 1);
    /// Holds pages whose changes are not reported.
    pub(crate) const UNSELECTED: Self = Self(u32::MAX - 2);

    /// The holder with that number.
    pub fn new(index: usize) -> Self {
        Self(index as u32)
    }

    /// Whether it stands for anyone, selected or not.
    fn holds(self) -> bool {
        self.0 <= Self::UNSELECTED.0
    }

    /// Its number, if its changes are reported.
    fn index(self) -> Option<usize> {
        (self.0 < Self::UNSELECTED.0).then_some(self.0 as usize)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
struct Pages {
    reserved: Holder,
    committed: Holder,
}

impl Pages {
    const UNSEEN: Self = Self { reserved: Holder::NOBODY, committed: Holder::NOBODY };
}

impl Default for Pages {
    fn default() -> Self {
        Self::UNSEEN
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Operation {
    Reserve,
    Commit,
    ReserveAndCommit,
    Decommit,
    Release,
}

/// A `VirtualAlloc` or `VirtualFree` that can change something.
pub struct Call {
    /// The process whose memory it is.
    pub process: ProcessId,
    operation: Operation,
    pages: Range<u64>,
}

impl Call {
    /// The call that `event` stands for. One that cannot be true goes in the ledger instead.
    #[inline]
    pub fn of(event: &Event, ledger: &mut Ledger) -> Option<Self> {
        let Detail::Virtual { owner, flags, base, size } = event.detail else { return None };
        let operation = match (flags.has(MemoryFlags::RESERVE), flags.has(MemoryFlags::COMMIT)) {
            _ if size == 0 => return None,
            _ if flags.has(MemoryFlags::RELEASE) => Operation::Release,
            _ if flags.has(MemoryFlags::DECOMMIT) => Operation::Decommit,
            (true, true) => Operation::ReserveAndCommit,
            (true, false) => Operation::Reserve,
            (false, true) => Operation::Commit,
            (false, false) => return None,
        };
        if size > limits::ALLOCATION_BYTES || base.checked_add(size).is_none() {
            ledger.unread("memory events larger than any address space were left out");
            return None;
        }
        Some(Self { process: owner, operation, pages: whole_pages(base..base + size) })
    }

    pub(crate) fn commits(&self) -> bool {
        matches!(self.operation, Operation::Commit | Operation::ReserveAndCommit)
    }

    pub(crate) fn frees(&self) -> bool {
        matches!(self.operation, Operation::Decommit | Operation::Release)
    }
}

/// Whether `process` had exited at `time`. What is freed from then on is only its teardown.
#[inline]
pub fn has_exited(tables: &Tables, process: ProcessId, time: i64) -> bool {
    tables.processes[process].end.is_some_and(|end| end <= time)
}

/// The pages of every process. Pages keep the holder that first got them until they are freed.
pub struct Spaces {
    spaces: Vec<IntervalMap<Pages>>,
    watched: Vec<Range<u64>>,
}

impl Spaces {
    /// Empty spaces, in which only `addresses` are followed, if there are any.
    pub fn new(addresses: &[AddressRange]) -> Self {
        Self { spaces: Vec::new(), watched: union(addresses) }
    }

    /// Makes `call` for `caller`, and reports each change with its holder's number and its bytes.
    /// A free is reported for the holder of the pages; an unmatched one for the caller.
    #[inline]
    pub fn apply(
        &mut self,
        call: &Call,
        caller: Holder,
        mut report: impl FnMut(Change, usize, i64),
    ) {
        let space = entry(&mut self.spaces, call.process.index());
        let mut report = |change, holder: Holder, bytes: u64| {
            if let Some(index) = holder.index()
                && bytes > 0
            {
                report(change, index, bytes as i64);
            }
        };
        let first = self.watched.partition_point(|watched| watched.end <= call.pages.start);
        for watched in self.watched[first..].iter().take_while(|it| it.start < call.pages.end) {
            let range = call.pages.start.max(watched.start)..call.pages.end.min(watched.end);
            // A release may skip unseen pages, so they are counted as what is left over.
            let mut unseen = range.end - range.start;
            space.update(range, call.operation as u8, |bytes, old| {
                if old != Pages::UNSEEN {
                    unseen -= bytes;
                }
                call.operation.apply(old, caller, |change, holder| report(change, holder, bytes))
            });
            if call.operation == Operation::Release {
                report(Change::Unmatched, caller, unseen);
            }
        }
    }

    /// Makes `calls` quicker, if they are applied next.
    pub(crate) fn prefetch<'a>(&self, calls: impl Iterator<Item = &'a Call>) {
        let place = |call: &Call| Some((self.spaces.get(call.process.index())?, call.pages.start));
        IntervalMap::prefetch(calls.filter_map(place));
    }

    /// What `process` has reserved.
    pub(crate) fn reserved_ranges(&self, process: ProcessId) -> Vec<Range<u64>> {
        self.ranges(process, |pages| pages.reserved)
    }

    /// What `process` has committed.
    pub(crate) fn committed_ranges(&self, process: ProcessId) -> Vec<Range<u64>> {
        self.ranges(process, |pages| pages.committed)
    }

    fn ranges(&self, process: ProcessId, holder: fn(Pages) -> Holder) -> Vec<Range<u64>> {
        let Some(space) = self.spaces.get(process.index()) else { return Vec::new() };
        space.ranges(|pages| holder(pages).index().is_some())
    }

    /// Drops the pages of a process that will make no more calls.
    pub(crate) fn forget(&mut self, process: ProcessId) {
        if let Some(space) = self.spaces.get_mut(process.index()) {
            *space = IntervalMap::default();
        }
    }
}

impl Operation {
    #[inline]
    fn apply(self, old: Pages, caller: Holder, mut report: impl FnMut(Change, Holder)) -> Pages {
        let mut new = old;
        if matches!(self, Self::Reserve | Self::ReserveAndCommit) && !old.reserved.holds() {
            report(Change::Reserved, caller);
            new.reserved = caller;
        }
        if matches!(self, Self::Commit | Self::ReserveAndCommit) && !old.committed.holds() {
            report(Change::Committed, caller);
            new.committed = caller;
        }
        if self == Self::Decommit {
            report(Change::Decommitted, old.committed);
            if old == Pages::UNSEEN {
                report(Change::Unmatched, caller);
            }
            new.committed = if old.reserved.holds() { Holder::NOBODY } else { Holder::EMPTIED };
        }
        if self == Self::Release {
            report(Change::Decommitted, old.committed);
            report(Change::Released, old.reserved);
            new = Pages::UNSEEN;
        }
        new
    }
}
