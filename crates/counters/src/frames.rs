//! Cuts time into slices, and hands out each frame once nothing more can be added to it.
//!
//! The time of a CPU, and the time that a thread spends off the CPUs, each arrive in order: call
//! that a lane. But a lane says nothing until its span ends, which can take the whole trace. To
//! wait for the slowest would hold every row in memory, so each lane closes its own frames, and a
//! buffer of fixed size puts them in order. Only rows that are later than that come out of order.

use std::collections::BTreeMap;

use stackpipe_model::{
    Error, Reason, Result, Setting, Stretches, TimeGrid, Window, entry, limits, units,
};

use crate::{CounterOptions, CounterSummary, Counts, Measure};

const SORTED_ROWS: usize = 1 << 15;

/// What one task counted in one slice on one CPU, or one event.
#[derive(Clone, Debug)]
pub struct FrameRow {
    /// The slice's time; empty for an event.
    pub window: Window,
    /// The slice's number.
    pub slice: usize,
    /// The CPU; none for time off the CPUs, and where it is not known.
    pub cpu: Option<u16>,
    /// The task's position in the [`CounterSummary`].
    pub task: usize,
    /// At least one count.
    pub counts: Counts,
}

/// Takes each row. The summary explains it.
pub type FrameSink<'a> = &'a mut dyn FnMut(&CounterSummary, &FrameRow) -> Result<()>;

/// The open frames of a CPU, or of a thread's time off the CPUs.
type OpenFrames = BTreeMap<FrameKey, Counts>;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct FrameKey {
    slice: usize,
    task: usize,
}

/// Adds up counts by slice, CPU and task, and hands the rows to a sink.
pub(crate) struct FrameCutter<'a> {
    grid: TimeGrid,
    /// What lies in its holes goes into no frame.
    pub(crate) selected_time: Stretches,
    pub(crate) summary: &'a mut CounterSummary,
    every: Option<i64>,
    /// Even, so that frames of each length begin at a multiple of that length.
    most_steps: Option<usize>,
    sink: FrameSink<'a>,
    cpus: Vec<OpenFrames>,
    tasks: Vec<OpenFrames>,
    closed: Vec<FrameRow>,
    handed_out: Counts,
}

impl<'a> FrameCutter<'a> {
    pub(crate) fn new(
        options: &CounterOptions,
        cpus: usize,
        summary: &'a mut CounterSummary,
        sink: FrameSink<'a>,
    ) -> Self {
        Self {
            grid: TimeGrid::at_most(1, Window::default()),
            selected_time: Stretches::of([Window::ALWAYS]),
            summary,
            every: options.every,
            most_steps: options.most_steps.map(|most| most.max(1).next_multiple_of(2)),
            sink,
            cpus: vec![OpenFrames::new(); cpus],
            tasks: Vec::new(),
            closed: Vec::new(),
            handed_out: Counts::default(),
        }
    }

    /// The time that is cut into frames.
    #[inline]
    pub(crate) fn window(&self) -> Window {
        self.grid.window()
    }

    /// Whether what happens at `time` goes into a frame.
    #[inline]
    pub(crate) fn contains(&self, time: i64) -> bool {
        self.window().contains(time) && self.selected_time.contains(time)
    }

    /// The start may change until something is added, and the end may fall to the latest time
    /// added.
    #[inline]
    pub(crate) fn set_window(&mut self, window: Window) {
        if window != self.window() {
            self.grid = match self.every {
                Some(every) => TimeGrid::every(every, window),
                None => TimeGrid::at_most(1, window),
            };
        }
    }

    /// How many slices the frame that holds `slice` covers: as many as one step would of a series
    /// that ended there. The real series is no shorter, so no frame straddles two of its steps.
    ///
    /// With at most 4 steps, slices 0 to 3 are a frame each, 4 to 7 come in twos, and 8 to 15 in
    /// fours.
    fn slices_in_frame(&self, slice: usize) -> usize {
        self.most_steps.map_or(1, |most| (slice / most + 1).next_power_of_two())
    }

    /// The first slice of the frame that holds `time`, unless there would be too many.
    pub(crate) fn slice(&self, time: i64) -> Result<usize> {
        let slice = self.grid.index(time);
        if self.most_steps.is_some() {
            return Ok(slice - slice % self.slices_in_frame(slice));
        }
        if (slice as u64).saturating_mul(self.cpus.len().max(1) as u64) >= limits::TIME_SLICES {
            return Err(too_many_slices());
        }
        Ok(slice)
    }

