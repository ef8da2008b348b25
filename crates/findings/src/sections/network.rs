//! The peers that processes exchanged the most bytes with.

use stackpipe_model::{Class, Event, Needs, Result};
use stackpipe_report::table::{Cell, Table};

use super::{Reading, Section, SectionEntry};
use crate::cost_totals::{CostTotals, Costliest};
use crate::evidence::Evidence;
use crate::{SectionTable, TraceSummary};

pub(super) const NETWORK: SectionEntry = SectionEntry {
    needs: || Needs::only(Class::Network),
    start: |_, _| Ok(Box::new(Network(CostTotals::new(|operation| operation.ends_with("Send"))))),
};

const COLUMNS: [(&str, &str); 6] = [
    ("peer", "Peer"),
    ("process", "Process"),
    ("pid", "PID"),
    ("count", "Transfers"),
    ("received_bytes", "Received"),
    ("sent_bytes", "Sent"),
];

struct Network(CostTotals);

impl Section for Network {
    fn event(&mut self, event: &Event, reading: &mut Reading) {
        self.0.add(event, reading);
    }

    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        let Costliest { totals, left_out } = self.0.costliest(evidence);
        let tables = &*evidence.tables;
        let mut table = Table::new(COLUMNS);
        for total in totals {
            let is_known = !total.subject.is_none();
            table.push([
                Cell::text(if is_known { &tables.texts[total.subject] } else { "Unknown peer" }),
                Cell::text(tables.process_name(total.process)),
                Cell::id(tables.processes[total.process].pid),
                Cell::Count(total.count),
                Cell::Bytes(total.bytes_in),
                Cell::Bytes(total.bytes_out),
            ]);
        }
        summary.tables.push(SectionTable { key: "network", heading: "Network", table, left_out });
        Ok(())
    }
}
