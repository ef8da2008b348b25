//! What the first pass notes of each buffer.

use stackpipe_trace::Block;

use crate::buffer::BufferHeader;

/// What the time of a record can be checked against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TimeRole {
    /// The kernel saw it happen on the buffer's CPU, while the log was open.
    Activity,
    /// It keeps its buffer's order, but may be rundown or come from a session that ended later.
    Other,
    /// Its time means nothing: it describes the log, or holds times of its own.
    Untimed,
}

/// The first two and the last two of some times. Where there is only one, all four are that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Edges {
    pub(crate) count: u32,
    pub(crate) first: i64,
    pub(crate) second: i64,
    pub(crate) second_last: i64,
    pub(crate) last: i64,
}

impl Edges {
    #[inline(always)]
    pub(crate) fn add(&mut self, time: i64) {
        if self.count < 2 {
            if self.count == 0 {
                self.first = time;
                self.last = time;
            }
            self.second = time;
        }
        self.second_last = self.last;
        self.last = time;
        self.count += 1;
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.count == 0
    }
}

/// One buffer.
#[derive(Clone, Debug)]
pub(crate) struct BufferSummary {
    pub(crate) block: Block,
    pub(crate) cpu: u16,
    pub(crate) is_ordinary: bool,
    /// The clock's reading when it was written, in a log that was not merged; 0 if unknown.
    pub(crate) flush_ticks: u64,
    /// Of all records whose time means something.
    pub(crate) times: Edges,
    /// Of those with [`TimeRole::Activity`].
    pub(crate) activity: Edges,
    /// Of the switches in compact batches.
    pub(crate) compact_switches: Edges,
    pub(crate) is_in_order: bool,
    /// The number of CPUs, if the record that describes the machine is here.
    pub(crate) machine_cpus: Option<u32>,
}

impl BufferSummary {
    pub(crate) fn new(block: Block, header: BufferHeader) -> Self {
        Self {
            block,
            cpu: header.cpu,
            is_ordinary: header.is_ordinary,
            flush_ticks: header.flush_ticks,
            times: Edges::default(),
            activity: Edges::default(),
            compact_switches: Edges::default(),
            is_in_order: true,
            machine_cpus: None,
        }
    }

    /// Notes a record that may be up to `jitter` earlier than the one before it.
    #[inline(always)]
    pub(crate) fn add(&mut self, role: TimeRole, time: i64, jitter: i64) {
        if time + jitter < self.times.last && !self.times.is_empty() {
            self.is_in_order = false;
        }
        self.times.add(time);
        if role == TimeRole::Activity {
            self.activity.add(time);
        }
    }
}