    /// The time of the frame that starts with `slice`.
    fn slice_window(&self, slice: usize) -> Window {
        self.grid.span(slice..slice + self.slices_in_frame(slice))
    }

    /// Calls `fill` with each slice's part of `span`, the next of its lane, and the counts to add
    /// to.
    #[inline]
    pub(crate) fn spread(
        &mut self,
        cpu: Option<u16>,
        task: usize,
        span: Window,
        mut fill: impl FnMut(Window, &mut Counts),
    ) -> Result<()> {
        let mut rest = span.overlap(self.window());
        loop {
            let Some(span) = self.selected_time.parts(rest).next() else { return Ok(()) };
            rest.start = span.end;
            let mut slice = self.slice(span.start)?;
            let last = self.slice(span.end - 1)?;
            while slice <= last {
                self.close_before(cpu, task, slice)?;
                fill(span.overlap(self.slice_window(slice)), self.counts(cpu, task, slice));
                slice += self.slices_in_frame(slice);
            }
        }
    }

    /// The counts of a frame that its lane has not yet passed.
    #[inline]
    pub(crate) fn counts(&mut self, cpu: Option<u16>, task: usize, slice: usize) -> &mut Counts {
        self.lane(cpu, task).entry(FrameKey { slice, task }).or_default()
    }

    #[inline]
    fn lane(&mut self, cpu: Option<u16>, task: usize) -> &mut OpenFrames {
        match cpu {
            Some(cpu) => entry(&mut self.cpus, cpu.into()),
            None => entry(&mut self.tasks, task),
        }
    }

    /// Says that a lane has nothing more for the slices before `slice`.
    #[inline]
    pub(crate) fn close_before(
        &mut self,
        cpu: Option<u16>,
        task: usize,
        slice: usize,
    ) -> Result<()> {
        while let Some(first) = self.lane(cpu, task).first_entry()
            && first.key().slice < slice
        {
            let (FrameKey { slice, task }, counts) = first.remove_entry();
            if !counts.is_empty() {
                self.closed.push(FrameRow {
                    window: self.slice_window(slice),
                    slice,
                    cpu,
                    task,
                    counts,
                });
            }
        }
        if self.closed.len() >= 2 * SORTED_ROWS {
            self.release(SORTED_ROWS)?;
        }
        Ok(())
    }

    /// Hands out a row for a single event.
    pub(crate) fn event(
        &mut self,
        time: i64,
        cpu: Option<u16>,
        task: usize,
        measure: Measure,
    ) -> Result<()> {
        let window = Window { start: time, end: time };
        let mut counts = Counts::default();
        counts.add(measure, 1);
        self.hand_out(&FrameRow { window, slice: self.slice(time)?, cpu, task, counts })
    }

    /// Hands out the earliest closed rows, all but `kept`.
    fn release(&mut self, kept: usize) -> Result<()> {
        let mut rows = std::mem::take(&mut self.closed);
        let summary = &*self.summary;
        rows.sort_by_key(|row| (row.slice, row.cpu, summary.task(row.task)));
        rows.drain(..rows.len() - kept).try_for_each(|row| self.hand_out(&row))?;
        self.closed = rows;
        Ok(())
    }

    fn hand_out(&mut self, row: &FrameRow) -> Result<()> {
        self.summary.add(row.task, &row.counts);
        self.handed_out.merge(&row.counts);
        (self.sink)(self.summary, row)
    }

    /// Hands out the rest, and books what it lacks of the counts that were `read`.
    pub(crate) fn finish(mut self, read: &Counts) -> Result<()> {
        for cpu in 0..self.cpus.len() {
            self.close_before(Some(cpu as u16), 0, usize::MAX)?;
        }
        for task in 0..self.tasks.len() {
            self.close_before(None, task, usize::MAX)?;
        }
        self.release(0)?;
        for (measure, count) in read.iter() {
            let left = count.saturating_sub(self.handed_out.get(measure).unwrap_or(0));
            let reason = format!("{} outside the frames", self.summary.name(measure));
            self.summary
                .ledger
                .drop_weight(Reason::Other(reason), left.try_into().unwrap_or(i64::MAX));
        }
        self.summary.windows.push(self.window());
        self.summary.stretches.extend(self.selected_time.parts(self.grid.window()));
        Ok(())
    }
}

fn too_many_slices() -> Error {
    let most = units::count(limits::TIME_SLICES);
    Error::PastLimit(format!("the window has more than {most} slices on all CPUs together"))
        .advise(Setting::Every.advice().so("a longer time"))
        .advise(Setting::Start.advice())
        .advise(Setting::End.advice())
}
