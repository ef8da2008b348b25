//! Counters from a file of their own, on the trace's clock.

mod core;

use stackpipe_model::{Error, Ledger, Recording, Result, Window, limits, units};

use self::core::Core;
use crate::frames::Frames;
use crate::measure::Reading;
use crate::{Analysis, Counts, Kind, Measure, Options, Sink, Source, Summary, Task};
use stackpipe_model::entry;
use stackpipe_scheduling::Span;

const MINUTE: i64 = 60_000_000_000;
const DAY: i64 = 24 * 60 * MINUTE;

/// An interval in nanoseconds of local time, and every counter of the first core, then of the next.
pub type FileRow = (Window, Vec<Option<u64>>);
type ReadRow = Box<dyn FnMut(&mut Ledger) -> Result<Option<FileRow>>>;

/// Counts by core and interval. The intervals rise and do not overlap.
pub struct CounterFile {
    /// What messages call it.
    pub name: String,
    /// The counters of a core.
    pub counters: &'static [&'static str],
    /// The cores of a row; `None` is the whole machine.
    pub cpus: Vec<Option<u16>>,
    /// Times count from 1970. If not, they count from some midnight.
    pub is_dated: bool,
    /// Gives the next row, and after the last one tells the ledger what could not be read.
    pub read: ReadRow,
}

/// Frames by core alone, within `wanted`. Time 0 is the start of the file's first interval.
pub fn read_file(
    file: CounterFile,
    wanted: Window,
    options: &Options,
    summary: &mut Summary,
    sink: Sink,
) -> Result<()> {
    let cores =
        file.cpus.iter().map(|&cpu| (cpu, summary.position(Task::of_kind(Kind::Core(cpu)))));
    let cores: Vec<_> = cores.collect();
    let mut rows = Rows::new(file, options.analysis, summary)?;
    rows.shift = rows.first_start().saturating_neg();
    let mut frames = Frames::new(options, cores.len(), summary, &mut *sink);
    frames.set_window(wanted.overlap(rows.range()));
    while let Some(readings) = rows.next()? {
        for (&(cpu, task), reading) in cores.iter().zip(readings) {
            frames.spread(cpu, task, reading.window, |part, sum| reading.share(part, sum))?;
        }
    }
    frames.set_window(wanted.overlap(rows.range()));
    let why = match frames.window().duration() {
        0 => format!("the window is empty: the file lasts {}", units::duration(rows.range().end)),
        _ => format!("the file has no counters for --analysis {}", options.analysis.name()),
    };
    frames.summary.ledger.explain_empty(why);
    frames.summary.ledger.merge(rows.ledger);
    frames.finish(&rows.read)
}

/// The rows of a file as readings.
struct Rows {
    file: CounterFile,
    /// For each counter of the file; none if it is not wanted.
    measures: Vec<Option<Measure>>,
    ahead: Option<FileRow>,
    /// What has been read, on the file's clock.
    local: Window,
    /// From the file's clock to ours.
    shift: i64,
    read: Counts,
    ledger: Ledger,
}

impl Rows {
    fn new(mut file: CounterFile, analysis: Analysis, summary: &mut Summary) -> Result<Self> {
        summary.counter_source = Source::Apportioned;
        let wanted =
            |name: &&str| Measure::of_counter(name).filter(|&it| analysis.wants_counter(it));
        let (measures, mut ledger) =
            (file.counters.iter().map(wanted).collect(), Ledger::default());
        let ahead = (file.read)(&mut ledger)?;
        let local = ahead.as_ref().map(|row| row.0).unwrap_or_default();
        Ok(Self { file, measures, ahead, local, shift: 0, read: Counts::default(), ledger })
    }

    fn first_start(&self) -> i64 {
        self.local.start
    }

    fn shifted(&self, window: Window) -> Window {
        let shifted =
            |time: i64| time.saturating_add(self.shift).clamp(-limits::TIME_NS, limits::TIME_NS);
        Window { start: shifted(window.start), end: shifted(window.end) }
    }

    /// The time that the file covers. It has no end while rows are left.
    fn range(&self) -> Window {
        let range = self.shifted(self.local);
        if self.ahead.is_some() { Window { end: i64::MAX, ..range } } else { range }
    }

    fn next_start(&self) -> Option<i64> {
        self.ahead.as_ref().map(|row| self.shifted(row.0).start)
    }

    /// A reading for each core.
    fn next(&mut self) -> Result<Option<Vec<Reading>>> {
        let Some((window, values)) = self.ahead.take() else { return Ok(None) };
        self.ahead = (self.file.read)(&mut self.ledger)?;
        self.local.end = window.end;
        let window = self.shifted(window);
        let readings = values.chunks(self.measures.len().max(1)).map(|values| {
            let mut counts = Counts::with_room_for(values.len());
            let known = self.measures.iter().zip(values).filter_map(|(it, value)| it.zip(*value));
            known.for_each(|(measure, value)| counts.add(measure, value));
            self.read.merge(&counts);
            Reading { window, counts }
        });
        Ok(Some(readings.collect()))
    }
}

