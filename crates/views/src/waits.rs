//! Time off the CPU: where threads waited, where they lacked a CPU, and who woke them.

use hashbrown::HashMap;
use stackpipe_model::{
    Class, Column, Event, EventBatch, FrameId, FrameKind, LabelsId, Needs, Note, NoteKind,
    ProcessId, Recording, Result, Sample, StackId, Tables,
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
    start: |_, recording, _| Waits::start(WaitView::Blocked, recording),
};

pub(crate) const READY: ViewEntry = ViewEntry {
    name: "ready",
    title: "Ready time",
    about: "time in which a thread could have run, but had no CPU",
    columns: &[("ready", Column::NANOSECONDS)],
    ranking: ViewRanking::by(&["process", "site"]),
    start: |_, recording, _| Waits::start(WaitView::Ready, recording),
    ..BLOCKED
};

pub(crate) const WAKERS: ViewEntry = ViewEntry {
    name: "wakers",
    title: "Wakers",
    about: "time spent waiting, by the stack that waited and then the stack that woke it",
    ranking: ViewRanking::by(&["process", "site", "waker"]),
    class: Class::Ready,
    needs: |_| Needs { wakers: true, ..Needs::with_stacks(Scheduler::classes()) },
    start: |_, recording, _| Waits::start(WaitView::Wakers, recording),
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

/// The spans that are turned into samples together.
const SPANS_AT_A_TIME: usize = 96;

/// A stack that waited, and the one that woke it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Pair {
    wait: StackId,
    waker: StackId,
    /// That of the waker; none for a DPC.
    process: Option<ProcessId>,
}

impl Pair {
    #[inline]
    fn new(wait: StackId, waker: Waker, tables: &Tables) -> Self {
        let process = (!waker.from_dpc).then(|| tables.threads[waker.thread].process);
        Self { wait, waker: waker.stack, process }
    }
}

struct Waits {
    kind: WaitView,
    scheduler: Scheduler,
    warning: Option<Note>,
    any_time: bool,
    spans: Vec<Span>,
    samples: SpanSamples,
    joined: HashMap<Pair, StackId>,
    /// The frame between the two stacks, by [`Pair::process`].
    joints: HashMap<Option<ProcessId>, FrameId>,
    /// Scratch space for the frames that follow a wait's.
    leaf_first: Vec<FrameId>,
}

impl Waits {
    fn start(kind: WaitView, recording: &Recording) -> Result<Box<dyn View>> {
        Ok(Box::new(Self {
            kind,
            scheduler: Scheduler::new(recording),
            warning: if kind == WaitView::Wakers { None } else { wakeup_warning(recording) },
            any_time: false,
            spans: Vec::new(),
            samples: SpanSamples::default(),
            joined: HashMap::new(),
            joints: HashMap::new(),
            leaf_first: Vec::new(),
        }))
    }

    fn push_spans(&mut self, out: &mut Output) {
        let mut spans = std::mem::take(&mut self.spans);
        if self.kind == WaitView::Wakers {
            self.fetch_wakers(&spans, out.tables);
        }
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

    /// Brings what the waits of `spans` will need into the CPU's cache.
    fn fetch_wakers(&self, spans: &[Span], tables: &Tables) {
        for span in spans.iter().filter(|span| span.state == State::Waiting) {
            if let Some(waker) = span.waker {
                std::hint::black_box(self.joined.get(&Pair::new(span.stack, waker, tables)));
                tables.stacks.fetch(waker.stack);
            }
        }
    }

    fn with_waker(&mut self, wait: StackId, waker: Option<Waker>, tables: &mut Tables) -> StackId {
        let Some(waker) = waker else { return tables.push_marker(wait, "NO WAKE-UP RECORDED") };
        let pair = Pair::new(wait, waker, tables);
        let process = pair.process;
        *self.joined.entry(pair).or_insert_with(|| {
            let joint = *self.joints.entry(process).or_insert_with(|| {
                let name = process.map_or("DPC".into(), |process| tables.process_name(process));
                tables.named_frame(FrameKind::Marker, &format!("{}{name}", Tables::WOKEN_BY))
            });
            // What a DPC interrupted had no part in the wake-up.
            let is_wakers =
                |&frame: &_| process.is_some() || tables.frames[frame].kind == FrameKind::Kernel;
            self.leaf_first.clear();
            self.leaf_first.extend(tables.stacks.leaf_first(waker.stack).take_while(is_wakers));
            self.leaf_first.push(joint);
            // Few pairs share much more than the wait, and looking for that takes long.
            let frames = self.leaf_first.iter().rev();
            frames.fold(wait, |caller, &frame| tables.stacks.push_copy(caller, frame))
        })
    }
}

impl View for Waits {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        self.scheduler.event(event, out.tables, &mut |span| self.spans.push(span));
        if self.spans.len() >= SPANS_AT_A_TIME {
            self.push_spans(out);
        }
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
