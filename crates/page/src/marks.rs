//! The marks and counters of a page's timeline.
//!
//! The states of threads and the CPU samples are drawn from the page's views, which hold them
//! already, so this sink is given neither.

use std::collections::BTreeMap;
use std::fmt::Write;

use serde::Serialize;
use stackpipe_model::{Ledger, Recording, Result, Tables, Window, units};
use stackpipe_text::escape::printable;
use stackpipe_timeline::{
    Arrow, Counter, FactValue, Group, Mark, SampleTrack, Slice, TimelineSink, Track, TrackOwner,
};

/// The most marks of one kind. Of more, every second, fourth and so on is kept.
const MOST_MARKS: usize = 20_000;

/// The most characters that describe a mark.
const LONGEST_TEXT: usize = 200;

/// A counter keeps the highest and the last value in each of this many slices of time.
const COUNTER_SLICES: i64 = 2_000;

#[derive(Debug, Default, Serialize)]
pub(crate) struct Marks {
    kinds: BTreeMap<&'static str, MarksOfKind>,
    counters: Vec<CounterValues>,
    #[serde(skip)]
    counter_numbers: BTreeMap<(usize, &'static str), usize>,
    #[serde(skip)]
    counter_slice_ns: i64,
    /// By group.
    #[serde(skip)]
    pids: Vec<Option<u32>>,
    /// By track.
    #[serde(skip)]
    owners: Vec<Owner>,
}

#[derive(Clone, Copy, Debug, Serialize)]
struct Owner {
    pid: Option<u32>,
    tid: Option<u32>,
}

#[derive(Debug, Serialize)]
struct MarksOfKind {
    /// How many there were.
    count: usize,
    /// One in this many is kept.
    every: usize,
    marks: Vec<PageMark>,
}

#[derive(Debug, Serialize)]
struct PageMark {
    #[serde(flatten)]
    owner: Owner,
    start: i64,
    end: i64,
    text: String,
}

#[derive(Debug, Serialize)]
struct CounterValues {
    pid: Option<u32>,
    name: &'static str,
    unit: &'static str,
    points: Vec<CounterPoint>,
}

#[derive(Debug, Serialize)]
struct CounterPoint {
    time: i64,
    highest: i64,
    last: i64,
}

impl Marks {
    pub(crate) fn new(span: Window) -> Self {
        Self { counter_slice_ns: span.duration() / COUNTER_SLICES, ..Self::default() }
    }
}

fn describe(mark: &Mark) -> String {
    let mut text = mark.name.clone();
    for fact in &mark.facts {
        let value = match &fact.value {
            FactValue::Number(number) => units::count(*number).into(),
            FactValue::Text(value) => value.clone(),
        };
        // Writing to a string cannot fail.
        let _ = write!(text, ", {} {value}", fact.name);
    }
    printable(&text).chars().take(LONGEST_TEXT).collect()
}

impl TimelineSink for Marks {
    fn begin(&mut self, _: &Recording) -> Result<()> {
        Ok(())
    }

    fn group(&mut self, group: &Group) -> Result<()> {
        self.pids.push(match group {
            Group::Process { pid, .. } => *pid,
            Group::Cpus => None,
        });
        Ok(())
    }

    fn track(&mut self, track: &Track) -> Result<()> {
        let tid = match track.owner {
            TrackOwner::Thread(tid) => tid,
            TrackOwner::Cpu(_) => None,
        };
        self.owners.push(Owner { pid: self.pids[track.group.0], tid });
        Ok(())
    }

    fn slice(&mut self, _: &Slice) -> Result<()> {
        Ok(())
    }

    fn arrow(&mut self, _: &Arrow) -> Result<()> {
        Ok(())
    }

    fn mark(&mut self, mark: &Mark) -> Result<()> {
        let none_yet = MarksOfKind { count: 0, every: 1, marks: Vec::new() };
        let kind = self.kinds.entry(mark.kind.name()).or_insert(none_yet);
        if kind.count.is_multiple_of(kind.every) {
            let Window { start, end } = mark.window;
            let owner = self.owners[mark.track.0];
            kind.marks.push(PageMark { owner, start, end, text: describe(mark) });
        }
        kind.count += 1;
        if kind.marks.len() > MOST_MARKS {
            kind.marks = std::mem::take(&mut kind.marks).into_iter().step_by(2).collect();
            kind.every *= 2;
        }
        Ok(())
    }

    fn counter(&mut self, counter: &Counter) -> Result<()> {
        let Counter { group, name, unit, time, value } = *counter;
        let number = *self.counter_numbers.entry((group.0, name)).or_insert(self.counters.len());
        if number == self.counters.len() {
            let pid = self.pids[group.0];
            self.counters.push(CounterValues { pid, name, unit, points: Vec::new() });
        }
        let points = &mut self.counters[number].points;
        match points.last_mut() {
            Some(point) if time.saturating_sub(point.time) <= self.counter_slice_ns => {
                point.highest = point.highest.max(value);
                point.last = value;
            }
            _ => points.push(CounterPoint { time, highest: value, last: value }),
        }
        Ok(())
    }

    fn samples(&mut self, _: &[SampleTrack], _: &Tables) -> Result<()> {
        Ok(())
    }

    fn finish(&mut self, _: &mut Ledger) -> Result<()> {
        Ok(())
    }
}
