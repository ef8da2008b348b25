//! The report for people.

use stackpipe_model::Result;
use stackpipe_model::units::{bytes, count, duration, percent};
use stackpipe_report::Document;
use stackpipe_report::table::Table;

use super::ClrReport;
use super::tables::{self, Scope};
use crate::ClrProcess;

impl ClrReport<'_> {
    /// A section for each process, after an overview if there are several.
    pub fn write_document(&self, out: &mut Document) -> Result<()> {
        if self.processes.len() > 1 {
            out.table(&tables::overview(self.processes))?;
        }
        for process in self.processes {
            let traced = duration(process.traced_ns);
            out.heading(&format!("{}, traced for {traced}", process.title))?;
            self.write_gc(out, process)?;
            self.write_jit(out, process)?;
            self.write_exceptions(out, process)?;
            write_contention(out, process)?;
            self.write_requests(out, process)?;
        }
        Ok(())
    }

    fn write_gc(&self, out: &mut Document, process: &ClrProcess) -> Result<()> {
        let totals = process.gc.totals();
        if totals.count == 0 && process.gc.allocated_bytes.is_none() {
            return Ok(());
        }
        out.gap()?;
        if let (Some(pauses), Some(mean)) = (totals.pauses, totals.mean_pause_ns()) {
            out.item(&format!(
                "Collections: {}, paused {} ({} of the time); mean {}, p99 {}, longest {}",
                count(totals.count),
                duration(totals.pause_ns),
                percent(totals.pause_ns as f64, process.traced_ns.max(1) as f64),
                duration(mean),
                duration(pauses.p99),
                duration(pauses.max),
            ))?;
        }
        if let (Some(all), Some(rate)) = (process.gc.allocated_bytes, process.allocation_rate()) {
            out.item(&format!("Allocated: {}, at {} a second", bytes(all), bytes(rate)))?;
        }
        let sizes = process.gc.heap_sizes();
        if let (Some(first), Some(last)) = (sizes.first(), sizes.last()) {
            out.item(&format!(
                "Heap after a collection: first {}, last {}, largest {}",
                bytes(first.bytes),
                bytes(last.bytes),
                bytes(sizes.iter().map(|size| size.bytes).fold(0, i64::max)),
            ))?;
        }
        if totals.count == 0 {
            return Ok(());
        }
        write_table(out, &tables::generations(process))?;
        write_table(out, &tables::reasons(process))?;
        if self.lists.gcs {
            let limit = self.limit(true);
            write_table(out, &tables::collections(Scope::One(process), limit))?;
            out.left_out(process.gc.collections.len().saturating_sub(limit))?;
        }
        Ok(())
    }

    fn write_jit(&self, out: &mut Document, process: &ClrProcess) -> Result<()> {
        let totals = process.jit.totals();
        if totals.count == 0 {
            return Ok(());
        }
        out.gap()?;
        out.item(&format!(
            "Methods compiled: {}, in {}; {} of IL became {} of code",
            count(totals.count),
            duration(totals.time_ns),
            bytes(totals.il_bytes),
            bytes(totals.native_bytes),
        ))?;
        write_table(out, &tables::tiers(process))?;
        let limit = self.limit(self.lists.jit);
        write_table(out, &tables::methods(Scope::One(process), limit))?;
        out.left_out(process.jit.methods.len().saturating_sub(limit))
    }

    fn write_exceptions(&self, out: &mut Document, process: &ClrProcess) -> Result<()> {
        if process.exceptions.is_empty() {
            return Ok(());
        }
        out.gap()?;
        out.item(&format!("Exceptions thrown: {}", count(process.exception_count())))?;
        let limit = self.limit(self.lists.exceptions);
        // Where each type has one message, the table of messages says it all.
        let types = tables::counts_by_type(process).len();
        if types < process.exceptions.len() {
            write_table(out, &tables::exception_types(process, limit))?;
            out.left_out(types.saturating_sub(limit))?;
        }
        write_table(out, &tables::exceptions(Scope::One(process), limit))?;
        out.left_out(process.exceptions.len().saturating_sub(limit))
    }

    fn write_requests(&self, out: &mut Document, process: &ClrProcess) -> Result<()> {
        let limit = self.limit(self.lists.requests);
        write_table(out, &tables::requests(Scope::One(process), limit))?;
        out.left_out(process.requests.len().saturating_sub(limit))?;
        if self.lists.requests {
            write_table(out, &tables::slowest_requests(process, limit))?;
        }
        Ok(())
    }
}

fn write_contention(out: &mut Document, process: &ClrProcess) -> Result<()> {
    let Some(waits) = process.contention.waits.summary() else { return Ok(()) };
    out.gap()?;
    out.item(&format!(
        "Waits for locks: {}, for {} in all; p99 {}, longest {}",
        count(process.contention.count),
        duration(process.contention.time_ns),
        duration(waits.p99),
        duration(waits.max),
    ))
}

fn write_table(out: &mut Document, table: &Table) -> Result<()> {
    if table.is_empty() {
        return Ok(());
    }
    out.gap()?;
    out.table(table)
}
