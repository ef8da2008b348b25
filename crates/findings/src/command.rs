//! The command that looks closer at a finding, as a line to paste and as the address of a page.
//!
//! It names processes and threads by id, so no text of the trace ever reaches a shell.

use stackpipe_model::{ProcessId, Selection, Tables, ThreadId, Window, units};

use crate::shell;

/// A run of one of the tools on the trace that was examined.
#[derive(Clone, Debug)]
pub struct Command {
    tool: &'static str,
    view: Option<String>,
    value: Option<&'static str>,
    flags: Vec<String>,
    pid: Option<u32>,
    tids: Vec<u32>,
    is_for_all_threads: bool,
    window: Window,
}

/// What every command repeats of the run that made the report.
#[derive(Clone, Debug, Default)]
pub struct CommandContext {
    /// The arguments that name the input and say how to read it, not quoted.
    pub input: Vec<String>,
    /// What the user selected. It holds wherever a command selects nothing narrower.
    pub selection: Selection,
}

impl Command {
    /// `tool` on all that the user selected.
    pub(crate) fn new(tool: &'static str) -> Self {
        Self {
            tool,
            view: None,
            value: None,
            flags: Vec::new(),
            pid: None,
            tids: Vec::new(),
            is_for_all_threads: false,
            window: Window::ALWAYS,
        }
    }

    /// `stack-top` with `view`.
    pub(crate) fn top(view: impl Into<String>) -> Self {
        Self { view: Some(view.into()), ..Self::new("stack-top") }
    }

    /// With the weight `value` in place of the view's default.
    pub(crate) fn value(self, value: &'static str) -> Self {
        Self { value: Some(value), ..self }
    }

    /// With more flags, which are split at spaces.
    pub(crate) fn flags(mut self, flags: &str) -> Self {
        self.flags.extend(flags.split(' ').map(String::from));
        self
    }

    /// For `process` alone.
    pub(crate) fn process(self, tables: &Tables, process: ProcessId) -> Self {
        Self { pid: tables.processes[process].pid, ..self }
    }

    /// For `thread`, besides any that were named before.
    pub(crate) fn thread(mut self, tables: &Tables, thread: ThreadId) -> Self {
        self.tids.extend(tables.threads[thread].tid);
        self
    }

    /// For every process and thread, whichever the user selected.
    pub(crate) fn for_all_threads(self) -> Self {
        Self { is_for_all_threads: true, ..self }
    }

    /// For `window`. An edge of [`Window::ALWAYS`] is left open.
    pub(crate) fn during(self, window: Window) -> Self {
        Self { window, ..self }
    }

    /// The line to paste.
    pub fn line(&self, context: &CommandContext) -> String {
        let mut words = vec![self.tool.to_owned()];
        words.extend(context.input.iter().cloned());
        let view = self.view.clone().filter(|view| view != stackpipe_views::VIEWS[0].name);
        push_flag(&mut words, "view", view);
        push_flag(&mut words, "value", self.value);
        words.extend(self.flags.iter().cloned());

        let everything = Selection::default();
        let user = if self.is_for_all_threads { &everything } else { &context.selection };
        push_flag(&mut words, "process", self.pid);
        if self.pid.is_none() && self.tids.is_empty() {
            push_flag(&mut words, "process", &user.processes);
            push_flag(&mut words, "command-line", &user.command_line);
            if user.children {
                words.push("--children".into());
            }
        }
        let tids = if self.tids.is_empty() { &user.threads } else { &self.tids };
        push_flag(&mut words, "thread", tids);
        push_flag(&mut words, "start", self.start().or(user.start).map(exact_time));
        push_flag(&mut words, "end", self.end().or(user.end).map(exact_time));
        shell::line(&words)
    }

    /// The address fragment of a page with the same view and selection, without its `#`.
    pub(crate) fn link(&self) -> String {
        let tids: Vec<_> = self.tids.iter().map(u32::to_string).collect();
        let settings = [
            ("view", self.view.clone()),
            ("value", self.value.map(String::from)),
            ("start", self.start().map(exact_time)),
            ("end", self.end().map(exact_time)),
            ("process", self.pid.map(|pid| pid.to_string())),
            ("thread", Some(tids.join(",")).filter(|tids| !tids.is_empty())),
        ];
        let given =
            settings.into_iter().filter_map(|(key, value)| Some(format!("{key}={}", value?)));
        given.collect::<Vec<_>>().join("&")
    }

    fn start(&self) -> Option<i64> {
        Some(self.window.start).filter(|&start| start != Window::ALWAYS.start)
    }

    fn end(&self) -> Option<i64> {
        Some(self.window.end).filter(|&end| end != Window::ALWAYS.end)
    }
}

/// Adds `--name` once for each of `values`.
fn push_flag(words: &mut Vec<String>, name: &str, values: impl IntoIterator<Item: ToString>) {
    for value in values {
        let value = value.to_string();
        if value.starts_with('-') {
            words.push(format!("--{name}={value}"));
        } else {
            words.extend([format!("--{name}"), value]);
        }
    }
}

/// A time as the flags take it. Rounding would change the figures of the command.
fn exact_time(nanoseconds: i64) -> String {
    format!("{}s", units::decimal(nanoseconds, 9))
}
