//! Intel PCM's CSV, and Harvester's early imitation of it.
//!
//! Two header rows name each column by group and metric. A row is stamped with the end of its
//! interval, which began at the stamp before.

use stackpipe_model::{NoteKind, Place, Result, Window};
use stackpipe_text::Cause;

use super::cells::{self, NO_TIME, Numbers, SECOND, WRONG_WIDTH, is};
use super::sequence::{JudgedRow, Sequence, Stamp};
use super::{COUNTERS, CoreCounts, CounterRow, ReadSoFar};

const MILLION: f64 = 1e6;
/// The metrics that are read, in the order in which [`Pcm::core`] takes them apart.
const METRICS: [&str; 8] =
    ["INST", "ACYC", "EXEC", "FREQ", "TIME(ticks)", "L2HIT", "L2MISS", "L3MISS"];
const TICKS: usize = 4;

type MetricColumns = [Option<usize>; METRICS.len()];
/// The counts of a row, or why they cannot be read.
type Cores = std::result::Result<Vec<[Option<u64>; COUNTERS.len()]>, Cause>;

struct CoreColumns {
    /// None stands for the whole machine.
    cpu: Option<u16>,
    metrics: MetricColumns,
}

pub(super) struct Pcm {
    names: Vec<String>,
    /// The first cell of the row of groups, by which a repeated one is known.
    first_group: String,
    date: Option<usize>,
    time: usize,
    cores: Vec<CoreColumns>,
    /// Harvester writes hits and misses as plain counts, and no date.
    is_harvesters: bool,
    /// Whether the first row had a date in a form that leaves no doubt.
    is_dated: Option<bool>,
    sequence: Sequence<Cores>,
    numbers: Numbers,
    last_stamp: Option<i64>,
    /// The length of the last interval between two rows that followed each other.
    last_length: Option<i64>,
    /// A row with none just before it waits for the next, whose length it takes. Its window holds
    /// the earliest start that it can have.
    first: Option<CounterRow>,
}

impl Pcm {
    pub(super) fn from_header(groups: &[&str], names: &[&str]) -> Option<Self> {
        let position = |name| names.iter().position(|cell| is(cell, name));
        let date = position("Date");
        let time = position("Time")?;
        if !names.iter().any(|cell| is(cell, "IPC")) {
            return None;
        }
        let mut system = MetricColumns::default();
        let mut cores = Vec::<CoreColumns>::new();
        let mut group = "";
        for (column, name) in names.iter().enumerate() {
            // Before release 202010, a group is named only over its first column.
            group = groups.get(column).copied().filter(|it| !it.is_empty()).unwrap_or(group);
            let name = if is(name, "TICKS") { METRICS[TICKS] } else { name };
            let Some(metric) = METRICS.iter().position(|metric| is(name, metric)) else { continue };
            if let Some(cpu) = core_number(group) {
                let at = cores.partition_point(|core| core.cpu < Some(cpu));
                if cores.get(at).is_none_or(|core| core.cpu != Some(cpu)) {
                    cores.insert(
                        at,
                        CoreColumns { cpu: Some(cpu), metrics: MetricColumns::default() },
                    );
                }
                cores[at].metrics[metric].get_or_insert(column);
            } else if is(group, "System") {
                system[metric].get_or_insert(column);
            }
        }
        for core in &mut cores {
            core.metrics[TICKS] = core.metrics[TICKS].or(system[TICKS]);
        }
        if cores.is_empty() {
            if system.iter().all(Option::is_none) {
                return None;
            }
            cores.push(CoreColumns { cpu: None, metrics: system });
        }
        Some(Self {
            names: names.iter().map(|&name| name.into()).collect(),
            first_group: groups.first()?.to_string(),
            date,
            time,
            cores,
            is_harvesters: position("TICKS").is_some(),
            is_dated: None,
            sequence: Sequence::default(),
            numbers: Numbers::default(),
            last_stamp: None,
            last_length: None,
            first: None,
        })
    }

    pub(super) fn cpus(&self) -> Vec<Option<u16>> {
        self.cores.iter().map(|core| core.cpu).collect()
    }

    pub(super) fn is_dated(&self) -> bool {
        self.is_dated == Some(true)
    }

    pub(super) fn line(&mut self, line: u64, cells: &[&str], out: &mut ReadSoFar) -> Result<()> {
        let Some(time) = self.stamp(cells, out) else { return self.other_line(line, cells, out) };
        let stamp = Stamp { line, time, length: None, is_time_of_day: !self.is_dated() };
        let cores = self.row(cells);
        self.sequence.push(stamp, cores);
        self.release(false, out)
    }

    /// Notes that rows are missing here, so that the next does not stretch over their time.
    pub(super) fn lose_rows(&mut self) {
        self.sequence.lose_rows();
    }

