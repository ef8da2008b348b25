//! What the columns of a table mean. Their names decide that, and never their order.

use stackpipe_model::{Column, Decimal, Place, Result, limits};
use stackpipe_text::escape::from_csv_cell;
use stackpipe_text::{CUT_ROW, Cause, Cells, Header, Locale, Table};

use crate::rows::weights::{default_rank, has_word, is_amount};
use crate::rows::{
    DEFAULT_WEIGHT, LABEL_PREFIX, LEAF, STACK, START, TASK, UNIT_SUFFIXES, snake_case,
};

/// A table of events, as `etl-decode --stacks` writes it, has its time and one of these columns.
const EVENT_COLUMNS: [&str; 3] = ["provider", "name", "fields"];
const EVENT_TIME: &str = "time_ns";

/// Numbers that name or place a row, or that do not add up.
const OTHER_WORDS: &str = "index unnamed id rank row line no number depth level address timestamp \
    stamp start end date year run percent pct share ratio mean avg average min max";

/// The positions of the columns.
#[derive(Clone)]
pub(super) struct ColumnRoles {
    width: usize,
    pub(super) stack: usize,
    leaf: Option<usize>,
    pub(super) start: Option<usize>,
    pub(super) labels: Vec<(usize, String)>,
    /// The default comes first. With none, each row is one event.
    pub(super) weights: Vec<usize>,
    pub(super) locale: Locale,
}

impl ColumnRoles {
    pub(super) fn of(table: &Table) -> Result<Self> {
        let header = &table.header;
        let names: Vec<_> = header.names.iter().map(|name| snake_case(name)).collect();
        let has_all = |wanted: &[&str]| wanted.iter().all(|it| names.iter().any(|name| name == it));
        let is_events = has_all(&[EVENT_TIME]) && EVENT_COLUMNS.iter().any(|it| has_all(&[it]));
        let start = if is_events { EVENT_TIME } else { START };
        // We write a profile's columns under whatever names they have.
        let is_ours = has_all(&TASK) && has_all(&[LEAF]);
        let numeric = numeric_columns(table);
        let mut labels = Vec::new();
        let mut weights = Vec::new();
        for (at, name) in names.iter().enumerate() {
            let has_unit = UNIT_SUFFIXES.iter().any(|(_, suffix)| name.ends_with(suffix));
            let is_time = ["start_", "end_", "timestamp"].iter().any(|it| name.starts_with(it));
            let is_share = header.names[at].contains(['%', '#']) && !has_word(name, "calls");
            if let Some(key) = name.strip_prefix(LABEL_PREFIX) {
                labels.push((at, key.into()));
            } else if TASK.contains(&name.as_str()) || is_events && name == "name" {
                labels.push((at, name.clone()));
            } else if is_events || [STACK, LEAF, START, DEFAULT_WEIGHT, ""].contains(&name.as_str())
            {
                continue;
            } else if !numeric[at] {
                labels.push((at, name.clone()));
            } else if is_time || is_share || has_word(name, OTHER_WORDS) && !has_unit {
                continue;
            } else if is_amount(name) || is_ours {
                weights.push(at);
            } else {
                labels.push((at, name.clone()));
            }
        }
        let stated = stated_default(table);
        weights.sort_by_key(|&at| (names[at] != stated, default_rank(&names[at])));
        if weights.is_empty() && !is_events {
            return Err(Place::Whole.invalid(
                "no column holds weights; call the one that does `samples`, or end its name in \
                 `_count`, `_ns` or `_bytes`",
            ));
        }
        Ok(Self {
            width: names.len(),
            stack: header.position(&[STACK]).unwrap_or_default(),
            leaf: header.position(&[LEAF]),
            start: header.position(&[start]),
            locale: table.locale(&weights),
            labels,
            weights,
        })
    }

    /// The profile's columns.
    pub(super) fn columns(&self, header: &Header) -> Vec<Column> {
        if self.weights.is_empty() {
            return vec![Column::new("count", Column::COUNT)];
        }
        self.weights.iter().map(|&at| column(&snake_case(&header.names[at]))).collect()
    }

    /// Replaces `weights` with those of the row, and returns its time.
    pub(super) fn numbers(
        &mut self,
        cells: Cells,
        weights: &mut Vec<Decimal>,
    ) -> std::result::Result<i64, Cause> {
        cells.check(self.stack, self.width)?;
        if cells.is_unended && self.has_lost_leaf(cells) {
            return Err(CUT_ROW);
        }
        weights.clear();
        for &at in &self.weights {
            weights.push(self.locale.number(cells.get(at))?);
        }
        if weights.is_empty() {
            weights.push(1.into());
        }
        let time = self.start.map_or(Ok(0.into()), |at| self.locale.count(cells.get(at)))?;
        Ok(time.whole().clamp(-limits::TIME_NS, limits::TIME_NS))
    }

    /// Whether the row ends in a stack that does not end in the row's leaf.
    fn has_lost_leaf(&self, cells: Cells) -> bool {
        let leaf = from_csv_cell(cells.get(self.leaf));
        self.stack + 1 == self.width
            && !crate::rows::unescape(cells.get(self.stack)).ends_with(leaf)
    }
}

/// The name of the default weight, as the first row that has one gives it; else empty.
fn stated_default(table: &Table) -> String {
    let column = table.header.position(&[DEFAULT_WEIGHT]);
    let mut name = String::new();
    table.peek(|cells| {
        if name.is_empty() {
            name = snake_case(cells.get(column));
        }
    });
    name
}

/// For each column, whether one of the first rows has a number in it, or there are no rows.
fn numeric_columns(table: &Table) -> Vec<bool> {
    let mut has_rows = false;
    let mut numeric = vec![false; table.header.names.len()];
    table.peek(|cells| {
        has_rows = true;
        for (at, is_numeric) in numeric.iter_mut().enumerate() {
            *is_numeric |= Locale::default().count(cells.get(at)).is_ok();
        }
    });
    if !has_rows {
        numeric.fill(true);
    }
    numeric
}

fn column(name: &str) -> Column {
    let mut units = UNIT_SUFFIXES.iter();
    let named =
        units.find_map(|(unit, suffix)| Some(Column::new(name.strip_suffix(suffix)?, unit)));
    named.unwrap_or_else(|| {
        Column::new(name, if name == "bytes" { Column::BYTES } else { Column::COUNT })
    })
}
