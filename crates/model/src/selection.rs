//! The processes, threads and time that a user asked for.

use crate::{Process, ProcessId, Stretches, Tables, ThreadId};

/// A stretch of time in nanoseconds, from `start` up to but not including `end`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Window {
    /// The first moment inside.
    pub start: i64,
    /// The first moment after.
    pub end: i64,
}

impl Window {
    /// All time.
    pub const ALWAYS: Self = Self { start: i64::MIN, end: i64::MAX };

    /// Whether `time` lies inside.
    #[inline]
    pub fn contains(self, time: i64) -> bool {
        self.start <= time && time < self.end
    }

    /// Its length; 0 if it is empty.
    #[inline]
    pub fn duration(self) -> i64 {
        self.end.saturating_sub(self.start).max(0)
    }

    /// The time in both.
    #[inline]
    pub fn overlap(self, other: Self) -> Self {
        let start = self.start.max(other.start);
        Self { start, end: self.end.min(other.end).max(start) }
    }
}

/// The selection flags of one tool. Something is kept if it passes all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// Names (any letter case, `.exe` optional) or ids; a process must be one of them.
    pub processes: Vec<String>,
    /// Text that the command line must hold, in any letter case.
    pub command_line: Option<String>,
    /// The descendants of a kept process are kept too.
    pub children: bool,
    /// A thread must have one of these ids.
    pub threads: Vec<u32>,
    /// The first moment kept.
    pub start: Option<i64>,
    /// The first moment no longer kept.
    pub end: Option<i64>,
    /// Only the time between these events is kept.
    pub between: Option<Between>,
}

/// The time from each start event to its stop event.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Between {
    /// The name of the events that begin a stretch.
    pub start: String,
    /// The name of those that end one.
    pub stop: String,
    /// Where they lie in one recording. The pipeline finds them as it opens it.
    pub found: Stretches,
}

impl Selection {
    /// Whether it chooses among processes.
    pub fn limits_processes(&self) -> bool {
        !self.processes.is_empty() || self.command_line.is_some()
    }

    /// Whether it chooses a time.
    pub fn limits_time(&self) -> bool {
        self.start.is_some() || self.end.is_some() || self.between.is_some()
    }

    fn names_process(&self, tables: &Tables, id: ProcessId) -> bool {
        let process = &tables.processes[id];
        let is_called = |wanted: &String| process.is_called(wanted, tables);
        (self.processes.is_empty() || self.processes.iter().any(is_called))
            && self.command_line.as_ref().is_none_or(|text| process.runs(text, tables))
    }
}

impl Process {
    /// Whether `wanted` is its id, or its name in any letter case and with or without `.exe`.
    pub fn is_called(&self, wanted: &str, tables: &Tables) -> bool {
        let stem = |name: &str| {
            let name = name.trim().to_lowercase();
            name.strip_suffix(".exe").unwrap_or(&name).to_owned()
        };
        (!self.name.is_none() && stem(wanted) == stem(&tables.texts[self.name]))
            || wanted.parse().is_ok_and(|pid| self.pid == Some(pid))
    }

    /// Whether its command line holds `text`, in any letter case.
    pub fn runs(&self, text: &str, tables: &Tables) -> bool {
        tables.texts[self.command_line].to_lowercase().contains(&text.to_lowercase())
    }
}

/// Answers whether something passes every one of some selections. Each process is judged once.
#[derive(Clone, Debug)]
pub struct Selected {
    /// Each selection, and its verdict on the processes judged so far.
    selections: Vec<(Selection, Vec<bool>)>,
    window: Window,
    time: Stretches,
}

impl Selected {
    /// The judge for `selections`; with none, everything passes.
    pub fn new(selections: &[Selection]) -> Self {
        let start = selections.iter().filter_map(|selection| selection.start).max();
        let end = selections.iter().filter_map(|selection| selection.end).min();
        let mut window = Window { start: start.unwrap_or(i64::MIN), end: end.unwrap_or(i64::MAX) };
        let mut time = Stretches::of([window]);
        for between in selections.iter().filter_map(|selection| selection.between.as_ref()) {
            time = time.overlap(&between.found);
            window = time.extent().unwrap_or_default();
        }
        let limiting = selections.iter().filter(|s| s.limits_processes() || !s.threads.is_empty());
        Self { selections: limiting.map(|s| (s.clone(), Vec::new())).collect(), window, time }
    }

    /// The selected time. It has holes only for a consumer whose [`Needs`](crate::Needs) allow them.
    #[inline]
    pub fn time(&self) -> &Stretches {
        &self.time
    }

    /// From the first selected moment to the last; an edge that was not given is that of
    /// [`Window::ALWAYS`].
    #[inline]
    pub fn window(&self) -> Window {
        self.window
    }

    /// Whether everything passes, at any time.
    pub fn keeps_all(&self) -> bool {
        self.window == Window::ALWAYS && !self.limits_tasks()
    }

    /// Whether any process or thread can fail.
    pub fn limits_tasks(&self) -> bool {
        !self.selections.is_empty()
    }

    /// Whether `process` passes.
    #[inline]
    pub fn process(&mut self, tables: &Tables, process: ProcessId) -> bool {
        self.selections.iter_mut().all(|(selection, verdicts)| {
            // Parents have smaller ids, so judging in order has their verdicts at hand.
            while verdicts.len() <= process.index() {
                let next = ProcessId(verdicts.len() as u32);
                let parent = tables.processes[next].parent;
                let inherited = selection.children && !parent.is_none() && verdicts[parent.index()];
                verdicts.push(inherited || selection.names_process(tables, next));
            }
            verdicts[process.index()]
        })
    }

    /// Whether `thread` and its process pass.
    #[inline]
    pub fn thread(&mut self, tables: &Tables, thread: ThreadId) -> bool {
        self.task(tables, tables.threads[thread].process, thread)
    }

    /// Whether `process` passes and `thread` has a wanted id.
    #[inline]
    pub fn task(&mut self, tables: &Tables, process: ProcessId, thread: ThreadId) -> bool {
        let has_id = |ids: &[u32]| {
            ids.is_empty() || tables.threads[thread].tid.is_some_and(|tid| ids.contains(&tid))
        };
        self.selections.iter().all(|(selection, _)| has_id(&selection.threads))
            && self.process(tables, process)
    }
}
