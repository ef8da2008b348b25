//! Splits the records of process or thread ids into lives, since ids are reused.
//!
//! Every moment belongs to exactly one life of an id that has records: the first life reaches back
//! without end, and each lasts until the next takes over.
//!
//! ```text
//! 10: tid 44 ends, in pid 8           until 50, tid 44 is the thread of pid 8
//! 50: tid 44 begins, in pid 12        from 50 on, it is the thread of pid 12
//! ```

use std::ops::Range;

use hashbrown::HashMap;
use rayon::prelude::*;

use crate::blobs::BlobId;
use crate::definitions::{Presence, TaskRecord};
use crate::raw::NO_ID;

/// A thread still runs for a moment after the record of its end.
const LAST_MOMENTS_NS: i64 = 1_000_000;

/// Whether two records of one id cannot be about the same life.
type Contradicts = fn(&TaskRecord, &TaskRecord) -> bool;

/// One life of an id.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Life {
    /// Its first record, completed from the later ones.
    pub(crate) record: TaskRecord,
    /// From this time on, the id means this life.
    pub(crate) since: i64,
    pub(crate) start: Option<i64>,
    pub(crate) end: Option<i64>,
}

impl Life {
    fn new(record: &TaskRecord, since: i64) -> Self {
        let time_of = |presence| (record.presence == presence).then_some(record.time);
        Self {
            record: *record,
            since,
            start: time_of(Presence::Begins),
            end: time_of(Presence::Ends),
        }
    }

    /// Whether `record`, which comes later and may contradict this life, shows a new one.
    fn is_replaced_by(&self, record: &TaskRecord, is_contradicted: bool) -> bool {
        let has_ended = self.end.is_some();
        match record.presence {
            Presence::Begins => true,
            Presence::Present | Presence::Ends => has_ended || is_contradicted,
            Presence::Remains => is_contradicted,
            Presence::Implied => {
                is_contradicted && (has_ended || self.record.presence == Presence::Implied)
            }
        }
    }

    /// Ends this life, and returns the next, which `record` shows.
    fn replace(&mut self, record: &TaskRecord) -> Self {
        let mut since = record.time;
        // Where the record of its start is missing, it may have begun any time after the last end.
        if let Some(end) = self.end
            && matches!(record.presence, Presence::Remains | Presence::Ends)
        {
            since = since.min(end + LAST_MOMENTS_NS);
        }
        let next = Self::new(record, since);
        self.end = self.end.or(next.start);
        next
    }

    /// Adds what a later record of this life tells.
    fn complete(&mut self, later: &TaskRecord) {
        if later.presence == Presence::Ends {
            self.end.get_or_insert(later.time);
        }
        let record = &mut self.record;
        // A thread's name is often set after its start, and can change.
        if later.name != BlobId::NONE {
            record.name = later.name;
        }
        if record.text == BlobId::NONE {
            record.text = later.text;
        }
        if record.start_address == 0 {
            record.start_address = later.start_address;
        }
        record.exit_code = record.exit_code.or(later.exit_code);
        if record.owner == NO_ID {
            record.owner = later.owner;
        }
    }
}

/// The lives of all ids.
pub(crate) struct Lives {
    /// Sorted by id and then by time.
    pub(crate) all: Vec<Life>,
    of_id: HashMap<u32, Range<u32>>,
}

impl Lives {
    /// Two processes differ if both have names, and those differ.
    pub(crate) fn of_processes(records: Vec<TaskRecord>) -> Self {
        Self::new(records, |a, b| {
            a.name != BlobId::NONE && b.name != BlobId::NONE && a.name != b.name
        })
    }

    /// Two threads differ if their processes do.
    pub(crate) fn of_threads(records: Vec<TaskRecord>) -> Self {
        Self::new(records, |a, b| a.owner != b.owner)
    }

    fn new(mut records: Vec<TaskRecord>, contradicts: Contradicts) -> Self {
        records.par_sort_unstable_by_key(|record| {
            (record.id, record.time, order_within_tick(record.presence), record.owner)
        });
        let mut lives = Self { all: Vec::new(), of_id: HashMap::new() };
        for records in records.chunk_by(|a, b| a.id == b.id) {
            lives.add_id(records, contradicts);
        }
        lives
    }

    /// Adds the lives of the one id that `records` have.
    fn add_id(&mut self, records: &[TaskRecord], contradicts: Contradicts) {
        let first_life = self.all.len();
        let first_explicit = records.iter().find(|record| record.presence != Presence::Implied);
        // Before its first record of its own, an id is taken to mean what that record says.
        let adds_nothing = |record: &TaskRecord| {
            first_explicit
                .is_some_and(|first| record.time < first.time && !contradicts(first, record))
        };
        for record in records.iter().filter(|record| !adds_nothing(record)) {
            let Some(last) = self.all[first_life..].last_mut() else {
                self.all.push(Life::new(record, i64::MIN));
                continue;
            };
            let is_contradicted = contradicts(&last.record, record);
            if last.is_replaced_by(record, is_contradicted) {
                let next = last.replace(record);
                self.all.push(next);
            } else if !is_contradicted {
                last.complete(record);
            }
        }
        self.of_id.insert(records[0].id, first_life as u32..self.all.len() as u32);
    }

    /// The indexes of the lives of `id`.
    #[inline]
    pub(crate) fn of(&self, id: u32) -> Range<usize> {
        self.of_id.get(&id).map_or(0..0, |range| range.start as usize..range.end as usize)
    }

    /// The index of the life that `id` meant at `time`.
    #[inline]
    pub(crate) fn find(&self, id: u32, time: i64) -> Option<usize> {
        let range = self.of(id);
        let begun = self.all[range.clone()].partition_point(|life| life.since <= time);
        Some(range.start + begun.checked_sub(1)?)
    }
}

/// An id can end and begin again within one tick, but nothing lives for less than one.
fn order_within_tick(presence: Presence) -> u8 {
    match presence {
        Presence::Ends => 0,
        Presence::Begins => 1,
        Presence::Present => 2,
        Presence::Remains => 3,
        Presence::Implied => 4,
    }
}
