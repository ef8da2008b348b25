//! Why a thread took long: it ran, it lacked a CPU, or it waited for another.

use std::collections::BTreeMap;

use stackpipe_model::units::{duration, percent};
use stackpipe_model::{Class, ProcessId, ThreadId, Window};
use stackpipe_scheduling::{CriticalPath, Span, State};

use crate::Command;
use crate::evidence::{Evidence, heaviest, total};
use crate::finding::{counted, thread_in_words};
use crate::hot_code::CodeScope;

/// A machine whose threads ran for less of its time than this had a CPU to spare.
const FULL_SHARE: f64 = 0.9;

/// What the wait reasons that people meet mean.
const REASONS: &[(&str, &str)] = &[
    ("UserRequest", "an event, a thread or another handle"),
    ("DelayExecution", "a sleep"),
    ("Executive", "the kernel, as for I/O"),
    ("WrPageIn", "a page from disk"),
    ("WrLpcReply", "the reply of another process"),
    ("WrAlertByThreadId", "a lock or a condition variable"),
    ("WrKeyedEvent", "a lock or a condition variable"),
    ("WrResource", "a lock in the kernel"),
    ("WrPushLock", "a lock in the kernel"),
];
/// No other thread ends a wait for these.
const SOLITARY_REASONS: [&str; 2] = ["DelayExecution", "WrPageIn"];

/// The time of some spans, by state.
#[derive(Default)]
pub(crate) struct TimeSplit {
    all: i64,
    running: i64,
    ready: i64,
    waiting: i64,
    by_reason: BTreeMap<Option<u8>, i64>,
}

impl TimeSplit {
    pub(crate) fn of(spans: impl Iterator<Item = Span>) -> Self {
        let mut split = Self::default();
        spans.for_each(|span| split.add(span));
        split
    }

    fn add(&mut self, span: Span) {
        let time = span.window.duration();
        self.all += time;
        match span.state {
            State::Running => self.running += time,
            State::Ready | State::Standby => self.ready += time,
            State::Waiting => {
                self.waiting += time;
                *self.by_reason.entry(span.reason).or_default() += time;
            }
            _ => {}
        }
    }

    fn main_reason(&self) -> String {
        let reason = heaviest(self.by_reason.clone()).and_then(|(reason, _)| reason);
        Span::reason_name(reason).into()
    }

    /// Such as `ran for 20 ms and waited for 1 s (UserRequest: ...)`. Tiny parts are left out.
    pub(crate) fn in_words(&self) -> String {
        let mut reason = self.main_reason();
        if let Some((_, meaning)) = REASONS.iter().find(|(name, _)| *name == reason) {
            reason = format!("{reason}: {meaning}");
        }
        let parts = [
            (self.running, format!("ran for {}", duration(self.running))),
            (self.ready, format!("lacked a CPU for {}", duration(self.ready))),
            (self.waiting, format!("waited for {} ({reason})", duration(self.waiting))),
        ];
        let notable = parts.into_iter().filter(|&(time, _)| time > self.all / 100);
        let words: Vec<_> = notable.map(|(_, words)| words).collect();
        if words.is_empty() { "has no records for that time".into() } else { words.join(" and ") }
    }
}

/// The likely cause of the time that a thread took, and what shows it.
pub(crate) struct DelayCause {
    pub(crate) sentence: Option<String>,
    pub(crate) figures: Vec<(&'static str, i64)>,
    pub(crate) command: Command,
    pub(crate) page_view: Command,
    pub(crate) code: Option<CodeScope>,
}

impl DelayCause {
    /// Explains the largest part of `split`, which is the time of `thread` in `window`.
    pub(crate) fn of(
        thread: ThreadId,
        window: Window,
        split: &TimeSplit,
        evidence: &Evidence,
    ) -> Self {
        let of_thread = |command: Command| command.thread(evidence.tables, thread).during(window);
        let states = Self {
            sentence: None,
            figures: vec![
                ("running_ns", split.running),
                ("ready_ns", split.ready),
                ("waiting_ns", split.waiting),
            ],
            command: of_thread(Command::new("cswitch-stats").flags("--reasons")),
            page_view: of_thread(Command::top("thread-time")),
            code: None,
        };
        if split.running >= split.waiting.max(split.ready) {
            states.by_running(thread, window, evidence)
        } else if split.ready > split.waiting {
            Self { sentence: who_had_the_cpus(thread, window, evidence), ..states }
        } else if evidence.has(Class::Ready) {
            states.by_critical_path(thread, window, evidence)
        } else if SOLITARY_REASONS.contains(&split.main_reason().as_str()) {
            states
        } else {
            states.by_what_ran(thread, window, split, evidence)
        }
    }

    fn by_running(self, thread: ThreadId, window: Window, evidence: &Evidence) -> Self {
        let samples = evidence.samples.count(&[thread], window);
        if samples == 0 {
            return self;
        }
        let cause = self.pointing_to_code(thread, window, evidence);
        Self {
            sentence: Some(format!("It has {}.", counted(samples as usize, "sample"))),
            figures: vec![("samples", samples)],
            command: cause.page_view.clone(),
            ..cause
        }
    }

