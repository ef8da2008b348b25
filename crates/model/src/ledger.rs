//! The account of what did not make it from the input to the output.

use std::collections::{BTreeMap, BTreeSet};

/// What was dropped or is in doubt, and why. It travels down a pipe, and the last tool reports it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    /// Weight left out on purpose, by reason, in the unit of the default column.
    pub dropped: BTreeMap<String, i64>,
    /// Parts of the input that could not be read. Any entry makes the exit status 3.
    pub unread: BTreeSet<String>,
    /// What could mislead a reader of the output.
    pub warnings: BTreeSet<String>,
    /// Why the result is empty, should it be.
    pub if_empty: BTreeSet<String>,
}

impl Ledger {
    /// Books `weight` as left out for `reason`.
    pub fn drop_weight(&mut self, reason: &str, weight: i64) {
        match self.dropped.get_mut(reason) {
            Some(sum) => *sum = sum.saturating_add(weight),
            None if weight == 0 => {}
            None => drop(self.dropped.insert(reason.into(), weight)),
        }
    }

    /// Books a part of the input that could not be read.
    pub fn unread(&mut self, what: impl Into<String>) {
        self.unread.insert(what.into());
    }

    /// Adds a warning.
    pub fn warn(&mut self, warning: impl Into<String>) {
        self.warnings.insert(warning.into());
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: Self) {
        for (reason, weight) in &other.dropped {
            self.drop_weight(reason, *weight);
        }
        self.unread.extend(other.unread);
        self.warnings.extend(other.warnings);
        self.if_empty.extend(other.if_empty);
    }
}
