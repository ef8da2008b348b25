//! The time of each thread, where its samples are taken whether it runs or waits.

use stackpipe_model::{
    Class, Column, Detail, Event, EventBatch, Label, LabelValue, LabelsId, Needs, Recording,
    Result, Sample, Sampler, Tables,
};

use crate::thread_time::THREAD_TIME;
use crate::{Output, View, ViewEntry, ViewOptions, weight};

/// What [`THREAD_TIME`] is for such a recording. A label tells the state, and not a leaf, so that
/// functions keep their own time.
pub(crate) const SAMPLED_TIME: ViewEntry = ViewEntry {
    columns: &[("wall", Column::NANOSECONDS), ("samples", Column::COUNT)],
    class: Class::ExternalSample,
    record_with: "dotnet-trace collect",
    needs: |_| Needs::with_stacks(Class::Sample | Class::ExternalSample),
    start,
    ..THREAD_TIME
};

struct SampledTime {
    running: LabelsId,
    external: LabelsId,
}

fn start(_: &ViewOptions, recording: &Recording, tables: &mut Tables) -> Result<Box<dyn View>> {
    let states = match recording.sampler {
        Sampler::Runtime => ["managed", "external"],
        _ => ["running", "off CPU"],
    };
    let [running, external] = states.map(|state| {
        let key = tables.texts.intern("state");
        let value = LabelValue::Text(tables.texts.intern(state));
        tables.label_set(vec![Label { key, value }])
    });
    Ok(Box::new(SampledTime { running, external }))
}

impl View for SampledTime {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        let (labels, period_ns) = match event.detail {
            Detail::Sample { period_ns, .. } => (self.running, period_ns),
            Detail::ExternalSample { period_ns } => (self.external, period_ns),
            _ => return,
        };
        let duration = weight(period_ns);
        let sample = Sample { labels, duration, ..out.sample_of(event) };
        out.rows.push(sample, &[duration, 1]);
    }
}
