//! The reports of `stack-top`.

use std::io::Write;

use stackpipe_model::{Column, Ledger, Result, units};
use stackpipe_report::Document;
use stackpipe_report::table::{Cell, JsonCell, Table, capitalized, unit_suffix, write_json};

use crate::top::{RankedFrame, RankedSlice, Ranking};
use serde::Serialize;

/// Deeper calls show their depth as a number, or indentation would leave no room for names.
const MOST_INDENT: usize = 16;

/// A ranking, and what it ranks.
pub struct Top<'a> {
    /// The rows.
    pub ranking: &'a Ranking,
    /// What is measured, such as `CPU`; may be empty.
    pub title: &'a str,
    /// The weight.
    pub column: &'a Column,
    /// What a row stands for, such as `function` or `caller`.
    pub by: &'a str,
    /// The length of a time slice, if time is sliced.
    pub every: Option<i64>,
    /// The rows are a call tree.
    pub is_tree: bool,
}

#[derive(Serialize)]
struct JsonReport<'a> {
    value: &'a str,
    unit: &'a str,
    by: &'a str,
    total: JsonCell<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    every_ns: Option<i64>,
    rows: Table,
    rows_left_out: usize,
}

impl Top<'_> {
    /// The total and a table for people.
    pub fn write(&self, document: &mut Document) -> Result<()> {
        if self.ranking.slices.iter().all(|slice| slice.rows.is_empty()) {
            return Ok(());
        }
        let amount = units::amount(self.ranking.total, self.column);
        let heading =
            if self.title.is_empty() { amount } else { format!("{}: {amount}", self.title) };
        document.heading(&heading)?;
        document.gap()?;
        let start = if self.every.is_some() { "Start" } else { "" };
        let headings = [start, "Self", "Self %", "Total", "Total %", &capitalized(self.by)];
        let mut table = Table::new(headings.map(|heading| ("", heading))).weighing(self.column);
        for (slice, row) in self.rows() {
            let share = |weight: i64| Cell::share(weight as f64, slice.total as f64);
            let indent = match row.depth {
                depth @ ..=MOST_INDENT => " ".repeat(depth),
                depth => format!("{depth:>0$} ", MOST_INDENT - 1),
            };
            table.push([
                Cell::Nanoseconds(slice.start),
                Cell::Weight(row.cost.own),
                share(row.cost.own),
                Cell::Weight(row.cost.total),
                share(row.cost.total),
                Cell::Text(indent + &self.ranking.names[row.name]),
            ]);
        }
        document.table(&table)?;
        document.left_out(self.left_out())
    }

    /// One line per row.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        self.data(unit_suffix(self.column)).write_csv(out)
    }

    /// One document, which names the unit once.
    pub fn write_json(&self, out: &mut dyn Write, ledger: &Ledger) -> Result<()> {
        let total = Cell::Weight(self.ranking.total);
        let document = JsonReport {
            value: &self.column.name,
            unit: &self.column.unit,
            by: self.by,
            total: JsonCell(&total, self.column),
            every_ns: self.every,
            rows: self.data(""),
            rows_left_out: self.left_out(),
        };
        write_json(out, &document, ledger)
    }

    fn data(&self, suffix: &str) -> Table {
        let keys = [
            if self.every.is_some() { "start_ns" } else { "" },
            if self.is_tree { "depth" } else { "" },
            "name",
            &format!("self{suffix}"),
            &format!("total{suffix}"),
        ];
        let mut table = Table::new(keys.map(|key| (key, ""))).weighing(self.column);
        for (slice, row) in self.rows() {
            table.push([
                Cell::Nanoseconds(slice.start),
                Cell::Count(row.depth as u64),
                Cell::text(&self.ranking.names[row.name]),
                Cell::Weight(row.cost.own),
                Cell::Weight(row.cost.total),
            ]);
        }
        table
    }

    fn rows(&self) -> impl Iterator<Item = (&RankedSlice, &RankedFrame)> {
        self.ranking.slices.iter().flat_map(|slice| slice.rows.iter().map(move |row| (slice, row)))
    }

    fn left_out(&self) -> usize {
        self.ranking.slices.iter().map(|slice| slice.left_out).sum()
    }
}
