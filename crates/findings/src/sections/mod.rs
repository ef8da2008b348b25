//! The sections of the report. A new one is one module and one row of [`SECTIONS`].

mod cpu;
mod disk;
mod dotnet;
mod dpcs;
mod files;
mod loads;
mod memory;
mod network;
mod process_tree;
mod recording;
mod stalls;
mod starved;

use stackpipe_model::{Event, EventBatch, Ledger, Needs, Recording, Result, Selected, Tables};

use crate::TraceSummary;
use crate::evidence::Evidence;

/// Every section, in the order in which they finish. The last looks at what the others found.
pub(crate) const SECTIONS: &[SectionEntry] = &[
    stalls::STALLS,
    cpu::CPU,
    starved::STARVED,
    dpcs::DPCS,
    disk::DISK,
    dotnet::DOT_NET,
    memory::VIRTUAL_MEMORY,
    memory::HEAPS,
    process_tree::PROCESS_TREE,
    loads::LOADS,
    files::FILES,
    network::NETWORK,
    recording::RECORDING,
];

/// One row of [`SECTIONS`].
pub(crate) struct SectionEntry {
    /// The events that it reads itself. CPU samples and scheduling are in [`Evidence`] anyway.
    /// Stacks are costly: leave them to the command of a finding.
    pub(crate) needs: fn() -> Needs,
    pub(crate) start: fn(&Recording, &mut Tables) -> Result<Box<dyn Section>>,
}

/// A running section.
pub(crate) trait Section {
    /// Reads the next event of a class that it asked for, whether or not it is selected.
    fn event(&mut self, _event: &Event, _reading: &mut Reading) {}

    /// Adds its findings and tables to `summary`.
    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()>;
}

/// What goes with an event.
pub(crate) struct Reading<'a> {
    /// It has the event's payload.
    pub(crate) batch: &'a EventBatch,
    pub(crate) tables: &'a mut Tables,
    pub(crate) ledger: &'a mut Ledger,
    pub(crate) selected: &'a mut Selected,
}

impl Reading<'_> {
    /// Whether `event` is of a selected thread and lies in the selected time.
    pub(crate) fn is_selected(&mut self, event: &Event) -> bool {
        self.selected.window().contains(event.time)
            && self.selected.thread(self.tables, event.thread)
    }
}
