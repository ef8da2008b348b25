//! Finds the thread of an event that only a later block tells.

use crate::definitions::{Definitions, ThreadSighting};
use crate::raw::{NO_ID, RawDetail, RawEvent, StackOwner};

pub(crate) struct MissingTids {
    /// Sorted by time.
    stacks_of_earlier_blocks: Vec<ThreadSighting>,
    /// Sorted by CPU and then by time.
    first_compact_switches: Vec<ThreadSighting>,
}

impl MissingTids {
    /// Takes what it needs out of `definitions`.
    pub(crate) fn new(definitions: &mut Definitions) -> Self {
        let mut stacks = std::mem::take(&mut definitions.stacks_of_earlier_blocks);
        stacks.sort_unstable_by_key(|stack| (stack.time, stack.cpu, stack.tid));
        let mut switches = std::mem::take(&mut definitions.first_compact_switches);
        switches.sort_unstable_by_key(|switch| (switch.cpu, switch.time, switch.tid));
        Self { stacks_of_earlier_blocks: stacks, first_compact_switches: switches }
    }

    /// The thread of `event`, which names none, or [`NO_ID`].
    pub(crate) fn of(&self, event: &RawEvent) -> u32 {
        let sighting = if matches!(event.detail, RawDetail::Switch { .. }) {
            self.next_switch(event)
        } else if event.owner == StackOwner::Walked {
            self.stack_of(event)
        } else {
            None
        };
        sighting.map_or(NO_ID, |sighting| sighting.tid)
    }

    /// The last switch of a batch brings in the thread that the next batch begins by taking out.
    fn next_switch(&self, event: &RawEvent) -> Option<&ThreadSighting> {
        let switches = &self.first_compact_switches;
        let next = switches.partition_point(|it| (it.cpu, it.time) <= (event.cpu, event.time));
        switches.get(next).filter(|switch| switch.cpu == event.cpu)
    }

    fn stack_of(&self, event: &RawEvent) -> Option<&ThreadSighting> {
        let stacks = &self.stacks_of_earlier_blocks;
        let first = stacks.partition_point(|stack| stack.time < event.time);
        let mut at_that_time = stacks[first..].iter().take_while(|stack| stack.time == event.time);
        at_that_time.find(|stack| stack.cpu == event.cpu || stack.cpu == RawEvent::NO_CPU)
    }
}
