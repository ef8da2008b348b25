//! A counter file on the clock of a trace.

use stackpipe_model::{Error, Ledger, NoteKind, Recording, Result, Setting, Window, entry, units};
use stackpipe_scheduling::Span;

use super::core::HeldCore;
use super::readings::{CounterFile, FileReadings};
use crate::{CounterOptions, Counts};

const MINUTE: i64 = 60_000_000_000;
const DAY: i64 = 24 * 60 * MINUTE;

/// A counter file that is read in step with a trace. A reading is held until its CPU has passed it.
pub(crate) struct AlignedFile {
    readings: FileReadings,
    /// The trace's time 0 on its own local clock.
    trace_zero: i64,
    clock_offset: i64,
    /// The number that the trace has.
    cpus: u32,
    cores: Vec<HeldCore>,
}

impl AlignedFile {
    pub(crate) fn new(
        file: CounterFile,
        recording: &Recording,
        options: &CounterOptions,
    ) -> Result<Self> {
        if file.cpus.contains(&None) {
            let cause = "this file has no columns for cores, so it cannot be shared among threads; \
                         record it without -nc, or give it without a trace";
            return Err(Error::Refused(cause.into()).of_input(file.name));
        }
        let mut readings = FileReadings::new(file, options.analysis)?;
        let zone = i64::from(recording.utc_offset_minutes.unwrap_or(0)).saturating_mul(MINUTE);
        let trace_zero = match recording.start_unix_ns {
            Some(start) => start.saturating_add(zone),
            None if options.clock_offset.is_some() => readings.local.start,
            None => {
                let meaning = "the time in the trace at which the counters' first interval begins";
                return Err(Error::Refused("the trace does not say when it began".into())
                    .advise(Setting::ClockOffset.advice().so(meaning)));
            }
        };
        let clock_offset = options.clock_offset.unwrap_or(0);
        readings.shift = clock_offset.saturating_sub(trace_zero);
        if !readings.file.is_dated && recording.start_unix_ns.is_some() {
            // Of all days, the one that starts the file nearest to the trace.
            let apart = readings.local.start.saturating_add(readings.shift);
            let days = apart.saturating_add(DAY / 2).div_euclid(DAY);
            readings.shift = readings.shift.saturating_sub(days.saturating_mul(DAY));
        }
        if recording.utc_offset_minutes.is_none() && options.clock_offset.is_none() {
            let note = NoteKind::Assumed
                .note("the trace has no time zone, so the times of this file are taken for UTC")
                .advise(Setting::ClockOffset.to("-2h").so("if they are two hours ahead of it"));
            readings.ledger.warn(note.of_input(&readings.file.name));
        }
        warn_of_other_cores(&mut readings, recording.cpus);
        Ok(Self { readings, trace_zero, clock_offset, cpus: recording.cpus, cores: Vec::new() })
    }

    /// The time that the file covers. It has no end while rows are left.
    pub(crate) fn range(&self) -> Window {
        self.readings.range()
    }

    /// Reads the rows that begin before the end of `window`, and keeps those that reach into it.
    pub(crate) fn read_through(&mut self, window: Window) -> Result<()> {
        while self.readings.next_start().is_some_and(|start| start < window.end) {
            let readings = self.readings.read_row()?.unwrap_or_default();
            for (&cpu, reading) in self.readings.file.cpus.iter().flatten().zip(readings) {
                if u32::from(cpu) < self.cpus && reading.window.end > window.start {
                    entry(&mut self.cores, cpu.into()).add_reading(reading);
                }
            }
        }
        Ok(())
    }

    /// Takes the next span of `cpu`, once the file has been read through it.
    pub(crate) fn hold(&mut self, cpu: u16, span: Span) {
        entry(&mut self.cores, cpu.into()).hold(span);
    }

    /// The next span of `cpu` whose counts are known.
    pub(crate) fn release(&mut self, cpu: u16) -> Option<Span> {
        entry(&mut self.cores, cpu.into()).release(false)
    }

    /// The next span of any CPU, once the trace has ended.
    pub(crate) fn release_rest(&mut self) -> Option<Span> {
        self.cores.iter_mut().find_map(|core| core.release(true))
    }

    /// Adds what `cpu` counted in `part` of the span last released.
    pub(crate) fn share(&mut self, cpu: u16, part: Window, sum: &mut Counts) {
        entry(&mut self.cores, cpu.into()).share(part, sum);
    }

    /// Reads the rest, after which [`Self::range`] is whole. Gives all of the file's counts, unless
    /// it misses `wanted`.
    pub(crate) fn finish(&mut self, wanted: Window, ledger: &mut Ledger) -> Result<Counts> {
        while self.readings.read_row()?.is_some() {}
        let name = &self.readings.file.name;
        let covered = self.range().overlap(wanted).duration();
        if covered == 0 && wanted.duration() > 0 {
            return Err(self.no_overlap(wanted).of_input(name));
        }
        if covered < wanted.duration() / 10 * 9 {
            let text = format!(
                "this file covers only {} of the window's {}; the rest is left out",
                units::duration(covered),
                units::duration(wanted.duration())
            );
            ledger.warn(NoteKind::Mismatch.note(text).of_input(name));
        }
        ledger.merge(std::mem::take(&mut self.readings.ledger));
        Ok(std::mem::take(&mut self.readings.total))
    }

    fn no_overlap(&self, wanted: Window) -> Error {
        let local_times = |window: Window, zero: i64| {
            let local = |time: i64| units::timestamp(time.saturating_add(zero)).replace('Z', "");
            format!("{} to {}", local(window.start), local(window.end)).replace('T', " ")
        };
        let file_zero = self.clock_offset.saturating_sub(self.readings.shift);
        let start = self.readings.local.start.saturating_sub(file_zero);
        let offset_ms = wanted.start.saturating_sub(start) / 1_000_000;
        let offset = Setting::ClockOffset.to(format!("{}s", units::decimal(offset_ms, 3)));
        Error::Refused(format!(
            "the counters and the trace do not overlap: this file runs from {}, and the trace's \
             window from {}",
            local_times(self.readings.local, self.trace_zero.saturating_sub(file_zero)),
            local_times(wanted, self.trace_zero),
        ))
        .advise(offset.so("to start them together, or the true difference of their clocks"))
    }
}

/// Warns unless the file has just the cores of a trace with `cpus`.
fn warn_of_other_cores(readings: &mut FileReadings, cpus: u32) {
    let file = &readings.file;
    let cores = file.cpus.len();
    let shared = file.cpus.iter().flatten().filter(|&&cpu| u32::from(cpu) < cpus).count();
    if shared != cores || shared != cpus as usize {
        let text = format!(
            "this file has {cores} cores and the trace {cpus}; only the {shared} in both have \
             counters"
        );
        readings.ledger.warn(NoteKind::Mismatch.note(text).of_input(&file.name));
    }
}