    fn by_critical_path(self, thread: ThreadId, window: Window, evidence: &Evidence) -> Self {
        let tables = &*evidence.tables;
        let mut path = CriticalPath::new(thread, window);
        let mut by_thread = BTreeMap::<_, TimeSplit>::new();
        while let Some(span) = path.next(&evidence.history) {
            by_thread.entry((tables.threads[span.thread].tid, span.thread)).or_default().add(span);
        }
        let own_wait = by_thread.remove(&(tables.threads[thread].tid, thread)).map(|it| it.waiting);
        let other =
            heaviest(by_thread.iter().map(|(&(_, other), split)| ((other, split), split.all)));
        let Some(((other, split), time)) = other.filter(|&(_, time)| Some(time) >= own_wait) else {
            return Self { sentence: how_waits_ended(thread, window, evidence), ..self };
        };
        let sentence = format!(
            "By the critical path, {} of that went to {}, which {}.",
            duration(time),
            thread_in_words(tables, other),
            split.in_words(),
        );
        let view = format!("critical-path:{}", tables.threads[thread].tid.unwrap_or_default());
        let cause = Self {
            sentence: Some(sentence),
            figures: vec![("path_ns", window.duration()), ("cause_ns", time)],
            command: Command::top(view).flags("--by thread").for_all_threads().during(window),
            ..self
        };
        if split.running * 2 > split.all {
            return cause.pointing_to_code(other, window, evidence);
        }
        Self { page_view: cause.page_view.thread(tables, other), ..cause }
    }

    /// Without wake-ups, the best guess is a thread that ran for most of the wait: one of the same
    /// process if there is any.
    fn by_what_ran(
        mut self,
        thread: ThreadId,
        window: Window,
        split: &TimeSplit,
        evidence: &Evidence,
    ) -> Self {
        let tables = &*evidence.tables;
        let mut others = running_times(window, evidence);
        others.retain(|&(other, time)| other != thread && time * 2 > split.waiting);
        let process = tables.threads[thread].process;
        let siblings = others.iter().filter(|(other, _)| tables.threads[*other].process == process);
        let Some((other, time)) = heaviest(siblings.copied()).or(heaviest(others)) else {
            self.sentence = Some("No other thread ran for even half of that time.".into());
            return self;
        };
        let who = thread_in_words(tables, other);
        self.sentence = Some(format!("Meanwhile {who} ran for {}.", duration(time)));
        self.figures.push(("cause_ns", time));
        self.command = self.command.thread(tables, other);
        self.pointing_to_code(other, window, evidence)
    }

    fn pointing_to_code(self, thread: ThreadId, window: Window, evidence: &Evidence) -> Self {
        if evidence.samples.of(thread, window).is_empty() {
            return self;
        }
        Self {
            page_view: Command::top("cpu").thread(evidence.tables, thread).during(window),
            code: Some(CodeScope { threads: vec![thread], window }),
            ..self
        }
    }
}

/// For waits that lead to no other thread.
fn how_waits_ended(thread: ThreadId, window: Window, evidence: &Evidence) -> Option<String> {
    let waits = evidence.history.spans(thread, window).filter(|it| it.state == State::Waiting);
    let (longest, _) = heaviest(waits.map(|wait| (wait, wait.window.duration())))?;
    match longest.waker {
        None => Some("No wake-up was recorded for its longest wait.".into()),
        Some(waker) if waker.from_dpc => Some("A timer or a device ended its longest wait.".into()),
        Some(_) => None,
    }
}

/// Who ran in the longest stretch of `window` in which `thread` lacked a CPU.
pub(crate) fn who_had_the_cpus(
    thread: ThreadId,
    window: Window,
    evidence: &Evidence,
) -> Option<String> {
    let stretches = evidence.time_in(thread, window, State::is_ready);
    let (longest, length) = heaviest(stretches.map(|ready| (ready.window, ready.amount)))?;
    let tables = &*evidence.tables;
    let mut by_process = BTreeMap::<(Option<u32>, ProcessId), i64>::new();
    for (other, time) in running_times(longest, evidence) {
        let process = tables.threads[other].process;
        let sum = by_process.entry((tables.processes[process].pid, process)).or_default();
        *sum = sum.saturating_add(time);
    }
    let capacity = length as f64 * f64::from(evidence.recording.cpus);
    let busy: f64 = by_process.values().map(|&time| time as f64).sum();
    let ((_, process), time) = heaviest(by_process)?;
    let mut sentence = format!(
        "In its longest wait for a CPU, of {}, {} had {} of the machine",
        duration(length),
        tables.process_title(process),
        percent(time as f64, capacity),
    );
    if busy < FULL_SHARE * capacity {
        let share = percent(busy, capacity);
        sentence += &format!(" and all threads {share}, which points to affinity or a CPU limit");
    }
    Some(sentence + ".")
}

/// Every thread that ran in `window` and its time, by thread id.
fn running_times(window: Window, evidence: &Evidence) -> Vec<(ThreadId, i64)> {
    let time_of = |thread| total(evidence.time_in(thread, window, |it| it == State::Running));
    let threads = evidence.tables.threads.iter().map(|(thread, _)| (thread, time_of(thread)));
    let mut times: Vec<_> = threads.filter(|&(_, time)| time > 0).collect();
    times.sort_by_key(|&(thread, _)| evidence.tables.threads[thread].tid);
    times
}
