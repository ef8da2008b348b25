//! What one thread's time depended on.
//!
//! Each wait of the thread is replaced by what its waker did meanwhile, whose waits are replaced in
//! turn. Every moment thus goes to exactly one thread.
//!
//! ```text
//! A  waits 0..9, until B wakes it
//! B  waits 0..4 for a timer, then runs
//! the path of A: B waiting 0..4, B running 4..9
//! ```

use hashbrown::HashSet;
use stackpipe_model::{ThreadId, Window};

use crate::{Span, State};

/// The spans of all threads, kept for looking back.
pub trait SpanHistory {
    /// The first span of `thread` that is not empty and ends after `time`.
    fn span_from(&self, thread: ThreadId, time: i64) -> Option<Span>;

    /// The start of the first span of `thread`.
    fn birth(&self, thread: ThreadId) -> Option<Birth>;
}

/// The start of a thread's life.
#[derive(Clone, Copy, Debug)]
pub struct Birth {
    /// When.
    pub time: i64,
    /// Who first let it run.
    pub creator: ThreadId,
}

impl Birth {
    /// That of the thread whose first span is `span`.
    pub fn of(span: &Span) -> Self {
        Self { time: span.window.start, creator: span.waker.unwrap_or_default().thread }
    }
}

/// A walk along the critical path of a thread, in time order.
#[derive(Debug)]
pub struct CriticalPath {
    /// The threads being followed, the innermost last.
    steps: Vec<Step>,
    /// The same threads. Records that contradict each other can make a circle of wakers.
    followed: HashSet<ThreadId>,
}

/// Time that is to be explained by what `thread` did.
#[derive(Debug)]
struct Step {
    thread: ThreadId,
    window: Window,
    /// The wait that led here. It keeps the time for which the thread has no account.
    wait: Span,
}

impl CriticalPath {
    /// The path of `thread` in `window`, which must lie within its spans.
    pub fn new(thread: ThreadId, window: Window) -> Self {
        let wait = Span::new(thread, State::Unknown, window.start, window.end);
        Self { steps: vec![Step { thread, window, wait }], followed: HashSet::from([thread]) }
    }

    /// The next span of the path.
    pub fn next(&mut self, history: &impl SpanHistory) -> Option<Span> {
        loop {
            let step = self.steps.last_mut()?;
            if step.window.duration() == 0 {
                self.followed.remove(&step.thread);
                self.steps.pop();
                continue;
            }
            let (span, cause) = step.first_span(history);
            let span = Span { window: span.window.overlap(step.window), ..span };
            step.window.start = span.window.end;
            if cause.is_none() || !self.followed.insert(cause) {
                return Some(span);
            }
            self.steps.push(Step { thread: cause, window: span.window, wait: span });
        }
    }
}

impl Step {
    /// What the thread did at the start, and the thread that it then depended on, if any.
    fn first_span(&self, history: &impl SpanHistory) -> (Span, ThreadId) {
        let now = self.window.start;
        let next = history.span_from(self.thread, now);
        if let Some(span) = next
            && span.window.start <= now
        {
            let cause = match (span.state, span.waker) {
                (State::Waiting, Some(waker)) => waker.thread,
                _ => ThreadId::NONE,
            };
            return (span, cause);
        }
        let wait_until = |end| Span { window: Window { start: now, end }, ..self.wait };
        // Before a thread was born, it depended on the one that started it.
        if let Some(birth) = history.birth(self.thread)
            && now < birth.time
        {
            return (wait_until(birth.time), birth.creator);
        }
        (wait_until(next.map_or(i64::MAX, |span| span.window.start)), ThreadId::NONE)
    }
}
