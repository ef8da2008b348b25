//! The files that processes spent the most time on.

use stackpipe_model::{Class, Event, Needs, Result, file_name, variant};
use stackpipe_report::table::{Cell, Table};

use super::{Reading, Section, SectionEntry};
use crate::cost_totals::{CostTotals, Costliest};
use crate::evidence::Evidence;
use crate::{SectionTable, TraceSummary};

pub(super) const FILES: SectionEntry = SectionEntry {
    needs: || Needs::only(Class::FileIo),
    start: |_, _| Ok(Box::new(Files(CostTotals::new(|operation| operation == variant::WRITE)))),
};

const COLUMNS: [(&str, &str); 7] = [
    ("file", "File"),
    ("process", "Process"),
    ("pid", "PID"),
    ("count", "Operations"),
    ("read_bytes", "Read"),
    ("written_bytes", "Written"),
    ("time_ns", "Time"),
];

struct Files(CostTotals);

impl Section for Files {
    fn event(&mut self, event: &Event, reading: &mut Reading) {
        self.0.add(event, reading);
    }

    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        let Costliest { totals, left_out } = self.0.costliest(evidence);
        let tables = &*evidence.tables;
        let mut table = Table::new(COLUMNS);
        for total in totals {
            let name = match file_name(tables.texts[total.subject].trim_end_matches('\\')) {
                "" => "Unknown file",
                name => name,
            };
            table.push([
                Cell::text(name),
                Cell::text(tables.process_name(total.process)),
                Cell::id(tables.processes[total.process].pid),
                Cell::Count(total.count),
                Cell::Bytes(total.bytes_in),
                Cell::Bytes(total.bytes_out),
                // Many recordings lack the ends of operations.
                if total.time_ns > 0 { Cell::Nanoseconds(total.time_ns) } else { Cell::Empty },
            ]);
        }
        summary.tables.push(SectionTable { key: "files", heading: "File I/O", table, left_out });
        Ok(())
    }
}
