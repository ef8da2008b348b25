//! The reports of `vm-track`. Each takes the reports of one or more recordings.

mod plot;
mod tables;

use std::io::Write;

use serde_json::{Value, json};
use stackpipe_model::{Ledger, Result, units};
use stackpipe_report::Document;
use stackpipe_report::chart::{Chart, Panel, Series, Shape, Unit};
use stackpipe_report::table::{Table, write_json};

use self::tables::{MemoryRow, MemorySection};
use crate::{Grouping, Layer, MemoryOptions, MemoryReport};

pub use plot::PLOT_COLUMNS;

/// The processes that get plots in the text report.
const PLOTTED: usize = 3;

/// The memory of some recordings, and the options with which it was tracked.
pub struct MemoryOutput<'a> {
    /// One for each recording.
    pub reports: &'a [MemoryReport],
    /// What was asked for.
    pub options: &'a MemoryOptions,
}

impl<'a> MemoryOutput<'a> {
    /// Whether no process changed or held any memory.
    pub fn is_empty(&self) -> bool {
        self.processes().next().is_none()
    }

    /// Tables and plots for people.
    pub fn write(&self, document: &mut Document) -> Result<()> {
        if self.is_empty() {
            return Ok(());
        }
        for report in self.reports {
            let [start, end] = [report.window.start, report.window.end].map(units::duration);
            document.line(&format!("Virtual memory from {start} to {end}"))?;
        }
        let mut section = |title: &str, table: Table| {
            document.heading(title)?;
            document.table(&table)
        };
        section("Held", tables::text(MemorySection::Held, self.processes()))?;
        section("Changed", tables::text(MemorySection::Changed, self.processes()))?;
        if self.options.by != Grouping::Process {
            section("Held by owner", tables::text(MemorySection::Owners, self.owners()))?;
        }
        if self.options.every.is_some() {
            section("Changed by interval", tables::text(MemorySection::Intervals, self.finest()))?;
        }
        if self.options.ranges {
            section("Live ranges", tables::ranges(self.processes()))?;
        }
        let mut top: Vec<_> = self.processes().collect();
        top.sort_by_key(|row| std::cmp::Reverse(row.figures.committed.peak));
        top.iter().take(PLOTTED).try_for_each(|row| plot::write(document, row.process))
    }

    /// One table: the live ranges if they were asked for, else the finest rows that were.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        let table = if self.options.ranges {
            tables::ranges(self.processes())
        } else {
            tables::data(self.options.by != Grouping::Process, self.finest())
        };
        table.write_csv(out)
    }

    /// One document, with owners, intervals and ranges inside their process.
    pub fn write_json(&self, out: &mut dyn Write, ledger: &Ledger) -> Result<()> {
        let process = |row: MemoryRow| {
            let mut object = self.object(row);
            if self.options.by != Grouping::Process {
                object["owners"] = row.owners().map(|owner| self.object(owner)).collect();
            }
            if self.options.ranges {
                object["ranges"] = json!(tables::ranges([row].into_iter()));
            }
            object
        };
        let processes: Value = self.processes().map(process).collect();
        write_json(out, &json!({ "processes": processes }), ledger)
    }

    /// Committed and reserved bytes over time, stacked by owner.
    pub fn write_svg(&self, out: &mut dyn Write) -> Result<()> {
        let by = match self.options.by {
            Grouping::Process => "process",
            Grouping::Class => "class",
            Grouping::Module => "module",
        };
        let mut chart = Chart { title: format!("Virtual memory by {by}"), panels: Vec::new() };
        for (number, MemoryReport { layers, .. }) in (1..).zip(self.reports) {
            let place =
                if self.reports.len() > 1 { format!(" in input {number}") } else { "".into() };
            let series = |layer: &Layer| Series {
                name: layer.name.clone(),
                values: layer.bytes.iter().map(|&bytes| Some(bytes as f64)).collect(),
            };
            let stacks = [("Committed", &layers.committed), ("Reserved", &layers.reserved)];
            let stacks = stacks.into_iter().filter(|(_, stack)| !stack.is_empty());
            chart.panels.extend(stacks.map(|(state, stack)| Panel {
                title: format!("{state}{place}"),
                unit: Unit::Bytes,
                shape: Shape::Stacked,
                edges: layers.edges.clone(),
                series: stack.iter().map(series).collect(),
            }));
        }
        chart.write_svg(out)
    }

    fn processes(&self) -> impl Iterator<Item = MemoryRow<'a>> + use<'a> {
        self.reports.iter().flat_map(|report| &report.processes).map(MemoryRow::of)
    }

    fn owners(&self) -> impl Iterator<Item = MemoryRow<'a>> + use<'a> {
        self.processes().flat_map(MemoryRow::owners)
    }

    /// A row for each owner, if any, in each interval, if any; in order of time.
    fn finest(&self) -> impl Iterator<Item = MemoryRow<'a>> + use<'a> {
        let mut rows: Vec<_> = match self.options.by {
            Grouping::Process => self.processes().collect(),
            _ => self.owners().collect(),
        };
        if self.options.every.is_some() {
            rows = rows.into_iter().flat_map(MemoryRow::intervals).collect();
            rows.sort_by_key(|row| row.figures.window.start);
        }
        rows.into_iter()
    }

    fn object(&self, row: MemoryRow) -> Value {
        let mut object = tables::object(row);
        if self.options.every.is_some() {
            object["intervals"] = row.intervals().map(tables::object).collect();
        }
        object
    }
}