/// A counter file that is read in step with a trace. A reading is held until its CPU has passed it.
pub(crate) struct FileCounters {
    rows: Rows,
    /// The trace's time 0 on its own local clock.
    trace_zero: i64,
    clock_offset: i64,
    cpus: u32,
    cores: Vec<Core>,
}

impl FileCounters {
    pub(crate) fn new(
        file: CounterFile,
        recording: &Recording,
        options: &Options,
        summary: &mut Summary,
    ) -> Result<Self> {
        let name = file.name.clone();
        if file.cpus.contains(&None) {
            return Err(Error::Refused(format!(
                "{name} has no columns for cores, so it cannot be shared among threads; record it \
                 without -nc, or give it without a trace"
            )));
        }
        let mut rows = Rows::new(file, options.analysis, summary)?;
        let zone = i64::from(recording.utc_offset_minutes.unwrap_or(0)).saturating_mul(MINUTE);
        let trace_zero = match (recording.start_unix_ns, options.clock_offset) {
            (Some(start), _) => start.saturating_add(zone),
            (None, Some(_)) => rows.first_start(),
            (None, None) => {
                return Err(Error::Refused(format!(
                    "the trace does not say when it began; give --clock-offset, the time in the \
                     trace at which the first interval of {name} begins"
                )));
            }
        };
        let clock_offset = options.clock_offset.unwrap_or(0);
        rows.shift = clock_offset.saturating_sub(trace_zero);
        if !rows.file.is_dated && recording.start_unix_ns.is_some() {
            // Of all days, the one that starts the file nearest to the trace.
            let apart = rows.first_start().saturating_add(rows.shift).saturating_add(DAY / 2);
            rows.shift = rows.shift.saturating_sub(apart.div_euclid(DAY).saturating_mul(DAY));
        }
        if recording.utc_offset_minutes.is_none() && options.clock_offset.is_none() {
            rows.ledger.warn(format!(
                "the trace has no time zone, so the times of {name} are taken for UTC; if they \
                 are two hours ahead of it, give --clock-offset -2h"
            ));
        }
        let shared = rows.file.cpus.iter().flatten().filter(|&&it| u32::from(it) < recording.cpus);
        let (shared, cores, cpus) = (shared.count(), rows.file.cpus.len(), recording.cpus);
        if shared != cores || shared != cpus as usize {
            rows.ledger.warn(format!(
                "{name} has {cores} cores and the trace {cpus}; only \
                 the {shared} in both have counters"
            ));
        }
        Ok(Self { rows, trace_zero, clock_offset, cpus, cores: Vec::new() })
    }

    /// See [`Rows::range`].
    pub(crate) fn range(&self) -> Window {
        self.rows.range()
    }

    /// Reads the rows that begin before the end of `window`, and keeps those that reach into it.
    pub(crate) fn read_through(&mut self, window: Window) -> Result<()> {
        while self.rows.next_start().is_some_and(|start| start < window.end) {
            let readings = self.rows.next()?.unwrap_or_default();
            for (&cpu, reading) in self.rows.file.cpus.iter().flatten().zip(readings) {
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

    /// Reads the rest. Gives the file's range and all of its counts, unless it misses `wanted`.
    pub(crate) fn finish(
        mut self,
        wanted: Window,
        ledger: &mut Ledger,
    ) -> Result<(Window, Counts)> {
        while self.rows.next()?.is_some() {}
        let (range, name) = (self.range(), &self.rows.file.name);
        let covered = range.overlap(wanted).duration();
        if covered == 0 && wanted.duration() > 0 {
            return Err(self.no_overlap(wanted));
        }
        if covered < wanted.duration() / 10 * 9 {
            let [covered, wanted] = [covered, wanted.duration()].map(units::duration);
            ledger.warn(format!(
                "{name} covers only {covered} of the window's {wanted}; the rest is left out"
            ));
        }
        ledger.merge(self.rows.ledger);
        Ok((range, self.rows.read))
    }

    fn no_overlap(&self, wanted: Window) -> Error {
        let range = |window: Window, zero: i64| {
            let local = |time: i64| units::timestamp(time.saturating_add(zero)).replace('Z', "");
            format!("{} to {}", local(window.start), local(window.end)).replace('T', " ")
        };
        let file_zero = self.clock_offset.saturating_sub(self.rows.shift);
        let start = self.rows.first_start().saturating_sub(file_zero);
        let together = wanted.start.saturating_sub(start) / 1_000_000;
        Error::Refused(format!(
            "the counters and the trace do not overlap: {} runs from {}, and the trace's window \
             from {}. If the clocks differ, correct that; --clock-offset {}s starts them together",
            self.rows.file.name,
            range(self.rows.local, self.trace_zero.saturating_sub(file_zero)),
            range(wanted, self.trace_zero),
            units::decimal(together, 3),
        ))
    }
}
