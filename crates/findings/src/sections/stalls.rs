//! Threads that left their window messages waiting.
//!
//! A stall runs from the end of one wait for messages to the start of the next. Any other idle
//! wait in between shows a thread that does not live on messages, and missing records can hide a
//! wait for them, so neither makes a stall.
//!
//! ```text
//! WrUserRequest | runs, UserRequest, runs | WrUserRequest    a stall, if it is long
//! WrUserRequest | runs, WrQueue, runs     | WrUserRequest    none
//! ```

use stackpipe_model::thread_state::WR_USER_REQUEST;
use stackpipe_model::units::duration;
use stackpipe_model::{Class, Needs, Result, ThreadId, Window};
use stackpipe_report::table::capitalized;
use stackpipe_scheduling::{Span, State};

use super::{Section, SectionEntry};
use crate::delay_cause::{DelayCause, TimeSplit};
use crate::evidence::Evidence;
use crate::finding::thread_in_words;
use crate::{Finding, Severity, TraceSummary};

pub(super) const STALLS: SectionEntry =
    SectionEntry { needs: Needs::default, start: |_, _| Ok(Box::new(Stalls)) };

/// From here on, people notice.
const STALL_NS: i64 = 200_000_000;
/// A thread that never comes back may just be done with messages. So a stall that lasts to the end
/// of the trace must be longer, and follow several waits for them.
const ENDLESS_STALL_NS: i64 = 1_000_000_000;
const WAITS_BEFORE_ENDLESS: usize = 3;

struct Stalls;

struct Stall {
    thread: ThreadId,
    /// Its selected part.
    window: Window,
    is_endless: bool,
}

impl Section for Stalls {
    fn finish(self: Box<Self>, evidence: &mut Evidence, summary: &mut TraceSummary) -> Result<()> {
        let threads = evidence.programs().flat_map(|process| &process.threads);
        let mut stalls: Vec<_> = threads.flat_map(|&thread| stalls_of(thread, evidence)).collect();
        evidence.keep_worst("stalls", &mut stalls, |stall| stall.window.duration());
        summary.findings.extend(stalls.iter().map(|stall| stall.finding(evidence)));
        Ok(())
    }
}

fn stalls_of(thread: ThreadId, evidence: &Evidence) -> Vec<Stall> {
    let mut stalls = Vec::new();
    let mut add = |whole: Window, is_endless| {
        let window = whole.overlap(evidence.window);
        if window.duration() > STALL_NS {
            stalls.push(Stall { thread, window, is_endless });
        }
    };
    // The time since its last wait for messages, and the number of those in a row.
    let mut away: Option<Window> = None;
    let mut waits = 0;
    for span in evidence.history.spans(thread, Window::ALWAYS) {
        let is_waiting = span.state == State::Waiting;
        if is_waiting && span.reason == Some(WR_USER_REQUEST) {
            if let Some(away) = away {
                add(away, false);
            }
            away = Some(Window { start: span.window.end, end: span.window.end });
            waits += 1;
        } else if span.state == State::Unknown || (is_waiting && Span::is_idle(span.reason)) {
            away = None;
            waits = 0;
        } else if let Some(away) = &mut away {
            away.end = span.window.end;
        }
    }
    let last_switch = evidence.recording.switch_span.unwrap_or_default().end;
    if let Some(away) = away
        && away.end >= last_switch
        && away.duration() > ENDLESS_STALL_NS
        && waits >= WAITS_BEFORE_ENDLESS
    {
        add(away, true);
    }
    stalls
}

impl Stall {
    fn finding(&self, evidence: &Evidence) -> Finding {
        let &Self { thread, window, is_endless } = self;
        let split = TimeSplit::of(evidence.history.spans(thread, window));
        let cause = DelayCause::of(thread, window, &split, evidence);
        let headline = format!(
            "{} took no window messages for {}{}.",
            capitalized(&thread_in_words(evidence.tables, thread)),
            duration(window.duration()),
            if is_endless { ", and had not come back when the trace ended" } else { "" },
        );
        let mut causes = vec![format!("It {}.", split.in_words())];
        causes.extend(cause.sentence);
        let finding = Finding::new("stall", window, headline, cause.command);
        Finding {
            severity: Severity::Unresponsive,
            causes,
            figures: cause.figures,
            page_view: Some(cause.page_view),
            code: cause.code.filter(|_| evidence.has(Class::Sample)),
            ..finding.of_thread(evidence.tables, thread)
        }
    }
}
