//! Counters from a file of their own.

mod aligned;
mod core;
mod readings;

use stackpipe_model::{NoteKind, Result, Setting, Window, units};

use self::readings::FileReadings;
use crate::frames::FrameCutter;
use crate::{CountSource, CounterOptions, CounterSummary, CounterTask, FrameSink, TaskKind};

pub(crate) use self::aligned::AlignedFile;
pub use self::readings::{CounterFile, FileRow};

/// Frames by core alone, within `wanted`. Time 0 is the start of the file's first interval.
pub fn read_file(
    file: CounterFile,
    wanted: Window,
    options: &CounterOptions,
    summary: &mut CounterSummary,
    sink: FrameSink,
) -> Result<()> {
    summary.counter_source = CountSource::Apportioned;
    let cpus = file.cpus.clone();
    let tasks: Vec<_> = cpus
        .iter()
        .map(|&cpu| summary.position(CounterTask::of_kind(TaskKind::Core(cpu))))
        .collect();
    let mut readings = FileReadings::new(file, options.analysis)?;
    readings.shift = readings.local.start.saturating_neg();

    let mut frames = FrameCutter::new(options, cpus.len(), summary, &mut *sink);
    frames.set_window(wanted.overlap(readings.range()));
    while let Some(row) = readings.read_row()? {
        for ((&cpu, &task), reading) in cpus.iter().zip(&tasks).zip(row) {
            frames.spread(cpu, task, reading.window, |part, sum| reading.share(part, sum))?;
        }
    }
    frames.set_window(wanted.overlap(readings.range()));

    let why_empty = if frames.window().duration() == 0 {
        let length = units::duration(readings.range().end);
        NoteKind::Empty.note(format!("the window is empty: the file lasts {length}"))
    } else {
        let text = format!("{} has no counters in the file", options.analysis.name());
        NoteKind::Empty.note(text).about(Setting::Analysis)
    };
    frames.summary.ledger.if_empty.insert(why_empty);
    frames.summary.ledger.merge(readings.ledger);
    frames.finish(&readings.total)
}
