//! The figures of one process or owner, in all and per slice of time.

use stackpipe_model::Window;

use crate::Change;

/// The bytes of one kind of [`Change`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ChangeTotal {
    /// The bytes that changed.
    pub bytes: i64,
    /// The calls that changed any.
    pub count: u64,
    /// One call can change several ranges, and counts once.
    last_call: u64,
}

/// Reserved or committed bytes over a stretch of time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ByteLevel {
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

impl ByteLevel {
    #[inline]
    fn add(&mut self, bytes: i64, time: i64) {
        self.live = self.live.saturating_add(bytes);
        self.low = self.low.min(self.live);
        if self.live > self.peak {
            self.peak = self.live;
            self.peak_time = time;
        }
    }
}

/// What happened in a stretch of time.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Figures {
    /// The stretch.
    pub window: Window,
    /// Reserved bytes.
    pub reserved: ByteLevel,
    /// Committed bytes.
    pub committed: ByteLevel,
    changes: [ChangeTotal; 5],
}

impl Figures {
    /// How much of `change` there was.
    pub fn changed(&self, change: Change) -> ChangeTotal {
        self.changes[change as usize]
    }

    /// Whether nothing changed and nothing was held.
    pub(crate) fn is_empty(&self) -> bool {
        self.reserved.peak == 0
            && self.committed.peak == 0
            && self.changed(Change::Unmatched).count == 0
    }

    /// The figures with which `window` begins if it follows these.
    pub(crate) fn carried_into(&self, window: Window) -> Self {
        let carried = |ByteLevel { live, .. }| ByteLevel {
            first: live,
            live,
            low: live,
            peak: live,
            peak_time: window.start,
        };
        Self {
            window,
            reserved: carried(self.reserved),
            committed: carried(self.committed),
            ..Self::default()
        }
    }

    #[inline]
    fn record(&mut self, now: &CallTime, change: Change, bytes: i64) {
        if !now.is_in_hole {
            let total = &mut self.changes[change as usize];
            total.bytes = total.bytes.saturating_add(bytes);
            if total.last_call != now.call {
                total.count += 1;
                total.last_call = now.call;
            }
        }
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
pub struct MemoryAccount {
    /// Over the selected time.
    pub total: Figures,
    /// For each interval in which something changed, if intervals were asked for.
    pub intervals: Vec<Figures>,
    /// The same for the columns of a plot.
    pub columns: Vec<Figures>,
}

/// When a call is made.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct CallTime {
    /// The call's number, from 1.
    pub(crate) call: u64,
    pub(crate) time: i64,
    /// It is before the selected time, so it only builds state.
    pub(crate) is_early: bool,
    /// It is in a hole of the selected time, so it moves the levels but counts as no change.
    pub(crate) is_in_hole: bool,
    pub(crate) interval: Option<Window>,
    pub(crate) column: Option<Window>,
}

impl MemoryAccount {
    pub(crate) fn new(window: Window) -> Self {
        Self { total: Figures::default().carried_into(window), ..Self::default() }
    }

    #[inline]
    pub(crate) fn record(&mut self, now: &CallTime, change: Change, bytes: i64) {
        if now.is_early {
            self.total.record(now, change, bytes);
            self.total = self.total.carried_into(self.total.window);
            return;
        }
        if let Some(interval) = now.interval {
            figures_of(interval, &mut self.intervals, &self.total).record(now, change, bytes);
        }
        if let Some(column) = now.column {
            figures_of(column, &mut self.columns, &self.total).record(now, change, bytes);
        }
        self.total.record(now, change, bytes);
    }
}

/// The last of `slices` if that is `slice`, or else a new one that starts where `total` stands.
#[inline]
fn figures_of<'a>(slice: Window, slices: &'a mut Vec<Figures>, total: &Figures) -> &'a mut Figures {
    if slices.last().is_none_or(|last| last.window != slice) {
        slices.push(total.carried_into(slice));
    }
    let last = slices.len() - 1;
    &mut slices[last]
}
