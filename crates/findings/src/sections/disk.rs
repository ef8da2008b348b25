//! Processes that kept a disk busy, or that waited for pages to be read.

use std::collections::BTreeMap;

use stackpipe_model::units::{bytes, duration};
use stackpipe_model::{
    Class, Detail, Event, Needs, ProcessId, Result, Tables, TextId, Window, entry, file_name,
    limits, variant,
};

use super::{Reading, Section, SectionEntry};
use crate::bursts::{BurstRule, Bursts, Usage};
use crate::evidence::{Evidence, heaviest, total};
use crate::finding::counted;
use crate::{Command, Finding, TraceSummary};

pub(super) const DISK: SectionEntry = SectionEntry {
    needs: || Needs::only(Class::Disk | Class::Fault),
    start: |_, _| Ok(Box::new(Disk::default())),
};

/// An operation is under way half of the time, for a quarter of a second in all.
const BUSY: BurstRule = BurstRule { rate: 0.5, amount: 250_000_000 };
/// A fast disk is seldom busy: 50 MB a second, and 100 MB in all.
const BULKY: BurstRule = BurstRule { rate: 0.05, amount: 100_000_000 };
/// A page is being read a fifth of the time, for a fifth of a second in all.
const PAGING: BurstRule = BurstRule { rate: 0.2, amount: 200_000_000 };

/// By process, in the order of their ends.
#[derive(Default)]
struct Disk {
    operations: Vec<Vec<Transfer>>,
    hard_faults: Vec<Vec<Transfer>>,
}

/// A disk operation, or the read of a hard fault. As in the views, it counts at its end.
#[derive(Clone, Copy)]
struct Transfer {
    window: Window,
    bytes: i64,
    file: TextId,
    variant: TextId,
}

/// The transfers of one process in its bursts.
struct Load<'a> {
    process: ProcessId,
    bursts: Bursts,
    transfers: &'a [Transfer],
    /// The time in which any was under way.
    busy_ns: i64,
}

impl Section for Disk {
    fn event(&mut self, event: &Event, reading: &mut Reading) {
        let Detail::Cost(cost) = event.detail else { return };
        let lists = match cost.class {
            Class::Disk => &mut self.operations,
            _ if &reading.tables.texts[cost.variant] == variant::HARD => &mut self.hard_faults,
            _ => return,
        };
        if !reading.is_selected(event) {
            return;
        }
        let length = cost.duration_ns.min(limits::TIME_NS as u64) as i64;
        entry(lists, reading.tables.threads[event.thread].process.index()).push(Transfer {
            window: Window { start: event.time.saturating_sub(length), end: event.time },
            bytes: i64::try_from(cost.bytes).unwrap_or(i64::MAX),
            file: cost.subject,
            variant: cost.variant,
        });
    }

    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        let heavy = loads(&self.operations, evidence, |transfers, life| {
            let moved = transfers.iter().map(|it| Usage::at(it.window.end, it.bytes));
            BUSY.find(under_way(transfers), life).or_else(|| BULKY.find(moved, life))
        });
        let paging = loads(&self.hard_faults, evidence, |transfers, life| {
            PAGING.find(under_way(transfers), life)
        });
        summary.findings.extend(heavy.iter().map(|load| load.as_disk_use(evidence.tables)));
        summary.findings.extend(paging.iter().map(|load| load.as_paging(evidence.tables)));
        Ok(())
    }
}

fn loads<'a>(
    by_process: &'a [Vec<Transfer>],
    evidence: &mut Evidence,
    find: fn(&[Transfer], Window) -> Option<Bursts>,
) -> Vec<Load<'a>> {
    let load_of = |process: ProcessId| {
        let all = by_process.get(process.index())?;
        let bursts = find(all, evidence.life_of_process(process))?;
        let ended_before = |time| all.partition_point(|transfer| transfer.window.end < time);
        let transfers =
            all.get(ended_before(bursts.window.start)..ended_before(bursts.window.end))?;
        let load = Load { process, bursts, transfers, busy_ns: total(under_way(transfers)) };
        Some(load).filter(|load| !load.transfers.is_empty())
    };
    let mut loads: Vec<_> = evidence.programs().filter_map(|it| load_of(it.id)).collect();
    evidence.keep_worst("processes with heavy disk use", &mut loads, |load| load.busy_ns);
    loads
}

