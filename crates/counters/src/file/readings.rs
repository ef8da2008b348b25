//! The rows of a counter file as readings of its cores.

use stackpipe_model::{Ledger, Result, Window, limits};

use crate::measure::CoreReading;
use crate::{Analysis, Counts, Measure};

/// What the cores of a [`CounterFile`] counted in one interval.
pub struct FileRow {
    /// The interval, in nanoseconds of local time.
    pub window: Window,
    /// Every counter of the first core, then of the next.
    pub values: Vec<Option<u64>>,
}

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

/// Reads a file one row ahead, and moves its times to our clock.
pub(super) struct FileReadings {
    pub(super) file: CounterFile,
    /// For each counter of the file; none if it is not wanted.
    measures: Vec<Option<Measure>>,
    next_row: Option<FileRow>,
    /// The time that has been read, on the file's clock.
    pub(super) local: Window,
    /// From the file's clock to ours.
    pub(super) shift: i64,
    /// The sum of all readings so far.
    pub(super) total: Counts,
    pub(super) ledger: Ledger,
}

impl FileReadings {
    pub(super) fn new(mut file: CounterFile, analysis: Analysis) -> Result<Self> {
        let wanted =
            |name: &&str| Measure::of_counter(name).filter(|&it| analysis.wants_counter(it));
        let measures = file.counters.iter().map(wanted).collect();
        let mut ledger = Ledger::default();
        let next_row = (file.read)(&mut ledger)?;
        let local = next_row.as_ref().map(|row| row.window).unwrap_or_default();
        Ok(Self { file, measures, next_row, local, shift: 0, total: Counts::default(), ledger })
    }

    fn shifted(&self, window: Window) -> Window {
        let shifted =
            |time: i64| time.saturating_add(self.shift).clamp(-limits::TIME_NS, limits::TIME_NS);
        Window { start: shifted(window.start), end: shifted(window.end) }
    }

    /// The time that the file covers. It has no end while rows are left.
    pub(super) fn range(&self) -> Window {
        let range = self.shifted(self.local);
        if self.next_row.is_some() { Window { end: i64::MAX, ..range } } else { range }
    }

    pub(super) fn next_start(&self) -> Option<i64> {
        self.next_row.as_ref().map(|row| self.shifted(row.window).start)
    }

    /// The next row, as a reading for each core.
    pub(super) fn read_row(&mut self) -> Result<Option<Vec<CoreReading>>> {
        let Some(FileRow { window: local, values }) = self.next_row.take() else { return Ok(None) };
        self.next_row = (self.file.read)(&mut self.ledger)?;
        self.local.end = local.end;
        let window = self.shifted(local);
        let mut readings = Vec::with_capacity(self.file.cpus.len());
        for core in values.chunks(self.measures.len().max(1)) {
            let mut counts = Counts::with_room_for(core.len());
            for (&measure, &value) in self.measures.iter().zip(core) {
                if let (Some(measure), Some(value)) = (measure, value) {
                    counts.add(measure, value);
                }
            }
            self.total.merge(&counts);
            readings.push(CoreReading { window, counts });
        }
        Ok(Some(readings))
    }
}
