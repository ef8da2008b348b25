//! Writes the table as Parquet, with the columns of the text tables.

use std::io::Write;

use hashbrown::HashMap;
use stackpipe_model::{LabelValue, Profile, Result, Sample, Tables};

use super::write::WrittenColumns;
use super::{LEAF, STACK};
use crate::WriteOptions;
use crate::labels::{self, CPU, PID, PROCESS, THREAD, TID, Value};
use crate::parquet_table::{ByteArray, Cell, ColumnType, ParquetTable};
use crate::path::StackPath;

pub(super) fn write(
    profile: &mut Profile,
    options: &WriteOptions,
    out: &mut dyn Write,
) -> Result<()> {
    let layout = WrittenColumns::new(profile, options);
    let Profile { schema, tables, rows, .. } = profile;
    let label_types: Vec<_> = layout.keys.iter().map(|key| label_type(tables, key)).collect();
    let weight_types = layout.weights.iter().map(|&column| match schema.columns[column].decimals {
        0 => ColumnType::Signed,
        _ => ColumnType::Float,
    });
    let time_type = layout.has_time.then_some(ColumnType::Signed);
    let types = label_types.iter().copied().chain(time_type).chain(weight_types);
    let mut columns: Vec<_> = layout.names.iter().cloned().zip(types).collect();
    columns.extend([(LEAF.into(), ColumnType::Text), (STACK.into(), ColumnType::TextList)]);

    let mut table = ParquetTable::new(&columns)?;
    let names = tables.frames.values().iter().map(|frame| tables.texts[frame.function].into());
    let names: Vec<ByteArray> = names.collect();
    let mut cells_by_origin = HashMap::new();
    let mut path = StackPath::default();
    for &row in &layout.rows {
        let sample = &rows.samples[row as usize];
        let origin = (sample.process, sample.thread, sample.cpu, sample.labels);
        let cells = cells_by_origin
            .entry(origin)
            .or_insert_with(|| label_cells(tables, sample, &layout.keys, &label_types));
        cells.iter().for_each(|cell| table.push(cell.clone()));
        if layout.has_time {
            table.push(Cell::Integer(sample.time));
        }
        for &column in &layout.weights {
            let weight = rows.values(row as usize)[column];
            table.push(match schema.columns[column].decimals {
                0 => Cell::Integer(weight),
                decimals => Cell::Float(weight as f64 / 10f64.powi(decimals as i32)),
            });
        }
        path.move_to(tables, sample.stack, |_| {});
        let stack = path.stacks.iter().map(|&stack| &names[tables.stacks.frame(stack).index()]);
        table.push(stack.clone().next_back().cloned().map_or(Cell::Null, Cell::Shared));
        table.push_list(stack);
        table.end_row(out)?;
    }
    table.finish(out)
}

/// A label is a column of numbers unless it is a text somewhere.
fn label_type(tables: &Tables, key: &str) -> ColumnType {
    let all = tables.labels.values().iter().flatten();
    let mut own = all.filter(|label| &tables.texts[label.key] == key);
    match key {
        PID | TID | CPU => ColumnType::Signed,
        PROCESS | THREAD => ColumnType::Text,
        _ if own.any(|label| matches!(label.value, LabelValue::Text(_))) => ColumnType::Text,
        _ => ColumnType::Signed,
    }
}

fn label_cells(
    tables: &Tables,
    sample: &Sample,
    keys: &[String],
    types: &[ColumnType],
) -> Vec<Cell> {
    let cell = |(key, &column_type): (&String, &ColumnType)| {
        let value = labels::of(tables, sample).find(|label| label.0 == key).map(|label| label.1);
        match (value, column_type) {
            (Some(Value::Text(text)), ColumnType::Text) => Cell::Shared(text.into()),
            (Some(Value::Number(number, _)), ColumnType::Text) => {
                Cell::Shared(number.to_string().as_str().into())
            }
            (Some(Value::Number(number, _)), _) => Cell::Integer(number),
            // The types of the task's columns are fixed, so that any two files make one table.
            (Some(Value::Text(_)) | None, _) => Cell::Null,
        }
    };
    keys.iter().zip(types).map(cell).collect()
}
