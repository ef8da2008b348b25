//! Memory that only grows.
//!
//! It is judged by when the bytes that are live at the end were allocated. Those of a start-up are
//! all old and those of a cache all young, but a leak has some of every age.

use std::collections::BTreeMap;

use stackpipe_model::units::bytes;
use stackpipe_model::{
    Class, Event, Needs, ProcessId, Recording, Result, Rows, Selected, Tables, TimeGrid, Window,
};
use stackpipe_views::{Output, View, ViewOptions};

use super::{Reading, Section, SectionEntry};
use crate::evidence::{Evidence, life_in};
use crate::examiner::examined_window;
use crate::{Command, Finding, TraceSummary};

pub(super) const VIRTUAL_MEMORY: SectionEntry = SectionEntry {
    needs: || Needs::only(Class::Virtual),
    start: |recording, tables| {
        Growth::start("virtual-alloc", "committed memory", recording, tables)
    },
};

pub(super) const HEAPS: SectionEntry = SectionEntry {
    needs: || Needs::only(Class::Heap),
    start: |recording, tables| Growth::start("heap", "native heap", recording, tables),
};

/// The parts into which the life of a process is cut.
const PARTS: usize = 10;
/// It must grow in this many parts in a row, up to the last part or the one before.
const FEWEST_GROWING_PARTS: usize = 5;
/// A part grows if it leaves at least a quarter of what the middle one of the later parts leaves.
const SLOWEST_GROWTH: i64 = 4;
const LEAST_BYTES: i64 = 8 << 20;
const SHORTEST_NS: i64 = 500_000_000;
const LIVE: &str = "live";

struct Growth {
    view_name: &'static str,
    noun: &'static str,
    view: Box<dyn View>,
    live_column: usize,
    rows: Rows,
    window: Window,
    /// The bytes that each part of a process's life left live.
    survivors: BTreeMap<ProcessId, [i64; PARTS]>,
}

struct Leak {
    process: ProcessId,
    window: Window,
    live_bytes: i64,
}

impl Growth {
    fn start(
        view_name: &'static str,
        noun: &'static str,
        recording: &Recording,
        tables: &mut Tables,
    ) -> Result<Box<dyn Section>> {
        let options = ViewOptions { view: Some(view_name.into()), ..ViewOptions::default() };
        let entry = options.entry()?;
        Ok(Box::new(Self {
            view_name,
            noun,
            view: (entry.start)(&options, recording, tables)?,
            live_column: entry.columns.iter().take_while(|column| column.0 != LIVE).count(),
            rows: Rows::default(),
            window: examined_window(recording),
            survivors: BTreeMap::new(),
        }))
    }

    fn parts(&self, process: ProcessId, tables: &Tables) -> TimeGrid {
        let process = &tables.processes[process];
        TimeGrid::at_most(PARTS, life_in(self.window, process.start, process.end))
    }

    fn take_rows(&mut self, tables: &Tables, selected: &mut Selected) {
        for (sample, values) in self.rows.iter() {
            let live = values[self.live_column];
            if live == 0 || !selected.task(tables, sample.process, sample.thread) {
                continue;
            }
            let parts = self.parts(sample.process, tables);
            if parts.window().contains(sample.time) {
                let sums = self.survivors.entry(sample.process).or_default();
                let part = parts.index(sample.time);
                sums[part] = sums[part].saturating_add(live);
            }
        }
        self.rows.clear();
    }

    fn leak_in(&self, process: ProcessId, tables: &Tables) -> Option<Leak> {
        let survivors = self.survivors.get(&process)?;
        let mut later = survivors[PARTS - FEWEST_GROWING_PARTS..].to_vec();
        later.sort_unstable();
        let least = (later[later.len() / 2] / SLOWEST_GROWTH).max(1);
        let growing =
            survivors[..PARTS - 1].iter().rev().take_while(|&&live| live >= least).count();
        let first = PARTS - 1 - growing;
        let growing = growing + usize::from(survivors[PARTS - 1] >= least);

        let window = self.parts(process, tables).span(first..PARTS);
        let live_bytes = survivors[first..].iter().copied().fold(0, i64::saturating_add);
        // One large block among crumbs is no steady growth.
        let steady_bytes = later[later.len() / 2].saturating_mul(growing as i64);
        let is_leak = growing >= FEWEST_GROWING_PARTS
            && steady_bytes >= LEAST_BYTES
            && window.duration() >= SHORTEST_NS;
        is_leak.then_some(Leak { process, window, live_bytes })
    }

    fn finding(&self, &Leak { process, window, live_bytes }: &Leak, tables: &Tables) -> Finding {
        let headline = format!(
            "The {} of {} only grew: {} allocated in this time was never freed.",
            self.noun,
            tables.process_title(process),
            bytes(live_bytes),
        );
        let rate = (live_bytes as f64 * 1e9 / window.duration() as f64) as i64;
        let cause =
            format!("That is {} a second: a leak, or a store that still fills.", bytes(rate));
        let command = Command::top(self.view_name).value(LIVE).process(tables, process);
        let finding = Finding::new("memory", window, headline, command.during(window));
        let figures = vec![("live_bytes", live_bytes)];
        Finding { causes: vec![cause], figures, ..finding.of_process(tables, process) }
    }
}

impl Section for Growth {
    fn event(&mut self, event: &Event, reading: &mut Reading) {
        let Reading { batch, tables, ledger, selected } = reading;
        self.view.event(event, batch, &mut Output { tables, ledger, rows: &mut self.rows });
        self.take_rows(tables, selected);
    }

    fn finish(
        mut self: Box<Self>,
        evidence: &mut Evidence,
        summary: &mut TraceSummary,
    ) -> Result<()> {
        let mut selected = evidence.recording.selected();
        let mut has_more = true;
        while has_more {
            let Evidence { tables, ledger, .. } = evidence;
            has_more = self.view.finish(&mut Output { tables, ledger, rows: &mut self.rows })?;
            self.take_rows(tables, &mut selected);
        }
        let leaks = evidence.programs().filter_map(|it| self.leak_in(it.id, evidence.tables));
        let mut leaks: Vec<_> = leaks.collect();
        evidence.keep_worst("processes whose memory grew", &mut leaks, |leak| leak.live_bytes);
        summary.findings.extend(leaks.iter().map(|leak| self.finding(leak, evidence.tables)));
        Ok(())
    }
}
