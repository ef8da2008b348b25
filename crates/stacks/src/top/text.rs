//! The report of `stack-top` for people.

use stackpipe_model::{Column, Result, units};
use stackpipe_report::Document;
use stackpipe_report::table::{Cell, Table, capitalized};

use super::report::{Top, TopShape};
use super::{RankedFrame, RankedSlice};

/// The levels of a tree that are drawn. More would leave no room for names.
const MOST_LEVELS: usize = 12;
const CALLS: &str = " > ";

/// A heading, and the cell of each row.
struct TopColumn {
    heading: String,
    cells: Vec<Cell>,
}

impl Top<'_> {
    /// The totals and a table for people.
    pub fn write(&self, document: &mut Document) -> Result<()> {
        if self.rows().next().is_none() {
            return Ok(());
        }
        document.heading(&self.heading())?;
        document.gap()?;
        let mut columns = match (self.shape, self.slicing) {
            (TopShape::Tree, _) => self.tree_columns(),
            (_, Some(_)) => self.slice_columns(),
            (_, None) => self.ranking_columns(),
        };
        let headings = columns.iter().map(|column| ("", column.heading.clone()));
        let mut table = Table::new(headings).weighing(self.ranked());
        for row in 0..self.rows().count() {
            table.push(columns.iter_mut().map(|column| std::mem::take(&mut column.cells[row])));
        }
        document.table(&table)?;
        document.left_out(self.left_out())
    }

    fn heading(&self) -> String {
        let mut totals = vec![amount(self.ranking.total, self.ranked())];
        if let ([slice], TopShape::Parts, None) =
            (&self.ranking.slices[..], self.shape, self.slicing)
            && !self.shows_totals()
        {
            let others = self.other_weights();
            totals.extend(others.map(|(index, column)| amount(slice.weights[index], column)));
        }
        let totals = totals.join(", ");
        if self.schema.title.is_empty() {
            totals
        } else {
            format!("{}: {totals}", self.schema.title)
        }
    }

    fn ranking_columns(&self) -> Vec<TopColumn> {
        let mut columns = if self.shows_totals() {
            self.self_and_total()
        } else {
            vec![self.own_weight(), self.shares("Share", |row| row.cost.own)]
        };
        columns.extend(self.other_weight_columns());
        if let Some(time) = self.longest_column() {
            let name = self.weight_heading(&self.schema.columns[time]);
            let after = columns.iter().position(|column| column.heading == name);
            let at = after.filter(|_| time != self.column).map_or(columns.len(), |at| at + 1);
            columns.insert(at, self.cells("Longest", |_, row| Cell::Nanoseconds(row.longest)));
        }
        columns.extend(self.key_columns());
        columns
    }

    fn slice_columns(&self) -> Vec<TopColumn> {
        let starts = self.cells("Start", |slice, _| Cell::Moment(self.window(slice).start));
        let mut columns = vec![starts, self.own_weight()];
        if self.shows_totals() {
            columns.push(self.cells("Total", |_, row| Cell::Weight(row.cost.total)));
        }
        columns.extend(self.other_weight_columns());
        let weight = |row: &RankedFrame| if self.by_total { row.cost.total } else { row.cost.own };
        let cores = |slice: &_, row: &_| self.cores(slice, row, self.by_total);
        let is_cpu = self.cpu_column().is_some();
        columns.push(if is_cpu {
            self.cells("Of a core", |slice, row| cores(slice, row).map(Cell::Share).into())
        } else {
            self.shares("Share", weight)
        });
        let size = |slice: &_, row: &_| cores(slice, row).unwrap_or(weight(row) as f64).abs();
        // A full bar is the largest row, and for CPU at least one core.
        let full = self.rows().map(|(slice, row)| size(slice, row)).fold(1.0, f64::max);
        columns.push(self.cells(" ", |slice, row| Cell::Bar(size(slice, row) / full)));
        columns.extend(self.key_columns());
        columns
    }

    fn tree_columns(&self) -> Vec<TopColumn> {
        let rows: Vec<_> = self.rows().map(|(_, row)| row).collect();
        let lines = rows.iter().zip(branches(&rows)).map(|(row, branch)| {
            let calls = [&row.name].into_iter().chain(&row.chain);
            let names: Vec<_> = calls.map(|&name| &self.ranking.names[name]).collect();
            Cell::Text(branch + &names.join(CALLS))
        });
        let mut columns = self.self_and_total();
        columns.push(self.cells("Depth", |_, row| Cell::Count(row.depth as u64)));
        columns.push(TopColumn { heading: heading(&self.keys.join(", ")), cells: lines.collect() });
        columns
    }

    /// Whether a row's total weight can differ from its self weight.
    fn shows_totals(&self) -> bool {
        self.shape != TopShape::Parts || self.rows().any(|(_, row)| row.cost.own != row.cost.total)
    }

    fn self_and_total(&self) -> Vec<TopColumn> {
        vec![
            self.own_weight(),
            self.shares("Self %", |row| row.cost.own),
            self.cells("Total", |_, row| Cell::Weight(row.cost.total)),
            self.shares("Total %", |row| row.cost.total),
        ]
    }

    fn own_weight(&self) -> TopColumn {
        let name = if self.shows_totals() { "Self".into() } else { heading(&self.ranked().name) };
        self.cells(&name, |_, row| Cell::Weight(row.cost.own))
    }

    fn other_weights(&self) -> impl Iterator<Item = (usize, &Column)> {
        self.schema.columns.iter().enumerate().filter(|&(index, _)| index != self.column)
    }

    fn other_weight_columns(&self) -> impl Iterator<Item = TopColumn> {
        self.other_weights().map(|(index, column)| {
            self.cells(&self.weight_heading(column), |_, row| {
                Cell::weight(row.weights[index], column)
            })
        })
    }

    fn weight_heading(&self, column: &Column) -> String {
        match column.name.as_str() {
            name if !self.shows_totals() => heading(name),
            "cpu" => "Self CPU".into(),
            name => format!("Self {name}"),
        }
    }

    fn key_columns(&self) -> Vec<TopColumn> {
        let column = |key: &&str| TopColumn { heading: heading(key), cells: Vec::new() };
        let mut columns: Vec<_> = self.keys.iter().map(column).collect();
        for (_, row) in self.rows() {
            for (column, cell) in columns.iter_mut().zip(self.key_cells(row)) {
                column.cells.push(cell);
            }
        }
        columns
    }

    fn shares(&self, heading: &str, weight: impl Fn(&RankedFrame) -> i64) -> TopColumn {
        self.cells(heading, |slice, row| Cell::share(weight(row) as f64, slice.total as f64))
    }

    fn cells(&self, heading: &str, cell: impl Fn(&RankedSlice, &RankedFrame) -> Cell) -> TopColumn {
        let cells = self.rows().map(|(slice, row)| cell(slice, row)).collect();
        TopColumn { heading: heading.into(), cells }
    }
}

fn heading(name: &str) -> String {
    if name == "cpu" { "CPU".into() } else { capitalized(name) }
}

/// `264 (count)` reads better than `264 count`.
fn amount(total: i64, column: &Column) -> String {
    if column.name == Column::COUNT {
        return format!("{} (count)", units::weight(total, column));
    }
    units::amount(total, column)
}

/// The lines that join each of the `rows` of a tree to its caller.
fn branches(rows: &[&RankedFrame]) -> Vec<String> {
    // Seen from the last row up: whether another row follows at each depth, under the same caller.
    let mut continues: Vec<bool> = Vec::new();
    let mut branches = Vec::with_capacity(rows.len());
    for row in rows.iter().rev() {
        continues.resize(row.depth + 1, false);
        let mut branch = String::new();
        for (depth, &goes_on) in (1..=MOST_LEVELS).zip(&continues[1..]) {
            branch += match (depth == row.depth, goes_on) {
                (false, _) if depth == MOST_LEVELS => "┆ ",
                (false, true) => "│ ",
                (false, false) => "  ",
                (true, true) => "├ ",
                (true, false) => "└ ",
            };
        }
        continues[row.depth] = true;
        branches.push(branch);
    }
    branches.reverse();
    branches
}
