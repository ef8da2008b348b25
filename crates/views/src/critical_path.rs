//! What one thread's time depended on.
//!
//! Each wait of the thread is replaced by what its waker did meanwhile, whose waits are replaced in
//! turn. Every moment thus goes to exactly one thread. A waker is known only when the wait ends, so
//! this view keeps all spans of the selected time.
//!
//! ```text
//! A  waits 0..9, until B wakes it
//! B  waits 0..4 for a timer, then runs
//! the path of A: B waiting 0..4, B running 4..9
//! ```

use stackpipe_model::{
    Context, Error, Event, EventBatch, Needs, Reason, Recording, Result, Setting, Tables, ThreadId,
    Window, entry, nearest,
};
use stackpipe_scheduling::{Span, State};

use crate::thread_time::{Piece, THREAD_TIME, ThreadTime};
use crate::{Output, View, ViewEntry, ViewOptions};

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
    pieces: Vec<Piece>,
    /// The rest of its time.
    outside: i64,
    birth: Option<Birth>,
    /// Records that contradict each other can make a circle of wakers.
    is_followed: bool,
}

/// The start of a thread's life.
#[derive(Clone, Copy)]
struct Birth {
    time: i64,
    /// Who first let it run.
    creator: ThreadId,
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
        for Piece { span, context } in self.time.pieces.drain(..) {
            let history = entry(&mut self.histories, span.thread.index());
            if history.birth.is_none_or(|birth| span.window.start < birth.time) {
                let creator = span.waker.unwrap_or_default().thread;
                history.birth = Some(Birth { time: span.window.start, creator });
            }
            let window = span.window.overlap(self.interval);
            history.outside += span.window.duration() - window.duration();
            if window.duration() > 0 {
                history.pieces.push(Piece { span: Span { window, ..span }, context });
            }
        }
    }

    /// One step for each life of the thread id, the earliest last.
    fn first_steps(&mut self, out: &mut Output) -> Result<Vec<Step>> {
        let tids = out.tables.threads.iter().filter_map(|(_, thread)| thread.tid);
        let tids: Vec<_> = tids.map(|tid| tid.to_string()).collect();
        let wanted = self.tid.to_string();
        if !tids.is_empty() && !tids.contains(&wanted) {
            let nearest = nearest(&wanted, tids);
            return Err(Error::NoMatch {
                setting: Setting::View,
                typed: wanted,
                noun: "thread",
                nearest,
            });
        }
        self.time.cut_the_rest(out);
        self.keep_pieces();
        let mut steps = Vec::new();
        for (thread, history) in (0..).map(ThreadId).zip(&mut self.histories) {
            history.pieces.sort_by_key(|piece| piece.span.window.start);
            if out.tables.threads[thread].tid != Some(self.tid) {
                continue;
            }
            out.ledger.drop_weight(Reason::NotSelected, history.outside);
            if let Some(first) = history.pieces.first()
                && let Some(last) = history.pieces.last()
            {
                let window = Window { start: first.span.window.start, end: last.span.window.end };
                // A thread has an account of all its life, so that wait is never used.
                steps.push(Step { thread, window, wait: first.span });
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
        let (Piece { span, context }, cause) = self.histories[step.thread.index()].first_of(step);
        let span = Span { window: span.window.overlap(step.window), ..span };
        step.window.start = span.window.end;
        if cause.is_none() || entry(&mut self.histories, cause.index()).is_followed {
            self.time.push(&span, context, out);
            return None;
        }
        Some(Step { thread: cause, window: span.window, wait: span })
    }
}

impl History {
    /// What the thread did at the start of `step`, and the thread that it then depended on, if any.
    fn first_of(&self, step: &Step) -> (Piece, ThreadId) {
        let now = step.window.start;
        let next =
            self.pieces.get(self.pieces.partition_point(|piece| piece.span.window.end <= now));
        if let Some(&piece) = next
            && piece.span.window.start <= now
        {
            let cause = match (piece.span.state, piece.span.waker) {
                (State::Waiting, Some(waker)) => waker.thread,
                _ => ThreadId::NONE,
            };
            return (piece, cause);
        }
        let wait_until = |end| Piece {
            span: Span { window: Window { start: now, end }, ..step.wait },
            context: Context::Thread,
        };
        // Before a thread was born, it depended on the one that started it.
        if let Some(birth) = self.birth
            && now < birth.time
        {
            return (wait_until(birth.time), birth.creator);
        }
        (wait_until(next.map_or(i64::MAX, |piece| piece.span.window.start)), ThreadId::NONE)
    }
}
