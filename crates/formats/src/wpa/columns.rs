//! What the columns of a WPA table mean. Their choice and order is the user's.

use stackpipe_model::{Column, Context, Decimal, Place, Result, Sample, Schema, Tables, limits};
use stackpipe_text::{Cause, Cells, Header, Locale, Table, nanosecond_shift};

use crate::labels::{self, Value};

pub(super) const LINE: &str = "Line #";

/// How the headers of weights that add up begin, and the name of each as a column.
const WEIGHTS: [(&str, &str); 8] = [
    ("weight", "cpu"),
    ("cpu usage", "cpu"),
    ("waits", "waits"),
    ("ready", "ready"),
    ("duration", "duration"),
    ("disk service time", "disk"),
    ("impacting size", "impacting"),
    ("size", "size"),
];

/// The position of the stack column. A table of switches has two, and the first is the waiter's.
pub(super) fn stack(header: &Header) -> Option<usize> {
    const NAMES: [&str; 9] = [
        "Stack",
        "New Thread Stack",
        "NewThreadStack",
        "Commit Stack",
        "Stack (Frame Tags)",
        "Ready Thread Stack",
        "ReadyThreadStack",
        "Alloc Stack",
        "Create Stack",
    ];
    header.position(&NAMES)
}

/// How to read one weight.
#[derive(Clone, Copy)]
enum WeightCell {
    /// Each row is one sample.
    One,
    Count(usize),
    /// The column, and the power of ten that gives nanoseconds.
    Time(usize, u32),
    /// The column, and the bytes in its unit.
    Size(usize, i64),
}

#[derive(Clone)]
pub(super) struct WpaColumns {
    pub(super) stack: usize,
    /// The columns that hold measures or the number of the line, and so group nothing.
    pub(super) numeric: Vec<usize>,
    pub(super) module: Option<usize>,
    pub(super) function: Option<usize>,
    width: usize,
    process: Option<usize>,
    pid: Option<usize>,
    tid: Option<usize>,
    thread: Option<usize>,
    cpu: Option<usize>,
    context: Option<usize>,
    time: Option<WeightCell>,
    weights: Vec<WeightCell>,
    pub(super) locale: Locale,
}

impl WpaColumns {
    pub(super) fn of(table: &Table, is_tree: bool) -> Result<(Self, Schema)> {
        let header = &table.header;
        let count = match header.position(&["Count", "Count Sum"]) {
            Some(at) => Some(WeightCell::Count(at)),
            None if is_tree => None,
            None => Some(WeightCell::One),
        };
        let mut weights = Vec::from_iter(count);
        let mut schema =
            Schema::new(Vec::from_iter(count.map(|_| Column::new("samples", Column::COUNT))));
        let mut time = None;
        let mut numeric = Vec::new();
        for (at, title) in header.names.iter().map(|title| title.to_lowercase()).enumerate() {
            let measure = measure(at, &title);
            let is_count = title == "count" || title == "count sum";
            if measure.is_some() || is_count || title.starts_with('%') {
                numeric.push(at);
            }
            let Some((weight, unit)) = measure else { continue };
            let name = WEIGHTS.iter().find(|(start, _)| title.starts_with(start)).map(|it| it.1);
            if let Some(name) = name.filter(|&name| schema.column(Some(name)).is_err()) {
                schema.columns.push(Column::new(name, unit));
                weights.push(weight);
            } else if title.starts_with("timestamp") && !is_tree {
                time = Some(weight);
            }
        }
        if weights.is_empty() {
            return Err(
                Place::Whole.invalid("the tree has no weights; add the Count column in WPA")
            );
        }
        schema.timed = time.is_some();
        // In a table of waits or sizes, the count of rows is not what the reader came for.
        schema.default_column = (1..weights.len())
            .find(|&it| schema.columns[it].name != "cpu")
            .filter(|_| count.is_some())
            .unwrap_or(0);
        let columns = Self {
            stack: stack(header).unwrap_or_default(),
            module: header.position(&["Module"]),
            function: header.position(&["Function"]),
            width: header.names.len(),
            process: header.position(&[
                "Process",
                "New Process",
                "NewProcess",
                "Process Name",
                "New Process Name",
            ]),
            pid: header.position(&["Process ID", "PID"]),
            tid: header.position(&["Thread ID", "ThreadID", "TID", "New Thread Id", "NewThreadId"]),
            thread: header.position(&["Thread Name", "New Thread Name"]),
            cpu: header.position(&["CPU"]),
            context: header.position(&["DPC/ISR"]),
            locale: table.locale(&numeric),
            numeric: numeric.into_iter().chain(header.position(&[LINE])).collect(),
            time,
            weights,
        };
        Ok((columns, schema))
    }

