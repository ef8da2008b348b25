//! Checks records against their own file. `docs/damage.md` gives the rules.
//!
//! The first pass reads every buffer as if it were sound, and leaves a [`BufferSummary`] of each. The
//! summaries are then compared with the header and with each other. Only if that finds something
//! is the pass repeated, with a [`Verdict`] on each suspect buffer.

mod bounds;
mod neighbours;
mod sift;
mod summary;
mod verdict;

use stackpipe_trace::Clock;

use hashbrown::{HashMap, HashSet};

use self::bounds::Bounds;
pub(crate) use self::sift::{Fate, TimedRecord, sift};
pub(crate) use self::summary::{BufferSummary, TimeRole};
pub(crate) use self::verdict::{BufferLimits, Verdict};
use crate::logfile::LogfileHeader;

/// What is wrong with one file.
#[derive(Debug, Default)]
pub(crate) struct FileDamage {
    /// By the offset of the buffer.
    pub(crate) verdicts: HashMap<u64, Verdict>,
    /// The number of CPUs, where the rest of the file outvotes the header.
    pub(crate) true_cpus: Option<u32>,
    /// Many records agree with each other, and not with the header's start and end.
    pub(crate) header_times_are_wrong: bool,
}

/// Compares the `buffers` of one file, which are in file order.
pub(crate) fn examine(
    header: &LogfileHeader,
    clock: Clock,
    buffers: &[BufferSummary],
) -> FileDamage {
    let mut findings =
        FileDamage { true_cpus: true_cpus(header, buffers), ..FileDamage::default() };
    let cpus = findings.true_cpus.unwrap_or(header.cpus);
    let verdicts = &mut findings.verdicts;
    let mut sound: Vec<&BufferSummary> = buffers.iter().collect();

    for buffer in sound.extract_if(.., |buffer| cpus > 0 && u32::from(buffer.cpu) >= cpus) {
        let cause = "this buffer names a CPU that the machine does not have, and was left out";
        verdicts.insert(buffer.block.offset, Verdict::Misplaced(cause));
    }
    for buffer in take_repeated(&mut sound) {
        verdicts.insert(buffer.block.offset, Verdict::Repeated);
    }

    let bounds = Bounds::new(header, clock, &sound);
    findings.header_times_are_wrong = bounds.contradict_header;
    for buffer in sound.extract_if(.., |buffer| !buffer.is_in_order || !bounds.hold(buffer)) {
        let limits = BufferLimits { bounds, room: i64::MIN..=i64::MAX };
        verdicts.insert(buffer.block.offset, Verdict::Sift(limits));
    }

    sound.retain(|buffer| buffer.is_ordinary);
    sound.sort_by_key(|buffer| buffer.cpu);
    for of_one_cpu in sound.chunk_by(|a, b| a.cpu == b.cpu) {
        neighbours::compare(of_one_cpu, bounds, verdicts);
    }
    findings
}

/// Takes out of `buffers` those that have the CPU, size and times of an earlier one.
fn take_repeated<'a>(buffers: &mut Vec<&'a BufferSummary>) -> Vec<&'a BufferSummary> {
    let mut seen = HashSet::new();
    let is_repeated = |buffer: &mut &BufferSummary| {
        let BufferSummary { cpu, block, times, compact_switches, .. } = **buffer;
        // Records that all have one time, as in a rundown, can fill several buffers alike.
        let is_telling =
            times.count == 1 || times.first != times.last || !compact_switches.is_empty();
        is_telling && !seen.insert((cpu, block.size, times, compact_switches))
    };
    buffers.extract_if(.., is_repeated).collect()
}

/// The count in the machine's own record, if the buffers bear it out against the header.
fn true_cpus(header: &LogfileHeader, buffers: &[BufferSummary]) -> Option<u32> {
    let listed = buffers.iter().find_map(|buffer| buffer.machine_cpus)?;
    let used = buffers.iter().map(|buffer| u32::from(buffer.cpu) + 1).max()?;
    (listed == used && listed != header.cpus && header.cpus > 0).then_some(listed)
}
