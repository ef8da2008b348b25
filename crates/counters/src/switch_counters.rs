//! Counters that the trace reads at each context switch. They are running totals of a CPU, so the
//! difference between two switches belongs to whoever ran between them.

use std::collections::VecDeque;

use stackpipe_model::{Ledger, Tables, TextId, ThreadId, Window, units};

use crate::measure::Reading;
use crate::{Analysis, Counts, Measure, Summary};
use stackpipe_model::entry;
use stackpipe_scheduling::{Span, State};

pub(crate) struct SwitchCounters {
    analysis: Analysis,
    /// Every counter so far.
    measures: Vec<(TextId, Measure)>,
    cpus: Vec<Cpu>,
    pub(crate) read: Counts,
    resets: u64,
}

#[derive(Default)]
struct Cpu {
    switches: u64,
    last_switch: i64,
    /// For each counter, its last total and the number of switches before it was read.
    totals: Vec<Option<(u64, u64)>>,
    /// The differences for the switch that is about to come.
    next: Run,
    /// Runs that the scheduling model has yet to give a span for.
    runs: VecDeque<(Window, ThreadId, Run)>,
}

#[derive(Default)]
struct Run {
    own: Counts,
    /// Counted since before a switch that had no reading, so by several threads.
    mixed: Counts,
}

impl SwitchCounters {
    pub(crate) fn new(analysis: Analysis) -> Self {
        Self {
            analysis,
            measures: Vec::new(),
            cpus: Vec::new(),
            read: Counts::default(),
            resets: 0,
        }
    }

    pub(crate) fn counter(
        &mut self,
        cpu: u16,
        (name, total): (TextId, u64),
        tables: &Tables,
        summary: &mut Summary,
    ) {
        let known = self.measures.iter().position(|it| it.0 == name);
        let at = known.unwrap_or_else(|| self.add_counter(name, tables, summary));
        let (measure, cpu) = (self.measures[at].1, entry(&mut self.cpus, cpu.into()));
        if !self.analysis.wants_counter(measure) {
            return;
        }
        let before = entry(&mut cpu.totals, at).replace((total, cpu.switches));
        let Some((before, switches)) = before else { return };
        let Some(count) = total.checked_sub(before) else { return self.resets += 1 };
        let is_own = switches + 1 == cpu.switches;
        if is_own { &mut cpu.next.own } else { &mut cpu.next.mixed }.add(measure, count);
        self.read.add(measure, count);
    }

    /// Two counters can stand for the same thing. The second keeps its own name, and is not added.
    fn add_counter(&mut self, name: TextId, tables: &Tables, summary: &mut Summary) -> usize {
        let text = &tables.texts[name];
        let ours = Measure::of_counter(text).filter(|&it| self.measures.iter().all(|m| m.1 != it));
        self.measures.push((name, ours.unwrap_or_else(|| summary.other_counter(text))));
        self.measures.len() - 1
    }

    pub(crate) fn switch(&mut self, cpu: u16, time: i64, outgoing: ThreadId, tables: &Tables) {
        let cpu = entry(&mut self.cpus, cpu.into());
        let run = std::mem::take(&mut cpu.next);
        if !run.own.is_empty() || !run.mixed.is_empty() {
            let thread = if tables.threads[outgoing].is_idle() { ThreadId::NONE } else { outgoing };
            cpu.runs.push_back((Window { start: cpu.last_switch, end: time }, thread, run));
        }
        (cpu.switches, cpu.last_switch) = (cpu.switches + 1, time);
    }

    /// What was counted in `span`, the next of `cpu`: by its thread, and by several.
    pub(crate) fn take(&mut self, cpu: u16, span: &Span) -> Option<[Reading; 2]> {
        let runs = &mut self.cpus.get_mut(usize::from(cpu))?.runs;
        while runs.front().is_some_and(|run| run.0.end < span.window.end) {
            runs.pop_front();
        }
        // Several runs can share one instant, so the thread is compared too.
        runs.front().filter(|(window, thread, _)| {
            *window == span.window && (*thread == span.thread || span.state == State::CpuUnknown)
        })?;
        let (window, _, Run { own, mixed }) = runs.pop_front()?;
        Some([own, mixed].map(|counts| Reading { window, counts }))
    }

    pub(crate) fn warn(&self, ledger: &mut Ledger) {
        if self.resets > 0 {
            ledger.warn(format!(
                "{} counter values are below the one before, so those runs have no count",
                units::count(self.resets)
            ));
        }
    }
}
