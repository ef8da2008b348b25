//! Named ranges of addresses, looked up by address and time, since addresses are reused.

use std::ops::Range;

use stackpipe_model::{Window, limits};

use crate::{Presence, SpanRecord};

/// How many ranges may begin between a range's start and an address in it. Real ranges hardly
/// overlap; the limit keeps one absurd range from slowing every lookup.
const MOST_OVERLAPS: usize = 1024;

/// One range for as long as it had one name.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) record: SpanRecord,
    pub(crate) alive: Window,
}

#[derive(Debug, Default)]
pub(crate) struct SpanMap {
    /// Sorted by start and then by time.
    spans: Vec<Span>,
    starts: Vec<Start>,
}

/// The spans that begin at one address.
#[derive(Debug)]
struct Start {
    address: u64,
    /// The end of the furthest span that begins here or earlier.
    reach: u64,
    spans: Range<u32>,
}

impl SpanMap {
    pub(crate) fn new(records: &mut [SpanRecord]) -> Self {
        // Within one tick, an unload makes room for a load. One number sorts quicker than three.
        records.sort_unstable_by_key(|record| {
            let moment =
                (record.time + limits::TIME_NS) << 1 | i64::from(record.presence != Presence::Ends);
            u128::from(record.start) << 64 | u128::from(moment as u64)
        });
        let mut map = Self::default();
        let mut reach = 0;
        for records in records.chunk_by(|a, b| a.start == b.start) {
            let first = map.spans.len();
            for record in records {
                let new = apply(map.spans[first..].last_mut(), record);
                map.spans.extend(new);
                reach = record.start.saturating_add(record.size.into()).max(reach);
            }
            map.starts.push(Start {
                address: records[0].start,
                reach,
                spans: first as u32..map.spans.len() as u32,
            });
        }
        map
    }

    /// The index of the span that held `address` at `time`; of several, the one that began last.
    /// `valid` is narrowed to the time for which that answer stands.
    pub(crate) fn find(&self, address: u64, time: i64, valid: &mut Window) -> Option<usize> {
        let begun = &self.starts[..self.starts.partition_point(|start| start.address <= address)];
        let mut found: Option<usize> = None;
        for start in
            begun.iter().rev().take(MOST_OVERLAPS).take_while(|start| start.reach > address)
        {
            let spans = &self.spans[start.spans.start as usize..start.spans.end as usize];
            let later = spans.partition_point(|span| span.alive.start <= time);
            if let Some(next) = spans.get(later) {
                valid.end = valid.end.min(next.alive.start);
            }
            let Some(span) = spans[..later].last() else { continue };
            if !span.alive.contains(time) {
                valid.start = valid.start.max(span.alive.end);
                continue;
            }
            *valid = valid.overlap(span.alive);
            let is_later =
                found.is_none_or(|other| self.spans[other].alive.start < span.alive.start);
            if address - start.address < span.record.size.into() && is_later {
                found = Some(start.spans.start as usize + later - 1);
            }
        }
        found
    }

    /// The span that held `key` at `time`.
    pub(crate) fn at(&self, key: u64, time: i64) -> Option<&Span> {
        self.find(key, time, &mut { Window::ALWAYS }).map(|index| &self.spans[index])
    }

    pub(crate) fn spans(&self) -> &[Span] {
        &self.spans
    }
}

/// Adds `record` to the last span at its address, or returns the new span that it shows.
fn apply(last: Option<&mut Span>, record: &SpanRecord) -> Option<Span> {
    let end = if record.presence == Presence::Ends { record.time + 1 } else { i64::MAX };
    let mut start = if record.presence == Presence::Begins { record.time } else { i64::MIN };
    if let Some(last) = last {
        let is_open = last.alive.end == i64::MAX;
        if is_open && (last.record.name, last.record.size) == (record.name, record.size) {
            last.alive.end = end;
            last.record = SpanRecord { tag: last.record.tag.max(record.tag), ..*record };
            return None;
        }
        // What is known only from a rundown or an unload has been there since the last was seen.
        if start == i64::MIN {
            start = (last.record.time + 1).min(record.time);
        }
        start = start.max(last.alive.start);
        last.alive.end = last.alive.end.min(start);
    }
    Some(Span { record: *record, alive: Window { start, end } })
}
