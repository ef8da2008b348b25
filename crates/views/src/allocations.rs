//! Native memory: what each stack allocated, and how much of that is still live.
//!
//! An allocation is one sample, at its own time. It is given once all of it is freed, or else at
//! the end, so memory grows only with what is live.

use hashbrown::HashMap;
use stackpipe_memory::space::{Call, Holder, Spaces, has_exited};
use stackpipe_memory::{Change, RECORD_WITH};
use stackpipe_model::{
    Class, Column, Detail, Event, EventBatch, HeapAction, MemoryFlags, Needs, ProcessId, Recording,
    Result, Sample, Tables, limits,
};

use crate::{Output, View, ViewEntry, ViewRanking};

pub(crate) const VIRTUAL_ALLOC: ViewEntry = ViewEntry {
    name: "virtual-alloc",
    argument: None,
    title: "Virtual memory",
    about: "bytes committed by VirtualAlloc, and those still live (--value live)",
    columns: &[("allocated", Column::BYTES), ("live", Column::BYTES), ("count", Column::COUNT)],
    default_column: 0,
    ranking: ViewRanking::by(&["process", "site"]),
    class: Class::Virtual,
    record_with: RECORD_WITH,
    needs: |_| Needs::with_stacks(Class::Virtual),
    start: |_, recording, _| {
        Ok(Box::new(Virtual { spaces: Spaces::new(&[]), live: Allocations::new(recording) }))
    },
};

pub(crate) const HEAP: ViewEntry = ViewEntry {
    name: "heap",
    title: "Native heap",
    about: "bytes allocated on native heaps, and those still live (--value live)",
    class: Class::Heap,
    record_with: "xperf -on PROC_THREAD+LOADER & xperf -start Heap -heap -Pids PID \
        -stackwalk HeapAlloc+HeapRealloc & pause & xperf -stop Heap -stop -d app.etl",
    needs: |_| Needs::with_stacks(Class::Heap),
    start: |_, recording, _| {
        Ok(Box::new(Heaps { heaps: HashMap::new(), live: Allocations::new(recording) }))
    },
    ..VIRTUAL_ALLOC
};

struct Allocation {
    sample: Sample,
    bytes: i64,
    /// Not yet freed.
    held: i64,
    /// Not freed before the end of the selected time or of its process.
    live: i64,
}

/// The allocations that still hold memory, in numbered slots that are used again.
struct Allocations {
    slots: Vec<Option<Allocation>>,
    vacant: Vec<usize>,
    end: i64,
}

impl Allocations {
    fn new(recording: &Recording) -> Self {
        let end = recording.selected().window().end;
        Self { slots: Vec::new(), vacant: Vec::new(), end }
    }

    fn next_slot(&self) -> usize {
        self.vacant.last().copied().unwrap_or(self.slots.len())
    }

    fn is_over(&self, tables: &Tables, process: ProcessId, time: i64) -> bool {
        time >= self.end || has_exited(tables, process, time)
    }

    fn add(&mut self, sample: Sample, bytes: i64, tables: &Tables) -> usize {
        let live = if self.is_over(tables, sample.process, sample.time) { 0 } else { bytes };
        let allocation = Some(Allocation { sample, bytes, held: bytes, live });
        let slot = self.next_slot();
        match self.vacant.pop() {
            Some(_) => self.slots[slot] = allocation,
            None => self.slots.push(allocation),
        }
        slot
    }

    /// Frees `bytes` of an allocation, or all that is left of it.
    fn free(&mut self, slot: usize, bytes: Option<i64>, time: i64, out: &mut Output) {
        let Some(mut allocation) = self.slots[slot].take() else { return };
        allocation.held -= bytes.unwrap_or(allocation.held);
        if !self.is_over(out.tables, allocation.sample.process, time) {
            allocation.live = allocation.held;
        }
        if allocation.held > 0 {
            self.slots[slot] = Some(allocation);
        } else {
            allocation.give(out);
            self.vacant.push(slot);
        }
    }

    /// Gives some of those that were never freed, and says whether more are left.
    fn finish(&mut self, out: &mut Output) -> bool {
        const AT_ONCE: usize = 1 << 14;
        let last = self.slots.drain(self.slots.len().saturating_sub(AT_ONCE)..);
        for allocation in last.flatten() {
            allocation.give(out);
        }
        !self.slots.is_empty()
    }
}

impl Allocation {
    fn give(self, out: &mut Output) {
        out.rows.push(self.sample, &[self.bytes, self.live, 1]);
    }
}

struct Virtual {
    spaces: Spaces,
    live: Allocations,
}

impl View for Virtual {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        let Some(call) = Call::of(event, out.ledger) else { return };
        let mut committed = 0;
        let caller = Holder::new(self.live.next_slot());
        self.spaces.apply(&call, caller, |change, slot, bytes| match change {
            Change::Committed => committed += bytes,
            Change::Decommitted => self.live.free(slot, Some(bytes), event.time, out),
            _ => {}
        });
        if committed > 0 {
            let sample = Sample { process: call.process, ..out.sample_of(event) };
            self.live.add(sample, committed, out.tables);
        }
    }

    fn relies_on_stack(&self, event: &Event) -> bool {
        matches!(event.detail, Detail::Virtual { flags, .. } if flags.has(MemoryFlags::COMMIT))
    }

    fn finish(&mut self, out: &mut Output) -> Result<bool> {
        Ok(self.live.finish(out))
    }
}

struct Heaps {
    /// For each process and heap, the slot of each block.
    heaps: HashMap<(ProcessId, u64), HashMap<u64, usize>>,
    live: Allocations,
}

impl View for Heaps {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        let Detail::Heap { action, heap, address, size } = event.detail else { return };
        let sample = out.sample_of(event);
        let live = &mut self.live;
        let blocks = self.heaps.entry((sample.process, heap)).or_default();
        match action {
            HeapAction::Alloc if size > limits::ALLOCATION_BYTES => {
                out.ledger.unread("heap blocks larger than any address space were left out");
            }
            // The allocation failed.
            HeapAction::Alloc if address == 0 => {}
            HeapAction::Alloc => {
                // A reallocation that moves a block can log the new block twice.
                let previous = blocks.get(&address).and_then(|&slot| live.slots[slot].as_ref());
                if previous
                    .is_some_and(|it| it.bytes == size as i64 && it.sample.thread == sample.thread)
                {
                    return;
                }
                let slot = live.add(sample, size as i64, out.tables);
                if let Some(replaced) = blocks.insert(address, slot) {
                    live.free(replaced, None, event.time, out);
                }
            }
            HeapAction::Free => {
                if let Some(slot) = blocks.remove(&address) {
                    live.free(slot, None, event.time, out);
                }
            }
            HeapAction::Destroy => {
                let mut slots: Vec<_> = std::mem::take(blocks).into_values().collect();
                slots.sort_unstable();
                for slot in slots {
                    live.free(slot, None, event.time, out);
                }
            }
        }
    }

    fn relies_on_stack(&self, event: &Event) -> bool {
        matches!(event.detail, Detail::Heap { action: HeapAction::Alloc, .. })
    }

    fn finish(&mut self, out: &mut Output) -> Result<bool> {
        Ok(self.live.finish(out))
    }
}
