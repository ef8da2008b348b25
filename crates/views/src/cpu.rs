//! Where CPU time went, from the profiling timer's samples.

use stackpipe_model::{
    Class, Column, Context, Detail, Event, EventBatch, Label, LabelValue, LabelsId, Needs, Note,
    NoteKind, Reason, Recording, Result, Sample, Sampler, Schema, Setting, Tables,
};

use crate::{Output, View, ViewEntry, ViewOptions, ViewRanking, weight};

pub(crate) const CPU: ViewEntry = ViewEntry {
    name: "cpu",
    argument: None,
    title: Schema::CPU,
    about: "CPU samples, and the time that they stand for",
    columns: &[("samples", Column::COUNT), ("cpu", Column::NANOSECONDS)],
    default_column: 0,
    ranking: ViewRanking::FUNCTIONS,
    class: Class::Sample,
    record_with: "wpr -start CPU, or xperf -on PROC_THREAD+LOADER+PROFILE -stackwalk Profile",
    needs: |options| {
        if options.idle {
            Needs::with_stacks(Class::Sample | Class::IdleSample)
        } else {
            Needs::with_stacks(Class::Sample)
        }
    },
    start,
};

/// Why a view of samples is empty if all of them are the idle thread's.
pub(crate) fn idle_left_out() -> Note {
    NoteKind::Empty
        .note("idle samples are left out")
        .advise(Setting::Idle.advice().so("to keep them"))
}

/// The warning for a recording in which the runtime took samples outside managed code.
pub fn managed_only_note(recording: &Recording) -> Option<Note> {
    if recording.sampler != Sampler::Runtime || recording.census.count(Class::ExternalSample) == 0 {
        return None;
    }
    let note = NoteKind::NotRecorded.note(
        "only samples in managed code count as CPU time, because in a nettrace, time in native \
         calls cannot be told from waiting",
    );
    Some(note.advise(Setting::View.to("thread-time").so("to see all samples")))
}

/// The labels of samples in each [`Context`].
pub(crate) struct ContextLabels([LabelsId; 3]);

impl ContextLabels {
    pub(crate) fn new(tables: &mut Tables) -> Self {
        Self([Context::Thread, Context::Dpc, Context::Isr].map(|context| {
            let key = tables.texts.intern(Context::LABEL);
            let value = context.label().map(|value| LabelValue::Text(tables.texts.intern(value)));
            tables.label_set(value.map(|value| Label { key, value }).into_iter().collect())
        }))
    }

    pub(crate) fn of(&self, context: Context) -> LabelsId {
        self.0[context as usize]
    }
}

struct CpuSamples {
    labels: ContextLabels,
    idle_left_out: u64,
    managed_only: Option<Note>,
}

fn start(
    options: &ViewOptions,
    recording: &Recording,
    tables: &mut Tables,
) -> Result<Box<dyn View>> {
    let idle_left_out = if options.idle { 0 } else { recording.census.count(Class::IdleSample) };

    let labels = ContextLabels::new(tables);
    Ok(Box::new(CpuSamples { labels, idle_left_out, managed_only: managed_only_note(recording) }))
}

impl View for CpuSamples {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        if let Detail::Sample { count, period_ns, context } = event.detail {
            let sample = Sample { labels: self.labels.of(context), ..out.sample_of(event) };
            let time = weight(period_ns.saturating_mul(count.into()));
            out.rows.push(sample, &[count.into(), time]);
        }
    }

    fn finish(&mut self, out: &mut Output) -> Result<bool> {
        if self.idle_left_out > 0 {
            out.ledger.drop_weight(Reason::Idle, self.idle_left_out as i64);
            out.ledger.if_empty.insert(idle_left_out());
        }
        out.ledger.warnings.extend(self.managed_only.take());
        Ok(false)
    }
}
