//! Decodes the kernel's records, group by group.

mod memory;
mod profiling;
mod tasks;

use stackpipe_trace::Presence;

pub(crate) use self::profiling::ThreadLevel;
use crate::dispatch::Dispatch;
use crate::providers::group;
use crate::record::Record;

/// An image's load is filed under the process group, unlike its other records.
pub(crate) const IMAGE_LOAD: u16 = 10;

impl Dispatch<'_> {
    #[inline(always)]
    pub(crate) fn kernel(&mut self, group: u8, record: &Record) -> Option<()> {
        match (group, record.id) {
            (group::PERF_INFO, 46) => self.sample(record),
            (group::PERF_INFO, 47) => self.counter_sample(record),
            (group::PERF_INFO, 48) => self.counter_names(record),
            (group::PERF_INFO, 50 | 66..=69) => self.interrupt(record),
            (group::PERF_INFO, 72..=74) => self.interval(record),
            (group::STACK_WALK, 32 | 37 | 38) => self.stack(record),
            (group::STACK_WALK, 34..=36) => self.stack_key(record),
            (group::THREAD, 36) => self.switch(record),
            (group::THREAD, 37) => self.compact_switches(record),
            (group::THREAD, 50) => self.ready(record),
            (group::THREAD, 1..=4) => self.thread(record),
            (group::THREAD, 72) => self.thread_name(record),
            (group::PROCESS, 1..=4 | 39) => self.process(record),
            (group::PROCESS | group::IMAGE, IMAGE_LOAD) | (group::IMAGE, 2..=4) => {
                self.image(record)
            }
            (group::MEMORY, 98 | 99) => self.virtual_memory(record),
            (group::MEMORY, 10..=15) => self.fault(record),
            (group::MEMORY, 32) => self.hard_fault(record),
            (group::HEAP, 33..=36) => self.heap(record),
            (group::DISK, 10 | 11 | 14) => self.disk(record),
            (group::DISK, 12 | 13 | 15) => self.disk_start(record),
            (group::FILE, 0 | 32 | 35 | 36) => self.file_name(record),
            (group::IMAGE, 34) => self.hypercall_page(record),
            (group::TCP | group::UDP, 10..=16 | 18..=22 | 26..=32 | 34) => self.network(record),
            (group::CONFIG, 10) => self.machine(record),
            _ => None,
        }
    }
}

/// What the opcode of a process, thread or image record says.
fn presence(opcode: u16) -> Presence {
    match opcode {
        1 | IMAGE_LOAD => Presence::Begins,
        2 => Presence::Ends,
        3 => Presence::Present,
        _ => Presence::Remains,
    }
}
