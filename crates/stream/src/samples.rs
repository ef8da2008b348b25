//! Batches of samples, as packed columns.

use stackpipe_model::{Rows, Sample};

use crate::checked::{Checked, checked_time, decode_cpu, encode_cpu};
use crate::generated as wire;
use crate::ids::Ids;

pub(crate) fn encode(Rows { samples, values }: Rows) -> wire::Samples {
    let column = |value: fn(&Sample) -> u32| samples.iter().map(value).collect();
    let mut last_time = 0;
    let mut time_deltas = Vec::with_capacity(samples.len());
    for sample in &samples {
        time_deltas.push(sample.time.wrapping_sub(last_time));
        last_time = sample.time;
    }
    wire::Samples {
        stacks: column(|sample| sample.stack.0),
        processes: column(|sample| sample.process.0),
        threads: column(|sample| sample.thread.0),
        cpus: column(|sample| encode_cpu(sample.cpu)),
        label_sets: column(|sample| sample.labels.0),
        time_deltas,
        durations: samples.iter().map(|sample| sample.duration.max(0) as u64).collect(),
        values,
    }
}

/// The samples of `chunk`, each with `width` weights.
pub(crate) fn decode(chunk: wire::Samples, ids: &Ids, width: usize) -> Checked<Rows> {
    let count = chunk.stacks.len();
    let lengths = [
        chunk.processes.len(),
        chunk.threads.len(),
        chunk.cpus.len(),
        chunk.label_sets.len(),
        chunk.time_deltas.len(),
        chunk.durations.len(),
    ];
    let has_all_values = count.checked_mul(width) == Some(chunk.values.len());
    if !has_all_values || lengths.iter().any(|&length| length != count) {
        return Err("the columns of its samples differ in length");
    }
    let mut samples = Vec::with_capacity(count);
    let mut time = 0i64;
    for at in 0..count {
        time = checked_time(time.wrapping_add(chunk.time_deltas[at]))?;
        samples.push(Sample {
            stack: ids.stacks.get(chunk.stacks[at])?,
            process: ids.processes.get(chunk.processes[at])?,
            thread: ids.threads.get(chunk.threads[at])?,
            cpu: decode_cpu(chunk.cpus[at], u16::MAX)?,
            labels: ids.labels.get(chunk.label_sets[at])?,
            time,
            duration: checked_time(time.saturating_add_unsigned(chunk.durations[at]))? - time,
        });
    }
    Ok(Rows { samples, values: chunk.values })
}
