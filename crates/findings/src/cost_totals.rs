//! Sums of costs by process and subject, for the tables of files and peers.

use std::cmp::Reverse;

use hashbrown::HashMap;
use stackpipe_model::{Detail, Event, ProcessId, TextId};

use crate::evidence::Evidence;
use crate::sections::Reading;

/// The report is to fit one screen.
const ROWS_FOR_PEOPLE: usize = 3;

/// What one process did with one file or peer.
#[derive(Clone, Copy, Default)]
pub(crate) struct CostTotal {
    pub(crate) process: ProcessId,
    pub(crate) subject: TextId,
    pub(crate) count: u64,
    /// Read or received.
    pub(crate) bytes_in: i64,
    /// Written or sent.
    pub(crate) bytes_out: i64,
    pub(crate) time_ns: i64,
}

pub(crate) struct CostTotals {
    /// Whether the operation of this name writes or sends.
    is_outgoing: fn(&str) -> bool,
    totals: HashMap<(ProcessId, TextId), CostTotal>,
}

/// The rows of a table.
pub(crate) struct Costliest {
    pub(crate) totals: Vec<CostTotal>,
    pub(crate) left_out: usize,
}

impl CostTotals {
    pub(crate) fn new(is_outgoing: fn(&str) -> bool) -> Self {
        Self { is_outgoing, totals: HashMap::new() }
    }

    /// Adds the cost of `event`, if that is selected.
    pub(crate) fn add(&mut self, event: &Event, reading: &mut Reading) {
        let Detail::Cost(cost) = event.detail else { return };
        if !reading.is_selected(event) {
            return;
        }
        let process = reading.tables.threads[event.thread].process;
        let none_yet = CostTotal { process, subject: cost.subject, ..CostTotal::default() };
        let total = self.totals.entry((process, cost.subject)).or_insert(none_yet);
        let is_outgoing = (self.is_outgoing)(&reading.tables.texts[cost.variant]);
        let bytes = if is_outgoing { &mut total.bytes_out } else { &mut total.bytes_in };
        *bytes = bytes.saturating_add_unsigned(cost.bytes);
        total.time_ns = total.time_ns.saturating_add_unsigned(cost.duration_ns);
        total.count += 1;
    }

    /// Those with the most time, then bytes, then operations.
    pub(crate) fn costliest(self, evidence: &Evidence) -> Costliest {
        let tables = &*evidence.tables;
        let mut totals = Vec::from_iter(self.totals.into_values());
        totals.sort_unstable_by_key(|total| {
            let bytes = total.bytes_in.saturating_add(total.bytes_out);
            let process = &tables.processes[total.process];
            let cost = Reverse((total.time_ns, bytes, total.count));
            (cost, process.pid, process.start, &tables.texts[total.subject])
        });
        let rows = evidence.rows.unwrap_or(ROWS_FOR_PEOPLE);
        let left_out = totals.len().saturating_sub(rows);
        totals.truncate(rows);
        Costliest { totals, left_out }
    }
}
