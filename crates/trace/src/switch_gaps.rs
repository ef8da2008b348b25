//! Finds where context switches are missing.
//!
//! On one CPU, the thread that comes in is the next to leave. The first pass reduces each block to
//! chains of switches that keep this rule, and the chains are then joined across blocks. The
//! scheduler needs the result in advance: a gap shows only at its end, and by then the threads that
//! could have run in it have been seen on other CPUs. Memory grows with blocks and gaps.

use stackpipe_model::{MissingSwitches, SwitchGap, Window, entry};

use crate::raw::{NO_ID, RawEvent};

/// Only the longest gaps are listed, so that the list fits into the header of a stream. The
/// scheduler still finds the others, for their own CPU and the threads at their ends.
const MOST_GAPS: usize = 100_000;

/// A place in the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct FilePosition {
    block: u32,
    /// The losses that the block had before it.
    losses: u32,
}

impl FilePosition {
    const END: Self = Self { block: u32::MAX, losses: u32::MAX };
}

#[derive(Clone, Copy, Debug)]
struct Switch {
    time: i64,
    outgoing: u32,
    incoming: u32,
}

impl Switch {
    /// The last switch of a compact batch does not say who comes in, so anyone can follow it.
    #[inline]
    fn leads_to(self, next: Self) -> bool {
        self.incoming == next.outgoing || self.incoming == NO_ID
    }
}

/// Switches of one CPU in one block, each of which follows from the one before.
#[derive(Clone, Copy, Debug)]
struct Chain {
    cpu: u16,
    position: FilePosition,
    first: Switch,
    last: Switch,
}

/// Records that could not be read. The fields are in the order in which they sort.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Loss {
    /// None if they can be those of any CPU.
    cpu: Option<u16>,
    /// The position after them.
    position: FilePosition,
}

/// The chains of some blocks, and the places where records could not be read.
#[derive(Debug, Default)]
pub(crate) struct SwitchChains {
    chains: Vec<Chain>,
    /// By CPU, the index of the chain that its next switch can continue.
    open: Vec<Option<usize>>,
    position: FilePosition,
    losses: Vec<Loss>,
}

impl SwitchChains {
    pub(crate) fn begin_block(&mut self, block: u32) {
        self.position = FilePosition { block, losses: 0 };
        self.open.clear();
    }

    #[inline]
    pub(crate) fn add_switch(&mut self, event: &RawEvent, outgoing: u32) {
        let switch = Switch { time: event.time, outgoing, incoming: event.tid };
        let cpu = if event.cpu == RawEvent::NO_CPU { 0 } else { event.cpu };
        let open = entry(&mut self.open, cpu.into());
        match open.map(|index| &mut self.chains[index]) {
            Some(chain) if chain.last.leads_to(switch) => chain.last = switch,
            _ => {
                *open = Some(self.chains.len());
                self.chains.push(Chain {
                    cpu,
                    position: self.position,
                    first: switch,
                    last: switch,
                });
            }
        }
    }

    pub(crate) fn add_loss(&mut self, cpu: Option<u16>) {
        self.position.losses += 1;
        self.losses.push(Loss { cpu, position: self.position });
        self.open.clear();
    }

    pub(crate) fn merge(&mut self, other: Self) {
        self.chains.extend(other.chains);
        self.losses.extend(other.losses);
    }

    /// What is missing from `span`, which runs from the first switch to the last. `recorded_tids`
    /// are those with thread records, in order.
    pub(crate) fn into_missing(mut self, span: Window, recorded_tids: Vec<u32>) -> MissingSwitches {
        // The sort is stable, and the chains of one block are in order.
        self.chains.sort_by_key(|chain| (chain.cpu, chain.first.time, chain.position));
        self.losses.sort_unstable();
        let mut gaps = Vec::new();
        let mut cuts = Vec::new();
        for chains in self.chains.chunk_by(|a, b| a.cpu == b.cpu) {
            let first = &chains[0];
            let last = &chains[chains.len() - 1];
            let cpu = first.cpu;
            let mut add_gap =
                |start, end| gaps.push(SwitchGap { cpu, window: Window { start, end } });
            if self.has_loss(cpu, FilePosition::default(), first.position) {
                add_gap(span.start, first.first.time);
            }
            for (before, after) in chains.iter().zip(&chains[1..]) {
                let has_loss = self.has_loss(cpu, before.position, after.position);
                if !has_loss && before.last.leads_to(after.first) {
                    continue;
                }
                if !has_loss && is_cut_between(before.last, after.first, &recorded_tids) {
                    let window = Window { start: before.last.time, end: after.first.time };
                    cuts.push(SwitchGap { cpu, window });
                } else {
                    add_gap(before.last.time, after.first.time);
                }
            }
            if self.has_loss(cpu, last.position, FilePosition::END) {
                add_gap(last.last.time, span.end);
            }
        }
        // One wrong thread id beside the idle thread looks like a cut, so one cut proves nothing.
        let is_cut_down = cuts.len() > 1;
        if !is_cut_down {
            gaps.extend(cuts);
        }
        gaps.retain(|gap| gap.window.duration() > 0);
        gaps.sort_by_key(|gap| std::cmp::Reverse(gap.window.duration()));
        gaps.truncate(MOST_GAPS);
        MissingSwitches { gaps, kept_tids: if is_cut_down { recorded_tids } else { Vec::new() } }
    }

    /// Whether records of `cpu` can have been lost between two positions.
    fn has_loss(&self, cpu: u16, from: FilePosition, to: FilePosition) -> bool {
        [None, Some(cpu)].into_iter().any(|cpu| {
            let up_to = |position| self.losses.partition_point(|&it| it <= Loss { cpu, position });
            up_to(from) < up_to(to)
        })
    }
}

/// Whether the switches between these two were removed on purpose. A tool that cuts a trace down
/// keeps a thread's records and all its switches, so only threads without records are missed.
fn is_cut_between(before: Switch, after: Switch, recorded_tids: &[u32]) -> bool {
    let is_recorded = |tid| recorded_tids.binary_search(&tid).is_ok();
    is_recorded(before.outgoing)
        && !is_recorded(before.incoming)
        && !is_recorded(after.outgoing)
        && is_recorded(after.incoming)
}
