//! Named ranges of addresses, looked up by address and time, since addresses are reused.
//!
//! A range lasts from its load to its unload, both included. Where one of them is not logged, it
//! reaches as far as the other records at its address allow:
//!
//! ```text
//! 10: `a` is unloaded at 0x1000           `a` lay there up to 10
//! 90: the rundown lists `b` at 0x1000     `b` lay there from 11 on
//! ```

use std::ops::Range;

use stackpipe_model::{Window, limits};

use crate::definitions::{Presence, SpanRecord};

/// How many ranges may begin between a range's start and an address in it. Real ranges hardly
/// overlap; the limit keeps one absurd range from slowing every lookup.
const MOST_OVERLAPS: usize = 1024;

/// One range for as long as it had one name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) record: SpanRecord,
    pub(crate) alive: Window,
}

/// An interval map whose entries also have a time.
#[derive(Debug, Default)]
pub(crate) struct SpanMap {
    /// Sorted by start and then by time.
    spans: Vec<Span>,
    starts: Vec<SpanStart>,
}

/// The spans that begin at one address.
#[derive(Debug)]
struct SpanStart {
    address: u64,
    /// The end of the furthest span that begins here or earlier.
    reach: u64,
    spans: Range<u32>,
}

impl SpanMap {
    pub(crate) fn new(records: &mut [SpanRecord]) -> Self {
        records.sort_unstable_by_key(sort_key);
        let mut map = Self::default();
        let mut reach = 0;
        for records in records.chunk_by(|a, b| a.start == b.start) {
            let first = map.spans.len();
            for record in records {
                map.add(first, record);
                reach = reach.max(record.start.saturating_add(record.size.into()));
            }
            let spans = first as u32..map.spans.len() as u32;
            map.starts.push(SpanStart { address: records[0].start, reach, spans });
        }
        map
    }

    /// Adds `record` to the spans at its address, which are those from index `first` on.
    fn add(&mut self, first: usize, record: &SpanRecord) {
        let is_load = record.presence == Presence::Begins;
        let is_unload = record.presence == Presence::Ends;
        let mut alive = Window {
            start: if is_load { record.time } else { i64::MIN },
            end: if is_unload { record.time + 1 } else { i64::MAX },
        };
        if let Some(last) = self.spans[first..].last_mut() {
            let is_still_loaded = last.alive.end == i64::MAX;
            let is_same = last.record.name == record.name && last.record.size == record.size;
            if is_still_loaded && is_same {
                last.alive.end = alive.end;
                last.record = SpanRecord { tag: last.record.tag.max(record.tag), ..*record };
                return;
            }
            if !is_load {
                let last_seen = last.record.time;
                alive.start = record.time.min(last_seen + 1);
            }
            alive.start = alive.start.max(last.alive.start);
            last.alive.end = last.alive.end.min(alive.start);
        }
        self.spans.push(Span { record: *record, alive });
    }

    /// The index of the span that held `address` at `time`; of several, the one that began last.
    /// `valid` is narrowed to the time for which that answer stands.
    pub(crate) fn find(&self, address: u64, time: i64, valid: &mut Window) -> Option<usize> {
        let below = &self.starts[..self.starts.partition_point(|start| start.address <= address)];
        let mut found: Option<usize> = None;
        for start in below.iter().rev().take(MOST_OVERLAPS) {
            if start.reach <= address {
                break;
            }
            let Some(index) = self.alive_at(start, time, valid) else { continue };
            let span = &self.spans[index];
            let holds_address = address - start.address < span.record.size.into();
            let is_newest =
                found.is_none_or(|other| self.spans[other].alive.start < span.alive.start);
            if holds_address && is_newest {
                found = Some(index);
            }
        }
        found
    }

    /// The index of the span that began at `start` and was alive at `time`. Narrows `valid` too.
    fn alive_at(&self, start: &SpanStart, time: i64, valid: &mut Window) -> Option<usize> {
        let first = start.spans.start as usize;
        let spans = &self.spans[first..start.spans.end as usize];
        let begun = spans.partition_point(|span| span.alive.start <= time);
        if let Some(next) = spans.get(begun) {
            valid.end = valid.end.min(next.alive.start);
        }
        let last = spans[..begun].last()?;
        if !last.alive.contains(time) {
            valid.start = valid.start.max(last.alive.end);
            return None;
        }
        *valid = valid.overlap(last.alive);
        Some(first + begun - 1)
    }

    /// The span that held `key` at `time`.
    pub(crate) fn at(&self, key: u64, time: i64) -> Option<&Span> {
        let mut valid = Window::ALWAYS;
        self.find(key, time, &mut valid).map(|index| &self.spans[index])
    }

    pub(crate) fn spans(&self) -> &[Span] {
        &self.spans
    }
}

/// The address, the time, and unloads first: within one tick, an unload makes room for a load. One
/// number sorts quicker than three.
fn sort_key(record: &SpanRecord) -> u128 {
    let time = (record.time + limits::TIME_NS) as u64;
    let is_after_unloads = record.presence != Presence::Ends;
    u128::from(record.start) << 64 | u128::from(time << 1 | u64::from(is_after_unloads))
}

#[cfg(test)]
mod tests;
