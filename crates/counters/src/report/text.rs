//! The summary for people.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use stackpipe_model::{Result, units};
use stackpipe_report::Document;
use stackpipe_report::table::{Cell, Table, capitalized};

use super::figure::{Basis, Figure};
use super::{CounterReport, address, core_name};
use crate::{Analysis, CountSource, CounterTask, Counts, Measure, TaskKind};

impl CounterReport<'_> {
    /// Tables of the `top` targets, or of all if that is 0.
    pub fn write(&self, document: &mut Document, top: usize) -> Result<()> {
        if self.summary.is_empty() {
            return Ok(());
        }
        let (lost, counted): (Vec<_>, Vec<_>) =
            self.figures().into_iter().partition(|figure| matches!(figure, Figure::Lost(_)));
        self.write_heading(document, &counted)?;
        let top = if top == 0 { usize::MAX } else { top };
        let (mut targets, others): (Vec<_>, Vec<_>) =
            self.summary.ranked().into_iter().partition(|&it| self.summary.task(it).is_target());
        let left_out = targets.len().saturating_sub(top);
        targets.truncate(top);
        document.table(&self.task_table(&targets, &others, &counted))?;
        document.left_out(left_out)?;
        if !lost.is_empty() {
            document.heading("Estimated share of cycles lost to")?;
            document.table(&self.task_table(&targets, &others, &lost))?;
        }
        if self.analysis == Analysis::States
            && let Some(balance) = self.summary.load_balance()
        {
            document.gap()?;
            document.line(&format!(
                "Load balance: {} (mean running time over the longest; threads that ran: {})",
                units::percent(balance.ratio, 1.0),
                units::count(balance.threads as u64)
            ))?;
        }
        if self.analysis == Analysis::Locks {
            self.write_locks(document, &counted, top)?;
        }
        Ok(())
    }

    fn write_heading(&self, document: &mut Document, figures: &[Figure]) -> Result<()> {
        for window in &self.summary.windows {
            let [start, end] = [window.start, window.end].map(units::duration);
            document
                .line(&format!("{} from {start} to {end}", capitalized(self.analysis.name())))?;
        }
        if self.summary.stretches.len() > self.summary.windows.len() {
            let time = units::duration(self.summary.duration());
            let count = units::count(self.summary.stretches.len() as u64);
            document.line(&format!("Selected: {time} in {count} stretches"))?;
        }
        if figures.iter().any(|figure| matches!(figure, Figure::Count(it) if it.is_counter())) {
            let how = match self.summary.counter_source {
                CountSource::Measured => "read at each context switch",
                CountSource::Apportioned => "each core's counts are shared out by time",
            };
            document
                .line(&format!("Counters are {}: {how}", self.summary.counter_source.name()))?;
        }
        document.gap()
    }

    /// The targets, their total, and then what is not in it.
    fn task_table(&self, targets: &[usize], others: &[usize], figures: &[Figure]) -> Table {
        let any =
            |test: fn(&CounterTask) -> bool| targets.iter().any(|&at| test(self.summary.task(at)));
        // A column without a heading is not shown.
        let heading_if = |heading, test| if any(test) { heading } else { "" };
        let names = [
            if any(|task| task.kind == TaskKind::Thread) { "Process" } else { "Core" },
            heading_if("PID", |task| task.pid.is_some()),
            heading_if("TID", |task| task.tid.is_some()),
            heading_if("Name", |task| !task.name.is_empty()),
            heading_if("Lock", |task| task.lock.is_some()),
        ];
        let mut table = self.table(&names, figures);
        let row = |task| self.row(task_cells(self.summary.task(task)), figures, self.whole(task));
        targets.iter().for_each(|&task| table.push(row(task)));
        let mut total = [const { Cell::Empty }; 5];
        total[0] = Cell::text("Total");
        table.push(self.row(total, figures, self.sum(&self.summary.total())));
        others.iter().for_each(|&task| table.push(row(task)));
        table
    }

    fn write_locks(&self, document: &mut Document, figures: &[Figure], top: usize) -> Result<()> {
        let mut locks = BTreeMap::<_, Counts>::new();
        for at in self.summary.ranked() {
            let task = self.summary.task(at);
            locks
                .entry((&task.process, task.pid, task.lock))
                .or_default()
                .merge(self.summary.counts(at));
        }
        let mut locks: Vec<_> = locks.into_iter().collect();
        locks.sort_by_key(|(_, counts)| Reverse(counts.get(Measure::LOCK_FAILURES)));
        let mut table = self.table(&["Process", "PID", "Lock"], figures);
        for ((process, pid, lock), counts) in locks.iter().take(top) {
            let names =
                [Cell::text(*process), Cell::id(*pid), lock.map(address).map(Cell::Text).into()];
            table.push(self.row(names, figures, self.sum(counts)));
        }
        document.heading("By lock")?;
        document.table(&table)?;
        document.left_out(locks.len().saturating_sub(top))
    }

    fn table(&self, names: &[&str], figures: &[Figure]) -> Table {
        let headings = names.iter().copied().chain(figures.iter().map(|&it| self.heading(it)));
        Table::new(headings.map(|heading| ("", heading)))
    }

    fn row<const N: usize>(&self, names: [Cell; N], figures: &[Figure], basis: Basis) -> Vec<Cell> {
        names.into_iter().chain(figures.iter().map(|&figure| self.cell(figure, basis))).collect()
    }
}

fn task_cells(task: &CounterTask) -> [Cell; 5] {
    let first = match task.kind {
        TaskKind::Core(cpu) => core_name(cpu),
        _ => task.process.clone(),
    };
    let lock = task.lock.map(address).map(Cell::Text);
    [Cell::Text(first), Cell::id(task.pid), Cell::id(task.tid), Cell::text(&task.name), lock.into()]
}
