//! What one sample stands for, for the formats that state it.

use stackpipe_model::{Column, Profile, Schema};

/// The index of the column of CPU time.
pub(crate) fn cpu_column(schema: &Schema) -> Option<usize> {
    schema.columns.iter().position(|column| *column == Column::new("cpu", Column::NANOSECONDS))
}

/// The weight in `column` of one sample, on average; none unless samples are counted.
pub(crate) fn mean(profile: &Profile, column: usize) -> Option<i64> {
    let count = Column::new("samples", Column::COUNT);
    let count = profile.schema.columns.iter().position(|column| *column == count)?;
    let mut samples = 0;
    let mut total = 0;
    // Where several events were sampled, a row has the weight of only its own.
    for (_, values) in profile.rows.iter().filter(|(_, values)| values[column] != 0) {
        samples += i128::from(values[count]);
        total += i128::from(values[column]);
    }
    let mean = (total + samples / 2).checked_div(samples)?;
    i64::try_from(mean).ok().filter(|&mean| mean > 0)
}
