//! What one thread's time depended on.
//!
//! Each wait of the thread is replaced by what its waker did meanwhile, whose waits are replaced in
//! turn. Every moment thus goes to exactly one thread. A waker is known only when the wait ends, so
//! this view keeps all spans of the selected time.

use stackpipe_model::{
    Context, Error, Event, EventBatch, Needs, Reason, Recording, Result, Tables, ThreadId, Window,
    nearest,
};

use crate::thread_time::{THREAD_TIME, ThreadTime};
use crate::{Output, View, ViewEntry, ViewOptions};
use stackpipe_model::entry;
use stackpipe_scheduling::{Span, State};

/// About this many samples are given at a time.
const BATCH: usize = 8192;

pub(crate) const CRITICAL_PATH: ViewEntry = ViewEntry {
    name: "critical-path",
    argument: Some("TID"),
    title: "Critical path of thread",
    about: "one thread's time, with each wait replaced by what its waker did meanwhile",
    needs: |options| Needs { wakers: true, ..(THREAD_TIME.needs)(options) },
    start,
    ..THREAD_TIME
};

struct CriticalPath {
    tid: u32,
    interval: Window,
    time: ThreadTime,
    histories: Vec<History>,
    /// The threads being followed, the innermost last. None until all events are read.
    steps: Option<Vec<Step>>,
}

#[derive(Default)]
struct History {
    /// What it did in the interval.
    pieces: Vec<(Span, Context)>,
    /// The rest of its time.
    outside: i64,
    /// The start of its life, and who first let it run.
    birth: Option<(i64, ThreadId)>,
    /// Records that contradict each other can make a circle of wakers.
    is_followed: bool,
}

/// Time that is to be explained by what `thread` did.
struct Step {
    thread: ThreadId,
    window: Window,
    /// The wait that led here. It keeps the time for which the thread has no account.
    wait: Span,
}

fn start(
    options: &ViewOptions,
    recording: &Recording,
    tables: &mut Tables,
) -> Result<Box<dyn View>> {
    let tid = options.argument().trim().parse().ok().filter(|&tid| tid != 0).ok_or_else(|| {
        Error::Refused(format!(
            "`{}` is no thread id; give one that cswitch-stats lists, as in critical-path:4120",
            options.argument()
        ))
    })?;
    Ok(Box::new(CriticalPath {
        tid,
        interval: recording.selected().window(),
        time: ThreadTime::new(recording, tables),
        histories: Vec::new(),
        steps: None,
    }))
}

impl View for CriticalPath {
    fn event(&mut self, event: &Event, _: &EventBatch, out: &mut Output) {
        self.time.cut(event, out.tables);
        self.keep_pieces();
    }

    fn finish(&mut self, out: &mut Output) -> Result<bool> {
        let mut steps = match self.steps.take() {
            Some(steps) => steps,
            None => self.first_steps(out)?,
        };
        while out.rows.samples.len() < BATCH {
            let Some(step) = steps.last_mut() else { return Ok(false) };
            let is_done = step.window.duration() == 0;
            entry(&mut self.histories, step.thread.index()).is_followed = !is_done;
            if is_done {
                steps.pop();
            } else if let Some(inner) = self.explain_next(step, out) {
                steps.push(inner);
            }
        }
        self.steps = Some(steps);
        Ok(true)
    }
}

impl CriticalPath {
    fn keep_pieces(&mut self) {
        for (span, context) in self.time.pieces.drain(..) {
            let history = entry(&mut self.histories, span.thread.index());
            if history.birth.is_none_or(|(birth, _)| span.window.start < birth) {
                history.birth = Some((span.window.start, span.waker.unwrap_or_default().thread));
            }
            let window = span.window.overlap(self.interval);
            history.outside += span.window.duration() - window.duration();
            if window.duration() > 0 {
                history.pieces.push((Span { window, ..span }, context));
            }
        }
    }

    /// One step for each life of the thread id, the earliest last.
    fn first_steps(&mut self, out: &mut Output) -> Result<Vec<Step>> {
        let tids = out.tables.threads.iter().filter_map(|(_, thread)| thread.tid);
        let tids: Vec<_> = tids.map(|tid| tid.to_string()).collect();
        let wanted = self.tid.to_string();
        if !tids.is_empty() && !tids.contains(&wanted) {
            let near = nearest(&wanted, tids).join(", ");
            return Err(Error::Refused(format!(
                "there is no thread {wanted}; the nearest are {near}"
            )));
        }
        self.time.cut_the_rest(out);
        self.keep_pieces();
        let mut steps = Vec::new();
        for (thread, history) in (0..).map(ThreadId).zip(&mut self.histories) {
            if out.tables.threads[thread].tid == Some(self.tid) {
                out.ledger.drop_weight(Reason::NotSelected, history.outside);
            }
            history.pieces.sort_by_key(|(span, _)| span.window.start);
            if let (Some((first, _)), Some((last, _))) =
                (history.pieces.first(), history.pieces.last())
                && out.tables.threads[thread].tid == Some(self.tid)
            {
                let window = Window { start: first.window.start, end: last.window.end };
                // A thread has an account of all its life, so that wait is never used.
                steps.push(Step { thread, window, wait: *first });
            }
        }
        if steps.is_empty() {
            out.ledger.explain_empty(format!(
                "no thread {} lived in the selected time; cswitch-stats lists those that did",
                self.tid
            ));
        }
        steps.sort_by_key(|step| std::cmp::Reverse(step.window.start));
        Ok(steps)
    }

    /// Takes the first piece off `step`, and gives it out or returns the step that explains it.
    fn explain_next(&mut self, step: &mut Step, out: &mut Output) -> Option<Step> {
        let History { pieces, birth, .. } = &self.histories[step.thread.index()];
        let now = step.window.start;
        let next = pieces.get(pieces.partition_point(|(span, _)| span.window.end <= now));
        let (piece, context, cause) = match next {
            Some(&(span, context)) if span.window.start <= now => {
                let waker = span.waker.filter(|_| span.state == State::Waiting);
                (span, context, waker.unwrap_or_default().thread)
            }
            // Before a thread was born, it depended on the one that started it.
            _ => {
                let (birth, creator) = birth.filter(|&(birth, _)| now < birth).unzip();
                let end = birth.or(next.map(|(span, _)| span.window.start)).unwrap_or(i64::MAX);
                let window = Window { start: now, end };
                (Span { window, ..step.wait }, Context::Thread, creator.unwrap_or_default())
            }
        };
        let piece = Span { window: piece.window.overlap(step.window), ..piece };
        step.window.start = piece.window.end;
        if cause.is_none() || entry(&mut self.histories, cause.index()).is_followed {
            self.time.push(&piece, context, out);
            return None;
        }
        Some(Step { thread: cause, window: piece.window, wait: piece })
    }
}
