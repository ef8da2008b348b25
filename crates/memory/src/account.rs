//! The figures of one process or owner, in all and per slice of time.

use stackpipe_model::Window;

use crate::Change;

/// The bytes of one kind of [`Change`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// The bytes that changed.
    pub bytes: i64,
    /// The calls that changed any.
    pub count: u64,
    last_call: u64,
}

/// Reserved or committed bytes over a stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    /// At its start.
    pub first: i64,
    /// At its end.
    pub live: i64,
    /// The least.
    pub low: i64,
    /// The most.
    pub peak: i64,
    /// When the peak was first reached.
    pub peak_time: i64,
}

impl Level {
    #[inline]
    fn add(&mut self, bytes: i64, time: i64) {
        self.live = self.live.saturating_add(bytes);
        self.low = self.low.min(self.live);
        if self.live > self.peak {
            (self.peak, self.peak_time) = (self.live, time);
        }
    }
}

/// What happened in a stretch of time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    /// The stretch.
    pub window: Window,
    /// Reserved bytes.
    pub reserved: Level,
    /// Committed bytes.
    pub committed: Level,
    tallies: [Tally; 5],
}

impl Figures {
    /// How much of `change` there was.
    pub fn tally(&self, change: Change) -> Tally {
        self.tallies[change as usize]
    }

    /// Whether nothing changed and nothing was held.
    pub(crate) fn is_empty(&self) -> bool {
        self.reserved.peak == 0
            && self.committed.peak == 0
            && self.tally(Change::Unmatched).count == 0
    }

    /// The figures with which `window` begins if it follows these.
    pub(crate) fn carried_into(&self, window: Window) -> Self {
        let carried = |Level { live, .. }| Level {
            first: live,
            live,
            low: live,
            peak: live,
            peak_time: window.start,
        };
        let (reserved, committed) = (carried(self.reserved), carried(self.committed));
        Self { window, reserved, committed, ..Self::default() }
    }

    #[inline]
    fn record(&mut self, now: &Now, change: Change, bytes: i64) {
        let tally = &mut self.tallies[change as usize];
        tally.bytes = tally.bytes.saturating_add(bytes);
        tally.count += u64::from(tally.last_call != now.call);
        tally.last_call = now.call;
        match change {
            Change::Reserved => self.reserved.add(bytes, now.time),
            Change::Released => self.reserved.add(-bytes, now.time),
            Change::Committed => self.committed.add(bytes, now.time),
            Change::Decommitted => self.committed.add(-bytes, now.time),
            Change::Unmatched => {}
        }
    }
}

/// The figures of a process or an owner.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Account {
    /// Over the selected time.
    pub total: Figures,
    /// For each interval in which something changed, if intervals were asked for.
    pub intervals: Vec<Figures>,
    /// The same for the columns of a plot.
    pub columns: Vec<Figures>,
}

/// The call that is being made.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Now {
    /// Its number, from 1.
    pub(crate) call: u64,
    pub(crate) time: i64,
    /// It is before the selected time, so it only builds state.
    pub(crate) is_early: bool,
    pub(crate) interval: Option<Window>,
    pub(crate) column: Option<Window>,
}

impl Account {
    pub(crate) fn new(window: Window) -> Self {
        Self { total: Figures::default().carried_into(window), ..Self::default() }
    }

    #[inline]
    pub(crate) fn record(&mut self, now: &Now, change: Change, bytes: i64) {
        if now.is_early {
            self.total.record(now, change, bytes);
            self.total = self.total.carried_into(self.total.window);
            return;
        }
        for (slices, slice) in
            [(&mut self.intervals, now.interval), (&mut self.columns, now.column)]
        {
            let Some(slice) = slice else { continue };
            if slices.last().is_none_or(|last| last.window != slice) {
                slices.push(self.total.carried_into(slice));
            }
            if let Some(last) = slices.last_mut() {
                last.record(now, change, bytes);
            }
        }
        self.total.record(now, change, bytes);
    }
}
