//! One thing in a trace that deserves a look.

use std::cmp::Reverse;

use stackpipe_model::{ProcessId, Tables, ThreadId, Window};

use crate::Command;
use crate::hot_code::CodeScope;

/// How bad a sort of finding is. Findings of one severity are ordered by their cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The recording limits what can be said.
    Doubt,
    /// Time or memory was spent.
    Cost,
    /// A program did not answer its user.
    Unresponsive,
}

/// One thing in a trace that deserves a look.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Such as `cpu` or `stall`.
    pub kind: &'static str,
    /// How bad its sort is.
    pub severity: Severity,
    /// The time that it cost.
    pub cost_ns: i64,
    /// What happened, as one sentence.
    pub headline: String,
    /// Its likely cause, sentence by sentence.
    pub causes: Vec<String>,
    /// The name of the process that it is about.
    pub process: Option<String>,
    /// The id of that process.
    pub pid: Option<u32>,
    /// The thread that it is about.
    pub tid: Option<u32>,
    /// When it happened.
    pub window: Window,
    /// Its main numbers, exactly, by `snake_case` keys with units. The command shows the same.
    pub figures: Vec<(&'static str, i64)>,
    /// What looks closer.
    pub command: Command,
    /// What a page should show, where that is not the command's view.
    pub page_view: Option<Command>,
    /// The samples whose hottest code is to end the causes.
    pub(crate) code: Option<CodeScope>,
}

impl Finding {
    /// A finding of [`Severity::Cost`] about the whole machine, which costs all of `window`.
    pub(crate) fn new(
        kind: &'static str,
        window: Window,
        headline: String,
        command: Command,
    ) -> Self {
        Self {
            kind,
            severity: Severity::Cost,
            cost_ns: window.duration(),
            headline,
            causes: Vec::new(),
            process: None,
            pid: None,
            tid: None,
            window,
            figures: Vec::new(),
            command,
            page_view: None,
            code: None,
        }
    }

    /// This finding as one about `process`.
    pub(crate) fn of_process(self, tables: &Tables, process: ProcessId) -> Self {
        let pid = tables.processes[process].pid;
        Self { process: Some(tables.process_name(process)), pid, ..self }
    }

    /// This finding as one about `thread`.
    pub(crate) fn of_thread(self, tables: &Tables, thread: ThreadId) -> Self {
        let thread = &tables.threads[thread];
        Self { tid: thread.tid, ..self.of_process(tables, thread.process) }
    }

    /// Its place among others: the worst has the lowest.
    pub(crate) fn rank(&self) -> impl Ord + use<> {
        Reverse((self.severity, self.cost_ns))
    }

    /// The headline and the causes as one paragraph.
    pub fn summary(&self) -> String {
        let sentences = [&self.headline].into_iter().chain(&self.causes);
        sentences.map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    /// The address fragment, without its `#`, at which a page shows it.
    pub fn link(&self) -> String {
        self.page_view.as_ref().unwrap_or(&self.command).link()
    }
}

/// A thread inside a sentence: `thread 44 of app.exe (40)`, with the thread's name if it has one.
pub(crate) fn thread_in_words(tables: &Tables, id: ThreadId) -> String {
    let thread = &tables.threads[id];
    let tid = thread.tid.map_or("?".into(), |tid| tid.to_string());
    let process = tables.process_title(thread.process);
    match &tables.texts[thread.name] {
        "" => format!("thread {tid} of {process}"),
        name => format!("thread {tid} ({name}) of {process}"),
    }
}

/// A number of things: `1 thread`, `1,200 threads`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{} {noun}{ending}", stackpipe_model::units::count(count as u64))
}
