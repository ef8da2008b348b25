//! Finds files that repeat others.

use stackpipe_trace::Clock;
use std::io;

use crate::buffer::records_of;
use crate::damage::{BufferSummary, TimeRole};
use crate::dispatch::time_role;
use crate::file::EtlFile;
use crate::record::{Record, Records};

/// How many buffers of a file, and how many records of each, are looked for in another file.
const PROBES: usize = 12;

/// Whether `whole` has the records of `part`: it is a copy of it, or was merged from it.
pub(crate) fn is_part_of(part: &EtlFile, whole: &EtlFile, clock: Clock) -> io::Result<bool> {
    let timed: Vec<_> = part.summaries.iter().filter(|it| !it.times.is_empty()).collect();
    let mut space = [Vec::new(), Vec::new()];
    for buffer in spread(&timed) {
        let records = Records(read(part, buffer, &mut space)?);
        let records: Vec<_> = records.filter(|it| time_role(it) != TimeRole::Untimed).collect();
        for record in spread(&records) {
            if !has_record(whole, buffer.cpu, record, clock)? {
                return Ok(false);
            }
        }
    }
    Ok(!timed.is_empty())
}

fn has_record(file: &EtlFile, cpu: u16, record: &Record, clock: Clock) -> io::Result<bool> {
    let time = clock.time(record.ticks.unwrap_or(0));
    let could_hold = |buffer: &&BufferSummary| {
        buffer.cpu == cpu && (buffer.times.first..=buffer.times.last).contains(&time)
    };
    let is_same = |other: Record| {
        (other.ticks, other.origin, other.id) == (record.ticks, record.origin, record.id)
            && other.payload().bytes == record.payload().bytes
    };
    let mut space = [Vec::new(), Vec::new()];
    for buffer in file.summaries.iter().filter(could_hold) {
        if Records(read(file, buffer, &mut space)?).any(is_same) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn read<'a>(
    file: &EtlFile,
    buffer: &BufferSummary,
    [stored, expanded]: &'a mut [Vec<u8>; 2],
) -> io::Result<&'a [u8]> {
    let bytes = file.data.read(buffer.block.offset, buffer.block.size as usize, stored)?;
    Ok(records_of(bytes, expanded))
}

/// A few of `items` at even distances, from the last one back.
fn spread<T>(items: &[T]) -> impl Iterator<Item = &T> {
    items.iter().rev().step_by(items.len().div_ceil(PROBES).max(1))
}
