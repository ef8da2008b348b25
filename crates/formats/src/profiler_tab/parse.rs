//! Turns the cells of a row into numbers and a name, which needs nothing from the tree.

use std::ops::Range;

use stackpipe_model::Decimal;
use stackpipe_text::escape::from_csv_cell;
use stackpipe_text::{Cause, Cells, Header, Locale};

/// Where the columns of use are.
#[derive(Clone, Copy)]
pub(super) struct Positions {
    depth: usize,
    pub(super) function: usize,
    pub(super) exclusive: usize,
    module: Option<usize>,
    pub(super) calls: Option<usize>,
    pub(super) inclusive: Option<usize>,
}

impl Positions {
    pub(super) fn all(self) -> impl Iterator<Item = usize> {
        let optional = [self.module, self.calls, self.inclusive].into_iter().flatten();
        optional.chain([self.depth, self.function, self.exclusive])
    }

    pub(super) fn of(header: &Header) -> Option<Self> {
        Some(Self {
            depth: header.position(&["Depth"])?,
            function: header.position(&["Function"])?,
            exclusive: header.position(&["Excl Time"])?,
            module: header.position(&["Module"]),
            calls: header.position(&["# of Calls"]),
            inclusive: header.position(&["Incl Time"]),
        })
    }
}

/// Some rows, and the text of their names.
pub(super) struct TabBatch {
    pub(super) rows: Vec<TabRow>,
    pub(super) names: String,
}

impl TabBatch {
    pub(super) const ROWS: usize = 1024;

    pub(super) fn new() -> Self {
        Self { rows: Vec::with_capacity(Self::ROWS), names: String::with_capacity(64 * Self::ROWS) }
    }
}

pub(super) struct TabRow {
    pub(super) line: u64,
    /// Rows are lost between the one before and this one.
    pub(super) follows_loss: bool,
    pub(super) depth: Option<usize>,
    /// The exclusive time and the calls.
    pub(super) weights: Result<[Decimal; 2], Cause>,
    pub(super) inclusive: Option<Decimal>,
    /// Where `module!function` lies in the batch's names, and where its function starts.
    name: Range<usize>,
    function: usize,
}

impl TabRow {
    /// Its name among the `names` of its batch. A root's module means nothing.
    pub(super) fn name<'a>(&self, names: &'a str, is_root: bool) -> &'a str {
        &names[if is_root { self.function } else { self.name.start }..self.name.end]
    }
}

pub(super) struct TabParser {
    pub(super) at: Positions,
    pub(super) locale: Locale,
    /// Rows have been lost since the last one.
    pub(super) follows_loss: bool,
}

impl TabParser {
    /// Adds the row at `line` to `batch`.
    pub(super) fn parse(&mut self, line: u64, cells: Cells, batch: &mut TabBatch) {
        let depth =
            self.locale.count(cells.get(self.at.depth)).ok().filter(|depth| depth.places == 0);
        let depth = depth.and_then(|depth| usize::try_from(depth.digits).ok());
        let weights =
            depth.ok_or("Depth is no whole number from 0 up").and_then(|_| self.weights(cells));
        let inclusive = self.locale.count(cells.get(self.at.inclusive)).ok();
        let TabBatch { rows, names } = batch;
        let start = names.len();
        let module = from_csv_cell(cells.get(self.at.module));
        if !module.is_empty() {
            names.push_str(module);
            names.push('!');
        }
        let function = names.len();
        names.push_str(from_csv_cell(cells.get(self.at.function)));
        let follows_loss = std::mem::take(&mut self.follows_loss);
        rows.push(TabRow {
            line,
            follows_loss,
            depth,
            weights,
            inclusive,
            name: start..names.len(),
            function,
        });
    }

    fn weights(&mut self, cells: Cells) -> Result<[Decimal; 2], Cause> {
        if cells.count() <= self.at.exclusive {
            return Err("the row is short of columns");
        }
        let time = cells.get(self.at.exclusive);
        // Times are whole as a rule, but a point may well be a decimal one.
        let time =
            if time.contains('.') { self.locale.number(time) } else { self.locale.count(time) };
        let calls = Some(cells.get(self.at.calls)).filter(|calls| !calls.is_empty());
        Ok([time?, self.locale.count(calls.unwrap_or("0"))?])
    }
}
