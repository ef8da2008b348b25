//! Writes the tables. Each name and each set of labels is turned into text once.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;

use hashbrown::HashMap;
use stackpipe_model::{Column, NoteKind, Profile, Result, Sample, StackId};
use stackpipe_text::escape::{self, csv_cell};

use super::weights::default_rank;
use super::{DEFAULT_WEIGHT, LABEL_PREFIX, LEAF, STACK, START, TASK, UNIT_SUFFIXES, snake_case};
use crate::labels::{self, Value};
use crate::path::JoinedFrames;
use crate::{WriteOptions, order, output};

pub(super) fn csv(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let layout = WrittenColumns::new(profile, options);
    let tables = &profile.tables;
    let leaves = output::frame_names(tables, |name| escape::csv(name).into());
    let names = output::frame_names(tables, |name| super::escape(name).replace('"', "\"\"").into());
    let before = |name: &str| if name == TASK[0] { "" } else { "," }.into();
    let label = |value| match value {
        Some(Value::Text(text)) => escape::csv(text),
        Some(Value::Number(number, _)) => number.to_string(),
        None => String::new(),
    };
    let mut joined = JoinedFrames::default();
    let mut header = layout.names.join(",");
    let mut before_leaf = String::from(",");
    if let Some(default) = layout.unexpected_default() {
        header = format!("{header},{DEFAULT_WEIGHT}");
        before_leaf = format!(",{default},");
    }
    output::buffered(out, |out| {
        writeln!(out, "{header},{LEAF},{STACK}")?;
        layout.write_rows(profile, out, before, label, |out, stack| {
            let text = joined.of(tables, stack, &names, ';');
            let guard = if matches!(csv_cell(text), Cow::Owned(_)) { ",\"'" } else { ",\"" };
            let leaf = &leaves[tables.stacks.frame(stack).index()];
            let parts = [before_leaf.as_str(), leaf, guard, text, "\"\n"];
            parts.iter().try_for_each(|part| out.write_all(part.as_bytes()))
        })
    })
}

pub(super) fn jsonl(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let layout = WrittenColumns::new(profile, options);
    let tables = &profile.tables;
    let string = |text: &str| serde_json::Value::from(text).to_string();
    let mut names = output::frame_names(tables, |name| string(name).into());
    names[0] = "null".into();
    let before = |name: &str| format!("{}\"{name}\":", if name == TASK[0] { '{' } else { ',' });
    let label = |value| match value {
        Some(Value::Text(text)) => string(text),
        Some(Value::Number(number, _)) => number.to_string(),
        None => "null".into(),
    };
    let leaf_key = before(LEAF);
    let stack_key = before(STACK);
    let mut joined = JoinedFrames::default();
    output::buffered(&mut escape::Json(out), |out| {
        layout.write_rows(profile, out, before, label, |out, stack| {
            let leaf = &names[tables.stacks.frame(stack).index()];
            let parts = [
                &leaf_key,
                &**leaf,
                &stack_key,
                "[",
                joined.of(tables, stack, &names, ','),
                "]}\n",
            ];
            parts.iter().try_for_each(|part| out.write_all(part.as_bytes()))
        })
    })
}

/// The columns before the leaf and the stack: labels, perhaps the time, and weights.
pub(super) struct WrittenColumns {
    pub(super) names: Vec<String>,
    pub(super) keys: Vec<String>,
    pub(super) has_time: bool,
    /// The default column comes first.
    pub(super) weights: Vec<usize>,
    pub(super) rows: Vec<u32>,
}

