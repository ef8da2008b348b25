//! The selected CPU samples, by thread and in time order.

use stackpipe_model::{StackId, ThreadId, Window, entry};

/// One sample.
#[derive(Clone, Copy)]
pub(crate) struct Tick {
    pub(crate) time: i64,
    /// The time that it stands for.
    pub(crate) cpu_ns: i64,
    pub(crate) stack: StackId,
    /// The timer ticks that it stands for.
    pub(crate) count: u32,
}

#[derive(Default)]
pub(crate) struct CpuSamples {
    threads: Vec<Vec<Tick>>,
}

impl CpuSamples {
    #[inline]
    pub(crate) fn add(&mut self, thread: ThreadId, tick: Tick) {
        entry(&mut self.threads, thread.index()).push(tick);
    }

    /// The samples of `thread` in `window`.
    pub(crate) fn of(&self, thread: ThreadId, window: Window) -> &[Tick] {
        let ticks = self.threads.get(thread.index()).map_or(&[][..], Vec::as_slice);
        let later = &ticks[ticks.partition_point(|tick| tick.time < window.start)..];
        &later[..later.partition_point(|tick| tick.time < window.end)]
    }

    /// How many samples `threads` have in `window`.
    pub(crate) fn count(&self, threads: &[ThreadId], window: Window) -> i64 {
        let ticks = threads.iter().flat_map(|&thread| self.of(thread, window));
        ticks.map(|tick| i64::from(tick.count)).sum()
    }
}
