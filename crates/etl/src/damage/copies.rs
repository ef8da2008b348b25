//! Finds buffers and files that repeat others.

use std::io;

use hashbrown::HashSet;

use super::{Role, Summary};
use crate::buffer::records_of;
use crate::file::File;
use crate::logfile::Clock;
use crate::record::{Record, Records};

/// How many buffers of a file, and how many records of each, are looked for in another file.
const PROBES: usize = 12;

/// Takes out of `buffers` those that have the CPU, size and times of an earlier one.
pub(super) fn take_repeated<'a>(buffers: &mut Vec<&'a Summary>) -> Vec<&'a Summary> {
    let mut seen = HashSet::new();
    let is_repeated = |buffer: &mut &Summary| {
        let Summary { cpu, block, times, compact_switches, .. } = **buffer;
        // Records that all have one time, as in a rundown, can fill several buffers alike.
        let is_telling =
            times.count == 1 || times.first != times.last || !compact_switches.is_empty();
        is_telling && !seen.insert((cpu, block.size, times, compact_switches))
    };
    buffers.extract_if(.., is_repeated).collect()
}

/// Whether `whole` has the records of `part`: it is a copy of it, or was merged from it.
pub(crate) fn is_part_of(part: &File, whole: &File, clock: Clock) -> io::Result<bool> {
    let timed: Vec<_> = part.summaries.iter().filter(|it| !it.times.is_empty()).collect();
    let mut space = Default::default();
    for buffer in spread(&timed) {
        let records = Records(read(part, buffer, &mut space)?);
        let records: Vec<_> = records.filter(|it| Role::of(it) != Role::Untimed).collect();
        for record in spread(&records) {
            if !has_record(whole, buffer.cpu, record, clock)? {
                return Ok(false);
            }
        }
    }
    Ok(!timed.is_empty())
}

fn has_record(file: &File, cpu: u16, record: &Record, clock: Clock) -> io::Result<bool> {
    let time = clock.time(record.ticks.unwrap_or(0));
    let could_hold = |buffer: &&Summary| {
        buffer.cpu == cpu && (buffer.times.first..=buffer.times.last).contains(&time)
    };
    let is_same = |other: Record| {
        (other.ticks, other.origin, other.id) == (record.ticks, record.origin, record.id)
            && other.payload().0 == record.payload().0
    };
    let mut space = Default::default();
    for buffer in file.summaries.iter().filter(could_hold) {
        if Records(read(file, buffer, &mut space)?).any(is_same) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read<'a>(
    file: &File,
    buffer: &Summary,
    [stored, expanded]: &'a mut [Vec<u8>; 2],
) -> io::Result<&'a [u8]> {
    let bytes = file.data.read(buffer.block.offset, buffer.block.size as usize, stored)?;
    Ok(records_of(bytes, expanded))
}

/// A few of `items` at even distances, from the last one back.
fn spread<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().rev().step_by(items.len().div_ceil(PROBES).max(1))
}
