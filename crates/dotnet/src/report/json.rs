//! The report for programs.

use std::io::Write;

use serde_json::{Value, json};
use stackpipe_model::{Ledger, Result};
use stackpipe_report::table::write_json;

use super::ClrReport;
use super::tables::{self, Scope};
use crate::ClrProcess;

impl ClrReport<'_> {
    /// One document, with each list inside its process.
    pub fn write_json(&self, out: &mut dyn Write, ledger: &Ledger) -> Result<()> {
        let processes: Value = self.processes.iter().map(|it| self.process_object(it)).collect();
        write_json(out, &json!({ "processes": processes }), ledger)
    }

    fn process_object(&self, process: &ClrProcess) -> Value {
        let scope = Scope::One(process);
        let limit = self.limit(true);
        let waits = process.contention.waits.summary();
        let mut object = json!({
            "pid": process.pid,
            "name": process.name,
            "start_ns": process.window.start,
            "end_ns": process.window.end,
            "traced_ns": process.traced_ns,
            "gc": gc_object(process),
            "jit": jit_object(process),
            "exceptions": {
                "count": process.exception_count(),
                "types": tables::exception_types(process, usize::MAX),
            },
            "contention": {
                "count": process.contention.count,
                "time_ns": process.contention.time_ns,
                "p99_ns": waits.map(|waits| waits.p99),
                "max_ns": waits.map(|waits| waits.max),
            },
            "requests": tables::requests(scope, if self.lists.requests { limit } else { usize::MAX }),
        });
        if self.lists.gcs {
            object["gc"]["collections"] = json!(tables::collections(scope, limit));
        }
        if self.lists.jit {
            object["jit"]["methods"] = json!(tables::methods(scope, limit));
        }
        if self.lists.exceptions {
            object["exceptions"]["messages"] = json!(tables::exceptions(scope, limit));
        }
        if self.lists.requests {
            object["slowest_requests"] = json!(tables::slowest_requests(process, limit));
        }
        object
    }
}

fn gc_object(process: &ClrProcess) -> Value {
    let totals = process.gc.totals();
    let counts: Value = process.gc.by_generation().iter().map(|totals| totals.count).collect();
    let sizes = process.gc.heap_sizes();
    json!({
        "count": totals.count,
        "by_generation": counts,
        "pause_ns": totals.pause_ns,
        "mean_pause_ns": totals.mean_pause_ns().unwrap_or(0),
        "p99_pause_ns": totals.pauses.map_or(0, |pauses| pauses.p99),
        "max_pause_ns": totals.pauses.map_or(0, |pauses| pauses.max),
        "pause_share": totals.pause_ns as f64 / process.traced_ns.max(1) as f64,
        "allocated_bytes": process.gc.allocated_bytes,
        "allocated_bytes_per_second": process.allocation_rate(),
        "heap_bytes": sizes.last().map(|size| size.bytes),
        "max_heap_bytes": sizes.iter().map(|size| size.bytes).max(),
        "generations": tables::generations(process),
        "reasons": tables::reasons(process),
    })
}

fn jit_object(process: &ClrProcess) -> Value {
    let totals = process.jit.totals();
    json!({
        "count": totals.count,
        "time_ns": totals.time_ns,
        "il_bytes": totals.il_bytes,
        "native_bytes": totals.native_bytes,
        "tiers": tables::tiers(process),
    })
}
