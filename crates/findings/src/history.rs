//! What every thread did, kept in 16 bytes a span.
//!
//! The spans of a thread follow each other without a gap, so only their starts are stored. Stacks
//! and CPUs are not kept.

use stackpipe_model::{StackId, ThreadId, Window, entry};
use stackpipe_scheduling::{Birth, Span, SpanHistory, State, Waker};

#[derive(Default)]
pub(crate) struct History {
    threads: Vec<ThreadHistory>,
}

#[derive(Default)]
struct ThreadHistory {
    changes: Vec<Change>,
    /// The end of the last span.
    end: i64,
}

/// The start of a span.
#[derive(Clone, Copy)]
struct Change {
    time: i64,
    waker: ThreadId,
    state: State,
    reason: Option<u8>,
    wake_up: WakeUp,
}

const _: () = assert!(size_of::<Change>() == 16);

#[derive(Clone, Copy, PartialEq, Eq)]
enum WakeUp {
    NotRecorded,
    ByThread,
    ByDpc,
}

impl History {
    /// Adds the next span of its thread. Those of CPUs are passed over.
    #[inline]
    pub(crate) fn add(&mut self, span: Span) {
        if span.thread.is_none() {
            return;
        }
        let wake_up = match span.waker {
            None => WakeUp::NotRecorded,
            Some(waker) if waker.from_dpc => WakeUp::ByDpc,
            Some(_) => WakeUp::ByThread,
        };
        let history = entry(&mut self.threads, span.thread.index());
        history.changes.push(Change {
            time: span.window.start,
            waker: span.waker.unwrap_or_default().thread,
            state: span.state,
            reason: span.reason,
            wake_up,
        });
        history.end = span.window.end;
    }

    /// The spans of `thread` that touch `window`, trimmed to it. They can be empty.
    pub(crate) fn spans(&self, thread: ThreadId, window: Window) -> impl Iterator<Item = Span> {
        let history = self.threads.get(thread.index());
        let changes = history.map_or(&[][..], |history| &history.changes);
        let last_end = history.map_or(0, |history| history.end);
        let first = changes.partition_point(|it| it.time < window.start).saturating_sub(1);
        let after = changes.partition_point(|it| it.time < window.end);
        (first..after).map(move |index| {
            let change = changes[index];
            let end = changes.get(index + 1).map_or(last_end, |next| next.time);
            change.span(thread, Window { start: change.time, end }.overlap(window))
        })
    }
}

impl SpanHistory for History {
    fn span_from(&self, thread: ThreadId, time: i64) -> Option<Span> {
        let from_then = Window { start: time, ..Window::ALWAYS };
        self.spans(thread, from_then).find(|span| span.window.duration() > 0)
    }

    fn birth(&self, thread: ThreadId) -> Option<Birth> {
        self.spans(thread, Window::ALWAYS).next().as_ref().map(Birth::of)
    }
}

impl Change {
    #[inline]
    fn span(self, thread: ThreadId, window: Window) -> Span {
        let stack = StackId::NONE;
        let waker = match self.wake_up {
            WakeUp::NotRecorded => None,
            by => Some(Waker { thread: self.waker, stack, from_dpc: by == WakeUp::ByDpc }),
        };
        Span { thread, state: self.state, window, cpu: None, reason: self.reason, stack, waker }
    }
}
