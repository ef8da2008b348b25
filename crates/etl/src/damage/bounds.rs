//! When the records of a file can have been logged.

use stackpipe_trace::Clock;

use super::summary::{BufferSummary, Edges, TimeRole};
use crate::logfile::LogfileHeader;

/// The header's start and end are read from a clock that steps every 15.6 ms.
const HEADER_PRECISION_NS: i64 = 32_000_000;
/// How long after the end the rundown, and the other sessions of a merged log, may go on.
const RUNDOWN_NS: i64 = 300_000_000_000;
/// With fewer records, a long pause before the last one is no surprise.
const RECORDS_THAT_SHOW_A_PACE: u64 = 100;

/// Times are those of the recording, in nanoseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    start: i64,
    end: i64,
    /// How far outside these a time may lie.
    slack: i64,
    /// How far a time may be out of order.
    pub(super) jitter: i64,
    /// The header's own start or end is far from these.
    pub(super) contradict_header: bool,
}

impl Bounds {
    /// The header's start and end, widened to what two buffers agree on. One fault spoils at most
    /// one buffer, so it cannot widen them.
    pub(super) fn new(header: &LogfileHeader, clock: Clock, buffers: &[&BufferSummary]) -> Self {
        let in_order = || buffers.iter().filter(|buffer| buffer.is_in_order);
        let times = || in_order().map(|buffer| buffer.times).filter(|it| !it.is_empty());
        let activity = in_order().map(|buffer| buffer.activity).filter(|it| !it.is_empty());
        let agreed_start = second_largest(times().map(|it| -it.second)).map(|time| -time);
        let agreed_end = second_largest(activity.map(|it| it.second_last));
        let flushes = buffers.iter().map(|buffer| buffer.flush_ticks);
        let last_flush = flushes.max().filter(|&ticks| ticks != 0 && !header.is_merged);
        let last_flush = last_flush.map(|ticks| clock.time(ticks));

        let header_start = clock.time(header.start_ticks);
        let header_end = header.end(clock);
        let start = agreed_start.map_or(header_start, |agreed| agreed.min(header_start));
        let end = match header_end.max(last_flush) {
            Some(end) => Some(agreed_end.map_or(end, |agreed| agreed.max(end))),
            None => end_by_pace(start, buffers),
        };
        let length = end.map_or(0, |end| (end - start).max(0));

        let far = (length / 12).max(HEADER_PRECISION_NS);
        let starts_early = !header.is_in_memory && start + far < header_start;
        let ends_late = header_end.zip(agreed_end).is_some_and(|(end, agreed)| agreed > end + far);
        let earliest = times().map(|it| it.first).min();
        let is_all_late = header_end.zip(earliest).is_some_and(|(end, first)| first > end + far);
        Self {
            start: if header.is_in_memory { i64::MIN } else { start },
            end: end.unwrap_or(i64::MAX),
            slack: length / 50 + HEADER_PRECISION_NS,
            jitter: header.jitter_ns(),
            contradict_header: starts_early
                || ends_late
                || is_all_late
                || agreed_end.is_some_and(|end| frequency_is_wrong(header, clock, end)),
        }
    }

    /// Whether a record with this role can have this time.
    pub(crate) fn allow(&self, role: TimeRole, time: i64) -> bool {
        let overtime =
            if role == TimeRole::Activity { self.slack } else { self.slack + RUNDOWN_NS };
        time >= self.start.saturating_sub(self.slack) && time <= self.end.saturating_add(overtime)
    }

    /// Whether the last record of a buffer lies past the end, with no record shortly before it.
    pub(super) fn is_late_and_alone(&self, times: Edges) -> bool {
        let is_alone = times.count == 1 || times.last - times.second_last > self.slack;
        is_alone && !self.allow(TimeRole::Activity, times.last)
    }

    /// Whether a buffer whose records are in order needs no closer look.
    pub(super) fn hold(&self, buffer: &BufferSummary) -> bool {
        let allow = |role, times: Edges| {
            times.is_empty() || (self.allow(role, times.first) && self.allow(role, times.last))
        };
        allow(TimeRole::Other, buffer.times)
            && allow(TimeRole::Activity, buffer.activity)
            && allow(TimeRole::Activity, buffer.compact_switches)
            && !self.is_late_and_alone(buffer.times)
    }
}

/// Either of two things can be normal alone: that the records do not end with the log, and that the
/// clock has not counted the time since the boot. Both by the same factor mean a wrong frequency.
fn frequency_is_wrong(header: &LogfileHeader, clock: Clock, last_activity: i64) -> bool {
    let Some(end) = header.end(clock) else { return false };
    let start = clock.time(header.start_ticks);
    let share_of_log = (last_activity - start) as f64 / (end - start) as f64;
    let share_of_uptime = clock.duration(header.start_ticks) as f64 / header.uptime_ns as f64;
    (share_of_uptime - 1.0).abs() > 0.08 && (share_of_log - share_of_uptime).abs() < 0.03
}

/// Where nothing states the end, it is a little past the last record that another follows.
fn end_by_pace(start: i64, buffers: &[&BufferSummary]) -> Option<i64> {
    let records: u64 = buffers.iter().map(|buffer| u64::from(buffer.times.count)).sum();
    if records < RECORDS_THAT_SHOW_A_PACE {
        return None;
    }
    let followed = buffers.iter().map(|buffer| {
        let followed = buffer.times.second_last.min(buffer.times.last);
        followed.max(buffer.compact_switches.second_last)
    });
    followed.max().map(|time| time + (time - start) / 14)
}

fn second_largest(times: impl Iterator<Item = i64>) -> Option<i64> {
    let mut times: Vec<_> = times.collect();
    let index = times.len().checked_sub(2)?;
    Some(*times.select_nth_unstable(index).1)
}
