//! Checks records against their own file. `docs/damage.md` gives the rules.
//!
//! The first pass reads every buffer as if it were sound, and leaves a [`Summary`] of each. The
//! summaries are then compared with the header and with each other. Only if that finds something
//! is the pass repeated, with a [`Verdict`] on each suspect buffer.

mod bounds;
mod copies;
mod neighbours;
mod sift;
mod summary;

use std::ops::RangeInclusive;

use hashbrown::HashMap;

use self::bounds::Bounds;
pub(crate) use self::copies::is_part_of;
pub(crate) use self::sift::{Fate, sift};
pub(crate) use self::summary::{Role, Summary};
use crate::logfile::{Clock, LogfileHeader};

/// What to do with a buffer that contradicts its file.
#[derive(Clone, Debug)]
pub(crate) enum Verdict {
    /// Check the time of each record.
    Sift(Limits),
    /// It repeats another buffer.
    Repeated,
    /// It is not known to belong to the CPU that it names, for this reason.
    Misplaced(&'static str),
}

/// The times that the records of one buffer can have.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub(crate) bounds: Bounds,
    /// The room that the buffers before and after it on its CPU leave.
    room: RangeInclusive<i64>,
}

/// What is wrong with one file.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// By the offset of the buffer.
    pub(crate) verdicts: HashMap<u64, Verdict>,
    /// The number of CPUs, where the rest of the file outvotes the header.
    pub(crate) true_cpus: Option<u32>,
    /// Many records agree with each other, and not with the header's start and end.
    pub(crate) header_times_are_wrong: bool,
}

/// Compares the `buffers` of one file, which are in file order.
pub(crate) fn examine(header: &LogfileHeader, clock: Clock, buffers: &[Summary]) -> Findings {
    let mut findings = Findings { true_cpus: true_cpus(header, buffers), ..Findings::default() };
    let cpus = findings.true_cpus.unwrap_or(header.cpus);
    let verdicts = &mut findings.verdicts;
    let mut sound: Vec<&Summary> = buffers.iter().collect();

    for buffer in sound.extract_if(.., |buffer| cpus > 0 && u32::from(buffer.cpu) >= cpus) {
        let cause = "this buffer names a CPU that the machine does not have, and was left out";
        verdicts.insert(buffer.block.offset, Verdict::Misplaced(cause));
    }
    for buffer in copies::take_repeated(&mut sound) {
        verdicts.insert(buffer.block.offset, Verdict::Repeated);
    }

    let bounds = Bounds::new(header, clock, &sound);
    findings.header_times_are_wrong = bounds.contradict_header;
    for buffer in sound.extract_if(.., |buffer| !buffer.is_in_order || !bounds.hold(buffer)) {
        let limits = Limits { bounds, room: i64::MIN..=i64::MAX };
        verdicts.insert(buffer.block.offset, Verdict::Sift(limits));
    }

    sound.retain(|buffer| buffer.is_ordinary);
    sound.sort_by_key(|buffer| buffer.cpu);
    for of_one_cpu in sound.chunk_by(|a, b| a.cpu == b.cpu) {
        neighbours::compare(of_one_cpu, bounds, verdicts);
    }
    findings
}

/// The count in the machine's own record, if the buffers bear it out against the header.
fn true_cpus(header: &LogfileHeader, buffers: &[Summary]) -> Option<u32> {
    let listed = buffers.iter().find_map(|buffer| buffer.machine_cpus)?;
    let used = buffers.iter().map(|buffer| u32::from(buffer.cpu) + 1).max()?;
    (listed == used && listed != header.cpus && header.cpus > 0).then_some(listed)
}