impl WrittenColumns {
    pub(super) fn new(profile: &mut Profile, options: &WriteOptions) -> Self {
        let Profile { schema, tables, rows, ledger } = profile;
        let sets: BTreeSet<_> = rows.samples.iter().map(|sample| sample.labels).collect();
        let sets = sets.iter().map(|&set| &tables.labels[set]);
        if sets.clone().any(|set| set.windows(2).any(|pair| pair[0].key == pair[1].key)) {
            ledger.warn(
                NoteKind::FormatLoss
                    .note("a label with several values keeps only its first; pprof keeps all"),
            );
        }
        let others: BTreeSet<_> = sets.flatten().map(|label| &tables.texts[label.key]).collect();
        let others = others.into_iter().filter(|key| !TASK.contains(key));
        let keys: Vec<String> = TASK.into_iter().chain(others).map(String::from).collect();
        let has_time = options.timeline && schema.timed;
        let mut weights: Vec<_> = (0..schema.columns.len()).collect();
        weights[..=options.column].rotate_right(1);

        let labels =
            keys[TASK.len()..].iter().map(|key| format!("{LABEL_PREFIX}{}", snake_case(key)));
        let wanted =
            TASK.into_iter().map(String::from).chain(labels).chain(has_time.then(|| START.into()));
        let wanted =
            wanted.chain(weights.iter().map(|&column| weight_name(&schema.columns[column])));
        let mut taken = HashMap::new();
        let names = wanted.map(|name| {
            match *taken.entry(name.clone()).and_modify(|it| *it += 1).or_insert(1) {
                1 => name,
                count => format!("{name}_{count}"),
            }
        });
        Self {
            names: names.collect(),
            keys,
            has_time,
            weights,
            rows: order::ordered_rows(profile, options),
        }
    }

    /// The name of the default weight, if a reader that goes by the names would take another.
    fn unexpected_default(&self) -> Option<&str> {
        let weights = &self.names[self.names.len() - self.weights.len()..];
        let (default, others) = weights.split_first()?;
        let is_outranked = others.iter().any(|other| default_rank(other) < default_rank(default));
        is_outranked.then_some(default)
    }

    /// `before` gives what precedes a column's value, `label` a label's text, and `end` writes the
    /// rest of the row.
    fn write_rows<'a, W: Write>(
        &self,
        profile: &'a Profile,
        out: &mut W,
        before: impl Fn(&str) -> String,
        label: impl Fn(Option<Value<'a>>) -> String,
        mut end: impl FnMut(&mut W, StackId) -> std::io::Result<()>,
    ) -> Result<()> {
        let before: Vec<_> = self.names.iter().map(|name| before(name)).collect();
        let label_cells = |sample: &Sample| {
            let value =
                |key| labels::of(&profile.tables, sample).find(|it| it.0 == key).map(|it| it.1);
            let cells = self
                .keys
                .iter()
                .zip(&before)
                .map(|(key, before)| before.clone() + &label(value(key)));
            cells.collect::<String>()
        };
        let mut cells_by_origin = HashMap::new();
        for &row in &self.rows {
            let sample = &profile.rows.samples[row as usize];
            let values = profile.rows.values(row as usize);
            let origin = (sample.process, sample.thread, sample.cpu, sample.labels);
            out.write_all(
                cells_by_origin.entry(origin).or_insert_with(|| label_cells(sample)).as_bytes(),
            )?;
            let weights =
                self.weights.iter().map(|&it| (values[it], profile.schema.columns[it].decimals));
            let numbers = self.has_time.then_some((sample.time, 0)).into_iter().chain(weights);
            for ((value, decimals), before) in numbers.zip(&before[self.keys.len()..]) {
                out.write_all(before.as_bytes())?;
                output::write_weight(out, value, decimals)?;
            }
            end(out, sample.stack)?;
        }
        Ok(())
    }
}

/// `samples`, `cpu_ns`, `live_bytes`.
fn weight_name(column: &Column) -> String {
    let name = snake_case(&column.name);
    let name = if name.starts_with(LABEL_PREFIX) || name == "start" {
        format!("weight_{name}")
    } else {
        name
    };
    let is_taken =
        TASK.contains(&name.as_str()) || [LEAF, STACK, DEFAULT_WEIGHT, ""].contains(&name.as_str());
    let has_suffix = UNIT_SUFFIXES.iter().any(|(_, suffix)| name.ends_with(suffix));
    match UNIT_SUFFIXES.iter().find(|(unit, _)| *unit == column.unit) {
        Some((Column::COUNT, _)) if !is_taken && !has_suffix => name,
        Some((Column::BYTES, suffix)) if name == "bytes" || name.ends_with(suffix) => name,
        Some((_, suffix)) => name + suffix,
        None => format!("{name}_{}", snake_case(&column.unit)),
    }
}