/// When any of `transfers` was under way, with the moment at which it counts.
fn under_way(transfers: &[Transfer]) -> impl Iterator<Item = Usage> {
    let mut covered_from = i64::MAX;
    transfers.iter().rev().map(move |transfer| {
        let Window { start, end } = transfer.window;
        let rest = Window { start, end: end.saturating_add(1).min(covered_from) };
        covered_from = covered_from.min(start);
        Usage::throughout(rest)
    })
}

impl Load<'_> {
    fn sum(&self, weight: impl Fn(&Transfer) -> i64) -> i64 {
        self.transfers.iter().map(weight).fold(0, i64::saturating_add)
    }

    fn as_disk_use(&self, tables: &Tables) -> Finding {
        let moved = |verb: &str, variant: &str| {
            let size =
                self.sum(|it| if &tables.texts[it.variant] == variant { it.bytes } else { 0 });
            (size > 0).then(|| format!("{verb} {}", bytes(size)))
        };
        let moved = [moved("read", variant::READ), moved("wrote", variant::WRITE)];
        let moved: Vec<_> = moved.into_iter().flatten().collect();
        let headline = format!(
            "{} {} in {}, which kept a disk busy for {}{}.",
            tables.process_title(self.process),
            if moved.is_empty() { "flushed".into() } else { moved.join(" and ") },
            counted(self.transfers.len(), "operation"),
            duration(self.busy_ns),
            self.bursts.in_words(),
        );
        let mut finding = self.finding(headline, Command::top("disk"), tables);
        if let Some((file, size)) = self.main_file(tables, |transfer| transfer.bytes) {
            finding.causes.push(format!("The file with the most is {file}: {}.", bytes(size)));
        }
        finding
    }

    fn as_paging(&self, tables: &Tables) -> Finding {
        let headline = format!(
            "{} waited {} for {}, which read {}{}.",
            tables.process_title(self.process),
            duration(self.sum(|fault| fault.window.duration())),
            counted(self.transfers.len(), "hard fault"),
            bytes(self.sum(|fault| fault.bytes)),
            self.bursts.in_words(),
        );
        let mut finding = self.finding(headline, Command::top("page-faults").value("time"), tables);
        if let Some((file, time)) = self.main_file(tables, |fault| fault.window.duration()) {
            let is_page_file = file.eq_ignore_ascii_case("pagefile.sys");
            let hint = if is_page_file { ", so memory had been short" } else { "" };
            let time = duration(time);
            finding.causes.push(format!("The file with the most is {file}: {time}{hint}."));
        }
        finding
    }

    fn finding(&self, headline: String, command: Command, tables: &Tables) -> Finding {
        let window = self.bursts.window;
        let command = command.process(tables, self.process).during(window);
        let figures = vec![
            ("bytes", self.sum(|transfer| transfer.bytes)),
            ("time_ns", self.sum(|transfer| transfer.window.duration())),
        ];
        let finding = Finding::new("disk", window, headline, command);
        Finding { cost_ns: self.busy_ns, figures, ..finding.of_process(tables, self.process) }
    }

    /// The known file with the most `weight`, without its folder.
    fn main_file<'t>(
        &self,
        tables: &'t Tables,
        weight: fn(&Transfer) -> i64,
    ) -> Option<(&'t str, i64)> {
        let mut files = BTreeMap::<&str, i64>::new();
        for transfer in self.transfers.iter().filter(|transfer| !transfer.file.is_none()) {
            let sum = files.entry(&tables.texts[transfer.file]).or_default();
            *sum = sum.saturating_add(weight(transfer));
        }
        heaviest(files).map(|(path, sum)| (file_name(path), sum))
    }
}
