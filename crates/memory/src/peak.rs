//! How a total was shared out when it was highest, at constant cost per change.
//!
//! A new peak copies nothing. It only gets a new number, and a share saves its value when it first
//! changes under that number.
//!
//! ```text
//! a += 5    total 5: peak 1
//! b += 3    total 8: peak 2
//! a -= 4    a saves 5 for peak 2; b has not changed since, so it was 3
//! ```

/// A total and its highest value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Peak {
    total: i64,
    highest: i64,
    number: u64,
}

/// One part of a [`Peak`]'s total.
#[derive(Clone, Debug, Default)]
pub(crate) struct Share {
    pub(crate) now: i64,
    saved: i64,
    saved_for: u64,
}

impl Peak {
    #[inline]
    pub(crate) fn add(&mut self, share: &mut Share, bytes: i64) {
        share.saved = self.value_of(share);
        share.saved_for = self.number;
        share.now = share.now.saturating_add(bytes);
        self.total = self.total.saturating_add(bytes);
        if self.total > self.highest {
            self.restart();
        }
    }

    /// Takes the present as the peak so far.
    #[inline]
    pub(crate) fn restart(&mut self) {
        self.highest = self.total;
        self.number += 1;
    }

    /// What `share` was at the peak.
    #[inline]
    pub(crate) fn value_of(&self, share: &Share) -> i64 {
        if share.saved_for == self.number { share.saved } else { share.now }
    }
}
