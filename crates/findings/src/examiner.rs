//! The one pass over the events of a recording.

use stackpipe_model::{
    Class, Classes, Detail, Event, EventBatch, Events, Needs, Recording, Result, Selected,
    StackCensus, Window, limits,
};
use stackpipe_scheduling::Scheduler;

use crate::evidence::{Evidence, NameFrames, SelectedProcess};
use crate::history::History;
use crate::samples::{CpuSamples, Tick};
use crate::sections::{Reading, SECTIONS, Section};
use crate::{Finding, TraceSummary, hot_code};

/// The events that an [`Examiner`] reads.
pub fn needs() -> Needs {
    let shared = Needs::with_stacks(Class::Sample).and(Needs::only(Scheduler::classes()));
    SECTIONS.iter().map(|section| (section.needs)()).fold(shared, Needs::and).with_unselected()
}

/// What a stream must carry so that the commands of the findings run on it too.
pub fn stream_needs() -> Needs {
    let needs = needs();
    Needs { stacks: needs.classes, start_routines: true, ..needs }
}

/// Examines one recording. Its events must have been opened with [`needs`], or with more.
pub struct Examiner {
    selected: Selected,
    scheduler: Scheduler,
    history: History,
    samples: CpuSamples,
    stacks: StackCensus,
    sections: Vec<RunningSection>,
}

struct RunningSection {
    classes: Classes,
    section: Box<dyn Section>,
}

impl Examiner {
    /// An examiner of `events`, none of which has been read yet.
    pub fn new(events: &mut Events) -> Result<Self> {
        let mut sections = Vec::new();
        for entry in SECTIONS {
            let section = (entry.start)(&events.recording, &mut events.tables)?;
            sections.push(RunningSection { classes: (entry.needs)().classes, section });
        }
        Ok(Self {
            selected: events.recording.selected(),
            scheduler: Scheduler::new(&events.recording),
            history: History::default(),
            samples: CpuSamples::default(),
            stacks: StackCensus::default(),
            sections,
        })
    }

    /// Reads `batch`, the latest of `events`.
    pub fn read(&mut self, batch: &EventBatch, events: &mut Events) {
        let Events { tables, ledger, .. } = events;
        let wanted: Classes = self.sections.iter().flat_map(|running| running.classes).collect();
        for event in &batch.events {
            self.scheduler.event(event, tables, &mut |span| self.history.add(span));
            let is_idle = tables.threads[event.thread].is_idle();
            let class = event.detail.class(is_idle);
            if class == Class::Sample
                && self.selected.window().contains(event.time)
                && self.selected.thread(tables, event.thread)
            {
                self.add_sample(event, is_idle);
            }
            if !wanted.contains(class) {
                continue;
            }
            let mut reading = Reading { batch, tables, ledger, selected: &mut self.selected };
            for running in self.sections.iter_mut().filter(|it| it.classes.contains(class)) {
                running.section.event(event, &mut reading);
            }
        }
    }

    fn add_sample(&mut self, event: &Event, is_idle: bool) {
        let Detail::Sample { count, period_ns, .. } = event.detail else { return };
        let cpu_ns = period_ns.saturating_mul(count.into()).min(limits::TIME_NS as u64) as i64;
        self.samples
            .add(event.thread, Tick { time: event.time, cpu_ns, stack: event.stack, count });
        if !is_idle {
            self.stacks.count(event.stack_state);
        }
    }

    /// What was found, once all of `events` are read. A table gets at most `rows` rows; with none,
    /// what fits a screen.
    pub fn finish(
        mut self,
        events: &mut Events,
        rows: Option<usize>,
        name_frames: NameFrames,
    ) -> Result<TraceSummary> {
        let Events { recording, tables, ledger, .. } = events;
        self.scheduler.finish(tables, ledger, &mut |span| self.history.add(span));
        self.stacks.warn(ledger);
        let mut evidence = Evidence {
            window: examined_window(recording),
            processes: SelectedProcess::all(recording, tables),
            recording,
            tables,
            ledger,
            samples: self.samples,
            history: self.history,
            rows,
            name_frames,
        };
        if evidence.window.duration() == 0 {
            evidence.ledger.explain_empty("the selected time lies outside the trace");
        }
        let mut summary = TraceSummary::new(&evidence);
        for running in self.sections {
            running.section.finish(&mut evidence, &mut summary)?;
        }
        hot_code::add_to_causes(&mut summary.findings, &mut evidence);
        summary.findings.sort_by_key(Finding::rank);
        Ok(summary)
    }
}

/// The selected part of `recording`, with the moment of its last record.
pub(crate) fn examined_window(recording: &Recording) -> Window {
    let whole = Window { end: recording.span.end.saturating_add(1), ..recording.span };
    whole.overlap(recording.selected().window())
}
