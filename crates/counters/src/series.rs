//! The rows of one recording as a run of steps for each task, summed over CPUs.

use stackpipe_model::{Error, Result, Setting, TimeGrid, Window, entry, units};

use crate::{Counts, FrameRow};

/// Tasks times steps.
const MOST_POINTS: usize = 10_000_000;

/// Counts by task and step. A step is one slice, or several if there are too many.
#[derive(Debug)]
pub struct CountSeries {
    every: i64,
    most_steps: usize,
    slices_per_step: usize,
    window: Window,
    steps: usize,
    tasks: Vec<Vec<Counts>>,
    nothing: Counts,
}

impl CountSeries {
    /// For slices of `every` nanoseconds. Neighbours are summed until at most `most_steps` are
    /// left.
    pub fn new(every: i64, most_steps: Option<usize>) -> Self {
        Self {
            every: every.max(1),
            most_steps: most_steps.unwrap_or(usize::MAX).max(1),
            slices_per_step: 1,
            window: Window::default(),
            steps: 0,
            tasks: Vec::new(),
            nothing: Counts::default(),
        }
    }

    /// Adds a row.
    pub fn add(&mut self, row: &FrameRow) -> Result<()> {
        entry(&mut self.tasks, row.task);
        let step = self.reach(row.slice)?;
        entry(&mut self.tasks[row.task], step).merge(&row.counts);
        Ok(())
    }

    /// Takes the window that the rows were cut from.
    pub fn finish(&mut self, window: Window) -> Result<()> {
        self.window = window;
        if let Some(last) = TimeGrid::every(self.every, window).count().checked_sub(1) {
            self.reach(last)?;
        }
        Ok(())
    }

    /// Makes room for `slice`, and gives its step.
    fn reach(&mut self, slice: usize) -> Result<usize> {
        while slice / self.slices_per_step >= self.most_steps {
            self.halve();
        }
        let step = slice / self.slices_per_step;
        self.steps = self.steps.max(step + 1);
        if self.steps.saturating_mul(self.tasks.len().max(1)) > MOST_POINTS {
            let most = units::count(MOST_POINTS as u64);
            return Err(Error::PastLimit(format!("threads times slices come to more than {most}"))
                .advise(Setting::Every.advice().so("a longer time"))
                .advise(Setting::Process.advice())
                .advise(Setting::To.to("csv").so("in rows that are not wide")));
        }
        Ok(step)
    }

    fn halve(&mut self) {
        self.slices_per_step *= 2;
        self.steps = self.steps.div_ceil(2);
        for steps in &mut self.tasks {
            for (step, counts) in std::mem::take(steps).iter().enumerate() {
                entry(steps, step / 2).merge(counts);
            }
        }
    }

    /// Nanoseconds in a whole step.
    pub fn step_length(&self) -> i64 {
        self.every.saturating_mul(self.slices_per_step as i64)
    }

    /// The time of each step.
    pub fn windows(&self) -> impl Iterator<Item = Window> {
        let grid = TimeGrid::every(self.every, self.window);
        let width = self.slices_per_step;
        (0..self.steps).map(move |step| grid.span(step * width..(step + 1) * width))
    }

    /// What the task at a position counted in a step.
    pub fn counts(&self, task: usize, step: usize) -> &Counts {
        self.tasks.get(task).and_then(|steps| steps.get(step)).unwrap_or(&self.nothing)
    }
}
