//! The report of `stack-top`, and its forms for programs.

use std::io::Write;

use serde::Serialize;
use stackpipe_model::{Column, Ledger, Profile, Result, Schema, TimeGrid, Window};
use stackpipe_report::table::{Cell, JsonCell, Table, unit_suffix, write_json};

use crate::merge::Sampled;
use crate::top::{RankedFrame, RankedSlice, Ranking};

/// The keys that no label or weight may take.
const FIXED_KEYS: [&str; 8] =
    ["name", "self", "total", "depth", "start_ns", "end_ns", "cores", "longest_ns"];

/// A ranking, and what it ranks.
pub struct Top<'a> {
    /// The rows.
    pub ranking: &'a Ranking,
    /// What is measured.
    pub schema: &'a Schema,
    /// The index of the weight that is ranked.
    pub column: usize,
    /// The keys of a row, such as `function`, `caller`, or `process` and `file`.
    pub keys: &'a [&'a str],
    /// What the rows are.
    pub shape: TopShape,
    /// The rows are ordered by total weight.
    pub by_total: bool,
    /// The rows know their longest sample.
    pub has_longest: bool,
    /// How time is sliced, if it is.
    pub slicing: Option<Slicing>,
}

/// What the rows of a [`Top`] are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TopShape {
    /// Frames of stacks, whose total weight holds that of their callees.
    Frames,
    /// Things such as files or processes, which share out the weight.
    Parts,
    /// A call tree.
    Tree,
}

/// Slices of time.
#[derive(Clone, Copy, Debug)]
pub struct Slicing {
    /// Their length.
    pub every: i64,
    /// The time that was recorded and selected, to which the first and the last are trimmed.
    pub window: Window,
}

#[derive(Serialize)]
struct JsonReport<'a> {
    value: &'a str,
    unit: &'a str,
    by: String,
    total: JsonCell<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    every_ns: Option<i64>,
    rows: Table,
    rows_left_out: usize,
}

impl Top<'_> {
    /// One line per row. With several keys it has the columns that JSON has.
    pub fn write_csv(&self, out: &mut dyn Write) -> Result<()> {
        self.data(unit_suffix(self.ranked()), self.keys.len() > 1).write_csv(out)
    }

    /// One document, which names the unit once.
    pub fn write_json(&self, out: &mut dyn Write, ledger: &Ledger) -> Result<()> {
        let total = Cell::Weight(self.ranking.total);
        let report = JsonReport {
            value: &self.ranked().name,
            unit: &self.ranked().unit,
            by: self.keys.join(","),
            total: JsonCell(&total, self.ranked()),
            every_ns: self.slicing.map(|slicing| slicing.every),
            rows: self.data("", self.shape != TopShape::Tree),
            rows_left_out: self.left_out(),
        };
        write_json(out, &report, ledger)
    }

    fn data(&self, suffix: &str, is_full: bool) -> Table {
        let mut keys = vec![
            key_if(self.slicing.is_some(), "start_ns"),
            key_if(self.shape == TopShape::Tree, "depth"),
            "name".into(),
            format!("self{suffix}"),
            format!("total{suffix}"),
        ];
        if is_full {
            self.add_full_keys(&mut keys);
        }
        let mut table = Table::new(keys.into_iter().map(|key| (key, ""))).weighing(self.ranked());
        for (slice, row) in self.rows() {
            let mut cells = vec![
                Cell::Nanoseconds(self.window(slice).start),
                Cell::Count(row.depth as u64),
                Cell::text(&self.ranking.names[row.name]),
                Cell::Weight(row.cost.own),
                Cell::Weight(row.cost.total),
            ];
            if is_full {
                cells.extend(self.key_cells(row));
                let weights = row.weights.iter().zip(&self.schema.columns);
                cells.extend(weights.map(|(&weight, column)| Cell::weight(weight, column)));
                cells.push(Cell::Nanoseconds(row.longest));
                cells.push(Cell::Nanoseconds(self.window(slice).end));
                cells.push(self.cores(slice, row, false).map(Cell::Share).into());
            }
            table.push(cells);
        }
        table
    }

    fn add_full_keys(&self, keys: &mut Vec<String>) {
        let of_weights = self.schema.columns.iter().map(|column| match unit_suffix(column) {
            suffix if format!("_{}", column.name).ends_with(suffix) => column.name.clone(),
            suffix => format!("{}{suffix}", column.name),
        });
        for mut key in self.keys.iter().map(|&key| key.to_owned()).chain(of_weights) {
            while FIXED_KEYS.contains(&key.as_str()) || keys.contains(&key) {
                key.push('_');
            }
            keys.push(key);
        }
        keys.push(key_if(self.longest_column().is_some(), "longest_ns"));
        keys.push(key_if(self.slicing.is_some(), "end_ns"));
        keys.push(key_if(self.cpu_column().is_some(), "cores"));
    }

    pub(super) fn ranked(&self) -> &Column {
        &self.schema.columns[self.column]
    }

    pub(super) fn key_cells(&self, row: &RankedFrame) -> Vec<Cell> {
        let values = if row.keys.is_empty() { &[row.name][..] } else { &row.keys };
        values.iter().map(|&value| Cell::text(&self.ranking.names[value])).collect()
    }

    /// The weight of which the rows know the longest sample.
    pub(super) fn longest_column(&self) -> Option<usize> {
        if !self.has_longest || self.rows().any(|(_, row)| row.longest == Profile::UNKNOWN_LONGEST)
        {
            return None;
        }
        self.schema.time_column()
    }

    /// The weight that is CPU time, if time is sliced.
    pub(super) fn cpu_column(&self) -> Option<usize> {
        self.slicing?;
        self.schema.time_column().filter(|&column| self.schema.columns[column].name == "cpu")
    }

    /// How many cores a row kept busy, on average over its slice.
    pub(super) fn cores(
        &self,
        slice: &RankedSlice,
        row: &RankedFrame,
        of_total: bool,
    ) -> Option<f64> {
        let cpu = self.cpu_column()?;
        let time = if of_total {
            slice.weights[cpu] as f64 * row.cost.total as f64 / slice.total as f64
        } else {
            row.weights[cpu] as f64
        };
        // A slice that is trimmed to a sliver can still hold a sample, which stands for more time.
        let sampled = Sampled::of(&self.schema.columns);
        let interval =
            sampled.and_then(|it| slice.weights[cpu].checked_div(slice.weights[it.count]));
        let shortest = interval.unwrap_or(0).min(self.slicing?.every);
        Some(time / self.window(slice).duration().max(shortest) as f64)
    }

    /// The time of a slice, trimmed as in every other report.
    pub(super) fn window(&self, slice: &RankedSlice) -> Window {
        let Some(Slicing { every, window }) = self.slicing else { return Window::default() };
        let whole = Window { start: slice.start, end: slice.start.saturating_add(every) };
        TimeGrid::every(every, whole.overlap(window)).slices().next().unwrap_or(whole)
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = (&RankedSlice, &RankedFrame)> + Clone {
        self.ranking.slices.iter().flat_map(|slice| slice.rows.iter().map(move |row| (slice, row)))
    }

    pub(super) fn left_out(&self) -> usize {
        self.ranking.slices.iter().map(|slice| slice.left_out).sum()
    }
}

/// A table leaves out a column whose key is empty.
fn key_if(is_wanted: bool, key: &str) -> String {
    if is_wanted { key.into() } else { String::new() }
}
