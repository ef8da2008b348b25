//! Leaves out the rows whose time or length contradicts their neighbours.
//!
//! A row is judged against the two rows before it and the two after it, so it waits for those. It
//! is damaged only if its neighbours agree with each other. A jump that later rows follow is a
//! pause if it goes forwards, and an error if it goes back.

use std::collections::VecDeque;

use stackpipe_text::{Cause, Faults};

use super::cells::{DAY, SECOND};

const WRONG_TIME: Cause = "its time contradicts the rows around it";
const WRONG_LENGTH: Cause = "its duration contradicts the rows around it";
/// By what factor a step in time, or a length, must differ from its neighbours to be damage.
const OUTLYING: i64 = 4;

/// When a row was written.
#[derive(Clone, Copy)]
pub(super) struct Stamp {
    pub(super) line: u64,
    /// The end of its interval. Once judged, a time of day has the days before it added.
    pub(super) time: i64,
    /// The length of its interval, if it states one. Its time can be off by as much.
    pub(super) length: Option<i64>,
    pub(super) is_time_of_day: bool,
}

impl Stamp {
    /// The time from `earlier` to this one. A time of day is taken on the nearest day.
    fn since(self, earlier: Self) -> i64 {
        let step = self.time - earlier.time;
        if self.is_time_of_day { (step + DAY / 2).rem_euclid(DAY) - DAY / 2 } else { step }
    }
}

/// A row that has been judged.
pub(super) struct JudgedRow<T> {
    pub(super) stamp: Stamp,
    pub(super) row: T,
    /// Rows are missing just before it.
    pub(super) follows_loss: bool,
}

/// The rows of one file that wait to be judged.
pub(super) struct Sequence<T> {
    waiting: VecDeque<JudgedRow<T>>,
    /// The last rows that were sound, the latest first.
    before: [Option<Stamp>; 2],
    has_lost_last: bool,
}

impl<T> Default for Sequence<T> {
    fn default() -> Self {
        Self { waiting: VecDeque::new(), before: [None; 2], has_lost_last: false }
    }
}

impl<T> Sequence<T> {
    pub(super) fn push(&mut self, stamp: Stamp, row: T) {
        let follows_loss = std::mem::take(&mut self.has_lost_last);
        self.waiting.push_back(JudgedRow { stamp, row, follows_loss });
    }

    /// Notes that rows are missing after those pushed so far.
    pub(super) fn lose_rows(&mut self) {
        self.has_lost_last = true;
    }

    /// Notes that another run begins, after a pause of any length. No row may be waiting.
    pub(super) fn begin_run(&mut self) {
        self.before[1] = None;
        self.lose_rows();
    }

    /// The next sound row, once enough have followed it or the run `has_ended`.
    pub(super) fn next(&mut self, has_ended: bool, faults: &mut Faults) -> Option<JudgedRow<T>> {
        while has_ended || self.waiting.len() > 2 {
            let mut first = self.waiting.pop_front()?;
            let after = [0, 1].map(|at| self.waiting.get(at).map(|row| row.stamp));
            if let Some(cause) = contradiction(self.before, first.stamp, after) {
                faults.unread(first.stamp.line, cause);
                match self.waiting.front_mut() {
                    Some(next) => next.follows_loss = true,
                    None => self.lose_rows(),
                }
                continue;
            }
            if let Some(last) = self.before[0] {
                let time = last.time + first.stamp.since(last);
                first.stamp.time = time.min(stackpipe_model::limits::TIME_NS.max(first.stamp.time));
            }
            self.before = [Some(first.stamp), self.before[0]];
            return Some(first);
        }
        None
    }
}

/// Why `row` is damaged, if it is. Its neighbours are given nearest first.
fn contradiction(
    before: [Option<Stamp>; 2],
    row: Stamp,
    after: [Option<Stamp>; 2],
) -> Option<Cause> {
    let jitter = 2 * row.length.unwrap_or(0);
    // At either end of the rows, the step to the only neighbour must be like that one's own.
    let is_odd_step = |step: i64, usual: i64| {
        let longest = usual.max(jitter).saturating_mul(OUTLYING).saturating_add(SECOND / 4);
        usual > 0 && (step <= -jitter || step > longest)
    };
    let (neighbours, has_wrong_time) = match (before, after) {
        ([Some(last), _], [Some(next), _]) => {
            let is_between = row.since(last) > -jitter && next.since(row) >= -jitter;
            ([last, next], next.since(last) > 0 && !is_between)
        }
        ([None, _], [Some(next), Some(second)]) => {
            // If the step across `next` is sound, it is `next` that is damaged.
            let usual = second.since(next);
            let is_next_early = next.since(row) < 0 && second.since(row) > 0;
            ([next, second], !is_next_early && is_odd_step(next.since(row), usual))
        }
        ([Some(last), Some(second)], [None, _]) => {
            ([last, second], is_odd_step(row.since(last), last.since(second)))
        }
        _ => return None,
    };
    if has_wrong_time {
        return Some(WRONG_TIME);
    }
    let length = row.length?;
    let is_unlike = |other: i64| length / OUTLYING > other || other / OUTLYING > length;
    let fits_step = before[0].is_some_and(|last| !is_unlike(row.since(last)));
    let is_odd = neighbours.iter().all(|other| other.length.is_some_and(is_unlike));
    (is_odd && !fits_step).then_some(WRONG_LENGTH)
}
