//! All that the report says of one recording.

use std::cmp::Reverse;

use stackpipe_model::{Class, Sampler, TimeGrid, Window};
use stackpipe_report::table::Table;

use crate::Finding;
use crate::evidence::{Evidence, SelectedProcess};

/// The slices of time in [`ProcessUse::cores`].
pub(crate) const COLUMNS: usize = 36;

/// All that the report says of one recording.
#[derive(Clone, Debug)]
pub struct TraceSummary {
    /// The selected part of the recording.
    pub window: Window,
    /// Logical CPUs.
    pub cpus: u32,
    /// What CPU time was measured by: `samples` or `switches`; none if the trace has neither.
    pub cpu_source: Option<&'static str>,
    /// The samples are those of the .NET runtime, which also meets threads that lack a CPU.
    pub is_runtime_sampled: bool,
    /// What the sections looked for in vain, as the trace lacks the events.
    pub not_recorded: Vec<&'static str>,
    /// The processes that used a CPU, the heaviest first.
    pub processes: Vec<ProcessUse>,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// What follows the findings.
    pub tables: Vec<SectionTable>,
}

/// The CPU time of one life of a process.
#[derive(Clone, Debug)]
pub struct ProcessUse {
    /// Such as `app.exe`.
    pub name: String,
    /// Its id.
    pub pid: Option<u32>,
    /// Its time on all CPUs.
    pub cpu_ns: i64,
    /// How many cores it kept busy in each of some equal slices of the window.
    pub cores: Vec<f32>,
}

/// A table of a section.
#[derive(Clone, Debug)]
pub struct SectionTable {
    /// Its key in JSON.
    pub key: &'static str,
    /// Its title for people, who do not see it if it has no rows.
    pub heading: &'static str,
    /// The rows.
    pub table: Table,
    /// How many more rows there are.
    pub left_out: usize,
}

impl TraceSummary {
    /// Who used the CPU, and no findings yet.
    pub(crate) fn new(evidence: &Evidence) -> Self {
        let uses = evidence.processes.iter().map(|process| ProcessUse::new(process, evidence));
        let mut processes: Vec<_> = uses.filter(|process| process.cpu_ns > 0).collect();
        processes.sort_by_key(|process| Reverse(process.cpu_ns));
        let cpu_source = if evidence.has(Class::Sample) {
            Some("samples")
        } else if evidence.has(Class::Switch) {
            Some("switches")
        } else if evidence.has(Class::IdleSample) {
            Some("samples")
        } else {
            None
        };
        Self {
            window: evidence.window.overlap(evidence.recording.span),
            cpus: evidence.recording.cpus,
            cpu_source,
            is_runtime_sampled: evidence.recording.sampler == Sampler::Runtime,
            not_recorded: Vec::new(),
            processes,
            findings: Vec::new(),
            tables: Vec::new(),
        }
    }

    /// The CPU time of all processes.
    pub fn cpu_ns(&self) -> i64 {
        self.processes.iter().map(|process| process.cpu_ns).fold(0, i64::saturating_add)
    }
}

impl ProcessUse {
    fn new(process: &SelectedProcess, evidence: &Evidence) -> Self {
        let grid = TimeGrid::at_most(COLUMNS, evidence.window);
        let mut cores = vec![0.0; grid.count()];
        let mut cpu_ns = 0i64;
        for &thread in &process.threads {
            for usage in evidence.cpu_usage(thread, evidence.window) {
                cpu_ns = cpu_ns.saturating_add(usage.amount);
                usage.split(&grid, |index, part| {
                    cores[index] += part.amount as f32 / grid.slice(index).duration() as f32;
                });
            }
        }
        let pid = evidence.tables.processes[process.id].pid;
        Self { name: evidence.tables.process_name(process.id), pid, cpu_ns, cores }
    }
}
