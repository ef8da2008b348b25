//! Compares the buffers of one CPU. It fills one at a time, so their times do not overlap.

use hashbrown::HashMap;

use super::bounds::Bounds;
use super::summary::BufferSummary;
use super::verdict::{BufferLimits, Verdict};

/// Adds a verdict on each of `buffers` that contradicts another.
pub(super) fn compare(
    buffers: &[&BufferSummary],
    bounds: Bounds,
    verdicts: &mut HashMap<u64, Verdict>,
) {
    find_wrong_edges(buffers, bounds, verdicts);
    let is_left = |buffer: &&BufferSummary| {
        !buffer.activity.is_empty() && !verdicts.contains_key(&buffer.block.offset)
    };
    let active = buffers.iter().copied().filter(is_left).collect();
    for buffer in misplaced(active, bounds.jitter) {
        let cause = "this buffer covers the same time as another of its CPU, and was left out";
        verdicts.insert(buffer.block.offset, Verdict::Misplaced(cause));
    }
}

/// The first or last record of a buffer has a neighbour on one side only in the next buffer.
fn find_wrong_edges(
    buffers: &[&BufferSummary],
    bounds: Bounds,
    verdicts: &mut HashMap<u64, Verdict>,
) {
    let mut buffers: Vec<_> = buffers.iter().filter(|buffer| buffer.times.count > 2).collect();
    buffers.sort_by_key(|buffer| (buffer.times.second, buffer.times.second_last));
    for [earlier, later] in buffers.array_windows() {
        if earlier.times.last <= later.times.first + bounds.jitter {
            continue;
        }
        if earlier.times.second_last <= later.times.first {
            let limits = BufferLimits { bounds, room: i64::MIN..=later.times.first };
            verdicts.insert(earlier.block.offset, Verdict::Sift(limits));
        }
        if earlier.times.last <= later.times.second {
            let limits = BufferLimits { bounds, room: earlier.times.last..=i64::MAX };
            verdicts.insert(later.block.offset, Verdict::Sift(limits));
        }
    }
}

/// Of two buffers that overlap, the one that overlaps more others; both if that does not tell.
fn misplaced(mut buffers: Vec<&BufferSummary>, jitter: i64) -> Vec<&BufferSummary> {
    buffers.sort_by_key(|buffer| (buffer.activity.first, buffer.activity.last));
    let mut ends: Vec<_> = buffers.iter().map(|buffer| buffer.activity.last).collect();
    ends.sort_unstable();
    let overlaps = |buffer: &BufferSummary| {
        let begun = buffers.partition_point(|it| it.activity.first + jitter < buffer.activity.last);
        let ended = ends.partition_point(|&end| end <= buffer.activity.first + jitter);
        begun.saturating_sub(ended)
    };
    let mut misplaced = Vec::new();
    let mut open: Option<&BufferSummary> = None;
    for &next in &buffers {
        let Some(earlier) = open.filter(|it| next.activity.first + jitter < it.activity.last)
        else {
            open = Some(next);
            continue;
        };
        if overlaps(earlier) >= overlaps(next) {
            misplaced.push(earlier);
            open = Some(next);
        }
        if overlaps(next) >= overlaps(earlier) {
            misplaced.push(next);
        }
    }
    misplaced
}
