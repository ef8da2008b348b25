//! Finds the weight that all runs can be compared by.

use stackpipe_model::{Column, Error, NoteKind, Profile, Result, Schema, Setting};

use crate::merge::Sampled;

/// The name of the column to compare, which all `runs` then have in one unit. Without a `wanted`
/// one it is a run's default; formats call one measure by different names, so if no name is common
/// to all, the defaults are compared.
pub(super) fn agree_on_column(
    runs: &mut [Profile],
    wanted: Option<&str>,
) -> Result<Option<String>> {
    let mut runs: Vec<_> = runs.iter_mut().filter(|run| !run.rows.is_empty()).collect();
    let pick = |run: &&mut Profile| Ok(run.schema.columns[run.schema.column(wanted)?].clone());
    let picked = runs.iter().map(pick).collect::<Result<Vec<Column>>>()?;
    let is_common = |column: &&Column| {
        let is_same = |other: &Column| other.name == column.name && other.unit == column.unit;
        runs.iter().all(|run| run.schema.columns.iter().any(is_same))
    };
    if let Some(column) = picked.iter().filter(is_common).min() {
        return Ok(Some(column.name.clone()));
    }
    let Some(first) = picked.first() else { return Ok(None) };
    for (run, column) in runs.iter_mut().zip(&picked) {
        let both = format!("{} ({}) and {} ({})", first.name, first.unit, column.name, column.unit);
        if column.unit != first.unit {
            let cause = format!("{both} are different units and cannot be compared");
            let advice = Setting::Value.to("NAME").so("for a weight that all inputs have");
            return Err(Error::Refused(cause).advise(advice));
        }
        if column.name != first.name {
            let text = format!("{both} are compared as if they measured the same");
            run.ledger.warn(NoteKind::Mismatch.note(text));
            let index = run.schema.column(wanted)?;
            run.schema.columns[index].name.clone_from(&first.name);
        }
    }
    Ok(Some(first.name.clone()))
}

/// The column to compare in the merged runs, if their sampling intervals differ.
pub(super) fn amount_of_samples(merged: &Schema) -> Result<usize> {
    if let Some(sampled) = Sampled::of(&merged.columns) {
        return Ok(sampled.amount);
    }
    let cause = "sampling intervals differ, and some runs do not say what a sample stands for, as \
                 traces and streams of one view do";
    Err(Error::Refused(cause.into()).advise(Setting::Value.to("samples").so("to compare ticks")))
}
