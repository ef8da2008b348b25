//! Where samples come from, in a few words for a title.

use std::collections::BTreeSet;

use crate::{Between, Selection, units};

/// The inputs and the selection behind some samples. It is the same in whatever order inputs were
/// added up, and whichever tool of a pipe was given each part of the selection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The file name that sorts first, without its folder; empty if no input has a name.
    pub input: String,
    /// How many other inputs there are.
    pub more_inputs: u64,
    /// What was selected, but for the time: phrases such as `process bakery`.
    pub choices: BTreeSet<String>,
    /// The first moment selected.
    pub start: Option<i64>,
    /// The first moment no longer selected.
    pub end: Option<i64>,
}

impl Origin {
    /// Notes that only `selection` was kept.
    pub fn narrow(&mut self, selection: &Selection) {
        let children = if selection.children { " with descendants" } else { "" };
        if !selection.processes.is_empty() {
            self.choices.insert(format!("process {}{children}", listed(&selection.processes)));
        }
        // A title is handed on, so it shows no part of a command line.
        if selection.command_line.is_some() {
            self.choices.insert(format!("processes chosen by command line{children}"));
        }
        if !selection.threads.is_empty() {
            self.choices.insert(format!("thread {}", listed(&selection.threads)));
        }
        if let Some(Between { start, stop, .. }) = &selection.between {
            self.choices.insert(format!("between {start} and {stop}"));
        }
        self.start = self.start.max(selection.start);
        self.end = self.end.into_iter().chain(selection.end).min();
    }

    /// The origin of the sum of both.
    pub fn and(self, other: Self) -> Self {
        let is_alike =
            self.choices == other.choices && self.start == other.start && self.end == other.end;
        let names = [&self.input, &other.input].into_iter().filter(|name| !name.is_empty());
        let input = names.min().cloned().unwrap_or_default();
        let more_inputs = self.more_inputs.saturating_add(other.more_inputs).saturating_add(1);
        if is_alike {
            return Self { input, more_inputs, ..self };
        }
        let choices = ["each with its own selection".into()].into();
        Self { input, more_inputs, choices, start: None, end: None }
    }

    /// Such as `app.etl · process bakery · from 1.5 s to 2 s`; none if nothing is known.
    pub fn describe(&self) -> Option<String> {
        let inputs = match (self.input.as_str(), self.more_inputs) {
            ("", 0) => None,
            ("", more) => Some(format!("{} inputs", units::count(more.saturating_add(1)))),
            (name, 0) => Some(name.into()),
            (name, more) => Some(format!("{name} and {} more", units::count(more))),
        };
        let time = match (self.start.map(units::duration), self.end.map(units::duration)) {
            (None, None) => None,
            (Some(start), None) => Some(format!("from {start}")),
            (None, Some(end)) => Some(format!("up to {end}")),
            (Some(start), Some(end)) => Some(format!("from {start} to {end}")),
        };
        let parts: Vec<_> = inputs.into_iter().chain(self.choices.clone()).chain(time).collect();
        (!parts.is_empty()).then(|| parts.join(" · "))
    }
}

/// The first few of `values` in their own order, whatever order they were given in.
fn listed<T: Ord + ToString>(values: &[T]) -> String {
    const MOST: usize = 4;
    let values: BTreeSet<_> = values.iter().collect();
    let first: Vec<_> = values.iter().take(MOST).map(|&value| value.to_string()).collect();
    match values.len() - first.len() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}
