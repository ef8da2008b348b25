//! Finds the records of a suspect buffer whose times are wrong.

use super::summary::{Edges, TimeRole};
use super::verdict::BufferLimits;

/// What becomes of one record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fate {
    Kept,
    /// Nothing contradicts its time and nothing confirms it, so it does not lengthen the trace.
    Unconfirmed,
    LeftOut,
}

/// All that decides the fate of a record.
#[derive(Clone, Copy)]
pub(crate) struct TimedRecord {
    pub(crate) role: TimeRole,
    pub(crate) time: i64,
}

/// The fate of each record. As many as can be in order are kept.
pub(crate) fn sift(records: &[TimedRecord], limits: &BufferLimits) -> Vec<Fate> {
    let BufferLimits { bounds, room } = limits;
    let mut fates = vec![Fate::Kept; records.len()];
    let mut possible = Vec::new();
    for (index, &TimedRecord { role, time }) in records.iter().enumerate() {
        if role != TimeRole::Untimed {
            fates[index] = Fate::LeftOut;
            if bounds.allow(role, time) && room.contains(&time) {
                possible.push(index);
            }
        }
    }
    let times: Vec<_> = possible.iter().map(|&index| records[index].time).collect();
    let mut in_order = longest_in_order(&times).into_iter().peekable();
    let mut earlier = i64::MIN;
    let mut kept = Edges::default();
    let mut last_kept = None;
    for (position, &time) in times.iter().enumerate() {
        if in_order.next_if_eq(&position).is_some() {
            earlier = time;
        }
        let later = in_order.peek().map_or(i64::MAX, |&next| times[next]);
        if time + bounds.jitter >= earlier && time - bounds.jitter <= later {
            fates[possible[position]] = Fate::Kept;
            kept.add(time);
            last_kept = Some(possible[position]);
        }
    }
    if let Some(last) = last_kept
        && bounds.is_late_and_alone(kept)
    {
        fates[last] = Fate::Unconfirmed;
    }
    fates
}

/// The positions of a longest subsequence that never falls.
fn longest_in_order(times: &[i64]) -> Vec<usize> {
    // For each length, where the subsequence of that length with the earliest end ends.
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = Vec::with_capacity(times.len());
    for (position, &time) in times.iter().enumerate() {
        let length = ends.partition_point(|&end| times[end] <= time);
        previous.push(ends[..length].last().copied());
        if length == ends.len() {
            ends.push(position);
        } else {
            ends[length] = position;
        }
    }
    let backwards = std::iter::successors(ends.last().copied(), |&position| previous[position]);
    let mut positions: Vec<_> = backwards.collect();
    positions.reverse();
    positions
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_wrong_time_costs_one_record_whichever_way_it_moved() {
        assert_eq!(longest_in_order(&[1, 2, 90, 4, 4, 6]), [0, 1, 3, 4, 5]);
        assert_eq!(longest_in_order(&[11, 12, 3, 14]), [0, 1, 3]);
        assert_eq!(longest_in_order(&[90, 2, 3]), [1, 2]);
    }
}
