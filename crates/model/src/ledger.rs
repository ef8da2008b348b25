//! The account of what did not make it from the input to the output.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Note, NoteKind, Setting};

/// What was dropped or is in doubt, and why. It travels down a pipe, and the last tool reports it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    /// Weight left out on purpose, in the unit of the default column.
    pub dropped: BTreeMap<Reason, i64>,
    /// Parts of the input that could not be read. Any entry makes the exit status 3.
    pub unread: BTreeSet<Note>,
    /// What could mislead a reader of the output.
    pub warnings: BTreeSet<Note>,
    /// Why the result is empty, should it be.
    pub if_empty: BTreeSet<Note>,
}

/// Why weight was left out on purpose.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It is the idle thread's.
    Idle,
    /// It fails this filter.
    Filtered(Setting),
    /// It lies outside the selected processes, threads or time.
    NotSelected,
    /// Any other, in words.
    Other(String),
}

impl Reason {
    const FILTERED: &str = "filtered by ";

    /// What the stream and JSON call it.
    pub fn name(&self) -> String {
        match self {
            Self::Idle => "idle".into(),
            Self::Filtered(setting) => format!("{}{}", Self::FILTERED, setting.name()),
            Self::NotSelected => "not selected".into(),
            Self::Other(words) => words.clone(),
        }
    }

    /// The reason with that [`Self::name`].
    pub fn named(name: &str) -> Self {
        let filtered =
            name.strip_prefix(Self::FILTERED).and_then(Setting::named).map(Self::Filtered);
        let mut known = [Self::Idle, Self::NotSelected].into_iter().chain(filtered);
        known.find(|reason| reason.name() == name).unwrap_or_else(|| Self::Other(name.into()))
    }
}

impl Ledger {
    /// Books `weight` as left out for `reason`.
    pub fn drop_weight(&mut self, reason: Reason, weight: i64) {
        if weight != 0 {
            let sum = self.dropped.entry(reason).or_default();
            *sum = sum.saturating_add(weight);
        }
    }

    /// Books a damaged part of the input, which was left out.
    pub fn unread(&mut self, what: impl Into<String>) {
        self.unread.insert(NoteKind::Damage.note(what));
    }

    /// Adds a warning.
    pub fn warn(&mut self, warning: Note) {
        self.warnings.insert(warning);
    }

    /// Says why the result is empty, should it be.
    pub fn explain_empty(&mut self, why: impl Into<String>) {
        self.if_empty.insert(NoteKind::Empty.note(why));
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: Self) {
        for (reason, weight) in other.dropped {
            self.drop_weight(reason, weight);
        }
        self.unread.extend(other.unread);
        self.warnings.extend(other.warnings);
        self.if_empty.extend(other.if_empty);
    }
}