    /// Replaces `weights` with those of the row, and returns its time.
    pub(super) fn numbers(
        &mut self,
        cells: Cells,
        weights: &mut Vec<Decimal>,
    ) -> std::result::Result<i64, Cause> {
        cells.check(self.stack, self.width)?;
        weights.clear();
        for weight in &self.weights {
            weights.push(weight.read(cells, &mut self.locale)?);
        }
        let time = self.time.map_or(Ok(0.into()), |time| time.read(cells, &mut self.locale))?;
        Ok(time.whole().clamp(-limits::TIME_NS, limits::TIME_NS))
    }

    /// The labels of a row whose cells `cell` gives.
    pub(super) fn origin<'a>(
        &self,
        tables: &mut Tables,
        cell: impl Fn(usize) -> &'a str,
    ) -> Sample {
        let cell = |at: Option<usize>| at.map_or("", &cell);
        let id = |text| Some(Value::Number(Locale::default().count(text).ok()?.digits, ""));
        let titled = cell(self.process).strip_suffix(')').and_then(|it| it.rsplit_once('('));
        let (name, pid) =
            titled.filter(|it| id(it.1).is_some()).unwrap_or((cell(self.process), cell(self.pid)));
        let context = match cell(self.context) {
            "DPC" => Context::Dpc.label(),
            "ISR" => Context::Isr.label(),
            _ => None,
        };
        let ids =
            [(labels::PID, pid), (labels::TID, cell(self.tid)), (labels::CPU, cell(self.cpu))];
        let texts = [
            (labels::PROCESS, name.trim_end()),
            (labels::THREAD, cell(self.thread)),
            (Context::LABEL, context.unwrap_or("")),
        ];
        let ids = ids
            .into_iter()
            .filter(|it| !it.1.is_empty())
            .filter_map(|(key, text)| Some((key, id(text)?)));
        labels::sample(tables, ids.chain(texts.map(|(key, text)| (key, Value::Text(text)))))
    }
}

/// The time or size in column `at`, if its lower-case `title` ends in a unit and is that of a sum.
fn measure(at: usize, title: &str) -> Option<(WeightCell, &'static str)> {
    let (name, unit) = title.trim_end_matches(" sum").strip_suffix(')')?.rsplit_once('(')?;
    if name.split(' ').any(|word| matches!(word, "max" | "min" | "avg")) {
        return None;
    }
    let short_unit = if unit == "bytes" { "b".into() } else { unit.replace("ib", "b") };
    let power = ["b", "kb", "mb", "gb"].iter().position(|&it| it == short_unit);
    if let Some(power) = power {
        return Some((WeightCell::Size(at, 1 << (10 * power)), Column::BYTES));
    }
    Some((WeightCell::Time(at, nanosecond_shift(unit)?), Column::NANOSECONDS))
}

impl WeightCell {
    fn read(self, cells: Cells, locale: &mut Locale) -> std::result::Result<Decimal, Cause> {
        match self {
            Self::One => Ok(1.into()),
            // A count is whole, whatever mark the other columns use.
            Self::Count(at) => Locale::default().count(cells.get(at)),
            Self::Time(at, _) | Self::Size(at, _)
                if at < cells.count() && cells.get(at).is_empty() =>
            {
                Ok(0.into())
            }
            Self::Time(at, shift) => Decimal::parse_scaled(&locale.plain(cells.get(at))?, shift, 0),
            Self::Size(at, 1) => locale.count(cells.get(at)),
            Self::Size(at, unit) => {
                let bytes = locale.number(cells.get(at))?.billionths() * i128::from(unit)
                    / Decimal::from(1).billionths();
                i64::try_from(bytes)
                    .map(Decimal::from)
                    .map_err(|_| "a size does not fit in 64 bits")
            }
        }
    }
}
