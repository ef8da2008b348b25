//! The scheduling report for people.

use stackpipe_model::Result;
use stackpipe_model::units::{count, duration, percent};
use stackpipe_report::Document;

use crate::stats::{Activity, CpuTime, Machine, Usage};

use super::{ScheduleReport, tables};

impl ScheduleReport<'_> {
    /// Writes the report for people.
    pub fn write(&self, document: &mut Document) -> Result<()> {
        for machine in &self.stats.machines {
            self.write_machine(machine, document)?;
        }
        if self.stats.machines.len() > 1 {
            let switches = count(self.stats.switches());
            document
                .fact("In all:", &format!("{switches} switches, {}", shares(self.stats.time())))?;
        }
        let (rows, total) = (self.rows(), self.stats.total());
        if let Some(latency) = total.latencies.summary() {
            let [p50, p99, max] = [latency.p50, latency.p99, latency.max].map(duration);
            document.fact("Ready:", &format!("latency p50 {p50}, p99 {p99}, maximum {max}"))?;
        }
        for note in self.notes() {
            document.fact("Note:", note)?;
        }
        if !rows.is_empty() {
            document.gap()?;
            document.table(&self.task_table(&rows))?;
        }
        if let Some(note) = self.left_out() {
            document.line(&note)?;
        }
        if self.reasons {
            document.heading(&format!("Waits of all selected {}", self.row_noun()))?;
            document.table(&tables::reasons_of(&total))?;
            document.gap()?;
            document.table(&self.reason_table(&rows))?;
        }
        self.options
            .delays
            .map_or(Ok(()), |threshold| self.write_delays(threshold, &total, document))
    }

    /// Says how many rows `--top` left out, if any.
    pub(super) fn left_out(&self) -> Option<String> {
        let all = self.stats.rows.len();
        let (shown, noun) = (count(self.top as u64), self.row_noun());
        (all > self.top)
            .then(|| format!("{shown} of {} {noun}; --top shows more", count(all as u64)))
    }

    fn write_machine(&self, machine: &Machine, document: &mut Document) -> Result<()> {
        let Machine { window, cpus, .. } = *machine;
        let [start, end, length] = [window.start, window.end, machine.duration].map(duration);
        let part = if machine.duration < window.duration() { " selected" } else { "" };
        document.fact("Window:", &format!("{start} to {end} ({length}{part})"))?;
        let cores = self.options.smt.then(|| format!(", as {} cores", count(cpus.div_ceil(2))));
        document.fact("CPUs:", &format!("{}{}", count(cpus), cores.unwrap_or_default()))?;
        document.fact("Switches:", &count(machine.switches))?;
        if machine.time.all() == 0 {
            return Ok(());
        }
        document.fact("Time:", &shares(machine.time))?;
        if self.options.every.is_some() {
            document.line("CPU use:")?;
            return document.table(&tables::usage_of(std::slice::from_ref(machine)));
        }
        let slices = machine.usage.iter().filter(|usage| usage.time.all() > 0);
        let peak = slices.clone().map(busy_share).fold(0.0, f64::max);
        let line: String = slices.map(bar).collect();
        document.verbatim(&format!("CPU use:  |{line}| peak {}", percent(peak, 1.0)))
    }

    fn write_delays(
        &self,
        threshold: i64,
        total: &Activity,
        document: &mut Document,
    ) -> Result<()> {
        let delays = &self.stats.delays;
        let time = delays.iter().map(|delay| delay.window.duration()).fold(0, i64::saturating_add);
        document.heading(&format!("Delays longer than {}", duration(threshold)))?;
        if !delays.is_empty() {
            document.table(&self.delay_table())?;
        }
        document.left_out(delays.len().saturating_sub(self.top))?;
        document.fact(
            "Listed:",
            &format!("{}, {} in all", count(delays.len() as u64), duration(time)),
        )?;
        let gaps = total.gaps;
        document
            .fact("All gaps:", &format!("{}, {} in all", count(gaps.count), duration(gaps.time)))
    }
}

pub(super) fn shares(time: CpuTime) -> String {
    let [busy, idle, unknown] =
        [time.busy, time.idle, time.unknown].map(|part| percent(part as f64, time.all() as f64));
    match time.unknown {
        0 => format!("busy {busy}, idle {idle}"),
        _ => format!("busy {busy}, idle {idle}, unknown {unknown}"),
    }
}

fn busy_share(usage: &Usage) -> f64 {
    usage.time.busy as f64 / usage.time.all() as f64
}

/// Tenths of all CPUs, as a digit so that any console shows it.
fn bar(usage: &Usage) -> char {
    match (busy_share(usage) * 10.0).round() as u32 {
        _ if usage.time.unknown > usage.time.all() / 2 => '?',
        0 if usage.time.busy == 0 => '_',
        0 => '.',
        tenths => char::from_digit(tenths, 10).unwrap_or('#'),
    }
}
