//! Counters that the trace reads at each context switch. They are running totals of a CPU, so the
//! difference between two switches belongs to whoever ran between them.
//!
//! ```text
//! total 1000, switch to A
//! total 1700, switch to B                  A counted 700
//! switch to C, total 2000, switch to A     B and C counted 300 together
//! ```

use std::collections::VecDeque;

use stackpipe_model::{Ledger, NoteKind, Tables, TextId, ThreadId, Window, entry, units};
use stackpipe_scheduling::{Span, State};

use crate::measure::CoreReading;
use crate::{Analysis, CounterSummary, Counts, Measure};

pub(super) struct SwitchCounters {
    analysis: Analysis,
    /// Every counter so far.
    counters: Vec<NamedCounter>,
    cpus: Vec<CpuCounters>,
    /// The sum of all differences so far.
    total: Counts,
    resets: u64,
}

struct NamedCounter {
    name: TextId,
    measure: Measure,
}

#[derive(Default)]
struct CpuCounters {
    switches: u64,
    last_switch: i64,
    /// By counter.
    last_totals: Vec<Option<RunningTotal>>,
    /// The differences for the switch that is about to come: see [`CountedRun`].
    own: Counts,
    mixed: Counts,
    /// Runs that the scheduling model has yet to give a span for.
    runs: VecDeque<CountedRun>,
}

#[derive(Clone, Copy)]
struct RunningTotal {
    value: u64,
    /// The number of switches before it was read.
    switches: u64,
}

/// What was counted up to the switch that ends a run.
pub(super) struct CountedRun {
    thread: ThreadId,
    /// By the thread of the run.
    pub(super) own: CoreReading,
    /// Since before a switch that had no reading, so by several threads.
    pub(super) mixed: CoreReading,
}

impl SwitchCounters {
    pub(super) fn new(analysis: Analysis) -> Self {
        Self {
            analysis,
            counters: Vec::new(),
            cpus: Vec::new(),
            total: Counts::default(),
            resets: 0,
        }
    }

    /// Takes the running total `value` of the counter called `name`.
    pub(super) fn counter(
        &mut self,
        cpu: u16,
        name: TextId,
        value: u64,
        tables: &Tables,
        summary: &mut CounterSummary,
    ) {
        let known = self.counters.iter().position(|counter| counter.name == name);
        let index = known.unwrap_or_else(|| self.add_counter(name, tables, summary));
        let measure = self.counters[index].measure;
        if !self.analysis.wants_counter(measure) {
            return;
        }
        let cpu = entry(&mut self.cpus, cpu.into());
        let now = RunningTotal { value, switches: cpu.switches };
        let Some(before) = entry(&mut cpu.last_totals, index).replace(now) else { return };
        let Some(count) = now.value.checked_sub(before.value) else {
            self.resets += 1;
            return;
        };
        if before.switches + 1 == now.switches {
            cpu.own.add(measure, count);
        } else {
            cpu.mixed.add(measure, count);
        }
        self.total.add(measure, count);
    }

    /// Two counters can stand for the same thing. The second keeps its own name, and is not added.
    fn add_counter(
        &mut self,
        name: TextId,
        tables: &Tables,
        summary: &mut CounterSummary,
    ) -> usize {
        let text = &tables.texts[name];
        let is_taken = |measure| self.counters.iter().any(|counter| counter.measure == measure);
        let measure = match Measure::of_counter(text) {
            Some(measure) if !is_taken(measure) => measure,
            _ => summary.other_counter(text),
        };
        self.counters.push(NamedCounter { name, measure });
        self.counters.len() - 1
    }

    pub(super) fn switch(&mut self, cpu: u16, time: i64, outgoing: ThreadId, tables: &Tables) {
        let cpu = entry(&mut self.cpus, cpu.into());
        if !cpu.own.is_empty() || !cpu.mixed.is_empty() {
            let window = Window { start: cpu.last_switch, end: time };
            cpu.runs.push_back(CountedRun {
                thread: if tables.threads[outgoing].is_idle() { ThreadId::NONE } else { outgoing },
                own: CoreReading { window, counts: std::mem::take(&mut cpu.own) },
                mixed: CoreReading { window, counts: std::mem::take(&mut cpu.mixed) },
            });
        }
        cpu.switches += 1;
        cpu.last_switch = time;
    }

    /// What was counted in `span`, the next of `cpu`.
    pub(super) fn take(&mut self, cpu: u16, span: &Span) -> Option<CountedRun> {
        let runs = &mut self.cpus.get_mut(usize::from(cpu))?.runs;
        while runs.front().is_some_and(|run| run.own.window.end < span.window.end) {
            runs.pop_front();
        }
        // Several runs can share one instant, so the thread is compared too.
        runs.pop_front_if(|run| {
            let is_same_thread = run.thread == span.thread || span.state == State::CpuUnknown;
            run.own.window == span.window && is_same_thread
        })
    }

    /// Gives all that was counted.
    pub(super) fn finish(self, ledger: &mut Ledger) -> Counts {
        if self.resets > 0 {
            ledger.warn(NoteKind::Inconsistent.note(format!(
                "{} counter values are below the one before, so those runs have no count",
                units::count(self.resets)
            )));
        }
        self.total
    }
}
