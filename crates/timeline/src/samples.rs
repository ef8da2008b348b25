//! Puts CPU samples on their tracks.

use std::collections::BTreeMap;

use stackpipe_model::{Profile, Result};

use crate::model::{SampleTrack, TimedSample};
use crate::tracks::Tracks;

/// Adds a presented profile of the CPU view, which has kept the time of each sample.
pub(crate) fn add_samples(profile: &Profile, tracks: &mut Tracks) -> Result<()> {
    let Profile { schema, tables, rows, .. } = profile;
    let count = schema.column(Some("samples"))?;
    let cpu_time = schema.column(Some("cpu"))?;
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by_key(|(sample, _)| (sample.time, sample.cpu));

    tracks.forget_ids();
    let mut by_track = BTreeMap::<_, Vec<_>>::new();
    for (sample, values) in rows {
        let track = match sample.cpu {
            // The idle thread is on all CPUs at once.
            Some(cpu) if tables.threads[sample.thread].is_idle() => tracks.cpu(cpu)?,
            _ => tracks.thread(sample.thread, tables)?,
        };
        by_track.entry(track).or_default().push(TimedSample {
            time: sample.time,
            count: values[count],
            cpu_time: values[cpu_time],
            cpu: sample.cpu,
            stack: sample.stack,
        });
    }
    let sample_tracks: Vec<_> =
        by_track.into_iter().map(|(track, samples)| SampleTrack { track, samples }).collect();
    tracks.sink.samples(&sample_tracks, tables)
}
