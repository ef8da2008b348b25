//! Time off the CPU: where threads waited, where they lacked a CPU, and who woke them.

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Column, Event, EventBatch, FrameKind, LabelsId, Needs, Note, NoteKind, ProcessId,
    Recording, Result, Sample, StackId, Tables,
};
use stackpipe_scheduling::{NO_WAKEUPS, RECORD_WITH, Scheduler, Span, State, Waker};

use crate::{Output, View, ViewEntry, ViewRanking};

pub(crate) const BLOCKED: ViewEntry = ViewEntry {
    name: "blocked",
    argument: None,
    title: "Blocked time",
    about: "time spent waiting, by the stack that waited",
    columns: &[("blocked", Column::NANOSECONDS)],
    default_column: 0,
    ranking: ViewRanking::by(&["process", "reason", "site"]),
    class: Class::Switch,
    record_with: RECORD_WITH,
    needs: |_| Needs::with_stacks(Class::Switch).and(Needs::only(Scheduler::classes())),
    start: |_, recording, tables| Waits::start(WaitView::Blocked, recording, tables),
};

pub(crate) const READY: ViewEntry = ViewEntry {
    name: "ready",
    title: "Ready time",
    about: "time in which a thread could have run, but had no CPU",
    columns: &[("ready", Column::NANOSECONDS)],
    ranking: ViewRanking::by(&["process", "site"]),
    start: |_, recording, tables| Waits::start(WaitView::Ready, recording, tables),
    ..BLOCKED
};

pub(crate) const WAKERS: ViewEntry = ViewEntry {
    name: "wakers",
    title: "Wakers",
    about: "time spent waiting, by the stack that waited and then the stack that woke it",
    ranking: ViewRanking::by(&["process", "site", "waker"]),
    class: Class::Ready,
    needs: |_| Needs { wakers: true, ..Needs::with_stacks(Scheduler::classes()) },
    start: |_, recording, tables| Waits::start(WaitView::Wakers, recording, tables),
    ..BLOCKED
};

/// Makes samples of spans. A wait gets the labels `reason` and `waker`.
#[derive(Default)]
pub(crate) struct SpanSamples {
    labels: HashMap<(Option<u8>, Option<Waker>), LabelsId>,
}

impl SpanSamples {
    /// Adds `span` as a sample, unless it is empty. `labels` are for a span that is no wait.
    pub(crate) fn push(&mut self, span: &Span, stack: StackId, labels: LabelsId, out: &mut Output) {
        let duration = span.window.duration();
        if duration == 0 {
            return;
        }
        let sample = Sample {
            stack,
            process: out.tables.threads[span.thread].process,
            thread: span.thread,
            cpu: span.cpu,
            labels: if span.state == State::Waiting { self.of(span, out.tables) } else { labels },
            time: span.window.start,
            duration,
        };
        out.rows.push(sample, &[duration]);
    }

    fn of(&mut self, wait: &Span, tables: &mut Tables) -> LabelsId {
        let key = (wait.reason, wait.waker.map(|waker| Waker { stack: StackId::NONE, ..waker }));
        *self.labels.entry(key).or_insert_with(|| {
            let reason = ("reason", Span::reason_name(wait.reason).into_owned());
            let waker = wait.waker.map(|waker| ("waker", waker.title(tables)));
            let labels = [reason].into_iter().chain(waker);
            let labels = labels.map(|(key, value)| tables.text_label(key, &value)).collect();
            tables.label_set(labels)
        })
    }
}

/// The warning that waiting includes ready time, where it does.
pub(crate) fn wakeup_warning(recording: &Recording) -> Option<Note> {
    let has = |class| recording.census.count(class) > 0;
    if !has(Class::Switch) || has(Class::Ready) {
        return None;
    }
    Some(NoteKind::NotRecorded.note(NO_WAKEUPS))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum WaitView {
    Blocked,
    Ready,
    Wakers,
}

struct Waits {
    kind: WaitView,
    scheduler: Scheduler,
    warning: Option<Note>,
    any_time: bool,
    spans: Vec<Span>,
    samples: SpanSamples,
    /// By the stack that waited, and the waker's stack and process, which is none for a DPC.
    joined: HashMap<(StackId, StackId, Option<ProcessId>), StackId>,
}

impl Waits {
    fn start(kind: WaitView, recording: &Recording, tables: &Tables) -> Result<Box<dyn View>> {
        Ok(Box::new(Self {
            kind,
            scheduler: Scheduler::new(recording, tables),
            warning: if kind == WaitView::Wakers { None } else { wakeup_warning(recording) },
            any_time: false,
            spans: Vec::new(),
            samples: SpanSamples::default(),
            joined: HashMap::new(),
        }))
    }

    fn push_spans(&mut self, out: &mut Output) {
        let mut spans = std::mem::take(&mut self.spans);
        for span in spans.drain(..) {
            let stack = match (self.kind, span.state) {
                (WaitView::Blocked, State::Waiting) => span.stack,
                (WaitView::Ready, state) if state.is_ready() => span.stack,
                (WaitView::Wakers, State::Waiting) if self.scheduler.has_wakeups() => {
                    self.with_waker(span.stack, span.waker, out.tables)
                }
                _ => continue,
            };
            self.any_time |= span.window.duration() > 0;
            self.samples.push(&span, stack, LabelsId::NONE, out);
        }
        self.spans = spans;
    }

    fn with_waker(&mut self, wait: StackId, waker: Option<Waker>, tables: &mut Tables) -> StackId {
        let Some(waker) = waker else { return tables.push_marker(wait, "NO WAKE-UP RECORDED") };
        let process = (!waker.from_dpc).then(|| tables.threads[waker.thread].process);
        *self.joined.entry((wait, waker.stack, process)).or_insert_with(|| {
            // What a DPC interrupted had no part in the wake-up.
            let is_wakers =
                |&frame: &_| process.is_some() || tables.frames[frame].kind == FrameKind::Kernel;
            let frames: Vec<_> =
                tables.stacks.leaf_first(waker.stack).take_while(is_wakers).collect();
            let name = process.map_or("DPC".into(), |process| tables.process_name(process));
            let joint = tables.push_marker(wait, &format!("{}{name}", Tables::WOKEN_BY));
            tables.stacks.extend(joint, frames.into_iter().rev())
        })
    }
}

impl View for Waits {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        self.scheduler.event(event, out.tables, &mut |span| self.spans.push(span));
        self.push_spans(out);
    }

    fn finish(&mut self, out: &mut Output) -> Result<bool> {
        self.scheduler.finish(out.tables, out.ledger, &mut |span| self.spans.push(span));
        self.push_spans(out);
        out.ledger.warnings.extend(self.warning.take());
        if !self.any_time && self.scheduler.window().duration() > 0 && self.kind != WaitView::Wakers
        {
            let state = if self.kind == WaitView::Ready { "ready" } else { "waiting" };
            let why = format!("no thread was {state} between the first switch and the last");
            out.ledger.explain_empty(why);
        }
        Ok(false)
    }
}