    /// Gives the rows their intervals, as far as they can be judged before the run `has_ended`.
    fn release(&mut self, has_ended: bool, out: &mut ReadSoFar) -> Result<()> {
        while let Some(judged) = self.sequence.next(has_ended, &mut out.faults) {
            let JudgedRow { stamp, row, follows_loss } = judged;
            let before = self.last_stamp.replace(stamp.time);
            if before.is_some_and(|before| stamp.time <= before) {
                return Err(cells::out_of_order(stamp.line));
            }
            let window = Window { start: before.unwrap_or(i64::MIN), end: stamp.time };
            let is_first = follows_loss || before.is_none();
            if !is_first {
                self.last_length = Some(window.duration());
            }
            self.release_first(out);
            match row {
                Ok(cores) if is_first => self.first = Some(CounterRow { window, cores }),
                Ok(cores) => out.rows.push_back(CounterRow { window, cores }),
                Err(cause) => out.faults.unread(stamp.line, cause),
            }
        }
        Ok(())
    }

    /// A header, which begins another run, or a line that cannot be read.
    fn other_line(&mut self, line: u64, cells: &[&str], out: &mut ReadSoFar) -> Result<()> {
        if cells.iter().any(|cell| is(cell, "IPC")) {
            if self.names != cells {
                let cause = "a second header has other columns; split the file here";
                return Err(Place::Line(line).invalid(cause));
            }
            self.finish(out)?;
            self.sequence.begin_run();
        } else if !cells.first().is_some_and(|cell| is(cell, &self.first_group)) {
            let is_whole = cells.len() == self.names.len();
            out.faults.unread(line, if is_whole { NO_TIME } else { WRONG_WIDTH });
            self.lose_rows();
        }
        Ok(())
    }

    pub(super) fn finish(&mut self, out: &mut ReadSoFar) -> Result<()> {
        self.release(true, out)?;
        self.release_first(out);
        Ok(())
    }

    fn release_first(&mut self, out: &mut ReadSoFar) {
        if let Some(mut row) = self.first.take() {
            let length = self.last_length.unwrap_or_else(|| {
                out.ledger.warn(
                    NoteKind::Assumed
                        .note("one row does not tell how long its interval was; 1 s is assumed"),
                );
                SECOND
            });
            row.window.start = row.window.start.max(row.window.end - length);
            out.rows.push_back(row);
        }
    }

    fn stamp(&mut self, cells: &[&str], out: &mut ReadSoFar) -> Option<i64> {
        // A row that is cut may have lost the end of its time.
        if cells.len() <= self.time + 1 {
            return None;
        }
        let time = cells::time_of_day(cells[self.time])?;
        let midnight = self.date.and_then(|date| cells::midnight(cells.get(date)?));
        if self.is_dated.is_none() && self.date.is_some() && midnight.is_none() {
            out.ledger.warn(
                NoteKind::Assumed
                    .note("its dates are not year-month-day, so only the time of day is used"),
            );
        }
        let is_dated = *self.is_dated.get_or_insert(midnight.is_some());
        if is_dated { Some(midnight? + time) } else { Some(time) }
    }

    fn row(&mut self, cells: &[&str]) -> Cores {
        if cells.len() != self.names.len() {
            return Err(WRONG_WIDTH);
        }
        self.numbers.learn(&cells[self.time + 1..]);
        let cores =
            self.cores.iter().map(|core| self.core(&core.metrics, cells).map(CoreCounts::counts));
        cores.collect()
    }

    fn core(
        &self,
        columns: &MetricColumns,
        cells: &[&str],
    ) -> std::result::Result<CoreCounts, Cause> {
        let [instructions, cycles, exec, freq, ticks, l2_hit, l2_misses, l3_misses] = *columns;
        let read =
            |column: Option<usize>| column.map_or(Ok(None), |it| self.numbers.read(cells[it]));
        // Older files give a core's counts only per nominal tick.
        let millions = |column: Option<usize>, per_tick| -> std::result::Result<_, Cause> {
            let count = match column {
                Some(_) => read(column)?,
                None => read(per_tick)?.zip(read(ticks)?).map(|(rate, ticks)| rate * ticks),
            };
            Ok(count.map(|count| count * MILLION))
        };
        let scale = if self.is_harvesters { 1.0 } else { MILLION };
        let l2_misses = read(l2_misses)?.map(|misses| misses * scale);
        let l2_hits = match read(l2_hit)? {
            hits if self.is_harvesters => hits,
            Some(ratio) if ratio < 1.0 => l2_misses.map(|misses| misses * ratio / (1.0 - ratio)),
            _ => None,
        };
        Ok(CoreCounts {
            instructions: millions(instructions, exec)?,
            cycles: millions(cycles, freq)?,
            l2_hits,
            l2_misses,
            l3_misses: read(l3_misses)?.map(|misses| misses * scale),
            ..CoreCounts::default()
        })
    }
}

/// The 12 of `Core12 (Socket 1)` or `C12@S1`.
fn core_number(group: &str) -> Option<u16> {
    let group = group.to_lowercase();
    let rest = group.strip_prefix("core").or(group.strip_prefix('c'))?;
    rest.trim_start().split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}
